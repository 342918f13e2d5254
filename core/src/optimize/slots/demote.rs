//! Lets blocks be duplicated: what they define and others use travels through slots, until promotion restores SSA form.

use super::promote::Promoter;
use crate::id::IdVec;
use crate::ir::analysis::Graph;
use crate::ir::debug::{Record, RecordKind, RecordOperand};
use crate::ir::edit::rewrite;
use crate::ir::{Block, Cursor, Function, Opcode, Types, Value};
use crate::optimize::notes;

#[derive(Default)]
pub struct Demoter {
    /// For each block that is to be duplicated, the first of those that are duplicated along with it.
    pub regions: IdVec<Block, Block>,
    /// The region that defines each value.
    homes: IdVec<Value, Block>,
    /// The address of the slot that carries each value.
    carriers: IdVec<Value, Value>,
}

impl Demoter {
    pub fn begin(&mut self, function: &Function) {
        self.regions.reset(function.blocks.len(), Block::NONE);
    }

    /// Afterwards, no value of a region is used outside it. Run `promoter` once the copies are made.
    pub fn run(&mut self, types: &Types, function: &mut Function, graph: &Graph, promoter: &mut Promoter) {
        promoter.begin(function);
        self.homes.reset(function.values.len(), Block::NONE);
        self.carriers.reset(function.values.len(), Value::NONE);
        for &block in graph.order.iter().filter(|&&block| self.regions[block] != Block::NONE) {
            let defined = function.parameters(block).iter().chain(function.instructions(block));
            defined.for_each(|&value| self.homes[value] = self.regions[block]);
        }
        for &block in &graph.order {
            self.load_uses(types, function, block, promoter);
        }
        for &block in graph.order.iter().filter(|&&block| self.regions[block] != Block::NONE) {
            self.store_definitions(&mut Cursor::new(function), block, promoter);
        }
    }

    fn load_uses(&mut self, types: &Types, function: &mut Function, block: Block, promoter: &mut Promoter) {
        let (homes, carriers, region) = (&self.homes, &mut self.carriers, self.regions[block]);
        let is_foreign =
            |value: &Value| homes.get(value.index()).is_some_and(|&home| home != Block::NONE && home != region);
        let terminator = function.terminator(block);
        let passes_foreign =
            function.edges(block).iter().any(|edge| function.edge_arguments(edge).iter().any(is_foreign));
        let is_wanted = |function: &Function, user: Value| {
            function.operands(user).iter().any(is_foreign) || user == terminator && passes_foreign
        };
        let mut available = |cursor: &mut Cursor, value: Value| {
            if !is_foreign(&value) {
                return value;
            }
            let ty = cursor.type_of(value);
            if carriers[value] == Value::NONE {
                carriers[value] = promoter.add_variable(types, cursor.function, ty);
            }
            cursor.load(ty, carriers[value], 0)
        };
        rewrite(function, block, is_wanted, |cursor, user| {
            for place in 0..cursor.function.operands(user).len() {
                cursor.function.operands_mut(user)[place] = available(cursor, cursor.function.operands(user)[place]);
            }
            for edge in cursor.function.blocks[block].edges.range().filter(|_| user == terminator) {
                let start = cursor.function.lists.len();
                for index in cursor.function.edges[edge].arguments.range() {
                    let argument = available(cursor, cursor.function.lists[index]);
                    cursor.function.lists.push(argument);
                }
                cursor.function.edges[edge].arguments = crate::id::Span::new(start, cursor.function.lists.len());
            }
            cursor.place(user);
        });
        if function.debug.records.is_empty() {
            return;
        }
        // A note outside the region could not tell which copy it means.
        for index in function.blocks[block].instructions.range() {
            let note = function.order[index];
            if function[note].opcode == Opcode::Note {
                for operand in notes::record_of(function, note).operands.range() {
                    if matches!(function.debug.operands[operand], RecordOperand::Value(it) if is_foreign(&function.resolved(it)))
                    {
                        function.debug.operands[operand] = RecordOperand::Undefined;
                    }
                }
            }
        }
    }

    fn store_definitions(&self, cursor: &mut Cursor, block: Block, promoter: &mut Promoter) {
        let carrier = |value: Value| self.carriers.get(value.index()).and_then(|carrier| carrier.get());
        let store =
            |cursor: &mut Cursor, value: Value| carrier(value).into_iter().for_each(|it| cursor.store(value, it, 0));
        let old = cursor.restart(block);
        cursor.origin = cursor.function[cursor.function.order[old.end as usize - 1]].origin;
        for index in cursor.function.blocks[block].parameters.range() {
            store(cursor, cursor.function.lists[index]);
        }
        for index in old.range() {
            let value = cursor.place(cursor.function.order[index]);
            store(cursor, value);
            let function = &*cursor.function;
            // Where the copies of a lone block meet again, its variables are the parameters that join their values.
            if function[value].opcode == Opcode::Note
                && let record = (Record { origin: function[value].origin, ..notes::record_of(function, value) })
                && matches!(record.kind, RecordKind::Value | RecordKind::Part(_))
                && let [RecordOperand::Value(operand)] = function.debug.operands[record.operands.range()]
                && let Some(address) = carrier(function.resolved(operand))
            {
                for edge in function.edges(block).iter().filter(|edge| self.regions[edge.target] != self.regions[block])
                {
                    promoter.lodge_at(function[address].slot(), record, edge.target);
                }
            }
        }
    }
}
