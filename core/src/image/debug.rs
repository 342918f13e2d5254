//! How a compiled function's code relates to its source: plain data, from which DWARF is written.

use super::Register;
use crate::id::{IdVec, Span};
use crate::ir::SymbolId;
use crate::ir::debug::{NodeId, Operator};

crate::id! {
    /// A function, an inlined call or a lexical block, within one compiled function.
    pub struct ScopeId = "scope";
}

impl ScopeId {
    pub const FUNCTION: ScopeId = ScopeId(0);
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    /// In rising order of offset.
    pub lines: Vec<Line>,
    /// Each comes after its parent. One that has no ranges is not to be shown, and is no shown scope's parent.
    pub scopes: IdVec<ScopeId, Scope>,
    /// Offsets in the code.
    pub ranges: Vec<Span>,
    /// Parameters come first, in their order.
    pub variables: Vec<Variable>,
    pub locations: Vec<LocationRange>,
    pub terms: Vec<Term>,
    pub labels: Vec<Label>,
}

impl Description {
    /// Changes every offset in the code, and drops the ranges that become empty.
    pub fn move_offsets(&mut self, moved: &dyn Fn(u32) -> u32) {
        let move_range = |range: Span| match range {
            LocationRange::ALWAYS => Some(range),
            _ => Some(Span { start: moved(range.start), end: moved(range.end) }).filter(|it| !it.is_empty()),
        };
        self.lines.iter_mut().for_each(|line| line.offset = moved(line.offset));
        self.labels.iter_mut().for_each(|label| label.offset = moved(label.offset));
        let (ranges, locations) = (std::mem::take(&mut self.ranges), std::mem::take(&mut self.locations));
        for scope in self.scopes.iter_mut() {
            scope.ranges =
                Span::append(&mut self.ranges, ranges[scope.ranges.range()].iter().copied().filter_map(move_range));
        }
        for variable in &mut self.variables {
            let kept = locations[variable.locations.range()]
                .iter()
                .filter_map(|it| Some(LocationRange { code: move_range(it.code)?, ..*it }));
            variable.locations = Span::append(&mut self.locations, kept);
        }
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// A `DIFile`, or none.
    pub file: NodeId,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub offset: u32,
    pub point: Point,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// A `DISubprogram` or `DILexicalBlock`.
    pub node: NodeId,
    pub parent: ScopeId,
    /// For an inlined call, where it was made.
    pub call: Option<Point>,
    /// In `Description::ranges`, rising.
    pub ranges: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub node: NodeId,
    pub scope: ScopeId,
    /// Counted from 1; 0 for a local.
    pub argument: u32,
    /// Its place among those that its function retains, which is the source's order; `u32::MAX` if it has none.
    pub rank: u32,
    /// In `Description::locations`, rising.
    pub locations: Span,
}

/// Where a variable is throughout a range of the code.
#[derive(Clone, Copy, Debug)]
pub struct LocationRange {
    pub code: Span,
    /// In `Description::terms`.
    pub terms: Span,
}

impl LocationRange {
    /// As `code`: throughout the variable's scope.
    pub const ALWAYS: Span = Span { start: 0, end: u32::MAX };
}

#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub node: NodeId,
    pub scope: ScopeId,
    pub offset: u32,
}

/// A formula leaves the variable's address on the stack, unless it ends in `IsValue`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Constant(i64),
    Register(Register),
    /// The canonical frame address.
    Frame,
    Symbol(SymbolId),
    Offset(i64),
    /// Reads this many bytes at an address.
    Load(u8),
    Operator(Operator),
    IsValue,
    /// Ends the formula for this many bits of the variable. After no terms, they are unknown.
    Piece(u32),
}
