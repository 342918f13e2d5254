//! What tracing and hardening add beside the functions: the list of patchable entries, and a retpoline.

use super::{Contents, ImageBuilder};
use crate::error::Result;
use crate::image::{Binding, CompiledFunction, Entry, EntryId, EntryKind, FixupKind, Group, Location};
use crate::ir::{ComdatSelection, Request, Visibility};

impl ImageBuilder<'_> {
    pub fn list_patchable_entries(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        for ((id, header), function) in module.functions.entries().zip(functions) {
            let Some(padding) = &function.padding else { continue };
            let name =
                header.attributes.request(Request::PaddingSection).map_or("__patchable_function_entries", |name| name);
            let (code, group) = (self.functions[id], self.group_of(&module.symbols[header.symbol]));
            let section = self.image.new_section(name, Contents::Data.kind(), group);
            self.image.sections[section].follows = Some(code.section);
            let start = match padding.prefix.len() as i64 {
                0 => i64::from(padding.offset),
                before => -before - self.lead(id) as i64,
            };
            let field = self.image.append(section, &[], 8, 8)?;
            self.image.add_fixup(field, FixupKind::Absolute(8), code.by_section(start));
        }
        Ok(())
    }

    /// The linker keeps one of the objects' copies.
    pub fn place_thunk(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        let wanted = functions.iter().find_map(|function| function.thunk);
        let Some((id, make)) = wanted.filter(|&(id, _)| !module.symbols[id].is_defined()) else { return Ok(()) };
        let (symbol, thunk) = (&module.symbols[id], make());
        let group = self.image.groups.push(Group { signature: EntryId::NONE, selection: ComdatSelection::Any });
        let name = self.rules.own_section_name(Contents::Code, symbol);
        let section = self.image.new_section(name, Contents::Code.kind(), Some(group));
        let place = self.image.append_bytes(section, &thunk.code, thunk.alignment.into())?;
        let entry = self.image.entries.push(Entry {
            binding: Binding::Weak,
            kind: EntryKind::Function,
            visibility: Visibility::Hidden,
            size: thunk.code.len() as u64,
            ..Entry::local(&*symbol.name, Location::At(place))
        });
        (self.image.groups[group].signature, self.symbols[id].entry) = (entry, entry);
        self.thunk = Some((place, thunk));
        Ok(())
    }
}
