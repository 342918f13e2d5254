//! What the end-to-end tests and the benchmark share.

pub mod abi;
mod cache;
pub mod listing;
pub mod programs;
mod toolchain;

pub use cache::{cached, cached_compile, version};
pub use toolchain::{Run, Target, objwright, with_time_limit, workspace_root};
