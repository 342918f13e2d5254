//! Variable locations, which LLVM 19 writes as records and earlier versions as calls.

use super::Body;
use crate::error::Result;
use crate::input::construct::DebugRecord;
use crate::input::text::Global;
use crate::ir::debug::NodeId;
use crate::ir::debug::{RecordKind, RecordOperand};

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
        if self.ir.cursor.function.debug.subprogram == NodeId::NONE && self.peek() == b'(' {
            return self.skip_group().map(drop);
        }
        self.expect(b'(')?;
        let opened = self.ir.open_record();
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
        let location = if self.peek() == b')' { NodeId::NONE } else { self.debug_node()? };
        self.ir.close_record(opened, kind, subject, expression, location);
        self.expect(b')')
    }

    #[inline]
    fn debug_node(&mut self) -> Result<NodeId> {
        self.eat_word("metadata");
        let node = self.node()?;
        self.eat(b',');
        Ok(node)
    }

    #[inline]
    fn debug_expression(&mut self) -> Result<NodeId> {
        self.eat_word("metadata");
        if self.eat_word("!DIExpression(),") || self.eat_word("!DIExpression()") {
            self.eat(b',');
            return Ok(NodeId::NONE);
        }
        self.debug_node()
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
                    self.ir.add_record_local(local, position);
                    return self.skip_to_separator();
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
        self.ir.add_record_operand(operand);
        self.skip_to_separator()
    }
}
