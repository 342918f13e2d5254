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
    /// COFF for MinGW's linker and libraries, with Microsoft's x64 convention.
    WindowsGnu,
    /// COFF for Microsoft's.
    WindowsMsvc,
}

impl Platform {
    /// Whether it is one of the two kinds of Windows.
    pub fn is_windows(self) -> bool {
        matches!(self, Platform::WindowsGnu | Platform::WindowsMsvc)
    }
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
        normalize(triple).parse().ok().and_then(|parsed| Target::of(&parsed)).ok_or_else(|| unsupported(triple))
    }

    pub(crate) fn new(architecture: Architecture, platform: Platform) -> Result<Target> {
        let target = Target { architecture, platform };
        if platform.is_windows() && architecture != Architecture::X86_64 {
            Err(unsupported(target.triple()))
        } else {
            Ok(target)
        }
    }

    /// The full triple, such as `x86_64-unknown-linux-gnu`.
    pub fn triple(self) -> &'static str {
        match (self.architecture, self.platform) {
            (Architecture::X86_64, Platform::Linux) => "x86_64-unknown-linux-gnu",
            (Architecture::X86_64, Platform::WindowsGnu) => "x86_64-w64-windows-gnu",
            (Architecture::X86_64, Platform::WindowsMsvc) => "x86_64-pc-windows-msvc",
            (Architecture::AArch64, Platform::Linux) => "aarch64-unknown-linux-gnu",
            (Architecture::AArch64, Platform::WindowsGnu) => "aarch64-w64-windows-gnu",
            (Architecture::AArch64, Platform::WindowsMsvc) => "aarch64-pc-windows-msvc",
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
            (OperatingSystem::Windows, Environment::Gnu | Environment::GnuLlvm, BinaryFormat::Coff) => {
                Platform::WindowsGnu
            }
            (OperatingSystem::Windows, Environment::Msvc | Environment::Unknown, BinaryFormat::Coff) => {
                Platform::WindowsMsvc
            }
            _ => return None,
        };
        Target::new(architecture, platform).ok()
    }
}

fn unsupported(triple: &str) -> Error {
    let known = "x86_64-linux-gnu, aarch64-linux-gnu, x86_64-w64-windows-gnu and x86_64-pc-windows-msvc";
    Error::unsupported(format!("unsupported target `{triple}`: the targets are {known}"))
}

/// Respells what LLVM accepts and `target_lexicon` does not: versions, empty parts, and any vendor's name.
fn normalize(triple: &str) -> String {
    let mut parts = triple.split('-');
    let architecture = parts.next().map_or("", |first| if first == "amd64" { "x86_64" } else { first });
    let unversioned = parts.map(|part| part.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'));
    let rest: Vec<&str> = unversioned.filter(|part| !part.is_empty()).collect();
    let rest: &[&str] = match &rest[..] {
        [.., "mingw"] => &["windows", "gnu"],
        [.., "win"] => &["windows"],
        [_vendor, system @ ..] if matches!(system.first(), Some(&("linux" | "windows"))) => system,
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
        match Target::from_triple(triple)? {
            Target { architecture, platform: Platform::Linux } => Ok(architecture),
            _ => Err(Error::unsupported(format!(
                "`{triple}` is not a triple of Linux, which an architecture alone stands for"
            ))),
        }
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
        for triple in
            "x86_64-w64-mingw32 x86_64-pc-windows-gnu x86_64-w64-windows-gnu x86_64-pc-windows-gnullvm".split(' ')
        {
            assert_eq!(Target::from_triple(triple).unwrap().platform, Platform::WindowsGnu);
        }
        for triple in "x86_64-pc-windows-msvc19.33.0 x86_64-win7-windows-msvc x86_64-pc-win32 x86_64-windows".split(' ')
        {
            assert_eq!(Target::from_triple(triple).unwrap().platform, Platform::WindowsMsvc);
            assert!(Architecture::from_triple(triple).is_err());
        }
        let others =
            "x86_64-linux-gnux32 aarch64-linux-gnu_ilp32 aarch64_be-linux-gnu arm64-apple-darwin x86_64-freebsd";
        for triple in others.split(' ').chain(["aarch64-pc-windows-msvc", "x86_64-pc-windows-elf", "x86_64-pc-cygwin"])
        {
            assert!(Target::from_triple(triple).unwrap_err().message().contains(triple));
        }
    }
}
