//! Decodes machine code into a few target-neutral effects, and into text.
//!
//! The effects are exact for what frames and jump tables are made of: moves, address arithmetic, loads and stores.
//! Any other instruction is reduced to the registers and memory that it overwrites. Nothing here knows the IR.

mod aarch64;
mod machine;
mod x86_64;

pub use machine::{Machine, Register, RegisterSet};
use smallvec::SmallVec;
pub use x86_64::{Access, Field, FieldRole, fields as x86_64_fields};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Constant(u64),
    /// A value that the effects do not describe.
    Unknown,
}

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Operand,
    pub index: Option<Register>,
    pub shift: u8,
    pub offset: i64,
}

impl Address {
    fn at(base: Register, offset: i64) -> Address {
        Address { base: Operand::Register(base), index: None, shift: 0, offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Subtract,
    And,
    Or,
    ShiftLeft,
}

/// One step of an instruction. Registers are 64 bits wide; a vector register stands for its low 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Copy { to: Register, from: Operand },
    Compute { to: Register, operation: Operation, left: Operand, right: Operand },
    Extend { to: Register, from: Operand, bytes: u8, signed: bool },
    Load { to: Register, address: Address, bytes: u8, signed: bool },
    Store { from: Operand, address: Address, bytes: u16 },
    Compare { left: Register, right: Operand },
    ChangeFlags,
}

impl Effect {
    fn overwrite(to: Register) -> Effect {
        Effect::Copy { to, from: Operand::Unknown }
    }

    fn advance(register: Register, amount: i64) -> Effect {
        let (left, right) = (Operand::Register(register), Operand::Constant(amount as u64));
        Effect::Compute { to: register, operation: Operation::Add, left, right }
    }

    pub fn written_register(self) -> Option<Register> {
        match self {
            Effect::Copy { to, .. } | Effect::Compute { to, .. } => Some(to),
            Effect::Extend { to, .. } | Effect::Load { to, .. } => Some(to),
            Effect::Store { .. } | Effect::Compare { .. } | Effect::ChangeFlags => None,
        }
    }
}

/// When a branch is taken, in terms of the last comparison. The orderings are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Above,
    AtMost,
    AtLeast,
    Below,
    Other,
}

impl Condition {
    pub fn negated(self) -> Condition {
        match self {
            Condition::Equal => Condition::NotEqual,
            Condition::NotEqual => Condition::Equal,
            Condition::Above => Condition::AtMost,
            Condition::AtMost => Condition::Above,
            Condition::AtLeast => Condition::Below,
            Condition::Below => Condition::AtLeast,
            Condition::Other => Condition::Other,
        }
    }
}

/// Where control goes after the effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Goes on to the next instruction and does nothing else.
    Padding,
    Jump(Operand),
    Branch {
        target: u64,
        condition: Condition,
    },
    Call(Operand),
    /// Returns through a register, or through the word at the stack pointer, and then pops arguments.
    Return {
        through: Option<Register>,
        pops: u16,
    },
    Trap,
    /// The bytes are not an instruction that the decoder knows.
    Invalid,
}

type Effects = SmallVec<[Effect; 2]>;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    pub length: u8,
    pub effects: Effects,
    pub flow: Flow,
}

impl Instruction {
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.length)
    }
}

/// Decodes one instruction at a time from the start of a slice that is not empty.
pub struct Decoder {
    machine: Machine,
    x86_64: x86_64::Decoder,
}

impl Decoder {
    pub fn new(machine: Machine) -> Decoder {
        Decoder { machine, x86_64: x86_64::Decoder::new() }
    }

    pub fn decode(&mut self, bytes: &[u8], address: u64) -> Instruction {
        match self.machine {
            Machine::X86_64 => self.x86_64.decode(bytes, address),
            Machine::AArch64 => aarch64::decode(bytes, address),
        }
    }

    /// The instruction's length and assembly text, in Intel's syntax on x86-64.
    pub fn format(&mut self, bytes: &[u8], address: u64) -> (usize, String) {
        match self.machine {
            Machine::X86_64 => self.x86_64.format(bytes, address),
            Machine::AArch64 => aarch64::format(bytes, address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_decode_and_print() {
        let mut random = fastrand::Rng::with_seed(1);
        for machine in [Machine::X86_64, Machine::AArch64] {
            let mut decoder = Decoder::new(machine);
            for _ in 0..200_000 {
                let bytes = &random.u128(..).to_le_bytes()[..random.usize(1..=16)];
                let length = usize::from(decoder.decode(bytes, 0x1000).length);
                assert!((1..=bytes.len()).contains(&length));
                assert_eq!(decoder.format(bytes, 0x1000).0, length);
            }
        }
    }
}
