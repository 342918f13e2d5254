//! Completes and checks a function, and makes it part of its module.

use super::blocks::BlockId;
use super::debug::FunctionDescription;
use super::function::{Access, Scratch};
use super::steps::{Holder, Steps, position_of};
use super::{FunctionBuilder, Module, Owner};
use crate::error::{Error, Result};
use crate::ir::{self, Definition, FunctionHeader, Instruction, LabelId, Opcode, validate};

/// A function that [`Module::build_function`] has built and checked.
#[must_use = "a function is defined by `add_function`"]
pub struct FunctionBody {
    owner: Owner,
    header: FunctionHeader,
    defined: Defined,
}

impl std::fmt::Debug for FunctionBody {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("FunctionBody").finish_non_exhaustive()
    }
}

pub(super) struct Defined {
    pub body: ir::Function,
    pub steps: Steps,
    pub description: FunctionDescription,
}

impl FunctionBuilder<'_> {
    /// Checks the function and makes it part of the module. Every block that can be reached must be terminated.
    pub fn finish(mut self) -> Result<()> {
        let body = self.complete()?;
        match self.module {
            Access::Exclusive(module) => {
                module.scratch = Some(self.scratch);
                module.add_function(body)
            }
            Access::Shared(..) => Err(Error::new("`build_function` finishes its function itself")),
        }
    }

    pub(super) fn complete(&mut self) -> Result<FunctionBody> {
        self.check_module()?;
        self.check().map_err(|error| self.locate(error))?;
        // A copy takes no more memory than it needs.
        let (body, steps) = (self.scratch.function.clone(), self.scratch.steps.clone());
        let defined = Defined { body, steps, description: std::mem::take(&mut self.description) };
        Ok(FunctionBody { owner: self.module_owner, header: std::mem::take(&mut self.header), defined })
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        let error = self.function().origins.locate(error).or_at(position_of(self.header.symbol));
        let holder = Holder { symbol: self.header.symbol, steps: &self.scratch.steps, description: &self.description };
        self.module.locate(&error, Some(holder))
    }

    fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        let open = self.close_blocks()?;
        self.start_variables();
        self.join_pieces();
        self.drop_endless_lifetimes();
        self.scratch.function.debug.subprogram = FunctionDescription::SUBPROGRAM;
        self.code().finish()?;
        self.weigh_edges();
        self.check_terminators(&open)?;

        let Scratch { function, flow, validator, .. } = &mut *self.scratch;
        let outcome = validate::validate_with_header(&self.module.ir, &self.header, function, flow, validator);
        // Compiling gives them again.
        validator.warnings.clear();
        outcome
    }

    fn check_terminators(&mut self, open: &[(BlockId, ir::Block)]) -> Result<()> {
        if open.is_empty() {
            return Ok(());
        }
        let Scratch { function, flow, .. } = &mut *self.scratch;
        flow.invalidate();
        flow.require_dominators(function);
        let Some(&(id, block)) = open.iter().find(|&&(_, block)| flow.graph.is_reachable(block)) else { return Ok(()) };
        let error = Error::new(format!("block {} does not end with a branch or a return", id.index()));
        Err(match *function.instructions(block) {
            [.., last, _] => error.or_at(function[last].origin),
            _ => error,
        })
    }
}

impl Module {
    /// Defines the function that `body` was built for. The object has functions in the order in which they are added.
    pub fn add_function(&mut self, body: FunctionBody) -> Result<()> {
        let FunctionBody { owner, mut header, mut defined } = body;
        if owner != self.owner {
            return Err(Error::new("this function was built for another module"));
        }
        let failure = |module: &Module, error: Error| module.locate(&error.or_at(position_of(header.symbol)), None);
        defined.steps.base = self.functions.last().and_then(|last| last.steps.end()).unwrap_or(0);
        if self.ir.symbols[header.symbol].is_defined() {
            return Err(failure(self, Error::new("it is defined twice")));
        } else if defined.steps.end().is_none() {
            return Err(failure(self, Error::limit("the module passes the limit of 2^31 instructions")));
        }
        if header.personality == Some(ir::SymbolId::NONE) {
            header.personality = Some(self.default_personality()?);
        }

        let (id, function) = (self.ir.functions.next_id(), &mut defined.body);
        function.id = id;
        function.origins.sources.iter_mut().for_each(|source| source.position = defined.steps.rebased(source.position));
        self.debug.adopt(function, &defined.description);
        self.adopt_labels(function);
        if function.values.iter().any(|value| value.ty == ir::Type::REFERENCE) {
            self.ir.types.note_references();
        }
        self.ir.symbols.declared[header.symbol].definition = Definition::Function(id);
        self.ir.functions.push(header);
        self.functions.push(defined);
        Ok(())
    }

    /// A function has numbered its labels from 0.
    fn adopt_labels(&mut self, function: &mut ir::Function) {
        let first = self.ir.labels.next_id();
        for (label, _) in &mut function.labels {
            *label = self.ir.labels.push(function.id);
        }
        for address in function.values.iter_mut().take_while(|_| !function.labels.is_empty()) {
            if address.opcode == Opcode::LabelAddress {
                *address = Instruction::label_address(LabelId(first.0 + address.label().0)).at(address.origin);
            }
        }
    }
}
