//! Turns a `DIExpression` into a formula for a debugger's stack of 64-bit words.
//!
//! The IR computes in its own widths, and the upper bits of a narrow integer are undefined. So the builder follows
//! each entry's width and extends it wherever those bits would count. What it cannot make exact, it refuses.

use crate::codegen::machine::Anchor;
use crate::error::Result;
pub(super) use crate::image::debug::Term;
use crate::ir::SymbolId;
use crate::ir::debug::{Expression, Fragment, NodeId, Nodes, Operation, Operator};

crate::id! {
    /// A value whose moves among registers and spill slots are followed.
    pub struct Name = "name";
}

/// A term, or one that only allocation and the frame can complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum OpenTerm {
    Term(Term),
    /// The address of a place in the frame.
    Address(Anchor),
    /// The `width` bytes at an offset in the argument area.
    Argument {
        offset: i32,
        width: u8,
    },
    /// The pointer in a slot.
    Pointer(Anchor),
    Tracked(Name),
}

/// The width of a constant that fits whatever it is combined with.
const ANY_WIDTH: u32 = 0;

#[derive(Default)]
pub(super) struct Formula {
    pub steps: Vec<OpenTerm>,
    /// How many low bits of each entry on the stack are defined.
    widths: Vec<u32>,
}

impl Formula {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.widths.clear();
    }

    pub fn term(&mut self, term: Term) {
        self.steps.push(OpenTerm::Term(term));
    }

    pub fn push(&mut self, step: OpenTerm, bits: u32) {
        self.steps.push(step);
        self.widths.push(bits);
    }

    pub fn constant(&mut self, value: i64) {
        self.push(OpenTerm::Term(Term::Constant(value)), ANY_WIDTH);
    }

    /// The width of the top entry, if the debugger can compute with it.
    fn width(&self) -> Option<u32> {
        self.widths.last().copied().filter(|&bits| bits <= 64)
    }

    pub fn offset(&mut self, offset: i64) -> Option<()> {
        self.width()?;
        match self.steps.last_mut()? {
            OpenTerm::Term(Term::Offset(sum) | Term::Constant(sum)) => *sum = sum.wrapping_add(offset),
            _ if offset == 0 => {}
            _ => self.term(Term::Offset(offset)),
        }
        Some(())
    }

    /// Fills the top entry's upper bits, taking it to be `bits` wide.
    fn fill(&mut self, bits: u32, is_signed: bool) {
        let spare = i64::from(64 - bits);
        let terms: &[Term] = match self.steps.last_mut() {
            _ if bits == ANY_WIDTH || bits == 64 => &[],
            Some(OpenTerm::Term(Term::Constant(value))) => {
                *value = if is_signed { *value << spare >> spare } else { *value & (u64::MAX >> spare) as i64 };
                &[]
            }
            _ if is_signed => &[
                Term::Constant(spare),
                Term::Operator(Operator::ShiftLeft),
                Term::Constant(spare),
                Term::Operator(Operator::ShiftRightArithmetic),
            ],
            _ => &[Term::Constant((u64::MAX >> spare) as i64), Term::Operator(Operator::And)],
        };
        self.steps.extend(terms.iter().copied().map(OpenTerm::Term));
    }

    /// Extends or truncates the top entry.
    pub fn resize(&mut self, bits: u32, is_signed: bool) -> Option<()> {
        let old = self.width().filter(|_| (1..=64).contains(&bits))?;
        if bits > old {
            self.fill(old, is_signed);
        }
        *self.widths.last_mut()? = bits;
        Some(())
    }

    pub fn apply(&mut self, operator: Operator) -> Option<()> {
        use Operator::*;
        let right = self.width()?;
        self.widths.pop();
        let left = self.width()?;
        let bits = left.max(right);
        let exact_as_signed = match operator {
            ShiftRightLogical | Equal | NotEqual => Some(false),
            ShiftRightArithmetic | SignedDivide => Some(true),
            _ => None,
        };
        // Operands differ in width only where an index is added to an address.
        let filling = |width: u32| match exact_as_signed {
            _ if width != ANY_WIDTH && width < bits => Some((width, true)),
            _ => exact_as_signed.filter(|_| bits % 64 != 0).map(|is_signed| (bits, is_signed)),
        };
        if let Some((width, is_signed)) = filling(right).or((operator == ShiftLeft).then_some((right, false))) {
            self.fill(width, is_signed);
        }
        if let Some((width, is_signed)) = filling(left) {
            self.term(Term::Operator(Swap));
            self.fill(width, is_signed);
            self.term(Term::Operator(Swap));
        }
        *self.widths.last_mut()? = if matches!(operator, Equal | NotEqual) { 64 } else { bits };
        match (operator, self.steps.last()) {
            (Add | Subtract, Some(&OpenTerm::Term(Term::Constant(value)))) => {
                self.steps.pop();
                return self.offset(if operator == Add { value } else { value.wrapping_neg() });
            }
            _ => self.term(Term::Operator(operator)),
        }
        Some(())
    }

    fn load(&mut self, bytes: u64) -> Option<()> {
        self.width().filter(|_| (1..=8).contains(&bytes))?;
        *self.widths.last_mut()? = 64;
        self.term(Term::Load(bytes as u8));
        Some(())
    }

    /// Takes the top entry as the variable's value.
    pub fn end_as_value(&mut self) -> Option<()> {
        let bits = self.widths.pop()?;
        if bits < 64 && !(bits >= 8 && bits.is_power_of_two()) {
            self.fill(bits, false);
        }
        self.term(Term::IsValue);
        Some(())
    }

    /// Builds the whole formula of an expression, whose operands `operand` pushes.
    pub fn evaluate(
        &mut self,
        expression: &Expression,
        is_address: bool,
        mut operand: impl FnMut(&mut Formula, usize) -> Option<()>,
    ) -> Option<()> {
        let operations = &expression.operations[..];
        let mut is_value = operations.is_empty() && !is_address;
        if !operations.iter().any(|operation| matches!(operation, Operation::Argument(_))) {
            operand(self, 0)?;
        }
        for (index, &operation) in operations.iter().enumerate() {
            let is_last = index + 1 == operations.len();
            match operation {
                Operation::IsValue if is_last => is_value = true,
                // The value is what lies at the address.
                Operation::Dereference if is_last && !is_address => {}
                Operation::Dereference => self.load(8)?,
                Operation::Load(bytes) => self.load(bytes.into())?,
                Operation::Argument(index) => operand(self, index as usize)?,
                Operation::Constant(value) => self.constant(value),
                Operation::Offset(offset) => self.offset(offset)?,
                Operation::Convert { bits, is_signed } => self.resize(bits, is_signed)?,
                Operation::Not => {
                    self.constant(-1);
                    self.apply(Operator::Xor)?;
                }
                Operation::Apply(operator) => self.apply(operator)?,
                Operation::IsValue | Operation::Unknown => return None,
            }
        }
        if is_value { self.end_as_value() } else { self.width().filter(|&bits| bits % 64 == 0).map(drop) }
    }
}

