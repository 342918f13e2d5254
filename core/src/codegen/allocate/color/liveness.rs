//! The values that are live on entry to each block, found by walking back from each use to the definition.
//!
//! The work is the sum of the sets' sizes, and no set grows past `MOST_LIVE`. A value that would overfill one is left
//! untracked: it lives in its slot, which is reserved for it until the end of the function.

use super::regions::Regions;
use crate::codegen::machine::{MachineFunction, VReg};
use crate::id::{IdVec, Span};
use crate::ir::Block;

pub const MOST_LIVE: u32 = 160;
const NO_USE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Value {
    /// `Block::NONE` for a floating value.
    block: Block,
    /// The head of its list in `uses`.
    last_use: u32,
    is_tracked: bool,
    is_parameter: bool,
}

#[derive(Clone, Copy)]
struct Visit {
    by: VReg,
    count: u32,
}

#[derive(Default)]
pub struct Liveness {
    /// Each block's parameters in order, then its other live values in falling order.
    pub entries: Vec<VReg>,
    pub blocks: IdVec<Block, Span>,
    values: IdVec<VReg, Value>,
    /// The blocks other than its own that use a value, each with the previous one's index.
    uses: Vec<(Block, u32)>,
    visits: IdVec<Block, Visit>,
    found: Vec<(Block, VReg)>,
}

impl Liveness {
    #[inline]
    pub fn is_tracked(&self, value: VReg) -> bool {
        self.values[value].is_tracked
    }

    #[inline]
    pub fn is_parameter(&self, value: VReg) -> bool {
        self.values[value].is_parameter
    }

    #[inline]
    pub fn defining_block(&self, value: VReg) -> Block {
        self.values[value].block
    }

    /// The index in `entries` of a value that is live on entry to `block`, and is not its parameter.
    pub fn find(&self, function: &MachineFunction, block: Block, value: VReg) -> Option<usize> {
        let first = self.blocks[block].start as usize + function.blocks[block].parameters.len();
        let others = &self.entries[first..self.blocks[block].end as usize];
        others.binary_search_by(|other| value.cmp(other)).ok().map(|index| first + index)
    }

    pub fn compute(&mut self, function: &MachineFunction, regions: &Regions) {
        let unseen = Value { block: Block::NONE, last_use: NO_USE, is_tracked: true, is_parameter: false };
        self.values.reset(function.registers.len(), unseen);
        self.visits.reset(function.blocks.len(), Visit { by: VReg::NONE, count: 0 });
        self.found.clear();
        self.list_uses(function);
        for value in function.registers.ids().rev() {
            if self.values[value].last_use != NO_USE {
                self.explore(regions, value);
            }
        }
        self.blocks.clear();
        self.entries.clear();
        for (block, visit) in self.visits.entries() {
            let parameters = Span::append(&mut self.entries, function.parameters(block).iter().copied());
            self.entries.resize(self.entries.len() + visit.count as usize, VReg::NONE);
            self.blocks.push(parameters);
        }
        for &(block, value) in &self.found {
            let list = &mut self.blocks[block];
            self.entries[list.end as usize] = value;
            list.end += 1;
        }
    }

    fn list_uses(&mut self, function: &MachineFunction) {
        self.uses.clear();
        for block in function.blocks.ids() {
            for &parameter in function.parameters(block) {
                (self.values[parameter].block, self.values[parameter].is_parameter) = (block, true);
            }
            for instruction in function.instructions(block) {
                for operand in function.operands(instruction) {
                    if operand.is_definition() {
                        self.values[operand.register].block = block;
                    } else {
                        self.note_use(block, operand.register);
                    }
                }
            }
            for edge in function.edges(block) {
                function.edge_arguments(edge).iter().filter_map(|it| it.get()).for_each(|it| self.note_use(block, it));
            }
        }
    }

    #[inline]
    fn note_use(&mut self, block: Block, value: VReg) {
        let data = &mut self.values[value];
        if data.block < block {
            let previous = std::mem::replace(&mut data.last_use, self.uses.len() as u32);
            self.uses.push((block, previous));
        }
    }

    /// The tail of `found` serves as the work list.
    fn explore(&mut self, regions: &Regions, value: VReg) {
        let Value { block: home, mut last_use, .. } = self.values[value];
        let first = self.found.len();
        self.visits[home].by = value;
        let mut visit = |found: &mut Vec<(Block, VReg)>, block: Block| {
            let visit = &mut self.visits[block];
            if visit.by != value {
                if visit.count == MOST_LIVE {
                    return false;
                }
                *visit = Visit { by: value, count: visit.count + 1 };
                found.push((block, value));
            }
            true
        };
        let mut fits = true;
        while let Some(&(block, previous)) = self.uses.get(last_use as usize) {
            fits &= visit(&mut self.found, block);
            last_use = previous;
        }
        let mut next = first;
        while let Some(&(block, _)) = self.found.get(next).filter(|_| fits) {
            fits = regions.predecessors(block).iter().all(|from| visit(&mut self.found, from.block));
            next += 1;
        }
        if !fits {
            // The counts stay, so that failed walks are bounded too.
            self.found.truncate(first);
            self.values[value].is_tracked = false;
        }
    }
}
