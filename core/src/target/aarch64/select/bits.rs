//! Shifts, extensions, masks and the logical instructions.
//!
//! A chain of constant shifts, masks and casts moves one run of bits. Described as a [`BitField`], it is one
//! instruction, or a free part of another's operand.

use super::super::immediates;
use super::super::instruction::{Op, Shift};
use super::super::opcodes::*;
use super::{Lowering, ZERO};
use crate::codegen::machine::{Class, VReg};
use crate::ir::{Opcode, Type, Value};

/// How many instructions one field may stand for.
const MOST_STEPS: u32 = 4;

/// `length` bits of `source`, from bit `from`, placed at bit `to`, with zeros below and zeros or the sign above.
#[derive(Clone, Copy, Debug)]
pub struct BitField {
    pub source: Value,
    pub from: u32,
    pub length: u32,
    pub to: u32,
    pub signed: bool,
}

impl BitField {
    pub fn whole(source: Value, length: u32) -> BitField {
        BitField { source, from: 0, length, to: 0, signed: false }
    }

    fn end(self) -> u32 {
        self.to + self.length
    }

    /// The same value of `bits` bits, extended beyond them with its sign or with zeros.
    fn extended(self, bits: u32, signed: bool) -> Option<BitField> {
        if self.end() == bits { Some(BitField { signed, ..self }) } else { (signed || !self.signed).then_some(self) }
    }

    /// Without the bits outside `low..high`.
    fn clipped(self, low: u32, high: u32) -> Option<BitField> {
        let (to, end) = (self.to.max(low), self.end().min(high));
        (to < end).then(|| BitField { from: self.from + to - self.to, length: end - to, to, ..self })
    }

    pub fn shifted_left(self, amount: u32) -> Option<BitField> {
        BitField { to: self.to + amount, ..self }.clipped(0, 64)
    }

    fn shifted_right(self, amount: u32) -> Option<BitField> {
        self.clipped(amount, 64).map(|field| BitField { to: field.to - amount, ..field })
    }

    fn masked(self, mask: u64) -> Option<BitField> {
        let (low, high) = (mask.trailing_zeros(), 64 - mask.leading_zeros());
        let is_run = mask != 0 && mask.count_ones() == high - low;
        let keeps_copies_of_sign = self.signed && high > self.end();
        self.clipped(low, high).filter(|_| is_run && !keeps_copies_of_sign).map(|it| BitField { signed: false, ..it })
    }

    /// Whether one instruction makes it as a value of `bits` bits, with the upper half clear if those are 32.
    fn is_encodable(self, bits: u32) -> bool {
        (self.from == 0 || self.to == 0) && !(self.signed && bits <= 32 && self.from + self.length > 32)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.length) << self.to
    }
}

impl Lowering<'_, '_> {
    /// `value` as a field of the furthest source worth reaching; else as the whole of itself.
    #[inline]
    pub(super) fn field(&self, value: Value) -> BitField {
        self.folded_field(value, MOST_STEPS)
    }

    #[inline]
    fn folded_field(&self, value: Value, steps: u32) -> BitField {
        use Opcode::*;
        let is_worthwhile = match self.at(value).opcode {
            Truncate => true,
            ZeroExtend | SignExtend => self.uses(value) == 1 || self.is_in_this_block(value),
            ShiftLeft if steps == MOST_STEPS => self.is_in_this_block(value),
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | And => self.foldable(value).is_some(),
            _ => false,
        };
        let field = if is_worthwhile && steps != 0 { self.own_field(value, steps) } else { None };
        field.unwrap_or(BitField::whole(value, self.bits(value)))
    }

