//! The body of the open function.

use objwright::build::{
    Atomic, Binary, Block, Comparison, Conversion, Exception, Handler, MemoryOrder, Signature, SourceFile, Symbol,
    Type, Unary, Value, Variable,
};

use crate::errors::{Failure, Result};
use crate::session::zipped;

steps! {
    f = function;

    fn ow_parameter(index: u32) -> Value { f.parameter(index as usize) }
    fn ow_type_of(value: Value) -> Type { f.type_of(value) }
    fn ow_set_features(features: String) -> () { f.set_features(&features) }
    fn ow_set_nosplit() -> () { f.set_nosplit() }
    fn ow_set_split_stack() -> () { f.set_split_stack() }

    fn ow_block_new() -> Block { f.block() }
    fn ow_current_block() -> Block { f.current_block() }
    fn ow_switch_to(block: Block) -> () { f.switch_to(block) }
    fn ow_is_terminated() -> bool { f.is_terminated() }
    fn ow_set_cold(block: Block) -> () { f.set_cold(block) }
    fn ow_jump(target: Block) -> () { f.jump(target) }
    fn ow_branch(condition: Value, if_true: Block, if_false: Block) -> () { f.branch(condition, if_true, if_false) }
    fn ow_switch(value: Value, cases: Vec<i64>, targets: Vec<Block>, otherwise: Block) -> () {
        f.switch(value, &zipped(cases.into_iter().map(i128::from), targets)?, otherwise)
    }
    fn ow_block_address(block: Block) -> Value { f.block_address(block) }
    fn ow_jump_indirect(address: Value, targets: Vec<Block>) -> () { f.jump_indirect(address, &targets) }
    fn ow_unreachable() -> () { f.unreachable() }
    fn ow_trap() -> () { f.trap() }

    /// A struct, union or array is given and returned by its address.
    fn ow_call(function: Symbol, arguments: Vec<Value>) -> Value { f.call(function, &arguments) }
    fn ow_call_indirect(signature: Signature, address: Value, arguments: Vec<Value>) -> Value {
        f.call_indirect(&signature, address, &arguments)
    }
    fn ow_tail_call(function: Symbol, arguments: Vec<Value>) -> () { f.tail_call(function, &arguments) }
    fn ow_tail_call_indirect(signature: Signature, address: Value, arguments: Vec<Value>) -> () {
        f.tail_call_indirect(&signature, address, &arguments)
    }
    fn ow_ret(value: Value) -> () { f.ret(value) }
    fn ow_ret_void() -> () { f.ret_void() }
    fn ow_variadic_start() -> Value { f.variadic_start() }
    fn ow_variadic_argument(list: Value, ty: Type) -> Value { f.variadic_argument(list, ty) }

    fn ow_integer(ty: Type, value: i64) -> Value { f.integer(ty, value.into()) }
    /// Any scalar or vector, by its bits.
    fn ow_constant(ty: Type, low: u64, high: u64) -> Value { f.constant(ty, u128::from(high) << 64 | u128::from(low)) }
    fn ow_f32(value: f32) -> Value { f.f32(value) }
    fn ow_f64(value: f64) -> Value { f.f64(value) }
    fn ow_binary(operation: Binary, left: Value, right: Value) -> Value { f.binary(operation, left, right) }
    fn ow_unary(operation: Unary, operand: Value) -> Value { f.unary(operation, operand) }
    fn ow_float_remainder(left: Value, right: Value) -> Value { f.float_remainder(left, right) }
    /// The result, and whether it overflowed.
    fn ow_overflowing(operation: Binary, ty: Type, left: Value, right: Value) -> (Value, Value) {
        f.overflowing(operation, ty, left, right)
    }
    fn ow_compare(comparison: Comparison, left: Value, right: Value) -> Value { f.compare(comparison, left, right) }
    fn ow_select(condition: Value, if_true: Value, if_false: Value) -> Value { f.select(condition, if_true, if_false) }
    fn ow_convert(conversion: Conversion, value: Value, ty: Type) -> Value { f.convert(conversion, value, ty) }
    fn ow_lane(vector: Value, index: u32) -> Value { f.lane(vector, index) }
    fn ow_with_lane(vector: Value, index: u32, value: Value) -> Value { f.with_lane(vector, index, value) }
    fn ow_splat(ty: Type, value: Value) -> Value { f.splat(ty, value) }
    fn ow_shuffle(first: Value, second: Value, lanes: Vec<u32>) -> Value { f.shuffle(first, second, &lanes) }
    /// An intrinsic of LLVM's, with two results at most.
    fn ow_intrinsic(name: String, results: Vec<Type>, operands: Vec<Value>) -> (Option<Value>, Option<Value>) {
        at_most_two(f.intrinsic_with_results(&name, &results, &operands))?
    }
    /// Inline assembly as LLVM writes it, with two results at most.
    fn ow_assembly(text: String, constraints: String, results: Vec<Type>, operands: Vec<Value>) -> (Option<Value>, Option<Value>) {
        at_most_two(f.assembly(&text, &constraints, &results, &operands))?
    }

    fn ow_variable_new(ty: Type) -> Variable { f.variable(ty) }
    fn ow_get(variable: Variable) -> Value { f.get(variable) }
    fn ow_set(variable: Variable, value: Value) -> () { f.set(variable, value) }
    fn ow_address(symbol: Symbol) -> Value { f.address(symbol) }
    fn ow_allocate(ty: Type) -> Value { f.allocate(ty) }
    fn ow_allocate_dynamic(element: Type, count: Value) -> Value { f.allocate_dynamic(element, count) }
    fn ow_save_stack() -> Value { f.save_stack() }
    fn ow_restore_stack(mark: Value) -> () { f.restore_stack(mark) }
    fn ow_start_lifetime(address: Value) -> () { f.start_lifetime(address) }
    fn ow_end_lifetime(address: Value) -> () { f.end_lifetime(address) }
    fn ow_load(ty: Type, address: Value) -> Value { f.load(ty, address) }
    fn ow_store(value: Value, address: Value) -> () { f.store(value, address) }
    fn ow_volatile_load(ty: Type, address: Value) -> Value { f.volatile_load(ty, address) }
    fn ow_volatile_store(value: Value, address: Value) -> () { f.volatile_store(value, address) }
    fn ow_copy(ty: Type, destination: Value, source: Value) -> () { f.copy(ty, destination, source) }
    fn ow_offset(address: Value, bytes: i64) -> Value { f.offset(address, bytes) }
    fn ow_field(ty: Type, address: Value, index: u64) -> Value { f.field(ty, address, index) }
    fn ow_element(element: Type, address: Value, index: Value) -> Value { f.element(element, address, index) }

    fn ow_atomic_load(ty: Type, address: Value, order: MemoryOrder) -> Value { f.atomic_load(ty, address, order) }
    fn ow_atomic_store(value: Value, address: Value, order: MemoryOrder) -> () { f.atomic_store(value, address, order) }
    fn ow_atomic_update(operation: Atomic, address: Value, operand: Value, order: MemoryOrder) -> Value {
        f.atomic_update(operation, address, operand, order)
    }
    /// What was there, and whether it wrote.
    fn ow_compare_exchange(address: Value, expected: Value, desired: Value, order: MemoryOrder) -> (Value, Value) {
        f.compare_exchange(address, expected, desired, order)
    }
    fn ow_fence(order: MemoryOrder) -> () { f.fence(order) }
    fn ow_signal_fence(order: MemoryOrder) -> () { f.signal_fence(order) }

    fn ow_set_personality(routine: Symbol) -> () { f.set_personality(routine) }
    /// With a null block, exceptions leave the function. Gives the former setting.
    fn ow_unwind_to(pad: Option<Block>) -> Option<Block> { f.unwind_to(pad) }
    /// The exception's object and selector. A null symbol catches everything.
    fn ow_landing_pad(is_cleanup: bool, catches: Vec<Option<Symbol>>) -> (Value, Value) {
        let mut handler = if is_cleanup { Handler::new().cleanup() } else { Handler::new() };
        for type_info in catches {
            handler = match type_info {
                Some(type_info) => handler.catch(type_info),
                None => handler.catch_all(),
            };
        }
        let exception = f.landing_pad(&handler);
        (exception.object, exception.selector)
    }
    fn ow_is_caught_as(object: Value, selector: Value, type_info: Option<Symbol>) -> Value {
        f.is_caught_as(Exception { object, selector }, type_info)
    }
    fn ow_resume(object: Value, selector: Value) -> () { f.resume(Exception { object, selector }) }

    fn ow_set_line(line: u32, column: u16) -> () { f.set_line(line, column) }
    fn ow_set_file(file: SourceFile) -> () { f.set_file(file) }
    fn ow_enter_scope() -> () { f.enter_scope() }
    fn ow_leave_scope() -> () { f.leave_scope() }
    fn ow_named_variable(name: String, ty: Type) -> Variable { f.named_variable(&name, ty) }
    fn ow_named_parameter(name: String, index: u32) -> Variable { f.named_parameter(&name, index as usize) }
    fn ow_named_allocation(name: String, ty: Type) -> Value { f.named_allocation(&name, ty) }
}

fn at_most_two(values: Vec<Value>) -> Result<(Option<Value>, Option<Value>)> {
    match values.len() {
        ..=2 => Ok((values.first().copied(), values.get(1).copied())),
        count => Err(Failure::misuse(format!("there are {count} results, and the C interface can give two"))),
    }
}
