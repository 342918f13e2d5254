//! The passes that one function goes through, and the memory that a thread reuses between functions.

use std::time::Instant;

use super::Bodies;
use crate::codegen::context::Context;
use crate::codegen::debug::Describer;
use crate::codegen::frame::{Frame, Plan, Wrapper};
use crate::codegen::layout::{Layout, Tails};
use crate::codegen::machine::{Allocatable, MachineFunction};
use crate::codegen::{allocate, disputes, emit, legalize, prepare, select};
use crate::error::{Error, Result, catch_panic};
use crate::image::CompiledFunction;
use crate::ir::analysis::ControlFlow;
use crate::ir::debug::Nodes;
use crate::ir::{Function, FunctionId, Module, validate};
use crate::options::{Allocator, Options};
use crate::statistics::Statistics;

/// Is shown the worker's memory after each pass, with the name of the pass.
type Observer<'a> = &'a mut dyn FnMut(&Context, &'static str, Leaves, &Memory);

pub(crate) struct Worker<'a, B: Bodies> {
    module: &'a Module,
    bodies: &'a B,
    options: &'a Options,
    reading: B::Scratch,
    memory: Memory,
    /// The pass that is running, for an internal error to name.
    pass: &'static str,
    started: Instant,
    /// The function whose listing is printed after each pass, in a build with debug assertions.
    dumped: Option<std::ffi::OsString>,
    observer: Option<Observer<'a>>,
}

#[derive(Default)]
pub(crate) struct Memory {
    pub function: Function,
    flow: ControlFlow,
    validate: validate::Scratch,
    prepare: prepare::Scratch,
    legalize: legalize::Scratch,
    pub select: select::Scratch,
    pub machine: MachineFunction,
    pub allocatable: Allocatable,
    pub allocate: allocate::Scratch,
    pub frame: Frame,
    pub wrapper: Wrapper,
    tails: Tails,
    layout: Layout,
    pub emit: emit::Scratch,
    debug: Describer,
    pub statistics: Statistics,
    /// A pass that has something to say of its decisions is lent this.
    pub remarks: crate::ir::Remarks,
}

/// What a pass leaves behind.
#[derive(Clone, Copy)]
pub(crate) enum Leaves {
    Ir,
    MachineIr,
    Nothing,
}

impl Memory {
    pub fn listing(&self, context: &Context, leaves: Leaves) -> Option<String> {
        match leaves {
            Leaves::Ir => Some(self.function.listing(context.module)),
            Leaves::MachineIr => Some(self.machine.listing(context)),
            Leaves::Nothing => None,
        }
    }
}

impl<'a, B: Bodies> Worker<'a, B> {
    pub fn new(module: &'a Module, bodies: &'a B, options: &'a Options) -> Self {
        let dumped = if cfg!(debug_assertions) { std::env::var_os("OBJWRIGHT_DUMP") } else { None };
        let (reading, memory) = (B::Scratch::default(), Memory::default());
        Worker { module, bodies, options, reading, memory, pass: "", started: Instant::now(), dumped, observer: None }
    }

    /// Also makes the allocator and the emitter record what they do.
    pub fn observed_by(mut self, observer: Observer<'a>) -> Self {
        (self.memory.allocate.trace, self.memory.emit.always_marks) = (Some(Default::default()), true);
        self.memory.remarks = crate::ir::Remarks::kept();
        Worker { observer: Some(observer), ..self }
    }

    pub fn finish(self) -> (Vec<Error>, Statistics) {
        (self.memory.validate.warnings, self.memory.statistics)
    }

    pub fn compile(&mut self, id: FunctionId) -> Result<CompiledFunction> {
        let symbol = &self.module.symbols[self.module.functions[id].symbol];
        let outcome = catch_panic(|| self.run_passes(id))
            .unwrap_or_else(|cause| Err(internal_error(self.module, id, self.pass, &cause)));
        let outcome = outcome.map_err(|error| self.memory.function.origins.locate(error));
        if outcome.is_err() {
            // A pass that stopped halfway may have left its scratch memory in any state.
            (self.reading, self.memory) = Default::default();
        }
        outcome.map_err(|error| error.or_at(symbol.position))
    }

