//! Float arithmetic that the target lacks: 16-bit floats go through `float`, and `fp128` through libgcc.

use super::{Legalizer, Values};
use crate::codegen::parts::integers;
use crate::ir::{FloatPredicate, Instruction, Kind, Opcode, Predicate, Type, Value};

/// Where the fields of a float lie.
#[derive(Clone, Copy)]
pub struct Format {
    /// The bits below the exponent.
    significand: u32,
    bias: u32,
    /// `x86_fp80` stores the leading one that the others imply.
    leading_one: u128,
}

impl Format {
    pub fn of(ty: Type) -> Format {
        let (significand, bias) = match ty.kind() {
            Kind::Half => (10, 15),
            Kind::BFloat => (7, 127),
            Kind::Float => (23, 127),
            Kind::Double => (52, 1023),
            Kind::X87 => (64, 16383),
            _ => (112, 16383),
        };
        Format { significand, bias, leading_one: if ty.kind() == Kind::X87 { 1 << 63 } else { 0 } }
    }

    /// The bits of two to the `exponent`, or of infinity if that is too large.
    pub fn power_of_two(self, exponent: u32) -> u128 {
        u128::from(self.bias + exponent.min(self.bias + 1)) << self.significand | self.leading_one
    }

    /// The bits of one more than that, if it is exact.
    pub(super) fn power_of_two_plus_one(self, exponent: u32) -> Option<u128> {
        let fraction = self.significand - u32::from(self.leading_one != 0);
        match exponent {
            0 => Some(self.power_of_two(1)),
            _ => Some(self.power_of_two(exponent) | 1 << fraction.checked_sub(exponent)?),
        }
    }

    fn infinity(self) -> u128 {
        self.power_of_two(u32::MAX)
    }

    fn smallest_normal(self) -> u128 {
        1 << self.significand | self.leading_one
    }

    fn smallest_quiet_nan(self) -> u128 {
        self.infinity() | 1 << (self.significand - 1 - u32::from(self.leading_one != 0))
    }
}

/// The two letters by which libgcc names a type.
pub fn mode(ty: Type) -> &'static str {
    match ty {
        Type::HALF => "hf",
        Type::FLOAT => "sf",
        Type::DOUBLE => "df",
        Type::X87 => "xf",
        Type::QUAD => "tf",
        Type::I32 => "si",
        Type::I128 => "ti",
        _ => "di",
    }
}

