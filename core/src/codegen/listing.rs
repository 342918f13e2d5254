//! A readable listing of a function in machine IR.

use std::fmt::Write;

use crate::codegen::context::Context;
use crate::codegen::machine::{
    Anchor, Instruction, MachineFunction, Operand, Operation, RecipeId, Register, Role, VReg,
};
use crate::ir::Slot;

impl MachineFunction {
    pub fn listing(&self, context: &Context) -> String {
        let mut text = String::new();
        for (block, data) in self.blocks.entries().filter(|(_, data)| !data.instructions.is_empty()) {
            let _ = write!(text, "{block:?}({}): ; {:.3}", list(self.parameters(block)), data.frequency);
            for instruction in self.instructions(block).iter().filter(|it| it.operation != Operation::Nothing) {
                let _ = write!(text, "\n  {}", self.describe(context, instruction));
            }
            for edge in self.edges(block) {
                let _ = write!(text, " {:?}({})", edge.target, list(self.edge_arguments(edge)));
            }
            text.push('\n');
        }
        text
    }

    pub fn describe(&self, context: &Context, instruction: &Instruction) -> String {
        let name = match instruction.operation {
            Operation::Target | Operation::Branch => (context.machine().name)(instruction),
            other => format!("{other:?}"),
        };
        let template = name.strip_prefix('`').and_then(|name| name.strip_suffix('`'));
        let mut text = template.unwrap_or(&name).to_owned();
        let mut separator = if text.contains(' ') { ", " } else { " " };
        let mut parts: Vec<String> = Vec::new();
        for (index, operand) in self.operands(instruction).iter().enumerate() {
            let (hole, operand) = (format!("${index}"), describe_operand(context, operand));
            if text.contains(&hole) {
                text = text.replace(&hole, &operand);
            } else {
                parts.push(operand);
            }
        }
        parts.extend(describe_address(context, instruction));
        match instruction.operation {
            Operation::Constant => parts.push(format!("#{:#x}", instruction.wide_immediate())),
            Operation::CopySlot => parts.push(format!("[{:?}]", Slot(instruction.immediate as u32))),
            Operation::StoreRecipe => {
                let recipe = self.recipes[RecipeId(instruction.immediate as u32)];
                parts.push(self.describe(context, &Instruction { first_operand: 0, operand_count: 0, ..recipe }));
            }
            // Their immediates are indices in tables.
            Operation::Call | Operation::Assembly => {}
            _ if instruction.immediate != 0 && template.is_none() => parts.push(format!("#{}", instruction.immediate)),
            _ => {}
        }
        for part in parts {
            text = text + std::mem::replace(&mut separator, ", ") + &part;
        }
        text
    }
}

fn describe_address(context: &Context, instruction: &Instruction) -> Option<String> {
    let has_displacement =
        !matches!(instruction.operation, Operation::Constant | Operation::Call | Operation::Assembly);
    let displacement = match instruction.displacement {
        displacement if has_displacement && displacement != 0 => format!("{displacement:+}"),
        _ => String::new(),
    };
    let anchor = match instruction.anchor {
        Anchor::None if displacement.is_empty() => return None,
        Anchor::None => String::new(),
        Anchor::Symbol(symbol) | Anchor::Got(symbol) => format!("@{}", context.module.symbols[symbol].written_name()),
        Anchor::Slot(slot) => format!("{slot:?}"),
        anchor => format!("{anchor:?}"),
    };
    Some(format!("[{anchor}{displacement}]"))
}

fn list(registers: &[VReg]) -> String {
    registers.iter().map(|register| format!("{register:?}")).collect::<Vec<String>>().join(", ")
}

/// `=` marks a definition, `&` an overlapping operand, and `:` the location or fixed register.
fn describe_operand(context: &Context, operand: &Operand) -> String {
    let place = match operand.location.get().or(operand.fixed.get()) {
        _ if operand.location == Register::MEMORY => ":memory".to_owned(),
        Some(register) => format!(":{}", context.name_of(register)),
        None => String::new(),
    };
    let mark = |role: Role, sign: &'static str| if operand.role.contains(role) { sign } else { "" };
    format!("{}{}{:?}{place}", mark(Role::DEFINITION, "="), mark(Role::OVERLAPS, "&"), operand.register)
}
