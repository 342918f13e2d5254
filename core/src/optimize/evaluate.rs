//! What integer operations give for known operands. One that would trap or give poison gives nothing.

use crate::ir::{Function, Instruction, Opcode, Predicate, Type, Value};

/// Whether its values are computed here: a scalar integer or pointer of at most 128 bits.
#[inline]
pub fn is_number(ty: Type) -> bool {
    ty.is_integer_like() && ty.bits() <= 128
}

#[inline]
pub fn mask(ty: Type) -> u128 {
    u128::MAX >> (128 - ty.bits())
}

#[inline]
pub fn signed(ty: Type, bits: u128) -> i128 {
    (bits << (128 - ty.bits())) as i128 >> (128 - ty.bits())
}

/// The bits of a constant that [`is_number`].
#[inline]
pub fn number(function: &Function, value: Value) -> Option<u128> {
    let instruction = &function[value];
    match instruction.opcode {
        Opcode::Constant if instruction.ty.is_integer_like() => Some(instruction.bits().into()),
        Opcode::WideConstant if is_number(instruction.ty) => function.constant_bits(value),
        _ => None,
    }
}

pub fn holds(predicate: Predicate, ty: Type, left: u128, right: u128) -> bool {
    use Predicate::*;
    let order = if predicate.is_signed() { signed(ty, left).cmp(&signed(ty, right)) } else { left.cmp(&right) };
    match predicate {
        Equal => order.is_eq(),
        NotEqual => order.is_ne(),
        SignedLess | UnsignedLess => order.is_lt(),
        SignedLessEqual | UnsignedLessEqual => order.is_le(),
        SignedGreater | UnsignedGreater => order.is_gt(),
        SignedGreaterEqual | UnsignedGreaterEqual => order.is_ge(),
    }
}

pub fn binary(opcode: Opcode, ty: Type, left: u128, right: u128) -> Option<u128> {
    use Opcode::*;
    let (signed_left, signed_right) = (signed(ty, left), signed(ty, right));
    let amount = (right < ty.bits().into()).then_some(right);
    let result = match opcode {
        Add => left.wrapping_add(right),
        Subtract => left.wrapping_sub(right),
        Multiply => left.wrapping_mul(right),
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        ShiftLeft => left << amount?,
        ShiftRightLogical => left >> amount?,
        ShiftRightArithmetic => (signed_left >> amount?) as u128,
        UnsignedDivide => left.checked_div(right)?,
        UnsignedRemainder => left.checked_rem(right)?,
        SignedDivide => signed_left.checked_div(signed_right)? as u128,
        SignedRemainder => signed_left.checked_rem(signed_right)? as u128,
        UnsignedMin => left.min(right),
        UnsignedMax => left.max(right),
        SignedMin => signed_left.min(signed_right) as u128,
        SignedMax => signed_left.max(signed_right) as u128,
        UnsignedAddSaturating => left.saturating_add(right).min(mask(ty)),
        UnsignedSubtractSaturating => left.saturating_sub(right),
        _ => return None,
    };
    Some(result & mask(ty))
}

/// The plain operation of one that reports overflow, and whether it is signed.
pub fn plain_operation(opcode: Opcode) -> Option<(Opcode, bool)> {
    use Opcode::*;
    Some(match opcode {
        UnsignedAddOverflow | SignedAddOverflow => (Add, opcode == SignedAddOverflow),
        UnsignedSubtractOverflow | SignedSubtractOverflow => (Subtract, opcode == SignedSubtractOverflow),
        UnsignedMultiplyOverflow | SignedMultiplyOverflow => (Multiply, opcode == SignedMultiplyOverflow),
        _ => return None,
    })
}

/// The value of a pure instruction, given those of its operands.
pub fn evaluate(function: &Function, instruction: &Instruction, known: impl Fn(Value) -> Option<u128>) -> Option<u128> {
    use Opcode::*;
    let ty = instruction.ty;
    let operands = Some(function.operands_of(instruction)).filter(|_| is_number(ty) && !instruction.has_effect())?;
    let from = Some(function[*operands.first()?].ty).filter(|&from| is_number(from))?;
    let (first, unused) = (known(operands[0])?, 128 - from.bits());
    let result = match (instruction.opcode, operands) {
        (Truncate | ZeroExtend | Bitcast | Copy, _) => first,
        (SignExtend, _) => signed(from, first) as u128,
        (Offset, _) => first.wrapping_add(instruction.offset() as u128),
        (Absolute, _) => signed(ty, first).unsigned_abs(),
        (CountOnes, _) => first.count_ones().into(),
        (CountLeadingZeros, _) => (first.leading_zeros() - unused).into(),
        (CountTrailingZeros, _) => first.trailing_zeros().min(ty.bits()).into(),
        (SwapBytes, _) => first.swap_bytes() >> unused,
        (ReverseBits, _) => first.reverse_bits() >> unused,
        (IsConstant, _) => 1,
        (Compare, &[_, right]) => holds(instruction.predicate(), from, first, known(right)?).into(),
        (UnsignedThreeWay, &[_, right]) => first.cmp(&known(right)?) as i128 as u128,
        (SignedThreeWay, &[_, right]) => signed(from, first).cmp(&signed(from, known(right)?)) as i128 as u128,
        (Select, &[_, if_true, if_false]) => known(if first != 0 { if_true } else { if_false })?,
        (FunnelShiftLeft | FunnelShiftRight, &[_, low, amount]) => {
            let (low, amount) = (known(low)?, (known(amount)? % u128::from(ty.bits())) as u32);
            let up = if instruction.opcode == FunnelShiftLeft { amount } else { ty.bits() - amount };
            first.unbounded_shl(up) | low.unbounded_shr(ty.bits() - up)
        }
        (opcode, &[_, right]) => binary(opcode, ty, first, known(right)?)?,
        _ => return None,
    };
    Some(result & mask(ty))
}

/// Which of its block's edges a `Branch` or a `Switch` takes for `tested`.
pub fn edge_taken(function: &Function, terminator: Value, tested: u128) -> usize {
    if function[terminator].opcode == Opcode::Branch {
        return usize::from(tested == 0);
    }
    let case =
        function.cases(terminator).iter().find(|case| number(function, function.resolved(case.value)) == Some(tested));
    case.map_or(0, |case| case.edge as usize)
}
