//! Lane-wise arithmetic in SSE, which lacks many operations at one width or another.

use iced_x86::Code::{self, *};

use super::{Sse, UNPACK_HIGH, UNPACK_LOW, avx_shortcuts, has, size_index};
use crate::codegen::context::Capabilities;
use crate::codegen::legalize::{Extension, Format, Legalizer, Values, VectorUnit};
use crate::codegen::parts::integers;
use crate::ir::{Instruction, MathFunction, Opcode, Predicate, Type, Value};
use crate::target::Features;
use crate::target::x86_64::sse_word::SseWord;

/// The instruction for a binary operation on such lanes, and what it needs.
fn single_instruction(opcode: Opcode, ty: Type) -> Option<(Code, Features)> {
    use Opcode::*;
    let (size, baseline) = (size_index(ty), Features::empty());
    let by_size = |codes: &[Code]| codes.get(size).map(|&code| (code, baseline));
    let by_precision = |single: Code, double: Code| Some((if size == 2 { single } else { double }, baseline));
    // SSE2 has each of these at one width only.
    let extremum =
        |codes: [Code; 3], old: usize| Some((*codes.get(size)?, if size == old { baseline } else { Features::SSE4_1 }));
    match opcode {
        And => Some((Pand_xmm_xmmm128, baseline)),
        Or => Some((Por_xmm_xmmm128, baseline)),
        Xor => Some((Pxor_xmm_xmmm128, baseline)),
        Add => by_size(&[Paddb_xmm_xmmm128, Paddw_xmm_xmmm128, Paddd_xmm_xmmm128, Paddq_xmm_xmmm128]),
        Subtract => by_size(&[Psubb_xmm_xmmm128, Psubw_xmm_xmmm128, Psubd_xmm_xmmm128, Psubq_xmm_xmmm128]),
        Multiply if size == 2 => Some((Pmulld_xmm_xmmm128, Features::SSE4_1)),
        UnsignedAddSaturating => by_size(&[Paddusb_xmm_xmmm128, Paddusw_xmm_xmmm128]),
        SignedAddSaturating => by_size(&[Paddsb_xmm_xmmm128, Paddsw_xmm_xmmm128]),
        UnsignedSubtractSaturating => by_size(&[Psubusb_xmm_xmmm128, Psubusw_xmm_xmmm128]),
        SignedSubtractSaturating => by_size(&[Psubsb_xmm_xmmm128, Psubsw_xmm_xmmm128]),
        UnsignedMin => extremum([Pminub_xmm_xmmm128, Pminuw_xmm_xmmm128, Pminud_xmm_xmmm128], 0),
        UnsignedMax => extremum([Pmaxub_xmm_xmmm128, Pmaxuw_xmm_xmmm128, Pmaxud_xmm_xmmm128], 0),
        SignedMin => extremum([Pminsb_xmm_xmmm128, Pminsw_xmm_xmmm128, Pminsd_xmm_xmmm128], 1),
        SignedMax => extremum([Pmaxsb_xmm_xmmm128, Pmaxsw_xmm_xmmm128, Pmaxsd_xmm_xmmm128], 1),
        FloatAdd => by_precision(Addps_xmm_xmmm128, Addpd_xmm_xmmm128),
        FloatSubtract => by_precision(Subps_xmm_xmmm128, Subpd_xmm_xmmm128),
        FloatMultiply => by_precision(Mulps_xmm_xmmm128, Mulpd_xmm_xmmm128),
        FloatDivide => by_precision(Divps_xmm_xmmm128, Divpd_xmm_xmmm128),
        _ => None,
    }
}

