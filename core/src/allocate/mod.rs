//! Register allocation.

use crate::error::{Error, Result};
use crate::machine::{Allocatable, MachineFunction};
use crate::options::Allocator;
use crate::statistics::Statistics;

#[derive(Default)]
pub struct Scratch {}

pub fn allocate(
    _: &mut MachineFunction,
    _: &Allocatable,
    _: Allocator,
    _: bool,
    _: &mut Scratch,
    _: &mut Statistics,
) -> Result<()> {
    Err(Error::new("register allocation is not available"))
}
