//! The inputs as the passes see them, with what has been decided about each section and symbol.

use std::ops::{Index, IndexMut, Range};

use object::LittleEndian as LE;
use object::elf::{self, SectionFlags, SectionType};

use super::Options;
use super::compression::Compression;
use super::globals::{GlobalId, Globals};
use super::input::{Arena, Origin};

pub type Relocation = elf::Rela64<LE>;

/// Declares an index into vectors of `$item`.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident => $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl<'a> std::ops::Index<$name> for Vec<$item> {
            type Output = $item;

            fn index(&self, id: $name) -> &$item {
                &self.as_slice()[id.index()]
            }
        }

        impl<'a> std::ops::IndexMut<$name> for Vec<$item> {
            fn index_mut(&mut self, id: $name) -> &mut $item {
                &mut self.as_mut_slice()[id.index()]
            }
        }
    };
}
pub(super) use id;

id!(ObjectId => Object<'a>);
id! {
    /// Counts an object's sections of content; tables of symbols, relocations and groups have none.
    SectionId => Section<'a>
}
id! {
    /// An index into an object's symbol table.
    SymbolId => Symbol
}
id!(GroupId => Group);
id!(OutputId => super::layout::OutputSection);

/// Something in one of the objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct In<Id>(pub ObjectId, pub Id);

pub struct Link<'a> {
    pub options: &'a Options,
    pub arena: &'a Arena,
    /// Never empty. Patches come first, then the rest in the order of the inputs.
    pub objects: Vec<Object<'a>>,
    pub globals: Globals<'a>,
    /// The members of archives that do not take part.
    pub left_out: Vec<Origin<'a>>,
    pub warnings: Vec<String>,
}

impl<'a> Link<'a> {
    pub fn object_ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.objects.len()).map(ObjectId::new)
    }

    pub fn sections(&self) -> impl Iterator<Item = (In<SectionId>, &Section<'a>)> {
        self.object_ids()
            .flat_map(move |id| self.objects[id].section_ids().map(move |section| In(id, section)))
            .map(|section| (section, &self[section]))
    }

    /// The section that holds what a symbol means, which for a global one is its winning definition.
    pub fn section_meant(&self, In(object, symbol): In<SymbolId>) -> Option<In<SectionId>> {
        let own = &self.objects[object].symbols[symbol];
        own.global.map_or_else(|| Some(In(object, own.section()?)), |global| self.home(global))
    }

    /// The section of the code that a record in a table describes by this symbol. Through a global symbol that lost,
    /// it would describe the winner's code, so then there is none.
    pub fn described_code(&self, symbol @ In(object, id): In<SymbolId>) -> Option<SectionId> {
        let own = &self.objects[object].symbols[id];
        own.section().filter(|_| own.global.is_none_or(|global| self.globals[global].definition == Some(symbol)))
    }

    /// The section that holds the winning definition of `global`.
    pub fn home(&self, global: GlobalId) -> Option<In<SectionId>> {
        let In(object, symbol) = self.globals[global].definition?;
        Some(In(object, self.objects[object].symbols[symbol].section()?))
    }

    pub fn machine(&self) -> elf::Machine {
        self.objects[0].header.e_machine.get(LE)
    }
}

impl<'a> Index<In<SectionId>> for Link<'a> {
    type Output = Section<'a>;

    fn index(&self, In(object, section): In<SectionId>) -> &Section<'a> {
        &self.objects[object].sections[section]
    }
}

impl<'a> IndexMut<In<SectionId>> for Link<'a> {
    fn index_mut(&mut self, In(object, section): In<SectionId>) -> &mut Section<'a> {
        &mut self.objects[object].sections[section]
    }
}

pub struct Object<'a> {
    pub origin: Origin<'a>,
    pub admission: Admission<'a>,
    pub header: &'a elf::FileHeader64<LE>,
    pub sections: Vec<Section<'a>>,
    pub groups: Vec<Group>,
    pub group_members: Vec<SectionId>,
    pub symbols: Vec<Symbol>,
    /// The symbols as the file has them, in step with `symbols`.
    pub entries: &'a [elf::Sym64<LE>],
    pub strings: &'a [u8],
}

