//! Which passes run in each stage, and how often.

mod loops;

use super::program::Summary;
use super::{Optimizer, RENUMBERING, Setting, Watcher, Workspace, calls, flow, hints, notes};
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Function, FunctionFlags, Opcode};

/// A slot whose address was held in a promoted variable, or a branch that threading has decided, takes another round.
const MOST_ROUNDS: usize = 4;
/// A call that inlining has made direct, or given constant arguments, takes another round.
const MOST_INLINING_ROUNDS: usize = 3;
/// A round costs in proportion to the function, so it needs one opening for every so many blocks. A threaded edge
/// counts as two, and a promoted slot as four.
const BLOCKS_PER_OPENING: usize = 8;

/// One function on its way through a stage.
pub struct Run<'a> {
    pub workspace: &'a mut Workspace,
    pub setting: &'a Setting<'a>,
    pub watcher: &'a mut dyn Watcher,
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
    /// The first stage, for a valid function as it was read. It does just enough to show what the function uses.
    pub fn simplify_alone(&mut self) -> Result<()> {
        let function = &mut self.workspace.function;
        function.exceptions.personality = self.setting.header.personality;
        hints::weigh_expectations(function);
        notes::place(function);
        if self.is_wanted() {
            self.split_slots()?;
            self.tidy_branches()?;
        } else {
            self.promote_variables()?;
        }
        self.compact()
    }

    /// The second stage.
    pub fn take_turn(&mut self) -> Result<Summary> {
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
        }
        if self.is_wanted() {
            self.improve_loops()?;
        }
        self.parts().analyze();
        if self.is_wanted() && self.remove_dead_stores()? {
            self.split_slots()?;
            self.remove_dead_code()?;
            self.parts().analyze();
        }
        let it = self.parts();
        let summary = calls::summarize(it.setting, it.function, it.flow, &it.tools.aliasing);
        let absorptions = it.tools.inliner.absorptions;
        self.compact().map(|()| Summary { absorptions, ..summary })
    }

    /// The last stage.
    pub fn finish(&mut self) -> Result<()> {
        if self.workspace.function.opcodes.contains_any(&[Opcode::IsConstant, Opcode::ObjectSize]) {
            self.simplify(true)?;
            self.clean_up(MOST_ROUNDS)?;
        }
        if self.is_wanted() {
            self.pass("tail calls", |it| {
                if hints::has_last_call(it.function) {
                    it.analyze();
                    hints::mark_tail_calls(it.setting, it.function, it.flow, &it.tools.aliasing);
                }
            })?;
            self.finish_loops()?;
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
            it.flow.require_graph(it.function);
            it.tools.incoming.compute(it.function, &it.flow.graph);
            it.tools.dead_code.run(it.function, &it.flow.graph, &it.tools.incoming);
        })
    }

    /// Follows `Parts::analyze`.
    fn remove_dead_stores(&mut self) -> Result<bool> {
        self.pass("dead stores", |it| it.tools.dead_stores.run(it.setting, it.function, it.flow, &it.tools.aliasing))
    }

    fn tidy_branches(&mut self) -> Result<usize> {
        self.pass("branches", |it| it.tools.branches.run(it.setting, it.function, it.flow))
    }

    fn split_slots(&mut self) -> Result<usize> {
        self.pass("promote slots", |it| match it.tools.slots.finds_variables(it.setting, it.function, it.flow) {
            true => it.tools.slots.replace(it.setting, it.function, it.flow),
            false => 0,
        })
    }

    /// The scalar passes, again while a round leaves enough openings for the next.
    fn clean_up(&mut self, most_rounds: usize) -> Result<()> {
        self.split_slots()?;
        for round in 1..=most_rounds {
            self.simplify(false)?;
            let mut openings =
                usize::from(self.pass("needless invokes", |it| flow::drop_needless_invokes(it.function, it.flow))?);
            self.remove_dead_code()?;
            openings += self.tidy_branches()?;
            if round == most_rounds {
                break;
            } else if self.parts().tools.scalar.has_bypassed_slot {
                self.parts().analyze();
                openings += usize::from(self.remove_dead_stores()?);
            }
            openings += 2 * self.pass("thread jumps", |it| {
                it.find_incoming();
                let Optimizer { threader, incoming, slots, duplicator, .. } = &mut *it.tools;
                threader.run(it.setting, it.function, it.flow, incoming, slots, duplicator)
            })?;
            openings += 4 * self.split_slots()?;
            if openings * BLOCKS_PER_OPENING < self.workspace.flow.graph.order.len() {
                return if openings == 0 { Ok(()) } else { self.remove_dead_code() };
            }
        }
        Ok(())
    }
}
