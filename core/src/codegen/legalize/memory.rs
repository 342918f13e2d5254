//! Splits loads and stores into legal ones that touch exactly the same bytes.

use super::casts::Extension;
use super::{Legalizer, Values, WHOLE};
use crate::codegen::parts::{held_parts, is_legal_type, is_packed};
use crate::ir::{Flags, Instruction, Opcode, Ordering, Type, Value};

/// A place in memory, with what is known of it.
#[derive(Clone, Copy)]
struct Place {
    base: Value,
    offset: u64,
    /// Of `base`.
    alignment: u64,
    flags: Flags,
    pub ordering: Ordering,
}

impl Place {
    fn of(access: &Instruction) -> Place {
        Place {
            base: access.operand(),
            offset: 0,
            alignment: access.alignment(),
            flags: access.flags,
            ordering: access.ordering(),
        }
    }

    fn plus(self, offset: impl Into<u64>) -> Place {
        Place { offset: self.offset + offset.into(), ..self }
    }
}

/// The offsets and sizes of the power-of-two pieces that make up fewer than 16 bytes, largest first.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0).map(move |size| (bytes & !(2 * size - 1), size))
}

/// The scalar as which a piece moves between memory and a vector register.
fn piece_type(size: u32) -> Type {
    match size {
        8 => Type::DOUBLE,
        4 => Type::FLOAT,
        _ => Type::integer(size * 8),
    }
}

