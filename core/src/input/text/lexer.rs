//! A position in the text, and the few ways to move it. There is no token list.
//!
//! Between calls, the position is always at the start of a token or at the end of the text.

use std::borrow::Cow;

use memchr::{memchr, memchr3, memrchr3};

use super::names::Name;
use super::scan::{find, leading_digits, window};
use crate::error::{Error, ErrorKind, Position, Result};
use crate::input::construct::printable;
use crate::ir::MAX_TYPE_DEPTH;

/// Whether it starts white space or a comment.
#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    BLANKS[usize::from(byte)]
}

static BLANKS: [bool; 256] = {
    let mut blanks = [false; 256];
    (blanks[b' ' as usize], blanks[b'\t' as usize], blanks[b';' as usize]) = (true, true, true);
    (blanks[b'\n' as usize], blanks[b'\r' as usize], blanks[b'/' as usize]) = (true, true, true);
    blanks
};

/// Free of branches and tables, so that it can test a vector of bytes.
#[inline(always)]
const fn test_name_byte(byte: u8) -> bool {
    ((byte | 32).wrapping_sub(b'a') < 26)
        | (byte.wrapping_sub(b'-') <= b'9' - b'-') & (byte != b'/')
        | (byte == b'_')
        | (byte == b'$')
}

static NAME_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = test_name_byte(byte as u8);
        byte += 1;
    }
    table
};

#[inline(always)]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

