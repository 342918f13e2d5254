//! The symbol table. Each section has a symbol that says how it is grouped, and a comdat's leader comes next.

use std::hash::{Hash, Hasher};

use objwright_core::error::{Error, Result};
use objwright_core::id::IdVec;
use objwright_core::image::{
    Binding, Entry, EntryId, EntryKind, FixupKind, FixupTarget, GroupId, Image, Location, SectionId,
};
use objwright_core::ir::ComdatSelection;

use super::Names;

const EXTERNAL: u8 = 2;
const STATIC: u8 = 3;
const FILE: u8 = 103;
const WEAK_EXTERNAL: u8 = 105;
const FUNCTION: u16 = 0x20;
const UNDEFINED: i32 = 0;
const ABSOLUTE: i32 = -1;
const DEBUG: i32 = -2;
const ASSOCIATIVE: u8 = 5;
/// A weak external stands for its default unless something defines it.
const SEARCH_ALIAS: u32 = 3;
/// In a section's auxiliary record.
const RELOCATION_COUNT_OFFSET: usize = 4;
const CHECKSUM_OFFSET: usize = 8;

#[derive(Clone, Copy)]
struct Record {
    value: u32,
    section: i32,
    ty: u16,
    class: u8,
}

pub struct SymbolTable {
    pub bytes: Vec<u8>,
    pub count: u32,
    is_big: bool,
    sections: IdVec<SectionId, u32>,
    /// The symbol that stands for each entry, and the entry's distance from it.
    entries: IdVec<EntryId, Option<(u32, u64)>>,
}

fn number_of(section: SectionId) -> i32 {
    section.0 as i32 + 1
}

impl SymbolTable {
    pub fn new(image: &Image, is_big: bool, names: &mut Names) -> Result<SymbolTable> {
        let mut table =
            SymbolTable { bytes: Vec::new(), count: 0, is_big, sections: IdVec::default(), entries: IdVec::default() };
        table.entries.reset(image.entries.len(), None);
        if let Some(path) = image.source_filename {
            let name = path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or(path);
            table.add(
                names.symbol_field(b".file"),
                Record { value: 0, section: DEBUG, ty: 0, class: FILE },
                &name[..name.len().min(255)],
            );
        }
        let value = image.properties.coff_features();
        table.add(names.symbol_field(b"@feat.00"), Record { value, section: ABSOLUTE, ty: 0, class: STATIC }, &[]);
        let suffix = unique_suffix(image);
        table.add_sections(image, names, &suffix)?;

        let mut is_indexed: IdVec<EntryId, bool> = IdVec::default();
        is_indexed.reset(image.entries.len(), false);
        for fixup in image.sections.iter().flat_map(|section| &section.fixups) {
            if let (FixupKind::SymbolIndex, FixupTarget::Entry(entry)) = (fixup.kind, fixup.target) {
                is_indexed[entry] = true;
            }
        }
        for (id, entry) in image.entries.entries() {
            let is_temporary = entry.binding == Binding::Local && entry.name.starts_with(b".L") && !is_indexed[id];
            table.entries[id] = match entry.location {
                _ if table.entries[id].is_some() => continue,
                Location::Group(_) => continue,
                Location::At(place) if is_temporary => Some((table.sections[place.section], place.offset)),
                _ => Some((table.add_entry(image, entry, names, &suffix)?, 0)),
            };
        }
        Ok(table)
    }

