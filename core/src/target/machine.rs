//! All that the shared passes know of a target.

use crate::codegen::context::Context;
use crate::codegen::convention::Convention;
use crate::codegen::emit::Emitter;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand, Register, RegisterSet, VReg};
use crate::codegen::select::Selector;
use crate::codegen::select::assembly::Dialect;
use crate::error::{Error, Result};
use crate::image::Isa;
use crate::ir::{ConventionNumber, Value};
use crate::options::{Abi, Architecture};

pub struct Machine {
    pub isa: &'static Isa,
    /// Every register that may be allocated, by class, in order of preference.
    pub registers: [&'static [Register]; 2],
    /// Never allocated: the encoder uses them within one instruction or frame step.
    pub scratch: RegisterSet,
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// Addresses the locals when the stack is realigned and also moves at run time.
    pub base_pointer: Register,
    /// Holds the return address, on a machine whose calls do not push it. Such a machine saves registers in pairs.
    pub link_register: Option<Register>,
    /// Holds the callee of an indirect tail call while the epilogue runs.
    pub tail_call_register: Register,
    /// Holds the end of the frame while a loop probes it.
    pub probe_register: Register,
    pub red_zone: u32,
    pub function_alignment: u32,
    /// 1 leaves loops unaligned.
    pub loop_alignment: u32,
    /// The first is C's.
    pub conventions: &'static [Convention],
    /// The entries that replace those of the same number under `Abi::Llvm19`.
    pub llvm_19_conventions: &'static [Convention],
    pub dialect: &'static Dialect,

    /// Selects every instruction that [`Selector`] does not take itself.
    pub select: fn(&mut Selector, Value) -> Result<()>,
    /// Extends a narrow integer to 32 bits, with its sign if asked.
    pub extend: fn(&mut Selector, Value, bool) -> VReg,
    /// Adds any constant to a 64-bit register, leaving the flags alone.
    pub add_offset: fn(&mut Selector, VReg, i64) -> VReg,
    /// Copies `size` bytes, too many to unroll, from an address to a place in the frame, without a call.
    pub copy_to_frame: fn(&mut Selector, VReg, (Anchor, i32), u32),
    /// Whether a float or vector constant of this width needs no pool. A vector's two halves both hold the bits.
    pub is_float_immediate: fn(u8, u64) -> bool,
    /// Improves selected code at `-O2`, and keeps it in SSA form.
    pub combine: fn(&mut MachineFunction),
    /// Improves allocated code at `-O2`. It may turn instructions into `Operation::Nothing`.
    pub polish: fn(&Context, &Frame, &mut MachineFunction),
    /// Whether the instruction loads or stores two registers, the second `width` bytes after the first.
    pub is_pair: fn(&Instruction) -> bool,
    /// Whether the code for an allocated instruction may change the float register in `scratch`.
    pub may_use_float_scratch: fn(&Instruction, &[Operand]) -> bool,
    /// Calls [`Emitter::run`] with the target's assembler.
    pub emit: fn(&mut Emitter) -> Result<()>,
    /// The mnemonic of a `Target` or `Branch` instruction, for listings.
    pub name: fn(&Instruction) -> String,
}

impl Machine {
    pub fn of(architecture: Architecture) -> &'static Machine {
        match architecture {
            Architecture::X86_64 => &super::x86_64::MACHINE,
            Architecture::AArch64 => &super::aarch64::MACHINE,
        }
    }

    #[inline]
    pub fn convention(&self, number: ConventionNumber, abi: Abi) -> Result<&'static Convention> {
        let replacements = if abi == Abi::Llvm19 { self.llvm_19_conventions } else { &[] };
        let found = replacements.iter().chain(self.conventions).find(|convention| convention.number == number);
        found.ok_or_else(|| {
            Error::unsupported(format!("the calling convention `{number}` is not supported on this target"))
        })
    }

    /// The bytes that a call pushes.
    pub fn return_address_size(&self) -> u32 {
        self.isa.return_address_size
    }
}
