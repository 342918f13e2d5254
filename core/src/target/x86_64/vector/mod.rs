//! The vector instructions of x86-64: SSE2, and the later ones up to AVX2 where the function may use them.

mod arithmetic;
mod avx;
mod avx_shortcuts;
mod builtins;
mod lanes;
mod shuffle;

// `Code` has a variant of this name.
use std::convert::Into;

use iced_x86::Code::{self, *};

use crate::codegen::legalize::{Extension, Legalizer, Values, VectorUnit, WideUnit, register};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::integers;
use crate::ir::{FloatPredicate, Instruction, MathFunction, Opcode, Predicate, Type, Value};
use crate::target::Features;
use crate::target::x86_64::sse_word::SseWord;

pub struct Sse;

const UNPACK_LOW: [Code; 4] =
    [Punpcklbw_xmm_xmmm128, Punpcklwd_xmm_xmmm128, Punpckldq_xmm_xmmm128, Punpcklqdq_xmm_xmmm128];
const UNPACK_HIGH: [Code; 4] =
    [Punpckhbw_xmm_xmmm128, Punpckhwd_xmm_xmmm128, Punpckhdq_xmm_xmmm128, Punpckhqdq_xmm_xmmm128];

/// 0 for lanes of 8 bits, up to 3 for 64.
fn size_index(ty: Type) -> usize {
    ty.bits().trailing_zeros() as usize - 3
}

fn has(code: &Legalizer, features: Features) -> bool {
    code.context.features.contains(features)
}

impl Legalizer<'_> {
    /// An instruction that overwrites its first operand, and could take its second from aligned memory.
    fn sse(&mut self, ty: Type, word: impl Into<SseWord>, left: Value, right: Value) -> Value {
        self.native(ty, NativeForm::TIED | NativeForm::READS_MEMORY, word.into().0, &[left, right])
    }

    fn sse_commutative(&mut self, ty: Type, word: impl Into<SseWord>, left: Value, right: Value) -> Value {
        let form = NativeForm::TIED | NativeForm::READS_MEMORY | NativeForm::COMMUTES;
        self.native(ty, form, word.into().0, &[left, right])
    }

    /// An instruction that overwrites its first operand and has only registers.
    fn sse_in_place(&mut self, ty: Type, word: impl Into<SseWord>, operands: &[Value]) -> Value {
        self.native(ty, NativeForm::TIED, word.into().0, operands)
    }

    /// An instruction with a destination of its own.
    fn sse_unary(&mut self, ty: Type, word: impl Into<SseWord>, source: Value) -> Value {
        self.native(ty, NativeForm::empty(), word.into().0, &[source])
    }

    fn pshufd(&mut self, source: Value, lanes: [u8; 4]) -> Value {
        self.sse_unary(self.type_of(source), (Pshufd_xmm_xmmm128_imm8, shuffle::selector(lanes)), source)
    }
}

