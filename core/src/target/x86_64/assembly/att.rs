//! Operands in AT&T syntax.

use iced_x86::Register as Named;

use super::registers;
use super::request::{Argument, Memory};
use crate::codegen::assemble::{Parsed, Statement, Token, Tokens};

pub fn argument(statement: &mut Statement) -> Parsed<Argument> {
    if statement.tokens.eat(b'$') {
        return statement.expression().map(Argument::Immediate);
    }
    let is_indirect = statement.tokens.eat(b'*');
    let mut memory = Memory::at(Named::None);
    if statement.tokens.is_at(b'%') {
        let register = register(&mut statement.tokens)?;
        if !(register.is_segment_register() && statement.tokens.eat(b':')) {
            return Ok(Argument::Register(register));
        }
        memory.segment = register;
    }
    if !(statement.tokens.is_at(b'(') && matches!(statement.tokens.peek_second(), Token::Mark(b'%' | b','))) {
        memory.displacement = statement.expression()?;
    }
    if statement.tokens.eat(b'(') {
        read_registers(statement, &mut memory)?;
    } else {
        memory.is_bare = !is_indirect && memory.segment == Named::None;
    }
    Ok(Argument::Memory(memory))
}

/// `base, index, scale)`, any of which may be left out.
fn read_registers(statement: &mut Statement, memory: &mut Memory) -> Parsed<()> {
    if !statement.tokens.is_at(b',') {
        memory.base = register(&mut statement.tokens)?;
    }
    if statement.tokens.eat(b',') {
        let has_index = statement.tokens.is_at(b'%');
        if has_index {
            memory.index = register(&mut statement.tokens)?;
        }
        if (statement.tokens.eat(b',') || !has_index) && !statement.tokens.is_at(b')') {
            let column = statement.tokens.column();
            memory.set_scale(statement.constant()?, column)?;
        }
        if !has_index {
            memory.scale = 1;
        }
    }
    statement.tokens.expect(b')')
}

fn register(tokens: &mut Tokens) -> Parsed<Named> {
    let start = *tokens;
    tokens.expect(b'%')?;
    registers::read(tokens).ok_or_else(|| start.fault("there is no such register"))
}
