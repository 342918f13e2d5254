//! What the allocator needs to know of blocks and loops: predecessors, calls, pressure, and where the frame begins.

use crate::codegen::machine::{
    Allocatable, Anchor, Class, Clobbers, InstructionFlags, MachineEdge, MachineFunction, Operation,
};
use crate::id::{IdVec, Span};
use crate::ir::Block;
use crate::ir::analysis::LoopId;

/// How far up the dominator tree a search goes before it settles for the entry, which keeps it linear.
const MOST_STEPS: usize = 64;
/// A block that runs less than once in this many trips does not count towards its loop's pressure.
const RARE: f32 = 8.0;

#[derive(Clone, Copy)]
pub struct Predecessor {
    pub block: Block,
    pub edge: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Region {
    predecessors: Span,
    has_call: bool,
    /// The chance of getting from its start to a back edge of its innermost loop.
    pub repeats: f32,
    /// The same, without a call on the way.
    pub repeats_without_call: f32,
    /// Outside the part of the function that needs a frame, so its values should stay out of preserved registers.
    pub is_frameless: bool,
}

#[derive(Default)]
pub struct Regions {
    pub blocks: IdVec<Block, Region>,
    predecessors: Vec<Predecessor>,
    /// For each entry of `MachineFunction::clobbers`, whether it takes most registers, as a call's does.
    is_call: Vec<bool>,
    /// Those of the most frequent call.
    pub usual_clobbers: Option<Clobbers>,
    /// The block that dominates all that needs a frame, or `Block::NONE` if little would be left outside it.
    pub frame_start: Block,
    /// The most values of each class that are live at once on the usual paths through each loop.
    pub loop_pressure: IdVec<LoopId, [u32; 2]>,
}

impl Regions {
    pub fn compute(&mut self, function: &MachineFunction, registers: &Allocatable) {
        let volatile = (registers.reserve - registers.preserved) & Class::Integer.registers();
        self.is_call.clear();
        self.is_call.extend(function.clobbers.iter().map(|it| 3 * (it.whole & volatile).len() > 2 * volatile.len()));
        self.blocks.reset(function.blocks.len(), Region::default());
        self.list_predecessors(function);
        self.find_calls(function);
        if !function.loops.is_empty() {
            self.follow_loops(function);
        }
    }

    #[inline]
    pub fn is_call(&self, clobbers: u16) -> bool {
        clobbers != 0 && self.is_call[usize::from(clobbers)]
    }

    /// In the order of their blocks.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[self.blocks[block].predecessors.range()]
    }

    fn list_predecessors(&mut self, function: &MachineFunction) {
        for block in function.blocks.ids() {
            function.edges(block).iter().for_each(|edge| self.blocks[edge.target].predecessors.end += 1);
        }
        let mut start: u32 = 0;
        for region in self.blocks.iter_mut() {
            start += std::mem::replace(&mut region.predecessors, Span { start, end: start }).end;
        }
        self.predecessors.resize(start as usize, Predecessor { block: Block::NONE, edge: 0 });
        for (block, data) in function.blocks.entries() {
            for edge in data.edges.range() {
                let list = &mut self.blocks[function.edges[edge].target].predecessors;
                self.predecessors[list.end as usize] = Predecessor { block, edge: edge as u32 };
                list.end += 1;
            }
        }
    }

    fn find_calls(&mut self, function: &MachineFunction) {
        self.usual_clobbers = None;
        let mut hottest = -1.0;
        let mut start = Block::NONE;
        for (block, data) in function.blocks.entries() {
            let region = &mut self.blocks[block];
            let mut needs_frame = false;
            for instruction in function.instructions(block) {
                needs_frame |= instruction.flags.contains(InstructionFlags::NEEDS_FRAME)
                    || matches!(instruction.anchor, Anchor::Slot(_));
                if self.is_call[usize::from(instruction.clobbers)] && instruction.operation != Operation::TailCall {
                    region.has_call = true;
                    if data.frequency > hottest {
                        (hottest, self.usual_clobbers) = (data.frequency, Some(function.clobbers(instruction)));
                    }
                }
            }
            if needs_frame || region.has_call {
                start = start.get().map_or(block, |start| common_dominator(function, start, block));
            }
        }
        while let Some(id) = start.get().and_then(|start| function.blocks[start].innermost_loop.get()) {
            start = function.blocks[function.loops[id].header].dominator;
        }
        self.frame_start = start;
    }

