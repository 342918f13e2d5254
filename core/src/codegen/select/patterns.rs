//! Shapes of IR that every target looks for.

use super::Selector;
use crate::ir::{FloatPredicate, Opcode, Predicate, Value};

/// How many offsets are folded into one address, so that a long chain is not walked again by each of its users.
const MOST_OFFSETS: usize = 4;

/// What decides a branch, a select or a flag.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    /// A constant is on the right. `owned` when nothing else needs the comparison, so its operands may be folded.
    Integers {
        predicate: Predicate,
        left: Value,
        right: Value,
        owned: bool,
    },
    Floats {
        predicate: FloatPredicate,
        left: Value,
        right: Value,
        comparison: Value,
    },
    /// Whether `value & mask` has a bit set, or with `!any`, has none. The mask is zero-extended from `value`'s type.
    Mask {
        value: Value,
        mask: u64,
        any: bool,
        owned: bool,
    },
    /// The same for a mask in a register.
    Common {
        left: Value,
        right: Value,
        any: bool,
    },
    /// Whether the operation, which the root must select itself, overflows.
    Overflow {
        operation: Value,
        overflows: bool,
    },
}

impl Test {
    pub fn inverse(mut self) -> Test {
        match &mut self {
            Test::Integers { predicate, .. } => *predicate = predicate.inverse(),
            Test::Floats { predicate, .. } => *predicate = predicate.inverse(),
            Test::Mask { any, .. } | Test::Common { any, .. } | Test::Overflow { overflows: any, .. } => *any = !*any,
        }
        self
    }
}

impl Selector<'_> {
    /// The cheapest test of an `i1`. A comparison is made again beside each user, wherever it was written.
    pub fn test(&mut self, condition: Value) -> Test {
        let instruction = self.at(condition);
        let [left, right] = instruction.pair();
        match instruction.opcode {
            Opcode::Compare | Opcode::FloatCompare if !instruction.has_effect() => self.comparison(condition),
            Opcode::Xor if self.function.constant(right) == Some(1) && self.at(left).opcode != Opcode::Xor => {
                self.test(left).inverse()
            }
            Opcode::Result
                if is_overflow(self.at(left).opcode) && self.uses(condition) == 1 && self.take_preceding(left) =>
            {
                Test::Overflow { operation: left, overflows: true }
            }
            Opcode::Truncate => Test::Mask { value: left, mask: 1, any: true, owned: self.uses(condition) == 1 },
            _ => Test::Mask { value: condition, mask: 1, any: true, owned: true },
        }
    }

    /// The test that a `Compare` or `FloatCompare` makes.
    pub fn comparison(&self, comparison: Value) -> Test {
        let instruction = self.at(comparison);
        let [mut left, mut right] = instruction.pair();
        if instruction.opcode == Opcode::FloatCompare {
            let predicate = instruction.float_predicate();
            // LLVM asks whether a value is NaN by comparing it with zero, which would take a register.
            if matches!(predicate, FloatPredicate::Ordered | FloatPredicate::Unordered)
                && self.function.constant(right) == Some(0)
            {
                right = left;
            }
            return Test::Floats { predicate, left, right, comparison };
        }
        let mut predicate = instruction.predicate();
        if self.at(left).is_constant() && !self.at(right).is_constant() {
            (left, right, predicate) = (right, left, predicate.swapped());
        }
        let owned = self.uses(comparison) == 1;
        if predicate.is_equality() && self.at(left).opcode == Opcode::And && self.uses(left) == 1 {
            let ([value, other], any) = (self.at(left).pair(), predicate == Predicate::NotEqual);
            match (self.function.constant(other), self.function.constant(right)) {
                (Some(mask), Some(0)) => return Test::Mask { value, mask, any, owned },
                (Some(mask), Some(bit)) if bit == mask && bit.is_power_of_two() => {
                    return Test::Mask { value, mask, any: !any, owned };
                }
                (None, Some(0)) => return Test::Common { left: value, right: other, any },
                _ => {}
            }
        }
        Test::Integers { predicate, left, right, owned }
    }

    /// An address as a pointer and the constant offsets that are worth folding, as long as `fits` their sum.
    #[inline]
    pub fn peel_offsets(&self, mut address: Value, mut offset: i64, fits: impl Fn(i64) -> bool) -> (Value, i64) {
        for _ in 0..MOST_OFFSETS {
            let instruction = self.at(address);
            let sum = offset.wrapping_add(instruction.offset());
            if instruction.opcode != Opcode::Offset || !self.should_fold_address(address) || !fits(sum) {
                break;
            }
            (address, offset) = (instruction.operand(), sum);
        }
        (address, offset)
    }

    /// The operands of a binary operation, with a constant on the right if it is commutative.
    #[inline]
    pub fn binary_operands(&self, value: Value) -> (Value, Value) {
        let instruction = self.at(value);
        let [left, right] = instruction.pair();
        if self.at(left).is_constant() && instruction.opcode.is_commutative() { (right, left) } else { (left, right) }
    }

    /// A shift amount without a mask that the processor applies anyway, or casts that keep its low bits.
    pub fn shift_amount(&self, mut amount: Value, bits: u32) -> Value {
        for _ in 0..3 {
            let instruction = self.at(amount);
            let ([operand, mask], needed) = (instruction.pair(), u64::from(bits - 1));
            amount = match instruction.opcode {
                Opcode::ZeroExtend | Opcode::SignExtend if self.at(operand).ty.bits() >= 8 => operand,
                Opcode::And
                    if bits >= 32 && self.function.constant(mask).is_some_and(|mask| mask & needed == needed) =>
                {
                    operand
                }
                _ => break,
            };
        }
        amount
    }
}

fn is_overflow(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, UnsignedAddOverflow | SignedAddOverflow | UnsignedSubtractOverflow | SignedSubtractOverflow)
        || matches!(opcode, UnsignedMultiplyOverflow | SignedMultiplyOverflow)
}
