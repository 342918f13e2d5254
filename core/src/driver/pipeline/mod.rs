//! The passes that one function goes through, and the memory that a thread reuses between functions.

mod stages;

use std::cell::Cell;
use std::mem::take;
use std::time::Instant;

use super::Bodies;
use crate::codegen::complaints::complain;
use crate::codegen::context::{Context, Features, Machine};
use crate::codegen::debug::Describer;
use crate::codegen::frame::{Frame, Plan, Wrapper};
use crate::codegen::layout::{Layout, Tails};
use crate::codegen::machine::{Allocatable, MachineFunction};
use crate::codegen::{allocate, disputes, emit, legalize, prepare, select};
use crate::error::{Error, Result, catch_panic};
use crate::image::CompiledFunction;
use crate::ir::analysis::ControlFlow;
use crate::ir::debug::Nodes;
use crate::ir::{Attributes, Function, FunctionId, Module, validate};
use crate::optimize::{Optimizer, Program};
use crate::options::{Allocator, Options};
use crate::statistics::Statistics;

/// Is shown the worker's memory after each pass, with the name of the pass.
type Observer<'a> = &'a mut dyn FnMut(&Context, &'static str, Leaves, &Memory);

pub(crate) struct Worker<'a, B: Bodies> {
    module: &'a Module,
    bodies: &'a B,
    options: &'a Options,
    /// What the optimiser knows of the module, once it has read it, and the definitions that it has found unused.
    program: Option<&'a Program>,
    unused: &'a [bool],
    /// Those of the last function, which the next most likely shares.
    features: Option<(&'a Attributes, Features)>,
    reading: B::Scratch,
    memory: Box<Memory>,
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
    /// Checks between passes keep apart from what the passes use.
    checking: (ControlFlow, validate::Scratch),
    pub optimizer: Option<Box<Optimizer>>,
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

thread_local! {
    /// A JIT compiles many tiny modules, for which growing the memory anew would take as long as the passes.
    static SPARE: Cell<Option<Box<Memory>>> = const { Cell::new(None) };
}

/// Memory that has held a larger function, in the measure of [`Bodies::size`], is not kept for another module.
const LARGEST_SPARE: usize = 16 << 10;

/// What a pass leaves behind.
#[derive(Clone, Copy)]
pub(crate) enum Leaves {
    /// IR that obeys every rule that the input does.
    TypedIr,
    /// IR in which a pointer and an `i64` may stand for each other, and which may hold the back end's operations.
    Ir,
    MachineIr,
    Nothing,
}

impl Memory {
    pub fn listing(&self, context: &Context, leaves: Leaves) -> Option<String> {
        match leaves {
            Leaves::Ir | Leaves::TypedIr => Some(self.function.listing(context.module)),
            Leaves::MachineIr => Some(self.machine.listing(context)),
            Leaves::Nothing => None,
        }
    }
}

impl<'a, B: Bodies> Worker<'a, B> {
    pub fn new(module: &'a Module, bodies: &'a B, options: &'a Options) -> Self {
        let dumped = if cfg!(debug_assertions) { std::env::var_os("OBJWRIGHT_DUMP") } else { None };
        let spare = if options.is_for_jit { SPARE.try_with(Cell::take).ok().flatten() } else { None };
        let (reading, memory) = (B::Scratch::default(), spare.unwrap_or_default());
        Worker {
            module,
            bodies,
            options,
            program: None,
            unused: &[],
            features: None,
            reading,
            memory,
            pass: "",
            started: Instant::now(),
            dumped,
            observer: None,
        }
    }

    pub fn knowing(self, program: &'a Program, unused: &'a [bool]) -> Self {
        Worker { program: Some(program), unused, ..self }
    }

    /// Also makes the allocator and the emitter record what they do.
    pub fn observed_by(mut self, observer: Observer<'a>) -> Self {
        (self.memory.allocate.trace, self.memory.emit.always_marks) = (Some(Default::default()), true);
        self.memory.remarks = crate::ir::Remarks::kept();
        Worker { observer: Some(observer), ..self }
    }

    pub fn finish(self) -> (Vec<Error>, Statistics) {
        let mut memory = self.memory;
        let outcome = (take(&mut memory.validate.warnings), take(&mut memory.statistics));
        let is_small = |id: FunctionId| self.bodies.size(id) <= LARGEST_SPARE;
        if self.options.is_for_jit && self.observer.is_none() && self.module.functions.ids().all(is_small) {
            // A thread that is ending has no use for it.
            let _ = SPARE.try_with(|spare| spare.set(Some(memory)));
        }
        outcome
    }

    pub fn compile(&mut self, id: FunctionId) -> Result<CompiledFunction> {
        self.guarded(id, |worker, context| worker.run_passes(context, id))
    }

    /// Turns a panic into an error, and gives each error its place.
    fn guarded<T>(&mut self, id: FunctionId, work: impl FnOnce(&mut Self, &Context) -> Result<T>) -> Result<T> {
        let (module, options) = (self.module, self.options);
        let machine = crate::target::backend_of(module.target).machine;
        if options.time_passes {
            self.started = Instant::now();
        }
        let symbol = &self.module.symbols[self.module.functions[id].symbol];
        let outcome = catch_panic(|| {
            let features = self.features_of(machine, id)?;
            work(self, &Context::new(module, options, machine, id, features)?)
        })
        .unwrap_or_else(|cause| Err(internal_error(self.module, id, self.pass, &cause)));
        let outcome = outcome.map_err(|error| self.memory.function.origins.locate(error));
        if outcome.is_err() {
            // A pass that stopped halfway may have left its scratch memory in any state.
            (self.reading, self.memory) = Default::default();
        }
        outcome.map_err(|error| error.or_at(symbol.position))
    }

    fn features_of(&mut self, machine: &Machine, id: FunctionId) -> Result<Features> {
        let attributes = &self.module.functions[id].attributes;
        match self.features {
            Some((known, features)) if known.has_features_of(attributes) => Ok(features),
            _ => Ok(self.features.insert((attributes, (machine.features)(attributes, self.options)?)).1),
        }
    }

    fn read(&mut self, context: &Context, id: FunctionId) -> Result<()> {
        let (module, bodies) = (self.module, self.bodies);
        self.pass = "read bodies";
        bodies.load(module, id, &mut self.memory.function, &mut self.reading)?;
        self.end_pass(context, Leaves::Nothing)?;
        self.run(context, "validate", Leaves::Ir, |it| {
            validate::validate(module, &it.function, &mut it.flow, &mut it.validate)?;
            disputes::warn_of_disputes(context, &it.function, &it.flow, &mut it.validate.warnings);
            Ok(())
        })
    }

    fn run_passes(&mut self, context: &Context, id: FunctionId) -> Result<CompiledFunction> {
        let (module, bodies) = (self.module, self.bodies);
        let backend = crate::target::backend_of(module.target);
        self.memory.statistics.functions += 1;
        self.load(context, id)?;
        self.prepare(context, prepare::FIRST)?;
        // The optimiser leaves no slot to promote, but computed gotos may have made some since.
        let function = &self.memory.function;
        if !context.optimize && function.slots.iter().any(|slot| slot.is_variable) {
            self.optimize(context, None, |run| run.promote_variables())?;
        } else if context.optimize
            && !function.slots.is_empty()
            && (self.program.is_none() || !function.labels.is_empty())
        {
            self.optimize(context, None, |run| run.replace_slots())?;
        }
        self.prepare(context, prepare::EARLY)?;
        self.run(context, "legalize", Leaves::Ir, |it| {
            legalize::legalize(context, backend.vectors, &mut it.function, &mut it.flow, &mut it.legalize)
        })?;
        let softened = prepare::softened_header(context)?;
        let context = &context.with_header(softened.as_ref().unwrap_or(context.header));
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
            complain(context, (&it.function, &it.machine), &it.frame, &mut it.validate.warnings)?;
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
        let Memory { function, frame, machine, .. } = &mut *self.memory;
        compiled.exceptions = take(&mut function.exceptions);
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
        self.end_pass(context, leaves)
    }

    fn is_watched(&self) -> bool {
        self.options.time_passes || self.options.verify || self.observer.is_some() || self.dumped.is_some()
    }

    fn end_pass(&mut self, context: &Context, leaves: Leaves) -> Result<()> {
        if self.options.time_passes {
            let now = Instant::now();
            self.memory.statistics.add_time(self.pass, now - std::mem::replace(&mut self.started, now));
        }
        if let Some(observer) = &mut self.observer {
            observer(context, self.pass, if let Leaves::TypedIr = leaves { Leaves::Ir } else { leaves }, &self.memory);
        }
        if let Some(name) = &self.dumped
            && *name.as_encoded_bytes() == *self.module.symbols[context.header.symbol].name
            && let Some(listing) = self.memory.listing(context, leaves)
        {
            eprintln!("; after {}\n{listing}", self.pass);
        }
        let Memory { function, checking: (flow, scratch), .. } = &mut *self.memory;
        let outcome = match leaves {
            Leaves::TypedIr if self.options.verify => validate::validate(self.module, function, flow, scratch),
            Leaves::Ir if self.options.verify => validate::validate_structure(self.module, function, flow, scratch),
            _ => return Ok(()),
        };
        scratch.warnings.clear();
        outcome.map_err(|fault| internal_error(self.module, function.id, self.pass, fault.message()))
    }
}

fn internal_error(module: &Module, id: FunctionId, pass: &str, cause: &str) -> Error {
    let name = module.symbols[module.functions[id].symbol].display_name();
    Error::internal(format_args!("in the pass `{pass}` on the function `{name}`"), cause)
}
