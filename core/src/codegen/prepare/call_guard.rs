//! Control Flow Guard: has the platform verify the callee of each indirect call.
//!
//! Most calls go through the dispatcher, which verifies and jumps at once. It takes registers that only C's
//! convention leaves free, so any other call is preceded by one to the checker.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::rewrite;
use crate::ir::{
    CallFlags, ConventionNumber, Cursor, Function, Instruction, Opcode, Parameter, ParameterFlags, Type, Value,
};

pub fn run(context: &Context, function: &mut Function, _: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    let Some(guard) = context.platform().call_guard.as_ref().filter(|_| context.module.flags.guards_calls) else {
        return Ok(());
    };
    for block in function.blocks.ids() {
        rewrite(function, block, needs_guard, |cursor, value| {
            let id = cursor.function[value].call();
            let call = cursor.function.calls[id];
            let convention = context.machine().convention(call.convention, context.options.abi);
            let has_static_chain = cursor.function.arguments[call.arguments.range()]
                .iter()
                .any(|it| it.flags.contains(ParameterFlags::NEST));
            if convention.is_ok_and(|it| it.is_ordinary) && !has_static_chain {
                cursor.function.calls[id].flags |= CallFlags::DISPATCHED;
            } else {
                check(context, cursor, guard.check, cursor.function.operands(value)[0]);
            }
            cursor.place(value);
        });
    }
    Ok(())
}

fn needs_guard(function: &Function, value: Value) -> bool {
    matches!(function[value].opcode, Opcode::Call | Opcode::Invoke) && {
        let (call, callee) = (&function.calls[function[value].call()], &function[function.operands(value)[0]]);
        let is_direct = callee.opcode == Opcode::Assembly || callee.opcode == Opcode::Symbol && callee.offset() == 0;
        !is_direct
            && call.convention != ConventionNumber::GUARD_CHECK
            && !call.flags.intersects(CallFlags::UNGUARDED | CallFlags::STACK_MAP | CallFlags::PATCH_POINT)
    }
}

fn check(context: &Context, cursor: &mut Cursor, variable: &str, callee: Value) {
    let variable = context.module.symbols.runtime(variable, false);
    let call = cursor.runtime_call(variable, Parameter::default(), [Parameter::new(Type::POINTER)], &[callee]);
    cursor.function.calls[call.call()].convention = ConventionNumber::GUARD_CHECK;
    let address = cursor.function.create(Instruction::symbol_address(variable, 0));
    let checker = cursor.load(Type::POINTER, address, 0);
    let call = cursor.add(call);
    cursor.function.operands_mut(call)[0] = checker;
}
