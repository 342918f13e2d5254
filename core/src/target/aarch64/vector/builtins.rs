//! The `llvm.aarch64.*` intrinsics behind `<arm_neon.h>` and Rust's `std::arch`, and those of ACLE that only compute.

use self::Lowering::*;
use super::structures::Spread::{self, *};
use super::{spelled, structures};
use crate::codegen::legalize::Extension::{self, Any, Sign, Zero};
use crate::codegen::legalize::{Legalizer, is_computable};
use crate::codegen::parts::integers;
use crate::ir::{Instruction, Opcode, Reduction, Type, Value};
use crate::target::aarch64::neon::{TBL, TBX};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
enum Lowering {
    /// The instruction of the same name, with this spelling; see `spelled`.
    Spelled(&'static str),
    /// The same, with another mnemonic.
    Renamed(&'static str, &'static str),
    Across(Reduction, Extension),
    SumLong(Extension),
    SumPairs,
    /// How many registers the table has, and whether the first operand gives the lanes that are out of range.
    Table(usize, bool),
    /// This instruction, whose second operand is one lane, named by a constant.
    ByLane(&'static str),
    /// How many vectors, and how they lie in memory.
    Load(usize, Spread),
    Store(usize, Spread),
}

const UNARY: &str = "r, 0";
const BINARY: &str = "r, 0, 1";
const ACCUMULATING: &str = "0, 1, 2";
const ON_BYTES: &str = "r:v0.16b, 0:v0.16b, 1:v0.16b, 2:v0.16b";
// Clang widens the integers beside a `half` to 32 bits, though the instructions that it means work on 16.
const TO_FIXED: &str = "r, 0, #1 | r:h0, 0, #1 | r:g, 0, #1";
const FROM_FIXED: &str = "r, 0, #1 | r, 0:h0, #1 | r, 0:g, #1";

/// By what follows `llvm.aarch64.`: a prefix, and then each of the names, less its type suffixes.
#[rustfmt::skip]
const BUILTINS: &[(&str, &str, Lowering)] = &[
    ("neon.", "shadd uhadd srhadd urhadd shsub uhsub sqadd uqadd sqsub uqsub sabd uabd", Spelled(BINARY)),
    ("neon.", "sshl ushl sqshl uqshl srshl urshl sqrshl uqrshl smax umax smin umin", Spelled(BINARY)),
    ("neon.", "addp smaxp umaxp sminp uminp pmul sqdmulh sqrdmulh smull umull pmull sqdmull", Spelled(BINARY)),
    ("neon.", "raddhn rsubhn fmax fmin fmaxnm fminnm fabd fmulx frecps frsqrts", Spelled(BINARY)),
    ("neon.", "faddp fmaxp fminp fmaxnmp fminnmp", Spelled(BINARY)),
    ("neon.", "facge facgt", Spelled("r, 0, 1 | r:h0, 0, 1")),
    ("neon.", "abs sqabs sqneg cls sqxtn uqxtn sqxtun urecpe ursqrte frecpe frsqrte frecpx", Spelled(UNARY)),
    ("neon.", "frintn frint32x frint32z frint64x frint64z fcvtxn bfcvt", Spelled(UNARY)),
    ("neon.", "saddlp uaddlp", Spelled("r, 0 | r:v0.1d, 0")),
    ("neon.", "fcvtns fcvtnu fcvtps fcvtpu fcvtms fcvtmu fcvtas fcvtau fcvtzs fcvtzu", Spelled("r:g, 0 | r, 0")),
    ("neon.", "rshrn sqshrn uqshrn sqrshrn uqrshrn sqshrun sqrshrun sqshlu", Spelled("r, 0, #1")),
    ("neon.", "suqadd usqadd bfcvtn2", Spelled("0, 1")),
    ("neon.", "sqrdmlah sqrdmlsh sdot udot usdot smmla ummla usmmla", Spelled(ACCUMULATING)),
    ("neon.", "bfdot bfmmla bfmlalb bfmlalt", Spelled(ACCUMULATING)),
    ("neon.", "fmlal fmlsl fmlal2 fmlsl2", Spelled("0, 1:v0.2h, 2:v0.2h | 0, 1:v0.4h, 2:v0.4h")),
    ("neon.", "bfcvtn", Spelled("r:v0.4h, 0")),
    ("neon.", "vsli", Renamed("sli", "0, 1, #2")),
    ("neon.", "vsri", Renamed("sri", "0, 1, #2")),
    ("neon.", "vcvtfp2fxs", Renamed("fcvtzs", TO_FIXED)),
    ("neon.", "vcvtfp2fxu", Renamed("fcvtzu", TO_FIXED)),
    ("neon.", "vcvtfxs2fp", Renamed("scvtf", FROM_FIXED)),
    ("neon.", "vcvtfxu2fp", Renamed("ucvtf", FROM_FIXED)),
    ("neon.", "vcvtfp2hf", Renamed("fcvtn", UNARY)),
    ("neon.", "vcvthf2fp", Renamed("fcvtl", UNARY)),
    ("neon.", "vcadd.rot90", Renamed("fcadd", "r, 0, 1, =90")),
    ("neon.", "vcadd.rot270", Renamed("fcadd", "r, 0, 1, =270")),
    ("neon.", "vcmla.rot0", Renamed("fcmla", "0, 1, 2, =0")),
    ("neon.", "vcmla.rot90", Renamed("fcmla", "0, 1, 2, =90")),
    ("neon.", "vcmla.rot180", Renamed("fcmla", "0, 1, 2, =180")),
    ("neon.", "vcmla.rot270", Renamed("fcmla", "0, 1, 2, =270")),
    ("neon.", "pmull64", Renamed("pmull", "r:v0.1q, 0:v0.1d, 1:v0.1d")),
    ("neon.", "sqdmulls.scalar", Renamed("sqdmull", BINARY)),
    ("neon.scalar.", "sqxtn uqxtn sqxtun", Spelled(UNARY)),
    ("sisd.", "fabd", Spelled(BINARY)),
    ("sisd.", "fcvtxn", Spelled(UNARY)),
    ("neon.", "sqdmulh.lane sqdmulh.laneq", ByLane("sqdmulh")),
    ("neon.", "sqrdmulh.lane sqrdmulh.laneq", ByLane("sqrdmulh")),

    ("neon.", "saddlv", SumLong(Sign)), ("neon.", "uaddlv", SumLong(Zero)), ("neon.", "faddv", SumPairs),
    ("neon.", "saddv", Across(Reduction::Add, Sign)), ("neon.", "uaddv", Across(Reduction::Add, Zero)),
    ("neon.", "smaxv", Across(Reduction::SignedMax, Sign)), ("neon.", "sminv", Across(Reduction::SignedMin, Sign)),
    ("neon.", "umaxv", Across(Reduction::UnsignedMax, Zero)), ("neon.", "uminv", Across(Reduction::UnsignedMin, Zero)),
    ("neon.", "fmaxv", Across(Reduction::FloatMaximum, Any)), ("neon.", "fminv", Across(Reduction::FloatMinimum, Any)),
    ("neon.", "fmaxnmv", Across(Reduction::FloatMax, Any)), ("neon.", "fminnmv", Across(Reduction::FloatMin, Any)),
    ("neon.", "tbl1", Table(1, false)), ("neon.", "tbx1", Table(1, true)), ("neon.", "tbl2", Table(2, false)),
    ("neon.", "tbx2", Table(2, true)), ("neon.", "tbl3", Table(3, false)), ("neon.", "tbx3", Table(3, true)),
    ("neon.", "tbl4", Table(4, false)), ("neon.", "tbx4", Table(4, true)), ("neon.", "ld1x2", Load(2, InTurn)),
    ("neon.", "ld1x3", Load(3, InTurn)), ("neon.", "ld1x4", Load(4, InTurn)), ("neon.", "st1x2", Store(2, InTurn)),
    ("neon.", "st1x3", Store(3, InTurn)), ("neon.", "st1x4", Store(4, InTurn)), ("neon.", "ld2", Load(2, Interleaved)),
    ("neon.", "ld3", Load(3, Interleaved)), ("neon.", "ld4", Load(4, Interleaved)),
    ("neon.", "st2", Store(2, Interleaved)), ("neon.", "st3", Store(3, Interleaved)),
    ("neon.", "st4", Store(4, Interleaved)), ("neon.", "ld2lane", Load(2, OneLane)),
    ("neon.", "ld3lane", Load(3, OneLane)), ("neon.", "ld4lane", Load(4, OneLane)),
    ("neon.", "st2lane", Store(2, OneLane)), ("neon.", "st3lane", Store(3, OneLane)),
    ("neon.", "st4lane", Store(4, OneLane)), ("neon.", "ld2r", Load(2, Repeated)),
    ("neon.", "ld3r", Load(3, Repeated)), ("neon.", "ld4r", Load(4, Repeated)),

    ("crypto.", "aese aesd sha1su1 sha256su0 sha512su0 sm4e", Spelled("0, 1")),
    ("crypto.", "aesmc aesimc sha1h", Spelled(UNARY)),
    ("crypto.", "sha1c sha1p sha1m", Spelled("0:q0, 1, 2")),
    ("crypto.", "sha256h sha256h2 sha512h sha512h2", Spelled("0:q0, 1:q0, 2")),
    ("crypto.", "sha1su0 sha256su1 sha512su1 sm3partw1 sm3partw2", Spelled(ACCUMULATING)),
    ("crypto.", "rax1 sm4ekey", Spelled(BINARY)),
    ("crypto.", "eor3s eor3u", Renamed("eor3", ON_BYTES)),
    ("crypto.", "bcaxs bcaxu", Renamed("bcax", ON_BYTES)),
    ("crypto.", "xar", Spelled("r, 0, 1, #2")),
    ("crypto.", "sm3ss1", Spelled("r, 0, 1, 2")),
    ("crypto.", "sm3tt1a sm3tt1b sm3tt2a sm3tt2b", Spelled("0, 1, 2:v0.s, [3]")),

    ("", "crc32b crc32h crc32w crc32x crc32cb crc32ch crc32cw crc32cx sdiv udiv", Spelled("r:g, 0:g, 1:g")),
    ("", "frint32x frint32z frint64x frint64z", Spelled(UNARY)),
    ("", "fjcvtzs", Spelled("r:g, 0")),
    ("", "cls", Spelled("r:g, 0:g")),
    ("", "cls64", Renamed("cls", "r:G, 0:g")),
];

/// Each builtin, and the place of each by its whole name.
struct Index {
    builtins: Vec<(&'static str, &'static str, Lowering)>,
    places: FxHashMap<String, usize>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let each =
        |&(prefix, names, lowering): &(_, &'static str, _)| names.split(' ').map(move |name| (prefix, name, lowering));
    let builtins: Vec<_> = BUILTINS.iter().flat_map(each).collect();
    let places = builtins.iter().map(|(prefix, name, _)| format!("aarch64.{prefix}{name}")).zip(0..).collect();
    Index { builtins, places }
});

pub(super) fn find(mut name: &str) -> Option<usize> {
    loop {
        if let Some(&place) = INDEX.places.get(name) {
            return Some(place);
        }
        // Unlike a word of the name, such as `lane` or `scalar`, a type suffix has a digit.
        name = name.rsplit_once('.').filter(|(_, last)| last.contains(|it: char| it.is_ascii_digit()))?.0;
    }
}

pub(super) fn name(index: usize) -> String {
    let (prefix, name, _) = INDEX.builtins[index];
    format!("aarch64.{prefix}{name}")
}

pub(super) fn lower(code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String> {
    let (_, name, lowering) = INDEX.builtins[index];
    expand(code, name, lowering, ty, operands).ok_or_else(|| self::name(index))
}

/// Whether it is a vector that fills half or all of a register.
fn is_register(ty: Type) -> bool {
    ty.is_vector() && is_computable(ty) && matches!(ty.total_bits(), 64 | 128)
}

fn expand(code: &mut Legalizer, name: &'static str, lowering: Lowering, ty: Type, operands: &[Value]) -> Option<Value> {
    let types: Vec<Type> = operands.iter().map(|&operand| code.type_of(operand)).collect();
    match (lowering, types.as_slice()) {
        (Spelled(spelling), _) => spelled::emit(code, name, spelling, ty, operands),
        (Renamed(mnemonic, spelling), _) => spelled::emit(code, mnemonic, spelling, ty, operands),
        (Across(..), _) if ty == Type::HALF => spelled::emit(code, name, UNARY, ty, operands),
        (Across(..) | SumLong(_) | SumPairs, &[from]) if is_register(from) && from.lanes() > 1 => {
            let fits = if from.is_float() { ty == from.lane() } else { matches!(ty, Type::I32 | Type::I64) };
            (fits && from.is_float() == name.starts_with('f')).then(|| across(code, lowering, ty, operands[0]))?
        }
        (Table(count, has_default), _) if types.len() == count + 1 + usize::from(has_default) => {
            let (default, tables) = types[..types.len() - 1].split_at(has_default.into());
            let fits = is_register(ty) && ty.lane() == Type::I8 && types.last() == Some(&ty);
            (fits && default.iter().all(|&it| it == ty) && tables.iter().all(|&it| it == Type::BYTES16))
                .then(|| look_up(code, ty, has_default, operands))
        }
        (ByLane(mnemonic), &[from, other, Type::I32]) if is_register(from) && is_register(other) => {
            // The instruction for a lane of sixteen bits reaches only half of the registers.
            let lane = code.function().constant(operands[2]).filter(|&lane| lane < other.lanes().into())?;
            let factor = code.shuffle(operands[1], operands[1], &vec![lane as u32; from.lanes() as usize]);
            spelled::emit(code, mnemonic, BINARY, ty, &[operands[0], factor])
        }
        (Load(count, spread), [.., Type::POINTER]) => structures::load(code, count, spread, ty, operands),
        (Store(count, spread), [.., Type::POINTER]) if ty == Type::VOID => {
            structures::store(code, count, spread, operands)
        }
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
        SumLong(_) if from.bits() == 64 => return None,
        SumLong(extension) => {
            let (mnemonics, spelling) =
                if from.lanes() == 2 { (["saddlp", "uaddlp"], "r:v0.1d, 0") } else { (["saddlv", "uaddlv"], UNARY) };
            let (mnemonic, long) = (mnemonics[usize::from(extension == Zero)], Type::integer(2 * from.bits()));
            (spelled::emit(code, mnemonic, spelling, long, &[vector])?, extension)
        }
        _ if from.lanes() == 4 => {
            let halved = spelled::emit(code, "faddp", BINARY, from, &[vector; 2])?;
            return spelled::emit(code, "faddp", "r, 0:v0.2s", ty, &[halved]);
        }
        _ => return spelled::emit(code, "faddp", UNARY, ty, &[vector]),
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
