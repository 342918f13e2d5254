//! Splits slots into parts of one scalar each, which promotion can take.
//!
//! A slot is cut wherever an access starts or ends, but not within a pointer, a float or a vector. An access that
//! spans several parts, or lies within one, shifts and masks. Long stretches that are only copied stay in memory.

use super::promote::Promoter;
use super::survey::{Access, Survey};
use crate::id::{IdVec, Span};
use crate::ir::analysis::Graph;
use crate::ir::debug::Fragment;
use crate::ir::edit::rewrite;
use crate::ir::{Cursor, Function, Instruction, Kind, Opcode, Slot, SlotData, Type, Value};
use crate::optimize::setting::Setting;

/// A longer stretch with no access of its own stays in memory.
const LONGEST_GAP: u32 = 16;

/// Bytes `start..end` of a slot that was split.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    end: u32,
    /// Void if it stays in memory.
    ty: Type,
    /// Of the slot that holds it now.
    address: Value,
}

#[derive(Default)]
pub struct Splitter {
    parts: Vec<Part>,
    parts_of: IdVec<Slot, Span>,
    cuts: Vec<u32>,
}

impl Splitter {
    /// Tells `promoter` which slots to take. Leaves aliases in use.
    pub fn run(
        &mut self,
        setting: &Setting,
        function: &mut Function,
        graph: &Graph,
        survey: &Survey,
        promoter: &mut Promoter,
    ) {
        self.parts.clear();
        self.parts_of.reset(function.slots.len(), Span::default());
        promoter.find_homes(function, graph);
        for (slot, usage) in survey.usages.entries().filter(|(_, usage)| usage.is_replaceable()) {
            match usage.accesses[..] {
                [] => promoter.types[slot] = Type::I8,
                [Access { start: 0, end, ty }] => {
                    promoter.types[slot] = ty;
                    let is_whole = u64::from(end) >= function.slots[slot].size;
                    promoter.lodge(
                        slot,
                        slot,
                        if is_whole { Fragment::WHOLE } else { Fragment { start: 0, end: 8 * end } },
                    );
                }
                _ if setting.permits() => self.divide(function, slot, &usage.accesses, promoter),
                _ => {}
            }
        }
        if self.parts.is_empty() {
            return;
        }
        let touches_parts = |function: &Function, value: Value| match function[value].opcode {
            Opcode::LifetimeStart | Opcode::LifetimeEnd => !self.parts_of(function[value].slot()).is_empty(),
            _ => function.operands(value).iter().take(2).any(|&operand| !self.parts_at(function, operand).is_empty()),
        };
        for &block in &graph.order {
            rewrite(function, block, touches_parts, |cursor, value| self.expand(cursor, value));
        }
    }

    fn divide(&mut self, function: &mut Function, slot: Slot, accesses: &[Access], promoter: &mut Promoter) {
        let is_whole =
            |access: &&Access| access.ty != Type::VOID && (access.ty.kind() != Kind::Integer || access.ty.is_vector());
        self.cuts.clear();
        self.cuts.extend(accesses.iter().flat_map(|access| [access.start, access.end]));
        self.cuts.sort_unstable();
        self.cuts.dedup();
        // Of whole accesses that overlap in part, the first stays whole.
        let mut kept_to: u32 = 0;
        for access in accesses.iter().filter(is_whole) {
            if access.start >= kept_to
                || accesses.iter().filter(is_whole).all(|it| it.start >= access.start || it.end <= access.start)
            {
                self.cuts.retain(|&cut| cut <= access.start || cut >= access.end);
                kept_to = kept_to.max(access.end);
            }
        }
        let (first, old) = (self.parts.len(), function.slots[slot]);
        for index in 1..self.cuts.len() {
            let (mut start, end) = (self.cuts[index - 1], self.cuts[index]);
            let covering = accesses.iter().take_while(|it| it.start < end).filter(|it| it.end > start);
            let exact = covering.clone().filter(|it| (it.start, it.end) == (start, end) && it.ty != Type::VOID);
            let rank = |ty: &Type| (ty.kind() != Kind::Integer || ty.is_vector(), ty.is_vector(), ty.total_bits());
            let is_typed = covering.clone().any(|it| it.ty != Type::VOID);
            let is_accessed = covering.count() != 0;
            let mut exact = exact.map(|it| it.ty).max_by_key(rank);
            // A narrow integer would lose the other bits of its bytes, which copies and wider accesses carry.
            if let Some(ty) = exact.filter(|ty| ty.is_integer_like()) {
                let is_alone = accesses.iter().filter(|it| it.start < end && it.end > start).count() == 1;
                exact = Some(if is_alone || ty.bits().is_multiple_of(8) { ty } else { Type::integer(8 * ty.bytes()) });
            }
            while start < end && is_accessed {
                let (length, ty) = match exact {
                    Some(ty) => (end - start, ty),
                    None if !is_typed && end - start > LONGEST_GAP => (end - start, Type::VOID),
                    None => {
                        let length = 1 << (end - start).ilog2().min(start.trailing_zeros()).min(3);
                        (length, Type::integer(8 * length))
                    }
                };
                let alignment = 1 << (old.alignment | u64::from(start)).trailing_zeros();
                let part = function.slots.push(SlotData::new(length.into(), alignment, ty));
                promoter.types.push(ty);
                if ty != Type::VOID {
                    promoter.lodge(
                        slot,
                        part,
                        Fragment { start: start.saturating_mul(8), end: (start + length).saturating_mul(8) },
                    );
                }
                let address = function.create(Instruction::slot_address(part, 0));
                self.parts.push(Part { start, end: start + length, ty, address });
                start += length;
            }
        }
        self.parts_of[slot] = Span::new(first, self.parts.len());
        function.slots[slot] = SlotData::new(0, 1, Type::VOID);
    }

