//! Finds the references that an assembler resolved, which no relocation shows.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, OpKind};
use object::elf;

/// The extent and target of each instruction in `code` that holds a distance from itself.
pub fn references(machine: elf::Machine, code: &[u8], start: u64) -> Vec<(Range<u64>, u64)> {
    if machine == elf::EM_X86_64 {
        let reference = |instruction: iced_x86::Instruction| {
            let target = match instruction.op0_kind() {
                OpKind::NearBranch64 => instruction.near_branch_target(),
                _ => instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())?,
            };
            Some((instruction.ip()..instruction.next_ip(), target))
        };
        return Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().filter_map(reference).collect();
    }
    let reference = |(word, at): (&[u8; 4], u64)| {
        let word = u32::from_le_bytes(*word);
        let field = |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
        let distance = match word {
            _ if word & 0x7c00_0000 == 0x1400_0000 => 4 * field(0, 26), // b, bl
            _ if word & 0xff00_0000 == 0x5400_0000 => 4 * field(5, 19), // b.cond
            _ if word & 0x7e00_0000 == 0x3400_0000 => 4 * field(5, 19), // cbz, cbnz
            _ if word & 0x7e00_0000 == 0x3600_0000 => 4 * field(5, 14), // tbz, tbnz
            _ if word & 0x9f00_0000 == 0x1000_0000 => 4 * field(5, 19) + i64::from(word >> 29 & 3), // adr
            _ => return None,
        };
        Some((at..at + 4, at.wrapping_add_signed(distance)))
    };
    code.as_chunks().0.iter().zip((start..).step_by(4)).filter_map(reference).collect()
}
