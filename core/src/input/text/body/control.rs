//! Terminators, phis and landing pads.

use smallvec::SmallVec;

use super::Body;
use crate::error::Result;
use crate::input::construct::{Incoming, Label, Local};
use crate::ir::{CallFlags, Handler, Opcode, Type, Value};

impl Body<'_> {
    /// Reads `label %name`.
    fn label(&mut self) -> Result<Label> {
        self.expect_word("label")?;
        self.block_name()
    }

    /// Reads `, label %name`.
    #[inline(always)]
    fn next_label(&mut self) -> Result<Label> {
        if self.skip_to_sigil(b", label %") {
            return self.block_name();
        }
        self.expect(b',')?;
        self.label()
    }

    /// Reads `word label %name`.
    pub(super) fn label_after(&mut self, word: &str) -> Result<Label> {
        self.expect_word(word)?;
        self.label()
    }

    #[inline(always)]
    fn block_name(&mut self) -> Result<Label> {
        let position = self.position();
        if self.peek() == b'%' {
            Ok(Label { local: self.local()?, position })
        } else {
            Err(self.expected("a block's name"))
        }
    }

    fn label_list(&mut self) -> Result<SmallVec<[Label; 8]>> {
        let mut labels = SmallVec::new();
        self.expect(b'[')?;
        while !self.eat(b']') {
            labels.push(if labels.is_empty() { self.label()? } else { self.next_label()? });
        }
        Ok(labels)
    }

    pub(super) fn branch(&mut self) -> Result<Value> {
        if self.eat_word("label") {
            let label = self.block_name()?;
            return Ok(self.ir.jump(label));
        }
        self.expect_type(Type::I1)?;
        let condition = self.operand(Type::I1)?;
        let (if_true, if_false) = (self.next_label()?, self.next_label()?);
        Ok(self.ir.branch(condition, if_true, if_false))
    }

    pub(super) fn return_instruction(&mut self) -> Result<Value> {
        let ty = self.ir.header.signature.result.ty;
        self.expect_type(ty)?;
        let operand = if ty == Type::VOID { None } else { Some(self.operand(ty)?) };
        Ok(self.ir.return_value(operand))
    }

    pub(super) fn switch(&mut self) -> Result<Value> {
        let (selector, default) = (self.typed_operand()?, self.next_label()?);
        let (ty, opened) = (self.ir.type_of(selector), self.ir.open_switch(default));
        self.expect(b'[')?;
        while !self.eat(b']') {
            self.expect_type(ty)?;
            let (value, label) = (self.constant(ty)?, self.next_label()?);
            self.ir.add_case(value, label);
        }
        Ok(self.ir.close_switch(selector, opened))
    }

    pub(super) fn indirect_branch(&mut self) -> Result<Value> {
        let address = self.typed_operand()?;
        self.expect(b',')?;
        self.label_list().map(|labels| self.ir.indirect_branch(address, &labels))
    }

    pub(super) fn call_and_branch(&mut self) -> Result<Value> {
        self.call(CallFlags::empty())?;
        let (normal, others) = (self.label_after("to")?, self.label_list()?);
        self.ir.branch_after_call(normal, &others)
    }

    pub(super) fn resume(&mut self) -> Result<Value> {
        self.typed_operand().and_then(|exception| self.ir.resume(exception))
    }

    pub(super) fn landing_pad(&mut self) -> Result<Value> {
        let ty = if self.eat_word("token") { Type::OPAQUE } else { self.sized_type()? };
        let mut handler = Handler { cleanup: self.eat_word("cleanup"), clauses: Vec::new() };
        loop {
            if self.eat_word("catch") {
                self.expect_type(Type::POINTER)?;
                let type_info = self.scalar(Type::POINTER)?.symbol().map(|(symbol, _)| symbol);
                handler.clauses.push(self.ir.catch_clause(type_info));
            } else if self.eat_word("filter") {
                let list = self.sized_type().and_then(|ty| self.initializer(ty))?;
                handler.clauses.push(self.ir.filter_clause(&list));
            } else if ty == Type::OPAQUE {
                return self.ir.statepoint_pad(handler);
            } else {
                return self.ir.landing_pad(ty, handler);
            }
        }
    }

    pub(super) fn phi(&mut self) -> Result<Value> {
        let opened = self.ir.open_phi()?;
        self.operation_flags(Opcode::Parameter);
        let ty = self.sized_type()?;
        let mut has_more = self.peek() == b'[';
        while has_more {
            self.expect(b'[')?;
            let (position, mut local, mut constant) = (self.position(), Local::NONE, Value::NONE);
            if self.peek() == b'%' {
                local = self.local()?;
            } else {
                constant = self.constant(ty)?;
            }
            self.expect(b',')?;
            let from = self.block_name()?;
            self.expect(b']')?;
            self.ir.add_incoming(Incoming { local, constant, position, from });
            has_more = self.has_more_operands();
        }
        Ok(self.ir.close_phi(ty, opened))
    }
}
