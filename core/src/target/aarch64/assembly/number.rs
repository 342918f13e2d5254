//! The ways in which a number is held in a field.

use super::super::immediates;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// In units of this size; likewise the next three.
    Unsigned(u32),
    Signed(u32),
    /// Of a number below zero, for the opposite instruction.
    Negated(u32),
    /// The distance to a label.
    Relative(u32),
    /// The distance to a label's page, in bytes.
    Page,
    /// One piece of sixteen bits and its place, for a register of this many bits; likewise the next four.
    Wide(u32),
    InvertedWide(u32),
    /// A repeated run of ones.
    Mask(u32),
    InvertedMask(u32),
    /// A mask that is neither kind of wide number.
    MovedMask(u32),
    /// Each bit stands for a byte of zeros or of ones.
    Bytes,
    /// A shift to the left, as the two fields of a move of bits.
    Left,
    /// A shift to the right or a count of fraction bits, taken from the field's range.
    Right,
    /// The length of the bits to extract, which start at the number before it.
    Extracted,
    /// Where bits are inserted.
    Position,
    /// How many are inserted there.
    Inserted,
}

impl Number {
    pub fn named(name: &str, parameter: u32) -> Option<Number> {
        let unit = parameter.max(1);
        Some(match name {
            "u" => Number::Unsigned(unit),
            "s" => Number::Signed(unit),
            "minus" => Number::Negated(unit),
            "relative" => Number::Relative(unit),
            "page" => Number::Page,
            "wide" => Number::Wide(parameter),
            "invertedwide" => Number::InvertedWide(parameter),
            "mask" => Number::Mask(parameter),
            "invertedmask" => Number::InvertedMask(parameter),
            "movedmask" => Number::MovedMask(parameter),
            "bytes" => Number::Bytes,
            "left" => Number::Left,
            "right" => Number::Right,
            "extracted" => Number::Extracted,
            "position" => Number::Position,
            "inserted" => Number::Inserted,
            _ => return None,
        })
    }

    pub fn is_label(self) -> bool {
        matches!(self, Number::Relative(_) | Number::Page)
    }

    /// Whether it is encoded together with the number beside it.
    pub fn is_dependent(self) -> bool {
        matches!(self, Number::Extracted | Number::Position | Number::Inserted)
    }

    /// The lowest and highest value and the step, if the values are evenly spaced.
    pub fn range(self, width: u32, previous: i64) -> Option<(i64, i64, i64)> {
        let count = 1i64 << width;
        let scaled = |low: i64, high: i64, unit: u32| (low * i64::from(unit), high * i64::from(unit), unit.into());
        Some(match self {
            Number::Unsigned(unit) => scaled(0, count - 1, unit),
            Number::Signed(unit) | Number::Relative(unit) => scaled(-count / 2, count / 2 - 1, unit),
            Number::Negated(unit) => scaled(1 - count, -1, unit),
            Number::Page => scaled(-count / 2, count / 2 - 1, 4096),
            Number::Left => (0, (1 << (width / 2)) - 1, 1),
            Number::Right => (1, count, 1),
            Number::Position => (0, count - 1, 1),
            Number::Extracted | Number::Inserted => (1, count - previous, 1),
            _ => return None,
        })
    }

    /// The `width` bits that hold `value`. `previous` is the operand before it.
    pub fn encode(self, width: u32, value: i64, previous: i64) -> Option<u32> {
        let Some((lowest, highest, step)) = self.range(width, previous) else { return self.encode_pattern(value) };
        if !(lowest..=highest).contains(&value) || value % step != 0 {
            return None;
        }
        let bits = match self {
            Number::Negated(_) | Number::Right | Number::Position => -value / step,
            Number::Left => (-value & highest) << (width / 2) | (highest - value),
            Number::Extracted => previous + value - 1,
            Number::Inserted => value - 1,
            _ => value / step,
        };
        Some((bits & ((1 << width) - 1)) as u32)
    }

    fn encode_pattern(self, value: i64) -> Option<u32> {
        // A 32-bit number may be written with either sign.
        let cut = |size: u32| match size {
            64 => Some(value as u64),
            _ => matches!(value >> 32, 0 | -1).then_some(u64::from(value as u32)),
        };
        match self {
            Number::Wide(size) => {
                let value = cut(size)?;
                let place = value.trailing_zeros() % 64 / 16;
                u16::try_from(value >> (16 * place)).ok().map(|piece| place << 16 | u32::from(piece))
            }
            Number::InvertedWide(size) => Number::Wide(size).encode_pattern(!value),
            Number::Mask(size) | Number::MovedMask(size) => {
                immediates::logical(cut(size)?, size == 64).map(|bits| bits >> 10)
            }
            Number::InvertedMask(size) => Number::Mask(size).encode_pattern(!value),
            _ => value
                .to_be_bytes()
                .iter()
                .try_fold(0, |bits, &byte| matches!(byte, 0 | 0xff).then_some(bits << 1 | u32::from(byte & 1))),
        }
    }

    /// The value, if `mov` and the other readers of it would choose these very bits.
    pub fn decode(self, width: u32, field: u32, previous: i64) -> Option<i64> {
        let (bits, count) = (i64::from(field), 1i64 << width);
        let signed = if 2 * bits >= count { bits - count } else { bits };
        let cut = |value: i64, size: u32| if size == 64 { value } else { value & 0xffff_ffff };
        let wide = (bits & 0xffff) << (bits >> 16 << 4 & 63);
        let value = match self {
            Number::Unsigned(unit) => bits * i64::from(unit),
            Number::Signed(unit) | Number::Relative(unit) => signed * i64::from(unit),
            Number::Negated(unit) => -bits * i64::from(unit),
            Number::Page => signed << 12,
            Number::Wide(_) => wide,
            Number::InvertedWide(_) => !wide,
            Number::Mask(size) | Number::MovedMask(size) => cut(mask(field)?, size),
            Number::InvertedMask(size) => cut(!mask(field)?, size),
            Number::Bytes => (0..8).map(|byte| (bits >> byte & 1) * 0xff).rev().fold(0, |sum, byte| sum << 8 | byte),
            Number::Left => !bits & ((1 << (width / 2)) - 1),
            Number::Right => count - bits,
            Number::Extracted => bits - previous + 1,
            Number::Position => -bits & (count - 1),
            Number::Inserted => bits + 1,
        };
        let takes = |earlier: Number| earlier.encode_pattern(value).is_some();
        let is_shadowed = match self {
            Number::InvertedWide(size) => takes(Number::Wide(size)),
            Number::MovedMask(size) => takes(Number::Wide(size)) || takes(Number::InvertedWide(size)),
            _ => false,
        };
        (!is_shadowed && self.encode(width, value, previous) == Some(field)).then_some(value)
    }
}

/// The 64 bits that `N`, `immr` and `imms` describe.
fn mask(field: u32) -> Option<i64> {
    let size = 1 << (field >> 12 << 6 | !field & 63).checked_ilog2()?;
    let run = u64::MAX >> (63 - (field & (size - 1)));
    Some(run.wrapping_mul(u64::MAX / (u64::MAX >> (64 - size))).rotate_right(field >> 6 & 63) as i64)
}

/// The float that eight bits stand for: a sign, three of exponent and four of fraction.
pub fn small_float(bits: u32) -> f64 {
    let size = f64::from(16 + (bits & 15)) / 128.0 * f64::from(1 << (bits >> 4 & 7 ^ 4));
    if bits >> 7 == 0 { size } else { -size }
}
