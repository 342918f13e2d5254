//! Additions and subtractions, of integers and of pointers.

use super::super::immediates::signed_arithmetic;
use super::super::instruction::{Condition, Op, Shift};
use super::super::opcodes::*;
use super::bits::BitField;
use super::{Lowering, ZERO};
use crate::codegen::machine::VReg;
use crate::ir::{Opcode, Value};

impl Lowering<'_, '_> {
    pub(super) fn add_or_subtract(&mut self, value: Value) {
        let (mut left, mut right) = self.binary_operands(value);
        let (subtracts, wide) = (self.at(value).opcode == Opcode::Subtract, self.is_wide(value));
        let destination = self.destination(value);
        if let Some(constant) = self.constant(right) {
            let source = self.register(left);
            return self.add_constant(
                destination,
                source,
                if subtracts { constant.wrapping_neg() } else { constant },
                wide,
            );
        }
        if !subtracts && self.saving_as_operand(left) > self.saving_as_operand(right) {
            (left, right) = (right, left);
        }
        if self.is_foldable_product(right) {
            let addend = self.register_or_zero(left);
            self.multiply_add(destination, right, addend, subtracts);
        } else if let Some(condition) = self.widened_comparison(right).filter(|_| !subtracts) {
            let (source, condition) = (self.register(left), self.set_flags(condition));
            self.put(CSINC.wide(wide).when(condition.inverse()), &[destination, source, source]);
        } else {
            self.arithmetic(if subtracts { SUB } else { ADD }, destination, left, right);
        }
    }

    /// The comparison that `value` gives as 0 or 1.
    fn widened_comparison(&self, value: Value) -> Option<Value> {
        self.fold(value, Opcode::ZeroExtend).map(|it| it.operand()).filter(|&operand| self.is_comparison(operand))
    }

    /// How much is gained by making `value` the operand that an addition can fold.
    fn saving_as_operand(&self, value: Value) -> u8 {
        if self.is_foldable_product(value) || self.widened_comparison(value).is_some() {
            2
        } else {
            u8::from(self.folds_as_operand(value))
        }
    }

    pub(super) fn folds_as_operand(&self, value: Value) -> bool {
        let (field, bits) = (self.field(value), self.bits(value));
        field.source != value && self.as_shift(field, bits).map_or(is_extension(field), |(_, amount)| amount != 0)
    }

    /// `op`, an addition or subtraction, reading `field` through its last register.
    fn with_field(&self, op: Op, field: BitField, bits: u32) -> Option<Op> {
        match self.as_shift(field, bits) {
            Some((shift, amount)) => Some(op.shifted(shift, amount)),
            None => is_extension(field).then(|| op.extended(field.length, field.signed, field.to)),
        }
    }

    /// `op` is an addition or a subtraction, which sets the flags if the destination is `ZERO`.
    pub(super) fn arithmetic(&mut self, op: Op, destination: VReg, left: Value, right: Value) {
        let (bits, sized) = (self.bits(left), op.wide(self.is_wide(left)));
        if let Some(op) = self.constant(right).and_then(|constant| signed_arithmetic(sized, constant)) {
            let source = self.register(left);
            return self.put(op, &[destination, source]);
        }
        let (first, field) = (self.register_or_zero(left), self.field(right));
        let (op, second) = match self.with_field(sized, field, bits) {
            Some(op) if first != ZERO => (op, self.register(field.source)),
            _ => self.shifted_operand(op, right),
        };
        self.put(op, &[destination, first, second]);
    }

    pub(super) fn add_constant(&mut self, destination: VReg, source: VReg, constant: i64, wide: bool) {
        let (op, low) = (ADD.wide(wide), constant % 0x1000);
        if let Some(op) = signed_arithmetic(op, constant) {
            self.put(op, &[destination, source]);
        } else if let (Some(high), Some(low)) = (signed_arithmetic(op, constant - low), signed_arithmetic(op, low)) {
            let partial = self.integer(wide);
            self.put(high, &[partial, source]);
            self.put(low, &[destination, partial]);
        } else {
            let constant = self.integer_constant(if wide { 8 } else { 4 }, constant as u64);
            self.put(op, &[destination, source, constant]);
        }
    }

    pub(super) fn pointer_arithmetic(&mut self, value: Value) {
        let (instruction, destination) = (self.at(value), self.destination(value));
        let [pointer, index] = instruction.pair();
        if instruction.opcode == Opcode::Offset {
            let fits = |sum: i64| signed_arithmetic(ADD, sum).is_some();
            let (pointer, offset) = self.peel_offsets(pointer, instruction.offset(), fits);
            let source = self.register(pointer);
            return self.add_constant(destination, source, offset, true);
        }
        let (base, rest) = self.base_with_offset(pointer, instruction.displacement().into());
        let sum = if rest == 0 { destination } else { self.integer(true) };
        self.add_index(sum, base, index, instruction.shift());
        if rest != 0 {
            self.add_constant(destination, sum, rest, true);
        }
    }

    /// A register for `pointer`, which takes in the offset if that is free, and what is left of the offset.
    pub(super) fn base_with_offset(&mut self, pointer: Value, offset: i64) -> (VReg, i64) {
        match self.anchor(pointer, offset) {
            Some((anchor, displacement)) => (self.address_of(anchor, displacement), 0),
            None => (self.register(pointer), offset),
        }
    }

    pub(super) fn add_index(&mut self, destination: VReg, base: VReg, index: Value, shift: u32) {
        if shift == 0 && self.is_foldable_product(index) {
            return self.multiply_add(destination, index, base, false);
        }
        let field = self.field(index);
        let folded = field.shifted_left(shift).and_then(|shifted| self.with_field(ADD.wide(true), shifted, 64));
        let (op, source) = folded.map_or((ADD.wide(true).shifted(Shift::Left, shift), index), |op| (op, field.source));
        let source = self.register(source);
        self.put(op, &[destination, base, source]);
    }

    pub(super) fn add_or_subtract_pair(&mut self, value: Value) {
        let &[left_low, left_high, right_low, right_high] = self.function.operands(value) else {
            unreachable!("a pair has two halves")
        };
        let (low, high) = if self.at(value).opcode == Opcode::AddPair { (ADDS, ADC) } else { (SUBS, SBC) };
        let (left, right) = (self.register_or_zero(left_high), self.register_or_zero(right_high));
        let (low_result, high_result) = (self.result_or_zero(value, 0), self.result_or_zero(value, 1));
        self.arithmetic(low, low_result, left_low, right_low);
        self.put(high.wide(true), &[high_result, left, right]);
    }

    /// Selects an operation that may overflow, and gives the condition under which it did.
    pub(super) fn overflowing(&mut self, tuple: Value) -> Condition {
        let [left, right] = self.at(tuple).pair();
        let (op, condition) = match self.at(tuple).opcode {
            Opcode::UnsignedAddOverflow => (ADDS, Condition::HigherOrSame),
            Opcode::SignedAddOverflow => (ADDS, Condition::Overflow),
            Opcode::UnsignedSubtractOverflow => (SUBS, Condition::Lower),
            Opcode::SignedSubtractOverflow => (SUBS, Condition::Overflow),
            _ => return self.multiply_overflowing(tuple),
        };
        let destination = self.result_or_zero(tuple, 0);
        self.arithmetic(op, destination, left, right);
        condition
    }
}

fn is_extension(field: BitField) -> bool {
    field.from == 0 && field.to <= 4 && matches!(field.length, 8 | 16 | 32)
}
