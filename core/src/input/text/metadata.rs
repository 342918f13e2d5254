//! The index of metadata definitions, and readers for the few kinds of node that change the code.

use std::num::NonZeroU32;

use rustc_hash::FxHashMap;

use super::Source;
use super::lexer::Lexer;
use super::names::NumberedMap;
use super::nodes::IN_PLACE;
use super::parser::Parser;
use crate::error::{Position, Result};
use crate::input::construct::{Attachment, MetadataOperand as Operand, Tuple, Tuples};
use crate::ir::debug::{DebugSource, NodeId};

#[derive(Default)]
pub struct Index<'t> {
    /// The position after each node's `=`.
    nodes: NumberedMap<NonZeroU32>,
    named: FxHashMap<&'t [u8], Vec<NodeId>>,
    /// References from tuples to nodes that had not come yet.
    forward: Vec<(Position, u32)>,
}

impl<'t> Index<'t> {
    /// Passes `!name = …` and remembers where it is.
    pub fn add_definition(&mut self, lexer: &mut Lexer<'t>) -> Result<()> {
        let position = lexer.position();
        if !lexer.peek_second().is_ascii_digit() {
            lexer.at += 1;
            let name = lexer.word();
            lexer.expect(b'=')?;
            let mut operands = self.named.remove(name).unwrap_or_default();
            self.skip_tuple(lexer, |id| operands.push(id))?;
            self.named.insert(name, operands);
            return Ok(());
        }
        let number = lexer.number_after_sigil()?;
        if number >= IN_PLACE {
            return Err(lexer.token_error(position, "is too large a number for a node"));
        }
        lexer.expect(b'=')?;
        if !self.nodes.insert(number, NonZeroU32::new(lexer.position()).unwrap_or(NonZeroU32::MIN)) {
            return Err(lexer.token_error(position, "is defined twice"));
        }
        lexer.eat_word("distinct");
        if lexer.peek_second().is_ascii_alphabetic() { lexer.skip_inline_node() } else { self.skip_tuple(lexer, drop) }
    }

    fn skip_tuple(&mut self, lexer: &mut Lexer<'t>, mut visit: impl FnMut(NodeId)) -> Result<()> {
        lexer.expect(b'!')?;
        lexer.expect(b'{')?;
        let mut depth: usize = 1;
        while depth > 0 {
            match lexer.peek() {
                b'!' if lexer.peek_second().is_ascii_digit() => {
                    let (position, number) = (lexer.position(), lexer.number_after_sigil()?);
                    if self.nodes.get(number).is_none() {
                        self.forward.push((position, number));
                    }
                    visit(NodeId(number));
                }
                b',' => lexer.advance(1),
                brace @ (b'{' | b'}') => {
                    depth = if brace == b'{' { depth + 1 } else { depth - 1 };
                    lexer.advance(1);
                }
                byte if byte == b'=' || lexer.is_at_end() => return Err(lexer.expected("`}`")),
                _ => lexer.skip_token()?,
            }
        }
        Ok(())
    }

    /// Where a numbered node's definition goes on after its `=`.
    #[inline]
    pub fn position(&self, id: NodeId) -> Option<Position> {
        self.nodes.get(id.0).map(|position| position.get())
    }

    pub fn check_references(&mut self, lexer: &Lexer) -> Result<()> {
        match std::mem::take(&mut self.forward).into_iter().find(|&(_, number)| self.nodes.get(number).is_none()) {
            Some((position, _)) => Err(lexer.token_error(position, "is not defined")),
            None => Ok(()),
        }
    }
}

impl<'t> Source<'t> {
    /// The operands of named metadata such as `llvm.dbg.cu`.
    pub fn named_metadata(&self, name: &str) -> &[NodeId] {
        self.metadata.named.get(name.as_bytes()).map_or(&[], Vec::as_slice)
    }
}

impl<'t> Tuples<'t> for Source<'t> {
    fn unescape(&self, string: &'t [u8]) -> std::borrow::Cow<'t, [u8]> {
        super::lexer::unescape(string)
    }

    fn tuple(&self, id: NodeId) -> Result<(Tuple<'t>, Position)> {
        let (position, mut tuple) = (self.position(id).unwrap_or(0), Tuple::new());
        Lexer::new(self.text, position).visit_tuple(|operand| tuple.push(operand))?;
        Ok((tuple, position))
    }
}

