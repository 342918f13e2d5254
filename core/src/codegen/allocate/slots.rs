//! Gives spilled values their stack slots.
//!
//! A parameter and its arguments share one slot where their lives allow, so that the edge needs no copy. Then each
//! such group takes the first slot that is free throughout its life.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::life::{Groups, Life};
use crate::codegen::machine::{MachineFunction, VReg};
use crate::id::IdVec;
use crate::ir::Slot;

const NO_GROUP: u32 = u32::MAX;
/// It is too late to have the frame realigned, and wider values are moved by instructions that need no alignment.
pub const MOST_ALIGNMENT: u64 = 16;
/// How many slots are searched for a gap before one is taken that has fallen wholly out of use.
const MOST_PROBES: usize = 48;

#[derive(Default)]
pub struct Homes {
    /// The values that need a slot.
    pub values: Vec<VReg>,
    /// Each value's index in `values`, `groups` and `slots`.
    group_of: IdVec<VReg, u32>,
    groups: Groups,
    slots: Vec<Slot>,
    related: Vec<(VReg, VReg)>,
    order: Vec<(u32, u32)>,
    /// The groups that own a slot, and so have absorbed the lives of all its users.
    owners: Vec<u32>,
    /// The owners that are not searched for gaps.
    by_end: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Homes {
    pub fn reset(&mut self, values: usize) {
        self.values.clear();
        self.related.clear();
        self.groups.clear();
        self.group_of.reset(values, NO_GROUP);
    }

    /// Notes that the value's home is used. One with a recipe needs no slot.
    #[inline]
    pub fn require(&mut self, function: &MachineFunction, value: VReg) {
        if function.registers[value].recipe.get().is_none() && !self.has_slot(value) {
            self.values.push(value);
            self.group_of[value] = self.groups.add();
        }
    }

    #[inline]
    pub fn has_slot(&self, value: VReg) -> bool {
        self.group_of[value] != NO_GROUP
    }

    /// When the value's slot is reserved for it, which the allocator must say of each one in `values`.
    pub fn life_mut(&mut self, value: VReg) -> &mut Life {
        self.groups.life_mut(self.group_of[value])
    }

    /// Gives one slot to two values whose lives are known not to meet.
    pub fn unite(&mut self, first: VReg, second: VReg) {
        self.groups.try_unite(self.group_of[first], self.group_of[second]);
    }

    /// Asks that the two share a slot, if both have one. Earlier requests win.
    pub fn relate(&mut self, argument: VReg, parameter: VReg) {
        self.related.push((argument, parameter));
    }

    /// Only after `assign`.
    #[inline]
    pub fn slot(&self, value: VReg) -> Slot {
        self.slots[self.group_of[value] as usize]
    }

    pub fn assign(&mut self, function: &mut MachineFunction) {
        if !function.needs.returns_twice && self.values.len() > 1 {
            for index in 0..self.related.len() {
                let (argument, parameter) = self.related[index];
                if self.has_slot(argument) && self.has_slot(parameter) {
                    self.unite(argument, parameter);
                }
            }
            self.share(function, false);
            self.share(function, true);
        }
        self.slots.clear();
        self.slots.resize(self.values.len(), Slot::NONE);
        for (group, &value) in self.values.iter().enumerate() {
            let root = self.groups.find(group as u32) as usize;
            let slot = self.slots[root].get().unwrap_or_else(|| function.new_slot(0, 1));
            (self.slots[root], self.slots[group]) = (slot, slot);
            widen(function, slot, value);
        }
    }

    /// Packs either the groups of sixteen bytes and more, or the narrower ones.
    fn share(&mut self, function: &MachineFunction, wide: bool) {
        let is_chosen = |&root: &u32| (function.registers[self.values[root as usize]].width > 8) == wide;
        self.order.clear();
        self.order.extend(self.groups.roots().filter(is_chosen).map(|root| (self.groups.life(root).start(), root)));
        self.order.sort_unstable();
        self.owners.clear();
        self.by_end.clear();
        for index in 0..self.order.len() {
            let (start, group) = self.order[index];
            let has_gap = |&owner: &u32| !self.groups.life(owner).meets(self.groups.life(group));
            let with_gap = self.owners.iter().take(MOST_PROBES).copied().find(has_gap);
            let owner = with_gap.or_else(|| self.take_ended(start)).unwrap_or(group);
            if owner == group {
                self.owners.push(group);
            } else {
                self.groups.absorb(owner, group);
            }
            if with_gap.is_none() && self.owners.len() > MOST_PROBES {
                self.by_end.push(Reverse((self.groups.life(owner).end(), owner)));
            }
        }
    }

    fn take_ended(&mut self, start: u32) -> Option<u32> {
        self.by_end.peek().filter(|Reverse((end, _))| *end <= start)?;
        self.by_end.pop().map(|Reverse((_, owner))| owner)
    }
}

/// Makes the slot large and aligned enough for `value`.
pub fn widen(function: &mut MachineFunction, slot: Slot, value: VReg) {
    let width = u64::from(function.registers[value].width);
    let data = &mut function.slots[slot];
    (data.size, data.alignment) = (data.size.max(width), data.alignment.max(width.min(MOST_ALIGNMENT)));
}
