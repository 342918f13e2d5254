//! Finds where a record takes effect after the back end has split the blocks that it was given.
//!
//! Origins rise through those blocks, and a split block's parts end at origins within it. If a block goes altogether,
//! the variables that it changes are not followed at all, which never makes a value wrong.

use crate::ir::{Block, Function, Opcode, Origin};

/// The last origin of each block that does anything, sorted. Empty for a function that has no records.
#[derive(Clone, Debug, Default)]
pub struct SourceBlocks(Vec<Origin>);

/// A point in the machine code.
#[derive(Clone, Copy)]
pub struct Site {
    /// None if the record's place is lost.
    pub block: Block,
    pub origin: Origin,
}

impl SourceBlocks {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn note(&mut self, function: &Function) {
        let blocks = function.blocks.ids().filter(|&block| !is_dead(function, block));
        self.0.clear();
        self.0.extend(blocks.map(|block| function[function.terminator(block)].origin));
        self.0.sort_unstable();
    }

    /// `ends` has each machine block's last origin, sorted.
    pub fn site(&self, ends: &[(Origin, Block)], origin: Origin) -> Site {
        let given = self.0.get(self.0.partition_point(|&end| end < origin));
        let part = ends.get(ends.partition_point(|end| end.0 < origin)).filter(|part| Some(&part.0) <= given);
        Site { block: part.map_or(Block::NONE, |part| part.1), origin }
    }
}

/// Whether nothing reaches the block, or nothing can come of reaching it.
pub(super) fn is_dead(function: &Function, block: Block) -> bool {
    function[function.instructions(block)[0]].opcode == Opcode::Unreachable
}
