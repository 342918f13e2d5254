//! What the path of an output really is, once its symbolic links are followed.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::{BorrowedFd, RawFd};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, fcntl_getfl};

pub enum Destination {
    /// A plain file, or none yet, by a name without links: the links stay as they are.
    Name(PathBuf),
    /// A link in `/proc/PID/fd`, where `/dev/stdout` leads. Its owner would never see a new file of the same name.
    Descriptor(PathBuf),
    /// A device, a named pipe or the like.
    Device,
}

impl Destination {
    pub fn of(path: &Path) -> io::Result<Destination> {
        let is_plain = match fs::metadata(path) {
            Ok(metadata) => metadata.is_file(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => true,
            // A circle of links ends here.
            Err(error) => return Err(error),
        };
        let path = std::path::absolute(path)?;
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(Destination::Device) };
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let folder = fs::canonicalize(folder)?;
        match fs::read_link(&path) {
            Ok(_) if folder.starts_with("/proc") && folder.ends_with("fd") => {
                Ok(Destination::Descriptor(folder.join(name)))
            }
            Ok(target) => Destination::of(&folder.join(target)),
            Err(_) if is_plain => Ok(Destination::Name(folder.join(name))),
            Err(_) => Ok(Destination::Device),
        }
    }
}

/// Opens a link in `/proc/PID/fd` for writing.
///
/// A plain file that is open at its start is opened again, as other compilers do, so that its owner can read the result
/// without seeking. Anything else is continued where it stands, so that a log keeps its earlier lines.
pub fn open_descriptor(link: &Path) -> io::Result<File> {
    let is_ours = link.starts_with(fs::canonicalize("/proc/self")?);
    if let Some(number) = link.file_name().and_then(|name| name.to_str()?.parse::<RawFd>().ok()).filter(|_| is_ours) {
        // SAFETY: the link shows that the descriptor is open, and nothing closes one while an output is opened.
        let mut file = File::from(unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?);
        let flags = fcntl_getfl(&file)?;
        if !flags.intersects(OFlags::WRONLY | OFlags::RDWR) {
            return Err(io::Error::other("it is open for reading only"));
        }
        if flags.contains(OFlags::APPEND) || !file.metadata()?.is_file() || file.stream_position()? > 0 {
            return Ok(file);
        }
    }
    File::options().write(true).truncate(true).open(link)
}
