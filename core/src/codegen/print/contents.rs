//! A section's bytes as instructions and data.

use super::labels::{Labels, sum};
use super::{Line, coff};
use crate::codegen::assemble::{Language, Printing, Reference, SPECIFIERS};
use crate::error::{Error, Result};
use crate::image::{
    EntryKind, Fixup, FixupKind, FixupTarget, Image, Location, Place, Section, SectionFlags, SectionId,
};

const BYTES_PER_LINE: usize = 16;
const CHARACTERS_PER_LINE: usize = 72;
const LONGEST_INSTRUCTION: u64 = 15;

struct Reader<'r, 'i> {
    image: &'r Image<'i>,
    language: &'static Language,
    id: SectionId,
    section: &'r Section,
    labels: &'r mut Labels<'i>,
    /// Those that are still to come, in order.
    fixups: &'r [Fixup],
    lines: Vec<Line>,
}

pub fn read<'i>(
    image: &Image<'i>,
    language: &'static Language,
    id: SectionId,
    labels: &mut Labels<'i>,
) -> Result<Vec<Line>> {
    let section = &image.sections[id];
    let mut fixups = section.fixups.clone();
    fixups.sort_by_key(|fixup| fixup.offset);
    let stretches = stretches(image, id, labels);
    let mut reader = Reader { image, language, id, section, labels, fixups: &fixups, lines: Vec::new() };
    let mut offset = 0;
    for (end, is_code) in stretches {
        while offset < end {
            let instruction = if is_code { reader.instruction(offset, end) } else { None };
            let most = if is_code { offset + u64::from(image.isa.instruction_unit()) } else { end };
            offset += instruction.map_or_else(|| reader.data(offset, most.min(end)), Ok)?;
        }
    }
    Ok(reader.lines)
}

/// Cuts a section at its symbols. Gives where each stretch ends, and whether it is code.
fn stretches(image: &Image, id: SectionId, labels: &Labels) -> Vec<(u64, bool)> {
    let section = &image.sections[id];
    let has_code = section.kind.has(SectionFlags::EXECUTABLE);
    // What lies between the end of a function and the next symbol is padding, or data that precedes a function.
    let (mut stretches, mut is_code, mut function_end) = (Vec::new(), has_code && labels.entries(id).is_empty(), 0);
    let entries =
        labels.entries(id).iter().map(|&(offset, entry)| (offset.min(section.size), Some(&image.entries[entry])));
    for (offset, entry) in entries.chain([(section.size, None)]) {
        let start = stretches.last().map_or(0, |&(end, _)| end);
        if !image.isa.has_mapping_symbols && (start + 1..=offset).contains(&function_end) {
            stretches.push((function_end, std::mem::take(&mut is_code)));
        }
        stretches.push((offset, is_code));
        match entry.map(|entry| (entry.kind, entry.size)) {
            Some((EntryKind::DataStart | EntryKind::Variable, _)) => is_code = false,
            Some((EntryKind::CodeStart, _)) => is_code = true,
            Some((_, size)) if !image.isa.has_mapping_symbols => {
                (is_code, function_end) = (has_code, function_end.max(offset + size))
            }
            _ => {}
        }
    }
    stretches
}

impl Reader<'_, '_> {
    /// The bytes from `start` to `end`, or the first of them.
    fn bytes(&self, start: u64, end: u64) -> &[u8] {
        let length = self.section.bytes.len();
        &self.section.bytes[(start as usize).min(length)..(end as usize).min(length)]
    }

    fn instruction(&mut self, offset: u64, end: u64) -> Option<u64> {
        let (section, size) = (self.id, self.section.size);
        let code = self.bytes(offset, end.min(offset + LONGEST_INSTRUCTION)).to_vec();
        let near = self.fixups.iter().take_while(|it| u64::from(it.offset) < offset + code.len() as u64);
        let refer = |fixup: &Fixup| {
            let (symbol, addend) = self.labels.reference(fixup.target, fixup.addend, fixup.kind);
            let is_in_this_section = match fixup.target {
                FixupTarget::Section(target) => target == section,
                FixupTarget::Entry(entry) => {
                    matches!(self.image.entries[entry].location, Location::At(it) if it.section == section)
                }
            };
            let kind = if self.image.is_coff() { fixup.kind.without_stub() } else { fixup.kind };
            Reference { offset: fixup.offset - offset as u32, kind, symbol, addend, is_in_this_section }
        };
        let (references, mut out) = (near.map(refer).collect::<Vec<Reference>>(), String::new());
        let mut label = |distance: i64| {
            offset
                .checked_add_signed(distance)
                .filter(|&it| it <= size)
                .map(|offset| self.labels.at(Place { section, offset }))
        };
        let mut printing = Printing { code: &code, references: &references, label: &mut label, out: &mut out };
        let length = (self.language.print_instruction)(&mut printing)?;
        self.fixups = &self.fixups[references.iter().take_while(|it| (it.offset as usize) < length).count()..];
        self.lines.push((offset, out));
        Some(length as u64)
    }

