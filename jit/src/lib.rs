//! An `Image` in this process's memory.
//!
//! `compile` makes an image, `resolve` decides which definition each name means, `load` places the sections and fills
//! in their fields, and `runtime` tells the C library, the unwinder and tools. `engine` keeps the modules.

#![cfg(target_os = "linux")]

mod compile;
mod engine;
mod load;
mod machine;
mod memory;
mod resolve;
mod runtime;
mod stubs;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use compile::Object;
pub use engine::{Jit, ModuleId};
use objwright_core::error::{Error, ErrorKind};

/// Nothing here is left half changed by a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn system_error(doing: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot {doing}: {cause}")).of_kind(ErrorKind::Io)
}

fn quoted(name: &[u8]) -> String {
    format!("`{}`", String::from_utf8_lossy(name))
}
