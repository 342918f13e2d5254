//! `.eh_frame`: each function's unwind rows, written as the differences between one row and the next.

use gimli::write::{
    Address, CallFrameInstruction, CieId, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable, Result,
    Writer,
};
use gimli::{DwEhPe, Encoding, Format};

use objwright_core::image::{CompiledFunction, Isa, Register, RegisterSet, Unwind};

use rustc_hash::FxHashMap;

use crate::SectionData;

pub(crate) const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
pub(crate) const THROUGH_POINTER: DwEhPe = DwEhPe(RELATIVE.0 | gimli::DW_EH_PE_indirect.0);

/// What a function with landing pads adds to its entry.
#[derive(Clone, Copy)]
pub struct Handlers {
    /// Of a word that holds the personality routine's address.
    pub personality: Address,
    pub exception_table: Address,
}

pub struct UnwindTable {
    isa: &'static Isa,
    table: FrameTable,
    /// By personality, and by whether return addresses are signed with the B key.
    common_entries: FxHashMap<(Option<Address>, bool), CieId>,
}

impl UnwindTable {
    pub fn new(isa: &'static Isa) -> UnwindTable {
        UnwindTable { isa, table: FrameTable::default(), common_entries: FxHashMap::default() }
    }

    /// Describes a function that starts at `address`, and whose code starts `lead` bytes later.
    pub fn add(&mut self, function: &CompiledFunction, address: Address, lead: u32, handlers: Option<Handlers>) {
        let has_b_key = function.unwind.signs_with_b_key && self.isa.return_address_size == 0;
        let key = (handlers.map(|handlers| handlers.personality), has_b_key);
        let common =
            *self.common_entries.entry(key).or_insert_with(|| self.table.add_cie(common_entry(self.isa, key.0, key.1)));
        let mut entry = FrameDescriptionEntry::new(address, lead + function.code.len() as u32);
        entry.lsda = handlers.map(|handlers| handlers.exception_table);
        describe_rows(self.isa, &function.unwind, |offset, instruction| {
            // A row at the very end describes no instruction.
            if (offset as usize) < function.code.len() {
                entry.add_instruction(lead + offset, instruction);
            }
        });
        self.table.add_fde(common, entry);
    }

    pub fn finish(self) -> Result<SectionData> {
        let mut section = EhFrame(SectionData::default());
        self.table.write_eh_frame(&mut section)?;
        if self.common_entries.keys().any(|&(_, has_b_key)| has_b_key) {
            mark_b_key(&mut section.0)?;
        }
        Ok(section.0)
    }
}

/// The canonical frame address at a function's first instruction.
fn entry_frame_address(isa: &'static Isa) -> (gimli::Register, i32) {
    (gimli::Register((isa.dwarf_number)(isa.stack_pointer)), isa.return_address_size as i32)
}

fn common_entry(isa: &'static Isa, personality: Option<Address>, has_b_key: bool) -> CommonInformationEntry {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let return_address = gimli::Register(isa.return_address_column);
    let mut entry = CommonInformationEntry::new(encoding, isa.instruction_unit(), -8, return_address);
    let (register, offset) = entry_frame_address(isa);
    entry.add_instruction(CallFrameInstruction::Cfa(register, offset));
    if offset != 0 {
        entry.add_instruction(CallFrameInstruction::Offset(return_address, -offset));
    }
    entry.fde_address_encoding = RELATIVE;
    entry.personality = personality.map(|address| (THROUGH_POINTER, address));
    entry.lsda_encoding = personality.map(|_| RELATIVE);
    entry.signal_trampoline = has_b_key;
    entry
}

/// gimli cannot write the `B` augmentation. It wrote `S` in its place, which likewise has no data.
fn mark_b_key(section: &mut SectionData) -> Result<()> {
    const AUGMENTATION_OFFSET: usize = 9;
    let mut start: usize = 0;
    while let Some(&[a, b, c, d, ref common_entry @ .., _version]) =
        section.bytes.slice()[start..].first_chunk::<AUGMENTATION_OFFSET>()
    {
        let augmentation = start + AUGMENTATION_OFFSET;
        let mut letters = section.bytes.slice()[augmentation..].iter().take_while(|&&letter| letter != 0);
        if *common_entry == [0; 4]
            && let Some(place) = letters.position(|&letter| letter == b'S')
        {
            section.write_at(augmentation + place, b"B")?;
        }
        start += 4 + u32::from_le_bytes([a, b, c, d]) as usize;
    }
    Ok(())
}

fn describe_rows(isa: &'static Isa, unwind: &Unwind, mut emit: impl FnMut(u32, CallFrameInstruction)) {
    let number = |register: Register| gimli::Register((isa.dwarf_number)(register));
    let (mut frame_address, mut saved, mut is_signed) = (entry_frame_address(isa), RegisterSet::EMPTY, false);
    let mut shadow_stack: Option<Register> = None;
    for &(offset, row) in &unwind.rows {
        match (std::mem::replace(&mut shadow_stack, row.shadow_stack), row.shadow_stack) {
            (None, Some(pointer)) => {
                let mut before = gimli::write::Expression::new();
                before.op_breg(number(pointer), -8);
                emit(offset, CallFrameInstruction::ValExpression(number(pointer), before));
            }
            (Some(pointer), None) => emit(offset, CallFrameInstruction::Restore(number(pointer))),
            _ => {}
        }
        let (register, distance) = (number(row.cfa_register), row.cfa_offset);
        match (register == frame_address.0, distance == frame_address.1) {
            (true, true) => {}
            (true, false) => emit(offset, CallFrameInstruction::CfaOffset(distance)),
            (false, true) => emit(offset, CallFrameInstruction::CfaRegister(register)),
            (false, false) => emit(offset, CallFrameInstruction::Cfa(register, distance)),
        }
        if row.saved != saved {
            for &(register, place) in &unwind.saves {
                match (saved.contains(register), row.saved.contains(register)) {
                    (false, true) => emit(offset, CallFrameInstruction::Offset(number(register), place)),
                    (true, false) => emit(offset, CallFrameInstruction::Restore(number(register))),
                    _ => {}
                }
            }
        }
        if row.return_address_signed != is_signed {
            emit(offset, CallFrameInstruction::NegateRaState);
        }
        (frame_address, saved, is_signed) = ((register, distance), row.saved, row.return_address_signed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_that_use_the_b_key_say_so() {
        let mut table = UnwindTable::new(
            objwright_core::target::backend_of(objwright_core::triple::Architecture::AArch64).machine.isa,
        );
        for signs_with_b_key in [false, true] {
            let unwind = Unwind { signs_with_b_key, ..Unwind::default() };
            let function = CompiledFunction { code: vec![0; 4], unwind, ..CompiledFunction::default() };
            table.add(&function, Address::Symbol { symbol: 0, addend: 0 }, 0, None);
        }
        let bytes = table.finish().unwrap().bytes.into_vec();
        let count = |text: &[u8]| bytes.windows(text.len()).filter(|&window| window == text).count();
        assert_eq!([count(b"zR\0"), count(b"zRB\0"), count(b"zRS\0")], [1, 1, 0]);
    }
}
