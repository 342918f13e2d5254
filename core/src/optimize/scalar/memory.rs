//! Remembers what a few places in memory hold, so that loading one of them again costs nothing and a copy of a copy
//! reads the original.
//!
//! A block starts with what all its predecessors know, less what its loop may write. Where they know different values,
//! a load that wants one gets a new parameter.

use smallvec::SmallVec;

use super::Simplifier;
use crate::id::{IdVec, Span};
use crate::ir::analysis::Arrival;
use crate::ir::{
    AliasTag, Block, CallFlags, Flags, Function, Instruction, Kind, LoadedRange, Opcode, Referent, Type, Value,
};
use crate::optimize::alias::{Location, Object, Overlap, Reach, whole_slot};
use crate::optimize::evaluate::is_number;
use crate::optimize::measure::has_plain_edges;

const MOST_CELLS: usize = 24;
const MOST_ARRIVALS: usize = 6;
/// A loop with more instructions is taken to write anything.
const MOST_SCANNED: usize = 400;
/// Through how many joins in a row a value is carried.
const MOST_MERGES: u8 = 3;
/// An aggregate with more members is loaded and stored whole.
const MOST_MEMBERS: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Value(Value),
    /// This byte throughout, which may be undefined.
    Fill(Value),
    /// What lies at this address.
    Copy(Value),
    /// An entry of `Memory::merges`.
    Merge(u32),
}

#[derive(Clone, Copy)]
struct Cell {
    location: Location,
    content: Content,
    /// A store of another type may have come since, so only an access with the same tag may rely on it.
    rests_on_tag: bool,
}

/// The values that the predecessors of `block` know to lie at one place.
#[derive(Clone, Copy)]
struct Merge {
    block: Block,
    ty: Type,
    depth: u8,
    /// None until a load wants it.
    parameter: Value,
}

#[derive(Default)]
pub struct Memory {
    /// The oldest first.
    cells: Vec<Cell>,
    /// The run of `saved` that `cells` is equal to, if any.
    unchanged: Option<Span>,
    at_exit: IdVec<Block, Span>,
    saved: Vec<Cell>,
    merges: Vec<Merge>,
}

impl Memory {
    pub fn reset(&mut self, function: &Function) {
        self.at_exit.reset(function.blocks.len(), Span::default());
        self.saved.clear();
        self.merges.clear();
    }

    fn remember(&mut self, location: Location, content: Content) {
        if location.size == Location::UNBOUNDED || location.object == Object::Unknown {
            return;
        }
        if self.cells.len() == MOST_CELLS {
            self.cells.remove(0);
        }
        self.cells.push(Cell { location, content, rests_on_tag: false });
        self.unchanged = None;
    }

    /// The latest cell that holds `location`, and how far into it that lies.
    fn find(&self, location: &Location) -> Option<(Cell, i64)> {
        let trusted = self.cells.iter().rev().filter(|cell| !cell.rests_on_tag || cell.location.tag == location.tag);
        trusted.filter_map(|cell| Some((*cell, cell.location.holds(location)?))).next()
    }

    fn at_exit_of(&self, block: Block, location: &Location) -> Option<&Cell> {
        self.saved[self.at_exit[block].range()].iter().rev().find(|cell| cell.location.is_same(location))
    }
}

