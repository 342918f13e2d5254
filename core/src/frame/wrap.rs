//! Shrink-wrapping: which blocks run inside the frame.

use super::Frame;
use crate::context::Context;
use crate::id::IdVec;
use crate::ir::Block;
use crate::machine::MachineFunction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Outside,
    /// Starts with the prologue. Every predecessor is outside.
    Opens,
    Inside,
}

#[derive(Default)]
pub struct Wrapper {
    pub coverage: IdVec<Block, Coverage>,
}

impl Wrapper {
    pub fn wrap(&mut self, _: &Context, function: &mut MachineFunction, _: &Frame) {
        self.coverage.reset(function.blocks.len(), Coverage::Inside);
        self.coverage[Block::ENTRY] = Coverage::Opens;
    }
}
