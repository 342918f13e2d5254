//! Lays a module's functions and variables out in sections.
//!
//! Everything gets its place before any reference is written, so that references within a section need no
//! relocation. Whatever adds further sections does so at the end of [`Writer::write`], where `functions` and
//! `symbols` say where everything went.

use object::elf;
use objwright_core::codegen::debug::Metadata;
use objwright_core::compiled::{CompiledFunction, PoolConstant};
use objwright_core::error::{Error, Result};
use objwright_core::id::IdVec;
use objwright_core::ir::{ComdatId, Data, FunctionHeader, FunctionId, LabelId, Linkage, Module, SymbolId, Variable};
use objwright_core::options::{Architecture, Options};
use rustc_hash::FxHashMap;

use super::model::{Entry, EntryId, GroupId, Location, Object, Place, SectionId};
use super::sections::{Contents, is_zero};

const X86_BREAKPOINT: u8 = 0xcc;
const A64_NOP: [u8; 4] = 0xd503_201f_u32.to_le_bytes();

/// Where a symbol went.
#[derive(Clone, Copy, Default)]
pub struct Placed {
    /// `None` for a symbol that is undefined or common.
    pub place: Option<Place>,
    pub size: u64,
    /// An undefined or private symbol has none until something needs it.
    pub entry: EntryId,
}

pub struct Writer<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub object: Object<'a>,
    pub symbols: IdVec<SymbolId, Placed>,
    /// Where each function's `code` starts: at its symbol, unless prologue data comes first.
    pub functions: IdVec<FunctionId, Place>,
    pub labels: IdVec<LabelId, Place>,
    pub groups: IdVec<ComdatId, GroupId>,
    pub shared_sections: Vec<(Contents, SectionId)>,
    pub constants: FxHashMap<PoolConstant, EntryId>,
}

impl<'a> Writer<'a> {
    pub fn write(
        module: &'a Module,
        functions: &[CompiledFunction],
        metadata: Option<&dyn Metadata>,
        options: &'a Options,
    ) -> Result<Object<'a>> {
        let mut writer = Writer {
            module,
            options,
            object: Object::new(module.architecture, module.source_filename.as_deref()),
            symbols: IdVec::default(),
            functions: IdVec::default(),
            labels: IdVec::default(),
            groups: IdVec::default(),
            shared_sections: Vec::new(),
            constants: FxHashMap::default(),
        };
        writer.symbols.reset(module.symbols.count(), Placed::default());
        writer.groups.reset(module.comdats.len(), GroupId::NONE);
        writer.place_everything(functions)?;
        writer.define_symbols()?;
        writer.write_references(functions)?;
        writer.write_initializers()?;
        writer.write_unwind_tables(functions)?;
        metadata.map_or(Ok(()), |metadata| writer.write_debug_information(functions, metadata))?;
        writer.write_runtime_sections(functions)?;
        writer.write_pointer_maps(functions)?;
        writer.write_notes()?;
        Ok(writer.object)
    }

    /// Gives an error the position of the symbol's definition.
    pub fn blame(&self, symbol: SymbolId) -> impl Fn(Error) -> Error + use<'a> {
        let module = self.module;
        move |error: Error| error.or_at(module.symbols[symbol].position)
    }

    fn place_everything(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        self.shared_section(Contents::Code);
        for (header, function) in module.functions.iter().zip(functions) {
            self.place_function(header, function).map_err(self.blame(header.symbol))?;
        }
        // A label that no jump reaches still needs an address.
        self.labels.extend(module.labels.iter().map(|&function| self.functions[function]));
        for (function, code) in functions.iter().zip(self.functions.iter()) {
            for &(label, offset) in &function.labels {
                self.labels[label] = code.plus(offset.into());
            }
        }
        module
            .variables
            .iter()
            .try_for_each(|variable| self.place_variable(variable).map_err(self.blame(variable.symbol)))
    }

    fn place_function(&mut self, header: &FunctionHeader, function: &CompiledFunction) -> Result<()> {
        let is_a64 = self.module.architecture == Architecture::AArch64;
        let size_of = |data: &Option<Data>| data.as_ref().map_or(0, |data| data.size);
        let (prefix_size, prologue_size) = (size_of(&header.prefix), size_of(&header.prologue));
        if is_a64 && !prologue_size.is_multiple_of(4) {
            return Err(Error::new("prologue data on AArch64 must be a whole number of instructions"));
        }
        let section = self.function_section(header);
        let alignment = self.module.symbols[header.symbol].alignment.max(function.alignment.into()).max(1);
        let end = self.object.sections[section].size;
        let padding = (end + prefix_size).next_multiple_of(alignment) - prefix_size - end;
        let gap = self.object.append(section, &[], padding, 1)?;
        for (byte, offset) in self.object.bytes_mut(gap, padding as usize).iter_mut().zip(end as usize..) {
            *byte = if is_a64 { A64_NOP[offset % 4] } else { X86_BREAKPOINT };
        }
        if let Some(prefix) = &header.prefix {
            let place = self.object.append(section, &prefix.bytes, prefix.size, 1)?;
            self.mark_for_disassemblers(b"$d", if end == 0 { gap } else { place });
        }
        let prologue: &[u8] = header.prologue.as_ref().map_or(&[], |data| &data.bytes);
        let start = self.object.append(section, prologue, prologue_size, alignment)?;
        if end == 0 || header.prefix.is_some() {
            self.mark_for_disassemblers(b"$x", start);
        }
        self.functions.push(self.object.append_bytes(section, &function.code, 1)?);
        let size = prologue_size + function.code.len() as u64;
        self.symbols[header.symbol] = Placed { place: Some(start), size, entry: EntryId::NONE };
        Ok(())
    }

    /// AArch64's mapping symbols say where code and data start.
    fn mark_for_disassemblers(&mut self, name: &'static [u8], place: Place) {
        if self.module.architecture == Architecture::AArch64 {
            self.object.entries.push(Entry::local(name, Location::At(place)));
        }
    }

    fn place_variable(&mut self, variable: &Variable) -> Result<()> {
        let (symbol, data) = (&self.module.symbols[variable.symbol], &variable.data);
        self.symbols[variable.symbol].size = data.size;
        if symbol.linkage == Linkage::Common && symbol.thread_local.is_none() && symbol.section.is_none() {
            return Ok(());
        }
        let section = self.variable_section(variable);
        if symbol.section.is_some() && self.object.sections[section].kind.ty == elf::SHT_NOBITS && !is_zero(data) {
            let (name, section) = (symbol.display_name(), self.object.sections[section].name.escape_ascii());
            return Err(Error::new(format!("`@{name}` is not zero, but section `{section}` can hold only zeros")));
        }
        self.symbols[variable.symbol].place =
            Some(self.object.append(section, &data.bytes, data.size, symbol.alignment)?);
        Ok(())
    }
}
