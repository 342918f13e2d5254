//! Passes over loops. Each takes them in the form that `shape` gives them, and leaves the tidying to the scalar passes.

mod affine;
mod hoist;
mod induction;
mod plan;
mod rotate;
mod shape;
mod unroll;
mod vectorize;

pub use hoist::hoist;
pub use induction::{delete_idle_loops, widen_counters};
pub use rotate::rotate;
pub use shape::{Nest, add_preheaders};
pub use unroll::unroll;
pub use vectorize::vectorize;
