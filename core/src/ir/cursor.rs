//! Appends instructions to a block: how the reader builds a function and how passes rewrite one.
//!
//! To rewrite a block, `restart` it and go through its old instructions, placing each again or adding others in
//! its stead. A block that a pass leaves alone costs nothing.

use super::Origin;
use super::{
    Block, Call, CallFlags, Edge, FloatPredicate, Function, Instruction, Opcode, Parameter, Predicate, Slot, SlotData,
    SymbolId, Type, Value,
};
use crate::id::Span;

pub struct Cursor<'f> {
    pub function: &'f mut Function,
    pub block: Block,
    /// Given to each new instruction.
    pub origin: Origin,
}

impl<'f> Cursor<'f> {
    pub fn new(function: &'f mut Function) -> Cursor<'f> {
        Cursor { function, block: Block::NONE, origin: Origin::UNKNOWN }
    }

    /// Empties `block` and appends to it from now on. Its old instructions stay at the returned span of `order`.
    pub fn restart(&mut self, block: Block) -> Span {
        self.block = block;
        let end = self.function.order.len();
        std::mem::replace(&mut self.function.blocks[block].instructions, Span::new(end, end))
    }

    /// Appends an existing instruction.
    #[inline]
    pub fn place(&mut self, value: Value) -> Value {
        self.function.order.push(value);
        self.function.blocks[self.block].instructions.end += 1;
        value
    }

    #[inline]
    pub fn add(&mut self, instruction: Instruction) -> Value {
        let value = self.function.create(instruction.at(self.origin));
        self.place(value)
    }

    pub fn add_tuple(&mut self, instruction: Instruction, results: &[Type]) -> Value {
        let tuple = self.function.create_tuple(instruction.at(self.origin), results);
        self.place(tuple)
    }

    /// Appends an operation with two results and returns them.
    pub fn add_pair(&mut self, opcode: Opcode, operands: &[Value], results: [Type; 2]) -> [Value; 2] {
        let instruction = match operands.len() {
            ..=3 => Instruction::new(opcode, Type::TUPLE, operands),
            _ => self.function.pooled(opcode, Type::TUPLE, operands),
        };
        let tuple = self.add_tuple(instruction, &results);
        [0, 1].map(|index| self.function.result(tuple, index))
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// A scalar constant of at most 64 bits.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.create(Instruction::constant(ty, bits))
    }

    /// A scalar constant of at most 128 bits.
    pub fn number(&mut self, ty: Type, bits: u128) -> Value {
        let constant = self.function.numeral(ty, bits);
        self.function.create(constant)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.function.create(Instruction::new(Opcode::Undefined, ty, &[]))
    }

    /// An operation whose result has its operand's type.
    pub fn unary(&mut self, opcode: Opcode, operand: Value) -> Value {
        self.cast(opcode, operand, self.type_of(operand))
    }

    pub fn cast(&mut self, opcode: Opcode, operand: Value, ty: Type) -> Value {
        self.add(Instruction::new(opcode, ty, &[operand]))
    }

    /// Makes a scalar integer `ty` wide: by `extend`, by truncating, or not at all.
    pub fn resize(&mut self, extend: Opcode, operand: Value, ty: Type) -> Value {
        match self.type_of(operand).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.cast(extend, operand, ty),
            std::cmp::Ordering::Equal => operand,
            std::cmp::Ordering::Greater => self.cast(Opcode::Truncate, operand, ty),
        }
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.add(Instruction::new(opcode, self.type_of(left), &[left, right]))
    }

