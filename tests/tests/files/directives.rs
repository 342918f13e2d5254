//! Reads the comments that say what a file test expects.

use objwright_tests::Target;

/// The text of a directive and the line that it is about.
pub struct Located {
    pub line: usize,
    pub text: String,
}

pub struct Expectation {
    pub pattern: Located,
    pub present: bool,
}

/// A function definition, with the instructions expected of it.
pub struct Function {
    pub name: String,
    /// What stands before the name, which ends in the result type, and what stands after it.
    pub header: (String, String),
    pub instructions: Vec<(Target, Expectation)>,
}

#[derive(Default)]
pub struct Directives {
    pub only: Option<Target>,
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub functions: Vec<Function>,
    pub readelf: Vec<Expectation>,
    pub runs: Vec<Located>,
    pub stdout: String,
    pub error: Option<Located>,
    pub warning: Option<Located>,
}

/// The modules between `; ---` lines, each behind enough empty lines to keep its line numbers.
pub fn modules(text: &str) -> Vec<String> {
    let mut modules = vec![String::new()];
    for (index, line) in text.lines().enumerate() {
        match line.trim() {
            "; ---" => modules.push("\n".repeat(index + 1)),
            _ => modules.last_mut().unwrap().extend([line, "\n"]),
        }
    }
    modules
}

pub fn parse(text: &str) -> Result<Directives, String> {
    let mut directives = Directives::default();
    let mut pending: Vec<(Target, Expectation)> = Vec::new();
    for (line, source) in (1..).zip(text.lines().map(str::trim)) {
        if let Some((name, header)) = definition(source) {
            directives.functions.push(Function { name, header, instructions: std::mem::take(&mut pending) });
        }
        let Some((key, value)) = directive(source) else { continue };
        let located = Located { line, text: value.trim().to_owned() };
        let words = value.split_whitespace().map(String::from);
        let subject = key.strip_suffix("-not").unwrap_or(key);
        match (key, target_named(subject)) {
            (_, Some(target)) => pending.push((target, Expectation { pattern: located, present: subject == key })),
            ("readelf" | "readelf-not", _) => {
                directives.readelf.push(Expectation { pattern: located, present: subject == key })
            }
            ("run", _) => directives.runs.push(located),
            ("stdout", _) => directives.stdout.extend([value.strip_prefix(' ').unwrap_or(value), "\n"]),
            ("flags", _) => directives.flags.extend(words),
            ("link", _) => directives.link_flags.extend(words),
            ("only", _) => {
                directives.only = Some(target_named(&located.text).ok_or(format!("line {line}: unknown target"))?)
            }
            ("error" | "warning", _) => {
                let comments = text.lines().skip(line - 1).take_while(|line| line.trim().starts_with(';')).count();
                let slot = if key == "error" { &mut directives.error } else { &mut directives.warning };
                if slot.replace(Located { line: line + comments, ..located }).is_some() {
                    return Err(format!("line {line}: a second `{key}:`; divide the modules with `; ---`"));
                }
            }
            _ => return Err(format!("line {line}: unknown directive `{key}:`; start prose with a capital")),
        }
    }
    match pending.first() {
        Some((_, stray)) => Err(format!("line {}: no function follows this instruction", stray.pattern.line)),
        None => Ok(directives),
    }
}

fn target_named(name: &str) -> Option<Target> {
    match name {
        "x86-64" => Some(Target::X86_64),
        "aarch64" => Some(Target::AArch64),
        _ => None,
    }
}

/// A comment that opens with a lower-case word and a colon. Only a diagnostic may share its line with code.
fn directive(line: &str) -> Option<(&str, &str)> {
    let start = line.find("; error:").or(line.find("; warning:")).unwrap_or(0);
    let (key, value) = line[start..].strip_prefix(';')?.trim_start().split_once(':')?;
    let is_key = key.starts_with(|first: char| first.is_ascii_lowercase()) && !key.contains(' ');
    is_key.then_some((key, value))
}

fn definition(line: &str) -> Option<(String, (String, String))> {
    let (before, rest) = line.strip_prefix("define ")?.split_once('@')?;
    let (name, after) = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once("\"(")?,
        None => rest.split_once('(')?,
    };
    Some((name.to_owned(), (before.to_owned(), after.to_owned())))
}
