//! What is known of values: from the branches that lead here, and from how they were computed.

use super::Simplifier;
use crate::id::IdVec;
use crate::ir::{
    Block, Definition, Flags, Function, FunctionFlags, Linkage, LoadedRange, Opcode, PointerFacts, Predicate, Type,
    Value,
};
use crate::optimize::setting::Setting;

/// How many of the latest facts about one value are looked at.
const MOST_FACTS: usize = 8;
/// How many instructions are looked through.
pub const MOST_DEPTH: u32 = 4;
const MOST_ARRIVALS: usize = 4;
const END: u32 = u32::MAX;

/// In the blocks that `block` dominates, the subject stands in this relation to `other`.
#[derive(Clone, Copy)]
pub struct Fact {
    block: Block,
    pub predicate: Predicate,
    pub other: Value,
    next: u32,
}

#[derive(Default)]
pub struct Facts {
    latest: IdVec<Value, u32>,
    pool: Vec<Fact>,
}

impl Facts {
    pub fn reset(&mut self, function: &Function) {
        self.latest.reset(function.values.len(), END);
        self.pool.clear();
    }

    #[inline]
    fn first(&self, subject: Value) -> u32 {
        self.latest.get(subject.index()).copied().unwrap_or(END)
    }
}

/// The least and greatest value of an integer of at most 64 bits, read both ways.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub unsigned: [u64; 2],
    pub signed: [i64; 2],
}

impl Range {
    fn full(ty: Type) -> Range {
        let greatest = (ty.mask() >> 1) as i64;
        Range { unsigned: [0, ty.mask()], signed: [!greatest, greatest] }
    }

    fn meet_unsigned(&mut self, low: u64, high: u64) {
        self.unsigned = [self.unsigned[0].max(low), self.unsigned[1].min(high)];
    }

    fn meet_signed(&mut self, low: i64, high: i64) {
        self.signed = [self.signed[0].max(low), self.signed[1].min(high)];
    }

    /// Lets each reading narrow the other.
    fn reconcile(&mut self, ty: Type) {
        let [low, high] = self.unsigned.map(|bound| ty.sign_extend(bound));
        if low <= high {
            self.meet_signed(low, high);
        }
        if (self.signed[0] < 0) == (self.signed[1] < 0) {
            self.meet_unsigned(self.signed[0] as u64 & ty.mask(), self.signed[1] as u64 & ty.mask());
        }
    }

    fn join(self, other: Range) -> Range {
        Range {
            unsigned: [self.unsigned[0].min(other.unsigned[0]), self.unsigned[1].max(other.unsigned[1])],
            signed: [self.signed[0].min(other.signed[0]), self.signed[1].max(other.signed[1])],
        }
    }

    fn obey(&mut self, predicate: Predicate, other: Range) {
        use Predicate::*;
        let ([low, high], [least, most]) = (other.unsigned, other.signed);
        match predicate {
            Equal => {
                self.meet_unsigned(low, high);
                self.meet_signed(least, most);
            }
            NotEqual if low == high && low == self.unsigned[0] => self.unsigned[0] = low.saturating_add(1),
            NotEqual if low == high && low == self.unsigned[1] => self.unsigned[1] = low.saturating_sub(1),
            NotEqual => {}
            UnsignedLess => self.meet_unsigned(0, high.saturating_sub(1)),
            UnsignedLessEqual => self.meet_unsigned(0, high),
            UnsignedGreater => self.meet_unsigned(low.saturating_add(1), u64::MAX),
            UnsignedGreaterEqual => self.meet_unsigned(low, u64::MAX),
            SignedLess => self.meet_signed(i64::MIN, most.saturating_sub(1)),
            SignedLessEqual => self.meet_signed(i64::MIN, most),
            SignedGreater => self.meet_signed(least.saturating_add(1), i64::MAX),
            SignedGreaterEqual => self.meet_signed(least, i64::MAX),
        }
    }

    /// Whether the predicate holds of every two values from the ranges.
    fn always(self, predicate: Predicate, other: Range) -> bool {
        use Predicate::*;
        match predicate {
            Equal => self.unsigned[0] == other.unsigned[1] && self.unsigned[1] == other.unsigned[0],
            NotEqual => {
                [UnsignedLess, UnsignedGreater, SignedLess, SignedGreater].iter().any(|&it| self.always(it, other))
            }
            UnsignedLess => self.unsigned[1] < other.unsigned[0],
            UnsignedLessEqual => self.unsigned[1] <= other.unsigned[0],
            SignedLess => self.signed[1] < other.signed[0],
            SignedLessEqual => self.signed[1] <= other.signed[0],
            _ => other.always(predicate.swapped(), self),
        }
    }

