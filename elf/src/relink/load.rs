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
use super::globals::{GlobalId, Globals};
use super::input::{Arena, Input};
use super::model::{Admission, Link, Object, Place};
use super::parse::parse;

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
    for (place, input) in patches.iter().chain(inputs).enumerate() {
        let or_patch = |admission| if place < patches.len() { Admission::Patch } else { admission };
        let mut archive = Archive::open(input)?;
        if archive.is_none() {
            objects.push(((place, 0), parse(input.origin(), or_patch(Admission::Named), input.bytes(), arena)?));
        } else if let Some(archive) = archive.take_if(|_| options.whole_archive || place < patches.len()) {
            for member in archive.objects() {
                let (origin, bytes) = archive.member(member, arena)?;
                objects.push(((place, member), parse(origin, or_patch(Admission::WholeArchive), bytes, arena)?));
            }
        }
        archives.push(archive);
    }

    let mut loader = Loader {
        globals: Globals::new(options, arena)?,
        is_searching: archives.iter().any(Option::is_some),
        wanted: VecDeque::new(),
        used_renames: FxHashSet::default(),
    };
    let definitions = |object: &Object| {
        let is_global = |entry: &&elf::Sym64<LE>| entry.st_bind() != elf::STB_LOCAL;
        object.entries.iter().filter(is_global).filter(|entry| entry.st_shndx.get(LE) != elf::SHN_UNDEF).count()
    };
    loader.globals.reserve(objects.iter().map(|(_, object)| definitions(object)).sum());
    objects.iter_mut().for_each(|(_, object)| loader.enter(object));
    let offers = loader.search(&archives, keep, arena, &mut objects)?;

    objects.sort_by_key(|&(position, _)| position);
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
    let warnings = idle_patches(&objects, &offers);
    Ok(Link { options, arena, objects, globals: loader.globals, warnings })
}

struct Loader<'a> {
    globals: Globals<'a>,
    is_searching: bool,
    wanted: VecDeque<(GlobalId, Admission<'a>)>,
    used_renames: FxHashSet<&'a [u8]>,
}

impl<'a> Loader<'a> {
    fn enter(&mut self, object: &mut Object<'a>) {
        for symbol in object.symbol_ids() {
            let binding = object.entry(symbol).st_bind();
            if binding == elf::STB_LOCAL {
                continue;
            }
            let name = object.name(symbol);
            let id = self.globals.enter(name);
            object.symbols[symbol].global = Some(id);
            if self.globals[id].is_renamed {
                self.used_renames.extend(self.globals.rename_of(name));
            }
            if !self.is_searching {
                continue;
            }
            if object.symbols[symbol].place != Place::Undefined {
                self.defined_by(id, name).for_each(|id| self.globals[id].is_provided = true);
            } else if binding != elf::STB_WEAK {
                self.wanted.push_back((id, Admission::Needed(id, object.origin)));
            }
        }
        for group in 0..object.groups.len() {
            let symbol = object.groups[group].signature_symbol;
            let name = match object.symbols[symbol].section() {
                Some(section) if object.entry(symbol).st_type() == elf::STT_SECTION => object.sections[section].name,
                _ => object.name(symbol),
            };
            object.groups[group].signature = object.symbols[symbol].global.or_else(|| Some(self.globals.enter(name)));
        }
    }

    /// Every name that a definition of `id`, spelled `name`, satisfies.
    fn defined_by(&mut self, id: GlobalId, name: &'a [u8]) -> impl Iterator<Item = GlobalId> + use<> {
        let aliases = self.globals[id].is_versioned.then(|| self.globals.default_version_aliases(name)).flatten();
        std::iter::once(id).chain(aliases.into_iter().flatten())
    }

    /// Adds the members that `keep` and the loaded objects need. Returns where each archived name is defined.
    fn search(
        &mut self,
        archives: &[Option<Archive<'a>>],
        keep: &Keep,
        arena: &'a Arena,
        objects: &mut Vec<(Position, Object<'a>)>,
    ) -> Result<FxHashMap<GlobalId, Position>, Error> {
        let mut offers: FxHashMap<GlobalId, Position> = FxHashMap::default();
        for (place, archive) in archives.iter().enumerate() {
            let Some(archive) = archive else { continue };
            let index = archive.index()?.map_or_else(|| make_index(archive, arena), Ok)?;
            self.globals.reserve(index.len());
            for (name, member) in index {
                let id = self.globals.enter(name);
                for id in self.defined_by(id, name) {
                    if let Entry::Vacant(offer) = offers.entry(id) {
                        offer.insert((place, member));
                        if keep.matches(&self.globals[id]).next().is_some() {
                            self.wanted.push_back((id, Admission::Kept(id)));
                        }
                    }
                }
            }
        }
        let mut taken: FxHashSet<Position> = FxHashSet::default();
        while let Some((id, admission)) = self.wanted.pop_front() {
            let Some(&(place, member)) = offers.get(&id).filter(|_| !self.globals[id].is_provided) else { continue };
            if let Some(archive) = archives[place].as_ref().filter(|_| taken.insert((place, member))) {
                let (origin, bytes) = archive.member(member, arena)?;
                let mut object = parse(origin, admission, bytes, arena)?;
                self.enter(&mut object);
                objects.push(((place, member), object));
            }
        }
        Ok(offers)
    }
}

fn make_index<'a>(archive: &Archive<'a>, arena: &'a Arena) -> Result<Vec<Offer<'a>>, Error> {
    let mut index = Vec::new();
    for member in archive.objects() {
        let (origin, bytes) = archive.member(member, arena)?;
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

/// A warning for each patch that defines nothing which another input defines.
fn idle_patches(objects: &[Object], offers: &FxHashMap<GlobalId, Position>) -> Vec<String> {
    fn definitions(object: &Object) -> impl Iterator<Item = GlobalId> {
        object.symbols.iter().filter(|symbol| symbol.place != Place::Undefined).filter_map(|symbol| symbol.global)
    }
    let (patches, others) = objects.split_at(objects.partition_point(Object::is_patch));
    if patches.is_empty() {
        return Vec::new();
    }
    let replaceable: FxHashSet<GlobalId> = others.iter().flat_map(definitions).chain(offers.keys().copied()).collect();
    let idle = patches.iter().filter(|patch| !definitions(patch).any(|id| replaceable.contains(&id)));
    idle.map(|patch| format!("{}: replaces nothing: no other input defines any of its global symbols", patch.origin))
        .collect()
}
