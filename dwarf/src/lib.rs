//! Unwind tables, exception tables and debug information, and the audit of unwind rows against machine code.

pub mod audit;
mod debug;
mod debug_sections;
mod eh_frame;
mod exception_table;
pub mod findings;
mod section;
mod split;
mod unwind;

pub use debug_sections::add_debug_sections;
pub use unwind::{Pointers, add_frame_entries, add_unwind_tables, append_exception_table};

use section::SectionData;
