//! Vectors of `i1`. Within a function a mask keeps the lane width of the comparison that made it, and is resized
//! only for a user of another width.

use crate::codegen::legalize::casts::Extension;
use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::parts::{integers, is_mask, is_packed, parts_of_vector};
use crate::ir::{FloatPredicate, Instruction, Opcode, Predicate, Type, Value};

impl Legalizer<'_> {
    /// The lane width of the first of `masks` that is not a constant.
    pub(super) fn mask_width(&self, masks: &[Value]) -> u32 {
        let held = masks.iter().find(|&&mask| self.function()[mask].opcode == Opcode::Parts);
        match held {
            Some(&mask) => self.type_of(self.function().operands(mask)[0]).bits(),
            None => parts_of_vector(self.type_of(masks[0])).0.bits(),
        }
    }

    /// The registers that hold `mask` with lanes `bits` wide.
    pub(in crate::codegen::legalize) fn mask_registers(&mut self, mask: Value, bits: u32) -> Values {
        let ty = self.type_of(mask);
        if self.function()[mask].opcode != Opcode::Parts {
            let lanes = self.lanes(mask);
            return self.pack_lanes(ty.with_lane(Type::integer(bits)), &lanes);
        }
        let registers = Values::from_slice(self.function().operands(mask));
        if self.type_of(registers[0]).bits() == bits {
            return registers;
        }
        // Inverting last lets the user absorb it.
        let originals = registers.iter().map(|&register| self.inverse_of(register)).collect::<Option<Values>>();
        let is_inverted = originals.is_some();
        let held = self.type_of(registers[0]);
        let registers: Values = originals.unwrap_or(registers).into_iter().map(|one| self.bitcast(one, held)).collect();
        let resized = self.resize_registers(None, registers, ty.lanes(), bits);
        resized.into_iter().map(|register| if is_inverted { self.not(register) } else { register }).collect()
    }

    /// A mask as a vector of integers.
    pub(super) fn mask_as_integers(&mut self, mask: Value, bits: u32) -> Value {
        let registers = self.mask_registers(mask, bits);
        self.assemble(self.type_of(mask).with_lane(Type::integer(bits)), &registers)
    }

    pub(super) fn integers_as_mask(&mut self, vector: Value) -> Value {
        let registers = self.parts(vector);
        self.assemble(self.type_of(vector).with_lane(Type::I1), &registers)
    }

    pub(super) fn extend_mask(&mut self, is_signed: bool, mask: Value, to: Type) -> Value {
        let extended = self.mask_as_integers(mask, to.bits());
        if is_signed { extended } else { self.binary_with(Opcode::And, extended, 1u8) }
    }

    pub(super) fn mask_logic(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        let bits = self.mask_width(&[left, right]);
        let [left, right] = [left, right].map(|mask| self.mask_as_integers(mask, bits));
        let result = self.binary(opcode, left, right);
        self.integers_as_mask(result)
    }

    pub(super) fn select_lanes(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let ty = self.type_of(if_true);
        let (bits, [if_true, if_false]) = if is_mask(ty) {
            let bits = self.mask_width(&[condition, if_true, if_false]);
            (bits, [if_true, if_false].map(|mask| self.mask_registers(mask, bits)))
        } else if is_packed(ty) {
            (ty.bits(), [if_true, if_false].map(|vector| self.parts(vector)))
        } else {
            return None;
        };
        let masks = self.mask_registers(condition, bits).into_iter().enumerate();
        let blended: Values = masks.map(|(index, mask)| self.blend(mask, if_true[index], if_false[index])).collect();
        Some(self.assemble(ty, &blended))
    }

    pub(super) fn compare_lanes(&mut self, instruction: Instruction) -> Value {
        let pairs = self.parts(instruction.operand()).into_iter().zip(self.parts(instruction.right()));
        let compare = |(left, right): (Value, Value)| match instruction.opcode {
            Opcode::Compare => self.compare_registers(instruction.predicate(), left, right),
            _ => self.compare_float_registers(instruction.float_predicate(), left, right),
        };
        let masks: Values = pairs.map(compare).collect();
        self.assemble(instruction.ty, &masks)
    }

    pub fn compare_registers(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let (unit, ty) = (self.unit, integers(self.type_of(left).bits()));
        let direct =
            unit.compare(self, predicate, left, right).or_else(|| unit.compare(self, predicate.swapped(), right, left));
        let mask = direct.unwrap_or_else(|| {
            let inverse = self.compare_registers(predicate.inverse(), left, right);
            self.not(inverse)
        });
        self.bitcast(mask, ty)
    }

    fn compare_float_registers(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        use FloatPredicate::*;
        let (unit, ty) = (self.unit, integers(self.type_of(left).bits()));
        let direct = unit.float_compare(self, predicate, left, right);
        let direct = direct.or_else(|| unit.float_compare(self, predicate.swapped(), right, left));
        direct.unwrap_or_else(|| match predicate {
            False => self.number(ty, 0),
            Ordered | OrderedNotEqual => {
                let rest = if predicate == Ordered { OrderedGreaterEqual } else { OrderedGreater };
                let [below, other] = [OrderedLess, rest].map(|half| self.compare_float_registers(half, left, right));
                self.binary(Opcode::Or, below, other)
            }
            _ => {
                let inverse = self.compare_float_registers(predicate.inverse(), left, right);
                self.not(inverse)
            }
        })
    }

    /// A mask of at most 64 lanes as one bit each.
    pub(in crate::codegen::legalize) fn mask_to_integer(&mut self, mask: Value, to: Type) -> Value {
        if let Some(integer) = self.wholes_to_integer(mask, to) {
            return integer;
        }
        let bits = self.mask_width(&[mask]).min(parts_of_vector(self.type_of(mask)).0.bits());
        let word = if to.bits() <= 32 { Type::I32 } else { Type::I64 };
        let mut integer = self.number(word, 0);
        for (register, first) in self.mask_registers(mask, bits).into_iter().zip((0..).step_by(128 / bits as usize)) {
            let own = self.unit.mask_bits(self, register, (to.bits() - first).min(128 / bits));
            let own = self.resize(Extension::Zero, own, word);
            let placed = self.binary_with(Opcode::ShiftLeft, own, first);
            integer = self.binary(Opcode::Or, integer, placed);
        }
        self.resize(Extension::Any, integer, to)
    }

    /// The same, for a mask that lies in wholes.
    fn wholes_to_integer(&mut self, mask: Value, to: Type) -> Option<Value> {
        let (unit, bits) = (self.wide_unit()?, self.mask_width(&[mask]));
        let lanes = super::WHOLE.total_bits() / bits;
        to.bits().is_multiple_of(lanes).then_some(())?;
        let word = if to.bits() <= 32 { Type::I32 } else { Type::I64 };
        let mut integer = self.number(word, 0);
        for (pair, first) in self.mask_registers(mask, bits).chunks(2).zip((0u32..).step_by(lanes as usize)) {
            let whole = self.known_whole(pair[0], pair[1])?;
            let own = unit.mask_bits(self, whole, bits)?;
            let own = self.resize(Extension::Zero, own, word);
            let placed = self.binary_with(Opcode::ShiftLeft, own, first);
            integer = self.binary(Opcode::Or, integer, placed);
        }
        Some(self.resize(Extension::Any, integer, to))
    }

    /// An integer of 32 or 64 bits as one byte each.
    pub(in crate::codegen::legalize) fn integer_to_byte_mask(&mut self, integer: Value, to: Type) -> Value {
        let bytes = to.with_lane(Type::I8);
        let copies = self.cast(Opcode::Splat, integer, self.type_of(integer).vector(8));
        let copies = self.bitcast(copies, bytes);
        // Each lane takes the byte that has its bit, from a copy in its own register.
        let sources: Vec<u32> = (0..to.lanes()).map(|lane| lane / 16 * 16 + lane / 8).collect();
        let spread = self.shuffle(copies, copies, &sources);
        let bits: Values = (0..to.lanes()).map(|lane| self.single_bit(Type::I8, lane % 8)).collect();
        let bits = self.composite(bytes, &bits);
        let own = self.binary(Opcode::And, spread, bits);
        self.compare(Predicate::Equal, own, bits)
    }

    /// An integer of at most 32 bits as one lane each.
    pub(in crate::codegen::legalize) fn integer_to_mask(&mut self, integer: Value, to: Type) -> Value {
        let lane = Type::integer(parts_of_vector(to).0.bits().max(to.lanes().next_power_of_two()));
        let integer = self.resize(Extension::Any, integer, lane);
        let copies = self.cast(Opcode::Splat, integer, to.with_lane(lane));
        let bits: Values = (0..to.lanes()).map(|index| self.single_bit(lane, index)).collect();
        let bits = self.composite(to.with_lane(lane), &bits);
        let own = self.binary(Opcode::And, copies, bits);
        self.compare(Predicate::Equal, own, bits)
    }
}
