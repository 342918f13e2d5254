//! `.eh_frame`, from an image's frame entries.
//!
//! gimli's writer takes neither the raw instructions of `.cfi_escape` nor the `B` augmentation, so it is not used.

use gimli::constants::*;
use objwright_core::error::Result;
use objwright_core::image::{
    FixupKind, FrameEntry, FramePointer, FrameRule, FrameTraits, Image, InlineRule, Isa, Register, RegisterSet,
    SectionFlags, SectionKind, SectionRole, Unwind,
};
use rustc_hash::FxHashMap;

pub(crate) const RELATIVE: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
const FAR: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata8.0);
pub(crate) const THROUGH_POINTER: DwEhPe = DwEhPe(RELATIVE.0 | DW_EH_PE_indirect.0);

/// What entries must agree on to share a common entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Common {
    traits: FrameTraits,
    personality: Option<FramePointer>,
    table_encoding: Option<u8>,
    /// What the offsets of saved registers are multiples of.
    data_unit: i32,
}

struct Writer {
    isa: &'static Isa,
    bytes: Vec<u8>,
    pointers: Vec<(usize, FramePointer)>,
}

pub fn write_eh_frame(image: &mut Image) -> Result<()> {
    let mut writer = Writer { isa: image.isa, bytes: Vec::new(), pointers: Vec::new() };
    let mut common_entries: FxHashMap<Common, usize> = FxHashMap::default();
    for frame in &image.frames {
        let common = Common {
            traits: frame.traits,
            personality: frame.personality,
            table_encoding: frame.exception_table.map(|it| it.encoding),
            data_unit: if frame.rules.iter().any(|(_, rule)| needs_fine_unit(rule)) { -4 } else { -8 },
        };
        let start = *common_entries.entry(common).or_insert_with(|| writer.common_entry(common));
        writer.entry(frame, start, common.data_unit);
    }
    let section = image.section(".eh_frame", SectionKind::loaded(SectionRole::Unwind, SectionFlags::empty()), None);
    let start = image.append_bytes(section, &writer.bytes, 8)?;
    for (offset, FramePointer { encoding, target, addend }) in writer.pointers {
        let (size, is_relative) = (pointer_size(encoding), DwEhPe(encoding).application() == DW_EH_PE_pcrel);
        let kind = if is_relative { FixupKind::Relative(size) } else { FixupKind::Absolute(size) };
        image.add_fixup(start.plus(offset as u64), kind, (target, addend));
    }
    Ok(())
}

fn needs_fine_unit(rule: &FrameRule) -> bool {
    match *rule {
        FrameRule::Offset(_, offset) | FrameRule::ValueOffset(_, offset) => offset % 8 != 0,
        FrameRule::OffsetFromCfaRegister(_, offset) => offset % 8 != 0,
        _ => false,
    }
}

fn code_encoding(traits: FrameTraits) -> u8 {
    if traits.is_far { FAR.0 } else { RELATIVE.0 }
}

fn pointer_size(encoding: u8) -> u8 {
    if [DW_EH_PE_udata4, DW_EH_PE_sdata4].contains(&DwEhPe(encoding).format()) { 4 } else { 8 }
}

impl Writer {
    fn unsigned(&mut self, value: impl Into<u64>) {
        self.bytes.extend(gimli::leb128::write::Leb128::unsigned(value.into()).bytes());
    }

    fn signed(&mut self, value: i32) {
        self.bytes.extend(gimli::leb128::write::Leb128::signed(value.into()).bytes());
    }

    fn pointer(&mut self, pointer: FramePointer) {
        self.pointers.push((self.bytes.len(), pointer));
        self.bytes.resize(self.bytes.len() + usize::from(pointer_size(pointer.encoding)), 0);
    }

