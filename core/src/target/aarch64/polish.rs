pub fn polish(_: &mut crate::machine::MachineFunction) {}
