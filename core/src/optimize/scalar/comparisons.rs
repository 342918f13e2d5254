//! Rules for comparisons of integers and pointers, and for joining two of them.

use super::Simplifier;
use super::ranges::MOST_DEPTH;
use crate::ir::{Flags, Instruction, Opcode, Predicate, Type, Value};
use crate::optimize::evaluate::{holds, is_number, mask, signed};

/// Whether `asked` holds of two values of which `found` does.
pub fn implies(found: Predicate, asked: Predicate) -> Option<bool> {
    // Two numbers are equal, or ordered in one of four ways: as signed and as unsigned.
    const PAIRS: [(u128, u128); 5] = [(0, 0), (0, 1), (1, 0), (0, 255), (255, 0)];
    let outcomes = |predicate: Predicate| {
        PAIRS.iter().fold(0, |set, pair| set << 1 | u8::from(holds(predicate, Type::I8, pair.0, pair.1)))
    };
    let (possible, accepted) = (outcomes(found), outcomes(asked));
    (possible & !accepted == 0 || possible & accepted == 0).then_some(possible & accepted != 0)
}

fn unsigned(predicate: Predicate) -> Predicate {
    const TO_UNSIGNED: u8 = Predicate::UnsignedLess as u8 - Predicate::SignedLess as u8;
    if predicate.is_signed() { Predicate::from_byte(predicate as u8 + TO_UNSIGNED) } else { predicate }
}

/// The `length` values from `start` on, which may wrap around.
#[derive(Clone, Copy)]
struct Interval {
    start: u128,
    length: u128,
}

impl Interval {
    /// The values for which the comparison holds. `ty` has at most 64 bits.
    fn of(predicate: Predicate, ty: Type, bits: u128) -> Interval {
        use Predicate::*;
        let (count, least) = (mask(ty) + 1, if predicate.is_signed() { mask(ty) / 2 + 1 } else { 0 });
        let below = bits.wrapping_sub(least) & mask(ty);
        match unsigned(predicate) {
            Equal => Interval { start: bits, length: 1 },
            UnsignedLess => Interval { start: least, length: below },
            UnsignedLessEqual => Interval { start: least, length: below + 1 },
            _ => Interval::of(predicate.inverse(), ty, bits).complement(count),
        }
    }

    fn complement(self, count: u128) -> Interval {
        Interval { start: (self.start + self.length) % count, length: count - self.length }
    }

    /// What lies in both, if that is one interval.
    fn intersection(self, other: Interval, count: u128) -> Option<Interval> {
        let ahead = (other.start + count - self.start) % count;
        let first = self.length.min(ahead + other.length).saturating_sub(ahead);
        let wrapped = self.length.min((ahead + other.length).saturating_sub(count));
        match (first, wrapped) {
            (_, 0) => Some(Interval { start: other.start, length: first }),
            (0, _) => Some(Interval { start: self.start, length: wrapped }),
            _ => None,
        }
    }
}

