//! All that depends on the system that the command runs on.

#[cfg(target_os = "linux")]
mod heap;
#[cfg(unix)]
pub mod mapped;
#[cfg(unix)]
pub mod temporaries;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
