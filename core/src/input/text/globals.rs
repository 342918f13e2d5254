//! Function headers, variables, aliases and the variables that instruct the compiler.

use super::names::Name;
use super::outline::{Item, Outline};
use super::parser::Parser;
use super::{BodyText, Global, Source, labels};
use crate::error::{Error, Result};
use crate::input::construct::{
    self, Attachment, AttributeSet, Context, Directive, Intrinsic, MAX_DATA_BYTES, Presence, Tuples, WrittenFunction,
    WrittenVariable,
};
use crate::ir::debug::NodeId;
use crate::ir::{
    Data, DllStorage, FunctionHeader, Module, Parameter, Signature, Symbol, SymbolId, ThreadLocalModel, Type, Variable,
    Visibility,
};

pub fn read_globals(source: &mut Source, module: &mut Module, context: &mut Context, outline: &Outline) -> Result<()> {
    let items = &outline.items;
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_function) {
        let mut parser = Parser::new(source, &module.types, item.header.start);
        match (source.globals[index], &item.name) {
            (Global::Symbol(symbol), _) => {
                let (written, subprogram) = parser.function_header(item, &mut module.symbols.declared[symbol])?;
                if let Some((_, braces)) = construct::add_function(module, context, symbol, written)?.zip(item.body) {
                    source.bodies.push(BodyText { parameters: item.name_span.end, braces, subprogram });
                }
            }
            (_, Name::Text(name)) if item.body.is_none() => {
                parser.function_header(item, &mut Symbol::default())?;
                source.globals[index] = Global::Intrinsic(Intrinsic::find(&context.target, name));
            }
            _ => return Err(Error::at(item.name_span.start, "names that begin with `llvm.` cannot be defined")),
        }
    }
    labels::find_labels(source, module, &outline.label_users)?;
    let mut room = MAX_DATA_BYTES + source.text.len() as u64;
    for (item, &global) in items.iter().zip(&source.globals).filter(|(item, _)| !item.is_function) {
        match global {
            Global::Symbol(symbol) => read_variable(source, module, item, symbol, &mut room)?,
            _ => read_directive(source, module, item).map_err(|error| error.or_at(item.name_span.start))?,
        }
    }
    construct::finish_symbols(module)
}

fn read_variable(source: &Source, module: &mut Module, item: &Item, id: SymbolId, room: &mut u64) -> Result<()> {
    let symbol = &mut module.symbols.declared[id];
    let mut parser = Parser::new(source, &module.types, item.header.start);
    let presence = parser.linkage_and_visibility(symbol)?;
    if parser.is_at_word("alias") || parser.is_at_word("ifunc") {
        return parser.alias(item, symbol);
    }
    let is_set_outside = parser.eat_word("externally_initialized");
    let is_constant = parser.eat_word("constant");
    if !is_constant && !parser.eat_word("global") {
        return Err(parser.expected("`global`, `constant`, `alias` or `ifunc`"));
    }
    let ty = if presence == Presence::Declared { parser.any_type()? } else { parser.sized_type()? };
    let mut variable = Variable { symbol: id, is_constant, ..Variable::default() };
    if presence != Presence::Declared {
        variable.data = parser.initializer(ty)?;
    }
    let mut set = AttributeSet::default();
    while parser.position() < item.header.end {
        if !parser.eat(b',') {
            if !parser.attribute_or_group(&mut set)? {
                break;
            }
        } else if parser.peek() == b'!' {
            let (kind, node) = (parser.attachment_kind()?, parser.node()?);
            variable.debug.extend((kind == Attachment::Debug).then_some(node));
            construct::attach_to_symbol(symbol, kind, || source.symbol_in(node))?;
        } else if !parser.placement(item, symbol)? {
            return Err(parser.expected("a property such as `align` or `section`"));
        }
    }
    parser.finish(item.header)?;
    construct::add_variable(module, WrittenVariable { variable, ty, attributes: set, presence, is_set_outside }, room)
}

/// Reads `llvm.used`, `llvm.global_ctors` and their kin.
fn read_directive(source: &Source, module: &mut Module, item: &Item) -> Result<()> {
    let Name::Text(name) = &item.name else { return Ok(()) };
    let Some(directive) = Directive::named(name)? else { return Ok(()) };
    let mut parser = Parser::new(source, &module.types, item.header.start);
    parser.expect_word("appending")?;
    parser.linkage_and_visibility(&mut Symbol::default())?;
    if !parser.eat_word("constant") {
        parser.expect_word("global")?;
    }
    let ty = parser.sized_type()?;
    let data = parser.initializer(ty)?;
    directive.apply(module, ty, &data)
}

