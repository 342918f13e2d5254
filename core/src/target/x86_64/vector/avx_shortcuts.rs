//! What AVX, AVX2, FMA and F16C do in fewer instructions than SSE.

use iced_x86::Code::*;

use super::avx::{has_avx, has_avx2};
use super::{UNPACK_LOW, has};
use crate::codegen::legalize::{Extension, Legalizer, Values, register};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::integers;
use crate::ir::{Instruction, Opcode, Type, Value};
use crate::target::Features;
use crate::target::x86_64::sse_word::SseWord;
use crate::target::x86_64::vex;

/// An operation on packed vectors of any length, in a function with AVX.
pub(super) fn shortcut(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    use Opcode::*;
    let (value, to) = (instruction.operand(), instruction.ty);
    let from = code.type_of(value);
    let words = from.with_lane(Type::I32);
    match (instruction.opcode, from.bits(), to.bits()) {
        (Multiply, _, 32 | 64) => multiply_extended(code, instruction),
        _ if !to.lanes().is_multiple_of(4) => None,
        (SignedToFloat, ..=32, 64) | (UnsignedToFloat, ..32, 64) => {
            let extended = code.resize(Extension::signed_if(instruction.opcode == SignedToFloat), value, words);
            let sources = code.parts(extended);
            let convert = |index: usize| code.spread_from(VEX_Vcvtdq2pd_ymm_xmmm128, &sources, 16 * index as u32);
            let wholes: Values = (0..sources.len()).map(convert).collect();
            let parts = code.split_wholes(&wholes, register(Type::DOUBLE));
            Some(code.assemble(to, &parts))
        }
        (FloatToSigned, 64, ..=32) | (FloatToUnsigned, 64, ..32) => {
            let converted = narrow_doubles(code, VEX_Vcvttpd2dq_xmm_ymmm256, value, words);
            Some(code.resize(Extension::Any, converted, to))
        }
        (FloatTruncate, 64, 32) => Some(narrow_doubles(code, VEX_Vcvtpd2ps_xmm_ymmm256, value, to)),
        _ => None,
    }
}

fn narrow_doubles(code: &mut Legalizer, instruction: iced_x86::Code, doubles: Value, to: Type) -> Value {
    let mut results = Values::new();
    for pair in code.parts(doubles).chunks(2) {
        let whole = code.whole(pair[0], pair[1]);
        results.push(code.avx(register(to.lane()), instruction, &[whole]));
    }
    code.assemble(to, &results)
}

/// A product of operands that were at most half as wide.
fn multiply_extended(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    let ([left, mut right], ty) = (instruction.pair(), instruction.ty);
    let (extension, narrow) = code.before_extensions(left, right)?;
    let multiply = match (ty.bits(), extension, code.type_of(narrow[0]).bits()) {
        (64, Extension::Sign, _) => Pmuldq_xmm_xmmm128,
        (64, ..) => Pmuludq_xmm_xmmm128,
        (_, Extension::Zero, 8) => Pmaddwd_xmm_xmmm128,
        // It adds the product of the upper words, so one of those must be zero.
        (_, Extension::Sign, bits) => {
            right = if bits == 16 {
                code.resize(Extension::Zero, narrow[1], ty)
            } else {
                code.binary_with(Opcode::And, right, u16::MAX)
            };
            Pmaddwd_xmm_xmmm128
        }
        _ => Pmulld_xmm_xmmm128,
    };
    let pairs = code.parts(left).into_iter().zip(code.parts(right));
    let products: Values =
        pairs.map(|(left, right)| code.sse_commutative(register(ty.lane()), multiply, left, right)).collect();
    Some(code.assemble(ty, &products))
}

/// `a * b + c` of one register of floats, rounded once.
pub(super) fn multiply_add(code: &mut Legalizer, instruction: &Instruction) -> Value {
    let ty = instruction.ty;
    let [left, right, addend] = instruction.triple().map(|operand| match code.native_definition(operand) {
        Some((word, &[original, mask]))
            if word == SseWord::from(Pxor_xmm_xmmm128).0
                && code.type_of(mask).bits() == ty.bits()
                && code.uniform_constant(mask) == Some(1 << (ty.bits() - 1)) =>
        {
            (original, true)
        }
        _ => (operand, false),
    });
    let plain = if ty.bits() == 32 { VEX_Vfmadd132ps_xmm_xmm_xmmm128 } else { VEX_Vfmadd132pd_xmm_xmm_xmmm128 };
    let word = SseWord::from(vex::with_signs(plain, left.1 != right.1, addend.1));
    code.native(ty, NativeForm::TIED, word.0, &[left.0, right.0, addend.0])
}

/// Each lane of one register by an amount of its own.
pub(super) fn shift_lanes(code: &mut Legalizer, opcode: Opcode, value: Value, amounts: Value) -> Option<Value> {
    let ty = code.type_of(value);
    let shift = match (opcode, ty.bits()) {
        (Opcode::ShiftLeft, 32) => VEX_Vpsllvd_xmm_xmm_xmmm128,
        (Opcode::ShiftLeft, 64) => VEX_Vpsllvq_xmm_xmm_xmmm128,
        (Opcode::ShiftRightLogical, 32) => VEX_Vpsrlvd_xmm_xmm_xmmm128,
        (Opcode::ShiftRightLogical, 64) => VEX_Vpsrlvq_xmm_xmm_xmmm128,
        (Opcode::ShiftRightArithmetic, 32) => VEX_Vpsravd_xmm_xmm_xmmm128,
        _ => return None,
    };
    has_avx2(code).then(|| code.avx(ty, shift, &[value, amounts]))
}

/// Between vectors of `half` and of `float`.
pub(super) fn convert_halves(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    const IN_CURRENT_MODE: u8 = 4;
    let (value, to) = (instruction.operand(), instruction.ty);
    (to.is_vector() && has_avx(code) && has(code, Features::F16C)).then_some(())?;
    let mut results = Values::new();
    match (instruction.opcode, code.type_of(value).lane(), to.lane()) {
        (Opcode::FloatExtend, Type::HALF, Type::FLOAT) => {
            let sources = code.parts(value);
            let convert = |index: usize| code.spread_from(VEX_Vcvtph2ps_ymm_xmmm128, &sources, 16 * index as u32);
            results = match to.lanes() {
                ..=4 => Values::from_slice(&[code.avx(register(Type::FLOAT), VEX_Vcvtph2ps_xmm_xmmm64, &sources)]),
                _ => (0..sources.len()).map(convert).collect(),
            };
            results = code.split_wholes(&results, register(Type::FLOAT));
            results.truncate(to.lanes().div_ceil(4) as usize);
        }
        (Opcode::FloatTruncate, Type::FLOAT, Type::HALF) => {
            for pair in code.parts(value).chunks(2) {
                let convert = (VEX_Vcvtps2ph_xmmm64_xmm_imm8, IN_CURRENT_MODE);
                let halves: Values = pair.iter().map(|&part| code.avx(integers(16), convert, &[part])).collect();
                results.push(code.sse(integers(16), UNPACK_LOW[3], halves[0], halves[halves.len() - 1]));
            }
        }
        _ => return None,
    }
    Some(code.assemble(to, &results))
}
