//! The register of each value, and what may be folded.

use super::Selector;
use crate::codegen::machine::{Class, NativeForm, VReg};
use crate::codegen::parts::class_of;
use crate::ir::{self, Flags, Opcode, Type, Value};

#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// `VReg::NONE` until something asks for it.
    register: VReg,
    /// Rises at each block and after each effect, so that memory is the same throughout one epoch.
    epoch: u32,
    /// The place of its block in the loop order; `u32::MAX` for what lies in none.
    place: u32,
    /// Saturating.
    uses: u16,
    /// It is used other than as the address of a load or store, or of a further offset.
    escapes: bool,
    feeds_edge: bool,
}

/// How far `known_width` looks.
const SEARCH_DEPTH: u32 = 4;

/// The bytes of register that a legal type takes.
#[inline]
pub fn width_of(ty: Type) -> u8 {
    match ty.total_bits() {
        ..=32 => 4,
        33..=64 => 8,
        256 if ty.is_vector() => 32,
        512 if ty.is_vector() => 64,
        _ => 16,
    }
}

impl super::Scratch {
    /// After selection, the register that `value` was given, if any.
    pub fn register_of(&self, value: Value) -> Option<VReg> {
        self.facts[value].register.get()
    }
}

impl<'a> Selector<'a> {
    pub(super) fn count_uses(&mut self) {
        let (function, facts) = (self.function, &mut self.scratch.facts);
        let unused =
            Facts { register: VReg::NONE, epoch: 0, place: u32::MAX, uses: 0, escapes: false, feeds_edge: false };
        facts.reset(function.values.len(), unused);
        let mut epoch: u32 = 0;
        for (place, &block) in self.loops.order.iter().enumerate() {
            for &value in function.instructions(block) {
                let instruction = &function[value];
                (facts[value].epoch, facts[value].place) = (epoch, place as u32);
                epoch += u32::from(instruction.has_effect());
                let mut is_address = matches!(instruction.opcode, Opcode::Load | Opcode::Store | Opcode::Offset);
                for &operand in function.operands(value) {
                    let operand = &mut facts[operand];
                    operand.uses = operand.uses.saturating_add(1);
                    operand.escapes |= !std::mem::take(&mut is_address);
                }
            }
            for edge in function.edges(block) {
                for &argument in function.edge_arguments(edge) {
                    let argument = &mut facts[argument];
                    (argument.uses, argument.escapes, argument.feeds_edge) =
                        (argument.uses.saturating_add(1), true, true);
                }
            }
        }
    }

    #[inline]
    pub fn uses(&self, value: Value) -> u16 {
        self.scratch.facts[value].uses
    }

    /// Whether a later instruction has asked for the value's register, or for that of one of its results.
    #[inline]
    pub fn is_demanded(&self, value: Value) -> bool {
        let has_register = |value: Value| self.scratch.facts[value].register != VReg::NONE;
        has_register(value) || self.at(value).ty == Type::TUPLE && self.function.results(value).any(has_register)
    }

    #[inline]
    pub fn is_in_this_block(&self, value: Value) -> bool {
        self.scratch.facts[value].place == self.scratch.facts[self.root].place
    }

