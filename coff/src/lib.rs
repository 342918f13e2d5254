//! COFF objects for Windows on x86-64: writing them and checking them.

pub mod check;
mod sections;
mod write;

pub use sections::{add_platform_sections, check_module};
pub use write::write;
