//! Shuffles of two SSE registers. SSE2 has no general one for lanes under 32 bits, so those are composed.

use iced_x86::Code::*;

use super::{Sse, UNPACK_HIGH, UNPACK_LOW, has, size_index};
use crate::codegen::legalize::{Extension, Legalizer, Picks, VectorUnit, fits, follows};
use crate::codegen::parts::integers;
use crate::ir::{Opcode, Value};
use crate::target::Features;

/// The immediate of `pshufd` and its kin.
pub(super) fn selector(lanes: [u8; 4]) -> u8 {
    lanes.iter().rev().fold(0, |selector, lane| selector << 2 | lane & 3)
}

/// Four picks, with each free lane left where it is.
fn four(picks: &[Option<u8>]) -> [u8; 4] {
    std::array::from_fn(|lane| picks[lane].unwrap_or(lane as u8))
}

fn mapped(picks: &[Option<u8>], map: impl Fn(u8) -> Option<u8>) -> Picks {
    picks.iter().map(|pick| pick.and_then(&map)).collect()
}

pub(super) fn shuffle(code: &mut Legalizer, sources: [Value; 2], picks: &[Option<u8>]) -> Value {
    let first = sources[0];
    let (ty, count) = (code.type_of(first), picks.len() as u8);
    let is_single = picks.iter().flatten().all(|&pick| pick < count);
    match count {
        2 if is_single => {
            let [low, high] = [0, 1].map(|lane| 2 * picks[lane].unwrap_or(lane as u8));
            return code.pshufd(first, [low, low + 1, high, high + 1]);
        }
        4 if is_single => return code.pshufd(first, four(picks)),
        _ => {}
    }
    for (unpack, start) in [(UNPACK_LOW, 0), (UNPACK_HIGH, count / 2)] {
        if let Some([left, right]) = fits(picks, |lane| start + lane / 2 + lane % 2 * count) {
            return code.sse(ty, unpack[size_index(ty)], sources[left], sources[right]);
        }
    }
    match count {
        2 => {
            let [low, high] = [0, 1].map(|lane| picks[lane].unwrap_or(0));
            let immediate = low & 1 | (high & 1) << 1;
            code.sse(
                ty,
                (Shufpd_xmm_xmmm128_imm8, immediate),
                sources[usize::from(low / 2)],
                sources[usize::from(high / 2)],
            )
        }
        4 => shuffle_words_of_two(code, sources, picks),
        _ => slide(code, sources, picks).unwrap_or_else(|| match is_single {
            true if has(code, Features::SSSE3) => {
                let indices = code.byte_indices(picks, 0);
                code.sse(ty, Pshufb_xmm_xmmm128, first, indices)
            }
            _ if fits(picks, |lane| 2 * lane).is_some() || fits(picks, |lane| 2 * lane + 1).is_some() => {
                take_alternate(code, sources, picks)
            }
            true if count == 8 => shuffle_half_words(code, first, picks),
            true => shuffle_bytes(code, first, picks),
            false => merge(code, sources, picks),
        }),
    }
}

/// `shufps` takes its low two lanes from one register and its high two from another.
fn shuffle_words_of_two(code: &mut Legalizer, sources: [Value; 2], picks: &[Option<u8>]) -> Value {
    let ty = code.type_of(sources[0]);
    if let Some([kept, moved]) = fits(picks, |lane| if lane == 0 { 4 } else { lane }) {
        return code.sse_in_place(ty, Movss_xmm_xmmm32, &[sources[kept], sources[moved]]);
    }
    let source = |pick: u8| sources[usize::from(pick / 4)];
    let [(low, [a, b]), (high, [c, d])] = [0, 2].map(|start| {
        let either = picks[start].or(picks[start + 1]).unwrap_or(0);
        let [one, other] = [start, start + 1].map(|lane| picks[lane].unwrap_or(either));
        if one / 4 == other / 4 {
            return (source(one), [one, other]);
        }
        let both = (Shufps_xmm_xmmm128_imm8, selector([one, one, other, other]));
        (code.sse(ty, both, source(one), source(other)), [0, 2])
    });
    code.sse(ty, (Shufps_xmm_xmmm128_imm8, selector([a, b, c, d])), low, high)
}

/// Consecutive lanes from the middle of one register into the next.
fn slide(code: &mut Legalizer, sources: [Value; 2], picks: &[Option<u8>]) -> Option<Value> {
    let (ty, count) = (code.type_of(sources[0]), picks.len() as u8);
    let (pick, lane) = picks.iter().zip(0..).find_map(|(pick, lane): (_, u8)| Some(((*pick)?, lane)))?;
    let distance = pick.wrapping_sub(lane) % count;
    let order = fits(picks, |lane| lane + distance).filter(|_| distance != 0)?;
    let (lower, upper) = picks.split_at(usize::from(count - distance));
    let bytes = distance * (16 / count);
    if super::avx::has_avx(code) {
        return Some(code.sse(ty, (Palignr_xmm_xmmm128_imm8, bytes), sources[order[1]], sources[order[0]]));
    }
    let sides = [(lower, Psrldq_xmm_imm8, bytes), (upper, Pslldq_xmm_imm8, 16 - bytes)];
    let mut result = None;
    for ((side, shift, bytes), source) in sides.into_iter().zip(order.map(|index| sources[index])) {
        if side.iter().any(Option::is_some) && !code.is_zero(source) {
            let shifted = code.sse_in_place(ty, (shift, bytes), &[source]);
            result = Some(result.map_or(shifted, |other| code.binary(Opcode::Or, other, shifted)));
        }
    }
    result
}

