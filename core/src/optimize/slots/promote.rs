//! Replaces the loads and stores of scalar slots with values and block parameters (Cytron and others).

use smallvec::SmallVec;

use super::placement::{Placement, accessed_variable};
use crate::id::{IdVec, Span};
use crate::ir::analysis::{ControlFlow, Graph};
use crate::ir::debug::{Fragment, NodeId, Record, RecordKind, RecordOperand};
use crate::ir::edit::retain;
use crate::ir::{Block, Cursor, Function, Instruction, Opcode, Slot, SlotData, Type, Value};
use crate::optimize::notes;

/// A debugger's variable that a promoted slot stands for.
#[derive(Clone, Copy)]
struct Tenant {
    slot: Slot,
    record: Record,
    /// None if every assignment to the slot is one to the variable. Else only the parameters of this block are.
    only_at: Block,
}

#[derive(Default)]
pub struct Promoter {
    /// The type of each slot that is to be promoted, and void for the others.
    pub types: IdVec<Slot, Type>,
    placement: Placement,
    /// The records that put variables in slots, by slot.
    homes: Vec<(Slot, Record, usize)>,
    displaced: Vec<usize>,
    tenants: Vec<Tenant>,
    /// Each block's run of `Placement::parameters`.
    added: IdVec<Block, Span>,
    /// The blocks in preorder of the dominator tree.
    walk: Vec<Block>,
    current: IdVec<Slot, Value>,
    undefined: IdVec<Slot, Value>,
    /// What `current` held before each assignment.
    history: Vec<(Slot, Value)>,
    /// The dominators of the block in hand, each with the length that `history` had on entering it.
    ancestors: Vec<(Block, usize)>,
}

impl Promoter {
    pub fn begin(&mut self, function: &Function) {
        self.types.reset(function.slots.len(), Type::VOID);
        self.homes.clear();
        self.displaced.clear();
        self.tenants.clear();
    }

    /// A new slot that the next `run` promotes. Returns its address.
    pub fn add_variable(&mut self, types: &crate::ir::Types, function: &mut Function, ty: Type) -> Value {
        let slot = function.slots.push(SlotData::new(types.size(ty), types.alignment(ty), ty));
        self.types.push(ty);
        function.create(Instruction::slot_address(slot, 0))
    }

    pub(super) fn find_homes(&mut self, function: &Function, graph: &Graph) {
        if function.debug.records.is_empty() {
            return;
        }
        let instructions = graph.order.iter().flat_map(|&block| function.instructions(block));
        for &note in instructions.filter(|&&value| function[value].opcode == Opcode::Note) {
            let record = Record { origin: function[note].origin, ..notes::record_of(function, note) };
            if let [RecordOperand::Value(address)] = function.debug.operands[record.operands.range()]
                && let address = &function[function.resolved(address)]
                && (record.kind, record.expression) == (RecordKind::Address, NodeId::NONE)
                && (address.opcode, address.offset()) == (Opcode::SlotAddress, 0)
            {
                self.homes.push((address.slot(), record, function[note].entry()));
            }
        }
        self.homes.sort_by_key(|home| home.0);
    }

    /// This fragment of the variables in `whole` is now the value of `part`.
    pub(super) fn lodge(&mut self, whole: Slot, part: Slot, fragment: Fragment) {
        let from_first = &self.homes[self.homes.partition_point(|home| home.0 < whole)..];
        for &(_, record, entry) in from_first.iter().take_while(|home| home.0 == whole) {
            let record = Record { kind: RecordKind::Part(fragment), ..record };
            self.tenants.push(Tenant { slot: part, record, only_at: Block::NONE });
            self.displaced.push(entry);
        }
    }

    /// If `block` gets a parameter for `slot`, `record` holds of it.
    pub(super) fn lodge_at(&mut self, slot: Slot, record: Record, block: Block) {
        self.tenants.push(Tenant { slot, record, only_at: block });
    }

