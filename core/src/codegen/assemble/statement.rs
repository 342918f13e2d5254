//! One statement as a target's syntax sees it: tokens, and expressions read from them.

use super::expression::{Expression, MAX_DEPTH, Meaning, Names, Operator, Specifier, Term};
use super::fault::{Fault, Parsed};
use super::tokens::{Token, Tokens};

pub struct Statement<'a, 'n> {
    pub tokens: Tokens<'a>,
    pub names: &'n mut Names,
}

/// GNU as's operators with their precedence, longer spellings first. Unlike C's, `|` binds tighter than `+`.
const OPERATORS: &[(&[u8], Operator, u8)] = &[
    (b"<<", Operator::ShiftLeft, PRODUCT),
    (b">>", Operator::ShiftRight, PRODUCT),
    (b"==", Operator::Equal, 3),
    (b"!=", Operator::NotEqual, 3),
    (b"<>", Operator::NotEqual, 3),
    (b"<=", Operator::LessOrEqual, 3),
    (b">=", Operator::GreaterOrEqual, 3),
    (b"&&", Operator::Both, 2),
    (b"||", Operator::Either, 1),
    (b"+", Operator::Add, SUM),
    (b"-", Operator::Subtract, SUM),
    (b"*", Operator::Multiply, PRODUCT),
    (b"/", Operator::Divide, PRODUCT),
    (b"%", Operator::Remainder, PRODUCT),
    (b"|", Operator::Or, 5),
    (b"&", Operator::And, 5),
    (b"^", Operator::Xor, 5),
    (b"!", Operator::OrNot, 5),
    (b"<", Operator::Less, 3),
    (b">", Operator::Greater, 3),
];
const SUM: u8 = 4;
const PRODUCT: u8 = 6;

pub const SPECIFIERS: &[(&str, Specifier)] = &[
    ("plt", Specifier::Plt),
    ("pltoff", Specifier::PltOff),
    ("got", Specifier::Got),
    ("gotoff", Specifier::GotOff),
    ("gotpcrel", Specifier::GotPcRel),
    ("gotpcrel_norelax", Specifier::GotPcRelNoRelax),
    ("gottpoff", Specifier::GotTpOff),
    ("tpoff", Specifier::TpOff),
    ("dtpoff", Specifier::DtpOff),
    ("tlsgd", Specifier::TlsGd),
    ("tlsld", Specifier::TlsLd),
    ("tlsdesc", Specifier::TlsDesc),
    ("tlscall", Specifier::TlsCall),
    ("size", Specifier::Size),
    ("secrel32", Specifier::SecRel),
    ("imgrel", Specifier::ImageRel),
];

impl Statement<'_, '_> {
    /// Reads as much as is an expression.
    pub fn expression(&mut self) -> Parsed<Expression> {
        self.binary(0, 0)
    }

    /// An expression whose value is known here.
    pub fn constant(&mut self) -> Parsed<i64> {
        let column = self.tokens.column();
        self.expression()?.constant().ok_or_else(|| Fault::new(column, "expected a constant that is known here"))
    }

    /// An expression with no binary operator outside parentheses.
    pub fn factor(&mut self) -> Parsed<Expression> {
        self.unary(0)
    }

    /// Takes an operator that binds tighter than `+`, for a syntax that reads sums itself.
    pub fn eat_tight_operator(&mut self) -> Option<Operator> {
        self.eat_operator(SUM).map(|(operator, _)| operator)
    }

    fn eat_operator(&mut self, above: u8) -> Option<(Operator, u8)> {
        if !matches!(self.tokens.peek(), Token::Mark(mark) if mark != b',') {
            return None;
        }
        let rest = self.tokens.rest();
        let &(text, operator, precedence) = OPERATORS.iter().find(|entry| rest.starts_with(entry.0))?;
        // A `!` with nothing after it marks writeback.
        if precedence <= above || rest.trim_ascii_end() == b"!" {
            return None;
        }
        self.tokens.skip_bytes(text.len());
        Some((operator, precedence))
    }

