//! Puts constants and constant addresses in registers, each with a recipe by which the allocator can make it again.

use super::{Selector, width_of};
use crate::codegen::context::Reach;
use crate::codegen::machine::{Anchor, Class, Instruction, Operand, Operation, VReg};
use crate::codegen::parts::class_of;
use crate::image::PoolConstant;
use crate::ir::{Opcode, SymbolId, Value};

/// A symbol plus a larger offset might be out of the reach of a relative address.
const NEAR_OFFSET: std::ops::Range<i64> = -(1 << 20)..1 << 20;
const SLOT_OFFSET: std::ops::Range<i64> = -(1 << 29)..1 << 29;
/// How many constants are remembered, and for how many instructions.
const RECENT_COUNT: usize = 8;
const RECENT_DISTANCE: usize = 48;
/// The pool is searched this far back for a constant; the object writer merges the rest.
const POOL_SEARCH: usize = 16;

/// Constants that later instructions of the block already hold in registers, each with where it is defined.
#[derive(Default)]
pub(super) struct Recent(Vec<(VReg, usize)>);

impl Recent {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Follows the instructions from `start` to `end` as they are turned round.
    #[inline]
    pub fn reverse(&mut self, start: usize, end: usize) {
        for (_, index) in self.0.iter_mut().filter(|(_, index)| *index >= start) {
            *index = start + end - 1 - *index;
        }
    }
}

