//! Carries out a `Plan`: finds each edge's moves a place, and merges all transfers into the instructions.

use super::parallel::{Move, Output, Resolver};
use super::plan::{EdgeTransfers, HOME, Phase, Plan, Point, Transfer};
use super::slots::Homes;
use super::trace::Trace;
use crate::codegen::machine::{
    Anchor, Instruction, InstructionFlags, MachineBlock, MachineEdge, MachineFunction, Operand, Operation, Place,
    Register, RegisterSet, VReg,
};
use crate::id::{IdVec, Span};
use crate::ir::analysis::LoopId;
use crate::ir::{Block, Slot};
use crate::statistics::Statistics;

/// What a jump costs beside a move, and what its bytes cost as a frequency.
const JUMP_COST: f32 = 2.0;
const JUMP_SIZE: f32 = 0.5;

#[derive(Default)]
pub struct Rewriter {
    resolver: Resolver,
    predecessors: IdVec<Block, u32>,
    instructions: Vec<Instruction>,
}

#[inline]
fn place(homes: &Homes, value: VReg, register: Register) -> Place {
    match register {
        HOME if homes.has_slot(value) => Place::Slot(homes.slot(value)),
        _ => register.get().map_or(Place::Nowhere, Place::Register),
    }
}

/// `None` if the value is there already.
#[inline]
fn to_move(homes: &Homes, transfer: &Transfer) -> Option<Move> {
    let &Transfer { source, destination, from, to } = transfer;
    let (from, to) = (place(homes, source, from), place(homes, destination, to));
    (from != to).then_some(Move { source, destination, from, to })
}

impl Rewriter {
    pub fn run(
        &mut self,
        function: &mut MachineFunction,
        plan: &mut Plan,
        statistics: &mut Statistics,
        mut trace: Option<&mut Trace>,
    ) {
        plan.homes.assign(function);
        for &(instruction, value) in &plan.folded {
            let instruction = &mut function.instructions[instruction as usize];
            *instruction = instruction.anchored(Anchor::Slot(plan.homes.slot(value)), 0);
        }
        statistics.reloads += plan.folded.len() as u64;
        statistics.moves_coalesced += plan.coalesced;
        let places = function.lists.iter().zip(&plan.parameters).map(|(&value, &at)| place(&plan.homes, value, at));
        function.parameter_places.clear();
        function.parameter_places.extend(places);
        self.place_edge_transfers(function, plan);
        plan.transfers.sort_by_key(|&(point, _)| point);
        self.merge(function, plan, statistics, trace.as_mut().map(|trace| &mut trace.moves));
        if let Some(trace) = trace {
            for &(instruction, value) in &plan.folded {
                trace.folded.push((Point::new(instruction as usize, Phase::Before), value, plan.homes.slot(value)));
            }
            trace.spare = self.resolver.spare;
        }
    }

    fn place_edge_transfers(&mut self, function: &mut MachineFunction, plan: &mut Plan) {
        if plan.edges.is_empty() {
            return;
        }
        self.predecessors.reset(function.blocks.len(), 0);
        for block in function.blocks.ids() {
            function.edges(block).iter().for_each(|edge| self.predecessors[edge.target] += 1);
        }
        let mut departed = Block::NONE;
        for &EdgeTransfers { block, edge, transfers, busy } in &plan.edges {
            let transfers = &plan.edge_transfers[transfers.range()];
            if transfers.iter().all(|transfer| to_move(&plan.homes, transfer).is_none()) {
                continue;
            }
            let target = function.edges[edge as usize].target;
            let opening = function.blocks[target].instructions.start as usize;
            let point = if function.terminator(block).operation == Operation::Jump {
                Point::new(function.blocks[block].instructions.end as usize - 1, Phase::Before)
            } else if self.predecessors[target] == 1 && function.blocks[target].parameters.is_empty() {
                // An allocator carries its state unchanged into a block that opens with `Receive`.
                debug_assert!(function.instructions[opening].operation != Operation::Receive);
                Point::new(opening, Phase::Arrival)
            } else if departed != block && should_hoist(function, block, edge as usize, transfers, busy) {
                departed = block;
                Point::new(function.blocks[block].instructions.end as usize - 1, Phase::Departure)
            } else {
                Point::new(split_edge(function, block, edge as usize), Phase::Before)
            };
            plan.transfers.extend(transfers.iter().map(|&transfer| (point, transfer)));
        }
    }

