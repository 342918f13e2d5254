//! Finds how each stack slot is used.

use smallvec::SmallVec;

use crate::codegen::parts::holds_pointers;
use crate::id::IdVec;
use crate::ir::analysis::Graph;
use crate::ir::{Function, Opcode, Slot, Type, Types, Value};

/// A slot is split only if each of its bytes has a bit in a mask.
const LARGEST_SPLIT: u64 = 64;
const MOST_MEMBERS: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Unused,
    /// Loaded and stored at its start, as this type alone.
    Whole(Type),
    /// Accessed at known offsets, by copies, or as several types.
    Pieces,
    /// Must stay in memory.
    Fixed,
}

/// Bit *n* of each mask speaks of byte *n* of a small slot.
#[derive(Clone, Copy, Default)]
pub struct Accesses {
    /// An access or a copy starts here, or ends just before.
    pub cuts: u64,
    /// One scalar covers both this byte and the one before.
    pub joins: u64,
    pub float_starts: u64,
    pub other_starts: u64,
}

#[derive(Default)]
pub struct Survey {
    pub usages: IdVec<Slot, Usage>,
    pub accesses: IdVec<Slot, Accesses>,
    /// The stack may move, so no pointer in a slot may turn into an integer.
    pub guards_pointers: bool,
}

/// Once valid, IR lets pointers and `i64` stand for each other.
pub fn interchangeable(first: Type, second: Type) -> bool {
    first == second || first.is_integer_like() && second.is_integer_like() && first.bits() == second.bits()
}

/// Whether `ty` can be moved in and out of an integer register's bits.
fn fits_word(ty: Type) -> bool {
    !ty.is_aggregate() && ty.total_bits() <= 64 && (!ty.is_vector() || ty.bits().is_multiple_of(8))
}

/// The members of a small aggregate of scalars, with their offsets.
pub fn flat_members(types: &Types, ty: Type) -> Option<SmallVec<[(Type, u64); 4]>> {
    let count = Some(types.aggregate(ty).members()).filter(|&count| count <= MOST_MEMBERS)?;
    (0..count).map(|index| types.member(ty, index).filter(|&(member, _)| fits_word(member))).collect()
}

impl Survey {
    /// Whether some slot that is loaded or stored could live in registers.
    pub fn finds_variables(&mut self, types: &Types, function: &Function, graph: &Graph) -> bool {
        self.usages.reset(function.slots.len(), Usage::Unused);
        self.accesses.reset(function.slots.len(), Accesses::default());
        let mut undecided = function.slots.len();
        for &block in &graph.order {
            let mut note = |address: Value, user: Option<(Value, usize)>| {
                let address = &function[address];
                if address.opcode == Opcode::SlotAddress && self.usages[address.slot()] != Usage::Fixed {
                    let (slot, offset) = (address.slot(), address.offset() as u64);
                    let usage =
                        user.and_then(|(user, place)| self.usage_by(types, function, user, place, slot, offset));
                    self.usages[slot] = usage.unwrap_or(Usage::Fixed);
                    undecided -= usize::from(usage.is_none());
                }
            };
            for &user in function.instructions(block) {
                for (place, &operand) in function.operands(user).iter().enumerate() {
                    note(operand, Some((user, place)));
                }
            }
            for edge in function.edges(block) {
                function.edge_arguments(edge).iter().for_each(|&argument| note(argument, None));
            }
            if undecided == 0 {
                return false;
            }
        }
        self.usages.iter().zip(self.accesses.iter()).any(|(usage, accesses)| match usage {
            Usage::Whole(_) => true,
            Usage::Pieces => accesses.float_starts | accesses.other_starts != 0,
            Usage::Unused | Usage::Fixed => false,
        })
    }

    /// The slot's usage once `user` has it as operand `place`; `None` if that keeps it in memory.
    fn usage_by(
        &mut self,
        types: &Types,
        function: &Function,
        user: Value,
        place: usize,
        slot: Slot,
        offset: u64,
    ) -> Option<Usage> {
        let (user, size) = (&function[user], function.slots[slot].size);
        if user.is_ordered() {
            return None;
        }
        if self.guards_pointers && holds_pointers(types, function.slots[slot].ty) {
            let moved = if user.opcode == Opcode::Store { function[user.fields[1]].ty } else { user.ty };
            (moved == Type::POINTER && offset == 0).then_some(())?;
        }
        let accesses = &mut self.accesses[slot];
        let ty = match (user.opcode, place) {
            (Opcode::Load, 0) => user.ty,
            (Opcode::Store, 0) => function[user.fields[1]].ty,
            (Opcode::MemoryCopy | Opcode::MemoryMove, 0 | 1) | (Opcode::MemorySet, 0) => {
                let end = offset.checked_add(function.constant(user.fields[2])?)?;
                (end <= size).then(|| accesses.cut(offset, end))?;
                return self.pieces(slot, size);
            }
            _ => return None,
        };
        if ty.is_aggregate() {
            (offset.checked_add(types.size(ty))? <= size).then_some(())?;
            flat_members(types, ty)?.iter().for_each(|&(member, inner)| accesses.add(member, offset + inner));
            return self.pieces(slot, size);
        }
        (offset.checked_add(ty.bytes().into())? <= size).then(|| accesses.add(ty, offset))?;
        match self.usages[slot] {
            Usage::Unused if offset == 0 => Some(Usage::Whole(ty)),
            Usage::Whole(known) if offset == 0 && interchangeable(known, ty) => Some(Usage::Whole(known)),
            _ => self.pieces(slot, size).filter(|_| fits_word(ty)),
        }
    }

    fn pieces(&self, slot: Slot, size: u64) -> Option<Usage> {
        let has_wide_access = matches!(self.usages[slot], Usage::Whole(ty) if !fits_word(ty));
        // Eight joins in a row make a piece of nine bytes.
        let overlaps_widely = [1, 2, 4].iter().fold(self.accesses[slot].joins, |run, shift| run & run >> shift) != 0;
        (size <= LARGEST_SPLIT && !has_wide_access && !overlaps_widely).then_some(Usage::Pieces)
    }
}

fn bit(offset: u64) -> u64 {
    if offset < 64 { 1 << offset } else { 0 }
}

impl Accesses {
    fn cut(&mut self, start: u64, end: u64) {
        self.cuts |= bit(start) | bit(end);
    }

    fn add(&mut self, ty: Type, offset: u64) {
        let end = offset + u64::from(ty.bytes());
        self.cut(offset, end);
        self.joins |= bit(end).wrapping_sub(bit(offset + 1));
        *if ty.is_float() { &mut self.float_starts } else { &mut self.other_starts } |= bit(offset);
    }
}
