//! The `llvm.aarch64.*` intrinsics behind the common parts of `<arm_neon.h>`, and CRC-32.

use self::Lowering::*;
use super::structures;
use super::structures::Spread::{self, *};
use crate::codegen::legalize::Extension::{self, Any, Sign, Zero};
use crate::codegen::legalize::{Legalizer, Values, is_computable};
use crate::codegen::parts::{integers, parts_of_vector};
use crate::ir::{Instruction, Opcode, Reduction, Type, Value};
use crate::target::aarch64::neon::*;

#[derive(Clone, Copy)]
enum Lowering {
    /// Two operands and a result of one shape.
    Lanewise(NeonWord),
    Unary(NeonWord),
    /// Two operands, and result lanes twice as wide.
    Long(NeonWord),
    /// Each two lanes give one that is twice as wide.
    PairsLong(NeonWord),
    /// Result lanes half as wide: of one operand, of two, or of one and a constant.
    Narrow(NeonWord),
    NarrowHigh(NeonWord),
    NarrowShift(NeonWord),
    /// Shifts the second operand by a constant into the first.
    Insert(NeonWord),
    Across(Reduction, Extension),
    SumLong(Extension),
    SumPairs,
    /// How many registers the table has, and whether the first operand gives the lanes that are out of range.
    Table(usize, bool),
    /// The second operand is one lane, named by a constant.
    ByLane(NeonWord),
    /// How many vectors, and how they lie in memory.
    Load(usize, Spread),
    Store(usize, Spread),
    Polynomial,
    Checksum(NeonWord),
    Round(NeonWord),
}

