//! The steps of prologues and epilogues, and allocation at run time.

use super::super::instruction::{Condition, Field, Op, Writeback};
use super::super::opcodes::*;
use super::super::{FRAME_POINTER, LINK, MACHINE, MACRO_SCRATCH, SCRATCH, STACK_POINTER, ZERO, immediates};
use super::writer::{LDR_64, MOVE_POINTER, SUB_64, Writer};
use crate::codegen::frame::probe_interval;
use crate::codegen::machine::Register;
use crate::image::{FrameStep, Transfer};
use crate::ir::FunctionFlags;

pub(super) const COMPARE_STACK_POINTER: Op = SUBS.wide(true).extended(64, false, 0);

impl Writer<'_, '_> {
    pub(super) fn step(&mut self, step: FrameStep) {
        let b_key = self.0.context.has(FunctionFlags::SIGN_WITH_B_KEY);
        match step {
            FrameStep::SignReturnAddress => {
                // Signing is itself a place where calls may land.
                if *self.0.code() == BTI_C.word.to_le_bytes() {
                    self.0.code().clear();
                }
                self.put(if b_key { PACIBSP } else { PACIASP }, &[]);
            }
            FrameStep::AuthenticateReturnAddress => self.put(if b_key { AUTIBSP } else { AUTIASP }, &[]),
            FrameStep::PushShadowStack(pointer) => {
                self.put(STR.sized(8).unscaled(8, Writeback::After), &[LINK, pointer])
            }
            FrameStep::PopShadowStack(pointer) => self.put(LDR_64.unscaled(-8, Writeback::Before), &[LINK, pointer]),
            FrameStep::Save(transfer) => self.transfer(STR, transfer, Writeback::Before, -(transfer.moves_by as i32)),
            FrameStep::Restore(transfer) => self.transfer(LDR, transfer, Writeback::After, transfer.moves_by as i32),
            FrameStep::Allocate(bytes) => self.add(STACK_POINTER, STACK_POINTER, -i64::from(bytes)),
            FrameStep::Release(bytes) => self.add(STACK_POINTER, STACK_POINTER, bytes.into()),
            FrameStep::SetFramePointer => self.put(MOVE_POINTER, &[FRAME_POINTER, STACK_POINTER]),
            FrameStep::SetLowFramePointer => self.add(FRAME_POINTER, STACK_POINTER, -8),
            FrameStep::LoadGoroutine(_) | FrameStep::Zero(_) => unreachable!("Go asks for this on x86-64 alone"),
            FrameStep::ProbeAhead(_) => unreachable!("no platform has such a routine for this machine"),
            FrameStep::SetBasePointer => self.put(MOVE_POINTER, &[MACHINE.base_pointer, STACK_POINTER]),
            FrameStep::Realign(alignment) => {
                self.put(MOVE_POINTER, &[SCRATCH, STACK_POINTER]);
                self.round_down(STACK_POINTER, SCRATCH, alignment.into());
            }
            FrameStep::RecoverStackPointer(below) => self.add(STACK_POINTER, FRAME_POINTER, -i64::from(below)),
            FrameStep::Probe => self.put(STR.sized(8), &[ZERO, STACK_POINTER]),
            FrameStep::SetProbeLimit(total) => self.add(SCRATCH, STACK_POINTER, -i64::from(total)),
            FrameStep::ProbeLoop { interval, .. } => {
                let start = self.0.offset();
                self.descend(interval);
                self.put(STR.sized(8), &[ZERO, STACK_POINTER]);
                self.put(COMPARE_STACK_POINTER, &[ZERO, STACK_POINTER, SCRATCH]);
                self.branch_back(B_IF.word | Condition::NotEqual as u32, start);
            }
        }
    }

    fn transfer(&mut self, op: Op, transfer: Transfer, writeback: Writeback, moves_by: i32) {
        let Transfer { first, second, width, offset, .. } = transfer;
        let op = access(op, first.class(), width);
        let (offset, writeback) = if moves_by == 0 { (offset as i32, Writeback::None) } else { (moves_by, writeback) };
        match second {
            Some(second) => self.put(op.paired(offset / i32::from(width), writeback), &[first, second, STACK_POINTER]),
            None if moves_by == 0 => self.access(op.with(Field::D.place(first)), width, STACK_POINTER, offset.into()),
            None => self.put(op.unscaled(offset, writeback), &[first, STACK_POINTER]),
        }
    }

    fn round_down(&mut self, destination: Register, source: Register, alignment: u64) {
        let mask = immediates::logical(alignment.wrapping_neg(), true).expect("an alignment's mask is one run of ones");
        self.put(AND.wide(true).logical_immediate(mask), &[destination, source]);
    }

    /// Lowers the stack pointer by a probe interval, with no scratch register.
    fn descend(&mut self, interval: u32) {
        for part in [interval & !0xfff, interval & 0xfff].into_iter().filter(|&part| part != 0) {
            self.add(STACK_POINTER, STACK_POINTER, -i64::from(part));
        }
    }

    /// The new block takes the place of the outgoing arguments, which move below it.
    pub(super) fn allocate(&mut self, block: Register, size: Register, alignment: u64) {
        let outgoing = i64::from(self.0.frame.outgoing);
        let alignment = alignment.max(16).max(self.0.function.needs.outgoing_alignment.into());
        self.put(SUB_64.extended(64, false, 0), &[MACRO_SCRATCH, STACK_POINTER, size]);
        if outgoing != 0 {
            self.add(MACRO_SCRATCH, MACRO_SCRATCH, outgoing);
        }
        self.round_down(block, MACRO_SCRATCH, alignment);
        let Some(interval) = probe_interval(self.0.context) else { return self.add(STACK_POINTER, block, -outgoing) };

        self.add(MACRO_SCRATCH, block, -outgoing);
        let start = self.0.offset();
        self.descend(interval);
        self.put(COMPARE_STACK_POINTER, &[ZERO, STACK_POINTER, MACRO_SCRATCH]);
        self.skip_if(Condition::LowerOrSame, 3);
        self.put(STR.sized(8), &[ZERO, STACK_POINTER]);
        self.branch_back(B_IF.word | Condition::Higher as u32, start);
        self.put(MOVE_POINTER, &[STACK_POINTER, MACRO_SCRATCH]);
        // An empty block leaves live data here, so this probe only reads.
        self.put(LDR_64, &[ZERO, STACK_POINTER]);
    }
}
