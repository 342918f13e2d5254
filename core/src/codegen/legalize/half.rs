//! Conversions between `half` and `float` in plain operations, where no runtime library can be relied on for them.

use super::Legalizer;
use super::casts::Extension;
use crate::ir::{FloatPredicate, Opcode, Predicate, Type, Value};

const SIGN: u32 = 1 << 31;
const EXPONENT: u32 = 0xff << 23;
const HALF_INFINITY: u32 = 0x7c00;
/// How many more bits a `float` has in its significand.
const EXTRA_BITS: u32 = 13;

/// The bits of the `float` that is two to this power.
const fn power(exponent: i32) -> u32 {
    ((127 + exponent) as u32) << 23
}

impl Legalizer<'_> {
    fn times(&mut self, value: Value, factor: u32) -> Value {
        let factor = self.number(Type::FLOAT, factor.into());
        self.binary(Opcode::FloatMultiply, value, factor)
    }

    pub(super) fn widen_half(&mut self, value: Value) -> Value {
        use Opcode::*;
        let bits = self.bits_of(value);
        let bits = self.resize(Extension::Sign, bits, Type::I32);
        let (sign, magnitude) = (self.binary_with(And, bits, SIGN), self.binary_with(And, bits, 0x7fffu16));
        let raised = self.binary_with(ShiftLeft, magnitude, EXTRA_BITS);
        let (normal, special) = (self.binary_with(Add, raised, power(-15)), self.binary_with(Or, raised, EXPONENT));
        let count = self.cast(SignedToFloat, magnitude, Type::FLOAT);
        let subnormal = self.times(count, power(-24));
        let subnormal = self.bits_of(subnormal);
        let is_finite = self.compare_with(Predicate::UnsignedLess, magnitude, HALF_INFINITY.into());
        let large = self.select(is_finite, normal, special);
        let is_subnormal = self.compare_with(Predicate::UnsignedLess, magnitude, 1 << 10);
        let unsigned = self.select(is_subnormal, subnormal, large);
        let signed = self.binary(Or, unsigned, sign);
        let wide = self.bitcast(signed, Type::FLOAT);
        // This makes a signalling NaN quiet.
        self.times(wide, power(0))
    }

    /// The processor does the rounding, in a sum with a number whose last bit is worth what the `half`'s will be.
    pub(super) fn narrow_to_half(&mut self, value: Value) -> Value {
        use Opcode::*;
        // What is too large for a `half` overflows here.
        let raised = self.times(value, power(112));
        let value = self.times(raised, power(-112));
        let bits = self.bits_of(value);
        let (sign, exponent) = (self.binary_with(And, bits, SIGN), self.binary_with(And, bits, EXPONENT));
        let exponent = self.binary_with(UnsignedMax, exponent, power(-14));
        let exponent = self.binary_with(UnsignedMin, exponent, power(15));
        let addend = self.binary_with(Add, exponent, EXTRA_BITS << 23);
        let addend = self.binary(Or, addend, sign);
        let addend_float = self.bitcast(addend, Type::FLOAT);
        let sum = self.binary(FloatAdd, value, addend_float);
        let sum = self.bits_of(sum);
        let significand = self.binary(Subtract, sum, addend);
        let exponent = self.binary_with(Subtract, exponent, power(-14));
        let exponent = self.binary_with(ShiftRightLogical, exponent, EXTRA_BITS);
        let number = self.binary(Add, exponent, significand);
        let number = self.binary_with(UnsignedMin, number, HALF_INFINITY);
        let nan = self.binary_with(ShiftRightLogical, bits, EXTRA_BITS);
        let nan = self.binary_with(And, nan, 0x7fffu16);
        let is_nan = self.float_compare(FloatPredicate::Unordered, value, value);
        let (magnitude, sign) = (self.select(is_nan, nan, number), self.binary_with(ShiftRightLogical, sign, 16u8));
        let signed = self.binary(Or, magnitude, sign);
        let narrow = self.resize(Extension::Any, signed, Type::I16);
        self.bitcast(narrow, Type::HALF)
    }
}
