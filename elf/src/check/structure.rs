//! Sections, symbols and groups: whether everything that they refer to exists and is in range.

use goblin::elf::Reloc;
use goblin::elf::header::EM_AARCH64;
use goblin::elf::section_header::*;
use goblin::elf::sym::{self, Sym};

use super::object::{Object, Section};
use super::{Findings, Kind};

const SHT_ARM_EXIDX: u32 = 0x7000_0001;

/// Tells whether the object is sound enough for the later stages, which trust its indices.
pub fn check(object: &Object, findings: &mut Findings) -> bool {
    for (index, section) in object.sections.iter().enumerate().skip(1) {
        if let Some(cause) = section_fault(object, section) {
            findings.in_section(Kind::BadSection, index, cause);
        }
    }
    overlaps(object, findings);
    if findings.list.is_empty() {
        for index in 1..object.symbols.len() {
            if let Some(cause) = symbol_fault(object, index) {
                findings.about_symbol(Kind::BadSymbol, index, cause);
            }
        }
    }
    let is_sound = findings.list.is_empty() && object.symbols.first().is_none_or(|null| null.section.is_none());
    if is_sound {
        groups(object, findings);
        special_sections(object, findings);
    } else if findings.list.is_empty() {
        findings.about_symbol(Kind::BadSymbol, 0, "the first symbol is not the null symbol".into());
    }
    is_sound
}

fn section_fault(object: &Object, section: &Section) -> Option<String> {
    let SectionHeader { sh_type: kind, sh_size: size, sh_addralign: alignment, sh_link: link, sh_info: info, .. } =
        section.header;
    let kind_of = |index: u32| object.sections.get(index as usize).map(|section| section.header.sh_type);
    let (entry_size, linked_kind) = match kind {
        SHT_SYMTAB => (Sym::size(object.context.container) as u64, Some(SHT_STRTAB)),
        SHT_REL | SHT_RELA => (Reloc::size(kind == SHT_RELA, object.context) as u64, Some(SHT_SYMTAB)),
        SHT_GROUP | SHT_SYMTAB_SHNDX => (4, Some(SHT_SYMTAB)),
        SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY => (object.context.size() as u64, None),
        _ if section.has_flag(SHF_MERGE) && !section.has_flag(SHF_COMPRESSED) => {
            (section.header.sh_entsize.max(1), None)
        }
        _ => (1, None),
    };
    Some(if section.name.is_none() {
        "its name is outside the string table".into()
    } else if !matches!(kind, SHT_NULL | SHT_NOBITS) && section.bytes.len() as u64 != size {
        format!("its {size} bytes at {:#x} lie past the end of the file", section.header.sh_offset)
    } else if alignment != 0 && !alignment.is_power_of_two() {
        format!("its alignment, {alignment}, is not a power of two")
    } else if !size.is_multiple_of(entry_size) {
        format!("its size, {size}, is not a multiple of its entries' size, {entry_size}")
    } else if linked_kind.is_some() && section.header.sh_entsize != entry_size {
        format!("its entries have {entry_size} bytes, but its header says {}", section.header.sh_entsize)
    } else if kind_of(link).is_none() || linked_kind.is_some_and(|expected| kind_of(link) != Some(expected)) {
        format!("it links to section {link}, which is missing or of the wrong type")
    } else if matches!(kind, SHT_REL | SHT_RELA)
        && matches!(kind_of(info), None | Some(SHT_NULL | SHT_REL | SHT_RELA | SHT_SYMTAB))
    {
        format!("it relocates section {info}, which is missing or cannot be relocated")
    } else if kind == SHT_SYMTAB && u64::from(info) > size / entry_size {
        format!("it claims {info} local symbols, and has {} in all", size / entry_size)
    } else if kind == SHT_STRTAB && section.bytes.last().is_some_and(|&byte| byte != 0) {
        "its last string has no terminator".into()
    } else {
        return None;
    })
}

fn overlaps(object: &Object, findings: &mut Findings) {
    let filled = object.sections.iter().enumerate().filter(|(_, section)| !section.bytes.is_empty());
    let mut spans: Vec<(u64, u64, usize)> =
        filled.map(|(index, section)| (section.header.sh_offset, section.header.sh_size, index)).collect();
    spans.sort_unstable();
    for pair in spans.windows(2).filter(|pair| pair[0].0 + pair[0].1 > pair[1].0) {
        findings.in_section(
            Kind::BadSection,
            pair[1].2,
            format!("its bytes overlap those of {}", object.section_name(pair[0].2)),
        );
    }
}

