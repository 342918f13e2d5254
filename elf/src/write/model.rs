//! An object file under construction: sections, symbols and groups, with nothing of the IR in them.

use std::borrow::Cow;

use object::elf;
use objwright_core::error::{Error, Result};
use objwright_core::id::IdVec;
use objwright_core::options::Architecture;
use rustc_hash::FxHashMap;

/// The most that an object's sections may hold together, since code reaches data through 32-bit offsets.
pub const MAX_CONTENTS: u64 = (1 << 31) - 1;
/// The largest section that takes no room in the file: all of a process's addresses.
pub const MAX_ZEROED_SECTION: u64 = 1 << 47;

/// Makes room for `length` bytes in all. A few lines of IR can ask for gigabytes, so the lack of them is an error.
pub fn reserve(bytes: &mut Vec<u8>, length: usize) -> Result<()> {
    let outcome = bytes.try_reserve(length.saturating_sub(bytes.len()));
    outcome.map_err(|_| Error::new(format!("there is not enough memory for an object of {length} bytes or more")))
}

objwright_core::id! {
    pub struct SectionId = "section";
}
objwright_core::id! {
    /// An entry of the symbol table.
    pub struct EntryId = "entry";
}
objwright_core::id! {
    pub struct GroupId = "group";
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SectionKind {
    pub ty: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub entry_size: u8,
}

impl SectionKind {
    pub const fn new(ty: elf::SectionType, flags: elf::SectionFlags) -> SectionKind {
        SectionKind { ty, flags, entry_size: 0 }
    }

    pub fn has(self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

pub struct Section {
    pub name: Vec<u8>,
    pub kind: SectionKind,
    pub group: Option<GroupId>,
    pub alignment: u64,
    pub size: u64,
    /// The leading bytes; the rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Place {
    pub section: SectionId,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, distance: u64) -> Place {
        Place { offset: self.offset.wrapping_add(distance), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Entry(EntryId),
    /// The section's own symbol, which is made when something refers to it.
    Section(SectionId),
}

pub struct Relocation {
    pub offset: u32,
    pub ty: elf::RelocationType,
    pub target: Target,
    pub addend: i64,
}

#[derive(Clone, Copy)]
pub enum Location {
    Undefined,
    At(Place),
    Common {
        alignment: u64,
    },
    Absolute,
    /// The group's own section: for a symbol that serves only to name the group.
    Group(GroupId),
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: elf::SymbolBind,
    pub ty: elf::SymbolType,
    pub other: elf::SymbolOther,
    pub location: Location,
    pub size: u64,
}

impl<'a> Entry<'a> {
    pub fn local(name: impl Into<Cow<'a, [u8]>>, location: Location) -> Entry<'a> {
        let (binding, ty, other) = (elf::STB_LOCAL, elf::STT_NOTYPE, elf::SymbolOther::default());
        Entry { name: name.into(), binding, ty, other, location, size: 0 }
    }
}

pub struct Group {
    pub signature: EntryId,
    pub deduplicate: bool,
}

pub struct Object<'a> {
    pub architecture: Architecture,
    pub source_filename: Option<&'a [u8]>,
    pub sections: IdVec<SectionId, Section>,
    pub entries: IdVec<EntryId, Entry<'a>>,
    pub groups: IdVec<GroupId, Group>,
    shared: FxHashMap<(Vec<u8>, SectionKind, Option<GroupId>), SectionId>,
    contents: u64,
}

impl<'a> Object<'a> {
    pub fn new(architecture: Architecture, source_filename: Option<&'a [u8]>) -> Object<'a> {
        let (sections, entries, groups, shared) = Default::default();
        Object { architecture, source_filename, sections, entries, groups, shared, contents: 0 }
    }

    /// A new section, even if another has its name.
    pub fn new_section(&mut self, name: impl Into<Vec<u8>>, kind: SectionKind, group: Option<GroupId>) -> SectionId {
        let (name, bytes, relocations) = (name.into(), Vec::new(), Vec::new());
        self.sections.push(Section { name, kind, group, alignment: 1, size: 0, bytes, relocations })
    }

    /// The one section that all who ask for this name, kind and group share.
    pub fn section(&mut self, name: impl Into<Vec<u8>>, kind: SectionKind, group: Option<GroupId>) -> SectionId {
        let key = (name.into(), kind, group);
        self.shared.get(&key).copied().unwrap_or_else(|| {
            let id = self.new_section(key.0.clone(), kind, group);
            self.shared.insert(key, id);
            id
        })
    }

    /// Takes `size` bytes at the end of a section, of which `bytes` are the first and the rest are zero.
    pub fn append(&mut self, id: SectionId, bytes: &[u8], size: u64, alignment: u64) -> Result<Place> {
        let section = &mut self.sections[id];
        let offset = section.size.next_multiple_of(alignment.max(1));
        let is_zeroed = section.kind.ty == elf::SHT_NOBITS;
        let growth = offset + size - std::mem::replace(&mut section.size, offset + size);
        section.alignment = section.alignment.max(alignment);
        self.contents += if is_zeroed { 0 } else { growth };
        if self.contents > MAX_CONTENTS || section.size > MAX_ZEROED_SECTION {
            let (name, limit) =
                (section.name.escape_ascii(), if is_zeroed { MAX_ZEROED_SECTION } else { MAX_CONTENTS });
            return Err(Error::new(format!("section `{name}` takes the object past the limit of {limit} bytes")));
        }
        // The gaps in code are filled afterwards.
        if !is_zeroed && (!bytes.is_empty() || section.kind.has(elf::SHF_EXECINSTR)) {
            reserve(&mut section.bytes, offset as usize + if bytes.is_empty() { size as usize } else { bytes.len() })?;
        }
        if !is_zeroed && !bytes.is_empty() {
            section.bytes.resize(offset as usize, 0);
            section.bytes.extend_from_slice(bytes);
        }
        Ok(Place { section: id, offset })
    }

    pub fn append_bytes(&mut self, id: SectionId, bytes: &[u8], alignment: u64) -> Result<Place> {
        self.append(id, bytes, bytes.len() as u64, alignment)
    }

    /// The `size` bytes at a place that has been appended.
    pub fn bytes_mut(&mut self, place: Place, size: usize) -> &mut [u8] {
        let bytes = &mut self.sections[place.section].bytes;
        let end = place.offset as usize + size;
        bytes.resize(bytes.len().max(end), 0);
        &mut bytes[end - size..end]
    }

    pub fn relocate(&mut self, place: Place, ty: elf::RelocationType, target: Target, addend: i64) {
        self.sections[place.section].relocations.push(Relocation { offset: place.offset as u32, ty, target, addend });
    }
}
