//! How soon and how surely each value will be needed, at the start of each block and after each operand.
//!
//! Next-use distance alone misleads at a wide switch, where some case uses every value at once. So across blocks the
//! measure is the chance of a use, discounted by its distance and summed over the successors. Within a block it is
//! turned back into a distance. One backward pass computes it, and two within loops; the last pass also finds
//! each value's life and what it would cost to spill it at calls.

use super::SIZE_COST;
use super::liveness::Liveness;
use super::regions::{Regions, is_header, leaves_loop};
use crate::codegen::machine::{MachineFunction, Operand, Operation, Register, Role, VReg};
use crate::id::{IdVec, Span};
use crate::ir::Block;

/// An instruction's share of a float's bit pattern, such that 32 instructions halve it.
const STEP: u32 = (1 << 23) / 32;
/// Leaving a loop counts as this many instructions, so that whatever the loop uses seems nearer.
pub const LOOP_EXIT_DISTANCE: u32 = 1024;
const FARTHEST: u32 = 80 * 32;
/// A use that can take its value from memory gains only this much from a register.
const GAIN_OF_A_COPY: f32 = 0.6;
const NO_RANGE: u32 = u32::MAX;

#[inline]
fn discount(distance: u32) -> f32 {
    f32::from_bits(1f32.to_bits() - distance.min(FARTHEST) * STEP)
}

#[inline]
fn distance_of(nearness: f32) -> u32 {
    (1f32.to_bits().saturating_sub(nearness.to_bits()) / STEP).min(FARTHEST)
}

/// The index of the instruction that next uses a value, which may be a notional one past the block's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextUse(u32);

impl NextUse {
    pub const NEVER: NextUse = NextUse(u32::MAX);

    #[inline]
    fn new(index: u32, is_past_call: bool) -> NextUse {
        NextUse(index << 1 | u32::from(is_past_call))
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.0 >> 1
    }

    /// Whether every path makes a call first. True of `NEVER`.
    #[inline]
    pub fn is_past_call(self) -> bool {
        self.0 & 1 != 0
    }
}

/// Of a value on entry to a block.
#[derive(Clone, Copy)]
pub struct Prospect {
    /// The discounted chance of a use; zero for a parameter that has none.
    nearness: f32,
    /// The chance of a use before the next call, or a negative number if every path makes the call first.
    need: f32,
}

impl Prospect {
    #[inline]
    pub fn is_used(self) -> bool {
        self.nearness != 0.0
    }

    #[inline]
    pub fn distance(self) -> u32 {
        distance_of(self.nearness)
    }

    #[inline]
    pub fn need(self) -> f32 {
        self.need.max(0.0)
    }

    #[inline]
    pub fn is_past_call(self) -> bool {
        self.need < 0.0
    }

    #[inline]
    pub fn next_use(self, block_start: u32) -> NextUse {
        NextUse::new(block_start + self.distance(), self.is_past_call())
    }
}

#[derive(Clone, Copy)]
pub struct Summary {
    /// The cost of the reloads that it needs if calls evict it.
    pub reloads: f32,
    /// The summed frequency of the calls that it crosses.
    pub crossings: f32,
    /// The head of its list in `NextUses::ranges`.
    first_range: u32,
    /// Valid while the value is live in the block at hand.
    here: Local,
}

#[derive(Clone, Copy, Default)]
struct Local {
    is_live: bool,
    is_past_call: bool,
    /// How many successors make a call before they use it.
    past_call_edges: u32,
    /// The calls that had been passed when it was last brought up to date.
    calls: u32,
    /// One more than the index of its next use in this block, or 0 if `nearness` at the block's end says.
    used_at: u32,
    end: u32,
    nearness: f32,
    need: f32,
}

#[derive(Default)]
pub struct NextUses {
    /// Parallel to `Liveness::entries`.
    pub prospects: Vec<Prospect>,
    /// Parallel to `MachineFunction::operands`: the next use after the operand's instruction.
    pub after: Vec<NextUse>,
    pub values: IdVec<VReg, Summary>,
    /// The most values of each class that are live at once in each block.
    pub pressure: Vec<[u32; 2]>,
    /// Each with the index of the value's next.
    ranges: Vec<(Span, u32)>,
}

/// The pass through one block, which records lives and costs only if it is the last.
struct Pass<'a, const LAST: bool> {
    next_uses: &'a mut NextUses,
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    instructions: Span,
    frequency: f32,
    calls: u32,
    live: [u32; 2],
    pressure: [u32; 2],
}