    pub fn decide(self, predicate: Predicate, other: Range) -> Option<bool> {
        [true, false].into_iter().find(|&truth| self.always(if truth { predicate } else { predicate.inverse() }, other))
    }
}

/// Whether a pointer is not null, wherever it is used.
pub fn is_plainly_non_zero(setting: &Setting, function: &Function, mut value: Value) -> bool {
    for _ in 0..MOST_DEPTH {
        let instruction = &function[value];
        value = match instruction.opcode {
            Opcode::Load => return instruction.loaded_range() == LoadedRange::NON_ZERO,
            Opcode::Call | Opcode::InvokeResult => {
                return function.calls[instruction.call()].result.facts.contains(PointerFacts::NON_NULL);
            }
            Opcode::Bitcast if function[instruction.operand()].ty.is_integer_like() => instruction.operand(),
            _ if setting.has(FunctionFlags::NULL_IS_VALID) => return false,
            Opcode::SlotAddress | Opcode::DynamicAllocate => return true,
            Opcode::Symbol => {
                let symbol = &setting.module.symbols[instruction.symbol()];
                let may_be_absent = symbol.linkage == Linkage::Weak && symbol.definition == Definition::Elsewhere;
                return !may_be_absent
                    && !symbol.is_absolute
                    && (symbol.is_defined() || instruction.offset() == 0)
                    && instruction.offset() >= 0;
            }
            // No object lies at null, so no address that is moved within one does.
            Opcode::Offset if instruction.flags.contains(Flags::NO_SIGNED_WRAP) && instruction.offset() != 0 => {
                return true;
            }
            Opcode::Offset | Opcode::Index if instruction.flags.contains(Flags::NO_SIGNED_WRAP) => {
                instruction.operand()
            }
            _ => return false,
        };
    }
    false
}