/// The formula of a global variable, or of a part of one. It is empty if there is none.
pub fn global_formula(nodes: Nodes, id: NodeId, symbol: Option<SymbolId>) -> Result<(Fragment, Vec<Term>)> {
    let (expression, mut formula) = (nodes.expression(id)?, Formula::default());
    let is_constant = matches!(expression.operations[..], [Operation::Constant(_), Operation::IsValue]);
    let address = |formula: &mut Formula, _: usize| match symbol {
        _ if is_constant => Some(()),
        _ => symbol.map(|symbol| formula.push(OpenTerm::Term(Term::Symbol(symbol)), 64)),
    };
    if formula.evaluate(&expression, true, address).is_none() {
        formula.clear();
    }
    let terms =
        formula.steps.iter().filter_map(|step| if let OpenTerm::Term(term) = step { Some(*term) } else { None });
    Ok((expression.fragment, terms.collect()))
}

/// Appends the terms of one fragment to a variable's formula, which has described the bits up to `done`.
pub fn append_fragment(formula: &mut Vec<Term>, done: &mut u32, fragment: Fragment, terms: &[Term]) {
    if terms.is_empty() || fragment.start < *done {
        return;
    }
    if fragment.start > *done {
        formula.push(Term::Piece(fragment.start - *done));
    }
    formula.extend_from_slice(terms);
    if fragment != Fragment::WHOLE && !matches!(terms.last(), Some(Term::Piece(_))) {
        formula.push(Term::Piece(fragment.end - fragment.start));
    }
    *done = fragment.end;
}
