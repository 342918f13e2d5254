//! Reductions: a tree of vector operations where the order is free, else a chain of scalar ones.

use super::{Picks, is_computable};
use crate::codegen::legalize::Legalizer;
use crate::codegen::legalize::casts::Extension;
use crate::codegen::parts::is_mask;
use crate::ir::{Flags, Instruction, MathFunction, Opcode, Predicate, Reduction, Type, Value};

impl Legalizer<'_> {
    pub(super) fn reduce(&mut self, instruction: Instruction) -> Value {
        let reduction = instruction.reduction();
        let mut terms = self.operands(&instruction);
        let is_ordered = terms.len() == 2 && !instruction.flags.contains(Flags::REASSOCIATE);
        let vector = terms.remove(terms.len() - 1);
        let ty = self.type_of(vector);
        if is_mask(ty) {
            return self.reduce_mask(reduction, vector);
        } else if is_computable(ty) && ty.lanes().is_power_of_two() && !is_ordered {
            terms.push(self.reduce_as_tree(reduction, vector));
        } else {
            terms.extend(self.lanes(vector));
        }
        self.combine_all(reduction, &terms)
    }

    fn reduce_mask(&mut self, reduction: Reduction, mask: Value) -> Value {
        use Reduction::*;
        let ty = Type::integer(self.type_of(mask).lanes());
        let bits = self.bitcast(mask, ty);
        match reduction {
            Or | UnsignedMax | SignedMin => self.compare_with(Predicate::NotEqual, bits, 0),
            Add | Xor => {
                let count = self.unary(Opcode::CountOnes, bits);
                self.resize(Extension::Any, count, Type::I1)
            }
            _ => {
                let ones = self.ones(ty);
                self.compare(Predicate::Equal, bits, ones)
            }
        }
    }

    fn reduce_as_tree(&mut self, reduction: Reduction, vector: Value) -> Value {
        let ty = self.type_of(vector);
        let registers = self.parts(vector);
        let mut register = self.combine_all(reduction, &registers);
        let count = self.type_of(register).lanes();
        let mut lanes = ty.lanes().min(count);
        if let Some(total) = self.unit.reduce(self, reduction, register, lanes) {
            return total;
        }
        while lanes > 1 {
            lanes /= 2;
            let picks: Picks = (0..count).map(|lane| (lane < lanes).then_some((lane + lanes) as u8)).collect();
            let upper = self.shuffle_registers(register, register, &picks);
            register = self.combine_all(reduction, &[register, upper]);
        }
        self.register_lane(register, ty.lane(), 0)
    }

    fn combine_all(&mut self, reduction: Reduction, terms: &[Value]) -> Value {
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
        let ty = self.type_of(terms[0]);
        let combine =
            |total: Value, &term: &Value| self.emit(Instruction::new(opcode, ty, &[total, term]).with_detail(detail));
        terms[1..].iter().fold(terms[0], combine)
    }
}
