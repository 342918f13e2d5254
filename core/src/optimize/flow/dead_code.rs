//! Removes the instructions and block parameters that no effect depends on, cycles of them included.

use crate::id::{IdVec, Span};
use crate::ir::analysis::{Graph, Incoming};
use crate::ir::edit::retain;
use crate::ir::{Block, Function, Opcode, Value};
use crate::optimize::measure::is_needed;

#[derive(Default)]
pub struct DeadCode {
    /// How many uses each value has left.
    uses: IdVec<Value, u32>,
    /// Each parameter's block, and its place there.
    owners: IdVec<Value, (Block, u32)>,
    work: Vec<Value>,
}

impl DeadCode {
    pub fn run(&mut self, function: &mut Function, graph: &Graph, incoming: &Incoming) {
        self.mark(function, graph, incoming);
        for &block in &graph.order {
            retain(function, block, |function, value| self.uses[value] > 0 || is_needed(function, value));
            if block != Block::ENTRY && function.parameters(block).iter().any(|&parameter| self.uses[parameter] == 0) {
                let parameters = function.blocks[block].parameters;
                for edge in incoming.of(block).iter().map(|arrival| arrival.edge()) {
                    function.edges[edge].arguments =
                        self.live_part(function, parameters, function.edges[edge].arguments);
                }
                function.blocks[block].parameters = self.live_part(function, parameters, parameters);
            }
        }
    }

    /// A copy of `list` without the entries of dead parameters.
    fn live_part(&self, function: &mut Function, parameters: Span, list: Span) -> Span {
        let start = function.lists.len();
        for (parameter, entry) in parameters.range().zip(list.range()) {
            if self.uses[function.lists[parameter]] > 0 {
                function.lists.push(function.lists[entry]);
            }
        }
        Span::new(start, function.lists.len())
    }

    fn mark(&mut self, function: &Function, graph: &Graph, incoming: &Incoming) {
        self.uses.reset(function.values.len(), 0);
        self.owners.resize(function.values.len(), (Block::NONE, 0));
        for &block in &graph.order {
            function
                .parameters(block)
                .iter()
                .zip(0..)
                .for_each(|(&parameter, place)| self.owners[parameter] = (block, place));
            self.work.extend(function.instructions(block).iter().filter(|&&value| is_needed(function, value)));
        }
        while let Some(user) = self.work.pop() {
            let mut note = |used: Value| {
                self.uses[used] += 1;
                if self.uses[used] == 1 && !function[used].is_constant() && !is_needed(function, used) {
                    self.work.push(used);
                }
            };
            if function[user].opcode == Opcode::Parameter {
                let (block, place) = self.owners[user];
                incoming.arguments(function, block, place as usize).for_each(note);
            } else {
                function.operands(user).iter().for_each(|&operand| note(operand));
            }
        }
    }
}
