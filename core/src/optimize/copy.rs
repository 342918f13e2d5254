//! Copies code: into another function, to inline or compact it, and within one, to duplicate blocks.

use smallvec::SmallVec;

use super::evaluate::{is_number, number};
use super::notes;
use crate::id::{IdVec, Span};
use crate::ir::debug::{NodeId, Record, RecordOperand};
use crate::ir::{
    Block, Call, CallId, Case, Clause, Cursor, Edge, Function, Handler, HandlerId, InlinedCall, Instruction, Opcode,
    Origin, Slot, Source, Value,
};

/// What becomes of the debug locations of copied code.
#[derive(Clone, Copy, Default)]
pub enum Locations {
    #[default]
    Kept,
    /// The copy is this inlined call. Those that lie within it are numbered from the next one on.
    InlinedAt(InlinedCall),
    /// One of the two functions has none: all of the copy is ascribed to this.
    Replaced(Source),
}

/// Copies from one function to another. Each thing is copied when it is first needed, so what is unused stays behind.
#[derive(Default)]
pub struct Copier {
    pub values: IdVec<Value, Value>,
    pub blocks: IdVec<Block, Block>,
    pub slots: IdVec<Slot, Slot>,
    calls: IdVec<CallId, CallId>,
    handlers: IdVec<HandlerId, HandlerId>,
    /// The clauses of the `invoke` that is being inlined, which each copied handler takes on.
    pub outer: Option<Handler>,
    locations: Locations,
    /// The origin of the instruction just copied, which the next may share.
    latest: Option<Origin>,
    first_record: usize,
}

impl Copier {
    pub fn begin(&mut self, source: &Function, target: &mut Function, locations: Locations) {
        self.values.reset(source.values.len(), Value::NONE);
        self.blocks.reset(source.blocks.len(), Block::NONE);
        self.slots.reset(source.slots.len(), Slot::NONE);
        self.calls.reset(source.calls.len(), CallId::NONE);
        self.handlers.reset(source.exceptions.handlers.len(), HandlerId::NONE);
        (self.outer, self.locations, self.latest) = (None, locations, None);
        self.first_record = target.debug.records.len();
        if !matches!(locations, Locations::Replaced(_)) {
            target.origins.inlined_calls.extend(source.origins.inlined_calls.iter().map(|&call| self.source(call)));
        }
    }

    fn source(&self, source: Source) -> Source {
        match self.locations {
            Locations::Kept => source,
            Locations::InlinedAt(site) => {
                let inlined_at = source.inlined_at.get().map_or(site, |inner| InlinedCall(site.0 + 1 + inner.0));
                Source { inlined_at, ..source }
            }
            Locations::Replaced(site) => Source { position: source.position, ..site },
        }
    }

    /// Makes the copy of `block`, with its parameters and no instructions yet.
    pub fn declare_block(&mut self, source: &Function, target: &mut Function, block: Block) {
        let (copy, start) = (target.new_block(), target.lists.len());
        for &parameter in source.parameters(block) {
            self.values[parameter] = target.create(Instruction::parameter(source[parameter].ty));
            target.lists.push(self.values[parameter]);
        }
        target.blocks[copy].parameters = Span::new(start, target.lists.len());
        self.blocks[block] = copy;
    }

    pub fn open_block(&mut self, cursor: &mut Cursor, block: Block) {
        cursor.restart(self.blocks[block]);
        self.latest = None;
    }

    /// The copy of an operand. All but constants have been copied before they are used.
    #[inline]
    pub fn operand(&mut self, source: &Function, target: &mut Function, value: Value) -> Value {
        if self.values[value] == Value::NONE {
            debug_assert!(source[value].is_constant(), "{value:?} is used before it is defined");
            let constant = self.translate(source, target, value);
            self.values[value] = target.create(constant.at(Origin::UNKNOWN));
        }
        self.values[value]
    }

