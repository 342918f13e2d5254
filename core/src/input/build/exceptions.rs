//! Calls that unwind, and the blocks that they unwind to. The tables are those that gcc's personality routines read.

use super::{Block, FunctionBuilder, Linkage, Module, Signature, Symbol, Type, Value};
use crate::error::Result;
use crate::ir::{self, Instruction, SymbolId};

/// C++'s, in libstdc++ and libc++abi. It runs cleanups and catch-alls for any language's exceptions.
const DEFAULT_PERSONALITY: &str = "__gxx_personality_v0";

/// The exceptions that a landing pad wants to see.
#[derive(Clone, Debug, Default)]
pub struct Handler {
    is_cleanup: bool,
    catches: Vec<Option<Symbol>>,
}

impl Handler {
    /// One that wants none yet.
    pub fn new() -> Handler {
        Handler::default()
    }

    /// Also stops for exceptions that only pass through, and must [`resume`](FunctionBuilder::resume) them.
    pub fn cleanup(self) -> Handler {
        Handler { is_cleanup: true, ..self }
    }

    /// Catches those that the personality routine matches with `type_info`: for C++, a symbol such as `_ZTIi`.
    /// The first catch that matches is taken.
    pub fn catch(mut self, type_info: Symbol) -> Handler {
        self.catches.push(Some(type_info));
        self
    }

    /// Catches all the others.
    pub fn catch_all(mut self) -> Handler {
        self.catches.push(None);
        self
    }
}

/// An exception on its way through a function. Its parts are plain values, which variables can carry to a shared block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    /// A `POINTER` to the unwinder's `_Unwind_Exception`.
    pub object: Value,
    /// An `I32` that says which catch matched; see [`FunctionBuilder::is_caught_as`].
    pub selector: Value,
}

impl FunctionBuilder<'_> {
    /// Names the routine that reads this function's tables. The default is C++'s, `__gxx_personality_v0`;
    /// `__gcc_personality_v0` needs no C++ library, and only runs cleanups.
    pub fn set_personality(&mut self, routine: Symbol) {
        self.attempt("set_personality", |builder| {
            builder.module.symbol_id(routine).map(|id| builder.header.personality = Some(id))
        });
    }

    /// From now on, an exception from any call goes to `pad`, which must begin with [`landing_pad`](Self::landing_pad).
    /// With `None`, as at first, it leaves the function. Returns the former setting.
    pub fn unwind_to(&mut self, pad: Option<Block>) -> Option<Block> {
        std::mem::replace(&mut self.blocks.unwind, pad)
    }

    /// Begins a block that only unwinding reaches, and gives the exception.
    ///
    /// The unwinder looks at one pad in each function. So `handler` must list the catches of the enclosing `try`s too.
    pub fn landing_pad(&mut self, handler: &Handler) -> Exception {
        let parts = self.effect("landing_pad", |builder| {
            let mut clauses: Vec<ir::Clause> = Vec::new();
            for &type_info in &handler.catches {
                let type_info = type_info.map(|symbol| builder.module.symbol_id(symbol)).transpose()?;
                clauses.push(builder.code().catch_clause(type_info));
            }
            let ty = builder.exception_type()?;
            let caught = builder.code().landing_pad(ty, ir::Handler { cleanup: handler.is_cleanup, clauses })?;
            builder.members(caught)
        });
        let (object, selector) = self.pair(parts);
        Exception { object, selector }
    }

    /// A `BOOL`: whether the exception matched the [`catch`](Handler::catch) of `type_info`, or with `None` the
    /// catch-all.
    pub fn is_caught_as(&mut self, exception: Exception, type_info: Option<Symbol>) -> Value {
        self.compute("is_caught_as", |builder| {
            let selector = builder.typed_operand(exception.selector, ir::Type::I32)?;
            let type_info = type_info.map(|symbol| builder.module.symbol_id(symbol)).transpose()?;
            let mut cursor = builder.code().cursor;
            let wanted = cursor.add(Instruction::type_selector(type_info.unwrap_or_default()));
            Ok(cursor.compare(ir::Predicate::Equal, selector, wanted))
        })
    }

    /// Ends the block by letting an exception that was not caught go on to the function's caller.
    pub fn resume(&mut self, exception: Exception) {
        self.terminate("resume", |builder| {
            let (object, selector) = (builder.operand(exception.object)?, builder.operand(exception.selector)?);
            let ty = builder.exception_type()?;
            let mut code = builder.code();
            let whole = code.cursor.undefined(ty);
            let whole = code.insert_member(whole, object, &[0])?;
            let whole = code.insert_member(whole, selector, &[1])?;
            code.resume(whole)
        });
    }

    /// Places a call, as an invoke if it may unwind to a pad.
    pub(super) fn place_call(&mut self, call: Instruction) -> Result<ir::Value> {
        let flags = self.function().calls[call.call()].flags;
        if flags.contains(ir::CallFlags::RETURNS_TWICE) {
            self.scratch.latest.start_stretch();
        }
        let never_unwinds = flags.intersects(ir::CallFlags::NO_UNWIND | ir::CallFlags::MUST_TAIL);
        let Some(pad) = self.blocks.unwind.filter(|_| !never_unwinds) else { return Ok(self.code().emit_result(call)) };
        let (normal, pad) = (self.continuation(), self.label(pad)?);
        self.need_personality();
        let result = self.code().invoke(call, normal, pad)?;
        self.start_block(normal).map(|()| result)
    }

    /// A shared module cannot declare the default, so that waits until the function is added.
    fn need_personality(&mut self) {
        self.header.personality.get_or_insert(SymbolId::NONE);
    }

    fn exception_type(&mut self) -> Result<ir::Type> {
        self.need_personality();
        self.module.struct_type(&[ir::Type::POINTER, ir::Type::I32])
    }
}

impl Module {
    pub(super) fn default_personality(&mut self) -> Result<SymbolId> {
        let routine = match self.symbol(DEFAULT_PERSONALITY) {
            Some(declared) => declared,
            None => self.declare_function(
                DEFAULT_PERSONALITY,
                Linkage::External,
                Signature::new(&[], Type::I32).variadic(),
            )?,
        };
        self.symbol_id(routine)
    }
}
