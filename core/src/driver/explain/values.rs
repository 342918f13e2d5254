//! Follows each value through the passes, which all have their own name for it.

use rustc_hash::FxHashMap;

use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, Class, MachineFunction, Operation, Place, Register, VReg};
use crate::driver::Memory;
use crate::error::Result;
use crate::id::IdVec;
use crate::input::text::{self, Source};
use crate::ir::{Function, FunctionId, Module, Opcode, Slot, Value};

#[derive(Clone, Debug, Default)]
pub struct NamedValue {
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
    pub is_spilled: bool,
}

impl NamedValue {
    pub fn name(&self) -> &str {
        self.input_names.first().or(self.listed_names.last()).map_or("", String::as_str)
    }
}

#[derive(Default)]
pub(super) struct Values {
    pub list: Vec<NamedValue>,
    of_ir: FxHashMap<Value, usize>,
    pub of_register: IdVec<VReg, usize>,
    /// Those that each slot holds, or that are its address.
    pub of_slot: FxHashMap<Slot, Vec<usize>>,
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
        for name in text.split('%').skip(1).map(leading_name).filter(|&name| seen.insert(name)) {
            if let Some(value) = scratch.value_named(name.trim_matches('"')) {
                let index = values.index_of(&function, value);
                values.list[index].input_names.push(format!("%{name}"));
            }
        }
        Ok(values)
    }

    fn add(&mut self, listed_name: String) -> usize {
        self.list.push(NamedValue { listed_names: vec![listed_name], ..NamedValue::default() });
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

    pub fn add_registers(&mut self, memory: &Memory) {
        let function = &memory.function;
        for value in function.values.ids() {
            // What a pass has put in a value's place goes on under its name.
            let successor = function.resolved(value);
            if let Some(&index) = self.of_ir.get(&value)
                && !self.of_ir.contains_key(&successor)
            {
                self.of_ir.insert(successor, index);
                self.list[index].listed_names.push(format!("{successor:?}"));
            }
        }
        self.of_register.reset(memory.machine.registers.len(), usize::MAX);
        for value in function.values.ids() {
            if let Some(register) = memory.select.register_of(value) {
                let index = self.index_of(function, value);
                self.of_register[register] = index;
                self.list[index].listed_names.push(format!("{register:?}"));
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

    pub fn index_of_register(&self, register: VReg) -> Option<usize> {
        self.of_register.get(register.index()).copied()
    }

    pub fn add_locations(&mut self, context: &Context, function: &MachineFunction, first_spill_slot: usize) {
        let mut note = |register: VReg, place: Place| match (self.index_of_register(register), place) {
            (Some(index), Place::Register(register)) => {
                add_once(&mut self.list[index].registers, context.name_of(register));
            }
            (Some(index), Place::Slot(slot)) if slot.index() >= first_spill_slot && !self.list[index].is_spilled => {
                self.list[index].is_spilled = true;
                self.of_slot.entry(slot).or_default().push(index);
            }
            _ => {}
        };
        for (block, data) in function.blocks.entries() {
            for index in data.parameters.range() {
                note(function.lists[index], function.parameter_places[index]);
            }
            for instruction in function.instructions(block) {
                for operand in function.operands(instruction) {
                    let is_in_memory = operand.location == Register::MEMORY;
                    if let Anchor::Slot(slot) = instruction.anchor
                        && (is_in_memory || matches!(instruction.operation, Operation::Load | Operation::Store))
                    {
                        note(operand.register, Place::Slot(slot));
                    }
                    if let Some(register) = operand.location.get().filter(|_| !is_in_memory) {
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
