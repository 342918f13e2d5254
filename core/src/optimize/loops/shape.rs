//! The parts of a loop: its one way in, its way round, its exits and its counters.

use smallvec::SmallVec;

use crate::id::IdVec;
use crate::ir::analysis::{Arrival, ControlFlow, Incoming, LoopId};
use crate::ir::{Block, Cursor, Edge, Function, Opcode, Value};
use crate::optimize::measure::has_plain_edges;

/// A loop with more levels of loops inside it is left alone, which keeps every pass linear.
const MOST_LEVELS: u32 = 6;

/// Gives each loop one edge into it, from a block that only jumps there. Returns whether it added any.
pub fn add_preheaders(function: &mut Function, flow: &mut ControlFlow, incoming: &Incoming) -> bool {
    let count = function.blocks.len();
    for (id, it) in flow.loops.loops.entries() {
        let entries: SmallVec<[Arrival; 2]> =
            incoming.of(it.header).iter().copied().filter(|arrival| !flow.loops.contains(id, arrival.from)).collect();
        let opcode_of = |arrival: &Arrival| function[function.terminator(arrival.from)].opcode;
        if entries.len() == 1 && opcode_of(&entries[0]) == Opcode::Jump
            || !entries.iter().map(opcode_of).all(has_plain_edges)
        {
            continue;
        }
        let preheader = function.new_block();
        for index in function.blocks[it.header].parameters.range() {
            function.add_parameter(preheader, function[function.lists[index]].ty);
        }
        entries.iter().for_each(|arrival| function.edges[arrival.edge()].target = preheader);
        let mut cursor = Cursor::new(function);
        cursor.origin = cursor.function[cursor.function.terminator(entries[0].from)].origin;
        cursor.restart(preheader);
        let parameters = cursor.function.parameters(preheader).to_vec();
        let arguments = cursor.function.list(&parameters);
        cursor.jump(Edge { arguments, ..Edge::to(it.header) });
    }
    if function.blocks.len() != count {
        flow.invalidate();
    }
    function.blocks.len() != count
}

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub id: LoopId,
    pub header: Block,
    /// The header first, in reverse postorder.
    pub blocks: &'a [Block],
    pub preheader: Block,
    /// The edge back to the header, if there is only one.
    pub latch: Option<Arrival>,
    pub is_innermost: bool,
}

/// A function's loops, and where its values are defined.
pub struct Nest<'a> {
    pub flow: &'a ControlFlow,
    /// Inner ones first.
    pub loops: Vec<Shape<'a>>,
    /// None for a constant, and for what has been made since.
    pub homes: IdVec<Value, Block>,
}

impl<'a> Nest<'a> {
    pub fn new(function: &Function, flow: &'a ControlFlow, incoming: &Incoming) -> Nest<'a> {
        let loops = &flow.loops;
        let mut nest = Nest { flow, loops: Vec::new(), homes: IdVec::default() };
        let mut levels: IdVec<LoopId, u32> = IdVec::default();
        levels.reset(loops.loops.len(), 0);
        for (id, it) in loops.loops.entries() {
            if let Some(parent) = it.parent.get() {
                levels[parent] = levels[parent].max(levels[id] + 1);
            }
            let (latches, entries): (SmallVec<[Arrival; 2]>, SmallVec<[Arrival; 2]>) =
                incoming.of(it.header).iter().copied().partition(|arrival| loops.contains(id, arrival.from));
            if let [entry] = entries[..]
                && function[function.terminator(entry.from)].opcode == Opcode::Jump
                && levels[id] <= MOST_LEVELS
            {
                let (blocks, latch) = (&loops.order[it.blocks.range()], (latches.len() == 1).then(|| latches[0]));
                nest.loops.push(Shape {
                    id,
                    header: it.header,
                    blocks,
                    preheader: entry.from,
                    latch,
                    is_innermost: levels[id] == 0,
                });
            }
        }
        nest.homes.reset(function.values.len(), Block::NONE);
        for &block in &loops.order {
            function
                .parameters(block)
                .iter()
                .chain(function.instructions(block))
                .for_each(|&value| nest.homes[value] = block);
        }
        nest
    }

    pub fn contains(&self, shape: &Shape, block: Block) -> bool {
        block.index() < self.flow.graph.block_count() && self.flow.loops.contains(shape.id, block)
    }

    /// Whether `value` is defined outside the loop.
    pub fn is_invariant(&self, shape: &Shape, value: Value) -> bool {
        !self.homes.get(value.index()).and_then(|home| home.get()).is_some_and(|home| self.contains(shape, home))
    }

    /// The edges that leave the loop, as indices in `Function::edges`, each with its block.
    pub fn exits(&self, function: &Function, shape: &Shape) -> SmallVec<[(Block, usize); 4]> {
        let edges =
            shape.blocks.iter().flat_map(|&block| function.blocks[block].edges.range().map(move |edge| (block, edge)));
        edges.filter(|&(_, edge)| !self.contains(shape, function.edges[edge].target)).collect()
    }
}

/// A parameter of the header that moves by a constant on each trip.
#[derive(Clone, Copy)]
pub struct Counter {
    pub parameter: Value,
    pub start: Value,
    pub next: Value,
    pub step: i64,
}

impl Shape<'_> {
    /// What the header's parameter number `place` is on entry.
    pub fn start(&self, function: &Function, place: usize) -> Value {
        function.edge_arguments(&function.edges(self.preheader)[0])[place]
    }

    /// What it is on the next trip.
    pub fn next(&self, function: &Function, place: usize) -> Option<Value> {
        Some(function.edge_arguments(&function.edges[self.latch?.edge()])[place])
    }

    pub fn counter(&self, function: &Function, place: usize) -> Option<Counter> {
        let parameter = function.parameters(self.header)[place];
        let (start, next) = (self.start(function, place), self.next(function, place)?);
        let step = match function[next].opcode {
            Opcode::Add => function.signed_constant(function[next].right())?,
            Opcode::Offset => function[next].offset(),
            _ => return None,
        };
        (function[next].operand() == parameter && step != 0).then_some(Counter { parameter, start, next, step })
    }

    pub fn counters<'f>(&'f self, function: &'f Function) -> impl Iterator<Item = Counter> + 'f {
        (0..function.parameters(self.header).len()).filter_map(|place| self.counter(function, place))
    }

    /// The counter that the latch tests, the value of it that is tested, and the test under which the loop goes on.
    pub fn latch_test(
        &self,
        function: &Function,
        nest: &Nest,
    ) -> Option<(Counter, Value, crate::ir::Predicate, Value)> {
        let latch = self.latch?;
        let branch = Some(&function[function.terminator(latch.from)]).filter(|it| it.opcode == Opcode::Branch)?;
        let test = Some(&function[branch.operand()]).filter(|it| it.opcode == Opcode::Compare)?;
        let stays_if_true = latch.edge() == function.blocks[latch.from].edges.start as usize;
        (!nest.contains(self, function.edges(latch.from)[usize::from(stays_if_true)].target)).then_some(())?;
        let predicate = if stays_if_true { test.predicate() } else { test.predicate().inverse() };
        let (tested, predicate, bound) = match test.pair() {
            [left, right] if nest.is_invariant(self, right) => (left, predicate, right),
            [left, right] => (right, predicate.swapped(), Some(left).filter(|&left| nest.is_invariant(self, left))?),
        };
        let counter = self.counters(function).find(|counter| tested == counter.parameter || tested == counter.next)?;
        Some((counter, tested, predicate, bound))
    }
}
