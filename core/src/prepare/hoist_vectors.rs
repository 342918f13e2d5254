//! Moves vector instructions whose operands do not change out of their loops.
//!
//! LLVM has done so for the IR as written, but legalization expands one operation into several, of which some may
//! depend only on an invariant operand. A loop that makes calls is left alone: no vector register survives one.

use super::edit::{append_to_blocks, retain};
use crate::analysis::{ControlFlow, LoopId};
use crate::context::Context;
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::{Block, Function, Opcode, Value};

#[derive(Default)]
pub struct Scratch {
    /// The innermost loop in which each value is defined.
    homes: IdVec<Value, LoopId>,
    moved: Vec<(Block, Value)>,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !context.optimize || !function.opcodes.contains(Opcode::Native) {
        return Ok(());
    }
    flow.require_loops(function);
    let Scratch { homes, moved } = &mut all.hoist_vectors;
    homes.reset(function.values.len(), LoopId::NONE);
    moved.clear();
    for (id, it) in flow.loops.loops.entries() {
        let blocks = &flow.loops.order[it.blocks.range()];
        let is_call = |&value: &Value| matches!(function[value].opcode, Opcode::Call | Opcode::Invoke);
        if blocks
            .iter()
            .any(|&block| flow.loops.innermost[block] != id || function.instructions(block).iter().any(is_call))
        {
            continue;
        }
        let before = flow.dominators.parent(it.header);
        for &block in blocks {
            function.parameters(block).iter().for_each(|&parameter| homes[parameter] = id);
            retain(function, block, |function, value| {
                let instruction = &function[value];
                let is_movable = !instruction.has_effect()
                    && (instruction.opcode == Opcode::Native
                        || instruction.opcode == Opcode::Bitcast && instruction.ty.is_vector());
                let stays = !is_movable || function.operands(value).iter().any(|&operand| homes[operand] == id);
                if stays {
                    function.results(value).for_each(|result| homes[result] = id);
                } else {
                    moved.push((before, value));
                }
                stays
            });
        }
    }
    append_to_blocks(function, moved);
    Ok(())
}
