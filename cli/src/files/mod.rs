//! Reading inputs, and writing outputs whole or not at all. The path `-` is standard input or output.

mod destination;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Deref;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::host;
use crate::host::mapped::Mapped;
pub use crate::host::mapped::check_unchanged;
pub use crate::host::temporaries;
use destination::Destination;

/// A stream is held in memory, and may never end.
const STREAM_LIMIT: u64 = 2 << 30;

/// Inputs that no output may replace.
static PROTECTED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file's bytes.
pub enum Contents {
    Mapped(Mapped),
    Streamed(Vec<u8>),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Contents::Mapped(map) => map.bytes(),
            Contents::Streamed(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// If the file changes before the contents are dropped, nothing more is written and the command fails.
pub fn read(path: &Path) -> Result<Contents, String> {
    try_read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn try_read(path: &Path) -> io::Result<Contents> {
    if path == Path::new("-") {
        return read_stream(io::stdin());
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Mapped::new(path, &file, &metadata).map(Contents::Mapped) } else { read_stream(file) }
}

fn read_stream(stream: impl Read) -> io::Result<Contents> {
    let mut bytes: Vec<u8> = Vec::new();
    if stream.take(STREAM_LIMIT).read_to_end(&mut bytes)? as u64 == STREAM_LIMIT {
        return Err(io::Error::other(format!(
            "it passes the limit of {} GiB for a pipe or device",
            STREAM_LIMIT >> 30
        )));
    }
    Ok(Contents::Streamed(bytes))
}

/// Replaces `path` with what `fill` writes, or leaves it untouched. A device, a pipe or an open descriptor is written
/// to, never replaced.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    refuse_protected(path)?;
    check_unchanged()?;
    try_write(path, fill).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn try_write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if path == Path::new("-") {
        let mut stdout = io::stdout().lock();
        return fill(&mut stdout).and_then(|()| stdout.flush());
    }
    match Destination::of(path)? {
        Destination::Descriptor(link) => fill(&mut host::open_descriptor(&link)?),
        Destination::Device => fill(&mut File::options().write(true).open(path)?),
        Destination::Name(name) => replace(&name, fill),
    }
}

fn replace(name: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(name).ok();
    let make = || host::output_builder(old.is_some()).tempfile_in(name.parent().unwrap_or(name));
    let (mut temporary, _watch) = temporaries::make(make)?;
    fill(temporary.as_file_mut())?;
    check_unchanged().map_err(io::Error::other)?;
    if let Some(old) = old {
        host::take_over(temporary.as_file(), &old)?;
    }
    temporary.persist(name)?;
    Ok(())
}

/// Whether writing to `output` would replace what is, or will be, at `other`.
pub fn would_replace(output: &Path, other: &Path) -> bool {
    let name = |path: &Path| match Destination::of(path).ok().filter(|_| path != Path::new("-"))? {
        Destination::Descriptor(link) => fs::canonicalize(link).ok().filter(|name| name.is_file()),
        Destination::Device => None,
        Destination::Name(name) => Some(name),
    };
    name(output).is_some_and(|output| Some(output) == name(other))
}

/// Refuses an `output` that is `input`, or any file given to [`protect`].
pub fn refuse_overwrite(input: &Path, output: &Path) -> Result<(), String> {
    refuse_protected(output)?;
    refuse_one(input, output)
}

fn refuse_one(input: &Path, output: &Path) -> Result<(), String> {
    let file = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
    match output.is_file() && would_replace(output, file) {
        true => Err(format!("the output would overwrite the input {}", input.display())),
        false => Ok(()),
    }
}

/// Makes [`write`] and [`refuse_overwrite`] refuse this file as an output.
pub fn protect(input: &Path) {
    PROTECTED.lock().expect("no holder panics").push(input.into());
}

/// For an output that another program writes.
pub fn refuse_protected(output: &Path) -> Result<(), String> {
    PROTECTED.lock().expect("no holder panics").iter().try_for_each(|input| refuse_one(input, output))
}
