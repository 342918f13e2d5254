//! Operations on integers of two or more whole `i64` words. The code for each is linear in the number of words.

use smallvec::smallvec;

use super::casts::Extension;
use super::{Legalizer, Values};
use crate::ir::{Instruction, Opcode, Predicate, Type, Value};

/// A product of more words than this is a loop.
const MAX_UNROLLED_WORDS: usize = 8;

impl Legalizer<'_> {
    pub(super) fn lower_wide(&mut self, instruction: Instruction) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty) = (instruction.opcode, instruction.ty);
        let [first, second] = instruction.pair();
        let left = self.parts(first);
        let right = if self.operands(&instruction).len() > 1 { self.parts(second) } else { Values::new() };
        let words: Values = match opcode {
            And | Or | Xor => left.iter().zip(&right).map(|(&left, &right)| self.binary(opcode, left, right)).collect(),
            Add | Subtract => self.add_words(opcode == Subtract, &left, &right),
            Multiply if left.len() > MAX_UNROLLED_WORDS => return Some(self.multiply_in_loop(first, second)),
            Multiply => self.multiply_words(&left, &right),
            UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder => {
                return Some(self.divide_wide(opcode, first, second));
            }
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => self.shift_words(opcode, &left, right[0]),
            Compare => return Some(self.compare_words(instruction.predicate(), &left, &right)),
            SwapBytes | ReverseBits => left.iter().rev().map(|&word| self.unary(opcode, word)).collect(),
            CountOnes | CountLeadingZeros | CountTrailingZeros => {
                let count = self.count_in_words(opcode, left);
                return Some(self.resize(Extension::Zero, count, ty));
            }
            _ => return None,
        };
        Some(self.assemble(ty, &words))
    }

    fn pair(&mut self, opcode: Opcode, left: [Value; 2], right: [Value; 2]) -> [Value; 2] {
        let is_zero = |pair: [Value; 2]| pair.iter().all(|&word| self.is_zero(word));
        match (is_zero(left), is_zero(right)) {
            (_, true) => left,
            (true, _) if opcode == Opcode::AddPair => right,
            _ => self.cursor.add_pair(opcode, &[left[0], left[1], right[0], right[1]], [Type::I64; 2]),
        }
    }

    fn add_words(&mut self, subtracts: bool, left: &[Value], right: &[Value]) -> Values {
        let opcode = if subtracts { Opcode::SubtractPair } else { Opcode::AddPair };
        if let (&[a, b], &[c, d]) = (left, right) {
            return Values::from_slice(&self.pair(opcode, [a, b], [c, d]));
        }
        let zero = self.number(Type::I64, 0);
        // 0 or 1 in a sum; 0 or -1 in a difference, where it is its own sign extension.
        let mut carry = zero;
        let mut words = Values::new();
        for (&left, &right) in left.iter().zip(right) {
            let sum = self.pair(opcode, [left, zero], [right, zero]);
            let [word, next] = self.pair(Opcode::AddPair, sum, [carry, if subtracts { carry } else { zero }]);
            words.push(word);
            carry = next;
        }
        words
    }

    fn is_sign_extended(&self, low: Value, high: Value) -> bool {
        let function = self.function();
        let [shifted, amount, _] = function[high].triple();
        match function.signed_constant(low) {
            Some(low) => function.signed_constant(high) == Some(low >> 63),
            None => {
                function[high].opcode == Opcode::ShiftRightArithmetic
                    && shifted == low
                    && function.constant(amount) == Some(63)
            }
        }
    }

    /// The low words of the product, as many as `left` has.
    fn multiply_words(&mut self, left: &[Value], right: &[Value]) -> Values {
        use Opcode::*;
        if let (&[a, b], &[c, d]) = (left, right)
            && self.is_sign_extended(a, b)
            && self.is_sign_extended(c, d)
        {
            return Values::from_slice(&self.cursor.add_pair(SignedMultiplyFull, &[a, c], [Type::I64; 2]));
        }
        let zero = self.number(Type::I64, 0);
        let mut words: Values = smallvec![zero; left.len()];
        for (row, &factor) in right.iter().enumerate() {
            let mut carry = zero;
            for (column, &word) in (row..left.len()).zip(left) {
                if column + 1 == left.len() {
                    let product = self.binary(Multiply, word, factor);
                    let sum = self.binary(Add, words[column], product);
                    words[column] = self.binary(Add, sum, carry);
                    break;
                }
                let product = match self.is_zero(word) || self.is_zero(factor) {
                    true => [zero; 2],
                    false => self.cursor.add_pair(UnsignedMultiplyFull, &[word, factor], [Type::I64; 2]),
                };
                let sum = self.pair(AddPair, product, [words[column], zero]);
                [words[column], carry] = self.pair(AddPair, sum, [carry, zero]);
            }
        }
        words
    }

    fn multiply_in_loop(&mut self, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        let zero = self.number(ty, 0);
        let [product, ..] = self.repeat_times(ty.bits() / 64, [zero, left, right], |this, [product, left, right]| {
            let (words, factor) = (this.parts(left), this.parts(right)[0]);
            let row = this.multiply_words(&words, &[factor]);
            let row = this.assemble(ty, &row);
            [
                this.binary(Opcode::Add, product, row),
                this.binary_with(Opcode::ShiftLeft, left, 64u8),
                this.binary_with(Opcode::ShiftRightLogical, right, 64u8),
            ]
        });
        product
    }

    fn divide_wide(&mut self, opcode: Opcode, dividend: Value, divisor: Value) -> Value {
        use Opcode::*;
        let ty = self.type_of(dividend);
        let (name, unsigned) = match opcode {
            UnsignedDivide => ("__udivti3", opcode),
            UnsignedRemainder => ("__umodti3", opcode),
            SignedDivide => ("__divti3", UnsignedDivide),
            _ => ("__modti3", UnsignedRemainder),
        };
        if ty == Type::I128 {
            return self.call(name, ty, &[dividend, divisor]);
        }
        if opcode != unsigned {
            let signs = [self.sign_of(dividend), self.sign_of(divisor)];
            let (dividend, divisor) = (self.negate_if(signs[0], dividend), self.negate_if(signs[1], divisor));
            let magnitude = self.divide_wide(unsigned, dividend, divisor);
            let sign = if opcode == SignedDivide { self.binary(Xor, signs[0], signs[1]) } else { signs[0] };
            return self.negate_if(sign, magnitude);
        }
        // Long division, a bit at a time. The remainder is no longer than the bits taken so far, so it never overflows.
        let zero = self.number(ty, 0);
        let [quotient, remainder, _] =
            self.repeat_times(ty.bits(), [zero, zero, dividend], |this, [quotient, remainder, rest]| {
                let next_bit = this.binary_with(ShiftRightLogical, rest, ty.bits() - 1);
                let [quotient, remainder, rest] =
                    [quotient, remainder, rest].map(|value| this.binary_with(ShiftLeft, value, 1u8));
                let remainder = this.binary(Or, remainder, next_bit);
                let reduced = this.binary(Subtract, remainder, divisor);
                let fits = this.compare(Predicate::UnsignedGreaterEqual, remainder, divisor);
                let digit = this.resize(Extension::Zero, fits, ty);
                [this.binary(Or, quotient, digit), this.select(fits, reduced, remainder), rest]
            });
        if opcode == UnsignedDivide { quotient } else { remainder }
    }

    fn shift_words(&mut self, opcode: Opcode, words: &[Value], amount: Value) -> Values {
        use Opcode::*;
        let count = words.len();
        let is_left = opcode == ShiftLeft;
        let fill =
            if opcode == ShiftRightArithmetic { self.sign_of(words[count - 1]) } else { self.number(Type::I64, 0) };
        // Ordered so that bits move toward the first word, whichever way the shift goes.
        let mut words = Values::from_slice(words);
        if is_left {
            words.reverse();
        }
        let within = self.binary_with(And, amount, 63u8);
        match self.function().constant(amount) {
            Some(bits) => {
                words.drain(..count.min((bits / 64) as usize));
            }
            None if count == 2 => {
                let whole = self.binary_with(And, amount, 64u8);
                let is_near = self.compare_with(Predicate::Equal, whole, 0);
                words = smallvec![self.select(is_near, words[0], words[1]), self.select(is_near, words[1], fill)];
            }
            None => words = self.skip_words(&words, fill, amount),
        }
        let mut shifted: Values = smallvec![fill; count];
        for (index, &word) in words.iter().enumerate() {
            shifted[index] = match words.get(index + 1) {
                Some(&next) if !self.is_zero(within) => {
                    let (funnel, [high, low]) =
                        if is_left { (FunnelShiftLeft, [word, next]) } else { (FunnelShiftRight, [next, word]) };
                    self.emit(Instruction::new(funnel, Type::I64, &[high, low, within]))
                }
                _ => self.binary(opcode, word, within),
            };
        }
        if is_left {
            shifted.reverse();
        }
        shifted
    }

    /// Drops the first `bits / 64` words and appends as many of `fill`, by way of the stack.
    fn skip_words(&mut self, words: &[Value], fill: Value, bits: Value) -> Values {
        let count = words.len() as u64;
        let slot = self.staging(16 * count);
        for index in 0..2 * count {
            self.store(words.get(index as usize).copied().unwrap_or(fill), slot, 8 * index);
        }
        let skipped = self.binary_with(Opcode::ShiftRightLogical, bits, 6u8);
        // Too large an amount gives poison, but must not read outside the slot.
        let skipped = self.binary_with(Opcode::UnsignedMin, skipped, count);
        let start = self.element(slot, skipped, 8);
        (0..count).map(|index| self.load(Type::I64, start, 8 * index)).collect()
    }

    fn compare_words(&mut self, predicate: Predicate, left: &[Value], right: &[Value]) -> Value {
        use Predicate::*;
        let top = left.len() - 1;
        if predicate.is_equality() {
            let mut differences = self.number(Type::I64, 0);
            for (&left, &right) in left.iter().zip(right) {
                let difference = self.binary(Opcode::Xor, left, right);
                differences = self.binary(Opcode::Or, differences, difference);
            }
            return self.compare_with(predicate, differences, 0);
        }
        // Low words that no value can be below, or above, decide nothing.
        let is_strict_below =
            matches!(predicate, SignedLess | SignedGreaterEqual | UnsignedLess | UnsignedGreaterEqual);
        let neutral = Some(if is_strict_below { 0 } else { u64::MAX });
        let first = right[..top].iter().take_while(|&&word| self.function().constant(word) == neutral).count();
        let unsigned = if predicate.is_signed() { Predicate::from_byte(predicate as u8 + 4) } else { predicate };
        let mut holds = Value::NONE;
        for index in first..=top {
            let decided = self.compare(if index == top { predicate } else { unsigned }, left[index], right[index]);
            holds = if index == first {
                decided
            } else {
                let is_tied = self.compare(Equal, left[index], right[index]);
                self.select(is_tied, holds, decided)
            };
        }
        holds
    }

    fn count_in_words(&mut self, opcode: Opcode, mut words: Values) -> Value {
        // The word at which counting starts comes last.
        if opcode == Opcode::CountTrailingZeros {
            words.reverse();
        }
        let mut total = self.unary(opcode, words[0]);
        for &word in &words[1..] {
            let own = self.unary(opcode, word);
            total = if opcode == Opcode::CountOnes {
                self.binary(Opcode::Add, total, own)
            } else {
                let beyond = self.binary_with(Opcode::Add, total, 64u8);
                let is_empty = self.compare_with(Predicate::Equal, word, 0);
                self.select(is_empty, beyond, own)
            };
        }
        total
    }
}
