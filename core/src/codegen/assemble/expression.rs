//! Expressions, and the symbols that they name.
//!
//! Whatever is known is folded as it is read. The rest stays a tree until the layout gives it a value.

use super::fault::{Fault, Parsed};
use super::symbols::Attributes;
use crate::id;
use crate::id::IdVec;
use rustc_hash::FxHashMap;

/// How deep an expression may nest, through the symbols that it names too.
pub const MAX_DEPTH: u32 = 200;

id! {
    /// A symbol or label. A name that is set again gets a new one.
    pub struct Name = "name";
}

id! {
    pub struct NodeId = "node";
}

id! {
    /// A section, or one subsection of it.
    pub struct RunId = "run";
}

/// A place before layout: after `offset` fixed bytes of its run, and `gaps` pieces whose sizes are still open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub run: RunId,
    pub gaps: u32,
    pub offset: u32,
}

/// What follows the `@` in `symbol@PLT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specifier {
    Plt,
    PltOff,
    Got,
    GotOff,
    GotPcRel,
    GotPcRelNoRelax,
    GotTpOff,
    TpOff,
    DtpOff,
    TlsGd,
    TlsLd,
    TlsDesc,
    TlsCall,
    Size,
    SecRel,
    ImageRel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expression {
    pub term: Term,
    pub specifier: Option<Specifier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Constant(i64),
    /// A symbol plus a constant.
    Symbol(Name, i64),
    Node(NodeId),
}

impl Expression {
    /// The value, if it is known already. It is not for a symbol that is set further on.
    pub fn constant(self) -> Option<i64> {
        match self.term {
            Term::Constant(value) if self.specifier.is_none() => Some(value),
            _ => None,
        }
    }
}

impl From<Term> for Expression {
    fn from(term: Term) -> Expression {
        Expression { term, specifier: None }
    }
}

