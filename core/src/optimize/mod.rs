//! The optimiser: IR to IR. It knows a target only through [`Costs`].
//!
//! A function passes through three stages. As it is read, it is simplified alone. In its turn, after its callees, it
//! takes them in and is simplified again, loops included, and is summed up for its callers. If it is still needed
//! then, it gets the passes that would only hinder inlining, on its way to the back end.
//!
//! Every pass is linear in its function, and leaves it valid with no alias in use.

mod alias;
mod calls;
mod copy;
mod evaluate;
mod flow;
mod hints;
mod loops;
mod measure;
mod notes;
mod program;
mod scalar;
mod setting;
mod slots;

pub use calls::{Reacher, plan};
pub use program::{Finished, Program};
pub use setting::{Costs, Setting};

use crate::error::Result;
use crate::ir::analysis::{ControlFlow, Incoming};
use crate::ir::{Function, FunctionFlags, Opcode, Value};

/// A slot whose address was held in a promoted variable, or a branch that threading has decided, takes another round.
const MOST_ROUNDS: usize = 4;
/// A call that inlining has made direct, or given constant arguments, takes another round.
const MOST_INLINING_ROUNDS: usize = 3;

/// An outer loop may be unrolled once the one inside it has been.
const MOST_UNROLLING_ROUNDS: usize = 3;
/// A loop that is entered less often than this, for each run of its function, is not worth more code.
const COLD_FREQUENCY: f32 = 1.0 / 100.0;

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Optimizer {
    incoming: Incoming,
    aliasing: alias::Aliasing,
    slots: slots::Slots,
    scalar: scalar::Scalar,
    dead_code: flow::DeadCode,
    dead_stores: flow::DeadStores,
    branches: flow::Branches,
    threader: flow::Threader,
    inliner: calls::Inliner,
    frequencies: crate::ir::analysis::Frequencies,
    copier: copy::Copier,
    duplicator: copy::Duplicator,
    spare: Function,
}

/// The pass after which values and blocks have new numbers.
pub const RENUMBERING: &str = "renumber";

impl Optimizer {
    /// What [`RENUMBERING`] has just made of a value.
    pub fn renumbered(&self, value: Value) -> Option<Value> {
        self.copier.values.get(value.index())?.get()
    }
}

pub struct Workspace {
    pub function: Function,
    pub flow: ControlFlow,
    /// Made when first needed.
    pub tools: Option<Box<Optimizer>>,
}

/// Times, checks or shows each pass.
pub trait Watcher {
    fn begin_pass(&mut self, name: &'static str);
    fn end_pass(&mut self, workspace: &mut Workspace) -> Result<()>;
}

/// One function on its way through a stage.
pub struct Run<'a> {
    pub workspace: &'a mut Workspace,
    pub setting: &'a Setting<'a>,
    pub watcher: &'a mut dyn Watcher,
}

/// What a pass over loops has changed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Change {
    None,
    Values,
    Graph,
    /// It has also left slots for the promoter.
    GraphAndSlots,
}

impl Change {
    fn only_if(self, has_happened: bool) -> Change {
        if has_happened { self } else { Change::None }
    }
}

/// What a pass works with.
struct Parts<'a> {
    tools: &'a mut Optimizer,
    setting: &'a Setting<'a>,
    function: &'a mut Function,
    flow: &'a mut ControlFlow,
}

impl Parts<'_> {
    fn find_incoming(&mut self) {
        self.flow.require_loops(self.function);
        self.tools.incoming.compute(self.function, &self.flow.graph);
    }

    fn analyze(&mut self) {
        self.find_incoming();
        self.tools.aliasing.compute(self.setting, self.function, self.flow, &self.tools.incoming);
    }
}