    /// Adds one line of data, and gives its bytes.
    fn data(&mut self, offset: u64, mut end: u64) -> Result<u64> {
        if let [fixup, rest @ ..] = self.fixups {
            if u64::from(fixup.offset) <= offset {
                let text = self.address(fixup).filter(|_| u64::from(fixup.offset) == offset).ok_or_else(|| {
                    let name = self.section.name.escape_ascii();
                    Error::unsupported(format!(
                        "assembly cannot spell the relocation `{:?}` at `{name}+{offset}`",
                        fixup.kind
                    ))
                })?;
                self.fixups = rest;
                self.lines.push((offset, text));
                return Ok(fixup.kind.size() as u64);
            }
            end = end.min(fixup.offset.into());
        }
        let end = self.labels.next_label(self.id, offset).map_or(end, |label| label.min(end));
        let (bytes, room) = (self.bytes(offset, end), end - offset);
        let is_text = |byte: &&u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
        let zeros = bytes.iter().position(|&byte| byte != 0).map_or(room, |count| count as u64);
        let characters = bytes.iter().take(CHARACTERS_PER_LINE).take_while(is_text).count();
        let is_terminated = (characters as u64) < room && bytes.get(characters).is_none_or(|&byte| byte == 0);
        let (length, text) = match self.padding(offset, end) {
            Some(directive) => (room, directive),
            None if zeros == room || zeros >= BYTES_PER_LINE as u64 => (zeros, format!(".zero\t{zeros}")),
            None if characters >= 6 || self.section.kind.has(SectionFlags::STRINGS) && characters != 0 => {
                let directive = if is_terminated { ".asciz" } else { ".ascii" };
                (characters as u64 + u64::from(is_terminated), format!("{directive}\t{}", quote(&bytes[..characters])))
            }
            None => {
                let mut line = bytes[..bytes.len().min(BYTES_PER_LINE)].to_vec();
                line.resize(room.min(BYTES_PER_LINE as u64) as usize, 0);
                let size = [8, 4, 1]
                    .into_iter()
                    .find(|&size| line.len() % size == 0 && offset.is_multiple_of(size as u64))
                    .unwrap_or(1);
                let number = |bytes: &[u8]| {
                    format!("{:#x}", bytes.iter().rev().fold(0u64, |sum, &byte| sum << 8 | u64::from(byte)))
                };
                let numbers: Vec<String> = line.chunks(size).map(number).collect();
                (line.len() as u64, format!("{}\t{}", directive_for(size), numbers.join(", ")))
            }
        };
        self.lines.push((offset, text));
        Ok(length)
    }

    /// The directive for the gap before a function, if these bytes are one.
    fn padding(&self, offset: u64, end: u64) -> Option<String> {
        let &[filler] = self.image.isa.filler else { return None };
        let (boundary, bytes) = ((end - offset + 1).next_power_of_two().max(16), self.bytes(offset, end));
        let is_gap = self.section.kind.has(SectionFlags::EXECUTABLE)
            && end.is_multiple_of(boundary)
            && boundary <= self.section.alignment
            && bytes.len() as u64 == end - offset
            && bytes.iter().all(|&byte| byte == filler);
        is_gap.then(|| format!(".p2align\t{}, {filler:#x}", boundary.ilog2()))
    }

    fn address(&mut self, fixup: &Fixup) -> Option<String> {
        let size = fixup.kind.size();
        let value = match fixup.kind {
            FixupKind::Relative(_) => self.labels.distance(self.id, fixup),
            kind => {
                let (name, addend) = self.labels.reference(fixup.target, fixup.addend, kind);
                if self.image.is_coff() && !matches!(kind, FixupKind::Absolute(_)) {
                    return coff::spell_fixup(kind, &sum(&name, addend));
                }
                let syntax = (self.language.syntax)();
                let spelt = |is_relative: bool| {
                    let found = SPECIFIERS
                        .iter()
                        .find(|it| syntax.data_relocation(it.1, size as u8, is_relative) == Some(kind))?;
                    Some(
                        sum(&format!("{name}@{}", found.0.to_ascii_uppercase()), addend)
                            + if is_relative { "-." } else { "" },
                    )
                };
                match kind {
                    FixupKind::Absolute(_) | FixupKind::SectionOffset => sum(&name, addend),
                    _ => spelt(false).or_else(|| spelt(true))?,
                }
            }
        };
        Some(format!("{}\t{value}", directive_for(size)))
    }
}

fn directive_for(size: usize) -> &'static str {
    match size {
        1 => ".byte",
        2 => ".short",
        4 => ".long",
        _ => ".quad",
    }
}

/// Any bytes as a string of assembly.
pub fn quote(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}