impl From<i64> for Expression {
    fn from(value: i64) -> Expression {
        Term::Constant(value).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    OrNot,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Both,
    Either,
}

impl Operator {
    pub fn apply(self, left: i64, right: i64) -> Result<i64, &'static str> {
        // A comparison that holds is all ones.
        let truth = |holds: bool| -i64::from(holds);
        let count = u32::try_from(right).unwrap_or(u32::MAX);
        Ok(match self {
            Operator::Divide | Operator::Remainder if right == 0 => return Err("division by zero"),
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => left.wrapping_div(right),
            Operator::Remainder => left.wrapping_rem(right),
            Operator::ShiftLeft => left.checked_shl(count).unwrap_or(0),
            Operator::ShiftRight => (left as u64).checked_shr(count).unwrap_or(0) as i64,
            Operator::And => left & right,
            Operator::Or => left | right,
            Operator::OrNot => left | !right,
            Operator::Xor => left ^ right,
            Operator::Equal => truth(left == right),
            Operator::NotEqual => truth(left != right),
            Operator::Less => truth(left < right),
            Operator::LessOrEqual => truth(left <= right),
            Operator::Greater => truth(left > right),
            Operator::GreaterOrEqual => truth(left >= right),
            Operator::Both => i64::from(left != 0 && right != 0),
            Operator::Either => i64::from(left != 0 || right != 0),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub operator: Operator,
    pub left: Term,
    pub right: Term,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    #[default]
    Undefined,
    Label(Place),
    Equated(Term),
    /// The linker gives it room.
    Common {
        alignment: u64,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Empty for a label that the assembler made.
    pub text: Box<str>,
    pub meaning: Meaning,
    pub attributes: Attributes,
    /// A `.weakref` names it.
    pub is_weakly_referenced: bool,
}

/// Every symbol and expression of one assembly.
#[derive(Debug, Default)]
pub struct Names {
    pub entries: IdVec<Name, Entry>,
    pub nodes: IdVec<NodeId, Node>,
    /// What `.` stands for.
    pub here: Place,
    by_text: FxHashMap<Box<str>, Name>,
    /// For each numbered label, its last definition and its next.
    numbered: FxHashMap<u64, [Name; 2]>,
}

impl Names {
    pub fn find(&self, text: &str) -> Option<Name> {
        self.by_text.get(text).copied()
    }

    pub fn named(&mut self, text: &str) -> Name {
        self.find(text).unwrap_or_else(|| self.rebind(text))
    }

    /// Makes `text` stand for a new symbol from here on.
    pub fn rebind(&mut self, text: &str) -> Name {
        let name = self.entries.push(Entry { text: text.into(), ..Entry::default() });
        self.by_text.insert(text.into(), name);
        name
    }

    pub fn unnamed(&mut self, meaning: Meaning) -> Name {
        self.entries.push(Entry { meaning, ..Entry::default() })
    }

    /// The label that `1b` means.
    pub fn previous(&self, number: u64) -> Option<Name> {
        self.numbered.get(&number)?[0].get()
    }

    /// The label that `1f` means.
    pub fn following(&mut self, number: u64) -> Name {
        let [_, next] = self.numbered.entry(number).or_default();
        if next.get().is_none() {
            *next = self.entries.push(Entry::default());
        }
        *next
    }

    pub fn define_numbered(&mut self, number: u64) {
        let name = self.following(number);
        self.entries[name].meaning = Meaning::Label(self.here);
        self.numbered.insert(number, [name, Name::NONE]);
    }

    /// What a use of the symbol stands for now.
    pub fn term(&self, name: Name) -> Term {
        match self.entries[name].meaning {
            Meaning::Equated(constant @ Term::Constant(_)) => constant,
            _ => Term::Symbol(name, 0),
        }
    }

    /// `left operator right`. A fault points at `column`.
    pub fn combine(
        &mut self,
        operator: Operator,
        left: Expression,
        right: Expression,
        column: u32,
    ) -> Parsed<Expression> {
        if right.specifier.is_some() && (left.specifier.is_some() || operator != Operator::Add) {
            return Err(Fault::new(column, "no relocation can express this"));
        }
        let term = match (operator, left.term, right.term) {
            (_, Term::Constant(a), Term::Constant(b)) => {
                Term::Constant(operator.apply(a, b).map_err(|message| Fault::new(column, message))?)
            }
            (Operator::Add, Term::Symbol(name, a), Term::Constant(b))
            | (Operator::Add, Term::Constant(b), Term::Symbol(name, a)) => Term::Symbol(name, a.wrapping_add(b)),
            (Operator::Subtract, Term::Symbol(name, a), Term::Constant(b)) => Term::Symbol(name, a.wrapping_sub(b)),
            (Operator::Subtract, Term::Symbol(to, a), Term::Symbol(from, b))
                if left.specifier.is_none() && self.distance(from, to).is_some() =>
            {
                Term::Constant(self.distance(from, to).unwrap_or(0).wrapping_add(a).wrapping_sub(b))
            }
            (_, left, right) => Term::Node(self.nodes.push(Node { operator, left, right })),
        };
        Ok(Expression { term, specifier: left.specifier.or(right.specifier) })
    }

    /// The distance between two labels with nothing between them whose size is open.
    fn distance(&self, from: Name, to: Name) -> Option<i64> {
        let ((from, a), (to, b)) = (self.place(from)?, self.place(to)?);
        let bytes = i64::from(to.offset) - i64::from(from.offset);
        (from.run == to.run && from.gaps == to.gaps).then(|| bytes.wrapping_add(b).wrapping_sub(a))
    }

    fn place(&self, mut name: Name) -> Option<(Place, i64)> {
        let mut offset = 0i64;
        for _ in 0..MAX_DEPTH {
            match self.entries[name].meaning {
                Meaning::Label(place) => return Some((place, offset)),
                Meaning::Equated(Term::Symbol(other, more)) => (name, offset) = (other, offset.wrapping_add(more)),
                _ => return None,
            }
        }
        None
    }
}
