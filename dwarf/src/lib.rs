//! Unwind tables, exception tables and debug information, and the audit of unwind rows against machine code.

pub mod audit;
