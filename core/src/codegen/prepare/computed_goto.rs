//! Gives a function's computed gotos one dispatch block, and each of its edges a block of its own.
//!
//! No code can be put on the edge of an indirect branch. So each label is moved to a block that only the dispatch
//! leads to and that has no parameters; moves for the edge go there.
//!
//! Merging several branches adds paths that never run but that break dominance. The values affected travel through
//! stack slots, which promotion turns back into registers at `-O2`.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::id::{IdVec, Span};
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{ends_in, reopen};
use crate::ir::{Block, Cursor, Edge, Function, Instruction, Opcode, Type, Types, Value};

#[derive(Default)]
pub struct Scratch {
    sources: Vec<Block>,
    edges: Vec<Edge>,
    /// Where a jump to each block's label lands.
    landings: IdVec<Block, Block>,
    defined_in: IdVec<Value, Block>,
    /// The address of the slot that carries each value.
    homes: IdVec<Value, Value>,
    values: Vec<Value>,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !function.opcodes.contains(Opcode::IndirectBranch) {
        return Ok(());
    }
    flow.require_dominators(function);
    let scratch = &mut all.computed_goto;
    scratch.sources.clear();
    scratch
        .sources
        .extend(function.blocks.ids().filter(|&block| ends_in(function, flow, block, Opcode::IndirectBranch)));
    scratch.landings.reset(function.blocks.len(), Block::NONE);
    scratch.edges.clear();
    match scratch.sources[..] {
        [] => return Ok(()),
        [source] => scratch.isolate_edges(function, flow, source),
        _ => {
            scratch.merge(&context.module.types, function);
            flow.invalidate();
            flow.require_dominators(function);
            scratch.repair(&context.module.types, function, flow);
        }
    }
    for (_, block) in &mut function.labels {
        *block = scratch.landings[*block].get().unwrap_or(*block);
    }
    Ok(())
}

impl Scratch {
    fn isolate_edges(&mut self, function: &mut Function, flow: &mut ControlFlow, source: Block) {
        let mut cursor = Cursor::new(function);
        cursor.origin = cursor.function[cursor.function.terminator(source)].origin;
        for index in cursor.function.blocks[source].edges.range() {
            let edge = cursor.function.edges[index];
            if self.landings[edge.target] != Block::NONE {
                continue;
            }
            let mut landing = edge.target;
            if !edge.arguments.is_empty() || flow.graph.predecessors(edge.target).len() > 1 {
                landing = cursor.function.new_block();
                cursor.restart(landing);
                cursor.jump(edge);
            }
            self.landings[edge.target] = landing;
            self.edges.push(Edge { weight: edge.weight, ..Edge::to(landing) });
        }
        self.end_dispatch(function, source);
        flow.invalidate();
    }

    fn end_dispatch(&mut self, function: &mut Function, dispatch: Block) {
        if self.edges.is_empty() {
            function.set(function.terminator(dispatch), Instruction::new(Opcode::Unreachable, Type::VOID, &[]));
        }
        function.set_edges(dispatch, self.edges.drain(..));
    }

    fn merge(&mut self, types: &Types, function: &mut Function) {
        self.homes.reset(function.values.len(), Value::NONE);
        let dispatch = function.new_block();
        let mut cursor = Cursor::new(function);
        for place in 0..self.sources.len() {
            let source = self.sources[place];
            let edges = cursor.function.blocks[source].edges;
            cursor.origin = cursor.function[cursor.function.terminator(source)].origin;
            for index in edges.range() {
                self.add_landing(types, &mut cursor, index);
            }
            let branch = reopen(&mut cursor, source);
            for index in edges.range() {
                let edge = cursor.function.edges[index];
                for (argument, parameter) in
                    edge.arguments.range().zip(cursor.function.blocks[edge.target].parameters.range())
                {
                    cursor.store(cursor.function.lists[argument], self.homes[cursor.function.lists[parameter]], 0);
                }
            }
            let arguments = cursor.function.list(&[cursor.function[branch].operand()]);
            cursor.jump(Edge { arguments, ..Edge::to(dispatch) });
        }
        let address = cursor.function.add_parameter(dispatch, Type::POINTER);
        cursor.restart(dispatch);
        cursor.add(Instruction::new(Opcode::IndirectBranch, Type::VOID, &[address]));
        self.end_dispatch(function, dispatch);
    }

