//! A value that goes from slot to slot normally passes through the float scratch register. Where those registers are
//! turned off, an integer register is lent for the moment, and waits in a slot of its own.

use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand, Operation, RecipeId, VReg};
use crate::ir::Slot;

#[derive(Clone, Copy)]
pub struct Loan {
    pub(super) save: Instruction,
    restore: Instruction,
}

impl Loan {
    pub(super) fn plan(context: &Context, function: &mut MachineFunction) -> Option<Loan> {
        function.instructions.iter().find(|it| matches!(it.operation, Operation::CopySlot | Operation::StoreRecipe))?;
        // No unwinder looks at a register that calls may change.
        let is_free = |&&it: &&_| !(context.reserved | context.convention.preserved).contains(it);
        let registers = context.machine().registers[0];
        let register = *registers.iter().find(is_free).unwrap_or(&registers[0]);
        let slot = Anchor::Slot(function.new_slot(8, 8));
        let mut access = |operation: Operation, operand: Operand| {
            function.with_operands(Instruction::new(operation, 8).anchored(slot, 0), &[operand.at(register)])
        };
        let save = access(Operation::Store, Operand::read(VReg::NONE, 8));
        Some(Loan { save, restore: access(Operation::Load, Operand::write(VReg::NONE, 8)) })
    }

    /// What stands for a `CopySlot` or a `StoreRecipe`.
    pub fn expand(&self, function: &MachineFunction, copy: &Instruction) -> [Instruction; 4] {
        let Instruction { first_operand, operand_count, .. } = self.restore;
        let fetch = match copy.operation {
            Operation::CopySlot => {
                Instruction { width: copy.width, ..self.restore }.anchored(Anchor::Slot(Slot(copy.immediate as u32)), 0)
            }
            _ => Instruction { first_operand, operand_count, ..function.recipes[RecipeId(copy.immediate as u32)] },
        };
        [self.save, fetch, Instruction { width: copy.width, ..self.save }.anchored(copy.anchor, 0), self.restore]
    }
}
