//! Gives a value to each entry that is defined or that a field names.

use objwright_core::error::{Error, Result};
use objwright_core::image::{Binding, Entry, EntryId, EntryKind, FixupTarget, Location, SectionId};

use super::layout::{loaded_sections, zone_of};
use super::{Loader, Redirection};
use crate::compile::Object;
use crate::quoted;
use crate::resolve::{Candidate, Definition, Value, Winners, is_shared};
use crate::runtime::{exit, host, thread_local};
use crate::stubs::Stub;

const MOST_NAMES_SHOWN: usize = 10;

impl Loader<'_> {
    pub(super) fn value_at(&self, index: usize, object: &Object, section: SectionId, offset: u64) -> Value {
        let address = self.layout.addresses[index][section].wrapping_add(offset as usize);
        match (zone_of(&object.image.sections[section]), &self.thread_block) {
            (None, Some(block)) => Value::ThreadLocal(block.variable_at(address)),
            _ => Value::Address(address),
        }
    }

    pub(super) fn bind_definitions(&mut self, objects: &[Object], winners: &Winners) -> Result<()> {
        for (index, object) in objects.iter().enumerate() {
            for (id, entry) in object.image.entries.entries() {
                let Location::At(place) = entry.location else { continue };
                let candidate = Candidate { object: index, entry: id };
                let winner = winners.get_key_value(&*entry.name).filter(|(_, (winner, _))| *winner == candidate);
                if winner.is_none() && is_shared(object, id) {
                    continue;
                }
                let mut value = self.value_at(index, object, place.section, place.offset);
                let old = winner.and_then(|(name, _)| self.linked.get(name)?.stub.clone());
                let is_indirect = entry.kind == EntryKind::IndirectFunction;
                let mut stub = None;
                if let Value::Address(target) = value
                    && (old.is_some() || is_indirect || object.replaceable.contains(&id))
                {
                    let replaces = winner.filter(|_| old.is_some()).map(|(name, _)| name.clone());
                    let own = old.map_or_else(|| Stub::new(self.stubs, self.space), Ok)?;
                    value = Value::Address(own.address);
                    stub = Some(own.clone()).filter(|_| !is_indirect);
                    self.redirections.push(Redirection { stub: own, target, is_indirect, replaces });
                }
                self.values[index][id] = Some(value);
                if let Some((name, &(_, strength))) = winner {
                    self.defined.insert(name.clone(), Definition { value, strength, owner: None, stub, users: 0 });
                }
            }
        }
        Ok(())
    }

    pub(super) fn bind_references(&mut self, objects: &[Object]) -> Result<()> {
        let mut missing: Vec<&[u8]> = Vec::new();
        for (index, _, section) in loaded_sections(objects) {
            for fixup in &section.fixups {
                let FixupTarget::Entry(id) = fixup.target else { continue };
                if std::mem::replace(&mut self.is_bound[index][id], true) {
                    continue;
                }
                if self.bind_reference(objects, index, id).is_none() {
                    missing.push(&objects[index].image.entries[id].name);
                }
            }
        }
        missing.sort_unstable();
        missing.dedup();
        let shown: Vec<String> = missing.iter().take(MOST_NAMES_SHOWN).map(|name| quoted(name)).collect();
        match (missing.len(), shown.join(", ")) {
            (0, _) => Ok(()),
            (1, name) => Err(Error::new(format!("undefined symbol {name}"))),
            (..=MOST_NAMES_SHOWN, names) => Err(Error::new(format!("undefined symbols {names}"))),
            (count, names) => Err(Error::new(format!("{count} undefined symbols, among them {names}"))),
        }
    }

    fn bind_reference(&mut self, objects: &[Object], index: usize, id: EntryId) -> Option<()> {
        let entry = &objects[index].image.entries[id];
        if !is_shared(&objects[index], id) {
            return self.values[index][id].map(drop);
        }
        let known = self.defined.get_key_value(&*entry.name).or_else(|| self.linked.get_key_value(&*entry.name));
        self.values[index][id] = Some(match known {
            Some((name, definition)) => {
                self.uses.insert(name.clone());
                definition.value
            }
            None => self.provided(objects, &entry.name).map(Value::Address).or_else(|| from_host(entry))?,
        });
        Some(())
    }

    /// What a linker, or a library that is only ever linked statically, would define.
    fn provided(&mut self, objects: &[Object], name: &[u8]) -> Option<usize> {
        if let Some(function) = exit::registration_function(name) {
            return Some(self.layout.tables.thunk_to(function, self.handle.address()));
        }
        let bounds = |wanted: &[u8]| -> Vec<usize> {
            let named = loaded_sections(objects).filter(|(_, _, it)| it.name == wanted && zone_of(it).is_some());
            let starts = named.map(|(index, id, section)| (self.layout.addresses[index][id], section.size as usize));
            starts.flat_map(|(start, size)| [start, start + size]).collect()
        };
        match name {
            b"__dso_handle" => Some(self.handle.address()),
            b"__tls_get_addr" => Some(thread_local::address_in_this_thread as *const () as usize),
            _ if name.starts_with(b"__start_") => bounds(name.strip_prefix(b"__start_")?).into_iter().min(),
            _ => bounds(name.strip_prefix(b"__stop_")?).into_iter().max(),
        }
    }
}

fn from_host(entry: &Entry) -> Option<Value> {
    let is_weak = entry.binding == Binding::Weak;
    let found = host::find(&entry.name).or_else(|| host::find_in_runtime_libraries(&entry.name));
    match found {
        Some(address) if entry.kind == EntryKind::ThreadLocal => {
            Some(thread_local::of_host(address).map_or(Value::Address(address), Value::ThreadLocal))
        }
        Some(address) => Some(Value::Address(address)),
        None if is_weak && entry.kind == EntryKind::ThreadLocal => Some(Value::ThreadLocal(thread_local::ABSENT)),
        None => is_weak.then_some(Value::Address(0)),
    }
}
