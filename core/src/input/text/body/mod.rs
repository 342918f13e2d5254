//! Reads one function's body in one pass over its text, and hands each instruction to the constructor.

mod call;
mod control;
mod debug;
mod instruction;
mod intrinsic;
mod locals;
mod memory;
mod operand;
mod statepoint;

use std::ops::{Deref, DerefMut};

use self::locals::LocalNames;
use super::lexer::Lexer;
use super::parser::Parser;
use super::{BodyText, Source};
use crate::error::{Error, Position, Result};
use crate::input::construct::{self, Attachment, Constructor, Label, Local};
use crate::ir::{Block, Function, FunctionId, Module, Value};

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    names: LocalNames,
    construct: construct::Scratch,
}

struct Body<'a> {
    parser: Parser<'a>,
    ir: Constructor<'a>,
    names: &'a mut LocalNames,
}

impl<'a> Deref for Body<'a> {
    type Target = Parser<'a>;

    #[inline(always)]
    fn deref(&self) -> &Parser<'a> {
        &self.parser
    }
}

impl DerefMut for Body<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.parser
    }
}

impl Source<'_> {
    /// Clears `function` and fills it with the body of `id`, which is yet to be validated.
    pub fn read_body(
        &self,
        module: &Module,
        id: FunctionId,
        function: &mut Function,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let text = self.bodies[id];
        scratch.names.clear(text.braces.len());
        let name_at = |position: Position| format!("`{}`", Lexer::new(self.text, position).token_at(position));
        let mut body = Body {
            parser: Parser::new(self, &module.types, text.parameters),
            ir: Constructor::new(module, &self.context, id, function, &mut scratch.construct, &name_at),
            names: &mut scratch.names,
        };
        body.read(id, text).map_err(|error| body.ir.locate(error))
    }
}

impl Body<'_> {
    fn read(&mut self, id: FunctionId, BodyText { braces, subprogram, .. }: BodyText) -> Result<()> {
        self.ir.begin(braces.start);
        self.ir.cursor.function.debug.subprogram = subprogram;
        self.name_parameters()?;
        self.seek(braces.start as usize + 1);
        self.read_block()?;
        while self.position() < braces.end {
            if self.eat_word("uselistorder") {
                while self.peek() != b'{' {
                    self.skip_token()?;
                }
                self.skip_group()?;
            } else {
                self.read_block()?;
            }
        }
        for &(label, position) in self.source.labels.of(id) {
            let local = self.names.named(&Lexer::new(self.text, position).name()?);
            self.ir.place_label(label, Label { local, position })?;
        }
        self.ir.finish()
    }

    fn name_parameters(&mut self) -> Result<()> {
        self.expect(b'(')?;
        for index in 0..self.ir.header.signature.parameters.len() {
            self.parameter()?;
            let position = self.position();
            let name = if self.peek() == b'%' { self.new_local()? } else { self.names.next_unnamed() };
            self.ir.define(name, self.ir.parameter(index), position)?;
            self.eat(b',');
        }
        Ok(())
    }

    fn read_block(&mut self) -> Result<()> {
        let (position, local) = (self.position(), self.block_label()?);
        self.ir.start_block(Label { local, position })?;
        while self.ir.block != Block::NONE {
            self.statement()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        let position = self.position();
        self.ir.start_instruction(position);
        let mut name: Option<Local> = None;
        match self.peek() {
            b'%' => {
                name = Some(self.new_local()?);
                self.expect(b'=')?;
            }
            b'#' => return self.debug_record(),
            _ => {}
        }
        let value = self.instruction()?;
        if self.peek() == b',' {
            self.attachments()?;
        }
        match name {
            Some(_) if value == Value::NONE => Err(Error::at(position, "this instruction gives no value to name")),
            Some(name) => self.ir.define(name, value, position),
            None if value == Value::NONE => Ok(()),
            None => self.ir.define(self.names.next_unnamed(), value, position),
        }
    }

    fn attachments(&mut self) -> Result<()> {
        let site = self.ir.site();
        while self.peek() == b',' {
            let kind = if self.skip_to_sigil(b", !tbaa !") {
                Attachment::AliasTag
            } else if self.skip_to_sigil(b", !dbg !") {
                Attachment::Debug
            } else {
                self.advance(1);
                self.attachment_kind()?
            };
            let node = self.node()?;
            self.ir.attach(site, kind, node, self.parser.source)?;
        }
        Ok(())
    }

    /// Takes a comma, unless it only begins the metadata attachments.
    #[inline(always)]
    fn has_more_operands(&mut self) -> bool {
        let before = self.at;
        let has_more = self.eat(b',') && self.peek() != b'!';
        if !has_more {
            self.at = before;
        }
        has_more
    }
}
