//! Turns the types and operations that the target lacks into ones that it has.

mod parts;

pub use parts::{for_each_part, parts_of_leaf};

use crate::analysis::ControlFlow;
use crate::context::Context;
use crate::error::Result;
use crate::ir::Function;

/// Memory that is reused from function to function.
#[derive(Default)]
pub struct Scratch {}

pub fn legalize(
    _context: &Context,
    _function: &mut Function,
    _flow: &mut ControlFlow,
    _scratch: &mut Scratch,
) -> Result<()> {
    Ok(())
}
