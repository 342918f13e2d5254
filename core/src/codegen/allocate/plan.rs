//! What an allocator decides besides the locations of operands: which values move where, and when.

use super::slots::Homes;
use crate::codegen::machine::{Clobbers, Instruction, MachineFunction, Operation, Register, RegisterSet, VReg};
use crate::id::Span;
use crate::ir::Block;

/// As an end of a transfer: the value's spill slot, or its recipe if it has one.
pub const HOME: Register = Register::MEMORY;

/// The groups of transfers around one instruction, in order. Those of one group happen at once.
#[derive(Clone, Copy)]
pub enum Phase {
    /// The moves of the edge that leads to the block which the instruction opens.
    Arrival,
    /// Stores of that block's parameters.
    Entry,
    Before,
    /// The moves of one of a branch's edges, made on both paths.
    Departure,
    /// Its results, on their way to slots and other registers.
    After = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point(pub u32);

impl Point {
    #[inline]
    pub fn new(instruction: usize, phase: Phase) -> Point {
        Point(instruction as u32 * 8 + phase as u32)
    }

    #[inline]
    pub fn instruction(self) -> usize {
        self.0 as usize / 8
    }

    #[inline]
    pub fn is_departure(self) -> bool {
        self.0 % 8 == Phase::Departure as u32
    }

    /// The index of the first instruction that runs after this point.
    #[inline]
    pub fn next_instruction(self) -> usize {
        (self.0 as usize + 1) / 8
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub source: VReg,
    /// The same value, unless it is a block parameter.
    pub destination: VReg,
    pub from: Register,
    pub to: Register,
}

#[derive(Clone, Copy)]
pub struct EdgeTransfers {
    pub block: Block,
    pub edge: u32,
    /// In `Plan::edge_transfers`.
    pub transfers: Span,
    /// The registers that must not be written before the block's terminator, its operands aside.
    pub busy: RegisterSet,
}

#[derive(Default)]
pub struct Plan {
    /// In any order.
    pub transfers: Vec<(Point, Transfer)>,
    pub edges: Vec<EdgeTransfers>,
    pub edge_transfers: Vec<Transfer>,
    /// The instructions that read an operand from its spill slot.
    pub folded: Vec<(u32, VReg)>,
    /// Parallel to `MachineFunction::lists`: each block parameter's register, `HOME`, or `NONE` if it is unused.
    pub parameters: Vec<Register>,
    pub homes: Homes,
    /// The edge arguments that are already in their parameters' registers.
    pub coalesced: u64,
}

impl Plan {
    pub fn reset(&mut self, function: &MachineFunction) {
        self.transfers.clear();
        self.edges.clear();
        self.edge_transfers.clear();
        self.folded.clear();
        self.parameters.clear();
        self.parameters.resize(function.lists.len(), Register::NONE);
        self.homes.reset(function.registers.len());
        self.coalesced = 0;
    }

    #[inline]
    pub fn transfer(&mut self, function: &MachineFunction, point: Point, value: VReg, from: Register, to: Register) {
        if from == HOME || to == HOME {
            self.homes.require(function, value);
        }
        self.transfers.push((point, Transfer { source: value, destination: value, from, to }));
    }

    /// Adds to the transfers that the next `finish_edge` takes.
    #[inline]
    pub fn transfer_on_edge(&mut self, function: &MachineFunction, transfer: Transfer) {
        if transfer.from == transfer.to && transfer.to != HOME {
            self.coalesced += u64::from(transfer.source != transfer.destination);
            return;
        }
        if transfer.from == HOME {
            self.homes.require(function, transfer.source);
        }
        if transfer.to == HOME {
            self.homes.require(function, transfer.destination);
            if transfer.source != transfer.destination {
                self.homes.relate(transfer.source, transfer.destination);
            }
        }
        self.edge_transfers.push(transfer);
    }

    #[inline]
    pub fn finish_edge(&mut self, block: Block, edge: usize, busy: RegisterSet) {
        let start = self.edges.last().map_or(0, |last| last.transfers.end as usize);
        if start < self.edge_transfers.len() {
            let transfers = Span::new(start, self.edge_transfers.len());
            self.edges.push(EdgeTransfers { block, edge: edge as u32, transfers, busy });
        }
    }

    pub fn fold(&mut self, function: &MachineFunction, instruction: usize, value: VReg) {
        self.homes.require(function, value);
        self.folded.push((instruction as u32, value));
    }
}

/// Whether the instruction does nothing but compute a value that has a recipe, so that it may be dropped.
#[inline]
pub fn is_recipe_definition(function: &MachineFunction, instruction: &Instruction) -> bool {
    instruction.operand_count == 1 && {
        let operand = function.operands[instruction.first_operand as usize];
        operand.is_definition()
            && operand.fixed == Register::NONE
            && function.registers[operand.register].recipe.get().is_some()
    }
}

/// What the instruction at `index` in `block` destroys. For an invoke, that includes what its successors receive.
#[inline]
pub fn clobbers_of(function: &MachineFunction, block: Block, index: usize) -> Clobbers {
    let instruction = &function.instructions[index];
    let mut clobbers = function.clobbers(instruction);
    if instruction.operation == Operation::Call && index + 1 == function.blocks[block].instructions.end as usize {
        let openings = function.edges(block).iter().map(|edge| &function.instructions(edge.target)[0]);
        for receive in openings.filter(|it| it.operation == Operation::Receive) {
            clobbers.whole |= function.operands(receive).iter().map(|operand| operand.fixed).collect::<RegisterSet>();
        }
    }
    clobbers
}
