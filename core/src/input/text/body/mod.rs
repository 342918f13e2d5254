//! Reads one function's body straight into the IR, in one pass over its text.
//!
//! Labels and the operands of phis may be named before they are defined, so edges and their arguments are only
//! noted on the way, and completed by `link` at the end.

mod address;
mod call;
mod control;
mod debug;
mod instruction;
mod intrinsic;
mod link;
mod locals;
mod memory;
mod operand;

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use self::link::Links;
use self::locals::{Local, Locals};
use super::Source;
use super::metadata::Operand;
use super::parser::Parser;
use crate::error::{Error, Position, Result};
use crate::id::Span;
use crate::ir::{AliasTag, LoadedRange, MetadataId};
use crate::ir::{
    Block, Cursor, Function, FunctionHeader, FunctionId, Instruction, Module, Opcode, Reachability, SymbolId, Type,
    Value,
};

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    locals: Locals,
    links: Links,
    reachability: Reachability,
    /// The operands of the calls and constants that are open.
    stack: Vec<Value>,
    /// The `branch_weights` of the terminator just read.
    weights: Vec<u32>,
    /// The instructions that compute the constant operands of phis.
    hoisted: Vec<Value>,
    /// The selector of each type that the function catches.
    selectors: FxHashMap<Option<SymbolId>, u32>,
    later_values: Vec<debug::LaterValue>,
    /// Kept from function to function.
    alias_tags: FxHashMap<MetadataId, AliasTag>,
}

struct Body<'a> {
    parser: Parser<'a>,
    cursor: Cursor<'a>,
    module: &'a Module,
    header: &'a FunctionHeader,
    scratch: &'a mut Scratch,
    /// The block as the text has it, or none after a terminator. The cursor moves on to the blocks of an `invoke`.
    block: Block,
    /// Whether only phis have come in this block.
    is_at_head: bool,
    /// Whether a lifetime marker names something other than a slot, which makes the others unsafe to obey.
    has_stray_lifetime: bool,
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
    /// Clears `function` and fills it with the body of `id`. Blocks are numbered in the order of the text, and those
    /// that the entry cannot reach are emptied. The result is yet to be validated.
    pub fn read_body(
        &self,
        module: &Module,
        id: FunctionId,
        function: &mut Function,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let text = self.bodies[id];
        function.clear(id);
        scratch.locals.clear(text.braces.len());
        scratch.links.clear();
        scratch.stack.clear();
        scratch.hoisted.clear();
        scratch.selectors.clear();
        scratch.later_values.clear();
        let mut body = Body {
            parser: Parser::new(self, &module.types, text.parameters),
            cursor: Cursor::new(function),
            module,
            header: &module.functions[id],
            scratch,
            block: Block::NONE,
            is_at_head: false,
            has_stray_lifetime: false,
        };
        body.read(text.braces).map_err(|error| body.cursor.function.origins.locate(error.or_at(body.cursor.origin)))?;
        scratch.reachability.empty_unreachable_blocks(function);
        crate::codegen::debug::settle(function);
        Ok(())
    }
}

