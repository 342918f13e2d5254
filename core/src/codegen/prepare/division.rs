//! Divides by a constant with a multiplication and shifts (Granlund and Montgomery, 1994).
//!
//! It runs at every level, since it costs little and a division takes tens of cycles.

use crate::codegen::context::Context;
use crate::codegen::legalize::reciprocal;
use crate::error::Result;
use crate::ir::Opcode::{
    Add, And, Multiply, ShiftLeft, ShiftRightArithmetic, ShiftRightLogical, SignExtend, SignedDivide,
    SignedMultiplyFull, SignedRemainder, Subtract, Truncate, UnsignedDivide, UnsignedMultiplyFull, UnsignedRemainder,
    ZeroExtend,
};
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::rewrite;
use crate::ir::{Cursor, Flags, Function, Opcode, Predicate, Type, Value};

const OPCODES: [Opcode; 4] = [UnsignedDivide, SignedDivide, UnsignedRemainder, SignedRemainder];

#[derive(Clone, Copy, PartialEq, Eq)]
struct Division {
    dividend: Value,
    /// Not zero.
    divisor: u64,
    is_signed: bool,
    is_exact: bool,
}

pub fn run(_: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if !function.opcodes.contains_any(&OPCODES) {
        return Ok(());
    }
    flow.require_dominators(function);
    let is_wanted = |function: &Function, value: Value| {
        let instruction = &function[value];
        OPCODES.contains(&instruction.opcode)
            && instruction.ty.is_integer_like()
            && function.constant(instruction.right()).is_some_and(|divisor| divisor != 0)
    };
    let mut has_changed = false;
    for &block in &flow.graph.order {
        let mut latest: Option<(Division, Value)> = None;
        rewrite(function, block, is_wanted, |cursor, value| {
            let result = lower(cursor, value, &mut latest);
            cursor.function.replace(value, result);
            has_changed = true;
        });
    }
    if has_changed {
        function.resolve_aliases();
    }
    Ok(())
}

/// `latest` is the block's last quotient, which a remainder of the same operands shares.
fn lower(cursor: &mut Cursor, value: Value, latest: &mut Option<(Division, Value)>) -> Value {
    let instruction = cursor.function[value];
    let (dividend, divisor) = (instruction.operand(), cursor.function[instruction.right()].bits());
    if instruction.opcode == UnsignedRemainder && divisor.is_power_of_two() {
        return cursor.binary_with(And, dividend, divisor - 1);
    }
    let is_signed = matches!(instruction.opcode, SignedDivide | SignedRemainder);
    let division = Division { dividend, divisor, is_signed, is_exact: instruction.flags.contains(Flags::EXACT) };
    let quotient = match *latest {
        Some((known, quotient)) if known == division => quotient,
        _ if division.is_exact => exact_quotient(cursor, division),
        _ if is_signed => signed_quotient(cursor, dividend, instruction.ty.sign_extend(divisor)),
        _ => unsigned_quotient(cursor, dividend, divisor),
    };
    *latest = Some((division, quotient));
    if matches!(instruction.opcode, UnsignedDivide | SignedDivide) {
        return quotient;
    }
    let product = match divisor.is_power_of_two() {
        true => shift(cursor, ShiftLeft, quotient, divisor.ilog2()),
        false => cursor.binary_with(Multiply, quotient, divisor),
    };
    cursor.binary(Subtract, dividend, product)
}

fn shift(cursor: &mut Cursor, opcode: Opcode, value: Value, amount: u32) -> Value {
    if amount == 0 { value } else { cursor.binary_with(opcode, value, amount.into()) }
}

fn high_product(cursor: &mut Cursor, opcode: Opcode, value: Value, multiplier: u128) -> Value {
    let multiplier = cursor.constant(Type::I64, multiplier as u64);
    cursor.add_pair(opcode, &[value, multiplier], [Type::I64; 2])[1]
}

/// With no remainder, dividing by an odd number is multiplying by its inverse.
fn exact_quotient(cursor: &mut Cursor, division: Division) -> Value {
    let (ty, zeros) = (cursor.type_of(division.dividend), division.divisor.trailing_zeros());
    let (opcode, odd) = match division.is_signed {
        true => (ShiftRightArithmetic, (ty.sign_extend(division.divisor) >> zeros) as u64),
        false => (ShiftRightLogical, division.divisor >> zeros),
    };
    // Each of Newton's steps doubles the bits that are right, starting from three.
    let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
    let shifted = shift(cursor, opcode, division.dividend, zeros);
    if odd == 1 { shifted } else { cursor.binary_with(Multiply, shifted, inverse) }
}

