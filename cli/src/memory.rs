//! The command's heap. On a typical source file, page faults cost as much as any pass.

/// It asks for huge pages, each of which spares 512 faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A larger table gets a mapping of its own, since in a huge page even its unused end is resident. On SQLite this
/// saves a tenth of peak memory.
const LARGEST_SHARED_KIB: std::ffi::c_long = 512;

/// Must be called before any thread starts.
pub fn configure() {
    // SAFETY: options are plain numbers, and no other thread reads them yet.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_arena_max_object_size, LARGEST_SHARED_KIB) };
}