    fn add_sections(&mut self, image: &Image, names: &mut Names, suffix: &[u8]) -> Result<()> {
        let mut leading: IdVec<GroupId, SectionId> = IdVec::default();
        leading.extend(image.groups.iter().map(
            |group| match group.signature.get().map(|it| image.entries[it].location) {
                Some(Location::At(place)) => place.section,
                _ => SectionId::NONE,
            },
        ));
        for (id, section) in image.sections.entries() {
            let (mut selection, mut associated, mut leader): (u8, u32, EntryId) = (0, 0, EntryId::NONE);
            if let Some(group) = section.group {
                leading[group] = leading[group].get().unwrap_or(id);
                if leading[group] == id {
                    (selection, leader) =
                        (selection_number(image.groups[group].selection), image.groups[group].signature);
                } else {
                    (selection, associated) = (ASSOCIATIVE, number_of(leading[group]) as u32);
                }
            }
            let mut auxiliary = [0u8; 18];
            let [low_0, low_1, high_0, high_1] = associated.to_le_bytes();
            auxiliary[..4].copy_from_slice(&(section.size as u32).to_le_bytes());
            auxiliary[12..].copy_from_slice(&[low_0, low_1, selection, 0, high_0, high_1]);
            let record = Record { value: 0, section: number_of(id), ty: 0, class: STATIC };
            let symbol = self.add(names.symbol_field(&section.name), record, &auxiliary);
            self.sections.push(symbol);
            if let Some(leader) = leader.get() {
                self.entries[leader] = Some((self.add_entry(image, &image.entries[leader], names, suffix)?, 0));
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, image: &Image, entry: &Entry, names: &mut Names, suffix: &[u8]) -> Result<u32> {
        let (section, value) = match entry.location {
            Location::At(place) => (number_of(place.section), place.offset),
            Location::Common { .. } => (UNDEFINED, entry.size.max(1)),
            Location::Absolute(value) => (ABSOLUTE, value),
            Location::Undefined | Location::Group(_) => (UNDEFINED, 0),
        };
        let value = u32::try_from(value).map_err(|_| {
            Error::limit(format!("`{}` passes COFF's limit of 32 bits for a symbol's value", entry.name.escape_ascii()))
        })?;
        let ty = if entry.kind == EntryKind::Function { FUNCTION } else { 0 };
        let record =
            Record { value, section, ty, class: if entry.binding == Binding::Local { STATIC } else { EXTERNAL } };
        let is_grouped = matches!(entry.location, Location::At(place) if image.sections[place.section].group.is_some());
        let name = names.symbol_field(&entry.name);
        if entry.binding != Binding::Weak || is_grouped {
            return Ok(self.add(name, record, &[]));
        }
        let default = [self.count + 2, SEARCH_ALIAS].map(u32::to_le_bytes);
        let weak =
            self.add(name, Record { value: 0, section: UNDEFINED, ty, class: WEAK_EXTERNAL }, default.as_flattened());
        let default_name = names.symbol_field(&[b".weak.", &*entry.name, b".default.", suffix].concat());
        self.add(
            default_name,
            Record { section: if section == UNDEFINED { ABSOLUTE } else { section }, ..record },
            &[],
        );
        Ok(weak)
    }

    fn record_size(&self) -> usize {
        if self.is_big { 20 } else { 18 }
    }

    fn add(&mut self, name: [u8; 8], record: Record, auxiliary: &[u8]) -> u32 {
        let (number, further) = (self.count, auxiliary.len().div_ceil(self.record_size()));
        self.bytes.extend(name);
        self.bytes.extend(record.value.to_le_bytes());
        self.bytes.extend(&record.section.to_le_bytes()[..if self.is_big { 4 } else { 2 }]);
        self.bytes.extend(record.ty.to_le_bytes());
        self.bytes.extend([record.class, further as u8]);
        self.bytes.extend(auxiliary);
        self.count += 1 + further as u32;
        self.bytes.resize(self.count as usize * self.record_size(), 0);
        number
    }

    /// The symbol that stands for a target, and the target's distance from it.
    pub fn find(&self, target: FixupTarget) -> (u32, u64) {
        match target {
            FixupTarget::Section(section) => (self.sections[section], 0),
            FixupTarget::Entry(entry) => self.entries[entry].expect("nothing refers to the name of a group"),
        }
    }

    /// Fills in what is known only once the section is written.
    pub fn complete_section(&mut self, section: SectionId, relocations: u16, checksum: u32) {
        let start = (self.sections[section] as usize + 1) * self.record_size();
        self.bytes[start + RELOCATION_COUNT_OFFSET..][..2].copy_from_slice(&relocations.to_le_bytes());
        self.bytes[start + CHECKSUM_OFFSET..][..4].copy_from_slice(&checksum.to_le_bytes());
    }
}

fn selection_number(selection: ComdatSelection) -> u8 {
    match selection {
        ComdatSelection::NoDeduplicate => 1,
        ComdatSelection::Any => 2,
        ComdatSelection::SameSize => 3,
        ComdatSelection::ExactMatch => 4,
        ComdatSelection::Largest => 6,
    }
}

/// The default of a weak symbol is external, so its name must differ from that in any other object. A strong
/// definition's name does; an object that has none is told apart by its contents.
fn unique_suffix(image: &Image) -> Vec<u8> {
    let is_strong = |entry: &&Entry| {
        entry.binding == Binding::Global
            && matches!(entry.location, Location::At(place) if image.sections[place.section].group.is_none())
    };
    if let Some(entry) = image.entries.iter().find(is_strong) {
        return entry.name.to_vec();
    }
    let mut hasher = crc32fast::Hasher::new();
    image.source_filename.hash(&mut hasher);
    image.entries.iter().for_each(|entry| hasher.write(&entry.name));
    image.sections.iter().for_each(|section| hasher.write(&section.bytes));
    format!("{:08x}", hasher.finalize()).into_bytes()
}