impl Simplifier<'_> {
    /// The comparison's outcome here, if it is known.
    pub(super) fn decide(&self, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
        if left == right {
            return Some(holds(predicate, Type::I8, 0, 0));
        }
        let implied = self
            .facts_about(left)
            .filter(|fact| fact.other == right)
            .find_map(|fact| implies(fact.predicate, predicate));
        implied
            .or_else(|| self.decide_by_operation(predicate, left, right))
            .or_else(|| (self.ty(left).bits() <= 64).then(|| self.range(left).decide(predicate, self.range(right)))?)
    }

    /// From how one side was made of the other, or of something that is known to be less than the other.
    fn decide_by_operation(&self, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
        use {Opcode::*, Predicate::*};
        let instruction = self.at(left);
        let [first, second] = instruction.pair();
        let relation =
            |value: Value| self.facts_about(value).filter(move |fact| fact.other == right).map(|fact| fact.predicate);
        match instruction.opcode {
            UnsignedRemainder if second == right => implies(UnsignedLess, predicate),
            And | UnsignedMin if first == right || second == right => implies(UnsignedLessEqual, predicate),
            ShiftRightLogical | UnsignedDivide if first == right => implies(UnsignedLessEqual, predicate),
            Subtract if first == right && instruction.flags.contains(Flags::NO_UNSIGNED_WRAP) => {
                implies(UnsignedLessEqual, predicate)
            }
            Add if first == right && instruction.flags.contains(Flags::NO_UNSIGNED_WRAP) => {
                implies(UnsignedGreaterEqual, predicate)
            }
            Add if self.known(second) == Some(1) => relation(first).find_map(|found| match found {
                UnsignedLess => implies(UnsignedLessEqual, predicate),
                SignedLess => implies(SignedLessEqual, predicate),
                _ => None,
            }),
            _ => None,
        }
    }

    pub(super) fn rewrite_comparison(&mut self, comparison: &Instruction) -> Option<Value> {
        let (predicate, [left, right]) = (comparison.predicate(), comparison.pair());
        if !is_number(self.ty(left)) {
            return None;
        } else if self.known(right).is_none() && self.known(left).is_some() {
            return Some(self.compare(predicate.swapped(), right, left));
        }
        let swapped = || self.decide_by_operation(predicate.swapped(), right, left);
        if let Some(truth) = self.decide(predicate, left, right).or_else(swapped) {
            return Some(self.truth(truth));
        }
        // A widened counter is tested as it is, so that the narrow one can go.
        for (exact, is_fit) in [(Flags::NO_SIGNED_WRAP, true), (Flags::NO_UNSIGNED_WRAP, !predicate.is_signed())] {
            if is_fit && self.ty(left) == Type::I32 && [left, right].iter().any(|&it| self.widens_freely(it, exact, 1))
            {
                let [left, right] = [left, right].map(|side| self.widened(side, exact));
                return Some(self.compare(predicate, left, right));
            }
        }
        match self.known(right) {
            Some(bits) => self.compare_to_constant(predicate, left, bits),
            None => self
                .compare_alike(predicate, left, right)
                .or_else(|| self.look_up(&Instruction::compare(predicate.swapped(), right, left))),
        }
    }

    /// Compares what two like operations were applied to.
    fn compare_alike(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        use Opcode::*;
        let (first, second) = (self.at(left), self.at(right));
        let is_alike = first.opcode == second.opcode;
        match first.opcode {
            ZeroExtend | SignExtend | Bitcast if is_alike && self.ty(first.operand()) == self.ty(second.operand()) => {
                let is_fit =
                    is_number(self.ty(first.operand())) && !(first.opcode == Bitcast && self.setting.pointers_move);
                let predicate = if first.opcode == ZeroExtend { unsigned(predicate) } else { predicate };
                is_fit.then(|| self.compare(predicate, first.operand(), second.operand()))
            }
            _ if !predicate.is_equality() => None,
            SlotAddress | Symbol if is_alike && first.with_offset(0).triple() == second.with_offset(0).triple() => {
                Some(self.truth(predicate == Predicate::NotEqual))
            }
            Add | Xor if is_alike && first.right() == second.right() && self.has_one_use(left) => {
                Some(self.compare(predicate, first.operand(), second.operand()))
            }
            _ if first.ty == Type::POINTER => {
                let [(one, above), (other, below)] = [left, right].map(|it| self.split_offset(it));
                if one == other {
                    return Some(self.truth((above == below) == (predicate == Predicate::Equal)));
                }
                let indexed = [(left, right), (right, left)].into_iter().map(|(it, base)| (self.at(it), base)).find(
                    |(it, base)| {
                        it.opcode == Index
                            && it.operand() == *base
                            && it.displacement() == 0
                            && it.flags.contains(Flags::NO_SIGNED_WRAP)
                    },
                );
                indexed.map(|(indexed, _)| self.compare_with(predicate, indexed.right(), 0))
            }
            _ => None,
        }
    }

    /// What a test is, given its outcome when `condition` is false and when it is true.
    fn by_outcomes(&mut self, condition: Value, outcomes: [bool; 2]) -> Value {
        match outcomes {
            [false, true] => condition,
            [true, false] => self.not(condition),
            [always, _] => self.truth(always),
        }
    }

    fn compare_to_constant(&mut self, predicate: Predicate, left: Value, bits: u128) -> Option<Value> {
        use {Opcode::*, Predicate::*};
        let (ty, inner) = (self.ty(left), self.at(left));
        let [first, second, third] = inner.triple();
        let outcome = |value: u128| holds(predicate, ty, value & mask(ty), bits);
        let is_zero_test = predicate.is_equality() && bits == 0;
        match (predicate, inner.opcode) {
            _ if ty == Type::I1 => Some(self.by_outcomes(left, [outcome(0), outcome(1)])),
            (_, ZeroExtend | SignExtend) if self.ty(first) == Type::I1 => Some(
                self.by_outcomes(first, [outcome(0), outcome(if inner.opcode == ZeroExtend { 1 } else { u128::MAX })]),
            ),
            (_, Select) if self.known(second).is_some() && self.known(third).is_some() => {
                Some(self.by_outcomes(first, [outcome(self.known(third)?), outcome(self.known(second)?)]))
            }
            (_, Select) if self.known(second).is_some() || self.known(third).is_some() => {
                let [if_true, if_false] = [second, third].map(|arm| self.compare_with(predicate, arm, bits));
                Some(self.emit(Instruction::new(Select, Type::I1, &[first, if_true, if_false])))
            }
            (_, UnsignedThreeWay | SignedThreeWay) if is_number(self.ty(first)) => {
                let direct = match [u128::MAX, 0, 1].map(outcome) {
                    [false, true, false] => Equal,
                    [true, false, true] => NotEqual,
                    [true, false, false] => SignedLess,
                    [true, true, false] => SignedLessEqual,
                    [false, false, true] => SignedGreater,
                    [false, true, true] => SignedGreaterEqual,
                    [always, ..] => return Some(self.truth(always)),
                };
                Some(self.compare(
                    if inner.opcode == UnsignedThreeWay { unsigned(direct) } else { direct },
                    first,
                    second,
                ))
            }
            (UnsignedLess, _) if bits == 1 => Some(self.compare_with(Equal, left, 0)),
            (UnsignedGreater, _) if bits == 0 => Some(self.compare_with(NotEqual, left, 0)),
            // Strict comparisons are the one form, so that equal tests get one name.
            (UnsignedLessEqual | SignedLessEqual, _) if !outcome(bits.wrapping_add(1)) => {
                Some(self.compare_with(predicate.inverse().swapped(), left, bits.wrapping_add(1)))
            }
            (UnsignedGreaterEqual | SignedGreaterEqual, _) if !outcome(bits.wrapping_sub(1)) => {
                Some(self.compare_with(predicate.inverse().swapped(), left, bits.wrapping_sub(1)))
            }
            (_, ZeroExtend) if bits <= mask(self.ty(first)) => {
                Some(self.compare_with(unsigned(predicate), first, bits))
            }
            (_, SignExtend) if signed(self.ty(first), bits) == signed(ty, bits) => {
                Some(self.compare_with(predicate, first, bits))
            }
            (_, Bitcast) if is_zero_test && is_number(self.ty(first)) && !self.setting.pointers_move => {
                Some(self.compare_with(predicate, first, 0))
            }
            (Equal | NotEqual, _) if bits & !self.possible_bits(left) != 0 => Some(self.truth(predicate == NotEqual)),
            (Equal | NotEqual, Add | Xor) if self.known(second).is_some() && self.has_one_use(left) => {
                let undone = if inner.opcode == Add {
                    bits.wrapping_sub(self.known(second)?)
                } else {
                    bits ^ self.known(second)?
                };
                Some(self.compare_with(predicate, first, undone))
            }
            (_, Subtract | Xor) if is_zero_test => Some(self.compare(predicate, first, second)),
            (_, ShiftRightLogical | ShiftRightArithmetic | UnsignedDivide | SignedDivide)
                if is_zero_test && inner.flags.contains(Flags::EXACT) =>
            {
                Some(self.compare_with(predicate, first, 0))
            }
            (_, ShiftLeft) if is_zero_test && !inner.flags.is_empty() => Some(self.compare_with(predicate, first, 0)),
            (_, SignedRemainder) if is_zero_test && self.known(second).is_some_and(u128::is_power_of_two) => {
                let low = self.binary_with(And, first, self.known(second)? - 1, Flags::empty());
                Some(self.compare_with(predicate, low, 0))
            }

            _ => None,
        }
    }

    /// The value that a comparison with a constant tests, and where it holds.
    fn interval_of(&self, test: Value) -> Option<(Value, Interval)> {
        let (subject, bits) = self
            .with_constant(test, Opcode::Compare)
            .filter(|it| self.ty(it.0).bits() <= 64 && self.ty(it.0) != Type::POINTER)?;
        let (ty, interval) = (self.ty(subject), Interval::of(self.at(test).predicate(), self.ty(subject), bits));
        let (subject, added) = self.with_constant(subject, Opcode::Add).unwrap_or((subject, 0));
        Some((subject, Interval { start: interval.start.wrapping_sub(added) & mask(ty), ..interval }))
    }

    /// `And` or `Or` of two conditions.
    pub(super) fn join_conditions(&mut self, opcode: Opcode, left: Value, right: Value) -> Option<Value> {
        let is_and = opcode == Opcode::And;
        // One side matters only where the other does not settle the result.
        for (kept, other) in [(left, right), (right, left)] {
            if let Some(outcome) = self.outcome_given(other, (kept, is_and), MOST_DEPTH) {
                return Some(if outcome == is_and { kept } else { self.truth(outcome) });
            }
        }
        if (self.at(left).opcode, self.at(right).opcode) != (Opcode::Compare, Opcode::Compare) {
            return None;
        }
        let ((subject, one), (same, other)) = (self.interval_of(left)?, self.interval_of(right)?);
        let count = Some(mask(self.ty(subject)) + 1).filter(|_| subject == same)?;
        let both = match is_and {
            true => one.intersection(other, count)?,
            false => one.complement(count).intersection(other.complement(count), count)?.complement(count),
        };
        if both.length % count == 0 {
            return Some(self.truth(both.length != 0));
        }
        let shifted = self.binary_with(Opcode::Add, subject, both.start.wrapping_neg(), Flags::empty());
        Some(self.compare_with(Predicate::UnsignedLess, shifted, both.length))
    }

    /// What a condition comes to where another is known to hold, or to fail.
    fn outcome_given(&self, condition: Value, (given, holds): (Value, bool), depth: u32) -> Option<bool> {
        if condition == given {
            return Some(holds);
        }
        let (asked, found, depth) = (self.at(condition), self.at(given), depth.checked_sub(1)?);
        let of = |operand: Value| self.outcome_given(operand, (given, holds), depth);
        match asked.opcode {
            Opcode::Compare if found.opcode == Opcode::Compare && found.pair() == asked.pair() => {
                implies(if holds { found.predicate() } else { found.predicate().inverse() }, asked.predicate())
            }
            Opcode::Xor if self.known(asked.right()) == Some(1) => of(asked.operand()).map(|outcome| !outcome),
            Opcode::And | Opcode::Or => {
                let (sides, settling) = (asked.pair().map(of), Some(asked.opcode == Opcode::Or));
                if sides.contains(&settling) { settling } else { sides[0].and(sides[1]) }
            }
            _ => None,
        }
    }
}