    /// The instruction of a pure value that nothing else uses and that would run no more often as part of the root.
    #[inline]
    pub fn foldable(&self, value: Value) -> Option<&'a ir::Instruction> {
        let instruction = self.at(value);
        (self.uses(value) == 1 && self.is_in_this_block(value) && !instruction.has_effect()).then_some(instruction)
    }

    /// As `foldable`, for one opcode.
    #[inline]
    pub fn fold(&self, value: Value, opcode: Opcode) -> Option<&'a ir::Instruction> {
        if self.at(value).opcode == opcode { self.foldable(value) } else { None }
    }

    /// The address of a plain load that nothing else uses and that would read the same bytes as part of the root.
    #[inline]
    pub fn foldable_load(&self, value: Value) -> Option<Value> {
        let load = self.fold(value, Opcode::Load)?;
        (self.scratch.facts[value].epoch == self.scratch.facts[self.root].epoch).then_some(load.address())
    }

    /// Whether an access should take this `Offset` or `Index` into its address. One that an edge needs is usually
    /// a loop's next pointer, and folding it would keep the old pointer alive beside the new.
    #[inline]
    pub fn should_fold_address(&self, value: Value) -> bool {
        let facts = &self.scratch.facts[value];
        !facts.escapes || !facts.feeds_edge && (self.at(value).opcode == Opcode::Offset || self.is_in_this_block(value))
    }

    /// Whether the value is only ever the address of an access.
    #[inline]
    pub fn is_only_address(&self, value: Value) -> bool {
        !self.scratch.facts[value].escapes
    }

    #[inline]
    pub fn temporary(&mut self, class: Class, width: u8) -> VReg {
        self.out.new_register(class, width)
    }

    /// The register that the instruction of `value` must define.
    #[inline]
    pub fn destination(&mut self, value: Value) -> VReg {
        if self.scratch.facts[value].register == VReg::NONE {
            let ty = self.at(value).ty;
            self.scratch.facts[value].register = self.out.new_register(class_of(ty), width_of(ty));
        }
        self.scratch.facts[value].register
    }

    /// A register that holds `value`. For a constant this emits an instruction, one that leaves the flags alone.
    #[inline]
    pub fn register(&mut self, value: Value) -> VReg {
        let source = self.source(value);
        if self.at(source).is_constant() {
            return self.materialize(source);
        }
        let register = self.destination(source);
        if source != value {
            // The zeros that a free extension relies on must be moved and spilled too.
            let info = &mut self.out.registers[register];
            info.width = info.width.max(width_of(self.function[value].ty));
        }
        register
    }

    /// The value whose register also serves for `value`, behind the casts that need no instruction.
    #[inline]
    pub fn source(&self, mut value: Value) -> Value {
        loop {
            let instruction = self.at(value);
            let operand = instruction.operand();
            let is_free = match instruction.opcode {
                Opcode::Truncate => !instruction.ty.is_vector(),
                Opcode::Bitcast => class_of(instruction.ty) == class_of(self.at(operand).ty),
                // The low half of a wide register is that register.
                Opcode::Native if instruction.detail == NativeForm::MOVE.bits() => {
                    let whole = self.function.operands(value)[0];
                    return if width_of(self.at(whole).ty) > 16 { self.source(whole) } else { value };
                }
                Opcode::Copy => !self.at(self.source_of_copy(operand)).is_constant(),
                Opcode::ZeroExtend => !instruction.ty.is_vector() && self.is_zero_extended(operand),
                Opcode::SignExtend => {
                    !instruction.ty.is_vector() && self.known_width(operand) < self.at(operand).ty.bits()
                }
                _ => false,
            };
            if !is_free {
                return value;
            }
            value = operand;
        }
    }

    /// A frozen `undef` must be one value for all its users, however it was cast first.
    pub(super) fn source_of_copy(&self, mut value: Value) -> Value {
        while matches!(self.at(value).opcode, Opcode::Truncate | Opcode::Bitcast)
            && class_of(self.at(value).ty) == class_of(self.at(self.at(value).operand()).ty)
            && (self.at(value).opcode == Opcode::Bitcast || !self.at(value).ty.is_vector())
        {
            value = self.at(value).operand();
        }
        value
    }

    /// Whether all 64 bits of the register above the integer `value` are zero.
    #[inline]
    pub fn is_zero_extended(&self, value: Value) -> bool {
        self.known_width(value) <= self.at(value).ty.bits()
    }

    /// How many low bits of the register of the integer `value` can be other than zero.
    ///
    /// Both targets promise this much: loads and extensions fill the whole register; a comparison gives 0 or 1;
    /// `And` with a constant uses its zero-extended bits; a logical right shift by a constant extends its operand
    /// first; and the 32-bit arithmetic listed here is never a bare `Move`, so it clears the upper half.
    pub fn known_width(&self, value: Value) -> u32 {
        self.search_width(value, SEARCH_DEPTH)
    }

    fn search_width(&self, value: Value, depth: u32) -> u32 {
        use Opcode::*;
        let instruction = self.at(value);
        let ([left, right], bits) = (instruction.pair(), instruction.ty.bits());
        let of = |operand: Value| if depth == 0 { 64 } else { self.search_width(operand, depth - 1) };
        let constant = || self.function.constant(right);
        match instruction.opcode {
            Load => bits,
            Compare | FloatCompare => 1,
            // What a deeper search would find depends on whether the extension is free, which a shallow one cannot tell.
            ZeroExtend => self.at(left).ty.bits(),
            Truncate if instruction.flags.contains(Flags::NO_UNSIGNED_WRAP) && of(left) <= self.at(left).ty.bits() => {
                bits.min(of(left))
            }
            Truncate | Copy => of(left),
            And if constant().is_some() => constant().map_or(64, |mask| 64 - mask.leading_zeros()),
            ShiftRightLogical if constant().is_some_and(|amount| amount < bits.into()) => {
                constant().map_or(64, |amount| bits - amount as u32)
            }
            Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
            | Select | UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder | UnsignedMin
            | UnsignedMax | SignedMin | SignedMax | SwapBytes
                if bits == 32 =>
            {
                32
            }
            _ => 64,
        }
    }
}
