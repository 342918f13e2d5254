//! Removes stores that nothing reads, and has a call write its result where that would be copied to.

use crate::id::IdVec;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::retain;
use crate::ir::{Block, Function, Instruction, Opcode, Slot, Value};
use crate::optimize::alias::{Aliasing, Location, Object, Overlap, whole_slot};
use crate::optimize::measure::{body, returns_twice};
use crate::optimize::setting::Setting;

/// How many places that are about to be overwritten are kept in mind.
const MOST_REMEMBERED: usize = 16;
/// How far before a copy the call that fills its source is looked for.
const MOST_DISTANCE: usize = 16;

#[derive(Default)]
pub struct DeadStores {
    /// How many instructions may read each slot, and how many operands name it at all.
    readers: IdVec<Slot, u32>,
    mentions: IdVec<Slot, u32>,
    doomed: Vec<Location>,
    is_dead: IdVec<Value, bool>,
}

fn is_plain_write(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Store | Opcode::MemoryCopy | Opcode::MemoryMove | Opcode::MemorySet)
        && !instruction.is_ordered()
}

impl DeadStores {
    /// Requires the loops, and `aliasing` up to date.
    pub fn run(&mut self, setting: &Setting, function: &mut Function, flow: &ControlFlow, aliasing: &Aliasing) -> bool {
        if returns_twice(function) {
            return false;
        }
        self.count_readers(function, flow, aliasing);
        self.is_dead.reset(function.values.len(), false);
        let mut has_changed = false;
        for (place, &block) in flow.loops.order.iter().enumerate() {
            if self.find_dead(setting, function, aliasing, block, place as u32) {
                retain(function, block, |_, value| !self.is_dead[value]);
                has_changed = true;
            }
        }
        if function.opcodes.contains(Opcode::MemoryCopy) && !setting.pointers_move {
            self.is_dead.resize(function.values.len(), false);
            for (place, &block) in flow.loops.order.iter().enumerate() {
                has_changed |= self.fill_in_place(setting, function, aliasing, block, place as u32);
            }
        }
        has_changed
    }

    fn count_readers(&mut self, function: &Function, flow: &ControlFlow, aliasing: &Aliasing) {
        self.readers.reset(function.slots.len(), 0);
        self.mentions.reset(function.slots.len(), 0);
        if function.slots.is_empty() {
            return;
        }
        for &user in flow.graph.order.iter().flat_map(|&block| function.instructions(block)) {
            let instruction = &function[user];
            for (place, &operand) in function.operands(user).iter().enumerate() {
                if function[operand].ty != crate::ir::Type::POINTER {
                    continue;
                }
                let is_harmless = place == 0 && is_plain_write(instruction)
                    || matches!(instruction.opcode, Opcode::Offset | Opcode::Index);
                match aliasing.object_of(function, operand) {
                    Object::Slot(slot) => {
                        self.mentions[slot] += 1;
                        self.readers[slot] += u32::from(!is_harmless);
                    }
                    Object::Unknown => {
                        self.readers.fill(u32::MAX / 2);
                        return self.mentions.fill(u32::MAX / 2);
                    }
                    _ => {}
                }
            }
        }
    }

    fn find_dead(
        &mut self,
        setting: &Setting,
        function: &Function,
        aliasing: &Aliasing,
        block: Block,
        place: u32,
    ) -> bool {
        self.doomed.clear();
        // Until something is read, all of the frame dies with a return.
        let mut frame_dies = function[function.terminator(block)].opcode == Opcode::Return;
        let mut has_found = false;
        for value in body(function, block).rev() {
            let instruction = &function[value];
            if is_plain_write(instruction) {
                let written = aliasing.accessed(setting, function, instruction);
                let is_unread = match written.object {
                    Object::Slot(slot) => {
                        frame_dies || self.readers[slot] == 0 && aliasing.never_escapes(written.object)
                    }
                    _ => false,
                };
                if (is_unread || self.doomed.iter().any(|later| later.holds(&written).is_some())) && setting.permits() {
                    (self.is_dead[value], has_found) = (true, true);
                    continue;
                }
                self.remember(written);
            } else if instruction.opcode == Opcode::LifetimeEnd {
                self.remember(whole_slot(function, instruction.slot()));
            }
            if (frame_dies || !self.doomed.is_empty())
                && (instruction.has_effect() || instruction.opcode == Opcode::Load)
            {
                let reach = aliasing.reads(setting, function, value);
                if !reach.is_empty() {
                    // By the time of the read, the memory may have had another type.
                    self.doomed.retain(|later| aliasing.reaches(setting, &reach, later, place) == Overlap::Never);
                    frame_dies = false;
                }
            }
        }
        has_found
    }

    fn remember(&mut self, location: Location) {
        if self.doomed.len() == MOST_REMEMBERED {
            self.doomed.remove(0);
        }
        self.doomed.push(location);
    }

    /// Makes `f(temporary); copy(slot, temporary)` into `f(slot)`.
    fn fill_in_place(
        &mut self,
        setting: &Setting,
        function: &mut Function,
        aliasing: &Aliasing,
        block: Block,
        place: u32,
    ) -> bool {
        let (instructions, mut has_found) = (function.blocks[block].instructions, false);
        for index in instructions.range() {
            let copy = function[function.order[index]];
            if copy.opcode != Opcode::MemoryCopy || copy.is_ordered() {
                continue;
            }
            let before = &function.order[instructions.start as usize..index];
            if let Some((call, operand)) = self.filler(setting, function, aliasing, before, &copy, place) {
                let (temporary, slot) = (function[copy.right()].slot(), function[copy.address()].slot());
                function.slots[slot].alignment =
                    function.slots[slot].alignment.max(function.slots[temporary].alignment);
                function.operands_mut(call)[operand] = copy.address();
                (self.is_dead[function.order[index]], has_found) = (true, true);
            }
        }
        if has_found {
            retain(function, block, |_, value| !self.is_dead[value]);
        }
        has_found
    }

    /// The call, and its operand, that alone uses the source of `copy` and can be given the destination instead.
    fn filler(
        &self,
        setting: &Setting,
        function: &Function,
        aliasing: &Aliasing,
        before: &[Value],
        copy: &Instruction,
        place: u32,
    ) -> Option<(Value, usize)> {
        let [destination, source] = copy.pair().map(|address| &function[address]);
        (destination.opcode == Opcode::SlotAddress && source.opcode == Opcode::SlotAddress).then_some(())?;
        let (temporary, written) = (function.slots[source.slot()], aliasing.accessed(setting, function, copy));
        let is_fit = self.mentions[source.slot()] == 2
            && source.offset() == 0
            && u64::from(written.size) == temporary.size
            && (destination.offset() as u64).is_multiple_of(temporary.alignment)
            && aliasing.never_escapes(Object::Slot(source.slot()))
            && aliasing.is_private(written.object, place);
        let earlier = before.iter().rev().filter(|&&value| function[value].opcode != Opcode::Note);
        for &value in earlier.take(if is_fit { MOST_DISTANCE } else { 0 }) {
            let reaches = [aliasing.reads(setting, function, value), aliasing.writes(setting, function, value)];
            if reaches.iter().any(|reach| aliasing.reaches(setting, reach, &written, place) != Overlap::Never) {
                return None;
            }
            if let Some(operand) = function.operands(value).iter().position(|&operand| operand == copy.right()) {
                return (function[value].opcode == Opcode::Call && setting.permits()).then_some((value, operand));
            }
        }
        None
    }
}
