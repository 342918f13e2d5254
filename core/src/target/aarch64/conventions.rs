//! The calling conventions.

use super::{FRAME_POINTER, registers};
use crate::convention::{Convention, Style};
use crate::ir::ConventionNumber;
use crate::machine::{Register, RegisterSet};

const ARGUMENTS: [&[Register]; 2] = [registers!(integer: 0 1 2 3 4 5 6 7), registers!(float: 0 1 2 3 4 5 6 7)];

/// AAPCS64.
const C: Convention = Convention {
    number: ConventionNumber::C,
    style: Style::Aapcs,
    arguments: ARGUMENTS,
    results: ARGUMENTS,
    scalar_float_results: 8,
    float_stack_results: 0,
    preserved: RegisterSet::range(Register::integer(19), FRAME_POINTER),
    preserved_low_half: RegisterSet::range(Register::float(8), Register::float(15)),
    struct_return: Some(Register::integer(8)),
    struct_return_result: None,
    nest: Register::integer(18),
    float_count: None,
    stack_alignment: 16,
};

const FAST: Convention = Convention { number: ConventionNumber(8), ..C };

pub const CONVENTIONS: &[Convention] = &[C, FAST];
