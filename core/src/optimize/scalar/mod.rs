//! One walk in reverse postorder that folds and rewrites instructions, gives equal values one name, draws conclusions
//! from the branches on the way, and forwards loads. It never enters a block that it has found to be dead.
//!
//! A rule builds its result through `emit`, which simplifies and numbers each new instruction in turn.

mod aggregates;
mod arithmetic;
mod bits;
mod casts;
mod comparisons;
mod floats;
mod library;
mod memory;
mod parameters;
mod questions;
mod ranges;
mod selects;
#[cfg(test)]
mod tests;

pub use comparisons::implies;
pub use ranges::is_plainly_non_zero;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::alias::Aliasing;
use super::evaluate::{edge_taken, evaluate, is_number, number};
use super::setting::Setting;
use crate::id::{IdVec, Span};
use crate::ir::analysis::{Arrival, ControlFlow, Incoming};
use crate::ir::edit::{count_uses, refresh_graph};
use crate::ir::{Block, Cursor, Flags, Function, Instruction, Opcode, OpcodeClass, Predicate, Type, Value};

/// How deep rules may call on each other.
const MOST_DEPTH: u32 = 8;

#[derive(Default)]
pub struct Scalar {
    /// The latest of each kind of pure instruction, and every constant.
    table: HashTable<Value>,
    /// The block of each value that has been walked; the entry for a constant that has its one name.
    homes: IdVec<Value, Block>,
    /// Roughly how many uses each value has.
    uses: IdVec<Value, u32>,
    is_live: IdVec<Block, bool>,
    /// The edges into the block in hand that may be taken.
    arrivals: Vec<Arrival>,
    /// The old instructions of the block in hand.
    rewritten: Span,
    facts: ranges::Facts,
    memory: memory::Memory,
    /// Whether the latest run has removed a read of a slot, which may leave stores to it dead.
    pub has_bypassed_slot: bool,
}

pub struct Simplifier<'a> {
    setting: &'a Setting<'a>,
    cursor: Cursor<'a>,
    flow: &'a ControlFlow,
    incoming: &'a Incoming,
    aliasing: &'a Aliasing,
    state: &'a mut Scalar,
    /// That of the cursor's block in `Loops::order`.
    place: u32,
    depth: u32,
    /// Whether what waits for inlining is to be decided now.
    is_final: bool,
    has_cut_edges: bool,
    has_changed: bool,
}

/// All that makes two pure instructions equal, in few words to hash.
#[inline]
fn key(instruction: &Instruction) -> (u64, u64, Type) {
    let [first, second, third] = instruction.triple().map(|field| u64::from(field.0));
    (
        first | second << 32,
        third | (instruction.opcode as u64) << 32 | u64::from(instruction.detail) << 40,
        instruction.ty,
    )
}

/// Equal constants have been given one name, which the cases of switches and the members of constants must use too.
fn resolve_constants(function: &mut Function) {
    for index in 0..function.cases.len() {
        function.cases[index].value = function.resolved(function.cases[index].value);
    }
    if function.opcodes.contains(Opcode::Composite) {
        for value in function.values.ids() {
            if function[value].opcode == Opcode::Composite {
                function.resolve_operands(value);
            }
        }
    }
}

