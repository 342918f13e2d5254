//! Functions, variables and aliases. They are declared and defined in the order in which the text would have them.

use rustc_hash::FxHashMap;

use super::constants::{BLOCK_ADDRESS, Constant, Form, Pool};
use super::data::Evaluator;
use super::metadata::{BodyId, Roots, Table};
use super::outline::{ALIAS, FUNCTION, INDIRECT_FUNCTION, Item, Outline, VARIABLE, block};
use super::stream::{Entry, Record, malformed, unknown};
use super::types::METADATA_PARAMETER;
use super::{Body, Budget, Source};
use crate::error::{Error, Result};
use crate::input::construct::{
    self, Attachment, Directive, Intrinsic, MAX_DATA_BYTES, Presence, Tuples, WrittenFunction, WrittenVariable,
    printable, refusal,
};
use crate::ir::debug::NodeId;
use crate::ir::{
    Comdat, ComdatId, ConventionNumber, Data, Definition, DllStorage, FunctionHeader, Module, Signature, Symbol,
    SymbolId, ThreadLocalModel, Type, Types, Variable, Visibility,
};

const TEXT_ORDER: [u64; 4] = [VARIABLE, ALIAS, INDIRECT_FUNCTION, FUNCTION];
/// The first operand of every `!func_sanitize`.
const SANITIZER_SIGNATURE: u64 = 0xc105_cafe;

/// The fields that several kinds of global value have, as bitcode numbers them. One that a kind lacks is zero.
#[derive(Default)]
struct Properties {
    linkage: u64,
    visibility: u64,
    thread_local: u64,
    unnamed_address: u64,
    dso_local: u64,
    storage: u64,
    alignment: u64,
    section: u64,
    comdat: u64,
    address_space: u64,
    partition_length: u64,
}

/// The logarithm plus one, or 0 for none.
#[inline(always)]
pub fn alignment(field: u64) -> Result<Option<u64>> {
    match field {
        0 => Ok(None),
        1..=33 => Ok(Some(1 << (field - 1))),
        _ => construct::checked_alignment(0).map(Some),
    }
}

fn linkage_keyword(code: u64) -> Option<&'static [u8]> {
    Some(match code {
        0 => b"external",
        2 => b"appending",
        3 => b"internal",
        7 => b"extern_weak",
        8 => b"common",
        9 => b"private",
        12 => b"available_externally",
        1 | 16 => b"weak",
        10 | 17 => b"weak_odr",
        4 | 18 => b"linkonce",
        11 | 19 => b"linkonce_odr",
        _ => return None,
    })
}

impl Properties {
    fn apply(&self, symbol: &mut Symbol, is_defined: bool, outline: &Outline, budget: &mut Budget) -> Result<Presence> {
        use ThreadLocalModel::*;
        let position = symbol.position;
        let keyword = linkage_keyword(self.linkage).ok_or_else(|| unknown(position, "the linkage", self.linkage))?;
        let presence = match construct::set_linkage(symbol, keyword)? {
            _ if is_defined && keyword == b"external" => Presence::Unstated,
            presence => presence.unwrap_or(Presence::Unstated),
        };
        let visibility = [Visibility::Default, Visibility::Hidden, Visibility::Protected].get(self.visibility as usize);
        let visibility = *visibility.ok_or_else(|| unknown(position, "the visibility", self.visibility))?;
        // LLVM too ignores the visibility of a local symbol.
        symbol.visibility = if symbol.is_local() { Visibility::Default } else { visibility };
        let models = [None, Some(GeneralDynamic), Some(LocalDynamic), Some(InitialExec), Some(LocalExec)];
        let model = models.get(self.thread_local as usize);
        symbol.thread_local = *model.ok_or_else(|| unknown(position, "the thread-local model", self.thread_local))?;
        (symbol.has_unnamed_address, symbol.is_dso_local) = (self.unnamed_address == 1, self.dso_local == 1);
        let storage = [DllStorage::Neither, DllStorage::Import, DllStorage::Export].get(self.storage as usize);
        symbol.dll_storage = *storage.ok_or_else(|| unknown(position, "the DLL storage", self.storage))?;
        symbol.alignment = alignment(self.alignment)?.unwrap_or(0);
        if let Some(index) = self.section.checked_sub(1) {
            let name = outline
                .sections
                .get(index as usize)
                .ok_or_else(|| malformed(position, "its section is not defined"))?;
            budget.spend(name.len())?;
            construct::set_section(symbol, name)?;
        }
        if self.comdat > outline.comdats.len() as u64 {
            return Err(malformed(position, "its comdat is not defined"));
        }
        symbol.comdat = self.comdat.checked_sub(1).map(|index| ComdatId(index as u32));
        construct::segment(self.address_space)?;
        if self.partition_length != 0 {
            return Err(refusal(b"partition"));
        }
        construct::settle_visibility(symbol, presence).map(|()| presence)
    }
}

