//! Reading inputs, and writing outputs whole or not at all. The path `-` is standard input or output.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

/// A stream is held in memory, and may never end.
const STREAM_LIMIT: u64 = 2 << 30;

/// A file's bytes.
pub enum Contents {
    Mapped(Mmap),
    Streamed(Vec<u8>),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Contents::Mapped(map) => map,
            Contents::Streamed(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

pub fn read(path: &Path) -> Result<Contents, String> {
    try_read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn try_read(path: &Path) -> io::Result<Contents> {
    if path == Path::new("-") {
        return read_stream(io::stdin());
    }
    let file = File::open(path)?;
    if file.metadata()?.is_file() {
        // SAFETY: sound while no other process changes the file. Our own outputs replace files by renaming,
        // which leaves a mapped input as it was.
        return unsafe { Mmap::map(&file) }.map(Contents::Mapped);
    }
    read_stream(file)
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

/// Replaces `path` with what `fill` writes, or leaves it untouched. A device or pipe is written to, never replaced.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    try_write(path, fill).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn try_write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if path == Path::new("-") {
        let mut stdout = io::stdout().lock();
        return fill(&mut stdout).and_then(|()| stdout.flush());
    }
    let Some(path) = replaceable(path)? else {
        return fill(&mut File::options().write(true).truncate(true).open(path)?);
    };
    let folder = path.parent().unwrap_or(&path);
    let mut temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    fill(temporary.as_file_mut())?;
    temporary.persist(&path)?;
    Ok(())
}

/// The name to give the new file: through a symbolic link, that of the file, so that the link stays. A device, a pipe
/// and a deleted file that a link such as `/dev/stdout` still reaches have none.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    match (fs::metadata(path), fs::read_link(path)) {
        (Ok(metadata), _) => Ok(fs::canonicalize(path).ok().filter(|_| metadata.is_file())),
        (Err(error), _) if error.kind() != io::ErrorKind::NotFound => Err(error),
        (Err(_), Ok(target)) => replaceable(&path.with_file_name(target)),
        (Err(_), Err(_)) => std::path::absolute(path).map(Some),
    }
}

/// Whether writing to `output` would replace what is, or will be, at `other`.
pub fn would_replace(output: &Path, other: &Path) -> bool {
    let name = |path: &Path| {
        let path = replaceable(path).ok().flatten().filter(|_| path != Path::new("-"))?;
        Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
    };
    name(output).is_some_and(|output| Some(output) == name(other))
}

pub fn refuse_overwrite(input: &Path, output: &Path) -> Result<(), String> {
    match output.is_file() && would_replace(output, input) {
        true => Err(format!("the output would overwrite the input {}", input.display())),
        false => Ok(()),
    }
}
