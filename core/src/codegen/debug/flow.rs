//! Finds what all paths agree on at the start of each block.
//!
//! A definition dominates its uses, so some path reaches it without its value. Neither a copy from an earlier trip
//! round a loop nor a formula that names one can therefore survive there, and a name always means its latest value.
//! The state has a bounded size and the sweeps a bounded number, which makes this linear.

use super::expression::Name;
use super::state::{Place, Program, SparseMap, State, Writes};
use super::variables::{BindingId, PieceId};
use crate::id::{Id, IdVec, Span};
use crate::ir::Block;

/// If the sweeps have not settled by then, every block starts with nothing known.
const MOST_SWEEPS: usize = 24;

#[derive(Clone, Copy, Default)]
struct Start {
    places: Span,
    pieces: Span,
    is_listed: bool,
    is_reached: bool,
    has_changed: bool,
}

#[derive(Default)]
pub struct Flow {
    starts: IdVec<Block, Start>,
    places: Vec<(Place, Name)>,
    pieces: Vec<(PieceId, BindingId)>,
    postorder: Vec<Block>,
    stack: Vec<(Block, usize)>,
}

impl Flow {
    pub fn solve(&mut self, program: &Program, state: &mut State) {
        self.starts.reset(program.function.blocks.len(), Start::default());
        self.places.clear();
        self.pieces.clear();
        self.list_blocks(program);
        state.reset(program);
        self.starts[Block::ENTRY].has_changed = true;
        for _ in 0..MOST_SWEEPS {
            let mut has_settled = true;
            for index in (0..self.postorder.len()).rev() {
                let block = self.postorder[index];
                if std::mem::take(&mut self.starts[block].has_changed) {
                    has_settled = false;
                    self.visit(program, block, state);
                }
            }
            if has_settled {
                return;
            }
        }
        self.starts.fill(Start::default());
    }

    pub fn enter(&self, program: &Program, block: Block, state: &mut State) {
        let Start { places, pieces, .. } = self.starts[block];
        state.enter(program, block, &self.places[places.range()], &self.pieces[pieces.range()]);
    }

    fn list_blocks(&mut self, program: &Program) {
        self.postorder.clear();
        self.stack.push((Block::ENTRY, 0));
        while let Some((block, done)) = self.stack.pop() {
            let Some(edge) = program.function.edges(block).get(done) else {
                self.postorder.push(block);
                continue;
            };
            self.stack.push((block, done + 1));
            if !std::mem::replace(&mut self.starts[edge.target].is_listed, true) {
                self.stack.push((edge.target, 0));
            }
        }
    }

    fn visit(&mut self, program: &Program, block: Block, state: &mut State) {
        let edges = program.function.edges(block);
        if edges.is_empty() {
            return;
        }
        self.enter(program, block, state);
        program.assignments(block).iter().for_each(|&assignment| state.assign(program, assignment));
        state.touched.clear();
        let mut writes = Writes::new();
        for instruction in program.function.instructions(block) {
            state.begin(program, instruction, &mut writes);
            writes.iter().for_each(|&(place, name)| state.put(program, place, name));
        }
        for edge in edges {
            let start = &mut self.starts[edge.target];
            if std::mem::replace(&mut start.is_reached, true) {
                start.has_changed |= keep_common(&mut self.places, &mut start.places, &state.places);
                start.has_changed |= keep_common(&mut self.pieces, &mut start.pieces, &state.pieces);
            } else {
                start.places = Span::append(&mut self.places, state.places.entries.iter().copied());
                start.pieces = Span::append(&mut self.pieces, state.pieces.entries.iter().copied());
                start.has_changed = true;
            }
        }
    }
}

/// Shrinks `span` to the entries that `map` has too, and returns whether any went.
fn keep_common<K: Id + PartialEq, V: Copy + Default + PartialEq>(
    pool: &mut [(K, V)],
    span: &mut Span,
    map: &SparseMap<K, V>,
) -> bool {
    let mut kept = span.start as usize;
    for index in span.range() {
        if map.get(pool[index].0) == pool[index].1 {
            pool[kept] = pool[index];
            kept += 1;
        }
    }
    std::mem::replace(&mut span.end, kept as u32) != kept as u32
}
