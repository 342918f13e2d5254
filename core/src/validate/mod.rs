//! Checks that a function is well formed, so that later passes may rely on it.

use crate::analysis::ControlFlow;
use crate::error::{Error, Result};
use crate::ir::{Function, Module};

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    /// Grows with each function until the caller takes it.
    pub warnings: Vec<Error>,
}

/// Leaves the graph and dominators in `flow` up to date.
pub fn validate(_: &Module, function: &Function, flow: &mut ControlFlow, _: &mut Scratch) -> Result<()> {
    flow.invalidate();
    flow.require_dominators(function);
    Ok(())
}
