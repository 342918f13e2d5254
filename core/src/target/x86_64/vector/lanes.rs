//! Moves scalars into and out of SSE registers.

use iced_x86::Code::*;

use super::{UNPACK_LOW, has, size_index};
use crate::codegen::legalize::{Extension, Legalizer, Picks, Values, register};
use crate::codegen::parts::integers;
use crate::ir::{Opcode, Type, Value};
use crate::target::Features;

/// A register that starts with `scalar`. After an `i32` or `i64`, the rest is zero.
pub(super) fn first_lane(code: &mut Legalizer, scalar: Value) -> Value {
    let ty = register(code.type_of(scalar));
    match ty.bits() {
        _ if ty.is_float() => code.same_register(scalar, ty),
        64 => code.sse_unary(ty, Movq_xmm_rm64, scalar),
        _ => code.sse_unary(ty, Movd_xmm_rm32, scalar),
    }
}

pub(super) fn extract(code: &mut Legalizer, source: Value, lane: Type, index: u8) -> Value {
    match (lane.bits(), index) {
        (_, 0) if lane.is_float() => code.same_register(source, lane),
        (64, 0) => code.sse_unary(lane, Movq_rm64_xmm, source),
        (_, 0) => code.sse_unary(lane, Movd_rm32_xmm, source),
        (16, _) => code.sse_unary(lane, (Pextrw_r32_xmm_imm8, index), source),
        (8, _) => {
            let word = code.sse_unary(Type::I32, (Pextrw_r32_xmm_imm8, index / 2), source);
            let byte = code.binary_with(Opcode::ShiftRightLogical, word, index % 2 * 8);
            code.resize(Extension::Any, byte, lane)
        }
        (bits, _) => {
            let moved = code.pshufd(source, if bits == 64 { [2, 3, 2, 3] } else { [index; 4] });
            extract(code, moved, lane, 0)
        }
    }
}

/// Two bytes as a word.
fn join_bytes(code: &mut Legalizer, low: Value, high: Value) -> Value {
    if code.is_undefined(low) && code.is_undefined(high) {
        return code.cursor.undefined(Type::I16);
    }
    let [low, high] = [low, high].map(|byte| match code.is_undefined(byte) {
        true => code.number(Type::I32, 0),
        false => code.resize(Extension::Zero, byte, Type::I32),
    });
    let high = code.binary_with(Opcode::ShiftLeft, high, 8u8);
    let word = code.binary(Opcode::Or, high, low);
    code.resize(Extension::Any, word, Type::I16)
}

pub(super) fn insert(code: &mut Legalizer, target: Value, scalar: Value, index: u8) -> Value {
    let ty = register(code.type_of(scalar));
    let size = size_index(ty);
    if index == 0 && code.is_undefined(target) {
        first_lane(code, scalar)
    } else if size == 1 || !ty.is_float() && has(code, Features::SSE4_1) {
        let insert = [Pinsrb_xmm_r32m8_imm8, Pinsrw_xmm_r32m16_imm8, Pinsrd_xmm_rm32_imm8, Pinsrq_xmm_rm64_imm8][size];
        code.sse_in_place(ty, (insert, index), &[target, scalar])
    } else if size == 0 {
        let mut bytes = [code.register_lane(target, Type::I8, u32::from(index ^ 1)); 2];
        bytes[usize::from(index % 2)] = scalar;
        let word = join_bytes(code, bytes[0], bytes[1]);
        insert(code, target, word, index / 2)
    } else {
        let (count, source) = (ty.lanes() as u8, first_lane(code, scalar));
        let picks: Picks = (0..count).map(|lane| Some(if lane == index { count } else { lane })).collect();
        code.shuffle_registers(target, source, &picks)
    }
}

pub(super) fn build(code: &mut Legalizer, ty: Type, lanes: &[Value]) -> Value {
    match ty.bits() {
        8 if !lanes[1..].iter().all(|&lane| code.is_undefined(lane)) => {
            let words: Values = lanes.chunks(2).map(|pair| join_bytes(code, pair[0], pair[1])).collect();
            code.build_register(integers(16), &words)
        }
        8 | 16 => code.build_by_insertion(ty, lanes),
        _ => interleave(code, ty, lanes),
    }
}

/// A register that starts with `lanes`, from registers for each half of them.
fn interleave(code: &mut Legalizer, ty: Type, lanes: &[Value]) -> Value {
    let is_free = |lane: Value| code.is_undefined(lane) || !ty.is_float() && code.is_zero(lane);
    if lanes.iter().all(|&lane| code.is_number(lane)) {
        let mut padded = Values::from_slice(lanes);
        padded.resize(ty.lanes() as usize, code.cursor.undefined(ty.lane()));
        return code.build_register(ty, &padded);
    } else if lanes[1..].iter().all(|&lane| is_free(lane)) {
        return first_lane(code, lanes[0]);
    }
    let (low, high) = lanes.split_at(lanes.len() / 2);
    let unpack = UNPACK_LOW[size_index(ty) + low.len() / 2];
    if high.iter().all(|&lane| code.is_undefined(lane)) {
        return interleave(code, ty, low);
    }
    let (low, high) = (interleave(code, ty, low), interleave(code, ty, high));
    code.sse(ty, unpack, low, high)
}