    fn parts_of(&self, slot: Slot) -> &[Part] {
        self.parts_of.get(slot.index()).map_or(&[], |span| &self.parts[span.range()])
    }

    /// The parts of the slot that `address` points into, if that was split.
    fn parts_at(&self, function: &Function, address: Value) -> &[Part] {
        if function[address].opcode == Opcode::SlotAddress { self.parts_of(function[address].slot()) } else { &[] }
    }

    /// The part that holds the byte at `address + offset`, and how far into the part that is.
    fn find(&self, function: &Function, address: Value, offset: u32) -> Option<(Part, u32)> {
        let (parts, byte) =
            (self.parts_at(function, address), (function[address].offset() as u32).wrapping_add(offset));
        parts.get(parts.partition_point(|part| part.end <= byte)).map(|&part| (part, byte - part.start))
    }

    fn expand(&self, cursor: &mut Cursor, value: Value) {
        let instruction = cursor.function[value];
        match instruction.opcode {
            Opcode::Load => {
                let loaded = self.read(cursor, instruction.ty, instruction.address(), 0);
                cursor.function.replace(value, loaded);
            }
            Opcode::Store => self.write(cursor, instruction.stored(), instruction.address(), 0),
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {
                for part in self.parts_of(instruction.slot()) {
                    cursor.add(instruction.with_slot(cursor.function[part.address].slot()));
                }
            }
            _ => self.expand_copy(cursor, &instruction),
        }
    }

    /// Copies or fills in pieces that cross no boundary of either side.
    fn expand_copy(&self, cursor: &mut Cursor, operation: &Instruction) {
        let [destination, source, length] = operation.triple();
        let (length, mut offset) = (cursor.function[length].bits() as u32, 0);
        while offset < length {
            let sides = [destination, source].map(|side| self.find(cursor.function, side, offset));
            let room = sides.iter().flatten().map(|(part, inner)| part.end - part.start - inner);
            let mut width = room.fold(length - offset, u32::min);
            let types = sides.iter().flatten().map(|(part, _)| part.ty).filter(|&ty| ty != Type::VOID);
            if types.clone().next().is_none() {
                let mut operands = [(destination, sides[0]), (source, sides[1])]
                    .map(|side| match side {
                        (_, Some((part, inner))) => cursor.offset(part.address, inner.into()),
                        (byte, None) if cursor.type_of(byte) == Type::I8 => byte,
                        (address, None) => cursor.offset(address, offset.into()),
                    })
                    .to_vec();
                operands.push(cursor.constant(Type::I64, width.into()));
                cursor.add(Instruction::new(operation.opcode, Type::VOID, &operands).with_flags(operation.flags));
            } else {
                let ty = types.clone().find(|ty| ty.bytes() == width).unwrap_or_else(|| {
                    width = 1 << width.ilog2().min(3);
                    Type::integer(8 * width)
                });
                let is_fill = operation.opcode == Opcode::MemorySet;
                let piece = if is_fill { repeated(cursor, source, ty) } else { self.read(cursor, ty, source, offset) };
                self.write(cursor, piece, destination, offset);
            }
            offset += width;
        }
    }

    fn read(&self, cursor: &mut Cursor, ty: Type, address: Value, offset: u32) -> Value {
        let Some((part, inner)) = self.find(cursor.function, address, offset) else {
            return cursor.load(ty, address, offset.into());
        };
        if part.ty == Type::VOID || part.ty == ty && inner == 0 {
            return cursor.load(ty, part.address, inner.into());
        }
        let whole = cursor.load(part.ty, part.address, 0);
        if inner == 0 && part.ty.total_bits() == ty.total_bits() {
            return cursor.cast(Opcode::Bitcast, whole, ty);
        } else if let Some(lane) = lane_at(cursor, part.ty, ty, inner) {
            return cursor.add(Instruction::new(Opcode::ExtractLane, ty, &[whole, lane]));
        }
        let wide = Type::integer(8 * ty.bytes());
        let (mut joined, mut done): (Option<Value>, u32) = (None, 0);
        while done < ty.bytes()
            && let Some((part, inner)) = self.find(cursor.function, address, offset + done)
        {
            let width = (part.end - part.start - inner).min(ty.bytes() - done);
            let mut piece = cursor.load(part.ty, part.address, 0);
            piece = to_integer(cursor, piece);
            piece = shift(cursor, Opcode::ShiftRightLogical, piece, inner);
            piece = cursor.resize(Opcode::ZeroExtend, piece, Type::integer(8 * width));
            piece = cursor.resize(Opcode::ZeroExtend, piece, wide);
            piece = shift(cursor, Opcode::ShiftLeft, piece, done);
            joined = Some(joined.map_or(piece, |low| cursor.binary(Opcode::Or, low, piece)));
            done += width;
        }
        let joined = joined.unwrap_or_else(|| cursor.undefined(wide));
        from_integer(cursor, joined, ty)
    }

