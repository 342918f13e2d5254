//! Folds `float` and `double` arithmetic. Every rule is exact, and none makes or changes a NaN.

use super::Simplifier;
use crate::ir::{Instruction, Opcode, Type, Value};
use crate::optimize::evaluate::{is_number, mask, signed};

impl Simplifier<'_> {
    fn known_float(&self, value: Value) -> Option<f64> {
        let bits = self.function().constant(value)?;
        let number = match self.ty(value) {
            Type::FLOAT => f32::from_bits(bits as u32).into(),
            Type::DOUBLE => f64::from_bits(bits),
            _ => return None,
        };
        Some(number).filter(|number| !number.is_nan())
    }

    /// A double has more than twice a float's digits, so rounding one basic operation twice is rounding it once.
    fn float(&mut self, ty: Type, number: f64) -> Option<Value> {
        match ty {
            _ if number.is_nan() => None,
            Type::FLOAT => Some(self.constant(ty, (number as f32).to_bits().into())),
            Type::DOUBLE => Some(self.constant(ty, number.to_bits().into())),
            _ => None,
        }
    }

    pub(super) fn rewrite_float(&mut self, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, [left, right, third]) = (instruction.opcode, instruction.ty, instruction.triple());
        let inner = self.at(left);
        match opcode {
            SignedToFloat | UnsignedToFloat => {
                let bits = self.known(left).filter(|_| inner.ty.bits() <= 64)?;
                let whole = if opcode == SignedToFloat { signed(inner.ty, bits) } else { bits as i128 };
                self.float(ty, if ty == Type::FLOAT { (whole as f32).into() } else { whole as f64 })
            }
            FloatToSigned | FloatToUnsigned if is_number(ty) && ty.bits() <= 64 => {
                let whole = self.known_float(left)? as i128;
                let fits = if opcode == FloatToSigned {
                    signed(ty, whole as u128) == whole
                } else {
                    whole as u128 <= mask(ty)
                };
                fits.then(|| self.constant(ty, whole as u128))
            }
            FloatTruncate | FloatExtend => self.float(ty, self.known_float(left)?),
            FloatNegate if inner.opcode == FloatNegate && !inner.is_ordered() => Some(inner.operand()),
            FloatNegate => self.float(ty, -self.known_float(left)?),
            FloatAbsolute => self.float(ty, self.known_float(left)?.abs()),
            FloatCompare => {
                let order = self.known_float(left)?.partial_cmp(&self.known_float(right)?)?;
                let accepting = [4, 1, 2][(order as i8 + 1) as usize];
                Some(self.truth(instruction.float_predicate() as u8 & accepting != 0))
            }
            MultiplyAdd if self.known_float(left).is_some() && self.known_float(right).is_some() => {
                let product = self.binary(FloatMultiply, left, right);
                Some(self.binary(FloatAdd, product, third))
            }
            FloatAdd | FloatSubtract | FloatMultiply | FloatDivide => self.rewrite_float_operation(instruction),
            _ => None,
        }
    }

    fn rewrite_float_operation(&mut self, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, [left, right]) = (instruction.opcode, instruction.ty, instruction.pair());
        match (opcode, self.known_float(left), self.known_float(right)) {
            (FloatAdd, Some(left), Some(right)) => self.float(ty, left + right),
            (FloatSubtract, Some(left), Some(right)) => self.float(ty, left - right),
            (FloatMultiply, Some(left), Some(right)) => self.float(ty, left * right),
            (FloatDivide, Some(left), Some(right)) => self.float(ty, left / right),
            (FloatAdd | FloatMultiply, Some(_), None) => Some(self.emit(instruction.with_pair(right, left))),
            (FloatMultiply | FloatDivide, _, Some(1.0)) => Some(left),
            (FloatAdd | FloatSubtract, _, Some(zero @ 0.0)) if zero.is_sign_negative() == (opcode == FloatAdd) => {
                Some(left)
            }
            // The reciprocal of a power of two is exact.
            (FloatDivide, _, Some(divisor))
                if divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs()) =>
            {
                let reciprocal = self.float(ty, divisor.recip())?;
                Some(self.binary(FloatMultiply, left, reciprocal))
            }
            _ => None,
        }
    }
}
