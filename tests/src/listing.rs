//! GNU objdump's view of an object, and patterns to look for in it.

use std::collections::HashMap;
use std::path::Path;

use crate::{Run, Target};

/// Each function's instructions, with every relocation as a line of its own after its instruction.
pub fn disassemble(target: Target, object: &Path) -> HashMap<String, Vec<String>> {
    let mut objdump = target.tool("objdump");
    objdump.args(["-dr", "--no-show-raw-insn"]).args((target == Target::X86_64).then_some("-Mintel"));
    let mut functions: HashMap<String, Vec<String>> = HashMap::new();
    let mut name = String::new();
    for line in objdump.arg(object).succeeds_quietly().lines() {
        if let Some((_, header)) = line.strip_suffix(">:").and_then(|line| line.split_once('<')) {
            name = header.to_owned();
        } else if let Some((_, text)) = line.split_once(':').filter(|_| line.starts_with([' ', '\t'])) {
            add_line(functions.entry(name.clone()).or_default(), text);
        }
    }
    functions
}

fn add_line(lines: &mut Vec<String>, text: &str) {
    let words: Vec<&str> = text.split_whitespace().take_while(|word| !matches!(*word, "#" | "//")).collect();
    match words[..] {
        [kind, reference] if kind.starts_with("R_") => {
            let symbol = reference.split(['+', '-']).next().unwrap_or(reference);
            // objdump prints a relocated field as if it held zero; the symbol says more.
            if let Some(instruction) = lines.last_mut() {
                *instruction = match instruction.rsplit_once('<') {
                    Some((operation, _)) => format!("{operation}<{symbol}>"),
                    None => instruction.replace("[rip+0x0]", &format!("[rip+{symbol}]")),
                };
            }
            lines.push(format!("{kind} {symbol}"));
        }
        [ref operation @ .., last, label] if label.starts_with('<') => {
            let operands = last.trim_end_matches(|letter: char| letter.is_ascii_hexdigit());
            lines.push(format!("{} {operands}{label}", operation.join(" ")));
        }
        _ => lines.push(words.join(" ")),
    }
}

/// An expected line of a listing; docs/testing.md gives the rules.
pub struct Pattern(Vec<String>);

impl Pattern {
    const ANYTHING: &str = "...";

    /// Matches a whole instruction. A mnemonic alone takes any operands.
    pub fn instruction(text: &str) -> Pattern {
        let mut tokens = tokens(text);
        if tokens.len() == 1 {
            tokens.push(Self::ANYTHING.into());
        }
        Pattern(tokens)
    }

    /// Matches anywhere within a line.
    pub fn within(text: &str) -> Pattern {
        Pattern(tokens(&format!("{0} {text} {0}", Self::ANYTHING)))
    }

    pub fn matches(&self, line: &str) -> bool {
        matches(&self.0, &tokens(line))
    }
}

fn matches(pattern: &[String], line: &[String]) -> bool {
    const OPERAND_SIZES: [&str; 7] = ["byte", "word", "dword", "qword", "tbyte", "xmmword", "ymmword"];
    match (pattern, line) {
        ([], _) => line.is_empty(),
        ([first, rest @ ..], _) if first == Pattern::ANYTHING => (0..=line.len()).any(|at| matches(rest, &line[at..])),
        (_, []) => false,
        ([wanted, rest @ ..], [found, others @ ..]) => {
            let accepts =
                |choice: &str| choice.strip_suffix('_').map_or(choice == found, |start| found.starts_with(start));
            (wanted.split('|').any(accepts) && matches(rest, others))
                || (OPERAND_SIZES.contains(&found.as_str()) && matches(pattern, others))
        }
    }
}

/// Words and punctuation in lower case, with numbers in decimal, less what is only spelling.
fn tokens(text: &str) -> Vec<String> {
    let in_word = |letter: char| letter.is_alphanumeric() || "_.$@|".contains(letter);
    let mut spaced = String::new();
    for letter in text.to_lowercase().chars() {
        match letter {
            '#' | '<' | '>' => spaced.push(' '),
            _ if in_word(letter) => spaced.push(letter),
            _ => spaced.extend([' ', letter, ' ']),
        }
    }
    let decimal = |word: &str| Some(u128::from_str_radix(word.strip_prefix("0x")?, 16).ok()?.to_string());
    spaced.split_whitespace().filter(|word| *word != "ptr").map(|word| decimal(word).unwrap_or(word.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_ignore_spelling_but_not_meaning() {
        let load = "mov eax,DWORD PTR [rdi+rsi*4+0x10]";
        for (pattern, line, expected) in [
            ("mov eax, [rdi+rsi*4+16]", load, true),
            ("mov _, dword ptr [r_ + ...]", load, true),
            ("mov eax, byte ptr [...]", load, false),
            ("mov eax, [rdi+rsi*4]", load, false),
            ("lea|mov", load, true),
            ("mov", "movzx eax,al", false),
            ("add w0, w0, w1", "add w0, w0, w1, lsl #2", false),
            ("bl puts", "bl <puts>", true),
        ] {
            assert_eq!(Pattern::instruction(pattern).matches(line), expected, "{pattern} against {line}");
        }
    }
}
