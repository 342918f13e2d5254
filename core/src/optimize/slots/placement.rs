//! Finds the blocks that need a parameter for a promoted slot: its iterated dominance frontier, where it is live.
//!
//! Both frontiers and liveness can grow with the square of a function's size. So the search has a budget in
//! proportion to that size, and a slot that it does not reach stays in memory.

use crate::id::{Id, IdVec};
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, Function, Opcode, Slot, Type, Value};

const STEPS_PER_BLOCK: usize = 256;
const STEPS_PER_ACCESS: usize = 64;
const END: u32 = u32::MAX;

/// The slot that `value` loads, stores or marks, if it is being promoted.
#[inline]
pub fn accessed_variable(function: &Function, types: &IdVec<Slot, Type>, value: Value) -> Option<Slot> {
    let instruction = &function[value];
    let naming = match instruction.opcode {
        Opcode::Load | Opcode::Store => {
            Some(&function[instruction.address()]).filter(|it| it.opcode == Opcode::SlotAddress)?
        }
        Opcode::LifetimeStart | Opcode::LifetimeEnd => instruction,
        _ => return None,
    };
    Some(naming.slot()).filter(|&slot| types[slot] != Type::VOID)
}

/// A list of blocks for each key, linked through one pool.
struct Lists<K> {
    heads: IdVec<K, u32>,
    links: Vec<(Block, u32)>,
}

impl<K> Default for Lists<K> {
    fn default() -> Self {
        Lists { heads: IdVec::default(), links: Vec::new() }
    }
}

impl<K: Id> Lists<K> {
    fn reset(&mut self, keys: usize) {
        self.heads.reset(keys, END);
        self.links.clear();
    }

    fn latest(&self, key: K) -> Option<Block> {
        self.of(key).next()
    }

    /// Adds `block` unless it was the last one added, and says whether it did.
    fn add(&mut self, key: K, block: Block) -> bool {
        let is_new = self.latest(key) != Some(block);
        if is_new {
            let next = std::mem::replace(&mut self.heads[key], self.links.len() as u32);
            self.links.push((block, next));
        }
        is_new
    }

    fn of(&self, key: K) -> impl Iterator<Item = Block> {
        let link = |index: u32| self.links.get(index as usize);
        std::iter::successors(link(self.heads[key]), move |&&(_, next)| link(next)).map(|&(block, _)| block)
    }
}

/// The last slot for which a block was found to be each of these.
#[derive(Clone, Copy, Default)]
struct Marks {
    stores: Slot,
    live_in: Slot,
}

#[derive(Default)]
pub struct Placement {
    /// Sorted by block.
    pub parameters: Vec<(Block, Slot)>,
    stores: Lists<Slot>,
    /// The blocks that load a slot before they store it.
    early_loads: Lists<Slot>,
    frontiers: Lists<Block>,
    marks: IdVec<Block, Marks>,
    work: Vec<Block>,
}

impl Placement {
    pub fn compute(&mut self, function: &Function, flow: &ControlFlow, types: &mut IdVec<Slot, Type>) {
        self.parameters.clear();
        self.marks.reset(function.blocks.len(), Marks::default());
        self.find_accesses(function, flow, types);
        let accesses = self.stores.links.len() + self.early_loads.links.len();
        let mut budget = STEPS_PER_BLOCK * flow.graph.order.len() + STEPS_PER_ACCESS * accesses;
        self.find_frontiers(flow, &mut budget);
        for slot in types.ids() {
            if self.early_loads.latest(slot).is_none() || self.stores.of(slot).all(|block| block == Block::ENTRY) {
                continue;
            }
            if budget == 0 {
                types[slot] = Type::VOID;
            } else {
                budget = budget.saturating_sub(self.find_liveness(flow, slot) + self.place(slot));
            }
        }
        self.parameters.sort_unstable();
    }

    fn find_accesses(&mut self, function: &Function, flow: &ControlFlow, types: &IdVec<Slot, Type>) {
        self.stores.reset(types.len());
        self.early_loads.reset(types.len());
        for &block in &flow.graph.order {
            for &value in function.instructions(block) {
                let Some(slot) = accessed_variable(function, types, value) else { continue };
                if matches!(function[value].opcode, Opcode::Store | Opcode::LifetimeStart) {
                    self.stores.add(slot, block);
                } else if function[value].opcode == Opcode::Load && self.stores.latest(slot) != Some(block) {
                    self.early_loads.add(slot, block);
                }
            }
        }
    }

    fn find_frontiers(&mut self, flow: &ControlFlow, budget: &mut usize) {
        self.frontiers.reset(flow.graph.block_count());
        for &join in &flow.graph.order {
            for mut runner in flow.graph.predecessors(join).iter().copied() {
                while *budget > 0 && runner != flow.dominators.parent(join) && self.frontiers.add(runner, join) {
                    runner = flow.dominators.parent(runner);
                    *budget -= 1;
                }
            }
        }
    }

    /// Returns the steps that it took, as does `place`.
    fn find_liveness(&mut self, flow: &ControlFlow, slot: Slot) -> usize {
        self.stores.of(slot).for_each(|block| self.marks[block].stores = slot);
        self.work.extend(self.early_loads.of(slot).inspect(|&block| self.marks[block].live_in = slot));
        let mut steps: usize = 0;
        while let Some(block) = self.work.pop() {
            for &predecessor in flow.graph.predecessors(block) {
                let marks = &mut self.marks[predecessor];
                if marks.stores != slot && std::mem::replace(&mut marks.live_in, slot) != slot {
                    self.work.push(predecessor);
                }
                steps += 1;
            }
        }
        steps
    }

    fn place(&mut self, slot: Slot) -> usize {
        self.work.extend(self.stores.of(slot));
        let mut steps: usize = 0;
        while let Some(block) = self.work.pop() {
            for join in self.frontiers.of(block) {
                // Clearing the mark keeps a block from getting two parameters.
                if std::mem::take(&mut self.marks[join].live_in) == slot {
                    self.parameters.push((join, slot));
                    self.work.push(join);
                }
                steps += 1;
            }
        }
        steps
    }
}