impl<'a> Object<'a> {
    pub fn section_ids(&self) -> impl Iterator<Item = SectionId> + use<> {
        (0..self.sections.len()).map(SectionId::new)
    }

    pub fn group_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..self.groups.len()).map(GroupId::new)
    }

    /// Every symbol but the null one.
    pub fn symbol_ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (1..self.symbols.len()).map(SymbolId::new)
    }

    pub fn entry(&self, symbol: SymbolId) -> &'a elf::Sym64<LE> {
        &self.entries[symbol.index()]
    }

    pub fn name(&self, symbol: SymbolId) -> &'a [u8] {
        &self.strings[self.entry(symbol).st_name.get(LE) as usize..][..self.symbols[symbol].name_length as usize]
    }

    pub fn value(&self, symbol: SymbolId) -> u64 {
        self.entry(symbol).st_value.get(LE)
    }

    pub fn members(&self, group: GroupId) -> &[SectionId] {
        let members = &self.groups[group].members;
        &self.group_members[members.start as usize..members.end as usize]
    }

    /// Whether the group holds code or data, and not debug information alone.
    pub fn group_is_allocated(&self, group: GroupId) -> bool {
        self.members(group).iter().any(|&member| self.sections[member].is_allocated())
    }

    /// Whether the section is in a group that the file spells out.
    pub fn is_in_written_group(&self, section: &Section) -> bool {
        section.group.is_some_and(|group| !self.groups[group].is_implied())
    }

    pub fn is_patch(&self) -> bool {
        matches!(self.admission, Admission::Patch)
    }
}

/// Why an object takes part.
#[derive(Clone, Copy)]
pub enum Admission<'a> {
    Named,
    Patch,
    WholeArchive,
    Kept(GlobalId),
    Needed(GlobalId, Origin<'a>),
}

pub struct Section<'a> {
    pub name: &'a [u8],
    /// Empty for `SHT_NOBITS`; the compressed stream, without its header, if `compression` is set.
    pub data: &'a [u8],
    pub relocations: &'a [Relocation],
    pub size: u64,
    pub flags: SectionFlags,
    pub kind: SectionType,
    pub entry_size: u32,
    pub alignment_log: u8,
    pub compression: Option<Compression>,
    pub role: Role,
    /// Whether another section's `link` names this one.
    pub is_linked_to: bool,
    pub link: Option<SectionId>,
    pub group: Option<GroupId>,
    pub fate: Fate,
    /// Where layout put it. Set for exactly the kept sections.
    pub output: Option<OutputId>,
    pub offset: u64,
}

impl<'a> Section<'a> {
    pub fn new(name: &'a [u8], kind: SectionType, flags: SectionFlags, alignment: u64, data: &'a [u8]) -> Self {
        Section {
            name,
            data,
            relocations: &[],
            size: data.len() as u64,
            flags,
            kind,
            entry_size: 0,
            alignment_log: alignment.max(1).ilog2() as u8,
            compression: None,
            role: Role::Plain,
            is_linked_to: false,
            link: None,
            group: None,
            fate: Fate::Kept(Reason::Input),
            output: None,
            offset: 0,
        }
    }

    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    pub fn is_allocated(&self) -> bool {
        self.has(elf::SHF_ALLOC)
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.fate, Fate::Kept(_))
    }

    pub fn alignment(&self) -> u64 {
        1 << self.alignment_log
    }

    pub fn is_code(&self) -> bool {
        self.has(elf::SHF_EXECINSTR)
    }

    /// Whether a linker gives sections of this name `__start_` and `__stop_` symbols.
    pub fn has_bounds(&self) -> bool {
        self.is_allocated() && is_identifier(self.name)
    }

    /// Replaces the contents by these parts of them, which are in order, each with its relocations.
    pub fn retain(&mut self, parts: &[Range<usize>], arena: &'a Arena) {
        let (mut data, mut new_starts): (Vec<u8>, Vec<usize>) = Default::default();
        for part in parts {
            new_starts.push(data.len());
            data.extend_from_slice(&self.data[part.clone()]);
        }
        let moved = |mut entry: Relocation| {
            let offset = entry.r_offset.get(LE) as usize;
            let index = parts.partition_point(|part| part.end <= offset);
            let within = offset.checked_sub(parts.get(index)?.start)?;
            entry.r_offset.set(LE, (new_starts[index] + within) as u64);
            Some(entry)
        };
        let relocations: Vec<Relocation> = self.relocations.iter().copied().filter_map(moved).collect();
        self.relocations = arena.records(&relocations);
        self.set_data(arena.bytes(data));
    }

    pub fn set_data(&mut self, data: &'a [u8]) {
        (self.data, self.size) = (data, data.len() as u64);
    }

    /// The section that this one describes, and lives or dies with.
    pub fn described(&self) -> Option<SectionId> {
        self.link.filter(|_| self.has(elf::SHF_LINK_ORDER))
    }
}

