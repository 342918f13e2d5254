//! The C interface: a thin layer over the public library.
//!
//! One macro makes both a function and its declaration, so the header cannot disagree with the library.
//! Every function is unsafe for the same reason: its pointers must be null or valid, as the header says.

#![cfg(target_os = "linux")]

#[macro_use]
mod declare;

mod choices;
mod compile;
mod errors;
mod header;
mod instructions;
mod jit;
mod module;
mod raw;
mod registry;
mod session;

pub use header::header;
