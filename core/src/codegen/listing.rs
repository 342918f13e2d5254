//! A readable listing of a function in machine IR.

use std::fmt::Write;

use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand, Operation, Register, Role, VReg};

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
        let mut parts: Vec<String> =
            self.operands(instruction).iter().map(|it| describe_operand(context, it)).collect();
        match instruction.anchor {
            _ if instruction.operation == Operation::Constant => {
                parts.push(format!("#{:#x}", instruction.wide_immediate()))
            }
            Anchor::None if instruction.displacement == 0 => {}
            Anchor::None => parts.push(format!("[{:+}]", instruction.displacement)),
            Anchor::Symbol(symbol) | Anchor::Got(symbol) => {
                parts.push(format!(
                    "[@{}{:+}]",
                    context.module.symbols[symbol].display_name(),
                    instruction.displacement
                ));
            }
            anchor => parts.push(format!("[{anchor:?}{:+}]", instruction.displacement)),
        }
        // A quoted name is the immediate, decoded.
        if instruction.immediate != 0 && instruction.operation != Operation::Constant && !name.starts_with('`') {
            parts.push(format!("#{}", instruction.immediate));
        }
        format!("{name} {}", parts.join(", "))
    }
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
