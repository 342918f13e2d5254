//! Constant folding, and the identities that undo a front end's promotions and address arithmetic.
//!
//! No rule adds an instruction. An operation that would trap or give poison is left as it is.

use super::survey::interchangeable;
use crate::ir::{Flags, Function, Instruction, Opcode, Predicate, Type, Value};

pub enum Folded {
    Value(Value),
    /// A constant, or an instruction to put in the same place.
    Instruction(Instruction),
}

pub fn fold(function: &mut Function, instruction: Instruction) -> Option<Folded> {
    use Opcode::*;
    let (ty, [first, second, third]) = (instruction.ty, instruction.fields);
    match instruction.opcode {
        Select if second == third => Some(Folded::Value(second)),
        Select => function.constant(first).map(|bits| Folded::Value(if bits != 0 { second } else { third })),
        ExtractMember => extracted(function, instruction),
        Bitcast => reinterpreted(function, ty, first),
        SignedToFloat if ty == Type::DOUBLE => constant(ty, (function.signed_constant(first)? as f64).to_bits()),
        SignedToFloat if ty == Type::FLOAT => constant(ty, (function.signed_constant(first)? as f32).to_bits().into()),
        _ if !is_small(ty) => None,
        Offset => offset(function, first, instruction.offset()),
        Index => {
            let distance = function.signed_constant(second)? << instruction.shift();
            let plain = Instruction::new(Offset, ty, &[first]);
            Some(Folded::Instruction(plain.with_offset(distance.wrapping_add(instruction.displacement().into()))))
        }
        Truncate | ZeroExtend | SignExtend => resized(function, instruction),
        Compare if is_small(function[first].ty) => compared(function, instruction.predicate(), first, second),
        Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
        | UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder => arithmetic(function, instruction),
        _ => None,
    }
}

fn is_small(ty: Type) -> bool {
    ty.is_integer_like() && ty.bits() <= 64
}

fn constant(ty: Type, bits: u64) -> Option<Folded> {
    Some(Folded::Instruction(Instruction::constant(ty, bits)))
}

/// An undefined value may be taken for zero.
fn known_bits(function: &Function, value: Value) -> Option<u64> {
    if function[value].opcode == Opcode::Undefined { Some(0) } else { function.constant(value) }
}

fn extracted(function: &Function, extract: Instruction) -> Option<Folded> {
    let insert = &function[extract.fields[0]];
    match insert.opcode {
        Opcode::InsertMember if insert.immediate(2) == extract.immediate(1) => Some(Folded::Value(insert.fields[1])),
        Opcode::InsertMember => Some(Folded::Instruction(extract.with_immediate(0, insert.fields[0].0))),
        _ => None,
    }
}

fn reinterpreted(function: &Function, ty: Type, value: Value) -> Option<Folded> {
    let source = &function[value];
    match source.opcode {
        _ if interchangeable(source.ty, ty) => Some(Folded::Value(value)),
        Opcode::Bitcast if interchangeable(function[source.fields[0]].ty, ty) => Some(Folded::Value(source.fields[0])),
        Opcode::Constant if !ty.is_vector() => constant(ty, source.bits()),
        _ => None,
    }
}

fn offset(function: &Function, pointer: Value, distance: i64) -> Option<Folded> {
    let base = function[pointer];
    match base.opcode {
        _ if distance == 0 => Some(Folded::Value(pointer)),
        Opcode::Offset | Opcode::Symbol | Opcode::SlotAddress | Opcode::Constant => {
            Some(Folded::Instruction(base.with_offset(base.offset().wrapping_add(distance))))
        }
        _ => None,
    }
}

