//! Whether each relocation in code suits the instruction under it.

use goblin::elf::{reloc, sym};
use objwright_core::target::decode::{Access, Decoder, FieldRole, Flow, Machine, x86_64_fields};
use rustc_hash::FxHashSet;

use super::object::Object;
use super::relocation_types::{Family, Form};
use super::relocations::{self, Sound};
use super::{Findings, Kind};

pub fn check(object: &Object, findings: &mut Findings) {
    let Some(machine) = object.machine() else { return };
    let code = object.sections.iter().enumerate().filter(|(_, section)| section.header.is_executable());
    let code: Vec<(usize, Vec<Sound>)> = code.map(|(index, _)| (index, relocations::sound(object, index))).collect();
    let pages = code
        .iter()
        .flat_map(|(_, relocations)| relocations)
        .filter(|relocation| matches!(relocation.shape.form, Form::Adrp));
    let pages: FxHashSet<(Subject, Family)> = pages.map(|page| (subject(page), page.shape.family)).collect();
    for (section, relocations) in code.iter().filter(|(_, relocations)| !relocations.is_empty()) {
        match machine {
            Machine::X86_64 => x86_64(object, *section, relocations, findings),
            Machine::AArch64 => {
                aarch64(object, *section, relocations, findings);
                page_partners(object, *section, relocations, &pages, findings);
            }
        }
    }
}

fn misfit(object: &Object, section: usize, relocation: &Sound, instruction: u64, findings: &mut Findings) {
    let bytes = object.sections[section].bytes.get(instruction as usize..).filter(|bytes| !bytes.is_empty());
    let (Some(machine), Some(bytes)) = (object.machine(), bytes) else { return };
    let (_, text) = Decoder::new(machine).format(bytes, instruction);
    findings.at(
        Kind::WrongRelocation,
        section,
        relocation.offset,
        format!("{} does not suit `{text}`", relocation.describe(object)),
    );
}

/// Decodes from each symbol on, and trusts the result up to the first byte that is no instruction.
fn x86_64(object: &Object, section: usize, relocations: &[Sound], findings: &mut Findings) {
    let bytes = object.sections[section].bytes;
    let mut labels = object.labels(section).map(|(_, symbol)| &symbol.entry).peekable();
    let (mut next, mut code_end) = (0, u64::MAX);
    'relocations: for relocation in relocations.iter().filter(|relocation| relocation.shape.form != Form::Marker) {
        while let Some(label) = labels.next_if(|label| label.st_value <= relocation.offset) {
            next = label.st_value;
            code_end = match (label.st_type(), label.st_size) {
                (sym::STT_OBJECT, _) => 0,
                (sym::STT_NOTYPE, 0) => code_end,
                (_, 0) => u64::MAX,
                (_, size) => next + size,
            };
        }
        let (length, fields) = loop {
            let decoded = bytes.get(next as usize..).filter(|_| relocation.offset < code_end).and_then(x86_64_fields);
            match decoded {
                None => continue 'relocations,
                Some((length, _)) if next + length as u64 <= relocation.offset => next += length as u64,
                Some(decoded) => break decoded,
            }
        };
        let field = fields.into_iter().flatten().find(|field| next + field.offset as u64 == relocation.offset);
        let suits = field.is_some_and(|field| {
            field.size as u64 == relocation.shape.size()
                && suits_field(relocation, field.role, (length - field.offset) as i64)
        });
        if !suits {
            misfit(object, section, relocation, next, findings);
        }
    }
}

/// `tail` is the distance from the field to the end of its instruction.
fn suits_field(relocation: &Sound, role: FieldRole, tail: i64) -> bool {
    let (shape, kind) = (relocation.shape, relocation.raw.r_type);
    match role {
        FieldRole::Branch => shape.is_relative && shape.family == Family::Address,
        FieldRole::RipRelative(access) if shape.is_relative => match shape.family {
            // A section has no slot. Only plain GOTPCREL may take a slot's address or read part of it.
            Family::GotSlot if relocation.symbol.entry.st_type() == sym::STT_SECTION => false,
            _ if kind == reloc::R_X86_64_GOTPCREL => (-tail..8 - tail).contains(&relocation.addend),
            Family::GotSlot | Family::TlsGotSlot => {
                matches!(access, Access::ReadWord | Access::BranchThrough) && relocation.addend == -tail
            }
            _ if kind == reloc::R_X86_64_PLT32 || shape.is_thread_local() => access == Access::TakeAddress,
            // A function's first bytes are not a pointer.
            _ => access != Access::BranchThrough || !relocation.symbol.is_function() || relocation.addend != -tail,
        },
        FieldRole::RipRelative(_) => false,
        // The large code model finds the global offset table with a 64-bit distance.
        FieldRole::Immediate { .. } if shape.size() == 8 => true,
        FieldRole::Immediate { .. } | FieldRole::Displacement => !shape.is_relative || shape.family == Family::Offset,
    }
}

