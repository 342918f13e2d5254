//! The bytes of a job: the caller's inputs, and those made along the way.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use object::pod::{self, Pod};

use super::error::{Error, Text};

/// An ELF object, or an archive of them such as a `.a` or `.rlib` file.
pub struct Input {
    path: PathBuf,
    contents: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl Input {
    /// An input already in memory, or mapped. `path` names it in messages, and locates the members of a thin archive.
    pub fn new(path: impl Into<PathBuf>, contents: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Input { path: path.into(), contents: Box::new(contents) }
    }

    /// Reads the file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let contents = read_whole(path);
        Ok(Input::new(path, contents.map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?))
    }

    pub(super) fn origin(&self) -> Origin<'_> {
        Origin { path: &self.path, member: None }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        (*self.contents).as_ref()
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Input").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Fails rather than return a mixture of what a file held at different times.
pub fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut contents) = (File::open(path)?, Vec::new());
    let state = |file: &File| file.metadata().map(|it| it.is_file().then(|| (it.len(), it.modified().ok())));
    let before = state(&file)?;
    file.read_to_end(&mut contents)?;
    if state(&file)? == before { Ok(contents) } else { Err(io::Error::other("it changed while it was being read")) }
}

/// A file, or a member of one. Shown as `libfoo.a(foo.o)`.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub path: &'a Path,
    pub member: Option<&'a [u8]>,
}

impl Origin<'_> {
    #[cold]
    pub fn error(self, cause: impl fmt::Display) -> Error {
        Error::new(format!("{self}: {cause}"))
    }

    #[cold]
    pub fn damaged(self, cause: impl fmt::Display) -> Error {
        self.error(format_args!("truncated or damaged: {cause}"))
    }
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Text(self.path.as_os_str().as_encoded_bytes()).fmt(formatter)?;
        self.member.map_or(Ok(()), |member| write!(formatter, "({})", Text(member)))
    }
}

/// Gives rewritten data the lifetime of the inputs, so that later passes need not tell the two apart.
#[derive(Debug, Default)]
pub struct Arena(boxcar::Vec<Vec<u8>>);

impl Arena {
    pub fn bytes(&self, bytes: Vec<u8>) -> &[u8] {
        &self.0[self.0.push(bytes)]
    }

    pub fn records<T: Pod>(&self, records: &[T]) -> &[T] {
        let bytes = self.bytes(pod::bytes_of_slice(records).to_vec());
        pod::slice_from_all_bytes(bytes).expect("ELF records need no alignment")
    }
}
