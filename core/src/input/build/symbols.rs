//! Declares functions and global variables, and gives the variables their data.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::classify::Lowered;
use super::steps::position_of;
use super::{Module, Owner, Signature, Type};
use crate::error::{Error, Result};
use crate::ir::{self, DataRelocation, Definition, FunctionFlags, Referent, SymbolId, ThreadLocalModel, Visibility};

/// A function or global variable of a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    owner: Owner,
    id: SymbolId,
}

/// Who can see a symbol. One that is declared and never defined comes from another object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Seen by every object and shared library.
    External,
    /// Seen by the other objects of an executable or shared library, and not beyond it.
    Hidden,
    /// Seen only in this module, which must define it.
    Internal,
    /// Gives way to another definition; if there is none at all, its address is null.
    Weak,
    /// As `External`, and a DLL exports it. Only Windows tells the two apart.
    Exported,
    /// As `External`, and a DLL defines it. With Microsoft's linker, a DLL's variable can be reached in no other way.
    Imported,
    /// Seen by every object and shared library, none of which can replace it.
    Protected,
    /// Any number of objects may have the same definition, of which the linker keeps one, as with a C++ template.
    /// This module must define it, may inline it, and may leave it out if it does not use it.
    Shared,
}

/// What a global variable starts as.
#[derive(Clone, Debug, Default)]
pub struct Data {
    bytes: Vec<u8>,
    addresses: Vec<(u64, Symbol, i64)>,
    is_constant: bool,
}

impl Data {
    /// All zeros.
    pub fn zeroed() -> Data {
        Data::default()
    }

    /// These bytes, then zeros up to the variable's size.
    pub fn bytes(bytes: &[u8]) -> Data {
        Data { bytes: bytes.into(), ..Data::default() }
    }

    /// Puts the address of `symbol`, plus `addend`, in the eight bytes at `offset`.
    pub fn address(mut self, offset: u64, symbol: Symbol, addend: i64) -> Data {
        self.addresses.push((offset, symbol, addend));
        self
    }

    /// Makes the variable read-only.
    pub fn constant(self) -> Data {
        Data { is_constant: true, ..self }
    }
}

pub(super) enum Declaration {
    Function { signature: Signature, lowered: Arc<Lowered>, is_begun: AtomicBool },
    Variable(Type),
}

impl Module {
    /// Declares a function, which can then be called, and defined by [`define_function`](Self::define_function).
    pub fn declare_function(&mut self, name: &str, linkage: Linkage, mut signature: Signature) -> Result<Symbol> {
        if linkage != Linkage::Internal && returns_twice(name) {
            signature.flags |= FunctionFlags::RETURNS_TWICE;
        }
        let convention = signature.convention.0;
        let declaration = self.function_declaration(signature).map_err(|error| named(name, error))?;
        let function_flags = match &declaration {
            Declaration::Function { lowered, .. } => lowered.flags,
            Declaration::Variable(_) => FunctionFlags::empty(),
        };
        let symbol = ir::Symbol { is_function: true, convention, function_flags, ..ir::Symbol::default() };
        self.declare(name, linkage, symbol, declaration)
    }

    pub(super) fn function_declaration(&self, signature: Signature) -> Result<Declaration> {
        let lowered = Arc::new(self.lower(&signature, &[])?);
        Ok(Declaration::Function { signature, lowered, is_begun: AtomicBool::new(false) })
    }

    /// Declares a global variable, which [`define_global`](Self::define_global) can define.
    pub fn declare_global(&mut self, name: &str, linkage: Linkage, ty: Type) -> Result<Symbol> {
        let alignment = self.alignment_of(ty).map_err(|error| named(name, error))?;
        self.declare(name, linkage, ir::Symbol { alignment, ..ir::Symbol::default() }, Declaration::Variable(ty))
    }

    /// As [`declare_global`](Self::declare_global), with one copy for each thread.
    pub fn declare_thread_local(&mut self, name: &str, linkage: Linkage, ty: Type) -> Result<Symbol> {
        let symbol = self.declare_global(name, linkage, ty)?;
        self.ir.symbols.declared[symbol.id].thread_local = Some(ThreadLocalModel::GeneralDynamic);
        Ok(symbol)
    }

    pub(super) fn declare(
        &mut self,
        name: &str,
        linkage: Linkage,
        mut symbol: ir::Symbol,
        declaration: Declaration,
    ) -> Result<Symbol> {
        if name.is_empty() || name.contains(['\0', '\u{1}']) || name.starts_with("llvm.") {
            return Err(Error::new(format!("{name:?} cannot be a symbol's name")));
        } else if self.names.contains_key(name) {
            return Err(Error::new(format!("`{name}` is declared twice")));
        }
        match linkage {
            Linkage::External => {}
            Linkage::Exported => symbol.dll_storage = ir::DllStorage::Export,
            Linkage::Imported => symbol.dll_storage = ir::DllStorage::Import,
            Linkage::Hidden => (symbol.visibility, symbol.is_dso_local) = (Visibility::Hidden, true),
            Linkage::Internal => (symbol.linkage, symbol.is_dso_local) = (ir::Linkage::Internal, true),
            Linkage::Weak => symbol.linkage = ir::Linkage::Weak,
            Linkage::Protected => (symbol.visibility, symbol.is_dso_local) = (Visibility::Protected, true),
            Linkage::Shared => (symbol.linkage, symbol.is_odr, symbol.is_discardable) = (ir::Linkage::Weak, true, true),
        }
        symbol.name = name.as_bytes().into();
        if let Declaration::Function { lowered, .. } = &declaration {
            symbol.decorate(&lowered.signature, &self.ir.types);
        }
        let id = self.declarations.push(declaration);
        symbol.position = position_of(id);
        let has_group = linkage == Linkage::Shared && !symbol.is_defined();
        // An earlier compilation has numbered its own symbols from here.
        self.ir.symbols.forget_runtime();
        self.ir.symbols.declared.push(symbol);
        self.names.insert(name.into(), id);
        if has_group {
            self.join_group(id, name);
        }
        Ok(Symbol { owner: self.owner, id })
    }

