//! How often each block runs, relative to the entry.
//!
//! Edge probabilities come from `!prof`, else from cold calls, loop exits and the usual guesses about null and
//! zero. One unit of mass then flows forward through the graph. What leaves a loop is scaled to what entered it, and
//! the loop's own blocks run ten times per entry, or more where the exits are known to be rarer than that.

use super::{LoopId, Loops};
use crate::id::IdVec;
use crate::ir::{Block, CallFlags, Function, Opcode, Predicate, Type};

const LEAST_TRIPS: f32 = 10.0;
const MOST_TRIPS: f32 = 1000.0;
/// An exit that leaves more loops than this at once is scaled by the inner ones only, which keeps the pass linear.
const MOST_LOOPS_LEFT: u32 = 8;
const COLD_WEIGHT: f32 = 1.0 / 2048.0;
const LEAST_MASS: f32 = 1e-12;
const MOST_MULTIPLIER: f32 = 1e18;

#[derive(Default)]
pub struct Frequencies {
    pub blocks: IdVec<Block, f32>,
    /// Parallel to `Function::edges`.
    pub probabilities: Vec<f32>,
    cold: IdVec<Block, bool>,
    loops: IdVec<LoopId, LoopState>,
    exits: Vec<Exit>,
}

#[derive(Clone, Copy, Default)]
struct LoopState {
    first_exit: usize,
    multiplier: f32,
}

#[derive(Clone, Copy)]
struct Exit {
    target: Block,
    mass: f32,
    loops_left: u32,
}

impl Frequencies {
    pub fn compute(&mut self, function: &Function, loops: &Loops) {
        self.cold.reset(function.blocks.len(), false);
        self.probabilities.resize(function.edges.len(), 0.0);
        let has_cold_calls = function.calls.iter().any(|call| call.flags.contains(CallFlags::COLD));
        for &block in loops.order.iter().rev() {
            self.cold[block] = self.is_cold(function, block, has_cold_calls);
            self.weigh_edges(function, loops, block);
        }
        self.propagate(function, loops);
    }

    fn is_cold(&self, function: &Function, block: Block, has_cold_calls: bool) -> bool {
        let edges = function.edges(block);
        let is_cold_call = |&value| {
            function[value].opcode == Opcode::Call
                && function.calls[function[value].call()].flags.contains(CallFlags::COLD)
        };
        function[function.terminator(block)].opcode == Opcode::Unreachable
            || function[function.instructions(block)[0]].opcode == Opcode::Caught
            || !edges.is_empty() && edges.iter().all(|edge| self.cold[edge.target])
            || has_cold_calls && function.instructions(block).iter().any(is_cold_call)
    }

    fn weigh_edges(&mut self, function: &Function, loops: &Loops, block: Block) {
        let edges = function.edges(block);
        let weights = &mut self.probabilities[function.blocks[block].edges.range()];
        if edges.len() < 2 {
            return weights.fill(1.0);
        }
        let profiled = edges.iter().any(|edge| edge.weight != 0);
        let around = loops.innermost[block].get();
        for (weight, edge) in weights.iter_mut().zip(edges) {
            *weight = match around {
                _ if profiled => edge.weight.max(1) as f32,
                _ if self.cold[edge.target] => COLD_WEIGHT,
                Some(id) if !loops.contains(id, edge.target) => 1.0 / (LEAST_TRIPS - 1.0),
                _ => 1.0,
            };
        }
        if !profiled
            && let [if_true, if_false] = weights
            && if_true == if_false
        {
            *if_true *= odds_of_condition(function, block);
        }
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
    }

