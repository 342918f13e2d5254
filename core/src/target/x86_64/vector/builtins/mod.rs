//! The `llvm.x86.*` intrinsics behind `<immintrin.h>` and Rust's `std::arch`.

mod spelled;
mod table;
mod wide;

use iced_x86::Code;

use self::Lowering::*;
use super::arithmetic::{shift_by_scalar, shift_instructions};
use super::{avx, size_index};
use crate::codegen::legalize::{Extension, Legalizer, Values, WHOLE, register};
use crate::codegen::machine::NativeForm;
use crate::ir::FloatPredicate::{self, *};
use crate::ir::{Flags, Instruction, Opcode, Predicate, Type, Value};
use crate::target::x86_64::sse_word::SseWord;
use table::{B, BUILTINS, FLAGGED};

#[derive(Clone, Copy)]
enum Lowering {
    /// A further operand is the immediate, as it is for `Binary`.
    Unary(Code),
    Binary(Code),
    /// As `Binary`, for an instruction whose memory form means something else.
    InPlace(Code),
    /// Overwrites neither of its two operands.
    Apart(Code),
    /// Takes its third operand in `xmm0`.
    WithXmm0(Code),
    /// By one of AVX's 32 predicates, of which the instruction knows eight.
    Compare(Code),
    /// Changes the first lane of its only operand.
    OnItself(Code),
    Effect(Code),
    /// By a scalar, which need not be constant.
    Shift(Opcode),
    CompareFirst(FloatPredicate),
    /// By the sign of each lane of the third operand.
    Blend,
    /// Whether the first operand, or its inverse, has no bit in common with the second.
    Test {
        inverts: bool,
    },
    /// Picks lanes of the first operand by the second.
    Permute,
    /// The function of three bits whose truth table is the fourth operand.
    TruthTable,
    /// This operation, with a carry in and out.
    Carry(Opcode),
    Load,
    /// The upper halves of the registers are never used.
    Nothing,
}

/// In the order of their numbers; the next sixteen differ only in which NaNs raise an exception.
pub(super) const PREDICATES: [FloatPredicate; 16] = [
    OrderedEqual,
    OrderedLess,
    OrderedLessEqual,
    Unordered,
    UnorderedNotEqual,
    UnorderedGreaterEqual,
    UnorderedGreater,
    Ordered,
    UnorderedEqual,
    UnorderedLess,
    UnorderedLessEqual,
    False,
    OrderedNotEqual,
    OrderedGreaterEqual,
    OrderedGreater,
    True,
];

/// The wide builtins are numbered after those of one register, and the spelled ones come last.
const FIRST_SPELLED: usize = BUILTINS.len() + wide::BUILTINS.len();

pub(super) fn find(name: &str) -> Option<usize> {
    let name = name.strip_prefix("x86.")?;
    let names = BUILTINS.iter().map(|builtin| builtin.0).chain(wide::BUILTINS.iter().map(|builtin| builtin.0));
    names.into_iter().position(|known| known == name).or_else(|| Some(FIRST_SPELLED + spelled::find(name)?))
}

pub(super) fn name(index: usize) -> String {
    if let Some(index) = index.checked_sub(FIRST_SPELLED) {
        return format!("x86.{}", spelled::name(index));
    }
    let wide = index.checked_sub(BUILTINS.len());
    format!("x86.{}", wide.map_or_else(|| BUILTINS[index].0, |index| wide::BUILTINS[index].0))
}

