//! AArch64.
//!
//! Three registers are scratch and never allocated. `x16` serves any one instruction or frame step, and `v31` is its
//! counterpart for floats. `x17` serves macro instructions only, since it carries a tail call's target past the moves
//! and the epilogue.

pub mod assembly;
mod conventions;
mod costs;
mod encode;
pub mod expansions;
mod immediates;
mod improve;
mod instruction;
mod neon;
mod opcodes;
mod select;
mod vector;

use super::platform::Linux;
use crate::codegen::Backend;
use crate::codegen::context::{Context, Features, Machine, Reach, SaveLayout};
use crate::codegen::machine::{Register, RegisterSet};
use crate::codegen::select::Hooks;
use crate::image::{Class, Isa};
use crate::ir::FunctionFlags;
use crate::triple::Architecture;

use crate::ir::SymbolId;
use crate::options::{CodeModel, RelocationModel};

const SCRATCH: Register = Register::integer(16);
const MACRO_SCRATCH: Register = Register::integer(17);
const FLOAT_SCRATCH: Register = Register::float(31);
const FRAME_POINTER: Register = Register::integer(29);
const LINK: Register = Register::integer(30);
const STACK_POINTER: Register = Register::integer(31);
/// Each field of each instruction reads number 31 as either this or the stack pointer.
const ZERO: Register = Register::integer(31);

macro_rules! registers {
    ($class:ident: $($number:literal)*) => { &[$($crate::codegen::machine::Register::$class($number)),*] };
}
use registers;

pub const LINUX: Backend = Backend {
    machine: &MACHINE,
    vectors: &vector::Neon,
    selection: &SELECTION,
    polish: improve::polish,
    emit: |emitter| emitter.run(&mut encode::Encoder),
    objects: &Linux,
};

const MACHINE: Machine = Machine {
    platform: &super::platform::LINUX_RULES,
    features: |attributes, options| Features::of_function(Architecture::AArch64, attributes, options),
    isa: &ISA,
    registers: [
        registers!(integer: 8 9 10 11 12 13 14 15 7 6 5 4 3 2 1 0 19 20 21 22 23 24 25 26 27 28 29),
        registers!(float: 0 1 2 3 4 5 6 7 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 8 9 10 11 12 13 14 15),
    ],
    scratch: RegisterSet::of(&[SCRATCH, MACRO_SCRATCH, FLOAT_SCRATCH]),
    stack_pointer: STACK_POINTER,
    frame_pointer: FRAME_POINTER,
    base_pointer: Register::integer(19),
    link_register: Some(LINK),
    tail_call_register: MACRO_SCRATCH,
    probe_register: SCRATCH,
    saves: SaveLayout::Paired,
    stack_pointer_alignment: 16,
    prefers_frame_pointer: false,
    has_split_stacks: false,
    has_veneers: true,
    code_models: &[CodeModel::Small, CodeModel::Tiny, CodeModel::Large],
    reach,
    red_zone: 0,
    function_alignment: 4,
    loop_alignment: 1,
    conventions: conventions::CONVENTIONS,
    abi_conventions: conventions::under,
    own_hardening: FunctionFlags::SHADOW_CALL_STACK,
    spreads_short_vectors: true,
    calls_through_got: false,
    quad_suffix: "l",
    outlined_atomics_prefix: "__aarch64_",
    capabilities: costs::capabilities,
    costs: &costs::COSTS,
    is_float_immediate: immediates::is_float_immediate,
    is_pair: |it| instruction::Kind::of(it) == Some(instruction::Kind::AccessPair),
    may_use_float_scratch: |_, _| true,
    name: instruction::name,
};

const SELECTION: Hooks = Hooks {
    language: &assembly::LANGUAGE,
    select: select::select,
    extend: select::extend,
    add_offset: select::add_offset,
    copy_to_frame: select::copy_to_frame,
    far_address: |selector, symbol| selector.address_of(selector.symbol_anchor(symbol), 0),
    combine: improve::combine,
};

static ISA: Isa = Isa {
    register_name,
    dwarf_number: |register| u16::from(register.number()) + if register.class() == Class::Float { 64 } else { 0 },
    stack_pointer: Register::integer(31),
    return_address_size: 0,
    return_address_column: 30,
    // `nop`.
    filler: &0xd503_201f_u32.to_le_bytes(),
    least_address_size: 2,
    has_mapping_symbols: true,
    has_large_sections: false,
    // No relocation of data gives the offset.
    locates_thread_locals: false,
};

/// The ABI has no large model for code that can move, so that stays within 4 GiB, as it does with llc.
fn reach(context: &Context, _: SymbolId) -> Reach {
    match (context.code_model, context.options.relocation_model) {
        (CodeModel::Tiny, _) | (CodeModel::Large, RelocationModel::Static) => Reach::ByAddress,
        _ => Reach::Direct,
    }
}

/// The instruction that reads the thread pointer.
fn thread_pointer(context: &Context) -> instruction::Op {
    let others = [
        (Features::THREAD_POINTER_EL3, 0xd53e_d040),
        (Features::THREAD_POINTER_EL2, 0xd53c_d040),
        (Features::THREAD_POINTER_EL1, 0xd538_d080),
        (Features::THREAD_POINTER_READ_ONLY, 0xd53b_d060),
    ];
    let usual = opcodes::READ_THREAD_POINTER;
    instruction::Op {
        word: others.iter().find(|it| context.features.contains(it.0)).map_or(usual.word, |it| it.1),
        ..usual
    }
}

fn register_name(register: Register) -> String {
    match (register.class(), register.number()) {
        (Class::Integer, 31) => "sp".to_owned(),
        (Class::Integer, number) => format!("x{number}"),
        (Class::Float, number) => format!("v{number}"),
    }
}
