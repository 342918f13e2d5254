//! Numbers the blocks whose addresses are taken, before any body is read, since any text may name them.

use rustc_hash::FxHashMap;

use super::lexer::Lexer;
use super::names::Name;
use super::parser::Parser;
use super::{Global, Source};
use crate::error::{Error, Position, Result};
use crate::id::Span;
use crate::ir::{Definition, FunctionId, LabelId, Module, SymbolId};

#[derive(Default)]
pub struct Labels<'t> {
    by_name: FxHashMap<(SymbolId, Name<'t>), LabelId>,
    /// Each with the position of a mention of its name.
    by_function: FxHashMap<FunctionId, Vec<(LabelId, Position)>>,
}

impl Labels<'_> {
    pub fn of(&self, function: FunctionId) -> &[(LabelId, Position)] {
        self.by_function.get(&function).map_or(&[], Vec::as_slice)
    }
}

/// Reads `(@function, %block)`.
fn read_operands<'t>(lexer: &mut Lexer<'t>, source: &Source) -> Result<(SymbolId, Position, Name<'t>)> {
    lexer.expect(b'(')?;
    let position = lexer.position();
    let index = if lexer.peek() == b'@' { source.global_names.get(&lexer.name()?) } else { None };
    let Some(Global::Symbol(function)) = index.map(|index| source.globals[index]) else {
        return Err(lexer.token_error(position, "is not defined as a function"));
    };
    lexer.expect(b',')?;
    if lexer.peek() != b'%' {
        return Err(lexer.expected("a block"));
    }
    let (position, block) = (lexer.position(), lexer.name()?);
    lexer.expect(b')')?;
    Ok((function, position, block))
}

/// Requires the function headers.
pub fn find_labels<'t>(source: &mut Source<'t>, module: &mut Module, users: &[Span]) -> Result<()> {
    for text in users {
        let mut lexer = Lexer::new(source.text, text.start);
        while lexer.position() < text.end {
            if !lexer.eat_word("blockaddress") {
                lexer.skip_token()?;
            } else if lexer.peek() == b'(' {
                let (symbol, position, block) = read_operands(&mut lexer, source)?;
                if let Definition::Function(function) = module.symbols[symbol].definition {
                    source.labels.by_name.entry((symbol, block)).or_insert_with(|| {
                        let label = module.labels.push(function);
                        source.labels.by_function.entry(function).or_default().push((label, position));
                        label
                    });
                }
            }
        }
    }
    Ok(())
}

impl Parser<'_> {
    /// Reads what follows `blockaddress`.
    pub(super) fn block_address(&mut self) -> Result<LabelId> {
        let (function, position, block) = read_operands(&mut self.lexer, self.source)?;
        let label = self.source.labels.by_name.get(&(function, block)).copied();
        label.ok_or_else(|| Error::at(position, "this block is not in a function that the module defines"))
    }
}
