//! What the shared passes know of a target's registers, frames and conventions.

use super::{Capabilities, Context, Costs, Features, PlatformRules};
use crate::codegen::convention::Convention;
use crate::codegen::machine::{Instruction, Operand, Register, RegisterSet};
use crate::error::{Error, Result};
use crate::image::Isa;
use crate::ir::{Attributes, ConventionNumber, FunctionFlags, SymbolId};
use crate::options::{Abi, CodeModel, Options};

/// How a prologue saves registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveLayout {
    /// One by one, after the frame pointer is set.
    Pushed,
    /// Two at a time, with the frame record lowest.
    Paired,
    /// Integer registers are pushed before anything else happens, and the others stored later.
    PushedFirst,
}

/// What it takes to name a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Any instruction that takes an address can, if the symbol is near.
    Direct,
    /// Only an `Operation::Address` can, with no displacement.
    ByAddress,
    /// As `ByAddress`, and through the GOT even if the symbol is near.
    ThroughGot,
    /// Only the hook `far_address` can.
    BySequence,
}

pub struct Machine {
    pub isa: &'static Isa,
    pub platform: &'static PlatformRules,
    /// Every register that may be allocated, by class, in order of preference.
    pub registers: [&'static [Register]; 2],
    /// Never allocated: the encoder uses them within one instruction or frame step.
    pub scratch: RegisterSet,
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// Addresses the locals when the stack is realigned and also moves at run time.
    pub base_pointer: Register,
    /// Holds the return address, on a machine whose calls do not push it.
    pub link_register: Option<Register>,
    /// Holds the callee of an indirect tail call while the epilogue runs.
    pub tail_call_register: Register,
    /// Holds the end of the frame while a loop probes it.
    pub probe_register: Register,
    pub saves: SaveLayout,
    /// The stack pointer is a multiple of this even in a function that makes no calls.
    pub stack_pointer_alignment: u32,
    /// Offsets from the frame pointer are shorter than those from the stack pointer.
    pub prefers_frame_pointer: bool,
    /// Those of `FunctionFlags::TARGET_HARDENING` that the target implements.
    pub own_hardening: FunctionFlags,
    /// libgcc has `__morestack`.
    pub has_split_stacks: bool,
    /// The linker extends a call that does not reach.
    pub has_veneers: bool,
    pub code_models: &'static [CodeModel],
    /// How code reaches a symbol under a code model other than `Small`.
    pub reach: fn(&Context, SymbolId) -> Reach,
    pub red_zone: u32,
    pub function_alignment: u32,
    /// 1 leaves loops unaligned.
    pub loop_alignment: u32,
    /// The first is C's.
    pub conventions: &'static [Convention],
    /// The entries that replace those of the same number under an ABI other than the platform's.
    pub abi_conventions: fn(Abi) -> &'static [Convention],
    /// A short vector of integers is passed with its lanes spread over 64 bits.
    pub spreads_short_vectors: bool,
    /// A call can read its callee's address from the GOT, as `nonlazybind` asks.
    pub calls_through_got: bool,
    /// What libm adds to the name of a function of `fp128`.
    pub quad_suffix: &'static str,
    /// What the names of libgcc's outlined atomics start with.
    pub outlined_atomics_prefix: &'static str,
    pub features: fn(&Attributes, &Options) -> Result<Features>,
    pub capabilities: fn(Features) -> Capabilities,
    pub costs: &'static Costs,
    /// Whether a float or vector constant of this width needs no pool. A vector's two halves both hold the bits.
    pub is_float_immediate: fn(u8, u64) -> bool,
    /// Whether the instruction loads or stores two registers, the second `width` bytes after the first.
    pub is_pair: fn(&Instruction) -> bool,
    /// Whether the code for an allocated instruction may change the float register in `scratch`.
    pub may_use_float_scratch: fn(&Instruction, &[Operand]) -> bool,

    /// The mnemonic of a `Target` or `Branch` instruction, for listings. In backticks, it is a template that shows
    /// the immediate, and has `$0` where the first operand goes, and so on.
    pub name: fn(&Instruction) -> String,
}

impl Machine {
    #[inline]
    pub fn convention(&self, number: ConventionNumber, abi: Abi) -> Result<&'static Convention> {
        let replacements = if abi == Abi::Platform { &[] } else { (self.abi_conventions)(abi) };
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
