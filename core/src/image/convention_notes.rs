//! `.objwright.conventions`: what a checker must know about code that does not follow the C convention.
//!
//! The section is `SHT_PROGBITS`, not allocated, and has no header, so `ld -r` may concatenate it. Each record is
//! little-endian and starts with its version and size:
//!
//! | Offset | Size | Version 1 |
//! |---|---|---|
//! | 0 | 2 | version |
//! | 2 | 2 | size of the record, 48 |
//! | 4 | 4 | flags: 1 nosplit, 2 the callee pops its stack arguments, 4 describes a call |
//! | 8 | 8 | zero, with a 64-bit absolute relocation that names the function, or the call's return address |
//! | 16 | 16 | preserved registers: bit *n* is DWARF register *n* |
//! | 32 | 4 | alignment of the stack at calls |
//! | 36 | 4 | bytes of arguments that the callee pops |
//! | 40 | 8 | frame size |

pub const SECTION_NAME: &str = ".objwright.conventions";
pub const SECTION_ALIGNMENT: u64 = 8;

const VERSION: u16 = 1;
const RECORD_SIZE: usize = 48;
const ADDRESS_OFFSET: usize = 8;

const NOSPLIT: u32 = 1;
const CALLEE_POPS: u32 = 2;
const CALL_SITE: u32 = 4;

/// The convention of one function, or of the callee of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConventionNote {
    /// Bit *n* is set if DWARF register *n* is preserved. The stack pointer and return address need no bit.
    pub preserved: u128,
    pub stack_alignment: u32,
    /// `Some`, even of zero, if the convention has the callee pop its stack arguments.
    pub popped_bytes: Option<u32>,
    /// The function runs on a growable stack and does not check it. That includes small leaves.
    pub nosplit: bool,
    /// The most that the function takes from the stack pointer, not counting a pushed return address.
    pub frame_size: u64,
    /// The relocation names a call's return address, and the record describes its callee. Calls that pop need one,
    /// unless they are direct and the callee, which may be an undefined symbol, has a record in the same object.
    pub call_site: bool,
}

/// The section's bytes, and for each note the offset at which it needs its relocation.
pub fn build(notes: &[ConventionNote]) -> (Vec<u8>, Vec<u64>) {
    let mut bytes: Vec<u8> = Vec::with_capacity(notes.len() * RECORD_SIZE);
    let mut relocations: Vec<u64> = Vec::with_capacity(notes.len());
    for note in notes {
        let flags = (u32::from(note.nosplit) * NOSPLIT)
            | (u32::from(note.popped_bytes.is_some()) * CALLEE_POPS)
            | (u32::from(note.call_site) * CALL_SITE);
        relocations.push((bytes.len() + ADDRESS_OFFSET) as u64);
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend((RECORD_SIZE as u16).to_le_bytes());
        bytes.extend(flags.to_le_bytes());
        bytes.extend(0u64.to_le_bytes());
        bytes.extend(note.preserved.to_le_bytes());
        bytes.extend(note.stack_alignment.to_le_bytes());
        bytes.extend(note.popped_bytes.unwrap_or(0).to_le_bytes());
        bytes.extend(note.frame_size.to_le_bytes());
    }
    (bytes, relocations)
}

/// Each note, with the offset of the relocation that names its subject.
pub fn read(section: &[u8]) -> Result<Vec<(u64, ConventionNote)>, String> {
    let mut notes: Vec<(u64, ConventionNote)> = Vec::new();
    for (index, record) in section.chunks(RECORD_SIZE).enumerate() {
        let start = index * RECORD_SIZE;
        let field = |offset: usize, size: usize| -> u128 {
            record.iter().skip(offset).take(size).rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
        };
        let (version, flags, stack_alignment) = (field(0, 2), field(4, 4) as u32, field(32, 4) as u32);
        if version != u128::from(VERSION) {
            return Err(format!("the record at {start:#x} has version {version}, and this release reads {VERSION}"));
        }
        if record.len() != RECORD_SIZE || field(2, 2) != RECORD_SIZE as u128 || !stack_alignment.is_power_of_two() {
            return Err(format!("the record at {start:#x} is damaged"));
        }
        let note = ConventionNote {
            preserved: field(16, 16),
            stack_alignment,
            popped_bytes: (flags & CALLEE_POPS != 0).then_some(field(36, 4) as u32),
            nosplit: flags & NOSPLIT != 0,
            frame_size: field(40, 8) as u64,
            call_site: flags & CALL_SITE != 0,
        };
        notes.push(((start + ADDRESS_OFFSET) as u64, note));
    }
    Ok(notes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: ConventionNote = ConventionNote {
        preserved: 1 << 79 | 1 << 29,
        stack_alignment: 16,
        popped_bytes: Some(0),
        nosplit: true,
        frame_size: 1 << 33,
        call_site: false,
    };

    #[test]
    fn concatenated_sections_read_back() {
        let call = ConventionNote { popped_bytes: None, nosplit: false, call_site: true, ..NOTE };
        let (first, relocations) = build(&[NOTE, call]);
        assert_eq!(relocations, [8, 56]);
        assert_eq!(read(&[first, build(&[NOTE]).0].concat()).unwrap(), [(8, NOTE), (56, call), (104, NOTE)]);
    }

    #[test]
    fn later_versions_and_cut_records_are_refused() {
        let (mut bytes, _) = build(&[NOTE]);
        assert!(read(&bytes[..47]).unwrap_err().contains("damaged"));
        bytes[0] = 2;
        assert!(read(&bytes).unwrap_err().contains("version 2"));
    }
}
