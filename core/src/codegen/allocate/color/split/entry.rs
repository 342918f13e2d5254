//! Chooses the values that a block starts with in registers.
//!
//! Where paths join, a value is held if loading it on the edges that lack it costs less than the loads that it would
//! otherwise need later. So a cold path that made a call reloads on its own edge, and a loop's values are loaded
//! before the loop.

use super::{End, Held, Walk};
use crate::codegen::allocate::color::next_uses::{LOOP_EXIT_DISTANCE, Prospect};
use crate::codegen::allocate::color::regions::{Predecessor, is_header};
use crate::codegen::allocate::color::{SIZE_COST, Tenure};
use crate::codegen::allocate::plan::{Phase, Point};
use crate::codegen::allocate::trace::{Cause, Split};
use crate::codegen::machine::{Operation, VReg};
use crate::ir::Block;

/// A loop uses a value this near its header on nearly every trip.
const SURE_DISTANCE: u32 = 48;
/// The chance that a callee-saved value is used before anything evicts it, for want of a measure that ignores calls.
const CALLEE_SAVE_NEED: f32 = 0.5;
/// The chance that pressure does not evict a value before the use that it was loaded for.
const SURVIVAL: f32 = 0.8;

/// What the edges into the block say of one of its entries. The numbers are sums of edge costs.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// The edges on which it, or its argument, would have to be loaded.
    pub loads: f32,
    /// For a parameter, the edges on which it would have to be stored if it lived in its slot.
    stores: f32,
    /// For a loop's parameter, the back edges whose argument is computed after the last call, so is in a register.
    renewals: f32,
    is_dirty: bool,
}

#[derive(Default)]
pub struct Scratch {
    pub tallies: Vec<Tally>,
    /// Entries by distance, as indices in `Liveness::entries`.
    pub candidates: Vec<(u32, u32)>,
    fresh: Vec<usize>,
}

