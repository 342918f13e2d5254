//! Records why the walk lets go of values. None of it runs unless there is a trace.

use super::Walk;
use super::entry::Scratch;
use crate::codegen::allocate::color::Tenure;
use crate::codegen::allocate::color::liveness::MOST_LIVE;
use crate::codegen::allocate::color::next_uses::{LOOP_EXIT_DISTANCE, NextUse};
use crate::codegen::allocate::color::regions::{Predecessor, is_header};
use crate::codegen::allocate::plan::{Phase, Point};
use crate::codegen::allocate::trace::{Cause, Split};
use crate::codegen::machine::VReg;

impl Walk<'_> {
    /// Records the split that `describe` gives, if `value` is needed again.
    #[inline]
    pub(super) fn trace(&mut self, value: VReg, describe: impl FnOnce(&Self) -> Split) {
        if self.outcome.trace.is_some() && self.values[value].next_use != NextUse::NEVER {
            self.record(describe(self));
        }
    }

    #[cold]
    pub(super) fn record(&mut self, split: Split) {
        if let Some(trace) = &mut self.outcome.trace {
            trace.splits.push(split);
        }
    }

    /// For a value that may not stay across a call, or beyond one instruction.
    #[cold]
    pub(super) fn spent(&self, value: VReg, point: Point) -> Split {
        let (callee_saves, regions) = (&self.analyses.callee_saves, &self.analyses.regions);
        let cause = match self.values[value].tenure {
            _ if !self.analyses.liveness.is_tracked(value) => Cause::Untracked { limit: MOST_LIVE },
            Tenure::Momentary => Cause::Uncolored,
            _ if callee_saves.register(value).is_some() => Cause::Uncolored,
            _ => {
                let (costs, rivals) = callee_saves.refusal(self.function, self.registers, regions, value);
                return Split { rivals, ..Split::new(value, point, Cause::NotCalleeSaved(costs)) };
            }
        };
        Split::new(value, point, cause)
    }

    /// For a value that gives way at the instruction `index` to the others that are held.
    #[cold]
    pub(super) fn crowded_out(&self, value: VReg, index: usize) -> Split {
        let data = &self.values[value];
        let distance = |value: VReg| match self.values[value] {
            data if data.pinned_by as usize == index + 1 => 0,
            data => data.next_use.index().saturating_sub(index as u32),
        };
        let others = self.hands[data.class as usize].values.iter().filter(|&&other| other != value);
        let cause = Cause::FarthestUse { registers: self.pools[data.class as usize].1, distance: distance(value) };
        let rivals = others.map(|&other| (other, distance(other) as f32)).collect();
        Split { rivals, ..Split::at(self.function, value, index, cause) }
    }

    /// Records the values that a join starts without, though they are its parameters, or a predecessor has them, or
    /// its loop uses them.
    #[cold]
    pub(super) fn trace_join(&mut self, known: &[Predecessor], scratch: &Scratch) {
        let (liveness, data) = (&self.analyses.liveness, &self.function.blocks[self.block]);
        let (start, region) = (data.instructions.start as usize, &self.analyses.regions.blocks[self.block]);
        let (point, is_header) = (Point::new(start, Phase::Entry), is_header(self.function, self.block));
        let all_edges: f32 = known.iter().map(|&from| self.edge_cost(from)).sum();
        for (number, index) in liveness.blocks[self.block].range().enumerate() {
            let (value, prospect) = (liveness.entries[index], self.analyses.next_uses.prospects[index]);
            let (loads, need, tenure) = (scratch.tallies[number].loads, prospect.need(), self.values[value].tenure);
            let is_used_in_loop = is_header && prospect.distance() < LOOP_EXIT_DISTANCE;
            let is_decided_here = number < data.parameters.len() || loads < all_edges || is_used_in_loop;
            if self.outcome.entries[index].node.get().is_some() || !prospect.is_used() || !is_decided_here {
                continue;
            }
            let split = if scratch.candidates.iter().any(|&(_, candidate)| candidate as usize == index) {
                let (registers, distance) = (self.pools[self.values[value].class as usize].1, prospect.distance());
                let cause = match is_header {
                    true => Cause::CrowdedLoop { registers, distance },
                    false => Cause::FarthestUse { registers, distance },
                };
                Split { point, cause, ..self.crowded_out(value, start) }
            } else if tenure == Tenure::Momentary || tenure == Tenure::UntilCall && prospect.is_past_call() {
                self.spent(value, point)
            } else if !is_header {
                Split::new(value, point, Cause::Join { loads, need })
            } else if is_used_in_loop {
                let lost = region.repeats - region.repeats_without_call;
                Split::new(value, point, Cause::LoopHeader { loads, need, lost })
            } else {
                Split::new(value, point, Cause::UnusedInLoop)
            };
            self.record(split);
        }
    }
}
