//! The few instructions that the JIT writes itself, for the processor that it runs on.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(not(target_arch = "aarch64"), path = "x86_64.rs")]
mod host;

pub use host::{descriptor_resolver, far_jump, jump_through, publish_code, set_fourth_argument};

/// Every sequence is padded to this size.
pub const SEQUENCE: usize = 16;

pub type Sequence = [u8; SEQUENCE];

fn sequence(parts: &[&[u8]]) -> Sequence {
    let mut bytes = [0; SEQUENCE];
    bytes.iter_mut().zip(parts.iter().copied().flatten()).for_each(|(byte, part)| *byte = *part);
    bytes
}