#[derive(Clone, Copy)]
pub struct Lexer<'t> {
    pub text: &'t [u8],
    pub at: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8], position: Position) -> Lexer<'t> {
        let mut lexer = Lexer { text, at: position as usize };
        lexer.advance(0);
        lexer
    }

    /// Zero past the end.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    pub fn peek_second(&self) -> u8 {
        self.byte(self.at + 1)
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        self.at as Position
    }

    pub fn is_at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// Moves to the first token at or after `at`.
    #[inline(always)]
    pub fn seek(&mut self, at: usize) {
        self.seek_over(at, window(self.text, at));
    }

    /// As `seek`, given the two bytes there.
    #[inline(always)]
    fn seek_over(&mut self, at: usize, [first, second]: [u8; 2]) {
        self.at = match first {
            b' ' if !is_blank(second) => at + 1,
            _ if !is_blank(first) => at,
            _ => skip_blanks(self.text, at),
        };
    }

    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.seek(self.at + length);
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let [first, second, third, _] = window(self.text, self.at);
        if first == byte {
            self.seek_over(self.at + 1, [second, third]);
        }
        first == byte
    }

    /// Moves to the last byte of `phrase` if exactly that is here: a short cut through LLVM's own spacing.
    #[inline(always)]
    pub fn skip_to_sigil<const N: usize>(&mut self, phrase: &[u8; N]) -> bool {
        let at = self.position() as usize;
        let found = self.text.get(at..at + N) == Some(phrase);
        if found {
            self.at += N - 1;
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_token(&[byte])) }
    }

    #[inline(always)]
    pub fn is_at_word(&self, word: &str) -> bool {
        self.after_word(word).is_some()
    }

    /// The two bytes after `word`, if it is here.
    #[inline(always)]
    fn after_word(&self, word: &str) -> Option<[u8; 2]> {
        let (at, length) = (self.position() as usize, word.len());
        let after = match self.text.get(at..at + length + 2) {
            Some(bytes) => (bytes[..length] == *word.as_bytes()).then(|| [bytes[length], bytes[length + 1]]),
            None => self.after_last_word(word),
        };
        after.filter(|after| after[0] == b' ' || !is_name_byte(after[0]))
    }

    #[cold]
    fn after_last_word(&self, word: &str) -> Option<[u8; 2]> {
        self.text.get(self.at..)?.strip_prefix(word.as_bytes()).map(|rest| window(rest, 0))
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let Some(after) = self.after_word(word) else { return false };
        self.seek_over(self.at + word.len(), after);
        true
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(word.as_bytes())) }
    }

    fn word_at(&self, start: usize) -> &'t [u8] {
        self.text.get(start..find(self.text, start, |byte| !test_name_byte(byte))).unwrap_or_default()
    }

    /// The run of name characters here, which may be empty.
    #[inline(always)]
    pub fn peek_word(&self) -> &'t [u8] {
        self.word_at(self.at)
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'t [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// The decimal digits from `start` on, modulo 2^64, and where they end.
    #[inline(always)]
    pub fn digits(&self, start: usize) -> (u64, usize) {
        match leading_digits(window(self.text, start)) {
            (_, 8) => self.many_digits(start),
            (value, count) => (value, start + count),
        }
    }

    fn many_digits(&self, start: usize) -> (u64, usize) {
        let (mut value, mut at): (u64, usize) = (0, start);
        while let digit @ 0..=9 = self.byte(at).wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            at += 1;
        }
        (value, at)
    }

    /// A count, size or index.
    #[inline(always)]
    pub fn unsigned(&mut self) -> Result<u64> {
        let (value, end) = self.digits(self.at);
        if end == self.at || is_name_byte(self.byte(end)) {
            return Err(self.expected("a number that is not negative"));
        }
        if end - self.at > 19 && String::from_utf8_lossy(self.peek_word()).parse::<u64>().is_err() {
            return Err(self.error("this number does not fit in 64 bits"));
        }
        self.seek(end);
        Ok(value)
    }

    #[inline(always)]
    pub fn unsigned32(&mut self) -> Result<u32> {
        let position = self.position();
        let value = self.unsigned()?;
        if value >= u32::MAX.into() { Err(Error::at(position, "this number is too large")) } else { Ok(value as u32) }
    }

    /// The number in `!12` or `#3`.
    #[inline(always)]
    pub fn number_after_sigil(&mut self) -> Result<u32> {
        self.at += 1;
        self.unsigned32()
    }

    /// What stands between quotes, with its escapes still in it.
    pub fn raw_string(&mut self) -> Result<&'t [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let rest = &self.text[self.at + 1..];
        let length = memchr(b'"', rest).ok_or_else(|| self.error("this string is never closed"))?;
        self.advance(length + 2);
        Ok(&rest[..length])
    }

    pub fn string(&mut self) -> Result<Cow<'t, [u8]>> {
        self.raw_string().map(unescape)
    }

    /// The name after the sigil here.
    #[inline]
    pub fn name(&mut self) -> Result<Name<'t>> {
        self.at += 1;
        self.bare_name()
    }

    #[inline]
    pub fn bare_name(&mut self) -> Result<Name<'t>> {
        let (position, word) = (self.position(), self.peek_word());
        if word.is_empty() {
            if self.peek() != b'"' {
                return Err(self.expected("a name"));
            }
            let name = self.string()?;
            if name.is_empty() || memchr(0, &name).is_some() {
                return Err(Error::at(position, "a name cannot be empty or hold a zero byte"));
            }
            return Ok(Name::Text(name));
        }
        if word.iter().all(u8::is_ascii_digit) {
            return self.unsigned32().map(Name::Number);
        }
        self.advance(word.len());
        Ok(Name::Text(Cow::Borrowed(word)))
    }

    /// Passes the `(`, `[` or `{` here and all up to its partner, many bytes at a time. Returns where the partner is.
    pub fn skip_group(&mut self) -> Result<usize> {
        let open = self.peek();
        let close = if open == b'(' { b')' } else { open + 2 };
        let (text, mut at, mut depth) = (self.text, self.at + 1, 1usize);
        while depth > 0 {
            let found = match open {
                b'(' => find(text, at, |byte| (byte | 1 == b')') | (byte == b'"') | (byte == b';') | (byte == b'/')),
                _ => next_in_long_group(text, at, open, close),
            };
            at = found + 1;
            match text.get(found) {
                Some(&byte) if byte == close => depth -= 1,
                // Nodes written in place are passed once for each that encloses them.
                Some(&byte) if byte == open && depth == 2 * MAX_TYPE_DEPTH as usize => {
                    let message = format!("this nests deeper than the limit of {MAX_TYPE_DEPTH} levels");
                    return Err(Error::limit(message).or_at(found as Position));
                }
                Some(&byte) if byte == open => depth += 1,
                Some(b'"') => at += Lexer { text, at: found }.raw_string()?.len() + 1,
                Some(_) => at = comment_end(text, found),
                None => {
                    let message = format!("the file ends before the closing `{}`", char::from(close));
                    return Err(Error::at(self.last_position(), message).with_note(self.position(), "it opens here"));
                }
            }
        }
        self.seek(at);
        Ok(at - 1)
    }

    pub fn skip_optional_parentheses(&mut self) -> Result<()> {
        if self.peek() == b'(' {
            self.skip_group()?;
        }
        Ok(())
    }

    /// Passes one word, name, string, bracketed group or punctuation mark.
    pub fn skip_term(&mut self) -> Result<()> {
        match self.peek() {
            b'(' | b'[' | b'{' => drop(self.skip_group()?),
            _ => self.skip_token()?,
        }
        Ok(())
    }

    pub fn skip_token(&mut self) -> Result<()> {
        if self.is_at_end() {
            return Err(self.expected("more"));
        }
        let sigil = usize::from(matches!(self.peek(), b'@' | b'%' | b'$' | b'!' | b'^' | b'#'));
        if self.byte(self.at + sigil) == b'"' {
            self.at += sigil;
            self.raw_string()?;
        } else {
            self.advance((sigil + self.word_at(self.at + sigil).len()).max(1));
        }
        Ok(())
    }

    fn last_position(&self) -> Position {
        self.text.trim_ascii_end().len().saturating_sub(1) as Position
    }

    /// The token at `position`, shortened, for a message.
    #[cold]
    pub fn token_at(&self, position: Position) -> String {
        let start = position as usize;
        let mut lexer = Lexer { text: self.text, at: start };
        let _ = lexer.skip_token();
        let token = &self.text[start..lexer.at.max(start + 1).min(self.text.len())];
        let length = match token.iter().position(|&byte| byte == b'"') {
            Some(quote @ ..=1) => memchr(b'"', &token[quote + 1..]).map_or(token.len(), |end| quote + end + 2),
            _ => token.iter().position(|&byte| is_blank(byte)).unwrap_or(token.len()),
        };
        printable(&token[..length])
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.position().min(self.last_position()), message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        if self.is_at_end() {
            return self.error(format!("expected {what}, but the file ends here"));
        } else if self.text[self.at..].starts_with(b"/*") {
            return self.error("this comment is never closed");
        }
        self.error(format!("expected {what}, found `{}`", self.token_at(self.position())))
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Error {
        self.expected(&format!("`{}`", printable(token)))
    }

    /// An error that says something of the token at `position`.
    #[cold]
    pub fn token_error(&self, position: Position, predicate: &str) -> Error {
        Error::at(position, format!("`{}` {predicate}", self.token_at(position)))
    }

    #[cold]
    pub fn unsupported(&self, position: Position) -> Error {
        self.token_error(position, "is not supported").of_kind(ErrorKind::Unsupported)
    }
}

