//! Gives each global name its one definition, by a linker's rules. Requires duplicate groups to be dropped.

use std::cell::LazyCell;

use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Error, demangled};
use super::globals::GlobalId;
use super::model::{In, Link, ObjectId, Place, SymbolId, symbol_of};

/// The stronger definition wins; of two equal ones the first does, unless both are strong.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Weak,
    Common,
    Strong,
    WeakPatch,
    StrongPatch,
}

type Clash = [In<SymbolId>; 2];

pub fn resolve(link: &mut Link) -> Result<(), Error> {
    let mut clashes: Vec<Clash> = Vec::new();
    let mut default_versions: Vec<(GlobalId, In<SymbolId>)> = Vec::new();
    for object_id in link.object_ids() {
        for symbol in link.objects[object_id].symbol_ids() {
            let object = &link.objects[object_id];
            let Some(id) = object.symbols[symbol].global else { continue };
            let (entry, global) = (object.entry(symbol), &mut link.globals[id]);
            global.merge_other(entry.st_other.0);
            if entry.st_type() == elf::STT_TLS || global.referenced_as == elf::STT_NOTYPE {
                global.referenced_as =
                    if entry.st_type() == elf::STT_GNU_IFUNC { elf::STT_FUNC } else { entry.st_type() };
            }
            match object.symbols[symbol].place {
                Place::Undefined => {
                    global.has_reference = true;
                    global.has_strong_reference |= entry.st_bind() != elf::STB_WEAK;
                    continue;
                }
                Place::Table => continue,
                Place::Section(section) if !object.sections[section].is_kept() => continue,
                Place::Section(_) | Place::Absolute => {}
                Place::Common => {
                    let (size, alignment) = link.globals.commons.entry(id).or_default();
                    *size = entry.st_size.get(LE).max(*size);
                    *alignment = entry.st_value.get(LE).max(*alignment);
                }
            }
            let this = In(object_id, symbol);
            if link.globals[id].definition.is_none_or(|other| beats(link, this, other, &mut clashes)) {
                link.globals[id].definition = Some(this);
            }
            if link.globals[id].is_versioned {
                default_versions.push((id, this));
            }
        }
    }
    default_versions.retain(|&(id, this)| link.globals[id].definition == Some(this));
    bind_default_versions(link, &default_versions, &mut clashes);
    Error::all(&clashes, |&[In(first, _), In(second, symbol)]| {
        let (first, second) = (&link.objects[first], &link.objects[second]);
        let name = second.symbols[symbol].global.map_or(second.name(symbol), |id| link.globals[id].name);
        format!("duplicate symbol {}: defined in {} and in {}", demangled(name), first.origin, second.origin)
    })?;
    check_thread_locals(link)
}

fn strength(link: &Link, In(object, symbol): In<SymbolId>) -> Strength {
    let object = &link.objects[object];
    // Copies of a GNU unique symbol are interchangeable, like weak ones.
    match (object.entry(symbol).st_bind() == elf::STB_GLOBAL, object.is_patch()) {
        _ if object.symbols[symbol].place == Place::Common => Strength::Common,
        (false, false) => Strength::Weak,
        (true, false) => Strength::Strong,
        (false, true) => Strength::WeakPatch,
        (true, true) => Strength::StrongPatch,
    }
}

fn is_same_address(link: &Link, In(one, first): In<SymbolId>, In(other, second): In<SymbolId>) -> bool {
    let address = |object: ObjectId, symbol: SymbolId| {
        (link.objects[object].symbols[symbol].place, link.objects[object].value(symbol))
    };
    let (first, second) = (address(one, first), address(other, second));
    first == second && (one == other || first.0 == Place::Absolute)
}

fn beats(link: &Link, new: In<SymbolId>, old: In<SymbolId>, clashes: &mut Vec<Clash>) -> bool {
    let (challenger, holder) = (strength(link, new), strength(link, old));
    if challenger == holder
        && matches!(holder, Strength::Strong | Strength::StrongPatch)
        && !is_same_address(link, new, old)
    {
        clashes.push([old, new]);
    }
    challenger > holder
}

/// Lets each definition of `name@@VERSION` stand for `name` and `name@VERSION`.
fn bind_default_versions(link: &mut Link, versioned: &[(GlobalId, In<SymbolId>)], clashes: &mut Vec<Clash>) {
    let mut aliases: FxHashMap<GlobalId, GlobalId> = FxHashMap::default();
    for &(id, this) in versioned {
        let name = link.objects[this.0].name(this.1);
        for alias in link.globals.default_version_aliases(name).into_iter().flatten() {
            let rival = aliases.get(&alias).copied().unwrap_or(alias);
            match link.globals[rival].definition {
                // `.symver name, name@@VERSION` defines both.
                Some(other) if is_same_address(link, this, other) => {}
                Some(other) if !beats(link, this, other, clashes) => {
                    // A patch for `name` takes over the versioned symbol, so that the version is still exported.
                    if link.objects[other.0].is_patch() && rival == alias {
                        link.globals[id].definition = Some(other);
                        aliases.insert(alias, id);
                    }
                }
                _ => _ = aliases.insert(alias, id),
            }
        }
    }
    forward(link, &aliases);
}

/// Makes every mention of a key a mention of its value.
pub fn forward(link: &mut Link, aliases: &FxHashMap<GlobalId, GlobalId>) {
    if aliases.is_empty() {
        return;
    }
    for (&from, &to) in aliases {
        let alias = &mut link.globals[from];
        (alias.definition, alias.has_reference) = (None, false);
        let other = alias.other;
        link.globals[to].merge_other(other);
    }
    for id in link.objects.iter_mut().flat_map(|object| &mut object.symbols).filter_map(|symbol| symbol.global.as_mut())
    {
        *id = aliases.get(id).copied().unwrap_or(*id);
    }
}

/// Code that takes a thread-local variable for an ordinary one, or the reverse, would link and then misbehave.
fn check_thread_locals(link: &Link) -> Result<(), Error> {
    let suspect = |id: GlobalId| link.globals[id].referenced_as == elf::STT_TLS;
    for object in &link.objects {
        let used = LazyCell::new(|| {
            let sections = object.sections.iter().filter(|section| section.is_allocated());
            sections.flat_map(|section| section.relocations).map(symbol_of).collect::<FxHashSet<SymbolId>>()
        });
        for symbol in object.symbol_ids() {
            let Some(id) = object.symbols[symbol].global.filter(|&id| suspect(id)) else { continue };
            let Some(In(home, definition)) = link.globals[id].definition else { continue };
            let home = &link.objects[home];
            let (here, there) = (object.entry(symbol).st_type(), home.entry(definition).st_type());
            // Assemblers leave a reference untyped unless a TLS relocation uses it, so only used ones count.
            let is_used = || used.contains(&symbol);
            if (here == elf::STT_TLS) != (there == elf::STT_TLS) && (here != elf::STT_NOTYPE || is_used()) {
                let (yes, no) = if here == elf::STT_TLS { (object, home) } else { (home, object) };
                let name = demangled(link.globals[id].name);
                return Err(Error::new(format!("{name} is thread-local in {} but not in {}", yes.origin, no.origin)));
            }
        }
    }
    Ok(())
}
