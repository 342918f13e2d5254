//! Windows, which has no signals, modes or links to descriptors. `unix.rs` says what each item is for.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::process::ExitStatus;

pub const NULL_DEVICE: &str = "NUL";
/// Of 32,767 characters, some are left for the program's name and for quotes.
pub const LONGEST_COMMAND_LINE: usize = 24 << 10;

pub fn end_on_closed_pipe() {}

pub fn prefer_small_pages() {}

/// Bytes that are not UTF-8 name nothing here.
pub fn os_str(bytes: &[u8]) -> &OsStr {
    OsStr::new(std::str::from_utf8(bytes).unwrap_or("\u{fffd}"))
}

/// A crash's code does not fit a byte, and its low one may be zero.
pub fn exit_status(status: ExitStatus) -> Option<i32> {
    status.code().filter(|&code| u8::try_from(code).is_ok())
}

pub fn output_builder(_replaces: bool) -> tempfile::Builder<'static, 'static> {
    tempfile::Builder::new()
}

/// A new file takes its rights from its folder.
pub fn take_over(_: &File, _: &Metadata) -> io::Result<()> {
    Ok(())
}

pub fn open_descriptor(link: &Path) -> io::Result<File> {
    File::create(link)
}

/// A mapped file could not be replaced by an output, so inputs are read whole, and cannot change afterwards.
pub mod mapped {
    use std::io::Read;

    use super::{File, Metadata, Path, io};

    pub struct Mapped(Vec<u8>);

    impl Mapped {
        pub fn new(_: &Path, mut file: &File, _: &Metadata) -> io::Result<Mapped> {
            let mut bytes: Vec<u8> = Vec::new();
            file.read_to_end(&mut bytes).map(|_| Mapped(bytes))
        }

        pub fn bytes(&self) -> &[u8] {
            &self.0
        }
    }

    pub fn check_unchanged() -> Result<(), String> {
        Ok(())
    }
}

/// Only their destructors remove them.
pub mod temporaries {
    pub struct Watch;

    pub fn make<T>(make: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<(T, Watch)> {
        Ok((make()?, Watch))
    }
}
