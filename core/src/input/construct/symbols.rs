//! What a module's functions, variables, aliases and lists for the compiler become.
//!
//! A reader first declares every symbol, then adds the functions, then the rest, and then calls [`finish_symbols`].

use super::data::too_much_data;
use super::{AttributeSet, Context, printable, refusal};
use crate::error::{Error, Result};
use crate::ir::{
    ComdatSelection, Data, Definition, DllStorage, FunctionFlags, FunctionHeader, FunctionId, Initializer, Kind,
    Linkage, MAX_ALIGNMENT, Module, Parameter, Referent, Request, Shape, Symbol, SymbolId, Type, Types, Variable,
    Visibility,
};

/// What a linkage keyword says beyond [`Linkage`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// No keyword.
    Unstated,
    Declared,
    Defined,
    /// `available_externally`.
    Dropped,
}

/// Applies a linkage keyword, if `word` is one.
pub fn set_linkage(symbol: &mut Symbol, word: &[u8]) -> Result<Option<Presence>> {
    let presence;
    (symbol.linkage, presence) = match word {
        b"private" => (Linkage::Private, Presence::Defined),
        b"internal" => (Linkage::Internal, Presence::Defined),
        b"common" => (Linkage::Common, Presence::Defined),
        b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" => {
            (symbol.is_odr, symbol.is_discardable) = (word.ends_with(b"_odr"), word.starts_with(b"linkonce"));
            (Linkage::Weak, Presence::Defined)
        }
        b"external" => (Linkage::External, Presence::Declared),
        b"extern_weak" => (Linkage::Weak, Presence::Declared),
        b"available_externally" => (Linkage::External, Presence::Dropped),
        b"appending" => return Err(Error::new("`appending` is only for lists such as `llvm.used`")),
        _ => return Ok(None),
    };
    Ok(Some(presence))
}

/// Call once the symbol has its linkage and visibility.
pub fn settle_visibility(symbol: &mut Symbol, presence: Presence) -> Result<()> {
    let is_visible = symbol.visibility == Visibility::Default;
    if symbol.is_local() && !is_visible {
        return Err(Error::at(symbol.position, "a local symbol cannot be `hidden` or `protected`"));
    }
    // An undefined weak symbol may turn out to be null, which no PC-relative address can be.
    let may_be_null = presence == Presence::Declared && symbol.linkage == Linkage::Weak;
    symbol.is_dso_local |= symbol.is_local() || !is_visible && !may_be_null;
    Ok(())
}

pub fn set_section(symbol: &mut Symbol, name: &[u8]) -> Result<()> {
    if name.contains(&0) {
        return Err(Error::new("a section's name cannot hold a zero byte"));
    }
    symbol.section = (!name.is_empty()).then(|| name.into());
    Ok(())
}

/// A function's `gc`. These strategies all take `ptr addrspace(1)` for a reference, as we do in any function.
pub fn check_collector(strategy: &[u8]) -> Result<()> {
    match strategy {
        b"statepoint-example" | b"coreclr" => Ok(()),
        _ => Err(Error::unsupported(format!(
            "`gc \"{}\"` is not supported: use \"statepoint-example\"",
            printable(strategy)
        ))),
    }
}

/// A variable's own `code_model`.
pub fn set_code_model(symbol: &mut Symbol, model: &[u8]) -> Result<()> {
    let known = crate::options::CodeModel::ALL.into_iter().find(|known| known.name().as_bytes() == model);
    symbol.code_model = Some(known.ok_or_else(|| refusal(model))?);
    Ok(())
}

pub fn comdat_selection(kind: &[u8]) -> Result<ComdatSelection> {
    let kind = if kind == b"noduplicates" { b"nodeduplicate" } else { kind };
    let selection = ComdatSelection::ALL.into_iter().find(|selection| selection.keyword().as_bytes() == kind);
    selection
        .ok_or_else(|| Error::new(format!("expected a kind of comdat, such as `any`, found `{}`", printable(kind))))
}

/// A name as it goes into the object.
pub fn object_name(name: &[u8]) -> Box<[u8]> {
    name.strip_prefix(&[1]).filter(|rest| !rest.is_empty()).unwrap_or(name).into()
}

/// The name of what has only a number.
pub fn numbered_name(number: u32) -> Box<[u8]> {
    format!("__unnamed_{}", number + 1).into_bytes().into()
}

