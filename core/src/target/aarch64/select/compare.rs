//! Comparisons, and the branches that follow them.
//!
//! A comparison is its own instruction, just before what reads its flags: nothing that allocation inserts changes them.

use super::super::immediates::signed_arithmetic;
use super::super::instruction::{Condition, Op};
use super::super::opcodes::*;
use super::{Lowering, ZERO};
use crate::codegen::machine::{Instruction, Operand, Operation, VReg};
use crate::codegen::select::Test;
use crate::ir::{FloatPredicate, Opcode, Predicate, Type, Value};

/// How many conditional comparisons may follow one another.
const LONGEST_CHAIN: u32 = 6;

/// `first && last` or `first || last`, where `last` can be a conditional comparison.
#[derive(Clone, Copy)]
struct Junction {
    first: Value,
    last: Value,
    needs_both: bool,
}

impl Lowering<'_, '_> {
    pub(super) fn branch(&mut self, condition: Value) {
        if self.junction(condition).is_some() {
            let condition = self.set_flags(condition);
            return self.branch_on(B_IF, condition as u8, None);
        }
        let test = self.test(condition);
        match self.as_mask(test) {
            Some((value, mask, any)) if mask.is_power_of_two() => {
                let (source, bit) = self.find_bit(value, mask.trailing_zeros());
                self.branch_on(TBZ.wide(bit >= 32).with((bit & 31) << 19), any.into(), Some(source));
            }
            Some((value, mask, any)) if self.covers_register(value, mask) => {
                self.branch_on(CBZ.wide(mask >> 32 != 0), any.into(), Some(value));
            }
            _ => {
                let condition = self.flags_for(test);
                self.branch_on(B_IF, condition as u8, None);
            }
        }
    }

    fn branch_on(&mut self, op: Op, condition: u8, tested: Option<Value>) {
        let operand =
            tested.map(|value| self.register(value)).map(|it| Operand::read(it, self.out.registers[it].width));
        let branch = Instruction { condition, ..Instruction::new(Operation::Branch, 0) };
        self.emit(branch.with_immediate(op.word as i32).with_flags(op.flags), operand.as_slice());
    }

    /// A test as whether a value has any bit of a mask, or with `false`, none.
    fn as_mask(&self, test: Test) -> Option<(Value, u64, bool)> {
        let (predicate, left, right) = match test {
            Test::Mask { value, mask, any, .. } => return Some((value, mask, any)),
            Test::Integers { predicate, left, right, .. } => (predicate, left, self.constant(right)?),
            _ => return None,
        };
        let (all, sign) = (self.at(left).ty.mask(), 1 << (self.bits(left) - 1));
        match (predicate, right) {
            (Predicate::Equal | Predicate::UnsignedLessEqual, 0) | (Predicate::UnsignedLess, 1) => {
                Some((left, all, false))
            }
            (Predicate::NotEqual | Predicate::UnsignedGreater, 0) => Some((left, all, true)),
            (Predicate::SignedLess, 0) | (Predicate::SignedLessEqual, -1) => Some((left, sign, true)),
            (Predicate::SignedGreater, -1) | (Predicate::SignedGreaterEqual, 0) => Some((left, sign, false)),
            _ => None,
        }
    }

    /// Whether the `w` or `x` register of `value` is zero exactly when it has no bit of the mask.
    fn covers_register(&self, value: Value, mask: u64) -> bool {
        mask == u64::MAX
            || mask == u32::MAX.into()
            || mask >> 32 == 0 && mask.trailing_ones() >= self.known_width(value)
    }

    /// Where a bit of `value` comes from.
    fn find_bit(&self, value: Value, bit: u32) -> (Value, u32) {
        let field = self.field(value);
        match bit.checked_sub(field.to) {
            Some(place) if place < field.length || field.signed => {
                (field.source, field.from + place.min(field.length - 1))
            }
            _ => (value, bit),
        }
    }