/// A section's size once it is decompressed.
pub fn full_size(object: &Object, section: &Section) -> u64 {
    if !section.has_flag(SHF_COMPRESSED) {
        return section.header.sh_size;
    }
    let header = goblin::elf::compression_header::CompressionHeader::parse(section.bytes, 0, object.context);
    header.map_or(0, |header| header.ch_size)
}

fn symbol_fault(object: &Object, index: usize) -> Option<String> {
    let symbol = &object.symbols[index];
    let Sym { st_value: value, st_size: size, .. } = symbol.entry;
    let locals = object.sections[object.symbol_table?].header.sh_info as usize;
    if symbol.name.is_none() {
        return Some("its name is outside the string table".into());
    }
    if symbol.is_local() != (index < locals) {
        return Some(format!("it is symbol {index}, but the table says that exactly the first {locals} are local"));
    }
    let home = symbol.section?;
    let Some(section) = object.sections.get(home) else {
        return Some(format!("it is defined in section {home}, which does not exist"));
    };
    let (name, room) = (|| object.section_name(home), full_size(object, section));
    // A label without a size may be an anchor that points past its section.
    Some(if size != 0 && value.checked_add(size).is_none_or(|end| end > room) || symbol.is_function() && value > room {
        format!("its {size} bytes at {value:#x} run past the end of {}, at {room:#x}", name())
    } else if symbol.entry.st_type() == sym::STT_TLS && !section.has_flag(SHF_TLS) {
        format!("it is thread-local, but {} is not", name())
    } else if symbol.is_function() && object.header.e_machine == EM_AARCH64 && !value.is_multiple_of(4) {
        format!("it is a function at {value:#x}, which is not a multiple of 4")
    } else {
        return None;
    })
}

/// The sections of a group, after its word of flags.
pub fn group_members<'a>(object: &'a Object, group: &'a Section) -> impl Iterator<Item = usize> {
    (4..).step_by(4).map_while(|offset| Some(object.word(group.bytes, offset)? as usize))
}

fn groups(object: &Object, findings: &mut Findings) {
    let mut is_grouped = vec![false; object.sections.len()];
    for (index, group) in object.sections.iter().enumerate().filter(|(_, section)| section.header.sh_type == SHT_GROUP)
    {
        let mut report = |cause: String| findings.in_section(Kind::BadGroup, index, cause);
        if !(1..object.symbols.len()).contains(&(group.header.sh_info as usize)) {
            report(format!("its signature is symbol {}, which does not exist", group.header.sh_info));
        }
        for member in group_members(object, group) {
            if !(1..object.sections.len()).contains(&member) {
                report(format!("it holds section {member}, which does not exist"));
            } else if std::mem::replace(&mut is_grouped[member], true) {
                report(format!("it holds {}, which is in a group already", object.section_name(member)));
            }
        }
    }
    for (index, section) in object.sections.iter().enumerate() {
        if section.has_flag(SHF_GROUP) && !is_grouped[index] {
            findings.in_section(Kind::BadGroup, index, "it is marked as part of a group, but no group holds it".into());
        }
    }
}

fn special_sections(object: &Object, findings: &mut Findings) {
    match object.section_named(".note.GNU-stack") {
        Some(index) if object.sections[index].has_flag(SHF_EXECINSTR) => {
            findings.in_section(Kind::ExecutableStack, index, "the object asks for an executable stack".into());
        }
        // Without the note, only the x86 linkers assume the worst.
        None if matches!(object.header.e_machine, goblin::elf::header::EM_X86_64 | goblin::elf::header::EM_386) => {
            findings.in_file(
                Kind::ExecutableStack,
                "it has no .note.GNU-stack, so GNU ld makes the stack executable".into(),
            );
        }
        _ => {}
    }
    for (index, section) in object.sections.iter().enumerate().filter(|_| object.header.e_machine == EM_AARCH64) {
        if section.header.sh_type == SHT_ARM_EXIDX || section.name.is_some_and(|name| name.starts_with(b".ARM.exidx")) {
            findings.in_section(Kind::ForeignUnwindTable, index, "no AArch64 unwinder reads this table".into());
        }
    }
}