/// Refuses a function's `prefix` or `prologue` before it is laid out.
pub fn check_function_data(types: &Types, ty: Type) -> Result<()> {
    const LIMIT: u64 = 1 << 16;
    if types.size(ty) > LIMIT {
        Err(Error::limit(format!("this data is larger than the limit of {LIMIT} bytes")))
    } else {
        Ok(())
    }
}

/// A function as it was written, whose symbol has its linkage and placement.
pub struct WrittenFunction {
    pub header: FunctionHeader,
    pub attributes: AttributeSet,
    pub presence: Presence,
    pub has_body: bool,
}

/// Returns the function whose body is to be read, if any.
pub fn add_function(
    module: &mut Module,
    context: &mut Context,
    id: SymbolId,
    written: WrittenFunction,
) -> Result<Option<FunctionId>> {
    let WrittenFunction { mut header, attributes: set, presence, has_body } = written;
    let (symbol, signature) = (&mut module.symbols.declared[id], &header.signature);
    symbol.alignment = symbol.alignment.max(set.alignment.unwrap_or(0));
    (symbol.convention, symbol.function_flags) = (signature.convention, set.attributes.flags);
    symbol.size_arguments = set.size_arguments;
    symbol.decorate(signature, &module.types);
    for request in [Request::CallWarning, Request::CallError] {
        module.forbidden_callees.extend(set.attributes.request(request).map(|text| (id, (request, text.clone()))));
    }
    let described = || [signature.result].into_iter().chain(signature.parameters.iter().copied());
    if has_body && described().any(|parameter| parameter.ty.kind() == Kind::Opaque) {
        let name = printable(&symbol.name);
        return Err(Error::at(symbol.position, format!("`@{name}` takes or returns a type that has no size")));
    }
    let says_something = |it: Parameter| !it.flags.is_empty() || module.keeps_facts && !it.facts.is_empty();

    let prototype: Option<Box<[Parameter]>> = described().any(says_something).then(|| described().collect());
    let is_inlinable = module.keeps_facts || set.attributes.flags.contains(FunctionFlags::ALWAYS_INLINE);
    header.symbol = match (has_body, presence) {
        (true, Presence::Dropped) if is_inlinable && set.refused.is_none() => {
            symbol.comdat = None;
            let copy = add_local_copy(module, id);
            context.set_prototype(copy, prototype.clone());
            copy
        }
        (false, Presence::Unstated | Presence::Declared) | (true, Presence::Dropped) => {
            symbol.comdat = None;
            SymbolId::NONE
        }
        (false, _) => return Err(Error::at(symbol.position, "a declaration can only be `external` or `extern_weak`")),
        _ if symbol.linkage == Linkage::Common || presence == Presence::Declared && symbol.linkage == Linkage::Weak => {
            return Err(Error::at(symbol.position, "a function with a body cannot have this linkage"));
        }
        _ => match set.refused {
            Some(error) => return Err(error.with_note(symbol.position, "this function has it")),
            None => id,
        },
    };
    context.set_prototype(id, prototype);
    header.attributes = set.attributes;
    header.attributes.flags |= context.default_flags - set.stated;
    header.attributes.probe_interval = header.attributes.probe_interval.or(context.default_probe_interval);
    Ok(header.symbol.get().map(|symbol| {
        let function = module.functions.push(header);
        module.symbols.declared[symbol].definition = Definition::Function(function);
        function
    }))
}

fn add_local_copy(module: &mut Module, id: SymbolId) -> SymbolId {
    let symbol = &module.symbols.declared[id];
    let copy = module.symbols.declared.push(Symbol {
        name: [&symbol.name[..], b".local"].concat().into(),
        linkage: Linkage::Internal,
        dll_storage: DllStorage::Neither,
        visibility: Visibility::Default,
        is_dso_local: true,
        ..symbol.clone()
    });
    module.symbols.declared[id].local_copy = Some(copy);
    copy
}

impl Context {
    /// The result, then the parameters.
    pub fn set_prototype(&mut self, symbol: SymbolId, prototype: Option<Box<[Parameter]>>) {
        if self.prototypes.len() <= symbol.index() {
            self.prototypes.resize(symbol.index() + 1, None);
        }
        self.prototypes[symbol] = prototype;
    }
}

/// A variable as it was written, whose symbol has its linkage and placement.
pub struct WrittenVariable {
    pub variable: Variable,
    pub ty: Type,
    pub attributes: AttributeSet,
    pub presence: Presence,
    /// Something else sets it before the program runs, so its initializer says nothing of its value.
    pub is_set_outside: bool,
}

