//! Encodes x86-64 by iced-x86's tables. Only direct branches, whose sizes relaxation decides, are written by hand.

mod branches;
mod forms;
mod hardening;
mod recipe;
mod runtime;
mod sequences;
mod shared;
mod steps;
mod upper_halves;
mod writer;

use iced_x86::Code;

use crate::codegen::context::{Capabilities, Context};
use crate::codegen::emit::{Assembler, Conditional, Emitter, Landing};
use crate::codegen::frame::StackCheck;
use crate::codegen::machine::{Instruction, MachineFunction, Operation, PatchTarget, RegisterSet};
use crate::error::Result;
use crate::image::{FrameStep, RelocationTarget};
use crate::ir::{FunctionFlags, SymbolId};
use crate::target::Features;
pub use branches::pad;
pub use shared::may_use_scratch;
use writer::Writer;
pub use writer::named;

pub struct X86Assembler {
    /// The instructions before which the upper halves are cleared.
    clears: Vec<u32>,
}

impl X86Assembler {
    pub fn new(context: &Context, function: &MachineFunction) -> X86Assembler {
        let is_wide = context.can(Capabilities::WIDE_VECTORS);
        let clears = if is_wide { upper_halves::places_to_clear(function) } else { Vec::new() };
        X86Assembler { clears }
    }
}

impl Assembler for X86Assembler {
    const UNIT: u32 = 1;
    const LANGUAGE: &'static crate::codegen::assemble::Language = &super::assembly::LANGUAGE;
    const BRANCH_ON_FLAGS: &'static Instruction = &Instruction::new(Operation::Branch, 0);

    #[inline]
    fn instruction(
        &mut self,
        emitter: &mut Emitter,
        instruction: &Instruction,
        following: &[Instruction],
    ) -> Result<()> {
        match instruction.operation {
            Operation::Target => Writer { emitter }.target_instruction(instruction),
            Operation::Call | Operation::TailCall if emitter.context.features.contains(Features::THUNKED_CALLS) => {
                Writer { emitter }.check_thunk_register(instruction)?;
                Writer { emitter }.shared_instruction(instruction, following)
            }
            _ => Writer { emitter }.shared_instruction(instruction, following),
        }
        Ok(())
    }

    #[inline]
    fn prepare_transfer(&mut self, emitter: &mut Emitter, index: u32) {
        if self.clears.binary_search(&index).is_ok() {
            Writer { emitter }.put(Code::VEX_Vzeroupper, &[]);
        }
    }

    fn step(&mut self, emitter: &mut Emitter, step: FrameStep) -> Result<()> {
        Writer { emitter }.step(step);
        Ok(())
    }

    /// Jumps through a table say `notrack` instead.
    fn landing(&mut self, emitter: &mut Emitter, landing: Landing) {
        let is_exempt = landing == Landing::Entry && emitter.context.has(FunctionFlags::NO_CONTROL_FLOW_CHECK);
        if emitter.context.module.flags.protect_branches && landing != Landing::JumpTable && !is_exempt {
            Writer { emitter }.put(Code::Endbr64, &[]);
        }
    }

    fn trap(&mut self, emitter: &mut Emitter) {
        Writer { emitter }.put(Code::Ud2, &[]);
    }

    fn call_bare(&mut self, emitter: &mut Emitter, callee: SymbolId) {
        Writer { emitter }.through_linker(&[hardening::CALL], RelocationTarget::Symbol(callee));
    }

    fn clear(&mut self, emitter: &mut Emitter, registers: RegisterSet) {
        Writer { emitter }.clear(registers);
    }

    fn check_stack(&mut self, emitter: &mut Emitter, check: &StackCheck) {
        Writer { emitter }.check_stack(check);
    }

    fn grow_stack(&mut self, emitter: &mut Emitter, check: &StackCheck) {
        Writer { emitter }.grow_stack(check);
    }

    fn leave_shifted(&mut self, emitter: &mut Emitter, exit: &Instruction) -> Result<()> {
        if emitter.context.features.contains(Features::THUNKED_CALLS) {
            Writer { emitter }.check_thunk_register(exit)?;
        }
        Writer { emitter }.leave_shifted(exit);
        Ok(())
    }

    fn call_patch_target(&mut self, emitter: &mut Emitter, target: PatchTarget) -> Result<()> {
        Writer { emitter }.call_patch_target(target);
        Ok(())
    }

    #[inline]
    fn branch_size(branch: Option<Conditional>, distance: i64) -> Option<u32> {
        branches::size(branches::condition_of(branch), distance)
    }

    #[inline]
    fn write_branch(code: &mut Vec<u8>, branch: Option<Conditional>, distance: i64, size: u32) {
        branches::write(code, branches::condition_of(branch), distance, size);
    }

    fn pad(code: &mut Vec<u8>, size: u32) {
        branches::pad(code, size);
    }
}
