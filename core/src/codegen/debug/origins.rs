//! Finds where a record takes effect after passes have split, joined and bypassed the blocks that it was read with.
//!
//! A record is a position in a block's text. A split block's parts end at positions within that text, so they are found
//! with no help. A pass that joins or bypasses a block says so here. If a block goes without a word, the variables that
//! it changes are not followed at all: silence never makes a value wrong.

use smallvec::SmallVec;

use crate::error::Position;
use crate::id::{IdVec, Span};
use crate::ir::{Block, Function, Opcode};

/// How many blocks one record is followed through.
const MOST_STEPS: u32 = 64;

/// A block as it was read.
#[derive(Clone, Copy, Debug, Default)]
struct Origin {
    start: Position,
    end: Position,
    successors: Span,
    predecessors: u32,
    /// It has no instructions, and some paths that went through it now go straight to its successors.
    is_bypassed: bool,
    /// Its terminator is gone, and the instruction at this position comes next.
    continues_at: Option<Position>,
}

/// Empty for a function that has no records.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    blocks: IdVec<Block, Origin>,
    successors: Vec<Block>,
    /// The blocks that do anything, by their ends.
    ends: Vec<(Position, Block)>,
}

/// A point in the machine code.
#[derive(Clone, Copy)]
pub struct Site {
    pub block: Block,
    pub position: Position,
    /// How many bypassed blocks lie between the record and here. At one position, the farthest takes effect first.
    pub distance: u32,
    /// Otherwise paths that never met the record arrive here too, so its variable is unknown.
    pub is_sure: bool,
}

pub type Sites = SmallVec<[Site; 2]>;

impl Origins {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.successors.clear();
        self.ends.clear();
    }

    /// `records` gives the block and position of each record.
    pub(super) fn note(&mut self, function: &Function, records: impl Iterator<Item = (Block, Position)>) {
        self.blocks.reset(function.blocks.len(), Origin::default());
        let does_anything = |&block: &Block| !is_dead(function, block);
        for block in function.blocks.ids().filter(does_anything) {
            let targets = function.edges(block).iter().map(|edge| edge.target).filter(does_anything);
            let origin = &mut self.blocks[block];
            origin.start = function[function.instructions(block)[0]].position;
            origin.end = function[function.terminator(block)].position;
            origin.successors = Span::append(&mut self.successors, targets);
            self.ends.push((origin.end, block));
        }
        self.ends.sort_unstable();
        self.successors.iter().for_each(|&target| self.blocks[target].predecessors += 1);
        records.for_each(|(block, position)| self.blocks[block].start = self.blocks[block].start.min(position));
    }

    fn at(&mut self, position: Position) -> Option<&mut Origin> {
        first_from(&self.ends, position).map(|(_, block)| &mut self.blocks[block])
    }

    /// Some edge now passes the block that holds nothing but the terminator at `position`.
    pub fn bypass(&mut self, position: Position) {
        self.at(position).into_iter().for_each(|origin| origin.is_bypassed = true);
    }

    /// The jump at `position` gives way to the instructions of `target`, the first of which is at `next`.
    pub fn join(&mut self, position: Position, target: Block, next: Position) {
        let keeps_order = self.blocks.get(target.index()).is_none_or(|origin| origin.end >= position);
        if let Some(origin) = self.at(position).filter(|origin| keeps_order && origin.end < next) {
            origin.continues_at = Some(next);
        }
    }

    /// Lists the sites of the records at rising positions. `ends` has each machine block's last position, sorted.
    pub(super) fn finder<'a>(&'a self, ends: &'a [(Position, Block)]) -> Finder<'a> {
        Finder { origins: self, ends, origins_left: &self.ends, ends_left: ends, steps: 0 }
    }
}

/// Whether nothing reaches the block, or nothing can come of reaching it.
pub(super) fn is_dead(function: &Function, block: Block) -> bool {
    function[function.instructions(block)[0]].opcode == Opcode::Unreachable
}

fn first_from(ends: &[(Position, Block)], position: Position) -> Option<(Position, Block)> {
    ends.get(ends.partition_point(|end| end.0 < position)).copied()
}

pub(super) struct Finder<'a> {
    origins: &'a Origins,
    ends: &'a [(Position, Block)],
    origins_left: &'a [(Position, Block)],
    ends_left: &'a [(Position, Block)],
    steps: u32,
}

impl Finder<'_> {
    /// Gives `None` if the record's place is lost.
    #[inline]
    pub fn find(&mut self, position: Position, sites: &mut Sites) -> Option<()> {
        for left in [&mut self.origins_left, &mut self.ends_left] {
            while left.first().is_some_and(|end| end.0 < position) {
                *left = &left[1..];
            }
        }
        (self.steps, *sites) = (0, Sites::new());
        let site = Site { block: Block::NONE, position, distance: 0, is_sure: true };
        self.visit(self.origins_left.first()?.1, self.ends_left.first().copied(), site, sites)
    }

    fn search(&mut self, position: Position, site: Site, sites: &mut Sites) -> Option<()> {
        self.steps = Some(self.steps + 1).filter(|&steps| steps <= MOST_STEPS)?;
        self.visit(first_from(&self.origins.ends, position)?.1, first_from(self.ends, position), site, sites)
    }

    #[inline]
    fn visit(&mut self, block: Block, end: Option<(Position, Block)>, site: Site, sites: &mut Sites) -> Option<()> {
        let (origins, origin) = (self.origins, &self.origins.blocks[block]);
        let part = end.filter(|end| end.0 <= origin.end).map(|end| end.1);
        match (part, origin.continues_at) {
            (Some(block), _) => sites.push(Site { block, ..site }),
            (None, Some(next)) => self.search(next, site, sites)?,
            (None, None) => origin.is_bypassed.then_some(())?,
        }
        if origin.is_bypassed {
            let is_gone = part.is_none() && origin.continues_at.is_none();
            for next in origins.successors[origin.successors.range()].iter().map(|&next| &origins.blocks[next]) {
                let is_sure = site.is_sure && is_gone && next.predecessors == 1;
                let site = Site { position: next.start, distance: site.distance + 1, is_sure, ..site };
                self.search(next.start, site, sites)?;
            }
        }
        Some(())
    }
}
