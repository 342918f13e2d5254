//! LLVM's constraint strings.

use super::{Dialect, Refusal};
use crate::codegen::machine::{Register, RegisterSet};

/// No compiler allows more than about thirty.
const MOST_OPERANDS: usize = 64;

/// What one operand may be. Where there are alternatives, any of them.
#[derive(Clone, Copy, Default)]
pub struct Constraint<'t> {
    pub text: &'t str,
    pub is_output: bool,
    /// The argument points to the operand.
    pub is_indirect: bool,
    pub register: Option<Register>,
    /// Whether any register of each class will do.
    pub classes: [bool; 2],
    pub allows_memory: bool,
    pub allows_constant: bool,
    /// The output whose register this input shares.
    pub tied: Option<usize>,
    pub is_tied_to: bool,
    /// The condition of a flag output.
    pub flag: Option<&'t str>,
}

pub struct Constraints<'t> {
    pub operands: Vec<Constraint<'t>>,
    pub clobbered: RegisterSet,
}

impl<'t> Constraints<'t> {
    pub fn parse(text: &'t str, dialect: &Dialect) -> Refusal<Constraints<'t>> {
        let mut constraints = Constraints { operands: Vec::new(), clobbered: RegisterSet::EMPTY };
        // `!i` stands for a label of `callbr`, which takes no argument.
        for item in text.split(',').filter(|item| !item.is_empty() && !item.starts_with('!')) {
            match item.strip_prefix("~{") {
                // The other clobbers are memory, the flags, and registers that we keep nothing in.
                Some(name) => {
                    constraints.clobbered |=
                        (dialect.register)(name.trim_end_matches('}')).map(|it| it.0).into_iter().collect()
                }
                None if constraints.operands.len() == MOST_OPERANDS => {
                    return Err(format!("it has over {MOST_OPERANDS} operands"));
                }
                None => constraints.operands.push(Constraint::parse(item, dialect)?),
            }
        }
        for index in 0..constraints.operands.len() {
            if let Some(output) = constraints.operands[index].tied.filter(|&output| output < index) {
                constraints.operands[output].is_tied_to = true;
            }
        }
        Ok(constraints)
    }
}

impl<'t> Constraint<'t> {
    fn parse(text: &'t str, dialect: &Dialect) -> Refusal<Constraint<'t>> {
        let codes = text.trim_start_matches(['=', '&', '*', '%']);
        let modifiers = &text[..text.len() - codes.len()];
        let mut constraint = Constraint {
            text,
            is_output: modifiers.contains('='),
            is_indirect: modifiers.contains('*'),
            ..Constraint::default()
        };
        if let Some((name, _)) = codes.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            match name.strip_prefix("@cc") {
                Some(condition) => (constraint.flag, constraint.classes[0]) = (Some(condition), true),
                // The x87 stack can hold the operand of an empty template only.
                None if name.starts_with("st") => {}
                None => {
                    constraint.register =
                        Some((dialect.register)(name).ok_or_else(|| format!("no register `{name}`"))?.0)
                }
            }
            return Ok(constraint);
        }
        constraint.tied = codes.split('|').find_map(|code| code.parse().ok());
        let has_any = |letters: &str| codes.contains(|code: char| letters.contains(code) || "gX".contains(code));
        constraint.classes = dialect.letters.map(has_any);
        constraint.allows_memory = has_any("moVQ<>");
        constraint.allows_constant = has_any("insIJKLMNOeZ");
        Ok(constraint)
    }
}
