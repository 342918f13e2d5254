//! The function after each pass, as lines that can be told apart from one pass to the next.

use rustc_hash::FxHashMap;

use super::lines::LineIndex;
use super::values::Values;
use crate::codegen::context::Context;
use crate::codegen::debug::Mark;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand, Operation, Register};
use crate::driver::{Leaves, Memory};
use crate::ir::{Block, Function, Slot, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub text: String,
    /// The same for one instruction or block in every listing of IR, or of machine IR. Counts from 1.
    pub key: u32,
    /// The line of the input that it comes from.
    pub origin: Option<u32>,
    /// In IR, the values that it defines. In machine IR, all that it works with.
    pub mentions: Vec<(usize, Mention)>,
    /// The spill slot that it reads or writes.
    pub slot: Option<Slot>,
}

/// What an instruction does with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    Definition,
    Use,
    Store,
    Reload,
    Recomputation,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Block(Block),
    Value(Value),
    MachineBlock(Block),
    /// A machine instruction, by the index of its first operand.
    Operands(u32),
    /// One that has no operands, by its block and how many such come after it there.
    Bare(Block, usize),
}

#[derive(Default)]
pub(super) struct Lister {
    keys: FxHashMap<Identity, u32>,
    /// The last listing's text.
    last: String,
    /// The line of each machine instruction in the last listing, without its text.
    instructions: FxHashMap<u32, Line>,
}

impl Lister {
    /// `None` if the function reads as it did after the last pass.
    pub fn list(
        &mut self,
        context: &Context,
        leaves: Leaves,
        memory: &Memory,
        values: &Values,
        index: &LineIndex,
    ) -> Option<Vec<Line>> {
        let text = memory.listing(context, leaves)?;
        let is_changed = text != self.last;
        let mut lines = match leaves {
            Leaves::MachineIr => self.machine_lines(memory, values, index),
            _ if is_changed => self.ir_lines(&memory.function, values, index),
            _ => return None,
        };
        debug_assert_eq!(lines.len(), text.lines().count());
        for (line, text) in lines.iter_mut().zip(text.lines()) {
            line.text.insert_str(0, text.trim_end());
        }
        self.last = text;
        is_changed.then_some(lines)
    }

    /// What the code from each offset on is made from.
    pub fn emitted(&self, memory: &Memory) -> Vec<(u32, Line)> {
        let line = |mark: Mark| {
            let Mark::Instruction(index) = mark else { return Line::default() };
            let mut line = self.instructions.get(&index).cloned().unwrap_or_default();
            // Most of the code of these is the epilogue.
            if matches!(memory.machine.instructions[index as usize].operation, Operation::Return | Operation::TailCall)
            {
                line.mentions.clear();
            }
            line
        };
        memory.emit.marks.iter().map(|&(offset, mark)| (offset, line(mark))).collect()
    }

    fn key(&mut self, identity: Identity) -> u32 {
        let next = self.keys.len() as u32 + 1;
        *self.keys.entry(identity).or_insert(next)
    }

    fn ir_lines(&mut self, function: &Function, values: &Values, index: &LineIndex) -> Vec<Line> {
        let defined = |value: Value| Some((values.index_of_value(value)?, Mention::Definition));
        let mut lines: Vec<Line> = Vec::new();
        for block in function.blocks.ids().filter(|&block| !function.instructions(block).is_empty()) {
            let mentions = function.parameters(block).iter().copied().filter_map(defined).collect();
            lines.push(Line { key: self.key(Identity::Block(block)), mentions, ..Line::default() });
            for &value in function.instructions(block) {
                lines.push(Line {
                    key: self.key(Identity::Value(value)),
                    origin: index.of_value(function, value),
                    mentions: function.results(value).filter_map(defined).collect(),
                    ..Line::default()
                });
            }
        }
        lines
    }

    /// Each line's text is only what goes after the printer's.
    fn machine_lines(&mut self, memory: &Memory, values: &Values, index: &LineIndex) -> Vec<Line> {
        let function = &memory.machine;
        let mut lines: Vec<Line> = Vec::new();
        self.instructions.clear();
        for (block, data) in function.blocks.entries().filter(|(_, data)| !data.instructions.is_empty()) {
            let parameters = function.parameters(block).iter().filter_map(|&it| values.index_of_register(it));
            let mentions = parameters.map(|value| (value, Mention::Definition)).collect();
            lines.push(Line { key: self.key(Identity::MachineBlock(block)), mentions, ..Line::default() });

            let numbered = function.instructions(block).iter().zip(data.instructions.start..);
            let listed: Vec<(&Instruction, u32)> =
                numbered.filter(|(it, _)| it.operation != Operation::Nothing).collect();
            let mut bare = listed.iter().filter(|(it, _)| it.operand_count == 0).count();
            for (instruction, number) in listed {
                let identity = if instruction.operand_count == 0 {
                    bare -= 1;
                    Identity::Bare(block, bare)
                } else {
                    Identity::Operands(instruction.first_operand)
                };
                let (key, origin) = (self.key(identity), index.of_instruction(memory, instruction));
                let line = Line { key, origin, ..describe(function, instruction, values) };
                self.instructions.insert(number, Line { text: String::new(), ..line.clone() });
                lines.push(line);
            }
        }
        lines
    }
}

/// What the instruction does with values and spill slots.
fn describe(function: &MachineFunction, instruction: &Instruction, values: &Values) -> Line {
    let slot = match instruction.anchor {
        Anchor::Slot(slot) if values.is_spill_slot(slot) => Some(slot),
        _ => None,
    };
    // These two have no operands to name their value.
    if let Some(slot) = slot.filter(|_| matches!(instruction.operation, Operation::StoreRecipe | Operation::CopySlot)) {
        let stored = values.stored_by(instruction.operation, slot, instruction.immediate);
        let names: Vec<String> = stored.iter().map(|register| format!("{register:?}")).collect();
        let mentions = stored.iter().map(|&register| (values.of_register[register], Mention::Store)).collect();
        return Line { text: format!(" ; for {}", names.join(", ")), mentions, slot: Some(slot), ..Line::default() };
    }
    let operands = function.operands(instruction);
    let is_spill_code = slot.is_some() && operands.iter().all(|operand| operand.location != Register::MEMORY);
    let is_copy = instruction.operation == Operation::Swap
        || matches!(operands, [to, from] if instruction.operation == Operation::Move && to.register == from.register);
    let mention = |operand: &Operand| {
        let value = values.index_of_register(operand.register)?;
        let info = function.registers[operand.register];
        let is_recomputed = info.recipe.get().is_some() && !info.is_floating && operand.location != Register::NONE;
        let mention = match operand.is_definition() {
            _ if operand.location == Register::MEMORY => Mention::Reload,
            true if is_spill_code => Mention::Reload,
            false if is_spill_code => Mention::Store,
            true if is_copy => Mention::Use,
            true if is_recomputed => Mention::Recomputation,
            true => Mention::Definition,
            false => Mention::Use,
        };
        Some((value, mention))
    };
    Line { mentions: operands.iter().filter_map(mention).collect(), slot, ..Line::default() }
}
