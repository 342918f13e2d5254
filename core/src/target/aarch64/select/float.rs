//! Scalar floating point.

use super::super::opcodes::*;
use super::Lowering;
use crate::codegen::parts::class_of;
use crate::codegen::select::width_of;
use crate::error::Result;
use crate::ir::{MathFunction, Opcode, Type, Value};

impl Lowering<'_, '_> {
    pub(super) fn float_arithmetic(&mut self, value: Value) -> Result<()> {
        let (instruction, double) = (self.at(value), self.is_wide(value));
        let [first, second] = instruction.pair();
        let op = match instruction.opcode {
            Opcode::FloatAdd => FADD,
            Opcode::FloatSubtract => FSUB,
            Opcode::FloatMultiply => FMUL,
            Opcode::FloatDivide => FDIV,
            Opcode::FloatNegate => FNEG,
            Opcode::FloatAbsolute => FABS,
            Opcode::SquareRoot => FSQRT,
            Opcode::MultiplyAdd => FMADD,
            Opcode::CopySign => BIT_8B,
            _ => match instruction.math() {
                MathFunction::Fma => FMADD,
                MathFunction::Floor => FRINTM,
                MathFunction::Ceil => FRINTP,
                MathFunction::Trunc => FRINTZ,
                MathFunction::Rint => FRINTX,
                MathFunction::Nearbyint => FRINTI,
                MathFunction::Round => FRINTA,
                MathFunction::Roundeven => FRINTN,
                MathFunction::Minnum => FMINNM,
                MathFunction::Maxnum => FMAXNM,
                MathFunction::Minimum => FMIN,
                MathFunction::Maximum => FMAX,
                _ => return Err(self.unsupported(value)),
            },
        };
        match op {
            FMADD => self.fused_multiply_add(value),
            BIT_8B => {
                let sign = self.float_constant(width_of(instruction.ty), 1 << (instruction.ty.bits() - 1));
                let registers = [self.destination(value), self.register(first), self.register(second), sign];
                self.put(op, &registers);
            }
            _ if op.form.fields().len() == 2 => self.define(value, op.double(double), [first]),
            _ => self.define(value, op.double(double), [first, second]),
        }
        Ok(())
    }

    fn fused_multiply_add(&mut self, value: Value) {
        let strip = |operand: Value| self.fold(operand, Opcode::FloatNegate).map_or(operand, |it| it.operand());
        let operands = self.at(value).triple();
        let stripped = operands.map(strip);
        let [left, right, addend] = [0, 1, 2].map(|index| stripped[index] != operands[index]);
        let op = match (left != right, addend) {
            (false, false) => FMADD,
            (true, false) => FMSUB,
            (false, true) => FNMSUB,
            (true, true) => FNMADD,
        };
        self.define(value, op.double(self.is_wide(value)), stripped);
    }

    /// The conversions to integers saturate, so they serve for both kinds.
    pub(super) fn convert(&mut self, value: Value) {
        let operand = self.at(value).operand();
        let (from_wide, to_wide) = (self.is_wide(operand), self.is_wide(value));
        let op = match self.at(value).opcode {
            Opcode::FloatToSigned | Opcode::FloatToSignedSaturating => FCVTZS.double(from_wide).wide(to_wide),
            Opcode::FloatToUnsigned | Opcode::FloatToUnsignedSaturating => FCVTZU.double(from_wide).wide(to_wide),
            Opcode::SignedToFloat => SCVTF.wide(from_wide).double(to_wide),
            Opcode::UnsignedToFloat => UCVTF.wide(from_wide).double(to_wide),
            _ => match (self.at(operand).ty, self.at(value).ty) {
                (_, Type::HALF) => FCVT_TO_HALF.double(from_wide),
                (Type::HALF, Type::FLOAT) => FCVT_HALF_TO_SINGLE,
                (Type::HALF, _) => FCVT_HALF_TO_DOUBLE,
                (Type::FLOAT, _) => FCVT_TO_DOUBLE,
                _ => FCVT_DOUBLE_TO_SINGLE,
            },
        };
        self.define(value, op, [operand]);
    }

    pub(super) fn move_across_classes(&mut self, value: Value) {
        let (operand, ty) = (self.at(value).operand(), self.at(value).ty);
        if let Some(address) = self.foldable_load(operand) {
            let (bytes, destination) = (ty.bytes() as u8, self.destination(value));
            return self.put_access(access(LDR, class_of(ty), bytes), bytes, destination, address);
        }
        let op = if ty.is_integer_like() { FMOV_TO_INTEGER } else { FMOV_FROM_INTEGER };
        self.define(value, op.doubly_wide(ty.bits() > 32), [operand]);
    }
}
