//! Debug locations, and the records of what variables hold.

use super::function::{Body, slot_name, value_name};
use super::operand::number;
use super::{joined, nodes};

use crate::error::Result;
use crate::ir::debug::{Expression, Fragment, Node, NodeId, Nodes, Operation, Record, RecordKind, RecordOperand};
use crate::ir::{Block, Opcode, OpcodeClass, Origin, Type, Value};

/// How many typedefs and qualifiers are followed to a size.
const MOST_TYPE_STEPS: usize = 32;
const NO_VALUE: &str = "i1 poison";

impl Body<'_, '_> {
    /// Gives each record to the first block that ends at its origin or later.
    pub(super) fn deal_records(&mut self) {
        let function = self.function;
        if function.debug.records.is_empty() {
            return;
        }
        self.is_printed.reset(function.values.len(), false);
        let mut ends: Vec<(Origin, Block)> = Vec::new();
        for (block, _) in self.blocks.entries().filter(|(_, text)| text.is_reached) {
            ends.push((function[function.terminator(block)].origin, block));
            let values = function.parameters(block).iter().chain(function.instructions(block));
            values.for_each(|&value| self.is_printed[value] = true);
        }
        ends.sort_unstable();
        for record in function.debug.records.iter().rev() {
            if let Some(&(_, block)) = ends.get(ends.partition_point(|end| end.0 < record.origin)) {
                self.blocks[block].records.push(*record);
            }
        }
    }

    /// Adds the records that come before an instruction, and takes up its location.
    pub(super) fn enter(&mut self, value: Value) -> Result<()> {
        let (Some(nodes), Some(_)) = (self.printer.metadata.nodes, self.function.debug.subprogram.get()) else {
            return Ok(());
        };
        let instruction = &self.function[value];
        let is_due = |record: &mut Record| match instruction.opcode {
            Opcode::Caught => false,
            opcode => record.origin <= instruction.origin || opcode.class() == OpcodeClass::Terminator,
        };
        while let Some(record) = self.blocks[self.block].records.pop_if(is_due) {
            self.record(nodes, &record)?;
        }
        let source = self.function.origins.sources[instruction.origin];
        // LLVM wants a location on every call that it might inline.
        let has_one = source.location != NodeId::NONE || matches!(instruction.opcode, Opcode::Call | Opcode::Invoke);
        self.location = match has_one {
            true => format!(", !dbg {}", self.printer.metadata.location(source.location, source.inlined_at)),
            false => String::new(),
        };
        Ok(())
    }

    fn record(&mut self, nodes: Nodes, record: &Record) -> Result<()> {
        let mut expression = nodes.expression(record.expression)?;
        let kind = match record.kind {
            RecordKind::Label => "label",
            RecordKind::Value => "value",
            RecordKind::Address => "declare",
            RecordKind::Stored { address } => {
                expression.operations = nodes.expression(address)?.operations;
                expression.operations.push(Operation::Dereference);
                "value"
            }
            RecordKind::Part(fragment) => {
                let Some(fragment) = within_variable(nodes, record.subject, fragment)? else { return Ok(()) };
                expression.fragment = fragment;
                "value"
            }
            // The first has no spelling, and the second becomes other kinds as its function is read.
            RecordKind::Mention | RecordKind::Assignment { .. } => return Ok(()),
        };
        let subject = self.printer.metadata.reference(record.subject);
        let call = self.function.origins.sources[record.origin].inlined_at;
        let location = self.printer.metadata.location(record.location, call);
        let operands = match record.kind {
            RecordKind::Label => subject,
            _ => {
                let (values, expression) = self.described_values(record, expression);
                format!("{values}, {subject}, {expression}")
            }
        };
        self.raw_line(&format!("    #dbg_{kind}({operands}, {location})"));
        Ok(())
    }

    /// The record's operands and its expression.
    fn described_values(&mut self, record: &Record, mut expression: Expression) -> (String, String) {
        let function = self.function;
        let operands = &function.debug.operands[record.operands.range()];
        let is_list = expression.operations.iter().any(|operation| matches!(operation, Operation::Argument(_)));
        let mut values: Vec<Option<String>> = operands.iter().map(|&operand| self.described_value(operand)).collect();
        // An instruction for the offset would be code that only the debugger needs.
        if let (false, &[RecordOperand::Value(value)]) = (is_list, operands)
            && let address = function[function.resolved(value)]
            && address.opcode == Opcode::SlotAddress
            && address.offset() != 0
        {
            values[0] = Some(format!("ptr {}", slot_name(address.slot())));
            if expression.operations.is_empty() && record.kind != RecordKind::Address {
                expression.operations.push(Operation::IsValue);
            }
            expression.operations.insert(0, Operation::Offset(address.offset()));
        }
        match (values.into_iter().collect::<Option<Vec<String>>>(), nodes::expression(&expression)) {
            (Some(values), Some(text)) if is_list && !values.is_empty() => {
                (format!("!DIArgList({})", joined(values)), text)
            }
            (Some(values), Some(text)) if values.len() == 1 => (joined(values), text),
            _ => {
                expression.operations.clear();
                let nothing = if record.kind == RecordKind::Address { "ptr poison" } else { NO_VALUE };
                (nothing.into(), nodes::expression(&expression).unwrap_or_default())
            }
        }
    }

    fn described_value(&mut self, operand: RecordOperand) -> Option<String> {
        match operand {
            RecordOperand::Value(value) => {
                let value = self.function.resolved(value);
                match self.function[value] {
                    address if address.opcode == Opcode::SlotAddress && address.offset() != 0 => None,
                    constant if constant.is_constant() && constant.opcode != Opcode::Composite => {
                        Some(self.typed(value))
                    }
                    _ if !self.is_printed[value] => None,
                    _ => Some(format!("{} {}", self.printer.type_name(self.type_of(value)), value_name(value))),
                }
            }
            RecordOperand::Number { words, bits } => Some(format!("i{bits} {}", number(Type::integer(bits), &words))),
            RecordOperand::Symbol(symbol) => Some(format!("ptr {}", self.printer.name(symbol))),
            RecordOperand::Undefined => None,
        }
    }
}

/// LLVM refuses a fragment that covers its variable, or passes its end. `None` if it lies outside.
fn within_variable(nodes: Nodes, variable: NodeId, fragment: Fragment) -> Result<Option<Fragment>> {
    let (mut ty, mut size) = (nodes.local_variable(variable)?.ty, 0);
    for _ in 0..MOST_TYPE_STEPS {
        if size != 0 || ty == NodeId::NONE {
            break;
        }
        (ty, size) = match nodes.read(ty)? {
            Node::DerivedType(derived) => (derived.base, derived.size),
            Node::CompositeType(composite) => (NodeId::NONE, composite.size),
            Node::BasicType(basic) => (NodeId::NONE, basic.size),
            _ => (NodeId::NONE, 0),
        };
    }
    let size = u32::try_from(size).ok().filter(|&size| size != 0).unwrap_or(u32::MAX);
    Ok(match fragment {
        Fragment { start: 0, end } if end >= size => Some(Fragment::WHOLE),
        Fragment { start, end } => (start < size).then_some(Fragment { start, end: end.min(size) }),
    })
}
