//! Mathematical functions that are not one instruction: most are calls to libm.

use super::Legalizer;
use super::casts::Extension;
use super::float::{Format, mode};
use crate::codegen::context::Capabilities;
use crate::ir::{FloatPredicate, Instruction, MathFunction, Opcode, Predicate, Type, Value};

impl Legalizer<'_> {
    /// Calls the variant of `name` that suits the first argument.
    pub(super) fn call_libm(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let suffix = match self.type_of(arguments[0]) {
            Type::FLOAT => "f",
            Type::DOUBLE => "",
            Type::QUAD => self.context.machine().quad_suffix,
            _ => "l",
        };
        self.call(&format!("{name}{suffix}"), result, arguments)
    }

    pub(super) fn lower_math(&mut self, instruction: Instruction) -> Value {
        use MathFunction::*;
        let (function, ty) = (instruction.math(), instruction.ty);
        let [first, second] = instruction.pair();
        // LLVM names these as libm does.
        let name = || format!("{function:?}").to_lowercase();
        match function {
            Frexp | Modf | Sincos => {
                let mut members = self.math_pair(function, first);
                if let (Frexp, Some((exponent, _))) = (function, self.types.member(ty, 1)) {
                    members[1] = self.resize(Extension::Sign, members[1], exponent);
                }
                self.join(ty, &members)
            }
            Fma if ty.bits() == 16 => self.fuse_through_double(instruction),
            _ if self.type_of(first).bits() == 16 => self.through_float(instruction),

            Minnum | Maxnum
                if ty.bits() <= 64 && self.strict.is_empty() && self.context.can(Capabilities::VECTOR_REGISTERS) =>
            {
                self.unit
                    .scalar_extremum(self, function, first, second)
                    .unwrap_or_else(|| self.extremum(function, first, second))
            }
            Minnum | Maxnum | Minimum | Maximum | Minimumnum | Maximumnum => self.extremum(function, first, second),
            Canonicalize => self.binary_with(Opcode::FloatMultiply, first, Format::of(ty).power_of_two(0)),
            Lround | Llround | Lrint | Llrint => {
                let has_long = matches!(function, Lround | Lrint);
                let long = match self.context.platform().long_bits {
                    bits if has_long && ty.bits() <= bits => self.call_libm(&name(), Type::integer(bits), &[first]),
                    ..64 if has_long => self.call_libm(&format!("l{}", name()), Type::I64, &[first]),
                    _ => self.call_libm(&name(), Type::I64, &[first]),
                };
                self.resize(Extension::Sign, long, ty)
            }
            Powi | Ldexp if self.type_of(second).bits() > 32 => self.unsupported(&instruction),
            Powi | Ldexp => {
                let arguments = [first, self.resize(Extension::Sign, second, Type::I32)];
                match function {
                    Powi => self.call(&format!("__powi{}2", mode(ty)), ty, &arguments),
                    _ => self.call_libm("ldexp", ty, &arguments),
                }
            }
            _ => self.call_libm(&name(), ty, &self.operands(&instruction)),
        }
    }

    /// The two results of `frexp`, `modf` or `sincos`.
    pub(super) fn math_pair(&mut self, function: MathFunction, value: Value) -> [Value; 2] {
        let argument = self.at_least_float(value);
        let (ty, slot) = (self.type_of(argument), self.staging(32));
        let results = match function {
            MathFunction::Frexp => [self.call_libm("frexp", ty, &[argument, slot]), self.load(Type::I32, slot, 0)],
            MathFunction::Modf => [self.call_libm("modf", ty, &[argument, slot]), self.load(ty, slot, 0)],
            _ => {
                let cosine = self.cursor.offset(slot, 16);
                self.call_libm("sincos", Type::VOID, &[argument, slot, cosine]);
                [self.load(ty, slot, 0), self.load(ty, cosine, 0)]
            }
        };
        results.map(|result| match argument != value && self.type_of(result) == ty {
            true => self.cast(Opcode::FloatTruncate, result, self.type_of(value)),
            false => result,
        })
    }

    pub fn extremum(&mut self, function: MathFunction, left: Value, right: Value) -> Value {
        use MathFunction::*;
        let is_least = matches!(function, Minnum | Minimum | Minimumnum);
        let beats = if is_least { FloatPredicate::OrderedLess } else { FloatPredicate::OrderedGreater };
        let mut is_right = self.float_compare(beats, right, left);
        if !matches!(function, Minnum | Maxnum) {
            // These put -0 below +0.
            let (is_tied, bits) = (self.float_compare(FloatPredicate::OrderedEqual, left, right), self.bits_of(right));
            let side = if is_least { Predicate::SignedLess } else { Predicate::SignedGreaterEqual };
            let is_on_side = self.compare_with(side, bits, 0);
            let wins_tie = self.binary(Opcode::And, is_tied, is_on_side);
            is_right = self.binary(Opcode::Or, is_right, wins_tie);
        }
        let chosen = self.select(is_right, right, left);
        // So far a NaN on either side gives `left`.
        let tested = if matches!(function, Minimum | Maximum) { right } else { left };
        let is_nan = self.float_compare(FloatPredicate::Unordered, tested, tested);
        self.select(is_nan, right, chosen)
    }
}
