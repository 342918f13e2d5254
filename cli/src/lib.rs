//! A compiler back end and relinker: LLVM IR in, ELF objects out.

pub use objwright_core::error::Error;
pub use objwright_core::options::{Allocator, Architecture, FramePointer, OptLevel, Options, RelocationModel};
pub use objwright_core::statistics::Statistics;
pub use objwright_elf::{Compiled, compile};
pub use objwright_elf::{check, relink};
