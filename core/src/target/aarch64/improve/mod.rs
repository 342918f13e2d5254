//! Peepholes at `-O2`. Each looks a fixed distance, so all are linear.

mod access;
mod flags;
mod known;
mod pairs;
mod writeback;

use crate::codegen::context::Context;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{Instruction, MachineFunction, Operation};

const NOTHING: Instruction = Instruction::new(Operation::Nothing, 0);

/// Before allocation, where no reuse of a register keeps two instructions apart.
pub fn combine(function: &mut MachineFunction) {
    pairs::form_pairs(function, None);
    writeback::fold_increments(function);
    flags::fuse_comparisons(function);
}

pub fn polish(context: &Context, frame: &Frame, function: &mut MachineFunction) {
    pairs::form_pairs(function, Some((context, frame)));
    known::drop_what_is_known(context, function);
}
