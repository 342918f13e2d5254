//! Variable locations, which LLVM 19 writes as records and earlier versions as calls.

use super::Body;
use super::locals::Local;
use crate::codegen::debug::{NodeId, Record, RecordKind, RecordOperand};
use crate::error::{Position, Result};
use crate::id::Span;
use crate::input::text::Global;
use crate::input::text::intrinsics::DebugRecord;
use crate::input::text::nodes::IN_PLACE;
use crate::ir::MetadataId;

/// An operand that names a value not yet defined: its index in the pool, the name, and where that stands.
pub type LaterValue = (usize, Local, Position);

impl Body<'_> {
    /// Reads `#dbg_kind(…)`.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let position = self.position();
        self.at += 1;
        let kind = self.word().strip_prefix(b"dbg_").and_then(DebugRecord::from_name);
        let kind = kind.ok_or_else(|| self.token_error(position, "is not a debug record"))?;
        self.debug_operands(kind)
    }

    /// Reads the parentheses of a record, or of a call to `llvm.dbg.kind`, where each operand has `metadata` before it
    /// and the location follows as the call's `!dbg`.
    pub(super) fn debug_operands(&mut self, written: DebugRecord) -> Result<()> {
        if self.header.subprogram.is_none() && self.peek() == b'(' {
            return self.skip_group().map(drop);
        }
        self.expect(b'(')?;
        let first = self.cursor.function.debug.operands.len();
        if written != DebugRecord::Label {
            self.debug_values()?;
        }
        let subject = self.debug_node()?;
        let expression = if written == DebugRecord::Label { NodeId::NONE } else { self.debug_expression()? };
        let kind = match written {
            DebugRecord::Value => RecordKind::Value,
            DebugRecord::Declare => RecordKind::Address,
            DebugRecord::Label => RecordKind::Label,
            DebugRecord::Assign => {
                let store = self.debug_node()?;
                self.debug_values()?;
                RecordKind::Assignment { store, address: self.debug_expression()? }
            }
        };
        let location = if self.peek() == b')' { MetadataId::NONE } else { self.debug_node()? };
        let (block, origin, debug) = (self.cursor.block, self.cursor.origin, &mut self.cursor.function.debug);
        let operands = Span::new(first, debug.operands.len());
        debug.records.push(Record { kind, block, origin, subject, location, expression, operands });
        self.expect(b')')
    }

    /// Reads what follows `!DIAssignID`.
    pub(super) fn link_store(&mut self) -> Result<()> {
        let link = self.node()?.map(|id| (id, self.cursor.origin));
        self.cursor.function.debug.linked_stores.extend(link);
        Ok(())
    }

    pub(super) fn link_debug_operands(&mut self) -> Result<()> {
        while let Some((index, local, position)) = self.scratch.later_values.pop() {
            let value = self.scratch.locals.value(local).ok_or_else(|| self.token_error(position, "is not defined"))?;
            self.cursor.function.debug.operands[index] = RecordOperand::Value(value);
        }
        Ok(())
    }

    #[inline]
    fn debug_node(&mut self) -> Result<MetadataId> {
        self.eat_word("metadata");
        let node = self.node()?;
        self.eat(b',');
        Ok(node.unwrap_or(MetadataId::NONE))
    }

    #[inline]
    fn debug_expression(&mut self) -> Result<NodeId> {
        self.eat_word("metadata");
        let position = self.position();
        if self.eat_word("!DIExpression(),") || self.eat_word("!DIExpression()") {
            self.eat(b',');
            return Ok(NodeId::NONE);
        }
        Ok(self.debug_node()?.get().unwrap_or(NodeId(IN_PLACE | position)))
    }

    /// Reads one value or a list, and adds at least one operand.
    fn debug_values(&mut self) -> Result<()> {
        self.eat_word("metadata");
        if self.eat_word("!DIArgList") {
            self.expect(b'(')?;
            self.debug_value()?;
            while self.eat(b',') {
                self.debug_value()?;
            }
            self.expect(b')')?;
        } else {
            self.debug_value()?;
        }
        self.expect(b',')
    }

    fn debug_value(&mut self) -> Result<()> {
        let mut operand = RecordOperand::Undefined;
        if !matches!(self.peek(), b'!' | b')') {
            let (ty, position) = (self.any_type()?, self.position());
            match self.peek() {
                b'%' => {
                    let local = self.local()?;
                    match self.scratch.locals.value(local) {
                        Some(value) => operand = RecordOperand::Value(value),
                        None => {
                            self.scratch.later_values.push((self.cursor.function.debug.operands.len(), local, position))
                        }
                    }
                }
                b'@' => {
                    if let Some(Global::Symbol(symbol)) = self.global()? {
                        operand = RecordOperand::Symbol(symbol);
                    }
                }
                _ if ty.is_aggregate() || !(1..=128).contains(&ty.bits()) => {}
                _ => {
                    if let Some(words) = self.scalar_literal(ty) {
                        let words = [0, 1].map(|index| words.get(index).copied().unwrap_or(0));
                        operand = RecordOperand::Number { words, bits: ty.bits() };
                    }
                }
            }
        }
        self.cursor.function.debug.operands.push(operand);
        self.skip_to_separator()
    }
}
