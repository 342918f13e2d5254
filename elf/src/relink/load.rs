//! Chooses the objects that take part, and enters their global names.
//!
//! All archives are searched as one group: a name comes from the first member that defines it. The chosen objects are
//! then put back in the order of the inputs, so that nothing later depends on the order in which they were needed.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::archive::{Archive, Offer};
use super::error::Error;
use super::exports::Keep;
use super::globals::{GlobalId, Globals, Provided};
use super::input::{Arena, Input};
use super::model::{Admission, GroupId, Link, Object, Place, SymbolId};
use super::parse::parse;
use super::wrappers;

/// An input's place among the inputs, and a member's place in it.
type Position = (usize, usize);

pub fn load<'a>(
    patches: &'a [Input],
    inputs: &'a [Input],
    options: &'a Options,
    keep: &Keep,
    arena: &'a Arena,
) -> Result<Link<'a>, Error> {
    let mut objects: Vec<(Position, Object)> = Vec::new();
    let mut archives: Vec<Option<Archive>> = Vec::new();
    let mut is_searched: Vec<bool> = Vec::new();
    for (place, input) in patches.iter().chain(inputs).enumerate() {
        let or_patch = |admission| if place < patches.len() { Admission::Patch } else { admission };
        let archive = Archive::open(input, arena)?;
        let is_whole = options.whole_archive || place < patches.len();
        is_searched.push(archive.is_some() && !is_whole);
        if archive.is_none() {
            objects.push(((place, 0), parse(input.origin(), or_patch(Admission::Named), input.bytes(), arena)?));
        } else if let Some(archive) = archive.as_ref().filter(|_| is_whole) {
            for member in archive.objects() {
                let (origin, bytes) = archive.member(member)?;
                objects.push(((place, member), parse(origin, or_patch(Admission::WholeArchive), bytes, arena)?));
            }
        }
        archives.push(archive);
    }

    let mut loader = Loader {
        globals: Globals::new(options, arena)?,
        is_searching: is_searched.contains(&true),
        wanted: VecDeque::new(),
        used_renames: FxHashSet::default(),
        wrappers: FxHashSet::default(),
        warnings: Vec::new(),
    };
    let definitions = |object: &Object| {
        let is_global = |entry: &&elf::Sym64<LE>| entry.st_bind() != elf::STB_LOCAL;
        object.entries.iter().filter(is_global).filter(|entry| entry.st_shndx.get(LE) != elf::SHN_UNDEF).count()
    };
    loader.globals.reserve(objects.iter().map(|(_, object)| definitions(object)).sum());
    objects.iter_mut().for_each(|(position, object)| loader.enter(*position, object));
    let searched: Vec<Option<&Archive>> = archives
        .iter()
        .zip(is_searched)
        .map(|(archive, is_searched)| archive.as_ref().filter(|_| is_searched))
        .collect();
    loader.search(&searched, keep, arena, &mut objects)?;

    objects.sort_by_key(|&(position, _)| position);
    let mut left_out = Vec::new();
    for (place, archive) in archives.iter().enumerate() {
        let is_taken =
            |member: usize| objects.binary_search_by_key(&(place, member), |&(position, _)| position).is_ok();
        let members = archive.iter().flat_map(Archive::origins).enumerate();
        left_out.extend(members.filter(|&(member, _)| !is_taken(member)).map(|(_, origin)| origin));
    }
    loader.warnings.extend(idle_patches(&objects, &loader.globals, &loader.wrappers));
    let objects: Vec<Object> = objects.into_iter().map(|(_, object)| object).collect();
    if objects.is_empty() {
        keep.check_all_matched(&[])?;
        return Err(Error::new(
            "nothing to relink: an archive gives only the members that are needed, \
                               so name an object, or add --keep or --whole-archive",
        ));
    }
    check_same_machine(&objects)?;
    let unused: Vec<_> =
        options.rename.iter().filter(|(old, _)| !loader.used_renames.contains(old.as_bytes())).collect();
    Error::all(&unused, |(old, new)| format!("--rename {old}={new} matches no global symbol"))?;
    Ok(Link { options, arena, objects, globals: loader.globals, left_out, warnings: loader.warnings })
}

