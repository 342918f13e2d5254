//! Vector operations.

mod lanes;

use super::{Legalizer, Values};
use crate::ir::{ANY_LANE, Instruction, MathFunction, Opcode, Reduction, Value};

impl Legalizer<'_> {
    pub(super) fn lower_vector(&mut self, instruction: Instruction) -> Value {
        let ty = instruction.ty;
        let [first, second, third] = instruction.fields;
        match instruction.opcode {
            Opcode::ExtractLane => self.extract_lane(first, second),
            Opcode::InsertLane => self.insert_lane(first, second, third),
            Opcode::Splat => self.build_vector(ty, &Values::from_elem(first, ty.lanes() as usize)),
            Opcode::Shuffle => {
                let mask = self.function().indices[instruction.immediate(2) as usize..][..ty.lanes() as usize].to_vec();
                let count = self.type_of(first).lanes();
                let lane = |&index: &u32| match index {
                    ANY_LANE => self.cursor.undefined(ty.lane()),
                    _ => self.lane(if index < count { first } else { second }, index % count),
                };
                let lanes: Values = mask.iter().map(lane).collect();
                self.build_vector(ty, &lanes)
            }
            Opcode::Reduce => {
                let operands = self.operands(&instruction);
                let mut lanes = Values::from_slice(&operands[..operands.len() - 1]);
                lanes.extend(self.lanes(operands[operands.len() - 1]));
                lanes[1..].iter().fold(lanes[0], |total, &lane| self.combine(instruction.reduction(), total, lane))
            }
            _ if ty.is_aggregate() => self.unsupported(&instruction),
            _ => self.lane_by_lane(instruction),
        }
    }

    /// One step of a reduction.
    fn combine(&mut self, reduction: Reduction, left: Value, right: Value) -> Value {
        let (opcode, detail) = match reduction {
            Reduction::Add => (Opcode::Add, 0),
            Reduction::Multiply => (Opcode::Multiply, 0),
            Reduction::And => (Opcode::And, 0),
            Reduction::Or => (Opcode::Or, 0),
            Reduction::Xor => (Opcode::Xor, 0),
            Reduction::SignedMax => (Opcode::SignedMax, 0),
            Reduction::SignedMin => (Opcode::SignedMin, 0),
            Reduction::UnsignedMax => (Opcode::UnsignedMax, 0),
            Reduction::UnsignedMin => (Opcode::UnsignedMin, 0),
            Reduction::FloatAdd => (Opcode::FloatAdd, 0),
            Reduction::FloatMultiply => (Opcode::FloatMultiply, 0),
            Reduction::FloatMax => (Opcode::Math, MathFunction::Maxnum as u8),
            Reduction::FloatMin => (Opcode::Math, MathFunction::Minnum as u8),
            Reduction::FloatMaximum => (Opcode::Math, MathFunction::Maximum as u8),
            Reduction::FloatMinimum => (Opcode::Math, MathFunction::Minimum as u8),
        };
        self.emit(Instruction::new(opcode, self.type_of(left), &[left, right]).with_detail(detail))
    }
}
