//! Mutable variables, and their translation to SSA once the whole graph is known.
//!
//! A variable gets a block parameter where it is live on entry and its assignments' dominance frontiers lead
//! (pruned SSA, after Cytron et al.). Each variable costs time in proportion to the blocks in which it is live, and
//! to those frontiers. Nothing recurses.

use rustc_hash::FxHashMap;

use super::debug::FunctionDescription;
use super::operations::held;
use super::{FunctionBuilder, Owner, Type, Value};
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::ir::analysis::ControlFlow;
use crate::ir::{self, Block, Function, Instruction, Opcode};

crate::id! {
    pub(super) struct VariableId = "variable";
}

/// A scalar or vector that can be assigned any number of times, in any block. It lives in registers when it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    owner: Owner,
    id: VariableId,
}

pub(super) struct Accesses {
    pub ty: Type,
    zero: ir::Value,
    /// Stand-ins for the value on entry to a block.
    reads: Vec<(Block, ir::Value)>,
    /// The blocks that assign it.
    writers: Vec<Block>,
}

#[derive(Default)]
pub(super) struct Variables {
    pub all: IdVec<VariableId, Accesses>,
    /// The value so far in a block, and whether the block assigned it.
    latest: FxHashMap<(VariableId, Block), (ir::Value, bool)>,
}

impl FunctionBuilder<'_> {
    /// A new variable, which is zero when the function starts.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let id = self.attempt("variable", |builder| builder.new_variable(ty));
        self.variable_handle(id)
    }

    pub(super) fn new_variable(&mut self, ty: Type) -> Result<VariableId> {
        let zero = self.bits(held(ty)?, 0);
        Ok(self.variables.all.push(Accesses { ty, zero, reads: Vec::new(), writers: Vec::new() }))
    }

    pub(super) fn variable_handle(&self, id: Option<VariableId>) -> Variable {
        Variable { owner: self.owner, id: id.unwrap_or_default() }
    }

    pub(super) fn variable_id(&self, variable: Variable) -> Result<VariableId> {
        (variable.owner == self.owner)
            .then_some(variable.id)
            .ok_or_else(|| Error::new("this variable belongs to another function"))
    }

    /// The value that a variable has here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.compute("get", |builder| {
            let (id, block) = (builder.variable_id(variable)?, builder.block);
            if let Some(&(value, _)) = builder.variables.latest.get(&(id, block)) {
                return Ok(value);
            }
            let stand_in =
                builder.create(Instruction::new(Opcode::Alias, builder.variables.all[id].ty.ir, &[ir::Value::NONE]));
            builder.variables.all[id].reads.push((block, stand_in));
            builder.variables.latest.insert((id, block), (stand_in, false));
            Ok(stand_in)
        })
    }

    /// Assigns a value of the variable's type.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.effect("set", |builder| {
            let id = builder.variable_id(variable)?;
            builder.typed_operand(value, builder.variables.all[id].ty.ir).map(|value| builder.assign(id, value))
        });
    }

    pub(super) fn assign(&mut self, id: VariableId, mut value: ir::Value) {
        // Stand-ins that stood for each other could form a cycle, which the validator would never see.
        if self.function[value].opcode == Opcode::Alias {
            value = self.emit(Opcode::Copy, self.function[value].ty, &[value]);
        }
        if !self.variables.latest.insert((id, self.block), (value, true)).is_some_and(|(_, was_assigned)| was_assigned)
        {
            self.variables.all[id].writers.push(self.block);
        }
        self.description.note_assignment(id, self.block, self.position, value);
    }
}

/// What is known of one block for the variable in hand; each field holds the variable for which it is true.
#[derive(Clone, Copy, Default)]
struct Marks {
    writes: VariableId,
    is_live: VariableId,
    merges: VariableId,
    on_entry: ir::Value,
}