pub(super) fn operation(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    use Opcode::*;
    let (opcode, ty) = (instruction.opcode, instruction.ty);
    let [left, right] = instruction.pair();
    let size = size_index(ty);
    if let Some((single, _)) = single_instruction(opcode, ty).filter(|&(_, needs)| has(code, needs)) {
        let emit = if opcode.is_commutative() { Legalizer::sse_commutative } else { Legalizer::sse };
        return Some(emit(code, ty, single, left, right));
    }
    Some(match opcode {
        MultiplyAdd | Math
            if (opcode == MultiplyAdd || instruction.math() == MathFunction::Fma)
                && code.context.can(Capabilities::MULTIPLY_ADD) =>
        {
            avx_shortcuts::multiply_add(code, instruction)
        }
        Multiply if size == 3 => multiply_quadwords(code, left, right),
        Multiply => multiply_half(code, false, left, right),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => shift(code, opcode, left, right)?,
        UnsignedMin | UnsignedMax if size == 1 => {
            let excess = code.binary(UnsignedSubtractSaturating, left, right);
            if opcode == UnsignedMin { code.binary(Subtract, left, excess) } else { code.binary(Add, excess, right) }
        }
        Absolute if size < 3 && has(code, Features::SSSE3) => {
            code.sse_unary(ty, [Pabsb_xmm_xmmm128, Pabsw_xmm_xmmm128, Pabsd_xmm_xmmm128][size], left)
        }
        CountOnes if size == 3 => {
            let bytes = code.bitcast(left, Type::BYTES16);
            let (counts, zero) = (code.unary(CountOnes, bytes), code.number(ty, 0));
            code.sse(ty, Psadbw_xmm_xmmm128, counts, zero)
        }
        SquareRoot => code.sse_unary(ty, if size == 2 { Sqrtps_xmm_xmmm128 } else { Sqrtpd_xmm_xmmm128 }, left),
        Math if matches!(instruction.math(), MathFunction::Minnum | MathFunction::Maxnum) => {
            extremum(code, instruction.math(), true, left, right)
        }
        Math if has(code, Features::SSE4_1) => {
            let mode = match instruction.math() {
                MathFunction::Roundeven => 8,
                MathFunction::Floor => 9,
                MathFunction::Ceil => 10,
                MathFunction::Trunc => 11,
                MathFunction::Rint => 4,
                MathFunction::Nearbyint => 12,
                _ => return None,
            };
            code.sse_unary(
                ty,
                (if size == 2 { Roundps_xmm_xmmm128_imm8 } else { Roundpd_xmm_xmmm128_imm8 }, mode),
                left,
            )
        }
        FloatToSigned if size == 2 => code.sse_unary(ty, Cvttps2dq_xmm_xmmm128, left),
        SignedToFloat if size == 2 => code.sse_unary(ty, Cvtdq2ps_xmm_xmmm128, left),
        UnsignedToFloat if size == 2 => {
            // Each half converts exactly, so only the sum rounds.
            let halves = [code.binary_with(ShiftRightLogical, left, 16u8), code.binary_with(And, left, u16::MAX)];
            let [high, low] = halves.map(|half| code.cast(SignedToFloat, half, ty));
            let high = code.binary_with(FloatMultiply, high, Format::of(ty).power_of_two(16));
            code.binary(FloatAdd, high, low)
        }
        _ => return None,
    })
}

/// Whether the high 32 bits of both 64-bit lanes are known to be zero.
fn has_clear_high_halves(code: &Legalizer, value: Value) -> bool {
    const HIGH_HALVES: u128 = 0xffff_ffff_0000_0000_ffff_ffff_0000_0000;
    let is_clear = |value: Value| code.function().constant_bits(value).is_some_and(|bits| bits & HIGH_HALVES == 0);
    let is = |word: u32, expected: Code| word == SseWord::from(expected).0;
    match code.native_definition(value) {
        Some((word, &[_, mask])) if is(word, Pand_xmm_xmmm128) => is_clear(mask),
        Some((word, &[_, upper])) if is(word, UNPACK_LOW[2]) || is(word, UNPACK_HIGH[2]) => code.is_zero(upper),
        Some((word, _)) => is(word, VEX_Vpmovzxdq_ymm_xmmm128) || word == SseWord::from((Psrlq_xmm_imm8, 32)).0,
        None => is_clear(value),
    }
}

fn multiply_even_lanes(code: &mut Legalizer, left: Value, right: Value) -> Value {
    code.sse_commutative(integers(64), Pmuludq_xmm_xmmm128, left, right)
}

/// The low or the high half of each product, of unsigned lanes of at most 32 bits.
pub(super) fn multiply_half(code: &mut Legalizer, is_high: bool, left: Value, right: Value) -> Value {
    let ty = code.type_of(left);
    match ty.bits() {
        8 => {
            let extension = if is_high { Extension::Zero } else { Extension::Any };
            let [low, high] = [false, true].map(|upper| {
                let [left, right] = [left, right].map(|bytes| Sse.extend(code, extension, bytes, upper));
                let product = code.binary(Opcode::Multiply, left, right);
                code.binary_with(Opcode::ShiftRightLogical, product, 8 * u8::from(is_high))
            });
            Sse.truncate(code, low, high, false)
        }
        16 => code.sse_commutative(ty, if is_high { Pmulhuw_xmm_xmmm128 } else { Pmullw_xmm_xmmm128 }, left, right),
        _ => {
            let even = multiply_even_lanes(code, left, right);
            let [left, right] = [left, right].map(|value| code.shuffle_odd_lanes_down(value));
            let odd = multiply_even_lanes(code, left, right);
            let halves = if is_high { [1, 3, 2, 3] } else { [0, 2, 2, 3] };
            let [even, odd] = [even, odd].map(|products| code.pshufd(products, halves));
            code.sse(ty, UNPACK_LOW[2], even, odd)
        }
    }
}

