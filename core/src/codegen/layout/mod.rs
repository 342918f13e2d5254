//! Orders the blocks of an allocated function.
//!
//! Jumps to empty blocks are threaded. At `-O2` the heaviest edges then become fall-throughs, chain by chain (Pettis
//! and Hansen), which also rotates loops where that saves a branch; cold chains go last. Costs one sort of the edges.

mod tails;

pub use tails::Tails;

use crate::codegen::context::Context;
use crate::codegen::frame::{Coverage, Frame};
use crate::codegen::machine::{MachineFunction, Operation};
use crate::id::IdVec;
use crate::ir::{Block, FunctionFlags};

/// A chain that runs less often than this, per call of the function, goes to the end.
const COLD: f32 = 1.0 / 500.0;
/// A dispatch block of up to this many instructions is copied into the blocks that jump to it.
const MOST_DISPATCH_COPIED: usize = 12;
/// A loop is aligned when it runs this many times per call, and per pass through its padding.
const ALIGNED_LOOP_RUNS: f32 = 5.0;

#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub is_aligned: bool,
    /// A jump here is replaced by a copy of the block.
    pub is_copied: bool,
    /// Where a jump here really goes.
    forward: Block,
    is_reached: bool,
    is_jumped_to: bool,
    next: Block,
    previous: Block,
    /// For the first or last block of a chain, its other end.
    other_end: Block,
    /// Its place among the selected blocks; a block that splits an edge takes that of the edge's source.
    rank: u32,
}

#[derive(Default)]
pub struct Layout {
    pub order: Vec<Block>,
    pub blocks: IdVec<Block, Placement>,
    edges: Vec<(u64, Block, Block)>,
    work: Vec<Block>,
    chains: Vec<(bool, u32, Block)>,
}

impl Layout {
    pub fn compute(
        &mut self,
        context: &Context,
        function: &mut MachineFunction,
        frame: &Frame,
        coverage: &IdVec<Block, Coverage>,
    ) {
        self.blocks.reset(function.blocks.len(), Placement::default());
        self.thread_jumps(context, function, coverage);
        self.find_reached(function);
        self.order.clear();
        if context.optimize {
            self.choose_copies(context, function, frame, coverage);
            self.build_chains(function);
            self.order_chains(function);
            if context.machine().loop_alignment > 1 && !context.has(FunctionFlags::OPTIMIZE_SIZE | FunctionFlags::COLD)
            {
                self.align_loops(function);
            }
        } else {
            self.order.extend(function.blocks.ids().filter(|&block| self.blocks[block].is_reached));
        }
    }

    fn thread_jumps(&mut self, context: &Context, function: &mut MachineFunction, coverage: &IdVec<Block, Coverage>) {
        // An empty block that is only branched to is a statement such as `break`, where a debugger should stop.
        if !context.optimize {
            for block in function.blocks.ids().filter(|&block| function.edges(block).len() == 1) {
                self.blocks[function.edges(block)[0].target].is_jumped_to = true;
            }
        }
        for block in function.blocks.ids().skip(1) {
            if function.terminator(block).operation == Operation::Jump
                && (context.optimize || self.blocks[block].is_jumped_to)
                && size(function, block) == 0
                && coverage[block] != Coverage::Opens
            {
                // Blocks are joined to the end of what is known, so an empty loop keeps one block to jump to.
                let target = self.destination(function.edges(block)[0].target);
                if target != block {
                    self.blocks[block].forward = target;
                }
            }
        }
        for edge in &mut function.edges {
            edge.target = self.destination(edge.target);
        }
        for (_, block) in &mut function.labels {
            *block = self.destination(*block);
        }
    }

    fn destination(&mut self, mut block: Block) -> Block {
        while let Some(next) = self.blocks[block].forward.get() {
            self.blocks[block].forward = self.blocks[next].forward.get().unwrap_or(next);
            block = self.blocks[block].forward;
        }
        block
    }

    fn find_reached(&mut self, function: &MachineFunction) {
        self.blocks[Block::ENTRY].is_reached = true;
        self.work.push(Block::ENTRY);
        while let Some(block) = self.work.pop() {
            self.blocks[block].other_end = block;
            for edge in function.edges(block) {
                let rank = self.blocks[block].rank;
                let target = &mut self.blocks[edge.target];
                if !std::mem::replace(&mut target.is_reached, true) {
                    target.rank = if edge.target.index() < function.selected_blocks { edge.target.0 } else { rank };
                    self.work.push(edge.target);
                }
            }
        }
    }

