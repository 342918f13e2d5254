//! Terminators, phis and landing pads. Each terminator returns `Value::NONE`, unless it gives a value.

use super::link::{Incoming, Label, Pad, Phi, Reference};
use super::{Constructor, mismatch};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{
    Block, CallId, Case, Clause, Data, Edge, Handler, Instruction, LabelId, Opcode, Referent, Shape, SymbolId, Type,
    Value,
};

impl Constructor<'_> {
    /// Gives the cursor's block one more edge, whose target `link` fills in. Returns its number in the block.
    #[inline(always)]
    fn add_edge(&mut self, target: Label, unwinds: CallId) -> u32 {
        let edge = self.cursor.function.edges.len() as u32;
        self.scratch.links.references.push(Reference { edge, from: self.block, target, unwinds, next: u32::MAX });
        self.cursor.function.edges.push(Edge::to(Block::NONE));
        let edges = &mut self.cursor.function.blocks[self.cursor.block].edges;
        *edges = Span { start: if edges.is_empty() { edge } else { edges.start }, end: edge + 1 };
        edge - edges.start
    }

    /// As `add_edge`, but reuses an edge to the same target.
    fn add_distinct_edge(&mut self, label: Label) -> u32 {
        let (links, edges) = (&mut self.scratch.links, self.cursor.function.blocks[self.cursor.block].edges);
        if links.last_reference.len() <= label.local.index() {
            links.last_reference.resize(label.local.index() + 1, 0);
        }
        let last = &mut links.last_reference[label.local.index()];
        match links.references.get(*last as usize) {
            Some(known) if known.target.local == label.local && edges.range().contains(&(known.edge as usize)) => {
                known.edge - edges.start
            }
            _ => {
                *last = links.references.len() as u32;
                self.add_edge(label, CallId::NONE)
            }
        }
    }

    #[inline(always)]
    fn terminate(&mut self, terminator: Instruction) -> Value {
        self.block = Block::NONE;
        self.emit_result(terminator)
    }

    /// Ends the cursor's block, but not the input's.
    fn leave_for(&mut self, label: Label, unwinds: CallId) {
        self.add_edge(label, unwinds);
        self.cursor.add(Instruction::bare(Opcode::Jump));
    }

    pub fn unreachable(&mut self) -> Value {
        self.terminate(Instruction::bare(Opcode::Unreachable))
    }

    #[inline(always)]
    pub fn jump(&mut self, label: Label) -> Value {
        self.add_edge(label, CallId::NONE);
        self.terminate(Instruction::bare(Opcode::Jump))
    }

    #[inline(always)]
    pub fn branch(&mut self, condition: Value, if_true: Label, if_false: Label) -> Value {
        self.add_edge(if_true, CallId::NONE);
        self.add_edge(if_false, CallId::NONE);
        self.terminate(Instruction::new(Opcode::Branch, Type::VOID, &[condition]))
    }

    pub fn return_value(&mut self, value: Option<Value>) -> Value {
        self.terminate(Instruction::new(Opcode::Return, Type::VOID, value.as_slice()))
    }

    /// Opens a `switch`, whose cases are then added.
    pub fn open_switch(&mut self, default: Label) -> usize {
        self.add_distinct_edge(default);
        self.cursor.function.cases.len()
    }

    pub fn add_case(&mut self, value: Value, label: Label) {
        let edge = self.add_distinct_edge(label);
        self.cursor.function.cases.push(Case { value, edge });
    }

    pub fn close_switch(&mut self, selector: Value, opened: usize) -> Value {
        let cases = Span::new(opened, self.cursor.function.cases.len());
        self.terminate(Instruction::new(Opcode::Switch, Type::VOID, &[selector]).with_span(cases))
    }

    pub fn indirect_branch(&mut self, address: Value, labels: &[Label]) -> Value {
        if labels.is_empty() {
            return self.unreachable();
        }
        labels.iter().for_each(|&label| _ = self.add_distinct_edge(label));
        self.terminate(Instruction::new(Opcode::IndirectBranch, Type::VOID, &[address]))
    }

    /// Says which block a `blockaddress` names. Call it once all blocks have started.
    pub fn place_label(&mut self, id: LabelId, label: Label) -> Result<()> {
        let block = self.target(label)?;
        self.cursor.function.labels.push((id, block));
        Ok(())
    }

    /// Ends a `callbr`, whose call has just been placed, and gives its result in place of the call's.
    pub fn branch_after_call(&mut self, normal: Label, others: &[Label]) -> Result<Value> {
        let function = &*self.cursor.function;
        let call = function.values.ids().next_back().filter(|&last| function[last].opcode == Opcode::Call);
        let callee =
            |call: Value| Some(&function[function.operands(call)[0]]).filter(|it| it.opcode == Opcode::Assembly);
        let (call, callee) = call
            .and_then(|call| Some((call, callee(call)?)))
            .ok_or_else(|| Error::new("`callbr` can only call `asm`"))?;
        let labels =
            function.assemblies[callee.entry()].constraints.split(',').filter(|it| it.starts_with('!')).count();
        if labels != others.len() {
            return Err(Error::unsupported(
                "`callbr` must have a `!i` constraint for each of its labels, as since LLVM 15",
            ));
        }
        let (ty, site) = (function[call].ty, function[call].call());
        if others.is_empty() {
            self.jump(normal);
            return Ok(if ty == Type::VOID { Value::NONE } else { call });
        }
        let pair = |fields: &[Type]| self.module.types.intern(Shape::Struct { fields: fields.into(), packed: false });
        let pair = pair(&[if ty == Type::VOID { pair(&[])? } else { ty }, Type::I32])?;
        (self.cursor.function.values[call].ty, self.cursor.function.calls[site].result.ty) = (pair, pair);
        let result = if ty == Type::VOID { Value::NONE } else { self.extract_member(call, &[0])? };
        let (taken, opened) = (self.extract_member(call, &[1])?, self.open_switch(normal));
        for (number, &label) in (1..).zip(others) {
            let number = self.cursor.constant(Type::I32, number);
            self.add_case(number, label);
        }
        self.close_switch(taken, opened);
        Ok(result)
    }

    /// `call` is from [`close_call`](Self::close_call).
    pub fn invoke(&mut self, call: Instruction, normal: Label, unwind: Label) -> Result<Value> {
        if self.value(self.cursor.function.operands_of(&call)[0]).opcode == Opcode::Assembly {
            return Err(Error::unsupported("`asm` is not supported in an `invoke`"));
        }
        let first = self.cursor.function.blocks.len();
        let mut invoke = call.with_type(Type::VOID);
        invoke.opcode = Opcode::Invoke;
        self.cursor.terminate(invoke, [first, first + 1].map(|block| Edge::to(Block::new(block))));

        self.open_block();
        let result = self.emit_result(Instruction::new(Opcode::InvokeResult, call.ty, &[]).with_call(call.call()));
        self.leave_for(normal, CallId::NONE);

        self.open_block();
        let ty = self.exception_type()?;
        let caught = self.emit(Opcode::Caught, ty, &[]);
        self.scratch.links.caught.resize(call.call().index(), Value::NONE);
        self.scratch.links.caught.push(caught);
        self.leave_for(unwind, call.call());
        self.block = Block::NONE;
        Ok(result)
    }

    pub(super) fn exception_type(&mut self) -> Result<Type> {
        if self.header.personality.is_none() {
            return Err(Error::new("this needs its function to have a `personality`"));
        }
        if self.scratch.links.exception_type == Type::VOID {
            let shape = Shape::Struct { fields: [Type::POINTER, Type::I32].into(), packed: false };
            self.scratch.links.exception_type = self.module.types.intern(shape)?;
        }
        Ok(self.scratch.links.exception_type)
    }

    fn check_exception(&mut self, found: Type) -> Result<()> {
        let wanted = self.exception_type()?;
        if found == wanted { Ok(()) } else { Err(mismatch(&self.module.types, found, wanted)) }
    }

    pub fn resume(&mut self, exception: Value) -> Result<Value> {
        self.check_exception(self.type_of(exception))?;
        if self.module.keeps_facts {
            return Ok(self.terminate(Instruction::new(Opcode::Resume, Type::VOID, &[exception])));
        }
        let pointer = self.cursor.add(Instruction::extract_member(Type::POINTER, exception, 0));
        self.cursor.resume_unwinding(self.module, pointer);
        self.block = Block::NONE;
        Ok(Value::NONE)
    }

    /// Whether only phis have come in this block, which is not the entry.
    #[inline]
    fn is_at_head(&self) -> bool {
        self.block != Block::ENTRY
            && self.cursor.function.blocks[self.block].instructions.is_empty()
            && self.scratch.links.blocks[self.block].pad.is_none()
    }

    pub fn landing_pad(&mut self, ty: Type, handler: Handler) -> Result<Value> {
        if !self.is_at_head() {
            return Err(Error::new(
                "a `landingpad` must come first after its block's phis, and not in the entry block",
            ));
        }
        self.check_exception(ty)?;
        if handler == Handler::default() {
            return Err(Error::new("a `landingpad` needs `cleanup` or a clause"));
        }
        let handlers = &mut self.cursor.function.exceptions.handlers;
        let handler =
            *self.scratch.links.handlers.entry(handler).or_insert_with_key(|handler| handlers.push(handler.clone()));
        let value = self.create(Instruction::parameter(ty));
        self.scratch.links.blocks[self.block].pad = Some(Pad { value, handler });
        Ok(value)
    }

    /// `None` catches everything.
    pub fn catch_clause(&mut self, type_info: Option<SymbolId>) -> Clause {
        Clause::Catch(self.selector(type_info))
    }

    /// `list` is an array of pointers.
    pub fn filter_clause(&mut self, list: &Data) -> Clause {
        let mut selectors: Vec<u32> = Vec::new();
        for relocation in &list.relocations {
            if let Referent::Symbol(symbol) = relocation.target {
                selectors.push(self.selector(Some(symbol)));
            }
        }
        if (selectors.len() as u64) < list.size / 8 {
            selectors.push(self.selector(None));
        }
        Clause::Filter(selectors)
    }

    pub(super) fn selector(&mut self, type_info: Option<SymbolId>) -> u32 {
        let type_infos = &mut self.cursor.function.exceptions.type_infos;
        *self.scratch.selectors.entry(type_info).or_insert_with(|| {
            type_infos.push(type_info);
            type_infos.len() as u32
        })
    }

    /// Opens a phi, whose entries are then added.
    #[inline]
    pub fn open_phi(&self) -> Result<usize> {
        if !self.is_at_head() {
            return Err(Error::new(
                "a `phi` must come before its block's other instructions, and not in the entry block",
            ));
        }
        Ok(self.scratch.links.incoming.len())
    }

    #[inline]
    pub fn add_incoming(&mut self, incoming: Incoming) {
        self.scratch.links.incoming.push(incoming);
    }

    #[inline]
    pub fn close_phi(&mut self, ty: Type, opened: usize) -> Value {
        // Constant expressions can be computed anywhere, but not here.
        let computed = &mut self.cursor.function.blocks[self.block].instructions;
        if !computed.is_empty() {
            computed.end = computed.start;
            self.scratch.hoisted.extend(self.cursor.function.order.drain(computed.start as usize..));
        }
        let value = self.create(Instruction::parameter(ty));
        let links = &mut self.scratch.links;
        links.phis.push(Phi { value, incoming: Span::new(opened, links.incoming.len()) });
        links.blocks[self.block].phis.end += 1;
        value
    }
}