    /// Gives the edge's target a landing block, which loads the target's arguments.
    fn add_landing(&mut self, types: &Types, cursor: &mut Cursor, edge: usize) {
        let target = cursor.function.edges[edge].target;
        if self.landings[target] != Block::NONE {
            return;
        }
        self.landings[target] = cursor.function.new_block();
        self.edges.push(Edge::to(self.landings[target]));
        cursor.restart(self.landings[target]);
        self.values.clear();
        for index in cursor.function.blocks[target].parameters.range() {
            let parameter = cursor.function.lists[index];
            let loaded = self.load_from_home(types, cursor, parameter);
            self.values.push(loaded);
        }
        let arguments = cursor.function.list(&self.values);
        cursor.jump(Edge { arguments, ..Edge::to(target) });
    }

    fn load_from_home(&mut self, types: &Types, cursor: &mut Cursor, value: Value) -> Value {
        let ty = cursor.type_of(value);
        if self.homes[value] == Value::NONE {
            self.homes[value] = cursor.temporary(types.size(ty), types.alignment(ty).min(16));
        }
        cursor.load(ty, self.homes[value], 0)
    }

    /// Reloads each value where its definition no longer dominates a use, and stores it where it is defined.
    fn repair(&mut self, types: &Types, function: &mut Function, flow: &ControlFlow) {
        self.homes.reset(function.values.len(), Value::NONE);
        self.defined_in.reset(function.values.len(), Block::NONE);
        for &block in &flow.graph.order {
            for &value in function.parameters(block).iter().chain(function.instructions(block)) {
                self.defined_in[value] = block;
                function.results(value).for_each(|result| self.defined_in[result] = block);
            }
        }
        let mut cursor = Cursor::new(function);
        for &block in &flow.graph.order {
            let terminator = cursor.function.terminator(block);
            for index in cursor.restart(block).range() {
                let user = cursor.function.order[index];
                cursor.origin = cursor.function[user].origin;
                for operand in 0..cursor.function.operands(user).len() {
                    let value = cursor.function.operands(user)[operand];
                    cursor.function.operands_mut(user)[operand] = self.available(types, &mut cursor, flow, value);
                }
                if user == terminator {
                    self.repair_arguments(types, &mut cursor, flow);
                }
                cursor.place(user);
            }
        }
        for &block in &flow.graph.order {
            self.store_definitions(&mut cursor, block);
        }
    }

    fn repair_arguments(&mut self, types: &Types, cursor: &mut Cursor, flow: &ControlFlow) {
        for edge in cursor.function.blocks[cursor.block].edges.range() {
            self.values.clear();
            for index in cursor.function.edges[edge].arguments.range() {
                let argument = self.available(types, cursor, flow, cursor.function.lists[index]);
                self.values.push(argument);
            }
            cursor.function.edges[edge].arguments = cursor.function.list(&self.values);
        }
    }

    fn available(&mut self, types: &Types, cursor: &mut Cursor, flow: &ControlFlow, value: Value) -> Value {
        match self.defined_in[value].get() {
            Some(block) if !flow.dominators.dominates(block, cursor.block) => self.load_from_home(types, cursor, value),
            _ => value,
        }
    }

    fn store_definitions(&self, cursor: &mut Cursor, block: Block) {
        let store = |cursor: &mut Cursor, value: Value| {
            if let Some(home) = self.homes.get(value.index()).and_then(|home| home.get()) {
                cursor.store(value, home, 0);
            }
        };
        let old: Span = cursor.restart(block);
        cursor.origin = cursor.function[cursor.function.order[old.start as usize]].origin;
        for index in cursor.function.blocks[block].parameters.range() {
            store(cursor, cursor.function.lists[index]);
        }
        for index in old.range() {
            let value = cursor.place(cursor.function.order[index]);
            cursor.origin = cursor.function[value].origin;
            cursor.function.results(value).for_each(|result| store(cursor, result));
        }
    }
}
