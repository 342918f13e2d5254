//! The machine IR: one flat form for both targets, in SSA and three-address until registers are allocated.
//!
//! Condition flags are not allocated. They never live past the end of a block, an instruction that reads them
//! follows the one that sets them, and the operations that an allocator inserts leave them alone.

mod assembly;
mod function;
mod instruction;
mod operand;

mod runtime;

pub use crate::image::{Class, Clobbers, Register, RegisterSet};
pub use assembly::*;
pub use function::*;
pub use instruction::*;
pub use operand::*;
pub use runtime::*;
