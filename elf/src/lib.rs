//! ELF objects: writing them, relinking them and checking them.

pub mod check;
pub mod convention_notes;
mod disassemble;
pub mod relink;
mod write;

pub use write::{Compiled, compile, compile_bodies};
