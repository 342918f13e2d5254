//! The linear-scan allocator: one pass over the instructions, with no graph.
//!
//! A value stays in its register, across blocks too, until its interval ends or the register is needed. One that is
//! ever read from its slot is stored once, right after its definition, so evicting it takes no code and an edge need
//! only look at registers and parameters. A value with a recipe is computed where it is first needed.

mod blocks;
mod causes;
mod instruction;
mod intervals;

use super::plan::{HOME, Phase, Plan, Point};
use super::trace::Split;
use crate::codegen::machine::{Allocatable, MachineFunction, Register, RegisterSet, VReg};
use crate::id::Span;
use intervals::{Intervals, Value};

#[derive(Default)]
pub struct LinearScan {
    intervals: Intervals,
    boundaries: blocks::Boundaries,
}

/// The state of the pass.
struct Scan<'a> {
    function: &'a mut MachineFunction,
    registers: &'a Allocatable,
    plan: &'a mut Plan,
    values: &'a mut [Value],
    /// The times of the calls to come.
    calls: &'a [u32],
    holders: [VReg; 64],
    occupied: RegisterSet,
    /// The registers that cost nothing more to use.
    cheap: RegisterSet,
    /// If present, it is given the cause of each split.
    splits: Option<&'a mut Vec<Split>>,
}

impl LinearScan {
    pub fn run(
        &mut self,
        function: &mut MachineFunction,
        registers: &Allocatable,
        plan: &mut Plan,
        splits: Option<&mut Vec<Split>>,
    ) {
        self.intervals.compute(function);
        self.boundaries.reset(function);
        let mut scan = Scan {
            function,
            registers,
            plan,
            values: &mut self.intervals.values,
            calls: &self.intervals.calls,
            holders: [VReg::NONE; 64],
            occupied: RegisterSet::EMPTY,
            cheap: registers.set - registers.preserved,
            splits,
        };
        for block in scan.function.blocks.ids() {
            self.boundaries.enter(&mut scan, block);
            for index in scan.function.blocks[block].instructions.range() {
                scan.instruction(block, index);
            }
            self.boundaries.leave(&mut scan, block);
        }
        self.boundaries.connect(&mut scan, &self.intervals.predecessors);
        scan.store_spilled();
    }
}

impl Scan<'_> {
    #[inline]
    fn value(&self, value: VReg) -> &Value {
        &self.values[value.index()]
    }

    #[inline]
    fn holder(&self, register: Register) -> VReg {
        self.holders[register.index() & 63]
    }

    #[inline]
    fn hold(&mut self, register: Register, value: VReg) {
        self.holders[register.index() & 63] = value;
        self.occupied.insert(register);
        self.cheap.insert(register);
        self.values[value.index()].location = register;
    }

    #[inline]
    fn release(&mut self, register: Register) {
        self.occupied.remove(register);
        self.values[self.holder(register).index()].location = HOME;
    }

    #[inline]
    fn release_all(&mut self, registers: RegisterSet) {
        (registers & self.occupied).iter().for_each(|register| self.release(register));
    }

    #[inline]
    fn crosses_call(&self, value: VReg) -> bool {
        self.value(value).end > self.calls[0]
    }

    /// The best of the free registers outside `avoided`, which is `wish` unless a call or a later use says otherwise.
    #[inline]
    fn find_free(&self, value: VReg, wish: Register, avoided: RegisterSet) -> Option<Register> {
        let data = self.value(value);
        let mut free = (self.registers.set & data.class.registers()) - (self.occupied | avoided);
        let preserved = free & self.registers.preserved;
        if self.crosses_call(value) && !preserved.is_empty() && self.function.registers[value].recipe.get().is_none() {
            free = preserved;
        }
        let is_free = |register: &Register| free.contains(*register);
        let partner = || data.partner.get().and_then(|partner| self.value(partner).origin.get()).filter(is_free);
        (wish.get().filter(is_free))
            .or_else(|| data.hint.get().filter(is_free))
            .or_else(partner)
            .or_else(|| (free - self.registers.preserved).first())
            .or_else(|| (free & self.cheap).first())
            .or_else(|| free.first())
    }

    /// A register outside `avoided`, emptied for the instruction `index` if need be.
    #[inline]
    fn take(&mut self, index: usize, value: VReg, wish: Register, avoided: RegisterSet) -> Register {
        self.find_free(value, wish, avoided).unwrap_or_else(|| self.evict(index, value, avoided))
    }

    /// Evicts the value that is cheapest to get back, and of those the one that lives longest.
    #[cold]
    fn evict(&mut self, index: usize, value: VReg, avoided: RegisterSet) -> Register {
        let possible = self.value(value).class.registers() - avoided;
        let victim = (self.registers.set & possible).iter().max_by_key(|&register| {
            let holder = self.holder(register);
            (self.function.registers[holder].recipe.get().is_some(), self.value(holder).end)
        });
        if let Some(victim) = victim {
            self.release(victim);
            self.trace(|scan| scan.crowded_out(scan.holder(victim), index));
            return victim;
        }
        let spare = (self.registers.reserve & possible) - self.occupied;
        (spare - self.registers.preserved).first().or(spare.first()).expect("the target has registers for its operands")
    }

    fn store_spilled(&mut self) {
        for index in 0..self.plan.homes.values.len() {
            let value = self.plan.homes.values[index];
            let Value { start, end, origin, .. } = *self.value(value);
            self.plan.homes.life_mut(value).extend([Span { start, end: end.max(start) + 1 }]);
            if origin.get().is_some() {
                let phase = if start % 2 == 0 { Phase::Entry } else { Phase::After };
                self.plan.transfer(self.function, Point::new(start as usize / 2, phase), value, origin, HOME);
            }
        }
    }
}
