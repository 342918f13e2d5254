//! Puts an assembly into the image: its sections, its symbols joined with the module's own, and its fields' values.

use rustc_hash::FxHashMap;

use super::assembly::{Assembly, Home, NamedSection, PartId, Pending, Version};
use super::expression::{Meaning, Name, Term};
use super::source::Spot;
use super::template::LABEL_PREFIX;
use super::value::{Value, evaluate};
use crate::error::Result;
use crate::id::IdVec;
use crate::image::{
    Binding, Entry, EntryId, EntryKind, FixupKind, FixupTarget, FrameEntry, FramePointer, Group, GroupId, ImageBuilder,
    Location, Place, SectionFlags, SectionId,
};
use crate::ir::{ComdatSelection, Linkage, SymbolId};

struct Linker<'l, 'a> {
    assembly: &'l Assembly,
    builder: &'l mut ImageBuilder<'a>,
    starts: IdVec<PartId, Place>,
    symbols: IdVec<Name, Linked>,
}

#[derive(Clone, Copy, Default)]
struct Linked {
    /// The module's symbol of that name.
    own: Option<SymbolId>,
    place: Option<Place>,
    entry: Option<EntryId>,
}

impl Assembly {
    /// The module's own functions and variables must have their places.
    pub fn link(&self, builder: &mut ImageBuilder) -> Result<()> {
        let mut linker = Linker { assembly: self, builder, starts: IdVec::default(), symbols: IdVec::default() };
        let new_groups = linker.place_parts()?;
        linker.find_symbols()?;
        self.names.entries.ids().try_for_each(|name| linker.describe(name))?;
        linker.tie_sections(new_groups)?;
        for run in self.runs.iter() {
            run.marks
                .iter()
                .for_each(|&(place, kind)| linker.builder.mark_for_disassemblers(kind, linker.place(place)));
            run.fixups.iter().try_for_each(|fixup| linker.fill_in(fixup))?;
        }
        linker.add_frames()?;
        self.versions.iter().try_for_each(|version| linker.add_version(version))?;
        // Linkers that rewrite sequences of instructions expect their relocations in order.
        for start in linker.starts.iter() {
            let fixups = &mut linker.builder.image.sections[start.section].fixups;
            if !fixups.is_sorted_by_key(|it| it.offset) {
                fixups.sort_by_key(|it| it.offset);
            }
        }
        self.write_line_table(&mut linker.builder.image, &linker.starts)
    }
}