    fn list(&mut self, source: &Function, target: &mut Function, values: &[Value]) -> Span {
        // Copying a constant may add to the pool, so that comes first.
        values.iter().for_each(|&value| _ = self.operand(source, target, value));
        Span::append(&mut target.lists, values.iter().map(|&value| self.values[value]))
    }

    pub fn slot(&mut self, source: &Function, target: &mut Function, slot: Slot) -> Slot {
        if self.slots[slot] == Slot::NONE {
            self.slots[slot] = target.slots.push(source.slots[slot]);
        }
        self.slots[slot]
    }

    fn call(&mut self, source: &Function, target: &mut Function, id: CallId, has_handler: bool) -> CallId {
        if self.calls[id] == CallId::NONE {
            let call = source.calls[id];
            let arguments =
                Span::append(&mut target.arguments, source.arguments[call.arguments.range()].iter().copied());
            let handler = if has_handler { self.handler(source, target, call.handler) } else { HandlerId::NONE };
            self.calls[id] = target.calls.push(Call { arguments, handler, ..call });
        }
        self.calls[id]
    }

    fn handler(&mut self, source: &Function, target: &mut Function, id: HandlerId) -> HandlerId {
        if self.handlers[id] == HandlerId::NONE {
            let (inner, exceptions) = (&source.exceptions.handlers[id], &mut target.exceptions);
            let mut selector = |old: &u32| exceptions.selector(source.exceptions.type_infos[*old as usize - 1]);
            let clauses = inner.clauses.iter().map(|clause| match clause {
                Clause::Catch(old) => Clause::Catch(selector(old)),
                Clause::Filter(list) => Clause::Filter(list.iter().map(&mut selector).collect()),
            });
            let mut handler = Handler { cleanup: inner.cleanup, clauses: clauses.collect() };
            if let Some(outer) = &self.outer {
                handler.cleanup |= outer.cleanup;
                for clause in &outer.clauses {
                    if !handler.clauses.contains(clause) {
                        handler.clauses.push(clause.clone());
                    }
                }
            }
            self.handlers[id] = exceptions.intern(handler);
        }
        self.handlers[id]
    }

    /// The instruction as `target` would have it.
    #[inline]
    pub fn translate(&mut self, source: &Function, target: &mut Function, value: Value) -> Instruction {
        let mut copy = source[value];
        if copy.is_pooled() {
            copy = copy.with_pooled(self.list(source, target, source.operands(value)));
        }
        for operand in copy.inline_operands_mut() {
            *operand = self.operand(source, target, *operand);
        }
        match copy.opcode {
            Opcode::SlotAddress | Opcode::LifetimeStart | Opcode::LifetimeEnd => {
                copy.with_slot(self.slot(source, target, copy.slot()))
            }
            Opcode::Call | Opcode::Invoke | Opcode::InvokeResult => {
                copy.with_call(self.call(source, target, copy.call(), copy.opcode != Opcode::Call))
            }
            Opcode::WideConstant => {
                copy.with_span(Span::append(&mut target.words, source.words[copy.span().range()].iter().copied()))
            }
            Opcode::Shuffle => {
                let start = target.indices.len();
                target.indices.extend_from_slice(source.shuffle_mask(value));
                copy.with_mask_at(start)
            }
            Opcode::Assembly => {
                target.assemblies.push(source.assemblies[copy.entry()].clone());
                copy.with_entry(target.assemblies.len() - 1)
            }
            Opcode::Switch => {
                let start = target.cases.len();
                for case in source.cases(value) {
                    let value = self.operand(source, target, case.value);
                    target.cases.push(Case { value, edge: case.edge });
                }
                copy.with_span(Span::new(start, target.cases.len()))
            }
            Opcode::Note => {
                target.debug.records.push(source.debug.records[copy.entry()]);
                copy.with_entry(target.debug.records.len() - 1)
            }
            _ => copy,
        }
    }

