//! Small steps at the optimiser's two ends: hints become weights, constant arguments values, and calls tail calls.

use super::alias::{Aliasing, Object};
use super::evaluate::{edge_taken, evaluate, number};
use super::measure::{body, returns_twice};
use super::setting::Setting;
use crate::ir::analysis::ControlFlow;

use crate::ir::{Block, CallFlags, Function, Instruction, Opcode, ParameterFlags, Value};

const EXPECTED_ODDS: u32 = 2000;

/// Turns each `Expect` into weights on the branch that tests it.
pub fn weigh_expectations(function: &mut Function) {
    if !function.opcodes.contains(Opcode::Expect) {
        return;
    }
    for block in function.blocks.ids() {
        let terminator = function.terminator(block);
        if matches!(function[terminator].opcode, Opcode::Branch | Opcode::Switch)
            && number(function, function[terminator].operand()).is_none()
            && let Some(likely) = expected(function, function[terminator].operand(), 6)
        {
            let (taken, edges) = (edge_taken(function, terminator, likely), function.blocks[block].edges);
            for (side, edge) in function.edges[edges.range()].iter_mut().enumerate() {
                edge.weight = if side == taken { EXPECTED_ODDS } else { 1 };
            }
        }
    }
    for value in function.values.ids() {
        if function[value].opcode == Opcode::Expect {
            function.replace(value, function[value].operand());
        }
    }
    function.resolve_aliases();
}

fn expected(function: &Function, value: Value, depth: u32) -> Option<u128> {
    let (instruction, depth) = (&function[value], depth.checked_sub(1)?);
    match instruction.opcode {
        Opcode::Expect => number(function, instruction.right()),
        _ => number(function, value)
            .or_else(|| evaluate(function, instruction, |operand| expected(function, operand, depth))),
    }
}

/// Gives the parameters that every call passes the same constant for that value.
pub fn apply_constant_arguments(setting: &Setting, function: &mut Function) -> bool {
    let Some(uses) = setting.program.map(|it| &it.uses[setting.header.symbol]).filter(|uses| !uses.is_exposed) else {
        return false;
    };
    let mut has_changed = false;
    for (place, (constant, described)) in uses.arguments.iter().zip(&setting.header.signature.parameters).enumerate() {
        let is_fit =
            |constant: &Instruction| constant.ty == described.ty && !described.flags.contains(ParameterFlags::BY_VALUE);
        if let Some(constant) = constant.filter(is_fit).filter(|_| setting.permits()) {
            let index = function.blocks[Block::ENTRY].parameters.start as usize + place;
            let (old, constant) = (function.lists[index], function.create(constant.at(Default::default())));
            function.lists[index] = function.create(function[old]);
            function.replace(old, constant);
            has_changed = true;
        }
    }
    if has_changed {
        function.resolve_aliases();
    }
    has_changed
}

/// The call that ends the block, if control may then return at once.
fn last_call(function: &Function, block: Block) -> Option<Value> {
    let last = |block: Block| body(function, block).rfind(|&it| function[it].opcode != Opcode::LifetimeEnd);
    let ends = |block: Block, opcode: Opcode| function[function.terminator(block)].opcode == opcode;
    let returns_next =
        || function.edges(block).iter().all(|edge| ends(edge.target, Opcode::Return) && last(edge.target).is_none());
    (ends(block, Opcode::Return) || ends(block, Opcode::Jump) && returns_next())
        .then(|| last(block))?
        .filter(|&call| function[call].opcode == Opcode::Call)
}

pub fn has_last_call(function: &Function) -> bool {
    function.blocks.ids().any(|block| last_call(function, block).is_some())
}

/// Marks the calls that can reach none of the caller's frame, which the back end may then make jumps.
pub fn mark_tail_calls(setting: &Setting, function: &mut Function, flow: &ControlFlow, aliasing: &Aliasing) {
    let has_copies = setting.header.signature.parameters.iter().any(|it| it.flags.contains(ParameterFlags::BY_VALUE));
    if has_copies
        || returns_twice(function)
        || function.opcodes.contains_any(&[
            Opcode::DynamicAllocate,
            Opcode::VariadicStart,
            Opcode::FrameAddress,
            Opcode::StackSave,
        ])
    {
        return;
    }
    for (place, &block) in flow.loops.order.iter().enumerate() {
        let Some(call) = last_call(function, block) else { continue };
        let is_in_frame =
            |&argument: &Value| matches!(aliasing.object_of(function, argument), Object::Slot(_) | Object::Unknown);
        let id = function[call].call();
        if !function.calls[id].flags.contains(CallFlags::NEVER_TAIL)
            && function.calls[id].convention.is_plain()
            && function.slots.ids().all(|slot| aliasing.is_private(Object::Slot(slot), place as u32))
            && !function.operands(call).iter().any(is_in_frame)
        {
            function.calls[id].flags |= CallFlags::TAIL;
        }
    }
}
