//! What is particular to each machine.

mod features;
mod native;
pub mod neon;
pub mod platform;

pub use features::Features;
pub use native::{NativeForm, SseWord};

pub mod aarch64;
pub mod decode;
pub mod intrinsics;
mod machine;
pub mod x86_64;

pub use machine::Machine;
