//! Peepholes on allocated code.

use crate::machine::MachineFunction;

pub fn polish(_: &mut MachineFunction) {}
