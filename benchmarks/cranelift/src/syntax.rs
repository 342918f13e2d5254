//! A small language that both builders can be given. Every value is a 64-bit integer, and every function gets a
//! pointer to one array of them before its own parameters.

use std::ops;

/// The last function is the one to call. A function calls only itself and earlier ones.
pub type Program = Vec<Function>;

pub struct Function {
    pub name: String,
    /// They are the first variables. The others start as zero.
    pub parameters: usize,
    pub variables: usize,
    pub body: Vec<Statement>,
    pub result: Expression,
}

pub enum Statement {
    Assign(usize, Expression),
    Store { index: Expression, value: Expression },
    If(Less, Vec<Statement>, Vec<Statement>),
    While(Less, Vec<Statement>),
}

/// A signed comparison.
pub struct Less(pub Expression, pub Expression);

pub enum Expression {
    Number(i64),
    Variable(usize),
    Binary(Operator, Box<[Expression; 2]>),
    Load(Box<Expression>),
    Call(usize, Vec<Expression>),
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    And,
    Xor,
    ShiftRight,
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:ident,)*) => {
        $(impl ops::$name for Expression {
            type Output = Expression;

            fn $method(self, right: Expression) -> Expression {
                Expression::Binary(Operator::$operator, Box::new([self, right]))
            }
        })*
    };
}

operators! {
    Add add Add,
    Sub sub Subtract,
    Mul mul Multiply,
    BitAnd bitand And,
    BitXor bitxor Xor,
    Shr shr ShiftRight,
}