fn aarch64(object: &Object, section: usize, relocations: &[Sound], findings: &mut Findings) {
    for relocation in relocations.iter().filter(|relocation| relocation.offset.is_multiple_of(4)) {
        let Some(word) = object.word(object.sections[section].bytes, relocation.offset as usize) else { continue };
        let is = |mask: u32, pattern: u32| word & mask == pattern;
        let suits = match relocation.shape.form {
            Form::Marker => true,
            Form::Bytes(_) => word == 0 || object.is_marked_data(section, relocation.offset),
            Form::Adrp => is(0x9f00_0000, 0x9000_0000),
            Form::Adr => is(0x9f00_0000, 0x1000_0000),
            Form::Add => is(0x5f80_0000, 0x1100_0000),
            Form::Access(size) => {
                is(0x3b00_0000, 0x3900_0000)
                    && u32::from(size) == if is(0x0480_0000, 0x0480_0000) { 16 } else { 1 << (word >> 30) }
            }
            Form::Literal => is(0x3b00_0000, 0x1800_0000),
            Form::Branch26 => is(0x7c00_0000, 0x1400_0000),
            Form::Branch19 => is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000),
            Form::Branch14 => is(0x7e00_0000, 0x3600_0000),
            Form::MoveWide => is(0x1f80_0000, 0x1280_0000),
        };
        if !suits {
            misfit(object, section, relocation, relocation.offset, findings);
        }
    }
}

/// What a relocation names. Assemblers write a local symbol as itself or as its section.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Section(usize),
    Symbol(usize),
}

fn subject(relocation: &Sound) -> Subject {
    let home = relocation.symbol.section.filter(|_| relocation.symbol.is_local());
    home.map_or(Subject::Symbol(relocation.raw.r_sym), Subject::Section)
}

/// Whether a page and the low twelve bits make one address wherever the linker puts the symbol.
fn are_partners(object: &Object, page: &Sound, low: &Sound) -> bool {
    let place = |relocation: &Sound| relocation.symbol.entry.st_value.wrapping_add_signed(relocation.addend);
    let alignment = page.symbol.section.map_or(4096, |home| object.sections[home].header.sh_addralign.clamp(1, 4096));
    (subject(page), page.shape.family, place(page) / alignment)
        == (subject(low), low.shape.family, place(low) / alignment)
}

/// Pairs each `:lo12:` with the `adrp` that straight-line code before it left in its base register. Where there is
/// none, some `adrp` in the object must name its symbol.
fn page_partners(
    object: &Object,
    section: usize,
    relocations: &[Sound],
    pages: &FxHashSet<(Subject, Family)>,
    findings: &mut Findings,
) {
    let bytes = object.sections[section].bytes;
    let mut decoder = Decoder::new(Machine::AArch64);
    let mut held: [Option<&Sound>; 32] = [None; 32];
    let mut relocations = relocations.iter().peekable();
    for (offset, word) in (0..).step_by(4).zip(bytes.as_chunks::<4>().0) {
        let relocation = std::iter::from_fn(|| relocations.next_if(|relocation| relocation.offset <= offset)).last();
        let fields = u32::from_le_bytes(*word) as usize;
        let is_low_part = |low: &&Sound| {
            matches!(low.shape.form, Form::Add | Form::Access(_))
                && !matches!(low.shape.family, Family::Offset | Family::TlsOffset)
        };
        if let Some(low) = relocation.filter(is_low_part) {
            let partner = match held[fields >> 5 & 31] {
                Some(page) if !are_partners(object, page, low) => {
                    Some(format!("the page of {}", page.describe(object)))
                }
                None if !pages.contains(&(subject(low), low.shape.family)) => {
                    Some("a page that no adrp computes".into())
                }
                _ => None,
            };
            if let Some(partner) = partner {
                findings.at(
                    Kind::MismatchedPage,
                    section,
                    offset,
                    format!("{} is added to {partner}", low.describe(object)),
                );
            }
        }
        if held.iter().any(Option::is_some) {
            let instruction = decoder.decode(word, offset);
            if !matches!(instruction.flow, Flow::Next | Flow::Padding | Flow::Branch { .. }) {
                held = [None; 32];
            }
            let written = instruction.effects.iter().filter_map(|effect| effect.written_register());
            written.filter(|register| register.0 < 32).for_each(|register| held[usize::from(register.0)] = None);
        }
        if let Some(page) = relocation.filter(|page| page.shape.form == Form::Adrp) {
            held[fields & 31] = Some(page);
        }
    }
}