    /// Gives the cursor a new origin for `value`'s copy, so that origins rise as the copy is written. Returns false
    /// for a note that is to be left out.
    #[inline]
    pub fn advance(&mut self, source: &Function, cursor: &mut Cursor, value: Value) -> bool {
        let Instruction { opcode, origin, .. } = source[value];
        let is_note = opcode == Opcode::Note;
        if is_note && matches!(self.locations, Locations::Replaced(_)) {
            return false;
        }
        if is_note || self.latest != Some(origin) {
            cursor.origin = cursor.function.origins.sources.push(self.source(source.origins.sources[origin]));
        }
        self.latest = Some(origin).filter(|_| !is_note);
        true
    }

    /// Gives the cursor's block the copies of `block`'s edges.
    pub fn edges(&mut self, source: &Function, cursor: &mut Cursor, block: Block) {
        let start = cursor.function.edges.len();
        for edge in source.edges(block) {
            let arguments = self.list(source, cursor.function, source.edge_arguments(edge));
            cursor.function.edges.push(Edge { target: self.blocks[edge.target], arguments, weight: edge.weight });
        }
        cursor.function.blocks[cursor.block].edges = Span::new(start, cursor.function.edges.len());
    }

    /// Completes the copied records. They come last, since they must keep nothing alive.
    pub fn finish(&mut self, source: &Function, target: &mut Function) {
        for index in self.first_record..target.debug.records.len() {
            let start = target.debug.operands.len();
            for &operand in &source.debug.operands[target.debug.records[index].operands.range()] {
                let copy = match operand {
                    RecordOperand::Value(value) => self.record_operand(source, target, source.resolved(value)),
                    other => other,
                };
                target.debug.operands.push(copy);
            }
            target.debug.records[index].operands = Span::new(start, target.debug.operands.len());
        }
    }

    fn record_operand(&mut self, source: &Function, target: &mut Function, value: Value) -> RecordOperand {
        let instruction = &source[value];
        let numeral = |bits: u128| RecordOperand::Number {
            words: [bits as u64, (bits >> 64) as u64],
            bits: instruction.ty.bits(),
        };
        match instruction.opcode {
            Opcode::Constant => numeral(instruction.bits().into()),
            Opcode::WideConstant if is_number(instruction.ty) => numeral(number(source, value).unwrap_or(0)),
            Opcode::Symbol if instruction.offset() == 0 => RecordOperand::Symbol(instruction.symbol()),
            Opcode::SlotAddress if self.slots[instruction.slot()] != Slot::NONE => {
                RecordOperand::Value(self.operand(source, target, value))
            }
            _ => self.values[value].get().map_or(RecordOperand::Undefined, RecordOperand::Value),
        }
    }

    /// Makes `target` a copy of `source` that has the blocks of `order`, in that order, and no garbage.
    pub fn compact(&mut self, source: &Function, order: &[Block], target: &mut Function) {
        target.clear(source.id);
        target.debug.subprogram = source.debug.subprogram;
        target.exceptions.personality = source.exceptions.personality;
        self.begin(source, target, Locations::Kept);
        order.iter().for_each(|&block| self.declare_block(source, target, block));
        let mut cursor = Cursor::new(target);
        for &block in order {
            self.open_block(&mut cursor, block);
            for &value in source.instructions(block) {
                self.advance(source, &mut cursor, value);
                let copy = self.translate(source, cursor.function, value);
                self.values[value] = cursor.add(copy);
            }
            self.edges(source, &mut cursor, block);
        }
        for &(label, block) in &source.labels {
            // A label that nothing leads to still needs an address.
            if self.blocks[block] == Block::NONE {
                self.blocks[block] = cursor.function.new_block();
                cursor.restart(self.blocks[block]);
                cursor.add(Instruction::bare(Opcode::Unreachable));
            }
            cursor.function.labels.push((label, self.blocks[block]));
        }
        self.finish(source, target);
    }
}

