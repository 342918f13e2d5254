//! Sound inputs and ways to damage them, for the seeded tests and for the coverage-guided fuzzer.

pub mod bitcode;
pub mod originals;
pub mod records;
mod seeded;
pub mod tokens;

pub use seeded::{Fuzzer, Verdict};
