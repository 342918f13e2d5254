//! The directives that COFF has in place of ELF's. Its unwind tables and its line table are printed as data.
//!
//! GNU as knows a comdat only as one section with a name of its own, so wherever names allow, groups are spelt as gcc
//! spells them: linkers tie `.pdata$NAME` and `.xdata$NAME` to the code, and other members are always kept. The rest
//! take a form that only clang reads.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::contents::quote;
use super::labels::Labels;
use crate::image::{
    Binding, Entry, EntryKind, FixupKind, FixupTarget, Image, Location, Properties, SectionFlags, SectionId,
    SectionRole,
};
use crate::ir::ComdatSelection;

pub fn describe_features(properties: Properties, out: &mut String) {
    if properties.coff_features() != 0 {
        let _ = writeln!(out, "\t.globl\t\"@feat.00\"\n\t.set\t\"@feat.00\", {:#x}", properties.coff_features());
    }
}

/// GNU as adds a weak definition's offset once too often, except in a distance to a function or the address of a
/// variable. Where that would happen, it is made to refuse the file.
pub fn guard_weak_references(image: &Image, out: &mut String) {
    let misplaced = image.sections.iter().flat_map(|section| &section.fixups).find_map(|fixup| {
        let FixupTarget::Entry(id) = fixup.target else { return None };
        let entry = &image.entries[id];
        let is_offset = matches!(entry.location, Location::At(place) if place.offset != 0);
        let is_address = matches!(
            fixup.kind,
            FixupKind::Absolute(_) | FixupKind::ImageOffset | FixupKind::SectionOffset | FixupKind::ThreadOffset
        );
        (is_offset && is_weak_external(image, entry) && is_address == (entry.kind == EntryKind::Function))
            .then_some(entry)
    });
    if let Some(entry) = misplaced {
        let cause = format!("GNU as would misplace the weak symbol {}: assemble with clang", entry.name.escape_ascii());
        let _ = writeln!(out, "\t.ifdef\t.gasversion.\n\t.error\t{}\n\t.endif", quote(cause.as_bytes()));
    }
}

/// A comdat needs no more than a global symbol.
fn is_weak_external(image: &Image, entry: &Entry) -> bool {
    entry.binding == Binding::Weak
        && !matches!(entry.location, Location::At(place) if image.sections[place.section].group.is_some())
}

/// How many sections have each name.
pub struct Sections<'i>(FxHashMap<&'i [u8], usize>);

impl<'i> Sections<'i> {
    pub fn new(image: &'i Image) -> Sections<'i> {
        let mut counts: FxHashMap<&[u8], usize> = FxHashMap::default();
        image.sections.iter().for_each(|section| *counts.entry(&section.name).or_default() += 1);
        Sections(counts)
    }

    pub fn open(&self, image: &Image, id: SectionId, labels: &Labels, out: &mut String) {
        let section = &image.sections[id];
        let letters = match section.kind {
            kind if kind.has(SectionFlags::EXECUTABLE) => "xr",
            kind if kind.role == SectionRole::Zeros => "bw",
            kind if kind.has(SectionFlags::WRITABLE) => "dw",
            kind if kind.has(SectionFlags::LOADED) || section.name.starts_with(b".debug") => "dr",
            _ if section.name == b".drectve" => "yn",
            _ => "drn",
        };
        let grouping = self.grouping(image, id, labels).unwrap_or_default();
        let _ = match (&section.name[..], letters, &grouping[..]) {
            (b".text", "xr", "") | (b".data", "dw", "") | (b".bss", "bw", "") => {
                write!(out, "\n\t{}", section.name.escape_ascii())
            }
            (name, ..) => write!(out, "\n\t.section\t{},\"{letters}\"{grouping}", quote(name)),
        };
    }

    fn grouping(&self, image: &Image, id: SectionId, labels: &Labels) -> Option<String> {
        let group = &image.groups[image.sections[id].group?];
        let selection = match group.selection {
            ComdatSelection::NoDeduplicate => return None,
            ComdatSelection::Any => "discard",
            ComdatSelection::SameSize => "same_size",
            ComdatSelection::ExactMatch => "same_contents",
            ComdatSelection::Largest => "largest",
        };
        let Location::At(leader) = image.entries[group.signature.get()?].location else { return None };
        let (name, leading_name) = (&image.sections[id].name, &image.sections[leader.section].name[..]);
        if leading_name.contains(&b'$') && self.0[leading_name] == 1 && group.selection != ComdatSelection::Largest {
            let is_tied = id == leader.section || name.starts_with(b".pdata$") || name.starts_with(b".xdata$");
            return is_tied.then(|| format!("\n\t.linkonce\t{selection}"));
        }
        let selection = if id == leader.section { selection } else { "associative" };
        Some(format!(",{selection},{}", labels.of_entry(group.signature)))
    }
}

pub fn describe_symbol(image: &Image, entry: &Entry, name: &str, out: &mut String) {
    out.push_str(if entry.kind == EntryKind::Function { "\n" } else { "" });
    let _ = match (entry.binding, entry.location) {
        (_, Location::Common { .. }) => writeln!(out, "\t.comm\t{name}, {}", entry.size.max(1)),
        (Binding::Local, _) => Ok(()),
        _ if is_weak_external(image, entry) => writeln!(out, "\t.weak\t{name}"),
        _ => writeln!(out, "\t.globl\t{name}"),
    };
    // GNU as calls a weak function rightly only if this comes second.
    if entry.kind == EntryKind::Function {
        let class = if entry.binding == Binding::Local { 3 } else { 2 };
        let _ = writeln!(out, "\t.def\t{name}; .scl {class}; .type 32; .endef");
    }
    if let Location::Absolute(value) = entry.location {
        let _ = writeln!(out, "\t.set\t{name}, {value:#x}");
    }
}

/// The line for a fixup of data, if it has a directive of its own.
pub fn spell_fixup(kind: FixupKind, target: &str) -> Option<String> {
    Some(match kind {
        FixupKind::ImageOffset => format!(".rva\t{target}"),
        FixupKind::SectionOffset => format!(".secrel32\t{target}"),
        FixupKind::ThreadOffset => format!(".secrel32\t{target}; .long 0"),
        FixupKind::SymbolIndex => format!(".symidx\t{target}"),
        FixupKind::FunctionDistance => format!(".long\t{target}-."),
        _ => return None,
    })
}
