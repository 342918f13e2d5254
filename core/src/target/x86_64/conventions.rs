//! The calling conventions of x86-64.

use super::registers::*;
use crate::codegen::convention::{Convention, Style, VariadicList, Variadics, WideIntegers};
use crate::codegen::machine::{GoRules, Register, RegisterSet};
use crate::ir::{ConventionNumber as Number, ParameterFlags as Flags, Type};
use crate::options::Abi;

const C_INTEGERS: &[Register] = &[RDI, RSI, RDX, RCX, R8, R9];
const C_PRESERVED: RegisterSet = RegisterSet::of(&[RBX, RBP, R12, R13, R14, R15]);
const INTEGERS: RegisterSet = RegisterSet::range(RAX, R15).without(RSP);
const FLOATS: RegisterSet = RegisterSet::of(XMM);
const SPECIAL: &[(Flags, Register)] =
    &[(Flags::NEST, R10), (Flags::SWIFT_SELF, R13), (Flags::SWIFT_ERROR, R12), (Flags::SWIFT_ASYNC, R14)];

/// What LLVM's own conventions start from: System V, with further registers for aggregate results.
const BASE: Convention = Convention {
    number: Number::C,
    is_ordinary: false,
    style: Style::SystemV,
    arguments: [C_INTEGERS, XMM.split_at(8).0],
    arguments_by_type: &[],
    special: SPECIAL,
    wide_integers: WideIntegers::InOrder,
    floats_travel_as_integers: false,
    extends_to_word: false,
    stack_unit: 8,
    stack_start: 0,
    results: [&[RAX, RDX, RCX], XMM.split_at(4).0],
    scalar_float_results: 2,
    widest_float_result: 128,
    float_stack_results: 2,
    preserved: C_PRESERVED,
    preserved_low_half: RegisterSet::EMPTY,
    struct_return_result: Some(RAX),
    variadics: Variadics::Allowed(VariadicList::SystemV),
    float_count: Some(RAX),
    stack_alignment: 16,
    has_red_zone: true,
    callee_pops: false,
    guarantees_tail_calls: false,
    go: None,
};
const FIXED: Convention = Convention { variadics: Variadics::Refused, ..BASE };

const C: Convention = Convention { is_ordinary: true, wide_integers: WideIntegers::Together, ..BASE };
const FAST: Convention = Convention { number: Number::FAST, is_ordinary: true, scalar_float_results: 3, ..FIXED };
const COLD: Convention = Convention { number: Number(9), preserved: INTEGERS.without(RAX).union(FLOATS), ..FIXED };

const GHC: Convention = Convention {
    number: Number::GHC,
    arguments: [
        &[R13, RBP, R12, RBX, R14, RSI, RDI, R8, R9, R15, RDX, RCX],
        &[XMM[1], XMM[2], XMM[3], XMM[4], XMM[5], XMM[6], XMM[0], XMM[7]],
    ],
    special: &[],
    wide_integers: WideIntegers::Apart,
    extends_to_word: true,
    preserved: RegisterSet::EMPTY,
    guarantees_tail_calls: true,
    ..FIXED
};
const HIPE: Convention = Convention {
    number: Number::HIPE,
    arguments: [&[R15, RBP, RSI, RDX, RCX, R8], &[]],
    results: [&[R15, RBP, RAX, RDX, RCX], BASE.results[1]],
    has_red_zone: false,
    ..GHC
};
const WEBKIT: Convention = Convention {
    number: Number(12),
    arguments: [&[RAX], &[]],
    special: &[],
    wide_integers: WideIntegers::Apart,
    stack_unit: 4,
    ..FIXED
};
const ANY_REGISTER: Convention = Convention {
    number: Number::ANY_REGISTER,
    arguments: [&[], &[]],
    special: &[],
    stack_unit: 0,
    results: [&[], &[]],
    scalar_float_results: 0,
    float_stack_results: 0,
    preserved: INTEGERS.union(FLOATS),
    ..FIXED
};

const PRESERVE_MOST: Convention =
    Convention { number: Number(14), preserved: INTEGERS.without(R11), struct_return_result: None, ..BASE };
const PRESERVE_ALL: Convention =
    Convention { number: Number(15), preserved: PRESERVE_MOST.preserved.union(FLOATS), ..PRESERVE_MOST };
const PRESERVE_NONE_VARIADIC: Convention =
    Convention { number: Number::PRESERVE_NONE, special: &[], preserved: RegisterSet::of(&[RBP]), ..BASE };
const PRESERVE_NONE: Convention = Convention {
    arguments: [&[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX], BASE.arguments[1]],
    arguments_by_type: &[(Type::I1, C_INTEGERS), (Type::I8, C_INTEGERS), (Type::I16, C_INTEGERS)],
    wide_integers: WideIntegers::Apart,
    variadics: Variadics::As(&PRESERVE_NONE_VARIADIC),
    ..PRESERVE_NONE_VARIADIC
};
const FAST_TLS: Convention = Convention { number: Number(17), preserved: INTEGERS.without(RAX).without(RDI), ..BASE };
const GUARD_CHECK: Convention = Convention {
    number: Number::GUARD_CHECK,
    preserved: C_PRESERVED.union(RegisterSet::of(&[RCX, RSI, RDI, XMM[4], XMM[5], XMM[6], XMM[7]])),
    ..BASE
};

