//! The calling conventions.

use std::sync::LazyLock;

use super::{FRAME_POINTER, registers};
use crate::codegen::convention::{Convention, Style, VariadicList, Variadics, WideIntegers};
use crate::codegen::machine::{GoRules, Register, RegisterSet};
use crate::ir::{ConventionNumber as Number, ParameterFlags as Flags, Type};
use crate::options::Abi;

const fn x(number: u8) -> Register {
    Register::integer(number)
}

const fn integers(first: u8, last: u8) -> RegisterSet {
    RegisterSet::range(x(first), x(last))
}

const fn floats(first: u8, last: u8) -> RegisterSet {
    RegisterSet::range(Register::float(first), Register::float(last))
}

const ARGUMENTS: [&[Register]; 2] = [registers!(integer: 0 1 2 3 4 5 6 7), registers!(float: 0 1 2 3 4 5 6 7)];
const C_PRESERVED: RegisterSet = integers(19, 29);

const fn special_with(nest: Register) -> [(Flags, Register); 5] {
    [
        (Flags::STRUCT_RETURN, x(8)),
        (Flags::NEST, nest),
        (Flags::SWIFT_SELF, x(20)),
        (Flags::SWIFT_ERROR, x(21)),
        (Flags::SWIFT_ASYNC, x(22)),
    ]
}

/// AAPCS64.
const BASE: Convention = Convention {
    number: Number::C,
    is_ordinary: false,
    style: Style::Aapcs,
    arguments: ARGUMENTS,
    arguments_by_type: &[],
    special: &special_with(x(18)),
    wide_integers: WideIntegers::EvenPair,
    floats_travel_as_integers: false,
    extends_to_word: false,
    stack_unit: 8,
    stack_start: 0,
    results: ARGUMENTS,
    scalar_float_results: 8,
    widest_float_result: 128,
    float_stack_results: 0,
    preserved: C_PRESERVED,
    preserved_low_half: floats(8, 15),
    struct_return_result: None,
    variadics: Variadics::Allowed(VariadicList::Aapcs),
    float_count: None,
    stack_alignment: 16,
    has_red_zone: false,
    callee_pops: false,
    guarantees_tail_calls: false,
    go: None,
};
const FIXED: Convention = Convention { variadics: Variadics::Refused, ..BASE };
/// What the conventions that owe nothing to AAPCS64's dealing start from.
const PLAIN: Convention =
    Convention { style: Style::SystemV, special: &[], wide_integers: WideIntegers::Apart, ..FIXED };

const C: Convention = Convention { is_ordinary: true, ..BASE };
const FAST: Convention = Convention { number: Number::FAST, is_ordinary: true, ..FIXED };

const GHC: Convention = Convention {
    number: Number::GHC,
    arguments: [registers!(integer: 19 20 21 22 23 24 25 26 27 28), registers!(float: 4 5)],
    arguments_by_type: &[(Type::FLOAT, registers!(float: 8 9 10 11)), (Type::DOUBLE, registers!(float: 12 13 14 15))],
    extends_to_word: true,
    stack_unit: 0,
    preserved: RegisterSet::EMPTY,
    preserved_low_half: RegisterSet::EMPTY,
    guarantees_tail_calls: true,
    ..PLAIN
};
const WEBKIT: Convention = Convention { number: Number(12), arguments: [&[x(0)], &[]], stack_unit: 4, ..PLAIN };
const ANY_REGISTER: Convention = Convention {
    number: Number::ANY_REGISTER,
    arguments: [&[], &[]],
    stack_unit: 0,
    results: [&[], &[]],
    scalar_float_results: 0,
    preserved: integers(0, 15).union(integers(18, 29)).union(floats(0, 31)),
    preserved_low_half: RegisterSet::EMPTY,
    ..PLAIN
};

const PRESERVE_MOST: Convention =
    Convention { number: Number(14), preserved: C_PRESERVED.union(integers(9, 15)), ..BASE };
