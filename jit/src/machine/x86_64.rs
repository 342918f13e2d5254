//! x86-64.

use std::ops::Range;

use super::{Sequence, sequence};

const JUMP_THROUGH: [u8; 2] = [0xff, 0x25];
const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub fn far_jump(target: usize) -> Sequence {
    sequence(&[&JUMP_THROUGH, &2u32.to_le_bytes(), &[0xcc; 2], &target.to_le_bytes()])
}

/// Code for `address` that jumps to wherever the word at `slot` points.
pub fn jump_through(address: usize, slot: usize) -> Sequence {
    let distance = slot.wrapping_sub(address + 10) as u32;
    sequence(&[&END_BRANCH, &JUMP_THROUGH, &distance.to_le_bytes()])
}

/// It runs on into the next sequence.
pub fn set_fourth_argument(value: usize) -> Sequence {
    const MOVE_TO_RCX: [u8; 2] = [0x48, 0xb9];
    sequence(&[&END_BRANCH, &MOVE_TO_RCX, &value.to_le_bytes(), &[0x90; 2]])
}

/// Instruction fetches see all stores, so there is nothing to do.
pub fn publish_code(_: Range<usize>) {}

/// Code calls `__tls_get_addr` by name, and not through the descriptor.
pub fn descriptor_resolver() -> usize {
    0
}
