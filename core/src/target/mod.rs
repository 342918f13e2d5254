//! What is particular to each architecture and each platform.

pub mod aarch64;
pub mod decode;
mod features;
mod input;
pub mod intrinsics;
#[cfg(test)]
mod manual;
mod platform;
mod x86_64;

pub use input::input_table;

use crate::codegen::Backend;
pub use crate::codegen::context::Features;
use crate::triple::{Architecture, Platform, Target};

pub fn backend_of(target: impl Into<Target>) -> &'static Backend {
    let Target { architecture, platform } = target.into();
    match (architecture, platform) {
        (Architecture::X86_64, Platform::Linux) => &x86_64::LINUX,
        (Architecture::X86_64, Platform::WindowsGnu) => &x86_64::WINDOWS_GNU,
        (Architecture::X86_64, Platform::WindowsMsvc) => &x86_64::WINDOWS_MSVC,
        (Architecture::AArch64, Platform::Linux) => &aarch64::LINUX,
        (Architecture::AArch64, Platform::WindowsGnu | Platform::WindowsMsvc) => {
            unreachable!("no such `Target` is made")
        }
    }
}
