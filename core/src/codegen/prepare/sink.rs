//! Moves a pure value down to the one block that uses it, when that block runs much less often.
//!
//! Only a value with at most one operand in a register moves, so no more values are live on the way than before.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::analysis::{ControlFlow, Frequencies};
use crate::ir::edit::{cut, place_all, retain};
use crate::ir::{Block, Cursor, Function, Opcode, OpcodeClass, Type, Value};

/// A value moves to a block that runs at most this often, for each run of its own.
const MOST_FREQUENCY: f32 = 0.7;
/// Stands for the users of a value that has them in more than one block. No value can move there.
const SEVERAL: Block = Block::ENTRY;

#[derive(Default)]
pub struct Scratch {
    frequencies: Frequencies,
    used_in: IdVec<Value, Block>,
    moved: Vec<(Block, Value)>,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !context.optimize || function.blocks.len() < 3 {
        return Ok(());
    }
    flow.require_loops(function);
    let Scratch { frequencies, used_in, moved } = &mut all.sink;
    frequencies.compute(function, &flow.loops);
    used_in.reset(function.values.len(), Block::NONE);
    moved.clear();
    for &block in flow.loops.order.iter().rev() {
        let note = |used_in: &mut IdVec<Value, Block>, values: &[Value], user: Block| {
            for &value in values {
                used_in[value] = if used_in[value].get().is_none_or(|known| known == user) { user } else { SEVERAL };
            }
        };
        function.edges(block).iter().for_each(|edge| note(used_in, function.edge_arguments(edge), block));
        let first = moved.len();
        for &value in function.instructions(block).iter().rev() {
            let user = used_in[value];
            let moves = ![block, SEVERAL, Block::NONE].contains(&user)
                && is_movable(function, value)
                && frequencies.blocks[user] <= MOST_FREQUENCY * frequencies.blocks[block]
                && flow.loops.innermost[user].get().is_none_or(|id| flow.loops.contains(id, block));
            if moves {
                moved.push((user, value));
            } else {
                used_in[value] = block;
            }
            note(used_in, function.operands(value), if moves { user } else { block });
        }
        if moved.len() != first {
            retain(function, block, |_, value| used_in[value] == block);
        }
    }
    moved.sort_by_key(|&(block, _)| block);
    let mut cursor = Cursor::new(function);
    for values in moved.chunk_by(|first, second| first.0 == second.0) {
        let block = values[0].0;
        let opening = cursor.function[cursor.function.instructions(block)[0]].opcode;
        let rest = cut(&mut cursor, block, usize::from(matches!(opening, Opcode::InvokeResult | Opcode::Caught)));
        for &(_, value) in values.iter().rev() {
            cursor.function[value].origin = cursor.origin;
            cursor.place(value);
        }
        place_all(&mut cursor, rest);
    }
    Ok(())
}

fn is_movable(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    instruction.opcode.class() == OpcodeClass::Pure
        && !instruction.has_effect()
        && instruction.ty != Type::TUPLE
        && !instruction.ty.is_float()
        && function.operands(value).iter().filter(|&&operand| !function[operand].is_constant()).count() <= 1
}
