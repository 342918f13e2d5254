//! The tokens of one statement, read on demand. Comments are gone by now.

use super::fault::{Fault, Parsed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// Letters, digits, `_`, `.` and `$`, starting with neither a digit nor `$`. So `v0.16b` and `b.eq` are one name.
    Name(&'a str),
    /// In any base, or a character constant.
    Integer(u64),
    /// Any other word that starts with a digit: `1f`, `2b`, `1.5e-3`, `1to8`, or an integer past 64 bits.
    Numeral(&'a str),
    /// What stands between the quotes, with its escapes still in it.
    String(&'a [u8]),
    /// Any other byte. An operator of two characters is two of these.
    Mark(u8),
    End,
}

/// A cursor. To look further ahead, or to go back, copy it.
#[derive(Clone, Copy, Debug)]
pub struct Tokens<'a> {
    text: &'a [u8],
    token: Token<'a>,
    start: usize,
    end: usize,
}

pub fn is_name_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..)
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Tokens<'a> {
        let mut tokens = Tokens { text, token: Token::End, start: 0, end: 0 };
        tokens.advance();
        tokens
    }

    pub fn peek(&self) -> Token<'a> {
        self.token
    }

    /// The token after the next.
    pub fn peek_second(&self) -> Token<'a> {
        let mut ahead = *self;
        ahead.advance();
        ahead.token
    }

    /// Takes the next token.
    pub fn advance(&mut self) -> Token<'a> {
        let taken = self.token;
        self.start = self.end + self.text[self.end..].iter().take_while(|&&byte| is_blank(byte)).count();
        let (token, length) = first_token(&self.text[self.start..]);
        (self.token, self.end) = (token, self.start + length);
        taken
    }

    /// Where the next token starts.
    pub fn column(&self) -> u32 {
        self.start as u32
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.start..]
    }

    /// Skips `count` bytes of `rest`.
    pub fn skip_bytes(&mut self, count: usize) {
        self.end = (self.start + count).min(self.text.len());
        self.advance();
    }

    pub fn skip_rest(&mut self) {
        self.skip_bytes(self.text.len());
    }

    pub fn at_end(&self) -> bool {
        self.token == Token::End
    }

    pub fn is_at(&self, mark: u8) -> bool {
        self.token == Token::Mark(mark)
    }

    /// Takes this mark if it comes next.
    pub fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.is_at(mark);
        if is_next {
            self.advance();
        }
        is_next
    }

    /// Takes this name, in either case, if it comes next.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let is_next = matches!(self.token, Token::Name(name) if name.eq_ignore_ascii_case(word));
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.fault(format!("expected `{}`", char::from(mark)))) }
    }

    pub fn expect_end(&self) -> Parsed<()> {
        if self.at_end() { Ok(()) } else { Err(self.fault("expected the end of the statement")) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.fault("expected a name")) };
        self.advance();
        Ok(name)
    }

    /// A string, with its escapes replaced.
    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        let Token::String(mut raw) = self.token else { return Err(self.fault("expected a string")) };
        let mut bytes = Vec::with_capacity(raw.len());
        while !raw.is_empty() {
            let (byte, length) = character(raw);
            bytes.push(byte);
            raw = &raw[length..];
        }
        self.advance();
        Ok(bytes)
    }

    /// The text of a decimal number with an optional sign, or of `inf` or `nan`, which `str::parse` accepts as a float.
    pub fn float_text(&mut self) -> Parsed<String> {
        let sign = if self.eat(b'-') { "-" } else { "" };
        self.eat(b'+');
        let word = String::from_utf8_lossy(&self.text[self.start..self.end]);
        // GNU as marks a float with a zero and a letter.
        let digits = ["0f", "0d", "0F", "0D"].iter().find_map(|mark| word.strip_prefix(mark)).unwrap_or(&word);
        let text = format!("{sign}{digits}");
        if text.parse::<f64>().is_err() {
            return Err(self.fault("expected a floating-point number"));
        }
        self.advance();
        Ok(text)
    }

    /// A fault that points at the next token.
    #[cold]
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.column(), message)
    }
}

pub fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

fn first_token(text: &[u8]) -> (Token<'_>, usize) {
    let Some(&first) = text.first() else { return (Token::End, 0) };
    let found = match first {
        b'"' => string_length(text).map(|length| (Token::String(&text[1..length - 1]), length)),
        b'\'' => character_constant(text).map(|(byte, length)| (Token::Integer(byte.into()), length)),
        b'0'..=b'9' => number(text),
        b'$' => None,
        _ if is_name_part(first) => {
            let length = text.iter().take_while(|&&byte| is_name_part(byte)).count();
            str::from_utf8(&text[..length]).ok().map(|name| (Token::Name(name), length))
        }
        _ => None,
    };
    found.unwrap_or((Token::Mark(first), 1))
}

/// The length of the string that `text` starts with, quotes included, if it ends on its line.
pub fn string_length(text: &[u8]) -> Option<usize> {
    let mut index = 1;
    loop {
        match *text.get(index)? {
            b'"' => return Some(index + 1),
            b'\n' => return None,
            b'\\' => index += 2,
            _ => index += 1,
        }
    }
}

/// The value and length of the `'c'` that `text` starts with. The second quote is optional.
pub fn character_constant(text: &[u8]) -> Option<(u8, usize)> {
    text.get(1).filter(|&&byte| byte != b'\n')?;
    let (byte, length) = character(&text[1..]);
    Some((byte, 1 + length + usize::from(text.get(1 + length) == Some(&b'\''))))
}

/// The first character of `text`, which may be an escape, and its length.
fn character(text: &[u8]) -> (u8, usize) {
    let digits = |start: usize, radix: u32, most: usize| {
        let values = text[start..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        values
            .fold((0u8, start), |(sum, end), digit| (sum.wrapping_mul(radix as u8).wrapping_add(digit as u8), end + 1))
    };
    match text {
        [b'\\', b'0'..=b'7', ..] => digits(1, 8, 3),
        [b'\\', b'x' | b'X', ..] => digits(2, 16, usize::MAX),
        [b'\\', b'b', ..] => (8, 2),
        [b'\\', b't', ..] => (9, 2),
        [b'\\', b'n', ..] => (10, 2),
        [b'\\', b'v', ..] => (11, 2),
        [b'\\', b'f', ..] => (12, 2),
        [b'\\', b'r', ..] => (13, 2),
        [b'\\', other, ..] => (*other, 2),
        _ => (text[0], 1),
    }
}

fn number(text: &[u8]) -> Option<(Token<'_>, usize)> {
    let is_hexadecimal = matches!(text, [b'0', b'x' | b'X', ..]);
    let is_part = |index: usize| match text[index] {
        b'+' | b'-' => !is_hexadecimal && matches!(text[index - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
    };
    let length = (1..text.len()).find(|&index| !is_part(index)).unwrap_or(text.len());
    let word = str::from_utf8(&text[..length]).ok()?;
    let value = wide_integer(word).and_then(|value| u64::try_from(value).ok());
    Some((value.map_or(Token::Numeral(word), Token::Integer), length))
}

/// The value of a word that starts with a digit. C's suffixes are allowed, since macros of C put them there.
pub fn wide_integer(word: &str) -> Option<u128> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [.., b'h' | b'H'] => (&word[..word.len() - 1], 16),
        [b'0', b'b' | b'B', _, ..] => (&word[2..], 2),
        [b'0', _, ..] => (word, 8),
        _ => (word, 10),
    };
    u128::from_str_radix(digits, radix).ok()
}
