//! `--gc-sections`: marks what the roots reach, and drops the rest. Linear in the relocations.
//!
//! Unwind records and debug information describe code without keeping it. The edges therefore run the other way: live
//! code keeps what its unwind record refers to, and a live object keeps its debug information.

use object::elf;
use rustc_hash::FxHashMap;

use super::error::Error;

use super::model::{Fate, In, Link, Reason, Relocation, Role, Section, SectionId, symbol_of};
use super::{eh_frame, groups};

pub fn drop_unreached(link: &mut Link) -> Result<(), Error> {
    let mut marker = Marker::new(link)?;
    let mut roots: Vec<(In<SectionId>, Reason)> = Vec::new();
    for (id, _) in link.globals.iter().filter(|(_, global)| global.is_exported()) {
        roots.extend(link.home(id).map(|home| (home, Reason::Exports(id))));
    }
    roots.extend(link.sections().filter_map(|(id, _)| Some((id, root_reason(link, id)?))));
    for section in link.objects.iter_mut().flat_map(|object| &mut object.sections) {
        if section.is_kept() && section.role == Role::Plain {
            section.fate = Fate::Unreached;
        }
    }
    roots.into_iter().for_each(|(root, reason)| marker.mark(link, root, reason));
    let mut next = 0;
    while let Some(&section) = marker.marked.get(next) {
        marker.visit(link, section);
        next += 1;
    }
    Ok(())
}

fn is_debug(section: &Section) -> bool {
    !section.is_allocated() && section.name.starts_with(b".debug_")
}

fn root_reason(link: &Link, id: In<SectionId>) -> Option<Reason> {
    let section = &link[id];
    let is_named = |stem: &[u8]| section.name.strip_prefix(stem).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
    let constructors: [&[u8]; 8] =
        [b".init", b".fini", b".ctors", b".dtors", b".init_array", b".fini_array", b".preinit_array", b".jcr"];
    if section.has(elf::SHF_GNU_RETAIN) {
        Some(Reason::Retained)
    } else if section.name == b".stapsdt.base" {
        // Only the notes of SystemTap probes refer to it, and tracers need it to find them.
        Some(Reason::Input)
    } else if section.described().is_some() {
        None
    } else if section.has_bounds() {
        // Whether the rest of the program walks this table cannot be known here.
        Some(Reason::Bounded)
    } else if matches!(section.kind, elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY)
        || constructors.into_iter().any(is_named)
    {
        Some(Reason::Constructors)
    } else if let Some(group) = section.group {
        // Type units are found by signature, not by relocation.
        (!link.objects[id.0].group_is_allocated(group)).then_some(Reason::Input)
    } else {
        (section.kind == elf::SHT_NOTE || !(section.is_allocated() || is_debug(section))).then_some(Reason::Input)
    }
}

/// What lives because a section does, though that section does not refer to it.
enum Follower<'a> {
    Section(SectionId),
    Targets(&'a [Relocation]),
}

struct Marker<'a> {
    /// In the order of marking, breadth first, so that the map gives a shortest chain of reasons.
    marked: Vec<In<SectionId>>,
    followers: FxHashMap<In<SectionId>, Vec<Follower<'a>>>,

    /// For each object, its debug sections, until its first code or data is marked.
    debug: Vec<Vec<SectionId>>,
}

impl<'a> Marker<'a> {
    fn new(link: &Link<'a>) -> Result<Self, Error> {
        let followers = FxHashMap::default();
        let mut marker = Marker { marked: Vec::new(), followers, debug: vec![Vec::new(); link.objects.len()] };
        for (id, section) in link.sections().filter(|(_, section)| section.is_kept()) {
            if section.role == Role::Frames {
                let records = eh_frame::records(link, id)?;
                for record in &records {
                    let Some((code, common)) = record.code.zip(record.common) else { continue };
                    let targets = [record.relocations, records[common].relocations].map(Follower::Targets);
                    marker.followers.entry(In(id.0, code)).or_default().extend(targets);
                }
            } else if let Some(code) = section.described() {
                marker.followers.entry(In(id.0, code)).or_default().push(Follower::Section(id.1));
            } else if is_debug(section) && section.group.is_none() {
                marker.debug[id.0.index()].push(id.1);
            }
        }
        for id in link.object_ids() {
            // A ring through a group's members keeps them together.
            let object = &link.objects[id];
            for group in object.group_ids() {
                let members = object.members(group);
                for (&member, &next) in members.iter().zip(members.iter().cycle().skip(1)).filter(|(a, b)| a != b) {
                    marker.followers.entry(In(id, member)).or_default().push(Follower::Section(next));
                }
            }
        }
        Ok(marker)
    }

    fn mark(&mut self, link: &mut Link, section: In<SectionId>, reason: Reason) {
        if link[section].fate == Fate::Unreached {
            link[section].fate = Fate::Kept(reason);
            self.marked.push(section);
        }
    }

    fn visit(&mut self, link: &mut Link<'a>, id: In<SectionId>) {
        let mut companions: Vec<SectionId> = Vec::new();
        if link[id].is_allocated() {
            companions = std::mem::take(&mut self.debug[id.0.index()]);
        }
        companions.extend(link[id].link);
        self.follow(link, id, link[id].relocations);
        for follower in self.followers.remove(&id).unwrap_or_default() {
            match follower {
                Follower::Section(section) => companions.push(section),
                Follower::Targets(relocations) => self.follow(link, id, relocations),
            }
        }
        companions.into_iter().for_each(|section| self.mark(link, In(id.0, section), Reason::Accompanies(id)));
    }

    fn follow(&mut self, link: &mut Link, from: In<SectionId>, relocations: &[Relocation]) {
        let keeps_code = link[from].is_allocated();
        for relocation in relocations {
            let target = link.section_meant(In(from.0, symbol_of(relocation)));
            if let Some(target) = target.filter(|&target| keeps_code || !link[target].is_allocated()) {
                self.mark(link, groups::twin(link, target).unwrap_or(target), Reason::ReachedFrom(from));
            }
        }
    }
}
