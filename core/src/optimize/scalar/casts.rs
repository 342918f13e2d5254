//! Rules for changes of width and type. They undo a front end's promotions.

use super::Simplifier;
use crate::ir::{Flags, Instruction, Kind, Opcode, Type, Value};
use crate::optimize::evaluate::{is_number, mask};

/// The sense in which what an extension is applied to must not have wrapped.
fn exactness(extension: &Instruction) -> Flags {
    let is_signed = extension.opcode == Opcode::SignExtend || extension.flags.contains(Flags::NON_NEGATIVE);
    if is_signed { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP }
}

impl Simplifier<'_> {
    pub(super) fn rewrite_bitcast(&mut self, cast: &Instruction) -> Option<Value> {
        let (ty, inner) = (cast.ty, self.at(cast.operand()));
        let is_pointer = |ty: Type| ty.kind() == Kind::Pointer;
        match inner.opcode {
            _ if inner.ty == ty => Some(cast.operand()),
            _ if self.setting.pointers_move && (is_pointer(ty) || is_pointer(inner.ty)) => None,
            Opcode::Bitcast if self.ty(inner.operand()) == ty => Some(inner.operand()),
            Opcode::Bitcast if !is_pointer(ty) && !is_pointer(self.ty(inner.operand())) => {
                Some(self.cast(Opcode::Bitcast, inner.operand(), ty))
            }
            Opcode::Undefined => Some(self.intern(Instruction::undefined(ty))),
            Opcode::Constant | Opcode::WideConstant | Opcode::Zero | Opcode::Composite => {
                let bits = self.function().constant_bits(cast.operand())?;
                match ty.is_vector() {
                    false => (ty.bits() <= 128).then(|| self.constant(ty, bits)),
                    true => (bits == 0).then(|| self.intern(Instruction::new(Opcode::Zero, ty, &[]))),
                }
            }
            _ => None,
        }
    }

    /// Makes an integer `ty` wide: by `extend`, by truncating, or not at all.
    pub(super) fn resize(&mut self, extend: Opcode, value: Value, ty: Type) -> Value {
        self.cast(if self.ty(value).bits() < ty.bits() { extend } else { Opcode::Truncate }, value, ty)
    }

    pub(super) fn rewrite_resize(&mut self, cast: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (ty, operand, inner) = (cast.ty, cast.operand(), self.at(cast.operand()));
        let source = inner.operand();
        match (cast.opcode, inner.opcode) {
            (Truncate, Undefined) => Some(self.intern(Instruction::undefined(ty))),
            (_, Undefined) => Some(self.constant(ty, 0)),
            _ if !is_number(inner.ty) => None,
            (Truncate, Truncate) | (ZeroExtend | SignExtend, ZeroExtend) | (SignExtend, SignExtend) => {
                Some(self.cast(inner.opcode, source, ty))
            }
            (Truncate, ZeroExtend | SignExtend) => Some(self.resize(inner.opcode, source, ty)),
            (SignExtend | ZeroExtend, _) if ty == Type::I64 && self.widens_freely(operand, exactness(cast), 3) => {
                Some(self.widened(operand, exactness(cast)))
            }
            (ZeroExtend, Truncate) if is_number(self.ty(source)) => {
                let is_lossless =
                    inner.flags.contains(Flags::NO_UNSIGNED_WRAP) || self.possible_bits(source) & !mask(inner.ty) == 0;
                if is_lossless {
                    return Some(self.resize(ZeroExtend, source, ty));
                }
                (self.ty(source) == ty).then(|| self.binary_with(And, source, mask(inner.ty), Flags::empty()))
            }
            (SignExtend, Truncate) if inner.flags.contains(Flags::NO_SIGNED_WRAP) => {
                Some(self.resize(SignExtend, source, ty))
            }
            (SignExtend, _) if self.is_non_negative(operand) => {
                Some(self.emit(Instruction::new(ZeroExtend, ty, &[operand]).with_flags(Flags::NON_NEGATIVE)))
            }
            (Truncate, _) => self.narrow(cast, &inner),
            _ => None,
        }
    }

    /// Whether it is a 64-bit value that was truncated without loss, or is made from one by sums and products that
    /// never wrap in the sense of `exact`. A widened counter is.
    pub(super) fn widens_freely(&self, value: Value, exact: Flags, depth: u32) -> bool {
        let instruction = self.at(value);
        instruction.flags.contains(exact)
            && match instruction.opcode {
                Opcode::Truncate => self.ty(instruction.operand()) == Type::I64,
                Opcode::ShiftLeft => {
                    depth > 0
                        && self.known(instruction.right()).is_some()
                        && self.widens_freely(instruction.operand(), exact, depth - 1)
                }
                Opcode::Add | Opcode::Subtract | Opcode::Multiply => {
                    depth > 0 && instruction.pair().iter().any(|&term| self.widens_freely(term, exact, depth - 1))
                }
                _ => false,
            }
    }

    /// Extends `value` to 64 bits, in the sense of `exact`.
    pub(super) fn widened(&mut self, value: Value, exact: Flags) -> Value {
        let instruction = self.at(value);
        match instruction.opcode {
            _ if !self.widens_freely(value, exact, 3) => self.cast(
                if exact == Flags::NO_SIGNED_WRAP { Opcode::SignExtend } else { Opcode::ZeroExtend },
                value,
                Type::I64,
            ),
            Opcode::Truncate => instruction.operand(),
            opcode => {
                let terms = instruction.pair().map(|term| self.widened(term, exact));
                self.emit(Instruction::new(opcode, Type::I64, &terms).with_flags(exact))
            }
        }
    }

    /// Does in the narrow type what was done in a wide one and truncated.
    fn narrow(&mut self, cast: &Instruction, inner: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (ty, operand) = (cast.ty, cast.operand());
        if self.possible_bits(operand) & mask(ty) == 0 {
            return Some(self.constant(ty, 0));
        } else if let Some(part) = self.needed_part(operand, mask(ty)) {
            return Some(self.cast(Truncate, part, ty));
        }
        let is_extended = |value: Value| {
            matches!(self.at(value).opcode, ZeroExtend | SignExtend)
                && self.ty(self.at(value).operand()).bits() <= ty.bits()
        };
        let is_free = |value: Value| self.known(value).is_some() || is_extended(value);
        let [left, right, third] = inner.triple();
        match inner.opcode {
            _ if !self.has_one_use(operand) => None,
            Add | Subtract | Multiply | And | Or | Xor if is_extended(left) || is_extended(right) => {
                let [left, right] = [left, right].map(|side| self.cast(Truncate, side, ty));
                Some(self.binary(inner.opcode, left, right))
            }
            Select if [right, third].iter().any(|&arm| is_free(arm)) => {
                let [if_true, if_false] = [right, third].map(|arm| self.cast(Truncate, arm, ty));
                Some(self.emit(Instruction::new(Select, ty, &[left, if_true, if_false])))
            }
            _ => None,
        }
    }
}