    /// The field that the instruction of `value` makes, if it makes one.
    fn own_field(&self, value: Value, steps: u32) -> Option<BitField> {
        use Opcode::*;
        let (instruction, bits) = (self.at(value), self.bits(value));
        let ([operand, second], opcode) = (instruction.pair(), instruction.opcode);
        let (operand_bits, is_cast) = (self.bits(operand), matches!(opcode, Truncate | ZeroExtend | SignExtend));
        let constant = if is_cast { 0 } else { self.function.constant(second)? };
        if opcode != And && constant >= u64::from(bits) || self.at(operand).ty.is_vector() {
            return None;
        }
        let apply = |field: BitField| {
            let moved = match opcode {
                ZeroExtend | SignExtend => field.extended(operand_bits, opcode == SignExtend),
                ShiftLeft => field.shifted_left(constant as u32),
                ShiftRightLogical => field.extended(bits, false)?.shifted_right(constant as u32),
                ShiftRightArithmetic => field.extended(bits, true)?.shifted_right(constant as u32),
                And => field.masked(constant),
                _ => Some(field),
            };
            let moved = moved?.clipped(0, bits)?;
            Some(BitField { signed: moved.signed && moved.end() < bits, ..moved }).filter(|it| it.is_encodable(bits))
        };
        apply(self.folded_field(operand, steps - 1)).or_else(|| apply(BitField::whole(operand, operand_bits)))
    }

    fn put_field(&mut self, destination: VReg, field: BitField, wide: bool) {
        let BitField { from, length, to, signed, .. } = field;
        let source = self.register(field.source);
        let wide = if signed { wide } else { from.max(to) + length > 32 };
        if (from, length, to, signed) == (0, 32, 0, false) {
            self.put(ORR, &[destination, ZERO, source]);
        } else if let Some(mask) = (from == to && !signed).then(|| immediates::logical(field.mask(), wide)).flatten() {
            self.put(AND.wide(wide).logical_immediate(mask), &[destination, source]);
        } else {
            self.put(if signed { SBFM } else { UBFM }.field(wide, from, length, to), &[destination, source]);
        }
    }

    /// Selects the root as one move of bits, if it is one.
    fn define_field(&mut self, value: Value) -> bool {
        let Some(field) = self.own_field(value, MOST_STEPS) else { return false };
        let (destination, wide) = (self.destination(value), self.is_wide(value));
        self.put_field(destination, field, wide);
        true
    }

    /// Whether the register of the field's source holds nothing but the field.
    pub(super) fn is_bare(&self, field: BitField) -> bool {
        field.from == 0 && self.known_width(field.source) + u32::from(field.signed) <= field.length
    }

    /// The shift of its source's register that gives `field` as a value of `bits` bits.
    pub(super) fn as_shift(&self, field: BitField, bits: u32) -> Option<(Shift, u32)> {
        let top = field.from + field.length;
        if field.from == 0 && (field.end() >= bits || self.is_bare(field)) {
            Some((Shift::Left, field.to))
        } else if field.to != 0 || top > bits.max(32) {
            None
        } else if field.length >= bits {
            Some((Shift::Right, field.from))
        } else if field.signed {
            (top == bits.max(32)).then_some((Shift::RightSigned, field.from))
        } else {
            (top == bits.max(32) || self.known_width(field.source) <= top).then_some((Shift::Right, field.from))
        }
    }

