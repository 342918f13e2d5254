//! One function's way through the optimiser.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;

use super::{Leaves, Worker};
use crate::codegen::context::{Capabilities, Context};
use crate::codegen::parts::VECTOR_BITS;
use crate::driver::Bodies;
use crate::error::Result;
use crate::ir::debug::RecordOperand;
use crate::ir::{ConventionNumber, Function, FunctionFlags, FunctionId};
use crate::optimize::{Costs, Demands, Finished, Program, Run, Setting, Watcher, Workspace};

/// `OBJWRIGHT_FUEL=N` stops the optimiser after N transformations, so that a search over N, on one thread, finds the
/// one that breaks a program.
static FUEL: LazyLock<Option<AtomicI64>> =
    LazyLock::new(|| std::env::var("OBJWRIGHT_FUEL").ok()?.parse().ok().map(AtomicI64::new));

fn demands_of_call(context: &Context, number: ConventionNumber) -> Demands {
    let (machine, mut demands) = (context.machine(), Demands::empty());
    // The back end refuses a convention that the target lacks.
    if let Ok(convention) = machine.convention(number, context.abi) {
        let keeps_frame =
            [machine.frame_pointer, machine.base_pointer].iter().all(|&it| convention.preserved.contains(it));
        demands.set(Demands::CALLEE_POPS, convention.callee_pops);
        demands.set(Demands::CALLEE_TAKES_FRAME_REGISTERS, !keeps_frame);
    }
    demands
}

fn costs(context: &Context) -> Costs {
    let has_vectors = context.can(Capabilities::VECTOR_REGISTERS)
        && !context.has(FunctionFlags::NO_IMPLICIT_FLOAT | FunctionFlags::STRICT_FLOAT);
    let vector_bits = VECTOR_BITS << u32::from(context.can(Capabilities::WIDE_INTEGER_VECTORS));
    Costs {
        vector_bytes: if has_vectors { vector_bits / 8 } else { 0 },
        has_word_vectors: context.can(Capabilities::WORD_VECTORS),
        compares_wide_lanes: context.can(Capabilities::WIDE_LANE_COMPARISONS),
        shifts_lanes_apart: context.can(Capabilities::LANE_SHIFTS),
    }
}

/// What the module's types say changes as bodies are read, so until all are, only the function itself counts.
fn has_references(context: &Context, program: Option<&Program>, function: &Function) -> bool {
    let types = &context.module.types;
    let mut used = function.values.iter().map(|it| it.ty).chain(function.slots.iter().map(|slot| slot.ty));
    types.has_references() && (program.is_some() || used.any(|ty| types.holds_references(ty)))
}

/// Shows the worker's memory, which the optimiser works in, to whatever looks at each pass.
struct Onlooker<'w, 'a, B: Bodies> {
    worker: &'w mut Worker<'a, B>,
    context: &'w Context<'w>,
    remarks: &'w RefCell<crate::ir::Remarks>,
}

impl<B: Bodies> Watcher for Onlooker<'_, '_, B> {
    fn begin_pass(&mut self, name: &'static str) {
        self.worker.pass = name;
    }

    fn end_pass(&mut self, workspace: &mut Workspace) -> Result<()> {
        if !self.worker.is_watched() {
            return Ok(());
        }
        let exchange = |worker: &mut Worker<B>, workspace: &mut Workspace| {
            std::mem::swap(&mut worker.memory.function, &mut workspace.function);
            std::mem::swap(&mut worker.memory.optimizer, &mut workspace.tools);
            std::mem::swap(&mut worker.memory.remarks, &mut self.remarks.borrow_mut());
        };
        exchange(self.worker, workspace);
        let outcome = self.worker.end_pass(self.context, Leaves::TypedIr);
        exchange(self.worker, workspace);
        outcome
    }
}

impl<'a, B: Bodies> Worker<'a, B> {
    /// The first stage, from the input.
    pub fn simplify_alone(&mut self, id: FunctionId) -> Result<Function> {
        self.guarded(id, |worker, context| {
            worker.read(context, id)?;
            worker.optimize(context, None, |run| run.simplify_alone())?;
            Ok(worker.memory.function.clone())
        })
    }

    /// The second stage.
    pub fn take_turn(&mut self, body: &Function) -> Result<Finished> {
        self.guarded(body.id, |worker, context| {
            worker.memory.function.copy_from(body);
            worker.memory.flow.invalidate();
            let summary = worker.optimize(context, worker.program, |run| run.take_turn())?;
            Ok(Finished { body: worker.memory.function.clone(), summary })
        })
    }

    /// What the back end would be given.
    pub fn optimized_body(&mut self, id: FunctionId, function: &mut Function) -> Result<()> {
        self.guarded(id, |worker, context| worker.load(context, id))?;
        std::mem::swap(function, &mut self.memory.function);
        Ok(())
    }

    /// Brings the body into memory, through the optimiser if that runs.
    pub(super) fn load(&mut self, context: &Context, id: FunctionId) -> Result<()> {
        let Some(program) = self.program else { return self.read(context, id) };
        if self.observer.is_some() {
            // The first two stages give what they gave before, and are now seen to.
            self.read(context, id)?;
            self.optimize(context, None, |run| run.simplify_alone())?;
            self.optimize(context, Some(program), |run| run.take_turn())?;
        } else {
            self.memory.function.copy_from(program.body(id));
            self.memory.flow.invalidate();
        }
        self.optimize(context, Some(program), |run| run.finish())?;
        for operand in &mut self.memory.function.debug.operands {
            if matches!(*operand, RecordOperand::Symbol(symbol) if self.unused.get(symbol.index()) == Some(&true)) {
                *operand = RecordOperand::Undefined;
            }
        }
        Ok(())
    }

    /// Leaves the graph up to date.
    pub(super) fn optimize<T>(
        &mut self,
        context: &Context,
        program: Option<&Program>,
        stage: impl FnOnce(&mut Run) -> Result<T>,
    ) -> Result<T> {
        let memory = &mut self.memory;
        let remarks = RefCell::new(std::mem::take(&mut memory.remarks));
        let setting = Setting {
            module: context.module,
            id: memory.function.id,
            header: context.header,
            program,
            costs: costs(context),
            features_of: &|id| {
                // A function whose features are unknown has failed already.
                let features = (context.machine().features)(&context.module.functions[id].attributes, context.options);
                features.map_or(u64::MAX, |features| features.bits())
            },
            demands_of: &|number| demands_of_call(context, number),
            for_size: context.options.for_size || context.has(FunctionFlags::OPTIMIZE_SIZE),
            pointers_move: context.has_movable_stack() || has_references(context, program, &memory.function),
            remarks: &remarks,
            fuel: FUEL.as_ref(),
        };
        let mut workspace = Workspace {
            function: std::mem::take(&mut memory.function),
            flow: std::mem::take(&mut memory.flow),
            tools: std::mem::take(&mut memory.optimizer),
        };
        let watcher = &mut Onlooker { worker: self, context, remarks: &remarks };
        let outcome = stage(&mut Run { workspace: &mut workspace, setting: &setting, watcher });
        let memory = &mut self.memory;
        (memory.function, memory.flow, memory.optimizer) = (workspace.function, workspace.flow, workspace.tools);
        memory.remarks = remarks.into_inner();
        outcome
    }
}
