//! Rules for selects.

use super::Simplifier;
use crate::ir::{Instruction, Kind, Opcode, Predicate, Type, Value};
use crate::optimize::evaluate::{holds, is_number, mask};

impl Simplifier<'_> {
    pub(super) fn rewrite_select(&mut self, select: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (ty, [condition, if_true, if_false]) = (select.ty, select.triple());
        let (test, choose) = (self.at(condition), |operands: [Value; 3]| Instruction::new(Select, ty, &operands));
        let (on_true, on_false) = (self.at(if_true), self.at(if_false));
        if if_true == if_false || on_false.opcode == Undefined {
            return Some(if_true);
        } else if on_true.opcode == Undefined {
            return Some(if_false);
        } else if test.ty != Type::I1 {
            return None;
        } else if let Some(truth) = self.known(condition) {
            return Some(if truth != 0 { if_true } else { if_false });
        } else if let Some((opposite, _)) = self.with_constant(condition, Xor) {
            return Some(self.emit(choose([opposite, if_false, if_true])));
        } else if on_true.opcode == Select && on_true.operand() == condition {
            return Some(self.emit(choose([condition, on_true.right(), if_false])));
        } else if on_false.opcode == Select && on_false.operand() == condition {
            return Some(self.emit(choose([condition, if_true, on_false.triple()[2]])));
        } else if !is_number(ty) || ty.kind() != Kind::Integer {
            return None;
        }
        if let Some(total) =
            self.gather(condition, if_true, if_false, true).or_else(|| self.gather(condition, if_false, if_true, false))
        {
            return Some(total);
        }
        // To this optimiser poison is some value, not a contagion, so these need no `freeze`.
        let (opcode, inverts, other) = match (self.known(if_true), self.known(if_false)) {
            (Some(1), Some(0)) => (ZeroExtend, false, condition),
            (Some(0), Some(1)) => (ZeroExtend, true, condition),
            (Some(ones), Some(0)) if ones == mask(ty) => (SignExtend, false, condition),
            (Some(truth), _) if ty == Type::I1 => (if truth != 0 { Or } else { And }, truth == 0, if_false),
            (_, Some(truth)) if ty == Type::I1 => (if truth != 0 { Or } else { And }, truth != 0, if_true),
            _ => {
                return (test.opcode == Compare && self.ty(test.operand()) == ty)
                    .then(|| self.choose_by_order(&test, if_true, if_false))?;
            }
        };
        let condition = if inverts { self.not(condition) } else { condition };
        Some(if opcode.is_conversion() {
            self.cast(opcode, condition, ty)
        } else {
            self.binary(opcode, condition, other)
        })
    }

    /// Makes `c ? total + x : total` into `total + (c ? x : 0)`, which a loop does not have to wait for.
    fn gather(&mut self, condition: Value, sum: Value, total: Value, truth: bool) -> Option<Value> {
        let instruction = self.at(sum);
        let is_fit = matches!(instruction.opcode, Opcode::Add | Opcode::Subtract | Opcode::Or | Opcode::Xor)
            && instruction.operand() == total
            && instruction.ty.bits() > 1
            && self.at(total).opcode == Opcode::Parameter
            && self.state.homes[total].get().is_some_and(|home| self.flow.loops.headed_by(home).is_some())
            && self.has_one_use(sum);
        is_fit.then_some(())?;
        let (term, zero) = (instruction.right(), self.constant(instruction.ty, 0));
        let operands = if truth { [condition, term, zero] } else { [condition, zero, term] };
        let chosen = self.emit(Instruction::new(Opcode::Select, instruction.ty, &operands));
        Some(self.binary(instruction.opcode, total, chosen))
    }

    /// A least, a greatest or an absolute value.
    fn choose_by_order(&mut self, test: &Instruction, if_true: Value, if_false: Value) -> Option<Value> {
        use Predicate::*;
        let ([left, right], ty) = (test.pair(), self.ty(if_true));
        let (predicate, other) = match left {
            _ if left == if_true => (test.predicate(), if_false),
            _ if left == if_false => (test.predicate().inverse(), if_true),
            _ => return None,
        };
        // Now it takes `left` where the predicate holds, and `other` elsewhere.
        let negation = self.at(other);
        if negation.opcode == Opcode::Subtract && negation.right() == left && self.known(negation.operand()) == Some(0)
        {
            let bound = self.known(right).filter(|&bound| bound <= 1 || bound == mask(ty))?;
            let takes = |value: u128| holds(predicate, ty, value, bound);
            let is_absolute = predicate.is_signed()
                && takes(1)
                && takes(2)
                && !takes(mask(ty))
                && !takes(mask(ty) - 1)
                && ty.bits() > 2;
            return is_absolute.then(|| self.emit(Instruction::new(Opcode::Absolute, ty, &[left])));
        }
        // `x < 5 ? x : 4` takes the least too.
        let is_next_to_bound = || {
            let (bound, limit) = (self.known(right)?, self.known(other)?);
            let [below, above] =
                [limit.wrapping_sub(1), limit.wrapping_add(1)].map(|it| holds(predicate, ty, it & mask(ty), bound));
            let edge = if predicate.is_signed() { mask(ty) / 2 } else { mask(ty) };
            Some(below != above && limit != edge && limit != (edge + 1) & mask(ty) && limit.abs_diff(bound) <= 1)
        };
        if other != right && (predicate.is_equality() || ty.bits() > 64 || is_next_to_bound() != Some(true))
            || ty.bits() > 64
        {
            return None;
        }
        Some(match predicate {
            Equal => other,
            NotEqual => left,
            SignedLess | SignedLessEqual => self.binary(Opcode::SignedMin, left, other),
            SignedGreater | SignedGreaterEqual => self.binary(Opcode::SignedMax, left, other),
            UnsignedLess | UnsignedLessEqual => self.binary(Opcode::UnsignedMin, left, other),
            UnsignedGreater | UnsignedGreaterEqual => self.binary(Opcode::UnsignedMax, left, other),
        })
    }
}
