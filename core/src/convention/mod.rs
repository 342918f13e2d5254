//! Calling conventions as data. Callers, callees and the frame all read the same entry of a target's table.

mod assign;

pub use assign::{Assignment, Part, Place};

use crate::ir::ConventionNumber;
use crate::machine::{Clobbers, Register, RegisterSet};
use crate::target::Machine;

/// The rules by which arguments are dealt to the registers and the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Each part takes the next register of its class; the halves of an `i128` stay together.
    SystemV,
    /// As System V, but an array goes whole into registers or whole on the stack, an `i128` starts at an even
    /// register, and a class that has overflowed once takes no more registers.
    Aapcs,
}

#[derive(Clone, Copy, Debug)]
pub struct Convention {
    pub number: ConventionNumber,
    pub style: Style,
    /// By class.
    pub arguments: [&'static [Register]; 2],
    pub results: [&'static [Register]; 2],
    /// How many of the float result registers scalars may take; vectors may take all.
    pub scalar_float_results: usize,
    /// How many more floats return on the x87 stack, where `x86_fp80` always does.
    pub float_stack_results: usize,
    pub preserved: RegisterSet,
    /// Float registers of which only the low eight bytes are preserved.
    pub preserved_low_half: RegisterSet,
    /// Where an `sret` pointer goes, if not with the other arguments.
    pub struct_return: Option<Register>,
    /// Where the callee gives the `sret` pointer back.
    pub struct_return_result: Option<Register>,
    pub nest: Register,
    /// Tells a variadic callee how many float registers hold arguments.
    pub float_count: Option<Register>,
    pub stack_alignment: u32,
}

impl Convention {
    pub fn clobbers(&self) -> Clobbers {
        Clobbers {
            whole: RegisterSet::ALL - self.preserved - self.preserved_low_half,
            upper_half: self.preserved_low_half,
        }
    }

    /// Whether a function of the convention `caller` may end by jumping to one of this, passing these registers.
    pub fn can_take_over_from(&self, caller: &Convention, arguments: RegisterSet) -> bool {
        let returns_alike = self.results == caller.results && self.scalar_float_results == caller.scalar_float_results;
        let owed = caller.preserved | caller.preserved_low_half;
        returns_alike
            && (caller.preserved - self.preserved).is_empty()
            && (owed - self.preserved - self.preserved_low_half).is_empty()
            && (owed & arguments).is_empty()
    }

    /// Whether a call survives the dynamic linker's resolver, which keeps only what C passes and preserves.
    pub fn suits_lazy_binding(&self, machine: &Machine) -> bool {
        let c = &machine.conventions[0];
        (self.preserved, self.preserved_low_half, self.arguments) == (c.preserved, c.preserved_low_half, c.arguments)
    }
}