impl Walk<'_> {
    /// Whether the block simply goes on from its one predecessor.
    #[inline]
    pub(super) fn is_continuation(&self, block: Block) -> bool {
        self.analyses.regions.predecessors(block).len() == 1
            && self.function.blocks[block].parameters.is_empty()
            && block != self.analyses.regions.frame_start
    }

    /// Makes `values` show what the block ended with, or takes that back.
    #[inline]
    pub(super) fn show_exit(&mut self, block: Block, is_shown: bool) {
        for &(value, held) in self.outcome.exit(block) {
            self.values[value].held = if is_shown { held } else { Held::default() };
        }
    }

    #[inline]
    pub(super) fn edge_cost(&self, from: Predecessor) -> f32 {
        self.function.blocks[from.block].frequency * self.function.edges[from.edge as usize].probability + SIZE_COST
    }

    pub(super) fn enter(&mut self, scratch: &mut Scratch) {
        let predecessors = self.analyses.regions.predecessors(self.block);
        let known = &predecessors[..predecessors.partition_point(|from| from.block < self.block)];
        match known {
            [] => {}
            [from] if self.is_continuation(self.block) => self.go_on(from.block),
            _ => {
                self.weigh(known, scratch);
                self.join(known, scratch);
                if self.outcome.trace.is_some() {
                    self.trace_join(known, scratch);
                }
            }
        }
    }

    fn go_on(&mut self, from: Block) {
        let (liveness, prospects) = (&self.analyses.liveness, &self.analyses.next_uses.prospects);
        let start = self.function.blocks[self.block].instructions.start;
        let may_store = self.function.instructions[start as usize].operation != Operation::Receive;
        self.show_exit(from, true);
        for index in liveness.blocks[self.block].range() {
            let value = liveness.entries[index];
            let data = &mut self.values[value];
            let held = data.held;
            if held.node.get().is_some() {
                data.next_use = prospects[index].next_use(start);
                if !(may_store && self.is_spent(value)) {
                    self.outcome.entries[index] = held;
                    continue;
                }
                let point = Point::new(start as usize, Phase::Entry);
                self.trace(value, |walk| walk.spent(value, point));
                if held.is_dirty {
                    self.note_eviction(value, End::Node(held.node), point);
                }
            }
        }
        self.show_exit(from, false);
        self.hold_entries();
    }

    #[inline]
    fn hold_entries(&mut self) {
        for index in self.analyses.liveness.blocks[self.block].range() {
            let held = self.outcome.entries[index];
            if held.node.get().is_some() {
                self.hold(self.analyses.liveness.entries[index], held);
            }
        }
    }

    /// Lists the entries that are worth a register.
    fn weigh(&mut self, known: &[Predecessor], scratch: &mut Scratch) {
        let entries = self.analyses.liveness.blocks[self.block].range();
        let values = &self.analyses.liveness.entries[entries.clone()];
        scratch.tallies.clear();
        scratch.tallies.resize(values.len(), Tally::default());
        let mut total = 0.0;
        for &from in known {
            let cost = self.edge_cost(from);
            total += cost;
            self.show_exit(from.block, true);
            let arguments = self.function.edge_arguments(&self.function.edges[from.edge as usize]);
            let (of_parameters, of_others) = scratch.tallies.split_at_mut(arguments.len());
            for ((tally, &argument), &parameter) in of_parameters.iter_mut().zip(arguments).zip(values) {
                let Some(data) = argument.get().map(|argument| &self.values[argument]) else { continue };
                let is_in_slot = !data.held.is_dirty && self.analyses.callee_saves.share_web(argument, parameter);
                tally.loads += if is_in_slot && data.held.node.get().is_none() { cost } else { 0.0 };
                tally.stores += if is_in_slot { 0.0 } else { cost };
            }
            for (tally, &value) in of_others.iter_mut().zip(&values[arguments.len()..]) {
                let held = self.values[value].held;
                tally.loads += if held.node.get().is_none() { cost } else { 0.0 };
                tally.is_dirty |= held.is_dirty;
            }
            self.show_exit(from.block, false);
        }
        let parameters = self.function.blocks[self.block].parameters.len();
        let is_header = is_header(self.function, self.block);
        if is_header {
            self.count_renewals(&self.analyses.regions.predecessors(self.block)[known.len()..], &mut scratch.tallies);
        }
        scratch.candidates.clear();
        for (number, (index, &value)) in entries.zip(values).enumerate() {
            let (prospect, tally) = (self.analyses.next_uses.prospects[index], scratch.tallies[number]);
            let is_worth_holding = match (is_header, number < parameters) {
                _ if self.values[value].tenure == Tenure::Momentary || !prospect.is_used() => false,
                (true, is_parameter) => self.is_worth_holding_in_loop(value, prospect, tally, is_parameter),
                (false, true) => self.is_worth_holding_as_parameter(value, prospect, tally),
                (false, false) => self.is_worth_holding(value, prospect, tally, total),
            };
            if is_worth_holding {
                let distance = prospect.distance() + if self.values[value].has_recipe { 16 } else { 0 };
                scratch.candidates.push((distance, index as u32));
            }
        }
    }

    fn count_renewals(&self, back_edges: &[Predecessor], tallies: &mut [Tally]) {
        let is_renewed = |value: VReg| {
            !self.analyses.liveness.is_parameter(value) && self.analyses.next_uses.values[value].crossings == 0.0
        };
        for &from in back_edges {
            let arguments = self.function.edge_arguments(&self.function.edges[from.edge as usize]);
            for (tally, argument) in tallies.iter_mut().zip(arguments) {
                tally.renewals += if argument.get().is_some_and(is_renewed) { self.edge_cost(from) } else { 0.0 };
            }
        }
    }

    fn is_worth_holding(&self, value: VReg, prospect: Prospect, tally: Tally, total: f32) -> bool {
        let is_callee_save = self.values[value].tenure == Tenure::CalleeSave;
        if !is_callee_save && prospect.is_past_call() || tally.loads == 0.0 || tally.loads == total {
            return tally.loads == 0.0 && (is_callee_save || !prospect.is_past_call());
        }
        let mut need = SURVIVAL * if is_callee_save { prospect.need().max(CALLEE_SAVE_NEED) } else { prospect.need() };
        // What the loop's header holds is needed again at the back edge.
        if let Some(id) = self.function.blocks[self.block].innermost_loop.get()
            && let Some(index) = self.analyses.liveness.find(self.function, self.function.loops[id].header, value)
            && self.outcome.entries[index].node.get().is_some()
        {
            let region = &self.analyses.regions.blocks[self.block];
            need = need.max(if is_callee_save { region.repeats } else { region.repeats_without_call });
        }
        tally.loads < need * self.weight
    }

    fn is_worth_holding_as_parameter(&self, value: VReg, prospect: Prospect, tally: Tally) -> bool {
        let later_store = match self.values[value].tenure {
            Tenure::CalleeSave => return true,
            _ if prospect.is_past_call() => self.weight,
            _ => self.weight.min(self.analyses.next_uses.values[value].crossings),
        };
        tally.loads + later_store <= tally.stores + prospect.need() * self.weight
    }

    fn is_worth_holding_in_loop(&self, value: VReg, prospect: Prospect, tally: Tally, is_parameter: bool) -> bool {
        let region = &self.analyses.regions.blocks[self.block];
        let is_used_in_loop = prospect.distance() < LOOP_EXIT_DISTANCE;
        if tally.loads != 0.0 && !is_used_in_loop {
            return false;
        }
        // The share of the trips that make a call, after which it would have to be loaded for the next.
        let lost = region.repeats - region.repeats_without_call;
        match self.values[value].tenure {
            Tenure::CalleeSave => true,
            _ if prospect.is_past_call() => false,
            _ if is_parameter => prospect.need() + tally.renewals / self.weight >= lost,
            _ if tally.loads == 0.0 && lost < 1e-3 => true,
            _ => prospect.need() > lost + tally.loads / self.weight,
        }
    }

    /// Holds the nearest candidates that fit, in the nodes of the most frequent predecessor where it has them.
    fn join(&mut self, known: &[Predecessor], scratch: &mut Scratch) {
        let (liveness, regions) = (&self.analyses.liveness, &self.analyses.regions);
        let (entries, data) = (liveness.blocks[self.block], &self.function.blocks[self.block]);
        let is_frameless = |block: Block| regions.blocks[block].is_frameless;
        let rank = |from: &&Predecessor| (is_frameless(from.block), self.edge_cost(**from).to_bits());
        let parent = known.iter().max_by_key(rank).expect("a predecessor").block;
        let inherits = is_frameless(parent) == is_frameless(self.block);

        let rooms = self.rooms();
        if scratch.candidates.len() > rooms[0].0.min(rooms[1].0) {
            scratch.candidates.sort_unstable();
        }
        let mut counts = [0usize; 2];
        scratch.fresh.clear();
        self.show_exit(parent, true);
        for &(distance, index) in &scratch.candidates {
            let (index, value) = (index as usize, &mut self.values[liveness.entries[index as usize]]);
            let (count, (usual, most)) = (&mut counts[value.class as usize], rooms[value.class as usize]);
            if *count >= if distance < SURE_DISTANCE { most } else { usual } {
                continue;
            }
            *count += 1;
            value.next_use = self.analyses.next_uses.prospects[index].next_use(data.instructions.start);
            let number = index - entries.start as usize;
            if inherits && number >= data.parameters.len() && value.held.node.get().is_some() {
                self.outcome.entries[index] = Held { is_dirty: scratch.tallies[number].is_dirty, ..value.held };
            } else {
                scratch.fresh.push(index);
                if !inherits && value.held.node.get().is_some() {
                    let (value, point) =
                        (liveness.entries[index], Point::new(data.instructions.start as usize, Phase::Entry));
                    self.trace(value, |_| Split { is_move: true, ..Split::new(value, point, Cause::FrameStart) });
                }
            }
        }
        self.show_exit(parent, false);
        self.hold_entries();
        for &index in &scratch.fresh {
            let (value, number) = (liveness.entries[index], index - entries.start as usize);
            let is_dirty = number < data.parameters.len() || scratch.tallies[number].is_dirty;
            self.begin(value, self.pools[self.values[value].class as usize].0, is_dirty);
            self.outcome.entries[index] = self.values[value].held;
        }
        for &parameter in self.function.parameters(self.block) {
            let point = Point::new(data.instructions.start as usize, Phase::Entry);
            self.outcome.origins[parameter] = (point, self.end_of(parameter));
        }
    }

    /// For each class, how many values the block may start with, and how many if they are sure to be used. A loop's
    /// header leaves room for the loop's own temporaries.
    fn rooms(&self) -> [(usize, usize); 2] {
        let mut rooms = self.pools.map(|(_, size)| (size, size));
        if is_header(self.function, self.block) {
            let mut temporaries = self.analyses.regions.loop_pressure[self.function.blocks[self.block].innermost_loop];
            for &value in &self.analyses.liveness.entries[self.analyses.liveness.blocks[self.block].range()] {
                let count = &mut temporaries[self.values[value].class as usize];
                *count = count.saturating_sub(1);
            }
            for ((usual, most), temporaries) in rooms.iter_mut().zip(temporaries) {
                *usual -= (temporaries as usize).min(*usual / 2);
                *most -= (temporaries as usize).min(1);
            }
        }
        rooms
    }
}
