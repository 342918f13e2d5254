//! Analyses of the control-flow graph. Each keeps its memory from function to function, and none is quadratic.

mod dominators;
mod frequency;
mod graph;
mod incoming;
mod loops;

pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use graph::Graph;
pub use incoming::{Arrival, Incoming};
pub use loops::{Loop, LoopId, Loops};

use crate::ir::{Block, Function};

/// The graph of an IR function, with its dominators and loops, computed on demand and kept between passes.
#[derive(Default)]
pub struct ControlFlow {
    pub graph: Graph,
    pub dominators: Dominators,
    pub loops: Loops,
    has_graph: bool,
    has_dominators: bool,
    has_loops: bool,
}

impl ControlFlow {
    /// To be called for each new function, and by every pass that adds a block or changes an edge's target.
    pub fn invalidate(&mut self) {
        (self.has_graph, self.has_dominators, self.has_loops) = (false, false, false);
    }

    pub fn require_graph(&mut self, function: &Function) {
        if !std::mem::replace(&mut self.has_graph, true) {
            self.graph.compute(function.blocks.len(), |block| function.edges(block).iter().map(|edge| edge.target));
        }
    }

    /// Brings `graph` and `dominators` up to date.
    pub fn require_dominators(&mut self, function: &Function) {
        let successors = |block: Block| function.edges(block).iter().map(|edge| edge.target);
        self.require_graph(function);
        if !std::mem::replace(&mut self.has_dominators, true) {
            self.dominators.compute(&self.graph);
        }
        let is_fresh = |&block: &Block| successors(block).eq(self.graph.successors(block).iter().copied());
        debug_assert!(self.graph.block_count() == function.blocks.len() && self.graph.order.iter().all(is_fresh));
    }

    /// Brings everything up to date.
    pub fn require_loops(&mut self, function: &Function) {
        self.require_dominators(function);
        if !std::mem::replace(&mut self.has_loops, true) {
            self.loops.compute(&self.graph, &self.dominators);
        }
    }
}
