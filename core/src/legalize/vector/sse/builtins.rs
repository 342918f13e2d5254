//! The `llvm.x86.*` intrinsics behind `<xmmintrin.h>`, `<emmintrin.h>` and the common parts of their successors.

use iced_x86::Code::{self, *};

use self::Lowering::*;
use super::arithmetic::{shift_by_scalar, shift_instructions};
use super::size_index;
use crate::ir::FloatPredicate::{self, *};
use crate::ir::{Flags, Opcode, Predicate, Type, Value};
use crate::legalize::Legalizer;
use crate::legalize::casts::Extension;
use crate::target::{NativeForm, SseWord};

#[derive(Clone, Copy)]
enum Lowering {
    /// A further operand is the immediate, as it is for `Binary`.
    Unary(Code),
    Binary(Code),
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
}

const B: Type = Type::I8.vector(16);
const W: Type = Type::I16.vector(8);
const D: Type = Type::I32.vector(4);
const Q: Type = Type::I64.vector(2);
const PS: Type = Type::FLOAT.vector(4);
const PD: Type = Type::DOUBLE.vector(2);
const I8: Type = Type::I8;
const I16: Type = Type::I16;
const I32: Type = Type::I32;
const I64: Type = Type::I64;
const VOID: Type = Type::VOID;
const POINTER: Type = Type::POINTER;

