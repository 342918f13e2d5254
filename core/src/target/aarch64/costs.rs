//! What AArch64 can do in one instruction, and what the rest costs.

use super::immediates;
use crate::codegen::context::{Capabilities, Costs};
use crate::ir::{Opcode, Type};
use crate::target::Features;

pub const COSTS: Costs = Costs {
    least_table_ranges: 6,
    most_hoisted: 12,
    // Many registers are preserved, and an address takes two instructions.
    most_hoisted_over_calls: 2,
    most_copy_accesses: 16,
    addresses_symbols: false,
    is_immediate,
    is_cheap_constant: |bits| immediates::integer(bits, true).len() <= 2,
};

pub fn capabilities(features: Features) -> Capabilities {
    // Only a vector instruction counts ones.
    let in_vectors = Capabilities::VECTOR_REGISTERS
        | Capabilities::COUNT_ONES
        | Capabilities::WORD_VECTORS
        | Capabilities::WIDE_LANE_COMPARISONS
        | Capabilities::LANE_SHIFTS
        | Capabilities::HALF_CONVERSIONS
        | Capabilities::UNSIGNED_CONVERSIONS
        | Capabilities::MULTIPLY_ADD
        | Capabilities::COPY_SIGN
        | Capabilities::ROUNDING
        | Capabilities::ROUNDING_AWAY
        | Capabilities::FLOAT_EXTREMA;
    let mut capabilities = Capabilities::REVERSE_BITS | Capabilities::ATOMIC_PAIRS | Capabilities::ATOMIC_EXTREMA;
    capabilities |=
        if features.contains(Features::NO_VECTOR_REGISTERS) { Capabilities::SOFT_FLOAT } else { in_vectors };
    capabilities.set(Capabilities::NAMED_REGISTERS, features.contains(Features::NAMES_REGISTERS));
    capabilities.set(
        Capabilities::OUTLINED_ATOMICS,
        features.contains(Features::OUTLINE_ATOMICS) && !features.contains(Features::LSE),
    );
    capabilities.set(Capabilities::ATOMIC_VECTOR_LOADS, features.contains(Features::LSE2));
    capabilities
}

fn is_immediate(user: Opcode, operand: usize, ty: Type, bits: u64) -> bool {
    let number = ty.sign_extend(bits);
    match user {
        Opcode::Store => bits == 0,
        // Only the right operand of a subtraction can be an immediate.
        Opcode::Subtract if operand == 0 => bits == 0,
        Opcode::Select => (-1..=1).contains(&number),
        // Narrow operations extend their constants in ways of their own.
        _ if ty.bits() < 32 => true,
        Opcode::Add | Opcode::Subtract | Opcode::Compare => immediates::arithmetic(number.unsigned_abs()).is_some(),
        Opcode::And | Opcode::Or | Opcode::Xor => number == -1 || immediates::logical(bits, ty.bits() == 64).is_some(),
        Opcode::Multiply => [-1, 0, 1].iter().any(|&near| (number.wrapping_add(near) as u64).is_power_of_two()),
        _ => false,
    }
}
