//! What is particular to each machine.

mod features;

pub use features::Features;
