//! Instruction selection for x86-64.

mod address;
mod atomic;
mod condition;
mod float;
mod integer;
mod memory;
mod native;
mod operands;
mod system;
mod vex;

use std::ops::{Deref, DerefMut};

use crate::codegen::select::Selector;
use crate::error::Result;
use crate::ir::{MathFunction, Opcode, Type, Value};

pub struct X86<'s, 'a>(pub &'s mut Selector<'a>);

impl<'a> Deref for X86<'_, 'a> {
    type Target = Selector<'a>;

    #[inline]
    fn deref(&self) -> &Selector<'a> {
        self.0
    }
}

impl DerefMut for X86<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

pub fn select(selector: &mut Selector, value: Value) -> Result<()> {
    use Opcode::*;
    let mut x86 = X86(selector);
    let instruction = x86.at(value);
    let [first, second] = instruction.pair();
    match instruction.opcode {
        Load => x86.load(value),
        Store => x86.store(first, second),
        Branch => x86.branch(first),
        Select if !x86.at(first).ty.is_vector() => x86.choose(value),
        Offset | Index => x86.address_value(value),
        Bitcast => x86.bitcast(value),
        Native => x86.native(value),
        _ if instruction.ty.is_vector() => return Err(x86.unsupported(value)),

        Add => x86.add(value),
        Subtract => x86.subtract(value),
        Multiply => x86.multiply(value),
        And | Or | Xor => x86.logic(value),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => x86.shift(value),
        FunnelShiftLeft | FunnelShiftRight => x86.funnel_shift(value),
        UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder => x86.divide(value),
        ZeroExtend | SignExtend => x86.extension(value),
        Compare | FloatCompare => x86.comparison_value(value),
        UnsignedMin | UnsignedMax | SignedMin | SignedMax => x86.extreme(value),
        Absolute => x86.absolute(value),
        CountLeadingZeros | CountTrailingZeros | CountOnes | SwapBytes => x86.bit_operation(value),
        UnsignedAddOverflow
        | SignedAddOverflow
        | UnsignedSubtractOverflow
        | SignedSubtractOverflow
        | UnsignedMultiplyOverflow
        | SignedMultiplyOverflow => x86.overflow_value(value),
        UnsignedMultiplyFull | SignedMultiplyFull => x86.multiply_full(value),
        AddPair | SubtractPair => x86.pair(value),

        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | FloatAbsolute | SquareRoot
        | FloatExtend | FloatTruncate | SignedToFloat | FloatToSigned
            if instruction.ty == Type::X87 || x86.at(first).ty == Type::X87 =>
        {
            x86.float_stack_operation(value);
        }
        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide => x86.float_arithmetic(value),
        FloatNegate | FloatAbsolute => x86.float_sign(value),
        MultiplyAdd => x86.multiply_add(value),
        Math if instruction.math() == MathFunction::Fma => x86.multiply_add(value),
        SquareRoot | Math | FloatExtend | FloatTruncate => return x86.float_unary(value),
        SignedToFloat | FloatToSigned => x86.float_conversion(value),

        AtomicUpdate => return x86.atomic_update(value),
        CompareExchange => x86.compare_exchange(value),
        CompareExchangePair => x86.compare_exchange_pair(value),
        Fence => x86.fence(value),

        JumpTable => x86.table_jump(first),
        IndirectBranch => x86.indirect_jump(first),
        _ => return x86.system(value),
    }
    Ok(())
}
