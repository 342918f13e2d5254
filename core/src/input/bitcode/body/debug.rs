//! Locations, and the places of variables, which LLVM 19 writes as records and earlier versions as calls.

use super::{Body, Fields, codes};
use crate::error::Result;
use crate::input::bitcode::constants::Form;
use crate::input::bitcode::metadata::{ARGUMENT_LIST, VALUE};
use crate::input::bitcode::nodes::EXPRESSION;
use crate::input::bitcode::stream::Record;
use crate::input::construct::DebugRecord;
use crate::ir::debug::{Location, NodeId, RecordKind, RecordOperand};
use crate::ir::{Block, Origin};

/// A debug record that waits for the instruction after it, since its operands count from beyond that.
#[derive(Clone, Copy)]
pub struct PendingRecord {
    origin: Origin,
    code: u64,
    fields: [u64; 7],
}

/// The nodes of a record, by their numbers. Those that its kind lacks are not looked at.
struct Written {
    kind: DebugRecord,
    value: Operand,
    subject: u64,
    expression: u64,
    /// The store, the address and the address's expression.
    assignment: [u64; 3],
}

enum Operand {
    Node(u64),
    Value(u64),
}

impl Body<'_> {
    #[inline]
    pub(super) fn add_location(&mut self, record: &Record) -> Result<NodeId> {
        let [line, column, scope, inlined_at] = record.first()?;
        let (scope, inlined_at) = (self.numbering.optional(scope)?, self.numbering.optional(inlined_at)?);
        self.lists.locations.push(Location { line: line as u32, column: column as u32, scope, inlined_at });
        Ok(self.last_location())
    }

    #[inline]
    pub(super) fn last_location(&self) -> NodeId {
        let last = self.lists.locations.len().checked_sub(1);
        last.map_or(NodeId::NONE, |index| NodeId(self.numbering.first_location().0 + index as u32))
    }

    /// Takes the record's origin, which must come before that of the instruction in hand.
    pub(super) fn hold_record(&mut self, record: &Record) {
        let origin = self.ir.start_instruction(self.position);
        self.lists.pending.push(PendingRecord {
            origin,
            code: record.code,
            fields: std::array::from_fn(|index| record.get(index)),
        });
    }

    /// `home` is the block in which the instruction began.
    pub(super) fn add_held_records(&mut self, home: Block) -> Result<()> {
        let (block, origin) = (std::mem::replace(&mut self.ir.cursor.block, home), self.ir.cursor.origin);
        for index in 0..self.lists.pending.len() {
            let PendingRecord { origin, code, fields: [location, subject, expression, value, assignment @ ..] } =
                self.lists.pending[index];
            let [store, address_expression, address] = assignment;
            let kind = match code {
                codes::DECLARE_RECORD | codes::DECLARE_VALUE_RECORD => DebugRecord::Declare,
                codes::ASSIGN_RECORD => DebugRecord::Assign,
                codes::LABEL_RECORD => DebugRecord::Label,
                _ => DebugRecord::Value,
            };
            let value = if code == codes::SIMPLE_VALUE_RECORD {
                Operand::Value(self.absolute(value))
            } else {
                Operand::Node(value)
            };
            self.ir.cursor.origin = origin;
            let written =
                Written { kind, value, subject, expression, assignment: [store, address, address_expression] };
            self.add_record(written, self.numbering.id(location)?)?;
        }
        self.lists.pending.clear();
        (self.ir.cursor.block, self.ir.cursor.origin) = (block, origin);
        Ok(())
    }

    /// Reads the arguments of a call to `llvm.dbg.kind`. They count back as values do, but among the nodes.
    pub(super) fn debug_call(&mut self, kind: DebugRecord, fields: &mut Fields) -> Result<()> {
        let [first, subject, expression, assignment @ ..]: [u64; 6] =
            std::array::from_fn(|_| self.absolute(fields.optional()));
        let subject = if kind == DebugRecord::Label { first } else { subject };
        self.add_record(Written { kind, value: Operand::Node(first), subject, expression, assignment }, NodeId::NONE)
    }

    fn add_record(&mut self, written: Written, location: NodeId) -> Result<()> {
        let (opened, subject) = (self.ir.open_record(), self.numbering.id(written.subject)?);
        match written.value {
            _ if written.kind == DebugRecord::Label => {}
            Operand::Node(number) => self.add_values(number)?,
            Operand::Value(number) => self.add_value(number)?,
        }
        let expression =
            if written.kind == DebugRecord::Label { NodeId::NONE } else { self.expression_node(written.expression)? };
        let kind = match written.kind {
            DebugRecord::Value => RecordKind::Value,
            DebugRecord::Declare => RecordKind::Address,
            DebugRecord::Label => RecordKind::Label,
            DebugRecord::Assign => {
                let [store, address, expression] = written.assignment;
                self.add_values(address)?;
                RecordKind::Assignment { store: self.numbering.id(store)?, address: self.expression_node(expression)? }
            }
        };
        self.ir.close_record(opened, kind, subject, expression, location);
        Ok(())
    }

    /// None for an empty expression.
    fn expression_node(&mut self, number: u64) -> Result<NodeId> {
        let record = &mut self.lists.node;
        let is_empty = self.numbering.read(number, record)? && record.code == EXPRESSION && record.fields.len() <= 1;
        if is_empty { Ok(NodeId::NONE) } else { self.numbering.id(number) }
    }

    /// Adds the value or the list that a node holds, and at least one operand.
    fn add_values(&mut self, number: u64) -> Result<()> {
        let record = &mut self.lists.node;
        if self.numbering.read(number, record)? && record.code == ARGUMENT_LIST && !record.fields.is_empty() {
            self.budget.spend(record.fields.len())?;
            return record.fields.clone().into_iter().try_for_each(|number| self.add_node_value(number));
        }
        self.add_node_value(number)
    }

    fn add_node_value(&mut self, number: u64) -> Result<()> {
        if self.numbering.read(number, &mut self.lists.node)? && self.lists.node.code == VALUE {
            return self.add_value(self.lists.node.get(1));
        }
        self.ir.add_record_operand(RecordOperand::Undefined);
        Ok(())
    }

    fn add_value(&mut self, number: u64) -> Result<()> {
        let Some((constant, table)) = self.pool.find(number) else {
            return self.local(number).map(|local| self.ir.add_record_local(local, self.position));
        };
        let (ty, bits) = (constant.ty, constant.ty.bits());
        self.ir.add_record_operand(match constant.form {
            Form::Symbol(symbol) => RecordOperand::Symbol(symbol),
            _ if ty.is_aggregate() || ty.is_vector() || bits > 128 => RecordOperand::Undefined,
            Form::Zero => RecordOperand::Number { words: [0, 0], bits },
            Form::Number(low) => RecordOperand::Number { words: [low, 0], bits },
            Form::Wide(words) => RecordOperand::Number { words: [0, 1].map(|index| table.words(words)[index]), bits },
            _ => RecordOperand::Undefined,
        });
        Ok(())
    }
}
