//! Computes on a block's edges what depends only on the edge that was taken, such as a test of an option's tag.

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{Block, Instruction, Opcode, Value};
use crate::optimize::evaluate::evaluate;
use crate::optimize::measure::has_plain_edges;

const MOST_ARRIVALS: usize = 6;
const MOST_PARAMETERS: usize = 32;

impl Simplifier<'_> {
    /// A new parameter that stands for an instruction whose first operand is a constant on every edge.
    pub(super) fn fold_into_edges(&mut self, instruction: &Instruction) -> Option<Value> {
        let first = instruction.operand();
        let block = self.state.homes[first].get().filter(|&home| home != Block::ENTRY)?;
        let (arrivals, parameters) = (self.incoming.of(block), self.function().parameters(block));
        (arrivals.len() <= MOST_ARRIVALS && parameters.len() <= MOST_PARAMETERS).then_some(())?;
        let place = parameters.iter().position(|&it| it == first)?;
        let mut results: SmallVec<[Value; MOST_ARRIVALS]> = SmallVec::new();
        for &arrival in arrivals {
            if !self.may_arrive(&arrival) {
                results.push(self.intern(Instruction::undefined(instruction.ty)));
                continue;
            }
            let is_forward = self.flow.loops.place[arrival.from] < self.flow.loops.place[block];
            (is_forward && has_plain_edges(self.at(self.function().terminator(arrival.from)).opcode)).then_some(())?;
            let argument = self.argument(arrival, place);
            let bits = self.known(argument)?;
            results.push(if instruction.opcode == Opcode::Select {
                let arm = instruction.triple()[if bits != 0 { 1 } else { 2 }];
                match self.function().parameters(block).iter().position(|&it| it == arm) {
                    Some(place) => self.argument(arrival, place),
                    None => Some(arm).filter(|&arm| self.is_defined_above(arm, block))?,
                }
            } else {
                let known = |operand: Value| if operand == first { Some(bits) } else { self.known(operand) };
                self.constant(instruction.ty, evaluate(self.function(), instruction, known)?)
            });
        }
        let parameter = self.create(Instruction::parameter(instruction.ty));
        self.add_parameter(block, parameter, &results);
        Some(parameter)
    }

    /// `arguments` has one value for each edge into the block.
    pub(super) fn add_parameter(&mut self, block: Block, parameter: Value, arguments: &[Value]) {
        self.state.homes[parameter] = block;
        let function = &mut *self.cursor.function;
        for (arrival, &argument) in self.incoming.of(block).iter().zip(arguments) {
            function.edges[arrival.edge()].arguments =
                function.extended(function.edges[arrival.edge()].arguments, argument);
        }
        function.blocks[block].parameters = function.extended(function.blocks[block].parameters, parameter);
    }

    /// Whether every edge into `block` may pass `value`.
    pub(super) fn is_defined_above(&self, value: Value, block: Block) -> bool {
        let home = self.state.homes[value];
        home != Block::NONE && home != block && self.flow.dominators.dominates(home, block)
    }
}