fn multiply_quadwords(code: &mut Legalizer, left: Value, right: Value) -> Value {
    let mut product = multiply_even_lanes(code, left, right);
    for (one, other) in [(left, right), (right, left)] {
        if !has_clear_high_halves(code, one) {
            let high = code.shuffle_odd_lanes_down(one);
            let cross = multiply_even_lanes(code, high, other);
            let cross = code.binary_with(Opcode::ShiftLeft, cross, 32u8);
            product = code.binary(Opcode::Add, product, cross);
        }
    }
    product
}

/// A 32-bit product of operands that were at most 16 bits wide: its two halves, interleaved.
pub(super) fn multiply_extended(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    let (extension, narrow) = code.before_extensions(instruction.operand(), instruction.right())?;
    let [left, right] = narrow.map(|vector| {
        let words = code.resize(extension, vector, instruction.ty.with_lane(Type::I16));
        code.parts(words)
    });
    let upper = if extension == Extension::Sign { Pmulhw_xmm_xmmm128 } else { Pmulhuw_xmm_xmmm128 };
    let mut products = Values::new();
    for (left, right) in left.into_iter().zip(right) {
        let [low, high] = [Pmullw_xmm_xmmm128, upper].map(|half| code.sse_commutative(integers(16), half, left, right));
        products.extend([UNPACK_LOW[1], UNPACK_HIGH[1]].map(|unpack| code.sse(integers(32), unpack, low, high)));
    }
    products.truncate(instruction.ty.lanes().div_ceil(4) as usize);
    Some(code.assemble(instruction.ty, &products))
}

impl Legalizer<'_> {
    fn shuffle_odd_lanes_down(&mut self, value: Value) -> Value {
        match self.function().constant_bits(value) {
            Some(bits) => self.register_constant(self.type_of(value), bits >> 32),
            None => self.pshufd(value, [1, 1, 3, 3]),
        }
    }
}

/// For lanes of 16, 32 and, where there is one, 64 bits: the shift by an immediate and the shift by a register.
pub(super) fn shift_instructions(opcode: Opcode) -> &'static [(Code, Code)] {
    match opcode {
        Opcode::ShiftLeft => &[
            (Psllw_xmm_imm8, Psllw_xmm_xmmm128),
            (Pslld_xmm_imm8, Pslld_xmm_xmmm128),
            (Psllq_xmm_imm8, Psllq_xmm_xmmm128),
        ],
        Opcode::ShiftRightLogical => &[
            (Psrlw_xmm_imm8, Psrlw_xmm_xmmm128),
            (Psrld_xmm_imm8, Psrld_xmm_xmmm128),
            (Psrlq_xmm_imm8, Psrlq_xmm_xmmm128),
        ],
        _ => &[(Psraw_xmm_imm8, Psraw_xmm_xmmm128), (Psrad_xmm_imm8, Psrad_xmm_xmmm128)],
    }
}

/// Shifts all lanes by one scalar. An amount of the width or more shifts everything out.
pub(super) fn shift_by_scalar(
    code: &mut Legalizer,
    (by_immediate, by_register): (Code, Code),
    value: Value,
    amount: Value,
) -> Value {
    let ty = code.type_of(value);
    if let Some(amount) = code.function().constant(amount) {
        return code.sse_in_place(ty, (by_immediate, amount.min(255) as u8), &[value]);
    }
    let amount = code.resize(Extension::Zero, amount, Type::I32);
    let amount = super::lanes::first_lane(code, amount);
    code.sse(ty, by_register, value, amount)
}