    /// Writes an entry of either kind, padded and with its length. Gives where it starts.
    fn record(&mut self, write: impl FnOnce(&mut Writer)) -> usize {
        let start = self.bytes.len();
        self.bytes.extend([0; 4]);
        write(self);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), DW_CFA_nop.0);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        start
    }

    fn common_entry(&mut self, Common { traits, personality, table_encoding, data_unit }: Common) -> usize {
        let isa = self.isa;
        let return_address = traits.return_address_column.unwrap_or(isa.return_address_column);
        // The first version has one byte for that column.
        let short_column = u8::try_from(return_address).ok();
        self.record(|it| {
            it.bytes.extend([0, 0, 0, 0, if short_column.is_some() { 1 } else { 3 }, b'z']);
            let letters = [
                (b'P', personality.is_some()),
                (b'L', table_encoding.is_some()),
                (b'R', true),
                (b'S', traits.is_signal),
                (b'B', traits.signs_with_b_key && isa.return_address_size == 0),
                (0, true),
            ];
            it.bytes.extend(letters.into_iter().filter(|it| it.1).map(|it| it.0));
            it.unsigned(isa.instruction_unit());
            it.signed(data_unit);
            match short_column {
                Some(column) => it.bytes.push(column),
                None => it.unsigned(return_address),
            }
            it.unsigned(
                personality.map_or(0, |it| 1 + pointer_size(it.encoding)) + u8::from(table_encoding.is_some()) + 1,
            );
            if let Some(personality) = personality {
                it.bytes.push(personality.encoding);
                it.pointer(personality);
            }
            it.bytes.extend(table_encoding.into_iter().chain([code_encoding(traits)]));
            if !traits.starts_empty {
                let (register, offset) = entry_frame_address(isa);
                it.rule(&FrameRule::Cfa(register, offset), data_unit);
                if offset != 0 {
                    it.rule(&FrameRule::Offset(isa.return_address_column, -offset), data_unit);
                }
            }
        })
    }

    fn entry(&mut self, frame: &FrameEntry, common_entry: usize, data_unit: i32) {
        self.record(|it| {
            let (target, addend) = frame.start.by_section(0);
            it.bytes.extend(((it.bytes.len() - common_entry) as u32).to_le_bytes());
            let encoding = code_encoding(frame.traits);
            it.pointer(FramePointer { encoding, target, addend });
            it.bytes.extend(&u64::from(frame.size).to_le_bytes()[..pointer_size(encoding).into()]);
            it.bytes.push(frame.exception_table.map_or(0, |it| pointer_size(it.encoding)));
            frame.exception_table.into_iter().for_each(|table| it.pointer(table));
            let (mut reached, mut remembered): (u32, Vec<i32>) = (0, Vec::new());
            let mut cfa_offset = if frame.traits.starts_empty { 0 } else { entry_frame_address(it.isa).1 };
            for (offset, rule) in &frame.rules {
                let units = (offset - reached) / u32::from(it.isa.instruction_unit());
                reached += units * u32::from(it.isa.instruction_unit());
                it.advance(units);
                let plain = match *rule {
                    FrameRule::AdjustCfaOffset(change) => &FrameRule::CfaOffset(cfa_offset.wrapping_add(change)),
                    FrameRule::OffsetFromCfaRegister(register, offset) => {
                        &FrameRule::Offset(register, offset.wrapping_sub(cfa_offset))
                    }
                    _ => rule,
                };
                match *plain {
                    FrameRule::Cfa(_, offset) | FrameRule::CfaOffset(offset) => cfa_offset = offset,
                    FrameRule::RememberState => remembered.push(cfa_offset),
                    FrameRule::RestoreState => cfa_offset = remembered.pop().unwrap_or(cfa_offset),
                    _ => {}
                }
                it.rule(plain, data_unit);
            }
        });
    }

    fn advance(&mut self, units: u32) {
        let (opcode, size) = match units {
            0 => return,
            1..0x40 => (DW_CFA_advance_loc.0 | units as u8, 0),
            0x40..0x100 => (DW_CFA_advance_loc1.0, 1),
            0x100..0x10000 => (DW_CFA_advance_loc2.0, 2),
            _ => (DW_CFA_advance_loc4.0, 4),
        };
        self.bytes.push(opcode);
        self.bytes.extend(&units.to_le_bytes()[..size]);
    }

    fn rule(&mut self, rule: &FrameRule, data_unit: i32) {
        let short = |opcode: DwCfa, register: u16| DwCfa(opcode.0 | register as u8);
        let factored = |offset: i32| offset.wrapping_div(data_unit);
        // The opcode, a register, and an unsigned number or else a signed one.
        let (opcode, register, unsigned, signed): (DwCfa, Option<u16>, Option<i32>, Option<i32>) = match *rule {
            FrameRule::Cfa(register, offset @ 0..) => (DW_CFA_def_cfa, Some(register), Some(offset), None),
            FrameRule::Cfa(register, offset) => (DW_CFA_def_cfa_sf, Some(register), None, Some(factored(offset))),
            FrameRule::CfaRegister(register) => (DW_CFA_def_cfa_register, Some(register), None, None),
            FrameRule::CfaOffset(offset @ 0..) => (DW_CFA_def_cfa_offset, None, Some(offset), None),
            FrameRule::CfaOffset(offset) => (DW_CFA_def_cfa_offset_sf, None, None, Some(factored(offset))),
            FrameRule::Offset(register @ ..0x40, offset @ ..=0) => {
                (short(DW_CFA_offset, register), None, Some(factored(offset)), None)
            }
            FrameRule::Offset(register, offset @ ..=0) => {
                (DW_CFA_offset_extended, Some(register), Some(factored(offset)), None)
            }
            FrameRule::Offset(register, offset) => {
                (DW_CFA_offset_extended_sf, Some(register), None, Some(factored(offset)))
            }
            FrameRule::ValueOffset(register, offset) => {
                (DW_CFA_val_offset_sf, Some(register), None, Some(factored(offset)))
            }
            FrameRule::Register(saved, holder) => (DW_CFA_register, Some(saved), Some(holder.into()), None),
            FrameRule::Restore(register @ ..0x40) => (short(DW_CFA_restore, register), None, None, None),
            FrameRule::Restore(register) => (DW_CFA_restore_extended, Some(register), None, None),
            FrameRule::Undefined(register) => (DW_CFA_undefined, Some(register), None, None),
            FrameRule::SameValue(register) => (DW_CFA_same_value, Some(register), None, None),
            FrameRule::RememberState => (DW_CFA_remember_state, None, None, None),
            FrameRule::RestoreState => (DW_CFA_restore_state, None, None, None),
            FrameRule::NegateReturnAddressState => (DW_CFA_AARCH64_negate_ra_state, None, None, None),
            FrameRule::Escape(ref bytes) => return self.bytes.extend(bytes),
            FrameRule::AdjustCfaOffset(_) | FrameRule::OffsetFromCfaRegister(..) => {
                unreachable!("made plain by the entry")
            }
        };
        self.bytes.push(opcode.0);
        register.into_iter().for_each(|register| self.unsigned(register));
        unsigned.into_iter().for_each(|number| self.unsigned(number as u32));
        signed.into_iter().for_each(|number| self.signed(number));
    }
}