struct Loader<'a> {
    globals: Globals<'a>,
    is_searching: bool,
    wanted: VecDeque<(GlobalId, Admission<'a>)>,
    used_renames: FxHashSet<&'a [u8]>,
    /// The objects that wrap a renamed function.
    wrappers: FxHashSet<Position>,
    warnings: Vec<String>,
}

impl<'a> Loader<'a> {
    fn enter(&mut self, position: Position, object: &mut Object<'a>) {
        let mut renamed: Vec<SymbolId> = Vec::new();
        for symbol in object.symbol_ids() {
            if object.entry(symbol).st_bind() != elf::STB_LOCAL {
                let id = self.globals.enter(object.name(symbol));
                object.symbols[symbol].global = Some(id);
                if self.globals[id].is_renamed {
                    self.used_renames.extend(self.globals.rename_of(object.name(symbol)));
                    renamed.push(symbol);
                }
            }
        }
        if wrappers::keep_old_names(object, &renamed, &mut self.globals, &mut self.warnings) {
            self.wrappers.insert(position);
        }
        if self.is_searching {
            self.note_wants(object);
        }
        for group in 0..object.groups.len() {
            let Some(symbol) = object.groups[group].signature_symbol else {
                let section = object.members(GroupId::new(group))[0];
                object.groups[group].signature = Some(self.globals.enter(object.sections[section].name));
                continue;
            };
            let name = match object.symbols[symbol].section() {
                Some(section) if object.entry(symbol).st_type() == elf::STT_SECTION => object.sections[section].name,
                _ => object.name(symbol),
            };
            object.groups[group].signature = object.symbols[symbol].global.or_else(|| Some(self.globals.enter(name)));
        }
    }

    fn note_wants(&mut self, object: &Object<'a>) {
        for symbol in object.symbol_ids() {
            let Some(id) = object.symbols[symbol].global else { continue };
            let is_weak = object.entry(symbol).st_bind() == elf::STB_WEAK;
            let provided = match object.symbols[symbol].place {
                Place::Undefined => Provided::No,
                Place::Common => Provided::Tentatively,
                _ if is_weak && !object.is_patch() => Provided::Weakly,
                _ => Provided::Strongly,
            };
            if provided != Provided::No {
                for id in self.defined_by(id, object.name(symbol)) {
                    self.globals[id].provided = self.globals[id].provided.max(provided);
                }
            }
            if provided == Provided::Tentatively || (provided == Provided::No && !is_weak) {
                self.wanted.push_back((id, Admission::Needed(id, object.origin)));
            }
        }
    }

    /// Every name that a definition of `id`, spelled `name`, satisfies.
    fn defined_by(&mut self, id: GlobalId, name: &'a [u8]) -> impl Iterator<Item = GlobalId> + use<> {
        let aliases = self.globals[id].is_versioned.then(|| self.globals.default_version_aliases(name)).flatten();
        std::iter::once(id).chain(aliases.into_iter().flatten())
    }

    /// Adds the members that `keep` and the loaded objects need.
    fn search(
        &mut self,
        archives: &[Option<&Archive<'a>>],
        keep: &Keep,
        arena: &'a Arena,
        objects: &mut Vec<(Position, Object<'a>)>,
    ) -> Result<(), Error> {
        let mut offers: FxHashMap<GlobalId, Position> = FxHashMap::default();
        let mut later_offers: FxHashMap<GlobalId, Vec<Position>> = FxHashMap::default();
        for (place, archive) in archives.iter().enumerate() {
            let Some(archive) = archive else { continue };
            let index = archive.index()?.map_or_else(|| make_index(archive, arena), Ok)?;
            self.globals.reserve(index.len());
            for (name, member) in index {
                let id = self.globals.enter(name);
                for id in self.defined_by(id, name) {
                    if let Entry::Vacant(offer) = offers.entry(id) {
                        offer.insert((place, member));
                        self.globals[id].is_archived = true;
                        if keep.matches(&self.globals[id]).next().is_some() {
                            self.wanted.push_back((id, Admission::Kept(id)));
                        }
                    } else {
                        later_offers.entry(id).or_default().push((place, member));
                    }
                }
            }
        }
        let mut taken: FxHashSet<Position> = FxHashSet::default();
        let parse_member = |(place, member): Position, admission: Admission<'a>| {
            let (origin, bytes) = archives[place].expect("only archives make offers").member(member)?;
            parse(origin, admission, bytes, arena)
        };
        let mut variables: FxHashMap<Position, FxHashSet<GlobalId>> = FxHashMap::default();
        while let Some((id, admission)) = self.wanted.pop_front() {
            let Some(&first) = offers.get(&id) else { continue };
            let mut chosen = Some(first).filter(|_| self.globals[id].provided == Provided::No);
            // An index does not tell a common symbol from the initialised variable that should take its place.
            if self.globals[id].provided == Provided::Tentatively {
                for position in [first].into_iter().chain(later_offers.remove(&id).unwrap_or_default()) {
                    let defined = match variables.entry(position) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(self.strong_variables(&parse_member(position, admission)?)),
                    };
                    if defined.contains(&id) {
                        chosen = Some(position);
                        break;
                    }
                }
            }
            if let Some(position) = chosen.filter(|&position| taken.insert(position)) {
                let mut object = parse_member(position, admission)?;
                self.enter(position, &mut object);
                objects.push((position, object));
            }
        }
        Ok(())
    }

