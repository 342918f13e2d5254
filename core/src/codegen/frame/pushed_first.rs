//! The frame for an unwinder that knows an epilogue by its instructions: one addition, pops, and a return or jump.
//!
//! Such an unwinder finds stored registers at offsets above the frame pointer, or without one above the stack pointer
//! as the prologue leaves it. So the frame pointer is set below all the saves, and a frame without one is allocated
//! in a single step.

use super::{Frame, probe_interval};
use crate::codegen::context::Context;
use crate::codegen::machine::{Class, FrameNeeds, Register, RegisterSet};
use crate::error::{Error, Result};
use crate::image::{FrameStep, Transfer};

fn push(first: Register) -> Transfer {
    Transfer { first, second: None, width: 8, offset: 0, moves_by: 8 }
}

impl Frame {
    /// `size` is that of the slots and outgoing arguments, and `alignment` that of the frame's whole depth.
    pub(super) fn lay_out_pushed_first(
        &mut self,
        context: &Context,
        needs: &FrameNeeds,
        size: u32,
        alignment: u32,
    ) -> Result<()> {
        if needs.headroom != 0 {
            return Err(Error::unsupported(
                "a tail call with more stack arguments than its caller is not supported on this platform",
            ));
        }
        self.prologue.clear();
        self.epilogue.clear();
        self.saves.clear();
        (self.depth, self.red_zone) = (context.machine().return_address_size(), 0);
        let floats = self.saved & Class::Float.registers();
        let (float_area, slack) = (16 * floats.len() as u32, self.plan.realign.unwrap_or(0));
        // Two roundings, and the return address of the next call.
        let is_large = probe_interval(context).is_some_and(|interval| size + float_area + slack + 32 >= interval);
        let routine = context.platform().probe_routine.as_ref().filter(|_| is_large);
        let lost = routine.map_or(RegisterSet::EMPTY, |routine| routine.clobbers);
        let float_count = context.convention.float_count.filter(|_| context.header.signature.variadic);
        let lost_arguments = lost & (needs.arguments | float_count.into_iter().collect());
        self.saved |= lost & self.preserved;

        let pushed = self.saved & Class::Integer.registers();
        pushed.iter().for_each(|register| self.save(push(register)));
        let pushed_depth = self.depth;
        (lost_arguments - pushed).iter().for_each(|register| self.save(push(register)));

        let float_start = if self.plan.frame_pointer || floats.is_empty() { 0 } else { size.next_multiple_of(16) };
        let stores = floats.iter().zip((float_start..).step_by(16));
        let stores: Vec<Transfer> =
            stores.map(|(first, offset)| Transfer { first, second: None, width: 16, offset, moves_by: 0 }).collect();
        let floats_depth =
            (self.depth + float_start + float_area).next_multiple_of(if floats.is_empty() { 8 } else { 16 });
        let bottom = if self.plan.frame_pointer {
            self.allocate(floats_depth - self.depth);
            self.set_frame_pointer();
            stores.iter().for_each(|&store| self.save(store));
            (self.depth + size).next_multiple_of(alignment)
        } else if floats.is_empty() {
            (self.depth + size).next_multiple_of(alignment)
        } else {
            floats_depth
        };
        if routine.is_some() {
            self.prologue.push(FrameStep::ProbeAhead(bottom - self.depth + slack));
            for &(register, from_cfa) in self.saves.iter().filter(|(register, _)| lost_arguments.contains(*register)) {
                let offset = self.depth.wrapping_add_signed(from_cfa);
                self.prologue.push(FrameStep::Restore(Transfer { offset, moves_by: 0, ..push(register) }));
            }
        }
        self.allocate(bottom - self.depth);
        if !self.plan.frame_pointer {
            stores.iter().for_each(|&store| self.save(store));
        }
        self.prologue.extend(self.plan.realign.map(FrameStep::Realign));
        self.prologue.extend(self.plan.base_pointer.then_some(FrameStep::SetBasePointer));

        let mut depth = bottom;
        if self.plan.frame_pointer && (needs.dynamic_stack || slack != 0 || !floats.is_empty()) {
            self.epilogue.push(FrameStep::RecoverStackPointer(0));
            depth = floats_depth;
        }
        self.epilogue.extend(stores.into_iter().map(FrameStep::Restore));
        self.epilogue.extend((depth != pushed_depth).then_some(FrameStep::Release(depth - pushed_depth)));
        let first_pop = self.epilogue.len();
        self.epilogue.extend(pushed.iter().map(|register| FrameStep::Restore(push(register))));
        self.epilogue[first_pop..].reverse();
        Ok(())
    }
}
