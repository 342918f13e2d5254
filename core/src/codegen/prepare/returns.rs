//! Copies a shared return into each predecessor that ends in a `tail` call, so that the call can become a jump.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::ends_in;
use crate::ir::{Block, Call, CallFlags, Function, FunctionFlags, Instruction, Opcode, Type, Value};

/// How many lifetime markers may stand before the return.
const MOST_MARKERS: usize = 16;

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    let is_tail = |call: &Call| call.flags.contains(CallFlags::TAIL);
    let is_wanted = context.optimize && !context.has(FunctionFlags::NO_TAIL_CALLS);
    if !(is_wanted || context.convention.guarantees_tail_calls) || !function.calls.iter().any(is_tail) {
        return Ok(());
    }
    for block in function.blocks.ids() {
        if ends_in(function, flow, block, Opcode::Jump)
            && let Some(own) = own_return(function, block)
        {
            function.set(function.terminator(block), own);
            function.set_edges(block, []);
            flow.invalidate();
        }
    }
    Ok(())
}

/// The last instruction before the terminator that is not a lifetime marker; `Value::NONE` if there is none.
pub(super) fn last_action(function: &Function, block: Block) -> Value {
    let mut body = function.instructions(block).iter().rev().skip(1).enumerate();
    let action = body.find(|&(count, &value)| function[value].opcode != Opcode::LifetimeEnd || count == MOST_MARKERS);
    action.map_or(Value::NONE, |(_, &value)| value)
}

/// What can replace the block's jump, if that leads from a tail call straight to a return of its result.
fn own_return(function: &Function, block: Block) -> Option<Instruction> {
    let edge = &function.edges(block)[0];
    let shared = function.terminator(edge.target);
    if function[shared].opcode != Opcode::Return || last_action(function, edge.target) != Value::NONE {
        return None;
    }
    let call = last_action(function, block).get().filter(|&call| function[call].opcode == Opcode::Call)?;
    if !function.calls[function[call].call()].flags.contains(CallFlags::TAIL) {
        return None;
    }
    match (function.operands(shared), function.parameters(edge.target), function.edge_arguments(edge)) {
        ([], ..) => Some(function[shared]),
        ([result], [parameter], &[argument]) if result == parameter && argument == call => {
            Some(Instruction::new(Opcode::Return, Type::VOID, &[call]))
        }
        _ => None,
    }
}
