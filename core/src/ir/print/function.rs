//! A function's definition: its header, slots and blocks. Block parameters become phis.

use super::{Contents, Printer, joined, word_if, words};
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::debug::Record;
use crate::ir::{Block, Flags, Function, FunctionFlags, HandlerId, Opcode, ParameterFlags, Slot, Type, Value};

/// The values with which one edge enters a block.
#[derive(Clone)]
pub(super) struct Incoming {
    pub from: String,
    pub arguments: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct BlockText {
    pub is_reached: bool,
    /// For the unwind successor of an `Invoke`, what it catches.
    pub handler: HandlerId,
    pub incoming: Vec<Incoming>,
    /// Those that are yet to be printed, last first.
    pub records: Vec<Record>,
    lines: String,
}

pub(super) struct Body<'a, 'm> {
    pub printer: &'a mut Printer<'m>,
    pub contents: &'a dyn Contents,
    pub function: &'a Function,
    pub blocks: IdVec<Block, BlockText>,
    pub block: Block,
    /// Whether its selectors are compared with numbers, and not with a `TypeSelector`.
    pub numbers_selectors: bool,
    /// What ends each line of the instruction in hand.
    pub location: String,
    /// Empty if the function has no debug records.
    pub is_printed: IdVec<Value, bool>,
    temporaries: u32,
}

impl Printer<'_> {
    pub(super) fn function(&mut self, function: &Function, contents: &dyn Contents) -> Result<String> {
        let header = self.definition_header(function);
        let placed = || function.blocks.ids().flat_map(|block| function.instructions(block));
        let mut body = Body {
            printer: self,
            contents,
            function,
            blocks: IdVec::default(),
            block: Block::ENTRY,
            numbers_selectors: !placed().any(|&value| function[value].opcode == Opcode::TypeSelector),
            location: String::new(),
            is_printed: IdVec::default(),
            temporaries: 0,
        };
        body.find_reached_blocks();
        body.deal_records();
        body.slots();
        for block in function.blocks.ids() {
            if body.blocks[block].is_reached {
                body.fill(block)?;
            }
        }
        let text = format!("\ndefine {header} {{\n{}}}\n", body.assemble());
        let subprogram = function.debug.subprogram;
        self.metadata.finish_function(&function.origins, subprogram).map(|()| text)
    }

    fn definition_header(&mut self, function: &Function) -> String {
        let header = &self.module.functions[function.id];
        let names: Vec<String> = function.parameters(Block::ENTRY).iter().map(|&value| value_name(value)).collect();
        let is_strict = function.values.iter().any(super::operation::is_constrained)
            && !header.attributes.flags.contains(FunctionFlags::STRICT_FLOAT);
        let mut parts = vec![
            self.function_header(header.symbol, &header.signature, &names),
            self.function_attributes(&header.attributes),
            word_if(is_strict, "strictfp").into(),
        ];
        parts.extend(self.placement(&self.module.symbols[header.symbol]));
        parts.extend(header.prefix.as_ref().map(|data| format!("prefix {}", self.data(data, 0))));
        parts.extend(header.prologue.as_ref().map(|data| format!("prologue {}", self.data(data, 0))));
        parts.extend(
            function
                .exceptions
                .personality
                .or(header.personality)
                .map(|symbol| format!("personality ptr {}", self.name(symbol))),
        );
        parts.extend(self.symbol_attachments(&self.module.symbols[header.symbol]));
        parts.extend(self.subprogram(function).map(|node| format!("!dbg {}", self.metadata.reference(node))));
        words(parts)
    }
}

pub(super) fn value_name(value: Value) -> String {
    format!("%v{}", value.0)
}

pub(super) fn slot_name(slot: Slot) -> String {
    format!("%s{}", slot.0)
}

impl Body<'_, '_> {
    /// Adds a line that is no instruction.
    pub(super) fn raw_line(&mut self, line: &str) {
        self.blocks[self.block].lines.extend([line, "\n"]);
    }

