//! Changes the width of integers, and reads one type's bits as another's.

use super::{Legalizer, Values};
use crate::codegen::parts::{VectorLayout, held_parts, integers, is_legal_type, is_mask, is_packed, parts_of_scalar};
use crate::ir::{Opcode, Type, Value};

/// What the new bits of a widened integer hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    Any,
    Zero,
    Sign,
}

impl Extension {
    pub fn signed_if(is_signed: bool) -> Extension {
        if is_signed { Extension::Sign } else { Extension::Zero }
    }
}

impl Legalizer<'_> {
    /// Makes an integer, or a vector of them, as wide as `to`.
    pub fn resize(&mut self, extension: Extension, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        if from.bits() == to.bits() {
            return value;
        }
        let grows = to.bits() > from.bits();
        if is_packed(from) && is_packed(to) {
            return self.resize_packed(extension, value, to);
        }
        if from.is_vector() || is_legal_type(from) && is_legal_type(to) {
            let opcode = match extension {
                _ if !grows => Opcode::Truncate,
                Extension::Sign => Opcode::SignExtend,
                Extension::Any | Extension::Zero => Opcode::ZeroExtend,
            };
            return self.cast(opcode, value, to);
        }
        let mut parts = self.parts(value);
        if grows {
            let top = parts.len() - 1;
            parts[top] = self.extend_in_place(extension, parts[top], from.bits() - 64 * top as u32);
        }
        let (part, count) = parts_of_scalar(to);
        parts[0] = self.resize(extension, parts[0], part);
        let fill = match extension {
            Extension::Sign if count as usize > parts.len() => self.sign_of(parts[parts.len() - 1]),
            _ => self.number(part, 0),
        };
        parts.resize(count as usize, fill);
        self.assemble(to, &parts)
    }

    /// Defines the bits of `value` above its low `bits`.
    pub fn extend_in_place(&mut self, extension: Extension, value: Value, bits: u32) -> Value {
        let spare = self.type_of(value).bits() - bits;
        match extension {
            Extension::Zero if spare != 0 => self.binary_with(Opcode::And, value, Type::integer(bits).mask()),
            Extension::Sign if spare != 0 => {
                let raised = self.binary_with(Opcode::ShiftLeft, value, spare);
                self.binary_with(Opcode::ShiftRightArithmetic, raised, spare)
            }
            _ => value,
        }
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        let definition = self.function()[value];
        let is_undone = definition.opcode == Opcode::Bitcast && self.type_of(definition.operand()) == to;
        if is_undone { definition.operand() } else { self.cast(Opcode::Bitcast, value, to) }
    }

    /// A float, or each lane of a vector, as an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        self.bitcast(value, ty.with_lane(Type::integer(ty.bits())))
    }

    /// The packed vector of type `ty` that lies in `registers`, whatever their types.
    pub fn reinterpret(&mut self, ty: Type, registers: &[Value]) -> Value {
        let parts: Values = registers.iter().map(|&register| self.bitcast(register, held_parts(ty).0)).collect();
        self.assemble(ty, &parts)
    }

    pub fn lower_bitcast(&mut self, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        let is_integer = |ty: Type| ty.is_integer_like() && ty != Type::POINTER;
        match (from, to) {
            _ if from == to => value,
            _ if is_packed(from) && is_packed(to) => {
                let registers = self.parts(value);
                self.reinterpret(to, &registers)
            }
            (_, Type::FLOAT | Type::DOUBLE) if is_packed(from) => {
                let register = self.parts(value)[0];
                self.register_lane(register, to, 0)
            }
            (Type::FLOAT | Type::DOUBLE, _) if is_packed(to) => {
                let register = self.register_from(value);
                self.reinterpret(to, &[register])
            }
            _ if is_mask(from) && is_integer(to) && to.bits() <= 64 => self.mask_to_integer(value, to),
            _ if is_integer(from) && is_mask(to) && matches!(from.bits(), 32 | 64) && self.is_held_whole(to) => {
                self.integer_to_byte_mask(value, to)
            }
            _ if is_integer(from) && is_mask(to) && from.bits() <= 32 => self.integer_to_mask(value, to),
            (Type::X87, _) | (_, Type::X87) if is_integer(from) || is_integer(to) => {
                let slot = self.staging(16);
                self.store(value, slot, 0);
                self.load(to, slot, 0)
            }
            (Type::QUAD, _) | (_, Type::QUAD) => {
                let halves = self.bitcast(value, integers(64));
                self.bitcast(halves, to)
            }
            _ if is_integer(to) => self.vector_to_integer(value, to),
            _ if is_integer(from) => self.integer_to_vector(value, to),
            _ => {
                let integer = self.bitcast(value, Type::integer(from.total_bits()));
                self.bitcast(integer, to)
            }
        }
    }

    fn vector_to_integer(&mut self, vector: Value, to: Type) -> Value {
        let from = self.type_of(vector);
        let word = if to.bits() <= 32 { Type::I32 } else { Type::I64 };
        let count = to.bits().div_ceil(64);
        let words: Values = if VectorLayout::of(from) == VectorLayout::Packed {
            let registers = self.parts(vector);
            (0..count).map(|index| self.register_lane(registers[index as usize / 2], word, index % 2)).collect()
        } else {
            let mut words = Values::from_elem(self.number(word, 0), count as usize);
            for (lane, offset) in self.lanes(vector).into_iter().zip((0..).step_by(from.bits() as usize)) {
                let covered = (offset % 64 + from.bits()).div_ceil(64);
                let bits = self.bits_of(lane);
                let wide = self.resize(Extension::Zero, bits, Type::integer(word.bits() * covered));
                let placed = self.binary_with(Opcode::ShiftLeft, wide, offset % 64);
                for (word, piece) in words[offset as usize / 64..].iter_mut().zip(self.parts(placed)) {
                    *word = self.binary(Opcode::Or, *word, piece);
                }
            }
            words
        };
        let whole = self.assemble(Type::integer(word.bits() * count), &words);
        self.resize(Extension::Any, whole, to)
    }

    fn integer_to_vector(&mut self, integer: Value, to: Type) -> Value {
        let word = if to.total_bits() <= 32 { Type::I32 } else { Type::I64 };
        let count = to.total_bits().div_ceil(64);
        let whole = self.resize(Extension::Any, integer, Type::integer(word.bits() * count));
        let words = self.parts(whole);
        if VectorLayout::of(to) == VectorLayout::Packed {
            let registers = self.pack_lanes(word.vector(count), &words);
            return self.reinterpret(to, &registers);
        }
        let mut lanes = Values::new();
        for offset in (0..to.total_bits()).step_by(to.bits() as usize) {
            let covered = &words[offset as usize / 64..(offset + to.bits()).div_ceil(64) as usize];
            let wide = self.assemble(Type::integer(word.bits() * covered.len() as u32), covered);
            let lowered = self.binary_with(Opcode::ShiftRightLogical, wide, offset % 64);
            let bits = self.resize(Extension::Any, lowered, Type::integer(to.bits()));
            lanes.push(self.bitcast(bits, to.lane()));
        }
        self.build_vector(to, &lanes)
    }
}
