//! Threads edges past blocks that only jump or branch, and joins blocks that always run one after the other.
//!
//! Threading a branch on a parameter is what turns a front end's `a && b` back into two plain branches.

use smallvec::SmallVec;

use crate::codegen::prepare::edit::{bury, place_all, refresh_graph, reopen};
use crate::id::{IdVec, Span};
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, Cursor, Edge, Function, Instruction, Opcode, Type, Value};

const MOST_HOPS: usize = 8;
const MOST_PARAMETERS: usize = 4;
const MOST_ARGUMENTS: usize = 16;
/// A branch whose two edges meet again becomes at most this many selects.
const MOST_SELECTS: usize = 2;

#[derive(Default)]
pub struct Scratch {
    is_passable: IdVec<Block, bool>,
}

impl Scratch {
    pub fn run(&mut self, function: &mut Function, flow: &mut ControlFlow, uses: &IdVec<Value, u32>) {
        self.is_passable.reset(function.blocks.len(), false);
        for &block in &flow.graph.order {
            self.is_passable[block] = is_passable(function, uses, block, flow.graph.predecessors(block).len());
        }
        // Later blocks first, so that most chains are already short when they are met.
        for &block in flow.graph.order.iter().rev() {
            self.thread(function, block);
        }
        refresh_graph(function, flow);
        for &block in &flow.graph.order {
            join_successors(&mut Cursor::new(function), flow, block);
        }
        function.resolve_aliases();
    }

    fn thread(&mut self, function: &mut Function, block: Block) {
        let terminator = function.terminator(block);
        if !matches!(function[terminator].opcode, Opcode::Jump | Opcode::Branch) {
            return;
        }
        for index in function.blocks[block].edges.range() {
            function.edges[index] = self.follow(function, function.edges[index]);
        }
        match *function.edges(block) {
            [edge] if self.is_passable[edge.target] && edge.target != block => {
                if let Some(condition) = passed_condition(function, edge) {
                    let edges = [0, 1].map(|side| {
                        let onward = beyond(function, edge, side);
                        self.follow(function, onward)
                    });
                    function.set(terminator, Instruction::new(Opcode::Branch, Type::VOID, &[condition]));
                    function.set_edges(block, edges);
                }
            }
            [if_true, if_false] if if_true.target == if_false.target => {
                self.is_passable[block] &= !select_arguments(function, block);
            }
            _ => {}
        }
    }

    fn follow(&self, function: &mut Function, mut edge: Edge) -> Edge {
        for _ in 0..MOST_HOPS {
            let side = match passed_condition(function, edge).and_then(|condition| function.constant(condition)) {
                _ if !self.is_passable[edge.target] => break,
                Some(truth) => usize::from(truth == 0),
                None if function.edges(edge.target).len() == 1 => 0,
                None => break,
            };
            edge = Edge { weight: edge.weight, ..beyond(function, edge, side) };
        }
        edge
    }
}

/// Whether the block does nothing but branch on its only parameter.
pub fn tests_parameter(function: &Function, block: Block) -> bool {
    matches!((function.instructions(block), function.parameters(block)), (&[branch], &[parameter])
        if function[branch].opcode == Opcode::Branch && function[branch].fields[0] == parameter)
}

/// Whether the block is only a jump or a branch, and nothing beyond it uses its parameters.
fn is_passable(function: &Function, uses: &IdVec<Value, u32>, block: Block, predecessors: usize) -> bool {
    let (&[terminator], parameters) = (function.instructions(block), function.parameters(block)) else { return false };
    if !matches!(function[terminator].opcode, Opcode::Jump | Opcode::Branch) || parameters.len() > MOST_PARAMETERS {
        return false;
    }
    let arguments = || function.edges(block).iter().flat_map(|edge| function.edge_arguments(edge));
    let is_local = |parameter: &Value| {
        function.operands(terminator).iter().chain(arguments()).filter(|&used| used == parameter).count()
            == uses[*parameter] as usize
    };
    // Passing a shared block that sets arguments would have each predecessor set them.
    let most_arguments = if parameters.is_empty() && predecessors > 1 { 0 } else { MOST_ARGUMENTS };
    arguments().count() <= most_arguments && parameters.iter().all(is_local)
}