fn resized(function: &Function, cast: Instruction) -> Option<Folded> {
    use Opcode::*;
    let (ty, inner) = (cast.ty, function[cast.fields[0]]);
    if let Some(bits) = known_bits(function, cast.fields[0]) {
        return constant(ty, if cast.opcode == SignExtend { inner.ty.sign_extend(bits) as u64 } else { bits });
    }
    let opcode = match (cast.opcode, inner.opcode) {
        (Truncate, Truncate) | (ZeroExtend | SignExtend, ZeroExtend) | (SignExtend, SignExtend) => inner.opcode,
        (Truncate, ZeroExtend | SignExtend) => match function[inner.fields[0]].ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => inner.opcode,
            std::cmp::Ordering::Equal => return Some(Folded::Value(inner.fields[0])),
            std::cmp::Ordering::Greater => Truncate,
        },
        _ => return None,
    };
    Some(Folded::Instruction(Instruction::new(opcode, ty, &[inner.fields[0]])))
}

fn comparison(predicate: Predicate, left: Value, right: Value) -> Option<Folded> {
    Some(Folded::Instruction(Instruction::new(Opcode::Compare, Type::I1, &[left, right]).with_detail(predicate as u8)))
}

fn holds(predicate: Predicate, ty: Type, left: u64, right: u64) -> bool {
    use Predicate::*;
    let order = if predicate.is_signed() { ty.sign_extend(left).cmp(&ty.sign_extend(right)) } else { left.cmp(&right) };
    match predicate {
        Equal => order.is_eq(),
        NotEqual => order.is_ne(),
        SignedLess | UnsignedLess => order.is_lt(),
        SignedLessEqual | UnsignedLessEqual => order.is_le(),
        SignedGreater | UnsignedGreater => order.is_gt(),
        SignedGreaterEqual | UnsignedGreaterEqual => order.is_ge(),
    }
}

fn unsigned(predicate: Predicate) -> Predicate {
    const TO_UNSIGNED: u8 = Predicate::UnsignedLess as u8 - Predicate::SignedLess as u8;
    if predicate.is_signed() { Predicate::from_byte(predicate as u8 + TO_UNSIGNED) } else { predicate }
}

fn compared(function: &mut Function, predicate: Predicate, left: Value, right: Value) -> Option<Folded> {
    let (extension, other) = (function[left], function[right]);
    let ty = extension.ty;
    match (function.constant(left), function.constant(right)) {
        (Some(left), Some(right)) => return constant(Type::I1, holds(predicate, ty, left, right).into()),
        (Some(_), None) => return comparison(predicate.swapped(), right, left),
        _ if !matches!(extension.opcode, Opcode::ZeroExtend | Opcode::SignExtend) => return None,
        _ => {}
    }
    let narrow = extension.fields[0];
    let narrow_type = function[narrow].ty;
    let extend = |bits: u64| match extension.opcode {
        Opcode::SignExtend => narrow_type.sign_extend(bits) as u64 & ty.mask(),
        _ => bits & narrow_type.mask(),
    };
    if narrow_type == Type::I1 {
        let bits = function.constant(right)?;
        return match [0, 1].map(|truth| holds(predicate, ty, extend(truth), bits)) {
            [false, true] => Some(Folded::Value(narrow)),
            [true, false] => with_constant(function, Opcode::Xor, narrow, 1),
            [always, _] => constant(Type::I1, always.into()),
        };
    }
    // Other narrow values would have to be extended for the comparison all the same.
    let is_ready = |value: Value| narrow_type == Type::I32 || function[value].opcode == Opcode::Load;
    let narrow_right = match other.opcode {
        _ if !is_ready(narrow) => return None,
        Opcode::Constant if extend(other.bits()) == other.bits() => {
            function.create(Instruction::constant(narrow_type, other.bits()))
        }
        opcode
            if opcode == extension.opcode
                && function[other.fields[0]].ty == narrow_type
                && is_ready(other.fields[0]) =>
        {
            other.fields[0]
        }
        _ => return None,
    };
    comparison(
        if extension.opcode == Opcode::ZeroExtend { unsigned(predicate) } else { predicate },
        narrow,
        narrow_right,
    )
}

