//! What the dynamic linker does for a library, and what the process's other parts must be told.

pub mod debugger;
pub mod exit;
pub mod host;
pub mod thread_local;
pub mod unwind;
