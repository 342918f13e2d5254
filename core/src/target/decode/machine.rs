//! The registers of each machine, by their DWARF numbers.

use crate::triple::Architecture;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    AArch64,
}

/// A DWARF register number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

impl Register {
    /// Carries a value from one effect of an instruction to the next.
    pub const SCRATCH: Register = Register(96);
}

/// Bit *n* is DWARF register *n*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(pub u128);

impl RegisterSet {
    const fn range(first: u8, last: u8) -> u128 {
        (2 << last) - (1 << first)
    }

    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub fn with(self, register: Register) -> RegisterSet {
        RegisterSet(self.0 | 1 << register.0)
    }

    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let lowest = (self.0 != 0).then(|| Register(self.0.trailing_zeros() as u8))?;
            self.0 &= self.0 - 1;
            Some(lowest)
        })
    }
}

impl Machine {
    pub fn of(architecture: Architecture) -> Machine {
        match architecture {
            Architecture::X86_64 => Machine::X86_64,
            Architecture::AArch64 => Machine::AArch64,
        }
    }

    pub fn stack_pointer(self) -> Register {
        match self {
            Machine::X86_64 => Register(7),
            Machine::AArch64 => Register(31),
        }
    }

    pub fn frame_pointer(self) -> Register {
        match self {
            Machine::X86_64 => Register(6),
            Machine::AArch64 => Register(29),
        }
    }

    /// The column of the unwind table that holds the return address.
    pub fn return_address(self) -> Register {
        match self {
            Machine::X86_64 => Register(16),
            Machine::AArch64 => Register(30),
        }
    }

    /// The bytes that a call pushes.
    pub fn call_size(self) -> i64 {
        match self {
            Machine::X86_64 => 8,
            Machine::AArch64 => 0,
        }
    }

    /// The integer and vector registers, less the stack pointer and the return address.
    pub fn data_registers(self) -> RegisterSet {
        RegisterSet(match self {
            Machine::X86_64 => RegisterSet::range(0, 6) | RegisterSet::range(8, 15) | RegisterSet::range(17, 32),
            Machine::AArch64 => RegisterSet::range(0, 29) | RegisterSet::range(64, 95),
        })
    }

    pub fn preserved_by_c(self) -> RegisterSet {
        RegisterSet(match self {
            Machine::X86_64 => 1 << 3 | 1 << 6 | RegisterSet::range(12, 15),
            Machine::AArch64 => RegisterSet::range(19, 29) | RegisterSet::range(72, 79),
        })
    }

    pub fn register_name(self, Register(number): Register) -> String {
        match (self, number) {
            (Machine::X86_64, 0..=7) => {
                ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"][usize::from(number)].into()
            }
            (Machine::X86_64, 8..=15) => format!("r{number}"),
            (Machine::X86_64, 16) => "rip".into(),
            (Machine::X86_64, 17..=32) => format!("xmm{}", number - 17),
            (Machine::AArch64, 0..=30) => format!("x{number}"),
            (Machine::AArch64, 31) => "sp".into(),
            (Machine::AArch64, 64..=95) => format!("v{}", number - 64),
            _ => format!("register {number}"),
        }
    }
}
