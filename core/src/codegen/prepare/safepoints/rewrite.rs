//! Keeps in root slots the references that live across safepoints, and reads them again after each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bases::Bases;
use super::is_safepoint;
use super::liveness::Lives;
use crate::id::{IdVec, Span};
use crate::ir::analysis::Graph;
use crate::ir::{Block, Call, Cursor, Flags, Function, Instruction, Opcode, Slot, SlotData, Type, Types, Value};

struct Rewriter<'a> {
    cursor: Cursor<'a>,
    bases: &'a Bases,
    crosses: &'a IdVec<Value, bool>,
    slots: IdVec<Value, Slot>,
    /// How far each interior pointer lies from its base.
    distances: IdVec<Value, Value>,
    /// What stands for each value, and the epoch in which it does.
    copies: IdVec<Value, (Value, u32)>,
    /// Rises at each block and after each safepoint.
    epoch: u32,
}

pub fn run(types: &Types, function: &mut Function, graph: &Graph, bases: &Bases, lives: &Lives) {
    let slots = assign_slots(types, function, bases, lives);
    for &(call, roots) in &lives.safepoints {
        if !roots.is_empty() || !function.roots.locals.is_empty() {
            let roots =
                Span::append(&mut function.roots.slots, lives.roots[roots.range()].iter().map(|&root| slots[root]));
            // Passes may have copied a call and left both with one description.
            let described =
                Call { safepoint: function.roots.safepoints.push(roots), ..function.calls[function[call].call()] };
            function[call] = function[call].with_call(function.calls.push(described));
        }
    }
    let count = function.values.len();
    let (distances, copies) = Default::default();
    let mut rewriter =
        Rewriter { cursor: Cursor::new(function), bases, crosses: &lives.crosses, slots, distances, copies, epoch: 0 };
    rewriter.distances.reset(count, Value::NONE);
    rewriter.copies.reset(count, (Value::NONE, 0));
    graph.order.iter().for_each(|&block| rewriter.rewrite_block(block));
}

/// References whose lives do not meet share a slot.
fn assign_slots(types: &Types, function: &mut Function, bases: &Bases, lives: &Lives) -> IdVec<Value, Slot> {
    let mut roots: Vec<Value> =
        function.values.ids().filter(|&it| lives.crosses[it] && bases.of(it) == Some(it)).collect();
    roots.sort_by_key(|&root| lives.extents[root].start);
    let mut slots: IdVec<Value, Slot> = IdVec::default();
    slots.reset(function.values.len(), Slot::NONE);
    let mut by_end: BinaryHeap<Reverse<(u32, Slot)>> = BinaryHeap::new();
    for root in roots {
        let (ty, Span { start, end }) = (function[root].ty, lives.extents[root]);
        if !ty.is_integer_like() {
            slots[root] = function.slots.push(SlotData::new(types.size(ty), types.alignment(ty), ty));
            continue;
        }
        slots[root] = match by_end.peek() {
            Some(&Reverse((free_after, slot))) if free_after < start => by_end.pop().map_or(slot, |_| slot),
            _ => function.slots.push(SlotData::new(8, 8, Type::REFERENCE)),
        };
        by_end.push(Reverse((end, slots[root])));
    }
    slots
}

impl Rewriter<'_> {
    fn rewrite_block(&mut self, block: Block) {
        self.epoch += 1;
        let function = &*self.cursor.function;
        self.cursor.origin = function[function.instructions(block)[0]].origin;
        let mut parameters = function.parameters(block).to_vec();
        let old = self.cursor.restart(block);
        // An interior pointer's distance needs its base.
        parameters.sort_by_key(|&parameter| self.bases.of(parameter) != Some(parameter));
        parameters.into_iter().for_each(|parameter| self.define(parameter));

        for index in old.range() {
            let value = self.cursor.function.order[index];
            self.cursor.origin = self.cursor.function[value].origin;
            for place in 0..self.cursor.function.operands(value).len() {
                let operand = self.current(self.cursor.function.operands(value)[place]);
                self.cursor.function.operands_mut(value)[place] = operand;
            }
            if index + 1 == old.end as usize {
                self.pass_arguments(block);
            }
            self.cursor.place(value);
            self.epoch += u32::from(is_safepoint(self.cursor.function, value));
            self.define(value);
        }
    }

    /// Each edge has a list of its own by now.
    fn pass_arguments(&mut self, block: Block) {
        for edge in self.cursor.function.blocks[block].edges.range() {
            for index in self.cursor.function.edges[edge].arguments.range() {
                self.cursor.function.lists[index] = self.current(self.cursor.function.lists[index]);
            }
        }
    }

    fn define(&mut self, value: Value) {
        let Some(base) = self.bases.of(value).filter(|_| self.crosses[value]) else { return };
        self.copies[value] = (value, self.epoch);
        if base == value {
            let address = self.cursor.function.create(Instruction::slot_address(self.slots[value], 0));
            self.cursor.add(Instruction::store(address, value).with_alignment(8).with_flags(Flags::VOLATILE));
            return;
        }
        let (base, instruction) = (self.current(base), self.cursor.function[value]);
        self.distances[value] = if instruction.opcode == Opcode::Offset && instruction.address() == base {
            self.cursor.constant(Type::I64, instruction.offset() as u64)
        } else {
            let [end, start] = [value, base].map(|pointer| self.cursor.cast(Opcode::Bitcast, pointer, Type::I64));
            self.cursor.binary(Opcode::Subtract, end, start)
        };
    }

    /// What `value` has become by now.
    fn current(&mut self, value: Value) -> Value {
        let Some(base) = self.bases.of(value).filter(|_| self.crosses[value]) else { return value };
        if self.copies[value].1 == self.epoch {
            return self.copies[value].0;
        }
        let ty = self.cursor.type_of(value);
        let fresh = if base == value {
            let address = self.cursor.function.create(Instruction::slot_address(self.slots[value], 0));
            Instruction::load(ty, address).with_alignment(8).with_flags(Flags::VOLATILE)
        } else {
            let (base, distance) = (self.current(base), self.distances[value]);
            match self.cursor.function.signed_constant(distance) {
                Some(bytes) => Instruction::offset_address(base, bytes).with_type(ty),
                None => Instruction::indexed_address(base, distance, 0, 0).with_type(ty),
            }
        };
        self.copies[value] = (self.cursor.add(fresh), self.epoch);
        self.copies[value].0
    }
}
