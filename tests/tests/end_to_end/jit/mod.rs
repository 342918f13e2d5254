//! The JIT, as a library and as `objwright run`.

mod library;
mod run;
