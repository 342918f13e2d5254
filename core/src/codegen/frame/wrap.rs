//! Shrink-wrapping: paths that need no frame, such as early returns, run without one.
//!
//! The frame opens at a block that dominates all that need it. What the entry reaches without passing that block runs
//! outside the frame; where both sides share an ending, the outside gets a copy. The allocator has usually put
//! long-lived values in preserved registers from the start, so outside the frame those are renamed to free registers
//! and move in after the prologue. The outside is bounded in size, so the pass is linear.

use smallvec::SmallVec;

use super::Frame;
use crate::codegen::context::Context;
use crate::codegen::machine::{
    Anchor, Class, Instruction, InstructionFlags, MachineBlock, MachineEdge, MachineFunction, Operand, Operation,
    Place, Register, RegisterSet, VReg,
};
use crate::id::{IdVec, Span};
use crate::image::FrameStep;
use crate::ir::Block;

/// How many of the entry's nearest dominated blocks are tried as the place to open the frame.
const MOST_CANDIDATES: usize = 8;
const MOST_OUTSIDE_INSTRUCTIONS: usize = 160;
const MOST_COPIED_INSTRUCTIONS: usize = 8;
/// The share of calls that must escape the frame.
const LEAST_SAVING: f32 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Outside,
    /// Starts with the prologue. Every predecessor is outside.
    Opens,
    Inside,
}

/// A preserved register, and the one that stands in for it outside the frame.
#[derive(Clone, Copy)]
struct Renaming {
    preserved: Register,
    stand_in: Register,
    /// One of the values that it holds.
    value: VReg,
}

#[derive(Default)]
pub struct Wrapper {
    pub coverage: IdVec<Block, Coverage>,
    outside: Vec<Block>,
    /// Which blocks the opening block reaches.
    is_inside: IdVec<Block, bool>,
    work: Vec<Block>,
    renamings: Vec<Renaming>,
}

impl Wrapper {
    pub fn wrap(&mut self, context: &Context, function: &mut MachineFunction, frame: &Frame) {
        self.coverage.reset(function.blocks.len(), Coverage::Inside);
        self.coverage[Block::ENTRY] = Coverage::Opens;
        // A probe loop takes a register that may be live further in.
        let is_movable = !frame.prologue.iter().any(|step| matches!(step, FrameStep::ProbeLoop { .. }))
            && (frame.saved & context.machine().scratch).is_empty()
            && function.needs.headroom == 0
            && !context.platform().unwinder_reads_code
            && !function.needs.returns_twice;
        if !context.optimize || frame.prologue.is_empty() || !is_movable || function.edges(Block::ENTRY).is_empty() {
            return;
        }
        let deepest =
            common_dominator(function, RegisterSet::EMPTY).or_else(|| common_dominator(function, frame.saved));
        self.work.clear();
        self.work.extend(std::iter::successors(deepest, |&block| function.blocks[block].dominator.get()));
        let candidates: SmallVec<[Block; MOST_CANDIDATES]> =
            self.work.iter().rev().skip(1).take(MOST_CANDIDATES).copied().collect();
        for &opening in candidates.iter().rev() {
            if self.find_outside(function, opening)
                && self.plan_renamings(context, function, frame)
                && self.is_cheap_to_copy(function, opening)
            {
                return self.apply(function, opening);
            }
        }
    }

    /// Lists what the entry reaches without passing `opening`. Fails if that is large or seldom avoids `opening`.
    fn find_outside(&mut self, function: &MachineFunction, opening: Block) -> bool {
        self.outside.clear();
        self.outside.push(Block::ENTRY);
        let (mut visited, mut size, mut entering, mut leaves): (usize, usize, f32, bool) = (0, 0, 0.0, false);
        while let Some(&block) = self.outside.get(visited) {
            visited += 1;
            size += function.instructions(block).len() + function.edges(block).len() / 2;
            if size > MOST_OUTSIDE_INSTRUCTIONS {
                return false;
            }
            leaves |= matches!(function.terminator(block).operation, Operation::Return | Operation::TailCall);
            for edge in function.edges(block) {
                if edge.target == opening {
                    entering += function.blocks[block].frequency * edge.probability;
                } else if !self.outside.contains(&edge.target) {
                    self.outside.push(edge.target);
                }
            }
        }
        leaves && entering <= 1.0 - LEAST_SAVING
    }

    fn plan_renamings(&mut self, context: &Context, function: &MachineFunction, frame: &Frame) -> bool {
        let machine = context.machine();
        let (mut busy, mut written, mut rewritten) =
            (frame.preserved | frame.saved, RegisterSet::EMPTY, RegisterSet::EMPTY);
        self.renamings.clear();
        for &block in &self.outside {
            for instruction in function.instructions(block) {
                let (operands, clobbered) =
                    (function.operands(instruction), function.clobbers(instruction).for_width(16));
                let pinned = clobbered | operands.iter().filter_map(|operand| operand.fixed.get()).collect();
                if !(pinned & frame.saved).is_empty() {
                    return false;
                }
                busy |= clobbered | operands.iter().filter_map(|operand| operand.location.get()).collect();
                rewritten |= clobbered;
                for operand in
                    operands.iter().filter(|it| it.is_definition() || instruction.operation == Operation::Swap)
                {
                    let preserved = operand.location;
                    if written.contains(preserved) {
                        rewritten.insert(preserved);
                    } else if frame.saved.contains(preserved) {
                        let is_entry_copy = block == Block::ENTRY && instruction.operation == Operation::Move;
                        let stand_in = if is_entry_copy { operands[1].location } else { Register::NONE };
                        self.renamings.push(Renaming { preserved, stand_in, value: operand.register });
                    }
                    written.insert(preserved);
                }
            }
        }
        // The source of a copy can go on standing for it if neither is written again.
        for renaming in &mut self.renamings {
            let is_unfit =
                |source: Register| (rewritten | frame.saved).contains(source) || rewritten.contains(renaming.preserved);
            if renaming.stand_in.get().is_none_or(is_unfit) {
                let class = machine.registers[renaming.preserved.class() as usize];
                let Some(&free) = class.iter().find(|&&register| !busy.contains(register)) else { return false };
                busy.insert(free);
                renaming.stand_in = free;
            }
        }
        true
    }

