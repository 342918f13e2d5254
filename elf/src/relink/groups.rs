//! COMDAT groups: one copy of each stays, and stays a group.

use object::elf;

use super::input::Arena;
use super::model::{Fate, GroupId, In, Link, Object, SectionId, Symbol, link_once_key};

/// Keeps the first group of each signature.
pub fn drop_duplicates(link: &mut Link) {
    for id in link.object_ids() {
        let object = &mut link.objects[id];
        for (index, group) in object.groups.iter().enumerate().filter(|(_, group)| group.is_comdat) {
            let this = In(id, GroupId::new(index));
            if *link.globals[group.signature()].group.get_or_insert(this) != this {
                for member in group.members.clone() {
                    object.sections[object.group_members[member as usize]].fate = Fate::Duplicate;
                }
            }
        }
        for id in object.section_ids() {
            let section = &object.sections[id];
            if section.is_kept() && section.described().is_some_and(|code| !object.sections[code].is_kept()) {
                object.sections[id].fate = Fate::Orphaned;
            }
        }
    }
}

/// The section of the winning group that stands in for a duplicate: one of the same name and size.
pub fn twin(link: &Link, duplicate: In<SectionId>) -> Option<In<SectionId>> {
    /// Real groups have a handful of members; the bound keeps a search per relocation linear.
    const SEARCHED: usize = 256;
    let section = &link[duplicate];
    let group = section.group.filter(|_| section.fate == Fate::Duplicate)?;
    let In(winner, group) = link.globals[link.objects[duplicate.0].groups[group].signature()].group?;
    let mut members = link.objects[winner].members(group).iter().take(SEARCHED).map(|&member| In(winner, member));
    members.find(|&member| link[member].size == section.size && link[member].name == section.name)
}

/// Takes the COMDAT flag from each group that no longer defines what its signature promises.
///
/// A later link would otherwise drop such a group for another object's copy, which lacks our local or renamed
/// symbols, or drop that copy for ours.
pub fn detach_private(link: &mut Link) {
    for object in &mut link.objects {
        let members = || {
            let grouped = |symbol: &Symbol| {
                let section = &object.sections[symbol.section()?];
                Some((symbol.global?, section.group.filter(|_| section.is_kept())?))
            };
            object.symbols.iter().filter_map(grouped)
        };
        let mut is_private = vec![false; object.groups.len()];
        let mut has_global = is_private.clone();
        for (id, group) in members().filter(|&(_, group)| object.groups[group].is_comdat) {
            let (global, signature) = (&link.globals[id], &link.globals[object.groups[group].signature()]);
            is_private[group.index()] |= global.is_local || global.is_renamed != signature.is_renamed;
            // An implied group has no signature that could take the prefix.
            is_private[group.index()] |= object.groups[group].is_implied() && !global.prefix(link.options).is_empty();
            has_global[group.index()] = true;
        }
        // Only names tie a link-once function to its jump tables and the like, so those leave with it.
        let implied = || object.group_ids().filter(|&group| object.groups[group].is_implied());
        if implied().any(|group| is_private[group.index()]) {
            implied().for_each(|group| is_private[group.index()] |= !has_global[group.index()]);
        }
        for (id, _) in members().filter(|(_, group)| is_private[group.index()]) {
            link.globals[id].is_weakened = true;
        }
        object.groups.iter_mut().zip(is_private).for_each(|(group, is_private)| group.is_comdat &= !is_private);
        rename_detached(object, link.arena);
    }
}

/// A link-once section can only stop being one by taking an ordinary name.
fn rename_detached<'a>(object: &mut Object<'a>, arena: &'a Arena) {
    for section in object.sections.iter_mut().filter(|section| section.is_allocated()) {
        let group = section.group.map(|group| &object.groups[group]);
        let is_detached = group.is_some_and(|group| group.is_implied() && !group.is_comdat);
        let Some(key) = link_once_key(section.name).filter(|_| is_detached) else { continue };
        let stem: &[u8] = match (section.has(elf::SHF_TLS), section.kind == elf::SHT_NOBITS) {
            (true, true) => b".tbss.",
            (true, false) => b".tdata.",
            (false, true) => b".bss.",
            _ if section.is_code() => b".text.",
            _ if section.has(elf::SHF_WRITE) => b".data.",
            _ => b".rodata.",
        };
        section.name = arena.bytes([stem, key].concat());
    }
}

/// What goes before the group's signature in the output. Groups of debug information can be shared under any prefix.
pub fn prefix<'a>(link: &Link<'a>, In(object, group): In<GroupId>) -> &'a [u8] {
    let (object, prefix) = (&link.objects[object], link.options.prefix.as_bytes());
    let signature = &link.globals[object.groups[group].signature()];
    if prefix.is_empty() || signature.is_renamed || signature.is_program_wide() || !object.group_is_allocated(group) {
        b""
    } else {
        prefix
    }
}