    pub(super) fn line(&mut self, instruction: &str) {
        self.blocks[self.block].lines.extend(["  ", instruction, &self.location, "\n"]);
    }

    /// Adds an instruction that the IR does not have, and returns its value.
    pub(super) fn temporary(&mut self, instruction: &str) -> String {
        self.temporaries += 1;
        let name = format!("%t{}", self.temporaries);
        self.line(&format!("{name} = {instruction}"));
        name
    }

    fn find_reached_blocks(&mut self) {
        let function = self.function;
        self.blocks.reset(function.blocks.len(), BlockText::default());
        let mut stack = vec![Block::ENTRY];
        while let Some(block) = stack.pop() {
            if std::mem::replace(&mut self.blocks[block].is_reached, true) {
                continue;
            }
            stack.extend(function.edges(block).iter().map(|edge| edge.target));
            let terminator = &function[function.terminator(block)];
            if terminator.opcode == Opcode::Invoke {
                self.blocks[function.edges(block)[1].target].handler = function.calls[terminator.call()].handler;
            }
        }
    }

    fn slots(&mut self) {
        let (function, types) = (self.function, &self.printer.module.types);
        let error_slots = self.swift_error_slots();
        for (slot, data) in function.slots.entries() {
            let ty = match data.ty != Type::VOID && types.size(data.ty).max(1) == data.size {
                true => self.printer.type_name(data.ty),
                false => format!("[{} x i8]", data.size),
            };
            let kind = words(["alloca", word_if(error_slots.contains(&slot), "swifterror"), &ty]);
            self.line(&format!("{} = {kind}, align {}", slot_name(slot), data.alignment));
        }
    }

    /// LLVM wants such a slot marked where it is made.
    fn swift_error_slots(&self) -> Vec<Slot> {
        let (function, mut slots) = (self.function, Vec::new());
        for call in function.values.iter().filter(|it| matches!(it.opcode, Opcode::Call | Opcode::Invoke)) {
            let described = &function.arguments[function.calls[call.call()].arguments.range()];
            for (parameter, &argument) in described.iter().zip(&function.operands_of(call)[1..]) {
                let argument = &function[function.resolved(argument)];
                if parameter.flags.contains(ParameterFlags::SWIFT_ERROR) && argument.opcode == Opcode::SlotAddress {
                    slots.push(argument.slot());
                }
            }
        }
        slots
    }

    fn fill(&mut self, block: Block) -> Result<()> {
        self.block = block;
        for &value in self.function.instructions(block) {
            self.enter(value)?;
            let Some(text) = self.instruction(value)? else { continue };
            match self.function[value].ty {
                Type::VOID => self.line(&text),
                _ => self.line(&format!("{} = {text}", value_name(value))),
            }
        }
        Ok(())
    }

    fn assemble(mut self) -> String {
        let (function, mut text) = (self.function, String::new());
        let mut labelled: Vec<Block> = function.labels.iter().map(|&(_, block)| block).collect();
        labelled.sort_unstable();
        for block in function.blocks.ids() {
            let BlockText { is_reached, incoming, lines, .. } = std::mem::take(&mut self.blocks[block]);
            if !is_reached {
                text.extend(labelled.binary_search(&block).map(|_| format!("b{}:\n  unreachable\n", block.0)));
                continue;
            }
            text += &format!("b{}:\n", block.0);
            for (index, &parameter) in function.parameters(block).iter().enumerate().filter(|_| block != Block::ENTRY) {
                let entries =
                    joined(incoming.iter().map(|edge| format!("[ {}, {} ]", edge.arguments[index], edge.from)));
                let ty = self.printer.type_name(function[parameter].ty);
                text += &format!("  {} = phi {ty} {entries}\n", value_name(parameter));
            }
            text += &lines;
        }
        text
    }

    pub(super) fn has(&self, value: Value, flag: Flags) -> bool {
        self.function[value].flags.contains(flag)
    }
}
