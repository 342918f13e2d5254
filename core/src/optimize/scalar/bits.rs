//! Rules for masks and shifts. Most of them undo the packing of several fields into one integer.

use super::Simplifier;
use super::ranges::MOST_DEPTH;
use crate::ir::{Flags, Instruction, Opcode, Type, Value};
use crate::optimize::evaluate::{binary, is_number, mask, signed};

impl Simplifier<'_> {
    /// The bits that may be set in a number.
    pub(super) fn possible_bits(&self, value: Value) -> u128 {
        self.possible_bits_within(value, MOST_DEPTH + 1)
    }

    fn possible_bits_within(&self, value: Value, depth: u32) -> u128 {
        use Opcode::*;
        let (instruction, all) = (self.at(value), mask(self.ty(value)));
        let Some(depth) = depth.checked_sub(1) else { return self.known(value).unwrap_or(all) };
        let [left, right, third] = instruction.triple();
        let of = |operand: Value| self.possible_bits_within(operand, depth);
        let amount = || self.known(right).filter(|&amount| amount < instruction.ty.bits().into());
        all & match instruction.opcode {
            Constant | WideConstant => self.known(value).unwrap_or(all),
            ZeroExtend | Truncate if is_number(self.ty(left)) => of(left),
            And => of(left) & of(right),
            Or | Xor => of(left) | of(right),
            Select => of(right) | of(third),
            ShiftLeft => amount().map_or(all, |amount| of(left) << amount),
            ShiftRightLogical => amount().map_or(all, |amount| of(left) >> amount),
            Multiply => all.unbounded_shl(of(right).trailing_zeros()),
            Load => instruction
                .loaded_range()
                .greatest()
                .map_or(all, |most| u128::MAX.unbounded_shr(u128::from(most).leading_zeros())),
            CountOnes | CountLeadingZeros | CountTrailingZeros => 0xff,
            _ => all,
        }
    }

    /// A simpler value that agrees with `value` in the `wanted` bits.
    pub(super) fn needed_part(&self, value: Value, wanted: u128) -> Option<Value> {
        let instruction = self.at(value);
        let [left, right] = instruction.pair();
        match instruction.opcode {
            Opcode::Or | Opcode::Xor if self.possible_bits(right) & wanted == 0 => Some(left),
            Opcode::Or | Opcode::Xor if self.possible_bits(left) & wanted == 0 => Some(right),
            Opcode::And => (self.known(right)? & wanted == wanted).then_some(left),
            _ => None,
        }
    }

    pub(super) fn rewrite_bitwise(&mut self, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, [left, right]) = (instruction.opcode, instruction.ty, instruction.pair());
        let (inner, none) = (self.at(left), Flags::empty());
        let Some(bits) = self.known(right) else {
            return match opcode {
                And | Or if ty == Type::I1 => self.join_conditions(opcode, left, right),
                Or => self.join_fields(left, right).or_else(|| self.join_fields(right, left)),
                ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => (self.known(left) == Some(0)).then_some(left),
                _ => None,
            };
        };
        if matches!(opcode, ShiftLeft | ShiftRightLogical | ShiftRightArithmetic) {
            return (bits < ty.bits().into()).then(|| self.rewrite_shift(instruction, bits as u32))?;
        }
        if let Some((operand, more)) = self.with_constant(left, opcode) {
            return Some(self.binary_with(opcode, operand, binary(opcode, ty, bits, more)?, none));
        }
        match opcode {
            And => match self.possible_bits(left) {
                possible if possible & !bits == 0 => Some(left),
                possible if possible & bits == 0 => Some(self.constant(ty, 0)),
                _ => self.needed_part(left, bits).map(|part| self.binary(And, part, right)),
            },
            Or => (self.possible_bits(left) & !bits == 0).then_some(right),
            _ if inner.opcode == Compare => {
                Some(self.compare(inner.predicate().inverse(), inner.operand(), inner.right()))
            }
            _ if inner.opcode == FloatCompare && !inner.is_ordered() => {
                Some(self.emit(inner.with_detail(inner.float_predicate().inverse() as u8)))
            }
            _ => None,
        }
    }

    fn rewrite_shift(&mut self, shift: &Instruction, amount: u32) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, left) = (shift.opcode, shift.ty, shift.operand());
        let (inner, all, none) = (self.at(left), mask(ty), Flags::empty());
        let is_shift = matches!(inner.opcode, ShiftLeft | ShiftRightLogical | ShiftRightArithmetic);
        let earlier = is_shift
            .then(|| self.known(inner.right()))
            .flatten()
            .filter(|&it| it < ty.bits().into())
            .map(|it| it as u32);
        let (source, is_same) = (inner.operand(), earlier == Some(amount));
        match (inner.opcode, opcode, earlier) {
            (first, second, Some(earlier)) if first == second => {
                return Some(match earlier + amount {
                    total if total < ty.bits() => {
                        self.binary_with(opcode, source, total.into(), shift.flags & inner.flags)
                    }
                    _ if opcode == ShiftRightArithmetic => {
                        self.binary_with(opcode, source, (ty.bits() - 1).into(), none)
                    }
                    _ => self.constant(ty, 0),
                });
            }
            (_, ShiftLeft, _) if is_same && inner.flags.contains(Flags::EXACT) => return Some(source),
            (_, ShiftLeft, _) if is_same => return Some(self.binary_with(And, source, all << amount, none)),
            (ShiftLeft, ShiftRightLogical, _) if is_same && inner.flags.contains(Flags::NO_UNSIGNED_WRAP) => {
                return Some(source);
            }
            (ShiftLeft, ShiftRightLogical, _) if is_same => {
                return Some(self.binary_with(And, source, all >> amount, none));
            }
            (ShiftLeft, ShiftRightArithmetic, _) if is_same && inner.flags.contains(Flags::NO_SIGNED_WRAP) => {
                return Some(source);
            }
            (ShiftLeft, ShiftRightLogical, Some(earlier)) if self.possible_bits(source) & !(all >> earlier) == 0 => {
                let net = if earlier > amount { ShiftLeft } else { ShiftRightLogical };
                return Some(self.binary_with(net, source, earlier.abs_diff(amount).into(), none));
            }
            _ => {}
        }
        let (possible, kept) =
            (self.possible_bits(left), if opcode == ShiftLeft { all >> amount } else { all << amount & all });
        if possible & kept == 0 {
            Some(self.constant(ty, 0))
        } else if opcode == ShiftRightArithmetic && signed(ty, possible) >= 0 {
            Some(self.binary_with(ShiftRightLogical, left, amount.into(), shift.flags))
        } else {
            let part = self.needed_part(left, kept).filter(|_| inner.opcode != And || self.has_one_use(left))?;
            Some(self.binary_with(opcode, part, amount.into(), none))
        }
    }

    /// Two fields of one value, or a rotation.
    fn join_fields(&mut self, left: Value, right: Value) -> Option<Value> {
        let (first, second) = (self.at(left), self.at(right));
        if let (Some((one, high)), Some((other, low))) =
            (self.with_constant(left, Opcode::And), self.with_constant(right, Opcode::And))
        {
            return (one == other).then(|| self.binary_with(Opcode::And, one, high | low, Flags::empty()));
        }
        let is_rotation = (first.opcode, second.opcode) == (Opcode::ShiftLeft, Opcode::ShiftRightLogical)
            && first.operand() == second.operand()
            && matches!(first.ty.bits(), 8 | 16 | 32 | 64);
        is_rotation.then_some(())?;
        let (value, width) = (first.operand(), u128::from(first.ty.bits()));
        let unmasked = |amount: Value| {
            self.with_constant(amount, Opcode::And).filter(|it| it.1 == width - 1).map_or(amount, |it| it.0)
        };
        let completes = |rest: Value, amount: Value| match (self.known(rest), self.known(amount)) {
            (Some(rest), Some(amount)) => rest + amount == width,
            _ => {
                let difference = self.at(unmasked(rest));
                difference.opcode == Opcode::Subtract
                    && unmasked(difference.right()) == unmasked(amount)
                    && self.known(difference.operand()).is_some_and(|minuend| minuend % width == 0)
            }
        };
        let (opcode, amount) = match [first.right(), second.right()] {
            [up, down] if completes(down, up) => (Opcode::FunnelShiftLeft, unmasked(up)),
            [up, down] if completes(up, down) => (Opcode::FunnelShiftRight, unmasked(down)),
            _ => return None,
        };
        Some(self.emit(Instruction::new(opcode, first.ty, &[value, value, amount])))
    }
}
