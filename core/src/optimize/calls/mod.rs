//! Across functions: what each uses, in which order to take them, what is known of each, and inlining.

mod graph;
mod inline;
mod judge;
mod summary;

pub use graph::{Reacher, plan};
pub use inline::Inliner;
pub use summary::summarize;
