//! Finds the words of a Go frame that hold pointers, so that a runtime can move the stack.
//!
//! No register survives a call, so every live pointer is in a local, a stack argument or a spill slot. A local's type
//! says where its pointers are. Spill slots are shared, so each is followed backwards from the reads of pointers.

use std::collections::BTreeSet;

use super::Frame;
use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operation, Register, VReg};
use crate::codegen::parts::holds_pointers;
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::ir::{Block, Function, Slot, Type, Types};

const MOST_LOCAL_POINTERS: usize = 1 << 20;

/// Stops once there are too many.
fn list_pointers(types: &Types, ty: Type, start: u32, offsets: &mut Vec<u32>) {
    if !holds_pointers(types, ty) {
        return;
    } else if !ty.is_aggregate() {
        return offsets.extend((0..ty.lanes().max(1)).map(|lane| start + 8 * lane));
    }
    for (member, offset) in (0..).map_while(|index| types.member(ty, index)) {
        if offsets.len() > MOST_LOCAL_POINTERS {
            return;
        }
        list_pointers(types, member, start + offset as u32, offsets);
    }
}

impl Frame {
    /// The distance from the stack pointer up to a slot.
    pub fn height_of(&self, slot: Slot) -> u32 {
        self.offsets[slot].expect("a slot in use has a place")
    }

    /// Lists the pointers that are there at every call, and gives each call its spill slots.
    pub fn find_pointers(&mut self, context: &Context, ir: &Function, function: &mut MachineFunction) -> Result<()> {
        let mut offsets: Vec<u32> = Vec::new();
        for (slot, data) in ir.slots.entries().filter(|&(slot, _)| self.has_place(slot)) {
            list_pointers(&context.module.types, data.ty, self.height_of(slot), &mut offsets);
        }
        if offsets.len() > MOST_LOCAL_POINTERS {
            return Err(Error::limit(format!(
                "this function's locals pass the limit of {MOST_LOCAL_POINTERS} pointers"
            )));
        }
        offsets.extend(function.runtime.pointer_arguments.iter().map(|offset| self.depth + offset));
        offsets.sort_unstable();
        self.pointers = offsets;
        follow_spill_slots(function);
        Ok(())
    }
}

fn follow_spill_slots(function: &mut MachineFunction) {
    let mut is_pointer: IdVec<VReg, bool> = IdVec::default();
    is_pointer.reset(function.registers.len(), false);
    function.runtime.pointers.iter().for_each(|&value| is_pointer[value] = true);
    let mut calls = std::mem::take(&mut function.runtime.calls);
    let mut live_in: IdVec<Block, BTreeSet<Slot>> = IdVec::default();
    live_in.resize_with(function.blocks.len(), BTreeSet::new);
    let mut predecessors: IdVec<Block, Vec<Block>> = IdVec::default();
    predecessors.resize_with(function.blocks.len(), Vec::new);
    for block in function.blocks.ids() {
        function.edges(block).iter().for_each(|edge| predecessors[edge.target].push(block));
    }
    let mut work: BTreeSet<Block> = function.blocks.ids().collect();
    while let Some(block) = work.pop_last() {
        let mut live: BTreeSet<Slot> =
            function.edges(block).iter().flat_map(|edge| &live_in[edge.target]).copied().collect();
        for instruction in function.instructions(block).iter().rev() {
            if instruction.operation == Operation::Call {
                calls[instruction.displacement as usize - 1].pointer_slots = live.iter().copied().collect();
            }
            step_back(function, instruction, &is_pointer, &mut live);
        }
        if live != live_in[block] {
            live_in[block] = live;
            work.extend(&predecessors[block]);
        }
    }
    function.runtime.calls = calls;
}

fn step_back(
    function: &MachineFunction,
    instruction: &Instruction,
    is_pointer: &IdVec<VReg, bool>,
    live: &mut BTreeSet<Slot>,
) {
    let Anchor::Slot(slot) = instruction.anchor else { return };
    if slot.index() < function.runtime.first_spill_slot {
        return;
    }
    match instruction.operation {
        Operation::Store | Operation::StoreRecipe => _ = live.remove(&slot),
        Operation::CopySlot => {
            if live.remove(&slot) {
                live.insert(Slot(instruction.immediate as u32));
            }
        }
        operation => {
            let mut reads = function.operands(instruction).iter();
            if reads
                .any(|it| (operation == Operation::Load || it.location == Register::MEMORY) && is_pointer[it.register])
            {
                live.insert(slot);
            }
        }
    }
}
