//! Lane-wise arithmetic in NEON.

use crate::codegen::legalize::Legalizer;
use crate::codegen::parts::integers;
use crate::ir::{Instruction, MathFunction, Opcode, Type, Value};
use crate::target::aarch64::neon::*;

/// The instruction that does the whole operation, less its lane size.
fn single_instruction(instruction: &Instruction) -> Option<NeonWord> {
    use Opcode::*;
    Some(match instruction.opcode {
        Add => ADD,
        Subtract => SUB,
        Absolute => ABS,
        UnsignedAddSaturating => UQADD,
        SignedAddSaturating => SQADD,
        UnsignedSubtractSaturating => UQSUB,
        SignedSubtractSaturating => SQSUB,
        FloatAdd => FADD,
        FloatSubtract => FSUB,
        FloatMultiply => FMUL,
        FloatDivide => FDIV,
        SquareRoot => FSQRT,
        FloatToSigned | FloatToSignedSaturating => FCVTZS,
        FloatToUnsigned | FloatToUnsignedSaturating => FCVTZU,
        SignedToFloat => SCVTF,
        UnsignedToFloat => UCVTF,
        Math => match instruction.math() {
            MathFunction::Floor => FRINTM,
            MathFunction::Ceil => FRINTP,
            MathFunction::Trunc => FRINTZ,
            MathFunction::Rint => FRINTX,
            MathFunction::Nearbyint => FRINTI,
            MathFunction::Round => FRINTA,
            MathFunction::Roundeven => FRINTN,
            MathFunction::Minnum => FMINNM,
            MathFunction::Maxnum => FMAXNM,
            MathFunction::Minimum => FMIN,
            MathFunction::Maximum => FMAX,
            _ => return None,
        },
        _ if instruction.ty.bits() == 64 => return None,
        Multiply => MUL,
        UnsignedMin => UMIN,
        UnsignedMax => UMAX,
        SignedMin => SMIN,
        SignedMax => SMAX,
        CountLeadingZeros => CLZ,
        _ => return None,
    })
}

pub(super) fn operation(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    use Opcode::*;
    let (opcode, ty) = (instruction.opcode, instruction.ty);
    let [left, right, addend] = instruction.triple();
    if let Some(fused) = widening(code, instruction) {
        return Some(fused);
    } else if let Some(word) = single_instruction(instruction) {
        // A conversion takes its size from the float side.
        let sized = if code.type_of(left).is_float() { code.type_of(left) } else { ty };
        return Some(code.neon(ty, word.on(sized), &code.operands(instruction)));
    }
    Some(match opcode {
        Xor if code.is_all_ones(right) => code.neon(ty, MVN.full(), &[left]),
        And => code.neon(ty, AND.full(), &[left, right]),
        Or => code.neon(ty, ORR.full(), &[left, right]),
        Xor => code.neon(ty, EOR.full(), &[left, right]),
        MultiplyAdd => code.neon_in_place(ty, FMLA.on(ty), &[addend, left, right]),
        Math if instruction.math() == MathFunction::Fma => code.neon_in_place(ty, FMLA.on(ty), &[addend, left, right]),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => shift(code, opcode, left, right),
        CountOnes => {
            let mut counts = code.neon(Type::BYTES16, CNT.full(), &[left]);
            for bits in [8, 16, 32].into_iter().filter(|&bits| bits < ty.bits()) {
                counts = code.neon(integers(2 * bits), UADDLP.on(integers(bits)), &[counts]);
            }
            counts
        }
        ReverseBits => {
            let swapped = code.swap_lane_bytes(left);
            code.neon(ty, RBIT.full(), &[swapped])
        }
        CountTrailingZeros if ty.bits() < 64 => {
            let reversed = code.unary(ReverseBits, left);
            code.unary(CountLeadingZeros, reversed)
        }
        _ => return None,
    })
}

fn shift(code: &mut Legalizer, opcode: Opcode, value: Value, amounts: Value) -> Value {
    let ty = code.type_of(value);
    let is_signed = opcode == Opcode::ShiftRightArithmetic;
    let word = match code.uniform_constant(amounts).map(|amount| (amount % u64::from(ty.bits())) as u32) {
        Some(0) => return value,
        Some(amount) if opcode == Opcode::ShiftLeft => SHL.left_by(ty.bits(), amount),
        Some(amount) => if is_signed { SSHR } else { USHR }.right_by(ty.bits(), amount),
        None => {
            let leftward = if opcode == Opcode::ShiftLeft { amounts } else { code.neon(ty, NEG.on(ty), &[amounts]) };
            return code.neon(ty, if is_signed { SSHL } else { USHL }.on(ty), &[value, leftward]);
        }
    };
    code.neon(ty, word.full(), &[value])
}

/// For a register that is an extended half of another: that one, whether it is unsigned, and whether it is the high half.
fn extension_of(code: &Legalizer, value: Value, narrow: Type) -> Option<(Value, bool, bool)> {
    let (word, operands) = code.native_definition(value)?;
    let mut kinds = [(false, false), (false, true), (true, false), (true, true)].into_iter();
    let is_it = |&(is_unsigned, is_high): &(bool, bool)| {
        word == if is_unsigned { USHLL } else { SSHLL }.left_by(narrow.bits(), 0).full_if(is_high).0
    };
    kinds.find(is_it).map(|(is_unsigned, is_high)| (operands[0], is_unsigned, is_high))
}

/// Folds the extension of an operand into an addition, subtraction or multiplication.
fn widening(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    let (opcode, ty) = (instruction.opcode, instruction.ty);
    if !matches!(opcode, Opcode::Add | Opcode::Subtract | Opcode::Multiply) || ty.bits() == 8 {
        return None;
    }
    let ([left, right], narrow) = (instruction.pair(), integers(ty.bits() / 2));
    let (words, operands, (_, is_unsigned, is_high)) =
        match (opcode, extension_of(code, left, narrow), extension_of(code, right, narrow)) {
            (_, Some(one), Some(other)) if (one.1, one.2) == (other.1, other.2) => {
                let words = match opcode {
                    Opcode::Add => [SADDL, UADDL],
                    Opcode::Subtract => [SSUBL, USUBL],
                    _ => [SMULL, UMULL],
                };
                (words, [one.0, other.0], one)
            }
            (Opcode::Add, _, Some(other)) => ([SADDW, UADDW], [left, other.0], other),
            (Opcode::Add, Some(one), _) => ([SADDW, UADDW], [right, one.0], one),
            (Opcode::Subtract, _, Some(other)) => ([SSUBW, USUBW], [left, other.0], other),
            _ => return None,
        };
    Some(code.neon(ty, words[usize::from(is_unsigned)].lanes(narrow).full_if(is_high), &operands))
}
