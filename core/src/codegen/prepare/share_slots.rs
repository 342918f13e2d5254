//! Lets stack slots whose lifetimes never overlap share their bytes.
//!
//! A slot is alive from a `LifetimeStart` to a `LifetimeEnd` along any path. The largest slots are taken 64 at a
//! time, so that a set of them is one word, and only a few such batches are taken, which keeps the pass linear.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::id::IdVec;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, CallFlags, Function, Opcode, Slot};

const BATCH: usize = 64;
const MOST_BATCHES: usize = 8;

#[derive(Default)]
pub struct Scratch {
    /// Each block's markers in order: the slot, and whether it starts.
    markers: Vec<(Slot, bool)>,
    marker_ends: Vec<usize>,
    candidates: Vec<Slot>,
    /// One bit for each slot of the batch.
    bits: IdVec<Slot, u64>,
    alive_on_entry: IdVec<Block, u64>,
    merged_into: IdVec<Slot, Slot>,
}

pub fn run(
    context: &Context,
    function: &mut Function,
    flow: &mut ControlFlow,
    scratch: &mut super::Scratch,
) -> Result<()> {
    // After a `longjmp`, a slot may be needed that was dead where the jump began.
    let returns_twice = || function.calls.iter().any(|call| call.flags.contains(CallFlags::RETURNS_TWICE));
    if !context.optimize
        || function.slots.len() < 2
        || context.has_movable_stack()
        || !function.opcodes.contains(Opcode::LifetimeEnd)
        || returns_twice()
    {
        return Ok(());
    }
    flow.require_dominators(function);
    let (scratch, order) = (&mut scratch.share_slots, &flow.graph.order);
    scratch.list_markers(function, order);
    scratch.merged_into.reset(function.slots.len(), Slot::NONE);
    let candidates = std::mem::take(&mut scratch.candidates);
    for batch in candidates.chunks(BATCH).take(MOST_BATCHES).filter(|batch| batch.len() > 1) {
        let overlaps = scratch.find_overlaps(function, order, batch);
        scratch.merge(function, batch, &overlaps);
    }
    scratch.candidates = candidates;
    for address in function.values.iter_mut().filter(|value| value.opcode == Opcode::SlotAddress) {
        if let Some(shared) = scratch.merged_into[address.slot()].get() {
            *address = address.with_slot(shared);
        }
    }
    Ok(())
}

impl Scratch {
    fn list_markers(&mut self, function: &Function, order: &[Block]) {
        self.markers.clear();
        self.marker_ends.clear();
        for &block in order {
            let instructions = function.instructions(block).iter().map(|&value| &function[value]);
            let markers = instructions.filter(|it| matches!(it.opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd));
            self.markers.extend(markers.map(|marker| (marker.slot(), marker.opcode == Opcode::LifetimeStart)));
            self.marker_ends.push(self.markers.len());
        }
        self.candidates.clear();
        self.candidates.extend(self.markers.iter().filter_map(|&(slot, starts)| starts.then_some(slot)));
        self.candidates.sort_unstable_by_key(|&slot| (std::cmp::Reverse(function.slots[slot].size), slot));
        self.candidates.dedup();
    }

    /// For each slot of the batch, those that may be alive when it starts.
    fn find_overlaps(&mut self, function: &Function, order: &[Block], batch: &[Slot]) -> [u64; BATCH] {
        self.bits.reset(function.slots.len(), 0);
        batch.iter().enumerate().for_each(|(index, &slot)| self.bits[slot] = 1 << index);
        self.alive_on_entry.reset(function.blocks.len(), 0);
        let mut overlaps = [0u64; BATCH];
        // Each round carries a slot back over one more loop, and real code needs few.
        for _ in 0..16 {
            let (mut changed, mut first): (bool, usize) = (false, 0);
            for (&block, &end) in order.iter().zip(&self.marker_ends) {
                let mut alive = self.alive_on_entry[block];
                for &(slot, starts) in &self.markers[std::mem::replace(&mut first, end)..end] {
                    let bit = self.bits[slot];
                    if starts && bit != 0 {
                        overlaps[bit.trailing_zeros() as usize] |= alive;
                    }
                    alive = if starts { alive | bit } else { alive & !bit };
                }
                for edge in function.edges(block) {
                    changed |= alive & !self.alive_on_entry[edge.target] != 0;
                    self.alive_on_entry[edge.target] |= alive;
                }
            }
            if !changed {
                return overlaps;
            }
        }
        [u64::MAX; BATCH]
    }

    fn merge(&mut self, function: &mut Function, batch: &[Slot], overlaps: &[u64; BATCH]) {
        // Each group's largest slot, its members, and what they overlap.
        let mut groups: smallvec::SmallVec<[(Slot, u64, u64); 16]> = smallvec::SmallVec::new();
        for (index, &slot) in batch.iter().enumerate() {
            let data = function.slots[slot];
            let admits = |&&mut (leader, members, overlapped): &&mut (Slot, u64, u64)| {
                // The stack protector keeps aggregates apart from scalars.
                members & overlaps[index] == 0
                    && overlapped >> index & 1 == 0
                    && (function.guard_slot.is_none()
                        || function.slots[leader].ty.is_aggregate() == data.ty.is_aggregate())
            };
            match groups.iter_mut().find(admits) {
                Some((leader, members, overlapped)) => {
                    (*members, *overlapped) = (*members | 1 << index, *overlapped | overlaps[index]);
                    function.slots[*leader].alignment = function.slots[*leader].alignment.max(data.alignment);
                    self.merged_into[slot] = *leader;
                }
                None => groups.push((slot, 1 << index, overlaps[index])),
            }
        }
    }
}
