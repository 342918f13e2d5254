//! ELF objects: writing them, relinking them and checking them.

pub mod convention_notes;
pub mod relink;
mod write;

pub use write::{Compiled, compile};
