//! `half`, alone or in vectors. All processors convert it, and those with `fullfp16` compute with it.

use super::super::neon::NeonWord;
use super::spelled;
use crate::codegen::legalize::{Legalizer, Values, register};
use crate::codegen::parts::{integers, is_packed};
use crate::ir::{Instruction, MathFunction, Opcode, Type, Value};
use crate::target::Features;

const WIDEN: NeonWord = NeonWord(0x0e21_7800);
const NARROW: NeonWord = NeonWord(0x0e21_6800);

pub fn operation(code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
    use Opcode::*;
    let (ty, operands) = (instruction.ty, code.operands(instruction));
    let from = code.type_of(operands[0]);
    if ty.lane() == Type::HALF
        && code.context.features.contains(Features::FULL_FP16)
        && let Some(result) = directly(code, instruction, &operands)
    {
        return Some(result);
    }
    if !is_packed(from) {
        return None;
    }
    let floats = ty.with_lane(Type::FLOAT);
    let widened = |code: &mut Legalizer| -> Values { operands.iter().map(|&it| widen(code, it)).collect() };
    Some(match (instruction.opcode, from.lane(), ty.lane()) {
        (FloatExtend, Type::HALF, Type::FLOAT) => widen(code, operands[0]),
        (FloatTruncate, Type::FLOAT, Type::HALF) => narrow(code, operands[0]),
        // A `float` is precise enough that rounding twice does no harm.
        (FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | SquareRoot, Type::HALF, _) => {
            let operands = widened(code);
            let result = code.emit_like(instruction, floats, &operands);
            narrow(code, result)
        }
        (SignedToFloat | UnsignedToFloat, _, Type::HALF) => {
            let result = code.emit_like(instruction, floats, &operands);
            narrow(code, result)
        }
        (FloatExtend | FloatCompare | FloatToSigned | FloatToUnsigned, Type::HALF, _) => {
            let operands = widened(code);
            code.emit_like(instruction, ty, &operands)
        }
        _ => return None,
    })
}

fn directly(code: &mut Legalizer, instruction: &Instruction, operands: &[Value]) -> Option<Value> {
    use MathFunction::*;
    let ty = instruction.ty;
    if operands.iter().any(|&operand| code.type_of(operand) != ty) {
        return None;
    }
    let fused = if ty.is_vector() { ("fmla", "2, 0, 1") } else { ("fmadd", "r, 0, 1, 2") };
    let (unary, binary) = (|mnemonic| (mnemonic, "r, 0"), |mnemonic| (mnemonic, "r, 0, 1"));
    let (mnemonic, spelling) = match instruction.opcode {
        Opcode::FloatAdd => binary("fadd"),
        Opcode::FloatSubtract => binary("fsub"),
        Opcode::FloatMultiply => binary("fmul"),
        Opcode::FloatDivide => binary("fdiv"),
        Opcode::SquareRoot => unary("fsqrt"),
        Opcode::MultiplyAdd => fused,
        Opcode::Math => match instruction.math() {
            Fma => fused,
            Floor => unary("frintm"),
            Ceil => unary("frintp"),
            Trunc => unary("frintz"),
            Rint => unary("frintx"),
            Nearbyint => unary("frinti"),
            Round => unary("frinta"),
            Roundeven => unary("frintn"),
            Minnum => binary("fminnm"),
            Maxnum => binary("fmaxnm"),
            Minimum => binary("fmin"),
            Maximum => binary("fmax"),
            _ => return None,
        },
        _ => return None,
    };
    let parts = code.all_parts(operands);
    let count = parts.len() / operands.len();
    let mut results = Values::new();
    for index in 0..count {
        let registers: Values = parts[index..].iter().copied().step_by(count).collect();
        results.push(spelled::emit(code, mnemonic, spelling, code.type_of(registers[0]), &registers)?);
    }
    Some(code.assemble(ty, &results))
}

fn widen(code: &mut Legalizer, halves: Value) -> Value {
    let (ty, parts) = (code.type_of(halves).with_lane(Type::FLOAT), code.parts(halves));
    let widen = |index: usize| code.neon(register(Type::FLOAT), WIDEN.full_if(index % 2 == 1), &[parts[index / 2]]);
    let floats: Values = (0..ty.lanes().div_ceil(4) as usize).map(widen).collect();
    code.assemble(ty, &floats)
}

fn narrow(code: &mut Legalizer, floats: Value) -> Value {
    let (ty, parts) = (code.type_of(floats).with_lane(Type::HALF), code.parts(floats));
    let narrow = |pair: &[Value]| {
        let low = code.neon(integers(16), NARROW, &pair[..1]);
        pair.get(1).map_or(low, |&high| code.neon_in_place(integers(16), NARROW.full(), &[low, high]))
    };
    let halves: Values = parts.chunks(2).map(narrow).collect();
    code.assemble(ty, &halves)
}
