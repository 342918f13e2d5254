//! The edges that lead to each block.

use super::Graph;
use crate::id::{IdVec, Span};
use crate::ir::{Block, Function, Value};

#[derive(Clone, Copy, Default)]
pub struct Arrival {
    pub from: Block,
    /// An index in `Function::edges`.
    edge: u32,
}

impl Arrival {
    #[inline]
    pub fn edge(self) -> usize {
        self.edge as usize
    }
}

#[derive(Default)]
pub struct Incoming {
    spans: IdVec<Block, Span>,
    arrivals: Vec<Arrival>,
}

impl Incoming {
    pub fn compute(&mut self, function: &Function, graph: &Graph) {
        self.spans.reset(function.blocks.len(), Span::default());
        let mut total: usize = 0;
        for &block in &graph.order {
            self.spans[block] = Span::new(total, total);
            total += graph.predecessors(block).len();
        }
        self.arrivals.resize(total, Arrival::default());
        for &from in &graph.order {
            for edge in function.blocks[from].edges.range() {
                let span = &mut self.spans[function.edges[edge].target];
                self.arrivals[span.end as usize] = Arrival { from, edge: edge as u32 };
                span.end += 1;
            }
        }
    }

    /// In reverse postorder of their sources.
    #[inline]
    pub fn of(&self, block: Block) -> &[Arrival] {
        &self.arrivals[self.spans[block].range()]
    }

    /// What each edge passes for the block's parameter number `place`.
    pub fn arguments(&self, function: &Function, block: Block, place: usize) -> impl Iterator<Item = Value> {
        self.of(block).iter().map(move |arrival| function.edge_arguments(&function.edges[arrival.edge()])[place])
    }
}
