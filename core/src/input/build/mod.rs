//! Builds a module through calls in place of text. The `objwright` crate exports the public types here.
//!
//! A builder makes the same IR as the reader and is checked by the same validator. Each step that a user takes gets
//! a position, which indexes `Module::steps`, so that an error from any later pass can name its function and step.

mod calls;
mod classify;
mod debug;
mod function;
mod operations;
mod pointers;
mod print;
mod signature;
mod symbols;
mod types;
mod variables;

pub use function::{Block, FunctionBuilder, Value};
pub use operations::{Binary, Comparison, Conversion, Unary};
pub use signature::{Convention, Role, Signature};
pub use symbols::{Data, Linkage, Symbol};
pub use types::{Record, Type};
pub use variables::Variable;

use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::driver::Bodies;
use crate::error::{Error, Position, Result};
use crate::id::IdVec;
use crate::ir::{self, FunctionId, SymbolId};
use crate::options::{OptLevel, Options};
use crate::triple::Target;

/// Tells one module's or function's handles from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Owner(u64);

impl Owner {
    /// The owner of the scalar types.
    const EVERYONE: Owner = Owner(0);

    fn new() -> Owner {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Owner(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Functions and data that become one object. It prints as LLVM IR.
pub struct Module {
    owner: Owner,
    ir: ir::Module,
    layouts: Vec<types::Layout>,
    declarations: IdVec<SymbolId, symbols::Declaration>,
    names: FxHashMap<String, SymbolId>,
    bodies: Functions,
    steps: Vec<Step>,
    debug: debug::Description,
    scratch: function::Scratch,
}

/// One call to a builder that may add instructions.
#[derive(Clone, Copy)]
struct Step {
    symbol: SymbolId,
    /// Counted from 1 within its function; 0 for the declaration.
    number: u32,
    method: &'static str,
    line: u32,
    column: u32,
}

impl Module {
    /// An empty module. The target is fixed from the start, since it decides how structs are passed.
    pub fn new(target: impl Into<Target>) -> Module {
        Module {
            owner: Owner::new(),
            ir: ir::Module::new(target),
            layouts: Vec::new(),
            declarations: IdVec::default(),
            names: FxHashMap::default(),
            bodies: Functions::default(),
            steps: Vec::new(),
            debug: debug::Description::default(),
            scratch: function::Scratch::default(),
        }
    }

    /// Sets one of the runtime's constants that [`Convention::HIPE`] needs, such as `P_NSP_LIMIT`.
    pub fn set_hipe_literal(&mut self, name: &str, value: i32) {
        self.ir.flags.hipe_literals.retain(|(known, _)| known != name);
        self.ir.flags.hipe_literals.push((name.into(), value.into()));
    }

    fn add_step(&mut self, step: Step) -> Position {
        self.steps.push(step);
        self.steps.len() as Position - 1
    }

    fn place(&self, position: usize) -> Option<String> {
        let step = self.steps.get(position)?;
        let name = self.ir.symbols[step.symbol].display_name();
        Some(match step.number {
            0 => format!("`{name}`"),
            number => format!("function `{name}`, instruction {number} (`{}`)", step.method),
        })
    }

    /// Puts an error's positions into words.
    fn locate(&self, error: &Error) -> Error {
        let place = error.offset().and_then(|position| self.place(position)).map(|place| format!("in {place}: "));
        let note = error.note().and_then(|(note, position)| Some(format!("; {note}: {}", self.place(position)?)));
        Error::new(format!("{}{error}{}", place.unwrap_or_default(), note.unwrap_or_default()))
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Module").field("target", &self.ir.target).finish_non_exhaustive()
    }
}

/// The finished bodies of a module.
#[derive(Default)]
pub struct Functions(IdVec<FunctionId, ir::Function>);

impl Bodies for Functions {
    type Scratch = ();

    fn load(&self, _: &ir::Module, id: FunctionId, function: &mut ir::Function, _: &mut ()) -> Result<()> {
        function.clone_from(&self.0[id]);
        Ok(())
    }

    fn size(&self, id: FunctionId) -> usize {
        const BYTES_PER_INSTRUCTION: usize = 48;
        self.0[id].order.len() * BYTES_PER_INSTRUCTION
    }
}

/// A complete module, as a compiler takes it.
pub enum Input<'m> {
    Built(&'m ir::Module, &'m Functions),
    /// Debug information is written from metadata, so a module that has some goes through its text.
    Text(String),
}

pub fn input<'m>(module: &'m Module, options: &Options) -> Result<Input<'m>> {
    if options.choose_target(Some(module.ir.target.triple()))? != module.ir.target {
        return Err(Error::new(format!("this module was built for {}", module.ir.target.triple())));
    }
    module.check_definitions().map_err(|error| module.locate(&error))?;
    Ok(match options.level {
        _ if !module.debug.is_enabled() => Input::Built(&module.ir, &module.bodies),
        OptLevel::O0 => Input::Text(print::KeepingVariables(module).to_string()),
        OptLevel::O2 => Input::Text(module.to_string()),
    })
}

/// Restates an error or warning from compiling [`input`] in the builder's terms.
pub fn locate(module: &Module, input: &Input, error: &Error) -> Error {
    let Input::Text(text) = input else { return module.locate(error) };
    // The printer ends each instruction's line with its position.
    let line = error.offset().and_then(|offset| text.get(offset..)?.lines().next());
    let position = line.and_then(|line| line.rsplit_once("; ")?.1.parse::<Position>().ok());
    module
        .locate(&position.map_or_else(|| Error::new(error.message()), |position| Error::at(position, error.message())))
}
