//! What is particular to each platform, whatever the architecture.

mod linux;
mod windows;

pub use linux::{LINUX_RULES, Linux};
pub use windows::Windows;
