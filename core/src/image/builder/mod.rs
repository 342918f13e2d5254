//! Lays a module's functions and variables out in sections.
//!
//! Everything gets its place before any reference is written, so that references within a section need no
//! relocation. Whatever adds further sections does so after [`ImageBuilder::add_definitions`], when `functions` and
//! `symbols` say where everything went.

mod emulated_tls;
mod hardening;
mod pointer_maps;
mod references;
mod rules;
mod runtime;
mod sections;
mod significance;
mod symbols;

pub use rules::{Indirection, ObjectRules};
pub use sections::Contents;

use super::{Entry, EntryId, EntryKind, GroupId, Image, Isa, Location, Place, Properties, SectionId, SectionRole};
use sections::is_zero;

use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::image::{CompiledFunction, PoolConstant};
use crate::ir::{
    ComdatId, Data, FunctionFlags, FunctionHeader, FunctionId, LabelId, Linkage, Module, SymbolId, Variable, VariableId,
};
use crate::options::Options;
use rustc_hash::FxHashMap;

/// Where a symbol went.
#[derive(Clone, Copy, Default)]
pub struct Placed {
    /// `None` for a symbol that is undefined or common.
    pub place: Option<Place>,
    pub size: u64,
    /// An undefined or private symbol has none until something needs it.
    pub entry: EntryId,
    /// The module defines it, and the object leaves it out.
    pub is_unused: bool,
    /// Names the word that holds its address, if that is not the linker's to make.
    pub pointer: EntryId,
    /// The group of a symbol that has a section to itself, and no comdat.
    own_group: GroupId,
}

pub struct ImageBuilder<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub image: Image<'a>,
    rules: &'static dyn ObjectRules,
    pub symbols: IdVec<SymbolId, Placed>,
    /// Where each function's `code` starts: at its symbol, unless prologue data comes first.
    pub functions: IdVec<FunctionId, Place>,
    pub labels: IdVec<LabelId, Place>,
    /// The retpoline, if any function needs it.
    pub thunk: Option<(Place, CompiledFunction)>,
    /// Where each variable's initial value lies, if the object holds it.
    initializers: IdVec<VariableId, Option<Place>>,
    groups: IdVec<ComdatId, GroupId>,
    shared_sections: Vec<(Contents, SectionId)>,
    constants: FxHashMap<PoolConstant, EntryId>,
}

impl<'a> ImageBuilder<'a> {
    pub fn new(module: &'a Module, options: &'a Options, isa: &'static Isa, rules: &'static dyn ObjectRules) -> Self {
        let mut builder = ImageBuilder {
            module,
            options,
            image: Image::new(module.target, isa),
            rules,
            symbols: IdVec::default(),
            functions: IdVec::default(),
            labels: IdVec::default(),
            thunk: None,
            initializers: IdVec::default(),
            groups: IdVec::default(),
            shared_sections: Vec::new(),
            constants: FxHashMap::default(),
        };
        builder.symbols.reset(module.symbols.count(), Placed::default());
        builder.groups.reset(module.comdats.len(), GroupId::NONE);
        builder.image.significant = options.address_significance.then(Vec::new);
        builder.image.source_filename = module.source_filename.as_deref();
        builder
    }

    pub fn leave_out(&mut self, unused: &[bool]) {
        self.symbols.iter_mut().zip(unused).for_each(|(placed, &is_unused)| placed.is_unused = is_unused);
    }

    /// Adds the module's functions, variables and initializers.
    pub fn add_definitions(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        self.place_everything(functions)?;
        self.define_symbols()?;
        self.place_thunk(functions)?;
        self.follow_associated();
        self.write_references(functions)?;
        self.write_initializers()
    }

