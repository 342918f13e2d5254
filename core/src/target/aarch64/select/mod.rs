//! Selects A64 instructions for one IR instruction and whatever it can fold.
//!
//! Integers of up to 32 bits are worked on in `w` registers. Wherever an instruction reads number 31 as zero,
//! [`ZERO`] may stand for a register.

mod arithmetic;
mod atomic;
mod bits;
mod choice;
mod compare;
mod float;
mod memory;
mod multiply;
mod native;
mod special;

use std::ops::{Deref, DerefMut};

use super::instruction::{Fields, Kind, Op, SETS_FLAGS};
use crate::codegen::machine::{Anchor, Class, Instruction, Operand, VReg};
use crate::codegen::select::Selector;
use crate::error::Result;
use crate::ir::{FunctionFlags, Opcode, Value};

const ZERO: VReg = VReg::NONE;

struct Lowering<'s, 'a>(&'s mut Selector<'a>);

impl<'a> Deref for Lowering<'_, 'a> {
    type Target = Selector<'a>;

    #[inline]
    fn deref(&self) -> &Selector<'a> {
        self.0
    }
}

impl DerefMut for Lowering<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

pub fn select(selector: &mut Selector, value: Value) -> Result<()> {
    use Opcode::*;
    let mut it = Lowering(selector);
    match it.at(value).opcode {
        Load => it.load_value(value),
        Store => it.store_value(value),
        Branch => it.branch(it.at(value).operand()),
        Select => it.choose(value),
        Add | Subtract => it.add_or_subtract(value),
        Offset | Index => it.pointer_arithmetic(value),
        And | Or | Xor => it.logical(value),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => it.shift(value),
        ZeroExtend | SignExtend => it.extension(value),
        FunnelShiftLeft | FunnelShiftRight => it.funnel_shift(value),
        CountLeadingZeros | CountTrailingZeros | CountOnes | SwapBytes | ReverseBits => it.count_or_reverse(value),
        Multiply => it.multiply(value),
        UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder => it.divide(value),
        UnsignedMultiplyFull | SignedMultiplyFull => it.multiply_full(value),
        AddPair | SubtractPair => it.add_or_subtract_pair(value),
        UnsignedAddOverflow
        | SignedAddOverflow
        | UnsignedSubtractOverflow
        | SignedSubtractOverflow
        | UnsignedMultiplyOverflow
        | SignedMultiplyOverflow => {
            let overflows = it.overflowing(value);
            it.flag_result(value, 1, overflows);
        }
        Compare | FloatCompare => it.comparison_value(value),
        UnsignedMin | UnsignedMax | SignedMin | SignedMax => it.minimum_or_maximum(value),
        Absolute => it.absolute(value),
        Bitcast => it.move_across_classes(value),
        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | FloatAbsolute | SquareRoot | Math
        | MultiplyAdd | CopySign => it.float_arithmetic(value)?,
        FloatTruncate
        | FloatExtend
        | FloatToSigned
        | FloatToUnsigned
        | FloatToSignedSaturating
        | FloatToUnsignedSaturating
        | SignedToFloat
        | UnsignedToFloat => it.convert(value),
        AtomicUpdate => it.atomic_update(value),
        CompareExchange => it.compare_exchange(value),
        CompareExchangePair => it.compare_exchange_pair(value),
        Fence => it.fence(value),
        Native => it.native(value),
        _ => it.special(value)?,
    }
    Ok(())
}

pub fn extend(selector: &mut Selector, value: Value, signed: bool) -> VReg {
    Lowering(selector).extended(value, signed)
}

pub fn add_offset(selector: &mut Selector, base: VReg, offset: i64) -> VReg {
    let mut it = Lowering(selector);
    let sum = it.integer(true);
    it.add_constant(sum, base, offset, true);
    sum
}

pub fn copy_to_frame(selector: &mut Selector, source: VReg, (anchor, displacement): (Anchor, i32), size: u32) {
    let in_vectors = !selector.context.has(FunctionFlags::NO_IMPLICIT_FLOAT);
    let copy = Kind::CopyLoop.instruction(if in_vectors { 16 } else { 8 }).anchored(anchor, displacement);
    let (copy, source) = (copy.with_immediate(size as i32).with_flags(SETS_FLAGS), Operand::read(source, 8));
    if in_vectors {
        return selector.emit(copy, &[source]);
    }
    let carrier = Operand::write(selector.temporary(Class::Integer, 8), 8).overlapping();
    selector.emit(copy, &[source, carrier]);
}

impl Lowering<'_, '_> {
    /// Emits `op` on the registers that its form lists.
    #[inline]
    fn put(&mut self, op: Op, registers: &[VReg]) {
        debug_assert_eq!(registers.len(), op.form.fields().len());
        let kind = if op.form.is_in_place() { Kind::InPlace } else { Kind::Plain };
        self.put_as(kind.instruction(0), op, registers);
    }

    fn put_as(&mut self, instruction: Instruction, op: Op, registers: &[VReg]) {
        let (mut fields, mut operands) = (Fields::new(op.word), [Operand::read(ZERO, 0); 4]);
        for (index, (&field, &register)) in op.form.fields().iter().zip(registers).enumerate() {
            if register == ZERO {
                fields.zero(field);
                continue;
            }
            let width = self.out.registers[register].width;
            operands[fields.count] = match index {
                0 if op.form.defines() => Operand::write(register, width),
                1 if op.form.is_in_place() => Operand::read(register, width).tied(),
                _ if op.form.is_in_place() => Operand::read(register, width).overlapping(),
                _ => Operand::read(register, width),
            };
            fields.operand(field);
        }
        self.emit(fields.apply(instruction).with_flags(op.flags), &operands[..fields.count]);
    }

    /// Emits `op` with the register of `value` as its destination and those of `sources` after it.
    fn define<const COUNT: usize>(&mut self, value: Value, op: Op, sources: [Value; COUNT]) {
        let mut registers = [self.destination(value); 4];
        for (register, source) in registers[1..].iter_mut().zip(sources) {
            *register = self.register(source);
        }
        self.put(op, &registers[..=COUNT]);
    }

    /// A new integer register.
    #[inline]
    fn integer(&mut self, wide: bool) -> VReg {
        self.temporary(Class::Integer, if wide { 8 } else { 4 })
    }

    #[inline]
    fn bits(&self, value: Value) -> u32 {
        self.at(value).ty.bits()
    }

    #[inline]
    fn is_wide(&self, value: Value) -> bool {
        self.bits(value) > 32
    }

    #[inline]
    fn constant(&self, value: Value) -> Option<i64> {
        self.function.signed_constant(value)
    }

    #[inline]
    fn register_or_zero(&mut self, value: Value) -> VReg {
        if self.constant(value) == Some(0) { ZERO } else { self.register(value) }
    }

    /// The register of a tuple's result, if anything uses it.
    fn result_or_zero(&mut self, tuple: Value, index: usize) -> VReg {
        let result = self.function.result(tuple, index);
        if self.uses(result) == 0 { ZERO } else { self.destination(result) }
    }
}
