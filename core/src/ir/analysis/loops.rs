//! Natural loops, and an order of the blocks in which each loop is contiguous.
//!
//! A cycle with several entries is not a loop here, so a retreating edge in `order` need not lead to a header.

use super::{Dominators, Graph};
use crate::id::{IdVec, Span};
use crate::ir::Block;

crate::id! {
    /// Inner loops have lower numbers than the loops around them.
    pub struct LoopId = "loop";
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: Block,
    /// `LoopId::NONE` for an outermost loop.
    pub parent: LoopId,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Its part of `Loops::order`, inner loops included. The header comes first.
    pub blocks: Span,
}

#[derive(Default)]
pub struct Loops {
    pub loops: IdVec<LoopId, Loop>,
    /// The reachable blocks in a reverse postorder.
    pub order: Vec<Block>,
    /// Each reachable block's place in `order`.
    pub place: IdVec<Block, u32>,
    /// `LoopId::NONE` outside all loops.
    pub innermost: IdVec<Block, LoopId>,
    /// A union-find forest that leads to the outermost loop found so far.
    outermost: IdVec<LoopId, LoopId>,
    sizes: IdVec<LoopId, u32>,
    work: Vec<Block>,
}

impl Loops {
    pub fn compute(&mut self, graph: &Graph, dominators: &Dominators) {
        self.loops.clear();
        self.outermost.clear();
        self.sizes.clear();
        self.innermost.reset(graph.block_count(), LoopId::NONE);
        for &header in graph.order.iter().rev() {
            if let predecessors @ [_, _, ..] = graph.predecessors(header) {
                self.work.extend(predecessors.iter().filter(|&&latch| dominators.dominates(header, latch)));
                if !self.work.is_empty() {
                    self.collect_loop(graph, header);
                }
            }
        }
        self.arrange(graph);
    }

    /// Walks back from the latches in `work`, taking inner loops whole.
    fn collect_loop(&mut self, graph: &Graph, header: Block) {
        let id = self.loops.push(Loop { header, parent: LoopId::NONE, depth: 1, blocks: Span::default() });
        self.outermost.push(id);
        self.sizes.push(1);
        self.innermost[header] = id;
        while let Some(block) = self.work.pop() {
            let Some(mut inner) = self.innermost[block].get() else {
                self.innermost[block] = id;
                self.sizes[id] += 1;
                self.work.extend(graph.predecessors(block));
                continue;
            };
            while self.outermost[inner] != inner {
                self.outermost[inner] = self.outermost[self.outermost[inner]];
                inner = self.outermost[inner];
            }
            if inner != id {
                (self.outermost[inner], self.loops[inner].parent) = (id, id);
                self.sizes[id] += self.sizes[inner];
                self.work.extend(graph.predecessors(self.loops[inner].header));
            }
        }
    }

    /// Gives each loop its room when its header is met; `blocks.end` counts up as the room fills.
    fn arrange(&mut self, graph: &Graph) {
        self.order.resize(graph.order.len(), Block::NONE);
        self.place.reset(graph.block_count(), u32::MAX);
        let mut next_outside: u32 = 0;
        for &block in &graph.order {
            let opened = self.headed_by(block);
            let around = opened.map_or(self.innermost[block], |id| self.loops[id].parent);
            let next = around.get().map_or(&mut next_outside, |id| &mut self.loops[id].blocks.end);
            let place = *next;
            *next += opened.map_or(1, |id| self.sizes[id]);
            if let Some(id) = opened {
                self.loops[id].blocks = Span { start: place, end: place + 1 };
                self.loops[id].depth = around.get().map_or(1, |parent| self.loops[parent].depth + 1);
            }
            (self.order[place as usize], self.place[block]) = (block, place);
        }
    }

    /// The loop whose header `block` is.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].get().filter(|&id| self.loops[id].header == block)
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.loops[id].blocks.range().contains(&(self.place[block] as usize))
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].get().map_or(0, |id| self.loops[id].depth)
    }
}
