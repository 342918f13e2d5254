//! Unix.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::fs::{OFlags, fcntl_getfl};

pub const NULL_DEVICE: &str = "/dev/null";
/// Linux promises a command line of this many bytes.
pub const LONGEST_COMMAND_LINE: usize = 128 << 10;

/// Like other Unix tools, end in silence when the reader of our output has gone.
pub fn end_on_closed_pipe() {
    sigpipe::reset();
}

/// For a job that leaves much of what it reserves untouched, where huge pages would add a third to peak memory.
/// Child processes would inherit this.
pub fn prefer_small_pages() {
    // No result depends on it, so a refusal does not matter.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// A name that was read from a file, or cut from an argument.
pub fn os_str(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

/// The status that a shell would report.
pub fn exit_status(status: ExitStatus) -> Option<i32> {
    status.code().or(status.signal().map(|signal| 128 + signal))
}

/// Makes the file that will become an output. What replaces a private file must never be readable, even for a moment.
pub fn output_builder(replaces: bool) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(if replaces { 0o600 } else { 0o666 }));
    builder
}

/// Gives `file` the mode of the one that it replaces, and the owner and group as far as this user may.
pub fn take_over(file: &File, old: &Metadata) -> io::Result<()> {
    const SET_USER: u32 = 0o4000;
    const SET_GROUP: u32 = 0o2000;
    let lost_group = fchown(file, None, Some(old.gid())).map_or(SET_GROUP, |()| 0);
    let lost_user = fchown(file, Some(old.uid()), None).map_or(SET_USER, |()| 0);
    match file.set_permissions(Permissions::from_mode(old.mode() & !(lost_group | lost_user))) {
        // Some file systems have one mode for all files, and refuse to set even that.
        Err(_) if file.metadata()?.mode() == old.mode() => Ok(()),
        result => result,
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
