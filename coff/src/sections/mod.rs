//! What Windows adds to an image: unwind tables, the tables of Control Flow Guard, and directives for the linker.

mod directives;
mod guard;
mod unwind;

use objwright_core::error::{Error, ErrorKind, Result};
use objwright_core::id::IdVec;
use objwright_core::image::{Binding, CompiledFunction, Entry, EntryId, GroupId, Image, ImageBuilder, Location, Place};
use objwright_core::ir::{Definition, DllStorage, Module, Visibility};

/// Refuses what LLVM forbids on Windows, and what COFF cannot express.
pub fn check_module(module: &Module) -> Result<()> {
    for symbol in module.symbols.declared.iter() {
        let (kind, problem) = match symbol.dll_storage {
            _ if matches!(symbol.definition, Definition::IndirectFunction { .. }) => {
                (ErrorKind::Unsupported, "is an `ifunc`, which is not supported on Windows")
            }
            DllStorage::Neither => continue,
            _ if symbol.is_local() => (ErrorKind::Input, "is local, so it cannot be `dllimport` or `dllexport`"),
            DllStorage::Export if symbol.visibility == Visibility::Hidden => {
                (ErrorKind::Input, "cannot be both `dllexport` and `hidden`")
            }
            DllStorage::Export => continue,
            DllStorage::Import if symbol.is_defined() => {
                (ErrorKind::Input, "is `dllimport`, so it cannot be defined here")
            }
            DllStorage::Import if symbol.is_dso_local || symbol.visibility != Visibility::Default => {
                (ErrorKind::Input, "is `dllimport`, so it cannot be `dso_local`, `hidden` or `protected`")
            }
            DllStorage::Import if symbol.thread_local.is_some() => {
                (ErrorKind::Input, "is `thread_local`, so it cannot be imported from a DLL")
            }
            DllStorage::Import => continue,
        };
        return Err(Error::at(symbol.position, format!("`@{}` {problem}", symbol.display_name())).of_kind(kind));
    }
    Ok(())
}

pub fn add_platform_sections(builder: &mut ImageBuilder, functions: &[CompiledFunction]) -> Result<()> {
    choose_leaders(&mut builder.image);
    unwind::add_unwind_tables(builder, functions)?;
    guard::add_guard_tables(builder, functions)?;
    directives::add_directives(builder)
}

/// COFF knows a group by a symbol that is defined in it. One that lacks a symbol of its own name takes another.
fn choose_leaders(image: &mut Image) {
    let group_of = |image: &Image, entry: &Entry| match entry.location {
        Location::At(place) => image.sections[place.section].group,
        _ => None,
    };
    let mut leaders: IdVec<GroupId, EntryId> = IdVec::default();
    leaders.reset(image.groups.len(), EntryId::NONE);
    for (id, entry) in image.entries.entries() {
        let Some(group) = group_of(image, entry) else { continue };
        let name = &image.entries[image.groups[group].signature].name;
        let rank = |entry: &Entry| (entry.name == *name, entry.binding != Binding::Local);
        if leaders[group].get().is_none_or(|leader| rank(entry) > rank(&image.entries[leader])) {
            leaders[group] = id;
        }
    }
    for section in image.sections.ids() {
        let Some(group) = image.sections[section].group else { continue };
        let signature = &mut image.groups[group].signature;
        let is_external = leaders[group].get().is_some_and(|it| image.entries[it].binding != Binding::Local);
        // That of `.linkonce` has no name: unless it defines an external symbol, its section's name is matched.
        if !is_external && image.entries[*signature].name.is_empty() {
            leaders[group] = EntryId::NONE;
        } else if leaders[group] == EntryId::NONE {
            image.entries[*signature].location = Location::At(Place { section, offset: 0 });
            leaders[group] = *signature;
        }
        *signature = leaders[group];
    }
}