impl Scalar {
    /// Requires the loops and the other two analyses. Returns whether it changed anything of note.
    pub fn run(
        &mut self,
        setting: &Setting,
        function: &mut Function,
        flow: &mut ControlFlow,
        incoming: &Incoming,
        aliasing: &Aliasing,
        is_final: bool,
    ) -> bool {
        // Clearing takes time in proportion to the capacity, which one huge function must not impose on the rest.
        if self.table.capacity() > 1024.max(4 * function.values.len()) {
            self.table = HashTable::new();
        }
        self.table.clear();
        self.homes.reset(function.values.len(), Block::NONE);
        count_uses(function, &mut self.uses);
        self.is_live.reset(function.blocks.len(), false);
        self.facts.reset(function);
        self.memory.reset(function);
        self.has_bypassed_slot = false;
        let mut simplifier = Simplifier {
            setting,
            cursor: Cursor::new(function),
            flow,
            incoming,
            aliasing,
            state: self,
            place: 0,
            depth: 0,
            is_final,
            has_cut_edges: false,
            has_changed: false,
        };
        for (place, &block) in flow.loops.order.iter().enumerate() {
            simplifier.place = place as u32;
            simplifier.walk(block);
        }
        let Simplifier { has_cut_edges, has_changed, .. } = simplifier;
        if has_cut_edges {
            refresh_graph(function, flow);
        }
        // The walk has named the operands of all that it reached, but not what the edges pass.
        for block in function.blocks.ids() {
            function.resolve_arguments(block);
            if !self.is_live[block] {
                function.blocks[block]
                    .instructions
                    .range()
                    .for_each(|index| function.resolve_operands(function.order[index]));
            }
        }
        resolve_constants(function);
        has_cut_edges || has_changed
    }
}