impl NextUses {
    pub fn compute(&mut self, function: &MachineFunction, regions: &Regions, liveness: &Liveness) {
        self.prospects.clear();
        self.prospects.resize(liveness.entries.len(), Prospect { nearness: discount(FARTHEST), need: 0.0 });
        self.after.resize(function.operands.len(), NextUse::NEVER);
        let blank = Summary { reloads: 0.0, crossings: 0.0, first_range: NO_RANGE, here: Local::default() };
        self.values.reset(function.registers.len(), blank);
        self.pressure.resize(function.blocks.len(), [0; 2]);
        self.ranges.clear();
        let mut tried_from = u32::MAX;
        for (block, data) in function.blocks.entries().rev() {
            // A trial pass over each outermost loop tells its back edges what the headers need.
            if let Some(mut id) = data.innermost_loop.get().filter(|_| block.0 < tried_from) {
                while let Some(parent) = function.loops[id].parent.get() {
                    id = parent;
                }
                tried_from = function.loops[id].blocks.start;
                for inner in function.loops[id].blocks.range().rev() {
                    Pass::<false>::run(self, function, regions, liveness, Block::new(inner));
                }
            }
            Pass::<true>::run(self, function, regions, liveness, block);
        }
    }

    /// In order.
    pub fn life(&self, value: VReg) -> impl Iterator<Item = Span> {
        let first = self.ranges.get(self.values[value].first_range as usize);
        std::iter::successors(first, |&&(_, next)| self.ranges.get(next as usize)).map(|&(range, _)| range)
    }
}

impl<'a, const LAST: bool> Pass<'a, LAST> {
    fn run(
        next_uses: &'a mut NextUses,
        function: &'a MachineFunction,
        regions: &Regions,
        liveness: &'a Liveness,
        block: Block,
    ) {
        let data = &function.blocks[block];
        let (instructions, frequency) = (data.instructions, data.frequency + SIZE_COST);
        let mut pass =
            Self { next_uses, function, liveness, instructions, frequency, calls: 0, live: [0; 2], pressure: [0; 2] };
        pass.sum_successors(block);
        for index in instructions.range().rev() {
            let instruction = &function.instructions[index];
            let operands = || function.operands(instruction).iter().zip(instruction.operand_range());
            for (operand, number) in operands().filter(|(operand, _)| operand.is_definition()) {
                let next = pass.define(operand.register, 2 * index as u32 + 1);
                if LAST {
                    pass.next_uses.after[number] = next;
                }
            }
            if LAST {
                for (operand, number) in operands().filter(|(operand, _)| !operand.is_definition()) {
                    pass.next_uses.after[number] = pass.next_use(operand.register);
                }
            }
            pass.calls +=
                u32::from(regions.is_call(instruction.clobbers) && instruction.operation != Operation::TailCall);
            for (operand, _) in operands().filter(|(operand, _)| !operand.is_definition()) {
                pass.read(operand, index as u32);
            }
        }
        pass.finish(regions, block);
    }

    #[inline]
    fn count(&mut self, value: VReg) {
        if LAST {
            let class = self.function.registers[value].class as usize;
            self.live[class] += 1;
            self.pressure[class] = self.pressure[class].max(self.live[class]);
        }
    }

    fn sum_successors(&mut self, block: Block) {
        let edges = self.function.edges(block);
        for edge in edges {
            let exit = if leaves_loop(self.function, block, edge) { discount(LOOP_EXIT_DISTANCE) } else { 1.0 };
            let entries = self.liveness.blocks[edge.target].range();
            let arguments = self.function.edge_arguments(edge);
            for (index, &argument) in entries.clone().zip(arguments) {
                let prospect = self.next_uses.prospects[index];
                if argument != VReg::NONE && !self.function.registers[argument].is_floating {
                    self.add(argument, Prospect { need: prospect.need(), ..prospect }, edge.probability, exit, 0);
                }
            }
            for index in entries.skip(arguments.len()) {
                let prospect = self.next_uses.prospects[index];
                self.add(self.liveness.entries[index], prospect, edge.probability, exit, edges.len() as u32);
            }
        }
    }

    #[inline]
    fn add(&mut self, value: VReg, prospect: Prospect, probability: f32, exit: f32, successors: u32) {
        if !self.next_uses.values[value].here.is_live {
            if !self.liveness.is_tracked(value) {
                return;
            }
            self.next_uses.values[value].here =
                Local { is_live: true, end: 2 * self.instructions.end, ..Local::default() };
            self.count(value);
        }
        let here = &mut self.next_uses.values[value].here;
        here.nearness += (prospect.nearness * exit).max(discount(FARTHEST)) * probability.max(1e-6);
        here.need += prospect.need() * probability;
        here.past_call_edges += u32::from(prospect.is_past_call());
        here.is_past_call = successors != 0 && here.past_call_edges == successors;
    }