impl Simplifier<'_> {
    pub(super) fn facts_about(&self, subject: Value) -> impl Iterator<Item = &Fact> {
        let pool = &self.state.facts.pool;
        let all = std::iter::successors(pool.get(self.state.facts.first(subject) as usize), |fact| {
            pool.get(fact.next as usize)
        });
        all.take(MOST_FACTS).filter(|fact| self.flow.dominators.dominates(fact.block, self.cursor.block))
    }

    /// The constant that `value` is known to be here, or itself.
    #[inline(always)]
    pub(super) fn substitute(&self, value: Value) -> Value {
        if self.state.facts.first(value) == END { value } else { self.substitute_by_facts(value) }
    }

    fn substitute_by_facts(&self, value: Value) -> Value {
        // A pointer that equals another need not point to the same object.
        let is_fit = |other: Value| self.known(other).is_some_and(|bits| bits == 0 || self.ty(value) != Type::POINTER);
        self.facts_about(value)
            .find(|fact| fact.predicate == Predicate::Equal && is_fit(fact.other))
            .map_or(value, |fact| fact.other)
    }

    fn add_fact(&mut self, subject: Value, predicate: Predicate, other: Value) {
        if self.at(subject).is_constant() {
            return;
        }
        let facts = &mut self.state.facts;
        if subject.index() >= facts.latest.len() {
            facts.latest.resize(subject.index() + 1, END);
        }
        let next = std::mem::replace(&mut facts.latest[subject], facts.pool.len() as u32);
        facts.pool.push(Fact { block: self.cursor.block, predicate, other, next });
    }

    fn add_bound(&mut self, subject: Value, predicate: Predicate, bits: u64) {
        let bound = self.constant(self.ty(subject), bits.into());
        self.add_fact(subject, predicate, bound);
    }

    /// Notes what the one edge into the block says.
    pub(super) fn assume_on_entry(&mut self) {
        let [arrival] = self.state.arrivals[..] else { return };
        if !self.is_walked(arrival.from) {
            return;
        }
        let terminator = self.function().terminator(arrival.from);
        let side = arrival.edge() - self.function().blocks[arrival.from].edges.start as usize;
        match self.at(terminator).opcode {
            Opcode::Branch => self.assume(self.at(terminator).operand(), side == 0, MOST_DEPTH),
            Opcode::Switch if side != 0 && self.function().cases(terminator).len() <= 64 => {
                let mut cases = self.function().cases(terminator).iter().filter(|case| case.edge as usize == side);
                if let (Some(&case), None) = (cases.next(), cases.next()) {
                    let constant = self.name(case.value);
                    self.add_fact(self.at(terminator).operand(), Predicate::Equal, constant);
                }
            }
            _ => {}
        }
    }

    fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        self.add_bound(condition, Predicate::Equal, truth.into());
        let (instruction, Some(depth)) = (self.at(condition), depth.checked_sub(1)) else { return };
        let [left, right] = instruction.pair();
        match instruction.opcode {
            Opcode::Compare => {
                let predicate = if truth { instruction.predicate() } else { instruction.predicate().inverse() };
                self.add_fact(left, predicate, right);
                self.add_fact(right, predicate.swapped(), left);
            }
            Opcode::And | Opcode::Or if truth == (instruction.opcode == Opcode::And) => {
                self.assume(left, truth, depth);
                self.assume(right, truth, depth);
            }
            Opcode::Xor if self.known(right) == Some(1) => self.assume(left, !truth, depth),
            _ => {}
        }
    }

    pub(super) fn assume_of_argument(&mut self, parameter: Value, place: usize) {
        let described = &self.setting.header.signature.parameters[place];
        let is_readable = described.dereferenceable != 0 && !self.setting.has(FunctionFlags::NULL_IS_VALID);
        if described.ty == Type::POINTER && (described.facts.contains(PointerFacts::NON_NULL) || is_readable) {
            self.add_bound(parameter, Predicate::NotEqual, 0);
        }
    }

    /// Notes the bounds of a block's parameter: those of its arguments, which a counter that cannot wrap only moves
    /// away from.
    pub(super) fn bound_parameter(&mut self, parameter: Value, place: usize) {
        let ty = self.ty(parameter);
        if !ty.is_integer_like() || !(2..=64).contains(&ty.bits()) || self.state.arrivals.len() > MOST_ARRIVALS {
            return;
        }
        let (full, mut joined, mut kept): (Range, Option<Range>, Flags) = (Range::full(ty), None, Flags::all());
        let mut is_counter = false;
        for index in 0..self.state.arrivals.len() {
            let arrival = self.state.arrivals[index];
            let argument = self.argument(arrival, place);
            let step = self.at(argument);
            let is_step = || self.function().resolved(step.operand()) == parameter;
            if self.is_walked(arrival.from) {
                let range = self.range_within(argument, 2);
                joined = Some(joined.map_or(range, |known| known.join(range)));
            } else if step.opcode == Opcode::Add && is_step() {
                let rises =
                    self.function().signed_constant(self.function().resolved(step.right())).is_some_and(|by| by >= 0);
                (kept, is_counter) =
                    (kept & step.flags & if rises { Flags::all() } else { Flags::NO_UNSIGNED_WRAP }, true);
            } else if matches!(step.opcode, Opcode::Offset | Opcode::Index)
                && step.flags.contains(Flags::NO_SIGNED_WRAP)
                && is_step()
            {
                // An address within an object is not null.
                (kept, is_counter) = (kept & Flags::NO_UNSIGNED_WRAP, true);
            } else if argument != parameter {
                return;
            }
        }
        let Some(Range { unsigned: [low, high], signed: [least, _] }) = joined else { return };
        if ty == Type::POINTER {
            if low != 0 && !self.setting.has(FunctionFlags::NULL_IS_VALID) {
                self.add_bound(parameter, Predicate::NotEqual, 0);
            }
            return;
        }
        if low != 0 && kept.contains(Flags::NO_UNSIGNED_WRAP) {
            self.add_bound(parameter, Predicate::UnsignedGreaterEqual, low);
        }
        if !is_counter && high != full.unsigned[1] {
            self.add_bound(parameter, Predicate::UnsignedLessEqual, high);
        } else if is_counter && least != full.signed[0] && kept.contains(Flags::NO_SIGNED_WRAP) {
            self.add_bound(parameter, Predicate::SignedGreaterEqual, least as u64);
        }
    }

    pub(super) fn is_non_negative(&self, value: Value) -> bool {
        self.ty(value).bits() <= 64 && self.range(value).signed[0] >= 0
    }

    /// Of an integer or pointer of at most 64 bits.
    pub(super) fn range(&self, value: Value) -> Range {
        self.range_within(value, MOST_DEPTH)
    }

    fn range_within(&self, value: Value, depth: u32) -> Range {
        let (instruction, ty) = (self.at(value), self.ty(value));
        if instruction.opcode == Opcode::Constant {
            return Range { unsigned: [instruction.bits(); 2], signed: [ty.sign_extend(instruction.bits()); 2] };
        }
        let mut range = Range::full(ty);
        let Some(depth) = depth.checked_sub(1) else { return range };
        self.narrow_by_operation(&mut range, value, depth);
        for fact in self.facts_about(value) {
            range.obey(fact.predicate, self.range_within(fact.other, depth.min(1)));
        }
        if range.unsigned[0] > range.unsigned[1] || range.signed[0] > range.signed[1] {
            return Range::full(ty);
        }
        range.reconcile(ty);
        range
    }

    fn narrow_by_operation(&self, range: &mut Range, value: Value, depth: u32) {
        use Opcode::*;
        let (instruction, ty) = (self.at(value), self.ty(value));
        let [left, right, third] = instruction.triple();
        let of = |operand: Value| self.range_within(operand, depth);
        let by = || self.function().constant(right).filter(|&by| by != 0);
        match instruction.opcode {
            _ if ty == Type::POINTER => {
                range.unsigned[0] = is_plainly_non_zero(self.setting, self.function(), value).into()
            }
            Load if instruction.loaded_range() == LoadedRange::NON_ZERO => range.unsigned[0] = 1,
            Load => range.meet_unsigned(0, instruction.loaded_range().greatest().unwrap_or(u64::MAX)),
            ZeroExtend => range.unsigned = of(left).unsigned,
            SignExtend => range.signed = of(left).signed,
            Bitcast if self.ty(left).is_integer_like() => *range = of(left),
            Truncate if self.ty(left).bits() <= 64 => {
                range.unsigned = Some(of(left).unsigned).filter(|wide| wide[1] <= ty.mask()).unwrap_or(range.unsigned);
            }
            And => range.unsigned[1] = of(left).unsigned[1].min(of(right).unsigned[1]),
            Or | Xor => {
                let [one, other] = [of(left).unsigned, of(right).unsigned];
                let low = if instruction.opcode == Or { one[0].max(other[0]) } else { 0 };
                range.meet_unsigned(low, u64::MAX.unbounded_shr((one[1] | other[1]).leading_zeros()));
            }
            ShiftRightLogical => match by().filter(|&by| by < ty.bits().into()) {
                Some(by) => range.unsigned = of(left).unsigned.map(|bound| bound >> by),
                None => range.unsigned[1] = of(left).unsigned[1],
            },
            UnsignedDivide => range.unsigned[1] = of(left).unsigned[1] / by().unwrap_or(1),
            UnsignedRemainder => range.unsigned[1] = of(right).unsigned[1].saturating_sub(1),
            CountOnes | CountLeadingZeros | CountTrailingZeros => range.meet_unsigned(0, ty.bits().into()),
            UnsignedMin => range.unsigned[1] = of(left).unsigned[1].min(of(right).unsigned[1]),
            UnsignedMax => range.unsigned[0] = of(left).unsigned[0].max(of(right).unsigned[0]),
            SignedMin | SignedMax => {
                let ([one, other], pick) = (
                    [of(left).signed, of(right).signed],
                    if instruction.opcode == SignedMin { i64::min } else { i64::max },
                );
                range.signed = [pick(one[0], other[0]), pick(one[1], other[1])];
            }
            Select => *range = of(right).join(of(third)),
            Add | Multiply | ShiftLeft => {
                let (one, other) = (of(left), of(right));
                let apply = |a: u64, b: u64| match instruction.opcode {
                    Add => u128::from(a) + u128::from(b),
                    Multiply => u128::from(a) * u128::from(b),
                    _ => u128::from(a) << b.min(64),
                };
                let [low, high] = [0, 1].map(|end| apply(one.unsigned[end], other.unsigned[end]));
                if high <= ty.mask().into() || instruction.flags.contains(Flags::NO_UNSIGNED_WRAP) {
                    range.unsigned = [low, high].map(|bound| bound.min(ty.mask().into()) as u64);
                }
                let [least, most] = [0, 1].map(|end| i128::from(one.signed[end]) + i128::from(other.signed[end]));
                let (limits, is_exact) =
                    (range.signed.map(i128::from), instruction.flags.contains(Flags::NO_SIGNED_WRAP));
                if instruction.opcode == Add && (is_exact || least >= limits[0] && most <= limits[1]) {
                    range.signed = [least, most].map(|bound| bound.clamp(limits[0], limits[1]) as i64);
                } else if is_exact && one.signed[0] >= 0 && other.signed[0] >= 0 {
                    range.signed[0] = 0;
                }
            }
            _ => {}
        }
    }
}
