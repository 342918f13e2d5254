//! Text to assemble: its comments, its statements, and errors that point into it.

use std::ops::Range;

use super::tokens::{character_constant, is_blank, string_length};
use crate::error::{Error, Position};

/// A line is shown up to this many bytes on either side of a fault.
const SHOWN: usize = 80;

/// A template with its operands filled in, or all of a module's own assembly.
#[derive(Debug, Default)]
pub struct Source {
    pub text: Vec<u8>,
    /// Where in the IR the text from each offset on stands, in rising order.
    pub positions: Vec<(usize, Position)>,
    /// Such as `main.c:12`, if the IR says.
    pub written_at: Option<String>,
}

/// A byte of one of the assembly's sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    pub source: u32,
    pub offset: u32,
}

impl Source {
    /// An error that shows the line, with a mark under the byte at `offset`.
    pub fn error(&self, offset: usize, message: &str) -> Error {
        let (before, after) = self.text.split_at(offset.min(self.text.len()));
        let is_in_line = |byte: &&u8| **byte != b'\n';
        let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let left = shown(&before[before.len() - before.iter().rev().take(SHOWN).take_while(is_in_line).count()..]);
        let right = shown(&after[..after.iter().take(SHOWN).take_while(is_in_line).count()]);
        let (left, line) = (left.trim_start(), 1 + before.iter().filter(|&&byte| byte == b'\n').count());
        let place = self.written_at.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let indent = left.chars().count();
        // What we cannot read may still be right for another assembler.
        let error = Error::unsupported(format!(
            "{message}, in line {line} of the assembly{place}:\n    {left}{}\n    {:indent$}^",
            right.trim_end(),
            ""
        ));
        match self.positions.iter().rev().find(|(start, _)| *start <= offset) {
            Some(&(_, position)) => error.or_at(position),
            None => error,
        }
    }
}

/// The length of the string or character constant that `text` starts with, or 1.
fn quoted_length(text: &[u8]) -> usize {
    match text[0] {
        b'"' => string_length(text).unwrap_or(1),
        b'\'' => character_constant(text).map_or(1, |(_, length)| length),
        _ => 1,
    }
}

/// Turns comments into spaces, so that every offset stays what it was.
pub fn without_comments(text: &[u8], hash_starts_comment: bool) -> Vec<u8> {
    let (mut text, mut index, mut is_at_start) = (text.to_vec(), 0, true);
    while index < text.len() {
        let rest = &text[index..];
        let to_line_end = || memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        let comment = match rest {
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map_or(rest.len(), |end| end + 4),
            [b'/', b'/', ..] => to_line_end(),
            [b'#', ..] if hash_starts_comment || is_at_start => to_line_end(),
            _ => 0,
        };
        if comment == 0 {
            is_at_start = matches!(rest[0], b'\n' | b';') || is_at_start && is_blank(rest[0]);
            index += quoted_length(rest);
        } else {
            text[index..index + comment].fill(b' ');
            index += comment;
        }
    }
    text
}

/// The statement that starts at `start`, without the newline or semicolon that ends it.
pub fn statement_at(text: &[u8], start: usize) -> Range<usize> {
    let mut end = start;
    while end < text.len() && !matches!(text[end], b'\n' | b';') {
        end += quoted_length(&text[end..]);
    }
    start..end
}

/// A symbol's name as assembly must spell it.
pub fn quote_name(name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
    match name {
        [b'0'..=b'9' | b'$', ..] | [b'.'] | [] => {}
        _ if name.iter().all(is_plain) => return String::from_utf8_lossy(name).into_owned(),
        _ => {}
    }
    format!("\"{}\"", String::from_utf8_lossy(name).replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