    fn run_passes(&mut self, id: FunctionId) -> Result<CompiledFunction> {
        let (module, bodies) = (self.module, self.bodies);
        let backend = crate::target::backend_of(module.target);
        let context = &Context::new(module, self.options, backend.machine, id)?;
        self.memory.flow.invalidate();
        self.memory.statistics.functions += 1;

        self.pass = "read bodies";
        bodies.load(module, id, &mut self.memory.function, &mut self.reading)?;
        self.end_pass(context, Leaves::Nothing);
        self.run(context, "validate", Leaves::Ir, |it| {
            validate::validate(module, &it.function, &mut it.flow, &mut it.validate)?;
            disputes::warn_of_disputes(context, &it.function, &it.flow, &mut it.validate.warnings);
            Ok(())
        })?;
        self.prepare(context, prepare::EARLY)?;
        self.run(context, "legalize", Leaves::Ir, |it| {
            legalize::legalize(context, backend.vectors, &mut it.function, &mut it.flow, &mut it.legalize)
        })?;
        self.prepare(context, prepare::LATE)?;
        self.run(context, "select", Leaves::MachineIr, |it| {
            select::select(context, backend.selection, &it.function, &mut it.flow, &mut it.select, &mut it.machine)
        })?;
        let nodes = self.memory.function.debug.subprogram.get().and(bodies.debug()).map(Nodes::new);
        self.memory.emit.is_described = nodes.is_some();
        self.describe(context, nodes, |it, nodes| {
            it.debug.read_records((context, nodes), (&it.function, &it.flow.loops), &it.select, &mut it.machine)
        })?;

        let plan = Plan::new(context, &self.memory.machine)?;
        let allocator = context.options.allocator.unwrap_or(if context.optimize {
            Allocator::Coloring
        } else {
            Allocator::LinearScan
        });
        self.run(context, "allocate", Leaves::MachineIr, |it| {
            plan.list_allocatable(context, &mut it.allocatable);
            let verify = context.options.verify;
            allocate::allocate(
                &mut it.machine,
                &it.allocatable,
                allocator,
                verify,
                &mut it.allocate,
                &mut it.statistics,
            )
            .map_err(|fault| internal_error(module, id, "allocate", fault.message()))
        })?;
        self.run(context, "frame", Leaves::MachineIr, |it| {
            it.frame.build(context, &it.function, &mut it.machine, plan)?;
            it.wrapper.wrap(context, &mut it.machine, &it.frame);
            Ok(())
        })?;
        if context.optimize {
            self.run(context, "polish", Leaves::MachineIr, |it| {
                (backend.polish)(context, &it.frame, &mut it.machine);
                it.tails.merge(&mut it.machine, &mut it.wrapper.coverage);
                Ok(())
            })?;
        }
        // No pass may add, move or change an instruction after this.
        self.describe(context, nodes, |it, nodes| {
            it.debug.follow_values((context, nodes), &it.function, (&it.machine, &it.frame))
        })?;
        self.run(context, "lay out", Leaves::MachineIr, |it| {
            it.layout.compute(context, &mut it.machine, &it.frame, &it.wrapper.coverage);
            Ok(())
        })?;

        let mut compiled = CompiledFunction::default();
        self.run(context, "encode", Leaves::Nothing, |it| {
            emit::emit(
                context,
                backend.emit,
                &it.machine,
                (&it.frame, &it.wrapper.coverage),
                &it.layout,
                &mut it.emit,
                &mut compiled,
            )
        })?;
        self.describe(context, nodes, |it, _| {
            compiled.debug = Some(Box::new(it.debug.describe(context, &it.machine, &it.frame, &it.emit.marks)));
            Ok(())
        })?;
        let Memory { function, frame, machine, .. } = &mut self.memory;
        compiled.exceptions = std::mem::take(&mut function.exceptions);
        compiled.frame = frame.summary(context, &machine.needs);
        Ok(compiled)
    }

    fn prepare(&mut self, context: &Context, passes: &[prepare::Pass]) -> Result<()> {
        passes.iter().try_for_each(|pass| {
            self.run(context, pass.name, Leaves::Ir, |it| {
                (pass.run)(context, &mut it.function, &mut it.flow, &mut it.prepare)
            })
        })
    }

    /// Runs `step` for a function that has debug information.
    fn describe(
        &mut self,
        context: &Context,
        nodes: Option<Nodes>,
        step: impl FnOnce(&mut Memory, Nodes) -> Result<()>,
    ) -> Result<()> {
        nodes.map_or(Ok(()), |nodes| self.run(context, "debug information", Leaves::Nothing, |it| step(it, nodes)))
    }

    fn run(
        &mut self,
        context: &Context,
        name: &'static str,
        leaves: Leaves,
        pass: impl FnOnce(&mut Memory) -> Result<()>,
    ) -> Result<()> {
        self.pass = name;
        pass(&mut self.memory)?;
        self.end_pass(context, leaves);
        Ok(())
    }

    fn end_pass(&mut self, context: &Context, leaves: Leaves) {
        if self.options.time_passes {
            let now = Instant::now();
            self.memory.statistics.add_time(self.pass, now - std::mem::replace(&mut self.started, now));
        }
        if let Some(observer) = &mut self.observer {
            observer(context, self.pass, leaves, &self.memory);
        }
        if let Some(name) = &self.dumped
            && *name.as_encoded_bytes() == *self.module.symbols[context.header.symbol].name
            && let Some(listing) = self.memory.listing(context, leaves)
        {
            eprintln!("; after {}\n{listing}", self.pass);
        }
    }
}

fn internal_error(module: &Module, id: FunctionId, pass: &str, cause: &str) -> Error {
    let name = module.symbols[module.functions[id].symbol].display_name();
    Error::internal(format_args!("in the pass `{pass}` on the function `{name}`"), cause)
}