/// `room` is how many more bytes of initialized data the module may have.
pub fn add_variable(module: &mut Module, written: WrittenVariable, room: &mut u64) -> Result<()> {
    let WrittenVariable { mut variable, ty, attributes, presence, is_set_outside } = written;
    let symbol = &mut module.symbols.declared[variable.symbol];
    let is_defined = matches!(presence, Presence::Unstated | Presence::Defined);
    if symbol.alignment == 0 {
        symbol.alignment = module.types.alignment(ty);
        // The x86-64 ABI gives large arrays 16 bytes, and code from other compilers relies on it. Ours may only if
        // no other definition can take this one's place.
        if is_defined && variable.data.size > 16 && symbol.section.is_none() {
            variable.alignment = 16;
            let is_final = symbol.is_local() || symbol.linkage == Linkage::External && symbol.is_dso_local;
            symbol.alignment = symbol.alignment.max(if is_final { 16 } else { 1 });
        }
    }

    if !is_defined {
        symbol.comdat = None;
        return Ok(());
    }
    if let Some(error) = attributes.refused {
        return Err(error);
    }
    if symbol.linkage == Linkage::Common
        && (variable.is_constant || !variable.data.bytes.is_empty() || symbol.comdat.is_some())
    {
        return Err(Error::at(symbol.position, "a `common` variable must be zero, writable and in no comdat"));
    }
    variable.is_constant &= !is_set_outside;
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

/// Makes the symbol an alias of `size` bytes at `address`, or else an indirect function that `address` resolves.
pub fn define_alias(symbol: &mut Symbol, address: super::Scalar, size: Option<u64>) -> Result<()> {
    let (target, offset) = address.symbol().ok_or_else(|| Error::new("this must be a symbol's address"))?;
    (symbol.is_function, symbol.alignment) = (size.is_none(), 1);
    symbol.definition = match size {
        Some(size) => Definition::Alias { target, offset, size },
        None => Definition::IndirectFunction { resolver: target },
    };
    Ok(())
}

/// A variable such as `llvm.used`, which instructs the compiler and has no address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    Constructors,
    Destructors,
    Used,
    CompilerUsed,
}

impl Directive {
    /// `None` for one that says nothing to us.
    pub fn named(name: &[u8]) -> Result<Option<Directive>> {
        Ok(Some(match name {
            b"llvm.global_ctors" => Directive::Constructors,
            b"llvm.global_dtors" => Directive::Destructors,
            b"llvm.used" => Directive::Used,
            b"llvm.compiler.used" => Directive::CompilerUsed,
            b"llvm.global.annotations" => return Ok(None),
            _ => return Err(refusal(&[b"@", name].concat())),
        }))
    }

    pub fn apply(self, module: &mut Module, ty: Type, data: &Data) -> Result<()> {
        let symbols = data.relocations.iter().filter_map(|relocation| match relocation.target {
            Referent::Symbol(symbol) => Some((relocation.offset as usize, symbol)),
            Referent::Label(_) => None,
        });
        let list = match self {
            Directive::Constructors => &mut module.constructors,
            Directive::Destructors => &mut module.destructors,
            Directive::Used | Directive::CompilerUsed => {
                for (_, symbol) in symbols {
                    module.symbols.declared[symbol].is_retained |= self == Directive::Used;
                    module.symbols.declared[symbol].has_unseen_uses = true;
                }
                return Ok(());
            }
        };
        let entry = module
            .types
            .intern(Shape::Struct { fields: [Type::I32, Type::POINTER, Type::POINTER].into(), packed: false })?;
        if module.types.member(ty, 0).is_some_and(|(member, _)| member != entry) {
            return Err(Error::new("this list must be an array of `{ i32, ptr, ptr }`"));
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
}

pub fn finish_symbols(module: &mut Module) -> Result<()> {
    resolve_aliases(module)?;
    for id in module.symbols.declared.ids() {
        let symbol = &mut module.symbols.declared[id];
        if symbol.is_absolute && !symbol.is_defined() {
            // No address relative to the code's can be an arbitrary number.
            (symbol.is_dso_local, symbol.alignment) = (false, u64::from(!symbol.is_function));
        }
        if let Some(leader) = symbol.associated {
            module.symbols.declared[leader].has_unseen_uses = true;
        }
    }
    module.symbols.declared.ids().try_for_each(|symbol| check_symbol(module, symbol))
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
    Err(Error::at(symbol.position, format!("`@{}` {problem}", printable(&symbol.name))))
}
