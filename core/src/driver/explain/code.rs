//! The final code, decoded, with its relocations and unwind rows.

use super::values::Values;
use crate::codegen::context::Context;
use crate::codegen::debug::Mark;
use crate::codegen::frame::State;
use crate::codegen::machine::Operation;
use crate::driver::Memory;
use crate::image::{CompiledFunction, RelocationTarget, UnwindRow};

use crate::target::decode::{self, Decoder};

pub struct CodeLine {
    pub offset: u32,
    pub text: String,
    /// The row that comes into force here.
    pub unwind: Option<String>,
    /// Those of the machine instruction that this is part of.
    pub values: Vec<usize>,
}

/// The values that the code from each offset on works with.
pub(super) fn operands(memory: &Memory, values: &Values) -> Vec<(u32, Vec<usize>)> {
    let function = &memory.machine;
    let of_mark = |mark: Mark| {
        let Mark::Instruction(index) = mark else { return Vec::new() };
        let instruction = &function.instructions[index as usize];
        // Most of the code of these is the epilogue.
        let is_exit = matches!(instruction.operation, Operation::Return | Operation::TailCall);
        let operands = function.operands(instruction).iter().filter(|_| !is_exit);
        operands.filter_map(|operand| values.index_of_register(operand.register)).collect()
    };
    memory.emit.marks.iter().map(|&(offset, mark)| (offset, of_mark(mark))).collect()
}

pub(super) fn list(context: &Context, compiled: &CompiledFunction, operands: Vec<(u32, Vec<usize>)>) -> Vec<CodeLine> {
    let mut decoder = Decoder::new(decode::Machine::of(context.module.target.architecture));
    let at_entry = (0, State::at_entry(context.machine()).row);
    let mut rows = [&at_entry].into_iter().chain(&compiled.unwind.rows).peekable();
    let mut relocations = compiled.relocations.iter().peekable();
    let (mut lines, mut offset): (Vec<CodeLine>, u32) = (Vec::new(), 0);
    while (offset as usize) < compiled.code.len() {
        let (length, mut text) = decoder.format(&compiled.code[offset as usize..], offset.into());
        let end = offset + length as u32;
        while let Some(relocation) = relocations.next_if(|relocation| relocation.offset < end) {
            text += &match relocation.target {
                RelocationTarget::Symbol(id) => format!("  ; @{}", context.module.symbols[id].display_name()),
                RelocationTarget::Label(label) => format!("  ; {label:?}"),
                RelocationTarget::Constant(index) => format!("  ; {:#x}", compiled.constants[index as usize].bits),
                RelocationTarget::JumpTable(index) => format!("  ; jump table {index}"),
            };
        }
        let row = std::iter::from_fn(|| rows.next_if(|(start, _)| *start <= offset)).last();
        let begun = &operands[..operands.partition_point(|(start, _)| *start <= offset)];
        let values = begun.last().map(|(_, values)| values.clone()).unwrap_or_default();
        lines.push(CodeLine { offset, text, unwind: row.map(|(_, row)| describe(context, compiled, row)), values });
        offset = end;
    }
    lines
}

fn describe(context: &Context, compiled: &CompiledFunction, row: &UnwindRow) -> String {
    let mut text = format!("cfa = {}{:+}", context.name_of(row.cfa_register), row.cfa_offset);
    for (register, offset) in compiled.unwind.saves.iter().filter(|&&(register, _)| row.saved.contains(register)) {
        text += &format!(", {} at cfa{offset:+}", context.name_of(*register));
    }
    text + if row.return_address_signed { ", return address signed" } else { "" }
}
