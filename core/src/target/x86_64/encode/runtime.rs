//! The sequences that language runtimes expect: stack checks, exits that move the arguments, and patch points.

use iced_x86::{Code, OpKind};

use super::super::forms::{Condition, THREAD_SEGMENT};
use super::super::opcodes::{ADD, COMPARE, LOAD, SUBTRACT};
use super::super::registers::{R10, R11, R12, R14, RAX, RBP, RSP, SCRATCH};
use super::X86Assembler;
use super::hardening::CALL;
use super::writer::{Argument, Memory, Writer, register};
use crate::codegen::frame::{CheckKind, GO_GUARD_OFFSET, StackCheck, State};
use crate::codegen::machine::{Instruction, Operation, PatchTarget, Register};
use crate::image::{FrameStep, RelocationTarget};

/// Where Go keeps the goroutine, and libgcc the limit of the stack's segment, in the thread's own segment.
const GOROUTINE: Memory = Memory { displacement: -8, ..Memory::ABSOLUTE };
const SEGMENT_LIMIT: Memory = Memory { displacement: 0x70, ..Memory::ABSOLUTE };
/// `lea r11, [rsp + …]` with 32 bits to follow, which gold finds by these bytes and enlarges.
const SEGMENT_END: [u8; 4] = [0x4c, 0x8d, 0x9c, 0x24];

impl Writer<'_, '_> {
    pub fn load_goroutine(&mut self, destination: Register) {
        self.put_prefixed(LOAD.of(8), &[register(destination, 8), Argument::Memory(GOROUTINE)], THREAD_SEGMENT);
    }

    pub fn check_stack(&mut self, check: &StackCheck) {
        let distance = check.distance as i32;
        let (temporary, limit, prefixes, too_low) = match check.kind {
            CheckKind::Go { rules, .. } => {
                (R12, Memory::at(rules.goroutine, GO_GUARD_OFFSET), 0, Condition::BelowEqual)
            }
            CheckKind::Hipe { limit } => (R14, Memory::at(RBP, limit), 0, Condition::Below),
            CheckKind::Segmented { .. } => (R11, SEGMENT_LIMIT, THREAD_SEGMENT, Condition::BelowEqual),
        };
        match check.kind {
            _ if distance == 0 => {}
            CheckKind::Go { may_wrap: true, .. } => {
                self.copy(temporary, RSP, 8);
                self.with_immediate(&SUBTRACT, 8, register(temporary, 8), distance);
                self.emitter.branch_to_slow_path::<X86Assembler>(Condition::Below as u8);
            }
            CheckKind::Segmented { .. } => {
                self.emitter.code().extend([SEGMENT_END, (-distance).to_le_bytes()].as_flattened())
            }
            _ => self.load_address(temporary, Memory::at(RSP, -distance)),
        }
        let end = register(if distance == 0 { RSP } else { temporary }, 8);
        self.put_prefixed(COMPARE.from_memory.of(8), &[end, Argument::Memory(limit)], prefixes);
        self.emitter.branch_to_slow_path::<X86Assembler>(too_low as u8);
    }

    pub fn grow_stack(&mut self, check: &StackCheck) {
        let grow = RelocationTarget::Symbol(check.grow);
        match check.kind {
            CheckKind::Go { .. } => {
                let homes = &self.emitter.function.runtime.homes;
                homes.iter().for_each(|it| self.store(Memory::at(RSP, 8 + it.offset as i32), it.register, it.width));
                self.through_linker(&[CALL], grow);
                self.emitter.map_arguments();
                homes.iter().for_each(|it| self.load(it.register, Memory::at(RSP, 8 + it.offset as i32), it.width));
            }
            CheckKind::Hipe { .. } => self.through_linker(&[CALL], grow),
            CheckKind::Segmented { frame, arguments, has_static_chain } => {
                if has_static_chain {
                    self.copy(RAX, R10, 8);
                }
                for (destination, size) in [(R10, frame), (R11, arguments)] {
                    let size = Argument::Immediate(OpKind::Immediate32, size.into());
                    self.put(Code::Mov_r32_imm32, &[register(destination, 4), size]);
                }
                // `__morestack` calls what follows the `ret` on a new segment, and then comes back to the `ret`.
                self.through_linker(&[CALL], grow);
                self.put(Code::Retnq, &[]);
                if self.emitter.context.module.flags.protect_branches {
                    self.put(Code::Endbr64, &[]);
                }
                if has_static_chain {
                    self.copy(R10, RAX, 8);
                }
            }
        }
    }

    /// Moves the return address with the bottom of the argument area. At every instruction, the unwind row finds it.
    pub fn leave_shifted(&mut self, exit: &Instruction) {
        let (shift, machine) = (exit.immediate, self.emitter.context.machine());
        let is_thunked = self.emitter.context.has(crate::ir::FunctionFlags::RETURN_THUNK);
        if exit.operation == Operation::Return && u16::try_from(shift).is_ok() && !is_thunked {
            self.put(Code::Retnq_imm16, &[Argument::Immediate(OpKind::Immediate16, shift.into())]);
            return self.fence(crate::target::Features::FENCED_RETURNS);
        }
        let at = |offset: i32| Argument::Memory(Memory::at(RSP, offset));
        if shift > 0 {
            self.put(Code::Push_rm64, &[at(0)]);
            self.emitter.enter(self.emitter.state().after(FrameStep::Allocate(8), machine));
            self.put(Code::Pop_rm64, &[at(shift)]);
            self.emitter.enter(State::at_entry(machine));
            self.with_immediate(&ADD, 8, register(RSP, 8), shift);
        } else {
            // The word that belongs where the return address is waits where that will go.
            let target = self.emitter.state().depth as i32 - 8 + shift;
            self.load(SCRATCH, Memory::at(RSP, target), 8);
            self.with_immediate(&ADD, 8, register(RSP, 8), target + 8);
            self.emitter.enter(self.emitter.state().after(FrameStep::Release(target as u32 + 8), machine));
            self.put(Code::Push_rm64, &[at(-shift - 8)]);
            self.emitter.enter(State::at_entry(machine));
            self.store(Memory::at(RSP, -shift), SCRATCH, 8);
        }
        self.shared_instruction(exit, &[]);
    }

    pub fn call_patch_target(&mut self, target: PatchTarget) {
        match target {
            PatchTarget::Nothing => return,
            PatchTarget::Address(address) => {
                self.put(
                    Code::Mov_r64_imm64,
                    &[register(R11, 8), Argument::Immediate(OpKind::Immediate64, address as i64)],
                );
            }
            PatchTarget::Symbol(anchor) => {
                self.address_into(R11, &Instruction::new(Operation::Address, 8).anchored(anchor, 0))
            }
        }
        self.put(Code::Call_rm64, &[register(R11, 8)]);
    }
}
