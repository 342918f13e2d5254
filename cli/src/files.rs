//! Reading inputs, and writing outputs whole or not at all. The path `-` is standard input or output.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use memmap2::Mmap;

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
    let mut bytes: Vec<u8> = Vec::new();
    if path == Path::new("-") {
        io::stdin().read_to_end(&mut bytes)?;
        return Ok(Contents::Streamed(bytes));
    }
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() {
        // SAFETY: sound while no other process changes the file. Our own outputs replace files by renaming,
        // which leaves a mapped input as it was.
        return unsafe { Mmap::map(&file) }.map(Contents::Mapped);
    }
    file.read_to_end(&mut bytes)?;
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
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fill(&mut File::options().write(true).open(path)?);
    }
    // Through a symbolic link, replace the file and keep the link.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    fill(temporary.as_file_mut())?;
    temporary.persist(&path)?;
    Ok(())
}
