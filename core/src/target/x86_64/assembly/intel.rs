//! Operands in Intel's syntax, as GNU as and LLVM take it.

use iced_x86::Register as Named;

use super::registers;
use super::request::{Argument, Memory};
use crate::codegen::assemble::{Expression, Fault, Operator, Parsed, Statement, Term, Token, Tokens};

const SIZES: &[(&str, usize)] = &[
    ("byte", 1),
    ("word", 2),
    ("dword", 4),
    ("fword", 6),
    ("qword", 8),
    ("mmword", 8),
    ("tbyte", 10),
    ("xword", 10),
    ("oword", 16),
    ("xmmword", 16),
    ("ymmword", 32),
    ("zmmword", 64),
    ("opaque", 0),
    ("near", 0),
    ("far", 0),
];

const WORD_OPERATORS: &[(&str, Operator)] = &[
    ("shl", Operator::ShiftLeft),
    ("shr", Operator::ShiftRight),
    ("mod", Operator::Remainder),
    ("and", Operator::And),
    ("or", Operator::Or),
    ("xor", Operator::Xor),
];

pub fn argument(statement: &mut Statement) -> Parsed<Argument> {
    let mut memory = Memory::at(Named::None);
    let tokens = &mut statement.tokens;
    let has_size = read_size(tokens, &mut memory);
    if let Some(register) = register(tokens) {
        if !(register.is_segment_register() && tokens.eat(b':')) {
            return Ok(Argument::Register(register));
        }
        memory.segment = register;
    }
    let is_offset = eat_keyword(tokens, "offset");
    if is_offset && tokens.peek_second() == Token::Mark(b':') && tokens.eat_word("flat") {
        tokens.advance();
    }
    eat_keyword(tokens, "short");
    let has_brackets = read_sum(statement, &mut memory)?;
    if !has_brackets && memory.segment == Named::None {
        // A lone symbol is what lies there. A difference of symbols is a number.
        let is_address = matches!(memory.displacement.term, Term::Symbol(..)) && !is_offset;
        if !is_address {
            return Ok(Argument::Immediate(memory.displacement));
        }
        memory.is_bare = !has_size || memory.size == 0 && !memory.is_far;
    }
    Ok(Argument::Memory(memory))
}

/// Takes a word that would be a symbol's name if nothing followed it.
fn eat_keyword(tokens: &mut Tokens, word: &str) -> bool {
    !matches!(tokens.peek_second(), Token::End | Token::Mark(b',' | b'+' | b'-')) && tokens.eat_word(word)
}

/// `dword ptr` or `dword bcst`.
fn read_size(tokens: &mut Tokens, memory: &mut Memory) -> bool {
    let mut ahead = *tokens;
    let Some(&(word, size)) = SIZES.iter().find(|it| ahead.eat_word(it.0)) else { return false };
    memory.is_broadcast = ahead.eat_word("bcst");
    if !(memory.is_broadcast || ahead.eat_word("ptr") || ahead.is_at(b'[')) {
        return false;
    }
    (*tokens, memory.size, memory.is_far) = (ahead, size, word == "far");
    true
}

fn register(tokens: &mut Tokens) -> Option<Named> {
    let mut ahead = *tokens;
    ahead.eat(b'%');
    registers::read(&mut ahead).inspect(|_| *tokens = ahead)
}

/// Reads terms into `memory`, and says whether there were brackets, which add as `+` does.
fn read_sum(statement: &mut Statement, memory: &mut Memory) -> Parsed<bool> {
    let (mut depth, mut has_brackets, mut operator) = (0u32, false, Operator::Add);
    loop {
        while statement.tokens.eat(b'[') {
            (depth, has_brackets) = (depth + 1, true);
        }
        let column = statement.tokens.column();
        match read_product(statement)? {
            (None, value) => {
                let value = value.unwrap_or(0.into());
                memory.displacement = statement.names.combine(operator, memory.displacement, value, column)?;
            }
            (Some(segment), _) if segment.is_segment_register() && statement.tokens.eat(b':') => {
                memory.segment = segment;
                continue;
            }
            (Some(register), scale) if operator == Operator::Add && has_brackets => {
                add_register(memory, register, scale.map(|it| it.constant().unwrap_or(0)), column)?;
            }
            _ => return Err(Fault::new(column, "a register can only be added, within brackets")),
        }
        while depth > 0 && statement.tokens.eat(b']') {
            depth -= 1;
        }
        operator = match () {
            () if statement.tokens.eat(b'+') || statement.tokens.is_at(b'[') => Operator::Add,
            () if statement.tokens.eat(b'-') => Operator::Subtract,
            () if depth == 0 => return Ok(has_brackets),
            () => return Err(statement.tokens.fault("expected `]`")),
        };
    }
}

/// A value, or a register and its scale.
fn read_product(statement: &mut Statement) -> Parsed<(Option<Named>, Option<Expression>)> {
    let (mut found, mut product, mut operator) = (None, None, Operator::Multiply);
    loop {
        let column = statement.tokens.column();
        if let Some(register) = register(&mut statement.tokens) {
            if operator != Operator::Multiply || found.replace(register).is_some() {
                return Err(Fault::new(column, "a register can only be multiplied by a number"));
            }
        } else {
            eat_keyword(&mut statement.tokens, "offset");
            let is_inverted = eat_keyword(&mut statement.tokens, "not");
            let mut factor = statement.factor()?;
            if is_inverted {
                factor = statement.names.combine(Operator::Xor, factor, (-1).into(), column)?;
            }
            product = Some(match product {
                Some(left) => statement.names.combine(operator, left, factor, column)?,
                None if operator == Operator::Multiply => factor,
                None => return Err(Fault::new(column, "a register can only be multiplied by a number")),
            });
        }
        let word = WORD_OPERATORS.iter().find(|it| statement.tokens.eat_word(it.0)).map(|it| it.1);
        match word.or_else(|| statement.eat_tight_operator()) {
            Some(next) => operator = next,
            None => return Ok((found, product)),
        }
    }
}

fn add_register(memory: &mut Memory, register: Named, stated: Option<i64>, column: u32) -> Parsed<()> {
    let (scale, is_stack_pointer) = (stated.unwrap_or(1), register.full_register() == Named::RSP);
    if (stated.is_none() || scale == 1 && is_stack_pointer)
        && memory.base == Named::None
        && !register.is_vector_register()
    {
        memory.base = register;
    } else if memory.index != Named::None {
        return Err(Fault::new(column, "an address has at most a base and an index"));
    } else if scale == 1 && is_stack_pointer {
        // It cannot be an index.
        memory.index = std::mem::replace(&mut memory.base, register);
    } else {
        memory.index = register;
        memory.set_scale(scale, column)?;
    }
    Ok(())
}
