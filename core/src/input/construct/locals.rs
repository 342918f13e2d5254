//! What the names of a function's values and blocks stand for.

use super::{Constructor, Label};
use crate::error::{Error, Position, Result};
use crate::ir::{Block, Instruction, Opcode, Type, Value};

crate::id! {
    /// The name of a value or a block. It indexes a vector, so a reader keeps it in proportion to the input.
    pub struct Local = "local";
}

const UNKNOWN: u32 = u32::MAX;
const IS_BLOCK: u32 = 1 << 31;

#[derive(Default)]
pub struct Locals {
    /// A value, a block marked `IS_BLOCK`, or `UNKNOWN`.
    meanings: Vec<u32>,

    /// The stand-ins for values that were used before their definitions, each positioned at the first use.
    pub stand_ins: Vec<Value>,
}

impl Locals {
    pub fn clear(&mut self) {
        self.meanings.clear();
        self.stand_ins.clear();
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
    /// What the name stood for in the function that was constructed last.
    pub fn value_of(&self, local: Local) -> Option<Value> {
        self.locals.value(local)
    }
}

impl Constructor<'_> {
    /// The value, or its stand-in, if the name has been defined or used.
    #[inline(always)]
    pub fn known_value(&self, local: Local) -> Option<Value> {
        self.scratch.locals.value(local)
    }

    /// A use of a value, which may be defined later.
    #[inline(always)]
    pub fn local_value(&mut self, local: Local, ty: Type, position: Position) -> Result<Value> {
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
        let wanted = self.module.types.name(wanted);
        let problem = match self.scratch.locals.value(local) {
            Some(value) => format!("has type {}, but is used as {wanted}", self.module.types.name(self.type_of(value))),
            None if self.scratch.locals.block(local).is_some() => format!("is a block, but is used as {wanted}"),
            None => "is not defined".into(),
        };
        self.name_error(position, &problem)
    }

    #[inline(always)]
    pub fn define(&mut self, local: Local, mut value: Value, position: Position) -> Result<()> {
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
            return Err(self.name_error(position, "is defined twice"));
        }
        let (used, defined) = (*self.value(stand_in), self.type_of(value));
        if used.ty != defined {
            let problem = format!(
                "has type {}, but is used as {}",
                self.module.types.name(defined),
                self.module.types.name(used.ty)
            );
            return Err(self
                .name_error(self.position_of(stand_in), &problem)
                .with_note(position, "it is defined here"));
        }
        self.cursor.function[stand_in] = self.cursor.function[stand_in].with_operand(value);
        Ok(())
    }

    pub(super) fn define_block(&mut self, Label { local, position }: Label) -> Result<()> {
        match self.scratch.locals.exchange(local, self.block.0 | IS_BLOCK) {
            UNKNOWN => Ok(()),
            earlier if self.is_stand_in(Value(earlier)) => {
                Err(self.name_error(self.position_of(Value(earlier)), "is a block, but is used as a value"))
            }
            _ => Err(self.name_error(position, "is defined twice")),
        }
    }
}
