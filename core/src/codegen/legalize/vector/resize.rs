//! Changes the lane width of packed vectors, a factor of two at a time.

use super::{WHOLE, register};
use crate::codegen::legalize::casts::Extension;
use crate::codegen::legalize::{Legalizer, Values};
use crate::ir::{Instruction, Opcode, Type, Value};

impl Legalizer<'_> {
    /// An operation whose result has lanes of another width than its operand's.
    pub(super) fn change_width(&mut self, instruction: Instruction) -> Option<Value> {
        use Opcode::*;
        let (value, to) = (instruction.operand(), instruction.ty);
        let from = self.type_of(value);
        match instruction.opcode {
            Truncate | ZeroExtend | FloatTruncate | FloatExtend => Some(self.resize_packed(Extension::Zero, value, to)),
            SignExtend => Some(self.resize_packed(Extension::Sign, value, to)),
            // With a bit to spare, the signed conversion serves both.
            SignedToFloat | UnsignedToFloat if from.bits() < to.bits() => {
                let extension = Extension::signed_if(instruction.opcode == SignedToFloat);
                let wide = self.resize(extension, value, to.with_lane(Type::integer(to.bits())));
                Some(self.cast(SignedToFloat, wide, to))
            }
            FloatToSigned | FloatToUnsigned if from.bits() > to.bits() => {
                let wide = self.cast(FloatToSigned, value, from.with_lane(Type::integer(from.bits())));
                Some(self.resize(Extension::Any, wide, to))
            }
            _ => None,
        }
    }

    pub(in crate::codegen::legalize) fn resize_packed(
        &mut self,
        extension: Extension,
        vector: Value,
        to: Type,
    ) -> Value {
        if self.function()[vector].is_constant() && !to.is_float() {
            let lanes = self.lanes(vector).into_iter();
            let lanes: Values = lanes.map(|lane| self.resize(extension, lane, to.lane())).collect();
            return self.build_vector(to, &lanes);
        }
        if let Some(narrow) = self.before_extension(vector, Extension::Zero) {
            return self.resize(Extension::Zero, narrow, to);
        }
        let registers = self.parts(vector);
        let resized = self.resize_registers(Some(extension), registers, to.lanes(), to.bits());
        let result = self.reinterpret(to, &resized);
        if extension != Extension::Any && !to.is_float() && to.bits() > self.type_of(vector).bits() {
            let opcode = if extension == Extension::Sign { Opcode::SignExtend } else { Opcode::ZeroExtend };
            self.scratch.vectors.origins.insert(result, Instruction::new(opcode, to, &[vector]));
        }
        result
    }

    /// Makes the `lanes` in `registers` `bits` wide. With no extension they are a mask.
    pub(super) fn resize_registers(
        &mut self,
        extension: Option<Extension>,
        mut registers: Values,
        lanes: u32,
        bits: u32,
    ) -> Values {
        let (unit, from) = (self.unit, self.type_of(registers[0]));
        if let Some(wide) = self.wide_unit()
            && from.bits() < bits
            && (lanes * bits).is_multiple_of(WHOLE.total_bits())
            && let Some(wholes) = wide.extend(self, extension.unwrap_or(Extension::Sign), &registers, lanes, bits)
        {
            let lane = if from.is_float() { Type::DOUBLE } else { Type::integer(bits) };
            return self.split_wholes(&wholes, register(lane));
        }
        loop {
            let ty = self.type_of(registers[0]);
            let pair = |index: usize| (registers[index / 2], index % 2 == 1);
            registers = if ty.bits() < bits {
                let halves = (0..lanes.div_ceil(ty.lanes() / 2) as usize).map(pair);
                // `Any` doubles each lane, which is what a mask needs.
                halves
                    .map(|(register, is_high)| {
                        unit.extend(self, extension.unwrap_or(Extension::Any), register, is_high)
                    })
                    .collect()
            } else if ty.bits() > bits {
                let undefined = self.cursor.undefined(ty);
                let pairs = registers.chunks(2).map(|pair| (pair[0], pair.get(1).copied().unwrap_or(undefined)));
                pairs.map(|(low, high)| unit.truncate(self, low, high, extension.is_none())).collect()
            } else {
                return registers;
            };
        }
    }
}
