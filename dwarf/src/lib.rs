//! Unwind tables, exception tables and debug information, and the audit of unwind rows against machine code.

pub mod audit;
mod debug;
mod eh_frame;
mod exception_table;
mod section;

pub use debug::{Placement, debug_sections};
pub use eh_frame::{Handlers, UnwindTable};
pub use exception_table::{EXCEPTION_TABLE_ALIGNMENT, exception_table};
pub use section::SectionData;
