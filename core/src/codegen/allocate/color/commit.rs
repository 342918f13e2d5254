//! Turns a coloured graph into locations and a plan, and decides where each spilled value is stored.
//!
//! A value is stored wherever it is evicted, or once: after its definition, or in the coldest block between there
//! and the evictions that dominates them all. The cheapest of these wins.

use super::graph::Graph;
use super::regions::common_dominator;
use super::split::{End, Eviction, Outcome, Passage, Site};
use super::{Analyses, SIZE_COST};
use crate::codegen::allocate::plan::{HOME, Phase, Plan, Point, Transfer, is_recipe_definition};
use crate::codegen::allocate::trace::StoreCosts;
use crate::codegen::machine::{Allocatable, MachineFunction, Operation, Register, RegisterSet, VReg};
use crate::ir::Block;

/// How many dominators are tried as the place of a store.
const MOST_CANDIDATES: usize = 32;

#[derive(Default)]
pub struct Committer {
    /// For each web, a value in it that has a slot.
    representatives: Vec<VReg>,
}

#[inline]
fn register_of(graph: &Graph, end: End) -> Register {
    match end {
        End::Node(node) => graph.vertices[node].color,
        End::Fixed(register) => register,
        End::Home => HOME,
    }
}

impl Committer {
    pub fn run(
        &mut self,
        function: &mut MachineFunction,
        registers: &Allocatable,
        analyses: &Analyses,
        outcome: &mut Outcome,
        graph: &Graph,
        plan: &mut Plan,
    ) {
        for block in function.blocks.ids() {
            place_operands(function, block, outcome, graph, plan);
            for (number, index) in
                function.blocks[block].parameters.range().zip(analyses.liveness.blocks[block].range())
            {
                if let Some(node) = outcome.entries[index].node.get() {
                    plan.parameters[number] = graph.vertices[node].color;
                } else if analyses.next_uses.prospects[index].is_used() {
                    plan.parameters[number] = HOME;
                    plan.homes.require(function, function.lists[number]);
                }
            }
        }
        for &(point, Passage { source, from, to, .. }) in &outcome.transfers {
            let (from, to) = (register_of(graph, from), register_of(graph, to));
            if from == to {
                plan.coalesced += 1;
            } else {
                plan.transfer(function, point, source, from, to);
            }
        }
        for (_, _, passage) in outcome.edge_transfers.iter().filter(|(_, _, passage)| passage.from == End::Home) {
            plan.homes.require(function, passage.source);
        }
        place_stores(function, analyses, outcome, graph, plan);
        for on_edge in outcome.edge_transfers.chunk_by(|first, second| first.1 == second.1) {
            for &(_, _, Passage { source, destination, from, to }) in on_edge {
                let (from, to) = (register_of(graph, from), register_of(graph, to));
                plan.transfer_on_edge(function, Transfer { source, destination, from, to });
            }
            let (block, edge, _) = on_edge[0];
            let mut busy: RegisterSet =
                outcome.exit(block).iter().map(|(_, held)| graph.vertices[held.node].color).collect();
            if analyses.regions.blocks[block].is_frameless {
                busy |= registers.preserved;
            }
            plan.finish_edge(block, edge as usize, busy);
        }
        self.describe_homes(analyses, plan);
    }

    fn describe_homes(&mut self, analyses: &Analyses, plan: &mut Plan) {
        self.representatives.clear();
        self.representatives.resize(analyses.callee_saves.web_count(), VReg::NONE);
        for index in 0..plan.homes.values.len() {
            let value = plan.homes.values[index];
            plan.homes.life_mut(value).extend(analyses.next_uses.life(value));
            if let Some(web) = analyses.callee_saves.web(value)
                && let Some(other) = std::mem::replace(&mut self.representatives[web as usize], value).get()
            {
                plan.homes.unite(other, value);
            }
        }
    }
}

fn place_operands(function: &mut MachineFunction, block: Block, outcome: &Outcome, graph: &Graph, plan: &mut Plan) {
    for index in function.blocks[block].instructions.range() {
        if is_recipe_definition(function, &function.instructions[index]) {
            function.instructions[index].operation = Operation::Nothing;
            continue;
        }
        for number in function.instructions[index].operand_range() {
            let operand = function.operands[number];
            function.operands[number].location = match outcome.operands[number].get() {
                _ if operand.fixed != Register::NONE => operand.fixed,
                Some(node) => graph.vertices[node].color,
                None => {
                    plan.fold(function, index, operand.register);
                    HOME
                }
            };
        }
    }
}

fn place_stores(
    function: &MachineFunction,
    analyses: &Analyses,
    outcome: &mut Outcome,
    graph: &Graph,
    plan: &mut Plan,
) {
    let mut evictions = std::mem::take(&mut outcome.evictions);
    evictions.retain(|eviction| plan.homes.has_slot(eviction.value));
    evictions.sort_by_key(|eviction| eviction.value);
    let edge_transfers = outcome.edge_transfers.len();
    for of_value in evictions.chunk_by(|first, second| first.value == second.value) {
        let value = of_value[0].value;
        let (cost, point, from) = single_store(function, analyses, outcome, of_value);
        let at_each_split = of_value.iter().map(|eviction| eviction.cost).sum();
        if let Some(trace) = &mut outcome.trace {
            trace.stores.insert(value, StoreCosts { once: cost, at_each_split });
        }
        if cost <= at_each_split {
            plan.transfer(function, point, value, register_of(graph, from), HOME);
            continue;
        }
        let mut previous = u32::MAX;
        for &Eviction { from, block, site, .. } in of_value {
            match site {
                Site::Point(point) => plan.transfer(function, point, value, register_of(graph, from), HOME),
                Site::Edge(edge) if std::mem::replace(&mut previous, edge) == edge => {}
                Site::Edge(edge) => {
                    let passage = Passage { source: value, destination: value, from, to: End::Home };
                    outcome.edge_transfers.push((block, edge, passage));
                }
            }
        }
    }
    if outcome.edge_transfers.len() > edge_transfers {
        outcome.edge_transfers.sort_by_key(|&(_, edge, _)| edge);
    }
    outcome.evictions = evictions;
}

/// The cheapest place for one store that comes before all these evictions of one value.
fn single_store(
    function: &MachineFunction,
    analyses: &Analyses,
    outcome: &Outcome,
    evictions: &[Eviction],
) -> (f32, Point, End) {
    let value = evictions[0].value;
    let defined_in = analyses.liveness.defining_block(value);
    let cost_in = |block: Block| {
        // A store outside the frame would bring the frame with it.
        let penalty = if analyses.regions.blocks[block].is_frameless { 4.0 } else { 1.0 };
        (function.blocks[block].frequency + SIZE_COST) * penalty
    };
    let (point, from) = outcome.origins[value];
    let mut best = (cost_in(defined_in), point, from);
    let blocks = evictions.iter().map(|eviction| eviction.block);
    let mut block = blocks.reduce(|first, second| common_dominator(function, first, second)).unwrap_or(defined_in);
    for _ in 0..MOST_CANDIDATES {
        if block <= defined_in {
            break;
        }
        let start = function.blocks[block].instructions.start as usize;
        if cost_in(block) < best.0 * 0.99
            && function.instructions[start].operation != Operation::Receive
            && let Some(index) = analyses.liveness.find(function, block, value)
            && let Some(node) = outcome.entries[index].node.get()
        {
            best = (cost_in(block), Point::new(start, Phase::Entry), End::Node(node));
        }
        block = function.blocks[block].dominator;
    }
    best
}
