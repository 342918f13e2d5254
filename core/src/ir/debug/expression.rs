//! How a variable's value or address is computed from a record's operands.

use smallvec::SmallVec;

/// The bits of a variable that a record speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fragment {
    pub start: u32,
    pub end: u32,
}

impl Fragment {
    pub const WHOLE: Fragment = Fragment { start: 0, end: u32::MAX };

    pub fn overlaps(self, other: Fragment) -> bool {
        self.start < other.end && other.start < self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    SignedDivide,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightLogical,
    ShiftRightArithmetic,
    Equal,
    NotEqual,
    Swap,
}

impl Operator {
    /// Remainders and ordered comparisons are missing, since LLVM writes them alike for signed and unsigned numbers.
    const BINARY: [Operator; 12] = {
        use Operator::*;
        [
            Add,
            Subtract,
            Multiply,
            SignedDivide,
            And,
            Or,
            Xor,
            ShiftLeft,
            ShiftRightLogical,
            ShiftRightArithmetic,
            Equal,
            NotEqual,
        ]
    };

    pub fn code(self) -> gimli::DwOp {
        match self {
            Operator::Add => gimli::DW_OP_plus,
            Operator::Subtract => gimli::DW_OP_minus,
            Operator::Multiply => gimli::DW_OP_mul,
            Operator::SignedDivide => gimli::DW_OP_div,
            Operator::And => gimli::DW_OP_and,
            Operator::Or => gimli::DW_OP_or,
            Operator::Xor => gimli::DW_OP_xor,
            Operator::ShiftLeft => gimli::DW_OP_shl,
            Operator::ShiftRightLogical => gimli::DW_OP_shr,
            Operator::ShiftRightArithmetic => gimli::DW_OP_shra,
            Operator::Equal => gimli::DW_OP_eq,
            Operator::NotEqual => gimli::DW_OP_ne,
            Operator::Swap => gimli::DW_OP_swap,
        }
    }
}

/// A step of a stack machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Pushes one of the record's operands. An expression with none of these starts with the first on the stack.
    Argument(u32),
    Constant(i64),
    Offset(i64),
    /// Reads a pointer at an address.
    Dereference,
    /// Reads this many bytes at an address.
    Load(u8),
    Convert {
        bits: u32,
        is_signed: bool,
    },
    Not,
    Apply(Operator),
    /// The top of the stack is the value, and not its address.
    IsValue,
    /// One that we cannot follow, which leaves the variable without a value.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    pub operations: SmallVec<[Operation; 4]>,
    pub fragment: Fragment,
}

impl Default for Expression {
    fn default() -> Expression {
        Expression { operations: SmallVec::new(), fragment: Fragment::WHOLE }
    }
}

impl Expression {
    // LLVM's own operators.
    pub const FRAGMENT: u64 = 0x1000;
    pub const CONVERT: u64 = 0x1001;
    pub const ARGUMENT: u64 = 0x1005;

    /// Decodes LLVM's form: DWARF's operators by number, each followed by its operands.
    pub fn from_words(mut words: &[u64]) -> Expression {
        let mut expression = Expression::default();
        if let [ref before @ .., Self::FRAGMENT, start, size] = *words {
            let [start, size] = [start, size].map(|bits| bits.min(1 << 30) as u32);
            expression.fragment = Fragment { start, end: start + size.max(1) };
            words = before;
        }
        while let [code, rest @ ..] = words {
            let (operation, taken) = decode(*code, rest).unwrap_or((Operation::Unknown, rest.len()));
            expression.operations.push(operation);
            words = &rest[taken..];
        }
        expression
    }

    /// Whether it gives its one operand unchanged.
    pub fn is_plain(&self) -> bool {
        matches!(self.operations[..], [] | [Operation::IsValue])
    }
}

/// The operation, and how many of `operands` it takes.
fn decode(code: u64, operands: &[u64]) -> Option<(Operation, usize)> {
    let first = operands.first().copied();
    match code {
        Expression::ARGUMENT => return Some((Operation::Argument(first?.try_into().ok()?), 1)),
        Expression::CONVERT => {
            let is_signed = *operands.get(1)? == u64::from(gimli::DW_ATE_signed.0);
            return Some((Operation::Convert { bits: first?.try_into().ok()?, is_signed }, 2));
        }
        _ => {}
    }
    Some(match gimli::DwOp(code.try_into().ok()?) {
        gimli::DW_OP_stack_value => (Operation::IsValue, 0),
        gimli::DW_OP_deref => (Operation::Dereference, 0),
        gimli::DW_OP_deref_size => (Operation::Load(first?.try_into().ok()?), 1),
        gimli::DW_OP_constu | gimli::DW_OP_consts => (Operation::Constant(first? as i64), 1),
        gimli::DW_OP_plus_uconst => (Operation::Offset(first? as i64), 1),
        gimli::DW_OP_lit0 => (Operation::Constant(0), 0),
        gimli::DW_OP_not => (Operation::Not, 0),
        code => (Operation::Apply(Operator::BINARY.into_iter().find(|operator| operator.code() == code)?), 0),
    })
}