    /// A scalar operation with a constant on the right.
    pub fn binary_with(&mut self, opcode: Opcode, left: Value, bits: u64) -> Value {
        let right = self.constant(self.type_of(left), bits);
        self.binary(opcode, left, right)
    }

    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_lane(Type::I1);
        self.add(Instruction::new(Opcode::Compare, ty, &[left, right]).with_detail(predicate as u8))
    }

    pub fn compare_with(&mut self, predicate: Predicate, left: Value, bits: u64) -> Value {
        let right = self.constant(self.type_of(left), bits);
        self.compare(predicate, left, right)
    }

    pub fn float_compare(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_lane(Type::I1);
        self.add(Instruction::new(Opcode::FloatCompare, ty, &[left, right]).with_detail(predicate as u8))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.add(Instruction::new(Opcode::Select, self.type_of(if_true), &[condition, if_true, if_false]))
    }

    /// `pointer + offset`, folded into a constant address where it can be.
    #[inline]
    pub fn offset(&mut self, pointer: Value, offset: i64) -> Value {
        let base = self.function[pointer];
        match base.opcode {
            _ if offset == 0 => pointer,
            Opcode::Symbol | Opcode::SlotAddress => {
                self.function.create(base.with_offset(base.offset().wrapping_add(offset)))
            }
            _ => self.add(Instruction::new(Opcode::Offset, Type::POINTER, &[pointer]).with_offset(offset)),
        }
    }

    pub fn load(&mut self, ty: Type, pointer: Value, offset: i64) -> Value {
        let address = self.offset(pointer, offset);
        self.add(Instruction::new(Opcode::Load, ty, &[address]))
    }

    pub fn store(&mut self, value: Value, pointer: Value, offset: i64) {
        let address = self.offset(pointer, offset);
        self.add(Instruction::new(Opcode::Store, Type::VOID, &[address, value]));
    }

    /// The address of a new stack slot.
    pub fn temporary(&mut self, size: u64, alignment: u64) -> Value {
        let slot: Slot = self.function.slots.push(SlotData::new(size, alignment, Type::VOID));
        self.function.create(Instruction::slot_address(slot, 0))
    }

    /// Describes a C call to a runtime function that does not unwind, for `add` or `add_tuple`.
    pub fn runtime_call(
        &mut self,
        callee: SymbolId,
        result: Parameter,
        parameters: impl IntoIterator<Item = Parameter>,
        arguments: &[Value],
    ) -> Instruction {
        self.plain_call(Instruction::symbol_address(callee, 0), result, parameters, arguments)
    }

    /// A call in C's convention that does not unwind, to a constant callee. It is not yet added.
    pub fn plain_call(
        &mut self,
        callee: Instruction,
        result: Parameter,
        parameters: impl IntoIterator<Item = Parameter>,
        arguments: &[Value],
    ) -> Instruction {
        let described = Span::append(&mut self.function.arguments, parameters);
        let flags = CallFlags::NO_UNWIND;
        let call = Call { flags, result, arguments: described, named: described.len() as u32, ..Call::default() };
        let call = self.function.calls.push(call);
        let callee = self.function.create(callee);
        let operands: smallvec::SmallVec<[Value; 8]> = [callee].into_iter().chain(arguments.iter().copied()).collect();
        self.function.pooled(Opcode::Call, result.ty, &operands).with_immediate(2, call.0)
    }

    /// Ends the block by unwinding on with the exception at `pointer`.
    pub fn resume_unwinding(&mut self, module: &super::Module, pointer: Value) {
        let callee = module.symbols.runtime("_Unwind_Resume", true);
        let call = self.runtime_call(callee, Parameter::default(), [Parameter::new(Type::POINTER)], &[pointer]);
        self.function.calls[call.call()].flags = CallFlags::NO_RETURN | CallFlags::COLD;
        self.add(call);
        self.add(Instruction::bare(Opcode::Unreachable));
    }

    /// Ends the block.
    pub fn terminate(&mut self, terminator: Instruction, edges: impl IntoIterator<Item = Edge>) -> Value {
        self.function.set_edges(self.block, edges);
        self.add(terminator)
    }

    pub fn jump(&mut self, edge: Edge) {
        self.terminate(Instruction::new(Opcode::Jump, Type::VOID, &[]), [edge]);
    }

    pub fn branch(&mut self, condition: Value, if_true: Edge, if_false: Edge) {
        self.terminate(Instruction::new(Opcode::Branch, Type::VOID, &[condition]), [if_true, if_false]);
    }
}