pub(super) fn lower(code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String> {
    if let Some(own) = index.checked_sub(FIRST_SPELLED) {
        return spelled::lower(code, own, ty, operands).ok_or_else(|| name(index));
    }
    let (name, result) = match index.checked_sub(BUILTINS.len()).map(|index| wide::BUILTINS[index]) {
        Some((name, narrow)) => {
            let index = BUILTINS.iter().position(|builtin| builtin.0 == narrow).expect("each has a narrow twin");
            // Doing it by halves checks the types, and is dropped if one instruction does it all.
            let by_halves = wide::lower(code, index, ty, operands);
            (name, by_halves.map(|result| wide::across_halves(code, name, ty, operands).unwrap_or(result)))
        }
        None => (BUILTINS[index].0, lower_narrow(code, index, ty, operands)),
    };
    result.ok_or_else(|| format!("x86.{name}"))
}

fn lower_narrow(code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Option<Value> {
    let (_, signature, lowering) = BUILTINS[index];
    let gives_result = match signature[0] {
        FLAGGED => ty.is_aggregate() && code.leaves(ty).iter().map(|leaf| leaf.0).eq([Type::I8, signature[2]]),
        result => ty == result,
    };
    let takes_operands = operands.iter().map(|&value| code.type_of(value)).eq(signature[1..].iter().copied());
    (gives_result && takes_operands).then(|| expand(code, lowering, ty, operands))?
}

fn expand(code: &mut Legalizer, lowering: Lowering, ty: Type, operands: &[Value]) -> Option<Value> {
    let word = |instruction: Code, place: usize| match operands.get(place) {
        Some(&immediate) => Some(SseWord::from((instruction, code.function().constant(immediate)? as u8))),
        None => Some(instruction.into()),
    };
    Some(match lowering {
        Unary(instruction) => code.sse_unary(ty, word(instruction, 1)?, operands[0]),
        Binary(instruction) if ty.is_vector() => code.sse(ty, word(instruction, 2)?, operands[0], operands[1]),
        Binary(instruction) => code.sse_in_place(ty, instruction, operands),
        InPlace(instruction) => code.sse_in_place(ty, word(instruction, 2)?, &operands[..2]),
        Apart(instruction) => code.native(ty, NativeForm::empty(), SseWord::from(instruction).0, operands),
        WithXmm0(instruction) => code.sse_in_place(ty, instruction, operands),
        Compare(instruction) => compare(code, word(instruction, 2)?, operands[0], operands[1]),
        Permute if avx::has_avx2(code) => {
            let [source, places] = [operands[0], operands[1]].map(|operand| wide::whole_of(code, operand));
            let whole = code.avx(WHOLE, Code::VEX_Vpermd_ymm_ymm_ymmm256, &[places, source]);
            let parts = code.halves(whole, register(ty.lane()));
            code.assemble(ty, &parts)
        }
        Permute => {
            let places = code.binary_with(Opcode::And, operands[1], ty.lanes() - 1);
            let places = code.lanes(places);
            let pick = |place: Value| code.extract_lane(operands[0], place);
            let lanes: Values = places.into_iter().map(pick).collect();
            code.build_vector(ty, &lanes)
        }
        TruthTable => {
            let table = code.function().constant(operands[3])?;
            from_truth_table(code, table as u8, &operands[..3]).unwrap_or_else(|| code.number(ty, 0))
        }
        Carry(opcode) => {
            let is_set = code.compare_with(Predicate::NotEqual, operands[0], 0);
            let carry = code.resize(Extension::Zero, is_set, code.type_of(operands[1]));
            let [partial, first] = code.with_overflow(opcode, operands[1], operands[2]);
            let [result, second] = code.with_overflow(opcode, partial, carry);
            let either = code.binary(Opcode::Or, first, second);
            let either = code.resize(Extension::Zero, either, Type::I8);
            code.join(ty, &[either, result])
        }
        Load => code.emit(Instruction::new(Opcode::Load, ty, operands).with_alignment(1)),
        Nothing => Value::NONE,
        OnItself(instruction) => code.sse_in_place(ty, instruction, &[operands[0]; 2]),
        Effect(instruction) => {
            let effect = code.native(ty, NativeForm::empty(), SseWord::from(instruction).0, operands);
            code.cursor.function[effect].flags = Flags::VOLATILE;
            effect
        }
        Shift(opcode) => {
            shift_by_scalar(code, shift_instructions(opcode)[size_index(ty) - 1], operands[0], operands[1])
        }
        CompareFirst(predicate) => {
            let [left, right] = [0, 1].map(|index| code.lane(operands[index], 0));
            let holds = code.float_compare(predicate, left, right);
            code.resize(Extension::Zero, holds, ty)
        }
        Blend => {
            let signs = code.bits_of(operands[2]);
            let is_negative = code.compare_with(Predicate::SignedLess, signs, 0);
            code.select(is_negative, operands[1], operands[0])
        }
        Test { inverts } => {
            let left = if inverts { code.not(operands[0]) } else { operands[0] };
            let common = code.binary(Opcode::And, left, operands[1]);
            let bytes = code.bitcast(common, B);
            let are_zero = code.compare_with(Predicate::Equal, bytes, 0);
            let bits = code.bitcast(are_zero, Type::I16);
            let holds = code.compare_with(Predicate::Equal, bits, 0xffff);
            code.resize(Extension::Zero, holds, ty)
        }
    })
}

fn compare(code: &mut Legalizer, word: SseWord, left: Value, right: Value) -> Value {
    let (ty, number) = (code.type_of(left), word.immediate().unwrap_or(0) % 16);
    if avx::has_avx(code) {
        return code.sse(ty, word, left, right);
    }
    if number < 8 {
        return code.sse(ty, (word.code(), number), left, right);
    }
    let holds = code.float_compare(PREDICATES[usize::from(number)], left, right);
    let mask = code.resize(Extension::Sign, holds, Type::integer(ty.bits()).vector(ty.lanes()));
    let mask = code.bitcast(mask, ty);
    if matches!(word.code(), Code::Cmpps_xmm_xmmm128_imm8 | Code::Cmppd_xmm_xmmm128_imm8) {
        return mask;
    }
    let first = code.lane(mask, 0);
    code.with_register_lane(left, first, 0)
}

/// Writes the function as `f(0) ^ (x & (f(0) ^ f(1)))` in its first input `x`, which keeps the usual ones, such as a
/// three-way exclusive or, short. `None` is zero.
fn from_truth_table(code: &mut Legalizer, table: u8, inputs: &[Value]) -> Option<Value> {
    let (&input, others) = inputs.split_first()?;
    let rows = 1 << others.len();
    let all = (1 << rows) - 1;
    let (if_clear, change) = (table & all, (table ^ table >> rows) & all);
    let base =
        if if_clear == all { Some(code.ones(code.type_of(input))) } else { from_truth_table(code, if_clear, others) };
    let term = match change == all {
        true => Some(input),
        false => from_truth_table(code, change, others).map(|factor| code.binary(Opcode::And, input, factor)),
    };
    match (base, term) {
        (Some(base), Some(term)) => Some(code.binary(Opcode::Xor, base, term)),
        _ => base.or(term),
    }
}
