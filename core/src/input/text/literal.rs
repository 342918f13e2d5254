//! Numbers, and the brackets around aggregate constants: what initializers and operands have in common.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::lexer::{Lexer, is_name_byte};
use super::parser::Parser;
use super::scan::window;
use crate::error::{Error, Result};
use crate::ir::{Kind, Shape, Type};

/// A number of any width, least significant word first.
pub type Words = SmallVec<[u64; 2]>;

impl Lexer<'_> {
    /// A decimal integer, modulo 2^64 as in LLVM.
    #[inline(always)]
    pub(super) fn integer(&mut self) -> Option<u64> {
        let negative = self.peek() == b'-';
        let start = self.at + usize::from(negative);
        let (value, end) = self.digits(start);
        if end == start || is_name_byte(self.byte(end)) {
            return None;
        }
        self.seek(end);
        Some(if negative { value.wrapping_neg() } else { value })
    }

    /// The integer right behind `phrase`. If both are not here, nothing is read.
    #[inline(always)]
    pub(super) fn integer_after<const N: usize>(&mut self, phrase: &[u8; N]) -> Option<u64> {
        let start = self.at;
        self.at += N;
        let number = (window(self.text, start) == *phrase).then(|| self.integer()).flatten();
        if number.is_none() {
            self.at = start;
        }
        number
    }

    fn wide_integer(&mut self, bits: u32) -> Option<Words> {
        let word = self.peek_word();
        let (digits, radix) = match word {
            [b'u', b'0', b'x', digits @ ..] => (digits, 16),
            _ => (word.strip_prefix(b"-").unwrap_or(word), 10),
        };
        let mut words: Words = smallvec![0; bits.div_ceil(64) as usize];
        for &digit in digits {
            let mut carry = u128::from(char::from(digit).to_digit(radix)?);
            for word in &mut words {
                carry += u128::from(*word) * u128::from(radix);
                (*word, carry) = (carry as u64, carry >> 64);
            }
        }
        digits.first()?;
        if word[0] == b'-' {
            let mut carry = true;
            words.iter_mut().for_each(|word| (*word, carry) = (!*word).overflowing_add(carry.into()));
        }
        *words.last_mut()? &= u64::MAX >> (bits.wrapping_neg() % 64);
        self.advance(word.len());
        Some(words)
    }

    fn float(&mut self, ty: Type) -> Option<Words> {
        let rest = &self.text[self.at..];
        let length = rest.iter().take_while(|&&byte| is_name_byte(byte) || byte == b'+').count();
        let word = std::str::from_utf8(&rest[..length]).ok()?;
        let hex = |prefix: &str, digits: usize| {
            let text = word.strip_prefix(prefix).filter(|text| text.len() <= digits)?;
            u128::from_str_radix(text, 16).ok()
        };
        let double = || match word.contains('.') {
            true => word.parse().ok().map(f64::to_bits),
            false => hex("0x", 16).map(|bits| bits as u64),
        };
        let bits: u128 = match ty.kind() {
            Kind::Double => double()?.into(),
            Kind::Float => narrow_exactly(double()?, 8, 23)?,
            Kind::Half => hex("0xH", 4).or_else(|| narrow_exactly(double()?, 5, 10))?,
            Kind::BFloat => hex("0xR", 4).or_else(|| narrow_exactly(double()?, 8, 7))?,
            Kind::X87 => hex("0xK", 20).filter(|_| length == 23)?,
            // LLVM writes the low half first.
            _ => hex("0xL", 32).filter(|_| length == 35)?.rotate_left(64),
        };
        self.advance(length);
        Some(Words::from_slice(&[bits as u64, (bits >> 64) as u64][..ty.bits().div_ceil(64) as usize]))
    }

    /// A number, `true`, `false`, `null` or `zeroinitializer` of a scalar type, if one is here.
    pub(crate) fn scalar_literal(&mut self, ty: Type) -> Option<Words> {
        match ty {
            _ if ty.is_aggregate() || ty.is_vector() => None,
            _ if self.eat_word("zeroinitializer") => Some(smallvec![0; ty.bits().div_ceil(64) as usize]),
            Type::POINTER | Type::REFERENCE => self.eat_word("null").then(|| smallvec![0]),
            Type::I1 if self.eat_word("true") => Some(smallvec![1]),
            Type::I1 if self.eat_word("false") => Some(smallvec![0]),
            _ if ty.is_float() => self.float(ty),
            _ => self.wide_integer(ty.bits()),
        }
    }

    pub(super) fn eat_undefined(&mut self) -> bool {
        self.eat_word("undef") || self.eat_word("poison")
    }
}

