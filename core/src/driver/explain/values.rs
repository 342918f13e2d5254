//! Follows each value through the passes, which all have their own name for it.

use rustc_hash::FxHashMap;

use crate::codegen::allocate::Trace;
use crate::codegen::context::Context;
use crate::codegen::machine::{Class, MachineFunction, Operation, Place, VReg};
use crate::driver::Memory;
use crate::error::Result;
use crate::id::IdVec;
use crate::input::text::{self, Source};
use crate::ir::{Function, FunctionId, Module, Opcode, Slot, Value};

#[derive(Clone, Debug, Default)]
pub struct NamedValue {
    /// The one name to call it by.
    pub name: String,
    /// What the input calls it. Several names can come to one value.
    pub input_names: Vec<String>,
    /// What the listings call it: `%7` or `slot2` until selection, and `v3` from then on.
    pub listed_names: Vec<String>,
    /// `None` if it never needs a register of its own.
    pub class: Option<Class>,
    /// Where it is live, counted in the instructions that selection made: from a definition to a last use.
    pub ranges: Vec<(u32, u32)>,
    /// Those that it is ever in.
    pub registers: Vec<String>,
    /// The spill slots that it is ever in.
    pub slots: Vec<Slot>,
    /// The values that it was split into, because no register holds it whole.
    pub parts: Vec<usize>,
    /// The value that stands for it from some pass on, if that has a name of its own.
    pub replaced_by: Option<usize>,
}

