//! The operands and abilities of each instruction, and the instructions of each mnemonic.
//!
//! The build script takes them from iced-x86, whose `Code::op_code` costs two milliseconds the first time.

use iced_x86::{Code, MandatoryPrefix as Prefix, MemorySize, OpCodeOperandKind as Kind, OpCodeTableKind as Table};

include!(concat!(env!("OUT_DIR"), "/x86_catalogue.rs"));

pub struct CodeInfo {
    pub code: Code,
    kinds: [Kind; 5],
    count: u8,
    pub memory: MemorySize,
    pub broadcast: MemorySize,
    /// In bits, or 0 if the instruction has no such size.
    pub operand_size: u8,
    pub address_size: u8,
    pub table: Table,
    pub prefix: Prefix,
    pub opcode: u16,
    pub opcode_length: u8,
    /// The part of the opcode in ModRM's `reg` field, or -1.
    pub group: i8,
    /// The bits W and L of a VEX or EVEX prefix.
    pub has_w: bool,
    pub is_long: bool,
    pub exists_in_64_bits: bool,
    pub takes_mask: bool,
    pub needs_mask: bool,
    pub can_zero: bool,
    pub can_round: bool,
    pub can_suppress: bool,
    pub can_broadcast: bool,
}

/// The ranges of a mnemonic in `NAME_TEXT` and `NAMED_CODES`. Pointers would have to be relocated at every start.
struct Name {
    text: [u16; 2],
    codes: [u16; 2],
}

impl CodeInfo {
    #[inline]
    pub fn of(code: Code) -> &'static CodeInfo {
        &FORMS[code as usize]
    }

    pub fn all() -> &'static [CodeInfo] {
        FORMS
    }

    #[inline]
    pub fn operands(&self) -> &[Kind] {
        &self.kinds[..self.count.into()]
    }
}

/// The forms that the assembler may choose for iced-x86's mnemonic, in lower case.
pub fn named(mnemonic: &str) -> Option<&'static [Code]> {
    let range = |[start, end]: [u16; 2]| usize::from(start)..usize::from(end);
    let found = NAMES.binary_search_by(|name| NAME_TEXT[range(name.text)].cmp(mnemonic)).ok()?;
    Some(&NAMED_CODES[range(NAMES[found].codes)])
}
