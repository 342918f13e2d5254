//! The transfers that lead from what a block ends with to what each successor starts with.

use super::{End, Eviction, Held, Passage, Site, Walk};
use crate::codegen::allocate::color::regions::Predecessor;
use crate::codegen::allocate::plan::{Phase, Point};
use crate::codegen::allocate::trace::{Cause, Split};
use crate::codegen::machine::{Operation, VReg};

/// A move on an edge that must be split costs a jump as well.
const SPLIT_PENALTY: f32 = 1.5;

impl Walk<'_> {
    pub(super) fn connect(&mut self) {
        for (block, data) in self.function.blocks.entries() {
            let mut is_shown = false;
            for edge in data.edges.range() {
                if !self.is_continuation(self.function.edges[edge].target) {
                    if !std::mem::replace(&mut is_shown, true) {
                        self.show_exit(block, true);
                    }
                    self.connect_edge(Predecessor { block, edge: edge as u32 });
                }
            }
            if is_shown {
                self.show_exit(block, false);
            }
        }
    }

    fn connect_edge(&mut self, from: Predecessor) {
        let edge = &self.function.edges[from.edge as usize];
        let is_split = self.function.terminator(from.block).operation != Operation::Jump;
        let cost = self.edge_cost(from) * if is_split { SPLIT_PENALTY } else { 1.0 };
        let (arguments, entries) = (self.function.edge_arguments(edge), self.analyses.liveness.blocks[edge.target]);
        for (index, &source) in entries.range().zip(arguments) {
            if source == VReg::NONE || !self.analyses.next_uses.prospects[index].is_used() {
                continue;
            }
            let (destination, entry) = (self.analyses.liveness.entries[index], self.outcome.entries[index]);
            let mut passage = Passage { source, destination, from: self.end_of(source), to: End::Home };
            if entry.node.get().is_some() {
                passage.to = End::Node(entry.node);
            } else if self.analyses.callee_saves.share_web(source, destination) {
                // The two have one slot, so the argument's own store will do, wherever that is put.
                self.store_on_edge(from, source, cost);
                if self.outcome.trace.is_some() && self.values[source].held.is_dirty {
                    let point =
                        Point::new(self.function.blocks[from.block].instructions.end as usize - 1, Phase::After);
                    self.record(Split::new(source, point, Cause::Argument { parameter: destination }));
                }
                passage.from = End::Home;
            }
            self.pass(from, passage, cost);
        }
        for index in entries.range().skip(arguments.len()) {
            let (value, entry) = (self.analyses.liveness.entries[index], self.outcome.entries[index]);
            if !entry.is_dirty {
                self.store_on_edge(from, value, cost);
            }
            if entry.node.get().is_some() && entry.node != self.values[value].held.node {
                let (source, to) = (self.end_of(value), End::Node(entry.node));
                self.pass(from, Passage { source: value, destination: value, from: source, to }, cost);
            }
        }
    }

    #[inline]
    fn store_on_edge(&mut self, from: Predecessor, value: VReg, cost: f32) {
        if let Held { node, is_dirty: true } = self.values[value].held {
            let site = Site::Edge(from.edge);
            self.outcome.evictions.push(Eviction { value, from: End::Node(node), block: from.block, site, cost });
        }
    }

    #[inline]
    fn pass(&mut self, from: Predecessor, passage: Passage, cost: f32) {
        if let (End::Node(source), End::Node(destination)) = (passage.from, passage.to) {
            self.graph.add_affinity(source, destination, cost);
        }
        self.outcome.edge_transfers.push((from.block, from.edge, passage));
    }
}
