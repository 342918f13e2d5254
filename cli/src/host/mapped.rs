//! Inputs are mapped, so that only the pages in use cost anything. The price is that another process can change them
//! under us. That is noticed here and ends in an error, never in an output or a signal.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::SystemTime;

use memmap2::{Mmap, MmapOptions};

use super::temporaries;
use crate::diagnostics::{self, Severity};

/// Most of a file this short will be read, and one call maps it sooner than a fault for each part.
const MOST_MAPPED_AT_ONCE: u64 = 4 << 20;

/// By the address of the mapping. No holder of the lock touches a mapping, so `on_bus_error` can take it.
static WATCHED: Mutex<BTreeMap<usize, Watched>> = Mutex::new(BTreeMap::new());
/// The first input that was found changed when it was unmapped.
static CHANGED: OnceLock<PathBuf> = OnceLock::new();

struct Watched {
    path: PathBuf,
    identity: (u64, u64),
    length: u64,
    modified: SystemTime,
}

impl Watched {
    /// A file that was deleted, or replaced by renaming, is still mapped as it was.
    fn has_changed(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|now| {
            (now.dev(), now.ino()) == self.identity
                && (now.len(), now.modified().ok()) != (self.length, Some(self.modified))
        })
    }
}

pub struct Mapped(Mmap);

impl Mapped {
    pub fn new(path: &Path, file: &File, metadata: &Metadata) -> io::Result<Mapped> {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(install_handlers);
        let (identity, length, modified) = ((metadata.dev(), metadata.ino()), metadata.len(), metadata.modified()?);
        let mut options = MmapOptions::new();
        if length <= MOST_MAPPED_AT_ONCE {
            options.populate();
        }
        // SAFETY: sound while no other process changes the file; if one does, whatever was computed is thrown away.
        // Our own outputs replace files by renaming, which leaves a mapped input as it was.
        let map = unsafe { options.map(file) }?;
        watched().insert(map.as_ptr().addr(), Watched { path: path.into(), identity, length, modified });
        Ok(Mapped(map))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        if let Some(input) = watched().remove(&self.0.as_ptr().addr()).filter(Watched::has_changed) {
            CHANGED.get_or_init(|| input.path);
        }
    }
}

fn watched() -> MutexGuard<'static, BTreeMap<usize, Watched>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fails if any input has changed while it was mapped.
pub fn check_unchanged() -> Result<(), String> {
    let watched = watched();
    let changed = CHANGED.get().or_else(|| Some(&watched.values().find(|input| input.has_changed())?.path));
    changed.map_or(Ok(()), |path| Err(complaint(path)))
}

fn complaint(path: &Path) -> String {
    format!("{} changed while it was being read", path.display())
}

fn install_handlers() {
    // Bytes that change after they were validated can break any assumption.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match check_unchanged() {
        Ok(()) => usual(panic),
        Err(message) => give_up(&message),
    }));
    // SAFETY: an action of zeros is valid, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

/// Reading past the end of a truncated file raises `SIGBUS`. The thread is then in our own code or in a copy, never
/// inside the allocator, so unlike other handlers this one may allocate.
extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid record, which for this signal holds an address.
    let address = unsafe { (*info).si_addr() }.addr();
    let watched = watched();
    match watched.range(..=address).next_back() {
        Some((start, input)) if ((address - start) as u64) < input.length => give_up(&complaint(&input.path)),
        _ => temporaries::remove_all_and_die(signal),
    }
}

fn give_up(message: &str) -> ! {
    temporaries::remove_all();
    diagnostics::print(Severity::Error, message);
    // SAFETY: it only ends the process. Other threads may still be running, so no exit handler should.
    unsafe { libc::_exit(1) }
}
