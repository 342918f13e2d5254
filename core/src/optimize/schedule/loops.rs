//! The order of the passes over loops.

use super::{MOST_ROUNDS, Run};
use crate::error::Result;
use crate::ir::Function;
use crate::ir::edit::refresh_graph;
use crate::optimize::loops::{self, Nest};
use crate::optimize::measure::returns_twice;
use crate::optimize::{Optimizer, Setting, Workspace};

/// An outer loop may be unrolled once the one inside it has been.
const MOST_UNROLLING_ROUNDS: usize = 3;
/// A loop that is entered less often than this, for each run of its function, is not worth more code.
const COLD_FREQUENCY: f32 = 1.0 / 100.0;

/// What a pass has changed.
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

impl Run<'_> {
    /// What is worth doing before the function is inlined.
    pub(super) fn improve_loops(&mut self) -> Result<()> {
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
        if has_changed {
            self.tidy_branches()?;
        }
        for _ in 0..MOST_UNROLLING_ROUNDS {
            let has_unrolled = self.loop_pass("unroll", |setting, function, nest, tools| {
                Change::GraphAndSlots.only_if(loops::unroll(
                    setting,
                    function,
                    nest,
                    &mut tools.slots,
                    &mut tools.duplicator,
                ))
            })?;
            if !has_unrolled {
                break;
            }
            self.clean_up(MOST_ROUNDS)?;
            has_changed = false;
        }
        has_changed |= self.hoist()?;
        has_changed |= self.loop_pass("widen counters", |setting, function, nest, _| {
            Change::Values.only_if(loops::widen_counters(setting, function, nest))
        })?;
        has_changed |= self.loop_pass("idle loops", |setting, function, nest, _| {
            Change::Graph.only_if(loops::delete_idle_loops(setting, function, nest))
        })?;
        if has_changed { self.clean_up(1) } else { Ok(()) }
    }

    pub(super) fn finish_loops(&mut self) -> Result<()> {
        if !self.has_loops() {
            return Ok(());
        }
        let has_carried = self.loop_pass("carry loads", |setting, function, nest, tools| {
            tools.aliasing.compute(setting, function, nest.flow, &tools.incoming);
            Change::Values.only_if(loops::carry_loads(setting, function, nest, &tools.aliasing))
        })?;
        let is_vectorized = self.setting.costs.vector_bytes != 0
            && !self.setting.for_size
            && self.loop_pass("vectorize", |setting, function, nest, tools| {
                if has_carried {
                    tools.aliasing.compute(setting, function, nest.flow, &tools.incoming);
                }
                tools.frequencies.compute(function, &nest.flow.loops);
                let is_hot = |block| tools.frequencies.blocks[block] >= COLD_FREQUENCY;
                Change::Graph.only_if(loops::vectorize(setting, function, nest, &tools.aliasing, is_hot))
            })?;
        if is_vectorized {
            self.simplify(true)?;
            self.remove_dead_code()?;
            self.tidy_branches()?;
        }
        self.loop_pass("sink steps", |_, function, nest, _| {
            loops::sink_steps(function, nest);
            Change::Values
        })?;
        Ok(())
    }

    fn has_loops(&mut self) -> bool {
        let Workspace { function, flow, .. } = &mut *self.workspace;
        flow.require_loops(function);
        !flow.loops.loops.is_empty() && !self.setting.pointers_move && !returns_twice(function)
    }

    /// Runs a pass that is given the loops with their preheaders. Returns whether it changed anything.
    fn loop_pass(
        &mut self,
        name: &'static str,
        pass: impl FnOnce(&Setting, &mut Function, &mut Nest, &mut Optimizer) -> Change,
    ) -> Result<bool> {
        if !self.has_loops() {
            return Ok(false);
        }
        self.pass(name, |it| {
            it.find_incoming();
            if loops::add_preheaders(it.function, it.flow, &it.tools.incoming) {
                it.find_incoming();
            }
            let mut nest = Nest::new(it.function, it.flow, &it.tools.incoming);
            let change = pass(it.setting, it.function, &mut nest, it.tools);
            if change >= Change::Graph {
                refresh_graph(it.function, it.flow);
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
}
