//! What every pass may know about the function that it works on.

use crate::ir::{FunctionHeader, Module, SymbolId};
use crate::options::{Architecture, Options};
use crate::target::Features;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub header: &'a FunctionHeader,
    pub architecture: Architecture,
    pub features: Features,
    /// `-O2`, and the function is not `optnone`.
    pub optimize: bool,
}

impl Context<'_> {
    /// The symbol of a function of libc or of the compiler's runtime.
    pub fn runtime_function(&self, name: &str) -> SymbolId {
        self.module.symbols.runtime(name, true)
    }
}
