//! Gives spilled values their stack slots.
//!
//! A parameter and its arguments share one slot where their lives allow, so that the edge needs no copy. Then each
//! such group takes the first slot that is free throughout its life.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::id::{IdVec, Span};
use crate::ir::Slot;
use crate::machine::{MachineFunction, VReg};

const NO_GROUP: u32 = u32::MAX;
/// How many slots are searched for a gap before one is taken that has fallen wholly out of use.
const MOST_PROBES: usize = 48;

#[derive(Default)]
pub struct Homes {
    /// The values that need a slot.
    pub values: Vec<VReg>,
    /// Each value's index in `values` and `groups`.
    group_of: IdVec<VReg, u32>,
    /// Longer than `values`, to keep the memory of its lives.
    groups: Vec<Group>,
    related: Vec<(VReg, VReg)>,
    order: Vec<(u32, u32)>,
    /// The groups that own a slot, and so have absorbed the lives of all its users.
    owners: Vec<u32>,
    by_end: BinaryHeap<Reverse<(u32, u32)>>,
}

#[derive(Default)]
struct Group {
    parent: u32,
    width: u8,
    slot: Slot,
    /// Disjoint and in order.
    life: Vec<Span>,
}

impl Homes {
    pub fn reset(&mut self, values: usize) {
        self.values.clear();
        self.related.clear();
        self.group_of.reset(values, NO_GROUP);
    }

    /// Notes that the value's home is used. One with a recipe needs no slot.
    #[inline]
    pub fn require(&mut self, function: &MachineFunction, value: VReg) {
        let info = &function.registers[value];
        if info.recipe.get().is_none() && !self.has_slot(value) {
            self.add(value, info.width);
        }
    }

    fn add(&mut self, value: VReg, width: u8) {
        let index = self.values.len();
        self.values.push(value);
        self.group_of[value] = index as u32;
        if index == self.groups.len() {
            self.groups.push(Group::default());
        }
        let group = &mut self.groups[index];
        (group.parent, group.width) = (index as u32, width);
        group.life.clear();
    }

    #[inline]
    pub fn has_slot(&self, value: VReg) -> bool {
        self.group_of[value] != NO_GROUP
    }

    /// Asks that the two share a slot, if both have one. Earlier requests win.
    pub fn relate(&mut self, argument: VReg, parameter: VReg) {
        self.related.push((argument, parameter));
    }

    /// Reserves the value's slot for `range`, which starts no earlier than its other ranges.
    #[inline]
    pub fn extend_life(&mut self, value: VReg, range: Span) {
        let life = &mut self.groups[self.group_of[value] as usize].life;
        match life.last_mut() {
            Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
            _ => life.push(range),
        }
    }

    /// Only after `assign`.
    #[inline]
    pub fn slot(&self, value: VReg) -> Slot {
        self.groups[self.group_of[value] as usize].slot
    }

    pub fn assign(&mut self, function: &mut MachineFunction) {
        if !function.needs.returns_twice && self.values.len() > 1 {
            self.merge_related();
            self.share(false);
            self.share(true);
        }
        for index in 0..self.values.len() {
            let group = &mut self.groups[index];
            if group.parent as usize == index {
                group.slot = function.new_slot(group.width.into(), group.width.into());
            }
        }
        for index in 0..self.values.len() {
            let root = self.find(index as u32);
            self.groups[index].slot = self.groups[root as usize].slot;
        }
    }

    fn merge_related(&mut self) {
        for index in 0..self.related.len() {
            let (argument, parameter) = self.related[index];
            if self.has_slot(argument) && self.has_slot(parameter) {
                let mut pair = [argument, parameter].map(|value| self.find(self.group_of[value]));
                pair.sort_by_key(|&group| self.groups[group as usize].life.len());
                let [small, large] = pair;
                if small != large && self.are_disjoint(large, small) {
                    self.absorb(large, small);
                }
            }
        }
    }

    /// Packs either the groups of sixteen bytes or the narrower ones.
    fn share(&mut self, wide: bool) {
        self.order.clear();
        for (index, group) in self.groups[..self.values.len()].iter().enumerate() {
            if group.parent as usize == index && (group.width > 8) == wide {
                self.order.push((group.life[0].start, index as u32));
            }
        }
        self.order.sort_unstable();
        self.owners.clear();
        self.by_end.clear();
        for index in 0..self.order.len() {
            let (start, group) = self.order[index];
            let with_gap = self.owners.iter().take(MOST_PROBES).copied().find(|&owner| self.are_disjoint(owner, group));
            let owner = with_gap.or_else(|| self.take_ended(start)).unwrap_or(group);
            if owner == group {
                self.owners.push(group);
            } else {
                self.absorb(owner, group);
            }
            if with_gap.is_none() && self.owners.len() > MOST_PROBES {
                self.by_end.push(Reverse((self.end(owner), owner)));
            }
        }
    }

    fn take_ended(&mut self, start: u32) -> Option<u32> {
        let &Reverse((end, owner)) = self.by_end.peek()?;
        (end <= start).then(|| {
            self.by_end.pop();
            owner
        })
    }

    fn end(&self, group: u32) -> u32 {
        self.groups[group as usize].life.last().map_or(0, |range| range.end)
    }

    fn find(&mut self, mut group: u32) -> u32 {
        loop {
            let parent = self.groups[group as usize].parent;
            if parent == group {
                return group;
            }
            self.groups[group as usize].parent = self.groups[parent as usize].parent;
            group = parent;
        }
    }

    fn are_disjoint(&self, large: u32, small: u32) -> bool {
        let taken = &self.groups[large as usize].life;
        self.groups[small as usize].life.iter().all(|range| {
            let next = taken.partition_point(|other| other.end <= range.start);
            taken.get(next).is_none_or(|other| other.start >= range.end)
        })
    }

    fn absorb(&mut self, large: u32, small: u32) {
        let [into, from] = self.groups.get_disjoint_mut([large as usize, small as usize]).expect("two groups");
        from.parent = large;
        into.width = into.width.max(from.width);
        let first = into.life.partition_point(|range| range.start < from.life[0].start);
        into.life.append(&mut from.life);
        into.life[first..].sort_by_key(|range| range.start);
    }
}
