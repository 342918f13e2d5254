//! Function headers, variables, aliases and the variables that instruct the compiler.

use super::attributes::AttributeSet;
use super::data::{MAX_DATA_BYTES, too_much_data};
use super::intrinsics::Intrinsic;
use super::metadata::Operand;
use super::names::Name;
use super::outline::{Item, Outline};
use super::parser::Parser;
use super::{BodyText, Global, Source, labels};
use crate::error::{Error, Position, Result};
use crate::ir::{
    Data, Definition, FunctionFlags, FunctionHeader, Initializer, Kind, Linkage, MAX_ALIGNMENT, Module, Parameter,
    Referent, Shape, Signature, Symbol, SymbolId, ThreadLocalModel, Type, Variable, Visibility,
};

/// What a linkage keyword says beyond [`Linkage`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    /// No keyword, or `appending`.
    Unstated,
    Declared,
    Defined,
    /// `available_externally`.
    Dropped,
}

/// `defaults` are the flags that the module gives to functions that do not state them.
pub fn read_globals(
    source: &mut Source,
    module: &mut Module,
    outline: &Outline,
    defaults: FunctionFlags,
) -> Result<()> {
    let items = &outline.items;
    source.prototypes.reset(module.symbols.declared.len(), None);
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_function) {
        match (source.globals[index], &item.name) {
            (Global::Symbol(symbol), _) => read_function(source, module, item, symbol, defaults)?,
            (_, Name::Text(name)) if item.body.is_none() => {
                Parser::new(source, &module.types, item.header.start).function_header(item, &mut Symbol::default())?;
                source.globals[index] = Global::Intrinsic(Intrinsic::find(module.target.architecture, name));
            }
            _ => return Err(Error::at(item.name_span.start, "names that begin with `llvm.` cannot be defined")),
        }
    }
    labels::find_labels(source, module, &outline.label_users)?;
    let mut room = MAX_DATA_BYTES + source.text.len() as u64;
    for (item, &global) in items.iter().zip(&source.globals).filter(|(item, _)| !item.is_function) {
        match global {
            Global::Symbol(symbol) => read_variable(source, module, item, symbol, &mut room)?,
            _ => read_directive(source, module, item)?,
        }
    }
    resolve_aliases(module)?;
    module.symbols.declared.ids().try_for_each(|symbol| check_symbol(module, symbol))
}

fn read_function(
    source: &mut Source,
    module: &mut Module,
    item: &Item,
    id: SymbolId,
    defaults: FunctionFlags,
) -> Result<()> {
    let symbol = &mut module.symbols.declared[id];
    let mut parser = Parser::new(source, &module.types, item.header.start);
    let (presence, mut header, set) = parser.function_header(item, symbol)?;
    let signature = &header.signature;
    let described = || [signature.result].into_iter().chain(signature.parameters.iter().copied());
    let says_something = |it: Parameter| !it.flags.is_empty() || module.keeps_facts && !it.facts.is_empty();
    let prototype = described().any(says_something).then(|| described().collect());
    let is_inlinable = module.keeps_facts || set.attributes.flags.contains(FunctionFlags::ALWAYS_INLINE);
    match (item.body, presence) {
        (Some(braces), Presence::Dropped) if is_inlinable && set.refused.is_none() => {
            symbol.comdat = None;
            let copy = Symbol {
                name: [&symbol.name[..], b".local"].concat().into(),
                definition: Definition::Function(module.functions.next_id()),
                linkage: Linkage::Internal,
                visibility: Visibility::Default,
                is_dso_local: true,
                ..symbol.clone()
            };
            (header.symbol, header.attributes) = (module.symbols.declared.push(copy), set.attributes);
            header.attributes.flags |= defaults - set.stated;
            module.symbols.declared[id].local_copy = Some(header.symbol);
            module.functions.push(header);
            source.bodies.push(BodyText { parameters: item.name_span.end, braces });
            source.prototypes.push(prototype.clone());
        }
        (None, Presence::Unstated | Presence::Declared) | (Some(_), Presence::Dropped) => symbol.comdat = None,
        (None, _) => return Err(Error::at(symbol.position, "a declaration can only be `external` or `extern_weak`")),
        (Some(_), _)
            if symbol.linkage == Linkage::Common
                || presence == Presence::Declared && symbol.linkage == Linkage::Weak =>
        {
            return Err(Error::at(symbol.position, "a function with a body cannot have this linkage"));
        }
        (Some(braces), _) => {
            if let Some(position) = set.refused {
                return Err(parser.unsupported(position).with_note(symbol.position, "this function has it"));
            }
            (header.symbol, header.attributes) = (id, set.attributes);
            header.attributes.flags |= defaults - set.stated;
            symbol.definition = Definition::Function(module.functions.push(header));
            source.bodies.push(BodyText { parameters: item.name_span.end, braces });
        }
    }
    source.prototypes[id] = prototype;
    Ok(())
}