/// The items of one kind, each with the number of its value.
fn items_of<'t>(outline: &Outline<'t>, code: u64) -> impl Iterator<Item = (usize, Item<'t>)> {
    outline.items.iter().copied().enumerate().filter(move |(_, item)| item.code == code)
}

impl<'t> Source<'t> {
    /// Gives each global value its symbol and its place among the constants.
    pub(super) fn declare_globals(&mut self, module: &mut Module, outline: &Outline<'t>) -> Result<()> {
        let mut budget = Budget::for_module(self.stream.bytes.len());
        self.globals.extend(outline.items.iter().map(|item| (item.position, item.name)));
        self.constants.list.resize(outline.items.len(), Constant { ty: Type::POINTER, form: Form::Directive });
        for (&item, number) in outline.items.iter().zip(0..).filter(|_| self.types.has_segments()) {
            let [ty, space] = outline.fields(item);
            if item.code == FUNCTION {
                self.function_types.insert(number, ty);
            } else if let Ok(Some(segment)) = construct::segment(if item.code == VARIABLE { space >> 2 } else { space })
            {
                self.constants.segments.insert(number.into(), segment);
            }
        }
        let mut unnamed: u32 = 0;
        for (number, Item { code, position, name, .. }) in
            TEXT_ORDER.into_iter().flat_map(|code| items_of(outline, code))
        {
            budget.spend(name.len())?;
            if name.contains(&0) {
                return Err(Error::at(position, "a name cannot hold a zero byte"));
            }
            self.constants.list[number].form = match name {
                _ if name.starts_with(b"llvm.") && code == FUNCTION => {
                    self.intrinsics.push(Intrinsic::find(&self.context.target, name));
                    Form::Intrinsic(self.intrinsics.len() as u32 - 1)
                }
                _ if name.starts_with(b"llvm.") => Form::Directive,
                _ => {
                    unnamed += u32::from(name.is_empty());
                    let name = if name.is_empty() {
                        construct::numbered_name(unnamed - 1)
                    } else {
                        construct::object_name(name)
                    };
                    let symbol = Symbol { name, is_function: code == FUNCTION, position, ..Symbol::default() };
                    Form::Symbol(module.symbols.declared.push(symbol))
                }
            };
        }
        for &item in &outline.comdats {
            let kinds: [&[u8]; 5] = [b"any", b"exactmatch", b"largest", b"nodeduplicate", b"samesize"];
            let [kind] = outline.fields(item);
            let kind = kinds
                .get((kind as usize).wrapping_sub(1))
                .ok_or_else(|| unknown(item.position, "the kind of comdat", kind))?;
            budget.spend(item.name.len())?;
            module.comdats.push(Comdat {
                name: construct::object_name(item.name),
                selection: construct::comdat_selection(kind)?,
            });
        }
        Ok(())
    }

    fn symbol(&self, number: u64) -> Option<SymbolId> {
        if let Form::Symbol(symbol) = self.constants.get(number)?.form { Some(symbol) } else { None }
    }