/// The even lanes, or the odd ones: a truncation.
fn take_alternate(code: &mut Legalizer, sources: [Value; 2], picks: &[Option<u8>]) -> Value {
    let bits = code.type_of(sources[0]).bits();
    let even = fits(picks, |lane| 2 * lane);
    let order = even.or_else(|| fits(picks, |lane| 2 * lane + 1)).unwrap_or_default();
    let [low, mut high] = order.map(|index| {
        let wide = code.bitcast(sources[index], integers(2 * bits));
        code.binary_with(Opcode::ShiftRightArithmetic, wide, if even.is_some() { 0 } else { bits })
    });
    if picks[picks.len() / 2..].iter().all(Option::is_none) {
        high = code.cursor.undefined(integers(2 * bits));
    }
    // An odd lane is already in range, like a mask's.
    Sse.truncate(code, low, high, even.is_none())
}

/// Shuffles each register alone, then blends the two.
fn merge(code: &mut Legalizer, sources: [Value; 2], picks: &[Option<u8>]) -> Value {
    let (ty, count) = (code.type_of(sources[0]), picks.len() as u8);
    let [first, second] = [0, 1].map(|index: u8| {
        let source = sources[usize::from(index)];
        let own = mapped(picks, |pick| (pick / count == index).then_some(pick % count));
        if code.is_zero(source) { source } else { code.shuffle_registers(source, source, &own) }
    });
    let from_first = |pick: &Option<u8>| if pick.is_some_and(|pick| pick < count) { ty.mask() } else { 0 };
    let mask = picks.iter().rev().fold(0, |mask: u128, pick| mask << ty.bits() | u128::from(from_first(pick)));
    let mask = code.register_constant(ty, mask);
    code.blend(mask, first, second)
}

/// `pshuflw` and `pshufhw` reach only their own half, so `pshufd` first brings each half the pairs that it needs.
fn shuffle_half_words(code: &mut Legalizer, source: Value, picks: &[Option<u8>]) -> Value {
    let ty = code.type_of(source);
    let mut pairs = [None; 4];
    let mut within = Picks::from_elem(None, 8);
    let keeps_halves = picks.iter().zip(0..).all(|(pick, lane): (_, u8)| pick.is_none_or(|pick| pick / 4 == lane / 4));
    for (lane, pick) in picks.iter().enumerate().filter_map(|(lane, pick)| Some((lane, (*pick)?))) {
        let half = &mut pairs[lane / 4 * 2..][..2];
        let free = half.iter().position(|pair| pair.is_none_or(|pair| pair == pick / 2));
        let Some(place) = (if keeps_halves { Some(usize::from(pick / 2 % 2)) } else { free }) else {
            // Each lane lies in the right half of either the register or its rotation.
            let rotated = code.pshufd(source, [2, 3, 0, 1]);
            let side =
                |(pick, lane): (&Option<u8>, u8)| pick.map(|pick| if pick / 4 == lane / 4 { pick } else { pick ^ 12 });
            return merge(code, [source, rotated], &picks.iter().zip(0..).map(side).collect::<Picks>());
        };
        half[place] = Some(pick / 2);
        within[lane] = Some(2 * place as u8 + pick % 2);
    }
    if follows(picks, |_| picks[0].unwrap_or(8)) && picks[0] < Some(4) {
        let lane = picks[0].unwrap_or(0);
        let low = code.sse_unary(ty, (Pshuflw_xmm_xmmm128_imm8, selector([lane; 4])), source);
        return if picks[4..].iter().all(Option::is_none) { low } else { code.pshufd(low, [0; 4]) };
    }
    let mut result = if keeps_halves { source } else { code.pshufd(source, four(&pairs)) };
    for (half, shuffle) in within.chunks(4).zip([Pshuflw_xmm_xmmm128_imm8, Pshufhw_xmm_xmmm128_imm8]) {
        if !follows(half, |lane| lane) {
            result = code.sse_unary(ty, (shuffle, selector(four(half))), result);
        }
    }
    result
}

/// Bytes are doubled into words, shuffled as such, and packed again.
fn shuffle_bytes(code: &mut Legalizer, source: Value, picks: &[Option<u8>]) -> Value {
    let ty = integers(16);
    let is_swapped =
        |pair: &[Option<u8>]| pair[0].or(pair[1]).is_none_or(|pick| follows(pair, |lane| (pick | 1) - lane));
    if picks.chunks(2).all(is_swapped) {
        let words = code.bitcast(source, ty);
        let (up, down) =
            (code.binary_with(Opcode::ShiftLeft, words, 8u8), code.binary_with(Opcode::ShiftRightLogical, words, 8u8));
        let swapped = code.binary(Opcode::Or, up, down);
        return code.shuffle_registers(swapped, swapped, &mapped(picks, |pick| Some(pick ^ 1)));
    }
    let [low, high] = [false, true].map(|is_high| Sse.extend(code, Extension::Any, source, is_high));
    if picks.chunks(2).all(|pair| follows(pair, |_| pair[0].or(pair[1]).unwrap_or(0))) {
        let doubled: Picks = picks.chunks(2).map(|pair| pair[0].or(pair[1])).collect();
        return code.shuffle_registers(low, high, &doubled);
    }
    let [first, second] = [&picks[..8], &picks[8..]].map(|half| match half.iter().any(Option::is_some) {
        true => code.shuffle_registers(low, high, half),
        false => code.cursor.undefined(ty),
    });
    Sse.truncate(code, first, second, false)
}
