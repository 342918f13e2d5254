//! What is known at one point of an allocated function: the value in each place, and the formula for each piece.

use smallvec::SmallVec;

use super::expression::Name;
use super::operands::Names;
use super::variables::{Assignment, BindingId, PieceId, Variables};
use crate::codegen::context::Context;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{self, Anchor, Instruction, MachineFunction, Operation, Register, RegisterSet};
use crate::id::IdVec;
use crate::ir::{Block, Slot};

crate::id! {
    /// A register's number, or a spill slot's plus 64.
    pub struct Place = "place";
}

impl Place {
    fn of_register(register: Register) -> Place {
        Place(register.0.into())
    }

    pub fn register(self) -> Option<Register> {
        (self.0 < 64).then_some(Register(self.0 as u8))
    }

    pub fn slot(self) -> Slot {
        Slot(self.0 - 64)
    }
}

/// A map from dense ids that is walked and emptied in the time of its entries. A missing key gives the default.
#[derive(Default)]
pub struct SparseMap<K, V> {
    pub entries: Vec<(K, V)>,
    indices: IdVec<K, u32>,
}

impl<K: crate::id::Id + PartialEq, V: Copy + Default + PartialEq> SparseMap<K, V> {
    fn reset(&mut self, keys: usize) {
        self.entries.clear();
        self.indices.reset(keys, 0);
    }

    #[inline]
    pub fn get(&self, key: K) -> V {
        self.entries.get(self.indices[key] as usize).filter(|entry| entry.0 == key).map_or_else(V::default, |it| it.1)
    }

    /// Returns the old value.
    #[inline]
    fn set(&mut self, key: K, value: V) -> V {
        let (old, index) = (self.get(key), self.indices[key] as usize);
        match (old != V::default(), value != V::default()) {
            (true, true) => self.entries[index].1 = value,
            (true, false) => {
                self.entries.swap_remove(index);
                if let Some(&(moved, _)) = self.entries.get(index) {
                    self.indices[moved] = index as u32;
                }
            }
            (false, true) => self.add(key, value),
            (false, false) => {}
        }
        old
    }

    #[inline]
    fn add(&mut self, key: K, value: V) {
        self.indices[key] = self.entries.len() as u32;
        self.entries.push((key, value));
    }
}

/// What the state is moved on by.
pub struct Program<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a MachineFunction,
    pub frame: &'a Frame,
    pub variables: &'a Variables,
    pub names: &'a Names,
    /// For each piece, the last instruction in its variable's scope.
    pub expiries: &'a IdVec<PieceId, u32>,
    /// The slots from here on are the allocator's.
    pub first_spill_slot: usize,
    /// Those slots, by their offsets in the frame.
    pub spill_slots: &'a [(i32, Slot)],
    /// The registers that the encoder uses without saying so.
    pub untracked: RegisterSet,
    /// How many places, and how many pieces, are followed at a time.
    pub capacity: usize,
}

impl<'a> Program<'a> {
    pub fn assignments(&self, block: Block) -> &'a [Assignment] {
        &self.variables.assignments[self.function.blocks[block].assignments.range()]
    }

    #[inline]
    fn spill_slot(&self, anchor: Anchor) -> Option<Place> {
        match anchor {
            Anchor::Slot(slot) if slot.index() >= self.first_spill_slot => Some(Place(slot.0 + 64)),
            _ => None,
        }
    }

    /// The spill slots among the two places that a paired access reaches.
    fn paired_slots(&self, instruction: &Instruction) -> [Option<Place>; 2] {
        let first = self.frame.locate(self.context, instruction.anchor).1 + instruction.displacement;
        [first, first + i32::from(instruction.width)].map(|offset| {
            let found = self.spill_slots.binary_search_by_key(&offset, |slot| slot.0).ok()?;
            self.spill_slot(Anchor::Slot(self.spill_slots[found].1))
        })
    }
}

/// The places that an instruction writes, and what each then holds.
pub type Writes = SmallVec<[(Place, Name); 4]>;

#[derive(Default)]
pub struct State {
    pub places: SparseMap<Place, Name>,
    pub pieces: SparseMap<PieceId, BindingId>,
    occupied: RegisterSet,
    /// How many places hold each name.
    holders: IdVec<Name, u32>,
    /// The bits of the names that have gained or lost a place, for the caller to clear.
    pub moved: u64,
    /// The pieces whose formulas have changed, likewise.
    pub touched: Vec<PieceId>,
}

impl State {
    pub fn reset(&mut self, program: &Program) {
        self.places.reset(64 + program.function.slots.len());
        self.pieces.reset(program.variables.pieces.len());
        self.holders.reset(program.names.widths.len(), 0);
        self.occupied = RegisterSet::EMPTY;
    }

    /// Starts a block from what its predecessors agree on.
    pub fn enter(
        &mut self,
        program: &Program,
        block: Block,
        places: &[(Place, Name)],
        pieces: &[(PieceId, BindingId)],
    ) {
        self.places.entries.drain(..).for_each(|(_, name)| self.holders[name] = 0);
        self.occupied = RegisterSet::EMPTY;
        for &(place, name) in places {
            self.places.add(place, name);
            self.holders[name] += 1;
            self.occupied |= place.register().into_iter().collect();
        }
        let (function, data) = (program.function, program.function.blocks[block]);
        let start = if block.index() < function.selected_blocks { data.instructions.start } else { 0 };
        self.pieces.entries.clear();
        for &(piece, binding) in pieces.iter().filter(|entry| program.expiries[entry.0] >= start) {
            self.pieces.add(piece, binding);
        }
        for index in data.parameters.range() {
            let place = match function.parameter_places[index] {
                machine::Place::Register(register) => Place::of_register(register),
                machine::Place::Slot(slot) => Place(slot.0 + 64),
                machine::Place::Nowhere => continue,
            };
            self.put(program, place, program.names.of(function.lists[index]));
        }
        if block == Block::ENTRY {
            program
                .names
                .arrivals
                .iter()
                .for_each(|&(register, name)| self.put(program, Place::of_register(register), name));
        }
    }

