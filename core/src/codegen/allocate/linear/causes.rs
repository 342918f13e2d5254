//! Records why the scan takes values out of their registers. None of it runs unless there is a trace.

use super::Scan;
use crate::codegen::allocate::plan::Point;
use crate::codegen::allocate::trace::{Cause, Split};
use crate::codegen::machine::{Operation, RegisterSet, VReg};

impl Scan<'_> {
    #[inline]
    pub(super) fn trace(&mut self, describe: impl FnOnce(&Self) -> Split) {
        if self.splits.is_some() {
            self.record(describe(self));
        }
    }

    /// Records a split of each value in `registers` whose interval goes on past `point`.
    #[inline]
    pub(super) fn trace_all(&mut self, registers: RegisterSet, point: Point, cause: Cause) {
        if self.splits.is_some() {
            registers.iter().for_each(|register| self.record(Split::new(self.holder(register), point, cause)));
        }
    }

    /// A value whose interval has ended is not split.
    #[cold]
    fn record(&mut self, split: Split) {
        let is_needed = self.value(split.value).end as usize >= 2 * split.point.next_instruction();
        if let Some(splits) = self.splits.as_mut().filter(|_| is_needed) {
            splits.push(split);
        }
    }

    fn allocatable_for(&self, value: VReg) -> RegisterSet {
        self.registers.set & self.value(value).class.registers()
    }

    /// How many instructions after `index` the value's interval ends.
    fn distance(&self, value: VReg, index: usize) -> u32 {
        (self.value(value).end / 2).saturating_sub(index as u32)
    }

    fn holders_of(&self, registers: RegisterSet, index: usize) -> Vec<(VReg, f32)> {
        let holders = (registers & self.occupied).iter().map(|register| self.holder(register));
        holders.map(|holder| (holder, self.distance(holder, index) as f32)).collect()
    }

    /// For a value that has just given way to another.
    #[cold]
    pub(super) fn crowded_out(&self, value: VReg, index: usize) -> Split {
        let registers = self.allocatable_for(value);
        let cause = Cause::LongestInterval { registers: registers.len(), distance: self.distance(value, index) };
        Split { rivals: self.holders_of(registers, index), ..Split::at(self.function, value, index, cause) }
    }

    #[cold]
    pub(super) fn none_free(&self, value: VReg, point: Point) -> Split {
        let registers = self.allocatable_for(value);
        let cause = Cause::NoneFree { registers: registers.len() };
        Split { rivals: self.holders_of(registers, point.instruction()), ..Split::new(value, point, cause) }
    }

    /// For a value whose register the instruction `index` destroys. Its rivals have the `safe` registers.
    #[cold]
    pub(super) fn clobbered(&self, value: VReg, index: usize, safe: RegisterSet) -> Split {
        let is_call = self.function.instructions[index].operation == Operation::Call;
        let split =
            Split::at(self.function, value, index, if is_call { Cause::CallClobbers } else { Cause::Constraint });
        let is_move = self.value(value).location.get().is_some();
        let rivals = if is_move { Vec::new() } else { self.holders_of(self.allocatable_for(value) & safe, index) };
        Split { is_move, rivals, ..split }
    }
}
