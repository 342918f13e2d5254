//! Writes every address in code and data: as plain bytes where the distance is known, else as a fixup.

use super::significance::is_call;
use super::{Contents, ImageBuilder, Indirection};
use crate::error::{Error, Result};
use crate::image::{
    Binding, CompiledFunction, Entry, EntryId, EntryKind, FixupKind, FixupTarget, Group, Location, Place, PoolConstant,
    RelocationTarget, SectionFlags, SectionId,
};
use crate::ir::{
    ComdatSelection, Data, DataRelocation, FunctionId, Initializer, Linkage, Referent, SymbolId, Visibility,
};
use crate::options::{CodeModel, RelocationModel};

impl ImageBuilder<'_> {
    pub fn write_references(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        for ((id, header), function) in module.functions.entries().zip(functions) {
            if !self.symbols[header.symbol].is_unused {
                self.write_function_references(id, function).map_err(self.blame(header.symbol))?;
            }
        }
        for (id, variable) in module.variables.entries() {
            if let Some(place) = self.initializers[id] {
                self.write_data_references(&variable.data, place).map_err(self.blame(variable.symbol))?;
            }
        }
        Ok(())
    }

    fn write_function_references(&mut self, id: FunctionId, function: &CompiledFunction) -> Result<()> {
        let (header, code) = (&self.module.functions[id], self.functions[id]);
        let mut start = code.offset;
        for data in [&header.prologue, &header.prefix].into_iter().flatten() {
            start -= data.size;
            self.write_data_references(data, Place { offset: start, ..code })?;
        }
        let model = self.options.code_model.unwrap_or(self.module.flags.code_model);
        let (constants, tables) = match model {
            CodeModel::Large => self.write_pools_among_code(id, function)?,
            _ => (Vec::new(), self.write_jump_tables(id, function, None)?),
        };
        for relocation in &function.relocations {
            let (field, addend) = (code.plus(relocation.offset.into()), i64::from(relocation.addend));

            if let (FixupKind::X86Got | FixupKind::X86RexGot, RelocationTarget::Symbol(symbol)) =
                (relocation.kind, relocation.target)
                && let Some(pointer) = self.pointer_entry(symbol)?
            {
                self.image.add_fixup(field, FixupKind::X86Relative, (FixupTarget::Entry(pointer), addend));
                continue;
            }
            let place = match relocation.target {
                RelocationTarget::Symbol(symbol) => self.fixed_place(symbol).filter(|_| relocation.kind.is_direct()),
                RelocationTarget::Label(label) => Some(self.labels[label]),
                RelocationTarget::JumpTable(table) => Some(tables[table as usize]),
                RelocationTarget::Constant(index) => constants.get(index as usize).copied(),
            };
            if place.is_some_and(|place| self.resolve(field, relocation.kind, place.plus(addend as u64))) {
                let significant = self.image.significant.as_mut().filter(|_| !is_call(relocation.kind));
                significant.into_iter().for_each(|list| list.push(FixupTarget::Section(field.section)));
                continue;
            }
            let target = match (relocation.target, place) {
                (RelocationTarget::Constant(index), None) => {
                    (FixupTarget::Entry(self.pool_constant(function.constants[index as usize])?), addend)
                }
                (RelocationTarget::Symbol(symbol), _) => self.symbol_target(symbol, place, addend),
                (_, place) => place.unwrap_or(code).by_section(addend),
            };
            self.image.add_fixup(field, relocation.kind, target);
        }
        Ok(())
    }

    /// Names the word that holds a symbol's address, unless the linker makes that word.
    pub fn pointer_entry(&mut self, id: SymbolId) -> Result<Option<EntryId>> {
        if self.symbols[id].pointer == EntryId::NONE {
            self.symbols[id].pointer = match self.rules.indirection(&self.module.symbols[id]) {
                Indirection::Table => return Ok(None),
                Indirection::Imported { name } => self
                    .image
                    .entries
                    .push(Entry { binding: Binding::Global, ..Entry::local(name, Location::Undefined) }),
                Indirection::Shared { name, section } => self.shared_pointer(id, name, section, Contents::Relocated)?,
            };
        }
        Ok(Some(self.symbols[id].pointer))
    }

    /// Defines a word that holds a symbol's address, and of which a linker keeps one copy.
    pub fn shared_pointer(
        &mut self,
        id: SymbolId,
        name: Vec<u8>,
        section: Vec<u8>,
        contents: Contents,
    ) -> Result<EntryId> {
        let group = self.image.groups.push(Group { signature: EntryId::NONE, selection: ComdatSelection::Any });
        let section = self.image.new_section(section, self.rules.section_kind(contents), Some(group));
        let location = Location::At(self.append_pointer(section, id)?);
        let entry = Entry {
            binding: Binding::Weak,
            kind: EntryKind::Variable,
            visibility: Visibility::Hidden,
            size: 8,
            ..Entry::local(name, location)
        };
        self.image.groups[group].signature = self.image.entries.push(entry);
        Ok(self.image.groups[group].signature)
    }

    /// The places of a function's constants and jump tables, in its own section, which it reaches wherever that lies.
    fn write_pools_among_code(
        &mut self,
        id: FunctionId,
        function: &CompiledFunction,
    ) -> Result<(Vec<Place>, Vec<Place>)> {
        let section = self.functions[id].section;
        if !function.constants.is_empty() || !function.jump_tables.is_empty() {
            let end = Place { section, offset: self.image.sections[section].size };
            self.mark_for_disassemblers(EntryKind::DataStart, end);
        }
        let write = |it: &PoolConstant| self.image.append_bytes(section, &it.bytes(), it.size.into());
        let constants = function.constants.iter().map(write).collect::<Result<Vec<Place>>>()?;
        Ok((constants, self.write_jump_tables(id, function, Some(section))?))
    }

    fn write_jump_tables(
        &mut self,
        id: FunctionId,
        function: &CompiledFunction,
        section: Option<SectionId>,
    ) -> Result<Vec<Place>> {
        if function.jump_tables.is_empty() {
            return Ok(Vec::new());
        }
        let section = section.unwrap_or_else(|| self.companion_section(&self.module.functions[id], Contents::ReadOnly));

        let write = |entries: &Vec<u32>| {
            let table = self.image.append(section, &[], 4 * entries.len() as u64, 4)?;
            for (&entry, distance) in entries.iter().zip((0..).step_by(4)) {
                let target = self.functions[id].by_section(i64::from(entry) + distance);
                self.image.add_fixup(table.plus(distance as u64), FixupKind::Relative(4), target);
            }
            Ok(table)
        };
        function.jump_tables.iter().map(write).collect()
    }

    fn pool_constant(&mut self, constant: PoolConstant) -> Result<EntryId> {
        if let Some(&known) = self.constants.get(&constant) {
            return Ok(known);
        }
        let section = self.shared_section(Contents::Constants { size: constant.size });
        let bytes = &constant.bytes();
        let place = self.image.append_bytes(section, bytes, constant.size.into())?;
        let entry = self.temporary_entry(place);
        self.constants.insert(constant, entry);
        Ok(entry)
    }

    /// Where the symbol lies, if no linker may bind a reference to it elsewhere.
    fn fixed_place(&self, id: SymbolId) -> Option<Place> {
        let place = self.symbols[id].place?;
        let symbol = &self.module.symbols[id];
        // In a shared library the linker would refuse a direct reference to an exported symbol.
        let bypasses_export = symbol.is_dso_local
            && (symbol.linkage, symbol.visibility, symbol.comdat) == (Linkage::External, Visibility::Default, None)
            && self.options.relocation_model == RelocationModel::Pic
            && !self.module.flags.executable;
        ((symbol.is_local() || bypasses_export) && !self.is_indirect(id)).then_some(place)
    }

    /// Writes the distance to `target` into an instruction, if the linker cannot change it.
    fn resolve(&mut self, field: Place, kind: FixupKind, target: Place) -> bool {
        field.section == target.section
            && kind.is_distance()
            && kind.apply(self.image.bytes_mut(field, kind.size()), field.offset, target.offset).is_some()
    }

    /// What a relocation names to reach a symbol: its section if it is `fixed` there and not internal, else its entry.
    fn symbol_target(&mut self, id: SymbolId, fixed: Option<Place>, addend: i64) -> (FixupTarget, i64) {
        let symbol = &self.module.symbols[id];
        match fixed.filter(|_| symbol.linkage != Linkage::Internal) {
            // A linker finds a merged entry by section offset plus addend, which must not stray into another.
            Some(place) if addend == 0 || !self.is_merged(place) => place.by_section(addend),
            Some(place) if !symbol.is_local() => (FixupTarget::Entry(self.temporary_entry(place)), addend),
            _ => (FixupTarget::Entry(self.entry(id)), addend),
        }
    }

    pub fn is_merged(&self, place: Place) -> bool {
        self.image.sections[place.section].kind.has(SectionFlags::MERGED)
    }

    fn place_of(&self, referent: Referent) -> Option<Place> {
        match referent {
            Referent::Symbol(id) => self.symbols[id].place.filter(|_| !self.is_indirect(id)),
            Referent::Label(label) => Some(self.labels[label]),
        }
    }

    fn write_data_references(&mut self, data: &Data, start: Place) -> Result<()> {
        data.relocations.iter().try_for_each(|relocation| self.write_address(start.plus(relocation.offset), relocation))
    }

    fn write_address(&mut self, field: Place, relocation: &DataRelocation) -> Result<()> {
        let DataRelocation { size, target, relative_to, mut addend, .. } = *relocation;
        if let (Referent::Symbol(id), Some(Referent::Symbol(base)), 4) = (target, relative_to, size)
            && self.rules.image_base() == Some(&self.module.symbols[base].name)
        {
            let target = self.symbol_target(id, None, addend);
            self.image.add_fixup(field, FixupKind::ImageOffset, target);
            return Ok(());
        }
        if let Some(base) = relative_to {
            let is_weak = matches!(target, Referent::Symbol(id) if self.module.symbols[id].linkage == Linkage::Weak);
            match (self.place_of(target), self.place_of(base)) {
                (Some(to), Some(from)) if to.section == from.section && !is_weak && !self.is_merged(to) => {
                    let distance = i128::from((to.offset.wrapping_sub(from.offset) as i64).wrapping_add(addend));
                    self.image.bytes_mut(field, size.into()).copy_from_slice(&distance.to_le_bytes()[..size.into()]);
                    return Ok(());
                }
                (_, Some(from)) if from.section == field.section => {
                    addend = addend.wrapping_add(field.offset.wrapping_sub(from.offset) as i64);
                }
                _ => {
                    return Err(Error::unsupported(
                        "an object cannot hold this difference of two addresses: the second must lie in the same section \
                         as the first, or as the data that holds the difference",
                    ));
                }
            }
        }
        if size < self.image.isa.least_address_size || !matches!(size, 1 | 2 | 4 | 8) {
            let bits = 8 * u32::from(size);
            return Err(Error::unsupported(format!("this target has no relocation for an address of {bits} bits")));
        }
        let mut kind = if relative_to.is_some() { FixupKind::Relative(size) } else { FixupKind::Absolute(size) };
        let target = match target {
            Referent::Label(label) => self.labels[label].by_section(addend),
            Referent::Symbol(id) => {
                let symbol = &self.module.symbols[id];
                if relative_to.is_some() && size == 4 && symbol.is_function && !symbol.is_dso_local {
                    kind = FixupKind::FunctionDistance;
                }
                let fixed = self.fixed_place(id).filter(|_| symbol.is_local() || relative_to.is_some());
                self.symbol_target(id, fixed, addend)
            }
        };
        self.image.add_fixup(field, kind, target);
        Ok(())
    }

    /// Appends a word that holds the symbol's address.
    pub fn append_pointer(&mut self, section: SectionId, symbol: SymbolId) -> Result<Place> {
        let place = self.image.append(section, &[], 8, 8)?;
        let target = Referent::Symbol(symbol);
        self.write_address(place, &DataRelocation { offset: 0, size: 8, target, relative_to: None, addend: 0 })?;
        Ok(place)
    }

    pub fn write_initializers(&mut self) -> Result<()> {
        let module = self.module;
        let is_reversed = self.rules.reverses_initializers();
        let in_order = |list: &[Initializer]| -> Vec<Initializer> {
            if is_reversed { list.iter().rev().copied().collect() } else { list.to_vec() }
        };
        for it in &in_order(&module.constructors) {
            self.write_initializer(it, Contents::Constructors { priority: it.priority })?;
        }
        for it in &in_order(&module.destructors) {
            self.write_initializer(it, Contents::Destructors { priority: it.priority })?;
        }
        Ok(())
    }

    fn write_initializer(&mut self, initializer: &Initializer, contents: Contents) -> Result<()> {
        let associated = initializer.associated.map(|id| &self.module.symbols[id]);
        // The module that defines the associated symbol runs its initializer.
        if associated.is_none_or(|symbol| symbol.is_defined()) {
            let group = associated.and_then(|symbol| self.group_of(symbol));
            let section = self.image.section(
                self.rules.section_name(contents).as_bytes(),
                self.rules.section_kind(contents),
                group,
            );
            self.append_pointer(section, initializer.function)?;
        }
        Ok(())
    }
}
