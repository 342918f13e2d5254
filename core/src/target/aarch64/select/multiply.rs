//! Multiplication and division.

use super::super::instruction::{Condition, Op, Shift};
use super::super::opcodes::*;
use super::{Lowering, ZERO};
use crate::codegen::machine::VReg;
use crate::ir::{Opcode, Value};

impl Lowering<'_, '_> {
    pub(super) fn multiply(&mut self, value: Value) {
        let ((left, right), wide) = (self.binary_operands(value), self.is_wide(value));
        let (destination, bits) = (self.destination(value), self.bits(value));
        let logarithm = |power: i64| (power > 0 && power.count_ones() == 1).then_some(power.trailing_zeros());
        let shifted = self.constant(right).and_then(|factor| {
            let forms = [(factor, ADD, false), (factor.wrapping_sub(1), ADD, true)];
            let negative = [(factor.wrapping_neg(), SUB, false), (1i64.wrapping_sub(factor), SUB, true)];
            forms.into_iter().chain(negative).find_map(|(power, op, adds_itself)| {
                Some((op.wide(wide).shifted(Shift::Left, logarithm(power).filter(|&it| it < bits)?), adds_itself))
            })
        });
        match shifted {
            Some((op, adds_itself)) => {
                let source = self.register(left);
                self.put(op, &[destination, if adds_itself { source } else { ZERO }, source]);
            }
            None => self.multiply_add(destination, value, ZERO, false),
        }
    }

    #[inline]
    pub(super) fn is_foldable_product(&self, value: Value) -> bool {
        self.fold(value, Opcode::Multiply).is_some()
    }

    pub(super) fn multiply_add(&mut self, destination: VReg, product: Value, addend: VReg, subtracts: bool) {
        let ((left, right), wide) = (self.binary_operands(product), self.is_wide(product));
        let long =
            |(signed, ops): (bool, [Op; 2])| Some((ops, self.low_half(left, signed)?, self.low_half(right, signed)?));
        let forms = [(true, [SMADDL, SMSUBL]), (false, [UMADDL, UMSUBL])];
        let long = if wide { forms.into_iter().find_map(long) } else { None };
        let (ops, left, right) = long.unwrap_or(([MADD.wide(wide), MSUB.wide(wide)], left, right));
        let (left, right) = (self.register(left), self.register(right));
        self.put(ops[usize::from(subtracts)], &[destination, left, right, addend]);
    }

    /// A value whose low 32 bits extend to the 64-bit `value`.
    fn low_half(&self, value: Value, signed: bool) -> Option<Value> {
        let instruction = self.at(value);
        if instruction.opcode == Opcode::Copy && self.constant(instruction.operand()).is_some() {
            return self.low_half(instruction.operand(), signed).map(|_| value);
        }
        if let Some(constant) = self.constant(value) {
            return if signed { i32::try_from(constant).is_ok() } else { u32::try_from(constant).is_ok() }
                .then_some(value);
        }
        let field = self.field(value);
        if (field.from, field.length, field.to, field.signed) == (0, 32, 0, signed) {
            return Some(field.source);
        }
        (self.known_width(value) + u32::from(signed) <= 32).then_some(value)
    }

    pub(super) fn multiply_full(&mut self, tuple: Value) {
        let [left, right] = self.at(tuple).pair();
        let (left, right) = (self.register(left), self.register(right));
        let high = if self.at(tuple).opcode == Opcode::SignedMultiplyFull { SMULH } else { UMULH };
        for (index, op) in [MADD.wide(true), high].into_iter().enumerate() {
            let result = self.function.result(tuple, index);
            if self.is_demanded(result) {
                let registers = [self.destination(result), left, right, ZERO];
                self.put(op, &registers[..op.form.fields().len()]);
            }
        }
    }

    pub(super) fn multiply_overflowing(&mut self, tuple: Value) -> Condition {
        let ([left, right], signed) = (self.at(tuple).pair(), self.at(tuple).opcode == Opcode::SignedMultiplyOverflow);
        let (wide, result) = (self.is_wide(left), self.function.result(tuple, 0));
        let (left, right) = (self.register(left), self.register(right));
        let (product, other, compare) = (self.destination(result), self.integer(true), SUBS.wide(true));
        if wide {
            self.put(if signed { SMULH } else { UMULH }, &[other, left, right]);
            self.put(MADD.wide(true), &[product, left, right, ZERO]);
            let expected = if signed { product } else { ZERO };
            self.put(compare.shifted(Shift::RightSigned, 63), &[ZERO, other, expected]);
        } else {
            self.put(if signed { SMADDL } else { UMADDL }, &[other, left, right, ZERO]);
            self.put(compare.extended(32, signed, 0), &[ZERO, other, other]);
            self.copy(product, other, 4);
        }
        Condition::NotEqual
    }

    pub(super) fn divide(&mut self, value: Value) {
        let ([left, right], opcode, wide) = (self.at(value).pair(), self.at(value).opcode, self.is_wide(value));
        let signed = matches!(opcode, Opcode::SignedDivide | Opcode::SignedRemainder);
        let (left, right) = (self.extended(left, signed), self.extended(right, signed));
        let (op, destination) = (if signed { SDIV } else { UDIV }.wide(wide), self.destination(value));
        if matches!(opcode, Opcode::SignedDivide | Opcode::UnsignedDivide) {
            return self.put(op, &[destination, left, right]);
        }
        let quotient = self.integer(wide);
        self.put(op, &[quotient, left, right]);
        self.put(MSUB.wide(wide), &[destination, quotient, right, left]);
    }
}