/// The sections whose contents the relinker must understand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Frames,
    /// `.sframe`.
    Traces,
    /// A later piece of an `.sframe`, without a header of its own.
    MoreTraces,
    StackNote,
    Properties,
    Attributes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Kept(Reason),
    /// Its group lost to another of the same signature.
    Duplicate,
    /// Its `SHF_LINK_ORDER` section was dropped.
    Orphaned,
    Unreached,
    /// Bitcode, or a table that holds indices into the old symbol table.
    Stale,
    /// Combined with its like into one new section.
    Combined,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Input,
    Made,
    Exports(GlobalId),
    Constructors,
    Retained,
    /// A `__start_` or `__stop_` symbol can name it.
    Bounded,
    ReachedFrom(In<SectionId>),
    Accompanies(In<SectionId>),
}

#[derive(Clone, Copy)]
pub struct Symbol {
    pub name_length: u32,
    pub place: Place,
    /// Set for exactly the symbols that are not local in the input.
    pub global: Option<GlobalId>,
    /// A local symbol's index in the output.
    pub output: u32,
    /// Whether this section symbol must become a symbol of its own; see `references`.
    pub is_anchor: bool,
    /// Whether this copy of a global symbol stands for a local reference that a patch redirected; see `replace`.
    pub is_direct: bool,
}

impl Symbol {
    pub fn section(&self) -> Option<SectionId> {
        if let Place::Section(section) = self.place { Some(section) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Undefined,
    Absolute,
    Common,
    Section(SectionId),
    /// In a table that is rebuilt, as the signatures of some groups are.
    Table,
}

pub struct Group {
    /// `None` for the group that a section implies by being named `.gnu.linkonce.*`. That name is its signature.
    pub signature_symbol: Option<SymbolId>,
    /// Signatures share the table of global names, so that renaming covers both. Set by loading.
    pub signature: Option<GlobalId>,
    pub members: Range<u32>,
    pub is_comdat: bool,
}

impl Group {
    pub fn is_implied(&self) -> bool {
        self.signature_symbol.is_none()
    }

    pub fn signature(&self) -> GlobalId {
        self.signature.expect("loading enters every signature")
    }
}

/// The key in a name such as `.gnu.linkonce.t.key`.
pub fn link_once_key(section: &[u8]) -> Option<&[u8]> {
    let rest = section.strip_prefix(b".gnu.linkonce.")?;
    Some(&rest[memchr::memchr(b'.', rest)? + 1..])
}

pub fn is_identifier(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn symbol_of(relocation: &Relocation) -> SymbolId {
    SymbolId::new(relocation.r_sym(LE, false) as usize)
}

pub fn type_of(relocation: &Relocation) -> elf::RelocationType {
    relocation.r_type(LE, false)
}

pub fn relocation(offset: u64, symbol: u32, kind: elf::RelocationType, addend: i64) -> Relocation {
    Relocation {
        r_offset: object::U64::new(LE, offset),
        r_info: Relocation::r_info(LE, false, symbol, kind),
        r_addend: object::I64::new(LE, addend),
    }
}
