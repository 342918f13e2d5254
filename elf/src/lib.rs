//! ELF objects: writing them, relinking them and checking them.

pub mod convention_notes;
