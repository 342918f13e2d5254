//! Tells every unwinder in the process about an `.eh_frame` section.
//!
//! There may be three: the one linked into this program, the shared libgcc that C++'s library and thread cancellation
//! use, and LLVM's. libgcc's `__register_frame` takes a section; LLVM's takes one entry, and has another function for
//! sections.

use std::sync::LazyLock;

use super::host;

type Function = unsafe extern "C" fn(usize);

unsafe extern "C" {
    fn __register_frame(section: usize);
    fn __deregister_frame(section: usize);
}

/// Each unwinder's functions to add and to remove a section.
static UNWINDERS: LazyLock<Vec<[usize; 2]>> = LazyLock::new(|| {
    let pair = |find: fn(&[u8]) -> Option<usize>, add: &[u8], remove: &[u8]| Some([find(add)?, find(remove)?]);
    let llvm = pair(host::find, b"__unw_add_dynamic_eh_frame_section", b"__unw_remove_dynamic_eh_frame_section");
    let shared = pair(host::find_in_gcc_runtime, b"__register_frame", b"__deregister_frame");
    let linked = [__register_frame as Function as usize, __deregister_frame as Function as usize];
    let is_another = Some(linked) != shared && llvm.is_none_or(|[add, _]| library_of(add) != library_of(linked[0]));
    [llvm, shared, is_another.then_some(linked)].into_iter().flatten().collect()
});

fn library_of(address: usize) -> usize {
    // SAFETY: the description is plain pointers, which `dladdr` fills in or leaves null.
    unsafe {
        let mut description: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const _, &mut description);
        description.dli_fbase as usize
    }
}

pub struct Registration(usize);

impl Registration {
    /// # Safety
    /// A terminated section must lie at the address for as long as this lives.
    pub unsafe fn new(section: usize) -> Registration {
        for &[add, _] in UNWINDERS.iter() {
            // SAFETY: as the caller promises.
            unsafe { std::mem::transmute::<usize, Function>(add)(section) };
        }
        Registration(section)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        for &[_, remove] in UNWINDERS.iter() {
            // SAFETY: `new` added this section.
            unsafe { std::mem::transmute::<usize, Function>(remove)(self.0) };
        }
    }
}