const PRESERVE_ALL: Convention = Convention {
    number: Number(15),
    preserved: PRESERVE_MOST.preserved.union(floats(8, 31)),
    preserved_low_half: RegisterSet::EMPTY,
    ..BASE
};
const PRESERVE_NONE_VARIADIC: Convention = Convention {
    number: Number::PRESERVE_NONE,
    preserved: RegisterSet::of(&[FRAME_POINTER]),
    preserved_low_half: RegisterSet::EMPTY,
    ..BASE
};
const PRESERVE_NONE: Convention = Convention {
    arguments: [registers!(integer: 20 21 22 23 24 25 26 27 28 0 1 2 3 4 5 6 7 10 11 12 13 14 9 15), ARGUMENTS[1]],
    arguments_by_type: &[(Type::I1, ARGUMENTS[0]), (Type::I8, ARGUMENTS[0]), (Type::I16, ARGUMENTS[0])],
    special: &[],
    wide_integers: WideIntegers::Apart,
    variadics: Variadics::As(&PRESERVE_NONE_VARIADIC),
    ..PRESERVE_NONE_VARIADIC
};
const GUARD_CHECK: Convention = Convention {
    number: Number(19),
    arguments: [&[x(15)], &[]],
    stack_unit: 0,
    preserved: C_PRESERVED.union(integers(0, 8)).union(floats(0, 7)),
    ..PLAIN
};
const VECTOR: Convention = Convention {
    number: Number(97),
    preserved: C_PRESERVED.union(floats(8, 23)),
    preserved_low_half: RegisterSet::EMPTY,
    ..BASE
};

const TAIL: Convention = Convention { number: Number::TAIL, callee_pops: true, guarantees_tail_calls: true, ..FIXED };
const SWIFT_TAIL: Convention =
    Convention { number: Number::SWIFT_TAIL, preserved: C_PRESERVED.without(x(20)).without(x(22)), ..TAIL };

const WINDOWS_VARIADIC: Convention = Convention {
    number: Number(79),
    floats_travel_as_integers: true,
    preserved: C_PRESERVED.with(x(18)),
    variadics: Variadics::Allowed(VariadicList::Pointer),
    ..BASE
};
const WINDOWS: Convention =
    Convention { floats_travel_as_integers: false, variadics: Variadics::As(&WINDOWS_VARIADIC), ..WINDOWS_VARIADIC };

const GO_REGISTERS: [&[Register]; 2] = [
    registers!(integer: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
    registers!(float: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
];
const GO_INTERNAL: Convention = Convention {
    number: Number(900),
    style: Style::Go,
    arguments: GO_REGISTERS,
    special: &[(Flags::NEST, x(26))],
    // The caller keeps its own return address at the stack pointer.
    stack_start: 8,
    results: GO_REGISTERS,
    scalar_float_results: 16,
    preserved: RegisterSet::of(&[FRAME_POINTER]),
    preserved_low_half: RegisterSet::EMPTY,
    go: Some(&GoRules { goroutine: x(28), reloads_goroutine: false, zero: None, switch_registers: [x(20), x(21)] }),
    ..FIXED
};
const GO_STACK: Convention = Convention {
    number: Number(901),
    arguments: [&[], &[]],
    results: [&[], &[]],
    scalar_float_results: 0,
    ..GO_INTERNAL
};

pub const CONVENTIONS: &[Convention] = &[
    C,
    FAST,
    GHC,
    WEBKIT,
    ANY_REGISTER,
    PRESERVE_MOST,
    PRESERVE_ALL,
    Convention { number: Number(16), ..C },
    Convention { number: Number(17), ..C },
    TAIL,
    GUARD_CHECK,
    SWIFT_TAIL,
    PRESERVE_NONE,
    WINDOWS,
    VECTOR,
    GO_INTERNAL,
    GO_STACK,
];

pub fn under(abi: Abi) -> &'static [Convention] {
    const SPECIAL: &[(Flags, Register)] = &special_with(x(15));
    static LLVM_21: LazyLock<Vec<Convention>> = LazyLock::new(|| {
        let affected = CONVENTIONS.iter().filter(|convention| convention.special == BASE.special);
        affected.map(|&convention| Convention { special: SPECIAL, ..convention }).collect()
    });
    if abi == Abi::Llvm21 { &LLVM_21 } else { &[] }
}