impl NamedValue {
    pub fn is_spilled(&self) -> bool {
        !self.slots.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Values {
    pub list: Vec<NamedValue>,
    of_ir: FxHashMap<Value, usize>,
    pub of_register: IdVec<VReg, usize>,
    /// Those that each slot holds, or that are its address.
    pub of_slot: FxHashMap<Slot, Vec<usize>>,
    /// How many of each class are live after each instruction that selection made, those with recipes apart.
    pub pressures: Vec<[usize; 2]>,
    /// After allocation, the slots from this one on are the allocator's.
    first_spill_slot: Option<usize>,
    /// The values that a `StoreRecipe` or `CopySlot` is for, by whether it is the former, its slot and its immediate.
    stored: FxHashMap<(bool, Slot, i32), Vec<VReg>>,
}

/// The name after a `%`, as written.
fn leading_name(text: &str) -> &str {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|end| end + 2),
        None => text.find(|it: char| !it.is_ascii_alphanumeric() && !"-$._".contains(it)),
    };
    &text[..end.unwrap_or(text.len())]
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl Values {
    /// Starts with the values that `text`, the function's own, names.
    pub fn named_in(text: &str, module: &Module, source: &Source, id: FunctionId) -> Result<Values> {
        let (mut values, mut function, mut scratch) =
            (Values::default(), Function::default(), text::Scratch::default());
        source.read_body(module, id, &mut function, &mut scratch)?;
        let mut seen = rustc_hash::FxHashSet::default();
        let names = text.match_indices('%').map(|(at, _)| leading_name(&text[at + 1..]));
        for name in names.filter(|&name| seen.insert(name)) {
            if let Some(value) = scratch.value_named(name) {
                let index = values.index_of(&function, value);
                let named = &mut values.list[index];
                named.input_names.push(format!("%{name}"));
                named.name.clone_from(&named.input_names[0]);
            }
        }
        Ok(values)
    }

    fn add(&mut self, listed_name: String) -> usize {
        self.list.push(NamedValue {
            name: listed_name.clone(),
            listed_names: vec![listed_name],
            ..NamedValue::default()
        });
        self.list.len() - 1
    }

    fn index_of(&mut self, function: &Function, value: Value) -> usize {
        if let Some(&index) = self.of_ir.get(&value) {
            return index;
        }
        let index = self.add(match whole_slot(function, value) {
            Some(slot) => format!("{slot:?}"),
            None => format!("{value:?}"),
        });
        self.of_ir.insert(value, index);
        index
    }

    /// Follows a pass that has given every value a new number, or none.
    pub fn renumber(&mut self, renumbered: impl Fn(Value) -> Option<Value>, function: &Function) {
        let mut moved: Vec<(Value, usize)> =
            self.of_ir.drain().filter_map(|(old, index)| Some((renumbered(old)?, index))).collect();
        moved.sort_unstable();
        self.list.iter_mut().for_each(|named| named.listed_names.clear());
        for (value, index) in moved {
            self.of_ir.insert(value, index);
            let name = whole_slot(function, value).map_or_else(|| format!("{value:?}"), |slot| format!("{slot:?}"));
            self.list[index].listed_names.push(name);
        }
    }

    /// Follows the values that an IR pass has replaced or split.
    pub fn follow(&mut self, function: &Function) {
        for value in function.values.ids() {
            let Some(index) = self.index_of_value(value) else { continue };
            let successor = function.resolved(value);
            match self.index_of_value(successor) {
                Some(other) if other != index => self.list[index].replaced_by = Some(other),
                Some(_) => {}
                // What a pass has put in a value's place goes on under its name.
                None => {
                    self.of_ir.insert(successor, index);
                    self.list[index].listed_names.push(format!("{successor:?}"));
                }
            }
            if function[successor].opcode == Opcode::Parts && self.list[index].parts.is_empty() {
                self.add_parts(function, successor, index);
            }
        }
    }

    fn add_parts(&mut self, function: &Function, value: Value, whole: usize) {
        for (&part, number) in function.operands(value).iter().zip(1..) {
            let count = self.list.len();
            let index = self.index_of(function, function.resolved(part));
            if index == count {
                self.list[index].name = format!("part {number} of {}", self.list[whole].name);
            }
            self.list[whole].parts.push(index);
        }
    }

    pub fn add_registers(&mut self, memory: &Memory) {
        let function = &memory.function;
        self.follow(function);
        self.of_register.reset(memory.machine.registers.len(), usize::MAX);
        for value in function.values.ids() {
            if let Some(register) = memory.select.register_of(value) {
                let index = self.index_of(function, value);
                // A cast that needs no code leaves two values in one register, which goes by the first that has a name.
                let owner = match self.of_register[register] {
                    owner if owner != usize::MAX && !self.list[owner].input_names.is_empty() => owner,
                    _ => index,
                };
                let other = std::mem::replace(&mut self.of_register[register], owner);
                for sharer in [index, other].into_iter().filter(|&it| it != owner && it != usize::MAX) {
                    self.list[sharer].replaced_by = Some(owner);
                }
                let named = &mut self.list[index];
                // The steps of allocation are read beside machine IR.
                if named.input_names.is_empty() && named.name == named.listed_names[0] {
                    named.name = format!("{register:?}");
                }
                named.listed_names.push(format!("{register:?}"));
            }
            // Slots that are never live together have been merged by now.
            if let Some((slot, &index)) = whole_slot(function, value).zip(self.of_ir.get(&value)) {
                add_once(&mut self.list[index].listed_names, format!("{slot:?}"));
                self.of_slot.entry(slot).or_default().push(index);
            }
        }
        for (register, info) in memory.machine.registers.entries() {
            if self.of_register[register] == usize::MAX {
                self.of_register[register] = self.add(format!("{register:?}"));
            }
            self.list[self.of_register[register]].class = Some(info.class);
        }
    }

    pub fn index_of_value(&self, value: Value) -> Option<usize> {
        self.of_ir.get(&value).copied()
    }

    pub fn is_spill_slot(&self, slot: Slot) -> bool {
        self.first_spill_slot.is_some_and(|first| slot.index() >= first)
    }

    /// The values that a `StoreRecipe` or `CopySlot` with this immediate puts in `slot`.
    pub fn stored_by(&self, operation: Operation, slot: Slot, immediate: i32) -> &[VReg] {
        self.stored.get(&(operation == Operation::StoreRecipe, slot, immediate)).map_or(&[], Vec::as_slice)
    }

    pub fn index_of_register(&self, register: VReg) -> Option<usize> {
        self.of_register.get(register.index()).copied()
    }

    pub fn add_locations(
        &mut self,
        context: &Context,
        function: &MachineFunction,
        selected: &MachineFunction,
        trace: &Trace,
    ) {
        self.first_spill_slot = Some(selected.slots.len());
        for (_, it) in &trace.moves {
            let key = match (it.from, it.to) {
                (Place::Nowhere, Place::Slot(to)) => (true, to, function.registers[it.source].recipe.0 as i32),
                (Place::Slot(from), Place::Slot(to)) => (false, to, from.0 as i32),
                _ => continue,
            };
            add_once(self.stored.entry(key).or_default(), it.destination);
        }
        let mut note = |register: VReg, place: Place| match (self.index_of_register(register), place) {
            (Some(index), Place::Register(register)) => {
                add_once(&mut self.list[index].registers, context.name_of(register));
            }
            (Some(index), Place::Slot(slot)) if !self.list[index].slots.contains(&slot) => {
                self.list[index].slots.push(slot);
                self.of_slot.entry(slot).or_default().push(index);
            }
            _ => {}
        };
        for (_, it) in &trace.moves {
            note(it.source, it.from);
            note(it.destination, it.to);
        }
        for &(_, register, slot) in &trace.folded {
            note(register, Place::Slot(slot));
        }
        for (block, data) in function.blocks.entries() {
            for index in data.parameters.range() {
                note(function.lists[index], function.parameter_places[index]);
            }
            for instruction in function.instructions(block) {
                for operand in function.operands(instruction) {
                    if let Some(register) = operand.location.get() {
                        note(operand.register, Place::Register(register));
                    }
                }
            }
        }
    }
}

/// The slot whose start `value` is.
fn whole_slot(function: &Function, value: Value) -> Option<Slot> {
    let instruction = &function[value];
    (instruction.opcode == Opcode::SlotAddress && instruction.offset() == 0).then(|| instruction.slot())
}
