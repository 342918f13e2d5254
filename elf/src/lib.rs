//! ELF objects: writing them, relinking them and checking them.

pub mod archive;
pub mod check;

mod disassemble;
mod embedded;
pub mod relink;
mod write;

pub use embedded::embedded_bitcode;
pub use write::{with_notes, write};
