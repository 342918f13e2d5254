//! Lists an object's code, with its relocations by name and each change of the unwind rule.

use std::io::{self, Write};
use std::ops::Range;

use objwright_core::target::decode::{Decoder, Machine};
use objwright_dwarf::audit::{Row, UnwindTable};
use objwright_dwarf::findings::{Input, printable};

use super::layout::Layout;
use super::object::{Fault, Object, Section};

/// Lists all of it, or the functions of one name. Returns whether there was anything to list.
pub fn list(input: &Input, function: Option<&str>, output: &mut dyn Write) -> io::Result<bool> {
    let invalid = |(_, cause): Fault| io::Error::new(io::ErrorKind::InvalidData, format!("{}: {cause}", input.name));
    let object = Object::parse(input.bytes).map_err(invalid)?;
    let code = object.sections.iter().enumerate().filter(|(_, section)| section.is_code());
    let parts: Vec<(usize, Range<u64>)> =
        code.filter_map(|(index, section)| Some((index, selected_part(section, function)?))).collect();
    if parts.is_empty() {
        return Ok(false);
    }
    let layout = Layout::new(&object).map_err(invalid)?;
    let table = UnwindTable::read(&layout.image, &mut Vec::new());
    writeln!(output, "{}: x86-64 COFF", input.name)?;
    for (index, range) in parts {
        let row_at = |offset: u64| table.row_at(layout.addresses[index] + offset);
        write_part(&object, &object.sections[index], range, row_at, output)?;
    }
    writeln!(output).map(|()| true)
}

fn selected_part(section: &Section, function: Option<&str>) -> Option<Range<u64>> {
    let size = section.bytes.len() as u64;
    let Some(name) = function else { return (size != 0).then_some(0..size) };
    let start = section.labels.iter().find(|label| label.name == name.as_bytes())?.value;
    let next = section.labels.iter().find(|next| next.value > start && (next.is_function || next.is_external()));
    Some(start..next.map_or(size, |next| next.value.min(size)))
}

fn write_part<'r>(
    object: &Object,
    section: &Section,
    range: Range<u64>,
    row_at: impl Fn(u64) -> Option<&'r Row>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut decoder = Decoder::new(Machine::X86_64);
    let mut relocations =
        section.relocations.iter().skip_while(|relocation| relocation.offset < range.start).peekable();
    let mut labels = section.labels.iter().skip_while(|label| label.value < range.start).peekable();
    writeln!(output, "\nsection {}", printable(section.name))?;
    let mut offset = range.start;
    while offset < range.end {
        let mut separator = "\n";
        while let Some(label) = labels.next_if(|label| label.value <= offset) {
            writeln!(output, "{}{}:", std::mem::take(&mut separator), printable(label.name))?;
        }
        let row = row_at(offset);
        let is_new = |row: &&Row| {
            row.is_first && (offset == 0 || row_at(offset - 1).is_none_or(|before| before.range != row.range))
        };
        if let Some(first) = row.filter(is_new) {
            writeln!(output, "{:10}; {}", "", first.describe(None, Machine::X86_64))?;
        }
        // No instruction runs on past a label.
        let limit = labels.peek().map_or(range.end, |label| label.value.min(range.end));
        let bytes = &section.bytes[offset as usize..limit as usize];
        let (length, text) = decoder.format(bytes, offset);
        let end = offset + length as u64;
        let mut remarks: Vec<String> = Vec::new();
        while let Some(relocation) = relocations.next_if(|relocation| relocation.offset < end) {
            let symbol = object.symbols[relocation.symbol].map_or(String::new(), |symbol| printable(symbol.name));
            let addend = if relocation.addend == 0 { String::new() } else { format!("{:+}", relocation.addend) };
            remarks.push(format!("IMAGE_REL_AMD64_{} {symbol}{addend}", relocation.name()));
        }
        let change = row_at(end).filter(|after| !after.is_first).map(|after| after.describe(row, Machine::X86_64));
        remarks.extend(change.filter(|change| !change.is_empty()));
        let digits: String = bytes[..length].iter().map(|byte| format!("{byte:02x}")).collect();
        let line = format!("{offset:8x}  {digits:22}  {text}");
        if remarks.is_empty() {
            writeln!(output, "{line}")?
        } else {
            writeln!(output, "{line:72} ; {}", remarks.join("; "))?
        }
        offset = end;
    }
    Ok(())
}
