//! ELF objects: writing them, relinking them and checking them.

pub mod check;

mod disassemble;
pub mod relink;
mod write;

pub use write::write;
