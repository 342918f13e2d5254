//! Places slots in the frame: those used most per byte lie nearest the register that addresses them, where offsets
//! are short.

use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, Argument, Instruction, MachineFunction, Operation};
use crate::id::IdVec;
use crate::ir::{Function, Slot};

#[derive(Default)]
pub(super) struct Packer {
    uses: IdVec<Slot, u32>,
    order: Vec<(u32, Slot)>,
}

impl Packer {
    pub fn begin(&mut self, function: &MachineFunction) {
        self.uses.reset(function.slots.len(), 0);
        // A recipe that is computed straight into a spill slot may be the only mention of its own.
        for recipe in function.recipes.iter() {
            self.count(recipe);
        }
        for (argument, _) in function.assemblies.iter().flat_map(|assembly| &assembly.arguments) {
            if let Argument::AtSlot(slot, _) = *argument {
                self.uses[slot] += 1;
            }
        }
    }

    #[inline]
    pub fn count(&mut self, instruction: &Instruction) {
        if let Anchor::Slot(slot) = instruction.anchor {
            self.uses[slot] += 1;
            if instruction.operation == Operation::CopySlot {
                self.uses[Slot(instruction.immediate as u32)] += 1;
            }
        }
    }

    /// Gives each slot in use an offset from `start` on. Returns the end and the largest alignment.
    pub fn pack(
        &mut self,
        context: &Context,
        ir: &Function,
        function: &MachineFunction,
        start: u64,
        hot_at_top: bool,
        offsets: &mut IdVec<Slot, Option<u32>>,
    ) -> (u64, u64) {
        self.order.clear();
        for (slot, data) in function.slots.entries() {
            // Without optimisation, a variable that is never touched still has a place for the debugger to show.
            if self.uses[slot] == 0 && (context.optimize || slot.index() >= ir.slots.len()) {
                continue;
            }
            let density = (u64::from(self.uses[slot]) * 256 / data.size.max(8)).min(1 << 30) as u32;
            let rank = match ir.guard_slot {
                // An overflow runs upwards, so it meets the guard and nothing else but other aggregates.
                Some(guard) if guard == slot => u32::MAX,
                Some(_) => u32::from(data.ty.is_aggregate()),
                None if hot_at_top => density,
                None => !density,
            };
            self.order.push((rank, slot));
        }
        self.order.sort_unstable();

        offsets.reset(function.slots.len(), None);
        let (mut end, mut alignment, mut hole): (u64, u64, std::ops::Range<u64>) = (start, 1, 0..0);
        for &(_, slot) in &self.order {
            let data = function.slots[slot];
            let size = data.size.clamp(1, 2 * super::MOST_FRAME_BYTES);
            let mut offset = hole.start.next_multiple_of(data.alignment);
            if offset + size <= hole.end && ir.guard_slot.is_none() {
                hole.start = offset + size;
            } else {
                offset = end.next_multiple_of(data.alignment);
                if offset - end > hole.end - hole.start {
                    hole = end..offset;
                }
                end = offset + size;
            }
            offsets[slot] = Some(offset as u32);
            alignment = alignment.max(data.alignment);
        }
        (end, alignment)
    }
}