impl VectorUnit for Sse {
    fn wide(&self) -> Option<&'static dyn WideUnit> {
        Some(&avx::Avx)
    }

    fn half_operation(&self, code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
        avx_shortcuts::convert_halves(code, instruction)
    }

    fn scalar_extremum(
        &self,
        code: &mut Legalizer,
        function: MathFunction,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        let [first, second] = [left, right].map(|scalar| code.register_from(scalar));
        let result = arithmetic::extremum(code, function, false, first, second);
        Some(code.register_lane(result, code.type_of(left), 0))
    }

    fn operation(&self, code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
        arithmetic::operation(code, instruction)
    }

    fn compare(&self, code: &mut Legalizer, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        let ty = integers(code.type_of(left).bits());
        let size = size_index(ty);
        Some(match predicate {
            Predicate::Equal if size == 3 && !has(code, Features::SSE4_1) => {
                let halves = code.sse_commutative(ty, Pcmpeqd_xmm_xmmm128, left, right);
                let others = code.pshufd(halves, [1, 0, 3, 2]);
                code.binary(Opcode::And, others, halves)
            }
            Predicate::Equal => {
                let equal = [Pcmpeqb_xmm_xmmm128, Pcmpeqw_xmm_xmmm128, Pcmpeqd_xmm_xmmm128, Pcmpeqq_xmm_xmmm128];
                code.sse_commutative(ty, equal[size], left, right)
            }
            Predicate::SignedGreater if size == 3 && !has(code, Features::SSE4_2) => {
                // Where the high halves are equal, the difference's high half is the borrow from the low one.
                let difference = code.sse(ty, Psubq_xmm_xmmm128, right, left);
                let tied = code.sse_commutative(ty, Pcmpeqd_xmm_xmmm128, left, right);
                let (by_low, by_high) =
                    (code.binary(Opcode::And, difference, tied), code.sse(ty, Pcmpgtd_xmm_xmmm128, left, right));
                let greater = code.binary(Opcode::Or, by_low, by_high);
                code.pshufd(greater, [1, 1, 3, 3])
            }
            Predicate::SignedGreater => {
                let greater = [Pcmpgtb_xmm_xmmm128, Pcmpgtw_xmm_xmmm128, Pcmpgtd_xmm_xmmm128, Pcmpgtq_xmm_xmmm128];
                code.sse(ty, greater[size], left, right)
            }
            Predicate::UnsignedLessEqual if size < 2 => {
                let excess = code.sse(ty, [Psubusb_xmm_xmmm128, Psubusw_xmm_xmmm128][size], left, right);
                let zero = code.number(ty, 0);
                return self.compare(code, Predicate::Equal, excess, zero);
            }
            Predicate::UnsignedGreater if size >= 2 => {
                let sign = code.signed_minimum(ty);
                let [left, right] = [left, right].map(|value| {
                    let flipped = code.function().constant_bits(value).zip(code.function().constant_bits(sign));
                    match flipped {
                        Some((bits, sign)) => code.register_constant(ty, bits ^ sign),
                        None => code.binary(Opcode::Xor, value, sign),
                    }
                });
                return self.compare(code, Predicate::SignedGreater, left, right);
            }
            _ => return None,
        })
    }

    fn float_compare(
        &self,
        code: &mut Legalizer,
        predicate: FloatPredicate,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        // Only AVX has the rest.
        let known = if avx::has_avx(code) { 16 } else { 8 };
        let immediate = builtins::PREDICATES[..known].iter().position(|&known| known == predicate)? as u8;
        let bits = code.type_of(left).bits();
        let compare = if bits == 32 { Cmpps_xmm_xmmm128_imm8 } else { Cmppd_xmm_xmmm128_imm8 };
        Some(code.sse(integers(bits), (compare, immediate), left, right))
    }

    fn and_not(&self, code: &mut Legalizer, kept: Value, cleared: Value) -> Value {
        code.sse(code.type_of(kept), Pandn_xmm_xmmm128, cleared, kept)
    }

    fn blend(&self, code: &mut Legalizer, mask: Value, if_set: Value, if_clear: Value) -> Value {
        let ty = code.type_of(if_set);
        if avx::has_avx2(code) {
            return code.avx(ty, VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, &[if_clear, if_set, mask]);
        }
        let set = code.sse_commutative(ty, Pand_xmm_xmmm128, if_set, mask);
        let clear = self.and_not(code, if_clear, mask);
        code.sse_commutative(ty, Por_xmm_xmmm128, set, clear)
    }

    fn extend(&self, code: &mut Legalizer, extension: Extension, source: Value, is_high: bool) -> Value {
        let from = code.type_of(source);
        if from.is_float() {
            let half = if is_high { code.pshufd(source, [2, 3, 2, 3]) } else { source };
            return code.sse_unary(register(Type::DOUBLE), Cvtps2pd_xmm_xmmm64, half);
        }
        let (to, size) = (integers(from.bits() * 2), size_index(from));
        let upper = match extension {
            Extension::Sign if !is_high && has(code, Features::SSE4_1) => {
                return code.sse_unary(
                    to,
                    [Pmovsxbw_xmm_xmmm64, Pmovsxwd_xmm_xmmm64, Pmovsxdq_xmm_xmmm64][size],
                    source,
                );
            }
            Extension::Sign if size < 2 => {
                let doubled = self.extend(code, Extension::Any, source, is_high);
                return code.binary_with(Opcode::ShiftRightArithmetic, doubled, from.bits());
            }
            Extension::Sign => code.sign_of(source),
            Extension::Zero => code.number(from, 0),
            Extension::Any => source,
        };
        code.sse(to, if is_high { UNPACK_HIGH[size] } else { UNPACK_LOW[size] }, source, upper)
    }

    fn truncate(&self, code: &mut Legalizer, low: Value, high: Value, is_mask: bool) -> Value {
        let from = code.type_of(low);
        let to = if from.is_float() { register(Type::FLOAT) } else { integers(from.bits() / 2) };
        // The packing instructions saturate, so each lane is first brought into range.
        let (pack, extension) = match from.bits() {
            64 if from.is_float() => (Punpcklqdq_xmm_xmmm128.into(), Extension::Any),
            64 => (SseWord::from((Shufps_xmm_xmmm128_imm8, shuffle::selector([0, 2, 0, 2]))), Extension::Any),
            32 if !is_mask && avx::has_avx(code) => (Packusdw_xmm_xmmm128.into(), Extension::Zero),
            32 => (Packssdw_xmm_xmmm128.into(), if is_mask { Extension::Any } else { Extension::Sign }),
            _ if is_mask => (Packsswb_xmm_xmmm128.into(), Extension::Any),
            _ => (Packuswb_xmm_xmmm128.into(), Extension::Zero),
        };
        let prepare = |code: &mut Legalizer, value: Value| match from.is_float() {
            true => code.sse_unary(to, Cvtpd2ps_xmm_xmmm128, value),
            false => code.extend_in_place(extension, value, to.bits()),
        };
        let low = prepare(code, low);
        match code.is_undefined(high) {
            true if from.is_float() => low,
            true => code.sse(to, pack, low, low),
            false => {
                let high = prepare(code, high);
                let [low, high] = if extension == Extension::Any { [low, high] } else { code.fused([low, high]) };
                code.sse(to, pack, low, high)
            }
        }
    }

    fn saturate(&self, code: &mut Legalizer, low: Value, high: Option<Value>, to_unsigned: bool) -> Option<Value> {
        let bits = code.type_of(low).bits();
        let pack = match (bits, to_unsigned) {
            (16, false) => Packsswb_xmm_xmmm128,
            (16, true) => Packuswb_xmm_xmmm128,
            (_, false) => Packssdw_xmm_xmmm128,
            (_, true) => has(code, Features::SSE4_1).then_some(Packusdw_xmm_xmmm128)?,
        };
        Some(code.sse(integers(bits / 2), pack, low, high.unwrap_or(low)))
    }

    fn average(&self, code: &mut Legalizer, left: Value, right: Value) -> Value {
        let ty = code.type_of(left);
        code.sse_commutative(ty, [Pavgb_xmm_xmmm128, Pavgw_xmm_xmmm128][size_index(ty)], left, right)
    }

    fn multiply_high(&self, code: &mut Legalizer, left: Value, right: Value) -> Value {
        arithmetic::multiply_half(code, true, left, right)
    }

    fn shuffle(&self, code: &mut Legalizer, first: Value, second: Value, picks: &[Option<u8>]) -> Value {
        shuffle::shuffle(code, [first, second], picks)
    }

    fn extract(&self, code: &mut Legalizer, register: Value, lane: Type, index: u8) -> Value {
        lanes::extract(code, register, lane, index)
    }

    fn insert(&self, code: &mut Legalizer, register: Value, scalar: Value, index: u8) -> Value {
        lanes::insert(code, register, scalar, index)
    }

    fn build(&self, code: &mut Legalizer, ty: Type, lanes: &[Value]) -> Value {
        lanes::build(code, ty, lanes)
    }

    fn splat(&self, code: &mut Legalizer, ty: Type, scalar: Value) -> Value {
        let first = lanes::first_lane(code, scalar);
        code.shuffle_registers(first, first, &[Some(0); 16][..ty.lanes() as usize])
    }

    fn find_builtin(&self, name: &str) -> Option<usize> {
        builtins::find(name)
    }

    fn builtin_name(&self, index: usize) -> String {
        builtins::name(index)
    }

    fn builtin(&self, code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String> {
        builtins::lower(code, index, ty, operands)
    }

    fn mask_bits(&self, code: &mut Legalizer, mask: Value, _lanes: u32) -> Value {
        let (gather, mask) = match code.type_of(mask).bits() {
            8 => (Pmovmskb_r32_xmm, mask),
            16 => {
                let zero = code.number(integers(16), 0);
                (Pmovmskb_r32_xmm, self.truncate(code, mask, zero, true))
            }
            32 => (Movmskps_r32_xmm, mask),
            _ => (Movmskpd_r32_xmm, mask),
        };
        code.sse_unary(Type::I32, gather, mask)
    }

    fn shortcut(&self, code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let (value, to) = (instruction.operand(), instruction.ty);
        let from = code.type_of(value);
        let words = from.with_lane(Type::I32);
        if avx::has_avx(code)
            && let Some(result) = avx_shortcuts::shortcut(code, instruction)
        {
            return Some(result);
        }
        match (instruction.opcode, from.bits(), to.bits()) {
            (Multiply, _, 32) => arithmetic::multiply_extended(code, instruction),
            // SSE converts `double` to and from `i32`, but not `i64`.
            (SignedToFloat, ..=32, 64) | (UnsignedToFloat, ..32, 64) => {
                let extended = code.resize(Extension::signed_if(instruction.opcode == SignedToFloat), value, words);
                let sources = code.parts(extended);
                let convert = |index: usize| {
                    let source = sources[index / 2];
                    let half = if index % 2 == 1 { code.pshufd(source, [2, 3, 2, 3]) } else { source };
                    code.sse_unary(register(Type::DOUBLE), Cvtdq2pd_xmm_xmmm64, half)
                };
                let converted: Values = (0..to.lanes().div_ceil(2) as usize).map(convert).collect();
                Some(code.assemble(to, &converted))
            }
            (FloatToSigned, 64, ..=32) | (FloatToUnsigned, 64, ..32) => {
                let ty = integers(32);
                let sources = code.parts(value).into_iter();
                let halves: Values = sources.map(|source| code.sse_unary(ty, Cvttpd2dq_xmm_xmmm128, source)).collect();
                let join =
                    |pair: &[Value]| pair.get(1).map_or(pair[0], |&high| code.sse(ty, UNPACK_LOW[3], pair[0], high));
                let joined: Values = halves.chunks(2).map(join).collect();
                let converted = code.assemble(words, &joined);
                Some(code.resize(Extension::Any, converted, to))
            }
            _ => None,
        }
    }
}
