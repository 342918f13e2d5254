//! Virtual registers, and what an instruction demands of each.

use super::{Class, Register};

crate::id! {
    /// A virtual register, numbered densely within one function.
    pub struct VReg = "v";
}
crate::id! {
    pub struct RecipeId = "recipe";
}

#[derive(Clone, Copy, Debug)]
pub struct VRegInfo {
    pub class: Class,
    /// The bytes that matter: a power of two from 4 to 64. A move or spill need carry no more, and no use reads more.
    pub width: u8,
    /// It has no definition: it is made from its recipe wherever it is needed. Only edge arguments and fixed uses
    /// can be floating.
    pub is_floating: bool,
    /// An instruction that computes it from nothing, to be repeated in place of a spill and reload.
    pub recipe: RecipeId,
}

bitflags::bitflags! {
    /// An instruction reads its plain uses, then writes its plain definitions, which may therefore share their
    /// registers.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Role: u8 {
        const DEFINITION = 1;
        /// For a use: still read after the definitions are written, so it shares a register with none of them.
        /// For a definition: written before the uses are read, so it shares a register with none of them.
        const OVERLAPS = 2;
        /// A use that would like the register of the instruction's first operand, which is a definition. It is only
        /// a wish: the encoder adds the move that a two-address instruction needs.
        const TIED = 4;
        /// A use that may be read from its spill slot. At most one per instruction is, and only an instruction
        /// with no anchor has such uses.
        const MAY_BE_MEMORY = 8;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub register: VReg,
    pub role: Role,
    /// The register that it must be in at this instruction, or `NONE`. That one need not be allocatable, and one
    /// value may be used in several. The instruction's free operands never get it unless they hold the same value.
    pub fixed: Register,
    /// Where the allocator put it.
    pub location: Register,
    /// The bytes that the instruction accesses. For the encoder alone.
    pub width: u8,
}

const _: () = assert!(size_of::<Operand>() == 8);

impl Operand {
    #[inline]
    pub fn read(register: VReg, width: u8) -> Operand {
        Operand { register, role: Role::empty(), fixed: Register::NONE, location: Register::NONE, width }
    }

    #[inline]
    pub fn write(register: VReg, width: u8) -> Operand {
        Operand::read(register, width).with(Role::DEFINITION)
    }

    #[inline]
    pub fn with(self, role: Role) -> Operand {
        Operand { role: self.role | role, ..self }
    }

    /// A late use, or an early definition.
    #[inline]
    pub fn overlapping(self) -> Operand {
        self.with(Role::OVERLAPS)
    }

    #[inline]
    pub fn tied(self) -> Operand {
        self.with(Role::TIED)
    }

    #[inline]
    pub fn or_memory(self) -> Operand {
        self.with(Role::MAY_BE_MEMORY)
    }

    #[inline]
    pub fn in_register(self, fixed: Register) -> Operand {
        Operand { fixed, ..self }
    }

    #[inline]
    pub fn at(self, location: Register) -> Operand {
        Operand { location, ..self }
    }

    #[inline]
    pub fn is_definition(&self) -> bool {
        self.role.contains(Role::DEFINITION)
    }
}
