//! Drops a comparison whose outcome is still in the flags, from the same block or from its only predecessor.

use super::super::instruction::{Kind, SETS_FLAGS, word_of};
use super::NOTHING;
use crate::context::Context;
use crate::frame::probe_interval;
use crate::id::IdVec;
use crate::ir::Block;
use crate::machine::{InstructionFlags, MachineFunction, Operation, RegisterSet};

#[derive(Clone, Copy, Default)]
struct Comparison {
    /// 0 when the flags are unknown.
    word: u32,
    reads: RegisterSet,
}

pub fn drop_repeated_comparisons(context: &Context, function: &mut MachineFunction) {
    let mut entries: IdVec<Block, (u32, Comparison)> = IdVec::default();
    entries.reset(function.blocks.len(), Default::default());
    for edge in function.blocks.ids().flat_map(|block| function.edges(block)) {
        entries[edge.target].0 += 1;
    }
    // Only a prologue that probes in a loop changes the flags.
    let crosses_edges = probe_interval(context).is_none();
    for block in function.blocks.ids() {
        let mut held = entries[block].1;
        for index in function.blocks[block].instructions.range() {
            let instruction = &function.instructions[index];
            let operands = function.operands(instruction);
            if instruction.flags == SETS_FLAGS
                && Kind::of(instruction) == Some(Kind::Plain)
                && !operands[0].is_definition()
            {
                let word = word_of(instruction, operands);
                let repeats = word == held.word;
                held = Comparison { word, reads: operands.iter().map(|operand| operand.location).collect() };
                if repeats {
                    function.instructions[index] = NOTHING;
                }
            } else if held.word != 0
                && (instruction.flags.intersects(SETS_FLAGS | InstructionFlags::VOLATILE)
                    || matches!(instruction.operation, Operation::Call | Operation::Swap)
                    || operands.iter().any(|operand| operand.is_definition() && held.reads.contains(operand.location)))
            {
                held = Comparison::default();
            }
        }
        for edge in function.edges(block).iter().filter(|_| crosses_edges) {
            if let (1, entry) = &mut entries[edge.target] {
                *entry = held;
            }
        }
    }
}
