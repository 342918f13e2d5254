//! Turns the types and operations that the target lacks into ones that it has.

mod parts;

pub use parts::{for_each_part, parts_of_leaf};
