//! What the path of an output really is, once its symbolic links are followed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::host;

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
        if path.as_os_str().eq_ignore_ascii_case(host::NULL_DEVICE) {
            return Ok(Destination::Device);
        }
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
