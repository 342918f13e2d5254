//! Conversions among floats, and between floats and integers, that are not one instruction.

use super::Legalizer;
use super::casts::Extension;
use super::float::{Format, mode};
use crate::ir::{FloatPredicate, MathFunction, Opcode, Predicate, Type, Value};

/// The narrowest of `i32`, `i64` and `i128` whose signed conversion serves `ty`, else `None`.
fn signed_carrier(is_signed: bool, ty: Type, float: Type) -> Option<Type> {
    let needed = ty.bits() + u32::from(!is_signed);
    let bits = needed.next_power_of_two().max(if float == Type::X87 { 64 } else { 32 });
    // An unsigned `i64` has a shorter way than through `i128`.
    (bits <= 64 || bits == 128 && ty.bits() > 64).then(|| Type::integer(bits))
}

impl Legalizer<'_> {
    pub(super) fn convert_float(&mut self, value: Value, to: Type) -> Value {
        use Opcode::*;
        let (from, has_routines) = (self.type_of(value), self.context.platform().runtime_converts_half);
        match (from, to) {
            (Type::BFLOAT, Type::FLOAT) => {
                let bits = self.bits_of(value);
                let wide = self.resize(Extension::Any, bits, Type::I32);
                let raised = self.binary_with(ShiftLeft, wide, 16u8);
                self.bitcast(raised, to)
            }
            (Type::HALF | Type::BFLOAT, _) if to != Type::FLOAT => {
                let single = self.at_least_float(value);
                self.cast(FloatExtend, single, to)
            }
            (_, Type::BFLOAT) => self.round_to_bfloat(value),
            (Type::HALF, _) if !has_routines => self.widen_half(value),
            (Type::FLOAT, Type::HALF) if !has_routines => self.narrow_to_half(value),
            (_, Type::HALF) if !has_routines => {
                let (_, bits) = self.round_to_odd_float(value);
                let single = self.bitcast(bits, Type::FLOAT);
                self.cast(FloatTruncate, single, to)
            }
            _ => {
                let verb = if from.bits() < to.bits() { "extend" } else { "trunc" };
                self.call(&format!("__{verb}{}{}2", mode(from), mode(to)), to, &[value])
            }
        }
    }

    /// The nearest `float`, and the bits of one from which a narrower type can be rounded.
    fn round_to_odd_float(&mut self, value: Value) -> (Value, Value) {
        use Opcode::*;
        let from = self.type_of(value);
        let single = if from == Type::FLOAT { value } else { self.cast(FloatTruncate, value, Type::FLOAT) };
        let mut bits = self.bits_of(single);
        if from != Type::FLOAT {
            // Rounding twice is exact if the first step goes toward zero and marks a loss in the lowest bit.
            let back = self.cast(FloatExtend, single, from);
            let [rounded, exact] = [back, value].map(|value| self.unary(FloatAbsolute, value));
            let [went_up, is_inexact] = [FloatPredicate::OrderedGreater, FloatPredicate::OrderedNotEqual].map(|test| {
                let holds = self.float_compare(test, rounded, exact);
                self.resize(Extension::Zero, holds, Type::I32)
            });
            bits = self.binary(Subtract, bits, went_up);
            bits = self.binary(Or, bits, is_inexact);
        }
        (single, bits)
    }

    fn round_to_bfloat(&mut self, value: Value) -> Value {
        use Opcode::*;
        let (single, bits) = self.round_to_odd_float(value);
        let kept = self.binary_with(ShiftRightLogical, bits, 16u8);
        let is_odd = self.binary_with(And, kept, 1u8);
        let bias = self.binary_with(Add, is_odd, 0x7fffu16);
        let (rounded, quiet) = (self.binary(Add, bits, bias), self.binary_with(Or, bits, 1u32 << 22));
        let is_nan = self.float_compare(FloatPredicate::Unordered, single, single);
        let chosen = self.select(is_nan, quiet, rounded);
        let high = self.binary_with(ShiftRightLogical, chosen, 16u8);
        let high = self.resize(Extension::Any, high, Type::I16);
        self.bitcast(high, Type::BFLOAT)
    }

    fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        self.number(ty, Format::of(ty).power_of_two(exponent))
    }

    /// A conversion by way of a wider type would not raise `invalid` for all that is out of this one's range.
    pub(super) fn strict_float_to_integer(&mut self, is_signed: bool, value: Value, to: Type) -> Value {
        use FloatPredicate::*;
        let value = self.at_least_float(value);
        let (from, magnitude) = (self.type_of(value), to.bits() - u32::from(is_signed));
        let format = Format::of(from);
        let (test, below) = match format.power_of_two_plus_one(magnitude) {
            _ if !is_signed => (OrderedGreater, format.power_of_two(0)),
            Some(exact) => (OrderedGreater, exact),
            None => (OrderedGreaterEqual, format.power_of_two(magnitude)),
        };
        let (lower, upper) = (self.number(from, below | 1 << (from.bits() - 1)), self.power_of_two(from, magnitude));
        let [is_above, is_below] =
            [(test, lower), (OrderedLess, upper)].map(|(test, bound)| self.float_compare(test, value, bound));
        let fits = self.binary(Opcode::And, is_above, is_below);
        let (harmless, infinite) = (self.number(Type::FLOAT, 0), self.power_of_two(Type::FLOAT, u32::MAX));
        let signal = self.select(fits, harmless, infinite);
        self.cast(Opcode::FloatToSigned, signal, Type::I32);
        let zero = self.number(from, 0);
        let safe = self.select(fits, value, zero);
        let (converted, indefinite) = (self.float_to_integer(is_signed, safe, to), self.signed_minimum(to));
        self.select(fits, converted, indefinite)
    }

    pub(super) fn float_to_integer(&mut self, is_signed: bool, value: Value, to: Type) -> Value {
        use Opcode::*;
        let from = self.type_of(value);
        if from.bits() == 16 {
            let single = self.at_least_float(value);
            return self.cast(if is_signed { FloatToSigned } else { FloatToUnsigned }, single, to);
        }
        if let Some(carrier) = signed_carrier(is_signed, to, from).filter(|&carrier| carrier != to) {
            let wide = self.cast(FloatToSigned, value, carrier);
            return self.resize(Extension::Any, wide, to);
        }
        if to.bits() > 128 {
            // Scales the value into an `i128`, which holds every significand, and shifts it back.
            let [_, exponent] = self.math_pair(MathFunction::Frexp, value);
            let excess = self.binary_with(Subtract, exponent, 120u8);
            let excess = self.binary_with(SignedMax, excess, 0u8);
            let downward = self.negate(excess);
            let scaled = self.call_libm("ldexp", from, &[value, downward]);
            let narrow = self.cast(FloatToSigned, scaled, Type::I128);
            let (wide, excess) = (self.resize(Extension::Sign, narrow, to), self.resize(Extension::Zero, excess, to));
            return self.binary(ShiftLeft, wide, excess);
        }
        if to == Type::I128 || from == Type::QUAD {
            let sign = if is_signed { "" } else { "uns" };
            return self.call(&format!("__fix{sign}{}{}", mode(from), mode(to)), to, &[value]);
        }
        // An unsigned `i64`: the top bit is taken off before the signed conversion and put back after it.
        let (limit, zero) = (self.power_of_two(from, 63), self.number(from, 0));
        let is_large = self.float_compare(FloatPredicate::OrderedGreaterEqual, value, limit);
        let taken = self.select(is_large, limit, zero);
        let rest = self.binary(FloatSubtract, value, taken);
        let (low, top) = (self.cast(FloatToSigned, rest, to), self.resize(Extension::Zero, is_large, to));
        let top = self.binary_with(ShiftLeft, top, 63u8);
        self.binary(Xor, low, top)
    }

    pub(super) fn integer_to_float(&mut self, is_signed: bool, value: Value, to: Type) -> Value {
        use Opcode::*;
        let from = self.type_of(value);
        if to.bits() == 16 {
            // Whatever `float` has to round is too large for a `half` anyway.
            let exact = match from.bits() {
                bits if to == Type::HALF || bits <= 24 => Type::FLOAT,
                ..=53 => Type::DOUBLE,
                _ => Type::QUAD,
            };
            let wide = self.cast(if is_signed { SignedToFloat } else { UnsignedToFloat }, value, exact);
            return self.cast(FloatTruncate, wide, to);
        }
        if let Some(carrier) = signed_carrier(is_signed, from, to).filter(|carrier| carrier.bits() != from.bits()) {
            let wide = self.resize(Extension::signed_if(is_signed), value, carrier);
            return self.cast(SignedToFloat, wide, to);
        }
        if from.bits() > 128 {
            return self.huge_integer_to_float(is_signed, value, to);
        }
        if from == Type::I128 || to == Type::QUAD {
            let sign = if is_signed { "" } else { "un" };
            return self.call(&format!("__float{sign}{}{}", mode(from), mode(to)), to, &[value]);
        }
        // An unsigned `i64`.
        let is_large = self.compare_with(Predicate::SignedLess, value, 0);
        let zero = self.number(to, 0);
        let (converted, missing) = if to == Type::X87 {
            (self.cast(SignedToFloat, value, to), self.power_of_two(to, 64))
        } else {
            // Half of it, with the lost bit kept so that it rounds the same way.
            let (half, lost) = (self.binary_with(ShiftRightLogical, value, 1u8), self.binary_with(And, value, 1u8));
            let half = self.binary(Or, half, lost);
            let small = self.select(is_large, half, value);
            let converted = self.cast(SignedToFloat, small, to);
            (converted, converted)
        };
        let missing = self.select(is_large, missing, zero);
        self.binary(FloatAdd, converted, missing)
    }

    /// Converts the top 128 bits, with any lost ones marked in the lowest, and scales the result.
    fn huge_integer_to_float(&mut self, is_signed: bool, value: Value, to: Type) -> Value {
        use Opcode::*;
        let from = self.type_of(value);
        let magnitude = if is_signed { self.unary(Absolute, value) } else { value };
        let zeros = self.unary(CountLeadingZeros, magnitude);
        let (most, zeros) =
            (self.number(Type::I32, (from.bits() - 128).into()), self.resize(Extension::Any, zeros, Type::I32));
        let excess = self.binary(UnsignedSubtractSaturating, most, zeros);
        let amount = self.resize(Extension::Zero, excess, from);
        let top = self.binary(ShiftRightLogical, magnitude, amount);
        let restored = self.binary(ShiftLeft, top, amount);
        let is_inexact = self.compare(Predicate::NotEqual, restored, magnitude);
        let [top, mark] = [top, is_inexact].map(|value| self.resize(Extension::Zero, value, Type::I128));
        let marked = self.binary(Or, top, mark);
        let converted = self.cast(UnsignedToFloat, marked, to);
        let scaled = self.call_libm("ldexp", to, &[converted, excess]);
        if !is_signed {
            return scaled;
        }
        let (is_negative, negated) =
            (self.compare_with(Predicate::SignedLess, value, 0), self.unary(FloatNegate, scaled));
        self.select(is_negative, negated, scaled)
    }

    pub(super) fn saturating_conversion(&mut self, is_signed: bool, value: Value, to: Type) -> Value {
        use FloatPredicate::*;
        let value = self.at_least_float(value);
        let from = self.type_of(value);
        let limit = Format::of(from).power_of_two(to.bits() - u32::from(is_signed));
        let zero = self.number(to, 0);
        let (opcode, lower_limit, minimum, maximum) = match is_signed {
            true => (
                Opcode::FloatToSigned,
                limit | 1 << (from.bits() - 1),
                self.signed_minimum(to),
                self.signed_maximum(to),
            ),
            false => (Opcode::FloatToUnsigned, 0, zero, self.ones(to)),
        };
        let (upper, lower) = (self.number(from, limit), self.number(from, lower_limit));
        let mut result = self.cast(opcode, value, to);
        let tests =
            [(OrderedGreaterEqual, upper, maximum), (UnorderedLessEqual, lower, minimum), (Unordered, value, zero)];
        for &(predicate, bound, answer) in &tests[..2 + usize::from(is_signed)] {
            let holds = self.float_compare(predicate, value, bound);
            result = self.select(holds, answer, result);
        }
        result
    }
}