impl Simplifier<'_> {
    #[inline]
    fn function(&self) -> &Function {
        self.cursor.function
    }

    #[inline]
    fn at(&self, value: Value) -> Instruction {
        self.cursor.function[value]
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.cursor.function[value].ty
    }

    #[inline]
    fn known(&self, value: Value) -> Option<u128> {
        number(self.cursor.function, value)
    }

    /// The left operand and the constant right one of `value`, if it is such an operation.
    #[inline]
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u128)> {
        let instruction = &self.cursor.function[value];
        (instruction.opcode == opcode).then(|| Some((instruction.operand(), self.known(instruction.right())?)))?
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        self.state.uses.get(value.index()).is_none_or(|&uses| uses <= 1)
    }

    fn walk(&mut self, block: Block) {
        if !self.find_arrivals(block) {
            return;
        }
        self.state.is_live[block] = true;
        let old = self.cursor.restart(block);
        self.state.rewritten = old;
        self.assume_on_entry();
        self.simplify_parameters(block);
        self.recall_memory();
        for index in old.range() {
            let value = self.cursor.function.order[index];
            self.cursor.origin = self.at(value).origin;
            if !self.visit(value) {
                self.cursor.terminate(Instruction::bare(Opcode::Unreachable), []);
                self.has_cut_edges = true;
                break;
            }
        }
        self.save_memory();
    }

    fn is_walked(&self, block: Block) -> bool {
        self.flow.loops.place[block] < self.place
    }

    /// Whether the edge may be taken, as far as is known. A branch that was decided keeps only the edge that it takes.
    fn may_arrive(&self, arrival: &Arrival) -> bool {
        let is_kept = self.function().blocks[arrival.from].edges.range().contains(&arrival.edge());
        !self.is_walked(arrival.from) || self.state.is_live[arrival.from] && is_kept
    }

    /// Returns whether the block can be reached.
    fn find_arrivals(&mut self, block: Block) -> bool {
        let mut arrivals = std::mem::take(&mut self.state.arrivals);
        arrivals.clear();
        arrivals.extend(self.incoming.of(block).iter().filter(|arrival| self.may_arrive(arrival)));
        let is_entry = |it: &Arrival| self.is_walked(it.from) || !self.flow.dominators.dominates(block, it.from);
        let is_reached = block == Block::ENTRY || arrivals.iter().any(is_entry);
        self.state.arrivals = arrivals;
        is_reached
    }

    fn argument(&mut self, arrival: Arrival, place: usize) -> Value {
        let argument = self.function().edge_arguments(&self.function().edges[arrival.edge()])[place];
        self.name(argument)
    }

    /// A parameter that receives one value only, besides itself, is that value.
    fn simplify_parameters(&mut self, block: Block) {
        for place in 0..self.function().parameters(block).len() {
            let parameter = self.function().parameters(block)[place];
            self.state.homes[parameter] = block;
            if block == Block::ENTRY {
                self.assume_of_argument(parameter, place);
                continue;
            }
            let (mut only, mut undefined, mut is_one) = (Value::NONE, Value::NONE, true);
            for index in 0..self.state.arrivals.len() {
                match self.argument(self.state.arrivals[index], place) {
                    argument if argument == parameter || argument == only => {}
                    argument if self.at(argument).opcode == Opcode::Undefined => undefined = argument,
                    argument if only == Value::NONE => only = argument,
                    _ => {
                        is_one = false;
                        break;
                    }
                }
            }

            match (only.get(), undefined.get()) {
                (Some(only), None) if is_one && self.state.homes[only] != Block::NONE => self.replace(parameter, only),
                (Some(only), Some(_)) if is_one && self.is_defined_above(only, block) => self.replace(parameter, only),
                (None, Some(undefined)) => self.replace(parameter, undefined),
                _ => self.bound_parameter(parameter, place),
            }
        }
    }

    fn replace(&mut self, old: Value, new: Value) {
        debug_assert_eq!(self.ty(old), self.ty(new), "{:?} becomes {:?}", self.at(old), self.at(new));
        self.state.uses[new] = self.state.uses[new].saturating_add(self.state.uses[old].saturating_sub(1));
        self.cursor.function.replace(old, new);
    }

    /// What `value` stands for, with one name for equal constants.
    #[inline(always)]
    fn name(&mut self, value: Value) -> Value {
        if self.state.homes[value] != Block::NONE && self.at(value).opcode != Opcode::Alias {
            value
        } else {
            self.find_name(value)
        }
    }

    fn find_name(&mut self, value: Value) -> Value {
        let value = self.function().resolved(value);
        if self.state.homes[value] != Block::NONE || !self.at(value).is_constant() {
            return value;
        }
        match self.look_up(&self.at(value)) {
            Some(known) => {
                self.cursor.function.replace(value, known);
                known
            }
            None => self.enter(value, Block::ENTRY),
        }
    }

    /// An equal value that may be used here.
    #[inline]
    fn look_up(&self, instruction: &Instruction) -> Option<Value> {
        let (function, wanted) = (self.function(), key(instruction));
        let is_equal = |&known: &Value| key(&function[known]) == wanted;
        let &known = self.state.table.find(FxBuildHasher.hash_one(wanted), is_equal)?;
        self.flow.dominators.dominates(self.state.homes[known], self.cursor.block).then_some(known)
    }

    fn enter(&mut self, value: Value, home: Block) -> Value {
        let (function, state) = (&*self.cursor.function, &mut *self.state);
        state.homes[value] = home;
        let wanted = key(&function[value]);
        let hash_of = |&known: &Value| FxBuildHasher.hash_one(key(&function[known]));
        let entry =
            state.table.entry(FxBuildHasher.hash_one(wanted), |&known| key(&function[known]) == wanted, hash_of);
        entry.insert(value);
        value
    }

    /// Makes a value, and room for it in the tables.
    fn create(&mut self, instruction: Instruction) -> Value {
        let value = self.cursor.function.create(instruction.at(self.cursor.origin));
        self.state.homes.resize(value.index() + 1, Block::NONE);
        self.state.uses.resize(value.index() + 1, 1);
        value
    }

    fn intern(&mut self, constant: Instruction) -> Value {
        self.look_up(&constant).unwrap_or_else(|| {
            let value = self.create(constant);
            self.enter(value, Block::ENTRY)
        })
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Value {
        let constant = self.cursor.function.numeral(ty, bits);
        self.intern(constant)
    }

    fn truth(&mut self, truth: bool) -> Value {
        self.constant(Type::I1, truth.into())
    }

    /// The value of a pure instruction.
    fn emit(&mut self, instruction: Instruction) -> Value {
        if let Some(equal) = self.equal_to(&instruction) {
            return equal;
        }
        let value = self.create(instruction);
        self.cursor.place(value);
        self.enter(value, self.cursor.block)
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.emit(Instruction::new(opcode, self.ty(left), &[left, right]))
    }

    fn binary_with(&mut self, opcode: Opcode, left: Value, bits: u128, flags: Flags) -> Value {
        let right = self.constant(self.ty(left), bits);
        self.emit(Instruction::new(opcode, self.ty(left), &[left, right]).with_flags(flags))
    }

    fn cast(&mut self, opcode: Opcode, operand: Value, ty: Type) -> Value {
        if self.ty(operand) == ty { operand } else { self.emit(Instruction::new(opcode, ty, &[operand])) }
    }

    fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        self.emit(Instruction::compare(predicate, left, right))
    }

    fn compare_with(&mut self, predicate: Predicate, left: Value, bits: u128) -> Value {
        let right = self.constant(self.ty(left), bits);
        self.compare(predicate, left, right)
    }

    fn not(&mut self, condition: Value) -> Value {
        self.binary_with(Opcode::Xor, condition, 1, Flags::empty())
    }

    fn offset(&mut self, pointer: Value, distance: i64) -> Value {
        self.emit(Instruction::offset_address(pointer, distance).with_type(self.ty(pointer)))
    }

    /// A simpler or earlier value that can stand for a pure instruction.
    #[inline]
    fn equal_to(&mut self, instruction: &Instruction) -> Option<Value> {
        if self.depth < MOST_DEPTH && self.setting.permits() {
            self.depth += 1;
            let simpler = self.rewrite(instruction);
            self.depth -= 1;
            if simpler.is_some() {
                return simpler;
            }
        }
        let earlier = self.look_up(instruction)?;
        // The earlier one now serves both, so it may promise only what both did.
        self.cursor.function[earlier].flags &= instruction.flags;
        self.state.uses[earlier] = self.state.uses[earlier].saturating_add(1);
        Some(earlier)
    }

    fn rewrite(&mut self, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let ty = instruction.ty;
        if !instruction.is_pooled()
            && self.function().operands_of(instruction).first().is_some_and(|&first| self.at(first).is_constant())
            && let Some(bits) = evaluate(self.function(), instruction, |operand| self.known(operand))
        {
            return Some(self.constant(ty, bits));
        }
        if matches!(instruction.opcode, Compare | Truncate | ZeroExtend)
            && self.at(instruction.operand()).opcode == Select
            && let arm = self.given(instruction.operand(), None)
            && arm != instruction.operand()
        {
            return Some(self.emit(instruction.with_operand(arm)));
        }
        if matches!(instruction.opcode, Select | Compare | Truncate | ZeroExtend | And)
            && self.at(instruction.operand()).opcode == Parameter
            && (instruction.opcode == Select || self.has_one_use(instruction.operand()) || ty == Type::I1)
            && let Some(parameter) = self.fold_into_edges(instruction)
        {
            return Some(parameter);
        }
        match instruction.opcode {
            Select => self.rewrite_select(instruction),
            Bitcast => self.rewrite_bitcast(instruction),
            ExtractMember | InsertMember | ExtractLane | InsertLane | Shuffle => self.rewrite_aggregate(instruction),
            FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | FloatAbsolute | FloatCompare
            | FloatTruncate | FloatExtend | SignedToFloat | UnsignedToFloat | FloatToSigned | FloatToUnsigned
            | MultiplyAdd => self.rewrite_float(instruction),
            Copy => (self.at(instruction.operand()).opcode == Constant).then(|| instruction.operand()),
            Expect | IsConstant | ObjectSize => self.decide_late(instruction),
            _ if !is_number(ty) => None,
            Offset | Index => self.rewrite_address(instruction),
            Truncate | ZeroExtend | SignExtend => self.rewrite_resize(instruction),
            Compare => self.rewrite_comparison(instruction),
            Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
            | UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder | UnsignedMin | UnsignedMax
            | SignedMin | SignedMax => self.rewrite_binary(instruction),
            _ => None,
        }
    }

    /// Returns false if control never gets past the instruction, which ends the block.
    #[inline]
    fn visit(&mut self, value: Value) -> bool {
        let mut instruction = self.at(value);
        if instruction.is_pooled() {
            for place in 0..self.function().operands(value).len() {
                let named = self.name(self.function().operands(value)[place]);
                self.cursor.function.operands_mut(value)[place] = self.substitute(named);
            }
        } else {
            for operand in instruction.inline_operands_mut() {
                let named = self.name(*operand);
                *operand = self.substitute(named);
            }
            self.cursor.function[value] = instruction;
        }
        match instruction.opcode.class() {
            OpcodeClass::Pure if !instruction.has_effect() => match self.equal_to(&instruction) {
                Some(equal) => {
                    self.has_changed = true;
                    self.replace(value, equal);
                }
                None => {
                    self.cursor.place(value);
                    self.enter(value, self.cursor.block);
                }
            },
            OpcodeClass::Terminator => self.visit_terminator(value),
            _ => return self.visit_effect(value),
        }
        true
    }

    fn keep(&mut self, value: Value) {
        self.cursor.place(value);
        self.state.homes[value] = self.cursor.block;
    }

    fn visit_terminator(&mut self, value: Value) {
        let (instruction, block) = (self.at(value), self.cursor.block);
        if instruction.opcode == Opcode::Invoke {
            self.learn_of_callee(value);
            self.forget_written(value);
        }
        self.keep(value);
        if matches!(instruction.opcode, Opcode::Branch | Opcode::Switch)
            && let Some(taken) = self.edge_decided(value)
        {
            let start = self.function().blocks[block].edges.start as usize + taken;
            self.cursor.function.set(value, Instruction::bare(Opcode::Jump));
            self.cursor.function.blocks[block].edges = Span::new(start, start + 1);
            self.has_cut_edges = true;
        }
        self.pass_known_truths();
    }

    fn edge_decided(&self, terminator: Value) -> Option<usize> {
        let tested = self.at(terminator).operand();
        let bits = if self.at(tested).opcode == Opcode::Undefined && is_number(self.ty(tested)) {
            0
        } else {
            self.known(tested)?
        };
        Some(edge_taken(self.function(), terminator, bits))
    }

    /// What `value` is where it is known how `condition` came out.
    fn given(&mut self, value: Value, condition: Option<(Value, bool)>) -> Value {
        let instruction = self.at(value);
        match condition {
            Some((tested, truth)) if tested == value => self.truth(truth),
            Some((tested, truth)) if instruction.opcode == Opcode::Select && instruction.operand() == tested => {
                instruction.triple()[if truth { 1 } else { 2 }]
            }
            _ if instruction.opcode == Opcode::Select => match self.known(self.substitute(instruction.operand())) {
                Some(truth) => instruction.triple()[if truth != 0 { 1 } else { 2 }],
                None => value,
            },
            _ if instruction.ty == Type::I1 => self.substitute(value),
            _ => value,
        }
    }

    /// Has each edge pass what its arguments are known to be there, for jump threading to see.
    fn pass_known_truths(&mut self) {
        let (terminator, edges) =
            (self.at(self.function().terminator(self.cursor.block)), self.function().blocks[self.cursor.block].edges);
        for edge in edges.range() {
            let condition =
                (terminator.opcode == Opcode::Branch).then(|| (terminator.operand(), edge == edges.start as usize));
            for place in 0..self.function().edges[edge].arguments.len() {
                let list = self.function().edges[edge].arguments;
                let argument = self.function().lists[list.start as usize + place];
                let argument = self.function().resolved(argument);
                let known = self.given(argument, condition);
                if known != argument {
                    // Another block's edge may share the list.
                    let function = &mut *self.cursor.function;
                    let start = function.lists.len();
                    function.lists.extend_from_within(list.range());
                    function.lists[start + place] = known;
                    function.edges[edge].arguments = Span::new(start, function.lists.len());
                }
            }
        }
    }
}