/// The next bracket or quote, or the start of the comment that holds it. Other comments, which are many in a
/// function's body, cost nothing.
fn next_in_long_group(text: &[u8], mut at: usize, open: u8, close: u8) -> usize {
    let Some(next) = memchr3(open, close, b'"', &text[at..]).map(|distance| at + distance) else { return text.len() };
    loop {
        let passed = &text[at..memchr(b'/', &text[at..next]).map_or(next, |distance| at + distance)];
        let start =
            at + memrchr3(b';', b'\n', b'\r', passed).filter(|&last| passed[last] == b';').unwrap_or(passed.len());
        at = comment_end(text, start);
        if at > next {
            return start;
        }
    }
}

/// Where the comment at `start` ends. Any other byte is one by itself.
fn comment_end(text: &[u8], start: usize) -> usize {
    match &text[start..] {
        [b';', ..] => line_end(text, start),
        [b'/', b'*', ..] => block_comment_end(text, start).unwrap_or(text.len()),
        _ => start + 1,
    }
}

#[cold]
fn block_comment_end(text: &[u8], start: usize) -> Option<usize> {
    memchr::memmem::find(text[start..].strip_prefix(b"/*")?, b"*/").map(|length| start + length + 4)
}

#[inline(always)]
fn line_end(text: &[u8], at: usize) -> usize {
    find(text, at, |byte| (byte == b'\n') | (byte == b'\r'))
}

#[inline(never)]
fn skip_blanks(text: &[u8], at: usize) -> usize {
    // An instruction on a line of its own, as LLVM prints it.
    match text.get(at..) {
        Some(&[b'\n', b' ', b' ', next, ..]) if !is_blank(next) => at + 3,
        _ => skip_other_blanks(text, at),
    }
}

#[inline(never)]
fn skip_other_blanks(text: &[u8], mut at: usize) -> usize {
    loop {
        match text.get(at) {
            Some(b'\n' | b'\r' | b'\t') => at += 1,
            // Labels are followed by long runs of spaces.
            Some(b' ') => at = find(text, at, |byte| byte != b' '),
            Some(b';') => at = line_end(text, at),
            Some(b'/') => match block_comment_end(text, at) {
                Some(end) => at = end,
                None => return at,
            },
            _ => return at,
        }
    }
}

/// Replaces `\\` and `\XX`.
pub fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', raw).is_none() {
        return Cow::Borrowed(raw);
    }
    let hex = |at: usize| raw.get(at).and_then(|&digit| char::from(digit).to_digit(16));
    let (mut bytes, mut at) = (Vec::with_capacity(raw.len()), 0);
    while let Some(&byte) = raw.get(at) {
        let (byte, length) = match byte {
            b'\\' if raw.get(at + 1) == Some(&b'\\') => (byte, 2),
            b'\\' => hex(at + 1).zip(hex(at + 2)).map_or((byte, 1), |(high, low)| ((high << 4 | low) as u8, 3)),
            _ => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    Cow::Owned(bytes)
}
