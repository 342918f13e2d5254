//! Replaces the loads and stores of scalar slots with values and block parameters (Cytron and others).

use super::parameters::Placement;
use super::survey::Usage;
use crate::codegen::debug::Promoted;
use crate::codegen::prepare::edit::retain;
use crate::id::{IdVec, Span};
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, Function, Instruction, Opcode, Slot, SlotData, Type, Value};

#[derive(Default)]
pub struct Scratch {
    pub variables: Promoted,
    placement: Placement,
    /// Each block's run of `Placement::parameters`.
    added: IdVec<Block, Span>,
    /// The blocks in preorder of the dominator tree.
    walk: Vec<Block>,
    current: IdVec<Slot, Value>,
    /// What `current` held before each assignment.
    history: Vec<(Slot, Value)>,
    /// The dominators of the block in hand, each with the length that `history` had on entering it.
    ancestors: Vec<(Block, usize)>,
}

/// The slot that `value` loads or stores, if it is being promoted.
#[inline]
pub fn accessed_variable(function: &Function, usages: &IdVec<Slot, Usage>, value: Value) -> Option<Slot> {
    let address =
        matches!(function[value].opcode, Opcode::Load | Opcode::Store).then(|| &function[function[value].fields[0]])?;
    (address.opcode == Opcode::SlotAddress && usages[address.slot()] != Usage::Fixed).then(|| address.slot())
}

impl Scratch {
    /// Leaves aliases in use. Returns whether a promoted slot held the address of another.
    pub fn run(&mut self, function: &mut Function, flow: &ControlFlow, usages: &mut IdVec<Slot, Usage>) -> bool {
        self.placement.compute(function, flow, usages);
        self.variables
            .begin(function, |slot| if let Usage::Whole(ty) = usages[slot] { Some(ty.bytes()) } else { None });
        self.current.clear();
        for (slot, &usage) in usages.entries() {
            self.current.push(match usage {
                Usage::Whole(ty) => function.create(Instruction::new(Opcode::Undefined, ty, &[])),
                _ => Value::NONE,
            });
            if usage != Usage::Fixed {
                function.slots[slot] = SlotData::new(0, 1, Type::VOID);
            }
        }
        self.add_parameters(function);
        self.walk.resize(flow.graph.order.len(), Block::NONE);
        flow.graph.order.iter().for_each(|&block| self.walk[flow.dominators.preorder(block) as usize] = block);
        self.history.clear();
        self.ancestors.clear();
        let mut held_addresses = false;
        for place in 0..self.walk.len() {
            self.enter(flow, self.walk[place]);
            held_addresses |= self.rename(function, usages, self.walk[place]);
            self.pass_arguments(function, self.walk[place]);
        }
        self.variables.finish(&mut function.debug);
        held_addresses
    }

    fn add_parameters(&mut self, function: &mut Function) {
        self.added.reset(function.blocks.len(), Span::default());
        for (place, &(block, slot)) in self.placement.parameters.iter().enumerate() {
            let parameter = function.add_parameter(block, function[self.current[slot]].ty);
            let origin = function[function.instructions(block)[0]].origin;
            function[parameter].origin = origin;
            self.variables.assign(&mut function.debug, slot, parameter, origin);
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

    fn rename(&mut self, function: &mut Function, usages: &IdVec<Slot, Usage>, block: Block) -> bool {
        for (place, &parameter) in self.added[block].range().rev().zip(function.parameters(block).iter().rev()) {
            self.assign(self.placement.parameters[place].1, parameter);
        }
        let mut held_addresses = false;
        retain(function, block, |function, value| {
            let instruction = function[value];
            match (instruction.opcode, accessed_variable(function, usages, value)) {
                (Opcode::Load, Some(slot)) => function.replace(value, self.current[slot]),
                (_, Some(slot)) => {
                    let stored = function.resolved(instruction.fields[1]);
                    held_addresses |= function[stored].opcode == Opcode::SlotAddress;
                    self.assign(slot, stored);
                    self.variables.assign(&mut function.debug, slot, stored, instruction.origin);
                }
                (Opcode::LifetimeStart | Opcode::LifetimeEnd, _) => return usages[instruction.slot()] == Usage::Fixed,
                _ => return true,
            }
            false
        });
        held_addresses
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