    /// A place that holds the value: a slot for choice, since that seldom changes.
    pub fn find(&self, name: Name) -> Option<Place> {
        let holding = self.places.entries.iter().filter(|entry| entry.1 == name);
        holding.take(self.holders[name] as usize).map(|entry| entry.0).max()
    }

    #[inline]
    pub fn put(&mut self, program: &Program, place: Place, mut name: Name) {
        if let Some(register) = place.register() {
            if program.untracked.contains(register) || name == Name::NONE && !self.occupied.contains(register) {
                return;
            }
            self.occupied =
                if name == Name::NONE { self.occupied.without(register) } else { self.occupied.with(register) };
        } else if self.places.entries.len() >= 64 + program.capacity {
            name = Name::NONE;
        }
        if let Some(old) = self.places.set(place, name).get() {
            self.holders[old] -= 1;
            self.moved |= old.bit();
        }
        if name != Name::NONE {
            self.holders[name] += 1;
            self.moved |= name.bit();
        }
    }

    pub fn empty_registers(&mut self, program: &Program, registers: RegisterSet) {
        (registers & self.occupied)
            .iter()
            .for_each(|register| self.put(program, Place::of_register(register), Name::NONE));
    }

    pub fn empty_slots(&mut self, program: &Program) {
        for index in (0..self.places.entries.len()).rev() {
            let place = self.places.entries[index].0;
            if place.register().is_none() {
                self.put(program, place, Name::NONE);
            }
        }
    }

    /// Forgets what the instruction clobbers, and lists what it writes.
    #[inline]
    pub fn begin(&mut self, program: &Program, instruction: &Instruction, writes: &mut Writes) {
        let operands = program.function.operands(instruction);
        let carried = |from: Place| {
            let name = self.places.get(from).get();
            name.filter(|&name| program.names.widths[name] <= instruction.width).unwrap_or(Name::NONE)
        };
        let at = |operand: &machine::Operand| Place::of_register(operand.location);
        let is_in_register = |operand: &machine::Operand| operand.location.get().is_some();
        writes.clear();
        match (instruction.operation, operands, program.spill_slot(instruction.anchor)) {
            (Operation::Nothing, ..) => return,
            (Operation::Move, [to, from], None) => writes.push((at(to), carried(at(from)))),
            (Operation::Swap, [first, second], _) => {
                writes.extend([(at(first), carried(at(second))), (at(second), carried(at(first)))]);
            }
            (Operation::Load, [to], Some(slot)) => writes.push((at(to), carried(slot))),
            (Operation::Store, [from], Some(slot)) => writes.push((slot, carried(at(from)))),
            (Operation::CopySlot, _, Some(slot)) => {
                writes.push((slot, carried(Place(instruction.immediate as u32 + 64))))
            }
            (Operation::Target, [first, ..], _)
                if matches!(instruction.anchor, Anchor::Slot(_))
                    && (program.context.machine().is_pair)(instruction) =>
            {
                // A lone operand is paired with a zero, which is never a spill.
                let pair = [first, &operands[operands.len() - 1]];
                for (operand, slot) in pair.into_iter().zip(program.paired_slots(instruction)) {
                    writes.extend(match operand.is_definition() {
                        true => Some((at(operand), slot.map_or(program.names.of(operand.register), carried))),
                        false => slot.map(|slot| (slot, carried(at(operand)))),
                    });
                }
            }
            (.., slot) => {
                for operand in operands.iter().filter(|it| it.is_definition() && is_in_register(it)) {
                    writes.push((at(operand), program.names.of(operand.register)));
                }
                let only_reads = || operands.iter().any(|it| !it.is_definition() && !is_in_register(it));
                writes.extend(slot.filter(|_| !only_reads()).map(|slot| (slot, Name::NONE)));
            }
        }
        if instruction.clobbers != 0 {
            let clobbers = program.function.clobbers(instruction);
            let is_wide =
                |&register: &Register| program.names.widths[self.places.get(Place::of_register(register))] > 8;
            let cut: RegisterSet = (clobbers.upper_half & self.occupied).iter().filter(is_wide).collect();
            self.empty_registers(program, clobbers.whole | cut);
        }
    }

    pub fn assign(&mut self, program: &Program, Assignment { piece, binding, .. }: Assignment) {
        let pieces = &program.variables.pieces;
        for other in pieces[piece].siblings.range().map(PieceId::new) {
            if pieces[other].fragment.overlaps(pieces[piece].fragment) {
                let binding = if other == piece { binding } else { BindingId::NONE };
                if self.pieces.set(other, binding) != binding {
                    self.touched.push(other);
                }
            }
        }
        if self.pieces.entries.len() > program.capacity {
            let soonest = self.pieces.entries.iter().map(|entry| entry.0).min_by_key(|&piece| program.expiries[piece]);
            self.pieces.set(soonest.unwrap_or(piece), BindingId::NONE);
            self.touched.extend(soonest);
        }
    }
}