impl Legalizer<'_> {
    /// The address of at least `size` bytes of stack, aligned to 16, whose contents last until the next call.
    pub(super) fn staging(&mut self, size: u64) -> Value {
        match self.staging {
            Some((available, address)) if available >= size => address,
            _ => {
                let size = size.next_power_of_two().max(16);
                self.staging.insert((size, self.cursor.temporary(size, 16))).1
            }
        }
    }

    pub fn load(&mut self, ty: Type, base: Value, offset: u64) -> Value {
        self.load_from(ty, Place { base, offset, alignment: 1, flags: Flags::empty(), ordering: Ordering::NotAtomic })
    }

    pub fn store(&mut self, value: Value, base: Value, offset: u64) {
        self.store_to(
            value,
            Place { base, offset, alignment: 1, flags: Flags::empty(), ordering: Ordering::NotAtomic },
        );
    }

    /// `base + index * scale`, where `scale` is a power of two.
    pub(super) fn element(&mut self, base: Value, index: Value, scale: u32) -> Value {
        let shift = scale.trailing_zeros() as u8;
        self.cursor.add(Instruction::new(Opcode::Index, Type::POINTER, &[base, index]).with_detail(shift))
    }

    pub(super) fn lower_load(&mut self, load: Instruction) -> Value {
        self.load_from(load.ty, Place::of(&load))
    }

    pub(super) fn lower_store(&mut self, store: Instruction) -> Value {
        self.store_to(store.stored(), Place::of(&store));
        Value::NONE
    }

    fn access(&mut self, ty: Type, place: Place, stored: Option<Value>) -> Value {
        let address = self.cursor.offset(place.base, place.offset as i64);
        let access = match stored {
            Some(value) => Instruction::new(Opcode::Store, ty, &[address, value]),
            None => Instruction::new(Opcode::Load, ty, &[address]),
        };
        self.cursor.add(
            access.with_alignment(place.alignment | place.offset).with_flags(place.flags).with_ordering(place.ordering),
        )
    }

    fn load_from(&mut self, ty: Type, place: Place) -> Value {
        if is_legal_type(ty) {
            return self.access(ty, place, None);
        }
        if ty.is_aggregate() {
            let leaves = self.leaves(ty).into_iter();
            let leaves: Values = leaves.map(|(leaf, offset)| self.load_from(leaf, place.plus(offset))).collect();
            return self.join(ty, &leaves);
        }
        if ty.is_vector() && !is_packed(ty) {
            if !ty.bits().is_multiple_of(8) {
                let bits = self.load_from(Type::integer(ty.total_bits()), place);
                return self.bitcast(bits, ty);
            }
            let offsets = (0..ty.lanes()).map(|index| index * ty.lane().bytes());
            let lanes: Values = offsets.map(|offset| self.load_from(ty.lane(), place.plus(offset))).collect();
            return self.join(ty, &lanes);
        }
        let part = held_parts(ty).0;
        if self.is_held_whole(ty) && ty.bytes().is_multiple_of(WHOLE.bytes()) {
            let offsets = (0..ty.bytes()).step_by(WHOLE.bytes() as usize);
            let wholes: Values = offsets.map(|at| self.access(WHOLE, place.plus(at), None)).collect();
            let parts = self.split_wholes(&wholes, part);
            return self.assemble(ty, &parts);
        }
        let offsets = (0..ty.bytes()).step_by(part.bytes() as usize);
        let parts: Values = offsets.map(|at| self.load_part(part, ty.bytes() - at, place.plus(at))).collect();
        self.assemble(ty, &parts)
    }

    /// Loads no more than `bytes` into the low end of a legal integer or vector.
    fn load_part(&mut self, ty: Type, bytes: u32, place: Place) -> Value {
        if bytes >= ty.bytes() {
            return self.access(ty, place, None);
        }
        let mut part = if ty.is_vector() { self.cursor.undefined(ty) } else { self.number(ty, 0) };
        for (offset, size) in pieces(bytes) {
            if ty.is_vector() {
                let piece = self.access(piece_type(size), place.plus(offset), None);
                part = self.with_register_lane(part, piece, offset / size);
            } else {
                let piece = self.access(Type::integer(size * 8), place.plus(offset), None);
                let piece = self.resize(Extension::Zero, piece, ty);
                let piece = self.binary_with(Opcode::ShiftLeft, piece, offset * 8);
                part = self.binary(Opcode::Or, part, piece);
            }
        }
        self.bitcast(part, ty)
    }

    fn store_to(&mut self, value: Value, place: Place) {
        let ty = self.type_of(value);
        if ty.is_aggregate() {
            for (leaf, (_, offset)) in self.leaf_values(value).into_iter().zip(self.leaves(ty)) {
                self.store_to(leaf, place.plus(offset));
            }
        } else if !ty.is_vector() || is_packed(ty) {
            let is_odd = !is_legal_type(ty) && !ty.is_vector();
            let value = if is_odd { self.resize(Extension::Zero, value, Type::integer(ty.bytes() * 8)) } else { value };
            let (parts, size) = (self.parts(value), held_parts(ty).0.bytes());
            for (pair, start) in parts.chunks(2).zip((0..).step_by(2 * size as usize)) {
                if let &[low, high] = pair
                    && ty.is_vector()
                    && ty.bytes() - start >= WHOLE.bytes()
                    && let Some(whole) = self.cheap_whole(low, high)
                {
                    self.access(Type::VOID, place.plus(start), Some(whole));
                    continue;
                }
                for (&part, offset) in pair.iter().zip([start, start + size]) {
                    self.store_part(part, ty.bytes() - offset, place.plus(offset));
                }
            }
        } else if ty.bits().is_multiple_of(8) {
            for (lane, index) in self.lanes(value).into_iter().zip(0..) {
                self.store_to(lane, place.plus(index * ty.lane().bytes()));
            }
        } else {
            let bits = self.bitcast(value, Type::integer(ty.total_bits()));
            self.store_to(bits, place);
        }
    }

    /// Stores no more than the low `bytes` of a legal value.
    fn store_part(&mut self, part: Value, bytes: u32, place: Place) {
        let ty = self.type_of(part);
        if bytes >= ty.bytes() {
            self.access(Type::VOID, place, Some(part));
            return;
        }
        for (offset, size) in pieces(bytes) {
            let piece = if ty.is_vector() {
                self.register_lane(part, piece_type(size), offset / size)
            } else {
                let lowered = self.binary_with(Opcode::ShiftRightLogical, part, offset * 8);
                self.resize(Extension::Any, lowered, Type::integer(size * 8))
            };
            self.access(Type::VOID, place.plus(offset), Some(piece));
        }
    }
}
