//! The 256-bit instructions. Nearly all do to each half of a register what an SSE instruction does to a whole one.

// `Code` has a variant of this name.
use std::convert::Into;

use iced_x86::Code::{self, *};
use iced_x86::CpuidFeature;

use super::{lanes, shuffle, size_index};
use crate::codegen::context::Capabilities;
use crate::codegen::legalize::{Extension, Legalizer, Values, WHOLE, WideUnit};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::{integers, whole_type};
use crate::ir::{OpcodeClass, Type, Value};
use crate::target::x86_64::catalogue::CodeInfo;
use crate::target::x86_64::sse_word::SseWord;
use crate::target::x86_64::vex;

pub struct Avx;

pub(super) fn has_avx(code: &Legalizer) -> bool {
    code.context.can(Capabilities::WIDE_VECTORS)
}

pub(super) fn has_avx2(code: &Legalizer) -> bool {
    code.context.can(Capabilities::WIDE_INTEGER_VECTORS)
}

pub(super) fn is_available(code: &Legalizer, instruction: Code) -> bool {
    match instruction.cpuid_features() {
        [CpuidFeature::AVX] => has_avx(code),
        [CpuidFeature::AVX2] => has_avx2(code),
        [CpuidFeature::FMA] => code.context.can(Capabilities::MULTIPLY_ADD),
        _ => false,
    }
}

impl Legalizer<'_> {
    /// A VEX instruction, which has a destination of its own.
    pub(super) fn avx(&mut self, ty: Type, word: impl Into<SseWord>, operands: &[Value]) -> Value {
        self.native(ty, NativeForm::empty(), word.into().0, operands)
    }

    /// An instruction that makes a whole of the bytes of `parts` from `start` on.
    pub(super) fn spread_from(&mut self, instruction: Code, parts: &[Value], start: u32) -> Value {
        let mut source = parts[start as usize / 16];
        if !start.is_multiple_of(16) {
            source = self.pshufd(source, [0, 1, 2, 3].map(|lane| lane + (start % 16 / 4) as u8));
        }
        self.avx(WHOLE, instruction, &[source])
    }
}

/// Whether two values were made alike from the same ones.
fn are_equal(code: &Legalizer, one: Value, other: Value) -> bool {
    let [one, other] = [one, other].map(|value| code.without_casts(value));
    let function = code.function();
    if let Some(bits) = function.constant_bits(one) {
        return function.constant_bits(other) == Some(bits);
    }
    let (first, second) = (&function[one], &function[other]);
    let is_alike = || match (code.native_definition(one), code.native_definition(other)) {
        _ if code.half_of(one).is_some() || code.half_of(other).is_some() => false,
        (Some((word, &[left])), Some((same, &[right]))) => word == same && are_equal(code, left, right),
        _ => {
            first.opcode.class() == OpcodeClass::Pure
                && first.opcode.is_conversion()
                && are_equal(code, first.operand(), second.operand())
        }
    };
    one == other || (first.opcode, first.ty) == (second.opcode, second.ty) && is_alike()
}

/// Whether the low half of the result comes from the first operand, and the high half in the same way from the second.
fn concatenates(word: SseWord) -> bool {
    match word.code() {
        Shufps_xmm_xmmm128_imm8 => word.immediate().is_some_and(|picks| picks & 15 == picks >> 4),
        Packsswb_xmm_xmmm128 | Packuswb_xmm_xmmm128 | Packssdw_xmm_xmmm128 | Packusdw_xmm_xmmm128 => true,
        Punpcklqdq_xmm_xmmm128 | Punpckhqdq_xmm_xmmm128 => true,
        _ => false,
    }
}

impl WideUnit for Avx {
    fn upper_half(&self, code: &mut Legalizer, whole: Value, ty: Type) -> Value {
        let extract = match ty {
            WHOLE => EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8,
            _ => VEX_Vextractf128_xmmm128_ymm_imm8,
        };
        code.avx(ty, (extract, 1), &[whole])
    }

