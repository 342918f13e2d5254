//! Shorter ways for groups of vector operations. Most undo C's promotions, which widen lanes that need not be wide.
//!
//! The operands have already been lowered by then; what an idiom skips is left unused, and selection drops it.

use crate::codegen::legalize::casts::Extension;
use crate::codegen::legalize::{Legalizer, Values, reciprocal};
use crate::ir::{Instruction, Opcode, Type, Value};

impl Legalizer<'_> {
    /// The operands of the operation that gave `vector`, if it was `opcode`.
    fn operands_if(&self, vector: Value, opcode: Opcode) -> Option<[Value; 2]> {
        let origin = self.scratch.vectors.origins.get(&vector).filter(|origin| origin.opcode == opcode)?;
        Some([origin.operand(), origin.right()])
    }

    /// The packed vector of which `vector` is an extension of this kind.
    pub(super) fn before_extension(&self, vector: Value, extension: Extension) -> Option<Value> {
        let opcode = if extension == Extension::Sign { Opcode::SignExtend } else { Opcode::ZeroExtend };
        self.operands_if(vector, opcode)
            .map(|[narrow, _]| narrow)
            .filter(|&narrow| super::is_computable(self.type_of(narrow)))
    }

    /// Two vectors of one type that were extended alike.
    pub fn before_extensions(&self, left: Value, right: Value) -> Option<(Extension, [Value; 2])> {
        [Extension::Zero, Extension::Sign].into_iter().find_map(|extension| {
            let narrow = [self.before_extension(left, extension)?, self.before_extension(right, extension)?];
            (self.type_of(narrow[0]) == self.type_of(narrow[1])).then_some((extension, narrow))
        })
    }

    /// The operands and result are packed.
    pub(super) fn idiom(&mut self, instruction: Instruction) -> Option<Value> {
        use Opcode::*;
        let (ty, [left, right]) = (instruction.ty, instruction.pair());
        let narrow = match instruction.opcode {
            Truncate => return self.saturating_truncation(left, ty),
            Multiply => return self.multiply_by_shifts(left, self.uniform_constant(right)?),
            UnsignedDivide | UnsignedRemainder | SignedDivide | SignedRemainder if ty.bits() <= 32 => {
                return self.divide_by_constant(instruction.opcode, left, self.uniform_constant(right)?);
            }
            UnsignedSubtractSaturating => {
                let narrow = self.before_extension(left, Extension::Zero)?;
                let limited = self.binary_with(UnsignedMin, right, self.type_of(narrow).mask());
                let limited = self.resize(Extension::Any, limited, self.type_of(narrow));
                self.binary(UnsignedSubtractSaturating, narrow, limited)
            }
            Absolute => {
                let [left, right] = self.operands_if(left, Subtract)?;
                let (extension, [left, right]) = self.before_extensions(left, right)?;
                let extremes =
                    if extension == Extension::Sign { [SignedMax, SignedMin] } else { [UnsignedMax, UnsignedMin] };
                let [greater, lesser] = extremes.map(|opcode| self.binary(opcode, left, right));
                self.binary(Subtract, greater, lesser)
            }
            ShiftRightLogical if self.uniform_constant(right) == Some(1) => self.average(left)?,
            _ => return None,
        };
        Some(self.resize(Extension::Zero, narrow, ty))
    }

    /// Half of `sum`, if that is two extended vectors plus one.
    fn average(&mut self, sum: Value) -> Option<Value> {
        let [one, other] = self.operands_if(sum, Opcode::Add)?;
        let nested = |inner: Value, outer: Value| {
            self.operands_if(inner, Opcode::Add).map(|[first, second]| [first, second, outer])
        };
        let mut terms = nested(one, other).or_else(|| nested(other, one))?;
        terms.sort_by_key(|&term| self.uniform_constant(term));
        let (extension, [left, right]) = self.before_extensions(terms[0], terms[1])?;
        if self.uniform_constant(terms[2]) != Some(1) || extension != Extension::Zero || self.type_of(left).bits() > 16
        {
            return None;
        }
        let pairs = self.parts(left).into_iter().zip(self.parts(right));
        let averages: Values = pairs.map(|(left, right)| self.unit.average(self, left, right)).collect();
        Some(self.assemble(self.type_of(left), &averages))
    }

    /// A truncation of what was clamped to the signed or unsigned range of `to`.
    fn saturating_truncation(&mut self, clamped: Value, to: Type) -> Option<Value> {
        let from = self.type_of(clamped);
        let bound = |vector: Value, opcode: Opcode| {
            let [inner, limit] = self.operands_if(vector, opcode)?;
            Some((inner, from.sign_extend(self.uniform_constant(limit)?)))
        };
        let (source, least, most) = match bound(clamped, Opcode::SignedMax) {
            Some((inner, least)) => bound(inner, Opcode::SignedMin).map(|(source, most)| (source, least, most))?,
            None => {
                // Once nothing is negative, either minimum does.
                let unsigned = bound(clamped, Opcode::UnsignedMin);
                let (inner, most) = unsigned.or_else(|| bound(clamped, Opcode::SignedMin))?;
                let (source, least) =
                    bound(inner, Opcode::SignedMax).filter(|&(_, least)| unsigned.is_none() || least == 0)?;
                (source, least, most)
            }
        };
        let all = to.mask() as i64;
        if from.bits() > 32 || ![(0, all), (!(all >> 1), all >> 1)].contains(&(least, most)) {
            return None;
        }
        let mut registers = self.parts(source);
        while self.type_of(registers[0]).bits() > to.bits() {
            let is_unsigned = least == 0 && self.type_of(registers[0]).bits() == 2 * to.bits();
            let narrow = |pair: &[Value]| self.unit.saturate(self, pair[0], pair.get(1).copied(), is_unsigned);
            registers = registers.chunks(2).map(narrow).collect::<Option<Values>>()?;
        }
        Some(self.assemble(to, &registers))
    }

    /// Neither unit multiplies 64-bit lanes, so two shifts and a sum or difference are much shorter.
    fn multiply_by_shifts(&mut self, value: Value, factor: u64) -> Option<Value> {
        if self.type_of(value).bits() != 64 || factor == 0 {
            return None;
        }
        let lowest = 1 << factor.trailing_zeros();
        let ways = [(Opcode::Add, factor - lowest), (Opcode::Subtract, factor.wrapping_add(lowest))];
        let (opcode, highest) = ways.into_iter().find(|way| way.1.is_power_of_two())?;
        let [high, low] = [highest, lowest].map(|power| self.binary_with(Opcode::ShiftLeft, value, power.ilog2()));
        Some(self.binary(opcode, high, low))
    }

    fn divide_by_constant(&mut self, opcode: Opcode, dividend: Value, divisor: u64) -> Option<Value> {
        use Opcode::*;
        if self.type_of(dividend).sign_extend(divisor) <= 0 {
            return None;
        }
        let quotient = if matches!(opcode, SignedDivide | SignedRemainder) {
            let sign = self.sign_of(dividend);
            let magnitude = self.negate_if(sign, dividend);
            let quotient = self.unsigned_quotient(magnitude, divisor);
            self.negate_if(sign, quotient)
        } else {
            self.unsigned_quotient(dividend, divisor)
        };
        if matches!(opcode, UnsignedDivide | SignedDivide) {
            return Some(quotient);
        }
        let product = self.binary_with(Multiply, quotient, divisor);
        Some(self.binary(Subtract, dividend, product))
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        use Opcode::*;
        let ty = self.type_of(dividend);
        if divisor.is_power_of_two() {
            return self.binary_with(ShiftRightLogical, dividend, divisor.ilog2());
        }
        let (multiplier, shift) = reciprocal(divisor, ty.bits(), ty.bits());
        let factor = self.number(ty, multiplier);
        let pairs = self.parts(dividend).into_iter().zip(self.parts(factor));
        let highs: Values = pairs.map(|(left, right)| self.unit.multiply_high(self, left, right)).collect();
        let high = self.assemble(ty, &highs);
        if multiplier >> ty.bits() == 0 {
            return self.binary_with(ShiftRightLogical, high, shift - ty.bits());
        }
        // The multiplier has one bit too many, so the dividend is added once more, in a way that cannot overflow.
        let rest = self.binary(Subtract, dividend, high);
        let half = self.binary_with(ShiftRightLogical, rest, 1u8);
        let mean = self.binary(Add, half, high);
        self.binary_with(ShiftRightLogical, mean, shift - ty.bits() - 1)
    }
}
