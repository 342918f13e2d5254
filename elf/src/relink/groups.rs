//! COMDAT groups: one copy of each stays, and stays a group.

use super::model::{Fate, GroupId, In, Link, SectionId, Symbol};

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
        for (id, group) in members().filter(|&(_, group)| object.groups[group].is_comdat) {
            let (global, signature) = (&link.globals[id], &link.globals[object.groups[group].signature()]);
            is_private[group.index()] |= global.is_local || global.is_renamed != signature.is_renamed;
        }
        for (id, _) in members().filter(|(_, group)| is_private[group.index()]) {
            link.globals[id].is_weakened = true;
        }
        object.groups.iter_mut().zip(is_private).for_each(|(group, is_private)| group.is_comdat &= !is_private);
    }
}

/// What goes before the group's signature in the output. Groups of debug information can be shared under any prefix.
pub fn prefix<'a>(link: &Link<'a>, In(object, group): In<GroupId>) -> &'a [u8] {
    let (object, prefix) = (&link.objects[object], link.options.prefix.as_bytes());
    let is_renamed = link.globals[object.groups[group].signature()].is_renamed;
    if prefix.is_empty() || is_renamed || !object.group_is_allocated(group) { b"" } else { prefix }
}