impl Selector<'_> {
    /// The anchor and displacement of a constant address that an instruction can hold, `offset` bytes further on.
    #[inline]
    pub fn anchor(&self, value: Value, offset: i64) -> Option<(Anchor, i32)> {
        let instruction = self.at(value);
        let offset = instruction.offset().wrapping_add(offset);
        let anchor = match instruction.opcode {
            Opcode::SlotAddress if SLOT_OFFSET.contains(&offset) => Anchor::Slot(instruction.slot()),
            Opcode::Symbol
                if NEAR_OFFSET.contains(&offset)
                    && self.context.is_near(instruction.symbol())
                    && self.context.reach(instruction.symbol()) == Reach::Direct =>
            {
                Anchor::Symbol(instruction.symbol())
            }
            _ => return None,
        };
        Some((anchor, offset as i32))
    }

    pub fn symbol_anchor(&self, symbol: SymbolId) -> Anchor {
        let is_direct = self.context.is_near(symbol) && self.context.reach(symbol) != Reach::ThroughGot;
        if is_direct { Anchor::Symbol(symbol) } else { Anchor::Got(symbol) }
    }

    pub fn symbol_address(&mut self, symbol: SymbolId) -> VReg {
        match self.context.reach(symbol) {
            Reach::BySequence => (self.hooks.far_address)(self, symbol),
            _ => self.address_of(self.symbol_anchor(symbol), 0),
        }
    }

    /// Whether a constant is an address that no recipe can give.
    #[inline]
    fn is_far(&self, constant: Value) -> bool {
        self.at(constant).opcode == Opcode::Symbol
            && self.context.reach(self.at(constant).symbol()) == Reach::BySequence
    }

    pub fn pool(&mut self, bits: u128, size: u8) -> Anchor {
        self.pool_constant(PoolConstant { bits: [bits, 0], size })
    }

    /// A constant `Composite` that fills a register of 32 bytes.
    pub fn pool_whole(&mut self, value: Value) -> Anchor {
        let word = |index: usize| self.function.constant(self.function.operands(value)[index]).map_or(0, u128::from);
        self.pool_constant(PoolConstant { bits: [0, 2].map(|index| word(index) | word(index + 1) << 64), size: 32 })
    }

    fn pool_constant(&mut self, constant: PoolConstant) -> Anchor {
        let constants = &mut self.out.constants;
        let known = (0..constants.len()).rev().take(POOL_SEARCH).find(|&index| constants[index] == constant);
        Anchor::Constant(known.unwrap_or_else(|| {
            constants.push(constant);
            constants.len() - 1
        }) as u32)
    }

    /// The recipe for a constant, and what must still be added to it.
    fn recipe(&mut self, value: Value) -> (Instruction, i64) {
        let instruction = self.at(value);
        let address = |anchor: Anchor| Instruction::new(Operation::Address, 8).anchored(anchor, 0);
        if let Some((anchor, displacement)) = self.anchor(value, 0) {
            return (Instruction { displacement, ..address(anchor) }, 0);
        }
        let width = width_of(instruction.ty);
        match instruction.opcode {
            Opcode::Symbol => (address(self.symbol_anchor(instruction.symbol())), instruction.offset()),
            Opcode::SlotAddress => (address(Anchor::Slot(instruction.slot())), instruction.offset()),
            Opcode::LabelAddress => (address(Anchor::Label(instruction.label())), 0),
            Opcode::Constant if instruction.ty.is_integer_like() => {
                (Instruction::constant(width, instruction.bits()), 0)
            }
            _ if instruction.ty.is_integer_like() => (Instruction::constant(width, 0), 0),
            Opcode::Composite if width > 16 => {
                (Instruction::new(Operation::Load, width).anchored(self.pool_whole(value), 0), 0)
            }
            _ => {
                let bits = self.function.constant_bits(value).expect("a legal float or vector constant is plain bits");
                (self.float_recipe(bits, width), 0)
            }
        }
    }

    fn float_recipe(&mut self, bits: u128, width: u8) -> Instruction {
        let repeats = width < 16 || (bits >> 64) as u64 == bits as u64;
        if bits == 0 || repeats && (self.machine.is_float_immediate)(width, bits as u64) {
            Instruction::constant(width, bits as u64)
        } else {
            Instruction::new(Operation::Load, width).anchored(self.pool(bits, width), 0)
        }
    }

    pub(super) fn materialize(&mut self, constant: Value) -> VReg {
        let (recipe, offset) = self.recipe(constant);
        let register = match self.is_far(constant) {
            true => self.symbol_address(self.at(constant).symbol()),
            false => self.compute(class_of(self.at(constant).ty), recipe),
        };
        if offset == 0 {
            return register;
        }
        (self.hooks.add_offset)(self, register, offset)
    }

    pub fn integer_constant(&mut self, width: u8, bits: u64) -> VReg {
        self.compute(Class::Integer, Instruction::constant(width, if width < 8 { bits & 0xffff_ffff } else { bits }))
    }

    pub fn float_constant(&mut self, width: u8, bits: u128) -> VReg {
        let recipe = self.float_recipe(bits, width);
        self.compute(Class::Float, recipe)
    }

    pub fn address_of(&mut self, anchor: Anchor, displacement: i32) -> VReg {
        self.compute(Class::Integer, Instruction::new(Operation::Address, 8).anchored(anchor, displacement))
    }

    /// Emits an instruction that has no inputs and leaves the flags alone. If a nearby later instruction needed the
    /// same, its definition moves up to here.
    pub fn compute(&mut self, class: Class, recipe: Instruction) -> VReg {
        let here = self.out.instructions.len();
        let is_same = |&(register, index): &(VReg, usize)| {
            self.out.instructions[index].is_like(&recipe)
                && self.out.registers[register].class == class
                && here - index < RECENT_DISTANCE
        };
        let register = match self.scratch.recent.0.iter().position(is_same) {
            Some(entry) => {
                let (register, index) = self.scratch.recent.0[entry];
                if index >= self.root_start {
                    return register;
                }
                self.out.instructions[index] = Instruction::new(Operation::Nothing, 0);
                self.scratch.recent.0.remove(entry);
                register
            }
            None => self.register_with_recipe(class, recipe),
        };
        if self.context.optimize {
            if self.scratch.recent.0.len() == RECENT_COUNT {
                self.scratch.recent.0.remove(0);
            }
            self.scratch.recent.0.push((register, here));
        }
        self.emit(recipe, &[Operand::write(register, recipe.width)]);
        register
    }

    /// Whether a nearby later instruction has asked `compute` for such a recipe.
    pub fn has_computed(&self, is_wanted: impl Fn(&Instruction) -> bool) -> bool {
        self.scratch.recent.0.iter().any(|&(_, index)| is_wanted(&self.out.instructions[index]))
    }

    fn register_with_recipe(&mut self, class: Class, recipe: Instruction) -> VReg {
        let register = self.temporary(class, recipe.width);
        self.give_recipe(register, recipe);
        register
    }

    fn give_recipe(&mut self, register: VReg, recipe: Instruction) {
        self.out.registers[register].recipe = self.out.recipes.push(recipe);
    }

    /// Defines `register` by an instruction that the allocator may repeat.
    pub fn define_by_recipe(&mut self, register: VReg, recipe: Instruction) {
        self.give_recipe(register, recipe);
        self.emit(recipe, &[Operand::write(register, recipe.width)]);
    }

    /// A register for a fixed use or an edge argument, where a constant is made straight in its place.
    #[inline]
    pub fn floating_register(&mut self, value: Value) -> VReg {
        let source = self.source(value);
        if self.at(source).is_constant()
            && !self.is_far(source)
            && let (recipe, 0) = self.recipe(source)
        {
            return self.floating(class_of(self.at(source).ty), recipe);
        }
        self.register(value)
    }

    pub fn floating(&mut self, class: Class, recipe: Instruction) -> VReg {
        let register = self.register_with_recipe(class, recipe);
        self.out.registers[register].is_floating = true;
        register
    }

    pub(super) fn hoisted_constant(&mut self, copy: Value) {
        let (constant, register) = (self.source_of_copy(self.at(copy).operand()), self.destination(copy));
        match self.recipe(constant) {
            (recipe, 0) if !self.is_far(constant) => self.define_by_recipe(register, recipe),
            _ => {
                let source = self.materialize(constant);
                self.copy(register, source, 8);
            }
        }
    }

    /// A float as the first lane of a vector, or the reverse.
    pub(super) fn native_move(&mut self, value: Value) {
        let source = self.function.operands(value)[0];
        let width = width_of(self.at(value).ty).min(width_of(self.at(source).ty));
        let (destination, source) = (self.destination(value), self.register(source));
        self.copy(destination, source, width);
    }

    pub fn copy(&mut self, destination: VReg, source: VReg, width: u8) {
        self.emit(
            Instruction::new(Operation::Move, width),
            &[Operand::write(destination, width), Operand::read(source, width)],
        );
    }
}
