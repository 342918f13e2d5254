//! What is particular to each machine.

mod features;

pub use features::Features;

pub mod aarch64;
mod machine;
pub mod x86_64;

pub use machine::Machine;
