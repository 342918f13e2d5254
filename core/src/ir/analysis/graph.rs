//! Successors, predecessors and depth-first orders of the blocks that the entry reaches.

use crate::id::{IdVec, Span};
use crate::ir::Block;

const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct Graph {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    /// The reachable blocks in the order in which the search met them.
    pub(super) preorder: Vec<Block>,
    pub(super) nodes: IdVec<Block, Node>,
    successors: Vec<Block>,
    predecessors: Vec<Block>,
    stack: Vec<(Block, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    successors: Span,
    predecessors: Span,
    pub preorder: u32,
    /// The preorder number of the block from which the search came.
    pub parent: u32,
}

impl Graph {
    pub fn compute<I: Iterator<Item = Block>>(&mut self, blocks: usize, successors_of: impl Fn(Block) -> I) {
        let empty = Span::default();
        self.nodes.reset(blocks, Node { successors: empty, predecessors: empty, preorder: UNREACHED, parent: 0 });
        self.order.clear();
        self.preorder.clear();
        self.successors.clear();

        let mut discovered = Some((Block::ENTRY, 0));
        loop {
            if let Some((block, parent)) = discovered.take() {
                let successors = Span::append(&mut self.successors, successors_of(block));
                let node = &mut self.nodes[block];
                (node.successors, node.preorder, node.parent) = (successors, self.preorder.len() as u32, parent);
                self.preorder.push(block);
                self.stack.push((block, successors.end));
            }
            let Some((block, next)) = self.stack.last_mut() else { break };
            let node = self.nodes[*block];
            if *next == node.successors.start {
                self.order.push(*block);
                self.stack.pop();
                continue;
            }
            // Last successor first, which puts the first one next in reverse postorder, as it is in the source.
            *next -= 1;
            let successor = self.successors[*next as usize];
            self.nodes[successor].predecessors.end += 1;
            if self.nodes[successor].preorder == UNREACHED {
                discovered = Some((successor, node.preorder));
            }
        }
        self.order.reverse();
        self.list_predecessors();
    }

    fn list_predecessors(&mut self) {
        let mut start: u32 = 0;
        for node in self.nodes.iter_mut() {
            let count = node.predecessors.end;
            node.predecessors = Span { start, end: start };
            start += count;
        }
        self.predecessors.resize(start as usize, Block::NONE);
        for &block in &self.order {
            for &successor in &self.successors[self.nodes[block].successors.range()] {
                let list = &mut self.nodes[successor].predecessors;
                self.predecessors[list.end as usize] = block;
                list.end += 1;
            }
        }
    }

    /// How many blocks there are, reachable or not.
    pub fn block_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].preorder != UNREACHED
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[self.nodes[block].successors.range()]
    }

    /// One entry per edge from a reachable block, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[self.nodes[block].predecessors.range()]
    }
}