    fn merge(
        &mut self,
        function: &mut MachineFunction,
        plan: &Plan,
        statistics: &mut Statistics,
        trace: Option<&mut Vec<(Point, Move)>>,
    ) {
        self.resolver.spare = Slot::NONE;
        self.instructions.clear();
        self.instructions.reserve(function.instructions.len() + plan.transfers.len());
        let mut output = Output {
            function,
            instructions: &mut self.instructions,
            statistics,
            trace,
            point: Point(0),
            origin: crate::ir::Origin::UNKNOWN,
        };
        let mut pending = &plan.transfers[..];
        let due = |pending: &[(Point, Transfer)]| pending.first().map_or(usize::MAX, |it| it.0.next_instruction());
        let mut next = due(pending);
        for block in output.function.blocks.ids() {
            let start = output.instructions.len();
            for index in output.function.blocks[block].instructions.range() {
                while next <= index {
                    let point = pending[0].0;
                    let count = pending.iter().take_while(|it| it.0 == point).count();
                    self.resolver.moves.extend(pending[..count].iter().filter_map(|it| to_move(&plan.homes, &it.1)));
                    output.origin = output.function.instructions[point.instruction()].origin;
                    output.point = point;
                    let first = output.instructions.len();
                    self.resolver.resolve(&mut output);
                    if point.is_departure() && first > start {
                        lift_over_comparison(output.function, index, &mut output.instructions[first - 1..]);
                    }
                    pending = &pending[count..];
                    next = due(pending);
                }
                let instruction = &output.function.instructions[index];
                match instruction.operation {
                    // A definition that the allocator dropped.
                    Operation::Nothing if instruction.operand_count > 0 => {}
                    Operation::Move if is_idle(output.function, instruction) => output.statistics.moves_coalesced += 1,
                    operation => {
                        output.statistics.moves_left += u64::from(operation == Operation::Move);
                        output.instructions.push(*instruction);
                    }
                }
            }
            output.function.blocks[block].instructions = Span::new(start, output.instructions.len());
        }
        std::mem::swap(&mut function.instructions, &mut self.instructions);
    }
}

fn is_idle(function: &MachineFunction, instruction: &Instruction) -> bool {
    matches!(function.operands(instruction), [to, from] if to.location == from.location)
}

/// Whether an edge's moves can and should be made before its branch, which saves a block and a jump. The other
/// edge's moves read only busy registers, so they are not disturbed.
fn should_hoist(
    function: &MachineFunction,
    block: Block,
    edge: usize,
    transfers: &[Transfer],
    busy: RegisterSet,
) -> bool {
    let branch = function.terminator(block);
    let busy = busy | function.operands(branch).iter().filter_map(|operand| operand.location.get()).collect();
    let (frequency, probability) = (function.blocks[block].frequency, function.edges[edge].probability);
    let wasted = transfers.len() as f32 * frequency * (1.0 - probability);
    branch.operation == Operation::Branch
        && wasted <= JUMP_COST * (frequency * probability + JUMP_SIZE)
        && transfers.iter().all(|transfer| transfer.to.get().is_some_and(|to| !busy.contains(to)))
}

/// Processors fuse a comparison with the branch that follows it, so moves are better made before both.
/// `tail` is the last instruction before the hoisted moves, and then the moves.
fn lift_over_comparison(function: &MachineFunction, branch: usize, tail: &mut [Instruction]) {
    let comparison = function.operands(&tail[0]);
    let conflicts = |operand: &Operand| {
        comparison.iter().any(|it| it.location == operand.location && (it.is_definition() || operand.is_definition()))
    };
    if function.instructions[branch].flags.contains(InstructionFlags::READS_FLAGS)
        && tail[0].operation == Operation::Target
        && tail[0].clobbers == 0
        && !tail[0].flags.contains(InstructionFlags::READS_FLAGS)
        && !tail[1..].iter().flat_map(|it| function.operands(it)).any(conflicts)
    {
        tail.rotate_left(1);
    }
}

/// Leads the edge through a new block, whose own edge takes over the arguments. Returns that block's jump.
fn split_edge(function: &mut MachineFunction, block: Block, edge: usize) -> usize {
    let old = function.edges[edge];
    let jump = Instruction { origin: function.terminator(block).origin, ..Instruction::new(Operation::Jump, 0) };
    let data = MachineBlock {
        instructions: Span::append(&mut function.instructions, [jump]),
        parameters: Span::default(),
        edges: Span::append(&mut function.edges, [MachineEdge { probability: 1.0, ..old }]),
        frequency: function.blocks[block].frequency * old.probability,
        innermost_loop: loop_around(function, block, old.target),
        dominator: block,
        assignments: Span::default(),
    };
    function.edges[edge] = MachineEdge { target: function.blocks.push(data), arguments: Span::default(), ..old };
    data.instructions.start as usize
}

/// The innermost loop that holds both ends of an edge. An edge enters at most one loop.
fn loop_around(function: &MachineFunction, block: Block, target: Block) -> LoopId {
    let id = function.blocks[target].innermost_loop;
    match id.get().map(|id| &function.loops[id]) {
        Some(entered) if !entered.blocks.range().contains(&block.index()) => entered.parent,
        _ => id,
    }
}
