//! Whether an unwind row is true of a state, and rows as text.

use objwright_core::target::decode::{Machine, Operation, Register};

use super::image::Convention;
use super::state::State;
use super::unwind_table::{Operator, Row, Rule};
use super::value::{Place, Value};

#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    /// The row gives this for the canonical frame address.
    FrameAddress(Value),
    /// The row does not recover the register, which is in the slot at this offset if it is in any.
    Register(Register, Option<i64>),
    /// The row may be right, but the audit cannot tell.
    Unsupported,
}

impl Row {
    fn rule(&self, register: Register) -> Option<&Rule> {
        self.rules.iter().find(|(column, _)| *column == register).map(|(_, rule)| rule)
    }

    /// The first frame of a thread, which has no caller.
    pub(super) fn is_outermost(&self, machine: Machine) -> bool {
        self.rule(machine.return_address()) == Some(&Rule::Undefined)
    }

    pub(super) fn check(&self, state: &State, convention: Convention, machine: Machine) -> Result<(), Mismatch> {
        let cfa = evaluate(&self.cfa, None, state).ok_or(Mismatch::Unsupported)?;
        // Where the callee pops, an exit may move the frame's top; the other rules then show whether the row is right.
        let may_move = convention.popped_bytes.is_some() && matches!(cfa, Value::Stack(Place { base: 0, .. }));
        if cfa != Value::Stack(Place::in_frame(0)) && !may_move {
            return Err(Mismatch::FrameAddress(cfa));
        }
        for register in convention.preserved.with(machine.return_address()).iter() {
            let recovered = match self.rule(register) {
                Some(Rule::Undefined) => continue,
                Some(rule) => evaluate(rule, Some(cfa), state).ok_or(Mismatch::Unsupported)?,
                None => state.get(register),
            };
            if recovered != Value::Entry(register) {
                return Err(Mismatch::Register(register, state.slot_of(Value::Entry(register))));
            }
        }
        Ok(())
    }

    pub(super) fn explain(&self, mismatch: Mismatch, machine: Machine) -> String {
        let said = format!("the unwind row says cfa={}", self.cfa.describe(machine));
        match (mismatch, &self.cfa) {
            (Mismatch::FrameAddress(Value::Stack(Place { base: 0, offset, .. })), &Rule::Relative(base, wrong)) => {
                format!(
                    "{said}, but the code has cfa={}",
                    Rule::Relative(base, wrong.wrapping_sub(offset)).describe(machine)
                )
            }
            (Mismatch::FrameAddress(Value::Varies), _) => {
                format!("{said}, but paths arrive here with different stack depths")
            }
            (Mismatch::Register(register, slot), _) => {
                let name = machine.register_name(register);
                let said = self
                    .rule(register)
                    .map_or(format!("{name} is unchanged"), |rule| format!("{name}={}", rule.describe(machine)));
                let actual = slot.map_or("not there".into(), |offset| format!("at [cfa{offset:+}]"));
                format!("the unwind row says {said}, but the caller's value is {actual}")
            }
            _ => format!("{said}, which is not the frame's address here"),
        }
    }

    /// The row as text, or only how it differs from the one before.
    pub fn describe(&self, previous: Option<&Row>, machine: Machine) -> String {
        let mut parts: Vec<String> = Vec::new();
        if previous.is_none_or(|previous| previous.cfa != self.cfa) {
            parts.push(format!("cfa={}", self.cfa.describe(machine)));
        }
        for (register, rule) in &self.rules {
            if previous.is_none_or(|previous| previous.rule(*register) != Some(rule)) {
                parts.push(format!("{}={}", machine.register_name(*register), rule.describe(machine)));
            }
        }
        let restored =
            previous.into_iter().flat_map(|row| &row.rules).filter(|(register, _)| self.rule(*register).is_none());
        parts.extend(restored.map(|(register, _)| format!("{}=same", machine.register_name(*register))));
        parts.join(" ")
    }
}

impl Rule {
    fn describe(&self, machine: Machine) -> String {
        let expression = |steps: &[Operator]| {
            let words = steps.iter().map(|step| match *step {
                Operator::Register(register) => machine.register_name(register),
                Operator::Constant(constant) => (constant as i64).to_string(),
                Operator::Apply(Operation::Subtract) => "minus".into(),
                Operator::Apply(_) => "plus".into(),
                Operator::Dereference => "deref".into(),
                Operator::Unsupported => "expression".into(),
            });
            words.collect::<Vec<String>>().join(" ")
        };
        match self {
            Rule::Undefined => "undefined".into(),
            Rule::Saved(offset) => format!("[cfa{offset:+}]"),
            Rule::Relative(register, 0) => machine.register_name(*register),
            Rule::Relative(register, offset) => format!("{}{offset:+}", machine.register_name(*register)),
            Rule::SavedAt(steps) => format!("[{}]", expression(steps)),
            Rule::Computed(steps) => format!("({})", expression(steps)),
        }
    }
}

fn evaluate(rule: &Rule, cfa: Option<Value>, state: &State) -> Option<Value> {
    let run = |steps: &[Operator]| {
        let mut stack: Vec<Value> = cfa.into_iter().collect();
        for &step in steps {
            let value = match step {
                Operator::Register(register) => state.get(register),
                Operator::Constant(constant) => Value::Constant(constant),
                Operator::Apply(operation) => {
                    let right = stack.pop()?;
                    stack.pop()?.apply(operation, right, 0)
                }
                Operator::Dereference => state.slot(stack.pop()?),
                Operator::Unsupported => return None,
            };
            stack.push(value);
        }
        stack.pop()
    };
    match rule {
        Rule::Undefined => None,
        Rule::Saved(offset) => Some(state.slot(cfa?.plus(*offset))),
        Rule::Relative(register, offset) => Some(state.get(*register).plus(*offset)),
        Rule::SavedAt(steps) => Some(state.slot(run(steps)?)),
        Rule::Computed(steps) => run(steps),
    }
}