impl Variables {
    /// Requires dominators, and the unreachable blocks emptied.
    pub fn resolve(&self, function: &mut Function, flow: &ControlFlow, description: &mut FunctionDescription) {
        let (graph, dominators) = (&flow.graph, &flow.dominators);
        let frontiers = frontiers(flow);
        let mut marks: IdVec<Block, Marks> = IdVec::default();
        marks.reset(function.blocks.len(), Marks::default());
        let mut parameters: IdVec<Block, Vec<ir::Value>> = IdVec::default();
        parameters.reset(function.blocks.len(), Vec::new());
        let mut arguments: FxHashMap<(Block, Block), Vec<ir::Value>> = FxHashMap::default();

        for (id, accesses) in self.all.entries() {
            let mut work: Vec<Block> =
                accesses.writers.iter().copied().filter(|&block| graph.is_reachable(block)).collect();
            work.iter().for_each(|&block| marks[block].writes = id);
            while let Some(block) = work.pop() {
                work.extend(
                    frontiers[block].iter().filter(|&&join| std::mem::replace(&mut marks[join].merges, id) != id),
                );
            }

            let mut live: Vec<Block> = Vec::new();
            work.extend(accesses.reads.iter().map(|&(block, _)| block).filter(|&block| graph.is_reachable(block)));
            while let Some(block) = work.pop() {
                if std::mem::replace(&mut marks[block].is_live, id) != id {
                    live.push(block);
                    work.extend(graph.predecessors(block).iter().filter(|&&from| marks[from].writes != id));
                }
            }

            let on_exit = |marks: &IdVec<Block, Marks>, block: Block| match marks[block].writes == id {
                true => self.latest[&(id, block)].0,
                false => marks[block].on_entry,
            };
            live.sort_unstable_by_key(|&block| dominators.preorder(block));
            for &block in &live {
                marks[block].on_entry = if block == Block::ENTRY {
                    accesses.zero
                } else if marks[block].merges == id {
                    let position = function[function.instructions(block)[0]].origin;
                    let parameter =
                        function.create(Instruction::new(Opcode::Parameter, accesses.ty.ir, &[]).at(position));
                    parameters[block].push(parameter);
                    description.note_assignment(id, block, 0, parameter);
                    parameter
                } else {
                    on_exit(&marks, dominators.parent(block))
                };
            }
            for &block in live.iter().filter(|&&block| marks[block].merges == id) {
                for &from in graph.predecessors(block) {
                    // Both edges of a branch may lead here.
                    arguments.entry((from, block)).or_default().resize(parameters[block].len(), on_exit(&marks, from));
                }
            }
            for &(block, stand_in) in &accesses.reads {
                // A value that was read in a block that nothing reaches must fail the check of dominance.
                let unplaced = Instruction::new(Opcode::Parameter, accesses.ty.ir, &[]);
                let alias = Instruction::new(Opcode::Alias, accesses.ty.ir, &[marks[block].on_entry]);
                function.set(stand_in, if graph.is_reachable(block) { alias } else { unplaced });
            }
        }

        for &block in &graph.order {
            if block != Block::ENTRY {
                function.blocks[block].parameters = function.list(&parameters[block]);
            }
            for edge in function.blocks[block].edges.range() {
                if let Some(list) = arguments.get(&(block, function.edges[edge].target)) {
                    function.edges[edge].arguments = function.list(list);
                }
            }
        }
        function.resolve_aliases();
    }
}

/// For each block, the joins at which its dominance ends (Cooper, Harvey and Kennedy).
fn frontiers(flow: &ControlFlow) -> IdVec<Block, Vec<Block>> {
    let mut frontiers: IdVec<Block, Vec<Block>> = IdVec::default();
    frontiers.reset(flow.graph.block_count(), Vec::new());
    for &join in &flow.graph.order {
        for mut runner in flow.graph.predecessors(join).iter().copied() {
            while runner != flow.dominators.parent(join) && frontiers[runner].last() != Some(&join) {
                frontiers[runner].push(join);
                runner = flow.dominators.parent(runner);
            }
        }
    }
    frontiers
}