    fn binary(&mut self, above: u8, depth: u32) -> Parsed<Expression> {
        let mut left = self.unary(depth)?;
        loop {
            let column = self.tokens.column();
            let Some((operator, precedence)) = self.eat_operator(above) else { return Ok(left) };
            let right = self.binary(precedence, depth + 1)?;
            left = self.names.combine(operator, left, right, column)?;
        }
    }

    fn unary(&mut self, depth: u32) -> Parsed<Expression> {
        let column = self.tokens.column();
        if depth > MAX_DEPTH {
            return Err(Fault::new(column, format!("the expression nests more than {MAX_DEPTH} deep")));
        }
        let mut value = match self.tokens.peek() {
            Token::Mark(mark @ (b'+' | b'-' | b'~' | b'!')) => {
                self.tokens.advance();
                let operand = self.unary(depth + 1)?;
                let mut apply = |left: i64, operator, right| self.names.combine(operator, left.into(), right, column);
                return match mark {
                    b'+' => Ok(operand),
                    b'-' => apply(0, Operator::Subtract, operand),
                    b'~' => apply(-1, Operator::Xor, operand),
                    _ => apply(0, Operator::Equal, operand).and_then(|truth| apply(1, Operator::And, truth)),
                };
            }
            // In `8+(%rax)`, which templates make of `8+%0`, the sum ends before the register.
            Token::Mark(b'(') if self.tokens.peek_second() == Token::Mark(b'%') && depth > 0 => 0.into(),
            Token::Mark(b'(') => {
                self.tokens.advance();
                let inner = self.binary(0, depth + 1)?;
                self.tokens.expect(b')')?;
                inner
            }
            _ => self.primary()?.into(),
        };
        if self.tokens.eat(b'@') {
            let word = self.tokens.name()?;
            let known = SPECIFIERS.iter().find(|entry| entry.0.eq_ignore_ascii_case(word));
            let unknown = || Fault::new(column, format!("unknown relocation specifier `@{word}`"));
            value.specifier = Some(known.ok_or_else(unknown)?.1);
        }
        Ok(value)
    }

    fn primary(&mut self) -> Parsed<Term> {
        let term = match self.tokens.peek() {
            Token::Integer(value) => Term::Constant(value as i64),
            Token::Name(".") => Term::Symbol(self.names.unnamed(Meaning::Label(self.names.here)), 0),
            Token::Name(_) | Token::String(_) => {
                let text = self.symbol_name()?;
                let name = self.names.named(&text);
                return Ok(self.names.term(name));
            }
            Token::Numeral(word) => {
                let number = |suffix: char| word.strip_suffix(suffix).and_then(|digits| digits.parse().ok());
                let name = if let Some(number) = number('f') {
                    self.names.following(number)
                } else if let Some(number) = number('b') {
                    let missing = || self.tokens.fault(format!("no label `{number}:` comes before this"));
                    self.names.previous(number).ok_or_else(missing)?
                } else {
                    return Err(self.tokens.fault(format!("`{word}` is not an integer of 64 bits")));
                };
                Term::Symbol(name, 0)
            }
            _ => return Err(self.tokens.fault("expected an expression")),
        };
        self.tokens.advance();
        Ok(term)
    }
}

impl<'a> Statement<'a, '_> {
    /// A symbol's name, bare or in quotes.
    pub fn symbol_name(&mut self) -> Parsed<std::borrow::Cow<'a, str>> {
        // As in `@feat.00`, which starts LLVM's assembly for Windows.
        if self.tokens.eat(b'@') {
            return Ok(format!("@{}", self.tokens.name()?).into());
        }
        if !matches!(self.tokens.peek(), Token::String(_)) {
            return Ok(self.tokens.name()?.into());
        }
        let column = self.tokens.column();
        let text =
            String::from_utf8(self.tokens.string()?).ok().filter(|text| !text.is_empty() && !text.contains('\0'));
        Ok(text.ok_or_else(|| Fault::new(column, "a symbol's name must be UTF-8, not empty, and without NUL"))?.into())
    }
}
