//! Lists an object's code, with its relocations by name and each change of the unwind rule.

use std::io::{self, Write};
use std::ops::Range;

use goblin::elf::Reloc;
use objwright_core::target::decode::{Decoder, Machine};
use objwright_dwarf::audit::{Row, UnwindTable};

use crate::check::layout::Layout;
use crate::check::object::Object;
use crate::check::{Findings, inputs, structure};

/// Lists an object of another format if it knows that, and says whether the listing had anything in it.
type Lister<'a> = &'a dyn Fn(&inputs::Input, &mut dyn Write) -> Option<io::Result<bool>>;

/// Writes a listing of an object or archive, or of the functions in it that have the given name.
pub fn disassemble(
    name: &str,
    bytes: &[u8],
    function: Option<&str>,
    other: Lister,
    output: &mut dyn Write,
) -> io::Result<()> {
    let invalid = |name: &str, cause: String| io::Error::new(io::ErrorKind::InvalidData, format!("{name}: {cause}"));
    let mut is_found = false;
    for input in &inputs::split(name, bytes).map_err(|cause| invalid(name, cause))? {
        if let Some(listed) = other(input, output) {
            is_found |= listed?;
            continue;
        } else if inputs::is_foreign_member(input) {
            continue;
        }
        let object = Object::parse(input.bytes).map_err(|cause| invalid(&input.name, cause))?;
        if !structure::check(&object, &mut Findings::new(&input.name, &object)) {
            return Err(invalid(&input.name, "the object is damaged; `objwright check` says how".into()));
        }
        let parts = selected_parts(&object, function);
        if parts.is_empty() {
            continue;
        }
        is_found = true;
        let layout = Layout::new(&object).map_err(|cause| invalid(&input.name, cause))?;
        let table = UnwindTable::read(&layout.image, &mut Vec::new());
        writeln!(output, "{}: {}", input.name, object.target())?;
        let listing = Listing { object: &object, layout: &layout, rows: &table.rows, machine: layout.image.machine };
        for (section, range) in parts {
            listing.write(section, range, output)?;
        }
        writeln!(output)?;
    }
    match function {
        Some(function) if !is_found => {
            Err(io::Error::new(io::ErrorKind::NotFound, format!("{name}: no function is named {function}")))
        }
        _ => Ok(()),
    }
}

fn selected_parts(object: &Object, function: Option<&str>) -> Vec<(usize, Range<u64>)> {
    let mut parts: Vec<(usize, Range<u64>)> = Vec::new();
    for (index, section) in object.sections.iter().enumerate() {
        let size = section.bytes.len() as u64;
        match function {
            _ if !section.header.is_executable() || size == 0 => {}
            None => parts.push((index, 0..size)),
            Some(name) => parts.extend(
                object.labels(index).filter(|(_, symbol)| symbol.name == Some(name.as_bytes())).map(|(_, symbol)| {
                    let start = symbol.entry.st_value;
                    let next = || {
                        object
                            .labels(index)
                            .find(|(_, next)| next.entry.st_value > start && (next.is_function() || !next.is_local()))
                    };
                    let end = if symbol.entry.st_size == 0 {
                        next().map_or(size, |(_, next)| next.entry.st_value)
                    } else {
                        start + symbol.entry.st_size
                    };
                    (index, start..end.min(size))
                }),
            ),
        }
    }
    parts
}

struct Listing<'a> {
    object: &'a Object<'a>,
    layout: &'a Layout,
    rows: &'a [Row],
    machine: Machine,
}

impl Listing<'_> {
    fn write(&self, section: usize, range: Range<u64>, output: &mut dyn Write) -> io::Result<()> {
        let object = self.object;
        let mut decoder = Decoder::new(self.machine);
        let mut relocations: Vec<&Reloc> = object.sections[section]
            .relocations
            .iter()
            .filter(|relocation| range.contains(&relocation.r_offset))
            .collect();
        relocations.sort_by_key(|relocation| relocation.r_offset);
        let mut relocations = relocations.into_iter().peekable();
        let mut labels = object.labels(section).skip_while(|(_, label)| label.entry.st_value < range.start).peekable();
        writeln!(output, "\nsection {}", object.section_name(section))?;

        let mut offset = range.start;
        while offset < range.end {
            let mut separator = "\n";
            while let Some((label, _)) = labels.next_if(|(_, label)| label.entry.st_value <= offset) {
                writeln!(output, "{}{}:", std::mem::take(&mut separator), object.symbol_name(label))?;
            }
            if let Some(row) = self
                .row(section, offset)
                .filter(|row| row.is_first && self.address(section, offset) == Some(row.range.start))
            {
                writeln!(output, "{:10}; {}", "", row.describe(None, self.machine))?;
            }
            // No instruction runs on past a label.
            let limit = labels.peek().map_or(range.end, |(_, label)| label.entry.st_value.min(range.end));
            let bytes = &object.sections[section].bytes[offset as usize..limit as usize];
            let (length, text) = match object.word(bytes, 0).filter(|_| object.is_marked_data(section, offset)) {
                Some(word) => (4, format!(".word {word:#010x}")),
                None => decoder.format(bytes, offset),
            };
            let end = offset + length as u64;
            let mut remarks: Vec<String> = Vec::new();
            while let Some(relocation) = relocations.next_if(|relocation| relocation.r_offset < end) {
                remarks.push(format!(
                    "{} {}",
                    object.relocation_name(relocation),
                    object.relocation_target(relocation)
                ));
            }
            remarks.extend(self.rule_change(section, offset, end));
            let line = format!("{offset:8x}  {}  {text}", self.encoding(&bytes[..length]));
            if remarks.is_empty() {
                writeln!(output, "{line}")?
            } else {
                writeln!(output, "{line:72} ; {}", remarks.join("; "))?
            }
            offset = end;
        }
        Ok(())
    }

    fn encoding(&self, bytes: &[u8]) -> String {
        let digits = |byte: &u8| format!("{byte:02x}");
        match self.machine {
            Machine::X86_64 => format!("{:22}", bytes.iter().map(digits).collect::<String>()),
            Machine::AArch64 => bytes.iter().rev().map(digits).collect(),
        }
    }

    fn address(&self, section: usize, offset: u64) -> Option<u64> {
        Some(self.layout.section_address(section)? + offset)
    }

    fn row(&self, section: usize, offset: u64) -> Option<&Row> {
        let address = self.address(section, offset)?;
        self.rows[..self.rows.partition_point(|row| row.range.start <= address)]
            .last()
            .filter(|row| row.range.contains(&address))
    }

    /// How the rule after an instruction differs from the rule at it.
    fn rule_change(&self, section: usize, start: u64, end: u64) -> Option<String> {
        let after = self.row(section, end).filter(|row| !row.is_first)?;
        Some(after.describe(self.row(section, start), self.machine)).filter(|change| !change.is_empty())
    }
}
