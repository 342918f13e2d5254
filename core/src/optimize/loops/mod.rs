//! Passes over loops. Each takes them in the form that `shape` gives them, and leaves the tidying to the scalar passes.

mod affine;
mod carry;
mod hoist;
mod induction;
mod plan;
mod rotate;
mod shape;
mod unroll;
mod vectorize;
mod widths;

pub use carry::carry_loads;
pub use hoist::hoist;
pub use induction::{delete_idle_loops, sink_steps, widen_counters};
pub use rotate::rotate;
pub use shape::{Nest, add_preheaders};
pub use unroll::unroll;
pub use vectorize::vectorize;
