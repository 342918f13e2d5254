//! The table of global names.
//!
//! `--rename OLD=NEW` is an entry that leads from OLD to the global called NEW, so it applies to definitions,
//! references, archive indices and group signatures alike, before anything is resolved.

use std::ops::{Index, IndexMut};

use object::elf;
use rustc_hash::FxHashMap;

use super::Options;
use super::error::Error;
use super::input::Arena;
use super::model::{GroupId, In, SymbolId, id};

id!(GlobalId => Global<'a>);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provided {
    #[default]
    No,
    Weakly,
    Tentatively,
    Strongly,
}

#[derive(Default)]
pub struct Global<'a> {
    pub name: &'a [u8],
    pub definition: Option<In<SymbolId>>,
    /// The COMDAT group that won this name as its signature.
    pub group: Option<In<GroupId>>,
    /// Its index in the output's symbol table.
    pub output: u32,
    /// The strictest visibility, and the other bits of every mention.
    pub other: u8,
    /// The type that references give it.
    pub referenced_as: elf::SymbolType,
    pub is_versioned: bool,
    pub is_renamed: bool,
    /// The best definition that a loaded object has, which decides whether an archive's member is needed.
    pub provided: Provided,
    /// Whether the index of a searched archive has it.
    pub is_archived: bool,
    pub has_reference: bool,
    pub has_strong_reference: bool,
    pub is_local: bool,
    /// Whether it has left the protection of a COMDAT group, and must not clash with another copy.
    pub is_weakened: bool,
    /// Whether the output has it.
    pub is_present: bool,
}

impl<'a> Global<'a> {
    pub fn is_exported(&self) -> bool {
        self.definition.is_some() && !self.is_local
    }

    /// What goes before its name in the output.
    pub fn prefix<'o>(&self, options: &'o Options) -> &'o [u8] {
        let is_exempt = options.prefix.is_empty() || self.is_renamed || self.is_program_wide();
        if self.definition.is_none() || is_exempt { b"" } else { options.prefix.as_bytes() }
    }

    /// Whether every object defines this symbol or group for a tracer or run-time library, which needs all of them to
    /// mean one copy. Such a name is never hidden or prefixed.
    pub fn is_program_wide(&self) -> bool {
        matches!(
            self.name,
            b".stapsdt.base"
                | b"_.stapsdt.base"
                | b"__llvm_profile_filename"
                | b"__llvm_profile_raw_version"
                | b"__llvm_profile_counter_bias"
                | b"__memprof_profile_filename"
                | b"___asan_globals_registered"
                | b"__msan_keep_going"
                | b"__msan_track_origins"
                | b"__dfsan_track_origins"
        )
    }

    /// The name without `@VERSION` or `@@VERSION`.
    pub fn stem(&self) -> &'a [u8] {
        if self.is_versioned { split_version(self.name).0 } else { self.name }
    }

    pub fn merge_other(&mut self, other: u8) {
        // Internal (1) is stricter than hidden (2) and protected (3); default (0) wraps around to be the weakest.
        let visibility = std::cmp::min_by_key(self.other & 3, other & 3, |visibility| visibility.wrapping_sub(1));
        self.other = (self.other | other) & !3 | visibility;
    }
}

fn split_version(name: &[u8]) -> (&[u8], &[u8]) {
    name.split_at(memchr::memchr(b'@', name).unwrap_or(name.len()))
}

pub struct Globals<'a> {
    entries: Vec<Global<'a>>,
    ids: FxHashMap<&'a [u8], GlobalId>,
    renames: FxHashMap<&'a [u8], &'a [u8]>,
    /// The globals that old names mean where they are not renamed.
    verbatim: FxHashMap<&'a [u8], GlobalId>,
    /// The largest size and alignment among the common definitions of a name.
    pub commons: FxHashMap<GlobalId, (u64, u64)>,
    arena: &'a Arena,
}

