//! x86-64, with SSE2 and whatever else the function's features allow.

mod assembly;
mod catalogue;
mod conventions;
mod costs;
mod encode;
pub mod expansions;
mod forms;
mod opcodes;
mod polish;
mod registers;
mod select;
mod sse_word;
mod vector;
mod vex;
mod windows;

use super::platform::Linux;
use crate::codegen::Backend;
use crate::codegen::context::{Context, Features, Machine, Reach, SaveLayout};
use crate::codegen::machine::RegisterSet;
use crate::codegen::select::Hooks;
use crate::ir::FunctionFlags;
use crate::ir::SymbolId;
use crate::options::{CodeModel, RelocationModel};
use crate::triple::Architecture;
use registers::*;
pub use windows::{WINDOWS_GNU, WINDOWS_MSVC};

pub const LINUX: Backend = Backend {
    machine: &MACHINE,
    vectors: &vector::Sse,
    selection: &SELECTION,
    polish: |_, _, function| polish::polish(function),
    emit: |emitter| emitter.run(&mut encode::X86Assembler::new(emitter.context, emitter.function)),
    objects: &Linux,
};

const MACHINE: Machine = Machine {
    platform: &super::platform::LINUX_RULES,
    features: |attributes, options| Features::of_function(Architecture::X86_64, attributes, options),
    isa: &registers::ISA,
    // Registers that need no REX prefix come first.
    registers: [
        &[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, RBX, RBP, R14, R15, R12, R13],
        XMM.split_at(SCRATCH.number() as usize).0,
    ],
    scratch: RegisterSet::of(&[SCRATCH]),
    stack_pointer: RSP,
    frame_pointer: RBP,
    // Not rbx, which `cpuid` and `cmpxchg16b` need.
    base_pointer: R15,
    link_register: None,
    tail_call_register: R11,
    probe_register: R11,
    saves: SaveLayout::Pushed,
    stack_pointer_alignment: 8,
    prefers_frame_pointer: true,
    has_split_stacks: true,
    has_veneers: false,
    code_models: &[CodeModel::Small, CodeModel::Kernel, CodeModel::Medium, CodeModel::Large],
    reach,
    red_zone: 128,
    function_alignment: 16,
    loop_alignment: 16,
    conventions: conventions::TABLE,
    abi_conventions: conventions::under,
    own_hardening: FunctionFlags::ENTRY_CALL.union(FunctionFlags::RETURN_THUNK),
    spreads_short_vectors: false,
    calls_through_got: true,
    quad_suffix: "f128",
    outlined_atomics_prefix: "",
    capabilities: costs::capabilities,
    costs: &costs::COSTS,
    is_float_immediate: |width, bits| width == 16 && bits == u64::MAX,
    is_pair: |_| false,
    may_use_float_scratch: encode::may_use_scratch,
    name: forms::name,
};

const SELECTION: Hooks = Hooks {
    language: &assembly::LANGUAGE,
    select: select::select,
    extend: |selector, value, signed| select::X86(selector).extended(value, signed),
    add_offset: |selector, base, offset| select::X86(selector).add_offset(base, offset),
    copy_to_frame: |selector, source, place, size| select::X86(selector).copy_to_frame(source, place, size),
    far_address: |selector, symbol| select::X86(selector).far_address(symbol),
    combine: |_| {},
};

fn reach(context: &Context, symbol: SymbolId) -> Reach {
    let (model, is_static) = (context.code_model, context.options.relocation_model == RelocationModel::Static);
    match model {
        CodeModel::Large if !is_static => Reach::BySequence,
        // A kernel has no GOT, and needs none, since any of its addresses fits an immediate.
        CodeModel::Kernel if is_static && !context.is_near(symbol) => Reach::ByAddress,
        _ if model != CodeModel::Large && context.module.is_large_data(symbol, model) == Some(false) => Reach::Direct,
        _ if is_static => Reach::ByAddress,
        // The GOT is still near.
        _ => Reach::ThroughGot,
    }
}
