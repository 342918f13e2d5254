//! What the end-to-end tests and the benchmark share.

mod toolchain;

pub use toolchain::{Run, Target, objwright, workspace_root};