    fn write(&self, cursor: &mut Cursor, value: Value, address: Value, offset: u32) {
        let ty = cursor.type_of(value);
        let Some((part, inner)) = self.find(cursor.function, address, offset) else {
            return cursor.store(value, address, offset.into());
        };
        if part.ty == Type::VOID || part.ty == ty && inner == 0 {
            return cursor.store(value, part.address, inner.into());
        } else if inner == 0 && part.ty.total_bits() == ty.total_bits() {
            let cast = cursor.cast(Opcode::Bitcast, value, part.ty);
            return cursor.store(cast, part.address, 0);
        } else if let Some(lane) = lane_at(cursor, part.ty, ty, inner) {
            let old = cursor.load(part.ty, part.address, 0);
            let new = cursor.add(Instruction::new(Opcode::InsertLane, part.ty, &[old, value, lane]));
            return cursor.store(new, part.address, 0);
        }
        let (bits, mut done) = (to_integer(cursor, value), 0);
        while done < ty.bytes()
            && let Some((part, inner)) = self.find(cursor.function, address, offset + done)
        {
            let (size, wide) = (part.end - part.start, Type::integer(8 * (part.end - part.start)));
            let width = (size - inner).min(ty.bytes() - done);
            let mut piece = shift(cursor, Opcode::ShiftRightLogical, bits, done);
            piece = cursor.resize(Opcode::ZeroExtend, piece, Type::integer(8 * width));
            if width != size {
                piece = cursor.resize(Opcode::ZeroExtend, piece, wide);
                piece = shift(cursor, Opcode::ShiftLeft, piece, inner);
                let old = cursor.load(part.ty, part.address, 0);
                let old = to_integer(cursor, old);
                let others = cursor.number(wide, !(u128::MAX >> (128 - 8 * width) << (8 * inner)));
                let kept = cursor.binary(Opcode::And, old, others);
                piece = cursor.binary(Opcode::Or, kept, piece);
            }
            let piece = from_integer(cursor, piece, part.ty);
            cursor.store(piece, part.address, 0);
            done += width;
        }
    }
}

/// The index of the lane that an access of `ty`, `offset` bytes into a vector, is.
fn lane_at(cursor: &mut Cursor, vector: Type, ty: Type, offset: u32) -> Option<Value> {
    let is_lane = vector.is_vector() && vector.lane() == ty && offset.is_multiple_of(ty.bytes());
    is_lane.then(|| cursor.constant(Type::I64, (offset / ty.bytes()).into()))
}

fn shift(cursor: &mut Cursor, opcode: Opcode, value: Value, bytes: u32) -> Value {
    if bytes == 0 {
        return value;
    }
    let amount = cursor.number(cursor.type_of(value), (8 * bytes).into());
    cursor.binary(opcode, value, amount)
}

/// The value's bytes as one integer.
fn to_integer(cursor: &mut Cursor, value: Value) -> Value {
    let ty = cursor.type_of(value);
    let bits = Type::integer(ty.total_bits());
    let value = if ty == bits { value } else { cursor.cast(Opcode::Bitcast, value, bits) };
    cursor.resize(Opcode::ZeroExtend, value, Type::integer(8 * ty.bytes()))
}

fn from_integer(cursor: &mut Cursor, value: Value, ty: Type) -> Value {
    let value = cursor.resize(Opcode::ZeroExtend, value, Type::integer(ty.total_bits()));
    if cursor.type_of(value) == ty { value } else { cursor.cast(Opcode::Bitcast, value, ty) }
}

/// A value of type `ty` with `byte` in every byte.
fn repeated(cursor: &mut Cursor, byte: Value, ty: Type) -> Value {
    let whole = match ty.bytes() {
        bytes if ty.is_vector() && bytes > 8 => {
            let bytes = cursor.cast(Opcode::Splat, byte, Type::I8.vector(bytes));
            return cursor.cast(Opcode::Bitcast, bytes, ty);
        }
        bytes => cursor.resize(Opcode::ZeroExtend, byte, Type::integer(8 * bytes)),
    };
    let ones = cursor.number(cursor.type_of(whole), u128::MAX / 255);
    let product = cursor.binary(Opcode::Multiply, whole, ones);
    from_integer(cursor, product, ty)
}
