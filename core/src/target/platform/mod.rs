//! What is particular to each platform, whatever the architecture.

mod linux;

pub use linux::Linux;
