//! Debug records, which say where the source's variables are.

use super::{Constructor, Local};
use crate::error::{Position, Result};
use crate::id::Span;
use crate::ir::debug::NodeId;
use crate::ir::debug::{Record, RecordKind, RecordOperand};

impl Constructor<'_> {
    /// Opens a record, whose operands are then added.
    #[inline]
    pub fn open_record(&self) -> usize {
        self.cursor.function.debug.operands.len()
    }

    #[inline]
    pub fn add_record_operand(&mut self, operand: RecordOperand) {
        self.cursor.function.debug.operands.push(operand);
    }

    /// The value may be defined later. This is no use of it.
    #[inline]
    pub fn add_record_local(&mut self, local: Local, position: Position) {
        let value = self.known_value(local);
        if value.is_none() {
            self.scratch.later_operands.push((self.open_record(), local, position));
        }
        self.add_record_operand(value.map_or(RecordOperand::Undefined, RecordOperand::Value));
    }

    /// An empty `expression` must be none. So may `location` be, if the record is a call that has its own.
    #[inline]
    pub fn close_record(
        &mut self,
        opened: usize,
        kind: RecordKind,
        subject: NodeId,
        expression: NodeId,
        location: NodeId,
    ) {
        let (block, origin, debug) = (self.cursor.block, self.cursor.origin, &mut self.cursor.function.debug);
        let operands = Span::new(opened, debug.operands.len());
        debug.records.push(Record { kind, block, origin, subject, location, expression, operands });
    }

    pub(super) fn link_record_operands(&mut self) -> Result<()> {
        while let Some((index, local, position)) = self.scratch.later_operands.pop() {
            let value = self.known_value(local).ok_or_else(|| self.name_error(position, "is not defined"))?;
            self.cursor.function.debug.operands[index] = RecordOperand::Value(value);
        }
        if self.cursor.function.debug.subprogram == NodeId::NONE {
            self.cursor.function.debug.records.clear();
        }
        Ok(())
    }
}