/// The canonical frame address at a function's first instruction.
fn entry_frame_address(isa: &Isa) -> (u16, i32) {
    ((isa.dwarf_number)(isa.stack_pointer), isa.return_address_size as i32)
}

/// A compiled function's rows as the differences between one and the next, with what its templates add.
pub fn describe_rows(isa: &Isa, unwind: &Unwind, mut emit: impl FnMut(u32, FrameRule)) {
    let number = isa.dwarf_number;
    let (mut frame_address, mut saved, mut is_signed) = (entry_frame_address(isa), RegisterSet::EMPTY, false);
    let mut shadow_stack: Option<Register> = None;
    let mut inline = unwind.inline_rules.iter().peekable();
    for (index, &(offset, row)) in unwind.rows.iter().enumerate() {
        while let Some(InlineRule { offset, rule, .. }) = inline.next_if(|it| it.rows_before <= index) {
            emit(*offset, rule.clone());
        }
        match (std::mem::replace(&mut shadow_stack, row.shadow_stack), row.shadow_stack) {
            (None, Some(pointer)) => {
                // The caller's value is an expression of two bytes: the register less 8.
                let register = number(pointer) as u8;
                let before = [DW_CFA_val_expression.0, register, 2, DW_OP_breg0.0 + register, -8i8 as u8 & 0x7f];
                emit(offset, FrameRule::Escape(before.into()));
            }
            (Some(pointer), None) => emit(offset, FrameRule::Restore(number(pointer))),
            _ => {}
        }
        let (register, distance) = (number(row.cfa_register), row.cfa_offset);
        match (register == frame_address.0, distance == frame_address.1) {
            (true, true) => {}
            (true, false) => emit(offset, FrameRule::CfaOffset(distance)),
            (false, true) => emit(offset, FrameRule::CfaRegister(register)),
            (false, false) => emit(offset, FrameRule::Cfa(register, distance)),
        }
        if row.saved != saved {
            for &(register, place) in &unwind.saves {
                match (saved.contains(register), row.saved.contains(register)) {
                    (false, true) => emit(offset, FrameRule::Offset(number(register), place)),
                    (true, false) => emit(offset, FrameRule::Restore(number(register))),
                    _ => {}
                }
            }
        }
        if row.return_address_signed != is_signed {
            emit(offset, FrameRule::NegateReturnAddressState);
        }
        (frame_address, saved, is_signed) = ((register, distance), row.saved, row.return_address_signed);
    }
    inline.for_each(|it| emit(it.offset, it.rule.clone()));
}

#[cfg(test)]
mod tests {
    use objwright_core::image::{Contents, Place};
    use objwright_core::target::backend_of;
    use objwright_core::triple::Architecture;

    use super::*;

    #[test]
    fn only_functions_that_use_the_b_key_say_so() {
        let target = Architecture::AArch64.into();
        let mut image = Image::new(target, backend_of(target).machine.isa);
        let start = Place { section: image.section(".text", Contents::Code.kind(), None), offset: 0 };
        for signs_with_b_key in [false, true] {
            let (traits, rules) = (FrameTraits { signs_with_b_key, ..FrameTraits::default() }, Vec::new());
            image.frames.push(FrameEntry { start, size: 4, traits, personality: None, exception_table: None, rules });
        }
        write_eh_frame(&mut image).unwrap();
        let bytes = &image.sections.last().unwrap().bytes;
        let count = |text: &[u8]| bytes.windows(text.len()).filter(|&window| window == text).count();
        assert_eq!([count(b"zR\0"), count(b"zRB\0"), count(b"zRS\0")], [1, 1, 0]);
    }
}