impl Source<'_> {
    /// The symbol whose address a tuple holds, behind any cast.
    pub(super) fn symbol_in(&self, id: NodeId) -> Result<Option<crate::ir::SymbolId>> {
        let start = Lexer::new(self.text, self.position(id).unwrap_or(0));
        let (mut lexer, mut after) = (start, start);
        after.eat_word("distinct");
        after.skip_inline_node()?;
        while lexer.at < after.at && lexer.peek() != b'@' {
            if lexer.peek().is_ascii_punctuation() && !b"\"%".contains(&lexer.peek()) {
                lexer.advance(1)
            } else {
                lexer.skip_token()?
            }
        }
        if lexer.at >= after.at {
            return Ok(None);
        }
        let position = lexer.position();
        match self.global_names.get(&lexer.name()?).map(|index| self.globals[index]) {
            Some(super::Global::Symbol(symbol)) => Ok(Some(symbol)),
            _ => Err(lexer.token_error(position, "is not defined")),
        }
    }
}

impl<'t> Lexer<'t> {
    /// Passes what is left of an operand, up to its comma or closing bracket.
    #[inline]
    pub(crate) fn skip_to_separator(&mut self) -> Result<()> {
        let mut open_vectors: usize = 0;
        while open_vectors > 0 || !matches!(self.peek(), b',' | b')' | b'}') {
            open_vectors =
                (open_vectors + usize::from(self.peek() == b'<')).saturating_sub((self.peek() == b'>').into());
            self.skip_term()?;
        }
        Ok(())
    }

    /// Passes `!{…}`, `!"…"` or `!DIThing(…)`.
    pub(crate) fn skip_inline_node(&mut self) -> Result<()> {
        self.expect(b'!')?;
        if self.peek() == b'"' {
            return self.raw_string().map(drop);
        }
        let open = if self.word().is_empty() { b'{' } else { b'(' };
        if self.peek() == open { self.skip_group().map(drop) } else { self.expect(open) }
    }

    fn visit_tuple(&mut self, mut visit: impl FnMut(Operand<'t>)) -> Result<()> {
        self.eat_word("distinct");
        self.expect(b'!')?;
        self.expect(b'{')?;
        while !self.eat(b'}') {
            visit(match (self.peek(), self.peek_second()) {
                (b'!', b'"') => {
                    self.at += 1;
                    Operand::String(self.raw_string()?)
                }
                (b'!', b'0'..=b'9') => Operand::Node(NodeId(self.number_after_sigil()?)),
                (b'i', b'0'..=b'9') => {
                    self.word();
                    let is_true = self.is_at_word("true");
                    Operand::Integer(self.integer().map_or(is_true.into(), |bits| bits as i64))
                }
                _ => Operand::Other,
            });
            while self.peek() != b'}' && !self.eat(b',') {
                self.skip_term()?;
            }
        }
        Ok(())
    }
}

impl Parser<'_> {
    /// A node that is written in place, or a reference to one, which must be defined.
    #[inline(always)]
    pub(super) fn node(&mut self) -> Result<NodeId> {
        if !matches!(super::scan::window(self.text, self.at), [b'!', b'0'..=b'9']) {
            let id = NodeId(IN_PLACE | self.position());
            self.eat_word("distinct");
            return self.skip_inline_node().map(|()| id);
        }
        let (position, number) = (self.position(), self.number_after_sigil()?);
        match self.source.metadata.nodes.get(number) {
            Some(_) => Ok(NodeId(number)),
            None => Err(self.token_error(position, "is not defined")),
        }
    }

    /// The kind in an attachment such as `!dbg !7`.
    #[inline]
    pub(super) fn attachment_kind(&mut self) -> Result<Attachment> {
        if self.peek() != b'!' || self.peek_second().is_ascii_digit() {
            return Err(self.expected("a metadata attachment such as `!dbg !0`"));
        }
        let position = self.position();
        self.at += 1;
        Attachment::named(self.word()).map_err(|error| error.or_at(position))
    }
}
