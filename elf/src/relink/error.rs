//! Refusals, and symbol names as people read them.

use std::fmt;

/// Why a job was refused. The message names the file and the cause.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Error(message.into())
    }

    /// One error for all of `faults`, or none. Only the first few are spelled out.
    pub(super) fn all<T>(faults: &[T], describe: impl Fn(&T) -> String) -> Result<(), Error> {
        const SHOWN: usize = 10;
        let mut lines: Vec<String> = faults.iter().take(SHOWN).map(describe).collect();
        if faults.len() > SHOWN {
            lines.push(format!("and {} more", faults.len() - SHOWN));
        }
        if lines.is_empty() { Ok(()) } else { Err(Error(lines.join("\n"))) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A name from an input, with control characters escaped so that it stays on its line.
pub struct Text<'a>(pub &'a [u8]);

impl fmt::Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.0).chars().try_for_each(|character| match character.is_control() {
            true => character.escape_default().fmt(formatter),
            false => fmt::Write::write_char(formatter, character),
        })
    }
}

/// A Rust or C++ symbol as its source spells it.
pub fn demangle(text: &str) -> Option<String> {
    let rust = rustc_demangle::try_demangle(text).ok().map(|symbol| format!("{symbol:#}"));
    // Without the check, a C function `f` would read as the type `float`.
    let cpp = || cpp_demangle::Symbol::new(text.starts_with("_Z").then_some(text.as_bytes())?).ok()?.demangle().ok();
    rust.or_else(cpp)
}

/// A symbol as its source spells it, followed by its mangled name if that differs.
pub fn demangled(name: &[u8]) -> String {
    let text = Text(name).to_string();
    match demangle(&text) {
        Some(readable) => format!("`{readable}` ({text})"),
        None => format!("`{text}`"),
    }
}
