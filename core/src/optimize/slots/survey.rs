//! Finds how each stack slot is used, and at which bytes.

use crate::id::IdVec;
use crate::ir::analysis::Graph;
use crate::ir::{Function, Instruction, Opcode, Slot, Type, Value};
use crate::optimize::alias::size_of;
use crate::optimize::setting::Setting;

/// A slot that is accessed in more ways than this stays in memory.
const MOST_ACCESSES: usize = 256;
/// How many times the accesses of one slot are passed on to those that it is copied to and from.
const MOST_SWEEPS: usize = 4;

/// Bytes `start..end` are loaded or stored as `ty`, or copied or filled if that is void.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub start: u32,
    pub end: u32,
    pub ty: Type,
}

#[derive(Clone, Default)]
pub struct Usage {
    /// It must stay in memory.
    pub is_fixed: bool,
    pub is_mentioned: bool,
    /// Distinct, and sorted by their starts.
    pub accesses: smallvec::SmallVec<[Access; 2]>,
}

impl Usage {
    fn add(&mut self, access: Access) -> bool {
        let place = self.accesses.partition_point(|known| known.start < access.start);
        if self.accesses[place..].iter().take_while(|known| known.start == access.start).any(|known| *known == access) {
            return false;
        }
        self.accesses.insert(place, access);
        self.is_fixed |= self.accesses.len() > MOST_ACCESSES;
        true
    }

    /// Whether it is to be replaced. One that is only copied is better left to the forwarding of copies.
    pub fn is_replaceable(&self) -> bool {
        !self.is_fixed && (self.accesses.is_empty() || self.accesses.iter().any(|access| access.ty != Type::VOID))
    }
}

#[derive(Default)]
pub struct Survey {
    pub usages: IdVec<Slot, Usage>,
    /// The copies from slot to slot.
    copies: Vec<Value>,
}

impl Survey {
    pub fn run(&mut self, setting: &Setting, function: &Function, graph: &Graph) -> bool {
        self.usages.reset(function.slots.len(), Usage::default());
        self.copies.clear();
        for &block in &graph.order {
            for &user in function.instructions(block) {
                if matches!(function[user].opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd) {
                    self.usages[function[user].slot()].is_mentioned = true;
                }
                for (place, &operand) in function.operands(user).iter().enumerate() {
                    if function[operand].opcode == Opcode::SlotAddress {
                        self.note(setting, function, user, place, &function[operand]);
                    }
                }
            }
            for &argument in function.edges(block).iter().flat_map(|edge| function.edge_arguments(edge)) {
                if function[argument].opcode == Opcode::SlotAddress {
                    self.usages[function[argument].slot()].is_fixed = true;
                }
            }
        }
        for sweep in 0..MOST_SWEEPS {
            let mut has_changed = false;
            for index in 0..self.copies.len() {
                let copy = self.copies[if sweep % 2 == 0 { index } else { self.copies.len() - 1 - index }];
                let [destination, source, length] = function[copy].triple().map(|operand| &function[operand]);
                has_changed |= self.pass_on(source, destination, length.bits() as u32);
                has_changed |= self.pass_on(destination, source, length.bits() as u32);
            }
            if !has_changed {
                break;
            }
        }
        for usage in self.usages.iter_mut().filter(|usage| !usage.is_fixed) {
            usage.is_fixed = !has_fit_overlaps(&usage.accesses, setting.pointers_move);
        }
        self.usages.iter().any(|usage| usage.is_mentioned && usage.is_replaceable())
    }

    fn note(&mut self, setting: &Setting, function: &Function, user: Value, place: usize, address: &Instruction) {
        let (usage, instruction) = (&mut self.usages[address.slot()], &function[user]);
        if usage.is_fixed {
            return;
        }
        let typed = |ty: Type| Some((size_of(setting, ty), ty));
        let extent = match (instruction.opcode, place) {
            _ if instruction.is_ordered() => None,
            (Opcode::Load, 0) => typed(instruction.ty),
            (Opcode::Store, 0) => typed(function[instruction.stored()].ty),
            (Opcode::MemoryCopy | Opcode::MemoryMove, 0 | 1) | (Opcode::MemorySet, 0) => {
                function.constant(instruction.length()).map(|length| (length, Type::VOID))
            }
            _ => None,
        };
        let start = address.offset() as u64;
        let fits =
            |&(size, _): &(u64, Type)| size != 0 && start.saturating_add(size) <= function.slots[address.slot()].size;
        let Some((size, ty)) = extent.filter(fits) else { return usage.is_fixed = true };
        usage.is_mentioned = true;
        usage.add(Access { start: start as u32, end: (start + size) as u32, ty });
        if place == 1 && function[instruction.address()].opcode == Opcode::SlotAddress {
            // The pieces of an overlapping copy could not be taken one by one.
            usage.is_fixed |= function[instruction.address()].slot() == address.slot();
            self.copies.push(user);
        }
    }

    /// What is copied whole will be wanted in the same pieces on the other side.
    fn pass_on(&mut self, from: &Instruction, to: &Instruction, length: u32) -> bool {
        if self.usages[to.slot()].is_fixed || self.usages[from.slot()].is_fixed {
            return false;
        }
        let (from_start, to_start) = (from.offset() as u32, to.offset() as u32);
        let mut has_changed = false;
        for index in 0..self.usages[from.slot()].accesses.len() {
            let Access { start, end, ty } = self.usages[from.slot()].accesses[index];
            if ty != Type::VOID && !ty.is_aggregate() && start >= from_start && end <= from_start + length {
                let moved = Access { start: start - from_start + to_start, end: end - from_start + to_start, ty };
                has_changed |= self.usages[to.slot()].add(moved);
            }
        }
        has_changed
    }
}

/// Whether a value of this type can be cut into bytes and put together again, as an integer.
pub fn is_divisible(ty: Type) -> bool {
    !ty.is_aggregate() && ty.total_bits() <= 128 && (!ty.is_vector() || ty.bits().is_multiple_of(8))
}

/// Whether the accesses that overlap without being the same can be expressed in terms of each other.
fn has_fit_overlaps(accesses: &[Access], pointers_move: bool) -> bool {
    let holds_pointer = |ty: Type| ty.is_aggregate() || ty.lane().kind() == crate::ir::Kind::Pointer;
    if pointers_move && accesses.iter().any(|access| access.ty == Type::VOID) {
        return false;
    }
    accesses.iter().enumerate().all(|(index, first)| {
        accesses[index + 1..].iter().take_while(|second| second.start < first.end).all(|second| {
            let suits = |one: &Access, other: &Access| {
                let is_covered = other.start <= one.start && one.end <= other.end;
                let is_lane = one.ty.is_vector() && other.ty == one.ty.lane() && other.start >= one.start;
                match one.ty {
                    Type::VOID => true,
                    ty if ty.is_aggregate() || pointers_move && holds_pointer(ty) => false,
                    // Going through a wide integer would cost more than going through memory.
                    ty if !ty.is_integer_like() && ty.total_bits() > 64 => {
                        let is_whole = ty.total_bits() == 8 * ty.bytes() && ty.bits() >= 8;
                        is_whole
                            && (is_covered
                                && (other.ty == Type::VOID || other.end - other.start == ty.bytes())
                                && ty.lane() != Type::POINTER
                                || is_lane && (other.start - one.start).is_multiple_of(other.ty.bytes()))
                    }
                    ty => is_divisible(ty) && !(ty.is_vector() && holds_pointer(ty)),
                }
            };
            suits(first, second) && suits(second, first)
        })
    })
}
