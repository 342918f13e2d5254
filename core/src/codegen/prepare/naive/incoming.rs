//! The edges that lead to each block that has parameters.

use crate::id::{IdVec, Span};
use crate::ir::analysis::Graph;
use crate::ir::{Block, Function, Value};

#[derive(Default)]
pub struct Incoming {
    spans: IdVec<Block, Span>,
    /// Indices in `Function::edges`.
    edges: Vec<u32>,
}

impl Incoming {
    pub fn compute(&mut self, function: &Function, graph: &Graph) {
        self.spans.reset(function.blocks.len(), Span::default());
        let mut total: usize = 0;
        for &block in graph.order.iter().filter(|&&block| !function.blocks[block].parameters.is_empty()) {
            self.spans[block] = Span::new(total, total);
            total += graph.predecessors(block).len();
        }
        self.edges.resize(total, 0);
        for index in graph.order.iter().flat_map(|&block| function.blocks[block].edges.range()) {
            if !function.edges[index].arguments.is_empty() {
                let span = &mut self.spans[function.edges[index].target];
                self.edges[span.end as usize] = index as u32;
                span.end += 1;
            }
        }
    }

    pub fn edges(&self, block: Block) -> impl Iterator<Item = usize> {
        self.edges[self.spans[block].range()].iter().map(|&index| index as usize)
    }

    /// What each edge passes for the block's parameter number `place`.
    pub fn arguments(&self, function: &Function, block: Block, place: usize) -> impl Iterator<Item = Value> {
        self.edges(block).map(move |edge| function.edge_arguments(&function.edges[edge])[place])
    }
}
