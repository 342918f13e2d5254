//! Which values of a loop move by a constant on each trip, and what they are on a given one.

use rustc_hash::FxHashMap;

use super::shape::{Nest, Shape};
use crate::ir::{Cursor, Function, Instruction, Opcode, Value};

/// How far each value that is affine moves on each trip, modulo its width. That is 0 for one that never changes.
#[derive(Default)]
pub struct Strides(FxHashMap<Value, i64>);

impl Strides {
    pub fn of(&self, nest: &Nest, shape: &Shape, value: Value) -> Option<i64> {
        if nest.is_invariant(shape, value) { Some(0) } else { self.0.get(&value).copied() }
    }

    pub fn set(&mut self, value: Value, stride: i64) {
        self.0.insert(value, stride);
    }

    /// The stride of a pure instruction, from those of its operands.
    pub fn derive(&self, function: &Function, nest: &Nest, shape: &Shape, instruction: &Instruction) -> Option<i64> {
        let of = |operand: Value| self.of(nest, shape, operand);
        if function.operands_of(instruction).iter().all(|&operand| of(operand) == Some(0)) {
            return Some(0);
        }
        let [left, right] =
            Some(instruction.pair()).filter(|_| instruction.ty.is_integer_like() && instruction.ty.bits() <= 64)?;
        let stride = match instruction.opcode {
            Opcode::Add => of(left)?.wrapping_add(of(right)?),
            Opcode::Subtract => of(left)?.wrapping_sub(of(right)?),
            Opcode::Multiply => of(left)?.wrapping_mul(function.signed_constant(right)?),
            Opcode::ShiftLeft => of(left)?.checked_shl(function.constant(right)?.try_into().ok()?)?,
            Opcode::Index => of(left)?.wrapping_add(of(right)? << instruction.shift()),
            Opcode::Offset | Opcode::Truncate | Opcode::Bitcast => of(left)?,
            _ => return None,
        };
        Some(instruction.ty.sign_extend(stride as u64))
            .filter(|&stride| stride != 0 || instruction.opcode == Opcode::Subtract)
    }
}

/// Computes affine values for one trip, from what the counters are on it.
#[derive(Clone, Default)]
pub struct Trip(pub FxHashMap<Value, Value>);

impl Trip {
    pub fn value(&mut self, cursor: &mut Cursor, nest: &Nest, shape: &Shape, value: Value) -> Value {
        if nest.is_invariant(shape, value) {
            return value;
        } else if let Some(&known) = self.0.get(&value) {
            return known;
        }
        // The copy may be computed where the original would not have been.
        let mut copy = cursor.function[value].without_flags();
        copy.inline_operands_mut().iter_mut().for_each(|operand| *operand = self.value(cursor, nest, shape, *operand));
        let copy = cursor.add(copy);
        self.0.insert(value, copy);
        copy
    }
}
