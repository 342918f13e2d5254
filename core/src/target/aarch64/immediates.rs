//! Which numbers fit in an instruction, and how the others are built. Each function gives bits in their place in a word.

use smallvec::SmallVec;

use super::instruction::{Form, Op};
use super::opcodes::{FMOV_IMMEDIATE, MOVK, MOVN, MOVZ, ORR, VECTOR_IMMEDIATE};
use super::{ZERO, instruction::Field};

/// Twelve bits, shifted left by twelve or not.
#[inline]
pub fn arithmetic(value: u64) -> Option<u32> {
    if value < 1 << 12 {
        Some((value as u32) << 10)
    } else {
        (value & !0xff_f000 == 0).then_some(1 << 22 | (value as u32) >> 2)
    }
}

/// An addition or subtraction of `value`, or the opposite one of its negation.
#[inline]
pub fn signed_arithmetic(op: Op, value: i64) -> Option<Op> {
    let bits = arithmetic(value.unsigned_abs())?;
    Some(if value < 0 { op.negated() } else { op }.arithmetic_immediate(bits))
}

/// A rotated run of ones, repeated through the register.
pub fn logical(value: u64, wide: bool) -> Option<u32> {
    let value = if wide { value } else { (value & 0xffff_ffff) * 0x1_0000_0001 };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Turned so that a run of ones starts at bit 0, the element is that run and the zeros at the top.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() & 63;
    let turned = value.rotate_right(rotation);
    let ones = turned.trailing_ones();
    let size = ones + turned.leading_zeros();
    if value.rotate_right(size & 63) != value {
        return None;
    }
    let length = ((2 * size).wrapping_neg() | (ones - 1)) & 63;
    Some((size >> 6) << 22 | (rotation.wrapping_neg() & (size - 1)) << 16 | length << 10)
}

/// Whether a load or store of `bytes` bytes holds this offset in its scaled form.
#[inline]
pub fn is_scaled_offset(offset: i64, bytes: u8) -> bool {
    offset & (i64::from(bytes) - 1) == 0 && (0..4096 * i64::from(bytes)).contains(&offset)
}

#[inline]
pub fn is_unscaled_offset(offset: i64) -> bool {
    (-256..256).contains(&offset)
}

#[inline]
pub fn is_in_reach(offset: i64, bytes: u8) -> bool {
    is_scaled_offset(offset, bytes) || is_unscaled_offset(offset)
}

/// Whether a paired load or store of twice `bytes` bytes holds this offset.
#[inline]
pub fn is_pair_offset(offset: i64, bytes: u8) -> bool {
    offset & (i64::from(bytes) - 1) == 0 && (-64 * i64::from(bytes)..64 * i64::from(bytes)).contains(&offset)
}

/// The instructions that put `value` in a register, which is the only one that each takes.
pub fn integer(value: u64, wide: bool) -> SmallVec<[Op; 4]> {
    let wide = wide && value >> 32 != 0;
    let pieces: std::ops::Range<u32> = 0..if wide { 4 } else { 2 };
    let piece = |value: u64, index: u32| u32::from((value >> (16 * index)) as u16);
    let differing = |start: u64| pieces.clone().filter(move |&index| piece(value, index) != piece(start, index));
    let moving = |op: Op, bits: u64, index: u32| op.wide(wide).with(index << 21 | piece(bits, index) << 5);
    let pattern = |bits: u64| {
        let op = ORR.wide(wide).logical_immediate(logical(bits, wide)?).with(Field::N.place(ZERO));
        Some(Op { form: Form::Nullary, ..op })
    };

    let (from_zeros, from_ones) = (differing(0).count(), differing(u64::MAX).count());
    let fewest = from_zeros.min(from_ones);
    if let Some(op) = (fewest > 1).then(|| pattern(value)).flatten() {
        return SmallVec::from_slice(&[op]);
    }
    if fewest > 2 {
        // A pattern that is right but for one piece, as the multipliers for division often are.
        for index in pieces.clone() {
            let mask = 0xffff << (16 * index);
            if let Some(op) = pattern(value & !mask | value.rotate_left(32) & mask) {
                return SmallVec::from_slice(&[op, moving(MOVK, value, index)]);
            }
        }
    }
    let (op, start) = if from_ones < from_zeros { (MOVN, u64::MAX) } else { (MOVZ, 0) };
    let mut rest = differing(start);
    let first = moving(op, value ^ start, rest.next().unwrap_or(0));
    std::iter::once(first).chain(rest.map(|index| moving(MOVK, value, index))).collect()
}

/// The eight bits of a float that has a sign, a small exponent and four bits of fraction.
fn small_float(bits: u64, double: bool) -> Option<u32> {
    let (fraction, repeated): (u32, u32) = if double { (48, 8) } else { (19, 5) };
    let exponent = bits >> (fraction + 6) & ((2 << repeated) - 1);
    let fits = bits.trailing_zeros() >= fraction && (exponent == 1 << repeated || exponent == (1 << repeated) - 1);
    let sign = (bits >> (fraction + 7 + repeated) & 1) as u32;
    fits.then_some(sign << 7 | (bits >> fraction) as u32 & 0x7f)
}

/// The one instruction that puts `bits` in both halves of a vector.
fn vector(bits: u64) -> Option<Op> {
    let op = |inverted: bool, mode: u32, byte: u32| {
        VECTOR_IMMEDIATE.with(u32::from(inverted) << 29 | mode << 12 | (byte >> 5) << 16 | (byte & 31) << 5)
    };
    let bytes = bits.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xff) {
        return Some(op(true, 14, bytes.iter().rev().fold(0, |mask, &byte| mask << 1 | u32::from(byte & 1))));
    }
    if bits.rotate_left(8) == bits {
        return Some(op(false, 14, bytes[0].into()));
    }
    if bits.rotate_left(32) != bits {
        return small_float(bits, true).map(|byte| op(true, 15, byte));
    }
    let (lane_mask, first_mode): (u32, u32) = if bits.rotate_left(16) == bits { (0xffff, 8) } else { (u32::MAX, 0) };
    for inverted in [false, true] {
        let lane = (if inverted { !bits } else { bits }) as u32 & lane_mask;
        let place = lane.trailing_zeros() / 8;
        if lane >> (8 * place) < 0x100 {
            return Some(op(inverted, first_mode + 2 * place, lane >> (8 * place)));
        }
    }
    small_float(bits & 0xffff_ffff, false).map(|byte| op(false, 15, byte))
}

/// The one instruction that puts `bits` in the low `width` bytes of a float register, twice if that is 16.
pub fn float(width: u8, bits: u64) -> Option<Op> {
    let scalar = || small_float(bits, width == 8).map(|byte| FMOV_IMMEDIATE.double(width == 8).with(byte << 13));
    match width {
        4 => scalar().or_else(|| vector((bits & 0xffff_ffff) * 0x1_0000_0001)),
        8 => scalar().or_else(|| vector(bits)),
        _ => vector(bits),
    }
}

/// A constant that takes one instruction in an integer register is as quick to move across as to load.
pub fn is_float_immediate(width: u8, bits: u64) -> bool {
    float(width, bits).is_some() || width < 16 && integer(bits, width == 8).len() == 1
}
