//! Branches. One that does not reach becomes its inverse over a jump.

use super::super::instruction::Field;
use super::super::opcodes::{B, B_IF, TBZ};
use crate::codegen::emit::Conditional;
use crate::codegen::machine::Instruction;

const JUMP_BITS: u32 = 26;

/// The word of a `Branch` under this condition, without its register and distance.
pub fn branch_word(branch: &Instruction, condition: u8) -> u32 {
    let word = branch.immediate as u32;
    word | u32::from(condition) << if word == B_IF.word { 0 } else { 24 }
}

fn distance_bits(branch: Conditional) -> u32 {
    if branch.instruction.immediate as u32 & 0x7e00_0000 == TBZ.word { 14 } else { 19 }
}

fn reaches(distance: i64, bits: u32) -> bool {
    (-(2i64 << bits)..2 << bits).contains(&distance)
}

fn field(distance: i64, bits: u32) -> u32 {
    (distance >> 2) as u32 & ((1 << bits) - 1)
}

#[inline]
pub fn size(branch: Option<Conditional>, distance: i64) -> Option<u32> {
    match branch {
        Some(branch) if reaches(distance, distance_bits(branch)) => Some(4),
        Some(_) => reaches(distance - 4, JUMP_BITS).then_some(8),
        None => reaches(distance, JUMP_BITS).then_some(4),
    }
}

pub fn write(code: &mut Vec<u8>, branch: Option<Conditional>, distance: i64, size: u32) {
    let mut put = |word: u32| code.extend_from_slice(&word.to_le_bytes());
    let Some(branch) = branch else { return put(B.word | field(distance, JUMP_BITS)) };
    let conditional = |condition: u8, distance: i64| {
        let register = branch.register.get().map_or(0, |register| Field::D.place(register));
        branch_word(branch.instruction, condition) | register | field(distance, distance_bits(branch)) << 5
    };
    if size == 4 {
        put(conditional(branch.condition, distance));
    } else {
        put(conditional(branch.condition ^ 1, 8));
        put(B.word | field(distance - 4, JUMP_BITS));
    }
}
