//! Finds where `vzeroupper` is needed.
//!
//! SSE code runs slowly while the upper halves of the ymm registers are in use, so they are cleared before control
//! passes to other code, unless they carry its arguments or results. No value lives in a float register across a call
//! of a function that uses them.

use crate::codegen::machine::{Class, Instruction, MachineFunction, Operation};
use crate::id::IdVec;
use crate::ir::Block;

/// The indices of the calls, returns and tail calls that need it, in rising order.
pub fn places_to_clear(function: &MachineFunction) -> Vec<u32> {
    let mut is_dirty: IdVec<Block, bool> = IdVec::default();
    is_dirty.reset(function.blocks.len(), false);
    let (mut pending, mut places): (Vec<Block>, Vec<u32>) = (function.blocks.ids().collect(), Vec::new());
    // A block is walked again only when its start turns out to be dirty, which can only add places.
    while let Some(block) = pending.pop() {
        let mut dirty = is_dirty[block];
        for index in function.blocks[block].instructions.range() {
            let instruction = &function.instructions[index];
            let wide = || function.operands(instruction).iter().filter(|operand| operand.width > 16);
            if dirty && leaves(function, instruction) && wide().all(|operand| operand.is_definition()) {
                places.push(index as u32);
                dirty = false;
            }
            dirty |= instruction.width > 16 || wide().next().is_some();
        }
        for edge in function.edges(block).iter().filter(|_| dirty) {
            if !std::mem::replace(&mut is_dirty[edge.target], true) {
                pending.push(edge.target);
            }
        }
    }
    places.sort_unstable();
    places
}

/// A stack map is a call too, but keeps the registers.
fn leaves(function: &MachineFunction, instruction: &Instruction) -> bool {
    match instruction.operation {
        Operation::Call => (Class::Float.registers() - function.clobbers(instruction).whole).is_empty(),
        operation => matches!(operation, Operation::Return | Operation::TailCall),
    }
}
