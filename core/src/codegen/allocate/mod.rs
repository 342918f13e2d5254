//! Register allocation, for any target.
//!
//! An allocator gives each operand a location and writes a `Plan` of the transfers that make those locations true.
//! The rest is shared: `slots` gives spilled values their homes, `rewrite` places the transfers, `parallel` orders
//! each group of them, and `check` proves the result.

mod check;
mod color;
mod life;
mod linear;
mod parallel;
mod plan;
mod rewrite;
mod slots;
#[cfg(test)]
mod tests;
mod trace;

pub use color::{Decision, Round, TracedNode};
pub use parallel::Move;
pub use plan::{Phase, Point};
pub use trace::{CallCosts, Cause, Split, StoreCosts, Trace};

use crate::codegen::machine::{Allocatable, MachineFunction};
use crate::error::Result;
use crate::options::Allocator;
use crate::statistics::Statistics;

/// A function with more machine instructions than this is scanned linearly, whatever was asked for.
pub const MOST_COLORED_INSTRUCTIONS: usize = 100_000;

/// Working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    /// If present, it is given the record of each function in place of the last one's.
    pub trace: Option<Trace>,
    plan: plan::Plan,
    coloring: color::Coloring,
    linear: linear::LinearScan,
    rewriter: rewrite::Rewriter,
}

/// Gives every operand of `function` a location, and inserts the moves, spills and reloads that this takes.
pub fn allocate(
    function: &mut MachineFunction,
    registers: &Allocatable,
    allocator: Allocator,
    verify: bool,
    scratch: &mut Scratch,
    statistics: &mut Statistics,
) -> Result<()> {
    let original = verify.then(|| function.clone());
    scratch.plan.reset(function);
    if let Some(trace) = &mut scratch.trace {
        *trace = Trace::default();
    }
    let is_colored = allocator == Allocator::Coloring
        && function.instructions.len() <= MOST_COLORED_INSTRUCTIONS
        && scratch.coloring.run(function, registers, &mut scratch.plan, statistics, scratch.trace.as_mut());
    if !is_colored {
        statistics.linear_scan_fallbacks += u64::from(allocator == Allocator::Coloring);
        let splits = scratch.trace.as_mut().map(|trace| &mut trace.spilling.splits);
        scratch.linear.run(function, registers, &mut scratch.plan, splits);
    }
    scratch.rewriter.run(function, &mut scratch.plan, statistics, scratch.trace.as_mut());
    original.map_or(Ok(()), |original| check::check(&original, function, registers))
}
