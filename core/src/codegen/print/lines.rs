//! Turns the image's line table back into `.file` and `.loc` directives.

use std::fmt::Write;

use gimli::{AttributeValue, ColumnType, DebugLine, DebugLineOffset, EndianSlice, LittleEndian};

use super::contents::quote;
use super::{Note, Stage};
use crate::id::IdVec;
use crate::image::{FixupKind, FixupTarget, Image, SectionId};

/// An address in the table is made to hold its section above its offset.
const SECTION_SHIFT: u32 = 32;

/// Gives the section that the assembler is then to fill. An assembler makes only one table, so where there are
/// several, they stay data.
pub fn describe(image: &Image, out: &mut String, notes: &mut IdVec<SectionId, Vec<Note>>) -> Option<SectionId> {
    let mut tables = image.sections.entries().filter(|(_, section)| section.name == b".debug_line");
    let (id, section) = tables.next().filter(|_| tables.next().is_none())?;
    let mut bytes = section.bytes.clone();
    let mut strings: &[u8] = &[];
    for fixup in &section.fixups {
        let FixupTarget::Section(target) = fixup.target else { return None };
        let mut value = fixup.addend as u64;
        match fixup.kind {
            FixupKind::Absolute(8) => value += u64::from(target.0) << SECTION_SHIFT,
            _ => strings = &image.sections[target].bytes,
        }
        fixup.kind.apply(bytes.get_mut(fixup.offset as usize..)?, 0, value)?;
    }
    let program = DebugLine::new(&bytes, LittleEndian).program(DebugLineOffset(0), 8, None, None).ok()?;
    let header = program.header().clone();
    (header.unit_length() + 4 == bytes.len()).then_some(())?;

    let text = |value: AttributeValue<EndianSlice<LittleEndian>>| match value {
        AttributeValue::String(text) => Some(quote(text.slice())),
        AttributeValue::DebugLineStrRef(offset) => strings.get(offset.0..)?.split(|&byte| byte == 0).next().map(quote),
        _ => None,
    };
    let mut files = String::new();
    for (number, file) in (u32::from(header.version() < 5)..).zip(header.file_names()) {
        let name = text(file.path_name())?;
        let _ = match file.directory(&header).filter(|_| number == 0 || file.directory_index() != 0) {
            Some(directory) if header.version() >= 5 => {
                writeln!(files, "\t.file\t{number} {} {name}", text(directory)?)
            }
            Some(directory) if !name.starts_with("\"/") => {
                writeln!(files, "\t.file\t{number} {}/{}", text(directory)?.strip_suffix('"')?, &name[1..])
            }
            _ => writeln!(files, "\t.file\t{number} {name}"),
        };
    }
    let (mut rows, mut found) = (program.rows(), Vec::new());
    while let Some((_, row)) = rows.next_row().ok()? {
        let column = if let ColumnType::Column(column) = row.column() { column.get() } else { 0 };
        let (line, flags) =
            (row.line().map_or(0, |line| line.get()), if row.prologue_end() { " prologue_end" } else { "" });
        let text = format!("\t.loc\t{} {line} {column}{flags} is_stmt {}\n", row.file_index(), u8::from(row.is_stmt()));
        let section = SectionId((row.address() >> SECTION_SHIFT) as u32);
        (section.index() < notes.len()).then_some(())?;
        let note = Note { offset: row.address() & ((1 << SECTION_SHIFT) - 1), stage: Stage::Line, text };
        found.extend((!row.end_sequence()).then_some((section, note)));
    }
    out.push_str(&files);
    found.into_iter().for_each(|(section, note)| notes[section].push(note));
    Some(id)
}
