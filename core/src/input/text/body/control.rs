//! Terminators, phis and landing pads.

use super::Body;
use super::link::{Incoming, Pad, Phi, Reference};
use super::locals::Local;
use crate::error::{Position, Result};
use crate::id::Span;
use crate::ir::{
    Block, CallFlags, CallId, Case, Clause, Edge, Handler, Instruction, Opcode, Referent, SymbolId, Type, Value,
};

impl Body<'_> {
    /// Reads `label %name`.
    pub(super) fn label(&mut self) -> Result<(Local, Position)> {
        self.expect_word("label")?;
        self.block_name()
    }

    /// Reads `, label %name`.
    #[inline(always)]
    fn next_label(&mut self) -> Result<(Local, Position)> {
        if self.skip_to_sigil(b", label %") {
            return self.block_name();
        }
        self.expect(b',')?;
        self.label()
    }

    #[inline(always)]
    fn block_name(&mut self) -> Result<(Local, Position)> {
        let position = self.position();
        if self.peek() == b'%' { Ok((self.local()?, position)) } else { Err(self.expected("a block's name")) }
    }

    /// Gives the cursor's block one more edge, whose target `link` fills in. Returns its number in the block.
    #[inline(always)]
    fn add_edge(&mut self, (target, position): (Local, Position), unwinds: CallId) -> u32 {
        let edge = self.cursor.function.edges.len() as u32;
        self.scratch.links.references.push(Reference {
            edge,
            from: self.block,
            target,
            position,
            unwinds,
            next: u32::MAX,
        });
        self.cursor.function.edges.push(Edge::to(Block::NONE));
        let edges = &mut self.cursor.function.blocks[self.cursor.block].edges;
        *edges = Span { start: if edges.is_empty() { edge } else { edges.start }, end: edge + 1 };
        edge - edges.start
    }

    /// As `add_edge`, but reuses an edge to the same target.
    fn add_distinct_edge(&mut self, label: (Local, Position)) -> u32 {
        let (links, edges) = (&mut self.scratch.links, self.cursor.function.blocks[self.cursor.block].edges);
        if links.last_reference.len() <= label.0.index() {
            links.last_reference.resize(label.0.index() + 1, 0);
        }
        let last = &mut links.last_reference[label.0.index()];
        match links.references.get(*last as usize) {
            Some(known) if known.target == label.0 && edges.range().contains(&(known.edge as usize)) => {
                known.edge - edges.start
            }
            _ => {
                *last = links.references.len() as u32;
                self.add_edge(label, CallId::NONE)
            }
        }
    }

    #[inline(always)]
    pub(super) fn terminate(&mut self, terminator: Instruction) -> Value {
        self.block = Block::NONE;
        self.emit_result(terminator)
    }

    fn jump(&mut self, label: (Local, Position), unwinds: CallId) {
        self.add_edge(label, unwinds);
        self.emit(Opcode::Jump, Type::VOID, &[]);
    }

    pub(super) fn branch(&mut self) -> Result<Value> {
        if self.eat_word("label") {
            let label = self.block_name()?;
            self.add_edge(label, CallId::NONE);
            return Ok(self.terminate(Instruction::new(Opcode::Jump, Type::VOID, &[])));
        }
        self.expect_type(Type::I1)?;
        let condition = self.operand(Type::I1)?;
        for _ in 0..2 {
            let label = self.next_label()?;
            self.add_edge(label, CallId::NONE);
        }
        Ok(self.terminate(Instruction::new(Opcode::Branch, Type::VOID, &[condition])))
    }

    pub(super) fn return_instruction(&mut self) -> Result<Value> {
        let ty = self.header.signature.result.ty;
        self.expect_type(ty)?;
        let operand = if ty == Type::VOID { None } else { Some(self.operand(ty)?) };
        Ok(self.terminate(Instruction::new(Opcode::Return, Type::VOID, operand.as_slice())))
    }

    pub(super) fn switch(&mut self) -> Result<Value> {
        let selector = self.typed_operand()?;
        let (ty, start) = (self.type_of(selector), self.cursor.function.cases.len());
        self.next_label().map(|label| self.add_distinct_edge(label))?;
        self.expect(b'[')?;
        while !self.eat(b']') {
            self.expect_type(ty)?;
            let value = self.constant(ty)?;
            let edge = self.next_label().map(|label| self.add_distinct_edge(label))?;
            self.cursor.function.cases.push(Case { value, edge });
        }
        let cases = Span::new(start, self.cursor.function.cases.len());
        Ok(self.terminate(Instruction::new(Opcode::Switch, Type::VOID, &[selector]).with_span(cases)))
    }

    pub(super) fn indirect_branch(&mut self) -> Result<Value> {
        let address = self.typed_operand()?;
        self.expect(b',')?;
        self.branch_to_list(address)
    }

    fn branch_to_list(&mut self, address: Value) -> Result<Value> {
        self.expect(b'[')?;
        if self.eat(b']') {
            return Ok(self.terminate(Instruction::new(Opcode::Unreachable, Type::VOID, &[])));
        }
        loop {
            self.label().map(|label| self.add_distinct_edge(label))?;
            if !self.eat(b',') {
                self.expect(b']')?;
                return Ok(self.terminate(Instruction::new(Opcode::IndirectBranch, Type::VOID, &[address])));
            }
        }
    }

    /// Puts `scratch.weights` on the edges of the block just ended.
    pub(super) fn apply_weights(&mut self) {
        let (function, weights) = (&mut *self.cursor.function, &self.scratch.weights);
        let (terminator, edges) =
            (function[function.terminator(self.cursor.block)], function.blocks[self.cursor.block].edges);
        let cases = match terminator.opcode {
            Opcode::Branch => &[Case { value: Value::NONE, edge: 1 }],
            Opcode::Switch => &function.cases[terminator.span().range()],
            _ => return,
        };
        if weights.len() == cases.len() + 1 {
            for (edge, &weight) in [0].into_iter().chain(cases.iter().map(|case| case.edge)).zip(weights) {
                let total = &mut function.edges[(edges.start + edge) as usize].weight;
                *total = total.saturating_add(weight).max(1);
            }
        }
    }

    /// The templates that we accept never jump, so the other labels only get edges from a block that nothing reaches.
    pub(super) fn call_and_branch(&mut self) -> Result<Value> {
        let result = self.call(CallFlags::empty())?;
        self.expect_word("to")?;
        self.label().map(|label| self.jump(label, CallId::NONE))?;
        self.open_block();
        let address = self.cursor.undefined(Type::POINTER);
        self.branch_to_list(address).map(|_| result)
    }

    pub(super) fn invoke(&mut self) -> Result<Value> {
        let call = self.ordinary_call()?;
        let first = self.cursor.function.blocks.len();
        let mut invoke = call.with_type(Type::VOID);
        invoke.opcode = Opcode::Invoke;
        self.cursor.terminate(invoke, [first, first + 1].map(|block| Edge::to(Block::new(block))));

        self.open_block();
        let result =
            self.emit_result(Instruction::new(Opcode::InvokeResult, call.ty, &[]).with_immediate(2, call.call().0));
        self.expect_word("to")?;
        self.label().map(|label| self.jump(label, CallId::NONE))?;

        self.open_block();
        let ty = self.exception_type()?;
        let caught = self.emit(Opcode::Caught, ty, &[]);
        self.scratch.links.caught.resize(call.call().index(), Value::NONE);
        self.scratch.links.caught.push(caught);
        self.expect_word("unwind")?;
        self.label().map(|label| self.jump(label, call.call()))?;
        self.block = Block::NONE;
        Ok(result)
    }

    fn exception_type(&mut self) -> Result<Type> {
        if self.header.personality.is_none() {
            return Err(self.invalid("this needs its function to have a `personality`"));
        }
        self.intern_struct(&[Type::POINTER, Type::I32], false)
    }

    pub(super) fn resume(&mut self) -> Result<Value> {
        let ty = self.exception_type()?;
        self.expect_type(ty)?;
        let exception = self.operand(ty)?;
        if self.module.keeps_facts {
            return Ok(self.terminate(Instruction::new(Opcode::Resume, Type::VOID, &[exception])));
        }
        self.cursor.resume_unwinding(self.module, exception);
        self.block = Block::NONE;
        Ok(Value::NONE)
    }

    pub(super) fn landing_pad(&mut self, is_at_head: bool) -> Result<Value> {
        if !is_at_head || self.block == Block::ENTRY {
            return Err(
                self.invalid("a `landingpad` must come first after its block's phis, and not in the entry block")
            );
        }
        let ty = self.exception_type()?;
        self.expect_type(ty)?;
        let mut handler = Handler { cleanup: self.eat_word("cleanup"), clauses: Vec::new() };
        loop {
            if self.eat_word("catch") {
                self.expect_type(Type::POINTER)?;
                let type_info = self.scalar(Type::POINTER)?.symbol().map(|(symbol, _)| symbol);
                handler.clauses.push(Clause::Catch(self.selector(type_info)));
            } else if self.eat_word("filter") {
                handler.clauses.push(Clause::Filter(self.filter()?));
            } else {
                break;
            }
        }
        if handler == Handler::default() {
            return Err(self.invalid("a `landingpad` needs `cleanup` or a clause"));
        }
        let handlers = &mut self.cursor.function.exceptions.handlers;
        let handler =
            *self.scratch.links.handlers.entry(handler).or_insert_with_key(|handler| handlers.push(handler.clone()));
        let value = self.create(Instruction::new(Opcode::Parameter, ty, &[]));
        self.scratch.links.blocks[self.block].pad = Some(Pad { value, handler });
        Ok(value)
    }

    fn filter(&mut self) -> Result<Vec<u32>> {
        let ty = self.sized_type()?;
        let data = self.initializer(ty)?;
        let mut selectors: Vec<u32> = Vec::new();
        for relocation in &data.relocations {
            if let Referent::Symbol(symbol) = relocation.target {
                selectors.push(self.selector(Some(symbol)));
            }
        }
        if (selectors.len() as u64) < data.size / 8 {
            selectors.push(self.selector(None));
        }
        Ok(selectors)
    }

    pub(super) fn selector(&mut self, type_info: Option<SymbolId>) -> u32 {
        let type_infos = &mut self.cursor.function.exceptions.type_infos;
        *self.scratch.selectors.entry(type_info).or_insert_with(|| {
            type_infos.push(type_info);
            type_infos.len() as u32
        })
    }

    pub(super) fn phi(&mut self, is_at_head: bool) -> Result<Value> {
        if !is_at_head || self.block == Block::ENTRY {
            return Err(
                self.invalid("a `phi` must come before its block's other instructions, and not in the entry block")
            );
        }
        self.is_at_head = true;
        self.operation_flags(Opcode::Parameter);
        let ty = self.sized_type()?;
        let start = self.scratch.links.incoming.len();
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
            let (from, from_position) = self.block_name()?;
            self.expect(b']')?;
            self.scratch.links.incoming.push(Incoming { local, constant, position, from, from_position });
            has_more = self.has_more_operands();
        }
        // Constant expressions can be computed anywhere, but not here.
        let computed = &mut self.cursor.function.blocks[self.block].instructions;
        if !computed.is_empty() {
            computed.end = computed.start;
            self.scratch.hoisted.extend(self.cursor.function.order.drain(computed.start as usize..));
        }
        let value = self.create(Instruction::new(Opcode::Parameter, ty, &[]));
        let links = &mut self.scratch.links;
        links.phis.push(Phi { value, incoming: Span::new(start, links.incoming.len()) });
        links.blocks[self.block].phis.end += 1;
        Ok(value)
    }
}