/// By the name after `llvm.aarch64.neon.`, `llvm.aarch64.crypto.` or `llvm.aarch64.`, less its type suffixes.
#[rustfmt::skip]
const BUILTINS: &[(&str, Lowering)] = &[
    ("shadd", Lanewise(SHADD)), ("uhadd", Lanewise(UHADD)), ("srhadd", Lanewise(SRHADD)),
    ("urhadd", Lanewise(URHADD)), ("shsub", Lanewise(SHSUB)), ("uhsub", Lanewise(UHSUB)), ("sqadd", Lanewise(SQADD)),
    ("uqadd", Lanewise(UQADD)), ("sqsub", Lanewise(SQSUB)), ("uqsub", Lanewise(UQSUB)), ("sshl", Lanewise(SSHL)),
    ("ushl", Lanewise(USHL)), ("sqshl", Lanewise(SQSHL)), ("uqshl", Lanewise(UQSHL)), ("srshl", Lanewise(SRSHL)),
    ("urshl", Lanewise(URSHL)), ("sqrshl", Lanewise(SQRSHL)), ("uqrshl", Lanewise(UQRSHL)), ("smax", Lanewise(SMAX)),
    ("umax", Lanewise(UMAX)), ("smin", Lanewise(SMIN)), ("umin", Lanewise(UMIN)), ("sabd", Lanewise(SABD)),
    ("uabd", Lanewise(UABD)), ("pmul", Lanewise(PMUL)), ("sqdmulh", Lanewise(SQDMULH)),
    ("sqrdmulh", Lanewise(SQRDMULH)), ("addp", Lanewise(ADDP)), ("smaxp", Lanewise(SMAXP)),
    ("umaxp", Lanewise(UMAXP)), ("sminp", Lanewise(SMINP)), ("uminp", Lanewise(UMINP)), ("fmax", Lanewise(FMAX)),
    ("fmin", Lanewise(FMIN)), ("fmaxnm", Lanewise(FMAXNM)), ("fminnm", Lanewise(FMINNM)), ("fabd", Lanewise(FABD)),
    ("fmulx", Lanewise(FMULX)), ("facge", Lanewise(FACGE)), ("facgt", Lanewise(FACGT)), ("frecps", Lanewise(FRECPS)),
    ("frsqrts", Lanewise(FRSQRTS)), ("faddp", Lanewise(FADDP)), ("fmaxp", Lanewise(FMAXP)),
    ("fminp", Lanewise(FMINP)), ("fmaxnmp", Lanewise(FMAXNMP)), ("fminnmp", Lanewise(FMINNMP)), ("abs", Unary(ABS)),
    ("sqabs", Unary(SQABS)), ("sqneg", Unary(SQNEG)), ("cls", Unary(CLS)), ("frecpe", Unary(FRECPE)),
    ("frsqrte", Unary(FRSQRTE)), ("fcvtns", Unary(FCVTNS)), ("fcvtnu", Unary(FCVTNU)), ("fcvtps", Unary(FCVTPS)),
    ("fcvtpu", Unary(FCVTPU)), ("fcvtms", Unary(FCVTMS)), ("fcvtmu", Unary(FCVTMU)), ("fcvtas", Unary(FCVTAS)),
    ("fcvtau", Unary(FCVTAU)), ("fcvtzs", Unary(FCVTZS)), ("fcvtzu", Unary(FCVTZU)), ("smull", Long(SMULL)),
    ("umull", Long(UMULL)), ("pmull", Long(PMULL)), ("sqdmull", Long(SQDMULL)), ("saddlp", PairsLong(SADDLP)),
    ("uaddlp", PairsLong(UADDLP)), ("sqxtn", Narrow(SQXTN)), ("uqxtn", Narrow(UQXTN)), ("sqxtun", Narrow(SQXTUN)),
    ("raddhn", NarrowHigh(RADDHN)), ("rsubhn", NarrowHigh(RSUBHN)), ("rshrn", NarrowShift(RSHRN)),
    ("sqshrn", NarrowShift(SQSHRN)), ("uqshrn", NarrowShift(UQSHRN)), ("sqrshrn", NarrowShift(SQRSHRN)),
    ("uqrshrn", NarrowShift(UQRSHRN)), ("sqshrun", NarrowShift(SQSHRUN)), ("sqrshrun", NarrowShift(SQRSHRUN)),
    ("vsli", Insert(SLI)), ("vsri", Insert(SRI)), ("saddlv", SumLong(Sign)), ("uaddlv", SumLong(Zero)),
    ("faddv", SumPairs), ("pmull64", Polynomial), ("saddv", Across(Reduction::Add, Sign)),
    ("uaddv", Across(Reduction::Add, Zero)), ("smaxv", Across(Reduction::SignedMax, Sign)),
    ("sminv", Across(Reduction::SignedMin, Sign)), ("umaxv", Across(Reduction::UnsignedMax, Zero)),
    ("uminv", Across(Reduction::UnsignedMin, Zero)), ("fmaxv", Across(Reduction::FloatMaximum, Any)),
    ("fminv", Across(Reduction::FloatMinimum, Any)), ("fmaxnmv", Across(Reduction::FloatMax, Any)),
    ("fminnmv", Across(Reduction::FloatMin, Any)), ("tbl1", Table(1, false)), ("tbx1", Table(1, true)),
    ("tbl2", Table(2, false)), ("tbx2", Table(2, true)), ("tbl3", Table(3, false)), ("tbx3", Table(3, true)),
    ("tbl4", Table(4, false)), ("tbx4", Table(4, true)),
    ("ld1x2", Load(2, InTurn)), ("ld1x3", Load(3, InTurn)), ("ld1x4", Load(4, InTurn)),
    ("st1x2", Store(2, InTurn)), ("st1x3", Store(3, InTurn)), ("st1x4", Store(4, InTurn)),
    ("ld2", Load(2, Interleaved)), ("ld3", Load(3, Interleaved)), ("ld4", Load(4, Interleaved)),
    ("st2", Store(2, Interleaved)), ("st3", Store(3, Interleaved)), ("st4", Store(4, Interleaved)),
    ("ld2lane", Load(2, OneLane)), ("ld3lane", Load(3, OneLane)), ("ld4lane", Load(4, OneLane)),
    ("st2lane", Store(2, OneLane)), ("st3lane", Store(3, OneLane)), ("st4lane", Store(4, OneLane)),
    ("ld2r", Load(2, Repeated)), ("ld3r", Load(3, Repeated)), ("ld4r", Load(4, Repeated)),
    ("sqdmulh.lane", ByLane(SQDMULH)), ("sqdmulh.laneq", ByLane(SQDMULH)), ("sqrdmulh.lane", ByLane(SQRDMULH)),
    ("sqrdmulh.laneq", ByLane(SQRDMULH)), ("crc32b", Checksum(CRC32B)), ("crc32h", Checksum(CRC32H)),
    ("crc32w", Checksum(CRC32W)), ("crc32x", Checksum(CRC32X)), ("crc32cb", Checksum(CRC32CB)),
    ("crc32ch", Checksum(CRC32CH)), ("crc32cw", Checksum(CRC32CW)), ("crc32cx", Checksum(CRC32CX)),
    ("aese", Round(AESE)), ("aesd", Round(AESD)), ("aesmc", Unary(AESMC)), ("aesimc", Unary(AESIMC)),
];

fn group(lowering: Lowering) -> &'static str {
    match lowering {
        Checksum(_) => "aarch64.",
        Round(_) | Unary(AESMC | AESIMC) => "aarch64.crypto.",
        _ => "aarch64.neon.",
    }
}

