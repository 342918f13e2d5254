//! The dominator tree, by the Semi-NCA algorithm (Georgiadis), with intervals for constant-time queries.

use super::Graph;
use crate::id::IdVec;
use crate::ir::Block;

#[derive(Default)]
pub struct Dominators {
    tree: IdVec<Block, TreeNode>,
    vertices: Vec<Vertex>,
    path: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct TreeNode {
    parent: Block,
    /// The subtree is numbered `first..first + size`.
    first: u32,
    size: u32,
}

/// Working state, indexed by and holding preorder numbers.
#[derive(Clone, Copy)]
struct Vertex {
    ancestor: u32,
    /// The least semidominator on the path to `ancestor`.
    least: u32,
    semidominator: u32,
    dominator: u32,
    size: u32,
}

impl Dominators {
    pub fn compute(&mut self, graph: &Graph) {
        self.vertices.clear();
        self.vertices.extend(graph.preorder.iter().map(|&block| {
            let parent = graph.nodes[block].parent;
            Vertex { ancestor: parent, least: parent, semidominator: parent, dominator: parent, size: 1 }
        }));
        for (number, &block) in graph.preorder.iter().enumerate().skip(1).rev() {
            // With one predecessor, that is the semidominator already.
            if let predecessors @ [_, _, ..] = graph.predecessors(block) {
                let mut least = self.vertices[number].semidominator;
                for &predecessor in predecessors {
                    least = least.min(self.evaluate(graph.nodes[predecessor].preorder, number as u32));
                }
                (self.vertices[number].semidominator, self.vertices[number].least) = (least, least);
            }
        }
        for number in 1..self.vertices.len() {
            let Vertex { mut dominator, semidominator, .. } = self.vertices[number];
            while dominator > semidominator {
                dominator = self.vertices[dominator as usize].dominator;
            }
            self.vertices[number].dominator = dominator;
        }
        self.number_tree(graph);
    }

    /// The least semidominator among the ancestors of `from` that come after `limit`, compressing the path.
    fn evaluate(&mut self, from: u32, limit: u32) -> u32 {
        if from <= limit {
            return from;
        }
        let mut top = from;
        while self.vertices[top as usize].ancestor > limit {
            self.path.push(top);
            top = self.vertices[top as usize].ancestor;
        }
        let Vertex { ancestor, mut least, .. } = self.vertices[top as usize];
        while let Some(number) = self.path.pop() {
            let vertex = &mut self.vertices[number as usize];
            least = least.min(vertex.least);
            (vertex.ancestor, vertex.least) = (ancestor, least);
        }
        least
    }

    fn number_tree(&mut self, graph: &Graph) {
        for number in (1..self.vertices.len()).rev() {
            let Vertex { dominator, size, .. } = self.vertices[number];
            self.vertices[dominator as usize].size += size;
        }
        self.tree.reset(graph.block_count(), TreeNode::default());
        self.tree[Block::ENTRY].size = self.vertices[0].size;
        // From here on, `least` is the next free number in the vertex's subtree.
        self.vertices[0].least = 1;
        for (number, &block) in graph.preorder.iter().enumerate().skip(1) {
            let Vertex { dominator, size, .. } = self.vertices[number];
            let first = self.vertices[dominator as usize].least;
            self.vertices[dominator as usize].least += size;
            self.vertices[number].least = first + 1;
            self.tree[block] = TreeNode { parent: graph.preorder[dominator as usize], first, size };
        }
    }

    /// `Block::NONE` for the entry and for unreachable blocks.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.tree[block].parent
    }

    /// The block's place in a preorder walk of the tree.
    #[inline]
    pub fn preorder(&self, block: Block) -> u32 {
        self.tree[block].first
    }

    /// Whether every path to `block`, which must be reachable, goes through `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let TreeNode { first, size, .. } = self.tree[dominator];
        self.tree[block].first.wrapping_sub(first) < size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_definition_on_random_graphs() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut graph, mut cut, mut dominators) = (Graph::default(), Graph::default(), Dominators::default());
        for _ in 0..500 {
            let count = random.usize(2..14);
            let edges: Vec<Vec<Block>> = (0..count)
                .map(|_| (0..random.usize(..4)).map(|_| Block::new(random.usize(1..count))).collect())
                .collect();
            graph.compute(count, |block| edges[block.index()].iter().copied());
            dominators.compute(&graph);
            for removed in (1..count).map(Block::new) {
                cut.compute(count, |block| edges[block.index()].iter().copied().filter(|&to| to != removed));
                for &block in &graph.order {
                    assert_eq!(dominators.dominates(removed, block), !cut.is_reachable(block), "{edges:?}");
                }
            }
        }
    }
}
