//! Drops a comparison whose outcome is still in the flags, a constant that a branch has just found in its register,
//! and a move that undoes another.
//!
//! What a block knows passes to each successor that has no other predecessor.

use super::super::ZERO;
use super::super::instruction::{Condition, Field, SETS_FLAGS, word_of};
use super::super::opcodes::{B_IF, CBZ, SUBS};
use super::NOTHING;
use super::access::{Effect, effect};
use super::flags::is_comparison;
use crate::codegen::context::Context;
use crate::codegen::frame::probe_interval;
use crate::codegen::machine::{Instruction, MachineFunction, Operation, Register, RegisterSet};
use crate::id::IdVec;
use crate::ir::Block;

/// The low `width` bytes of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Content {
    register: Register,
    width: u8,
    value: u16,
}

#[derive(Clone, Copy, Default)]
struct Knowledge {
    /// The comparison that set the flags, or 0.
    comparison: u32,
    compared: RegisterSet,
    content: Option<Content>,
    /// The destination and source of a move of all 64 bits, which are still equal.
    twins: RegisterSet,
}

pub fn drop_what_is_known(context: &Context, function: &mut MachineFunction) {
    let mut entries: IdVec<Block, (u32, Knowledge)> = IdVec::default();
    entries.reset(function.blocks.len(), Default::default());
    for edge in function.blocks.ids().flat_map(|block| function.edges(block)) {
        entries[edge.target].0 += 1;
    }
    // Only a prologue that probes in a loop changes the flags.
    let crosses_edges = probe_interval(context).is_none();
    for block in function.blocks.ids() {
        let mut known = entries[block].1;
        for index in function.blocks[block].instructions.range() {
            if known.step(function, &function.instructions[index]) {
                function.instructions[index] = NOTHING;
            }
        }
        for (side, edge) in function.edges(block).iter().enumerate().filter(|_| crosses_edges) {
            if let (1, entry) = &mut entries[edge.target] {
                let found = known.found_by(function, function.terminator(block), side);
                *entry = Knowledge { content: found.or(known.content), ..known };
            }
        }
    }
}

impl Knowledge {
    /// Takes in an instruction, and says whether it changes nothing.
    #[inline]
    fn step(&mut self, function: &MachineFunction, instruction: &Instruction) -> bool {
        let operands = function.operands(instruction);
        if is_comparison(function, instruction) {
            self.compared = operands.iter().map(|operand| operand.location).collect();
            let word = word_of(instruction, operands);
            return std::mem::replace(&mut self.comparison, word) == word;
        }
        let is_wide_move = instruction.operation == Operation::Move && instruction.width == 8;
        let moved: RegisterSet = operands.iter().take_while(|_| is_wide_move).map(|operand| operand.location).collect();
        if self.comparison == 0 && self.content.is_none() && self.twins.is_empty() {
            self.twins = moved;
            return false;
        }
        if is_wide_move && moved == self.twins {
            return true;
        }
        if let (Operation::Constant, Some(Content { register, width, value })) = (instruction.operation, self.content)
            && (operands[0].location, instruction.wide_immediate()) == (register, value.into())
            && instruction.width <= width
        {
            return true;
        }
        let is_opaque = effect(function, instruction) == Effect::Unknown && instruction.operation != Operation::Branch;
        let defined = operands.iter().filter(|operand| operand.is_definition()).map(|operand| operand.location);
        let written: RegisterSet = if is_opaque { RegisterSet::ALL } else { defined.collect() };
        if instruction.flags.contains(SETS_FLAGS) || !(written & self.compared).is_empty() {
            self.comparison = 0;
        }
        if !(written & self.twins).is_empty() || self.twins.is_empty() {
            self.twins = moved;
        }
        self.content.take_if(|content| written.contains(content.register));
        false
    }

    /// The content that a branch proves on this one of its edges.
    fn found_by(&self, function: &MachineFunction, branch: &Instruction, side: usize) -> Option<Content> {
        const VARYING: u32 = 1 << 31 | 0xfff << 10 | 31 << 5;
        let (word, width) = (branch.immediate as u32, |word: u32| -> u8 { 4 << (word >> 31) });
        if branch.operation != Operation::Branch || branch.condition ^ side as u8 != Condition::Equal as u8 {
            return None;
        }
        if word & !VARYING == CBZ.word {
            return Some(Content { register: function.operands(branch)[0].location, width: width(word), value: 0 });
        }
        let with_number = SUBS.arithmetic_immediate(0).word | Field::D.place(ZERO);
        let (register, value) = (self.compared.first()?, (self.comparison >> 10 & 0xfff) as u16);
        let content = Content { register, width: width(self.comparison), value };
        (word == B_IF.word && self.comparison & !VARYING == with_number).then_some(content)
    }
}