    fn strong_variables(&self, object: &Object) -> FxHashSet<GlobalId> {
        let is_variable = |&symbol: &SymbolId| {
            let entry = object.entry(symbol);
            entry.st_bind() == elf::STB_GLOBAL
                && !matches!(entry.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
                && !matches!(object.symbols[symbol].place, Place::Undefined | Place::Common)
        };
        object.symbol_ids().filter(is_variable).filter_map(|symbol| self.globals.find(object.name(symbol))).collect()
    }
}

fn make_index<'a>(archive: &Archive<'a>, arena: &'a Arena) -> Result<Vec<Offer<'a>>, Error> {
    let mut index = Vec::new();
    for member in archive.objects() {
        let (origin, bytes) = archive.member(member)?;
        let object = parse(origin, Admission::WholeArchive, bytes, arena)?;
        let defined = object.symbol_ids().filter(|&symbol| object.symbols[symbol].place != Place::Undefined);
        let offered = defined.filter(|&symbol| object.entry(symbol).st_bind() != elf::STB_LOCAL);
        index.extend(offered.map(|symbol| (object.name(symbol), member)));
    }
    Ok(index)
}

fn check_same_machine(objects: &[Object]) -> Result<(), Error> {
    let describe = |object: &Object| {
        let machine = if object.header.e_machine.get(LE) == elf::EM_X86_64 { "x86-64" } else { "AArch64" };
        (machine, object.header.e_flags.get(LE).0)
    };
    let (first, (machine, flags)) = (objects[0].origin, describe(&objects[0]));
    objects.iter().try_for_each(|object| match describe(object) {
        (other, _) if other != machine => {
            Err(object.origin.error(format_args!("built for {other}, but {first} is for {machine}")))
        }
        (_, other) if other != flags => Err(object.origin.error(format_args!(
            "built for another float or calling ABI (flags {other:#x}) than {first} ({flags:#x})"
        ))),
        _ => Ok(()),
    })
}

/// A warning for each patch that neither wraps a function nor defines one that another input defines.
fn idle_patches(objects: &[(Position, Object)], globals: &Globals, wrappers: &FxHashSet<Position>) -> Vec<String> {
    fn definitions(object: &Object) -> impl Iterator<Item = GlobalId> {
        object.symbols.iter().filter(|symbol| symbol.place != Place::Undefined).filter_map(|symbol| symbol.global)
    }
    let (patches, others) = objects.split_at(objects.partition_point(|(_, object)| object.is_patch()));
    if patches.is_empty() {
        return Vec::new();
    }
    let replaceable: FxHashSet<GlobalId> = others.iter().flat_map(|(_, object)| definitions(object)).collect();
    let patches = patches.iter().filter(|(position, _)| !wrappers.contains(position)).map(|(_, patch)| patch);
    let idle =
        patches.filter(|patch| !definitions(patch).any(|id| replaceable.contains(&id) || globals[id].is_archived));
    idle.map(|patch| format!("{}: replaces nothing: no other input defines any of its global symbols", patch.origin))
        .collect()
}