    /// A register in which `value` is extended to at least 32 bits.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> VReg {
        let bits = self.bits(value);
        if bits >= 32 {
            return self.register(value);
        }
        if let Some(constant) = self.constant(value) {
            let kept = if signed { u64::MAX } else { self.at(value).ty.mask() };
            return self.integer_constant(4, constant as u64 & kept);
        }
        if self.is_extended(value, signed) {
            return self.register(value);
        }
        let field = self.field(value).extended(bits, signed).filter(|field| field.is_encodable(32));
        let destination = self.integer(false);
        self.put_field(destination, field.unwrap_or(BitField { signed, ..BitField::whole(value, bits) }), false);
        destination
    }

    pub(super) fn is_extended(&self, value: Value, signed: bool) -> bool {
        self.known_width(value) + u32::from(signed) <= self.bits(value) || !signed && self.is_set_from_flags(value)
    }

    pub(super) fn extension(&mut self, value: Value) {
        let (operand, wide) = (self.at(value).operand(), self.is_wide(value));
        if self.at(value).opcode == Opcode::SignExtend {
            let destination = self.destination(value);
            if self.load_signed(destination, operand, wide) {
                return;
            }
            if self.is_comparison(operand) {
                let condition = self.set_flags(operand);
                return self.put(CSINV.wide(wide).when(condition.inverse()), &[destination, ZERO, ZERO]);
            }
        }
        if self.at(value).opcode == Opcode::ZeroExtend
            && self.foldable(operand).is_some()
            && self.is_set_from_flags(operand)
        {
            let (destination, condition) = (self.destination(value), self.set_flags(operand));
            return self.set_if(destination, condition);
        }
        let defined = self.define_field(value);
        debug_assert!(defined, "an extension is always a field");
    }

    pub(super) fn shift(&mut self, value: Value) {
        if self.define_field(value) {
            return;
        }
        let [operand, amount] = self.at(value).pair();
        let (op, source) = match self.at(value).opcode {
            Opcode::ShiftLeft => (LSLV, self.register(operand)),
            Opcode::ShiftRightLogical => (LSRV, self.extended(operand, false)),
            _ => (ASRV, self.extended(operand, true)),
        };
        let amount = self.shift_amount(amount, self.bits(value));
        let (destination, amount, wide) = (self.destination(value), self.register(amount), self.is_wide(value));
        self.put(op.wide(wide), &[destination, source, amount]);
    }

    pub(super) fn funnel_shift(&mut self, value: Value) {
        let ([high, low, amount], bits, wide) = (self.at(value).triple(), self.bits(value), self.is_wide(value));
        let leftward = self.at(value).opcode == Opcode::FunnelShiftLeft;
        if let Some(amount) = self.constant(amount) {
            let right = if leftward { amount.wrapping_neg() } else { amount } as u32 & (bits - 1);
            let low = if leftward && right == 0 { high } else { low };
            return self.define(value, EXTR.doubly_wide(wide).with(right << 10), [high, low]);
        }
        let amount = self.shift_amount(amount, bits);
        let (destination, source, mut amount) = (self.destination(value), self.register(high), self.register(amount));
        if leftward {
            let negated = self.integer(false);
            self.put(SUB, &[negated, ZERO, amount]);
            amount = negated;
        }
        self.put(RORV.wide(wide), &[destination, source, amount]);
    }

    pub(super) fn count_or_reverse(&mut self, value: Value) {
        let (operand, wide) = (self.at(value).operand(), self.is_wide(value));
        let (destination, source) = (self.destination(value), self.register(operand));
        match self.at(value).opcode {
            Opcode::CountLeadingZeros => self.put(CLZ.wide(wide), &[destination, source]),
            Opcode::ReverseBits => self.put(RBIT.wide(wide), &[destination, source]),
            Opcode::SwapBytes => self.put(if wide { REV_64 } else { REV_32 }, &[destination, source]),
            Opcode::CountTrailingZeros => {
                let reversed = self.integer(wide);
                self.put(RBIT.wide(wide), &[reversed, source]);
                self.put(CLZ.wide(wide), &[destination, reversed]);
            }
            _ => {
                let [bytes, counts, sum] = [(); 3].map(|()| self.temporary(Class::Float, 8));
                self.put(FMOV_FROM_INTEGER.doubly_wide(wide), &[bytes, source]);
                self.put(CNT_8B, &[counts, bytes]);
                self.put(ADDV_8B, &[sum, counts]);
                self.put(FMOV_TO_INTEGER, &[destination, sum]);
            }
        }
    }

    pub(super) fn logical(&mut self, value: Value) {
        let (opcode, (left, right)) = (self.at(value).opcode, self.binary_operands(value));
        if self.at(value).ty == Type::I1 && self.define_condition(value) {
            return;
        }
        let (destination, ty) = (self.destination(value), self.at(value).ty);
        let op = match opcode {
            Opcode::And if self.define_field(value) => return,
            Opcode::Or if self.insert_field(value, left, right) || self.insert_field(value, right, left) => return,
            Opcode::And => AND,
            Opcode::Or => ORR,
            _ => EOR,
        };
        match self.function.constant(right) {
            Some(ones) if opcode == Opcode::Xor && ones == ty.mask() && ty != Type::I1 => {
                let (op, source) = self.shifted_operand(ORR.inverting(), left);
                self.put(op, &[destination, ZERO, source]);
            }
            Some(constant) => self.logical_with_constant(op, destination, left, constant),
            None => self.logical_with_register(op, destination, left, right),
        }
    }

    /// The constant is zero-extended, and a mask clears every bit above it.
    pub(super) fn logical_with_constant(&mut self, op: Op, destination: VReg, left: Value, constant: u64) {
        let is_mask = op == AND || op == ANDS;
        let wide = self.is_wide(left) && !(is_mask && constant >> 32 == 0);
        let source = self.register(left);
        let bits = immediates::logical(constant, wide).or_else(|| {
            let unseen = if is_mask { self.known_width(left) } else { self.bits(left) };
            immediates::logical(constant | u64::MAX.unbounded_shl(unseen), wide)
        });
        match bits {
            Some(bits) => self.put(op.wide(wide).logical_immediate(bits), &[destination, source]),
            None => {
                let constant = self.integer_constant(if wide { 8 } else { 4 }, constant);
                self.put(op.wide(wide), &[destination, source, constant]);
            }
        }
    }

    pub(super) fn logical_with_register(&mut self, op: Op, destination: VReg, mut left: Value, mut right: Value) {
        let folds = |it: &Self, value: Value| it.inverted(value).is_some() || it.folds_as_shift(value);
        if !folds(self, right) && folds(self, left) {
            (left, right) = (right, left);
        }
        let (op, right) = self.inverted(right).map_or((op, right), |inner| (op.inverting(), inner));
        let first = self.register(left);
        let (op, second) = self.shifted_operand(op, right);
        self.put(op, &[destination, first, second]);
    }

    /// What `value` is the complement of.
    pub(super) fn inverted(&self, value: Value) -> Option<Value> {
        let ([operand, ones], opcode) = (self.at(value).pair(), self.at(value).opcode);
        (opcode == Opcode::Xor && self.constant(ones) == Some(-1) && self.is_in_this_block(value)).then_some(operand)
    }

    fn folds_as_shift(&self, value: Value) -> bool {
        let field = self.field(value);
        field.from + field.to != 0 && self.as_shift(field, self.bits(value)).is_some()
    }

    /// `op` at the width of `value`, and the register to give it last so that it reads `value`.
    pub(super) fn shifted_operand(&mut self, op: Op, value: Value) -> (Op, VReg) {
        let (field, op) = (self.field(value), op.wide(self.is_wide(value)));
        match self.as_shift(field, self.bits(value)) {
            Some((shift, amount)) => (op.shifted(shift, amount), self.register(field.source)),
            None => (op, self.register(value)),
        }
    }

    /// Selects `kept | inserted` as an insertion, if `inserted` is a field and `kept` has a hole for it.
    fn insert_field(&mut self, value: Value, kept: Value, inserted: Value) -> bool {
        let Some([target, mask]) = self.fold(kept, Opcode::And).map(|and| and.pair()) else { return false };
        let (field, ty) = (self.field(inserted), self.at(value).ty);
        let fits = !field.signed && field.from + field.length <= ty.bits().max(32);
        if !fits || self.function.constant(mask) != Some(!field.mask() & ty.mask()) {
            return false;
        }
        self.define(value, BFM.field(ty.bits() > 32, field.from, field.length, field.to), [target, field.source]);
        true
    }
}