impl Parser<'_> {
    fn linkage_and_visibility(&mut self, symbol: &mut Symbol) -> Result<Presence> {
        let mut presence = Presence::Unstated;
        loop {
            let position = self.position();
            match self.word() {
                b"dso_local" => symbol.is_dso_local = true,
                b"hidden" => symbol.visibility = Visibility::Hidden,
                b"protected" => symbol.visibility = Visibility::Protected,
                b"unnamed_addr" => symbol.has_unnamed_address = true,
                b"thread_local" if !symbol.is_function => symbol.thread_local = Some(self.thread_local_model()?),
                b"dllimport" => symbol.dll_storage = DllStorage::Import,
                b"dllexport" => symbol.dll_storage = DllStorage::Export,
                b"default" | b"dso_preemptable" | b"local_unnamed_addr" => {}
                word => match construct::set_linkage(symbol, word).map_err(|error| error.or_at(position))? {
                    Some(stated) => presence = stated,
                    None => {
                        self.at = position as usize;
                        if !self.is_at_word("addrspace") {
                            break;
                        }
                        self.segment()?;
                    }
                },
            }
        }
        construct::settle_visibility(symbol, presence).map(|()| presence)
    }

    fn thread_local_model(&mut self) -> Result<ThreadLocalModel> {
        if !self.eat(b'(') {
            return Ok(ThreadLocalModel::GeneralDynamic);
        }
        let model = match self.peek_word() {
            b"localdynamic" => ThreadLocalModel::LocalDynamic,
            b"initialexec" => ThreadLocalModel::InitialExec,
            b"localexec" => ThreadLocalModel::LocalExec,
            _ => return Err(self.expected("`localdynamic`, `initialexec` or `localexec`")),
        };
        self.word();
        self.expect(b')').map(|()| model)
    }

    /// Reads one property that functions and variables both have, if one is here.
    fn placement(&mut self, item: &Item, symbol: &mut Symbol) -> Result<bool> {
        let position = self.position();
        match self.word() {
            b"align" => symbol.alignment = self.alignment()?,
            b"section" => construct::set_section(symbol, &self.string()?).map_err(|error| error.or_at(position))?,
            b"comdat" => {
                let mut name = None;
                if self.eat(b'(') {
                    name = Some(self.name()?);
                    self.expect(b')')?;
                }
                let index = self.source.comdat_names.get(name.as_ref().unwrap_or(&item.name));
                let index = index.ok_or_else(|| Error::at(position, "this comdat is not defined"))?;
                symbol.comdat = Some(crate::ir::ComdatId::new(index));
            }
            b"code_model" => {
                construct::set_code_model(symbol, &self.string()?).map_err(|error| error.or_at(position))?
            }
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => {}
            b"gc" => construct::check_collector(&self.string()?).map_err(|error| error.or_at(position))?,
            b"partition" | b"sanitize_memtag" => return Err(self.unsupported(position)),
            _ => {
                self.at = position as usize;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Also returns the function's `!dbg` attachment.
    fn function_header(&mut self, item: &Item, symbol: &mut Symbol) -> Result<(WrittenFunction, NodeId)> {
        let (mut header, mut set, mut subprogram) = (FunctionHeader::default(), AttributeSet::default(), NodeId::NONE);
        while self.peek() == b'!' {
            self.function_attachment(symbol, &mut header, &mut subprogram)?;
        }
        let presence = self.linkage_and_visibility(symbol)?;
        header.signature = self.signature(item)?;
        while self.position() < item.header.end {
            if self.peek() == b'!' {
                self.function_attachment(symbol, &mut header, &mut subprogram)?;
            } else if self.eat_word("unnamed_addr") {
                symbol.has_unnamed_address = true;
            } else if self.eat_word("personality") {
                self.expect_type(Type::POINTER)?;
                header.personality = self.scalar(Type::POINTER)?.symbol().map(|(symbol, _)| symbol);
            } else if self.eat_word("prefix") {
                header.prefix = Some(self.function_data()?);
            } else if self.eat_word("prologue") {
                header.prologue = Some(self.function_data()?);
            } else if !(self.eat_word("local_unnamed_addr")
                || self.address_space()?
                || self.placement(item, symbol)?
                || self.attribute_or_group(&mut set)?)
            {
                return Err(self.expected("a function attribute"));
            }
        }
        self.finish(item.header)?;
        Ok((WrittenFunction { header, attributes: set, presence, has_body: item.body.is_some() }, subprogram))
    }

    fn signature(&mut self, item: &Item) -> Result<Signature> {
        let (convention, mut result) = (self.convention()?, Parameter::default());
        self.parameter_attributes(&mut result)?;
        result.ty = self.any_type()?;
        if self.position() != item.name_span.start {
            return Err(self.expected("the function's name"));
        }
        self.at = item.name_span.end as usize;
        let mut parameters: Vec<Parameter> = Vec::new();
        let variadic = self.parameter_list(|parser| {
            parameters.push(parser.parameter()?);
            if parser.peek() == b'%' { parser.skip_token() } else { Ok(()) }
        })?;

        Ok(Signature { convention, result, parameters, variadic })
    }

    fn function_data(&mut self) -> Result<Data> {
        let (position, ty) = (self.position(), self.sized_type()?);
        construct::check_function_data(self.types, ty).map_err(|error| error.or_at(position))?;
        self.initializer(ty)
    }

    fn function_attachment(
        &mut self,
        symbol: &mut Symbol,
        header: &mut FunctionHeader,
        subprogram: &mut NodeId,
    ) -> Result<()> {
        match (self.attachment_kind()?, self.node()?) {
            (Attachment::Debug, node) => *subprogram = node,
            (Attachment::SanitizerPrefix, node) => construct::add_sanitizer_prefix(header, &self.source.tuple(node)?.0),
            (kind, node) => construct::attach_to_symbol(symbol, kind, || self.source.symbol_in(node))?,
        }
        Ok(())
    }

    fn alias(&mut self, item: &Item, symbol: &mut Symbol) -> Result<()> {
        let is_alias = self.word() == b"alias";
        let ty = self.any_type()?;
        self.expect(b',')?;
        let position = self.position();
        let is_bare = ["bitcast", "getelementptr", "inttoptr"].iter().any(|word| self.is_at_word(word));
        let (_, scalar) = if is_bare { self.expression(None)? } else { self.typed_scalar()? };
        construct::define_alias(symbol, scalar, is_alias.then(|| self.types.size(ty)))
            .map_err(|error| error.or_at(position))?;
        while self.eat(b',') {
            self.attachment_kind().and_then(|_| self.node())?;
        }
        self.finish(item.header)
    }
}
