//! Errors and warnings on standard error: `file:line:column: error: message`, which editors parse, then the source line.

use std::fmt::Display;

use annotate_snippets::renderer::{
    DEFAULT_EMPHASIS_STYLE, DEFAULT_ERROR_STYLE, DEFAULT_INFO_STYLE, DEFAULT_WARNING_STYLE,
};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use objwright::Error;

/// Bytes of the source line shown on each side of the place. One line of IR can hold megabytes.
const CONTEXT: usize = 60;

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// Prints a message that has no place in a file.
pub fn print(severity: Severity, message: impl Display) {
    print_headline("objwright", severity, &message.to_string());
}

fn print_headline(place: &str, severity: Severity, message: &str) {
    let (word, style) = match severity {
        Severity::Error => ("error", DEFAULT_ERROR_STYLE),
        Severity::Warning => ("warning", DEFAULT_WARNING_STYLE),
        Severity::Note => ("note", DEFAULT_INFO_STYLE),
    };
    let bold = DEFAULT_EMPHASIS_STYLE;
    anstream::eprintln!("{bold}{}:{bold:#} {style}{word}:{style:#} {}", printable(place), printable(message));
}

/// IR text and the name to show for it.
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a [u8],
}

impl Source<'_> {
    pub fn report(&self, severity: Severity, error: &Error) {
        match error.offset() {
            Some(offset) => self.print_at(offset, severity, error.message()),
            None => print_headline(self.name, severity, error.message()),
        }
        if let Some((note, offset)) = error.note() {
            self.print_at(offset, Severity::Note, note);
        }
    }

    fn print_at(&self, offset: usize, severity: Severity, message: &str) {
        let Excerpt { line, column, before, after } = Excerpt::new(self.text, offset);
        print_headline(&format!("{}:{line}:{column}", self.name), severity, message);
        let word = after.find([' ', '\t', ',', '(', ')']).unwrap_or(after.len());
        let marker = AnnotationKind::Primary.span(before.len()..before.len() + word);
        let snippet = Snippet::source(format!("{before}{after}\n")).line_start(line).annotation(marker);
        let level = if let Severity::Error = severity { Level::ERROR } else { Level::WARNING };
        anstream::eprintln!("{}", Renderer::styled().render(&[Group::with_level(level).element(snippet)]));
    }
}

/// A place in the text, counted from 1, and the part of its line on each side.
struct Excerpt {
    line: usize,
    column: usize,
    before: String,
    after: String,
}

impl Excerpt {
    fn new(text: &[u8], offset: usize) -> Excerpt {
        let (head, tail) = text.split_at(offset.min(text.len()));
        let line = 1 + memchr::memchr_iter(b'\n', head).count();
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        let head = &head[memchr::memrchr(b'\n', head).map_or(0, |end| end + 1)..];
        let tail = &tail[..memchr::memchr2(b'\r', b'\n', tail).unwrap_or(tail.len())];
        let show = |bytes: &[u8]| printable(&String::from_utf8_lossy(bytes));
        let ellipsis = |bytes: &[u8]| if bytes.len() > CONTEXT { "..." } else { "" };
        Excerpt {
            line,
            column: 1 + String::from_utf8_lossy(head).chars().count(),
            before: ellipsis(head).to_owned() + &show(&head[head.len().saturating_sub(CONTEXT)..]),
            after: show(&tail[..tail.len().min(CONTEXT)]) + ellipsis(tail),
        }
    }
}

/// The input's own control characters must not reach the terminal.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\t' | '\n'), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_count_characters_and_ignore_how_the_file_was_saved() {
        let place = |text: &str| {
            let excerpt = Excerpt::new(text.as_bytes(), text.find('!').unwrap_or(usize::MAX));
            (excerpt.line, excerpt.column, excerpt.before + &excerpt.after)
        };
        assert_eq!(place("\u{feff}a !"), (1, 3, "a !".into()));
        assert_eq!(place("a\r\nüß !\r\nb"), (2, 4, "üß !".into()));
        assert_eq!(place("a\nb"), (2, 2, "b".into()));
    }
}