impl<'a> Globals<'a> {
    pub fn new(options: &'a Options, arena: &'a Arena) -> Result<Self, Error> {
        let (ids, renames, verbatim, commons) = Default::default();
        let mut globals = Globals { entries: Vec::new(), ids, renames, verbatim, commons, arena };
        let mut targets: FxHashMap<&[u8], GlobalId> = FxHashMap::default();
        for (old, new) in &options.rename {
            if old.is_empty() || new.is_empty() || new.contains('\0') {
                return Err(Error::new(format!("--rename {old}={new} needs two symbol names")));
            }
            if globals.renames.insert(old.as_bytes(), new.as_bytes()).is_some_and(|other| other != new.as_bytes()) {
                return Err(Error::new(format!("--rename gives `{old}` two new names")));
            }
            let id = *targets.entry(new.as_bytes()).or_insert_with(|| globals.push(new.as_bytes(), true));
            globals.ids.insert(old.as_bytes(), id);
            globals.ids.entry(new.as_bytes()).or_insert(id);
        }
        globals.verbatim = targets;
        Ok(globals)
    }

    pub fn reserve(&mut self, names: usize) {
        self.entries.reserve(names);
        self.ids.reserve(names);
    }

    fn push(&mut self, name: &'a [u8], is_renamed: bool) -> GlobalId {
        self.entries.push(Global { name, is_renamed, is_versioned: name.contains(&b'@'), ..Global::default() });
        GlobalId::new(self.entries.len() - 1)
    }

    /// The global that an input means by `name`.
    pub fn enter(&mut self, name: &'a [u8]) -> GlobalId {
        let next = GlobalId::new(self.entries.len());
        let id = *self.ids.entry(name).or_insert(next);
        if id != next {
            return id;
        }
        self.push(name, false);
        if self[id].is_versioned {
            let (stem, version) = split_version(name);
            if let Some(new) = self.renames.get(stem) {
                let renamed = self.arena.bytes([new, version].concat());
                // Meet the inputs that already use the new name, unless that name is itself renamed.
                let meets = !self.renames.contains_key(new);
                let id = if meets { *self.ids.entry(renamed).or_insert(id) } else { id };
                self.ids.insert(name, id);
                (self[id].name, self[id].is_renamed) = (renamed, true);
                return id;
            }
        }
        id
    }

    /// The global that is called `name` in the output, though `name` is renamed.
    pub fn enter_verbatim(&mut self, name: &'a [u8]) -> GlobalId {
        let id = self.verbatim.get(name).copied().unwrap_or_else(|| self.push(name, false));
        *self.verbatim.entry(name).or_insert(id)
    }

    pub fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.ids.get(name).copied()
    }

    /// If an input's `name` is `stem@@VERSION`, the two other names that it defines: `stem` and `stem@VERSION`.
    pub fn default_version_aliases(&mut self, name: &'a [u8]) -> Option<[GlobalId; 2]> {
        let (stem, version) = split_version(name);
        let explicit = self.arena.bytes([stem, b"@", version.strip_prefix(b"@@")?].concat());
        Some([self.enter(stem), self.enter(explicit)])
    }

    /// The old name in the `--rename` that applies to an input's `name`.
    pub fn rename_of(&self, name: &[u8]) -> Option<&'a [u8]> {
        [name, split_version(name).0].into_iter().find_map(|name| Some(*self.renames.get_key_value(name)?.0))
    }

    pub fn ids(&self) -> impl Iterator<Item = GlobalId> + use<> {
        (0..self.entries.len()).map(GlobalId::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = (GlobalId, &Global<'a>)> {
        self.ids().zip(&self.entries)
    }
}

impl<'a> Index<GlobalId> for Globals<'a> {
    type Output = Global<'a>;

    fn index(&self, id: GlobalId) -> &Global<'a> {
        &self.entries[id]
    }
}

impl<'a> IndexMut<GlobalId> for Globals<'a> {
    fn index_mut(&mut self, id: GlobalId) -> &mut Global<'a> {
        &mut self.entries[id]
    }
}
