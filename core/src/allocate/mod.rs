//! Register allocation, for any target.
//!
//! An allocator gives each operand a location and writes a `Plan` of the transfers that make those locations true.
//! The rest is shared: `slots` gives spilled values their homes, `rewrite` places the transfers, `parallel` orders
//! each group of them, and `check` proves the result.

mod check;
mod linear;
mod parallel;
mod plan;
mod rewrite;
mod slots;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::machine::{Allocatable, MachineFunction};
use crate::options::Allocator;
use crate::statistics::Statistics;

/// Working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    plan: plan::Plan,
    linear: linear::LinearScan,
    rewriter: rewrite::Rewriter,
}

/// Gives every operand of `function` a location, and inserts the moves, spills and reloads that this takes.
pub fn allocate(
    function: &mut MachineFunction,
    registers: &Allocatable,
    _allocator: Allocator,
    verify: bool,
    scratch: &mut Scratch,
    statistics: &mut Statistics,
) -> Result<()> {
    let original = verify.then(|| function.clone());
    scratch.plan.reset(function);
    scratch.linear.run(function, registers, &mut scratch.plan);
    scratch.rewriter.run(function, &mut scratch.plan, statistics);
    original.map_or(Ok(()), |original| check::check(&original, function, registers))
}
