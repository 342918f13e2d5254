//! The JIT, as a library and as `objwright run`. `scripts/test-emulated-jit` runs these on the other architecture.

mod library;
mod run;
