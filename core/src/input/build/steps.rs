//! Puts the places of errors into words.
//!
//! Each call to a function builder is a step, and has a position. So an error from any later pass can name its
//! function, its step and the source line that was set.

use super::Module;
use super::debug::{FunctionDescription, LocalNode};
use crate::error::{Error, Position};
use crate::ir::SymbolId;

/// Positions from here up are those of declarations.
const DECLARATIONS: Position = 1 << 31;

#[derive(Clone, Copy)]
struct MethodCall {
    method: &'static str,
    location: LocalNode,
}

/// The steps of one function. Its positions count them from 1, until the module gives them a place among all others.
#[derive(Clone, Default)]
pub(super) struct Steps {
    steps: Vec<MethodCall>,
    /// What the module has added to each position.
    pub base: Position,
}

pub(super) fn position_of(symbol: SymbolId) -> Position {
    DECLARATIONS | symbol.0
}

impl Steps {
    pub fn add(&mut self, method: &'static str, location: LocalNode) -> Position {
        self.steps.push(MethodCall { method, location });
        self.steps.len() as Position
    }

    pub fn clear(&mut self) {
        self.steps.clear();
    }

    /// The base of the next function, unless there are too many steps.
    pub fn end(&self) -> Option<Position> {
        self.base.checked_add(self.steps.len().try_into().ok()?).filter(|&end| end < DECLARATIONS)
    }

    pub fn rebased(&self, position: Position) -> Position {
        if (1..DECLARATIONS).contains(&position) { self.base + position } else { position }
    }
}

/// A function whose steps a position may count.
#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub symbol: SymbolId,
    pub steps: &'a Steps,
    pub description: &'a FunctionDescription,
}

struct Words {
    /// Such as `main.c:3:1: `, or nothing.
    source: String,
    place: String,
}

impl Module {
    /// `unfinished` is the function in hand, if the error is from one that the module does not have yet.
    pub(super) fn locate(&self, error: &Error, unfinished: Option<Holder>) -> Error {
        let words = |position: usize| self.words(position as Position, unfinished);
        let place = error.offset().and_then(words).map(|it| format!("{}in {}: ", it.source, it.place));
        let note = error.note().and_then(|(note, position)| Some(format!("; {note}: {}", words(position)?.place)));
        Error::new(format!("{}{error}{}", place.unwrap_or_default(), note.unwrap_or_default())).of_kind(error.kind())
    }

    fn words(&self, position: Position, unfinished: Option<Holder>) -> Option<Words> {
        if let Some(symbol) = position.checked_sub(DECLARATIONS) {
            let name = self.ir.symbols.declared.get(symbol as usize)?.display_name();
            return Some(Words { source: String::new(), place: format!("`{name}`") });
        }
        let holder = unfinished.or_else(|| self.holder_of(position))?;
        let number = position - holder.steps.base;
        let step = holder.steps.steps.get(number.checked_sub(1)? as usize)?;
        let name = self.ir.symbols[holder.symbol].display_name();
        Some(Words {
            source: self.debug.cite(holder.description, step.location).unwrap_or_default(),
            place: format!("function `{name}`, instruction {number} (`{}`)", step.method),
        })
    }

    fn holder_of(&self, position: Position) -> Option<Holder<'_>> {
        let index = self.functions.partition_point(|function| function.steps.base < position).checked_sub(1)?;
        let (header, function) = (self.ir.functions.get(index)?, self.functions.get(index)?);
        Some(Holder { symbol: header.symbol, steps: &function.steps, description: &function.description })
    }
}
