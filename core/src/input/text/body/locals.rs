//! The names of a function's values and blocks. A numbered name indexes a vector; others are hashed once per mention.

use super::Body;
use crate::error::{Error, Position, Result};
use crate::input::text::lexer::{Lexer, is_name_byte};
use crate::input::text::names::{Name, NameTable};
use crate::ir::{Block, Instruction, Opcode, Type, Value};

crate::id! {
    /// Twice a name's number, or one more than twice its index in the table.
    pub struct Local = "local";
}

const UNKNOWN: u32 = u32::MAX;
const IS_BLOCK: u32 = 1 << 31;

#[derive(Default)]
pub struct Locals {
    /// A value, a block marked `IS_BLOCK`, or `UNKNOWN`.
    meanings: Vec<u32>,
    table: NameTable,
    /// Numbers from here up are hashed, so that the vector stays in proportion to the text.
    dense_limit: u64,
    next_number: u64,
    /// The stand-ins for values that were used before their definitions, each positioned at the first use.
    pub stand_ins: Vec<Value>,
}

impl Locals {
    pub fn clear(&mut self, body_size: usize) {
        self.meanings.clear();
        self.table.clear();
        self.stand_ins.clear();
        (self.dense_limit, self.next_number) = (body_size as u64, 0);
    }

    #[inline(always)]
    fn numbered(&mut self, number: u64) -> Local {
        if number < self.dense_limit { Local(2 * number as u32) } else { self.hashed(&Name::Number(number as u32)) }
    }

    fn hashed(&mut self, name: &Name) -> Local {
        Local::new(2 * self.table.intern(name).0 + 1)
    }

    fn named(&mut self, name: &Name) -> Local {
        if let Name::Number(number) = *name { self.numbered(number.into()) } else { self.hashed(name) }
    }

    pub fn next_unnamed(&mut self) -> Local {
        self.next_number += 1;
        self.numbered(self.next_number - 1)
    }

    #[inline(always)]
    fn meaning(&self, local: Local) -> u32 {
        self.meanings.get(local.index()).copied().unwrap_or(UNKNOWN)
    }

    #[inline(always)]
    fn exchange(&mut self, local: Local, meaning: u32) -> u32 {
        if local.index() >= self.meanings.len() {
            self.meanings.resize(local.index() + 128, UNKNOWN);
        }
        std::mem::replace(&mut self.meanings[local.index()], meaning)
    }

    pub fn value(&self, local: Local) -> Option<Value> {
        Some(Value(self.meaning(local))).filter(|value| value.0 < IS_BLOCK)
    }

    #[inline]
    pub fn block(&self, local: Local) -> Option<Block> {
        let meaning = self.meaning(local);
        (IS_BLOCK..UNKNOWN).contains(&meaning).then(|| Block(meaning - IS_BLOCK))
    }
}

impl super::Scratch {
    /// The value that the body read last calls `%name`.
    pub fn value_named(&mut self, name: &str) -> Option<Value> {
        let local = self.locals.named(&name.parse().map_or(Name::Text(name.as_bytes().into()), Name::Number));
        self.locals.value(local)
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
        Ok(self.scratch.locals.numbered(number))
    }

    fn hashed_local(&mut self) -> Result<Local> {
        let name = self.parser.name()?;
        Ok(self.scratch.locals.named(&name))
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
            return Ok(self.scratch.locals.named(&name));
        };
        let next = std::mem::replace(&mut self.scratch.locals.next_number, number + 1);
        if number < next {
            return Err(
                self.error(format!("`%{number}` is out of order: the next unnamed value or block is `%{next}`"))
            );
        }
        self.seek(end);
        Ok(self.scratch.locals.numbered(number))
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
            return Ok(self.scratch.locals.next_unnamed());
        }
        let name = self.new_name()?;
        self.expect(b':').map(|()| name)
    }

    pub(super) fn local_at(&mut self, position: Position) -> Result<Local> {
        let name = Lexer::new(self.text, position).name()?;
        Ok(self.scratch.locals.named(&name))
    }

    #[inline(always)]
    pub(super) fn local_operand(&mut self, ty: Type) -> Result<Value> {
        let (position, local) = (self.position(), self.local()?);
        let meaning = self.scratch.locals.meaning(local);
        match self.cursor.function.values.get(meaning as usize) {
            Some(instruction) if instruction.ty == ty => Ok(Value(meaning)),
            _ => self.stand_in(local, ty, position),
        }
    }

    fn stand_in(&mut self, local: Local, ty: Type, position: Position) -> Result<Value> {
        if self.scratch.locals.meaning(local) != UNKNOWN {
            return Err(self.not_a_value(local, ty, position));
        }
        let origin = self.cursor.function.origins.add(position);
        let value = self.cursor.function.create(Instruction::new(Opcode::Alias, ty, &[Value::NONE]).at(origin));
        self.scratch.locals.exchange(local, value.0);
        self.scratch.locals.stand_ins.push(value);
        Ok(value)
    }

    #[cold]
    pub(super) fn not_a_value(&self, local: Local, wanted: Type, position: Position) -> Error {
        let wanted = self.types.name(wanted);
        let problem = match self.scratch.locals.value(local) {
            Some(value) => format!("has type {}, but is used as {wanted}", self.types.name(self.type_of(value))),
            None if self.scratch.locals.block(local).is_some() => format!("is a block, but is used as {wanted}"),
            None => "is not defined".into(),
        };
        self.token_error(position, &problem)
    }

    #[inline(always)]
    pub(super) fn define(&mut self, local: Local, mut value: Value, position: Position) -> Result<()> {
        // An instruction that needed no code gave its operand back. A name for a stand-in could close a cycle.
        if self.value(value).opcode == Opcode::Alias {
            value = self.cursor.unary(Opcode::Copy, value);
        }
        match self.scratch.locals.exchange(local, value.0) {
            UNKNOWN => Ok(()),
            earlier => self.fill_stand_in(Value(earlier), value, position),
        }
    }

    fn is_stand_in(&self, value: Value) -> bool {
        self.cursor.function.values.get(value.index()).is_some_and(|instruction| instruction.opcode == Opcode::Alias)
    }

    fn fill_stand_in(&mut self, stand_in: Value, value: Value, position: Position) -> Result<()> {
        if !self.is_stand_in(stand_in) {
            return Err(self.token_error(position, "is defined twice"));
        }
        let (used, defined) = (*self.value(stand_in), self.type_of(value));
        if used.ty != defined {
            let problem = format!("has type {}, but is used as {}", self.types.name(defined), self.types.name(used.ty));
            return Err(self
                .token_error(self.position_of(stand_in), &problem)
                .with_note(position, "it is defined here"));
        }
        self.cursor.function[stand_in].fields[0] = value;
        Ok(())
    }

    pub(super) fn define_block(&mut self, local: Local, position: Position) -> Result<()> {
        match self.scratch.locals.exchange(local, self.block.0 | IS_BLOCK) {
            UNKNOWN => Ok(()),
            earlier if self.is_stand_in(Value(earlier)) => {
                Err(self.token_error(self.position_of(Value(earlier)), "is a block, but is used as a value"))
            }
            _ => Err(self.token_error(position, "is defined twice")),
        }
    }
}
