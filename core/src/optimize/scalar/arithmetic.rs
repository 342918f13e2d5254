//! Rules for sums, products, quotients and addresses.
//!
//! Constants move to the right and outwards, where they meet and fold. Within an address, the constant comes last.

use super::Simplifier;
use crate::ir::{Flags, Instruction, Opcode, Predicate, Type, Value};
use crate::optimize::evaluate::{binary, mask, signed};

const WRAP_FLAGS: Flags = Flags::NO_SIGNED_WRAP.union(Flags::NO_UNSIGNED_WRAP);
/// Relocations and frame offsets have 32 bits, which a folded offset must leave room in.
const MOST_FOLDED_OFFSET: u64 = 1 << 28;

impl Simplifier<'_> {
    pub(super) fn rewrite_binary(&mut self, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, [left, right]) = (instruction.opcode, instruction.ty, instruction.pair());
        let is_division = matches!(opcode, UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder);
        // An undefined value may be taken for zero.
        if self.at(left).opcode == Undefined || self.at(right).opcode == Undefined && !is_division {
            let zero = self.constant(ty, 0);
            let [left, right] = [left, right].map(|it| if self.at(it).opcode == Undefined { zero } else { it });
            return Some(self.emit(instruction.with_pair(left, right)));
        }
        if opcode.is_commutative() && self.known(right).is_none() && self.known(left).is_some() {
            return Some(self.emit(instruction.with_pair(right, left)));
        }
        let simpler = match (opcode, self.known(right)) {
            (Subtract | Xor, _) if left == right => Some(self.constant(ty, 0)),
            (And | Or | UnsignedMin | UnsignedMax | SignedMin | SignedMax, _) if left == right => Some(left),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic, Some(0)) => Some(left),
            (Multiply | And, Some(0)) => Some(right),
            (Multiply | UnsignedDivide | SignedDivide, Some(1)) => Some(left),
            (And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic, _) => {
                self.rewrite_bitwise(instruction)
            }
            (UnsignedMin | UnsignedMax | SignedMin | SignedMax, _) => self.rewrite_extremum(instruction),
            (Add, Some(bits)) => self.add_constant(instruction, bits),
            (Add, None) => self.add(left, right).or_else(|| self.add(right, left)),
            (Subtract, Some(bits)) => {
                let keeps_sign = signed(ty, bits) != signed(ty, bits.wrapping_neg());
                let flags = if keeps_sign { instruction.flags & Flags::NO_SIGNED_WRAP } else { Flags::empty() };
                Some(self.binary_with(Add, left, bits.wrapping_neg(), flags))
            }
            (Subtract, None) => self.subtract(left, right),
            (Multiply, Some(bits)) => self.multiply_by(instruction, bits),
            (Multiply, None) => None,
            (_, divisor) => self.divide(instruction, divisor),
        };
        if simpler.is_none() && opcode.is_commutative() && self.known(right).is_none() {
            let earlier = self.look_up(&instruction.with_pair(right, left))?;
            self.cursor.function[earlier].flags &= instruction.flags;
            return Some(earlier);
        }
        simpler
    }

    fn rewrite_extremum(&mut self, instruction: &Instruction) -> Option<Value> {
        let [left, right] = instruction.pair();
        let takes_left = match instruction.opcode {
            Opcode::UnsignedMin => Predicate::UnsignedLessEqual,
            Opcode::UnsignedMax => Predicate::UnsignedGreaterEqual,
            Opcode::SignedMin => Predicate::SignedLessEqual,
            _ => Predicate::SignedGreaterEqual,
        };
        [(left, right), (right, left)]
            .into_iter()
            .find(|&(one, other)| self.decide(takes_left, one, other) == Some(true))
            .map(|pair| pair.0)
    }

    fn add_constant(&mut self, sum: &Instruction, bits: u128) -> Option<Value> {
        let (ty, inner) = (sum.ty, self.at(sum.operand()));
        if let Some((term, more)) = self.with_constant(sum.operand(), Opcode::Add) {
            let total = bits.wrapping_add(more);
            let mut flags = sum.flags & inner.flags & WRAP_FLAGS;
            if signed(ty, bits).checked_add(signed(ty, more)) != Some(signed(ty, total)) {
                flags -= Flags::NO_SIGNED_WRAP;
            }
            return Some(self.binary_with(Opcode::Add, term, total, flags));
        }
        match inner.opcode {
            Opcode::Subtract => {
                let minuend = self.known(inner.operand())?;
                let minuend = self.constant(ty, minuend.wrapping_add(bits));
                Some(self.binary(Opcode::Subtract, minuend, inner.right()))
            }
            _ if ty == Type::I1 => Some(self.not(sum.operand())),
            _ => None,
        }
    }

    fn add(&mut self, left: Value, right: Value) -> Option<Value> {
        let difference = Some(self.at(left)).filter(|it| it.opcode == Opcode::Subtract)?;
        if difference.right() == right {
            return Some(difference.operand());
        }
        (self.known(difference.operand()) == Some(0)).then(|| self.binary(Opcode::Subtract, right, difference.right()))
    }

    fn subtract(&mut self, left: Value, right: Value) -> Option<Value> {
        let (first, second, none) = (self.at(left), self.at(right), Flags::empty());
        match (first.opcode, second.opcode) {
            (Opcode::Add, _) if first.operand() == right => Some(first.right()),
            (Opcode::Add, _) if first.right() == right => Some(first.operand()),
            (_, Opcode::Subtract) if second.operand() == left => Some(second.right()),
            (_, Opcode::Subtract) if self.known(second.operand()) == Some(0) => {
                Some(self.binary(Opcode::Add, left, second.right()))
            }
            (Opcode::Add, Opcode::Add) if first.operand() == second.operand() => {
                Some(self.binary(Opcode::Subtract, first.right(), second.right()))
            }
            (_, Opcode::Add) if second.operand() == left && self.known(second.right()).is_some() => {
                Some(self.constant(first.ty, self.known(second.right())?.wrapping_neg()))
            }
            (Opcode::Bitcast, Opcode::Bitcast)
                if first.ty == Type::I64 && [first, second].iter().all(|it| self.ty(it.operand()) == Type::POINTER) =>
            {
                let [(high, above), (low, below)] = [first, second].map(|cast| self.split_offset(cast.operand()));
                let (indexed, distance) = (self.at(high), above.wrapping_sub(below) as u128);
                if high == low {
                    return Some(self.constant(Type::I64, distance));
                }
                (indexed.opcode == Opcode::Index && indexed.operand() == low && indexed.displacement() == 0)
                    .then_some(())?;
                let scaled =
                    self.binary_with(Opcode::ShiftLeft, indexed.right(), indexed.shift().into(), indexed.flags);
                Some(self.binary_with(Opcode::Add, scaled, distance, none))
            }
            _ => None,
        }
    }

    fn multiply_by(&mut self, product: &Instruction, factor: u128) -> Option<Value> {
        let (ty, left, inner) = (product.ty, product.operand(), self.at(product.operand()));
        if matches!(inner.opcode, Opcode::UnsignedDivide | Opcode::SignedDivide)
            && inner.flags.contains(Flags::EXACT)
            && self.known(inner.right()) == Some(factor)
        {
            return Some(inner.operand());
        } else if let Some((term, more)) = self.with_constant(left, Opcode::Multiply) {
            return Some(self.binary_with(Opcode::Multiply, term, factor.wrapping_mul(more), Flags::empty()));
        } else if factor == mask(ty) {
            let zero = self.constant(ty, 0);
            return Some(self.binary(Opcode::Subtract, zero, left));
        }
        let flags = if signed(ty, factor) < 0 { product.flags - Flags::NO_SIGNED_WRAP } else { product.flags };
        factor.is_power_of_two().then(|| self.binary_with(Opcode::ShiftLeft, left, factor.ilog2().into(), flags))
    }

    fn divide(&mut self, division: &Instruction, divisor: Option<u128>) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, [left, right]) = (division.opcode, division.ty, division.pair());
        if matches!(opcode, SignedDivide | SignedRemainder) && self.is_non_negative(right) && self.is_non_negative(left)
        {
            let unsigned = if opcode == SignedDivide { UnsignedDivide } else { UnsignedRemainder };
            return Some(self.emit(Instruction::new(unsigned, ty, &[left, right]).with_flags(division.flags)));
        }
        let divisor = divisor.filter(|&divisor| divisor != 0)?;
        let no_wrap = if matches!(opcode, SignedDivide | SignedRemainder) {
            Flags::NO_SIGNED_WRAP
        } else {
            Flags::NO_UNSIGNED_WRAP
        };
        if let Some((factor, by)) = self.with_constant(left, Multiply)
            && by == divisor
            && self.at(left).flags.contains(no_wrap)
        {
            return Some(if matches!(opcode, SignedDivide | UnsignedDivide) { factor } else { self.constant(ty, 0) });
        }
        let (is_exact, shift) = (division.flags.contains(Flags::EXACT), u128::from(divisor.ilog2()));
        match opcode {
            UnsignedDivide if divisor.is_power_of_two() => {
                Some(self.binary_with(ShiftRightLogical, left, shift, division.flags))
            }
            UnsignedRemainder if divisor.is_power_of_two() => {
                Some(self.binary_with(And, left, divisor - 1, Flags::empty()))
            }
            SignedDivide if divisor.is_power_of_two() && is_exact && signed(ty, divisor) > 0 => {
                Some(self.binary_with(ShiftRightArithmetic, left, shift, division.flags))
            }
            UnsignedDivide | UnsignedRemainder if self.decide(Predicate::UnsignedLess, left, right) == Some(true) => {
                Some(if opcode == UnsignedRemainder {
                    left
                } else {
                    self.constant(ty, binary(opcode, ty, 0, divisor)?)
                })
            }
            _ => None,
        }
    }

    pub(super) fn split_offset(&self, address: Value) -> (Value, i64) {
        let instruction = self.at(address);
        if instruction.opcode == Opcode::Offset { (instruction.operand(), instruction.offset()) } else { (address, 0) }
    }

    pub(super) fn rewrite_address(&mut self, address: &Instruction) -> Option<Value> {
        let (pointer, base) = (address.operand(), self.at(address.operand()));
        if address.opcode == Opcode::Index {
            return self.rewrite_index(address);
        }
        let total = base.offset().wrapping_add(address.offset());
        match base.opcode {
            _ if address.offset() == 0 => Some(pointer),
            Opcode::Symbol | Opcode::SlotAddress if total.unsigned_abs() < MOST_FOLDED_OFFSET => {
                Some(self.intern(base.with_offset(total)))
            }
            Opcode::Offset => Some(
                self.emit(
                    Instruction::offset_address(base.operand(), total)
                        .with_type(base.ty)
                        .with_flags(base.flags & address.flags),
                ),
            ),
            _ => None,
        }
    }

    fn rewrite_index(&mut self, address: &Instruction) -> Option<Value> {
        let ([pointer, index], shift) = (address.pair(), address.shift());
        let (base, inner) = (self.at(pointer), self.at(index));
        let displacement = i64::from(address.displacement());
        let scaled = |bits: u128| ((bits as i64) << shift).wrapping_add(displacement);
        if let Some(bits) = self.known(index) {
            return Some(self.emit(
                Instruction::offset_address(pointer, scaled(bits)).with_type(address.ty).with_flags(address.flags),
            ));
        }
        let plain = address.with_displacement(0).without_flags();
        // The address on the way to one that is regrouped may lie outside the object.
        let (pointer, index, distance) = match (base.opcode, inner.opcode) {
            (_, Opcode::ShiftRightLogical | Opcode::ShiftRightArithmetic)
                if shift != 0
                    && inner.flags.contains(Flags::EXACT)
                    && self.known(inner.right()) == Some(shift.into()) =>
            {
                return Some(self.emit(address.with_pair(pointer, inner.operand()).with_detail(0)));
            }
            (_, Opcode::ShiftLeft)
                if shift < 3 && self.known(inner.right()).is_some_and(|more| more + u128::from(shift) <= 3) =>
            {
                let total = shift + self.known(inner.right())? as u32;
                let flags = address.flags & inner.flags;
                return Some(
                    self.emit(
                        address
                            .with_pair(pointer, inner.operand())
                            .with_detail(total as u8)
                            .without_flags()
                            .with_flags(flags),
                    ),
                );
            }
            _ if self.setting.pointers_move => return None,
            (_, Opcode::Subtract)
                if shift == 0
                    && self.at(inner.right()).opcode == Opcode::Bitcast
                    && self.at(inner.right()).operand() == pointer =>
            {
                // `p + (q - p)` has the address of `q`, but may reach only the object of `p`.
                let end = Some(self.at(inner.operand()))
                    .filter(|it| it.opcode == Opcode::Bitcast && self.ty(it.operand()) == base.ty)?;
                address.flags.contains(Flags::NO_SIGNED_WRAP).then_some(())?;
                let objects = [pointer, end.operand()].map(|it| self.aliasing.object_of(self.function(), it));
                return (objects[0] == objects[1]).then(|| self.offset(end.operand(), displacement));
            }
            (Opcode::Offset, _) => (base.operand(), index, base.offset().wrapping_add(displacement)),
            (_, Opcode::Add) if self.known(inner.right()).is_some() => {
                (pointer, inner.operand(), scaled(self.known(inner.right())?))
            }
            (_, Opcode::SignExtend | Opcode::ZeroExtend) if displacement == 0 => {
                let is_signed = inner.opcode == Opcode::SignExtend;
                let (term, bits) = self.with_constant(inner.operand(), Opcode::Add)?;
                let flags = self.at(inner.operand()).flags;
                let as_signed =
                    (is_signed || inner.flags.contains(Flags::NON_NEGATIVE)) && flags.contains(Flags::NO_SIGNED_WRAP);
                (as_signed || !is_signed && flags.contains(Flags::NO_UNSIGNED_WRAP)).then_some(())?;
                let bits = if as_signed { signed(self.ty(term), bits) as u128 } else { bits };
                (
                    pointer,
                    self.cast(if as_signed { Opcode::SignExtend } else { Opcode::ZeroExtend }, term, Type::I64),
                    scaled(bits),
                )
            }
            _ if displacement != 0 => (pointer, index, displacement),
            _ => return None,
        };
        let start = self.emit(plain.with_pair(pointer, index));
        Some(self.offset(start, distance))
    }
}
