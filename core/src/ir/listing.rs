//! A readable listing of a function between passes.

use std::fmt::Write;

use super::{Function, Module, Opcode, OpcodeClass, Symbol, Type, Value};

impl Function {
    pub fn listing(&self, module: &Module) -> String {
        let mut text = String::new();
        for block in self.blocks.ids().filter(|&block| !self.instructions(block).is_empty()) {
            let typed = |&parameter: &Value| format!("{parameter:?}: {}", module.types.name(self[parameter].ty));
            let parameters: Vec<String> = self.parameters(block).iter().map(typed).collect();
            let _ = write!(text, "{block:?}({}):", parameters.join(", "));
            for &value in self.instructions(block) {
                let _ = write!(text, "\n  {}", self.describe(module, value));
            }
            for edge in self.edges(block) {
                let _ = write!(text, " {:?}({})", edge.target, self.describe_list(module, self.edge_arguments(edge)));
            }
            text.push('\n');
        }
        text
    }

    fn describe(&self, module: &Module, value: Value) -> String {
        let instruction = &self[value];
        let mut text = String::new();
        if instruction.ty != Type::VOID {
            let results: Vec<Value> = self.results(value).collect();
            let _ = write!(text, "{}: {} = ", self.describe_list(module, &results), module.types.name(instruction.ty));
        }
        let detail = match instruction.opcode {
            Opcode::Compare => format!(", {:?}", instruction.predicate()),
            Opcode::FloatCompare => format!(", {:?}", instruction.float_predicate()),
            Opcode::Math => format!(", {:?}", instruction.math()),
            Opcode::Reduce => format!(", {:?}", instruction.reduction()),
            Opcode::AtomicUpdate => format!(", {:?}", instruction.atomic_operation()),
            Opcode::Offset => format!(", {}", instruction.offset()),
            Opcode::Index => format!(" << {}, {}", instruction.shift(), instruction.displacement()),
            Opcode::Shuffle => format!(", {:?}", self.shuffle_mask(value)),
            Opcode::ExtractMember => format!(", {}", instruction.immediate(1)),
            Opcode::InsertMember => format!(", {}", instruction.immediate(2)),
            Opcode::LifetimeStart | Opcode::LifetimeEnd => format!("{:?}", instruction.slot()),
            Opcode::ThreadLocalAddress => format!("@{}", module.symbols[instruction.symbol()].written_name()),
            _ => String::new(),
        };
        let _ = write!(text, "{:?} {}{detail}", instruction.opcode, self.describe_list(module, self.operands(value)));
        text
    }

    fn describe_list(&self, module: &Module, values: &[Value]) -> String {
        values.iter().map(|&value| self.describe_operand(module, value)).collect::<Vec<String>>().join(", ")
    }

    fn describe_operand(&self, module: &Module, value: Value) -> String {
        let instruction = &self[value];
        let plus = || if instruction.offset() == 0 { String::new() } else { format!("{:+}", instruction.offset()) };
        match instruction.opcode {
            Opcode::Constant if instruction.ty.is_float() => format!("{:#x}", instruction.bits()),
            Opcode::Constant => instruction.ty.sign_extend(instruction.bits()).to_string(),
            Opcode::WideConstant => format!("{:x?}", &self.words[instruction.span().range()]),
            Opcode::Composite => format!("<{}>", self.describe_list(module, self.operands(value))),
            Opcode::Symbol => format!("@{}{}", module.symbols[instruction.symbol()].written_name(), plus()),
            Opcode::SlotAddress => format!("{:?}{}", instruction.slot(), plus()),
            Opcode::LabelAddress => format!("{:?}", instruction.label()),
            opcode if opcode.class() == OpcodeClass::Constant => format!("{opcode:?}"),
            _ => format!("{value:?}"),
        }
    }
}

impl Symbol {
    /// As LLVM writes it after the `@`: in quotes and with escapes, unless it is a plain name.
    pub fn written_name(&self) -> String {
        super::print::identifier(&self.name)
    }
}
