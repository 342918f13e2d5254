//! Blocks and branches. The constructor takes blocks one after another, so those that a user leaves and comes back to
//! are kept in pieces, and joined at the end.

use super::{FunctionBuilder, Owner, Value};
use crate::error::{Error, Result};
use crate::id::{IdVec, Span};
use crate::input::construct::{Label, Local};
use crate::ir::{self, Instruction, LabelId, Opcode, Origin};

/// How much likelier an edge is than one to a cold block.
const WARM_WEIGHT: u32 = 2000;

crate::id! {
    pub(super) struct BlockId = "block";
}

/// A run of instructions that is entered at the top and ends with a branch or return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    owner: Owner,
    id: BlockId,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// None until it is entered.
    head: ir::Block,
    /// Where it goes on. Each call that unwinds starts another block of the IR.
    tail: ir::Block,
    is_terminated: bool,
    is_cold: bool,
    label: LabelId,
}

#[derive(Default)]
pub(super) struct Blocks {
    states: IdVec<BlockId, State>,
    current: BlockId,
    /// The current block's.
    pub tail: ir::Block,
    /// Where calls unwind to.
    pub unwind: Option<Block>,
    /// The pieces that come before a block's last, in order.
    pub pieces: Vec<(ir::Block, Span)>,
    is_revisited: bool,
    continuations: u32,
    labelled: Vec<BlockId>,
}