    fn evaluator<'a>(&'a self, types: &'a Types, budget: &'a mut Budget) -> Evaluator<'a> {
        Evaluator { source: self, types, pool: Pool::of_module(&self.constants), budget }
    }

    pub(super) fn read_globals(&mut self, module: &mut Module, outline: &Outline<'t>) -> Result<()> {
        let mut by_name: FxHashMap<&[u8], u64> = FxHashMap::default();
        by_name.reserve(outline.items.len());
        for (number, item) in (0..).zip(&outline.items).filter(|(_, item)| !item.name.is_empty()) {
            if by_name.insert(item.name, number).is_some() {
                return Err(Error::at(item.position, "this name is defined twice"));
            }
        }
        let budget = &mut Budget::for_module(self.stream.bytes.len());
        self.read_functions(module, outline, budget)?;
        self.find_labels(module)?;
        let mut room = MAX_DATA_BYTES + self.stream.bytes.len() as u64;
        for (number, item) in TEXT_ORDER[..3].iter().flat_map(|&code| items_of(outline, code)) {
            let outcome = match (self.symbol(number as u64), item.code) {
                (Some(symbol), VARIABLE) => self
                    .read_variable(module, outline, item, symbol, budget)
                    .and_then(|written| construct::add_variable(module, written, &mut room)),
                (Some(symbol), _) => self.read_alias(module, outline, item, symbol, budget),
                (None, _) => self.read_directive(module, outline, item, budget),
            };
            outcome.map_err(|error| error.or_at(item.position))?;
        }
        outline.roots.attachments.iter().try_for_each(|record| self.attach_to_global(module, record))?;
        construct::finish_symbols(module)?;
        construct::apply_module_assembly(module, &outline.assembly, |name| self.symbol(*by_name.get(name)?))
    }

    fn read_functions(&mut self, module: &mut Module, outline: &Outline, budget: &mut Budget) -> Result<()> {
        // A prefix is needed before any body is read, and finding it takes a walk through each.
        let is_signature = |constant: &Constant| matches!(constant.form, Form::Number(SANITIZER_SIGNATURE));
        let may_be_sanitized = self.constants.list.iter().any(is_signature);
        let mut next_body = BodyId(0);
        for (number, item) in items_of(outline, FUNCTION) {
            let body =
                self.blocks.get(next_body.index()).is_some_and(|block| block.1 as usize == number).then_some(next_body);
            next_body.0 += u32::from(body.is_some());
            let Some(symbol) = self.symbol(number as u64) else {
                body.map_or(Ok(()), |_| {
                    Err(Error::at(item.position, "names that begin with `llvm.` cannot be defined"))
                })?;
                continue;
            };
            let mut written = self
                .read_function(module, outline, item, symbol, budget)
                .map_err(|error| error.or_at(item.position))?;
            if let Some(body) = body.filter(|_| may_be_sanitized || module.symbols[symbol].section.is_some()) {
                self.attach_to_definition(module, (symbol, body), &mut written.header)?;
            }
            if let Some((_, id)) = construct::add_function(module, &mut self.context, symbol, written)?.zip(body) {
                self.bodies.push(Body { id, labels: Vec::new(), subprogram: NodeId::NONE });
            }
        }
        Ok(())
    }

    fn read_function(
        &self,
        module: &mut Module,
        outline: &Outline,
        item: Item,
        id: SymbolId,
        budget: &mut Budget,
    ) -> Result<WrittenFunction> {
        #[rustfmt::skip]
        let [
            ty, convention, is_declaration, linkage, attributes, alignment, section, visibility, _collector,
            unnamed_address, prologue, storage, comdat, prefix, personality, dso_local, address_space, _,
            partition_length,
        ] = outline.fields(item);
        #[rustfmt::skip]
        let properties = Properties {
            linkage, visibility, thread_local: 0, unnamed_address, dso_local, storage, alignment, section, comdat, address_space,
            partition_length,
        };
        let has_body = is_declaration == 0;
        let presence = properties.apply(&mut module.symbols.declared[id], has_body, outline, budget)?;

        let (ty, attributes) = (self.types.function(ty)?, self.attributes.get(attributes)?);
        budget.spend(ty.parameters.len())?;
        let mut places = attributes.places();
        let result = places.take(ty.result).0;
        let parameters =
            ty.parameters.iter().map(|&ty| places.take(if ty == METADATA_PARAMETER { Type::OPAQUE } else { ty }).0);
        let convention = ConventionNumber(convention as u32);
        let signature = Signature { convention, result, parameters: parameters.collect(), variadic: ty.variadic };
        let mut header = FunctionHeader { signature, ..FunctionHeader::default() };
        let mut evaluator = self.evaluator(&module.types, budget);
        if let Some(number) = personality.checked_sub(1) {
            header.personality = evaluator.pointer(number)?.symbol().map(|(symbol, _)| symbol);
        }
        let mut data = |number: u64| -> Result<Data> {
            let ty = evaluator.type_of(number)?;
            construct::check_function_data(&module.types, ty)?;
            evaluator.budget.spend(module.types.size(ty) as usize)?;
            evaluator.initializer(number, ty)
        };
        header.prefix = prefix.checked_sub(1).map(&mut data).transpose()?;
        header.prologue = prologue.checked_sub(1).map(&mut data).transpose()?;
        Ok(WrittenFunction { header, attributes: attributes.function.clone(), presence, has_body })
    }

    fn attach_to_definition(
        &self,
        module: &mut Module,
        (symbol, body): (SymbolId, BodyId),
        header: &mut FunctionHeader,
    ) -> Result<()> {
        let (mut block, mut record, mut table) =
            (self.stream.open(self.blocks[body].0), Record::default(), Table::default());
        loop {
            match block.next(&mut record)? {
                Entry::Block(extent) if extent.id == block::METADATA => {
                    table = Table::read(&self.stream, extent, &mut record, &mut Roots::default())?;
                }
                Entry::Block(extent) if extent.id == block::ATTACHMENTS => {
                    let (mut block, numbering) = (self.stream.open(extent), self.function_numbering(body, &table));
                    // The function's own come first, and have no instruction before their pairs.
                    let is_own = block.next_record(&mut record)? && record.fields.len() % 2 == 0;
                    for &[kind, node] in record.fields.as_chunks().0.iter().filter(|_| is_own) {
                        match (self.metadata.attachment(kind)?, numbering.id(node)?) {
                            (Attachment::SanitizerPrefix, node) => {
                                construct::add_sanitizer_prefix(header, &numbering.tuple(node)?.0)
                            }
                            (kind, node) => self.attach_to_symbol(module, symbol, kind, numbering, node)?,
                        }
                    }
                    return Ok(());
                }
                Entry::End => return Ok(()),
                _ => {}
            }
        }
    }

    /// Numbers the blocks whose addresses are taken. Any function's constants may name them.
    fn find_labels(&mut self, module: &mut Module) -> Result<()> {
        let of_module = self.constants.list.iter().filter_map(|constant| match constant.form {
            Form::Label { function, block } => Some((function, block)),
            _ => None,
        });
        let (mut taken, mut record): (Vec<(u32, u32)>, Record) = (of_module.collect(), Record::default());
        for body in self.bodies.iter() {
            let mut function = self.stream.open(self.blocks[body.id].0);
            // The count of blocks comes first, and then any constants.
            function.next(&mut record)?;
            if let Entry::Block(extent) = function.next(&mut record)?
                && extent.id == block::CONSTANTS
            {
                let mut constants = self.stream.open(extent);
                while constants.next_record(&mut record)? {
                    taken.extend((record.code == BLOCK_ADDRESS).then(|| (record.get(1) as u32, record.get(2) as u32)));
                }
            }
        }
        for (function, block) in taken {
            if let Some(symbol) = self.symbol(function.into())
                && let Definition::Function(id) = module.symbols[symbol].definition
            {
                self.labels.entry((symbol, block)).or_insert_with(|| {
                    let label = module.labels.push(id);
                    self.bodies[id].labels.push((label, block));
                    label
                });
            }
        }
        Ok(())
    }

    fn read_variable(
        &self,
        module: &mut Module,
        outline: &Outline,
        item: Item,
        id: SymbolId,
        budget: &mut Budget,
    ) -> Result<WrittenVariable> {
        const MEMORY_TAGGED: u64 = 4;
        #[rustfmt::skip]
        let [
            ty, flags, initializer, linkage, alignment, section, visibility, thread_local, unnamed_address,
            is_set_outside, storage, comdat, attributes, dso_local, _, partition_length, sanitizers, code_model,
        ] = outline.fields(item);
        #[rustfmt::skip]
        let properties = Properties {
            linkage, visibility, thread_local, unnamed_address, dso_local, storage, alignment, section, comdat,
            address_space: flags >> 2, partition_length,
        };
        let symbol = &mut module.symbols.declared[id];
        let presence = properties.apply(symbol, initializer != 0, outline, budget)?;
        if sanitizers & MEMORY_TAGGED != 0 {
            return Err(refusal(b"sanitize_memtag"));
        }
        if let Some(index) = code_model.checked_sub(1) {
            let models: [&[u8]; 5] = [b"tiny", b"small", b"kernel", b"medium", b"large"];
            construct::set_code_model(
                symbol,
                models.get(index as usize).ok_or_else(|| unknown(item.position, "the code model", code_model))?,
            )?;
        }
        let ty = if presence == Presence::Declared { self.types.any(ty)? } else { self.types.sized(ty)? };
        let mut variable = Variable { symbol: id, is_constant: flags & 1 != 0, ..Variable::default() };
        if presence != Presence::Declared {
            variable.data = self.evaluator(&module.types, budget).initializer(initializer.wrapping_sub(1), ty)?;
        }
        let attributes = self.attributes.get(attributes)?.function.clone();
        Ok(WrittenVariable { variable, ty, attributes, presence, is_set_outside: is_set_outside != 0 })
    }

    fn read_alias(
        &self,
        module: &mut Module,
        outline: &Outline,
        item: Item,
        id: SymbolId,
        budget: &mut Budget,
    ) -> Result<()> {
        let [ty, address_space, target, linkage, visibility, rest @ ..]: [u64; 11] = outline.fields(item);
        let common = Properties { linkage, visibility, address_space, ..Properties::default() };
        let properties = match (item.code, rest) {
            (ALIAS, [storage, thread_local, unnamed_address, dso_local, _, partition_length]) => {
                Properties { storage, thread_local, unnamed_address, dso_local, partition_length, ..common }
            }
            (_, [dso_local, _, partition_length, ..]) => Properties { dso_local, partition_length, ..common },
        };
        let symbol = &mut module.symbols.declared[id];
        properties.apply(symbol, true, outline, budget)?;
        let size = module.types.size(self.types.any(ty)?);
        construct::define_alias(
            symbol,
            self.evaluator(&module.types, budget).pointer(target)?,
            (item.code == ALIAS).then_some(size),
        )
    }

    fn read_directive(&self, module: &mut Module, outline: &Outline, item: Item, budget: &mut Budget) -> Result<()> {
        let Some(directive) = Directive::named(item.name)? else { return Ok(()) };
        let [ty, _, initializer] = outline.fields(item);
        if item.code != VARIABLE || initializer == 0 {
            return Err(Error::new(format!("`@{}` must be a variable with an initializer", printable(item.name))));
        }
        let ty = self.types.sized(ty)?;
        let data = self.evaluator(&module.types, budget).initializer(initializer - 1, ty)?;
        directive.apply(module, ty, &data)
    }

    fn attach_to_symbol(
        &self,
        module: &mut Module,
        symbol: SymbolId,
        kind: Attachment,
        numbering: super::metadata::Numbering,
        node: NodeId,
    ) -> Result<()> {
        construct::attach_to_symbol(&mut module.symbols.declared[symbol], kind, || {
            let Some(number) = numbering.first_value(node)? else { return Ok(None) };
            let budget = &mut Budget::for_function(0);
            Ok(self.evaluator(&module.types, budget).pointer(number)?.symbol().map(|(symbol, _)| symbol))
        })
    }

    fn attach_to_global(&mut self, module: &mut Module, record: &Record) -> Result<()> {
        let Some(symbol) = self.symbol(record.first::<1>()?[0]) else { return Ok(()) };
        for &[kind, node] in record.fields[1..].as_chunks().0 {
            let kind = self.metadata.attachment(kind).map_err(|error| error.or_at(module.symbols[symbol].position))?;
            let node = self.module_numbering().id(node)?;
            match (kind, module.symbols[symbol].definition) {
                (Attachment::Debug, Definition::Variable(id)) => module.variables[id].debug.push(node),
                (Attachment::Debug, Definition::Function(id)) => self.bodies[id].subprogram = node,
                _ => self.attach_to_symbol(module, symbol, kind, self.module_numbering(), node)?,
            }
        }
        Ok(())
    }
}