impl Run<'_> {
    /// The first stage, for a valid function as it was read.
    pub fn simplify_alone(&mut self) -> Result<()> {
        let function = &mut self.workspace.function;
        function.exceptions.personality = self.setting.header.personality;
        hints::weigh_expectations(function);
        notes::place(function);
        if self.is_wanted() {
            self.clean_up(1)?;
        } else {
            self.promote_variables()?;
        }
        self.compact()
    }

    /// The second stage.
    pub fn take_turn(&mut self) -> Result<program::Summary> {
        self.parts().tools.inliner.absorptions = 0;
        if self.is_wanted() {
            self.pass("constant arguments", |it| hints::apply_constant_arguments(it.setting, it.function))?;
        }
        for round in 0..MOST_INLINING_ROUNDS {
            let has_inlined =
                self.pass("inline", |it| it.tools.inliner.run(it.setting, it.function, it.flow, &mut it.tools.copier))?;
            if !self.is_wanted() || !has_inlined && round > 0 {
                break;
            }
            self.clean_up(MOST_ROUNDS)?;
            self.compact()?;
        }
        if self.is_wanted() {
            self.improve_loops()?;
        }
        self.compact()?;
        let mut it = self.parts();
        it.analyze();
        let summary = calls::summarize(it.setting, it.function, it.flow, &it.tools.aliasing);
        Ok(program::Summary { absorptions: it.tools.inliner.absorptions, ..summary })
    }

    /// The last stage.
    pub fn finish(&mut self) -> Result<()> {
        if self.workspace.function.opcodes.contains_any(&[Opcode::IsConstant, Opcode::ObjectSize]) {
            self.simplify(true)?;
            self.clean_up(MOST_ROUNDS)?;
        }
        if self.is_wanted() {
            self.finish_loops()?;
            self.pass("tail calls", |it| {
                it.analyze();
                hints::mark_tail_calls(it.setting, it.function, it.flow, &it.tools.aliasing);
            })?;
        }

        self.hand_over()
    }

    /// All that a back end does for IR that no optimiser has seen, which a slot that could live in registers shows.
    /// Without one, this costs a single scan.
    pub fn replace_slots(&mut self) -> Result<()> {
        let it = self.parts();
        if !it.tools.slots.finds_variables(it.setting, it.function, it.flow) {
            return Ok(());
        }
        notes::place(it.function);
        self.clean_up(2)?;
        self.hand_over()
    }

    /// All that is done without optimisation.
    pub fn promote_variables(&mut self) -> Result<()> {
        if !self.workspace.function.slots.iter().any(|slot| slot.is_variable) {
            return Ok(());
        }
        self.pass("promote slots", |it| it.tools.slots.promote_variables(it.function, it.flow))
    }

    fn is_wanted(&self) -> bool {
        !self.setting.has(FunctionFlags::OPTIMIZE_NONE | FunctionFlags::NAKED)
    }

    fn parts(&mut self) -> Parts<'_> {
        let Workspace { function, flow, tools } = &mut *self.workspace;
        Parts { tools: tools.get_or_insert_default(), setting: self.setting, function, flow }
    }

    fn pass<T>(&mut self, name: &'static str, pass: impl FnOnce(&mut Parts) -> T) -> Result<T> {
        self.watcher.begin_pass(name);
        let outcome = pass(&mut self.parts());
        self.watcher.end_pass(self.workspace).map(|()| outcome)
    }

    /// Leaves the function as the back end wants it: origins rise through it, and its graph is known.
    fn hand_over(&mut self) -> Result<()> {
        self.compact()?;
        notes::remove(&mut self.workspace.function);
        self.workspace.flow.require_dominators(&self.workspace.function);
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        self.pass(RENUMBERING, |it| {
            it.flow.require_loops(it.function);
            it.tools.copier.compact(it.function, &it.flow.loops.order, &mut it.tools.spare);
            std::mem::swap(it.function, &mut it.tools.spare);
            it.flow.invalidate();
        })
    }

    fn simplify(&mut self, is_final: bool) -> Result<bool> {
        self.pass("simplify", |it| {
            it.analyze();
            it.tools.scalar.run(it.setting, it.function, it.flow, &it.tools.incoming, &it.tools.aliasing, is_final)
        })
    }

    fn remove_dead_code(&mut self) -> Result<()> {
        self.pass("dead code", |it| {
            it.find_incoming();
            it.tools.dead_code.run(it.function, &it.flow.graph, &it.tools.incoming);
        })
    }

    fn split_slots(&mut self) -> Result<bool> {
        self.pass("promote slots", |it| {
            let finds_variables = it.tools.slots.finds_variables(it.setting, it.function, it.flow);
            if finds_variables {
                it.tools.slots.replace(it.setting, it.function, it.flow);
            }
            finds_variables
        })
    }

    /// The scalar passes, again while each round opens new chances.
    fn clean_up(&mut self, most_rounds: usize) -> Result<()> {
        self.split_slots()?;
        for round in 1..=most_rounds {
            self.simplify(false)?;
            let mut has_more = self.pass("needless invokes", |it| flow::drop_needless_invokes(it.function, it.flow))?;
            self.remove_dead_code()?;
            has_more |= self.pass("branches", |it| it.tools.branches.run(it.setting, it.function, it.flow))?;
            if self.setting.program.is_some() {
                has_more |= self.pass("dead stores", |it| {
                    it.analyze();
                    it.tools.dead_stores.run(it.setting, it.function, it.flow, &it.tools.aliasing)
                })?;
            }
            if round == most_rounds {
                break;
            }
            has_more |= self.pass("thread jumps", |it| {
                it.find_incoming();
                let Optimizer { threader, incoming, slots, duplicator, .. } = &mut *it.tools;
                threader.run(it.setting, it.function, it.flow, incoming, slots, duplicator)
            })?;
            if !(self.split_slots()? | has_more) {
                break;
            }
        }
        Ok(())
    }

    fn has_loops(&mut self) -> bool {
        let Workspace { function, flow, .. } = &mut *self.workspace;
        flow.require_loops(function);
        !flow.loops.loops.is_empty() && !self.setting.pointers_move && !measure::returns_twice(function)
    }

    /// Runs a pass that is given the loops with their preheaders, and says whether it has changed the graph and left
    /// slots to promote.
    fn loop_pass(
        &mut self,
        name: &'static str,
        pass: impl FnOnce(&Setting, &mut Function, &mut loops::Nest, &mut Optimizer) -> Change,
    ) -> Result<bool> {
        self.pass(name, |it| {
            it.find_incoming();
            loops::add_preheaders(it.function, it.flow, &it.tools.incoming);
            it.find_incoming();
            let mut nest = loops::Nest::new(it.function, it.flow, &it.tools.incoming);
            let change = pass(it.setting, it.function, &mut nest, it.tools);
            if change >= Change::Graph {
                crate::ir::edit::refresh_graph(it.function, it.flow);
            }
            if change == Change::GraphAndSlots {
                it.tools.slots.promoter.run(it.function, it.flow);
            }
            change != Change::None
        })
    }

    fn hoist(&mut self) -> Result<bool> {
        self.loop_pass("hoist", |setting, function, nest, tools| {
            tools.aliasing.compute(setting, function, nest.flow, &tools.incoming);
            match loops::hoist(setting, function, nest, &tools.aliasing, &mut tools.slots.promoter) {
                (_, true) => Change::GraphAndSlots,
                (has_moved, false) => Change::Values.only_if(has_moved),
            }
        })
    }

    fn improve_loops(&mut self) -> Result<()> {
        if !self.has_loops() {
            return Ok(());
        }
        let mut has_changed = self.loop_pass("rotate", |setting, function, nest, tools| {
            Change::GraphAndSlots.only_if(loops::rotate(
                setting,
                function,
                nest,
                &mut tools.slots,
                &mut tools.duplicator,
            ))
        })?;
        for _ in 0..MOST_UNROLLING_ROUNDS {
            if has_changed {
                self.clean_up(MOST_ROUNDS)?;
            }
            has_changed = self.has_loops()
                && self.loop_pass("unroll", |setting, function, nest, tools| {
                    Change::GraphAndSlots.only_if(loops::unroll(
                        setting,
                        function,
                        nest,
                        &mut tools.slots,
                        &mut tools.duplicator,
                    ))
                })?;
            if !has_changed {
                break;
            }
        }
        if self.has_loops() {
            has_changed |= self.hoist()?;
            has_changed |= self.loop_pass("idle loops", |setting, function, nest, _| {
                Change::Graph.only_if(loops::delete_idle_loops(setting, function, nest))
            })?;
        }
        if has_changed { self.clean_up(2) } else { Ok(()) }
    }

    fn finish_loops(&mut self) -> Result<()> {
        if !self.has_loops() {
            return Ok(());
        }
        if self.loop_pass("widen counters", |setting, function, nest, _| {
            Change::Values.only_if(loops::widen_counters(setting, function, nest))
        })? {
            self.simplify(true)?;
            self.remove_dead_code()?;
            self.hoist()?;
        }
        let is_vectorized = self.setting.costs.vector_bytes != 0
            && !self.setting.for_size
            && self.loop_pass("vectorize", |setting, function, nest, tools| {
                tools.aliasing.compute(setting, function, nest.flow, &tools.incoming);
                tools.frequencies.compute(function, &nest.flow.loops);
                let is_hot = |block| tools.frequencies.blocks[block] >= COLD_FREQUENCY;
                Change::Graph.only_if(loops::vectorize(setting, function, nest, &tools.aliasing, is_hot))
            })?;
        if is_vectorized {
            self.simplify(true)?;
            self.remove_dead_code()?;
            self.hoist()?;
        }
        self.pass("branches", |it| _ = it.tools.branches.run(it.setting, it.function, it.flow))
    }
}