impl Simplifier<'_> {
    pub(super) fn recall_memory(&mut self) {
        let block = self.cursor.block;
        let (walked, others): (SmallVec<[Arrival; 4]>, SmallVec<[Arrival; 4]>) =
            self.state.arrivals.iter().copied().partition(|arrival| self.is_walked(arrival.from));
        let is_loop = others.iter().all(|arrival| self.flow.dominators.dominates(block, arrival.from));
        let memory = &mut self.state.memory;
        memory.cells.clear();
        memory.unchanged = None;
        let Some(first) = walked.first().filter(|_| is_loop && walked.len() <= MOST_ARRIVALS) else { return };
        let span = memory.at_exit[first.from];
        if walked.iter().all(|arrival| memory.at_exit[arrival.from] == span) {
            memory.cells.extend(&memory.saved[span.range()]);
            memory.unchanged = Some(span);
        } else {
            let is_plain = |it: &Arrival| has_plain_edges(self.at(self.function().terminator(it.from)).opcode);
            let may_merge = others.is_empty() && walked.iter().all(is_plain);
            for index in span.range() {
                let joined = self.join_cell(self.state.memory.saved[index], &walked[1..], may_merge);
                self.state.memory.cells.extend(joined);
            }
        }
        if !others.is_empty() {
            self.forget_written_in_loop(block);
        }
    }

    fn join_cell(&mut self, mut cell: Cell, others: &[Arrival], may_merge: bool) -> Option<Cell> {
        let memory = &self.state.memory;
        let shape = |content: Content| match content {
            Content::Value(value) => Some((self.ty(value), 0)),
            Content::Merge(index) => Some((memory.merges[index as usize].ty, memory.merges[index as usize].depth)),
            _ => None,
        };
        let (mut merged, mut differs) = (shape(cell.content), false);
        for arrival in others {
            let other = memory.at_exit_of(arrival.from, &cell.location)?;
            if other.location.tag != cell.location.tag {
                (!other.rests_on_tag && !cell.rests_on_tag).then_some(())?;
                cell.location.tag = AliasTag::ANY;
            }
            cell.rests_on_tag |= other.rests_on_tag;
            differs |= other.content != cell.content;
            merged = merged
                .zip(shape(other.content))
                .filter(|(one, other)| one.0 == other.0)
                .map(|(one, other)| (one.0, one.1.max(other.1)));
        }
        if differs {
            let (ty, depth) = merged.filter(|&(_, depth)| may_merge && depth < MOST_MERGES)?;
            let merges = &mut self.state.memory.merges;
            merges.push(Merge { block: self.cursor.block, ty, depth: depth + 1, parameter: Value::NONE });
            cell.content = Content::Merge(merges.len() as u32 - 1);
        }
        Some(cell)
    }

    fn forget_written_in_loop(&mut self, header: Block) {
        let loops = &self.flow.loops;
        let Some(id) = loops.headed_by(header) else {
            return self.forget(&Reach { is_total: true, ..Reach::default() });
        };
        let mut scanned: usize = 0;
        for &block in &loops.order[loops.loops[id].blocks.range()] {
            // The header's own instructions are off its list while it is being rewritten.
            let instructions =
                if block == header { self.state.rewritten } else { self.function().blocks[block].instructions };
            for index in instructions.range() {
                let value = self.function().order[index];
                scanned += usize::from(self.at(value).opcode != Opcode::Note);
                if self.state.memory.cells.is_empty() {
                    return;
                } else if scanned > MOST_SCANNED {
                    return self.forget(&Reach { is_total: true, ..Reach::default() });
                } else if self.at(value).has_effect() {
                    self.forget_written(value);
                }
            }
        }
    }

    pub(super) fn save_memory(&mut self) {
        let memory = &mut self.state.memory;
        let span = memory.unchanged.unwrap_or_else(|| Span::append(&mut memory.saved, memory.cells.iter().copied()));
        memory.at_exit[self.cursor.block] = span;
    }

    pub(super) fn forget_written(&mut self, value: Value) {
        if !self.state.memory.cells.is_empty() {
            self.forget(&self.aliasing.writes(self.setting, self.function(), value));
        }
    }

    fn forget(&mut self, reach: &Reach) {
        if reach.is_empty() {
            return;
        }
        let (function, aliasing, memory) = (&*self.cursor.function, self.aliasing, &mut self.state.memory);
        let overlap = |location: &Location| match aliasing.reaches(self.setting, reach, location, self.place) {
            Overlap::May | Overlap::NotByType if aliasing.is_immutable(self.setting, location.object) => Overlap::Never,
            overlap => overlap,
        };
        let mut has_changed = false;
        memory.cells.retain_mut(|cell| {
            let mut worst = overlap(&cell.location);
            if let Content::Copy(source) = cell.content {
                worst =
                    worst.max(overlap(&aliasing.locate(function, source, cell.location.size.into(), AliasTag::ANY)));
            }
            has_changed |= worst == Overlap::May || worst == Overlap::NotByType && !cell.rests_on_tag;
            cell.rests_on_tag |= worst == Overlap::NotByType;
            worst != Overlap::May
        });
        memory.unchanged = memory.unchanged.filter(|_| !has_changed);
    }

    /// Returns false if control never gets past the instruction.
    pub(super) fn visit_effect(&mut self, value: Value) -> bool {
        use Opcode::*;
        let instruction = self.at(value);
        let is_plain = !instruction.is_ordered();
        match instruction.opcode {
            Note => drop(self.cursor.place(value)),
            Load if is_plain => match self.forward(&instruction) {
                Some(known) => {
                    self.has_changed = true;
                    self.replace(value, known);
                }
                None => self.keep_load(value),
            },
            Store if is_plain => self.store(instruction, value),
            MemoryCopy | MemoryMove | MemorySet if is_plain => self.copy_or_fill(instruction, value),
            Call => {
                if self.replace_library_call(value) {
                    return true;
                }
                self.learn_of_callee(value);
                self.keep(value);
                self.forget_written(value);
                let flags = self.function().calls[instruction.call()].flags;
                return flags & (CallFlags::NO_RETURN | CallFlags::MUST_TAIL) != CallFlags::NO_RETURN
                    || self.is_before_unreachable(value);
            }
            opcode => {
                self.keep(value);
                self.forget_written(value);
                if opcode == LifetimeStart {
                    let undefined = self.intern(Instruction::undefined(Type::I8));
                    self.state
                        .memory
                        .remember(whole_slot(self.cursor.function, instruction.slot()), Content::Fill(undefined));
                }
            }
        }
        true
    }

    fn is_before_unreachable(&self, value: Value) -> bool {
        let function = self.function();
        let mut last = function.order[self.state.rewritten.range()]
            .iter()
            .rev()
            .filter(|&&it| function[it].opcode != Opcode::Note);
        last.next().is_some_and(|&end| function[end].opcode == Opcode::Unreachable) && last.next() == Some(&value)
    }

    fn keep_load(&mut self, value: Value) {
        self.keep(value);
        let location = self.aliasing.accessed(self.setting, self.function(), &self.at(value));
        self.state.memory.remember(location, Content::Value(value));
    }

    pub(super) fn load(&mut self, ty: Type, address: Value, alignment: u64) -> Value {
        let load = Instruction::load(ty, address).with_alignment(alignment);
        self.depth += 1;
        let known = (self.depth < super::MOST_DEPTH).then(|| self.forward(&load)).flatten();
        self.depth -= 1;
        known.unwrap_or_else(|| {
            let value = self.create(load);
            self.keep_load(value);
            value
        })
    }

    /// The members of a small aggregate, with their offsets.
    fn members(&self, ty: Type) -> Option<SmallVec<[(Type, u64); 4]>> {
        let types = &self.setting.module.types;
        let is_small =
            ty.is_aggregate() && types.leaves(ty) <= MOST_MEMBERS && types.aggregate(ty).members() <= MOST_MEMBERS;
        is_small.then(|| (0..).map_while(|index| types.member(ty, index)).collect())
    }

    /// What a load gives, without that load.
    fn forward(&mut self, load: &Instruction) -> Option<Value> {
        let (ty, address) = (load.ty, load.address());
        if let Some(members) = self.members(ty) {
            let mut whole = self.intern(Instruction::undefined(ty));
            for (&(member, offset), index) in members.iter().zip(0..) {
                let place = self.offset(address, offset as i64);
                let loaded = self.load(member, place, load.alignment() | offset);
                whole = self.emit(Instruction::insert_member(ty, whole, loaded, index));
            }
            return Some(whole);
        }
        let location = self.aliasing.accessed(self.setting, self.function(), load);
        if ty.is_aggregate() || !self.setting.permits() {
            return None;
        } else if let Some(constant) = self.read_constant(ty, &location) {
            return Some(constant);
        }
        let Some((cell, distance)) = self.state.memory.find(&location) else { return self.load_either(load) };
        self.state.has_bypassed_slot |= matches!(location.object, Object::Slot(_));
        match cell.content {
            Content::Value(value) => {
                self.share_load(value, load);
                self.reinterpret(value, distance as u32, ty)
            }
            Content::Merge(index) if self.state.memory.merges[index as usize].ty == ty && distance == 0 => {
                Some(self.merge(index, &cell.location, load))
            }
            Content::Merge(_) => None,
            Content::Fill(byte) if self.at(byte).opcode == Opcode::Undefined => {
                Some(self.intern(Instruction::undefined(ty)))
            }
            Content::Fill(byte) => match self.known(byte)? {
                0 if ty.is_vector() => Some(self.intern(Instruction::new(Opcode::Zero, ty, &[]))),
                byte => (!ty.is_vector() && ty.bits() <= 128).then(|| self.constant(ty, byte * (u128::MAX / 255))),
            },
            Content::Copy(source) => {
                let place = self.offset(source, distance);
                Some(self.load(ty, place, 1))
            }
        }
    }

    /// If `earlier` is a load, it now serves `load` too, so it may promise only what both did.
    fn share_load(&mut self, earlier: Value, load: &Instruction) {
        let instruction = self.at(earlier);
        if instruction.opcode == Opcode::Load && instruction.loaded_range() != load.loaded_range() {
            self.cursor.function[earlier] = instruction.with_loaded_range(LoadedRange::ANY);
        }
    }

    /// Loads both of two places that an address was chosen from, as C++'s `min` does, if that frees a slot.
    fn load_either(&mut self, load: &Instruction) -> Option<Value> {
        let (base, offset) = self.split_offset(load.address());
        let [condition, one, other] = Some(self.at(base)).filter(|it| it.opcode == Opcode::Select)?.triple();
        let locations = [one, other].map(|arm| {
            let location = self.aliasing.locate(self.function(), arm, load.ty.bytes().into(), load.alias_tag());
            Location { offset: location.offset.wrapping_add(offset), ..location }
        });
        let is_safe = |it: &Location| {
            self.aliasing.is_dereferenceable(self.setting, self.function(), it) || self.state.memory.find(it).is_some()
        };
        let frees_slot = locations.iter().any(|it| matches!(it.object, Object::Slot(_)));
        let is_known = locations.iter().all(|it| self.state.memory.find(it).is_some());
        (locations.iter().all(is_safe) && (frees_slot || is_known) && load.ty.total_bits() <= 64).then_some(())?;
        let [if_true, if_false] = [one, other].map(|arm| {
            let place = self.offset(arm, offset);
            self.load(load.ty, place, 1)
        });
        Some(self.emit(Instruction::new(Opcode::Select, load.ty, &[condition, if_true, if_false])))
    }

    /// The `ty` that lies `distance` bytes into `value`.
    fn reinterpret(&mut self, value: Value, distance: u32, ty: Type) -> Option<Value> {
        let from = self.ty(value);
        let is_whole = |ty: Type| {
            !ty.is_aggregate()
                && ty.total_bits() == 8 * ty.bytes()
                && (ty.kind() != Kind::Pointer || ty == Type::POINTER)
        };
        if from == ty {
            return Some(value);
        } else if self.setting.pointers_move || !is_whole(from) || !is_whole(ty) {
            return None;
        } else if from.total_bits() == ty.total_bits() {
            return Some(self.cast(Opcode::Bitcast, value, ty));
        }
        // A narrow load costs less than a shift of what was loaded.
        (is_number(from) && from != Type::POINTER && self.at(value).opcode != Opcode::Load).then_some(())?;
        let shifted = self.binary_with(Opcode::ShiftRightLogical, value, (8 * distance).into(), Flags::empty());
        let bits = self.cast(Opcode::Truncate, shifted, Type::integer(ty.total_bits()));
        Some(self.cast(Opcode::Bitcast, bits, ty))
    }

    fn merge(&mut self, index: u32, location: &Location, load: &Instruction) -> Value {
        let Merge { block, ty, parameter, .. } = self.state.memory.merges[index as usize];
        if parameter != Value::NONE {
            return parameter;
        }
        let parameter = self.create(Instruction::parameter(ty));
        self.state.memory.merges[index as usize].parameter = parameter;
        let mut arguments: SmallVec<[Value; MOST_ARRIVALS]> = SmallVec::new();
        for arrival in self.incoming.of(block) {
            let known = self.state.memory.at_exit_of(arrival.from, location).filter(|_| self.may_arrive(arrival));
            let argument = match known.map(|cell| cell.content) {
                Some(Content::Value(value)) => {
                    self.share_load(value, load);
                    value
                }
                Some(Content::Merge(inner)) => self.merge(inner, location, load),
                _ => self.intern(Instruction::undefined(ty)),
            };
            arguments.push(argument);
        }
        self.add_parameter(block, parameter, &arguments);
        parameter
    }

    /// What lies in a variable that never changes.
    fn read_constant(&mut self, ty: Type, location: &Location) -> Option<Value> {
        let (Object::Global(symbol), Value::NONE) = (location.object, location.base) else { return None };
        let data = &self.setting.constant_variable(symbol)?.data;
        let (start, size) = (u64::try_from(location.offset).ok()?, u64::from(location.size));
        (start + size <= data.size && size <= 16 && !ty.is_vector()).then_some(())?;
        let next = data.relocations.partition_point(|it| it.offset + u64::from(it.size) <= start);
        if let Some(relocation) = data.relocations.get(next).filter(|it| it.offset < start + size) {
            let Referent::Symbol(target) = relocation.target else { return None };
            let is_plain =
                (relocation.offset, relocation.size, relocation.relative_to, ty) == (start, 8, None, Type::POINTER);
            return (is_plain && relocation.addend.unsigned_abs() < 1 << 28)
                .then(|| self.intern(Instruction::symbol_address(target, relocation.addend)));
        }
        let bytes = data.bytes.get(start as usize..).unwrap_or_default().iter().take(size as usize);
        Some(self.constant(ty, bytes.rev().fold(0, |high, &low| high << 8 | u128::from(low))))
    }

    /// Places an effect: `value`, or if that is none a new one.
    fn add_effect(&mut self, instruction: Instruction, value: Value) {
        let value = value.get().unwrap_or_else(|| self.create(instruction));
        self.keep(value);
        self.forget_written(value);
    }

    fn store(&mut self, store: Instruction, value: Value) {
        let (address, stored) = (store.address(), store.stored());
        if let Some(members) = self.members(self.ty(stored)) {
            for (&(ty, offset), index) in members.iter().zip(0..) {
                let (member, place) =
                    (self.emit(Instruction::extract_member(ty, stored, index)), self.offset(address, offset as i64));
                self.store(Instruction::store(place, member).with_alignment(store.alignment() | offset), Value::NONE);
            }
            self.has_changed = true;
            return;
        }
        let location = self.aliasing.accessed(self.setting, self.function(), &store);
        let is_there = |(cell, _): (Cell, i64)| cell.content == Content::Value(stored) && !cell.rests_on_tag;
        let is_needless =
            self.at(stored).opcode == Opcode::Undefined || self.state.memory.find(&location).is_some_and(is_there);
        if !is_needless || !self.setting.permits() {
            self.add_effect(store, value);
            self.forget_puns(&location, self.ty(stored));
            self.state.memory.remember(location, Content::Value(stored));
        }
    }

    /// Much real C breaks the rules on types in one way: it writes a float over an integer of its size, or the reverse.
    /// Doubting the tags there costs a load at most, since loops go by rules of their own.
    fn forget_puns(&mut self, written: &Location, ty: Type) {
        let (function, memory) = (&*self.cursor.function, &mut self.state.memory);
        let is_pun = |one: Type, other: Type| one.is_float() && other.kind() == Kind::Integer;
        let count = memory.cells.len();
        memory.cells.retain(|cell| match cell.content {
            Content::Value(value)
                if cell.rests_on_tag
                    && cell.location.size == written.size
                    && function[value].opcode != Opcode::Load =>
            {
                !is_pun(ty, function[value].ty) && !is_pun(function[value].ty, ty)
            }
            _ => true,
        });
        memory.unchanged = memory.unchanged.filter(|_| memory.cells.len() == count);
    }

    pub(super) fn copy_or_fill(&mut self, operation: Instruction, value: Value) {
        let [destination, source, length] = operation.triple();
        let (size, is_fill) = (self.function().constant(length), operation.opcode == Opcode::MemorySet);
        if size == Some(0) || destination == source || is_fill && self.at(source).opcode == Opcode::Undefined {
            return;
        } else if self.depth >= super::MOST_DEPTH || !self.setting.permits() {
            return self.add_effect(operation, value);
        }
        if let Some(size @ (1 | 2 | 4 | 8)) =
            size.filter(|_| !self.setting.pointers_move && (!is_fill || self.known(source).is_some()))
        {
            let ty = Type::integer(8 * size as u32);
            let word = match self.known(source).filter(|_| is_fill) {
                Some(byte) => self.constant(ty, byte * (u128::MAX / 255)),
                None => self.load(ty, source, operation.alignment()),
            };
            self.has_changed = true;
            return self
                .store(Instruction::store(destination, word).with_alignment(operation.alignment()), Value::NONE);
        }
        let written = self.aliasing.accessed(self.setting, self.function(), &operation);
        if let Some(better) = (!is_fill).then(|| self.improve_copy(&operation, &written)).flatten() {
            self.has_changed = true;
            self.depth += 1;
            self.copy_or_fill(better, Value::NONE);
            self.depth -= 1;
            return;
        }
        self.add_effect(operation, value);
        // The two sides of a copy are apart, or else the same.
        if operation.opcode != Opcode::MemoryMove {
            self.state.memory.remember(written, if is_fill { Content::Fill(source) } else { Content::Copy(source) });
        }
    }

    fn improve_copy(&mut self, copy: &Instruction, written: &Location) -> Option<Instruction> {
        let read = self.aliasing.copied(self.function(), copy);
        let is_apart = |it: &Self, read: &Location| {
            it.aliasing.is_immutable(it.setting, read.object)
                || it.aliasing.overlap(it.setting, written, read, it.place) == Overlap::Never
        };
        let mut better = *copy;
        if copy.opcode == Opcode::MemoryMove && is_apart(self, &read) {
            better.opcode = Opcode::MemoryCopy;
            return Some(better);
        }
        let (cell, distance) = self.state.memory.find(&read)?;
        self.state.has_bypassed_slot |= matches!(read.object, Object::Slot(_));
        match cell.content {
            Content::Fill(byte) => {
                better.opcode = Opcode::MemorySet;
                Some(better.with_pair(copy.address(), byte))
            }
            Content::Copy(original) => {
                let whole = self.aliasing.locate(self.function(), original, read.size.into(), AliasTag::ANY);
                let part = Location { offset: whole.offset.wrapping_add(distance), ..whole };
                (is_apart(self, &part) || part.is_same(written)).then_some(())?;
                Some(copy.with_pair(copy.address(), self.offset(original, distance)).with_alignment(1))
            }
            _ => None,
        }
    }
}
