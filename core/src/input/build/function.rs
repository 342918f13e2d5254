//! The builder of one function: its blocks, its branches and its errors.

use super::classify::{Mode, Passing};
use super::debug::FunctionDescription;
use super::symbols::Declaration;
use super::variables::Variables;
use super::{Convention, Module, Owner, Step, Symbol};
use crate::error::{Error, Position, Result};
use crate::id::{IdVec, Span};
use crate::ir::analysis::ControlFlow;
use crate::ir::validate;
use crate::ir::{
    self, Case, Definition, Edge, FunctionFlags, FunctionHeader, Instruction, Opcode, Reachability, SymbolId,
};

/// A scalar or vector that a function has computed. It can be used wherever its instruction has surely run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: Owner,
    id: ir::Value,
}

/// A run of instructions that is entered at the top and ends with a branch or return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    owner: Owner,
    id: ir::Block,
}

#[derive(Default)]
pub(super) struct Scratch {
    reachability: Reachability,
    flow: ControlFlow,
    validator: validate::Scratch,
}

/// Adds instructions to a function, starting in its entry block.
///
/// Its methods return no errors. The first misuse is remembered, later calls do nothing, and
/// [`finish`](Self::finish) reports it with the function's name and the instruction's number.
#[must_use = "a function is defined by `finish`"]
pub struct FunctionBuilder<'m> {
    pub(super) module: &'m mut Module,
    module_owner: Owner,
    pub(super) owner: Owner,
    pub(super) function: ir::Function,
    pub(super) convention: Convention,
    attributes: ir::Attributes,
    pub(super) block: ir::Block,
    contents: IdVec<ir::Block, Vec<ir::Value>>,
    pub(super) step: Step,
    pub(super) position: Position,
    error: Option<Error>,
    pub(super) parameters: Vec<(ir::Value, super::Type)>,
    /// How the result leaves, and the pointer to room for it if there is one.
    pub(super) result: (Passing, ir::Value),
    pub(super) variables: Variables,
    pub(super) description: FunctionDescription,
}

impl Module {
    /// Starts the body of a declared function.
    pub fn define_function(&mut self, function: Symbol) -> Result<FunctionBuilder<'_>> {
        let symbol = self.symbol_id(function)?;
        let position = self.ir.symbols[symbol].position;
        let Declaration::Function { lowered, is_begun, .. } = &mut self.declarations[symbol] else {
            return Err(self.locate(&Error::at(position, "this is not a function")));
        };
        *is_begun = true;
        let lowered = lowered.clone();
        let mut builder = FunctionBuilder {
            module_owner: self.owner,
            owner: Owner::new(),
            function: ir::Function::default(),
            convention: Convention(lowered.signature.convention),
            attributes: ir::Attributes::default(),
            block: ir::Block::ENTRY,
            contents: IdVec::default(),
            step: self.steps[position as usize],
            position,
            error: None,
            parameters: Vec::new(),
            result: (lowered.result, ir::Value::NONE),
            variables: Variables::default(),
            description: FunctionDescription::default(),
            module: self,
        };
        builder.block();
        let mut incoming: Vec<ir::Value> = Vec::new();
        for parameter in &lowered.signature.parameters {
            incoming.push(builder.function.add_parameter(ir::Block::ENTRY, parameter.ty));
        }
        let mut incoming = incoming.into_iter();
        let mut next = |is_present: bool| is_present.then(|| incoming.next()).flatten().unwrap_or(ir::Value::NONE);
        builder.result.1 = next(lowered.result.mode == Mode::Indirect);
        for passing in &lowered.arguments {
            let value = builder.receive(passing, next(passing.mode != Mode::Absent))?;
            builder.parameters.push((value, passing.ty));
        }
        Ok(builder)
    }
}