impl<'l> Linker<'l, '_> {
    fn place(&self, place: super::expression::Place) -> Place {
        self.starts[self.assembly.runs[place.run].part].plus(self.assembly.address(place))
    }

    /// Gives the groups that were made, which have no signatures yet.
    fn place_parts(&mut self) -> Result<Vec<(&'l [u8], GroupId)>> {
        let image = &self.builder.image;
        let name_of = |group: &Group| image.entries[group.signature].name.to_vec();
        let mut groups: FxHashMap<Vec<u8>, GroupId> =
            image.groups.entries().map(|(id, it)| (name_of(it), id)).collect();
        let mut compiled: FxHashMap<Vec<u8>, SectionId> = FxHashMap::default();
        for (id, section) in image.sections.entries().filter(|(_, section)| section.group.is_none()) {
            compiled.entry(section.name.clone()).or_insert(id);
        }
        let mut new_groups = Vec::new();
        for part in self.assembly.parts.iter() {
            let image = &mut self.builder.image;
            let section = match &part.home {
                Home::Function(id) => {
                    self.starts.push(self.builder.functions[*id]);
                    continue;
                }
                Home::AfterFunction(id) => self.builder.functions[*id].section,
                Home::Section(NamedSection { key, kind, is_kind_stated, deduplicate, is_link_once }) => {
                    let mut new_group = |name: &'l [u8], deduplicate: bool| {
                        let selection = if deduplicate { ComdatSelection::Any } else { ComdatSelection::NoDeduplicate };
                        let group = image.groups.push(Group { signature: EntryId::NONE, selection });
                        new_groups.push((name, group));
                        group
                    };
                    let group = match &key.group {
                        Some(name) => {
                            Some(*groups.entry(name.clone()).or_insert_with(|| new_group(name, *deduplicate)))
                        }
                        None => is_link_once.then(|| new_group(b"", true)),
                    };
                    match compiled.get(&key.name) {
                        _ if key.unique.is_some() || key.linked_to.is_some() => {
                            image.new_section(&*key.name, *kind, group)
                        }
                        Some(&known) if group.is_none() && !is_kind_stated => known,
                        _ => image.section(&*key.name, *kind, group),
                    }
                }
            };
            let end = image.sections[section].size;
            let start = image.append(section, &part.bytes, part.size, part.alignment)?;
            if image.sections[section].kind.has(SectionFlags::EXECUTABLE) && !part.bytes.is_empty() {
                let filler = image.isa.filler;
                let gap = image.bytes_mut(Place { section, offset: end }, (start.offset - end) as usize);
                gap.iter_mut().zip(end as usize..).for_each(|(byte, offset)| *byte = filler[offset % filler.len()]);
            }
            self.starts.push(start);
        }
        Ok(new_groups)
    }

    fn find_symbols(&mut self) -> Result<()> {
        let (module, names) = (self.builder.module, &self.assembly.names);
        self.symbols.reset(names.entries.len(), Linked::default());
        for id in (0..module.symbols.count()).map(SymbolId::new).filter(|&id| !self.builder.symbols[id].is_unused) {
            let symbol = &module.symbols[id];
            let Ok(text) = str::from_utf8(&symbol.name) else { continue };
            let name =
                if symbol.linkage == Linkage::Private { names.find(&format!(".L{text}")) } else { names.find(text) };
            let Some(name) = name else { continue };
            if symbol.is_defined() && names.entries[name].meaning != Meaning::Undefined {
                let message = format!("`{text}` is already defined by the module");
                return Err(self.assembly.error(names.entries[name].attributes.spot, message));
            }
            self.symbols[name] = Linked { own: Some(id), place: self.builder.symbols[id].place, entry: None };
        }
        for (name, entry) in names.entries.entries() {
            if let Meaning::Label(place) = entry.meaning {
                self.symbols[name].place = Some(self.place(place));
            } else if let Some(label) = entry.text.strip_prefix(LABEL_PREFIX).and_then(|number| number.parse().ok()) {
                self.symbols[name].place = self.builder.labels.as_slice().get::<usize>(label).copied();
            }
        }
        Ok(())
    }

    fn value(&self, term: Term, spot: Spot) -> Result<Value> {
        let locate = |name: Name| self.symbols[name].place.map(|place| (place.section.0, place.offset));
        evaluate(&self.assembly.names, term, &locate).map_err(|message| self.assembly.error(spot, message))
    }

    /// Whether it is left out of the symbol table unless a relocation needs it.
    fn is_temporary(&self, name: Name) -> bool {
        let entry = &self.assembly.names.entries[name];
        entry.text.is_empty() || entry.text.starts_with(".L") && entry.attributes.binding.is_none()
    }

    /// The symbol's entry, which is made as that of an undefined symbol or a plain label if there is none.
    fn entry(&mut self, name: Name) -> EntryId {
        let (Linked { own, place, entry }, named) = (self.symbols[name], &self.assembly.names.entries[name]);
        let entry = match (entry, own, place) {
            (Some(entry), ..) => entry,
            (_, Some(own), _) => self.builder.entry(own),
            (.., Some(place)) if named.text.is_empty() => self.builder.temporary_entry(place),
            _ => {
                let mut entry =
                    Entry::local(named.text.as_bytes().to_vec(), place.map_or(Location::Undefined, Location::At));
                if place.is_none() {
                    entry.binding = if named.is_weakly_referenced { Binding::Weak } else { Binding::Global };
                }
                self.builder.image.entries.push(entry)
            }
        };
        *self.symbols[name].entry.insert(entry)
    }

    /// Applies what the assembly says of a symbol.
    fn describe(&mut self, name: Name) -> Result<()> {
        let named = &self.assembly.names.entries[name];
        let attributes = &named.attributes;
        let is_declared = attributes.binding.is_some() || attributes.visibility.is_some();
        let is_described = attributes.kind.is_some() || attributes.size.is_some() || attributes.has_variant_convention;
        let is_own = self.symbols[name].own.is_some();
        if self.is_temporary(name) && !is_own || named.meaning == Meaning::Undefined && !is_declared && !is_described {
            return Ok(());
        }
        let mut model = None;
        let location = match named.meaning {
            Meaning::Undefined => None,
            Meaning::Label(place) => Some(Location::At(self.place(place))),
            Meaning::Common { alignment } => Some(Location::Common { alignment }),
            Meaning::Equated(term) => match self.value(term, attributes.spot) {
                Ok(Value { plus: None, constant, .. }) => Some(Location::Absolute(constant as u64)),
                Ok(Value { plus: Some(target), minus: None, constant }) if self.symbols[target].place.is_some() => {
                    model = Some(target);
                    self.symbols[name].place = self.symbols[target].place.map(|place| place.plus(constant as u64));
                    self.symbols[name].place.map(Location::At)
                }
                // Its uses stand for its value.
                _ if !is_declared && !is_own => return Ok(()),
                Ok(Value { plus: Some(target), minus: None, constant: 0 }) if !is_declared => {
                    // The compiled code's references go to the other name.
                    let (entry, text) = (self.entry(name), &self.assembly.names.entries[target].text);
                    self.builder.image.entries[entry].name = text.as_bytes().to_vec().into();
                    return Ok(());
                }
                _ => {
                    let message = format!("`{}` stands for what has no place in this object", named.text);
                    return Err(self.assembly.error(attributes.spot, message));
                }
            },
        };
        // Another name for a symbol has its type and size.
        let inherited = model.map(|model| (&self.assembly.names.entries[model].attributes, self.symbols[model].own));
        let compiled = inherited.and_then(|it| it.1).map(|own| self.builder.entry(own));
        let compiled =
            compiled.map(|entry| (self.builder.image.entries[entry].kind, self.builder.image.entries[entry].size));
        let kind = attributes.kind.or(inherited.and_then(|it| it.0.kind)).or(compiled.map(|it| it.0));
        let size = match attributes.size.or(inherited.and_then(|it| it.0.size)) {
            Some((term, spot)) => match self.value(term, spot)? {
                Value { plus: None, constant: constant @ 0.., .. } => Some(constant as u64),
                Value { plus: None, .. } => return Err(self.assembly.error(spot, "a size cannot be negative")),
                _ => {
                    return Err(self.assembly.error(spot, "a size must be a number, or a distance within one section"));
                }
            },
            None => compiled.map(|it| it.1),
        };
        let is_thread_local = self.is_in_thread_section(name);
        let entry = self.entry(name);
        let entry = &mut self.builder.image.entries[entry];
        if let Some(location) = location {
            entry.location = location;
            entry.binding = match (location, entry.binding) {
                (Location::Common { .. }, _) => Binding::Global,
                (_, Binding::Weak) if is_own => Binding::Weak,
                _ => Binding::Local,
            };
        }
        let is_defined = !matches!(entry.location, Location::Undefined);
        entry.binding = attributes.binding.filter(|&it| it != Binding::Local || is_defined).unwrap_or(entry.binding);
        entry.visibility = attributes.visibility.unwrap_or(entry.visibility);
        entry.kind = if is_thread_local { EntryKind::ThreadLocal } else { kind.unwrap_or(entry.kind) };
        entry.size = size.unwrap_or(entry.size);
        entry.has_variant_convention |= attributes.has_variant_convention;
        Ok(())
    }

    fn is_in_thread_section(&self, name: Name) -> bool {
        let sections = &self.builder.image.sections;
        self.symbols[name].place.is_some_and(|place| sections[place.section].kind.has(SectionFlags::THREAD_LOCAL))
    }

    /// Names the new groups, and ties sections to those that they describe.
    fn tie_sections(&mut self, new_groups: Vec<(&[u8], GroupId)>) -> Result<()> {
        for (text, group) in new_groups {
            let name = str::from_utf8(text).ok().and_then(|text| self.assembly.names.find(text));
            let known = name.filter(|&name| self.symbols[name].place.is_some()).map(|name| self.entry(name));
            let image = &mut self.builder.image;
            let own = || image.entries.push(Entry::local(text.to_vec(), Location::Group(group)));
            image.groups[group].signature = known.unwrap_or_else(own);
        }
        for (part, start) in self.assembly.parts.iter().zip(self.starts.iter()) {
            if let Home::Section(section) = &part.home
                && let Some(name) = section.key.linked_to
            {
                let missing =
                    || self.assembly.error(part.spot, "the symbol that this section is linked to has no place");
                self.builder.image.sections[start.section].follows =
                    Some(self.symbols[name].place.ok_or_else(missing)?.section);
            }
        }
        Ok(())
    }

    /// Where a symbol lies, if no linker may bind a reference to it elsewhere.
    fn fixed_place(&mut self, name: Name) -> Option<Place> {
        let place = self.symbols[name].place?;
        if self.is_temporary(name) {
            return Some(place);
        }
        let entry = self.entry(name);
        let entry = &self.builder.image.entries[entry];
        (entry.binding == Binding::Local && entry.kind != EntryKind::IndirectFunction).then_some(place)
    }

    /// As `value`, but a name that has an entry of its own is not replaced by what it was set to.
    fn reference(&self, term: Term, spot: Spot) -> Result<Value> {
        match term {
            Term::Symbol(name, constant) if self.symbols[name].place.is_some() => {
                Ok(Value { plus: Some(name), minus: None, constant })
            }
            _ => self.value(term, spot),
        }
    }

    fn target(&mut self, name: Name, addend: i64, kind: FixupKind, spot: Spot) -> Result<(FixupTarget, i64)> {
        let text = &self.assembly.names.entries[name].text;
        match self.symbols[name] {
            Linked { place: None, own: None, .. } if text.is_empty() => {
                return Err(self.assembly.error(spot, "no label of this number follows"));
            }
            Linked { place: None, own: None, .. } if self.is_temporary(name) => {
                return Err(self.assembly.error(spot, format!("`{text}` is not defined")));
            }
            // A linker finds a merged entry by section offset plus addend, which must not stray into another.
            Linked { place: Some(place), .. }
                if self.is_temporary(name)
                    && kind.is_direct()
                    && (addend == 0 || !self.builder.image.sections[place.section].kind.has(SectionFlags::MERGED)) =>
            {
                return Ok(place.by_section(addend));
            }
            _ => {}
        }
        let entry = self.entry(name);
        if kind.is_thread_local() {
            self.builder.image.entries[entry].kind = EntryKind::ThreadLocal;
        }
        Ok((FixupTarget::Entry(entry), addend))
    }

    fn fill_in(&mut self, fixup: &Pending) -> Result<()> {
        let (&Pending { field, spot, .. }, assembly) = (fixup, self.assembly);
        let at = self.place(fixup.place).plus(fixup.further.into());
        let Value { plus, minus, mut constant } = self.reference(fixup.value, spot)?;
        let near = plus.filter(|_| field.is_relative && minus.is_none() && field.patch.is_some()).and_then(|name| {
            let place = if field.relocation.is_none() { self.symbols[name].place } else { self.fixed_place(name) };
            place.filter(|place| place.section == at.section)
        });
        let number = match near {
            Some(place) => Some((place.offset.wrapping_sub(at.offset) as i64).wrapping_add(constant)),
            None => (plus.is_none() && !field.is_relative).then_some(constant),
        };
        if let (Some(number), Some(patch)) = (number, field.patch) {
            let bytes = &mut self.builder.image.sections[at.section].bytes[at.offset as usize..];
            return patch(bytes, number, field.detail).map_err(|message| assembly.error(spot, message));
        }
        let name = plus.ok_or_else(|| assembly.error(spot, "this must be a symbol or a label"))?;
        let kind = match minus.map(|name| self.symbols[name].place) {
            None => field.relocation,
            Some(Some(base)) if base.section == at.section => {
                constant = constant.wrapping_add(at.offset.wrapping_sub(base.offset) as i64);
                field.difference
            }
            Some(_) => {
                let message = "what is subtracted must lie in this section, or in the one of the symbol before it";
                return Err(assembly.error(spot, message));
            }
        };
        let kind = kind.ok_or_else(|| assembly.error(spot, "no relocation fits here: the value must be known"))?;
        let target = self.target(name, constant, kind, spot)?;
        self.builder.image.add_fixup(at, kind, target);
        Ok(())
    }

    fn add_frames(&mut self) -> Result<()> {
        let assembly = self.assembly;
        for frame in assembly.frames.iter().filter(|frame| !frame.is_compiled) {
            let end =
                frame.end.ok_or_else(|| assembly.error(frame.spot, "this `.cfi_startproc` has no `.cfi_endproc`"))?;
            let offset = |place| (assembly.address(place) - assembly.address(frame.start)) as u32;
            let mut pointer = |(encoding, term): (u8, Term)| match self.reference(term, frame.spot)? {
                Value { plus: Some(name), minus: None, constant } => {
                    let (target, addend) = self.target(name, constant, FixupKind::Absolute(8), frame.spot)?;
                    Ok(FramePointer { encoding, target, addend })
                }
                _ => Err(assembly.error(frame.spot, "this frame's personality and table must be symbols")),
            };
            let personality = frame.personality.map(&mut pointer).transpose()?;
            let exception_table = frame.exception_table.map(&mut pointer).transpose()?;
            let (start, rules) =
                (self.place(frame.start), frame.rules.iter().map(|(at, it)| (offset(*at), it.clone())).collect());
            let entry =
                FrameEntry { start, size: offset(end), traits: frame.traits, personality, exception_table, rules };
            self.builder.image.frames.push(entry);
        }
        Ok(())
    }

    /// A definition gains a second name. A reference, and a definition versioned with `@@@`, is renamed.
    fn add_version(&mut self, version: &Version) -> Result<()> {
        let (entry, name) = (self.entry(version.symbol), &version.versioned_name);
        let entries = &mut self.builder.image.entries;
        let is_defined = !matches!(entries[entry].location, Location::Undefined);
        match name.windows(3).position(|window| window == b"@@@") {
            Some(at) => {
                entries[entry].name = [&name[..at + 1 + usize::from(is_defined)], &name[at + 3..]].concat().into()
            }
            None if is_defined && !version.removes_original => {
                let versioned = Entry { name: name.clone().into(), ..entries[entry].clone() };
                entries.push(versioned);
            }
            None if !is_defined && name.windows(2).any(|window| window == b"@@") => {
                return Err(self
                    .assembly
                    .error(version.spot, "only a symbol that is defined can have a default version"));
            }
            None => entries[entry].name = name.clone().into(),
        }
        Ok(())
    }
}
