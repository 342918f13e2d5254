//! The builder of one function: how it starts, takes steps, and remembers its first error.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;

use super::blocks::Blocks;
use super::classify::{Lowered, Mode};
use super::debug::{FunctionDescription, Place};
use super::steps::{Steps, position_of};
use super::symbols::Declaration;
use super::variables::Latest;
use super::{FunctionBody, Module, Owner, Symbol, Type};
use crate::error::{Error, Position, Result};
use crate::input::construct::{self, Constructor};
use crate::ir::analysis::ControlFlow;
use crate::ir::{self, FunctionFlags, FunctionHeader, Instruction, Opcode, Origin, Slot, validate};

/// A scalar or vector that a function has computed. It can be used wherever its instruction has surely run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: Owner,
    id: ir::Value,
}

/// Working memory, kept from function to function.
#[derive(Default)]
pub(super) struct Scratch {
    pub function: ir::Function,
    pub constructor: construct::Scratch,
    pub steps: Steps,
    pub latest: Latest,
    pub flow: ControlFlow,
    pub validator: validate::Scratch,
}

pub(super) enum Access<'m> {
    Exclusive(&'m mut Module),
    /// With what [`FunctionBuilder::module`] gives in its stead.
    Shared(&'m Module, Option<Box<Module>>),
}

impl Deref for Access<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        match self {
            Access::Exclusive(module) => module,
            Access::Shared(module, _) => module,
        }
    }
}

/// Adds instructions to a function, starting in its entry block.
///
/// Its methods return no errors. The first misuse is remembered, later calls do nothing, and
/// [`finish`](Self::finish) reports it with the source line, the function's name and the instruction's number.
#[must_use = "a function is defined by `finish`"]
pub struct FunctionBuilder<'m> {
    pub(super) module: Access<'m>,
    pub(super) module_owner: Owner,
    pub(super) owner: Owner,
    pub(super) header: FunctionHeader,
    pub(super) lowered: Arc<Lowered>,
    pub(super) scratch: Box<Scratch>,
    pub(super) blocks: Blocks,
    /// Of the step in hand.
    pub(super) origin: Origin,
    /// Of what comes before the first step. It has no line, and so belongs to the prologue.
    pub(super) prologue: Origin,
    pub(super) error: Option<Error>,
    pub(super) parameters: Vec<ir::Value>,
    /// The pointer to room for the result, if it is returned in memory.
    pub(super) result_room: ir::Value,
    /// The variables that must start as zero.
    pub(super) zeroed: Vec<Slot>,
    /// The starts of the lifetimes of calls' results, which count only if the user ends them.
    pub(super) tentative_starts: Vec<ir::Value>,
    /// The pointers into the middle of objects that a collector may move.
    pub(super) interior: FxHashSet<ir::Value>,
    pub(super) description: FunctionDescription,
    pub(super) place: Place,
}

impl Module {
    /// Starts the body of a declared function.
    pub fn define_function(&mut self, function: Symbol) -> Result<FunctionBuilder<'_>> {
        let scratch = self.scratch.take().unwrap_or_default();
        FunctionBuilder::start(Access::Exclusive(self), function, scratch)
    }

    /// Builds and checks the body of a declared function without changing the module, so any number of threads can
    /// do so at once. Declare what it needs first, and give the result to [`add_function`](Self::add_function).
    pub fn build_function(&self, function: Symbol, build: impl FnOnce(&mut FunctionBuilder)) -> Result<FunctionBody> {
        let mut builder = FunctionBuilder::start(Access::Shared(self, None), function, Box::default())?;
        build(&mut builder);
        builder.complete()
    }
}