    /// Whether the `i1` is a comparison that nothing else needs.
    pub(super) fn is_comparison(&self, value: Value) -> bool {
        self.foldable(value).is_some_and(|it| matches!(it.opcode, Opcode::Compare | Opcode::FloatCompare))
    }

    /// Sets the flags so that the condition returned holds when the `i1` is true.
    pub(super) fn set_flags(&mut self, condition: Value) -> Condition {
        self.chain(condition, LONGEST_CHAIN)
    }

    fn chain(&mut self, condition: Value, room: u32) -> Condition {
        match self.junction(condition) {
            Some(Junction { first, last, needs_both }) if room != 0 => {
                let undecided = self.chain(first, room - 1).is(needs_both);
                self.compare_if(undecided, last, !needs_both)
            }
            _ => {
                let test = self.test(condition);
                self.flags_for(test)
            }
        }
    }

    /// Whether `define_condition` gives this `i1` its register, which is then 0 or 1.
    pub(super) fn is_set_from_flags(&self, value: Value) -> bool {
        self.at(value).ty == Type::I1 && self.connective(value).is_some()
    }

    /// As `connective`, for one that the root may take apart.
    #[inline]
    fn junction(&self, value: Value) -> Option<Junction> {
        self.connective(value).filter(|_| value == self.root || self.foldable(value).is_some())
    }

    #[inline]
    fn connective(&self, value: Value) -> Option<Junction> {
        let instruction = self.at(value);
        let [first, second, third] = instruction.triple();
        let (first, last, needs_both) = match instruction.opcode {
            Opcode::And | Opcode::Or => (first, second, instruction.opcode == Opcode::And),
            Opcode::Select if self.constant(third) == Some(0) => (first, second, true),
            Opcode::Select if self.constant(second) == Some(-1) => (first, third, false),
            _ => return None,
        };
        if !self.context.optimize {
            return None;
        }
        let (first, last) =
            if self.suitability(first) > self.suitability(last) { (last, first) } else { (first, last) };
        (self.suitability(last) != 0).then_some(Junction { first, last, needs_both })
    }

    /// How well an `i1` suits a conditional comparison, which folds little; 0 if it cannot be one.
    fn suitability(&self, value: Value) -> u8 {
        let instruction = self.at(value);
        match instruction.opcode {
            _ if instruction.has_effect() => 0,
            Opcode::FloatCompare => 2 * u8::from(Condition::of_floats(instruction.float_predicate()).is_some()),
            Opcode::Compare => match self.comparison(value) {
                Test::Integers { right, .. } if self.constant(right).is_none_or(|it| it.unsigned_abs() < 32) => 2,
                _ => 1,
            },
            _ => 0,
        }
    }

    /// Makes `comparison` if `condition` holds, and else sets flags under which its outcome is `otherwise`.
    fn compare_if(&mut self, condition: Condition, comparison: Value, otherwise: bool) -> Condition {
        let instruction = self.at(comparison);
        let ([left, right], wide) = (instruction.pair(), self.is_wide(instruction.operand()));
        let guarded = |op: Op, outcome: Condition| op.when(condition).with(outcome.is(otherwise).witness());
        if instruction.opcode == Opcode::FloatCompare {
            let outcome = Condition::of_floats(instruction.float_predicate()).expect("it suits a chain");
            let registers = [self.register(left), self.register(right)];
            self.put(guarded(FCCMP.double(wide), outcome), &registers);
            return outcome;
        }
        let (outcome, signed) = (Condition::of_integers(instruction.predicate()), instruction.predicate().is_signed());
        let first = self.extended(left, signed);
        match self.extended_constant(right, signed).filter(|constant| constant.unsigned_abs() < 32) {
            Some(constant) => {
                let op = if constant < 0 { CCMP_IMMEDIATE.negated() } else { CCMP_IMMEDIATE };
                self.put(guarded(op.wide(wide), outcome).with((constant.unsigned_abs() as u32) << 16), &[first]);
            }
            None => {
                let second = self.extended(right, signed);
                self.put(guarded(CCMP.wide(wide), outcome), &[first, second]);
            }
        }
        outcome
    }

