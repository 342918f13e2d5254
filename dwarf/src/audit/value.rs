//! What the audit knows about the contents of a register or stack slot.

use objwright_core::target::decode::{Operation, Register};

/// An address on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Zero for the canonical frame address; else the address of the instruction that realigned a pointer.
    pub base: u32,
    /// The base is a multiple of 2 to this power.
    pub alignment: u8,
    pub offset: i64,
}

impl Place {
    pub const fn in_frame(offset: i64) -> Place {
        Place { base: 0, alignment: 4, offset }
    }
}

/// Some entry of a table, worth `origin + (entry << shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table {
    pub address: u32,
    pub origin: u32,
    /// The highest index, or `u16::MAX` if no comparison bounds it.
    pub last: u16,
    pub entry_size: u8,
    pub signed: bool,
    pub shift: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Unknown,
    /// What this register held on entry.
    Entry(Register),
    Stack(Place),
    /// Different stack addresses on different paths.
    Varies,
    Constant(u64),
    AtMost(u16),
    Element(Table),
}

impl Value {
    pub fn is_on_stack(self) -> bool {
        matches!(self, Value::Stack(_) | Value::Varies)
    }

    pub fn join(self, other: Value) -> Value {
        match (self, other) {
            _ if self == other => self,
            (Value::Stack(_) | Value::Varies, Value::Stack(_) | Value::Varies) => Value::Varies,
            (Value::AtMost(one), Value::AtMost(other)) => Value::AtMost(one.max(other)),
            (Value::Element(one), Value::Element(other)) if Table { last: other.last, ..one } == other => {
                Value::Element(Table { last: one.last.max(other.last), ..one })
            }
            _ => Value::Unknown,
        }
    }

    pub fn plus(self, amount: i64) -> Value {
        match self {
            _ if amount == 0 => self,
            Value::Stack(place) => Value::Stack(Place { offset: place.offset.wrapping_add(amount), ..place }),
            Value::Constant(constant) => Value::Constant(constant.wrapping_add_signed(amount)),
            Value::Element(table) => {
                Value::Element(Table { origin: table.origin.wrapping_add(amount as u32), ..table })
            }
            Value::Varies => Value::Varies,
            Value::Unknown | Value::Entry(_) | Value::AtMost(_) => Value::Unknown,
        }
    }

    /// `address` is the instruction's, and names the result of a realignment.
    pub fn apply(self, operation: Operation, right: Value, address: u64) -> Value {
        use Value::{Constant, Element, Stack};
        match (operation, self, right) {
            (Operation::Add, value, Constant(amount)) | (Operation::Add, Constant(amount), value) => {
                value.plus(amount as i64)
            }
            (Operation::Subtract, value, Constant(amount)) => value.plus(amount.wrapping_neg() as i64),
            (Operation::And, Constant(left), Constant(right)) => Constant(left & right),
            (Operation::And, Stack(_), Constant(mask)) if mask.wrapping_neg().is_power_of_two() => {
                Stack(Place { base: address as u32, alignment: mask.trailing_zeros() as u8, offset: 0 })
            }
            (Operation::Or, Constant(left), Constant(right)) => Constant(left | right),
            (Operation::ShiftLeft, value, Constant(0)) => value,
            (Operation::ShiftLeft, Constant(left), Constant(amount @ ..64)) => Constant(left << amount),
            (Operation::ShiftLeft, Element(table @ Table { origin: 0, shift: 0, .. }), Constant(amount @ ..4)) => {
                Element(Table { shift: amount as u8, ..table })
            }
            _ => Value::Unknown,
        }
    }

    pub fn extend(self, bytes: u8, signed: bool) -> Value {
        match self {
            _ if bytes >= 8 => self,
            Value::Constant(constant) => Value::Constant(extend(constant, bytes, signed)),
            Value::AtMost(_) => self,
            Value::Element(table @ Table { origin: 0, shift: 0, .. }) if table.entry_size <= bytes => {
                Value::Element(Table { signed: if table.entry_size == bytes { signed } else { table.signed }, ..table })
            }
            _ => Value::Unknown,
        }
    }
}

pub fn extend(value: u64, bytes: u8, signed: bool) -> u64 {
    let unused = 64 - 8 * u32::from(bytes);
    if signed { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
}