impl<'m> FunctionBuilder<'m> {
    fn start(module: Access<'m>, function: Symbol, mut scratch: Box<Scratch>) -> Result<FunctionBuilder<'m>> {
        let symbol = module.symbol_id(function)?;
        let Declaration::Function { lowered, is_begun, .. } = &module.declarations[symbol] else {
            return Err(module.locate(&Error::at(position_of(symbol), "this is not a function"), None));
        };
        is_begun.store(true, Ordering::Relaxed);
        let lowered = lowered.clone();
        let mut header = FunctionHeader { symbol, signature: lowered.signature.clone(), ..FunctionHeader::default() };
        header.attributes.flags = module.ir.symbols[symbol].function_flags;
        header.attributes.flags.set(FunctionFlags::PROBE_STACK, lowered.probes_stack);
        scratch.steps.clear();
        scratch.latest.clear();
        let mut builder = FunctionBuilder {
            module_owner: module.owner,
            module,
            owner: Owner::new(),
            header,
            lowered,
            scratch,
            blocks: Blocks::default(),
            origin: Origin::UNKNOWN,
            prologue: Origin::UNKNOWN,
            error: None,
            parameters: Vec::new(),
            result_room: ir::Value::NONE,
            zeroed: Vec::new(),
            tentative_starts: Vec::new(),
            interior: FxHashSet::default(),
            description: FunctionDescription::default(),
            place: Place::default(),
        };
        builder.open(position_of(symbol)).map_err(|error| builder.locate(error))?;
        Ok(builder)
    }
}

impl FunctionBuilder<'_> {
    fn open(&mut self, position: Position) -> Result<()> {
        self.code().begin(position);
        self.origin = self.code().start_instruction(position);
        self.prologue = self.origin;
        let entry = self.block();
        self.enter(entry)?;

        let lowered = self.lowered.clone();
        let mut incoming = self.function().parameters(ir::Block::ENTRY).to_vec().into_iter();
        let mut next = |is_present: bool| is_present.then(|| incoming.next()).flatten().unwrap_or(ir::Value::NONE);
        self.result_room = next(lowered.result.mode == Mode::Indirect);
        for passing in &lowered.arguments {
            let value = self.receive(passing, next(passing.mode != Mode::Absent))?;
            self.parameters.push(value);
        }
        Ok(())
    }

    /// The module, in which to declare what the function turns out to need.
    /// Within [`Module::build_function`], where the module is shared, calling this is an error.
    pub fn module(&mut self) -> &mut Module {
        match &mut self.module {
            Access::Exclusive(module) => module,
            Access::Shared(module, stand_in) => {
                let problem = "`build_function` shares the module, so `module` cannot change it: declare things first";
                self.error.get_or_insert_with(|| Error::new(problem));
                stand_in.get_or_insert_with(|| Box::new(Module::for_target(module.ir.target, module.context.target)))
            }
        }
    }

    /// Leaves out the stack check of a function with [`Convention::GO`](super::Convention::GO) or `GO_ABI0`, as
    /// `//go:nosplit` does.
    pub fn set_nosplit(&mut self) {
        self.header.attributes.flags |= FunctionFlags::NO_SPLIT;
    }

    /// Makes the function grow a segmented stack through libgcc's `__morestack`, as `-fsplit-stack` does. x86-64 only.
    pub fn set_split_stack(&mut self) {
        self.header.attributes.flags |= FunctionFlags::SPLIT_STACK;
    }

    /// Lets the function use processor features, in LLVM's spelling, such as `+sse4.2,+popcnt`.
    pub fn set_features(&mut self, features: &str) {
        self.header.attributes.features = Some(features.into());
    }

    /// A value's type; `VOID` if it is no value of this function's. A value has no signedness and says nothing of what
    /// it points to, so integers come back as `I8` to `I128`, and addresses as `POINTER` or `REFERENCE`.
    pub fn type_of(&self, value: Value) -> Type {
        match self.operand(value) {
            Ok(id) if self.interior.contains(&id) => Type::POINTER,
            Ok(id) => Type::of_value(self.function()[id].ty),
            Err(_) => Type::VOID,
        }
    }

