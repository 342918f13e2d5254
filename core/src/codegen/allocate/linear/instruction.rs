//! Finds registers for the operands of one instruction.
//!
//! All transfers before an instruction happen at once, so each names where its value was when the instruction was
//! reached, and a register that one empties may be the destination of another.

use std::ops::Range;

use super::Scan;
use crate::codegen::allocate::plan::{HOME, Phase, Point, clobbers_of, is_recipe_definition};
use crate::codegen::allocate::trace::{Cause, Split};
use crate::codegen::machine::{Clobbers, Operand, Operation, Register, RegisterSet, Role, VReg};
use crate::ir::Block;

/// What an instruction with fixed operands, overlaps or clobbers asks for.
#[derive(Clone, Copy, Default)]
struct Demands {
    clobbers: Clobbers,
    fixed: RegisterSet,
    fixed_definitions: RegisterSet,
    /// The fixed registers that get a new value before the instruction.
    overwritten: RegisterSet,
    /// The registers of its free uses.
    read: RegisterSet,
    /// Those of them that are filled just before it.
    loaded: RegisterSet,
    /// The registers of its late uses and early definitions.
    overlapping: RegisterSet,
}

impl Scan<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, block: Block, index: usize) {
        let instruction = &self.function.instructions[index];
        if is_recipe_definition(self.function, instruction) {
            self.function.instructions[index].operation = Operation::Nothing;
            return;
        }
        let operands = instruction.operand_range();
        let mut is_plain = instruction.clobbers == 0 && instruction.operation != Operation::Call;
        let mut read = RegisterSet::EMPTY;
        for operand in &self.function.operands[operands.clone()] {
            is_plain &= operand.fixed == Register::NONE && !operand.role.contains(Role::OVERLAPS);
            if let Some(register) = self.value(operand.register).location.get() {
                read.insert(register);
            }
        }
        if is_plain { self.plain(index, operands, read) } else { self.constrained(block, index, operands) }
    }

    #[inline]
    fn plain(&mut self, index: usize, operands: Range<usize>, mut read: RegisterSet) {
        let time = 2 * index as u32;
        let is_move = self.function.instructions[index].operation == Operation::Move;
        let (mut wish, mut dying) = (Register::NONE, RegisterSet::EMPTY);
        for number in operands.clone() {
            let operand = self.function.operands[number];
            if operand.is_definition() {
                continue;
            }
            let mut location = self.value(operand.register).location;
            if location == HOME && !self.try_fold(index, operand) {
                location = self.take(index, operand.register, Register::NONE, read);
                self.bring(index, operand.register, HOME, location);
                read.insert(location);
            }
            self.function.operands[number].location = location;
            if location != HOME && self.value(operand.register).end <= time {
                dying.insert(location);
                if is_move || operand.role.contains(Role::TIED) {
                    wish = wish.min(location);
                }
            }
        }
        self.release_all(dying);
        self.define_free(index, operands, Role::DEFINITION, wish, RegisterSet::EMPTY, true);
    }

    #[inline]
    fn bring(&mut self, index: usize, value: VReg, from: Register, to: Register) {
        self.plan.transfer(self.function, Point::new(index, Phase::Before), value, from, to);
        self.hold(to, value);
    }

    fn try_fold(&mut self, index: usize, operand: Operand) -> bool {
        let folds = operand.role.contains(Role::MAY_BE_MEMORY)
            && self.function.registers[operand.register].recipe.get().is_none()
            && self.plan.folded.last().is_none_or(|&(last, _)| last as usize != index);
        if folds {
            self.plan.fold(self.function, index, operand.register);
        }
        folds
    }

    /// Places the free definitions whose role is `role`, and returns their registers.
    #[inline]
    fn define_free(
        &mut self,
        index: usize,
        operands: Range<usize>,
        role: Role,
        mut wish: Register,
        avoided: RegisterSet,
        release_unused: bool,
    ) -> RegisterSet {
        let (mut taken, mut unused) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
        for number in operands {
            let operand = self.function.operands[number];
            if operand.role & (Role::DEFINITION | Role::OVERLAPS) == role && operand.fixed == Register::NONE {
                let register = self.take(index, operand.register, wish, avoided | taken);
                self.hold(register, operand.register);
                self.values[operand.register.index()].origin = register;
                self.function.operands[number].location = register;
                taken.insert(register);
                wish = Register::NONE;
                if release_unused && self.value(operand.register).end == 0 {
                    unused.insert(register);
                }
            }
        }
        self.release_all(unused);
        taken
    }

    fn constrained(&mut self, block: Block, index: usize, operands: Range<usize>) {
        let time = 2 * index as u32;
        let mut demands = Demands { clobbers: clobbers_of(self.function, block, index), ..Demands::default() };
        let has_free_operands = self.place_fixed(index, operands.clone(), &mut demands);
        let mut wish = Register::NONE;
        if has_free_operands {
            wish = self.place_free_uses(index, operands.clone(), &mut demands);
        }
        if self.calls[0] == time {
            self.calls = &self.calls[1..];
        }
        let mut written = RegisterSet::EMPTY;
        if has_free_operands {
            let avoided = demands.fixed | demands.read | demands.clobbers.for_width(16);
            written =
                self.define_free(index, operands.clone(), Role::DEFINITION | Role::OVERLAPS, wish, avoided, false);
            demands.overlapping |= written;
        }
        self.rescue(index, &demands);
        self.release_ended(operands.clone(), time, Role::empty());
        if has_free_operands {
            let avoided = demands.fixed | demands.overlapping;
            self.return_borrowed(index, avoided);
            written |= self.define_free(index, operands.clone(), Role::DEFINITION, wish, avoided, false);
        }
        if !demands.fixed_definitions.is_empty() {
            self.receive(index, operands.clone(), demands.fixed_definitions | written);
        }
        // At the end of a block, edge arguments must stay; entering the next one drops what has ended.
        let is_last = index + 1 == self.function.blocks[block].instructions.end as usize;
        self.release_ended(operands.clone(), time + u32::from(!is_last), Role::empty());
        self.release_ended(operands, time, Role::DEFINITION);
        self.return_borrowed(index, RegisterSet::EMPTY);
    }

    /// Empties the registers that are not allocatable, but for those `kept`.
    #[inline]
    fn return_borrowed(&mut self, index: usize, kept: RegisterSet) {
        let borrowed = self.occupied - self.registers.set - kept;
        self.trace_all(borrowed, Point::new(index, Phase::After), Cause::Borrowed);
        self.release_all(borrowed);
    }

    /// Frees the registers of the uses, or of the definitions, whose intervals end by `time`.
    #[inline]
    fn release_ended(&mut self, operands: Range<usize>, time: u32, role: Role) {
        for number in operands {
            let operand = self.function.operands[number];
            let value = self.value(operand.register);
            if operand.role & Role::DEFINITION == role && value.end <= time && value.location != HOME {
                self.release(value.location);
            }
        }
    }

    /// Copies fixed uses straight from where their values live. Returns whether any operand is free.
    fn place_fixed(&mut self, index: usize, operands: Range<usize>, demands: &mut Demands) -> bool {
        let mut has_free_operands = false;
        for number in operands {
            let Operand { register: value, fixed, role, .. } = self.function.operands[number];
            let from = self.value(value).location;
            if fixed == Register::NONE {
                has_free_operands = true;
                demands.read |= from.get().into_iter().collect();
                continue;
            }
            self.function.operands[number].location = fixed;
            demands.fixed.insert(fixed);
            if role.contains(Role::DEFINITION) {
                demands.fixed_definitions.insert(fixed);
            } else if from != fixed && !demands.overwritten.contains(fixed) {
                demands.overwritten.insert(fixed);
                self.plan.transfer(self.function, Point::new(index, Phase::Before), value, from, fixed);
            }
        }
        has_free_operands
    }

    /// Returns the register that the first definition would like.
    fn place_free_uses(&mut self, index: usize, operands: Range<usize>, demands: &mut Demands) -> Register {
        let mut wish = Register::NONE;
        let destroyed = demands.clobbers.for_width(16) | demands.fixed_definitions;
        // Late uses go first, since a value that is also read early must suit them.
        for role in [Role::OVERLAPS, Role::empty()] {
            for number in operands.clone() {
                let operand = self.function.operands[number];
                if operand.role & (Role::DEFINITION | Role::OVERLAPS) != role || operand.fixed != Register::NONE {
                    continue;
                }
                let avoided = if role.is_empty() { demands.fixed } else { demands.fixed | destroyed };
                let from = self.value(operand.register).location;
                if from == HOME && self.try_fold(index, operand) {
                    self.function.operands[number].location = HOME;
                    continue;
                }
                if from == HOME || avoided.contains(from) {
                    if from != HOME {
                        let point = Point::new(index, Phase::Entry);
                        self.trace(|_| Split {
                            is_move: true,
                            ..Split::new(operand.register, point, Cause::Constraint)
                        });
                        self.release(from);
                        demands.read.remove(from);
                    }
                    let to = self.take(index, operand.register, Register::NONE, avoided | demands.read);
                    self.bring(index, operand.register, from, to);
                    demands.read.insert(to);
                    demands.loaded.insert(to);
                }
                let location = self.value(operand.register).location;
                self.function.operands[number].location = location;
                if !role.is_empty() {
                    demands.overlapping.insert(location);
                } else if operand.role.contains(Role::TIED) {
                    wish = wish.min(location);
                }
            }
        }
        wish
    }

    /// Moves the values that the instruction would destroy to free registers, or evicts them.
    fn rescue(&mut self, index: usize, demands: &Demands) {
        let lost = demands.overwritten | demands.fixed_definitions;
        for register in (self.occupied & (lost | demands.clobbers.for_width(16))).iter() {
            let value = self.holder(register);
            let info = self.function.registers[value];
            let destroyed = lost | demands.clobbers.for_width(info.width);
            if !destroyed.contains(register) {
                continue;
            }
            self.release(register);
            if self.value(value).end > 2 * index as u32
                && info.recipe.get().is_none()
                && !demands.loaded.contains(register)
                && let Some(to) = self.find_free(value, Register::NONE, destroyed | demands.fixed | demands.read)
            {
                self.bring(index, value, register, to);
            }
            if self.value(value).end > 2 * index as u32 {
                self.trace(|scan| scan.clobbered(value, index, RegisterSet::ALL - destroyed));
            }
        }
    }

    /// Keeps each fixed definition where it is, unless its register is not ours or will not survive the next call.
    fn receive(&mut self, index: usize, operands: Range<usize>, written: RegisterSet) {
        for number in operands {
            let Operand { register: value, fixed, role, .. } = self.function.operands[number];
            if !role.contains(Role::DEFINITION) || fixed == Register::NONE || self.value(value).end == 0 {
                continue;
            }
            self.values[value.index()].origin = fixed;
            let is_ours = self.registers.set.contains(fixed);
            let better = match (is_ours, self.crosses_call(value) && !self.registers.preserved.contains(fixed)) {
                (true, false) => None,
                (true, true) => self.find_free(value, fixed, written | (RegisterSet::ALL - self.registers.preserved)),
                (false, _) => self.find_free(value, fixed, written),
            };
            let point = Point::new(index, Phase::After);
            if let Some(to) = better {
                if is_ours {
                    self.trace(|_| Split { is_move: true, ..Split::new(value, point, Cause::CallClobbers) });
                }
                self.plan.transfer(self.function, point, value, fixed, to);
                self.hold(to, value);
            } else if is_ours {
                self.hold(fixed, value);
            } else {
                self.trace(|scan| scan.none_free(value, point));
            }
        }
    }
}
