//! Adds `.eh_frame`, the exception tables, and the pointers through which they reach other modules.

use gimli::write::{Address, RelocationTarget};
use object::elf;
use objwright_core::compiled::CompiledFunction;
use objwright_core::error::{Error, Result};
use objwright_core::ir::{FunctionHeader, SymbolId};
use objwright_core::options::Architecture;
use objwright_dwarf::{EXCEPTION_TABLE_ALIGNMENT, Handlers, SectionData, UnwindTable, exception_table};
use rustc_hash::FxHashMap;

use super::model::{Entry, EntryId, Group, Location, Place, SectionId, SectionKind, Target};
use super::relocation_types;
use super::sections::Contents;
use super::writer::Writer;

/// The word that holds each symbol's address.
type Pointers = FxHashMap<SymbolId, Address>;

/// A place as gimli names it. Even numbers are sections, and odd ones entries of the symbol table.
pub fn address_of(place: Place) -> Address {
    Address::Symbol { symbol: 2 * place.section.index(), addend: place.offset as i64 }
}

pub fn address_of_entry(entry: EntryId) -> Address {
    Address::Symbol { symbol: 2 * entry.index() + 1, addend: 0 }
}

fn unwritable(error: gimli::write::Error) -> Error {
    Error::new(format!("cannot write the unwind tables: {error}"))
}

impl Writer<'_> {
    pub fn write_unwind_tables(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        if functions.is_empty() {
            return Ok(());
        }
        let (mut table, mut pointers) = (UnwindTable::new(module.architecture), Pointers::default());
        for ((id, header), function) in module.functions.entries().zip(functions) {
            let lead = header.prologue.as_ref().map_or(0, |data| data.size);
            let start = Place { offset: self.functions[id].offset - lead, ..self.functions[id] };
            let handlers = match header.personality.filter(|_| !function.call_sites.is_empty()) {
                Some(personality) => Some(Handlers {
                    personality: self.pointer_to(personality, true, &mut pointers)?,
                    exception_table: self.write_exception_table(header, function, lead as u32, &mut pointers)?,
                }),
                None => None,
            };
            if !function.code.is_empty() {
                table.add(function, address_of(start), lead as u32, handlers);
            }
        }
        let ty = if module.architecture == Architecture::X86_64 { elf::SHT_X86_64_UNWIND } else { elf::SHT_PROGBITS };
        let section = self.object.new_section(".eh_frame", SectionKind::new(ty, elf::SHF_ALLOC), None);
        self.append_dwarf(section, &table.finish().map_err(unwritable)?, 8, |_| None).map(drop)
    }

    fn write_exception_table(
        &mut self,
        header: &FunctionHeader,
        function: &CompiledFunction,
        lead: u32,
        pointers: &mut Pointers,
    ) -> Result<Address> {
        let pointer = |info: &Option<SymbolId>| info.map(|id| self.pointer_to(id, false, pointers)).transpose();
        let types: Vec<Option<Address>> = function.exceptions.type_infos.iter().map(pointer).collect::<Result<_>>()?;
        let table = exception_table(function, lead, &types).map_err(unwritable)?;
        let section = self.companion_section(header, Contents::ExceptionTables);
        self.append_dwarf(section, &table, EXCEPTION_TABLE_ALIGNMENT, |_| None).map(address_of)
    }

    /// A personality's pointer is the `DW.ref` symbol that all objects share, so that linkers can merge their CIEs.
    fn pointer_to(&mut self, id: SymbolId, is_personality: bool, pointers: &mut Pointers) -> Result<Address> {
        if let Some(&known) = pointers.get(&id) {
            return Ok(known);
        }
        let symbol = &self.module.symbols[id];
        let address = if is_personality && !symbol.is_local() {
            let name = [b"DW.ref.", &*symbol.name].concat();
            let group = self.object.groups.push(Group { signature: EntryId::NONE, deduplicate: true });
            let section = self.object.new_section([b".data.", &*name].concat(), Contents::Data.kind(), Some(group));
            let location = Location::At(self.append_pointer(section, id)?);
            let other = elf::SymbolOther::default().with_visibility(elf::STV_HIDDEN);
            let entry =
                Entry { name: name.into(), binding: elf::STB_WEAK, ty: elf::STT_OBJECT, other, location, size: 8 };
            self.object.groups[group].signature = self.object.entries.push(entry);
            address_of_entry(self.object.groups[group].signature)
        } else {
            let section = self.shared_section(Contents::Relocated);
            address_of(self.append_pointer(section, id)?)
        };
        pointers.insert(id, address);
        Ok(address)
    }

    /// Appends what gimli wrote, with its relocations. Addresses in it come from [`address_of`], and `section_of`
    /// finds the debug sections that it refers to.
    pub fn append_dwarf(
        &mut self,
        section: SectionId,
        data: &SectionData,
        alignment: u64,
        section_of: impl Fn(gimli::SectionId) -> Option<SectionId>,
    ) -> Result<Place> {
        let start = self.object.append_bytes(section, data.bytes.slice(), alignment)?;
        for relocation in &data.relocations {
            let target = match relocation.target {
                RelocationTarget::Symbol(number) if number % 2 == 0 => Target::Section(SectionId::new(number / 2)),
                RelocationTarget::Symbol(number) => Target::Entry(EntryId::new(number / 2)),
                RelocationTarget::Section(id) => Target::Section(
                    section_of(id).ok_or_else(|| Error::new(format!("the object has no section {}", id.name())))?,
                ),
            };
            let ty = relocation_types::of_data(self.module.architecture, relocation.size, relocation.eh_pe.is_some())?;
            self.object.relocate(start.plus(relocation.offset as u64), ty, target, relocation.addend);
        }
        Ok(start)
    }
}
