//! The calling conventions of x86-64.

use super::registers::*;
use crate::convention::{Convention, Style};
use crate::ir::ConventionNumber;
use crate::machine::RegisterSet;

/// The System V ABI, with the further result registers that LLVM uses for its own aggregates.
const C: Convention = Convention {
    number: ConventionNumber::C,
    style: Style::SystemV,
    arguments: [&[RDI, RSI, RDX, RCX, R8, R9], XMM.split_at(8).0],
    results: [&[RAX, RDX, RCX], XMM.split_at(4).0],
    scalar_float_results: 2,
    float_stack_results: 2,
    preserved: RegisterSet::of(&[RBX, RBP, R12, R13, R14, R15]),
    preserved_low_half: RegisterSet::EMPTY,
    struct_return: None,
    struct_return_result: Some(RAX),
    nest: R10,
    float_count: Some(RAX),
    stack_alignment: 16,
};

const FAST: Convention = Convention { number: ConventionNumber(8), scalar_float_results: 3, ..C };

pub const TABLE: &[Convention] = &[C, FAST, Convention { number: ConventionNumber(78), ..C }];
