//! What every pass may know about the function that it works on.

use std::cell::RefCell;
use std::sync::atomic::{AtomicI64, Ordering};

use super::demands::Demands;
use super::program::{Finished, Program};
use crate::ir::{
    ConventionNumber, Definition, Function, FunctionFlags, FunctionHeader, FunctionId, Linkage, Module, Opcode,
    Remarks, Subject, Symbol, SymbolId, Value, Variable,
};

/// All that the optimiser knows of a target.
#[derive(Clone, Copy, Default)]
pub struct Costs {
    /// The width of a vector register, or 0 if the function may use none.
    pub vector_bytes: u32,
    /// Whether one instruction multiplies lanes of 32 bits, and one takes their least or greatest.
    pub has_word_vectors: bool,
    /// Whether one instruction compares lanes of 64 bits.
    pub compares_wide_lanes: bool,
    /// Whether each lane can be shifted by an amount of its own.
    pub shifts_lanes_apart: bool,
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub module: &'a Module,
    pub id: FunctionId,
    pub header: &'a FunctionHeader,
    /// `None` until all reachable bodies have been read.
    pub program: Option<&'a Program>,
    pub costs: Costs,
    /// One bit for each processor feature that a function's code may use.
    pub features_of: &'a dyn Fn(FunctionId) -> u64,
    /// What a call in a convention asks of the caller's frame.
    pub demands_of: &'a dyn Fn(ConventionNumber) -> Demands,
    /// Nothing may make the code longer.
    pub for_size: bool,
    /// A collector or a stack mover finds pointers by their type, so none may travel as an integer, or be formed
    /// where the program would not have formed it.
    pub pointers_move: bool,
    pub remarks: &'a RefCell<Remarks>,
    /// How many more transformations may be made, when a fault is being bisected.
    pub fuel: Option<&'a AtomicI64>,
}

impl<'a> Setting<'a> {
    #[inline]
    pub fn has(&self, flags: FunctionFlags) -> bool {
        self.header.attributes.flags.intersects(flags)
    }

    /// Asked once for each transformation that may be left out.
    #[inline]
    pub fn permits(&self) -> bool {
        self.fuel.is_none_or(|fuel| fuel.fetch_sub(1, Ordering::Relaxed) > 0)
    }

    #[inline]
    pub fn remark(&self, subject: Subject, text: impl FnOnce() -> String) {
        self.remarks.borrow_mut().add(subject, text);
    }

    /// Whether the definition that the program ends up with behaves as this one does.
    pub fn is_binding(&self, symbol: &Symbol) -> bool {
        match symbol.linkage {
            Linkage::Private | Linkage::Internal => true,
            Linkage::External => symbol.is_dso_local || !self.module.flags.semantic_interposition,
            Linkage::Weak => symbol.is_odr,
            Linkage::Common => false,
        }
    }

    /// The body that a call of `id` runs, or an equivalent one, if it has had its turn.
    pub fn finished(&self, id: SymbolId) -> Option<(FunctionId, &'a Finished)> {
        let symbol = &self.module.symbols[id];
        let holder = match (symbol.local_copy, symbol.definition) {
            (Some(copy), _) => &self.module.symbols[copy],
            _ if !self.is_binding(symbol) => return None,
            (_, Definition::Alias { target, offset: 0, .. }) => &self.module.symbols[target],
            _ => symbol,
        };
        let Definition::Function(callee) = holder.definition else { return None };
        self.is_binding(holder).then(|| Some((callee, self.program?.finished_before(callee, self.id)?)))?
    }

    /// The variable, if it holds its initializer for ever.
    pub fn constant_variable(&self, id: SymbolId) -> Option<&'a Variable> {
        let symbol = &self.module.symbols[id];
        let Definition::Variable(variable) = symbol.definition else { return None };
        let variable = &self.module.variables[variable];
        let is_only_read = || self.program.is_some_and(|program| !program.uses[id].is_exposed);
        (self.is_binding(symbol) && (variable.is_constant || is_only_read())).then_some(variable)
    }
}

/// The symbol that a `Call` or an `Invoke` calls directly.
#[inline]
pub fn direct_callee(function: &Function, call: Value) -> Option<SymbolId> {
    let callee = &function[function.resolved(function.operands(call)[0])];
    (callee.opcode == Opcode::Symbol && callee.offset() == 0).then(|| callee.symbol())
}
