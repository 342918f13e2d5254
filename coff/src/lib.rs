//! COFF objects for Windows on x86-64.

mod sections;
mod write;

pub use sections::{add_platform_sections, check_module};
pub use write::write;