fn unsigned_quotient(cursor: &mut Cursor, dividend: Value, divisor: u64) -> Value {
    let ty = cursor.type_of(dividend);
    if divisor.is_power_of_two() {
        return shift(cursor, ShiftRightLogical, dividend, divisor.ilog2());
    }
    if divisor >> (ty.bits() - 1) != 0 {
        let fits_once = cursor.compare_with(Predicate::UnsignedGreaterEqual, dividend, divisor);
        return cursor.cast(ZeroExtend, fits_once, ty);
    }
    if ty.bits() < 64 {
        let (multiplier, amount) = reciprocal(divisor, ty.bits(), ty.bits());
        let wide = cursor.cast(ZeroExtend, dividend, Type::I64);
        let quotient = if multiplier << ty.bits() >> 64 == 0 {
            let product = cursor.binary_with(Multiply, wide, multiplier as u64);
            shift(cursor, ShiftRightLogical, product, amount)
        } else {
            high_product(cursor, UnsignedMultiplyFull, wide, multiplier << (64 - amount))
        };
        return cursor.cast(Truncate, quotient, ty);
    }
    let needs_65_bits = reciprocal(divisor, 64, 64).0 >> 64 != 0;
    let zeros = if needs_65_bits { divisor.trailing_zeros() } else { 0 };
    let (multiplier, amount) = reciprocal(divisor >> zeros, 64 - zeros, 64);
    let reduced = shift(cursor, ShiftRightLogical, dividend, zeros);
    let high = high_product(cursor, UnsignedMultiplyFull, reduced, multiplier);
    if multiplier >> 64 == 0 {
        return shift(cursor, ShiftRightLogical, high, amount - 64);
    }
    // The multiplier's top bit adds the dividend once more; averaging keeps the sum from overflowing.
    let difference = cursor.binary(Subtract, dividend, high);
    let half = shift(cursor, ShiftRightLogical, difference, 1);
    let average = cursor.binary(Add, half, high);
    shift(cursor, ShiftRightLogical, average, amount - 65)
}

fn signed_quotient(cursor: &mut Cursor, dividend: Value, divisor: i64) -> Value {
    let (ty, magnitude) = (cursor.type_of(dividend), divisor.unsigned_abs());
    let sign_bit = ty.bits() - 1;
    let quotient = if magnitude == 1 {
        dividend
    } else if magnitude.is_power_of_two() {
        // Adding one less than the divisor to a negative dividend makes the shift round towards zero.
        let signs = shift(cursor, ShiftRightArithmetic, dividend, if magnitude == 2 { 0 } else { sign_bit });
        let bias = shift(cursor, ShiftRightLogical, signs, ty.bits() - magnitude.ilog2());
        let biased = cursor.binary(Add, dividend, bias);
        shift(cursor, ShiftRightArithmetic, biased, magnitude.ilog2())
    } else {
        let floor = signed_floor(cursor, dividend, magnitude);
        let is_negative = shift(cursor, ShiftRightLogical, dividend, sign_bit);
        cursor.binary(Add, floor, is_negative)
    };
    if divisor > 0 {
        return quotient;
    }
    let zero = cursor.constant(ty, 0);
    cursor.binary(Subtract, zero, quotient)
}

/// The quotient, less one when the dividend is negative.
fn signed_floor(cursor: &mut Cursor, dividend: Value, divisor: u64) -> Value {
    let ty = cursor.type_of(dividend);
    let (multiplier, amount) = reciprocal(divisor, ty.bits() - 1, ty.bits());
    if ty.bits() < 64 {
        let wide = cursor.cast(SignExtend, dividend, Type::I64);
        let product = cursor.binary_with(Multiply, wide, multiplier as u64);
        let floor = shift(cursor, ShiftRightArithmetic, product, amount);
        return cursor.cast(Truncate, floor, ty);
    }
    let mut high = high_product(cursor, SignedMultiplyFull, dividend, multiplier);
    if multiplier >> 63 != 0 {
        // The multiplication took the multiplier for negative.
        high = cursor.binary(Add, high, dividend);
    }
    shift(cursor, ShiftRightArithmetic, high, amount - 64)
}
