//! What selection records for language runtimes: unusual calls, patch points, and where pointers are.

use super::{Anchor, Register, VReg};

use crate::image::ConventionSummary;
use crate::ir::Slot;

#[derive(Clone, Debug, Default)]
pub struct RuntimeFacts {
    /// A `Call`'s `displacement` counts these from 1.
    pub calls: Vec<SpecialCall>,
    /// In a Go function, its register arguments and their spill slots.
    pub homes: Vec<Home>,
    /// In a Go function, the offsets of the pointers among its stack arguments.
    pub pointer_arguments: Vec<u32>,
    /// In a Go function, the values that are pointers.
    pub pointers: Vec<VReg>,
    /// In a Go function, how many slots there were before allocation.
    pub first_spill_slot: usize,
}

impl RuntimeFacts {
    pub fn clear(&mut self) {
        self.calls.clear();
        self.homes.clear();
        self.pointer_arguments.clear();
        self.pointers.clear();
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Home {
    pub register: Register,
    pub width: u8,
    pub offset: u32,
    pub is_pointer: bool,
}

/// A call that takes more than its one instruction, or that the object must describe.
#[derive(Clone, Debug, Default)]
pub struct SpecialCall {
    /// `None` if it follows C's convention, as its caller does.
    pub callee: Option<ConventionSummary>,
    /// A collector may look for references in the frame during it.
    pub is_safepoint: bool,
    /// For a call from one Go function to another, the callee's rules.
    pub go: Option<&'static GoRules>,
    /// A safepoint's root slots. In a Go function, after allocation: the spill slots that hold live pointers.
    pub pointer_slots: Vec<Slot>,
    pub patch: Option<Patch>,
    /// The stack map that its return address gets.
    pub statepoint: Option<Patch>,
}

/// A stack map, with the bytes that a runtime may overwrite.
#[derive(Clone, Debug)]
pub struct Patch {
    pub id: u64,
    pub bytes: u32,
    pub target: PatchTarget,
    pub values: Vec<Recorded>,
    /// It is a patch point, which lists the registers that must survive it.
    pub is_call: bool,
}

/// What the bytes of a patch point call until they are overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchTarget {
    Nothing,
    Address(u64),
    Symbol(Anchor),
}

#[derive(Clone, Copy, Debug)]
pub enum Recorded {
    /// In the register of the instruction's operand with this index.
    Operand {
        index: usize,
        size: u16,
    },
    Stored {
        slot: Slot,
        size: u16,
    },
    /// The value is this address.
    Address {
        slot: Slot,
        offset: i32,
    },
    Constant(i64),
}

/// What Go's conventions ask beyond the dealing.
#[derive(Debug)]
pub struct GoRules {
    /// Holds the current goroutine throughout a function's body.
    pub goroutine: Register,
    /// That register is undefined at calls and returns, so it is loaded from thread-local storage.
    pub reloads_goroutine: bool,
    /// Is zero at calls and returns.
    pub zero: Option<Register>,
    /// Give the callee, and the size of its argument area, to the routines that switch between Go's stack and C's.
    pub switch_registers: [Register; 2],
}
