//! An object in no file format: sections, symbols and groups, with nothing of the IR in them.

use std::borrow::Cow;

use super::{Fixup, FixupKind, FixupTarget, Isa};
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::ir::{ComdatSelection, Visibility};
use crate::triple::Target;
use rustc_hash::FxHashMap;

/// The most that an object's sections may hold together, since code reaches data through 32-bit offsets.
pub const MAX_CONTENTS: u64 = (1 << 31) / crate::error::LIMIT_DIVISOR - 1;
/// The largest section that takes no room in the file: all of a process's addresses.
pub const MAX_ZEROED_SECTION: u64 = 1 << 47;

/// Makes room for `length` bytes in all. A few lines of IR can ask for gigabytes, so the lack of them is an error.
pub fn reserve(bytes: &mut Vec<u8>, length: usize) -> Result<()> {
    let outcome = bytes.try_reserve(length.saturating_sub(bytes.len()));
    outcome.map_err(|_| Error::limit(format!("there is not enough memory for an object of {length} bytes or more")))
}

crate::id! {
    pub struct SectionId = "section";
}
crate::id! {
    /// An entry of the symbol table.
    pub struct EntryId = "entry";
}
crate::id! {
    pub struct GroupId = "group";
}

/// What a linker or loader makes of a section's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionRole {
    Bytes,
    /// Takes no room in a file.
    Zeros,
    /// Addresses of functions to call at start-up.
    Constructors,
    /// The same, before those of any library.
    EarlyConstructors,
    Destructors,
    Note,
    Unwind,
    /// Names of libraries to link with, each ending at a zero.
    Libraries,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct SectionFlags: u16 {
        /// It is in the running program's memory.
        const LOADED = 1;
        const WRITABLE = 1 << 1;
        const EXECUTABLE = 1 << 2;
        const THREAD_LOCAL = 1 << 3;
        /// A linker may merge equal entries.
        const MERGED = 1 << 4;
        /// Each entry ends at a zero character.
        const STRINGS = 1 << 5;
        /// A linker must keep it, even if nothing refers to it.
        const RETAINED = 1 << 6;
        /// A linker must leave it out of a program.
        const EXCLUDED = 1 << 7;
        /// It may lie more than 2 GiB from the code.
        const LARGE = 1 << 12;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SectionKind {
    pub role: SectionRole,
    pub flags: SectionFlags,
    /// In a merged section, the size of each entry or character.
    pub entry_size: u8,
}

impl SectionKind {
    pub const UNLOADED: SectionKind =
        SectionKind { role: SectionRole::Bytes, flags: SectionFlags::empty(), entry_size: 0 };

    pub const fn loaded(role: SectionRole, flags: SectionFlags) -> SectionKind {
        SectionKind { role, flags: flags.union(SectionFlags::LOADED), entry_size: 0 }
    }

    pub fn has(self, flag: SectionFlags) -> bool {
        self.flags.contains(flag)
    }
}

pub struct Section {
    pub name: Vec<u8>,
    pub kind: SectionKind,
    pub group: Option<GroupId>,
    /// A linker keeps it exactly when it keeps that one, and orders it likewise.
    pub follows: Option<SectionId>,
    pub alignment: u64,
    pub size: u64,
    /// The leading bytes; the rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub section: SectionId,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, distance: u64) -> Place {
        Place { offset: self.offset.wrapping_add(distance), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Unknown,
    Function,
    /// Its value is a function that chooses the real one.
    IndirectFunction,
    Variable,
    ThreadLocal,
    /// A mapping symbol: instructions start here.
    CodeStart,
    /// A mapping symbol: data starts here, among instructions.
    DataStart,
}

#[derive(Clone, Copy, Debug)]
pub enum Location {
    Undefined,
    At(Place),
    Common {
        alignment: u64,
    },
    /// A number that no linker changes.
    Absolute(u64),
    /// The group's own section: for a symbol that serves only to name the group.
    Group(GroupId),
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: Binding,
    pub kind: EntryKind,
    pub visibility: Visibility,
    /// A dynamic linker must not bind it lazily, since that would clobber registers that its convention preserves.
    pub has_variant_convention: bool,
    pub location: Location,
    pub size: u64,
}

impl<'a> Entry<'a> {
    pub fn local(name: impl Into<Cow<'a, [u8]>>, location: Location) -> Entry<'a> {
        Entry {
            name: name.into(),
            binding: Binding::Local,
            kind: EntryKind::Unknown,
            visibility: Visibility::Default,
            has_variant_convention: false,
            location,
            size: 0,
        }
    }
}

pub struct Group {
    pub signature: EntryId,
    pub selection: ComdatSelection,
}

bitflags::bitflags! {
    /// What a linker must be told about all of the code.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u16 {
        const SOME_SPLIT_STACKS = 1;
        const SOME_WHOLE_STACKS = 1 << 1;
        /// Intel's indirect branch tracking.
        const TRACKS_BRANCHES = 1 << 2;
        const SHADOW_STACK = 1 << 3;
        /// Arm's branch target identification.
        const BRANCH_TARGETS = 1 << 4;
        const SIGNED_RETURN_ADDRESSES = 1 << 5;
        /// Control Flow Guard.
        const LISTS_CALL_TARGETS = 1 << 6;
        const LISTS_CONTINUATIONS = 1 << 7;
        /// Arm's guarded control stack.
        const GUARDED_STACK = 1 << 8;
    }
}

impl Properties {
    /// The value of the symbol `@feat.00`.
    pub fn coff_features(self) -> u32 {
        let features = [(Properties::LISTS_CALL_TARGETS, 0x800), (Properties::LISTS_CONTINUATIONS, 0x4000)];
        features.iter().filter(|(property, _)| self.contains(*property)).map(|(_, bit)| bit).sum()
    }
}

pub struct Image<'a> {
    pub target: Target,
    pub isa: &'static Isa,
    pub properties: Properties,
    pub source_filename: Option<&'a [u8]>,
    pub sections: IdVec<SectionId, Section>,
    pub entries: IdVec<EntryId, Entry<'a>>,
    pub groups: IdVec<GroupId, Group>,
    /// If known, all whose addresses the program may compare. A linker may fold equal copies of the rest.
    pub significant: Option<Vec<FixupTarget>>,
    /// What the unwind table describes.
    pub frames: Vec<super::FrameEntry>,
    shared: FxHashMap<(Vec<u8>, SectionKind, Option<GroupId>), SectionId>,
    contents: u64,
}

impl<'a> Image<'a> {
    pub fn is_coff(&self) -> bool {
        self.target.platform.is_windows()
    }

    pub fn new(target: Target, isa: &'static Isa) -> Image<'a> {
        Image {
            target,
            isa,
            properties: Properties::empty(),
            source_filename: None,
            sections: IdVec::default(),
            entries: IdVec::default(),
            groups: IdVec::default(),
            significant: None,
            frames: Vec::new(),
            shared: FxHashMap::default(),
            contents: 0,
        }
    }

    /// A new section, even if another has its name.
    pub fn new_section(&mut self, name: impl Into<Vec<u8>>, kind: SectionKind, group: Option<GroupId>) -> SectionId {
        self.sections.push(Section {
            name: name.into(),
            kind,
            group,
            follows: None,
            alignment: 1,
            size: 0,
            bytes: Vec::new(),
            fixups: Vec::new(),
        })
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
        let is_zeroed = section.kind.role == SectionRole::Zeros;
        let growth = offset + size - std::mem::replace(&mut section.size, offset + size);
        section.alignment = section.alignment.max(alignment);
        self.contents += if is_zeroed { 0 } else { growth };
        if self.contents > MAX_CONTENTS || section.size > MAX_ZEROED_SECTION {
            let (name, limit) =
                (section.name.escape_ascii(), if is_zeroed { MAX_ZEROED_SECTION } else { MAX_CONTENTS });
            return Err(Error::limit(format!("section `{name}` takes the object past the limit of {limit} bytes")));
        }
        // The gaps in code are filled afterwards.
        if !is_zeroed && (!bytes.is_empty() || section.kind.has(SectionFlags::EXECUTABLE)) {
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

    pub fn add_fixup(&mut self, field: Place, kind: FixupKind, (target, addend): (FixupTarget, i64)) {
        self.sections[field.section].fixups.push(Fixup { offset: field.offset as u32, kind, target, addend });
    }
}