    fn follow_loops(&mut self, function: &MachineFunction) {
        for (block, data) in function.blocks.entries().rev() {
            let Some(around) = data.innermost_loop.get().map(|id| &function.loops[id]) else { continue };
            let (mut repeats, mut without_call) = (0.0, 0.0);
            for edge in function.edges(block).iter().filter(|it| around.blocks.range().contains(&it.target.index())) {
                let target = &self.blocks[edge.target];
                let chances = if edge.target <= block {
                    (1.0, 1.0)
                } else if function.blocks[edge.target].innermost_loop == data.innermost_loop {
                    (target.repeats, target.repeats_without_call)
                } else {
                    // Into an inner loop, which is taken to end and lead on.
                    (1.0, (1.0 - target.repeats) / (1.0 - target.repeats_without_call).max(1e-3))
                };
                repeats += edge.probability * chances.0;
                without_call += edge.probability * chances.1.clamp(0.0, 1.0);
            }
            let region = &mut self.blocks[block];
            (region.repeats, region.repeats_without_call) = (repeats, if region.has_call { 0.0 } else { without_call });
        }
    }

    /// Sums up the pressure of each block for its loop, and decides whether some blocks can do without a frame.
    pub fn measure_pressure(&mut self, function: &MachineFunction, registers: &Allocatable, pressure: &[[u32; 2]]) {
        self.loop_pressure.reset(function.loops.len(), [0; 2]);
        let mut raise = |id: LoopId, frequency: f32, inner: Result<[u32; 2], LoopId>| {
            if id.get().is_some_and(|id| frequency * RARE >= function.blocks[function.loops[id].header].frequency) {
                let inner = inner.unwrap_or_else(|inner| self.loop_pressure[inner]);
                self.loop_pressure[id] = [0, 1].map(|class| self.loop_pressure[id][class].max(inner[class]));
            }
        };
        for (data, &pressure) in function.blocks.iter().zip(pressure) {
            raise(data.innermost_loop, data.frequency, Ok(pressure));
        }
        for (id, inner) in function.loops.entries() {
            raise(inner.parent, function.blocks[inner.header].frequency, Err(id));
        }

        let start = self.frame_start;
        if start.get().is_none_or(|start| start == Block::ENTRY || function.blocks[start].frequency > 0.95) {
            self.frame_start = Block::NONE;
            return;
        }
        let volatile = Class::ALL.map(|class| ((registers.set - registers.preserved) & class.registers()).len() as u32);
        let mut fits = function.instructions(start)[0].operation != Operation::Receive;
        for (block, data) in function.blocks.entries() {
            let is_frameless = block < start || block > start && self.blocks[data.dominator].is_frameless;
            self.blocks[block].is_frameless = is_frameless;
            fits &= !is_frameless || (0..2).all(|class| pressure[block.index()][class] < volatile[class]);
        }
        if !fits {
            self.frame_start = Block::NONE;
            self.blocks.iter_mut().for_each(|region| region.is_frameless = false);
        }
    }
}

/// Whether the edge from `block` leaves that block's innermost loop.
#[inline]
pub fn leaves_loop(function: &MachineFunction, block: Block, edge: &MachineEdge) -> bool {
    let around = function.blocks[block].innermost_loop.get();
    around.is_some_and(|id| !function.loops[id].blocks.range().contains(&edge.target.index()))
}

#[inline]
pub fn is_header(function: &MachineFunction, block: Block) -> bool {
    function.blocks[block].innermost_loop.get().is_some_and(|id| function.loops[id].header == block)
}

/// A block that dominates both; the nearest, unless that is far.
pub fn common_dominator(function: &MachineFunction, mut first: Block, mut second: Block) -> Block {
    for _ in 0..MOST_STEPS {
        (first, second) = (first.min(second), first.max(second));
        if first == second || first == Block::ENTRY {
            return first;
        }
        second = function.blocks[second].dominator;
    }
    Block::ENTRY
}
