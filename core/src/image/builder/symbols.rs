//! Entries of the symbol table: definitions, aliases and the names of groups.
//!
//! A symbol that is undefined or private gets its entry when it is first needed. So the table's order follows from
//! the module alone, and not from the order in which threads asked for runtime functions.

use std::borrow::Cow;

use super::ImageBuilder;
use crate::error::{Error, Result};
use crate::image::{Binding, Entry, EntryId, EntryKind, Group, GroupId, Location, Place};
use crate::ir::{ConventionNumber, Definition, Linkage, Symbol, SymbolId};

const VECTOR_CONVENTION: ConventionNumber = ConventionNumber(97);

impl<'a> ImageBuilder<'a> {
    /// The symbol's group, which is named later, by `define_symbols`.
    pub fn group_of(&mut self, symbol: &Symbol) -> Option<GroupId> {
        let comdat = symbol.comdat?;
        if self.groups[comdat] == GroupId::NONE {
            let selection = self.module.comdats[comdat].selection;
            self.groups[comdat] = self.image.groups.push(Group { signature: EntryId::NONE, selection });
        }
        Some(self.groups[comdat])
    }

    pub fn define_symbols(&mut self) -> Result<()> {
        let module = self.module;
        for (id, symbol) in module.symbols.declared.entries() {
            if self.symbols[id].is_unused {
                continue;
            }
            if matches!(symbol.definition, Definition::Alias { .. } | Definition::IndirectFunction { .. }) {
                self.place_alias(id).map_err(self.blame(id))?;
            }
            if symbol.linkage != Linkage::Private && (symbol.is_defined() || symbol.is_retained) {
                let entry = self.entry(id);
                if let Some(group) = self.symbols[id].own_group.get() {
                    self.image.groups[group].signature = entry;
                }
                if let Some(comdat) = symbol.comdat.filter(|&comdat| module.comdats[comdat].name == symbol.name)
                    && let Some(group) = self.groups[comdat].get()
                {
                    self.image.groups[group].signature = entry;
                }
            }
        }
        for (comdat, &group) in module.comdats.iter().zip(self.groups.iter()) {
            if group != GroupId::NONE && self.image.groups[group].signature == EntryId::NONE {
                let entry = Entry::local(&*comdat.name, Location::Group(group));
                self.image.groups[group].signature = self.image.entries.push(entry);
            }
        }

        Ok(())
    }

    fn skip_alias(&self, id: SymbolId) -> (SymbolId, i64) {
        match self.module.symbols[id].definition {
            Definition::Alias { target, offset, .. } => (target, offset),
            _ => (id, 0),
        }
    }

    /// Whether the symbol's value is a function that chooses the real one.
    pub fn is_indirect(&self, id: SymbolId) -> bool {
        matches!(self.module.symbols[self.skip_alias(id).0].definition, Definition::IndirectFunction { .. })
    }

    /// Puts an alias at its target, and an indirect function at its resolver.
    fn place_alias(&mut self, id: SymbolId) -> Result<()> {
        let (mut target, mut offset) = self.skip_alias(id);
        if let Definition::IndirectFunction { resolver } = self.module.symbols[target].definition {
            (target, offset) = self.skip_alias(resolver);
        }
        let placed = self.symbols[target];
        let Some(place) = placed.place.filter(|_| !self.is_indirect(target)) else {
            let [name, target] = [id, target].map(|id| self.module.symbols[id].display_name());
            return Err(Error::new(format!("`@{name}` stands for `@{target}`, which has no place in this object")));
        };
        self.symbols[id].place = Some(place.plus(offset as u64));
        self.symbols[id].size = match self.module.symbols[id].definition {
            Definition::Alias { size, .. } if !self.module.symbols[target].is_function => size,
            _ => placed.size.saturating_sub(offset as u64),
        };
        Ok(())
    }

    pub fn entry(&mut self, id: SymbolId) -> EntryId {
        if self.symbols[id].entry == EntryId::NONE {
            self.symbols[id].entry = self.image.entries.push(self.describe(id));
        }
        self.symbols[id].entry
    }

    fn describe(&self, id: SymbolId) -> Entry<'a> {
        let (symbol, placed) = (&self.module.symbols[id], self.symbols[id]);
        let location = match placed.place {
            Some(place) => Location::At(place),
            None if symbol.is_defined() => {
                let own = if let Definition::Variable(id) = symbol.definition {
                    self.module.variables[id].alignment
                } else {
                    0
                };
                Location::Common { alignment: symbol.alignment.max(own).max(1) }
            }
            None => Location::Undefined,
        };
        let binding = match symbol.linkage {
            Linkage::Private | Linkage::Internal => Binding::Local,
            Linkage::Weak => Binding::Weak,
            Linkage::Common if placed.place.is_some() => Binding::Weak,
            Linkage::External | Linkage::Common => Binding::Global,
        };
        let kind = match () {
            () if symbol.thread_local.is_some() && !self.is_emulated(symbol) => EntryKind::ThreadLocal,
            () if !symbol.is_defined() => EntryKind::Unknown,
            () if self.is_indirect(id) => EntryKind::IndirectFunction,
            () if symbol.is_function || self.module.symbols[self.skip_alias(id).0].is_function => EntryKind::Function,
            () => EntryKind::Variable,
        };
        let name = match symbol.linkage {
            Linkage::Private => Cow::Owned([b".L", &*symbol.name].concat()),
            _ if self.is_emulated(symbol) => Cow::Owned([super::emulated_tls::CONTROL_PREFIX, &*symbol.name].concat()),
            _ => Cow::Borrowed(&*symbol.name),
        };
        Entry {
            name,
            binding,
            kind,
            visibility: symbol.visibility,
            has_variant_convention: symbol.convention == VECTOR_CONVENTION,
            location,
            size: placed.size,
        }
    }

    /// A temporary symbol, which linkers leave out of their output.
    pub fn temporary_entry(&mut self, place: Place) -> EntryId {
        let name = format!(".LC{}", self.image.entries.len());
        self.image.entries.push(Entry::local(name.into_bytes(), Location::At(place)))
    }
}