    fn propagate(&mut self, function: &Function, loops: &Loops) {
        self.blocks.reset(function.blocks.len(), 0.0);
        self.loops.reset(loops.loops.len(), LoopState::default());
        self.blocks[Block::ENTRY] = 1.0;
        for (place, &block) in loops.order.iter().enumerate() {
            let mass = self.blocks[block].max(LEAST_MASS);
            self.blocks[block] = mass;
            if let Some(id) = loops.headed_by(block) {
                self.loops[id].first_exit = self.exits.len();
            }
            let mut around = loops.innermost[block];
            for index in function.blocks[block].edges.range() {
                let exit = Exit {
                    target: function.edges[index].target,
                    mass: mass * self.probabilities[index],
                    loops_left: 0,
                };
                if !self.deliver(loops, around, place, exit) {
                    self.exits.push(exit);
                }
            }
            while around.get().is_some_and(|id| loops.loops[id].blocks.end as usize == place + 1) {
                self.close_loop(loops, around, place);
                around = loops.loops[around].parent;
            }
        }
        for id in loops.loops.ids().rev() {
            let outer = loops.loops[id].parent.get().map_or(1.0, |parent| self.loops[parent].multiplier);
            self.loops[id].multiplier = (self.loops[id].multiplier * outer).min(MOST_MULTIPLIER);
        }
        for &block in &loops.order {
            self.blocks[block] *= loops.innermost[block].get().map_or(1.0, |id| self.loops[id].multiplier);
        }
    }

    /// Adds the mass to its target unless it must first leave the loop `around`. Mass that flows back is dropped.
    fn deliver(&mut self, loops: &Loops, around: LoopId, place: usize, exit: Exit) -> bool {
        if exit.loops_left < MOST_LOOPS_LEFT && around.get().is_some_and(|id| !loops.contains(id, exit.target)) {
            return false;
        }
        if loops.place[exit.target] as usize > place {
            self.blocks[exit.target] += exit.mass;
        }
        true
    }

    fn close_loop(&mut self, loops: &Loops, id: LoopId, place: usize) {
        let first = self.loops[id].first_exit;
        let leaving: f32 = self.exits[first..].iter().map(|exit| exit.mass).sum();
        let trips = (self.blocks[loops.loops[id].header] / leaving).min(1.0 / LEAST_MASS);
        self.loops[id].multiplier = trips.clamp(LEAST_TRIPS, MOST_TRIPS);
        let mut kept = first;
        for index in first..self.exits.len() {
            let Exit { target, mass, loops_left } = self.exits[index];
            let exit = Exit { target, mass: mass * trips, loops_left: loops_left + 1 };
            if !self.deliver(loops, loops.loops[id].parent, place, exit) {
                self.exits[kept] = exit;
                kept += 1;
            }
        }
        self.exits.truncate(kept);
    }
}

/// Pointers are seldom equal, and integers seldom zero or negative.
fn odds_of_condition(function: &Function, block: Block) -> f32 {
    const LIKELY: f32 = 5.0 / 3.0;
    let branch = &function[function.terminator(block)];
    if branch.opcode != Opcode::Branch || function[branch.operand()].opcode != Opcode::Compare {
        return 1.0;
    }
    let compare = &function[branch.operand()];
    let [left, right] = compare.pair();
    let near_zero = matches!(function.signed_constant(right), Some(0 | -1)) && function[left].opcode != Opcode::And;
    match compare.predicate() {
        Predicate::Equal if near_zero || function[left].ty == Type::POINTER => 1.0 / LIKELY,
        Predicate::NotEqual if near_zero || function[left].ty == Type::POINTER => LIKELY,
        Predicate::SignedLess if near_zero => 1.0 / LIKELY,
        Predicate::SignedGreater if near_zero => LIKELY,
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::analysis::ControlFlow;
    use crate::ir::{Cursor, Edge, Instruction};

    #[test]
    fn each_loop_level_weighs_ten() {
        let successors: [&[u32]; 5] = [&[1], &[2], &[2, 3], &[1, 4], &[]];
        let mut function = Function::default();
        let mut cursor = Cursor::new(&mut function);
        let condition = cursor.undefined(Type::I1);
        for targets in successors {
            let block = cursor.function.new_block();
            cursor.restart(block);
            let opcode = [Opcode::Return, Opcode::Jump, Opcode::Branch][targets.len()];
            let terminator = Instruction::new(opcode, Type::VOID, &[condition][..targets.len() / 2]);
            cursor.terminate(terminator, targets.iter().map(|&target| Edge::to(Block(target))));
        }
        let (mut flow, mut frequencies) = (ControlFlow::default(), Frequencies::default());
        flow.require_loops(&function);
        frequencies.compute(&function, &flow.loops);
        assert_eq!(frequencies.blocks.iter().map(|f| f.round()).collect::<Vec<_>>(), [1.0, 10.0, 100.0, 10.0, 1.0]);
    }
}