    fn join(&self, code: &mut Legalizer, low: Value, high: Value) -> Value {
        if code.type_of(low) == WHOLE {
            return code.avx(whole_type(512), (EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8, 1), &[low, high]);
        }
        match (code.half_of(low), code.half_of(high)) {
            // A VEX instruction clears the upper half.
            _ if code.function().constant_bits(high) == Some(0) => code.avx(WHOLE, VEX_Vmovaps_xmm_xmmm128, &[low]),
            (Some((first, is_upper)), Some((second, true))) => {
                code.avx(WHOLE, (VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, 0x30 | u8::from(is_upper)), &[first, second])
            }
            (Some((first, true)), Some((second, false))) => {
                code.avx(WHOLE, (VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, 0x21), &[first, second])
            }
            _ => code.avx(WHOLE, (VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, 1), &[low, high]),
        }
    }

    fn fuse(&self, code: &mut Legalizer, low: Value, high: Value) -> Option<Value> {
        let (one, other) = (code.function()[low], code.function()[high]);
        let (first, second) = (SseWord(one.native_word()), SseWord(other.native_word()));
        let (lows, highs, form) =
            (code.operands(&one), code.operands(&other), NativeForm::from_bits_retain(one.detail));
        (first.code() == second.code() && form != NativeForm::MOVE).then_some(())?;
        let wide = vex::widened(first.code()).filter(|&wide| is_available(code, wide))?;
        let word: SseWord = match (first.code(), first.immediate(), second.immediate()) {
            (_, None, None) => wide.into(),
            // These two have bits of the immediate for each half.
            (Shufpd_xmm_xmmm128_imm8, Some(low), Some(high)) => (wide, low & 3 | (high & 3) << 2).into(),
            (Mpsadbw_xmm_xmmm128_imm8, Some(low), Some(high)) => (wide, low & 7 | (high & 7) << 3).into(),
            (_, Some(low), Some(high)) if low == high => (wide, low).into(),
            _ => return None,
        };
        let widths: Vec<u8> =
            CodeInfo::of(wide).operands().iter().filter_map(|&kind| vex::vector_width(kind)).collect();
        let is_fused = lows.len() == 3 && form.contains(NativeForm::TIED);
        let operands: Values = match widths[..] {
            // A shift's count serves both halves.
            [32, 32, 16] if lows.len() == 2 && are_equal(code, lows[1], highs[1]) => {
                Values::from_slice(&[code.whole(lows[0], highs[0]), lows[1]])
            }
            _ if widths.iter().any(|&width| width != 32) || widths.len() + usize::from(is_fused) != 1 + lows.len() => {
                return None;
            }
            _ if concatenates(first)
                && let Some(left) = code.known_whole(lows[0], lows[1])
                && let Some(right) = code.known_whole(highs[0], highs[1])
                && has_avx2(code) =>
            {
                let mixed = code.avx(WHOLE, word, &[left, right]);
                return Some(code.avx(WHOLE, (VEX_Vpermq_ymm_ymmm256_imm8, shuffle::selector([0, 2, 1, 3])), &[mixed]));
            }
            _ => lows.iter().zip(&highs).map(|(&low, &high)| code.whole(low, high)).collect(),
        };
        Some(code.native(WHOLE, form, word.0, &operands))
    }

    fn broadcast(&self, code: &mut Legalizer, scalar: Value) -> Option<Value> {
        const BROADCASTS: [Code; 4] = [
            VEX_Vpbroadcastb_ymm_xmmm8,
            VEX_Vpbroadcastw_ymm_xmmm16,
            VEX_Vpbroadcastd_ymm_xmmm32,
            VEX_Vpbroadcastq_ymm_xmmm64,
        ];
        has_avx2(code).then(|| {
            let first = lanes::first_lane(code, scalar);
            code.avx(WHOLE, BROADCASTS[size_index(code.type_of(scalar))], &[first])
        })
    }

