//! Gives registers to the instructions that legalization chose (`Opcode::Native`).

use smallvec::SmallVec;

use super::{Selector, width_of};
use crate::ir::{Type, Value};
use crate::machine::Operand;
use crate::target::NativeForm;

impl Selector<'_> {
    /// The definition, if there is one, and then the uses of a native instruction whose operands are `sources`.
    pub fn native_operands(&mut self, value: Value, sources: &[Value]) -> SmallVec<[Operand; 4]> {
        let instruction = self.at(value);
        let form = NativeForm::from_bits_retain(instruction.detail);
        let mut operands: SmallVec<[Operand; 4]> = SmallVec::new();
        if instruction.ty != Type::VOID {
            operands.push(Operand::write(self.destination(value), width_of(instruction.ty)));
        }
        for (index, &source) in sources.iter().enumerate() {
            let operand = Operand::read(self.register(source), width_of(self.at(source).ty));
            operands.push(match index {
                _ if !form.contains(NativeForm::TIED) => operand,
                0 => operand.tied(),
                _ if form.contains(NativeForm::COMMUTES) => operand.tied(),
                // The move that brings the first operand into the destination must not destroy the others.
                _ if operand.register == operands[1].register => operand,
                _ => operand.overlapping(),
            });
        }
        operands
    }

    /// A float as the first lane of a vector, or the reverse.
    pub(super) fn native_move(&mut self, value: Value) {
        let source = self.function.operands(value)[0];
        let width = width_of(self.at(value).ty).min(width_of(self.at(source).ty));
        let (destination, source) = (self.destination(value), self.register(source));
        self.copy(destination, source, width);
    }
}
