//! IR-to-IR passes that run before selection: lowerings that it cannot do without, and at `-O2` the work that
//! LLVM's optimiser leaves to its back end.
//!
//! Every pass is linear, ignores unreachable blocks, and leaves no alias in use.

mod call_guard;
mod computed_goto;
mod conditions;
mod constant_branches;
mod conventions;
mod division;

mod hoist;
mod invariants;
mod keep_addresses;
mod library;
mod memory;
mod merge;

mod pending;
mod returns;
mod safepoints;
mod share_slots;
mod sink;
mod soft_float;
mod stack_protector;
mod switch;

pub use soft_float::softened_header;

use crate::codegen::context::Context;
use crate::error::Result;
use crate::input::construct::add_hooks;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Function, Request};

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    computed_goto: computed_goto::Scratch,
    share_slots: share_slots::Scratch,
    conditions: conditions::Scratch,
    hoist: hoist::Scratch,
    invariants: invariants::Scratch,
    merge: merge::Scratch,

    sink: sink::Scratch,
    switch: switch::Scratch,
}

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&Context, &mut Function, &mut ControlFlow, &mut Scratch) -> Result<()>,
}

/// Run after validation, and before slots are promoted.
pub const FIRST: &[Pass] = &[
    Pass { name: "pending operations", run: pending::run },
    Pass { name: "constant branches", run: constant_branches::run },
    Pass { name: "computed goto", run: computed_goto::run },
];

/// Run before legalization, on any types.
pub const EARLY: &[Pass] = &[
    Pass { name: "safepoints", run: safepoints::run },
    Pass { name: "profiler hooks", run: add_late_hooks },
    Pass { name: "keep addresses", run: keep_addresses::run },
    Pass { name: "library calls", run: library::run },
    Pass { name: "conditions", run: conditions::run },
    Pass { name: "merge accesses", run: merge::run },
    Pass { name: "returns", run: returns::run },
    Pass { name: "conventions", run: conventions::run },
    Pass { name: "call guard", run: call_guard::run },
    Pass { name: "switches", run: switch::run },
    Pass { name: "stack protector", run: stack_protector::run },
];

/// Run after legalization. They create only operations that are legal on every target.
pub const LATE: &[Pass] = &[
    Pass { name: "soft floats", run: soft_float::run },
    Pass { name: "memory operations", run: memory::run },
    Pass { name: "division", run: division::run },
    Pass { name: "loop invariants", run: invariants::run },
    Pass { name: "sink", run: sink::run },
    Pass { name: "hoist constants", run: hoist::run },
    Pass { name: "share slots", run: share_slots::run },
    Pass { name: "Go's stack", run: conventions::settle_for_go },
];

fn add_late_hooks(context: &Context, function: &mut Function, _: &mut ControlFlow, _: &mut Scratch) -> Result<()> {
    add_hooks(context.module, function, [Request::LateEntryHook, Request::LateExitHook]);
    Ok(())
}
