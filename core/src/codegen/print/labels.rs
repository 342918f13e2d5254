//! The names of symbols, and labels for the places that fixups name by section.

use std::collections::BTreeMap;

use crate::codegen::assemble::quote_name;
use crate::id::IdVec;
use crate::image::{
    Binding, EntryId, EntryKind, Fixup, FixupKind, FixupTarget, Image, Location, Place, SectionFlags, SectionId,
};

pub struct Labels<'i> {
    image: &'i Image<'i>,
    /// No symbol's name starts with it.
    prefix: String,
    names: IdVec<EntryId, String>,
    is_used: IdVec<EntryId, bool>,
    sections: IdVec<SectionId, InSection>,
    count: usize,
}

#[derive(Clone, Default)]
struct InSection {
    /// By offset. Mapping symbols are among them.
    entries: Vec<(u64, EntryId)>,
    made: BTreeMap<u64, String>,
}

impl<'i> Labels<'i> {
    pub fn new(image: &'i Image<'i>) -> Labels<'i> {
        let mut prefix = String::from(".Ltmp");
        while image.entries.iter().any(|entry| entry.name.starts_with(prefix.as_bytes())) {
            prefix.push('_');
        }
        let (names, is_used, sections) = Default::default();
        let mut labels = Labels { image, prefix, names, is_used, sections, count: 0 };
        labels.is_used.reset(image.entries.len(), false);
        labels.sections.reset(image.sections.len(), InSection::default());
        for (id, entry) in image.entries.entries() {
            // A name with a version can only be given by `.symver`, to a symbol that has another.
            labels.names.push(match entry.name.iter().position(|&byte| byte == b'@') {
                Some(at) if !image.is_coff() => {
                    quote_name(&[&entry.name[..at], format!(".version.{}", id.0).as_bytes()].concat())
                }
                _ => quote_name(&entry.name),
            });
            if let Location::At(place) = entry.location {
                labels.sections[place.section].entries.push((place.offset, id));
            }
        }
        labels.sections.iter_mut().for_each(|section| section.entries.sort_unstable());
        // Tables are found by these, before their own entries are spelt. Data is cut into lines at them too.
        for section in image.sections.iter() {
            for fixup in section.fixups.iter().filter(|it| it.kind != FixupKind::Relative(4)) {
                labels.reference(fixup.target, fixup.addend, fixup.kind);
            }
        }
        for (id, section) in image.sections.entries() {
            section.follows.into_iter().for_each(|section| _ = labels.at(Place { section, offset: 0 }));
            section
                .fixups
                .iter()
                .filter(|it| it.kind == FixupKind::Relative(4))
                .for_each(|it| _ = labels.distance(id, it));
        }
        labels
    }

    pub fn of_entry(&self, entry: EntryId) -> &str {
        &self.names[entry]
    }

    pub fn is_used(&self, entry: EntryId) -> bool {
        self.is_used[entry]
    }

    pub fn entries(&self, section: SectionId) -> &[(u64, EntryId)] {
        &self.sections[section].entries
    }

    /// The first offset after `offset` that has a label so far.
    pub fn next_label(&self, section: SectionId, offset: u64) -> Option<u64> {
        self.sections[section].made.range(offset + 1..).next().map(|(&offset, _)| offset)
    }

    /// A name for a place that no linker can bind elsewhere.
    pub fn at(&mut self, place: Place) -> String {
        let section = &mut self.sections[place.section];
        let here = &section.entries[section.entries.partition_point(|it| it.0 < place.offset)..];
        let is_plain = |&&(_, id): &&(u64, EntryId)| {
            let entry = &self.image.entries[id];
            entry.binding == Binding::Local
                && matches!(entry.kind, EntryKind::Function | EntryKind::Variable | EntryKind::Unknown)
        };
        if let Some(&(_, local)) = here.iter().take_while(|it| it.0 == place.offset).find(is_plain) {
            return self.names[local].clone();
        }
        let fresh = || {
            self.count += 1;
            format!("{}{}", self.prefix, self.count)
        };
        section.made.entry(place.offset).or_insert_with(fresh).clone()
    }

    /// A name and an addend that together mean the target plus `addend`.
    pub fn reference(&mut self, target: FixupTarget, addend: i64, kind: FixupKind) -> (String, i64) {
        match target {
            FixupTarget::Entry(entry) => {
                self.is_used[entry] = true;
                (self.names[entry].clone(), addend)
            }
            FixupTarget::Section(section) => {
                let held = &self.image.sections[section];
                let lead = if held.kind.has(SectionFlags::MERGED) { 0 } else { kind.usual_lead() };
                let offset = addend.saturating_add(lead).clamp(0, held.size as i64);
                (self.at(Place { section, offset: offset as u64 }), addend.wrapping_sub(offset))
            }
        }
    }

    /// The expression for a fixup of data that counts from its own address.
    pub fn distance(&mut self, section: SectionId, fixup: &Fixup) -> String {
        // An entry of a jump table counts from the table.
        let is_code = |id: SectionId| self.image.sections[id].kind.has(SectionFlags::EXECUTABLE);
        let is_jump = matches!(fixup.target, FixupTarget::Section(target) if is_code(target) && !is_code(section));
        let table = self.sections[section].made.range(..=u64::from(fixup.offset)).next_back().filter(|_| is_jump);
        let (base, within) =
            table.map_or((".".to_owned(), 0), |(start, name)| (name.clone(), i64::from(fixup.offset) - *start as i64));
        let (name, addend) = self.reference(fixup.target, fixup.addend.wrapping_sub(within), fixup.kind);
        format!("{}-{base}", sum(&name, addend))
    }

    /// Every name that the section defines, by offset.
    pub fn in_section(&self, section: SectionId) -> Vec<(u64, String, Option<EntryId>)> {
        let InSection { entries, made } = &self.sections[section];
        let is_symbol = |it: &&(u64, EntryId)| {
            !matches!(self.image.entries[it.1].kind, EntryKind::CodeStart | EntryKind::DataStart)
        };
        let symbols = entries.iter().filter(is_symbol).map(|&(offset, id)| (offset, self.names[id].clone(), Some(id)));
        let mut names: Vec<_> =
            symbols.chain(made.iter().map(|(&offset, name)| (offset, name.clone(), None))).collect();
        names.sort_by_key(|it| it.0);
        names
    }
}

pub fn sum(name: &str, addend: i64) -> String {
    if addend == 0 { name.to_owned() } else { format!("{name}{addend:+}") }
}