impl FunctionBuilder<'_> {
    /// The module, in which to declare what the function turns out to need.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// Leaves out the stack check of a function with [`Convention::GO`] or `GO_ABI0`, as `//go:nosplit` does.
    pub fn set_nosplit(&mut self) {
        self.attributes.flags |= FunctionFlags::NO_SPLIT;
    }

    /// Makes the function grow a segmented stack through libgcc's `__morestack`, as `-fsplit-stack` does. x86-64 only.
    pub fn set_split_stack(&mut self) {
        self.attributes.flags |= FunctionFlags::SPLIT_STACK;
    }

    /// A new, empty block. It is not entered until [`switch_to`](Self::switch_to).
    pub fn block(&mut self) -> Block {
        self.contents.push(Vec::new());
        Block { owner: self.owner, id: self.function.new_block() }
    }

    /// Adds to the end of `block` from now on. Blocks can be filled in any order, and returned to.
    pub fn switch_to(&mut self, block: Block) {
        self.attempt("switch_to", |builder| builder.block_id(block).map(|id| builder.block = id));
    }

    /// Whether the current block has its last instruction.
    pub fn is_terminated(&self) -> bool {
        self.is_closed(self.block)
    }

    fn is_closed(&self, block: ir::Block) -> bool {
        self.contents[block]
            .last()
            .is_some_and(|&last| self.function[last].opcode.class() == ir::OpcodeClass::Terminator)
    }

    /// Ends the block by going to another.
    pub fn jump(&mut self, target: Block) {
        self.effect("jump", |builder| {
            builder.terminate(Instruction::new(Opcode::Jump, ir::Type::VOID, &[]), &[target])
        });
    }

    /// Ends the block by going to one of two, as a `BOOL` says.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.effect("branch", |builder| {
            let branch = Instruction::new(Opcode::Branch, ir::Type::VOID, &[builder.operand(condition)?]);
            builder.terminate(branch, &[if_true, if_false])
        });
    }

    /// Goes to the block of the case that equals an integer, or else to `default`.
    pub fn switch(&mut self, value: Value, cases: &[(i128, Block)], default: Block) {
        self.effect("switch", |builder| {
            let (value, start) = (builder.operand(value)?, builder.function.cases.len());
            let mut targets: Vec<Block> = vec![default];
            let mut edges: rustc_hash::FxHashMap<Block, u32> = [(default, 0)].into_iter().collect();
            for &(number, target) in cases {
                let value = builder.integer_constant(builder.function[value].ty, number)?;
                let edge = *edges.entry(target).or_insert_with(|| {
                    targets.push(target);
                    targets.len() as u32 - 1
                });
                builder.function.cases.push(Case { value, edge });
            }
            let cases = Span::new(start, builder.function.cases.len());
            builder.terminate(Instruction::new(Opcode::Switch, ir::Type::VOID, &[value]).with_span(cases), &targets)
        });
    }

    /// Ends a block that control never gets to the end of.
    pub fn unreachable(&mut self) {
        self.effect("unreachable", |builder| {
            builder.terminate(Instruction::new(Opcode::Unreachable, ir::Type::VOID, &[]), &[])
        });
    }

    /// Ends the block by stopping the program with a signal.
    pub fn trap(&mut self) {
        self.effect("trap", |builder| {
            builder.emit(Opcode::Trap, ir::Type::VOID, &[]);
            builder.terminate(Instruction::new(Opcode::Unreachable, ir::Type::VOID, &[]), &[])
        });
    }

    /// Checks the function and makes it part of the module. Every block that can be reached must be terminated.
    pub fn finish(mut self) -> Result<()> {
        self.check_module()?;
        self.complete()
            .map_err(|error| self.module.locate(&error.or_at(self.module.ir.symbols[self.step.symbol].position)))
    }

    fn check_module(&self) -> Result<()> {
        if self.module.owner == self.module_owner {
            Ok(())
        } else {
            Err(Error::new("a function's module was replaced"))
        }
    }

    fn complete(&mut self) -> Result<()> {
        let symbol: SymbolId = self.step.symbol;
        let signature = match (self.error.take(), &self.module.declarations[symbol]) {
            (Some(error), _) => return Err(error),
            (_, Declaration::Function { lowered, .. }) if !self.module.ir.symbols[symbol].is_defined() => {
                lowered.signature.clone()
            }
            _ => return Err(Error::new("it is defined twice")),
        };
        let open: Vec<ir::Block> = self.contents.ids().filter(|&block| !self.is_closed(block)).collect();
        for (block, contents) in self.contents.entries() {
            self.function.blocks[block].instructions = Span::append(&mut self.function.order, contents.iter().copied());
        }
        let (module, function) = (&mut *self.module, &mut self.function);
        let Scratch { reachability, flow, validator } = &mut module.scratch;
        reachability.empty_unreachable_blocks(function);
        flow.invalidate();
        flow.require_dominators(function);
        if let Some(&block) = open.iter().find(|&&block| flow.graph.is_reachable(block)) {
            let error = Error::new(format!("block {} does not end with a branch or a return", block.index()));
            return Err(self.contents[block]
                .last()
                .into_iter()
                .fold(error, |error, &last| error.or_at(function.origins.position(function[last].origin))));
        }
        self.variables.resolve(function, flow, &mut self.description);
        let attributes = self.attributes.clone();
        function.id =
            module.ir.functions.push(FunctionHeader { symbol, signature, attributes, ..FunctionHeader::default() });
        let outcome = validate::validate(&module.ir, function, flow, validator);
        // Compiling gives them again.
        validator.warnings.clear();
        outcome.inspect_err(|_| drop(module.ir.functions.pop()))?;
        module.ir.symbols.declared[symbol].definition = Definition::Function(function.id);
        module.bodies.0.push(std::mem::take(function));
        module.debug.functions.push(std::mem::take(&mut self.description));
        Ok(())
    }

    /// Takes one numbered step, unless an earlier one has failed.
    pub(super) fn attempt<T>(
        &mut self,
        method: &'static str,
        action: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        let outcome = self.check_module().and_then(|()| {
            (self.step.number, self.step.method) = (self.step.number + 1, method);
            self.position = self.module.add_step(self.step);
            action(self)
        });
        outcome.map_err(|error| self.error = Some(error.or_at(self.position))).ok()
    }

    /// A step that adds to the current block.
    pub(super) fn effect<T>(&mut self, method: &'static str, action: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        self.attempt(method, |builder| match builder.is_terminated() {
            true => Err(Error::new("the block has ended already: `switch_to` another")),
            false => action(builder),
        })
    }

    /// A step that adds to the current block and gives a value.
    pub(super) fn compute(
        &mut self,
        method: &'static str,
        action: impl FnOnce(&mut Self) -> Result<ir::Value>,
    ) -> Value {
        let id = self.effect(method, action);
        self.handle(id)
    }

    pub(super) fn handle(&self, id: Option<ir::Value>) -> Value {
        Value { owner: self.owner, id: id.unwrap_or(ir::Value::NONE) }
    }

    pub(super) fn operand(&self, value: Value) -> Result<ir::Value> {
        if value.owner != self.owner {
            return Err(Error::new("this value belongs to another function"));
        }
        value.id.get().ok_or_else(|| Error::new("this uses the result of a call that returns nothing"))
    }

    pub(super) fn typed_operand(&self, value: Value, wanted: ir::Type) -> Result<ir::Value> {
        let id = self.operand(value)?;
        match self.function[id].ty {
            found if found == wanted => Ok(id),
            found => Err(Error::new(format!("a value of type {found:?} is given where {wanted:?} is needed"))),
        }
    }

    fn block_id(&self, block: Block) -> Result<ir::Block> {
        (block.owner == self.owner)
            .then_some(block.id)
            .ok_or_else(|| Error::new("this block belongs to another function"))
    }

    pub(super) fn create(&mut self, instruction: Instruction) -> ir::Value {
        let origin = self.function.origins.add(self.position);
        self.function.create(instruction.at(origin))
    }

    pub(super) fn add(&mut self, instruction: Instruction) -> ir::Value {
        let value = self.create(instruction);
        self.contents[self.block].push(value);
        value
    }

    pub(super) fn emit(&mut self, opcode: Opcode, ty: ir::Type, operands: &[ir::Value]) -> ir::Value {
        self.add(Instruction::new(opcode, ty, operands))
    }

    pub(super) fn terminate(&mut self, terminator: Instruction, targets: &[Block]) -> Result<()> {
        let edges = targets.iter().map(|&target| self.block_id(target).map(Edge::to)).collect::<Result<Vec<Edge>>>()?;
        self.function.set_edges(self.block, edges);
        self.add(terminator);
        Ok(())
    }
}