fn read_variable(source: &Source, module: &mut Module, item: &Item, id: SymbolId, room: &mut u64) -> Result<()> {
    let symbol = &mut module.symbols.declared[id];
    let mut parser = Parser::new(source, &module.types, item.header.start);
    let presence = parser.linkage_and_visibility(symbol)?;
    if parser.is_at_word("alias") || parser.is_at_word("ifunc") {
        return parser.alias(item, symbol);
    }
    // Something else sets such a variable before the program runs, so its initializer says nothing of its value.
    let is_set_outside = parser.eat_word("externally_initialized");
    let is_constant = parser.eat_word("constant");
    if !is_constant && !parser.eat_word("global") {
        return Err(parser.expected("`global`, `constant`, `alias` or `ifunc`"));
    }
    let ty = if presence == Presence::Declared { parser.any_type()? } else { parser.sized_type()? };
    let mut variable = Variable { symbol: id, is_constant: is_constant && !is_set_outside, ..Variable::default() };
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
            variable.debug.extend(node.filter(|_| kind == b"dbg"));
        } else if !parser.placement(item, symbol)? {
            return Err(parser.expected("a property such as `align` or `section`"));
        }
    }
    parser.finish(item.header)?;
    let is_defined = matches!(presence, Presence::Unstated | Presence::Defined);
    if symbol.alignment == 0 {
        // The x86-64 ABI gives large arrays 16 bytes, and code from other compilers relies on it.
        let is_large = is_defined && variable.data.size > 16 && symbol.section.is_none();
        symbol.alignment = module.types.alignment(ty).max(if is_large { 16 } else { 1 });
    }
    if !is_defined {
        symbol.comdat = None;
        return Ok(());
    }
    if let Some(position) = set.refused {
        return Err(parser.unsupported(position));
    }
    if symbol.linkage == Linkage::Common && (is_constant || !variable.data.bytes.is_empty() || symbol.comdat.is_some())
    {
        return Err(Error::at(symbol.position, "a `common` variable must be zero, writable and in no comdat"));
    }
    *room = room.checked_sub(variable.data.bytes.len() as u64).ok_or_else(|| too_much_data().or_at(symbol.position))?;
    if ty.is_aggregate()
        && let Shape::Array { element: element @ (Type::I8 | Type::I16 | Type::I32), .. } =
            module.types.aggregate(ty).shape
    {
        variable.character_size = element.bytes() as u8;
    }
    symbol.definition = Definition::Variable(module.variables.push(variable));
    Ok(())
}

/// Reads `llvm.used`, `llvm.global_ctors` and their kin.
fn read_directive(source: &Source, module: &mut Module, item: &Item) -> Result<()> {
    let mut parser = Parser::new(source, &module.types, item.header.start);
    let list = match &item.name {
        Name::Text(name) if **name == *b"llvm.global_ctors" => Some(&mut module.constructors),
        Name::Text(name) if **name == *b"llvm.global_dtors" => Some(&mut module.destructors),
        Name::Text(name) if **name == *b"llvm.used" => None,
        Name::Text(name) if **name == *b"llvm.compiler.used" => None,
        Name::Text(name) if **name == *b"llvm.global.annotations" => return Ok(()),
        _ => return Err(parser.unsupported(item.name_span.start)),
    };
    parser.expect_word("appending")?;
    parser.linkage_and_visibility(&mut Symbol::default())?;
    if !parser.eat_word("constant") {
        parser.expect_word("global")?;
    }
    let ty = parser.sized_type()?;
    let data = parser.initializer(ty)?;
    let symbols = data.relocations.iter().filter_map(|relocation| match relocation.target {
        Referent::Symbol(symbol) => Some((relocation.offset as usize, symbol)),
        Referent::Label(_) => None,
    });
    let Some(list) = list else {
        let is_for_linker = matches!(&item.name, Name::Text(name) if **name == *b"llvm.used");
        for (_, symbol) in symbols {
            module.symbols.declared[symbol].is_retained |= is_for_linker;
            module.symbols.declared[symbol].has_unseen_uses = true;
        }
        return Ok(());
    };
    let entry = parser.intern_struct(&[Type::I32, Type::POINTER, Type::POINTER], false)?;
    if module.types.member(ty, 0).is_some_and(|(member, _)| member != entry) {
        return Err(parser.token_error(item.name_span.start, "must be an array of `{ i32, ptr, ptr }`"));
    }
    let mut last_function = 0;
    for (offset, symbol) in symbols {
        if offset % 24 == 8 {
            let priority = data.bytes[offset - 8..].first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
            list.push(Initializer { priority, function: symbol, associated: None });
            last_function = offset;
        } else if let Some(last) = list.last_mut().filter(|_| offset == last_function + 8) {
            last.associated = Some(symbol);
        }
    }
    Ok(())
}

