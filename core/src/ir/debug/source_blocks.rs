//! Finds where a record takes effect after passes have split, joined and bypassed the blocks that it was read with.
//!
//! A record is an origin in a block's text. A split block's parts end at origins within that text, so they are found
//! with no help. A pass that joins or bypasses a block says so here. If a block goes without a word, the variables that
//! it changes are not followed at all: silence never makes a value wrong.

use smallvec::SmallVec;

use crate::id::{IdVec, Span};
use crate::ir::{Block, Function, Opcode, Origin};

/// How many blocks one record is followed through.
const MOST_STEPS: u32 = 64;

/// A block as it was read.
#[derive(Clone, Copy, Debug, Default)]
struct SourceBlock {
    start: Origin,
    end: Origin,
    successors: Span,
    predecessors: u32,
    /// It has no instructions, and some paths that went through it now go straight to its successors.
    is_bypassed: bool,
    /// Its terminator is gone, and the instruction at this origin comes next.
    continues_at: Option<Origin>,
}

/// Empty for a function that has no records.
#[derive(Clone, Debug, Default)]
pub struct SourceBlocks {
    blocks: IdVec<Block, SourceBlock>,
    successors: Vec<Block>,
    /// The blocks that do anything, by their ends.
    ends: Vec<(Origin, Block)>,
}

/// A point in the machine code.
#[derive(Clone, Copy)]
pub struct Site {
    pub block: Block,
    pub origin: Origin,
    /// How many bypassed blocks lie between the record and here. At one origin, the farthest takes effect first.
    pub distance: u32,
    /// Otherwise paths that never met the record arrive here too, so its variable is unknown.
    pub is_sure: bool,
}

pub type Sites = SmallVec<[Site; 2]>;

impl SourceBlocks {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.successors.clear();
        self.ends.clear();
    }

    /// `records` gives the block and origin of each record.
    pub(super) fn note(&mut self, function: &Function, records: impl Iterator<Item = (Block, Origin)>) {
        self.blocks.reset(function.blocks.len(), SourceBlock::default());
        let does_anything = |&block: &Block| !is_dead(function, block);
        for block in function.blocks.ids().filter(does_anything) {
            let targets = function.edges(block).iter().map(|edge| edge.target).filter(does_anything);
            let source = &mut self.blocks[block];
            source.start = function[function.instructions(block)[0]].origin;
            source.end = function[function.terminator(block)].origin;
            source.successors = Span::append(&mut self.successors, targets);
            self.ends.push((source.end, block));
        }
        self.ends.sort_unstable();
        self.successors.iter().for_each(|&target| self.blocks[target].predecessors += 1);
        records.for_each(|(block, origin)| self.blocks[block].start = self.blocks[block].start.min(origin));
    }

    fn at(&mut self, origin: Origin) -> Option<&mut SourceBlock> {
        first_from(&self.ends, origin).map(|(_, block)| &mut self.blocks[block])
    }

    /// Some edge now passes the block that holds nothing but the terminator at `origin`.
    pub fn bypass(&mut self, origin: Origin) {
        self.at(origin).into_iter().for_each(|source| source.is_bypassed = true);
    }

    /// The jump at `origin` gives way to the instructions of `target`, the first of which is at `next`.
    pub fn join(&mut self, origin: Origin, target: Block, next: Origin) {
        let keeps_order = self.blocks.get(target.index()).is_none_or(|source| source.end >= origin);
        if let Some(source) = self.at(origin).filter(|source| keeps_order && source.end < next) {
            source.continues_at = Some(next);
        }
    }

    /// Lists the sites of the records at rising origins. `ends` has each machine block's last origin, sorted.
    pub fn finder<'a>(&'a self, ends: &'a [(Origin, Block)]) -> Finder<'a> {
        Finder { sources: self, ends, sources_left: &self.ends, ends_left: ends, steps: 0 }
    }
}

/// Whether nothing reaches the block, or nothing can come of reaching it.
pub(super) fn is_dead(function: &Function, block: Block) -> bool {
    function[function.instructions(block)[0]].opcode == Opcode::Unreachable
}

fn first_from(ends: &[(Origin, Block)], origin: Origin) -> Option<(Origin, Block)> {
    ends.get(ends.partition_point(|end| end.0 < origin)).copied()
}

pub struct Finder<'a> {
    sources: &'a SourceBlocks,
    ends: &'a [(Origin, Block)],
    sources_left: &'a [(Origin, Block)],
    ends_left: &'a [(Origin, Block)],
    steps: u32,
}

impl Finder<'_> {
    /// Gives `None` if the record's place is lost.
    #[inline]
    pub fn find(&mut self, origin: Origin, sites: &mut Sites) -> Option<()> {
        for left in [&mut self.sources_left, &mut self.ends_left] {
            while left.first().is_some_and(|end| end.0 < origin) {
                *left = &left[1..];
            }
        }
        (self.steps, *sites) = (0, Sites::new());
        let site = Site { block: Block::NONE, origin, distance: 0, is_sure: true };
        self.visit(self.sources_left.first()?.1, self.ends_left.first().copied(), site, sites)
    }

    fn search(&mut self, origin: Origin, site: Site, sites: &mut Sites) -> Option<()> {
        self.steps = Some(self.steps + 1).filter(|&steps| steps <= MOST_STEPS)?;
        self.visit(first_from(&self.sources.ends, origin)?.1, first_from(self.ends, origin), site, sites)
    }

    #[inline]
    fn visit(&mut self, block: Block, end: Option<(Origin, Block)>, site: Site, sites: &mut Sites) -> Option<()> {
        let (sources, source) = (self.sources, &self.sources.blocks[block]);
        let part = end.filter(|end| end.0 <= source.end).map(|end| end.1);
        match (part, source.continues_at) {
            (Some(block), _) => sites.push(Site { block, ..site }),
            (None, Some(next)) => self.search(next, site, sites)?,
            (None, None) => source.is_bypassed.then_some(())?,
        }
        if source.is_bypassed {
            let is_gone = part.is_none() && source.continues_at.is_none();
            for next in sources.successors[source.successors.range()].iter().map(|&next| &sources.blocks[next]) {
                let is_sure = site.is_sure && is_gone && next.predecessors == 1;
                let site = Site { origin: next.start, distance: site.distance + 1, is_sure, ..site };
                self.search(next.start, site, sites)?;
            }
        }
        Some(())
    }
}
