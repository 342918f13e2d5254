//! Good code from the IR that a simple front end emits: a stack slot per variable, and no optimiser.
//!
//! A slot that could live in registers shows that no optimiser has run. Without one, the pass costs a single scan.

mod branches;
mod dead_code;
mod fold;
mod incoming;
mod loads;
mod parameters;
mod promote;
mod simplify;
mod split;
mod survey;

use super::edit::{count_uses, refresh_graph};
use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Call, CallFlags, Function};

/// A slot whose address was held in a promoted variable can be promoted in the next round.
const MOST_ROUNDS: usize = 3;

#[derive(Default)]
pub struct Scratch {
    survey: survey::Survey,
    split: split::Scratch,
    promote: promote::Scratch,
    incoming: incoming::Incoming,
    simplify: simplify::Scratch,
    dead_code: dead_code::Scratch,
    branches: branches::Scratch,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    // After a `longjmp`, a variable in memory has its latest value, and one in a register an earlier one.
    let returns_twice = |call: &Call| call.flags.contains(CallFlags::RETURNS_TWICE);
    if !context.optimize || function.slots.is_empty() || function.calls.iter().any(returns_twice) {
        return Ok(());
    }
    let (scratch, types) = (&mut all.naive, &context.module.types);
    scratch.survey.guards_pointers = context.convention.go.is_some();
    for _ in 0..MOST_ROUNDS {
        flow.require_dominators(function);
        if !scratch.survey.finds_variables(types, function, &flow.graph) {
            break;
        }
        // Promotion may give such a block parameters that are used beyond it, and then it cannot be passed.
        if flow.graph.order.iter().any(|&block| branches::tests_parameter(function, block)) {
            count_uses(function, &mut scratch.dead_code.uses);
            scratch.branches.run(function, flow, &scratch.dead_code.uses);
            flow.require_dominators(function);
        }
        scratch.split.run(types, function, &flow.graph, &mut scratch.survey, &mut scratch.promote.variables);
        let held_addresses = scratch.promote.run(function, flow, &mut scratch.survey.usages);
        scratch.incoming.compute(function, &flow.graph);
        if scratch.simplify.run(context.module, function, flow, &scratch.incoming) {
            refresh_graph(function, flow);
            scratch.incoming.compute(function, &flow.graph);
        }
        scratch.dead_code.run(function, &flow.graph, &scratch.incoming);
        scratch.branches.run(function, flow, &scratch.dead_code.uses);
        if !held_addresses {
            break;
        }
    }
    Ok(())
}
