//! Where symbols go and what else the linker does with them: sections, groups, aliases and constructors.

use super::symbols::{Declaration, named};
use super::{Linkage, Module, Symbol};
use crate::error::{Error, Result};
use crate::input::construct::set_section;
use crate::ir::{self, Comdat, Definition, Initializer, MAX_ALIGNMENT, SymbolId};

impl Module {
    /// Puts a function or variable in the section of this name.
    pub fn set_section(&mut self, symbol: Symbol, section: &str) -> Result<()> {
        self.change(symbol, |symbol| set_section(symbol, section.as_bytes()))
    }

    /// Aligns a function or variable to at least this many bytes.
    pub fn set_alignment(&mut self, symbol: Symbol, bytes: u64) -> Result<()> {
        self.change(symbol, |symbol| {
            if !bytes.is_power_of_two() || bytes > MAX_ALIGNMENT {
                return Err(Error::new(format!("an alignment must be a power of two, and at most {MAX_ALIGNMENT}")));
            }
            symbol.alignment = symbol.alignment.max(bytes);
            Ok(())
        })
    }

    /// Puts a definition in a comdat group. Of all the groups with one name, the linker keeps one, whole.
    pub fn set_comdat(&mut self, symbol: Symbol, group: &str) -> Result<()> {
        let id = self.symbol_id(symbol)?;
        if group.is_empty() || group.contains('\0') {
            return Err(Error::new(format!("{group:?} cannot be a group's name")));
        }
        self.join_group(id, group);
        Ok(())
    }

    pub(super) fn join_group(&mut self, id: SymbolId, group: &str) {
        let new =
            || self.ir.comdats.push(Comdat { name: group.as_bytes().into(), selection: ir::ComdatSelection::Any });
        self.ir.symbols.declared[id].comdat = Some(*self.comdats.entry(group.into()).or_insert_with(new));
    }

    /// Keeps a definition that nothing seems to use, here and under the linker's `--gc-sections`.
    pub fn retain(&mut self, symbol: Symbol) -> Result<()> {
        self.change(symbol, |symbol| {
            (symbol.is_retained, symbol.has_unseen_uses) = (true, true);
            Ok(())
        })
    }

    /// Another name for a function or variable that this module defines, now or later.
    pub fn add_alias(&mut self, name: &str, linkage: Linkage, target: Symbol) -> Result<Symbol> {
        let given = self.symbol_id(target)?;
        let target = match self.ir.symbols[given].definition {
            Definition::Alias { target, .. } => target,
            _ => given,
        };
        let (declaration, size) = match &self.declarations[target] {
            Declaration::Variable(ty) => (Declaration::Variable(*ty), self.size_of(*ty)?),
            Declaration::Function { signature, .. } => (self.function_declaration(signature.clone())?, 0),
        };
        let ir::Symbol { is_function, convention, function_flags, thread_local, .. } = self.ir.symbols[target];
        let definition = Definition::Alias { target, offset: 0, size };
        let symbol = ir::Symbol {
            definition,
            is_function,
            convention,
            function_flags,
            thread_local,
            alignment: 1,
            ..ir::Symbol::default()
        };
        self.declare(name, linkage, symbol, declaration)
    }

    /// Defines a declared function as whichever one `resolver` returns when the program is loaded: an ifunc.
    pub fn define_by_resolver(&mut self, function: Symbol, resolver: Symbol) -> Result<()> {
        let resolver = self.function_id(resolver)?;
        self.change(function, |symbol| {
            if !symbol.is_function || symbol.is_defined() {
                return Err(Error::new("this is a variable, or is defined already"));
            }
            symbol.definition = Definition::IndirectFunction { resolver };
            Ok(())
        })
    }

    /// Has a function with no parameters run before `main`, those of lower `priority` first. C's default is 65535.
    pub fn add_constructor(&mut self, function: Symbol, priority: u16) -> Result<()> {
        self.initializer(function, priority).map(|entry| self.ir.constructors.push(entry))
    }

    /// Has one run as the program ends, those of lower `priority` last.
    pub fn add_destructor(&mut self, function: Symbol, priority: u16) -> Result<()> {
        self.initializer(function, priority).map(|entry| self.ir.destructors.push(entry))
    }

    fn initializer(&self, function: Symbol, priority: u16) -> Result<Initializer> {
        Ok(Initializer { priority: priority.into(), function: self.function_id(function)?, associated: None })
    }

    fn function_id(&self, function: Symbol) -> Result<SymbolId> {
        let id = self.symbol_id(function)?;
        let symbol = &self.ir.symbols[id];
        if symbol.is_function {
            Ok(id)
        } else {
            Err(Error::new(format!("`{}` is not a function", symbol.display_name())))
        }
    }

    fn change(&mut self, symbol: Symbol, change: impl FnOnce(&mut ir::Symbol) -> Result<()>) -> Result<()> {
        let id = self.symbol_id(symbol)?;
        let symbol = &mut self.ir.symbols.declared[id];
        change(symbol).map_err(|error| named(&symbol.display_name(), error))
    }
}
