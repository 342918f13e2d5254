//! Moves arithmetic whose operands do not change out of innermost loops.
//!
//! LLVM has done so for optimised IR as written, but an address with several indices, or a vector operation, becomes
//! several instructions, of which some may be invariant. An address is regrouped so that its invariant terms come
//! first. A loop that makes calls is left alone: few registers survive one.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::analysis::{ControlFlow, LoopId};
use crate::ir::edit::{append_to_blocks, retain};
use crate::ir::{Block, Function, Instruction, Opcode, Type, Value};

/// How many of the instructions last moved are searched for one that does the same.
const MOST_COMPARED: usize = 16;

#[derive(Default)]
pub struct Scratch {
    /// The loop in which each value was last seen to change.
    homes: IdVec<Value, LoopId>,
    moved: Vec<(Block, Value)>,
}

struct Mover<'a> {
    scratch: &'a mut Scratch,
    id: LoopId,
    before: Block,
    /// Where this loop's entries in `moved` start.
    first: usize,
    has_aliases: bool,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !context.optimize || context.has_movable_stack() {
        return Ok(());
    }
    flow.require_loops(function);
    let (scratch, loops) = (&mut all.invariants, &flow.loops);
    scratch.homes.clear();
    scratch.moved.clear();
    let mut has_aliases = false;
    for (id, it) in loops.loops.entries() {
        let (blocks, before) = (&loops.order[it.blocks.range()], flow.dominators.parent(it.header));
        let is_call = |&value: &Value| matches!(function[value].opcode, Opcode::Call | Opcode::Invoke);
        let is_plain =
            |&block: &Block| loops.innermost[block] == id && !function.instructions(block).iter().any(is_call);
        if loops.innermost[before] == it.parent && blocks.iter().all(is_plain) {
            scratch.homes.resize(function.values.len(), LoopId::NONE);
            let mut mover = Mover { first: scratch.moved.len(), scratch, id, before, has_aliases };
            for &block in blocks {
                function.parameters(block).iter().for_each(|&parameter| mover.scratch.homes[parameter] = id);
                retain(function, block, |function, value| mover.remains(function, value));
            }
            has_aliases = mover.has_aliases;
        }
    }
    append_to_blocks(function, &mut scratch.moved);
    if has_aliases {
        function.resolve_aliases();
    }
    Ok(())
}

impl Mover<'_> {
    fn changes(&self, value: Value) -> bool {
        self.scratch.homes.get(value.0 as usize) == Some(&self.id)
    }

    fn remains(&mut self, function: &mut Function, value: Value) -> bool {
        if is_movable(&function[value]) && !function.operands(value).iter().any(|&operand| self.changes(operand)) {
            self.hoist(function, value);
            return false;
        }
        if function[value].opcode == Opcode::Index {
            self.regroup(function, value);
        }
        self.scratch.homes[value] = self.id;
        function.results(value).for_each(|result| self.scratch.homes[result] = self.id);
        true
    }

    fn hoist(&mut self, function: &mut Function, value: Value) {
        function.resolve_operands(value);
        let mut earlier = self.scratch.moved[self.first..].iter().rev().take(MOST_COMPARED);
        match earlier.find(|&&(_, other)| does_the_same(function, value, other)) {
            Some(&(_, other)) => {
                function.replace(value, other);
                self.has_aliases = true;
            }
            None => self.scratch.moved.push((self.before, value)),
        }
    }

    /// Makes `base[fixed + moving]` and `base[moving][fixed]` into `base[fixed][moving]`.
    fn regroup(&mut self, function: &mut Function, value: Value) {
        let outer = function[value];
        let ([base, index], with) = (outer.pair(), Instruction::with_pair);
        let (fixed, rest, moving) = if !self.changes(base) && function[index].opcode == Opcode::Add {
            let [left, right, _] = function[index].triple();
            let (fixed, moving) = if self.changes(left) { (right, left) } else { (left, right) };
            (with(outer.with_displacement(0), base, fixed), outer, moving)
        } else if !self.changes(index) && function[base].opcode == Opcode::Index {
            let inner = function[base];
            (with(outer, inner.operand(), index), inner, inner.right())
        } else {
            return;
        };
        if !fixed.pair().iter().any(|&it| self.changes(it)) && !function[fixed.right()].is_constant() {
            let start = function.create(fixed);
            self.hoist(function, start);
            function.set(value, with(rest, start, moving));
        }
    }
}

/// Whether it cannot trap, and is worth a register.
fn is_movable(instruction: &Instruction) -> bool {
    use Opcode::*;
    let opcode = instruction.opcode;
    let is_arithmetic = matches!(opcode, Add | Subtract | Multiply | And | Or | Xor | Offset | Index | Native)
        || matches!(opcode, ShiftLeft | ShiftRightLogical | ShiftRightArithmetic)
        || matches!(opcode, FloatAdd | FloatSubtract | FloatMultiply | FloatDivide)
        || opcode.is_conversion();
    is_arithmetic && instruction.ty != Type::I1 && !instruction.has_effect()
}

fn does_the_same(function: &Function, first: Value, second: Value) -> bool {
    let kind =
        |value: Value| (function[value].opcode, function[value].ty, function[value].detail, function[value].flags);
    let is_same = |&a: &Value, &b: &Value| {
        let is_literal = matches!(function[a].opcode, Opcode::Constant | Opcode::Symbol | Opcode::SlotAddress);
        a == b || is_literal && kind(a) == kind(b) && function[a].triple() == function[b].triple()
    };
    let (operands, others) = (function.operands(first), function.operands(second));
    // The fields after the operands are immediates. Those of a `Native` are in a list, which takes two fields.
    let immediates = if function[first].opcode == Opcode::Native { 2 } else { operands.len() };
    kind(first) == kind(second)
        && function[first].triple()[immediates..] == function[second].triple()[immediates..]
        && operands.len() == others.len()
        && operands.iter().zip(others).all(|(a, b)| is_same(a, b))
}
