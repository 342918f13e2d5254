//! Conditional selection.

use super::super::instruction::{Condition, Op, Shift};
use super::super::opcodes::*;
use super::{Lowering, ZERO};
use crate::codegen::machine::Class;
use crate::codegen::select::width_of;
use crate::ir::{Opcode, Predicate, Type, Value};

impl Lowering<'_, '_> {
    pub(super) fn choose(&mut self, value: Value) {
        let ([condition, if_true, if_false], ty) = (self.at(value).triple(), self.at(value).ty);
        if ty == Type::I1 {
            match (self.constant(if_true), self.constant(if_false)) {
                _ if self.define_condition(value) => return,
                (_, Some(0)) => return self.define(value, AND, [condition, if_true]),
                (Some(-1), _) => return self.define(value, ORR, [condition, if_false]),
                _ => {}
            }
        }
        let condition = self.set_flags(condition);
        if ty.is_integer_like() {
            return self.choose_integer(value, condition, if_true, if_false);
        }
        if width_of(ty) < 16 {
            return self.define(value, FCSEL.double(width_of(ty) == 8).when(condition), [if_true, if_false]);
        }
        let (ones, mask) = (self.integer(true), self.temporary(Class::Float, 16));
        self.put(CSINV.wide(true).when(condition.inverse()), &[ones, ZERO, ZERO]);
        self.put(DUP_2D, &[mask, ones]);
        let registers = [self.destination(value), mask, self.register(if_true), self.register(if_false)];
        self.put(BSL, &registers);
    }

    fn choose_integer(&mut self, value: Value, condition: Condition, if_true: Value, if_false: Value) {
        let (condition, kept, (op, altered)) = match (self.derived(if_false, if_true), self.derived(if_true, if_false))
        {
            (Some(derived), _) => (condition, if_true, derived),
            (None, Some(derived)) => (condition.inverse(), if_false, derived),
            (None, None) => (condition, if_true, (CSEL, Some(if_false))),
        };
        let first = self.register_or_zero(kept);
        let second = match altered {
            Some(altered) if altered == kept => first,
            Some(altered) => self.register_or_zero(altered),
            None => ZERO,
        };
        let (destination, wide) = (self.destination(value), self.is_wide(value));
        self.put(op.wide(wide).when(condition), &[destination, first, second]);
    }

    /// The selection that makes `arm` from something cheaper, which is zero if `None`, when it does not choose `other`.
    fn derived(&self, arm: Value, other: Value) -> Option<(Op, Option<Value>)> {
        let [left, right] = self.at(arm).pair();
        match (self.constant(arm), self.constant(other)) {
            (Some(0), _) => None,
            (Some(1), _) => Some((CSINC, None)),
            (Some(-1), _) => Some((CSINV, None)),
            (Some(_), Some(-1..=1)) => None,
            (Some(arm), Some(base)) if arm == base.wrapping_add(1) => Some((CSINC, Some(other))),
            (Some(arm), Some(base)) if arm == !base => Some((CSINV, Some(other))),
            (Some(arm), Some(base)) if arm == base.wrapping_neg() => Some((CSNEG, Some(other))),
            _ => match self.foldable(arm)?.opcode {
                Opcode::Add if self.constant(right) == Some(1) => Some((CSINC, Some(left))),
                Opcode::Offset if self.at(arm).offset() == 1 => Some((CSINC, Some(left))),
                Opcode::Xor if self.constant(right) == Some(-1) => Some((CSINV, Some(left))),
                Opcode::Subtract if self.constant(left) == Some(0) => Some((CSNEG, Some(right))),
                _ => None,
            },
        }
    }

    pub(super) fn minimum_or_maximum(&mut self, value: Value) {
        let ((left, right), opcode) = (self.binary_operands(value), self.at(value).opcode);
        let predicate = match opcode {
            Opcode::UnsignedMin => Predicate::UnsignedLess,
            Opcode::UnsignedMax => Predicate::UnsignedGreater,
            Opcode::SignedMin => Predicate::SignedLess,
            _ => Predicate::SignedGreater,
        };
        if predicate.is_signed() && self.constant(right) == Some(0) {
            let op = AND.wide(self.is_wide(value)).shifted(Shift::RightSigned, self.bits(value) - 1);
            return self.define(value, if opcode == Opcode::SignedMax { op.inverting() } else { op }, [left, left]);
        }
        let condition = self.compare_integers(predicate, left, right);
        self.choose_integer(value, condition, left, right);
    }

    pub(super) fn absolute(&mut self, value: Value) {
        let (operand, wide) = (self.at(value).operand(), self.is_wide(value));
        let (destination, source) = (self.destination(value), self.register(operand));
        self.put(SUBS.wide(wide).arithmetic_immediate(0), &[ZERO, source]);
        self.put(CSNEG.wide(wide).when(Condition::Plus), &[destination, source, source]);
    }
}
