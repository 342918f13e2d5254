//! What code is written for: an architecture and a platform.

use target_lexicon::{Aarch64Architecture, BinaryFormat, Environment, OperatingSystem, Triple};

use crate::error::{Error, Result};

/// An instruction set that objwright writes code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// x86-64.
    X86_64,
    /// Little-endian 64-bit Arm.
    AArch64,
}

/// An operating system, with its object format and its C ABI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Platform {
    /// ELF, with the System V ABI or AAPCS64. It also serves programs that have no operating system.
    #[default]
    Linux,
}

/// An architecture and a platform. An [`Architecture`] alone converts into its Linux target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The instruction set.
    pub architecture: Architecture,
    /// The operating system.
    pub platform: Platform,
}

impl Target {
    /// The machine that this program runs on, if objwright can write code for it.
    pub fn host() -> Option<Target> {
        Target::of(&target_lexicon::HOST)
    }

    /// Reads a triple such as `x86_64-linux-gnu` or `aarch64-unknown-linux-musl`.
    pub fn from_triple(triple: &str) -> Result<Target> {
        normalize(triple).parse().ok().and_then(|parsed| Target::of(&parsed)).ok_or_else(|| {
            let known = "the targets are x86_64-linux-gnu and aarch64-linux-gnu";
            Error::unsupported(format!("unsupported target `{triple}`: {known}"))
        })
    }

    /// The full triple, such as `x86_64-unknown-linux-gnu`.
    pub fn triple(self) -> &'static str {
        match (self.architecture, self.platform) {
            (Architecture::X86_64, Platform::Linux) => "x86_64-unknown-linux-gnu",
            (Architecture::AArch64, Platform::Linux) => "aarch64-unknown-linux-gnu",
        }
    }

    fn of(triple: &Triple) -> Option<Target> {
        let architecture = match triple.architecture {
            target_lexicon::Architecture::X86_64 => Architecture::X86_64,
            target_lexicon::Architecture::Aarch64(Aarch64Architecture::Aarch64) => Architecture::AArch64,
            _ => return None,
        };
        let platform = match (triple.operating_system, triple.environment, triple.binary_format) {
            (
                OperatingSystem::Linux | OperatingSystem::None_ | OperatingSystem::Unknown,
                Environment::Gnu | Environment::Musl | Environment::None | Environment::Unknown,
                BinaryFormat::Elf | BinaryFormat::Unknown,
            ) => Platform::Linux,
            _ => return None,
        };
        Some(Target { architecture, platform })
    }
}

/// Respells what LLVM accepts and `target_lexicon` does not: versions, empty parts, and any vendor's name.
fn normalize(triple: &str) -> String {
    let mut parts = triple.split('-');
    let architecture = parts.next().map_or("", |first| if first == "amd64" { "x86_64" } else { first });
    let unversioned = parts.map(|part| part.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'));
    let rest: Vec<&str> = unversioned.filter(|part| !part.is_empty()).collect();
    let rest = match &rest[..] {
        [_vendor, system @ ..] if system.first() == Some(&"linux") => system,
        all => all,
    };
    [&[architecture], rest].concat().join("-")
}

impl From<Architecture> for Target {
    fn from(architecture: Architecture) -> Target {
        Target { architecture, platform: Platform::Linux }
    }
}

impl Architecture {
    /// The architecture of [`Target::host`].
    pub fn host() -> Option<Architecture> {
        Target::host().map(|target| target.architecture)
    }

    /// Reads a triple of Linux. [`Target::from_triple`] reads those of every platform.
    pub fn from_triple(triple: &str) -> Result<Architecture> {
        Target::from_triple(triple).map(|target| target.architecture)
    }

    /// The full triple of its Linux target.
    pub fn triple(self) -> &'static str {
        Target::from(self).triple()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triples() {
        let linux = "x86_64-linux-gnu x86_64-redhat-linux x86_64 amd64--linux x86_64-unknown-none x86_64-pc-none-elf \
                     x86_64-elf x86_64-unknown-linux7.3.0-gnu2.36.0";
        for triple in linux.split(' ') {
            assert_eq!(Target::from_triple(triple), Ok(Architecture::X86_64.into()));
        }
        assert_eq!(Architecture::from_triple("aarch64-alpine-linux-musl"), Ok(Architecture::AArch64));
        let others =
            "x86_64-linux-gnux32 aarch64-linux-gnu_ilp32 aarch64_be-linux-gnu arm64-apple-darwin x86_64-freebsd";
        for triple in others.split(' ') {
            assert!(Target::from_triple(triple).unwrap_err().message().contains(triple));
        }
    }
}
