//! One function's body. Every list is a span of an append-only pool: to change a list's length, append a new one.

use std::ops::{Index, IndexMut};

use super::{
    Assembly, Call, CallId, Exceptions, FunctionId, Instruction, LabelId, Opcode, OpcodeSet, Origins, Parameter, Type,
    Value,
};
use crate::id::{IdVec, Span};
use crate::ir::debug::DebugInfo;

crate::id! {
    pub struct Block = "block";
}
crate::id! {
    /// A piece of the stack frame whose size is known.
    pub struct Slot = "slot";
}

impl Block {
    /// No edge leads here.
    pub const ENTRY: Block = Block(0);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// In `Function::order`. The last one is the terminator.
    pub instructions: Span,
    /// In `Function::lists`.
    pub parameters: Span,
    /// In `Function::edges`.
    pub edges: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    /// In `Function::lists`, one per parameter of the target. Edges may share a list.
    pub arguments: Span,
    /// From `!prof`, relative to the block's other edges; 0 when nothing is known.
    pub weight: u32,
}

impl Edge {
    pub fn to(target: Block) -> Edge {
        Edge { target, arguments: Span::default(), weight: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// A constant.
    pub value: Value,
    /// Counted within the block's edges.
    pub edge: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u64,
    pub alignment: u64,
    /// The `alloca`'s type, an array of it when there is a count; void for a slot that a pass made.
    pub ty: Type,
    /// A builder's variable: only loaded and stored, whole, and promoted at every level.
    pub is_variable: bool,
}

impl SlotData {
    pub fn new(size: u64, alignment: u64, ty: Type) -> SlotData {
        SlotData { size, alignment, ty, is_variable: false }
    }
}

/// Marks a lane of a shuffle whose value does not matter.
pub const ANY_LANE: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub id: FunctionId,
    /// Change an opcode through `set`, which keeps `opcodes` true.
    pub values: IdVec<Value, Instruction>,
    pub blocks: IdVec<Block, BlockData>,
    pub slots: IdVec<Slot, SlotData>,
    pub calls: IdVec<CallId, Call>,
    /// The blocks whose addresses are taken.
    pub labels: Vec<(LabelId, Block)>,
    pub exceptions: Exceptions,
    pub assemblies: Vec<Assembly>,
    /// The stack protector's slot, which the frame puts between the arrays and the return address.
    pub guard_slot: Option<Slot>,
    pub roots: super::Roots,
    pub opcodes: OpcodeSet,
    pub origins: Origins,
    pub debug: DebugInfo,

    pub order: Vec<Value>,
    pub lists: Vec<Value>,
    pub edges: Vec<Edge>,
    pub cases: Vec<Case>,
    pub arguments: Vec<Parameter>,
    pub words: Vec<u64>,
    /// Shuffle masks and jump table entries.
    pub indices: Vec<u32>,
}

impl Function {
    /// Empties the function and keeps its memory.
    pub fn clear(&mut self, id: FunctionId) {
        self.id = id;
        self.values.clear();
        self.blocks.clear();
        self.slots.clear();
        self.calls.clear();
        self.labels.clear();
        self.exceptions.handlers.clear();
        self.exceptions.type_infos.clear();
        self.exceptions.personality = None;
        self.assemblies.clear();
        self.guard_slot = None;
        self.roots.clear();
        self.opcodes = OpcodeSet::default();
        self.origins.clear();
        self.debug.clear();
        self.order.clear();
        self.lists.clear();
        self.edges.clear();
        self.cases.clear();
        self.arguments.clear();
        self.words.clear();
        self.indices.clear();
    }

    /// As `clone_from` would, if deriving it kept the memory.
    pub fn copy_from(&mut self, source: &Function) {
        let mut pools = std::mem::take(self);
        pools.values.clone_from(&source.values);
        pools.order.clone_from(&source.order);
        pools.lists.clone_from(&source.lists);
        pools.edges.clone_from(&source.edges);
        pools.blocks.clone_from(&source.blocks);
        pools.calls.clone_from(&source.calls);
        pools.arguments.clone_from(&source.arguments);
        pools.origins.sources.clone_from(&source.origins.sources);
        pools.origins.inlined_calls.clone_from(&source.origins.inlined_calls);
        *self = Function {
            id: source.id,
            slots: source.slots.clone(),
            labels: source.labels.clone(),
            exceptions: source.exceptions.clone(),
            assemblies: source.assemblies.clone(),
            guard_slot: source.guard_slot,
            roots: source.roots.clone(),
            opcodes: source.opcodes,
            debug: source.debug.clone(),
            cases: source.cases.clone(),
            words: source.words.clone(),
            indices: source.indices.clone(),
            ..pools
        };
    }