    /// A constant as a comparison in a `w` or `x` register sees it.
    fn extended_constant(&self, value: Value, signed: bool) -> Option<i64> {
        let constant = self.constant(value)?;
        Some(if signed || self.bits(value) >= 32 { constant } else { constant & self.at(value).ty.mask() as i64 })
    }

    pub(super) fn flags_for(&mut self, test: Test) -> Condition {
        match test {
            Test::Integers { predicate, left, right, .. } => match self.as_mask(test) {
                Some((value, mask, any)) if self.bits(value) < 32 => self.test_mask(value, mask, any),
                _ => self.compare_integers(predicate, left, right),
            },
            Test::Mask { value, mask, any, .. } => self.test_mask(value, mask, any),
            Test::Common { left, right, any } if self.bits(left) < 32 => {
                let registers = [ZERO, self.extended(left, false), self.register(right)];
                self.put(ANDS, &registers);
                Condition::NotEqual.is(any)
            }
            Test::Common { left, right, any } => {
                self.logical_with_register(ANDS, ZERO, left, right);
                Condition::NotEqual.is(any)
            }
            Test::Floats { predicate, left, right, comparison } => {
                self.compare_floats(predicate, left, right, comparison)
            }
            Test::Overflow { operation, overflows } => self.overflowing(operation).is(overflows),
        }
    }

    fn test_mask(&mut self, value: Value, mask: u64, any: bool) -> Condition {
        let (value, mask) = match mask.is_power_of_two().then(|| self.find_bit(value, mask.trailing_zeros())) {
            Some((source, bit)) => (source, 1 << bit),
            None => (value, mask),
        };
        self.logical_with_constant(ANDS, ZERO, value, mask);
        Condition::NotEqual.is(any)
    }

    pub(super) fn compare_integers(
        &mut self,
        mut predicate: Predicate,
        mut left: Value,
        mut right: Value,
    ) -> Condition {
        let (bits, wide, signed) = (self.bits(left), self.is_wide(left), predicate.is_signed());
        if let Some(constant) = self.extended_constant(right, signed)
            && let Some((op, predicate)) = with_immediate(SUBS.wide(wide), predicate, constant)
        {
            let source = self.range_check(predicate, left, constant).unwrap_or_else(|| self.compared(left, signed));
            self.put(op, &[ZERO, source]);
            return Condition::of_integers(predicate);
        }
        let is_easier = |it: &Self, value: Value| match bits {
            32.. => it.folds_as_operand(value) && it.uses(value) == 1,
            _ => !it.is_extended(value, signed) && it.constant(value).is_none(),
        };
        if is_easier(self, left) && !is_easier(self, right) {
            (predicate, left, right) = (predicate.swapped(), right, left);
        }
        if bits >= 32 {
            self.arithmetic(SUBS, ZERO, left, right);
        } else if is_easier(self, right) {
            let registers = [ZERO, self.compared(left, signed), self.register(right)];
            self.put(SUBS.extended(bits, signed, 0), &registers);
        } else {
            let registers = [ZERO, self.compared(left, signed), self.extended(right, signed)];
            self.put(SUBS, &registers);
        }
        Condition::of_integers(predicate)
    }

    /// As `extended`, and a load may do the extending.
    fn compared(&mut self, value: Value, signed: bool) -> VReg {
        if signed && self.bits(value) < 32 && self.foldable_load(value).is_some() {
            let loaded = self.integer(false);
            self.load_signed(loaded, value, false);
            return loaded;
        }
        self.extended(value, signed)
    }