    /// Takes one numbered step, unless an earlier one has failed.
    pub(super) fn attempt<T>(
        &mut self,
        method: &'static str,
        action: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        let position = self.scratch.steps.add(method, self.place.location);
        let origins = &mut self.scratch.function.origins;
        self.origin = origins.add(position);
        origins.sources[self.origin].location = self.place.location.node();
        let outcome = self.check_module().and_then(|()| action(self));
        outcome.map_err(|error| self.error = Some(error.or_at(position))).ok()
    }

    /// A step that adds to the current block.
    pub(super) fn effect<T>(&mut self, method: &'static str, action: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        self.attempt(method, |builder| match builder.is_terminated() {
            true => Err(Error::new("the block has ended already: `switch_to` another")),
            false => action(builder),
        })
    }

    /// A step that adds to the current block and gives a value.
    pub(super) fn compute(
        &mut self,
        method: &'static str,
        action: impl FnOnce(&mut Self) -> Result<ir::Value>,
    ) -> Value {
        let id = self.effect(method, action);
        self.handle(id)
    }

    pub(super) fn check_module(&self) -> Result<()> {
        if self.module.owner == self.module_owner {
            Ok(())
        } else {
            Err(Error::new("a function's module was replaced"))
        }
    }

    /// The constructor, at the end of the current block.
    #[inline]
    pub(super) fn code(&mut self) -> Constructor<'_> {
        let (module, Scratch { function, constructor, .. }) = (&*self.module, &mut *self.scratch);
        let mut code =
            Constructor::with_header(&module.ir, &module.context, &self.header, function, constructor, &|_| {
                "a block that this names".into()
            });
        (code.block, code.cursor.block, code.cursor.origin) = (self.blocks.tail, self.blocks.tail, self.origin);
        code
    }

    pub(super) fn function(&self) -> &ir::Function {
        &self.scratch.function
    }

    pub(super) fn position(&self) -> Position {
        self.function().origins.position(self.origin)
    }

    pub(super) fn emit(&mut self, opcode: Opcode, ty: ir::Type, operands: &[ir::Value]) -> ir::Value {
        self.code().emit(opcode, ty, operands)
    }

    /// Makes a value that lies in no block.
    pub(super) fn create(&mut self, instruction: Instruction) -> ir::Value {
        self.scratch.function.create(instruction.at(self.origin))
    }

    pub(super) fn handle(&self, id: Option<ir::Value>) -> Value {
        Value { owner: self.owner, id: id.unwrap_or(ir::Value::NONE) }
    }

    pub(super) fn operand(&self, value: Value) -> Result<ir::Value> {
        if value.owner != self.owner {
            return Err(Error::new("this value belongs to another function"));
        }
        value.id.get().ok_or_else(|| Error::new("this uses the result of a call that returns nothing"))
    }

    pub(super) fn operands(&self, values: &[Value]) -> Result<smallvec::SmallVec<[ir::Value; 4]>> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    /// An operand that leaves the function's sight: one that is stored, passed or returned.
    pub(super) fn escaping(&self, value: Value) -> Result<ir::Value> {
        let id = self.operand(value)?;
        if !self.interior.is_empty() && self.interior.contains(&id) {
            return Err(Error::new(
                "a collector could not follow this pointer into the middle of an object: use its reference, or \
                 `convert` it to a `POINTER` that lasts until the next collection",
            ));
        }
        Ok(id)
    }

    pub(super) fn typed_operand(&self, value: Value, wanted: ir::Type) -> Result<ir::Value> {
        let id = self.escaping(value)?;
        match self.function()[id].ty {
            found if found == wanted => Ok(id),
            found => Err(Error::new(format!("a value of type {found:?} is given where {wanted:?} is needed"))),
        }
    }

    /// A pointer or a reference.
    pub(super) fn address_operand(&self, value: Value) -> Result<ir::Value> {
        let id = self.operand(value)?;
        if self.function()[id].ty == ir::Type::REFERENCE {
            Ok(id)
        } else {
            self.typed_operand(value, ir::Type::POINTER)
        }
    }
}
