//! Constants as the operands of instructions. Each use makes a value of its own.

use super::Constructor;
use crate::id::Span;
use crate::ir::{FunctionFlags, Instruction, Kind, Opcode, SymbolId, Type, Value};

impl Constructor<'_> {
    #[inline]
    pub fn symbol_address(&mut self, symbol: SymbolId) -> Value {
        if self.module.symbols.declared[symbol].thread_local.is_none() {
            return self.create(Instruction::symbol_address(symbol, 0));
        }
        self.cursor.add(Instruction::thread_local_address(symbol))
    }

    /// The address that a direct call to `symbol` goes to.
    #[inline]
    pub fn callee_address(&mut self, symbol: SymbolId) -> Value {
        let declared = &self.module.symbols.declared[symbol];
        let is_always_inlined = || declared.function_flags.contains(FunctionFlags::ALWAYS_INLINE);
        let copy = declared.local_copy.filter(|&copy| is_always_inlined() && copy != self.header.symbol);
        self.symbol_address(copy.unwrap_or(symbol))
    }

    /// A scalar of any width, from as many words as it needs, the least significant first.
    pub fn number(&mut self, ty: Type, words: &[u64]) -> Value {
        if ty.bits() <= 64 {
            return self.cursor.constant(ty, words[0]);
        }
        let span = Span::append(&mut self.cursor.function.words, words.iter().copied());
        self.create(Instruction::new(Opcode::WideConstant, ty, &[]).with_span(span))
    }

    /// Opens a vector or aggregate, whose members are then pushed. They may be such constants themselves.
    pub fn open_composite(&self) -> usize {
        self.scratch.stack.len()
    }

    #[inline]
    pub fn push_member(&mut self, member: Value) {
        self.scratch.stack.push(member);
    }

    pub fn close_composite(&mut self, ty: Type, opened: usize) -> Value {
        let members = &self.scratch.stack[opened..];
        let mut whole;
        if members.iter().all(|&member| self.value(member).is_constant()) {
            let composite = self.cursor.function.pooled(Opcode::Composite, ty, members);
            whole = self.create(composite);
        } else {
            whole = self.cursor.undefined(ty);
            for (index, &member) in members.iter().enumerate() {
                let instruction = if ty.is_vector() {
                    let lane = self.cursor.constant(Type::I64, index as u64);
                    Instruction::new(Opcode::InsertLane, ty, &[whole, member, lane])
                } else {
                    Instruction::insert_member(ty, whole, member, index as u32)
                };
                whole = self.cursor.add(instruction);
            }
        }
        self.scratch.stack.truncate(opened);
        whole
    }

    /// An array or vector of numbers of at most 64 bits.
    pub fn numbers(&mut self, ty: Type, member: Type, numbers: impl Iterator<Item = u64>) -> Value {
        let opened = self.open_composite();
        self.scratch.stack.extend(numbers.map(|bits| self.cursor.constant(member, bits)));
        self.close_composite(ty, opened)
    }

    /// A vector with the constant `lane` in every lane.
    pub fn uniform_vector(&mut self, ty: Type, lane: Value) -> Value {
        let opened = self.open_composite();
        self.scratch.stack.resize(opened + ty.lanes() as usize, lane);
        self.close_composite(ty, opened)
    }

    /// A scalar or vector of integers of at most 64 bits, each `bits`.
    pub(super) fn uniform_constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = self.cursor.constant(ty.lane(), bits);
        if ty.is_vector() { self.uniform_vector(ty, lane) } else { lane }
    }

    /// The one number that a constant scalar, or every lane of a constant vector, holds.
    #[inline]
    pub(super) fn uniform_number(&self, value: Value) -> Option<i64> {
        let function = &*self.cursor.function;
        match function[value].opcode {
            Opcode::Zero => Some(0),
            Opcode::Composite if function[value].ty.kind() == Kind::Integer => {
                let mut lanes = function.operands(value).iter().map(|&lane| function.signed_constant(lane));
                lanes.next()?.filter(|&first| lanes.all(|lane| lane == Some(first)))
            }
            _ => function.signed_constant(value),
        }
    }
}
