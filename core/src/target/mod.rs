//! What is particular to each machine.

mod features;

pub use features::Features;

pub mod aarch64;
pub mod intrinsics;
mod machine;
pub mod x86_64;

pub use machine::Machine;