/// The name after `llvm.x86.`, then the result and the parameters.
const BUILTINS: &[(&str, &[Type], Lowering)] = &[
    ("sse.cmp.ps", &[PS, PS, PS, I8], Binary(Cmpps_xmm_xmmm128_imm8)),
    ("sse.cmp.ss", &[PS, PS, PS, I8], Binary(Cmpss_xmm_xmmm32_imm8)),
    ("sse.min.ps", &[PS, PS, PS], Binary(Minps_xmm_xmmm128)),
    ("sse.min.ss", &[PS, PS, PS], Binary(Minss_xmm_xmmm32)),
    ("sse.max.ps", &[PS, PS, PS], Binary(Maxps_xmm_xmmm128)),
    ("sse.max.ss", &[PS, PS, PS], Binary(Maxss_xmm_xmmm32)),
    ("sse.comieq.ss", &[I32, PS, PS], CompareFirst(OrderedEqual)),
    ("sse.comilt.ss", &[I32, PS, PS], CompareFirst(OrderedLess)),
    ("sse.comile.ss", &[I32, PS, PS], CompareFirst(OrderedLessEqual)),
    ("sse.comigt.ss", &[I32, PS, PS], CompareFirst(OrderedGreater)),
    ("sse.comige.ss", &[I32, PS, PS], CompareFirst(OrderedGreaterEqual)),
    ("sse.comineq.ss", &[I32, PS, PS], CompareFirst(UnorderedNotEqual)),
    ("sse.ucomieq.ss", &[I32, PS, PS], CompareFirst(OrderedEqual)),
    ("sse.ucomilt.ss", &[I32, PS, PS], CompareFirst(OrderedLess)),
    ("sse.ucomile.ss", &[I32, PS, PS], CompareFirst(OrderedLessEqual)),
    ("sse.ucomigt.ss", &[I32, PS, PS], CompareFirst(OrderedGreater)),
    ("sse.ucomige.ss", &[I32, PS, PS], CompareFirst(OrderedGreaterEqual)),
    ("sse.ucomineq.ss", &[I32, PS, PS], CompareFirst(UnorderedNotEqual)),
    ("sse.cvtss2si", &[I32, PS], Unary(Cvtss2si_r32_xmmm32)),
    ("sse.cvtss2si64", &[I64, PS], Unary(Cvtss2si_r64_xmmm32)),
    ("sse.cvttss2si", &[I32, PS], Unary(Cvttss2si_r32_xmmm32)),
    ("sse.cvttss2si64", &[I64, PS], Unary(Cvttss2si_r64_xmmm32)),
    ("sse.movmsk.ps", &[I32, PS], Unary(Movmskps_r32_xmm)),
    ("sse.rcp.ps", &[PS, PS], Unary(Rcpps_xmm_xmmm128)),
    ("sse.rcp.ss", &[PS, PS], OnItself(Rcpss_xmm_xmmm32)),
    ("sse.rsqrt.ps", &[PS, PS], Unary(Rsqrtps_xmm_xmmm128)),
    ("sse.rsqrt.ss", &[PS, PS], OnItself(Rsqrtss_xmm_xmmm32)),
    ("sse.sfence", &[VOID], Effect(Sfence)),
    ("sse.ldmxcsr", &[VOID, POINTER], Effect(Ldmxcsr_m32)),
    ("sse.stmxcsr", &[VOID, POINTER], Effect(Stmxcsr_m32)),
    ("sse2.cmp.pd", &[PD, PD, PD, I8], Binary(Cmppd_xmm_xmmm128_imm8)),
    ("sse2.cmp.sd", &[PD, PD, PD, I8], Binary(Cmpsd_xmm_xmmm64_imm8)),
    ("sse2.min.pd", &[PD, PD, PD], Binary(Minpd_xmm_xmmm128)),
    ("sse2.min.sd", &[PD, PD, PD], Binary(Minsd_xmm_xmmm64)),
    ("sse2.max.pd", &[PD, PD, PD], Binary(Maxpd_xmm_xmmm128)),
    ("sse2.max.sd", &[PD, PD, PD], Binary(Maxsd_xmm_xmmm64)),
    ("sse2.comieq.sd", &[I32, PD, PD], CompareFirst(OrderedEqual)),
    ("sse2.comilt.sd", &[I32, PD, PD], CompareFirst(OrderedLess)),
    ("sse2.comile.sd", &[I32, PD, PD], CompareFirst(OrderedLessEqual)),
    ("sse2.comigt.sd", &[I32, PD, PD], CompareFirst(OrderedGreater)),
    ("sse2.comige.sd", &[I32, PD, PD], CompareFirst(OrderedGreaterEqual)),
    ("sse2.comineq.sd", &[I32, PD, PD], CompareFirst(UnorderedNotEqual)),
    ("sse2.ucomieq.sd", &[I32, PD, PD], CompareFirst(OrderedEqual)),
    ("sse2.ucomilt.sd", &[I32, PD, PD], CompareFirst(OrderedLess)),
    ("sse2.ucomile.sd", &[I32, PD, PD], CompareFirst(OrderedLessEqual)),
    ("sse2.ucomigt.sd", &[I32, PD, PD], CompareFirst(OrderedGreater)),
    ("sse2.ucomige.sd", &[I32, PD, PD], CompareFirst(OrderedGreaterEqual)),
    ("sse2.ucomineq.sd", &[I32, PD, PD], CompareFirst(UnorderedNotEqual)),
    ("sse2.cvtsd2si", &[I32, PD], Unary(Cvtsd2si_r32_xmmm64)),
    ("sse2.cvtsd2si64", &[I64, PD], Unary(Cvtsd2si_r64_xmmm64)),
    ("sse2.cvttsd2si", &[I32, PD], Unary(Cvttsd2si_r32_xmmm64)),
    ("sse2.cvttsd2si64", &[I64, PD], Unary(Cvttsd2si_r64_xmmm64)),
    ("sse2.movmsk.pd", &[I32, PD], Unary(Movmskpd_r32_xmm)),
    ("sse2.lfence", &[VOID], Effect(Lfence)),
    ("sse2.mfence", &[VOID], Effect(Mfence)),
    ("sse2.clflush", &[VOID, POINTER], Effect(Clflush_m8)),
    ("sse2.maskmov.dqu", &[VOID, B, B, POINTER], Effect(Maskmovdqu_rDI_xmm_xmm)),
    ("sse2.cvtpd2dq", &[D, PD], Unary(Cvtpd2dq_xmm_xmmm128)),
    ("sse2.cvttpd2dq", &[D, PD], Unary(Cvttpd2dq_xmm_xmmm128)),
    ("sse2.cvtpd2ps", &[PS, PD], Unary(Cvtpd2ps_xmm_xmmm128)),
    ("sse2.cvtps2dq", &[D, PS], Unary(Cvtps2dq_xmm_xmmm128)),
    ("sse2.cvttps2dq", &[D, PS], Unary(Cvttps2dq_xmm_xmmm128)),
    ("sse2.cvtsd2ss", &[PS, PS, PD], Binary(Cvtsd2ss_xmm_xmmm64)),
    ("sse2.pmovmskb.128", &[I32, B], Unary(Pmovmskb_r32_xmm)),
    ("sse2.packssdw.128", &[W, D, D], Binary(Packssdw_xmm_xmmm128)),
    ("sse2.packsswb.128", &[B, W, W], Binary(Packsswb_xmm_xmmm128)),
    ("sse2.packuswb.128", &[B, W, W], Binary(Packuswb_xmm_xmmm128)),
    ("sse2.pavg.b", &[B, B, B], Binary(Pavgb_xmm_xmmm128)),
    ("sse2.pavg.w", &[W, W, W], Binary(Pavgw_xmm_xmmm128)),
    ("sse2.pmadd.wd", &[D, W, W], Binary(Pmaddwd_xmm_xmmm128)),
    ("sse2.pmulh.w", &[W, W, W], Binary(Pmulhw_xmm_xmmm128)),
    ("sse2.pmulhu.w", &[W, W, W], Binary(Pmulhuw_xmm_xmmm128)),
    ("sse2.psad.bw", &[Q, B, B], Binary(Psadbw_xmm_xmmm128)),
    ("sse2.psll.w", &[W, W, W], Binary(Psllw_xmm_xmmm128)),
    ("sse2.pslli.w", &[W, W, I32], Shift(Opcode::ShiftLeft)),
    ("sse2.psll.d", &[D, D, D], Binary(Pslld_xmm_xmmm128)),
    ("sse2.pslli.d", &[D, D, I32], Shift(Opcode::ShiftLeft)),
    ("sse2.psll.q", &[Q, Q, Q], Binary(Psllq_xmm_xmmm128)),
    ("sse2.pslli.q", &[Q, Q, I32], Shift(Opcode::ShiftLeft)),
    ("sse2.psrl.w", &[W, W, W], Binary(Psrlw_xmm_xmmm128)),
    ("sse2.psrli.w", &[W, W, I32], Shift(Opcode::ShiftRightLogical)),
    ("sse2.psrl.d", &[D, D, D], Binary(Psrld_xmm_xmmm128)),
    ("sse2.psrli.d", &[D, D, I32], Shift(Opcode::ShiftRightLogical)),
    ("sse2.psrl.q", &[Q, Q, Q], Binary(Psrlq_xmm_xmmm128)),
    ("sse2.psrli.q", &[Q, Q, I32], Shift(Opcode::ShiftRightLogical)),
    ("sse2.psra.w", &[W, W, W], Binary(Psraw_xmm_xmmm128)),
    ("sse2.psrai.w", &[W, W, I32], Shift(Opcode::ShiftRightArithmetic)),
    ("sse2.psra.d", &[D, D, D], Binary(Psrad_xmm_xmmm128)),
    ("sse2.psrai.d", &[D, D, I32], Shift(Opcode::ShiftRightArithmetic)),
    ("sse3.hadd.ps", &[PS, PS, PS], Binary(Haddps_xmm_xmmm128)),
    ("sse3.hadd.pd", &[PD, PD, PD], Binary(Haddpd_xmm_xmmm128)),
    ("sse3.hsub.ps", &[PS, PS, PS], Binary(Hsubps_xmm_xmmm128)),
    ("sse3.hsub.pd", &[PD, PD, PD], Binary(Hsubpd_xmm_xmmm128)),
    ("sse3.addsub.ps", &[PS, PS, PS], Binary(Addsubps_xmm_xmmm128)),
    ("sse3.addsub.pd", &[PD, PD, PD], Binary(Addsubpd_xmm_xmmm128)),
    ("ssse3.phadd.w.128", &[W, W, W], Binary(Phaddw_xmm_xmmm128)),
    ("ssse3.phadd.sw.128", &[W, W, W], Binary(Phaddsw_xmm_xmmm128)),
    ("ssse3.phadd.d.128", &[D, D, D], Binary(Phaddd_xmm_xmmm128)),
    ("ssse3.phsub.w.128", &[W, W, W], Binary(Phsubw_xmm_xmmm128)),
    ("ssse3.phsub.sw.128", &[W, W, W], Binary(Phsubsw_xmm_xmmm128)),
    ("ssse3.phsub.d.128", &[D, D, D], Binary(Phsubd_xmm_xmmm128)),
    ("ssse3.psign.b.128", &[B, B, B], Binary(Psignb_xmm_xmmm128)),
    ("ssse3.psign.w.128", &[W, W, W], Binary(Psignw_xmm_xmmm128)),
    ("ssse3.psign.d.128", &[D, D, D], Binary(Psignd_xmm_xmmm128)),
    ("ssse3.pshuf.b.128", &[B, B, B], Binary(Pshufb_xmm_xmmm128)),
    ("ssse3.pmadd.ub.sw.128", &[W, B, B], Binary(Pmaddubsw_xmm_xmmm128)),
    ("ssse3.pmul.hr.sw.128", &[W, W, W], Binary(Pmulhrsw_xmm_xmmm128)),
    ("sse41.packusdw", &[W, D, D], Binary(Packusdw_xmm_xmmm128)),
    ("sse41.pblendvb", &[B, B, B, B], Blend),
    ("sse41.blendvps", &[PS, PS, PS, PS], Blend),
    ("sse41.blendvpd", &[PD, PD, PD, PD], Blend),
    ("sse41.ptestz", &[I32, Q, Q], Test { inverts: false }),
    ("sse41.ptestc", &[I32, Q, Q], Test { inverts: true }),
    ("sse41.round.ps", &[PS, PS, I32], Unary(Roundps_xmm_xmmm128_imm8)),
    ("sse41.round.ss", &[PS, PS, PS, I32], Binary(Roundss_xmm_xmmm32_imm8)),
    ("sse41.dpps", &[PS, PS, PS, I8], Binary(Dpps_xmm_xmmm128_imm8)),
    ("sse41.round.pd", &[PD, PD, I32], Unary(Roundpd_xmm_xmmm128_imm8)),
    ("sse41.round.sd", &[PD, PD, PD, I32], Binary(Roundsd_xmm_xmmm64_imm8)),
    ("sse41.dppd", &[PD, PD, PD, I8], Binary(Dppd_xmm_xmmm128_imm8)),
    ("sse41.mpsadbw", &[W, B, B, I8], Binary(Mpsadbw_xmm_xmmm128_imm8)),
    ("sse41.phminposuw", &[W, W], Unary(Phminposuw_xmm_xmmm128)),
    ("sse42.crc32.32.8", &[I32, I32, I8], Binary(Crc32_r32_rm8)),
    ("sse42.crc32.32.16", &[I32, I32, I16], Binary(Crc32_r32_rm16)),
    ("sse42.crc32.32.32", &[I32, I32, I32], Binary(Crc32_r32_rm32)),
    ("sse42.crc32.64.64", &[I64, I64, I64], Binary(Crc32_r64_rm64)),
    ("aesni.aesenc", &[Q, Q, Q], Binary(Aesenc_xmm_xmmm128)),
    ("aesni.aesenclast", &[Q, Q, Q], Binary(Aesenclast_xmm_xmmm128)),
    ("aesni.aesdec", &[Q, Q, Q], Binary(Aesdec_xmm_xmmm128)),
    ("aesni.aesdeclast", &[Q, Q, Q], Binary(Aesdeclast_xmm_xmmm128)),
    ("aesni.aesimc", &[Q, Q], Unary(Aesimc_xmm_xmmm128)),
    ("aesni.aeskeygenassist", &[Q, Q, I8], Unary(Aeskeygenassist_xmm_xmmm128_imm8)),
    ("pclmulqdq", &[Q, Q, Q, I8], Binary(Pclmulqdq_xmm_xmmm128_imm8)),
];

pub(super) fn find(name: &str) -> Option<usize> {
    let name = name.strip_prefix("x86.")?;
    BUILTINS.iter().position(|builtin| builtin.0 == name)
}

pub(super) fn lower(code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String> {
    let (name, signature, lowering) = BUILTINS[index];
    let is_well_typed =
        ty == signature[0] && operands.iter().map(|&value| code.type_of(value)).eq(signature[1..].iter().copied());
    is_well_typed.then(|| expand(code, lowering, ty, operands)).flatten().ok_or_else(|| format!("x86.{name}"))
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
            let bits = code.bitcast(are_zero, I16);
            let holds = code.compare_with(Predicate::Equal, bits, 0xffff);
            code.resize(Extension::Zero, holds, ty)
        }
    })
}