/// What `edge` passes for `value`, if that is a parameter of its target.
fn passed(function: &Function, edge: Edge, value: Value) -> Option<Value> {
    let mut parameters = function.parameters(edge.target).iter().take(MOST_PARAMETERS);
    parameters.position(|&parameter| parameter == value).map(|place| function.edge_arguments(&edge)[place])
}

/// What `edge` passes for the parameter that its target branches on.
fn passed_condition(function: &Function, edge: Edge) -> Option<Value> {
    let terminator = &function[function.terminator(edge.target)];
    (terminator.opcode == Opcode::Branch).then(|| passed(function, edge, terminator.fields[0]))?
}

/// An edge of `edge`'s target, as `edge`'s source would take it.
fn beyond(function: &mut Function, edge: Edge, side: usize) -> Edge {
    let origin = function[function.terminator(edge.target)].origin;
    function.debug.source_blocks.bypass(origin);
    let mut onward = function.edges(edge.target)[side];
    if !edge.arguments.is_empty() {
        let substitute = |&argument: &Value| passed(function, edge, argument).unwrap_or(argument);
        let arguments: SmallVec<[Value; MOST_ARGUMENTS]> =
            function.edge_arguments(&onward).iter().map(substitute).collect();
        onward.arguments = function.list(&arguments);
    }
    onward
}

/// Turns a branch whose edges have one target into a jump, if they differ in only a few integers.
fn select_arguments(function: &mut Function, block: Block) -> bool {
    let [if_true, if_false] = [0, 1].map(|side| function.edges(block)[side]);
    let pairs = function.edge_arguments(&if_true).iter().zip(function.edge_arguments(&if_false));
    let mut pairs: SmallVec<[(Value, Value); 8]> = pairs.map(|(&first, &second)| (first, second)).collect();
    let differing = || pairs.iter().filter(|(first, second)| first != second);
    if differing().count() > MOST_SELECTS || differing().any(|&(first, _)| !function[first].ty.is_integer_like()) {
        return false;
    }
    let mut cursor = Cursor::new(function);
    let branch = reopen(&mut cursor, block);
    for (first, second) in pairs.iter_mut().filter(|(first, second)| first != second) {
        *first = cursor.select(cursor.function[branch].fields[0], *first, *second);
    }
    let arguments = Span::append(&mut cursor.function.lists, pairs.iter().map(|&(chosen, _)| chosen));
    cursor.jump(Edge { arguments, ..Edge::to(if_true.target) });
    true
}

/// Appends to `block` each block that follows it and nothing else, so long as positions keep rising.
fn join_successors(cursor: &mut Cursor, flow: &ControlFlow, block: Block) {
    while let jump = cursor.function[cursor.function.terminator(block)]
        && jump.opcode == Opcode::Jump
        && let edge = cursor.function.edges(block)[0]
        && flow.graph.predecessors(edge.target).len() == 1
        && let origin = cursor.function[cursor.function.instructions(edge.target)[0]].origin
        && origin >= jump.origin
    {
        cursor.function.debug.source_blocks.join(jump.origin, edge.target, origin);
        if cursor.block == block {
            cursor.function.order.pop();
            cursor.function.blocks[block].instructions.end -= 1;
        } else {
            reopen(cursor, block);
        }
        let next = cursor.function.blocks[edge.target];
        for (parameter, argument) in next.parameters.range().zip(edge.arguments.range()) {
            cursor.function.replace(cursor.function.lists[parameter], cursor.function.lists[argument]);
        }
        place_all(cursor, next.instructions);
        cursor.function.blocks[block].edges = next.edges;
        bury(cursor.function, edge.target);
    }
}