    /// Adds what describes the code to language runtimes, to the checker and to linkers.
    pub fn finish(mut self, functions: &[CompiledFunction]) -> Result<Image<'a>> {
        self.write_runtime_sections(functions)?;
        self.write_pointer_maps(functions)?;
        self.list_patchable_entries(functions)?;
        self.write_string_lists()?;
        self.list_significant();
        let (flags, properties) = (&self.module.flags, &mut self.image.properties);
        for header in self.module.functions.iter() {
            let splits = header.attributes.flags.contains(FunctionFlags::SPLIT_STACK);
            *properties |= if splits { Properties::SOME_SPLIT_STACKS } else { Properties::SOME_WHOLE_STACKS };
        }
        properties.set(Properties::TRACKS_BRANCHES, flags.protect_branches);
        properties.set(Properties::SHADOW_STACK, flags.protect_returns);
        properties.set(Properties::BRANCH_TARGETS, flags.branch_targets);
        properties.set(Properties::SIGNED_RETURN_ADDRESSES, flags.sign_return_address);
        properties.set(Properties::GUARDED_STACK, flags.guarded_stack);
        Ok(self.image)
    }

    /// The bytes of prologue data between a function's symbol and its code.
    pub fn lead(&self, id: FunctionId) -> u64 {
        self.module.functions[id].prologue.as_ref().map_or(0, |data| data.size)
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
        for variable in module.variables.iter() {
            let place = self.place_variable(variable).map_err(self.blame(variable.symbol))?;
            self.initializers.push(place);
        }
        Ok(())
    }

    fn place_function(&mut self, header: &FunctionHeader, function: &CompiledFunction) -> Result<()> {
        if self.symbols[header.symbol].is_unused {
            self.functions.push(Place::default());
            return Ok(());
        }
        let filler = self.image.isa.filler;
        let size_of = |data: &Option<Data>| data.as_ref().map_or(0, |data| data.size);
        let patchable: &[u8] = function.padding.as_ref().map_or(&[], |padding| &padding.prefix);
        if !patchable.is_empty() && header.prefix.is_some() {
            return Err(Error::unsupported("`\"patchable-function-prefix\"` is not supported beside prefix data"));
        }
        let (prefix_size, prologue_size) =
            (size_of(&header.prefix) + patchable.len() as u64, size_of(&header.prologue));
        if !prologue_size.is_multiple_of(filler.len() as u64) {
            return Err(Error::new("prologue data must be a whole number of instructions"));
        }
        let section = self.function_section(header);
        let alignment = self.module.symbols[header.symbol].alignment.max(function.alignment.into()).max(1);
        let end = self.image.sections[section].size;
        let padding = (end + prefix_size).next_multiple_of(alignment) - prefix_size - end;
        let gap = self.image.append(section, &[], padding, 1)?;
        for (byte, offset) in self.image.bytes_mut(gap, padding as usize).iter_mut().zip(end as usize..) {
            *byte = filler[offset % filler.len()];
        }
        if let Some(prefix) = &header.prefix {
            let place = self.image.append(section, &prefix.bytes, prefix.size, 1)?;
            self.mark_for_disassemblers(EntryKind::DataStart, if end == 0 { gap } else { place });
        }
        let before = self.image.append_bytes(section, patchable, 1)?;
        let prologue: &[u8] = header.prologue.as_ref().map_or(&[], |data| &data.bytes);
        let start = self.image.append(section, prologue, prologue_size, alignment)?;
        if end == 0 || header.prefix.is_some() {
            self.mark_for_disassemblers(EntryKind::CodeStart, before);
        }
        self.functions.push(self.image.append_bytes(section, &function.code, 1)?);
        let size = prologue_size + function.code.len() as u64;
        let placed = &mut self.symbols[header.symbol];
        (placed.place, placed.size) = (Some(start), size);
        Ok(())
    }

    pub fn mark_for_disassemblers(&mut self, kind: EntryKind, place: Place) {
        if self.image.isa.has_mapping_symbols {
            let name = if kind == EntryKind::CodeStart { b"$x" } else { b"$d" };
            self.image.entries.push(Entry { kind, ..Entry::local(name, Location::At(place)) });
        }
    }

    fn place_variable(&mut self, variable: &Variable) -> Result<Option<Place>> {
        let (symbol, data) = (&self.module.symbols[variable.symbol], &variable.data);
        self.symbols[variable.symbol].size = data.size;
        if self.symbols[variable.symbol].is_unused {
            return Ok(None);
        } else if self.is_emulated(symbol) {
            return self.place_emulated(variable);
        } else if symbol.linkage == Linkage::Common && symbol.thread_local.is_none() && symbol.section.is_none() {
            return Ok(None);
        }
        let section = self.variable_section(variable);
        if symbol.section.is_some() && self.image.sections[section].kind.role == SectionRole::Zeros && !is_zero(data) {
            let (name, section) = (symbol.display_name(), self.image.sections[section].name.escape_ascii());
            return Err(Error::new(format!("`@{name}` is not zero, but section `{section}` can hold only zeros")));
        }
        let place = self.image.append(section, &data.bytes, data.size, symbol.alignment.max(variable.alignment))?;
        self.symbols[variable.symbol].place = Some(place);
        Ok(Some(place))
    }
}
