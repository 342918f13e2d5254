//! What the end-to-end tests and the benchmark share.

pub mod abi;
pub mod bitstream;
mod cache;
mod debugger;
pub mod fuzz;
pub mod hunt;
pub mod listing;
pub mod operations;
pub mod programs;
mod toolchain;

pub use cache::{cached, cached_compile, identity, version};
pub use debugger::debug;
pub use toolchain::{Run, Target, objwright, release_objwright, with_time_limit, workspace_root};