fn with_constant(function: &mut Function, opcode: Opcode, left: Value, bits: u64) -> Option<Folded> {
    let ty = Type::integer(function[left].ty.bits());
    let right = function.create(Instruction::constant(ty, bits));
    Some(Folded::Instruction(Instruction::new(opcode, ty, &[left, right])))
}

fn evaluate(opcode: Opcode, ty: Type, left: u64, right: u64) -> Option<u64> {
    let (signed_left, signed_right) = (ty.sign_extend(left), ty.sign_extend(right));
    let amount = (right < ty.bits().into()).then_some(right);
    Some(match opcode {
        Opcode::Add => left.wrapping_add(right),
        Opcode::Subtract => left.wrapping_sub(right),
        Opcode::Multiply => left.wrapping_mul(right),
        Opcode::And => left & right,
        Opcode::Or => left | right,
        Opcode::Xor => left ^ right,
        Opcode::ShiftLeft => left << amount?,
        Opcode::ShiftRightLogical => left >> amount?,
        Opcode::ShiftRightArithmetic => (signed_left >> amount?) as u64,
        Opcode::UnsignedDivide => left.checked_div(right)?,
        Opcode::UnsignedRemainder => left.checked_rem(right)?,
        Opcode::SignedDivide => signed_left.checked_div(signed_right)? as u64,
        Opcode::SignedRemainder => signed_left.checked_rem(signed_right)? as u64,
        _ => return None,
    })
}

fn arithmetic(function: &mut Function, instruction: Instruction) -> Option<Folded> {
    use Opcode::*;
    let Instruction { opcode, ty, fields: [left, right, _], .. } = instruction;
    let bits = match (known_bits(function, left), known_bits(function, right)) {
        (Some(left), Some(right)) => return constant(ty, evaluate(opcode, ty, left, right)?),
        (Some(_), None) if opcode.is_commutative() => {
            return Some(Folded::Instruction(instruction.with_immediate(0, right.0).with_immediate(1, left.0)));
        }
        (_, None) if left == right && matches!(opcode, Subtract | Xor) => return constant(ty, 0),
        (_, right) => right?,
    };
    let inner = function[left];
    match (opcode, bits) {
        (Add | Subtract | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic, 0) => {
            Some(Folded::Value(left))
        }
        (Multiply | UnsignedDivide | SignedDivide, 1) => Some(Folded::Value(left)),
        (Multiply | And, 0) => constant(ty, 0),
        (And, _) if !bits & possible_bits(function, &inner) == 0 => Some(Folded::Value(left)),
        (Xor, 1) if inner.opcode == Compare => {
            comparison(inner.predicate().inverse(), inner.fields[0], inner.fields[1])
        }
        (Xor, 1) if inner.opcode == FloatCompare && !inner.flags.contains(Flags::VOLATILE) => {
            Some(Folded::Instruction(inner.with_detail(inner.float_predicate().inverse() as u8)))
        }
        (Subtract, _) => with_constant(function, Add, left, bits.wrapping_neg()),
        (Multiply, _) if bits.is_power_of_two() => with_constant(function, ShiftLeft, left, bits.ilog2().into()),
        (ShiftRightArithmetic, _) if ty.sign_extend(possible_bits(function, &inner)) >= 0 => {
            with_constant(function, ShiftRightLogical, left, bits)
        }
        (Add | Multiply | And | Or | Xor, _) if inner.opcode == opcode => {
            let combined = evaluate(opcode, ty, function.constant(inner.fields[1])?, bits)?;
            with_constant(function, opcode, inner.fields[0], combined)
        }
        _ => None,
    }
}

/// The bits that may be set in an instruction's value.
fn possible_bits(function: &Function, instruction: &Instruction) -> u64 {
    let all = instruction.ty.mask();
    let right = || function.constant(instruction.fields[1]);
    match instruction.opcode {
        Opcode::ZeroExtend => function[instruction.fields[0]].ty.mask(),
        Opcode::And => right().unwrap_or(all),
        Opcode::ShiftRightLogical => right().map_or(all, |amount| all >> amount.min(63)),
        _ => all,
    }
}