    fn is_cheap_to_copy(&mut self, function: &MachineFunction, opening: Block) -> bool {
        self.is_inside.reset(function.blocks.len(), false);
        self.work.clear();
        self.work.push(opening);
        while let Some(block) = self.work.pop() {
            if !std::mem::replace(&mut self.is_inside[block], true) {
                self.work.extend(function.edges(block).iter().map(|edge| edge.target));
            }
        }
        let cost = |&block: &Block| match function.terminator(block).operation {
            Operation::JumpTable => MOST_COPIED_INSTRUCTIONS + 1,
            _ => function.instructions(block).len(),
        };
        self.outside.iter().filter(|&&block| self.is_inside[block]).map(cost).sum::<usize>() <= MOST_COPIED_INSTRUCTIONS
    }

    fn apply(&mut self, function: &mut MachineFunction, opening: Block) {
        let mut replaced: SmallVec<[(Block, Block); 8]> = SmallVec::new();
        for block in self.outside.iter_mut().filter(|block| self.is_inside[**block]) {
            let copy = function.copy_block(*block);
            replaced.push((std::mem::replace(block, copy), copy));
        }
        let opener = self.add_opener(function, opening);
        replaced.push((opening, opener));
        self.coverage.resize(function.blocks.len(), Coverage::Inside);
        self.coverage[opener] = Coverage::Opens;
        for &block in &self.outside {
            self.coverage[block] = Coverage::Outside;
            for edge in &mut function.edges[function.blocks[block].edges.range()] {
                edge.target =
                    replaced.iter().find(|&&(old, _)| old == edge.target).map_or(edge.target, |&(_, new)| new);
            }
            self.rename(function, block);
        }
    }

    /// The block that holds the prologue and moves the stand-ins home.
    fn add_opener(&self, function: &mut MachineFunction, opening: Block) -> Block {
        let (start, origin) = (function.instructions.len(), function.instructions(opening)[0].origin);
        for &Renaming { preserved, stand_in, value } in &self.renamings {
            let width = if preserved.class() == Class::Float { 16 } else { 8 };
            let operands = [Operand::write(value, width).at(preserved), Operand::read(value, width).at(stand_in)];
            let copy =
                function.with_operands(Instruction { origin, ..Instruction::new(Operation::Move, width) }, &operands);
            function.instructions.push(copy);
        }
        function.instructions.push(Instruction { origin, ..Instruction::new(Operation::Jump, 0) });
        let edge = MachineEdge { target: opening, arguments: Span::default(), probability: 1.0 };
        let data = function.blocks[opening];
        function.blocks.push(MachineBlock {
            instructions: Span::new(start, function.instructions.len()),
            parameters: Span::default(),
            edges: Span::append(&mut function.edges, [edge]),
            frequency: data.frequency.min(1.0),
            innermost_loop: function.blocks[data.dominator].innermost_loop,
            dominator: data.dominator,
            assignments: Span::default(),
        })
    }

    fn rename(&self, function: &mut MachineFunction, block: Block) {
        let renamed = |register: Register| {
            self.renamings.iter().find(|it| it.preserved == register).map_or(register, |it| it.stand_in)
        };
        let data = function.blocks[block];
        for place in &mut function.parameter_places[data.parameters.range()] {
            if let Place::Register(register) = place {
                *register = renamed(*register);
            }
        }
        for instruction in &mut function.instructions[data.instructions.range()] {
            let operands = &mut function.operands[instruction.operand_range()];
            operands.iter_mut().for_each(|operand| operand.location = renamed(operand.location));
            if instruction.operation == Operation::Move && operands[0].location == operands[1].location {
                *instruction = Instruction { origin: instruction.origin, ..Instruction::new(Operation::Nothing, 0) };
            }
        }
    }
}

/// The nearest block that dominates all that need the frame or touch one of `registers`, if there are any.
fn common_dominator(function: &MachineFunction, registers: RegisterSet) -> Option<Block> {
    let needs_frame = |instruction: &Instruction| {
        matches!(instruction.operation, Operation::Call | Operation::IndirectJump)
            || matches!(instruction.anchor, Anchor::Slot(_) | Anchor::Outgoing)
            || instruction.flags.contains(InstructionFlags::NEEDS_FRAME)
            || !registers.is_empty()
                && function
                    .operands(instruction)
                    .iter()
                    .any(|it| it.location.get().is_some_and(|it| registers.contains(it)))
    };
    // A selected block is numbered after its dominators, and one that splits an edge after all selected ones.
    let mut common: Option<Block> = None;
    let mut steps_left: usize = 16 * function.blocks.len();
    for mut block in function.blocks.ids().filter(|&block| function.instructions(block).iter().any(needs_frame)) {
        let mut other = common.unwrap_or(block);
        while other != block {
            let later = if other > block { &mut other } else { &mut block };
            *later = function.blocks[*later].dominator;
            let Some(fewer) = steps_left.checked_sub(1) else { return Some(Block::ENTRY) };
            steps_left = fewer;
        }
        common = Some(block);
        if block == Block::ENTRY {
            break;
        }
    }
    common
}
