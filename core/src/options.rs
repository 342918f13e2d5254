//! What a user can ask of a compilation.

use std::num::NonZeroUsize;

use crate::error::{Error, Result};

/// A machine that objwright writes code for. The system is always Linux with ELF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// x86-64, with the System V ABI.
    X86_64,
    /// Little-endian 64-bit Arm, with AAPCS64.
    AArch64,
}

impl Architecture {
    /// The machine that this program runs on, if objwright can write code for it.
    pub fn host() -> Option<Architecture> {
        Architecture::from_triple(std::env::consts::ARCH).ok()
    }

    /// Reads a triple such as `x86_64-linux-gnu` or `aarch64-unknown-linux-musl`.
    pub fn from_triple(triple: &str) -> Result<Architecture> {
        let mut parts = triple.split('-');
        let architecture = match parts.next() {
            Some("x86_64" | "amd64") => Some(Architecture::X86_64),
            Some("aarch64" | "arm64") => Some(Architecture::AArch64),
            _ => None,
        };
        let is_known = |part: &&str| {
            ["", "unknown", "pc", "none", "linux", "gnu", "musl", "elf"].contains(part)
                // Distributions put their own names in the vendor's place.
                || triple.contains(&format!("{part}-linux"))
        };
        architecture.filter(|_| parts.all(|part| is_known(&part))).ok_or_else(|| {
            Error::new(format!("unsupported target `{triple}`: the targets are x86_64-linux-gnu and aarch64-linux-gnu"))
        })
    }

    /// The full triple, such as `x86_64-unknown-linux-gnu`.
    pub fn triple(self) -> &'static str {
        match self {
            Architecture::X86_64 => "x86_64-unknown-linux-gnu",
            Architecture::AArch64 => "aarch64-unknown-linux-gnu",
        }
    }
}

/// How hard to work on the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptLevel {
    /// Compile as fast as possible.
    O0,
    /// Make the best code.
    #[default]
    O2,
}

/// A register allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocator {
    /// Graph colouring, which makes the better code.
    Coloring,
    /// One pass with no graph, which is faster.
    LinearScan,
}

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FramePointer {
    /// Every function.
    All,
    /// Those that make calls.
    NonLeaf,
    /// Only those whose frames cannot do without one.
    #[default]
    None,
}

/// What the object will be linked into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationModel {
    /// An executable at a fixed address.
    Static,
    /// Anything, shared libraries included.
    #[default]
    Pic,
    /// Any executable.
    Pie,
}

/// Whose reading of the C ABI to follow.
///
/// They differ in one place. On x86-64, an `i128` that meets a single free register goes on the stack; the platform
/// gives that register to a later argument, and LLVM 19 leaves it unused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// The platform's, as in gcc and today's rustc.
    #[default]
    Platform,
    /// That of clang 19 and llc 19. A signature on which the two differ gets a warning.
    Llvm19,
}

/// Settings for one compilation. Start from `Options::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// By default the module's target, else the host's.
    pub target: Option<Architecture>,
    /// By default `O2`.
    pub level: OptLevel,
    /// By default colouring at `O2` and linear scan at `O0`.
    pub allocator: Option<Allocator>,
    /// Limits the registers that the allocator may choose freely in each class; at least 4.
    pub registers: Option<u8>,
    /// Overrides each function's `"frame-pointer"` attribute.
    pub frame_pointer: Option<FramePointer>,
    /// Keeps nothing below the stack pointer, as a kernel needs.
    pub no_red_zone: bool,
    /// By default `Pic`.
    pub relocation_model: RelocationModel,
    /// By default `Platform`.
    pub abi: Abi,
    /// The processor, for functions with no `"target-cpu"` attribute.
    pub cpu: Option<String>,
    /// Features in LLVM's spelling, such as `+popcnt,+bmi`, applied after each function's own.
    pub features: Option<String>,
    /// Gives each function its own section, for the linker's `--gc-sections`.
    pub function_sections: bool,
    /// The same for each variable.
    pub data_sections: bool,
    /// Proves every register allocation with the symbolic checker.
    pub verify: bool,
    /// Times each pass, for `Statistics::passes`.
    pub time_passes: bool,
    /// The most threads to use; by default one per core. The output does not depend on it.
    pub threads: Option<NonZeroUsize>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triples() {
        for triple in ["x86_64-linux-gnu", "x86_64-unknown-linux-gnu", "x86_64-redhat-linux", "x86_64"] {
            assert_eq!(Architecture::from_triple(triple), Ok(Architecture::X86_64));
        }
        assert_eq!(Architecture::from_triple("aarch64-alpine-linux-musl"), Ok(Architecture::AArch64));
        for triple in ["x86_64-linux-gnux32", "aarch64_be-linux-gnu", "aarch64-apple-darwin", "x86_64-pc-windows-gnu"] {
            assert!(Architecture::from_triple(triple).unwrap_err().message().contains(triple));
        }
    }
}
