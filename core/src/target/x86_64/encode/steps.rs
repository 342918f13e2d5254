//! The instructions for each step of a prologue or epilogue.

use iced_x86::{Code, OpKind};

use super::super::forms::Condition;
use super::super::opcodes::{ADD, AND, COMPARE, OR, SUBTRACT};
use super::super::registers::{RAX, RBP, RSP};
use super::writer::{Argument, Memory, Writer, register};
use crate::image::{FrameStep, RelocationTarget};

impl Writer<'_, '_> {
    pub fn step(&mut self, step: FrameStep) {
        let (machine, stack) = (self.emitter.context.machine(), register(RSP, 8));
        match step {
            FrameStep::Save(transfer) if transfer.moves_by != 0 => {
                self.put(Code::Push_r64, &[register(transfer.first, 8)])
            }
            FrameStep::Restore(transfer) if transfer.moves_by != 0 => {
                self.put(Code::Pop_r64, &[register(transfer.first, 8)])
            }
            FrameStep::Save(transfer) => {
                self.store(Memory::at(RSP, transfer.offset as i32), transfer.first, transfer.width)
            }
            FrameStep::Restore(transfer) => {
                self.load(transfer.first, Memory::at(RSP, transfer.offset as i32), transfer.width)
            }
            // One byte instead of four.
            FrameStep::Allocate(8) => self.put(Code::Push_r64, &[register(RAX, 8)]),
            FrameStep::Allocate(bytes) => self.with_immediate(&SUBTRACT, 8, stack, bytes as i32),
            FrameStep::Release(bytes) => self.with_immediate(&ADD, 8, stack, bytes as i32),
            FrameStep::SetFramePointer => self.copy(RBP, RSP, 8),
            FrameStep::SetBasePointer => self.copy(machine.base_pointer, RSP, 8),
            FrameStep::Realign(alignment) => self.with_immediate(&AND, 8, stack, -(alignment as i32)),
            FrameStep::RecoverStackPointer(below) => self.load_address(RSP, Memory::at(RBP, -(below as i32))),
            FrameStep::Probe => self.probe(),
            FrameStep::ProbeAhead(bytes) => {
                self.put(
                    Code::Mov_r32_imm32,
                    &[register(RAX, 4), Argument::Immediate(OpKind::Immediate32, bytes.into())],
                );
                self.call_probe_routine();
            }
            FrameStep::SetProbeLimit(total) => {
                self.load_address(machine.probe_register, Memory::at(RSP, -(total as i32)))
            }
            FrameStep::ProbeLoop { interval, .. } => {
                let next_page = self.emitter.offset();
                self.with_immediate(&SUBTRACT, 8, stack, interval as i32);
                self.probe();
                self.put(COMPARE.from_memory.of(8), &[stack, register(machine.probe_register, 8)]);
                self.repeat_from(next_page, Some(Condition::NotEqual));
            }
            FrameStep::LoadGoroutine(destination) => self.load_goroutine(destination),
            FrameStep::Zero(zero) => self.put(Code::Xorps_xmm_xmmm128, &[register(zero, 16); 2]),
            FrameStep::PushShadowStack(_)
            | FrameStep::PopShadowStack(_)
            | FrameStep::SignReturnAddress
            | FrameStep::AuthenticateReturnAddress
            | FrameStep::SetLowFramePointer => {
                unreachable!("this step is for a machine with a link register")
            }
        }
    }

    /// It takes the number of bytes in `rax`.
    pub fn call_probe_routine(&mut self) {
        let context = self.emitter.context;
        let routine = context.platform().probe_routine.as_ref().expect("only a platform that has one asks");
        self.through_linker(&[0xe8], RelocationTarget::Symbol(context.runtime_function(routine.name)));
    }

    pub fn probe(&mut self) {
        self.with_immediate(&OR, 8, Argument::Memory(Memory::at(RSP, 0)), 0);
    }
}