pub(super) fn find(name: &str) -> Option<usize> {
    // Unlike a word of the name, such as `lane` or `scalar`, a type suffix has a digit.
    let is_suffix = |part: &str| part.is_empty() || part.contains(|letter: char| letter.is_ascii_digit());
    let is_it = |&(own, lowering): &(&str, Lowering)| {
        let rest = name.strip_prefix(group(lowering)).and_then(|rest| rest.strip_prefix(own));
        rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('.')) && rest.split('.').all(is_suffix))
    };
    BUILTINS.iter().position(is_it)
}

pub(super) fn name(index: usize) -> String {
    let (name, lowering) = BUILTINS[index];
    format!("{}{name}", group(lowering))
}

pub(super) fn lower(code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String> {
    let (name, lowering) = BUILTINS[index];
    let first = operands.first().map_or(Type::VOID, |&first| code.type_of(first));
    let suits = matches!(lowering, Load(..) | Store(..))
        || first.is_float() == name.starts_with('f') && takes_lanes(lowering, first.bits());
    suits.then(|| expand(code, lowering, ty, operands)).flatten().ok_or_else(|| self::name(index))
}

/// A vector that is half or all of a register. A scalar counts as a vector of one lane.
fn shape(ty: Type) -> Option<Type> {
    let vector = if ty.is_vector() || ty.is_aggregate() { ty } else { ty.vector(1) };
    (is_computable(vector) && (matches!(vector.total_bits(), 64 | 128) || vector.lanes() == 1)).then_some(vector)
}

/// Not every instruction takes integer lanes of every size.
fn takes_lanes(lowering: Lowering, bits: u32) -> bool {
    match lowering {
        Lanewise(PMUL) | Long(PMULL) | Unary(AESMC | AESIMC) => bits == 8,
        Lanewise(SQDMULH | SQRDMULH) | ByLane(_) | Long(SQDMULL) => matches!(bits, 16 | 32),
        Lanewise(SHADD | UHADD | SRHADD | URHADD | SHSUB | UHSUB | SABD | UABD) | Unary(CLS) => bits < 64,
        Lanewise(SMAX | UMAX | SMIN | UMIN | SMAXP | UMAXP | SMINP | UMINP) => bits < 64,
        _ => true,
    }
}

/// One instruction on operands that are each at most a register.
fn apply(code: &mut Legalizer, word: NeonWord, is_in_place: bool, ty: Type, operands: &[Value]) -> Option<Value> {
    let register = parts_of_vector(shape(ty)?).0;
    let mut registers = Values::new();
    for &operand in operands {
        let is_scalar = shape(code.type_of(operand))? != code.type_of(operand);
        registers.push(if is_scalar { code.register_from(operand) } else { code.parts(operand)[0] });
    }
    let emit = if is_in_place { Legalizer::neon_in_place } else { Legalizer::neon };
    let result = emit(code, register, word, &registers);
    Some(if ty.is_vector() { code.assemble(ty, &[result]) } else { code.register_lane(result, ty, 0) })
}

fn expand(code: &mut Legalizer, lowering: Lowering, ty: Type, operands: &[Value]) -> Option<Value> {
    let types: Vec<Type> = operands.iter().map(|&operand| code.type_of(operand)).collect();
    let sized = |word: NeonWord, from: Type| Some(word.on(shape(from)?).full_if(from.bits() == 64));
    let is_like = |from: Type, bits: u32| shape(ty).is_some() && (ty.lanes(), ty.bits()) == (from.lanes(), bits);
    let narrows = |from: Type| is_like(from, from.bits() / 2);
    let amount = |most: u32| {
        code.function().constant(*operands.last()?).filter(|&amount| amount <= most.into()).map(|amount| amount as u32)
    };
    match (lowering, types.as_slice()) {
        (Lanewise(word), &[from, other]) if from == other && is_like(from, from.bits()) => {
            apply(code, sized(word, from)?, false, ty, operands)
        }
        (Unary(word), &[from]) if is_like(from, from.bits()) => apply(code, sized(word, from)?, false, ty, operands),
        (Long(word), &[from, other]) if from == other && is_like(from, 2 * from.bits()) => {
            apply(code, word.lanes(shape(from)?), false, ty, operands)
        }
        (PairsLong(word), &[from])
            if shape(ty).is_some() && ty == Type::integer(2 * from.bits()).vector(from.lanes() / 2) =>
        {
            apply(code, word.on(shape(from)?), false, ty, operands)
        }
        (Narrow(word), &[from]) if narrows(from) => apply(code, word.lanes(ty), false, ty, operands),
        (NarrowHigh(word), &[from, other]) if from == other && narrows(from) => {
            apply(code, word.lanes(ty), false, ty, operands)
        }
        (NarrowShift(word), &[from, Type::I32]) if narrows(from) => {
            let amount = amount(ty.bits()).filter(|&amount| amount != 0)?;
            apply(code, word.right_by(ty.bits(), amount), false, ty, &operands[..1])
        }
        (Insert(word), &[from, other, Type::I32]) if from == other && is_like(from, from.bits()) => {
            let word = match word {
                SLI => word.left_by(ty.bits(), amount(ty.bits() - 1)?),
                _ => word.right_by(ty.bits(), amount(ty.bits()).filter(|&amount| amount != 0)?),
            };
            apply(code, word.full(), true, ty, &operands[..2])
        }
        (Across(..) | SumLong(_) | SumPairs, &[from]) if shape(from) == Some(from) && from.lanes() > 1 => {
            let fits = if from.is_float() { ty == from.lane() } else { matches!(ty, Type::I32 | Type::I64) };
            fits.then(|| across(code, lowering, ty, operands[0]))?
        }
        (Table(count, has_default), _) if types.len() == count + 1 + usize::from(has_default) => {
            let (default, tables) = types[..types.len() - 1].split_at(has_default.into());
            let fits = shape(ty) == Some(ty) && ty.lane() == Type::I8 && types.last() == Some(&ty);
            (fits && default.iter().all(|&it| it == ty) && tables.iter().all(|&it| it == Type::BYTES16))
                .then(|| look_up(code, ty, has_default, operands))
        }
        (ByLane(word), &[from, other, Type::I32]) if shape(other) == Some(other) && other.lane() == from.lane() => {
            let mask = vec![amount(other.lanes() - 1)?; shape(from)?.lanes() as usize];
            let factor = code.shuffle(operands[1], operands[1], &mask);
            expand(code, Lanewise(word), ty, &[operands[0], factor])
        }
        (Load(count, spread), [.., Type::POINTER]) => structures::load(code, count, spread, ty, operands),
        (Store(count, spread), [.., Type::POINTER]) if ty == Type::VOID => {
            structures::store(code, count, spread, operands)
        }
        (Polynomial, &[Type::I64, Type::I64]) if ty == Type::BYTES16 => {
            apply(code, PMULL.lanes(Type::I64), false, ty, operands)
        }
        (Checksum(word), &[Type::I32, data]) if ty == Type::I32 && data == Type::integer(32 << (word.0 >> 31)) => {
            Some(code.neon(ty, word, operands))
        }
        (Round(word), &[Type::BYTES16, Type::BYTES16]) if ty == Type::BYTES16 => apply(code, word, true, ty, operands),
        _ => None,
    }
}

fn across(code: &mut Legalizer, lowering: Lowering, ty: Type, vector: Value) -> Option<Value> {
    let from = code.type_of(vector);
    let (total, extension) = match lowering {
        Across(reduction, extension) => (
            code.emit(Instruction::new(Opcode::Reduce, from.lane(), &[vector]).with_detail(reduction as u8)),
            extension,
        ),
        SumLong(extension) => {
            let words = if from.lanes() == 2 { [SADDLP, UADDLP] } else { [SADDLV, UADDLV] };
            let word = words[usize::from(extension == Zero)].on(from);
            (apply(code, word, false, Type::integer(2 * from.bits()), &[vector])?, extension)
        }
        _ => {
            let halved =
                if from.lanes() == 4 { apply(code, FADDP.on(from), false, from, &[vector; 2])? } else { vector };
            (apply(code, FADDP.on(from), false, ty, &[halved; 2])?, Any)
        }
    };
    Some(code.resize(extension, total, ty))
}

/// One register of the table at a time, since the longer forms need consecutive registers.
fn look_up(code: &mut Legalizer, ty: Type, has_default: bool, operands: &[Value]) -> Value {
    let registers = code.all_parts(operands);
    let mut result = has_default.then_some(registers[0]);
    let mut indices = registers[registers.len() - 1];
    for (number, &table) in registers[has_default.into()..registers.len() - 1].iter().enumerate() {
        if number > 0 {
            indices = code.binary_with(Opcode::Subtract, indices, 16u8);
        }
        result = Some(match result {
            Some(earlier) => code.neon_in_place(integers(8), TBX.full(), &[earlier, table, indices]),
            None => code.neon(integers(8), TBL.full(), &[table, indices]),
        });
    }
    code.assemble(ty, result.as_slice())
}
