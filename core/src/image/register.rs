//! Physical registers and sets of them.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    /// Floats and vectors.
    Float,
}

impl Class {
    pub const ALL: [Class; 2] = [Class::Integer, Class::Float];

    pub const fn registers(self) -> RegisterSet {
        RegisterSet((u32::MAX as u64) << (32 * self as u32))
    }
}

/// An integer register's hardware number, or a float register's plus 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

impl Register {
    pub const NONE: Register = Register(255);
    /// As an operand's location: the spill slot that is the instruction's anchor.
    pub const MEMORY: Register = Register(254);

    pub const fn integer(number: u8) -> Register {
        Register(number)
    }

    pub const fn float(number: u8) -> Register {
        Register(32 + number)
    }

    #[inline]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn class(self) -> Class {
        if self.0 < 32 { Class::Integer } else { Class::Float }
    }

    /// `None` for `NONE` and `MEMORY`.
    #[inline]
    pub fn get(self) -> Option<Register> {
        (self.0 < 64).then_some(self)
    }
}

/// Iterates in rising order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegisterSet(pub u64);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet(0);
    pub const ALL: RegisterSet = RegisterSet(u64::MAX);

    pub const fn of(registers: &[Register]) -> RegisterSet {
        match registers {
            [] => RegisterSet::EMPTY,
            [first, rest @ ..] => RegisterSet::of(rest).with(*first),
        }
    }

    /// From `first` to `last`, both included.
    pub const fn range(first: Register, last: Register) -> RegisterSet {
        RegisterSet(u64::MAX << first.0 & u64::MAX >> (63 - last.0))
    }

    #[inline]
    pub const fn with(self, register: Register) -> RegisterSet {
        RegisterSet(self.0 | 1 << register.0)
    }

    #[inline]
    pub const fn without(self, register: Register) -> RegisterSet {
        RegisterSet(self.0 & !(1 << register.0))
    }

    #[inline]
    pub const fn union(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 | other.0)
    }

    #[inline]
    pub fn insert(&mut self, register: Register) {
        *self = self.with(register);
    }

    #[inline]
    pub fn remove(&mut self, register: Register) {
        *self = self.without(register);
    }

    #[inline]
    pub const fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn first(self) -> Option<Register> {
        (!self.is_empty()).then(|| Register(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || self.first().inspect(|&first| self.remove(first)))
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> RegisterSet {
        registers.into_iter().fold(RegisterSet::EMPTY, RegisterSet::with)
    }
}

macro_rules! set_operator {
    ($name:ident $method:ident, $assign_name:ident $assign:ident, $operation:expr) => {
        impl $name for RegisterSet {
            type Output = RegisterSet;

            #[inline]
            fn $method(self, other: RegisterSet) -> RegisterSet {
                let operation: fn(u64, u64) -> u64 = $operation;
                RegisterSet(operation(self.0, other.0))
            }
        }

        impl $assign_name for RegisterSet {
            #[inline]
            fn $assign(&mut self, other: RegisterSet) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitOr bitor, BitOrAssign bitor_assign, |left, right| left | right);
set_operator!(BitAnd bitand, BitAndAssign bitand_assign, |left, right| left & right);
set_operator!(Sub sub, SubAssign sub_assign, |left, right| left & !right);

/// What an instruction destroys besides its own results. It may do so as soon as it has read its plain uses, so
/// late uses and early definitions avoid these registers too; a plain definition may take one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clobbers {
    pub whole: RegisterSet,
    /// Float registers of which only the low eight bytes survive.
    pub upper_half: RegisterSet,
}

impl Clobbers {
    /// The registers in which a value of `width` bytes does not survive.
    #[inline]
    pub fn for_width(self, width: u8) -> RegisterSet {
        if width > 8 { self.whole | self.upper_half } else { self.whole }
    }
}
