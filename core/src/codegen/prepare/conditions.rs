//! Turns a branch on `a && b` or `a || b` into two branches.
//!
//! Each comparison then sets the flags for its own jump, where otherwise both would be put in registers and combined.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{count_uses, ends_in, retain, weighted};
use crate::ir::{Block, Cursor, Edge, Function, Instruction, Opcode, Type, Value};

/// Both branches take one of the edges, and so both set its arguments.
const MOST_SHARED_ARGUMENTS: usize = 32;

#[derive(Default)]
pub struct Scratch {
    uses: IdVec<Value, u32>,
    /// The last block that was split and holds each value.
    homes: IdVec<Value, Block>,
    candidates: Vec<Block>,
    work: Vec<Block>,
}

/// `second` is tested only if `first` is not `decisive`.
struct Connective {
    first: Value,
    second: Value,
    decisive: bool,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !context.optimize || !function.opcodes.contains_any(&[Opcode::And, Opcode::Or, Opcode::Select]) {
        return Ok(());
    }
    let scratch = &mut all.conditions;
    scratch.candidates.clear();
    scratch.candidates.extend(function.blocks.ids().filter(|&block| {
        ends_in(function, flow, block, Opcode::Branch) && connective(function, condition_of(function, block)).is_some()
    }));
    if scratch.candidates.is_empty() {
        return Ok(());
    }
    count_uses(function, &mut scratch.uses);
    scratch.homes.reset(function.values.len(), Block::NONE);
    let block_count = function.blocks.len();
    while let Some(block) = scratch.candidates.pop() {
        scratch.split_all(function, block);
    }
    if function.blocks.len() != block_count {
        flow.invalidate();
    }
    Ok(())
}

fn condition_of(function: &Function, block: Block) -> Value {
    function[function.terminator(block)].operand()
}

fn connective(function: &Function, condition: Value) -> Option<Connective> {
    let [first, second, third] = function[condition].triple();
    match function[condition].opcode {
        Opcode::And => Some(Connective { first, second, decisive: false }),
        Opcode::Or => Some(Connective { first, second, decisive: true }),
        Opcode::Select if function.constant(third) == Some(0) => Some(Connective { first, second, decisive: false }),
        Opcode::Select if function.constant(second) == Some(1) => {
            Some(Connective { first, second: third, decisive: true })
        }
        _ => None,
    }
}

impl Scratch {
    /// Splits the block's branch, and those that come of it, as far as their conditions lie in the block.
    fn split_all(&mut self, function: &mut Function, home: Block) {
        function.instructions(home).iter().for_each(|&value| self.homes[value] = home);
        self.work.push(home);
        while let Some(block) = self.work.pop() {
            let condition = condition_of(function, block);
            if (self.uses[condition], self.homes[condition]) == (1, home)
                && let Some(connective) = connective(function, condition)
                && let Some(next) = split(function, block, &connective)
            {
                function.set(condition, Instruction::new(Opcode::Undefined, Type::I1, &[]));
                self.work.extend([block, next]);
            }
        }
        retain(function, home, |function, value| function[value].opcode != Opcode::Undefined);
    }
}

/// Returns the block of the second branch.
fn split(function: &mut Function, block: Block, connective: &Connective) -> Option<Block> {
    let shared_side = usize::from(!connective.decisive);
    let (shared, other) = (function.edges(block)[shared_side], function.edges(block)[1 - shared_side]);
    if shared.arguments.len() > MOST_SHARED_ARGUMENTS {
        return None;
    }
    // Each test is taken to send half of the shared edge's weight there.
    let half = weighted(shared, shared.weight.div_ceil(2));
    let ordered = |other: Edge| if connective.decisive { [half, other] } else { [other, half] };
    let (next, branch) = (function.new_block(), function.terminator(block));
    function[branch] = function[branch].with_operand(connective.first);
    function.set_edges(block, ordered(weighted(Edge::to(next), half.weight.saturating_add(other.weight))));

    let mut cursor = Cursor::new(function);
    cursor.origin = cursor.function[branch].origin;
    cursor.restart(next);
    let [if_true, if_false] = ordered(other);
    cursor.branch(connective.second, if_true, if_false);
    Some(next)
}