    fn extend(&self, code: &mut Legalizer, how: Extension, parts: &[Value], lanes: u32, bits: u32) -> Option<Values> {
        let from = code.type_of(parts[0]);
        let [unsigned, signed] = match (from.bits(), bits) {
            _ if from.is_float() => [VEX_Vcvtps2pd_ymm_xmmm128; 2],
            (8, 16) => [VEX_Vpmovzxbw_ymm_xmmm128, VEX_Vpmovsxbw_ymm_xmmm128],
            (8, 32) => [VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovsxbd_ymm_xmmm64],
            (8, _) => [VEX_Vpmovzxbq_ymm_xmmm32, VEX_Vpmovsxbq_ymm_xmmm32],
            (16, 32) => [VEX_Vpmovzxwd_ymm_xmmm128, VEX_Vpmovsxwd_ymm_xmmm128],
            (16, _) => [VEX_Vpmovzxwq_ymm_xmmm64, VEX_Vpmovsxwq_ymm_xmmm64],
            _ => [VEX_Vpmovzxdq_ymm_xmmm128, VEX_Vpmovsxdq_ymm_xmmm128],
        };
        let instruction = if how == Extension::Sign { signed } else { unsigned };
        let starts = (0..lanes * from.bits() / 8).step_by((32 * from.bits() / bits) as usize);
        is_available(code, instruction)
            .then(|| starts.map(|start| code.spread_from(instruction, parts, start)).collect())
    }

    fn shuffle(&self, code: &mut Legalizer, sources: &[[Value; 2]], picks: &[Option<(usize, u8)>]) -> Option<Value> {
        let half = picks.len() / 2;
        let within = |pick: Option<(usize, u8)>| pick.map(|(_, lane)| usize::from(lane) % half);
        let differs =
            |lane: usize| within(picks[lane]).zip(within(picks[lane + half])).is_some_and(|(low, high)| low != high);
        let mut used: Vec<usize> = picks.iter().flatten().map(|pick| pick.0).collect();
        used.sort_unstable();
        used.dedup();
        // Where both halves do alike, their own shuffles fuse.
        if !has_avx2(code) || picks.len() > 8 || used.len() > 2 || !(0..half).any(differs) {
            return None;
        }
        let words_per_lane = 8 / picks.len();
        let moved: Values = used
            .iter()
            .map(|&source| {
                let own = |lane: usize| picks[lane].filter(|pick| pick.0 == source).map_or(lane as u8, |pick| pick.1);
                let order: Vec<u8> = (0..picks.len()).map(own).collect();
                let whole = code.whole(sources[source][0], sources[source][1]);
                permute(code, whole, &order)
            })
            .collect();
        let &[first, second] = &moved[..] else { return Some(moved[0]) };
        let is_second = |word: &usize| picks[word / words_per_lane].is_some_and(|pick| pick.0 == used[1]);
        let mask: u8 = (0..8).filter(is_second).map(|word| 1u8 << word).sum();
        Some(code.avx(WHOLE, (VEX_Vpblendd_ymm_ymm_ymmm256_imm8, mask), &[first, second]))
    }

    fn mask_bits(&self, code: &mut Legalizer, whole: Value, bits: u32) -> Option<Value> {
        let gather = match bits {
            8 => VEX_Vpmovmskb_r32_ymm,
            16 => return None,
            32 => VEX_Vmovmskps_r32_ymm,
            _ => VEX_Vmovmskpd_r32_ymm,
        };
        is_available(code, gather).then(|| code.avx(Type::I32, gather, &[whole]))
    }
}

/// Puts the four or eight lanes of a whole in this order.
fn permute(code: &mut Legalizer, whole: Value, order: &[u8]) -> Value {
    if order.iter().copied().eq(0..order.len() as u8) {
        return whole;
    } else if let &[a, b, c, d] = order {
        return code.avx(WHOLE, (VEX_Vpermq_ymm_ymmm256_imm8, shuffle::selector([a, b, c, d])), &[whole]);
    }
    let [low, high] = [&order[..4], &order[4..]].map(|half| {
        code.register_constant(
            integers(32),
            half.iter().rev().fold(0, |bits: u128, &lane| bits << 32 | u128::from(lane)),
        )
    });
    let indices = code.whole(low, high);
    code.avx(WHOLE, VEX_Vpermd_ymm_ymm_ymmm256, &[indices, whole])
}