    /// Each handler of an interpreter gets its own indirect jump, and a return that is no longer than a jump is copied.
    fn choose_copies(
        &mut self,
        context: &Context,
        function: &MachineFunction,
        frame: &Frame,
        coverage: &IdVec<Block, Coverage>,
    ) {
        let small = context.has(FunctionFlags::OPTIMIZE_SIZE);
        for block in function.blocks.ids().filter(|&block| coverage[block] != Coverage::Opens) {
            let epilogue = if coverage[block] == Coverage::Inside { frame.epilogue.len() } else { 0 };
            self.blocks[block].is_copied = match function.terminator(block).operation {
                Operation::IndirectJump => !small && size(function, block) <= MOST_DISPATCH_COPIED,
                Operation::Return => size(function, block) + epilogue <= usize::from(!small),
                _ => false,
            };
        }
    }

    fn build_chains(&mut self, function: &MachineFunction) {
        self.edges.clear();
        for (block, data) in function.blocks.entries().filter(|&(block, _)| self.blocks[block].is_reached) {
            let operation = function.terminator(block).operation;
            let edges = match operation {
                Operation::Jump | Operation::Branch => function.edges(block),
                Operation::Call => &function.edges(block)[..1],
                _ => &[],
            };
            for edge in edges {
                // Falling through saves a whole instruction after a jump, and only a taken branch after a branch.
                let worth = match operation {
                    Operation::Jump if self.blocks[edge.target].is_copied => 1e-6,
                    Operation::Branch => 1.0,
                    _ => 1.3,
                };
                let weight = data.frequency * edge.probability * worth;
                // Weights that differ only by rounding tie, and ties keep the source's order.
                let key = u64::from(!(weight.to_bits() >> 12)) << 32 | self.edges.len() as u64;
                self.edges.push((key, block, edge.target));
            }
        }
        self.edges.sort_unstable_by_key(|&(key, ..)| key);
        for &(_, from, to) in &self.edges {
            let (tail, head) = (self.blocks[from], self.blocks[to]);
            if tail.next == Block::NONE && head.previous == Block::NONE && tail.other_end != to {
                (self.blocks[from].next, self.blocks[to].previous) = (to, from);
                self.blocks[tail.other_end].other_end = head.other_end;
                self.blocks[head.other_end].other_end = tail.other_end;
            }
        }
    }

    fn order_chains(&mut self, function: &MachineFunction) {
        self.chains.clear();
        for (block, placement) in self.blocks.entries().filter(|(_, it)| it.is_reached && it.previous == Block::NONE) {
            self.chains.push((function.blocks[block].frequency < COLD, placement.rank, block));
        }
        self.chains.sort_unstable();
        for &(.., head) in &self.chains {
            self.order.extend(std::iter::successors(Some(head), |&block| self.blocks[block].next.get()));
        }
    }

    /// Aligns the first block of each hot loop, where the padding seldom runs.
    fn align_loops(&mut self, function: &MachineFunction) {
        for pair in self.order.windows(2) {
            let (before, block) = (function.blocks[pair[0]], function.blocks[pair[1]]);
            let Some(inside) = block.innermost_loop.get().map(|id| function.loops[id]) else { continue };
            let comes_from_outside =
                before.innermost_loop.get().is_none_or(|id| function.loops[id].depth < inside.depth);
            let falling: f32 =
                function.edges(pair[0]).iter().filter(|edge| edge.target == pair[1]).map(|edge| edge.probability).sum();
            self.blocks[pair[1]].is_aligned = comes_from_outside
                && block.frequency >= 0.5 * function.blocks[inside.header].frequency
                && block.frequency >= ALIGNED_LOOP_RUNS * (before.frequency * falling).max(0.2);
        }
    }
}

/// How many instructions come before the block's terminator.
fn size(function: &MachineFunction, block: Block) -> usize {
    // A template is of any size, and a copy would define its labels twice.
    let is_template =
        |it: &crate::codegen::machine::Instruction| it.operation == Operation::Assembly && it.immediate != 0;
    if !function.assemblies.is_empty() && function.instructions(block).iter().any(is_template) {
        return MOST_DISPATCH_COPIED + 1;
    }
    let counts =
        |it: &&crate::codegen::machine::Instruction| !matches!(it.operation, Operation::Nothing | Operation::Receive);
    function.instructions(block).iter().filter(counts).take(MOST_DISPATCH_COPIED + 2).count() - 1
}
