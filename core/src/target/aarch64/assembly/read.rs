//! Splits an instruction's operands into items, once, before any form is tried.

use super::operand::{EXTENSIONS, SHIFTS};
use super::register::Named;
use super::specifiers::SpecifierId;
use crate::codegen::assemble::{Expression, Fault, Parsed, Statement, Token, Tokens};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;

/// The names that `.req` has given to registers.
pub type Aliases = FxHashMap<String, Named>;

/// More than any form has.
const MOST_ITEMS: usize = 16;

#[derive(Clone, Debug)]
pub enum Item<'a> {
    /// `[`, `]` or `!`.
    Mark(u8),
    /// With the place from which to read it again, since a label may have the same name.
    Register(Named, Tokens<'a>),
    /// Any other lone name, in lower case, and its place. It may be a keyword or a symbol.
    Name(Cow<'a, str>, Tokens<'a>),
    /// The first of this many consecutive registers.
    List(Named, u8),
    Index(i64),
    /// A shift or extension with its amount.
    Modifier(&'static str, i64),
    Constant(i64),
    Float(f64),
    /// A value that is not known yet, or that has a `:specifier:`.
    Symbolic(Expression, Option<SpecifierId>),
    /// `=value`.
    Pooled(Expression),
}

/// Each with its column.
pub type Items<'a> = SmallVec<[(Item<'a>, u32); 8]>;

impl From<Expression> for Item<'_> {
    fn from(value: Expression) -> Self {
        value.constant().map_or(Item::Symbolic(value, None), Item::Constant)
    }
}

pub fn lower_case(name: &str) -> Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) { name.to_ascii_lowercase().into() } else { name.into() }
}

/// `name` is in lower case.
pub fn register_named(name: &str, aliases: &Aliases) -> Option<Named> {
    Named::parse(name).or_else(|| match name.split_once('.') {
        Some((alias, lanes)) => aliases.get(alias)?.with_lanes(lanes),
        None => aliases.get(name).copied(),
    })
}

pub fn register(tokens: &mut Tokens, aliases: &Aliases) -> Parsed<Named> {
    let column = tokens.column();
    let name = tokens.name().ok().and_then(|name| register_named(&lower_case(name), aliases));
    name.ok_or_else(|| Fault::new(column, "expected a register"))
}

pub fn operands<'a>(statement: &mut Statement<'a, '_>, aliases: &Aliases) -> Parsed<Items<'a>> {
    let mut items = Items::new();
    let marks = |marks: &[u8], tokens: &mut Tokens, items: &mut Items| {
        for &mark in marks {
            let column = tokens.column();
            items.extend(tokens.eat(mark).then_some((Item::Mark(mark), column)));
        }
    };
    while !statement.tokens.at_end() {
        if !items.is_empty() {
            statement.tokens.expect(b',')?;
        }
        if items.len() > MOST_ITEMS {
            return Err(statement.tokens.fault("too many operands"));
        }
        marks(b"[", &mut statement.tokens, &mut items);
        let column = statement.tokens.column();
        items.push((item(statement, aliases)?, column));
        if statement.tokens.eat(b'[') {
            let column = statement.tokens.column();
            statement.tokens.eat(b'#');
            items.push((Item::Index(statement.constant()?), column));
            statement.tokens.expect(b']')?;
        }
        marks(b"]!", &mut statement.tokens, &mut items);
    }
    Ok(items)
}

fn item<'a>(statement: &mut Statement<'a, '_>, aliases: &Aliases) -> Parsed<Item<'a>> {
    let start = statement.tokens;
    if let Token::Name(name) = start.peek() {
        let (name, next) = (lower_case(name), start.peek_second());
        if matches!(next, Token::End | Token::Mark(b',' | b'[' | b']' | b'!')) {
            statement.tokens.advance();
            return Ok(register_named(&name, aliases).map_or(Item::Name(name, start), |it| Item::Register(it, start)));
        }
        if let Some(modifier) = SHIFTS.iter().chain(&EXTENSIONS).chain(&["msl"]).find(|&&it| it == name)
            && !matches!(next, Token::Mark(b'+' | b'-'))
        {
            statement.tokens.advance();
            statement.tokens.eat(b'#');
            return Ok(Item::Modifier(modifier, statement.constant()?));
        }
    }
    if statement.tokens.eat(b'{') {
        return list(&mut statement.tokens, aliases);
    }
    if statement.tokens.eat(b'=') {
        return Ok(Item::Pooled(statement.expression()?));
    }
    statement.tokens.eat(b'#');
    if statement.tokens.eat(b':') {
        let (column, name) = (statement.tokens.column(), statement.tokens.name()?);
        let unknown = || Fault::new(column, format!("unknown relocation specifier `:{name}:`"));
        let specifier = SpecifierId::named(&lower_case(name)).ok_or_else(unknown)?;
        statement.tokens.expect(b':')?;
        return Ok(Item::Symbolic(statement.expression()?, Some(specifier)));
    }
    let tokens = &mut statement.tokens;
    let digits = if tokens.is_at(b'-') || tokens.is_at(b'+') { tokens.peek_second() } else { tokens.peek() };
    if matches!(digits, Token::Numeral(word) if word.contains(['.', 'e', 'E']) && !word.starts_with("0x")) {
        return Ok(Item::Float(tokens.float_text()?.parse().unwrap_or(f64::NAN)));
    }
    Ok(statement.expression()?.into())
}

/// `v0.4s, v1.4s}` or `v0.4s-v3.4s}`. The numbers wrap round.
fn list<'a>(tokens: &mut Tokens, aliases: &Aliases) -> Parsed<Item<'a>> {
    let (first, mut count) = (register(tokens, aliases)?, 1);
    while !tokens.eat(b'}') {
        let is_range = tokens.eat(b'-');
        if !is_range {
            tokens.expect(b',')?;
        }
        let (column, next) = (tokens.column(), register(tokens, aliases)?);
        let distance = next.number.wrapping_sub(first.number) % 32;
        if (next.bank, next.lanes) != (first.bank, first.lanes) || distance < count || distance > count && !is_range {
            return Err(Fault::new(column, "the registers of a list must be consecutive, and of one shape"));
        }
        count = distance + 1;
    }
    Ok(Item::List(first, count))
}
