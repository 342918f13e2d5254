//! Turns a branch on a constant into a jump, at every level.
//!
//! Code guarded by `__builtin_constant_p` may name functions that do not exist, and counts on being dropped.

use super::Scratch;
use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::refresh_graph;
use crate::ir::{Function, Instruction, Opcode, Type};

pub fn run(_: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut Scratch) -> Result<()> {
    let mut changed = false;
    for block in function.blocks.ids() {
        let branch = function.terminator(block);
        if function[branch].opcode == Opcode::Branch
            && let Some(condition) = function.constant(function[branch].operand())
        {
            function.set_edges(block, [function.edges(block)[usize::from(condition == 0)]]);
            function.set(branch, Instruction::new(Opcode::Jump, Type::VOID, &[]));
            changed = true;
        }
    }
    if changed {
        refresh_graph(function, flow);
    }
    Ok(())
}
