//! Removes temporary files and folders when a signal ends the process, and so no destructor runs.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, Once, PoisonError};

use rustix::fs::{AtFlags, Mode, OFlags, RawDir};

/// The signals by which a terminal, a build tool, a closed pipe or a limit ends a command.
const ENDINGS: [c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGPIPE, libc::SIGTERM, libc::SIGXCPU, libc::SIGXFSZ];

/// Locked only with `ENDINGS` blocked, so a handler never interrupts the holder of the lock.
static PATHS: Mutex<Vec<CString>> = Mutex::new(Vec::new());

/// While this lives, a signal that ends the process removes the temporary.
#[must_use]
pub struct Watch(CString);

/// Makes a temporary file, or a folder that will hold only files, such as `make(tempfile::tempdir)`.
pub fn make<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(T, Watch)> {
    static HANDLERS: Once = Once::new();
    with_paths(|paths| {
        HANDLERS.call_once(install_handlers);
        let temporary = make()?;
        let path = CString::new(temporary.as_ref().as_os_str().as_bytes())?;
        paths.push(path.clone());
        Ok((temporary, Watch(path)))
    })
}

impl Drop for Watch {
    fn drop(&mut self) {
        with_paths(|paths| {
            // The watch may go before its temporary does.
            remove(&self.0);
            paths.retain(|path| *path != self.0);
        });
    }
}

fn with_paths<T>(action: impl FnOnce(&mut Vec<CString>) -> T) -> T {
    let (mut endings, mut before) = (MaybeUninit::<libc::sigset_t>::uninit(), MaybeUninit::<libc::sigset_t>::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigemptyset(endings.as_mut_ptr());
        ENDINGS.into_iter().for_each(|signal| _ = libc::sigaddset(endings.as_mut_ptr(), signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, endings.as_ptr(), before.as_mut_ptr());
    }
    let result = action(&mut PATHS.lock().unwrap_or_else(PoisonError::into_inner));
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}

fn install_handlers() {
    for signal in ENDINGS {
        // SAFETY: the handler makes only system calls, and takes only a lock that its thread cannot hold.
        unsafe {
            // What `nohup` ignores stays ignored.
            if libc::signal(signal, remove_all_and_die as *const () as usize) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub(super) extern "C" fn remove_all_and_die(signal: c_int) {
    remove_all();
    // SAFETY: both calls are allowed in a handler. The signal arrives again when the handler returns.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

pub(super) fn remove_all() {
    with_paths(|paths| paths.iter().for_each(|path| remove(path)));
}

/// Allocates nothing, since a signal may have interrupted the allocator.
fn remove(path: &CStr) {
    if rustix::fs::unlink(path) != Err(rustix::io::Errno::ISDIR) {
        return;
    }
    let Ok(folder) = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::NOFOLLOW, Mode::empty()) else { return };
    let mut buffer = [MaybeUninit::<u8>::uninit(); 2048];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        _ = rustix::fs::unlinkat(&folder, entry.file_name(), AtFlags::empty());
    }
    _ = rustix::fs::rmdir(path);
}
