//! The final code, decoded, with its relocations and unwind rows.

use super::listing::Line;
use crate::codegen::context::Context;
use crate::codegen::frame::State;
use crate::error::Result;
use crate::image::{CompiledFunction, Relocation, RelocationTarget, UnwindRow};
use crate::ir::{FunctionId, Module};
use crate::target::decode::{self, Decoder};

pub struct CodeLine {
    pub offset: u32,
    /// The row that comes into force here.
    pub unwind: Option<String>,
    /// Its text, and all else as for the machine instruction that it is part of.
    pub line: Line,
}

/// Fills in a function's inline assembly, which here sees the module's assembly but no other function's.
pub(super) fn assembled(
    (module, options): (&Module, &crate::options::Options),
    (id, mut compiled): (FunctionId, CompiledFunction),
    mut emitted: Vec<(u32, Line)>,
) -> Result<(CompiledFunction, Vec<(u32, Line)>)> {
    if compiled.holes.is_empty() {
        return Ok((compiled, emitted));
    }
    // As one more table, these offsets move with the function's own.
    compiled.jump_tables.push(emitted.iter().map(|it| it.0).collect());
    let mut functions = vec![CompiledFunction::default(); id.index()];
    functions.push(compiled);
    crate::driver::assemble_module(module, options, &mut functions, None, &mut Vec::new())?;
    let mut compiled = functions.swap_remove(id.index());
    emitted.iter_mut().zip(compiled.jump_tables.pop().unwrap_or_default()).for_each(|(it, moved)| it.0 = moved);
    Ok((compiled, emitted))
}

pub(super) fn list(context: &Context, compiled: &CompiledFunction, emitted: &[(u32, Line)]) -> Vec<CodeLine> {
    let mut decoder = Decoder::new(decode::Machine::of(context.module.target.architecture));
    let at_entry = (0, State::at_entry(context.machine()).row);
    let mut rows = [&at_entry].into_iter().chain(&compiled.unwind.rows).peekable();
    let mut relocations = compiled.relocations.iter().peekable();
    let (mut lines, mut offset): (Vec<CodeLine>, u32) = (Vec::new(), 0);
    while (offset as usize) < compiled.code.len() {
        let (length, mut text) = decoder.format(&compiled.code[offset as usize..], offset.into());
        let end = offset + length as u32;
        while let Some(relocation) = relocations.next_if(|relocation| relocation.offset < end) {
            text = with_target(&text, &target_name(context, compiled, relocation.target), relocation, end);
        }
        let row = std::iter::from_fn(|| rows.next_if(|(start, _)| *start <= offset)).last();
        let begun = &emitted[..emitted.partition_point(|(start, _)| *start <= offset)];
        let line = Line { text, ..begun.last().map(|(_, line)| line.clone()).unwrap_or_default() };
        lines.push(CodeLine { offset, unwind: row.map(|(_, row)| describe(context, compiled, row)), line });
        offset = end;
    }
    lines
}

fn target_name(context: &Context, compiled: &CompiledFunction, target: RelocationTarget) -> String {
    match target {
        RelocationTarget::Symbol(id) => format!("@{}", context.module.symbols[id].written_name()),
        RelocationTarget::Label(label) => format!("{label:?}"),
        RelocationTarget::Constant(index) => match compiled.constants[index as usize].bits {
            [low, 0] => format!("constant({low:#x})"),
            [low, high] => format!("constant({high:#x}{low:032x})"),
        },
        RelocationTarget::JumpTable(index) => format!("table{index}"),
    }
}

/// Puts the target where the decoder has read the zeros that the linker is to fill. `end` is the instruction's.
fn with_target(text: &str, name: &str, relocation: &Relocation, end: u32) -> String {
    let plus = |addend: i32| if addend == 0 { name.to_owned() } else { format!("{name}{addend:+}") };
    // Where an address counts from the instruction's end, the addend has the distance from the field to there.
    let from_end = plus(relocation.addend + (end - relocation.offset) as i32);
    if text.contains("[rip]") {
        return text.replace("[rip]", &format!("[rip+{from_end}]"));
    }
    match text.rsplit_once(' ').filter(|_| relocation.offset + 4 == end) {
        Some((start, last)) if last == format!("{end:#x}") => format!("{start} {from_end}"),
        Some((start, last)) if last.starts_with("0x") => format!("{start} {}", plus(relocation.addend)),
        _ => format!("{text} ; the linker adds its part of {}", plus(relocation.addend)),
    }
}

fn describe(context: &Context, compiled: &CompiledFunction, row: &UnwindRow) -> String {
    let mut text = format!("cfa = {}{:+}", context.name_of(row.cfa_register), row.cfa_offset);
    for (register, offset) in compiled.unwind.saves.iter().filter(|&&(register, _)| row.saved.contains(register)) {
        text += &format!(", {} at cfa{offset:+}", context.name_of(*register));
    }
    text + if row.return_address_signed { ", return address signed" } else { "" }
}