impl Legalizer<'_> {
    pub fn lower_float(&mut self, instruction: Instruction) -> Value {
        use Opcode::*;
        let [left, right, addend] = instruction.triple();
        let name = match instruction.opcode {
            FloatNegate | FloatAbsolute | CopySign => return self.change_sign(instruction),
            FloatClass => return self.float_class(left, instruction.float_classes()),
            FloatCompare if matches!(instruction.float_predicate(), FloatPredicate::False | FloatPredicate::True) => {
                return self.number(Type::I1, instruction.detail.into());
            }
            MultiplyAdd => return self.multiply_then_add(left, right, addend),
            _ if self.type_of(left).bits() == 16 => return self.through_float(instruction),
            FloatCompare if !self.strict.is_empty() => return self.compare_quads_strictly(instruction),
            FloatCompare => return self.compare_quads(instruction.float_predicate(), left, right),
            SquareRoot => return self.call_libm("sqrt", instruction.ty, &[left]),
            FloatAdd => "__addtf3",
            FloatSubtract => "__subtf3",
            FloatMultiply => "__multf3",
            FloatDivide => "__divtf3",
            _ => return self.unsupported(&instruction),
        };
        self.call(name, Type::QUAD, &[left, right])
    }

    /// clang writes `c - a * b` and `a * b - c` with a negated operand.
    fn multiply_then_add(&mut self, left: Value, right: Value, addend: Value) -> Value {
        use Opcode::*;
        let negated = |value: Value| Some(self.function()[value]).filter(|it| it.opcode == FloatNegate);
        let (factors, minuend, subtrahend) = match [left, right, addend].map(|it| negated(it).map(|it| it.operand())) {
            [Some(left), _, _] => ([left, right], Some(addend), None),
            [_, Some(right), _] => ([left, right], Some(addend), None),
            [_, _, subtrahend] => ([left, right], None, subtrahend),
        };
        let product = self.binary(FloatMultiply, factors[0], factors[1]);
        match (minuend, subtrahend) {
            (None, None) => self.binary(FloatAdd, product, addend),
            _ => self.binary(FloatSubtract, minuend.unwrap_or(product), subtrahend.unwrap_or(product)),
        }
    }

    /// Does an operation on 16-bit floats in `float`, which is precise enough that rounding twice does no harm.
    pub fn through_float(&mut self, instruction: Instruction) -> Value {
        if let Some(result) = self.half_operation(&instruction) {
            return result;
        }
        let operands: Values =
            self.operands(&instruction).into_iter().map(|value| self.at_least_float(value)).collect();
        if !instruction.ty.is_float() {
            return self.emit_like(&instruction, instruction.ty, &operands);
        }
        let result = self.emit_like(&instruction, Type::FLOAT, &operands);
        self.cast(Opcode::FloatTruncate, result, instruction.ty)
    }

    pub fn at_least_float(&mut self, value: Value) -> Value {
        match self.type_of(value) {
            Type::HALF | Type::BFLOAT => self.cast(Opcode::FloatExtend, value, Type::FLOAT),
            _ => value,
        }
    }

    pub fn change_sign(&mut self, instruction: Instruction) -> Value {
        use Opcode::*;
        let ty = instruction.ty;
        // An `fp128` stays in its vector register.
        let carrier = if ty == Type::QUAD { integers(64) } else { ty.with_lane(Type::integer(ty.bits())) };
        let [sign, magnitude] = if ty == Type::QUAD {
            [[0, 1 << 63], [u64::MAX, u64::MAX >> 1]].map(|words: [u64; 2]| {
                let lanes = words.map(|word| self.cursor.constant(Type::I64, word));
                self.composite(carrier, &lanes)
            })
        } else {
            [self.signed_minimum(carrier), self.signed_maximum(carrier)]
        };
        let bits = self.bitcast(instruction.operand(), carrier);
        let mut result = match instruction.opcode {
            FloatNegate => self.binary(Xor, bits, sign),
            _ => self.binary(And, bits, magnitude),
        };
        if instruction.opcode == CopySign {
            let source = self.bitcast(instruction.right(), carrier);
            let copied = self.binary(And, source, sign);
            result = self.binary(Or, result, copied);
        }
        self.bitcast(result, ty)
    }

    /// libgcc's tests of order raise `invalid` for any NaN, and its tests of equality only for a signaling one.
    fn compare_quads_strictly(&mut self, comparison: Instruction) -> Value {
        let ([left, right], predicate) = (comparison.pair(), comparison.float_predicate());
        if comparison.is_signaling() {
            self.compare_quads(FloatPredicate::OrderedLess, left, right);
            return self.compare_quads(predicate, left, right);
        }
        let (is_ordered, zero) = (self.compare_quads(FloatPredicate::Ordered, left, right), self.number(Type::QUAD, 0));
        let [left, right] = [left, right].map(|operand| self.select(is_ordered, operand, zero));
        let holds = self.compare_quads(predicate, left, right);
        let accepts_nan = self.number(Type::I1, (predicate >= FloatPredicate::Unordered).into());
        self.select(is_ordered, holds, accepts_nan)
    }

    /// `fma` of 16-bit floats, rounded once. The product is exact in `double`.
    pub(super) fn fuse_through_double(&mut self, instruction: Instruction) -> Value {
        use Opcode::*;
        let [left, right, addend] = instruction.triple().map(|operand| self.cast(FloatExtend, operand, Type::DOUBLE));
        let product = self.binary(FloatMultiply, left, right);
        let mut sum = self.binary(FloatAdd, product, addend);
        // A sum of halves is inexact only where it overflows, or is too close to the addend to be a tie.
        if instruction.ty == Type::BFLOAT {
            sum = self.round_sum_to_odd([product, addend], sum);
        }
        self.cast(FloatTruncate, sum, instruction.ty)
    }

    /// Moves an inexact sum with an even last bit one step towards the exact one, so that no later rounding meets a tie.
    fn round_sum_to_odd(&mut self, terms: [Value; 2], sum: Value) -> Value {
        use Opcode::*;
        const FINITE: u32 = 0x1f8;
        let (is_finite, zero) = (self.float_class(sum, FINITE), self.number(Type::DOUBLE, 0));
        let [first, second, total] = [terms[0], terms[1], sum].map(|value| self.select(is_finite, value, zero));
        // Knuth's two-sum.
        let second_part = self.binary(FloatSubtract, total, first);
        let first_part = self.binary(FloatSubtract, total, second_part);
        let lost =
            [(first, first_part), (second, second_part)].map(|(term, part)| self.binary(FloatSubtract, term, part));
        let error = self.binary(FloatAdd, lost[0], lost[1]);
        let is_inexact = self.float_compare(FloatPredicate::OrderedNotEqual, error, zero);
        let [bits, error_bits] = [sum, error].map(|value| self.bits_of(value));
        let signs = self.binary(Xor, bits, error_bits);
        let toward_zero = self.sign_of(signs);
        let truncated = self.binary(Add, bits, toward_zero);
        let odd = self.binary_with(Or, truncated, 1u8);
        let chosen = self.select(is_inexact, odd, bits);
        self.bitcast(chosen, Type::DOUBLE)
    }

    fn compare_quads(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        use FloatPredicate::*;
        let (name, test) = match predicate {
            OrderedEqual => ("__eqtf2", Predicate::Equal),
            OrderedGreater => ("__gttf2", Predicate::SignedGreater),
            OrderedGreaterEqual => ("__getf2", Predicate::SignedGreaterEqual),
            OrderedLess => ("__lttf2", Predicate::SignedLess),
            OrderedLessEqual => ("__letf2", Predicate::SignedLessEqual),
            Ordered => ("__unordtf2", Predicate::Equal),
            OrderedNotEqual => {
                let [ordered, differ] = [Ordered, UnorderedNotEqual].map(|test| self.compare_quads(test, left, right));
                return self.binary(Opcode::And, ordered, differ);
            }
            _ => {
                let inverse = self.compare_quads(predicate.inverse(), left, right);
                return self.not(inverse);
            }
        };
        let order = self.call(name, Type::I32, &[left, right]);
        self.compare_with(test, order, 0)
    }

    /// `llvm.is.fpclass`. Each class is a range of the bits, read as an integer, so neighbours make one test.
    pub fn float_class(&mut self, value: Value, classes: u32) -> Value {
        let format = Format::of(self.type_of(value));
        let bits = self.bits_of(value);
        let ty = self.type_of(bits);
        let sign: u128 = 1 << (ty.bits() - 1);
        let (infinity, quiet) = (format.infinity(), format.smallest_quiet_nan());
        let starts = [0, 1, format.smallest_normal(), infinity, infinity + 1, quiet, sign];
        // The mask's bits for zero, subnormal, normal, infinite, signaling and quiet.
        let [positive, negative] =
            [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]].map(|bits| bits.map(|bit| classes >> bit & 1));
        let sides = [(positive, 0), (negative, sign)];
        let (bits, sides) = match positive == negative {
            true => (self.binary_with(Opcode::And, bits, sign - 1), &sides[..1]),
            false => (bits, &sides[..]),
        };
        let mut is_member = self.number(ty.with_lane(Type::I1), 0);
        for (wanted, sign) in sides {
            let mut first = 0;
            for run in wanted.chunk_by(|left, right| left == right) {
                let (start, end) = (starts[first], starts[first + run.len()]);
                first += run.len();
                if run[0] != 0 {
                    let distance = self.binary_with(Opcode::Subtract, bits, sign + start);
                    let is_within = self.compare_with(Predicate::UnsignedLess, distance, end - start);
                    is_member = self.binary(Opcode::Or, is_member, is_within);
                }
            }
        }
        is_member
    }
}
