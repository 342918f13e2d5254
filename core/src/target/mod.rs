//! What is particular to each architecture and each platform.

mod aarch64;
pub mod decode;
mod features;
mod input;
pub mod intrinsics;
#[cfg(test)]
mod manual;
mod platform;
mod x86_64;

pub use features::Features;
pub use input::input_table;

use crate::codegen::Backend;
use crate::triple::{Architecture, Platform, Target};

pub fn backend_of(target: impl Into<Target>) -> &'static Backend {
    let Target { architecture, platform } = target.into();
    match (architecture, platform) {
        (Architecture::X86_64, Platform::Linux) => &x86_64::LINUX,
        (Architecture::AArch64, Platform::Linux) => &aarch64::LINUX,
    }
}
