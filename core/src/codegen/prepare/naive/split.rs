//! Splits small structs and arrays into slots of one scalar each, which promotion can take.
//!
//! Accesses that overlap share a part, and reach their own bits of it by shifting and masking.

use smallvec::SmallVec;

use super::survey::{Accesses, Survey, Usage, flat_members, interchangeable};
use crate::codegen::debug::Promoted;
use crate::codegen::prepare::edit::rewrite;
use crate::codegen::prepare::memory::repeat_byte;
use crate::id::{IdVec, Span};
use crate::ir::analysis::Graph;
use crate::ir::{Cursor, Function, Instruction, Opcode, Slot, Type, Types, Value};

/// Bytes `start..end` of a slot that was split.
#[derive(Clone, Copy)]
struct Part {
    start: i64,
    end: i64,
    ty: Type,
    /// Of the slot that holds it now.
    address: Value,
}

#[derive(Default)]
pub struct Scratch {
    parts: Vec<Part>,
    parts_of: IdVec<Slot, Span>,
}

impl Scratch {
    /// Leaves aliases in use.
    pub fn run(
        &mut self,
        types: &Types,
        function: &mut Function,
        graph: &Graph,
        survey: &mut Survey,
        variables: &mut Promoted,
    ) {
        if !survey.usages.contains(&Usage::Pieces) {
            return;
        }
        self.parts.clear();
        self.parts_of.reset(function.slots.len(), Span::default());
        for slot in survey.usages.ids() {
            if survey.usages[slot] == Usage::Pieces {
                self.divide(&mut Cursor::new(function), slot, survey.accesses[slot]);
                survey.usages[slot] = Usage::Unused;
                for part in &self.parts[self.parts_of[slot].range()] {
                    variables.split(
                        slot,
                        survey.usages.push(Usage::Whole(part.ty)),
                        part.start as u32,
                        part.end as u32,
                    );
                }
            }
        }
        let touches_parts = |function: &Function, value: Value| {
            function.operands(value).iter().take(2).any(|&operand| !self.parts_at(function, operand).is_empty())
        };
        for &block in &graph.order {
            rewrite(function, block, touches_parts, |cursor, value| self.expand(types, cursor, value));
        }
    }

    fn divide(&mut self, cursor: &mut Cursor, slot: Slot, accesses: Accesses) {
        let size = cursor.function.slots[slot].size as u32;
        let boundaries = (accesses.cuts | 0x0101_0101_0101_0101) & !accesses.joins;
        let (first, mut start) = (self.parts.len(), 0);
        while start < size {
            let length = (1 + boundaries.unbounded_shr(start + 1).trailing_zeros()).min(size - start);
            let within = |mask: u64| mask >> start & ((1 << length) - 1);
            let is_float = within(accesses.float_starts) == 1 && within(accesses.other_starts) == 0;
            let ty = match length {
                4 if is_float => Type::FLOAT,
                8 if is_float => Type::DOUBLE,
                _ => Type::integer(8 * length.next_power_of_two()),
            };
            let address = cursor.temporary(ty.bytes().into(), ty.bytes().into());
            self.parts.push(Part { start: start.into(), end: (start + length).into(), ty, address });
            start += length;
        }
        self.parts_of[slot] = Span::new(first, self.parts.len());
    }

    /// The parts of the slot that `address` points into, if that was split.
    fn parts_at(&self, function: &Function, address: Value) -> &[Part] {
        let address = &function[address];
        let span = (address.opcode == Opcode::SlotAddress).then(|| self.parts_of.get(address.slot().index()));
        span.flatten().map_or(&[], |span| &self.parts[span.range()])
    }

    /// The part that holds the byte at `address + offset`, and how far into the part that is.
    fn find(&self, function: &Function, address: Value, offset: i64) -> Option<(Part, i64)> {
        let byte = function[address].offset().wrapping_add(offset);
        self.parts_at(function, address).iter().find(|part| byte < part.end).map(|&part| (part, byte - part.start))
    }

