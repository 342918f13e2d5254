//! Empties the blocks that the entry cannot reach. LLVM lets their instructions use themselves and each other in any
//! order, which no pass should have to expect.

use super::{Block, BlockData, Function, Instruction, Opcode, Type};
use crate::id::{IdVec, Span};

#[derive(Default)]
pub struct Reachability {
    is_reached: IdVec<Block, bool>,
    stack: Vec<Block>,
}

impl Reachability {
    /// Leaves each such block with no parameters and a lone `Unreachable`. Its values become parameters of no block,
    /// so that the validator refuses a use of them elsewhere.
    pub fn empty_unreachable_blocks(&mut self, function: &mut Function) {
        self.is_reached.reset(function.blocks.len(), false);
        self.stack.push(Block::ENTRY);
        while let Some(block) = self.stack.pop() {
            for edge in function.edges(block) {
                if !std::mem::replace(&mut self.is_reached[edge.target], true) {
                    self.stack.push(edge.target);
                }
            }
        }
        for block in function.blocks.ids().skip(1).filter(|&block| !self.is_reached[block]) {
            let mut origin = super::Origin::UNKNOWN;
            for index in function.blocks[block].instructions.range() {
                let value = function.order[index];
                origin = function[value].origin;
                function.set(value, Instruction::new(Opcode::Parameter, function[value].ty, &[]));
            }
            let terminator = function.create(Instruction::new(Opcode::Unreachable, Type::VOID, &[]).at(origin));
            let instructions = Span::append(&mut function.order, [terminator]);
            function.blocks[block] = BlockData { instructions, ..BlockData::default() };
        }
    }
}
