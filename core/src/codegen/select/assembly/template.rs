//! Splits a template into statements, and those into a mnemonic and arguments.

use crate::codegen::machine::Register;

/// What `$N` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// With the bytes of the operand's type.
    Register(Register, u8),
    /// At the address in the register, with the bytes of the operand's type.
    Memory(Register, u8),
    Constant(i64),
    /// A template cannot name it.
    Unusable,
}

pub struct Statement<'t> {
    pub mnemonic: String,
    /// As written, without the spaces around them.
    pub arguments: Vec<&'t str>,
    pub intel_syntax: bool,
    bound: &'t [Bound],
}

/// The statements that make code: no comments, and no alignment, which only tunes speed.
pub fn statements(template: &str, intel_syntax: bool, comment: &str) -> Vec<String> {
    let chosen = without_spans(template, ("$(", "$)"), |choices| {
        choices.split("$|").nth(usize::from(intel_syntax)).unwrap_or("")
    });
    without_spans(&chosen, ("/*", "*/"), |_| " ")
        .lines()
        .flat_map(|line| line.split(comment).next().and_then(|line| line.split("//").next()).unwrap_or("").split(';'))
        .map(str::trim)
        .filter(|line| !line.is_empty() && ![".p2align", ".balign", ".align"].iter().any(|it| line.starts_with(it)))
        .map(str::to_owned)
        .collect()
}

/// Replaces each span from `open` to `close` by what `keep` makes of its inside.
fn without_spans(mut text: &str, (open, close): (&str, &str), keep: impl Fn(&str) -> &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(open)
        && let Some((inside, after)) = rest.split_once(close)
    {
        kept.extend([before, keep(inside)]);
        text = after;
    }
    kept + text
}

impl<'t> Statement<'t> {
    pub fn parse(line: &'t str, intel_syntax: bool, bound: &'t [Bound]) -> Statement<'t> {
        let (mnemonic, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let arguments = rest.split(',').map(str::trim).filter(|argument| !argument.is_empty()).collect();
        Statement { mnemonic: mnemonic.to_ascii_lowercase(), arguments, intel_syntax, bound }
    }

    /// The statement after a prefix such as `lock`, if there is one on the same line.
    pub fn after_prefix(&self) -> Option<Statement<'t>> {
        let mut statement = Statement::parse(self.arguments.first()?, self.intel_syntax, self.bound);
        statement.arguments.extend(&self.arguments[1..]);
        Some(statement)
    }

    /// What `$N` or `${N:m}` refers to, and the modifier.
    pub fn operand(&self, argument: &'t str) -> Option<(Bound, &'t str)> {
        let reference = argument.strip_prefix('$')?;
        let reference = reference.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(reference);
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        Some((*self.bound.get(number.parse::<usize>().ok()?)?, modifier))
    }
}

/// A decimal or hexadecimal integer. Octal, which looks like decimal, is refused.
pub fn parse_integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok()?,
        None => digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))?,
    };
    Some((magnitude as i64).wrapping_mul(sign))
}
