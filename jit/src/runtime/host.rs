//! The symbols of the process and of its libraries.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use objwright_core::error::{Error, Result};

use crate::system_error;

/// What a compiler's driver links without being asked.
const RUNTIME_LIBRARIES: [&CStr; 4] = [c"libm.so.6", GCC_RUNTIME, c"libatomic.so.1", c"libstdc++.so.6"];
const GCC_RUNTIME: &CStr = c"libgcc_s.so.1";

/// The library stays loaded, since nothing says when the last pointer into it is gone.
///
/// # Safety
/// Its constructors run.
pub unsafe fn load_library(name: &OsStr) -> Result<()> {
    let path = CString::new(name.as_bytes()).map_err(|_| Error::new("a library's name cannot hold a zero byte"))?;
    // SAFETY: the name is a C string, and after a failure `dlerror` gives one.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL).is_null() {
            return Err(system_error("load a library", CStr::from_ptr(libc::dlerror()).to_string_lossy()));
        }
    }
    Ok(())
}

pub fn find(name: &[u8]) -> Option<usize> {
    find_in(libc::RTLD_DEFAULT, name)
}

/// Each library is opened only when those before it lack a name.
pub fn find_in_runtime_libraries(name: &[u8]) -> Option<usize> {
    static HANDLES: [OnceLock<Option<usize>>; 4] = [const { OnceLock::new() }; 4];
    let mut libraries = HANDLES.iter().zip(RUNTIME_LIBRARIES);
    libraries.find_map(|(handle, library)| find_in((*handle.get_or_init(|| open(library)))? as *mut c_void, name))
}

pub fn find_in_gcc_runtime(name: &[u8]) -> Option<usize> {
    find_in(open(GCC_RUNTIME)? as *mut c_void, name)
}

fn open(library: &CStr) -> Option<usize> {
    // SAFETY: these libraries of the system may be loaded into any process.
    Some(unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_NOW) } as usize).filter(|&handle| handle != 0)
}

/// A name may end with `@VERSION`.
fn find_in(library: *mut c_void, name: &[u8]) -> Option<usize> {
    let mut parts = name.split(|&byte| byte == b'@').map(CString::new);
    let name = parts.next()?.ok()?;
    // SAFETY: the handle is never closed, and the names are C strings.
    let address = match parts.next_back() {
        Some(version) => unsafe { libc::dlvsym(library, name.as_ptr(), version.ok()?.as_ptr()) },
        None => unsafe { libc::dlsym(library, name.as_ptr()) },
    };
    Some(address as usize).filter(|&address| address != 0)
}