    fn expand(&self, types: &Types, cursor: &mut Cursor, value: Value) {
        let instruction = cursor.function[value];
        let [address, stored, _] = instruction.fields;
        let ty = if instruction.opcode == Opcode::Store { cursor.type_of(stored) } else { instruction.ty };
        let members = ty.is_aggregate().then(|| flat_members(types, ty)).flatten();
        match (instruction.opcode, members) {
            (Opcode::Load, None) => {
                let loaded = self.read(cursor, ty, address, 0);
                cursor.function.replace(value, loaded);
            }
            (Opcode::Load, Some(members)) => {
                let mut whole = cursor.undefined(ty);
                for (&(member, offset), index) in members.iter().zip(0..) {
                    let operands = [whole, self.read(cursor, member, address, offset as i64)];
                    whole = cursor.add(Instruction::new(Opcode::InsertMember, ty, &operands).with_immediate(2, index));
                }
                cursor.function.replace(value, whole);
            }
            (Opcode::Store, None) => self.write(cursor, stored, address, 0),
            (Opcode::Store, Some(members)) => {
                for (&(member, offset), index) in members.iter().zip(0..) {
                    let extract = Instruction::new(Opcode::ExtractMember, member, &[stored]).with_immediate(1, index);
                    let extracted = cursor.add(extract);
                    self.write(cursor, extracted, address, offset as i64);
                }
            }
            _ => self.expand_copy(cursor, &instruction),
        }
    }

    /// Copies or fills in pieces that cross no boundary of either side.
    fn expand_copy(&self, cursor: &mut Cursor, operation: &Instruction) {
        let [destination, source, length] = operation.fields;
        let (length, mut offset) = (cursor.function[length].offset(), 0);
        let mut pieces: SmallVec<[(Value, i64); 8]> = SmallVec::new();
        while offset < length {
            let sides = [destination, source].map(|side| self.find(cursor.function, side, offset));
            let room = sides.iter().flatten().map(|(part, inner)| part.end - part.start - inner);
            let width: i64 = 1 << room.fold(length - offset, i64::min).ilog2();
            let piece = if operation.opcode == Opcode::MemorySet {
                repeat_byte(cursor, source, Type::integer(8 * width as u32), false)
            } else {
                let whole = sides.iter().flatten().map(|(part, _)| part.ty).find(|ty| i64::from(ty.bytes()) == width);
                self.read(cursor, whole.unwrap_or(Type::integer(8 * width as u32)), source, offset)
            };
            pieces.push((piece, offset));
            offset += width;
        }
        pieces.into_iter().for_each(|(piece, offset)| self.write(cursor, piece, destination, offset));
    }

    fn read(&self, cursor: &mut Cursor, ty: Type, address: Value, offset: i64) -> Value {
        let Some((part, inner)) = self.find(cursor.function, address, offset) else {
            return cursor.load(ty, address, offset);
        };
        let mut value = cursor.load(part.ty, part.address, 0);
        if ty.total_bits() != part.ty.bits() {
            value = to_integer(cursor, value);
            value = cursor.binary_with(Opcode::ShiftRightLogical, value, 8 * inner as u64);
            value = cursor.cast(Opcode::Truncate, value, Type::integer(ty.total_bits()));
        }
        reinterpret(cursor, value, ty)
    }

    fn write(&self, cursor: &mut Cursor, mut value: Value, address: Value, offset: i64) {
        let Some((part, inner)) = self.find(cursor.function, address, offset) else {
            return cursor.store(value, address, offset);
        };
        let ty = cursor.type_of(value);
        if ty.total_bits() != part.ty.bits() {
            value = to_integer(cursor, value);
            value = cursor.cast(Opcode::ZeroExtend, value, Type::integer(part.ty.bits()));
            value = cursor.binary_with(Opcode::ShiftLeft, value, 8 * inner as u64);
            let old = cursor.load(part.ty, part.address, 0);
            let old = to_integer(cursor, old);
            let kept = cursor.binary_with(Opcode::And, old, !(Type::integer(8 * ty.bytes()).mask() << (8 * inner)));
            value = cursor.binary(Opcode::Or, kept, value);
        }
        value = reinterpret(cursor, value, part.ty);
        cursor.store(value, part.address, 0);
    }
}

fn to_integer(cursor: &mut Cursor, value: Value) -> Value {
    reinterpret(cursor, value, Type::integer(cursor.type_of(value).total_bits()))
}

fn reinterpret(cursor: &mut Cursor, value: Value, ty: Type) -> Value {
    if interchangeable(cursor.type_of(value), ty) { value } else { cursor.cast(Opcode::Bitcast, value, ty) }
}