impl Parser<'_> {
    fn linkage_and_visibility(&mut self, symbol: &mut Symbol) -> Result<Presence> {
        let mut presence = Presence::Unstated;
        loop {
            let position = self.position();
            match self.word() {
                b"private" => (symbol.linkage, presence) = (Linkage::Private, Presence::Defined),
                b"internal" => (symbol.linkage, presence) = (Linkage::Internal, Presence::Defined),
                b"common" => (symbol.linkage, presence) = (Linkage::Common, Presence::Defined),
                word @ (b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr") => {
                    (symbol.is_odr, symbol.is_discardable) = (word.ends_with(b"_odr"), word.starts_with(b"linkonce"));
                    (symbol.linkage, presence) = (Linkage::Weak, Presence::Defined);
                }
                b"external" => presence = Presence::Declared,
                b"extern_weak" => (symbol.linkage, presence) = (Linkage::Weak, Presence::Declared),
                b"available_externally" => presence = Presence::Dropped,
                b"appending" => return Err(self.token_error(position, "is only for lists such as `llvm.used`")),
                b"dso_local" => symbol.is_dso_local = true,
                b"hidden" => symbol.visibility = Visibility::Hidden,
                b"protected" => symbol.visibility = Visibility::Protected,
                b"unnamed_addr" => symbol.has_unnamed_address = true,
                b"thread_local" if !symbol.is_function => symbol.thread_local = Some(self.thread_local_model()?),
                b"default" | b"dso_preemptable" | b"dllimport" | b"dllexport" | b"local_unnamed_addr" => {}
                _ => {
                    self.at = position as usize;
                    if !self.address_space()? {
                        break;
                    }
                }
            }
        }
        let is_visible = symbol.visibility == Visibility::Default;
        if symbol.is_local() && !is_visible {
            return Err(Error::at(symbol.position, "a local symbol cannot be `hidden` or `protected`"));
        }
        // An undefined weak symbol may turn out to be null, which no PC-relative address can be.
        let may_be_null = presence == Presence::Declared && symbol.linkage == Linkage::Weak;
        symbol.is_dso_local |= symbol.is_local() || !is_visible && !may_be_null;
        Ok(presence)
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
            b"section" => {
                let name = self.string()?;
                if name.contains(&0) {
                    return Err(Error::at(position, "a section's name cannot hold a zero byte"));
                }
                symbol.section = (!name.is_empty()).then(|| name.into());
            }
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
            b"code_model" if *self.string()? == *b"small" => {}
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => {}
            b"code_model" | b"partition" | b"gc" | b"sanitize_memtag" => return Err(self.unsupported(position)),
            _ => {
                self.at = position as usize;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn function_header(
        &mut self,
        item: &Item,
        symbol: &mut Symbol,
    ) -> Result<(Presence, FunctionHeader, AttributeSet)> {
        let (mut header, mut set) = (FunctionHeader::default(), AttributeSet::default());
        while self.peek() == b'!' {
            self.function_attachment(&mut header)?;
        }
        let presence = self.linkage_and_visibility(symbol)?;
        header.signature = self.signature(item)?;
        while self.position() < item.header.end {
            if self.peek() == b'!' {
                self.function_attachment(&mut header)?;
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
        symbol.alignment = symbol.alignment.max(set.alignment.unwrap_or(0));
        (symbol.convention, symbol.function_flags) = (header.signature.convention, set.attributes.flags);
        Ok((presence, header, set))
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
        if item.body.is_some()
            && parameters.iter().chain([&result]).any(|parameter| parameter.ty.kind() == Kind::Opaque)
        {
            return Err(self.token_error(item.name_span.start, "takes or returns a type that has no size"));
        }
        Ok(Signature { convention, result, parameters, variadic })
    }

    fn function_data(&mut self) -> Result<Data> {
        const LIMIT: u64 = 1 << 16;
        let (position, ty) = (self.position(), self.sized_type()?);
        if self.types.size(ty) > LIMIT {
            return Err(Error::at(position, format!("this data is larger than the limit of {LIMIT} bytes")));
        }
        self.initializer(ty)
    }

    fn function_attachment(&mut self, header: &mut FunctionHeader) -> Result<()> {
        match self.attachment_kind()? {
            b"dbg" => header.subprogram = self.node()?,
            // The sanitizer's signature and type hash, which its checks read from before the function.
            b"func_sanitize" => {
                let prefix = header.prefix.get_or_insert_default();
                prefix.bytes.resize(prefix.size as usize, 0);
                self.visit_node(|operand| {
                    if let Operand::Integer(word) = operand {
                        prefix.bytes.extend((word as u32).to_le_bytes());
                        prefix.size += 4;
                    }
                })?;
            }
            _ => drop(self.node()?),
        }
        Ok(())
    }

    fn alias(&mut self, item: &Item, symbol: &mut Symbol) -> Result<()> {
        let is_alias = self.word() == b"alias";
        let ty = self.any_type()?;
        self.expect(b',')?;
        let position: Position = self.position();
        let is_bare = ["bitcast", "getelementptr", "inttoptr"].iter().any(|word| self.is_at_word(word));
        let (_, scalar) = if is_bare { self.expression(None)? } else { self.typed_scalar()? };
        let (target, offset) = scalar.symbol().ok_or_else(|| Error::at(position, "this must be a symbol's address"))?;
        while self.eat(b',') {
            self.attachment_kind().and_then(|_| self.node())?;
        }
        symbol.is_function = !is_alias;
        symbol.alignment = 1;
        symbol.definition = match is_alias {
            true => Definition::Alias { target, offset, size: self.types.size(ty) },
            false => Definition::IndirectFunction { resolver: target },
        };
        self.finish(item.header)
    }
}

/// Points each alias at the end of its chain.
fn resolve_aliases(module: &mut Module) -> Result<()> {
    let symbols = &mut module.symbols.declared;
    let mut chain: Vec<SymbolId> = Vec::new();
    for first in symbols.ids() {
        let mut link = first;
        while let Definition::Alias { target, .. } = symbols[link].definition {
            if chain.len() > symbols.len() {
                return Err(Error::at(symbols[link].position, "this alias leads back to itself"));
            }
            chain.push(link);
            link = target;
        }
        let Symbol { definition, is_function, convention, .. } = symbols[link];
        let mut total: i64 = 0;
        while let Some(alias) = chain.pop() {
            let alias = &mut symbols[alias];
            if let Definition::Alias { offset, size, .. } = alias.definition {
                total = total.wrapping_add(offset);
                alias.definition = match definition {
                    Definition::Elsewhere => return Err(Error::at(alias.position, "an alias must name a definition")),
                    Definition::IndirectFunction { .. } => definition,
                    _ => Definition::Alias { target: link, offset: total, size },
                };
                (alias.is_function, alias.convention) = (is_function, convention);
            }
        }
    }
    Ok(())
}

fn check_symbol(module: &Module, id: SymbolId) -> Result<()> {
    let symbol = &module.symbols[id];
    let is_thread_local = |referent: Referent| matches!(referent, Referent::Symbol(symbol) if module.symbols[symbol].thread_local.is_some());
    let problem = match symbol.definition {
        Definition::Elsewhere => return Ok(()),
        _ if symbol.alignment > MAX_ALIGNMENT => &format!("is aligned beyond the limit of {MAX_ALIGNMENT} bytes"),
        Definition::Alias { target, .. }
            if is_thread_local(Referent::Symbol(target)) != symbol.thread_local.is_some() =>
        {
            "must be `thread_local` exactly when its target is"
        }
        Definition::Alias { target, .. } if module.symbols[target].linkage == Linkage::Common => {
            "cannot be an alias of a `common` variable"
        }
        Definition::IndirectFunction { resolver }
            if !module.symbols[resolver].is_function
                || !matches!(
                    module.symbols[resolver].definition,
                    Definition::Function(_) | Definition::Alias { .. }
                ) =>
        {
            "needs a resolver that this module defines as a function"
        }
        Definition::Variable(variable)
            if module.variables[variable]
                .data
                .relocations
                .iter()
                .any(|relocation| is_thread_local(relocation.target)) =>
        {
            "cannot be initialized with a thread-local address"
        }
        _ => return Ok(()),
    };
    Err(Error::at(symbol.position, format!("`@{}` {problem}", super::lexer::printable(&symbol.name))))
}