fn shift(code: &mut Legalizer, opcode: Opcode, value: Value, amounts: Value) -> Option<Value> {
    use Opcode::*;
    let ty = code.type_of(value);
    let (size, constant) = (size_index(ty), code.uniform_constant(amounts));
    let lanes = code.known_lanes(amounts, ty.lane()).unwrap_or_default();
    let scalar = constant.map(|amount| code.number(Type::I32, amount.into())).or_else(|| code.common_lane(&lanes));
    let instructions = size.checked_sub(1).and_then(|index| shift_instructions(opcode).get(index));
    if scalar.is_none()
        && let Some(shifted) = avx_shortcuts::shift_lanes(code, opcode, value, amounts)
    {
        return Some(shifted);
    }
    Some(match (opcode, scalar, constant) {
        (_, _, Some(0)) => value,
        (_, Some(amount), _) if instructions.is_some() => shift_by_scalar(code, *instructions?, value, amount),
        (ShiftRightArithmetic, _, Some(amount)) if amount == u64::from(ty.bits() - 1) => {
            let zero = code.number(ty, 0);
            code.compare_registers(Predicate::SignedGreater, zero, value)
        }
        (ShiftRightArithmetic, Some(_), _) => {
            // Subtracting the sign bit where it has come to lie extends it.
            let sign = match constant {
                Some(amount) => code.number(ty, 1 << (ty.bits() - 1) >> (amount & 63)),
                None => {
                    let top = code.signed_minimum(ty);
                    code.binary(ShiftRightLogical, top, amounts)
                }
            };
            let shifted = code.binary(ShiftRightLogical, value, amounts);
            code.negate_if(sign, shifted)
        }
        (_, Some(amount), _) => {
            // Bytes are shifted as words, less the bits that crossed between them.
            let words = code.bitcast(value, integers(16));
            let shifted = shift_by_scalar(code, shift_instructions(opcode)[0], words, amount);
            let (ones, amount) = (code.ones(Type::I8), code.resize(Extension::Any, amount, Type::I8));
            let kept = code.binary(opcode, ones, amount);
            let (shifted, kept) = (code.bitcast(shifted, ty), code.cast(Splat, kept, ty));
            code.binary(And, shifted, kept)
        }
        (ShiftLeft, None, _) if code.function()[amounts].is_constant() && size < 3 => {
            let one = code.number(ty.lane(), 1);
            let factor =
                |&amount: &Value| if code.is_undefined(amount) { one } else { code.binary(ShiftLeft, one, amount) };
            let factors: Values = lanes.iter().map(factor).collect();
            let factors = code.composite(ty, &factors);
            code.binary(Multiply, value, factors)
        }
        _ if size >= 2 && instructions.is_some() => shift_each_lane(code, *instructions?, value, amounts),
        _ => return None,
    })
}

/// Shifts the whole register once for each lane, and keeps that lane.
fn shift_each_lane(code: &mut Legalizer, instructions: (Code, Code), value: Value, amounts: Value) -> Value {
    let ty = code.type_of(value);
    let (count, zero) = (ty.lanes() as u8, code.number(ty, 0));
    let shift = |lane: u8| {
        if let Some(bits) = code.function().constant_bits(amounts) {
            let amount = code.number(Type::I8, bits >> (u32::from(lane) * ty.bits()));
            return shift_by_scalar(code, instructions, value, amount);
        }
        // The instruction reads 64 bits of amount.
        let picks = [Some(lane), (count == 4).then_some(count + lane), None, None];
        let amount = code.shuffle_registers(amounts, zero, &picks[..count.into()]);
        code.sse(ty, instructions.1, value, amount)
    };
    let shifted: Values = (0..count).map(shift).collect();
    match *shifted {
        [a, b, c, d] => {
            let low = code.shuffle_registers(a, b, &[Some(0), Some(2)]);
            let high = code.shuffle_registers(c, d, &[Some(1), Some(3)]);
            code.shuffle_registers(low, high, &[0, 3, 4, 7].map(Some))
        }
        _ => code.shuffle_registers(shifted[0], shifted[1], &[Some(0), Some(3)]),
    }
}

/// `minnum` or `maxnum`, of whole registers or of their first lanes. The instruction gives its second operand when
/// either is a NaN.
pub(super) fn extremum(
    code: &mut Legalizer,
    function: MathFunction,
    is_packed: bool,
    left: Value,
    right: Value,
) -> Value {
    let ty = code.type_of(left);
    let [least, greatest, compare] = match (is_packed, ty.bits()) {
        (true, 32) => [Minps_xmm_xmmm128, Maxps_xmm_xmmm128, Cmpps_xmm_xmmm128_imm8],
        (true, _) => [Minpd_xmm_xmmm128, Maxpd_xmm_xmmm128, Cmppd_xmm_xmmm128_imm8],
        (false, 32) => [Minss_xmm_xmmm32, Maxss_xmm_xmmm32, Cmpss_xmm_xmmm32_imm8],
        (false, _) => [Minsd_xmm_xmmm64, Maxsd_xmm_xmmm64, Cmpsd_xmm_xmmm64_imm8],
    };
    const UNORDERED: u8 = 3;
    let chosen = code.sse(ty, if function == MathFunction::Minnum { least } else { greatest }, right, left);
    let is_nan = code.sse(ty, (compare, UNORDERED), left, left);
    code.blend(is_nan, right, chosen)
}