impl Body<'_> {
    fn read(&mut self, braces: Span) -> Result<()> {
        self.cursor.origin = self.cursor.function.origins.add(self.module.symbols[self.header.symbol].position);
        let parameters = self.parameters()?;
        let opening = self.cursor.function.origins.add(braces.start);
        self.seek(braces.start as usize + 1);
        self.read_block()?;
        self.cursor.function.blocks[Block::ENTRY].parameters = parameters;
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
        self.link_debug_operands()?;
        self.link(opening)
    }

    fn parameters(&mut self) -> Result<Span> {
        self.expect(b'(')?;
        for parameter in &self.header.signature.parameters {
            self.parameter()?;
            let value = self.create(Instruction::new(Opcode::Parameter, parameter.ty, &[]));
            self.cursor.function.lists.push(value);
            let position = self.position();
            let name = if self.peek() == b'%' { self.new_local()? } else { self.scratch.locals.next_unnamed() };
            self.define(name, value, position)?;
            self.eat(b',');
        }
        Ok(Span::new(0, self.cursor.function.lists.len()))
    }

    fn read_block(&mut self) -> Result<()> {
        let position = self.position();
        let name = self.block_label()?;
        self.block = self.open_block();
        self.define_block(name, position)?;
        self.is_at_head = true;
        while self.block != Block::NONE {
            self.statement()?;
        }
        Ok(())
    }

    fn open_block(&mut self) -> Block {
        let block = self.cursor.function.new_block();
        self.scratch.links.add_block();
        self.cursor.restart(block);
        block
    }

    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        let position = self.position();
        self.cursor.origin = self.cursor.function.origins.add(position);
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
        match name {
            Some(_) if value == Value::NONE => {
                return Err(Error::at(position, "this instruction gives no value to name"));
            }
            Some(name) => self.define(name, value, position)?,
            None if value == Value::NONE => {}
            None => {
                let name = self.scratch.locals.next_unnamed();
                self.define(name, value, position)?;
            }
        }
        if self.peek() == b',' { self.attachments(value) } else { Ok(()) }
    }

    fn attachments(&mut self, value: Value) -> Result<()> {
        while self.peek() == b',' {
            if self.skip_to_sigil(b", !tbaa !") {
                if let Some(tag) = self.node()?.filter(|_| self.module.keeps_facts) {
                    self.tag_access(tag);
                }
            } else if self.skip_to_sigil(b", !dbg !") || self.eat(b',') && self.eat_word("!dbg") {
                if let Some(location) = self.node()? {
                    self.cursor.function.origins.sources[self.cursor.origin].location = location;
                }
            } else if self.eat_word("!DIAssignID") {
                self.link_store()?;
            } else if self.module.keeps_facts && (self.is_at_word("!range") || self.is_at_word("!nonnull")) {
                self.bound_load(value)?;
            } else if self.attachment_kind()? == b"prof" && self.block == Block::NONE {
                let (weights, mut is_weights) = (&mut self.scratch.weights, false);
                weights.clear();
                self.parser.visit_node(|operand| match operand {
                    Operand::String(b"branch_weights") => is_weights = true,
                    Operand::Integer(weight) if is_weights => weights.push(weight as u32),
                    _ => {}
                })?;
                self.apply_weights();
            } else {
                self.node()?;
            }
        }
        Ok(())
    }

    /// Gives the load or store just read its `!tbaa`.
    fn tag_access(&mut self, node: MetadataId) {
        let source = self.parser.source;
        let tag = *self.scratch.alias_tags.entry(node).or_insert_with(|| source.alias_tag(node).unwrap_or_default());
        let (function, origin) = (&mut *self.cursor.function, self.cursor.origin);
        let is_access =
            |it: &&mut Instruction| matches!(it.opcode, Opcode::Load | Opcode::Store) && it.origin == origin;
        if let Some(access) = function.values.last_mut().filter(is_access) {
            *access = access.with_alias_tag(tag);
        }
    }

    /// Reads `!range` or `!nonnull`.
    fn bound_load(&mut self, value: Value) -> Result<()> {
        let is_range = self.attachment_kind()? == b"range";
        let mut bounds: smallvec::SmallVec<[Operand; 2]> = smallvec::SmallVec::new();
        self.parser.visit_node(|operand| bounds.push(operand))?;
        let is_own_load = |load: &Instruction| load.opcode == Opcode::Load && load.origin == self.cursor.origin;
        if let Some(load) = value.get().map(|value| *self.value(value)).filter(is_own_load) {
            self.cursor.function[value] = load.with_loaded_range(match bounds[..] {
                _ if !load.ty.is_integer_like() || load.ty.bits() > 64 => LoadedRange::ANY,
                _ if !is_range => LoadedRange::NON_ZERO,
                [Operand::Integer(low), Operand::Integer(high)] => LoadedRange::between(low, high),
                _ => LoadedRange::ANY,
            });
        }
        Ok(())
    }

    fn position_of(&self, value: Value) -> Position {
        self.cursor.function.origins.position(self.value(value).origin)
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

    /// Makes a value that lies in no block.
    #[inline(always)]
    fn create(&mut self, instruction: Instruction) -> Value {
        self.cursor.function.create(instruction.at(self.cursor.origin))
    }

    #[inline(always)]
    fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.cursor.add(Instruction::new(opcode, ty, operands))
    }

    /// Adds an instruction and returns its value, or none if it is void.
    #[inline(always)]
    fn emit_result(&mut self, instruction: Instruction) -> Value {
        let value = self.cursor.add(instruction);
        if instruction.ty == Type::VOID { Value::NONE } else { value }
    }

    #[inline(always)]
    fn value(&self, value: Value) -> &Instruction {
        &self.cursor.function[value]
    }

    #[inline(always)]
    fn type_of(&self, value: Value) -> Type {
        self.value(value).ty
    }

    #[cold]
    fn invalid(&self, message: impl Into<String>) -> Error {
        Error::at(self.cursor.origin, message)
    }
}
