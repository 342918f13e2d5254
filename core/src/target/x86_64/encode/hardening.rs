//! Returns and indirect branches that resist speculation, and the clearing of registers.

use iced_x86::{Code, Register as Named};

use super::super::registers::{R11, RSP};
use super::writer::{Argument, Writer, register};
use crate::codegen::machine::{Anchor, Class, Instruction, Operation, RegisterSet};
use crate::error::{Error, Result};
use crate::image::{CompiledFunction, RelocationTarget, Unwind, UnwindRow};
use crate::ir::{FunctionFlags, Type};
use crate::target::Features;

const CODE_SEGMENT: u8 = 0x2e;
pub const CALL: u8 = 0xe8;
pub const JUMP: u8 = 0xe9;

/// Goes to r11 by a return, which the processor predicts to land in an endless loop.
fn retpoline() -> CompiledFunction {
    let trap: &[u8] = &[0xf3, 0x90, 0x0f, 0xae, 0xe8, 0xeb, 0xf9]; // pause; lfence; jmp back
    let leave: &[u8] = &[0x4c, 0x89, 0x1c, 0x24, 0xc3]; // mov [rsp], r11; ret
    let code = [&[CALL, trap.len() as u8, 0, 0, 0], trap, leave].concat();
    let (saved, shadow_stack) = (RegisterSet::EMPTY, None);
    let called = UnwindRow { cfa_register: RSP, cfa_offset: 16, saved, return_address_signed: false, shadow_stack };
    let unwind = Unwind { rows: vec![((code.len() - leave.len()) as u32, called)], ..Unwind::default() };
    CompiledFunction { code, alignment: 16, unwind, ..CompiledFunction::default() }
}

impl Writer<'_, '_> {
    fn branch_to_thunk(&mut self, opcode: u8, name: &str) {
        let context = self.emitter.context;
        let bytes = &[CODE_SEGMENT, opcode][usize::from(!context.module.flags.pads_thunk_branches)..];
        self.through_linker(bytes, RelocationTarget::Symbol(context.runtime_function(name)));
    }

    /// Stops the processor from running on past an unconditional branch, if `feature` asks.
    pub fn fence(&mut self, feature: Features) {
        if self.emitter.context.features.contains(feature) {
            self.put(Code::Int3, &[]);
        }
    }

    pub fn leave(&mut self) {
        match self.emitter.context.has(FunctionFlags::RETURN_THUNK) {
            true => self.branch_to_thunk(JUMP, "__x86_return_thunk"),
            false => self.put(Code::Retnq, &[]),
        }
        self.fence(Features::FENCED_RETURNS);
    }

    /// Calls or jumps to `target`, which is a register or memory.
    pub fn branch_indirectly(&mut self, opcode: u8, target: Argument, thunked_by: Features) {
        let context = self.emitter.context;
        if !context.features.contains(thunked_by) {
            self.put(if opcode == CALL { Code::Call_rm64 } else { Code::Jmp_rm64 }, &[target]);
        } else {
            if !matches!(target, Argument::Register(Named::R11)) {
                self.put(Code::Mov_r64_rm64, &[register(R11, 8), target]);
            }
            if context.features.contains(Features::EXTERNAL_THUNKS) {
                self.branch_to_thunk(opcode, "__x86_indirect_thunk_r11");
            } else {
                const NAME: &str = "__llvm_retpoline_r11";
                self.emitter.require_thunk(context.runtime_function(NAME), retpoline);
                self.branch_to_thunk(opcode, NAME);
            }
        }
        if opcode == JUMP {
            self.fence(Features::FENCED_JUMPS);
        }
    }

    /// Refuses a call through a thunk whose convention has another use for r11.
    pub fn check_thunk_register(&self, call: &Instruction) -> Result<()> {
        let (function, is_indirect) = (self.emitter.function, call.anchor == Anchor::None);
        let is_kept = match call.operation {
            _ if matches!(call.anchor, Anchor::Symbol(_)) => return Ok(()),
            Operation::Call => !function.clobbers(call).whole.contains(R11),
            Operation::TailCall => self.emitter.frame.preserved.contains(R11),
            _ => return Ok(()),
        };
        let arguments = &function.operands(call)[usize::from(is_indirect)..];
        match is_kept || arguments.iter().any(|it| !it.is_definition() && it.location == R11) {
            true => {
                Err(Error::unsupported("a retpoline needs r11, which this call's convention uses").or_at(call.origin))
            }
            false => Ok(()),
        }
    }

    pub fn clear(&mut self, registers: RegisterSet) {
        let context = self.emitter.context;
        for cleared in registers.iter() {
            let whole = register(cleared, 4);
            match cleared.class() {
                Class::Integer => self.put(Code::Xor_rm32_r32, &[whole; 2]),
                // Only this form clears the upper half too.
                Class::Float if context.features.contains(Features::AVX) => {
                    self.put(Code::VEX_Vxorps_xmm_xmm_xmmm128, &[whole; 3])
                }
                Class::Float => self.put(Code::Xorps_xmm_xmmm128, &[whole; 2]),
            }
        }
        let is_x87 = |it: &Instruction| matches!(it.operation, Operation::PushFloatStack | Operation::PopFloatStack);
        let is_unused =
            || context.has(FunctionFlags::CLEAR_ONLY_USED) && !self.emitter.function.instructions.iter().any(is_x87);
        let is_spared = context.has(FunctionFlags::CLEAR_ONLY_INTEGERS | FunctionFlags::CLEAR_ONLY_ARGUMENTS)
            || context.features.contains(Features::NO_FLOAT_STACK);
        if !is_spared && !is_unused() {
            // Up to two results may be on the x87 stack.
            let result = context.header.signature.result.ty;
            let free = 8 - if result.is_aggregate() {
                2
            } else {
                u32::from(result.lane() == Type::X87) * result.lanes().clamp(1, 2)
            };
            (0..free).for_each(|_| self.put(Code::Fldz, &[]));
            (0..free).for_each(|_| self.float_stack(Code::Fstp_sti));
        }
    }
}