const TAIL: Convention =
    Convention { number: Number::TAIL, is_ordinary: false, callee_pops: true, guarantees_tail_calls: true, ..FAST };
const SWIFT: Convention = Convention {
    number: Number(16),
    special: &[SPECIAL[0], SPECIAL[1], SPECIAL[2], SPECIAL[3], (Flags::STRUCT_RETURN, RAX)],
    results: [&[RAX, RDX, RCX, R8], BASE.results[1]],
    scalar_float_results: 4,
    struct_return_result: None,
    ..BASE
};
const SWIFT_TAIL: Convention = Convention {
    number: Number::SWIFT_TAIL,
    preserved: C_PRESERVED.without(R13).without(R14),
    variadics: Variadics::Refused,
    callee_pops: true,
    guarantees_tail_calls: true,
    ..SWIFT
};

const WINDOWS: Convention = Convention {
    number: Number(79),
    style: Style::Windows,
    arguments: [&[RCX, RDX, R8, R9], XMM.split_at(4).0],
    stack_start: 32,
    preserved: C_PRESERVED.with(RSI).with(RDI).union(RegisterSet::range(XMM[6], XMM[15])),
    variadics: Variadics::Allowed(VariadicList::Pointer),
    float_count: None,
    has_red_zone: false,
    ..BASE
};

const GO_REGISTERS: [&[Register]; 2] = [&[RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11], XMM.split_at(15).0];
const GO_RULES: GoRules =
    GoRules { goroutine: R14, reloads_goroutine: false, zero: Some(XMM[15]), switch_registers: [R12, R13] };
const GO_INTERNAL: Convention = Convention {
    number: Number(900),
    style: Style::Go,
    arguments: GO_REGISTERS,
    special: &[(Flags::NEST, RDX)],
    results: GO_REGISTERS,
    scalar_float_results: 15,
    float_stack_results: 0,
    preserved: RegisterSet::of(&[RBP]),
    struct_return_result: None,
    stack_alignment: 8,
    has_red_zone: false,
    go: Some(&GO_RULES),
    ..FIXED
};
const GO_STACK: Convention = Convention {
    number: Number(901),
    arguments: [&[], &[]],
    results: [&[], &[]],
    scalar_float_results: 0,
    go: Some(&GoRules { reloads_goroutine: true, zero: None, ..GO_RULES }),
    ..GO_INTERNAL
};

pub const TABLE: &[Convention] = &[
    C,
    FAST,
    COLD,
    GHC,
    HIPE,
    WEBKIT,
    ANY_REGISTER,
    PRESERVE_MOST,
    PRESERVE_ALL,
    SWIFT,
    FAST_TLS,
    TAIL,
    GUARD_CHECK,
    SWIFT_TAIL,
    PRESERVE_NONE,
    Convention { number: Number(78), ..C },
    WINDOWS,
    GO_INTERNAL,
    GO_STACK,
];

const fn c_with(wide_integers: WideIntegers) -> [Convention; 2] {
    [Convention { wide_integers, ..C }, Convention { number: Number(78), wide_integers, ..C }]
}

pub fn under(abi: Abi) -> &'static [Convention] {
    match abi {
        Abi::Llvm17 => &const { c_with(WideIntegers::Words) },
        Abi::Llvm19 => &const { c_with(WideIntegers::InOrder) },
        _ => &[],
    }
}

/// `own` with the arguments and the preserved registers of `c`, and whatever more it preserves itself.
const fn on_windows(own: Convention, c: Convention) -> Convention {
    Convention {
        number: own.number,
        is_ordinary: own.is_ordinary,
        special: own.special,
        results: own.results,
        scalar_float_results: own.scalar_float_results,
        preserved: own.preserved.union(RegisterSet(c.preserved.0 & !C_PRESERVED.0)),
        struct_return_result: own.struct_return_result,
        variadics: if matches!(own.variadics, Variadics::Refused) { own.variadics } else { c.variadics },
        callee_pops: own.callee_pops,
        guarantees_tail_calls: own.guarantees_tail_calls,
        ..c
    }
}

/// The table for Windows. MinGW returns `fp128` through memory, and Microsoft's target in a register.
pub const fn for_windows(widest_float_result: u32) -> [Convention; 16] {
    let c = Convention { number: Number::C, is_ordinary: true, widest_float_result, float_stack_results: 0, ..WINDOWS };
    let checker_keeps = RegisterSet::of(&[RCX, XMM[4], XMM[5]]);
    [
        c,
        on_windows(FAST, c),
        on_windows(COLD, c),
        GHC,
        ANY_REGISTER,
        on_windows(PRESERVE_MOST, c),
        on_windows(PRESERVE_ALL, c),
        on_windows(SWIFT, c),
        on_windows(FAST_TLS, c),
        on_windows(TAIL, c),
        Convention {
            number: Number::GUARD_CHECK,
            is_ordinary: false,
            preserved: c.preserved.union(checker_keeps),
            ..c
        },
        on_windows(SWIFT_TAIL, c),
        PRESERVE_NONE,
        Convention { number: Number(78), is_ordinary: false, ..C },
        Convention { number: WINDOWS.number, ..c },
        Convention {
            number: Number::VECTORCALL,
            style: Style::Vectorcall,
            arguments: [c.arguments[0], XMM.split_at(6).0],
            scalar_float_results: 4,
            variadics: Variadics::Refused,
            ..c
        },
    ]
}
