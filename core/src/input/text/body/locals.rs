//! The names of a function's values and blocks. A numbered name indexes a vector; others are hashed once per mention.

use super::Body;
use crate::error::Result;
use crate::input::construct::Local;
use crate::input::text::lexer::is_name_byte;
use crate::input::text::names::{Name, NameTable};
use crate::ir::{Type, Value};

/// A `Local` is twice a name's number, or one more than twice its index in the table.
#[derive(Default)]
pub struct LocalNames {
    table: NameTable,
    /// Numbers from here up are hashed, so that the locals stay in proportion to the text.
    dense_limit: u64,
    next_number: u64,
}

impl LocalNames {
    pub fn clear(&mut self, body_size: usize) {
        self.table.clear();
        (self.dense_limit, self.next_number) = (body_size as u64, 0);
    }

    #[inline(always)]
    fn numbered(&mut self, number: u64) -> Local {
        if number < self.dense_limit { Local(2 * number as u32) } else { self.hashed(&Name::Number(number as u32)) }
    }

    fn hashed(&mut self, name: &Name) -> Local {
        Local::new(2 * self.table.intern(name).0 + 1)
    }

    pub fn named(&mut self, name: &Name) -> Local {
        if let Name::Number(number) = *name { self.numbered(number.into()) } else { self.hashed(name) }
    }

    pub fn next_unnamed(&mut self) -> Local {
        self.next_number += 1;
        self.numbered(self.next_number - 1)
    }
}

impl super::Scratch {
    /// The value that the body read last calls `%name`, where `name` is as it was written.
    pub fn value_named(&mut self, name: &str) -> Option<Value> {
        let name = match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            Some(quoted) => Name::Text(crate::input::text::lexer::unescape(quoted.as_bytes())),
            None => name.parse().map_or(Name::Text(name.as_bytes().into()), Name::Number),
        };
        let local = self.names.named(&name);
        self.construct.value_of(local)
    }
}

impl Body<'_> {
    /// The number that starts at `start`, if a number of ordinary size does.
    #[inline(always)]
    fn number_at(&self, start: usize) -> Option<(u64, usize)> {
        let (number, end) = self.digits(start);
        (matches!(end - start, 1..=9) && !is_name_byte(self.byte(end))).then_some((number, end))
    }

    /// Reads the `%name` that is here.
    #[inline(always)]
    pub(super) fn local(&mut self) -> Result<Local> {
        let Some((number, end)) = self.number_at(self.at + 1) else { return self.hashed_local() };
        self.seek(end);
        Ok(self.names.numbered(number))
    }

    fn hashed_local(&mut self) -> Result<Local> {
        let name = self.parser.name()?;
        Ok(self.names.named(&name))
    }

    /// Reads the `%name` that is here, and is being defined.
    #[inline(always)]
    pub(super) fn new_local(&mut self) -> Result<Local> {
        self.at += 1;
        self.new_name()
    }

    #[inline(always)]
    fn new_name(&mut self) -> Result<Local> {
        let Some((number, end)) = self.number_at(self.at) else {
            let name = self.parser.bare_name()?;
            return Ok(self.names.named(&name));
        };
        let next = std::mem::replace(&mut self.names.next_number, number + 1);
        if number < next {
            return Err(
                self.error(format!("`%{number}` is out of order: the next unnamed value or block is `%{next}`"))
            );
        }
        self.seek(end);
        Ok(self.names.numbered(number))
    }

    pub(super) fn is_at_label(&self) -> bool {
        let end = match self.peek() {
            b'"' => self.lexer.clone().raw_string().map_or(0, |name| name.len() + 2),
            _ => self.peek_word().len(),
        };
        end > 0 && self.byte(self.at + end) == b':'
    }

    /// The label that opens a block, or the number that stands for it.
    pub(super) fn block_label(&mut self) -> Result<Local> {
        if !self.peek().is_ascii_digit() && !self.is_at_label() {
            return Ok(self.names.next_unnamed());
        }
        let name = self.new_name()?;
        self.expect(b':').map(|()| name)
    }

    #[inline(always)]
    pub(super) fn local_operand(&mut self, ty: Type) -> Result<Value> {
        let (position, local) = (self.position(), self.local()?);
        self.ir.local_value(local, ty, position)
    }
}
