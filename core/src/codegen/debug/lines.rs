//! Walks the code as it was laid out, and makes the line table and the ranges of each scope.

use super::scopes::{Location, LocationId, Scopes};
use super::{Mark, extents};
use crate::codegen::machine::MachineFunction;
use crate::id::{IdVec, Span};
use crate::image::debug::{Description, Line, Point, ScopeId};
use crate::ir::Block;

#[derive(Default)]
pub struct Lines {
    /// For each scope, itself if it is to be shown, else the nearest around it that is.
    shown: IdVec<ScopeId, ScopeId>,
    /// Where each open scope's range began.
    starts: IdVec<ScopeId, u32>,
    ranges: Vec<(ScopeId, Span)>,
    /// Whether some edge comes to the block from another line than its own.
    is_entered: IdVec<Block, bool>,
}

impl Lines {
    /// `locations` has one entry per instruction. `description` already has its scopes, variables and labels.
    pub fn describe(
        &mut self,
        function: &MachineFunction,
        (scopes, locations): (&Scopes, &[LocationId]),
        marks: &[(u32, Mark)],
        description: &mut Description,
    ) {
        self.choose_scopes(description);
        self.find_entered_blocks(function, scopes, locations);
        self.starts.reset(description.scopes.len(), 0);
        self.ranges.clear();
        let opening = scopes.locations[LocationId::OPENING];
        let lines = &mut description.lines;
        lines.push(Line { offset: 0, point: opening.point, is_statement: true, ends_prologue: false });
        let (mut current, mut open, mut statement) = (opening, ScopeId::FUNCTION, opening.point);
        let (mut is_in_prologue, mut is_located, mut is_entered) = (true, false, false);
        for (code, mark) in extents(marks) {
            match mark {
                Mark::Block(block) if block != Block::ENTRY => {
                    // Whatever happens to lie before the block is no guide to its line.
                    let first = locations[function.blocks[block].instructions.range()].iter().find_map(|id| id.get());
                    let nowhere = Location { point: Point { line: 0, column: 0, ..current.point }, ..opening };
                    current = first.map_or(nowhere, |id| scopes.locations[id]);
                    is_entered |= self.is_entered[block];
                }
                Mark::Instruction(index) if !code.is_empty() && locations[index as usize] != LocationId::NONE => {
                    (current, is_located) = (scopes.locations[locations[index as usize]], true);
                }
                _ => {}
            }
            if code.is_empty() {
                continue;
            }
            let point = current.point;
            let ends_prologue = is_in_prologue && is_located && point.line != 0;
            // A debugger that arrives in the middle of a row steps on, as it would past the head of a loop.
            let is_entered = std::mem::take(&mut is_entered) && point.line != 0;
            if ends_prologue || is_entered || lines.last().is_some_and(|last| last.point != point) {
                let is_new_line = is_entered || (point.file, point.line) != (statement.file, statement.line);
                let is_statement = ends_prologue || point.line != 0 && is_new_line;
                lines.push(Line { offset: code.start, point, is_statement, ends_prologue });
                statement = if is_statement { point } else { statement };
                is_in_prologue &= !ends_prologue;
            }
            if self.shown[current.scope] != open {
                self.switch(scopes, open, self.shown[current.scope], code.start);
                open = self.shown[current.scope];
            }
        }
        let end = marks.last().map_or(0, |mark| mark.0);
        self.switch(scopes, open, ScopeId::FUNCTION, end);
        self.ranges.push((ScopeId::FUNCTION, Span { start: 0, end }));
        self.ranges.sort_by_key(|range| range.0);
        for ranges in self.ranges.chunk_by(|first, second| first.0 == second.0) {
            description.scopes[ranges[0].0].ranges =
                Span::append(&mut description.ranges, ranges.iter().map(|it| it.1));
        }
    }

    fn find_entered_blocks(&mut self, function: &MachineFunction, scopes: &Scopes, locations: &[LocationId]) {
        self.is_entered.reset(function.blocks.len(), false);
        let lines = |block: Block| {
            let ids = locations[function.blocks[block].instructions.range()].iter().filter_map(|id| id.get());
            ids.map(|id| scopes.locations[id].point.line)
        };
        for block in function.blocks.ids() {
            let last = lines(block).next_back();
            for edge in function.edges(block) {
                self.is_entered[edge.target] |= lines(edge.target).next() != last;
            }
        }
    }

    /// A lexical block that declares nothing is not worth showing.
    fn choose_scopes(&mut self, description: &mut Description) {
        self.shown.reset(description.scopes.len(), ScopeId::NONE);
        let declaring = description.variables.iter().map(|variable| variable.scope);
        declaring.chain([ScopeId::FUNCTION]).for_each(|scope| self.shown[scope] = scope);
        for id in description.scopes.ids().skip(1) {
            let scope = &mut description.scopes[id];
            scope.parent = self.shown[scope.parent];
            self.shown[id] = if scope.call.is_some() || self.shown[id] == id { id } else { scope.parent };
        }
    }

    /// Closes the scopes that hold `from` but not `to`, and opens those that hold `to` but not `from`.
    fn switch(&mut self, scopes: &Scopes, mut from: ScopeId, mut to: ScopeId, offset: u32) {
        while from != to {
            if from > to {
                self.ranges.push((from, Span { start: self.starts[from], end: offset }));
                from = self.shown[scopes.scopes[from].parent];
            } else {
                self.starts[to] = offset;
                to = self.shown[scopes.scopes[to].parent];
            }
        }
    }
}