    /// Makes a value without placing it in a block.
    #[inline]
    pub fn create(&mut self, instruction: Instruction) -> Value {
        self.opcodes.insert(instruction.opcode);
        self.values.push(instruction)
    }

    /// Makes `instruction` a tuple and creates its results.
    pub fn create_tuple(&mut self, instruction: Instruction, results: &[Type]) -> Value {
        let tuple = self.create(Instruction { ty: Type::TUPLE, ..instruction });
        for (index, &ty) in results.iter().enumerate() {
            let result = Instruction::new(Opcode::Result, ty, &[tuple]).with_immediate(1, index as u32);
            self.create(result.at(instruction.origin));
        }
        tuple
    }

    #[inline]
    pub fn result(&self, tuple: Value, index: usize) -> Value {
        Value::new(tuple.index() + 1 + index)
    }

    /// What an instruction gives: nothing, itself, or a tuple's results.
    pub fn results(&self, value: Value) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        let first = value.index();
        let range = match self[value].ty {
            Type::VOID => 0..0,
            Type::TUPLE => {
                let is_result = |next: &&Instruction| next.opcode == Opcode::Result && next.fields[0] == value;
                first + 1..first + 1 + self.values.iter().skip(first + 1).take_while(is_result).count()
            }
            _ => first..first + 1,
        };
        range.map(Value::new)
    }

    /// Changes what `value` is, where it stands and at the same origin.
    #[inline]
    pub fn set(&mut self, value: Value, instruction: Instruction) {
        self.opcodes.insert(instruction.opcode);
        self.values[value] = instruction.at(self.values[value].origin);
    }

