//! `@FILE` arguments, as the GNU tools read and write them.

use std::ffi::OsString;
use std::path::Path;

use crate::{files, host};

const DEEPEST: usize = 32;

/// Replaces each `@FILE` by the words in that file, which may name more such files. No output may replace one.
pub fn expand(arguments: Vec<OsString>) -> Result<Vec<OsString>, String> {
    expand_at(arguments, 0)
}

fn expand_at(arguments: Vec<OsString>, depth: usize) -> Result<Vec<OsString>, String> {
    let mut expanded: Vec<OsString> = Vec::new();
    for argument in arguments {
        // Like gcc, take the word as it stands if there is no such file.
        match argument.as_encoded_bytes().strip_prefix(b"@").map(|name| Path::new(host::os_str(name))) {
            Some(path) if depth == DEEPEST => return Err(format!("response file {} includes itself", path.display())),
            Some(path) if path.exists() => {
                files::protect(path);
                expanded.extend(expand_at(split(&files::read(path)?), depth + 1)?);
            }
            _ => expanded.push(argument),
        }
    }
    Ok(expanded)
}

/// Not a shell's rules: `#` starts no comment, and a backslash escapes within single quotes too.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::<OsString>::new(), None::<Vec<u8>>, None::<u8>);
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied();
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_whitespace() && quote.is_none() {
            words.extend(word.take().map(|word| host::os_str(&word).into()));
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'\'' | b'"' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.extend(word.map(|word| host::os_str(&word).into()));
    words
}

/// The text of a response file that holds these words.
pub fn join(words: &[OsString]) -> Vec<u8> {
    let mut text: Vec<u8> = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_encoded_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting() {
        let words = split("\u{feff}-c 'a b.c'\r\n-DS=\\\"#\\\" \"it's\" ''".as_bytes());
        assert_eq!(words, ["-c", "a b.c", "-DS=\"#\"", "it's", ""]);
        assert_eq!(split(&join(&words)), words);
    }
}