impl FunctionBuilder<'_> {
    /// A new, empty block. It is not entered until [`switch_to`](Self::switch_to).
    pub fn block(&mut self) -> Block {
        Block { owner: self.owner, id: self.blocks.states.push(State::default()) }
    }

    /// The block that instructions are being added to.
    pub fn current_block(&self) -> Block {
        Block { owner: self.owner, id: self.blocks.current }
    }

    /// Adds to the end of `block` from now on. Blocks can be filled in any order, and returned to.
    pub fn switch_to(&mut self, block: Block) {
        self.attempt("switch_to", |builder| builder.enter(block));
    }

    /// Whether the current block has its last instruction.
    pub fn is_terminated(&self) -> bool {
        self.blocks.states[self.blocks.current].is_terminated
    }

    /// Says that branches seldom go to `block`, so that it is laid out of the way and gets registers last.
    pub fn set_cold(&mut self, block: Block) {
        self.attempt("set_cold", |builder| builder.block_id(block).map(|id| builder.blocks.states[id].is_cold = true));
    }

    /// Ends the block by going to another.
    pub fn jump(&mut self, target: Block) {
        self.terminate("jump", |builder| builder.label(target).map(|target| builder.code().jump(target)));
    }

    /// Ends the block by going to one of two, as a `BOOL` says.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.terminate("branch", |builder| {
            let (condition, if_true, if_false) =
                (builder.operand(condition)?, builder.label(if_true)?, builder.label(if_false)?);
            Ok(builder.code().branch(condition, if_true, if_false))
        });
    }

    /// Goes to the block of the case that equals an integer, or else to `default`.
    pub fn switch(&mut self, value: Value, cases: &[(i128, Block)], default: Block) {
        self.terminate("switch", |builder| {
            let (value, default) = (builder.operand(value)?, builder.label(default)?);
            let opened = builder.code().open_switch(default);
            for &(number, target) in cases {
                let (number, target) =
                    (builder.integer_constant(builder.function()[value].ty, number)?, builder.label(target)?);
                builder.code().add_case(number, target);
            }
            Ok(builder.code().close_switch(value, opened))
        });
    }

    /// The address of a block, for [`jump_indirect`](Self::jump_indirect) in this function.
    pub fn block_address(&mut self, block: Block) -> Value {
        let address = self.attempt("block_address", |builder| {
            let id = builder.block_id(block)?;
            let Blocks { states, labelled, .. } = &mut builder.blocks;
            if states[id].label == LabelId::NONE {
                states[id].label = LabelId::new(labelled.len());
                labelled.push(id);
            }
            let label = states[id].label;
            Ok(builder.create(Instruction::label_address(label)))
        });
        self.handle(address)
    }

    /// Ends the block by going to the one at `address`, which must be among `targets`.
    pub fn jump_indirect(&mut self, address: Value, targets: &[Block]) {
        self.terminate("jump_indirect", |builder| {
            let address = builder.operand(address)?;
            let targets = targets.iter().map(|&target| builder.label(target)).collect::<Result<Vec<Label>>>()?;
            Ok(builder.code().indirect_branch(address, &targets))
        });
    }

    /// Ends a block that control never gets to the end of.
    pub fn unreachable(&mut self) {
        self.terminate("unreachable", |builder| Ok(builder.code().unreachable()));
    }

    /// Ends the block by stopping the program with a signal.
    pub fn trap(&mut self) {
        self.terminate("trap", |builder| {
            builder.emit(Opcode::Trap, ir::Type::VOID, &[]);
            Ok(builder.code().unreachable())
        });
    }

    /// A step that ends the current block.
    pub(super) fn terminate(&mut self, method: &'static str, action: impl FnOnce(&mut Self) -> Result<ir::Value>) {
        if self.effect(method, action).is_some() {
            self.blocks.states[self.blocks.current].is_terminated = true;
        }
    }

    fn block_id(&self, block: Block) -> Result<BlockId> {
        (block.owner == self.owner)
            .then_some(block.id)
            .ok_or_else(|| Error::new("this block belongs to another function"))
    }

    pub(super) fn label(&self, block: Block) -> Result<Label> {
        Ok(Label { local: Local(2 * self.block_id(block)?.0), position: self.position() })
    }

    /// Names the block in which the current one goes on after a call that unwinds.
    pub(super) fn continuation(&mut self) -> Label {
        self.blocks.continuations += 1;
        Label { local: Local(2 * self.blocks.continuations - 1), position: self.position() }
    }

    /// Goes on with the current block in a new one of the IR.
    pub(super) fn start_block(&mut self, label: Label) -> Result<()> {
        let mut code = self.code();
        code.start_block(label)?;
        self.blocks.tail = code.block;
        self.blocks.states[self.blocks.current].tail = self.blocks.tail;
        Ok(())
    }

    pub(super) fn enter(&mut self, block: Block) -> Result<()> {
        let id = self.block_id(block)?;
        let (state, is_other) = (self.blocks.states[id], id != self.blocks.current);
        self.blocks.current = id;
        self.scratch.latest.start_stretch();
        if state.head == ir::Block::NONE {
            self.start_block(self.label(block)?)?;
            self.blocks.states[id].head = self.blocks.tail;
        } else if is_other && !state.is_terminated {
            (self.blocks.tail, self.blocks.is_revisited) = (state.tail, true);
            let piece = self.code().cursor.restart(state.tail);
            self.blocks.pieces.push((state.tail, piece));
        }
        Ok(())
    }

    /// Gives a terminator to each block that lacks one, and returns those with their last instructions.
    pub(super) fn close_blocks(&mut self) -> Result<Vec<(BlockId, ir::Block)>> {
        let mut open: Vec<(BlockId, ir::Block)> = Vec::new();
        for id in self.blocks.states.ids() {
            if !self.blocks.states[id].is_terminated {
                // The current block may no longer end the list of instructions.
                self.blocks.current = BlockId::NONE;
                let position = self.position();
                self.origin = self.code().start_instruction(position);
                self.enter(Block { owner: self.owner, id })?;
                self.code().unreachable();
                open.push((id, self.blocks.tail));
            }
        }
        for (index, id) in std::mem::take(&mut self.blocks.labelled).into_iter().enumerate() {
            let label = self.label(Block { owner: self.owner, id })?;
            self.code().place_label(LabelId::new(index), label)?;
        }
        Ok(open)
    }

    pub(super) fn join_pieces(&mut self) {
        let (function, pieces) = (&mut self.scratch.function, &mut self.blocks.pieces);
        pieces.sort_by_key(|&(block, _)| block);
        for pieces in pieces.chunk_by(|first, second| first.0 == second.0) {
            let (block, start) = (pieces[0].0, function.order.len());
            for piece in pieces.iter().map(|&(_, piece)| piece).chain([function.blocks[block].instructions]) {
                function.order.extend_from_within(piece.range());
            }
            function.blocks[block].instructions = Span::new(start, function.order.len());
        }
        function.debug.records.sort_by_key(|record| (record.block, record.origin));
        if self.blocks.is_revisited && !function.debug.records.is_empty() {
            renumber_origins(function);
        }
    }

    /// Requires the edges to be linked.
    pub(super) fn weigh_edges(&mut self) {
        let mut cold: Vec<ir::Block> = self.blocks.states.iter().filter(|it| it.is_cold).map(|it| it.head).collect();
        cold.sort_unstable();
        let (function, is_cold) =
            (&mut self.scratch.function, |edge: &ir::Edge| cold.binary_search(&edge.target).is_ok());
        for block in function.blocks.ids().filter(|_| !cold.is_empty()) {
            let is_choice = matches!(function[function.terminator(block)].opcode, Opcode::Branch | Opcode::Switch);
            let edges = &mut function.edges[function.blocks[block].edges.range()];
            if is_choice && edges.iter().any(is_cold) {
                edges.iter_mut().for_each(|edge| edge.weight = if is_cold(edge) { 1 } else { WARM_WEIGHT });
            }
        }
    }
}

/// A debug record finds its block by its origin, so no other block's origins may lie among a block's own.
fn renumber_origins(function: &mut ir::Function) {
    let mut records = std::mem::take(&mut function.debug.records);
    let mut waiting = records.iter_mut().peekable();
    for block in function.blocks.ids() {
        let (mut old, mut new) = (Origin::UNKNOWN, Origin::UNKNOWN);
        let mut renumbered = |origins: &mut ir::Origins, origin: Origin| {
            if std::mem::replace(&mut old, origin) != origin {
                new = origins.sources.push(origins.sources[origin]);
            }
            new
        };
        for index in function.blocks[block].instructions.range() {
            let value = function.order[index];
            let origin = function[value].origin;
            while let Some(record) = waiting.next_if(|record| (record.block, record.origin) <= (block, origin)) {
                record.origin = renumbered(&mut function.origins, record.origin);
            }
            function[value].origin = renumbered(&mut function.origins, origin);
        }
    }
    function.debug.records = records;
}