    /// For a narrow `x - low` compared with `limit` without sign: the difference in 32 bits, if that gives the same
    /// answer. It does when all that wraps round lands above the limit.
    fn range_check(&mut self, predicate: Predicate, difference: Value, limit: i64) -> Option<VReg> {
        let (instruction, bits) = (self.at(difference), self.bits(difference));
        if bits >= 32 || instruction.opcode != Opcode::Add || predicate.is_signed() {
            return None;
        }
        let [operand, addend] = instruction.pair();
        let wrapped = self.extended_constant(addend, false).filter(|&wrapped| wrapped > limit)?;
        if !self.is_extended(operand, false) || self.uses(difference) != 1 {
            return None;
        }
        let (destination, source) = (self.integer(false), self.register(operand));
        self.add_constant(destination, source, wrapped - (1 << bits), false);
        Some(destination)
    }

    fn compare_floats(&mut self, predicate: FloatPredicate, left: Value, right: Value, comparison: Value) -> Condition {
        let (double, signals) = (self.is_wide(left), self.at(comparison).is_signaling());
        let condition = Condition::of_floats(predicate);
        let first = self.register(left);
        if let Some(condition) = condition.filter(|_| !signals && self.constant(right) == Some(0)) {
            self.put(FCMP_ZERO.double(double), &[first]);
            return condition;
        }
        let registers = [first, self.register(right)];
        self.put(if signals { FCMPE } else { FCMP }.double(double), &registers);
        condition.unwrap_or_else(|| {
            // Equality is made to look unordered, so that one condition covers both.
            self.put(FCCMP.double(double).when(Condition::NotEqual).with(Condition::Overflow.witness()), &registers);
            Condition::Overflow.is(predicate == FloatPredicate::UnorderedEqual)
        })
    }

    pub(super) fn comparison_value(&mut self, value: Value) {
        let (test, destination) = (self.comparison(value), self.destination(value));
        if let Some((tested, mask, true)) = self.as_mask(test).filter(|(_, mask, _)| mask.is_power_of_two()) {
            let (source, bit) = self.find_bit(tested, mask.trailing_zeros());
            let source = self.register(source);
            return self.put(UBFM.field(bit >= 32, bit, 1, 0), &[destination, source]);
        }
        let condition = self.flags_for(test);
        self.set_if(destination, condition);
    }

    /// Selects logic on `i1` through the flags, if it joins or inverts comparisons.
    pub(super) fn define_condition(&mut self, value: Value) -> bool {
        let instruction = self.at(value);
        let [left, right] = instruction.pair();
        let condition = match instruction.opcode {
            Opcode::Xor if self.constant(right) == Some(-1) && self.is_comparison(left) => {
                self.set_flags(left).inverse()
            }
            _ if self.is_set_from_flags(value) => self.set_flags(value),
            _ => return false,
        };
        let destination = self.destination(value);
        self.set_if(destination, condition);
        true
    }

    pub(super) fn set_if(&mut self, destination: VReg, condition: Condition) {
        self.put(CSINC.when(condition.inverse()), &[destination, ZERO, ZERO]);
    }

    /// Gives a tuple's `i1` result from the flags.
    pub(super) fn flag_result(&mut self, tuple: Value, index: usize, condition: Condition) {
        let result = self.function.result(tuple, index);
        if self.is_demanded(result) {
            let destination = self.destination(result);
            self.set_if(destination, condition);
        }
    }
}

/// A comparison with `constant`, or with its neighbour if only that fits an instruction.
fn with_immediate(compare: Op, predicate: Predicate, constant: i64) -> Option<(Op, Predicate)> {
    use Predicate::*;
    signed_arithmetic(compare, constant).map(|op| (op, predicate)).or_else(|| {
        let (predicate, step) = match predicate {
            Equal | NotEqual => return None,
            SignedLess => (SignedLessEqual, -1),
            SignedGreaterEqual => (SignedGreater, -1),
            UnsignedLess => (UnsignedLessEqual, -1),
            UnsignedGreaterEqual => (UnsignedGreater, -1),
            SignedGreater => (SignedGreaterEqual, 1),
            SignedLessEqual => (SignedLess, 1),
            UnsignedGreater => (UnsignedGreaterEqual, 1),
            UnsignedLessEqual => (UnsignedLess, 1),
        };
        Some((signed_arithmetic(compare, constant.checked_add(step)?)?, predicate))
    })
}
