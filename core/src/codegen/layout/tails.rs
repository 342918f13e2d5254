//! Merges blocks that end alike: the same instructions in the same registers, then a jump to the same place.
//!
//! One of them keeps the tail, as a block of its own, and the others jump to it in place of the jump they had, so no
//! path gets longer. Candidates are sorted by their last instructions, and each is compared with its neighbour only.

use crate::codegen::frame::Coverage;
use crate::codegen::machine::{
    Anchor, Instruction, InstructionFlags, MachineBlock, MachineEdge, MachineFunction, Operation,
};
use crate::id::{IdVec, Span};
use crate::ir::Block;

/// A tail that is only part of its blocks must have this many instructions to be worth a block.
const LEAST_PARTIAL_TAIL: usize = 2;
/// The bits of the sort key that each instruction takes, last first.
const KEY_BITS: [u32; 4] = [28, 12, 12, 12];

#[derive(Default)]
pub struct Tails {
    /// Where each block goes next, the key of its tail, and the block.
    candidates: Vec<(u32, u64, Block)>,
}

impl Tails {
    pub fn merge(&mut self, function: &mut MachineFunction, coverage: &mut IdVec<Block, Coverage>) {
        self.candidates.clear();
        for block in function.blocks.ids().filter(|&block| coverage[block] == Coverage::Inside) {
            let next = match function.terminator(block).operation {
                Operation::Jump => function.edges(block)[0].target,
                Operation::Return => Block::NONE,
                _ => continue,
            };
            let tail = function.instructions(block).iter().rev().filter(|it| is_real(it));
            let mut digests = tail.map(|instruction| u64::from(digest(function, instruction)));
            let key = KEY_BITS.iter().fold(0, |key, bits| key << bits | digests.next().unwrap_or(0) >> (32 - bits));
            if key != 0 {
                self.candidates.push((next.0, key, block));
            }
        }
        self.candidates.sort_unstable();
        let mut survivor = Block::NONE;
        for pair in self.candidates.windows(2) {
            let [(next, key, first), (other_next, other_key, second)] = [pair[0], pair[1]];
            let is_alike = next == other_next && (key ^ other_key) >> (64 - KEY_BITS[0]) == 0;
            survivor =
                if is_alike { share_tail(function, survivor.get().unwrap_or(first), second) } else { Block::NONE };
        }
        coverage.resize(function.blocks.len(), Coverage::Inside);
    }
}

/// Whether an instruction makes code, the final jump aside.
fn is_real(instruction: &Instruction) -> bool {
    !matches!(instruction.operation, Operation::Nothing | Operation::Receive | Operation::Jump)
}

fn digest(function: &MachineFunction, instruction: &Instruction) -> u32 {
    let anchor = match instruction.anchor {
        // The numbers of runtime symbols depend on the threads, and must not decide the order.
        Anchor::Slot(slot) => slot.0,
        _ => 0,
    };
    let registers =
        function.operands(instruction).iter().fold(0u32, |sum, it| sum.wrapping_mul(37) ^ u32::from(it.location.0));
    let fields = [
        instruction.operation as u32,
        instruction.code.into(),
        instruction.immediate as u32,
        instruction.displacement as u32,
        anchor,
        registers,
    ];
    fields.into_iter().fold(0u32, |hash, field| (hash.rotate_left(5) ^ field).wrapping_mul(0x9e37_79b9)) | 1 << 31
}

fn is_same(function: &MachineFunction, first: &Instruction, second: &Instruction) -> bool {
    let shape = |instruction: &Instruction| function.operands(instruction).iter().map(|it| (it.location, it.width));
    first.is_like(second) && shape(first).eq(shape(second))
}

/// Has `other` jump to the tail that it shares with `survivor`. Returns the block that later ones should share with.
fn share_tail(function: &mut MachineFunction, survivor: Block, other: Block) -> Block {
    let real = |block: Block| {
        function.blocks[block].instructions.range().rev().filter(|&index| is_real(&function.instructions[index]))
    };
    // A tail does not start between a comparison and what reads it, and each call keeps its own line in a backtrace.
    let (mut length, mut best, mut needs_flags) = (0, None, false);
    for (kept, dropped) in real(survivor).zip(real(other)) {
        let instruction = &function.instructions[kept];
        if !is_same(function, instruction, &function.instructions[dropped]) || instruction.operation == Operation::Call
        {
            break;
        }
        length += 1;
        if instruction.operation == Operation::Target {
            needs_flags = instruction.flags.contains(InstructionFlags::READS_FLAGS);
        }
        if !needs_flags {
            best = Some((length, kept, dropped));
        }
    }
    let Some((length, kept, dropped)) = best else { return other };
    let [keeps_whole, drops_whole] = [survivor, other].map(|block| real(block).nth(length).is_none());
    let returns = function.terminator(survivor).operation == Operation::Return;
    if !(keeps_whole || drops_whole || returns || length >= LEAST_PARTIAL_TAIL) {
        return other;
    }
    // A hot block is worth its own ending, which may fall through.
    let is_hot = |block: Block| function.blocks[block].frequency > 1.0;
    if is_hot(survivor) && !keeps_whole || is_hot(other) && !drops_whole {
        return other;
    }
    // Even a whole block is split, so that what the debugger is told of it stays with its own path.
    let tail = split(function, survivor, kept);
    function.blocks[tail].frequency += function.blocks[other].frequency;
    end_with_jump(function, other, dropped, tail);
    tail
}

/// Moves the instructions from `start` on to a new block.
fn split(function: &mut MachineFunction, block: Block, start: usize) -> Block {
    let (data, first) = (function.blocks[block], function.instructions.len());
    let MachineBlock { edges, frequency, innermost_loop, .. } = data;
    function.instructions.extend_from_within(start..data.instructions.end as usize);
    let instructions = Span::new(first, function.instructions.len());
    let tail = function.blocks.push(MachineBlock {
        instructions,
        edges,
        frequency,
        innermost_loop,
        ..MachineBlock::default()
    });
    end_with_jump(function, block, start, tail);
    tail
}

/// Ends the block with a jump in place of the instruction at `index`.
fn end_with_jump(function: &mut MachineFunction, block: Block, index: usize, target: Block) {
    let jump = &mut function.instructions[index];
    *jump = Instruction { origin: jump.origin, ..Instruction::new(Operation::Jump, 0) };
    function.blocks[block].instructions.end = index as u32 + 1;
    let edge = MachineEdge { target, arguments: Span::default(), probability: 1.0 };
    function.blocks[block].edges = Span::append(&mut function.edges, [edge]);
}