    /// An instruction with any number of operands; field 2 stays free for an immediate.
    #[inline]
    pub fn pooled(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Instruction {
        let span = self.list(operands);
        Instruction::new(opcode, ty, &[]).with_pooled(span)
    }

    #[inline]
    pub fn list(&mut self, values: &[Value]) -> Span {
        Span::append(&mut self.lists, values.iter().copied())
    }

    /// A scalar constant of at most 128 bits, yet to be created.
    pub fn numeral(&mut self, ty: Type, bits: u128) -> Instruction {
        if ty.bits() <= 64 {
            return Instruction::constant(ty, bits as u64);
        }
        let high = (bits >> 64) as u64 & u64::MAX >> (128 - ty.bits());
        Instruction::new(Opcode::WideConstant, ty, &[]).with_span(Span::append(&mut self.words, [bits as u64, high]))
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Gives `block` one more parameter. The caller adds an argument to each edge that leads there.
    pub fn add_parameter(&mut self, block: Block, ty: Type) -> Value {
        let parameter = self.create(Instruction::new(Opcode::Parameter, ty, &[]));
        self.blocks[block].parameters = self.extended(self.blocks[block].parameters, parameter);
        parameter
    }

    /// `list` followed by `value`. Copies the list unless it ends the pool.
    pub fn extended(&mut self, list: Span, value: Value) -> Span {
        if list.end as usize != self.lists.len() {
            self.lists.extend_from_within(list.range());
        }
        self.lists.push(value);
        Span::new(self.lists.len() - list.len() - 1, self.lists.len())
    }

    pub fn set_edges(&mut self, block: Block, edges: impl IntoIterator<Item = Edge>) {
        self.blocks[block].edges = Span::append(&mut self.edges, edges);
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        self.operands_of(&self.values[value])
    }

    #[inline]
    pub fn operands_of<'a>(&'a self, instruction: &'a Instruction) -> &'a [Value] {
        match instruction.fields.get(..usize::from(instruction.count())) {
            Some(inline) => inline,
            None => &self.lists[instruction.fields[0].index()..instruction.fields[1].index()],
        }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let instruction = &mut self.values[value];
        if instruction.is_pooled() {
            &mut self.lists[instruction.fields[0].index()..instruction.fields[1].index()]
        } else {
            instruction.inline_operands_mut()
        }
    }

    #[inline]
    pub fn instructions(&self, block: Block) -> &[Value] {
        &self.order[self.blocks[block].instructions.range()]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.order[self.blocks[block].instructions.end as usize - 1]
    }

    #[inline]
    pub fn parameters(&self, block: Block) -> &[Value] {
        &self.lists[self.blocks[block].parameters.range()]
    }

    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].edges.range()]
    }

    #[inline]
    pub fn edge_arguments(&self, edge: &Edge) -> &[Value] {
        &self.lists[edge.arguments.range()]
    }

    pub fn cases(&self, switch: Value) -> &[Case] {
        &self.cases[self[switch].span().range()]
    }

    /// For each index, which of the block's edges is taken.
    pub fn table_entries(&self, jump_table: Value) -> &[u32] {
        &self.indices[self[jump_table].span().range()]
    }

    /// For each lane of the result, a lane of the two operands laid end to end, or [`ANY_LANE`].
    /// It starts in `indices` at `immediate(2)`.
    pub fn shuffle_mask(&self, shuffle: Value) -> &[u32] {
        &self.indices[self[shuffle].immediate(2) as usize..][..self[shuffle].ty.lanes() as usize]
    }

    /// The zero-extended bits of a scalar constant of at most 64 bits.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let instruction = &self[value];
        (instruction.opcode == Opcode::Constant).then(|| instruction.bits())
    }

    #[inline]
    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        self.constant(value).map(|bits| self[value].ty.sign_extend(bits))
    }

    /// The bits of a numeric constant, scalar or vector, of at most 128 bits; undefined ones are zero.
    pub fn constant_bits(&self, value: Value) -> Option<u128> {
        let instruction = &self[value];
        let join = |low_first: &mut dyn DoubleEndedIterator<Item = Option<u128>>, width: u32| -> Option<u128> {
            low_first.rev().try_fold(0, |high: u128, low| Some(high.unbounded_shl(width) | low?))
        };
        match instruction.opcode {
            Opcode::Constant => Some(instruction.bits().into()),
            Opcode::Zero | Opcode::Undefined => Some(0),
            Opcode::WideConstant if instruction.ty.bits() <= 128 => {
                join(&mut self.words[instruction.span().range()].iter().map(|&word| Some(word.into())), 64)
            }
            Opcode::Composite if instruction.ty.is_vector() && instruction.ty.total_bits() <= 128 => {
                join(&mut self.operands(value).iter().map(|&lane| self.constant_bits(lane)), instruction.ty.bits())
            }
            _ => None,
        }
    }

    /// Has every use of `old` read `new`, once `resolve_aliases` has run.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert!(self.resolved(new) != old, "a value cannot stand for itself");
        self.set(old, Instruction::new(Opcode::Alias, self[old].ty, &[new]));
    }

    /// The value behind any aliases.
    #[inline]
    pub fn resolved(&self, mut value: Value) -> Value {
        while self[value].opcode == Opcode::Alias {
            value = self[value].fields[0];
        }
        value
    }

    /// Rewrites every operand and edge argument that is an alias, and takes aliases out of their blocks.
    /// The aliases themselves stay in `values`, so debug records can still follow them.
    pub fn resolve_aliases(&mut self) {
        for value in self.values.ids() {
            // Shortens each chain as it is walked, so that long ones stay linear.
            let root = self.resolved(value);
            let mut link = value;
            while link != root {
                link = std::mem::replace(&mut self.values[link].fields[0], root);
            }
        }
        for block in self.blocks.ids() {
            let instructions = self.blocks[block].instructions;
            let mut kept = instructions.start as usize;
            for index in instructions.range() {
                let value = self.order[index];
                if self[value].opcode != Opcode::Alias {
                    self.order[kept] = value;
                    kept += 1;
                    self.resolve_operands(value);
                }
            }
            self.blocks[block].instructions.end = kept as u32;
            self.resolve_arguments(block);
        }
    }

    /// Rewrites the aliases that the edges of `block` pass.
    #[inline]
    pub fn resolve_arguments(&mut self, block: Block) {
        for edge in self.blocks[block].edges.range() {
            for index in self.edges[edge].arguments.range() {
                self.lists[index] = self.resolved(self.lists[index]);
            }
        }
    }

    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        if !self.operands(value).iter().any(|&operand| self[operand].opcode == Opcode::Alias) {
            return;
        }
        for index in 0..self.operands(value).len() {
            let operand = self.operands(value)[index];
            if self[operand].opcode == Opcode::Alias {
                self.operands_mut(value)[index] = self.resolved(operand);
            }
        }
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    #[inline]
    #[track_caller]
    fn index(&self, value: Value) -> &Instruction {
        &self.values[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.values[value]
    }
}
