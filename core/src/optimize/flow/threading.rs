//! Jump threading: an edge that decides the branch of the block that it leads to gets a copy of that block which only
//! jumps. This is what dissolves the tag of an option, or an error code, that an inlined function has returned.

use smallvec::SmallVec;

use crate::id::IdVec;
use crate::ir::analysis::{Arrival, ControlFlow, Incoming};
use crate::ir::edit::refresh_graph;
use crate::ir::{Block, Cursor, Edge, Function, Instruction, Opcode, Value};
use crate::optimize::copy::Duplicator;
use crate::optimize::evaluate::{edge_taken, evaluate, is_number, number};
use crate::optimize::measure::{body, cost, has_plain_edges, is_duplicable, mark_labelled};
use crate::optimize::scalar::is_plainly_non_zero;
use crate::optimize::setting::Setting;
use crate::optimize::slots::Slots;

/// What may be duplicated, besides the test itself.
const MOST_COST: u32 = 6;
const MOST_INSTRUCTIONS: usize = 24;
const MOST_PARAMETERS: usize = 32;
/// How many blocks before an edge are searched for a branch on the same test.
const MOST_HOPS: usize = 3;

#[derive(Default)]
pub struct Threader {
    is_labelled: IdVec<Block, bool>,
    /// A block, the edge that it will take, and an edge that decides so.
    decided: Vec<(Block, usize, Arrival)>,
}

impl Threader {
    /// Requires the loops, and `incoming` up to date. Returns how many edges it has led elsewhere.
    pub fn run(
        &mut self,
        setting: &Setting,
        function: &mut Function,
        flow: &mut ControlFlow,
        incoming: &Incoming,
        slots: &mut Slots,
        duplicator: &mut Duplicator,
    ) -> usize {
        self.decided.clear();
        mark_labelled(function, &mut self.is_labelled);
        slots.demoter.begin(function);
        for &block in &flow.loops.order {
            if incoming.of(block).len() < 2
                || flow.loops.headed_by(block).is_some()
                || !self.is_fit(setting, function, block)
            {
                continue;
            }
            for &arrival in incoming.of(block) {
                // A copy of the source would still lead here, so the source must not be copied in this round.
                let is_free = slots.demoter.regions[arrival.from] == Block::NONE
                    && flow.loops.place[arrival.from] < flow.loops.place[block]
                    && has_plain_edges(function[function.terminator(arrival.from)].opcode);
                if is_free
                    && let Some(taken) = outcome(setting, function, incoming, block, arrival)
                    && setting.permits()
                {
                    self.decided.push((block, taken, arrival));
                    slots.demoter.regions[block] = block;
                }
            }
        }
        if self.decided.is_empty() {
            return 0;
        }
        slots.demoter.run(&setting.module.types, function, &flow.graph, &mut slots.promoter);
        self.decided.sort_by_key(|&(block, taken, _)| (block, taken));
        for group in self.decided.chunk_by(|first, second| (first.0, first.1) == (second.0, second.1)) {
            let (block, taken, _) = group[0];
            duplicator.begin(function);
            let copy = duplicator.declare_block(function, block);
            let mut cursor = Cursor::new(function);
            cursor.restart(copy);
            duplicator.body(&mut cursor, block);
            let onward = duplicator.edge(cursor.function, cursor.function.edges(block)[taken]);
            cursor.jump(Edge { weight: 0, ..onward });
            group.iter().for_each(|(.., arrival)| function.edges[arrival.edge()].target = copy);
        }
        refresh_graph(function, flow);
        slots.promoter.run(function, flow);
        self.decided.len()
    }

    fn is_fit(&self, setting: &Setting, function: &Function, block: Block) -> bool {
        let terminator = &function[function.terminator(block)];
        if !matches!(terminator.opcode, Opcode::Branch | Opcode::Switch) || self.is_labelled[block] {
            return false;
        }
        let most = if setting.for_size { 1 } else { MOST_COST + 1 };
        let mut total: u32 = 0;
        function.parameters(block).len() <= MOST_PARAMETERS
            && body(function, block).enumerate().all(|(count, value)| {
                total += cost(function, value);
                count < MOST_INSTRUCTIONS && total <= most && is_duplicable(function, value)
            })
    }
}

/// Which edge `block` takes when it is entered by `arrival`.
fn outcome(
    setting: &Setting,
    function: &Function,
    incoming: &Incoming,
    block: Block,
    arrival: Arrival,
) -> Option<usize> {
    let (parameters, arguments) =
        (function.parameters(block), function.edge_arguments(&function.edges[arrival.edge()]));
    let passed = |value: Value| parameters.iter().position(|&it| it == value).map_or(value, |place| arguments[place]);
    let mut computed: SmallVec<[(Value, Option<u128>); 8]> = SmallVec::new();
    let tests = tests_before(function, incoming, arrival);
    let known = |computed: &[(Value, Option<u128>)], value: Value| match computed.iter().find(|it| it.0 == value) {
        Some(&(_, bits)) => bits,
        None => {
            let value = passed(value);
            number(function, value).or_else(|| tests.iter().find(|test| test.0 == value).map(|test| test.1.into()))
        }
    };
    for value in body(function, block) {
        let instruction = &function[value];
        let mut bits = evaluate(function, instruction, |operand| known(&computed, operand));
        let is_local = |operand: &Value| computed.iter().any(|it| it.0 == *operand);
        if bits.is_none() && instruction.opcode == Opcode::Compare && !instruction.pair().iter().any(is_local) {
            let [left, right] = instruction.pair().map(passed);
            bits = decide(setting, function, &instruction.with_pair(left, right), &tests).map(u128::from);
        }
        computed.push((value, bits));
    }
    let terminator = function.terminator(block);
    let tested = Some(function[terminator].operand()).filter(|&tested| is_number(function[tested].ty))?;
    Some(edge_taken(function, terminator, known(&computed, tested)?))
}

/// The conditions that the last few branches before `arrival` have found true or false.
fn tests_before(
    function: &Function,
    incoming: &Incoming,
    mut arrival: Arrival,
) -> SmallVec<[(Value, bool); MOST_HOPS]> {
    let mut tests = SmallVec::new();
    for _ in 0..MOST_HOPS {
        let terminator = &function[function.terminator(arrival.from)];
        if terminator.opcode == Opcode::Branch {
            tests.push((terminator.operand(), arrival.edge() == function.blocks[arrival.from].edges.start as usize));
        }
        let &[earlier] = incoming.of(arrival.from) else { break };
        arrival = earlier;
    }
    tests
}

fn decide(setting: &Setting, function: &Function, compare: &Instruction, tests: &[(Value, bool)]) -> Option<bool> {
    let ([left, right], predicate) = (compare.pair(), compare.predicate());
    if predicate.is_equality() && function.constant(right) == Some(0) && is_plainly_non_zero(setting, function, left) {
        return Some(predicate == crate::ir::Predicate::NotEqual);
    }
    tests.iter().find_map(|&(test, truth)| {
        let test =
            Some(&function[test]).filter(|test| test.opcode == Opcode::Compare && test.pair() == [left, right])?;
        let found = if truth { test.predicate() } else { test.predicate().inverse() };
        crate::optimize::scalar::implies(found, predicate)
    })
}
