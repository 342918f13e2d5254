//! Branches, phis and landing pads.

use super::{Body, Fields};
use crate::error::Result;
use crate::input::bitcode::stream::signed;
use crate::input::construct::{Incoming, Label, Local};
use crate::ir::{Handler, Type, Value};

impl Body<'_> {
    #[inline(always)]
    pub(super) fn branch(&mut self, fields: &mut Fields) -> Result<Value> {
        let first = self.label(fields.next()?)?;
        if fields.is_empty() {
            return Ok(self.ir.jump(first));
        }
        let [second, condition] = fields.take()?;
        let condition = self.operand(condition, Type::I1)?;
        Ok(self.ir.branch(condition, first, self.label(second)?))
    }

    pub(super) fn switch(&mut self, fields: &mut Fields) -> Result<Value> {
        let [ty, selector, default] = fields.take()?;
        let ty = self.source.types.sized(ty)?;
        let (selector, opened) = (self.operand(selector, ty)?, self.ir.open_switch(self.label(default)?));
        while !fields.is_empty() {
            let [value, block] = fields.take()?;
            let value = self.numbered_constant(value, ty, 0)?;
            self.ir.add_case(value, self.label(block)?);
        }
        Ok(self.ir.close_switch(selector, opened))
    }

    pub(super) fn labels(&self, blocks: &[u64]) -> Result<Vec<Label>> {
        blocks.iter().map(|&block| self.label(block)).collect()
    }

    pub(super) fn indirect_branch(&mut self, fields: &mut Fields) -> Result<Value> {
        let [ty, address] = fields.take()?;
        let address = self.operand(address, self.source.types.sized(ty)?)?;
        Ok(self.ir.indirect_branch(address, &self.labels(fields.0)?))
    }

    pub(super) fn landing_pad(&mut self, fields: &mut Fields) -> Result<Value> {
        const CATCH: u64 = 0;
        let [ty, cleanup, count] = fields.take()?;
        let mut handler = Handler { cleanup: cleanup != 0, clauses: Vec::new() };
        for _ in 0..count {
            let (kind, number) = (fields.next()?, self.reference(fields)?.number);
            let mut evaluator = self.evaluator();
            handler.clauses.push(if kind == CATCH {
                let type_info = evaluator.pointer(number)?.symbol();
                self.ir.catch_clause(type_info.map(|(symbol, _)| symbol))
            } else {
                let list = evaluator.initializer(number, evaluator.type_of(number)?)?;
                self.ir.filter_clause(&list)
            });
        }
        match self.source.types.any(ty)? {
            Type::OPAQUE => self.ir.statepoint_pad(handler),
            ty => self.ir.landing_pad(ty, handler),
        }
    }

    #[inline]
    pub(super) fn phi(&mut self, fields: &mut Fields) -> Result<Value> {
        let (opened, ty) = (self.ir.open_phi()?, self.source.types.sized(fields.next()?)?);
        // A last field on its own holds flags for fast floating point.
        for &[distance, block] in fields.0.as_chunks().0 {
            let number = self.absolute(signed(distance) as u64);
            let (local, constant) = match self.pool.find(number) {
                Some(_) => (Local::NONE, self.numbered_constant(number, ty, 0)?),
                None => (self.local(number)?, Value::NONE),
            };
            self.ir.add_incoming(Incoming { local, constant, position: self.position, from: self.label(block)? });
        }
        Ok(self.ir.close_phi(ty, opened))
    }
}