    /// Keeps the graph as it is.
    pub fn run(&mut self, function: &mut Function, flow: &mut ControlFlow) {
        if self.types.iter().all(|&ty| ty == Type::VOID) {
            return function.resolve_aliases();
        }
        flow.require_dominators(function);
        self.placement.compute(function, flow, &mut self.types);
        self.tenants.sort_by_key(|tenant| tenant.slot);
        self.displaced.iter().for_each(|&entry| function.debug.records[entry].kind = RecordKind::Mention);
        self.undefined.clear();
        for (slot, &ty) in self.types.entries() {
            if ty == Type::VOID {
                self.undefined.push(Value::NONE);
            } else {
                self.undefined.push(function.create(Instruction::undefined(ty)));
                function.slots[slot] = SlotData::new(0, 1, Type::VOID);
            }
        }
        self.current.clone_from(&self.undefined);
        self.add_parameters(function);

        self.walk.resize(flow.graph.order.len(), Block::NONE);
        flow.graph.order.iter().for_each(|&block| self.walk[flow.dominators.preorder(block) as usize] = block);
        self.history.clear();
        self.ancestors.clear();
        for place in 0..self.walk.len() {
            self.enter(flow, self.walk[place]);
            self.rename(function, self.walk[place]);
            self.pass_arguments(function, self.walk[place]);
        }
        function.resolve_aliases();
    }

    fn add_parameters(&mut self, function: &mut Function) {
        self.added.reset(function.blocks.len(), Span::default());
        for (place, &(block, slot)) in self.placement.parameters.iter().enumerate() {
            function.add_parameter(block, self.types[slot]);
            self.added[block] = Span::new(place - self.added[block].len(), place + 1);
        }
    }

    /// Forgets the assignments of blocks that do not dominate `block`.
    fn enter(&mut self, flow: &ControlFlow, block: Block) {
        while let Some((_, length)) = self.ancestors.pop_if(|(ancestor, _)| *ancestor != flow.dominators.parent(block))
        {
            self.history.drain(length..).rev().for_each(|(slot, value)| self.current[slot] = value);
        }
        self.ancestors.push((block, self.history.len()));
    }

    fn assign(&mut self, slot: Slot, value: Value) {
        self.history.push((slot, std::mem::replace(&mut self.current[slot], value)));
    }

    /// The notes that say that `slot` now holds `value`, as a parameter of `block` unless that is none.
    fn describe(&self, function: &mut Function, slot: Slot, value: Value, block: Block) -> SmallVec<[Value; 2]> {
        let from_first = &self.tenants[self.tenants.partition_point(|tenant| tenant.slot < slot)..];
        let tenants = from_first.iter().take_while(|tenant| tenant.slot == slot);
        let concerned = tenants.filter(|tenant| [Block::NONE, block].contains(&tenant.only_at));
        concerned.map(|tenant| notes::create(function, tenant.record, &[RecordOperand::Value(value)])).collect()
    }

    fn rename(&mut self, function: &mut Function, block: Block) {
        let mut added_notes: Vec<(usize, Value)> = Vec::new();
        for (place, parameter) in self.added[block].range().rev().zip(function.blocks[block].parameters.range().rev()) {
            let (slot, parameter) = (self.placement.parameters[place].1, function.lists[parameter]);
            self.assign(slot, parameter);
            added_notes.extend(self.describe(function, slot, parameter, block).into_iter().map(|note| (0, note)));
        }
        let mut kept: usize = 0;
        retain(function, block, |function, value| {
            let instruction = function[value];
            let Some(slot) = accessed_variable(function, &self.types, value) else {
                kept += 1;
                return true;
            };
            match instruction.opcode {
                Opcode::Load => function.replace(value, self.current[slot]),
                Opcode::Store => {
                    let stored = function.resolved(instruction.stored());
                    self.assign(slot, stored);
                    if !self.tenants.is_empty() {
                        added_notes.extend(
                            self.describe(function, slot, stored, Block::NONE).into_iter().map(|it| (kept, it)),
                        );
                    }
                }
                Opcode::LifetimeStart => self.assign(slot, self.undefined[slot]),
                _ => {}
            }
            false
        });
        if !added_notes.is_empty() {
            let (mut cursor, mut waiting) = (Cursor::new(function), added_notes.iter().peekable());
            for (count, index) in cursor.restart(block).range().enumerate() {
                while let Some(&(_, note)) = waiting.next_if(|note| note.0 == count) {
                    cursor.place(note);
                }
                cursor.place(cursor.function.order[index]);
            }
        }
    }

    fn pass_arguments(&self, function: &mut Function, block: Block) {
        for index in function.blocks[block].edges.range() {
            let edge = function.edges[index];
            if let added @ [_, ..] = &self.placement.parameters[self.added[edge.target].range()] {
                let start = function.lists.len();
                function.lists.extend_from_within(edge.arguments.range());
                function.lists.extend(added.iter().map(|&(_, slot)| self.current[slot]));
                function.edges[index].arguments = Span::new(start, function.lists.len());
            }
        }
    }
}
