//! Finds the words of a frame that a runtime must know of: references for a collector, and all pointers in a Go frame,
//! whose stack may move.
//!
//! References lie in the slots that were made for them. In Go, no register survives a call, so every live pointer is in
//! a local, a stack argument or a spill slot. A local's type says where its pointers are. Spill slots are shared, so
//! each is followed backwards from the reads of pointers.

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
fn list_pointers(types: &Types, holds: fn(&Types, Type) -> bool, ty: Type, start: u32, offsets: &mut Vec<u32>) {
    if !holds(types, ty) {
        return;
    } else if !ty.is_aggregate() {
        return offsets.extend((0..ty.lanes().max(1)).map(|lane| start.wrapping_add(8 * lane)));
    }
    for (member, offset) in (0..).map_while(|index| types.member(ty, index)) {
        if offsets.len() > MOST_LOCAL_POINTERS {
            return;
        }
        list_pointers(types, holds, member, start.wrapping_add(offset as u32), offsets);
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
            list_pointers(&context.module.types, holds_pointers, data.ty, self.height_of(slot), &mut offsets);
        }
        check_count(&offsets)?;
        offsets.extend(function.runtime.pointer_arguments.iter().map(|offset| self.depth + offset));
        offsets.sort_unstable();
        self.pointers = offsets;
        follow_spill_slots(function);
        Ok(())
    }

    /// Lists the references that are there at every safepoint.
    pub fn find_references(&mut self, context: &Context, ir: &Function, function: &MachineFunction) -> Result<()> {
        let machine = context.machine();
        // A callee that pops its arguments may have passed on by tail calls, and changed their number.
        self.pointer_base = match self.plan.realign {
            _ if !self.plan.dynamic && !function.needs.calls_popping => None,
            None if self.plan.frame_pointer => Some(machine.frame_pointer),
            Some(_) if self.plan.base_pointer => Some(machine.base_pointer),
            _ => {
                return Err(Error::unsupported(
                    "references across a call that pops its arguments need a frame pointer, and no realignment",
                ));
            }
        };
        self.pointers = self.references_in(context, function, &ir.roots.locals);
        check_count(&self.pointers)
    }

    /// In two's complement, since they may lie below `pointer_base`.
    pub fn references_in(&self, context: &Context, function: &MachineFunction, slots: &[Slot]) -> Vec<u32> {
        let is_from_frame_pointer = self.pointer_base == Some(context.machine().frame_pointer);
        let base = if is_from_frame_pointer { self.depth - self.frame_pointer_depth } else { 0 };
        let mut offsets: Vec<u32> = Vec::new();
        for &slot in slots {
            let start = self.height_of(slot).wrapping_sub(base);
            list_pointers(&context.module.types, Types::holds_references, function.slots[slot].ty, start, &mut offsets);
        }
        offsets
    }
}

fn check_count(offsets: &[u32]) -> Result<()> {
    match offsets.len() <= MOST_LOCAL_POINTERS {
        true => Ok(()),
        false => Err(Error::limit(format!("this function's locals pass the limit of {MOST_LOCAL_POINTERS} pointers"))),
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