/// The bits of a double in a narrower format, if it has exactly that value.
fn narrow_exactly(double: u64, exponent_bits: u32, fraction_bits: u32) -> Option<u128> {
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i64, double & ((1 << 52) - 1));
    let highest: i64 = (1 << exponent_bits) - 1;
    let (exponent, significand, extra_shift) = match exponent - 1023 + highest / 2 {
        _ if exponent == 0x7ff => (highest, fraction, 0),
        _ if exponent == 0 && fraction == 0 => (0, 0, 0),
        rebiased if rebiased >= highest => return None,
        rebiased @ ..=0 => (0, fraction | 1 << 52, (1 - rebiased) as u32),
        rebiased => (rebiased, fraction, 0),
    };
    let shift = 52 - fraction_bits + extra_shift;
    let high = double >> 63 << exponent_bits | exponent as u64;
    (significand.trailing_zeros() >= shift).then(|| (high << fraction_bits | significand >> shift).into())
}

impl<'a> Parser<'a> {
    #[cold]
    pub(super) fn expected_value(&self, ty: Type) -> Error {
        self.expected(&format!("a value of type {}", self.types.name(ty)))
    }

    fn brackets(&self, ty: Type) -> (&'static [u8], &'static [u8]) {
        match ty.is_aggregate().then(|| &self.types.aggregate(ty).shape) {
            None => (b"<", b">"),
            Some(Shape::Array { .. }) => (b"[", b"]"),
            Some(Shape::Struct { packed: false, .. }) => (b"{", b"}"),
            Some(Shape::Struct { packed: true, .. }) => (b"<{", b"}>"),
        }
    }

    /// Opens a list of the members of `ty`, if one is here, and returns how many it must have.
    pub(super) fn open_members(&mut self, ty: Type) -> Result<Option<u64>> {
        let (open, _) = self.brackets(ty);
        if !(ty.is_aggregate() || ty.is_vector()) || self.peek() != open[0] {
            return Ok(None);
        }
        self.descend(1)?;
        open.iter().try_for_each(|&bracket| self.expect(bracket))?;
        Ok(Some(if ty.is_vector() { ty.lanes().into() } else { self.types.aggregate(ty).members() }))
    }

    /// Reads up to a member's value. Returns its type and, in an aggregate, its offset.
    #[inline]
    pub(super) fn next_member(&mut self, ty: Type, index: u64) -> Result<(Type, u64)> {
        if matches!(self.peek(), b']' | b'}' | b'>') {
            return Err(self.error(format!("this constant has too few members for {}", self.types.name(ty))));
        }
        if index > 0 {
            self.expect(b',')?;
        }
        let member = self.types.member(ty, index).unwrap_or((ty.lane(), 0));
        self.expect_type(member.0)?;
        Ok(member)
    }

    pub(super) fn close_members(&mut self, ty: Type) -> Result<()> {
        if self.peek() == b',' {
            return Err(self.error(format!("this constant has too many members for {}", self.types.name(ty))));
        }
        self.depth -= 1;
        self.brackets(ty).1.iter().try_for_each(|&bracket| self.expect(bracket))
    }

    /// Reads `c"…"`, if it is here.
    pub(super) fn byte_string(&mut self, ty: Type) -> Result<Option<Cow<'a, [u8]>>> {
        let position = self.position();
        if !self.eat_word("c") {
            return Ok(None);
        }
        let bytes = self.string()?;
        let shape = Shape::Array { element: Type::I8, length: bytes.len() as u64 };
        if !ty.is_aggregate() || self.types.aggregate(ty).shape != shape {
            return Err(self.mismatch(position, self.types.intern(shape)?, ty));
        }
        Ok(Some(bytes))
    }

    /// Opens `splat (T`, if it is here. The caller reads the lane and the closing parenthesis.
    pub(super) fn open_splat(&mut self, ty: Type) -> Result<bool> {
        if !ty.is_vector() || !self.eat_word("splat") {
            return Ok(false);
        }
        self.expect(b'(')?;
        self.expect_type(ty.lane()).map(|()| true)
    }

    /// Passes the flags of a `getelementptr`, and returns whether the first is `inbounds`.
    #[inline]
    pub(super) fn address_flags(&mut self) -> Result<bool> {
        let is_in_bounds = self.eat_word("inbounds");
        while matches!(self.peek(), b'n' | b'i') && !self.peek_second().is_ascii_digit() {
            if self.eat_word("inrange") {
                // Before LLVM 19 it stood alone, before an index.
                self.skip_optional_parentheses()?;
            } else if !(self.eat_word("nuw") || self.eat_word("nusw") || self.eat_word("inbounds")) {
                break;
            }
        }
        Ok(is_in_bounds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrows_only_exact_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in (0..10_000).map(|_| random.u32(..) >> random.u32(..24)).chain([0, 1 << 31, 0x7f80_0000]) {
            if !f32::from_bits(bits).is_nan() {
                assert_eq!(narrow_exactly(f64::from(f32::from_bits(bits)).to_bits(), 8, 23), Some(bits.into()));
            }
        }
        assert_eq!(narrow_exactly(0x7ff4_0000_0000_0000, 8, 23), Some(0x7fa0_0000));
        assert_eq!(narrow_exactly((-2.0f64).to_bits(), 5, 10), Some(0xc000));
        for inexact in [0.1, 1e39, 1e-46, 5e-324] {
            assert_eq!(narrow_exactly(f64::to_bits(inexact), 8, 23), None);
        }
    }
}