    /// Accounts for the calls that were passed since the value was last looked at.
    #[inline]
    fn settle(&mut self, value: VReg) -> &mut Local {
        let summary = &mut self.next_uses.values[value];
        if summary.here.calls != self.calls && summary.here.is_live {
            if LAST {
                summary.reloads += self.frequency * summary.here.need.min(1.0);
                summary.crossings += self.frequency * (self.calls - summary.here.calls) as f32;
            }
            summary.here = Local { calls: self.calls, need: 0.0, is_past_call: true, ..summary.here };
        }
        &mut summary.here
    }

    #[inline]
    fn next_use(&mut self, value: VReg) -> NextUse {
        let end = self.instructions.end;
        match *self.settle(value) {
            Local { is_live: false, .. } => NextUse::NEVER,
            Local { used_at: 0, nearness, is_past_call, .. } => NextUse::new(end + distance_of(nearness), is_past_call),
            Local { used_at, is_past_call, .. } => NextUse::new(used_at - 1, is_past_call),
        }
    }

    #[inline]
    fn read(&mut self, operand: &Operand, index: u32) {
        let value = operand.register;
        let info = &self.function.registers[value];
        if info.is_floating || !self.liveness.is_tracked(value) {
            return;
        }
        let calls = self.calls;
        if !self.settle(value).is_live {
            let end = 2 * index + 1 + u32::from(operand.role.contains(Role::OVERLAPS));
            self.next_uses.values[value].here = Local { is_live: true, calls, end, ..Local::default() };
            self.count(value);
        }
        let gain = match info.recipe.get() {
            Some(_) if operand.fixed != Register::NONE => 0.0,
            None if operand.fixed != Register::NONE || operand.role.contains(Role::MAY_BE_MEMORY) => GAIN_OF_A_COPY,
            _ => 1.0,
        };
        let here = &mut self.next_uses.values[value].here;
        (here.used_at, here.is_past_call, here.need) = (index + 1, false, (here.need + gain).min(1.0));
    }

    #[inline]
    fn define(&mut self, value: VReg, time: u32) -> NextUse {
        if !self.liveness.is_tracked(value) {
            self.add_range(value, Span { start: time, end: 2 * self.function.instructions.len() as u32 });
            return NextUse::new(self.instructions.end + FARTHEST, true);
        }
        let next = self.next_use(value);
        self.close(value, time);
        next
    }

    /// Ends the value's stay in this block, which began at `start`.
    #[inline]
    fn close(&mut self, value: VReg, start: u32) {
        let here = &mut self.next_uses.values[value].here;
        if std::mem::take(&mut here.is_live) && LAST {
            let end = here.end.max(start + 1);
            self.live[self.function.registers[value].class as usize] -= 1;
            self.add_range(value, Span { start, end });
        }
    }

    #[inline]
    fn add_range(&mut self, value: VReg, range: Span) {
        if !LAST {
            return;
        }
        let first = &mut self.next_uses.values[value].first_range;
        match self.next_uses.ranges.get_mut(*first as usize) {
            Some((next, _)) if next.start == range.end => next.start = range.start,
            _ => {
                let next = std::mem::replace(first, self.next_uses.ranges.len() as u32);
                self.next_uses.ranges.push((range, next));
            }
        }
    }

    fn finish(&mut self, regions: &Regions, block: Block) {
        let Span { start, end } = self.instructions;
        let through = discount(end - start).max(discount(LOOP_EXIT_DISTANCE));
        let is_header = is_header(self.function, block);
        // The first pass sees one trip, and a value that it misses may be used in a later one.
        let trips =
            if is_header && !LAST { 1.0 / (1.0 - regions.blocks[block].repeats_without_call).max(0.01) } else { 1.0 };
        for index in self.liveness.blocks[block].range() {
            let value = self.liveness.entries[index];
            let here = *self.settle(value);
            let nearness = match here.used_at {
                _ if !here.is_live => 0.0,
                0 => (here.nearness.min(1.0) * through).max(discount(FARTHEST)),
                used_at => discount(used_at - 1 - start),
            };
            let known = if is_header { self.next_uses.prospects[index].need() } else { 0.0 };
            let need = if here.is_past_call { -1.0 } else { (here.need * trips).max(known).min(1.0) };
            self.next_uses.prospects[index] = Prospect { nearness, need };
            if self.liveness.is_tracked(value) {
                self.close(value, 2 * start);
            } else {
                self.next_uses.prospects[index] = Prospect { nearness: discount(FARTHEST), need: -1.0 };
                self.define(value, 2 * start);
            }
        }
        self.next_uses.pressure[block.index()] = self.pressure;
    }
}
