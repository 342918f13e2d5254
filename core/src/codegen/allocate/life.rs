//! Lives, as sets of ranges of time, and groups of values whose lives do not meet.
//!
//! Instruction `i` reads its plain uses at time `2i`. Its definitions, late uses and edge arguments are at `2i + 1`.

use crate::id::Span;

/// Up to this many ranges are inserted one by one instead of being merged.
const FEW_RANGES: usize = 8;

/// Disjoint ranges in order.
#[derive(Clone, Default)]
pub struct Life(Vec<Span>);

impl Life {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn start(&self) -> u32 {
        self.0.first().map_or(0, |range| range.start)
    }

    pub fn end(&self) -> u32 {
        self.0.last().map_or(0, |range| range.end)
    }

    pub fn ranges(&self) -> &[Span] {
        &self.0
    }

    /// `ranges` are in order, and follow those that it has.
    #[inline]
    pub fn extend(&mut self, ranges: impl IntoIterator<Item = Span>) {
        self.0.extend(ranges);
    }

    pub fn meets(&self, other: &Life) -> bool {
        let (few, mut many) = if self.0.len() < other.0.len() { (self, &other.0[..]) } else { (other, &self.0[..]) };
        few.0.iter().any(|range| {
            many = &many[many.partition_point(|it| it.end <= range.start)..];
            many.first().is_some_and(|it| it.start < range.end)
        })
    }

    /// Adds a life that it does not meet.
    pub fn include(&mut self, other: &Life) {
        if other.0.len() <= FEW_RANGES {
            return other.0.iter().for_each(|&range| self.insert(range));
        }
        let first = self.0.partition_point(|range| range.start < other.start());
        self.0.extend_from_slice(&other.0);
        self.0[first..].sort_by_key(|range| range.start);
    }

    fn insert(&mut self, range: Span) {
        let index = self.0.partition_point(|it| it.start < range.start);
        if index > 0 && self.0[index - 1].end == range.start {
            self.0[index - 1].end = range.end;
        } else if let Some(next) = self.0.get_mut(index).filter(|next| next.start == range.end) {
            next.start = range.start;
        } else {
            self.0.insert(index, range);
        }
    }
}

/// A union-find forest whose roots hold the lives of all their members.
#[derive(Default)]
pub struct Groups {
    parents: Vec<u32>,
    /// Longer than `parents`, to keep its memory.
    lives: Vec<Life>,
}

impl Groups {
    pub fn clear(&mut self) {
        self.parents.clear();
    }

    /// A new group, with an empty life.
    pub fn add(&mut self) -> u32 {
        let group = self.parents.len();
        self.parents.push(group as u32);
        match self.lives.get_mut(group) {
            Some(life) => life.clear(),
            None => self.lives.push(Life::default()),
        }
        group as u32
    }

    pub fn roots(&self) -> impl Iterator<Item = u32> {
        (0..self.parents.len() as u32).filter(|&group| self.parents[group as usize] == group)
    }

    pub fn life(&self, root: u32) -> &Life {
        &self.lives[root as usize]
    }

    pub fn life_mut(&mut self, root: u32) -> &mut Life {
        &mut self.lives[root as usize]
    }

    pub fn find(&mut self, mut group: u32) -> u32 {
        loop {
            let parent = self.parents[group as usize];
            if parent == group {
                return group;
            }
            self.parents[group as usize] = self.parents[parent as usize];
            group = parent;
        }
    }

    /// Makes the two groups one, unless their lives meet.
    pub fn try_unite(&mut self, first: u32, second: u32) {
        let (first, second) = (self.find(first), self.find(second));
        if first != second && !self.life(first).meets(self.life(second)) {
            if self.life(first).ranges().len() < self.life(second).ranges().len() {
                self.absorb(second, first);
            } else {
                self.absorb(first, second);
            }
        }
    }

    /// Both are roots, and their lives do not meet.
    pub fn absorb(&mut self, root: u32, other: u32) {
        let [into, from] = self.lives.get_disjoint_mut([root as usize, other as usize]).expect("two groups");
        into.include(from);
        self.parents[other as usize] = root;
    }
}
