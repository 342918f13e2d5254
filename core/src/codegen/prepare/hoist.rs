//! Makes a loop's costly constants and symbol addresses once, before the loop.
//!
//! Selection makes a constant at each use, but does not look through a `Copy`. Should registers run short, the
//! allocator makes a hoisted constant again rather than spill it. A loop that makes calls is mostly left alone, since a
//! register that outlives them costs a save and a restore.

use smallvec::SmallVec;

use crate::codegen::context::Context;
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::analysis::{ControlFlow, Frequencies, LoopId, Loops};
use crate::ir::edit::append_to_blocks;
use crate::ir::{Block, Function, Instruction, Opcode, Type, Value};

/// A use must run this many times as often as the block before its loop.
const LEAST_GAIN: f32 = 2.0;
/// The same, for the few constants that a target keeps across calls.
const LEAST_GAIN_OVER_CALLS: f32 = 6.0;

/// Calls that run less often than this, for each trip, do not count.
const RARE_CALLS: f32 = 0.125;

#[derive(Default)]
pub struct Scratch {
    frequencies: Frequencies,
    uses: Vec<Use>,
    /// The blocks in loops that make calls.
    calling: Vec<Block>,
    call_frequencies: IdVec<LoopId, f32>,
    copies: Vec<(Block, Value)>,
}

#[derive(Clone, Copy)]
struct Use {
    block: Block,
    user: Value,
    operand: usize,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !context.optimize {
        return Ok(());
    }
    flow.require_loops(function);
    let (scratch, loops) = (&mut all.hoist, &flow.loops);
    scratch.find_uses(context, function, loops);
    if scratch.uses.is_empty() {
        return Ok(());
    }
    scratch.weigh(function, loops);
    let costs = context.machine().costs;
    let frequency = |block: Block| scratch.frequencies.blocks[block];
    scratch.uses.sort_by(|first, second| {
        let by_loop = loops.innermost[first.block].cmp(&loops.innermost[second.block]);
        by_loop.then(frequency(second.block).total_cmp(&frequency(first.block)))
    });
    scratch.copies.clear();
    for uses in scratch.uses.chunk_by(|first, second| loops.innermost[first.block] == loops.innermost[second.block]) {
        let id = loops.innermost[uses[0].block];
        let (header, mut copies) = (loops.loops[id].header, SmallVec::<[Value; 12]>::new());
        let before = flow.dominators.parent(header);
        if scratch.call_frequencies[id] < RARE_CALLS * frequency(header) {
            for &used in uses.iter().filter(|used| frequency(used.block) >= LEAST_GAIN * frequency(before)) {
                use_copy(function, used, &mut copies, costs.most_hoisted);
            }
        } else {
            for &used in uses.iter().filter(|used| frequency(used.block) >= LEAST_GAIN_OVER_CALLS * frequency(before)) {
                use_copy(function, used, &mut copies, costs.most_hoisted_over_calls);
            }
        }
        scratch.copies.extend(copies.iter().map(|&copy| (before, copy)));
    }
    append_to_blocks(function, &mut scratch.copies);
    Ok(())
}

/// Has the use read a copy of its constant: one of `copies`, or a new one while there is room.
fn use_copy(function: &mut Function, used: Use, copies: &mut SmallVec<[Value; 12]>, most: usize) {
    let constant = function.operands(used.user)[used.operand];
    let identity = |value: Value| match function.constant_bits(value) {
        Some(bits) => (function[value].ty, Ok(bits)),
        None => (function[value].ty, Err(function[value].triple())),
    };
    let copy = match copies.iter().find(|&&copy| identity(function[copy].operand()) == identity(constant)) {
        Some(&known) => known,
        None if copies.len() == most => return,
        None => {
            copies.push(function.create(Instruction::new(Opcode::Copy, function[constant].ty, &[constant])));
            copies[copies.len() - 1]
        }
    };
    function.operands_mut(used.user)[used.operand] = copy;
}

impl Scratch {
    fn find_uses(&mut self, context: &Context, function: &Function, loops: &Loops) {
        self.uses.clear();
        self.calling.clear();
        for &block in loops.order.iter().filter(|&&block| loops.innermost[block] != LoopId::NONE) {
            for &user in function.instructions(block) {
                let instruction = &function[user];
                if matches!(instruction.opcode, Opcode::Call | Opcode::Invoke) {
                    self.calling.push(block);
                } else if takes_registers(instruction.opcode) {
                    for (operand, &value) in function.operands(user).iter().enumerate() {
                        if function[value].is_constant() && is_costly(context, instruction, operand, &function[value]) {
                            self.uses.push(Use { block, user, operand });
                        }
                    }
                }
            }
        }
    }

    fn weigh(&mut self, function: &Function, loops: &Loops) {
        self.frequencies.compute(function, loops);
        self.call_frequencies.reset(loops.loops.len(), 0.0);
        for &block in &self.calling {
            self.call_frequencies[loops.innermost[block]] += self.frequencies.blocks[block];
        }
        for (id, inner) in loops.loops.entries().filter(|(_, inner)| inner.parent != LoopId::NONE) {
            self.call_frequencies[inner.parent] += self.call_frequencies[id];
        }
    }
}

/// Whether selection is as content with a register as with a constant that it cannot fold.
fn takes_registers(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Load | Store | Index | Compare | Select | Add | Subtract | Multiply | And | Or | Xor)
        || matches!(opcode, UnsignedMultiplyFull | SignedMultiplyFull | FloatCompare | MultiplyAdd)
        || matches!(opcode, FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | Native)
}

fn is_costly(context: &Context, user: &Instruction, operand: usize, constant: &Instruction) -> bool {
    let costs = context.machine().costs;
    match constant.opcode {
        Opcode::Symbol => {
            let is_address = operand == 0 && matches!(user.opcode, Opcode::Load | Opcode::Store);
            !(costs.addresses_symbols && is_address && context.is_near(constant.symbol()))
        }
        Opcode::Composite => true,
        Opcode::Zero => user.opcode == Opcode::Native,
        Opcode::Constant if constant.ty.is_float() => constant.bits() != 0,
        Opcode::Constant if constant.ty == Type::I1 => false,
        Opcode::Constant => !(costs.is_immediate)(user.opcode, operand, constant.ty, constant.bits()),
        _ => false,
    }
}
