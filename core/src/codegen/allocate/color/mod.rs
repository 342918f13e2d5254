//! The colouring allocator: splitting and spilling after Braun and Hack, then Chaitin-Briggs.
//!
//! `liveness` and `next_uses` say where each value lives and how soon it is needed. `callee_saves` chooses the values that
//! stay in registers across calls. `split` then walks the function with as many values in hand as there are
//! registers, and makes a node of each live range in a register. `reduce` and `select` colour the graph of those nodes. If
//! a node gets no colour, its value is held less and another round begins at `split`.

mod callee_saves;
mod commit;
mod graph;
mod liveness;
mod next_uses;
mod reduce;
mod regions;
mod select;
mod split;
mod trace;

pub use trace::{Decision, Round, TracedNode};

use super::plan::Plan;
use super::trace::{Spilling, Trace};
use crate::codegen::machine::{Allocatable, MachineFunction, VReg};
use crate::id::IdVec;
use crate::statistics::Statistics;
use graph::{Graph, Node};

/// What an inserted instruction costs by its size alone, as a frequency.
const SIZE_COST: f32 = 0.1;
/// Each round demotes at least one value, so this is reached only with very few registers.
const MOST_ROUNDS: u32 = 24;

/// How long a value may stay in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tenure {
    /// Across calls too.
    CalleeSave,
    UntilCall,
    /// For one instruction at a time.
    Momentary,
}

/// What is known of a function before the first round.
#[derive(Default)]
struct Analyses {
    regions: regions::Regions,
    liveness: liveness::Liveness,
    next_uses: next_uses::NextUses,
    callee_saves: callee_saves::CalleeSaves,
}

#[derive(Default)]
pub struct Coloring {
    analyses: Analyses,
    tenures: IdVec<VReg, Tenure>,
    splitter: split::Splitter,
    graph: Graph,
    reducer: reduce::Reducer,
    uncolored: Vec<Node>,
    committer: commit::Committer,
}

impl Coloring {
    /// Returns false, having changed neither `function` nor `plan`, if the rounds run out.
    pub fn run(
        &mut self,
        function: &mut MachineFunction,
        registers: &Allocatable,
        plan: &mut Plan,
        statistics: &mut Statistics,
        mut trace: Option<&mut Trace>,
    ) -> bool {
        let Analyses { regions, liveness, next_uses, callee_saves } = &mut self.analyses;
        regions.compute(function, registers);
        liveness.compute(function, regions);
        next_uses.compute(function, regions, liveness);
        regions.measure_pressure(function, registers, &next_uses.pressure);
        callee_saves.choose(function, registers, regions, liveness, next_uses);
        self.tenures.clear();
        self.tenures.extend(function.registers.ids().map(|value| match callee_saves.register(value) {
            _ if !liveness.is_tracked(value) => Tenure::Momentary,
            Some(_) => Tenure::CalleeSave,
            None => Tenure::UntilCall,
        }));
        if trace.is_some() {
            callee_saves.index_reservations();
        }
        for _ in 0..MOST_ROUNDS {
            statistics.rounds += 1;
            self.splitter.outcome.trace = trace.is_some().then(Spilling::default);
            self.splitter.run(function, registers, &self.analyses, &self.tenures, &mut self.graph);
            self.graph.finish();
            let mut round = trace.is_some().then(|| Round::new(&self.graph));
            let mut decisions = trace::Decisions(round.as_mut().map(|round| &mut round.decisions));
            self.reducer.run(&mut self.graph, &mut decisions);
            select::select(&mut self.graph, &self.reducer.stack, registers, &mut self.uncolored, &mut decisions);
            trace.iter_mut().for_each(|trace| trace.rounds.extend(round.take()));
            if self.uncolored.is_empty() {
                self.committer.run(function, registers, &self.analyses, &mut self.splitter.outcome, &self.graph, plan);
                if let Some(trace) = trace {
                    trace.is_colored = true;
                    trace.spilling = self.splitter.outcome.trace.take().unwrap_or_default();
                }
                return true;
            }
            self.demote();
        }
        false
    }

    /// The actual spill: shortens the tenure of each uncoloured node's value, or if that is as short as can be, of
    /// its cheapest neighbour's.
    fn demote(&mut self) {
        let graph = &self.graph;
        let may_yield = |&node: &Node| graph.pieces[node].cost.is_finite();
        let cheapest_neighbor = |node: Node| {
            graph.neighbors(node).iter().copied().filter(may_yield).min_by_key(|&it| graph.pieces[it].cost.to_bits())
        };
        let victims =
            self.uncolored.iter().filter_map(|&it| Some(it).filter(may_yield).or_else(|| cheapest_neighbor(it)));
        let mut demotions: Vec<(VReg, Tenure)> = Vec::new();
        for piece in victims.map(|victim| &graph.pieces[victim]) {
            let was_kept = self.tenures[piece.value] == Tenure::CalleeSave && piece.reserved.get().is_some();
            demotions.push((piece.value, if was_kept { Tenure::UntilCall } else { Tenure::Momentary }));
        }
        demotions.into_iter().for_each(|(value, tenure)| self.tenures[value] = tenure);
    }
}