/// How the code of `callee` is to be located once it stands in `caller` for the call at `site`.
pub fn locations_for(caller: &mut Function, callee: &Function, site: Origin) -> Locations {
    let site = caller.origins.sources[site];
    if [site.location, callee.debug.subprogram, caller.debug.subprogram].contains(&NodeId::NONE) {
        return Locations::Replaced(site);
    }
    Locations::InlinedAt(caller.origins.inlined_calls.push(site))
}

/// Copies instructions within one function.
#[derive(Default)]
pub struct Duplicator {
    /// Each value's latest copy, and the round in which that was made.
    copies: IdVec<Value, (Value, u32)>,
    round: u32,
}

impl Duplicator {
    /// Forgets all copies.
    pub fn begin(&mut self, function: &Function) {
        self.round += 1;
        if self.copies.len() < function.values.len() {
            self.copies.resize(function.values.len(), (Value::NONE, 0));
        }
    }

    pub fn set(&mut self, value: Value, copy: Value) {
        self.copies[value] = (copy, self.round);
    }

    /// The copy of `value`, or itself if it has none.
    #[inline]
    pub fn get(&self, value: Value) -> Value {
        self.copies.get(value.index()).filter(|copy| copy.1 == self.round).map_or(value, |copy| copy.0)
    }

    pub fn list(&self, function: &mut Function, list: Span) -> Span {
        let start = function.lists.len();
        for index in list.range() {
            function.lists.push(self.get(function.lists[index]));
        }
        Span::new(start, function.lists.len())
    }

    pub fn edge(&self, function: &mut Function, edge: Edge) -> Edge {
        Edge { arguments: self.list(function, edge.arguments), ..edge }
    }

    /// A new block with copies of the parameters of `block`.
    pub fn declare_block(&mut self, function: &mut Function, block: Block) -> Block {
        let copy = function.new_block();
        for index in function.blocks[block].parameters.range() {
            let parameter = function.lists[index];
            self.set(parameter, function.add_parameter(copy, function[parameter].ty));
        }
        copy
    }

    /// Appends a copy of an instruction that `is_duplicable`.
    pub fn instruction(&mut self, cursor: &mut Cursor, value: Value) {
        let function = &mut *cursor.function;
        let mut copy = function[value];
        cursor.origin = copy.origin;
        if copy.opcode == Opcode::Note {
            let record = Record { origin: copy.origin, ..notes::record_of(function, value) };
            let renamed = |operand: &RecordOperand| match *operand {
                RecordOperand::Value(value) => RecordOperand::Value(self.get(function.resolved(value))),
                other => other,
            };
            let operands: SmallVec<[RecordOperand; 2]> =
                function.debug.operands[record.operands.range()].iter().map(renamed).collect();
            let note = notes::create(function, record, &operands);
            cursor.place(note);
            return;
        }
        if copy.is_pooled() {
            let operands: SmallVec<[Value; 8]> = function.operands(value).iter().map(|&it| self.get(it)).collect();
            copy = copy.with_pooled(function.list(&operands));
        }
        copy.inline_operands_mut().iter_mut().for_each(|operand| *operand = self.get(*operand));
        if copy.opcode == Opcode::Call {
            let call = function.calls[copy.call()];
            let start = function.arguments.len();
            function.arguments.extend_from_within(call.arguments.range());
            let arguments = Span::new(start, function.arguments.len());
            copy = copy.with_call(function.calls.push(Call { arguments, ..call }));
        }
        self.set(value, cursor.add(copy));
    }

    /// Appends copies of the instructions of `block`, up to its terminator.
    pub fn body(&mut self, cursor: &mut Cursor, block: Block) {
        let instructions = cursor.function.blocks[block].instructions;
        for index in instructions.start..instructions.end - 1 {
            self.instruction(cursor, cursor.function.order[index as usize]);
        }
        cursor.origin = cursor.function[cursor.function.terminator(block)].origin;
    }
}
