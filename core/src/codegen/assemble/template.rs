//! Fills a template's operands in, by LLVM's rules.

use std::fmt::Write;

use super::source::{Source, quote_name};
use crate::error::{Position, Result};
use crate::ir::{LabelId, Linkage, Symbol};

/// With its number, the name of a block whose address is taken.
pub(super) const LABEL_PREFIX: &str = ".Lblock.address.";

pub fn name_of_label(label: LabelId) -> String {
    format!("{LABEL_PREFIX}{}", label.0)
}

pub fn name_of_symbol(symbol: &Symbol) -> String {
    match symbol.linkage {
        Linkage::Private => quote_name(&[b".L", &*symbol.name].concat()),
        _ => quote_name(&symbol.name),
    }
}

pub struct Template<'a> {
    pub text: &'a str,
    pub intel_syntax: bool,
    /// What `${:uid}` stands for.
    pub number: u64,
    pub position: Position,
}

impl Template<'_> {
    /// `print` appends an operand, given its number and modifier.
    pub fn expand(
        &self,
        mut print: impl FnMut(&mut String, usize, Option<char>) -> std::result::Result<(), &'static str>,
    ) -> Result<String> {
        let (mut out, mut rest) = (String::new(), self.text);
        // Within `$( … $| … $)`, which of the syntaxes the text is for.
        let mut variant: Option<usize> = None;
        loop {
            let is_kept = variant.is_none_or(|it| it == usize::from(self.intel_syntax));
            let (before, after) = rest.split_once('$').unwrap_or((rest, ""));
            out.push_str(if is_kept { before } else { "" });
            if before.len() == rest.len() {
                return Ok(out);
            }
            let fault = |message: &str| {
                let source = Source { text: self.text.into(), positions: vec![(0, self.position)], written_at: None };
                source.error(self.text.len() - after.len() - 1, message)
            };
            let (reference, length) = match after.as_bytes() {
                [b'$' | b'(' | b'|' | b')', ..] => (&after[..1], 1),
                [b'{', ..] => {
                    after.find('}').map(|end| (&after[1..end], end + 1)).ok_or_else(|| fault("expected `}`"))?
                }
                bytes => {
                    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
                    (&after[..digits], digits)
                }
            };
            rest = &after[length..];
            match (reference, variant) {
                ("(", _) => variant = Some(0),
                ("|", Some(current)) => variant = Some(current + 1),
                (")", Some(_)) => variant = None,
                ("|", None) => out.push('|'),
                (")", None) => out.push('}'),
                _ if !is_kept => {}
                // In Intel's syntax it only marks a number as no operand.
                ("$", _) => out.push_str(if self.intel_syntax { "" } else { "$" }),
                (":uid", _) => _ = write!(out, "{}", self.number),
                (":private", _) => out.push_str(".L"),
                (":comment", _) => out.push_str("//"),
                _ => {
                    let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
                    let number = number.parse().ok().filter(|_| modifier.len() <= 1);
                    let number = number.ok_or_else(|| fault("expected an operand's number and at most one letter"))?;
                    print(&mut out, number, modifier.chars().next()).map_err(fault)?;
                }
            }
        }
    }
}