    /// The symbol that was declared with this name.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.names.get(name).map(|&id| Symbol { owner: self.owner, id })
    }

    pub(super) fn symbol_id(&self, symbol: Symbol) -> Result<SymbolId> {
        (symbol.owner == self.owner)
            .then_some(symbol.id)
            .ok_or_else(|| Error::new("this symbol belongs to another module"))
    }

    /// Gives a declared variable its first value.
    pub fn define_global(&mut self, global: Symbol, data: Data) -> Result<()> {
        let id = self.symbol_id(global)?;
        let variable = self.variable(id, data).map_err(|error| named(&self.ir.symbols[id].display_name(), error))?;
        self.ir.symbols.declared[id].definition = Definition::Variable(self.ir.variables.push(variable));
        Ok(())
    }

    fn variable(&self, symbol: SymbolId, data: Data) -> Result<ir::Variable> {
        let Data { mut bytes, mut addresses, is_constant } = data;
        let size = match self.declarations[symbol] {
            Declaration::Variable(ty) if !self.ir.symbols[symbol].is_defined() => self.size_of(ty)?,
            _ => return Err(Error::new("this is a function, or is defined already")),
        };
        addresses.sort_by_key(|&(offset, ..)| offset);
        let (mut relocations, mut end): (Vec<DataRelocation>, u64) = (Vec::new(), 0);
        for (offset, target, addend) in addresses {
            let target = self.symbol_id(target)?;
            if offset < end || self.ir.symbols[target].thread_local.is_some() {
                return Err(Error::new(format!("the address at {offset} overlaps another, or is thread-local")));
            }
            end = offset.saturating_add(8);
            relocations.push(DataRelocation {
                offset,
                size: 8,
                target: Referent::Symbol(target),
                relative_to: None,
                addend,
            });
        }
        if end.max(bytes.len() as u64) > size || end > crate::input::construct::MAX_DATA_BYTES + bytes.len() as u64 {
            return Err(Error::new(format!("the data does not fit the variable's {size} bytes, or the limit on data")));
        }
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        bytes.resize(used.max(end as usize), 0);
        relocations.iter().for_each(|relocation| bytes[relocation.offset as usize..][..8].fill(0));
        let debug = self.debug.attachment(symbol).into_iter().collect();
        Ok(ir::Variable {
            symbol,
            data: ir::Data { bytes, size, relocations },
            is_constant,
            debug,
            ..ir::Variable::default()
        })
    }

    /// A nameless constant that holds `text` and a zero byte.
    pub fn add_string(&mut self, text: impl AsRef<[u8]>) -> Result<Symbol> {
        let ty = self.array_type(Type::I8, text.as_ref().len() as u64 + 1)?;
        let symbol = self.declare_global(&format!(".string.{}", self.declarations.len()), Linkage::Internal, ty)?;
        self.define_global(symbol, Data::bytes(text.as_ref()).constant())?;
        let string = &mut self.ir.symbols.declared[symbol.id];
        (string.linkage, string.has_unnamed_address) = (ir::Linkage::Private, true);
        self.ir.variables.iter_mut().rev().take(1).for_each(|variable| variable.character_size = 1);
        Ok(symbol)
    }

    pub(super) fn check_definitions(&self) -> Result<()> {
        for (symbol, declaration) in self.ir.symbols.declared.iter().zip(self.declarations.iter()) {
            let is_defined_here = |id: SymbolId| {
                matches!(self.ir.symbols[id].definition, Definition::Function(_) | Definition::Variable(_))
            };
            let problem = match (symbol.definition, declaration) {
                (Definition::Alias { target, .. }, _) if !is_defined_here(target) => {
                    "it is an alias of what this module does not define"
                }
                (Definition::IndirectFunction { resolver }, _) if !is_defined_here(resolver) => {
                    "this module does not define its resolver"
                }
                _ if symbol.is_defined() => continue,
                (_, Declaration::Function { is_begun, .. }) if is_begun.load(Ordering::Relaxed) => {
                    "its builder was not finished"
                }
                _ if symbol.is_local() => "it is internal, but never defined",
                _ if symbol.comdat.is_some() => "it is shared or in a group, but never defined",
                _ => continue,
            };
            return Err(Error::at(symbol.position, problem));
        }
        Ok(())
    }
}

/// The functions that gcc and clang know to return twice, whatever their declarations say.
fn returns_twice(name: &str) -> bool {
    let bare = name.strip_prefix("__").or(name.strip_prefix('_')).unwrap_or(name);
    matches!(bare, "setjmp" | "setjmpex" | "sigsetjmp" | "savectx" | "vfork" | "getcontext")
}

pub(super) fn named(name: &str, error: Error) -> Error {
    Error::new(format!("in `{name}`: {error}")).of_kind(error.kind())
}
