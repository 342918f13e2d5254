//! Reduces an expression to what a relocation can hold, once labels have addresses.

use smallvec::SmallVec;

use super::expression::{MAX_DEPTH, Meaning, Name, Names, Operator, Term};

/// Symbols can be set so that an expression doubles with each.
const MOST_STEPS: u32 = 1 << 16;
const NOT_LINEAR: &str = "no relocation can express this";

/// `plus - minus + constant`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    pub plus: Option<Name>,
    pub minus: Option<Name>,
    pub constant: i64,
}

/// Says in what a symbol lies, by any number, and at which offset. Symbols that lie in the same cancel.
pub type Locate<'a> = &'a dyn Fn(Name) -> Option<(u32, u64)>;

#[derive(Default)]
struct Sum {
    /// Each with whether it is subtracted.
    symbols: SmallVec<[(Name, bool); 2]>,
    constant: i64,
}

struct Evaluation<'a> {
    names: &'a Names,
    locate: Locate<'a>,
    steps: u32,
}

pub fn evaluate(names: &Names, term: Term, locate: Locate) -> Result<Value, &'static str> {
    let Sum { symbols, constant } = Evaluation { names, locate, steps: 0 }.sum(term, 0)?;
    let (plus, minus) = match symbols[..] {
        [] => (None, None),
        [(plus, false)] => (Some(plus), None),
        [(plus, false), (minus, true)] | [(minus, true), (plus, false)] => (Some(plus), Some(minus)),
        _ => return Err(NOT_LINEAR),
    };
    Ok(Value { plus, minus, constant })
}

impl Evaluation<'_> {
    fn sum(&mut self, term: Term, depth: u32) -> Result<Sum, &'static str> {
        self.steps += 1;
        if depth > MAX_DEPTH || self.steps > MOST_STEPS {
            return Err("this expression depends on itself, or nests too deep");
        }
        let (mut sum, more) = match term {
            Term::Constant(value) => (Sum::default(), value),
            Term::Symbol(name, offset) => match self.names.entries[name].meaning {
                Meaning::Equated(other) => (self.sum(other, depth + 1)?, offset),
                _ => (Sum { symbols: [(name, false)].into_iter().collect(), constant: 0 }, offset),
            },
            Term::Node(node) => {
                let node = self.names.nodes[node];
                let (mut left, right) = (self.sum(node.left, depth + 1)?, self.sum(node.right, depth + 1)?);
                return match node.operator {
                    Operator::Add | Operator::Subtract => {
                        self.add(&mut left, right, node.operator == Operator::Subtract);
                        Ok(left)
                    }
                    _ if left.symbols.is_empty() && right.symbols.is_empty() => {
                        Ok(Sum { constant: node.operator.apply(left.constant, right.constant)?, ..Sum::default() })
                    }
                    _ => Err(NOT_LINEAR),
                };
            }
        };
        sum.constant = sum.constant.wrapping_add(more);
        Ok(sum)
    }

    fn add(&self, sum: &mut Sum, other: Sum, subtracts: bool) {
        let signed = |value: i64, is_negative: bool| if is_negative { value.wrapping_neg() } else { value };
        sum.constant = sum.constant.wrapping_add(signed(other.constant, subtracts));
        for (name, is_negative) in other.symbols {
            let is_negative = is_negative != subtracts;
            let distance = |from: Name| match ((self.locate)(from), (self.locate)(name)) {
                (Some(from), Some(to)) if from.0 == to.0 => Some(to.1.wrapping_sub(from.1) as i64),
                _ => (from == name).then_some(0),
            };
            let mut opposites = sum.symbols.iter().enumerate().filter(|(_, it)| it.1 != is_negative);
            match opposites.find_map(|(index, it)| Some((index, distance(it.0)?))) {
                Some((index, distance)) => {
                    sum.symbols.remove(index);
                    sum.constant = sum.constant.wrapping_add(signed(distance, is_negative));
                }
                None => sum.symbols.push((name, is_negative)),
            }
        }
    }
}
