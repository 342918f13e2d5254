//! Functions that a module asks to have called later. They run, or are forgotten, when it is freed.
//!
//! The C library files them under a handle. Its shared object has no `atexit`: linkers add one that passes the handle.

use std::ffi::c_int;
use std::sync::{Arc, Weak};

unsafe extern "C" {
    fn __cxa_atexit(function: usize, argument: usize, handle: usize) -> c_int;
    fn __cxa_at_quick_exit(function: usize, handle: usize) -> c_int;
    fn __register_atfork(prepare: usize, parent: usize, child: usize, handle: usize) -> c_int;
    fn __cxa_thread_atexit_impl(function: usize, argument: usize, handle: usize) -> c_int;
    fn __cxa_finalize(handle: usize);
}

/// Its address is the module's `__dso_handle`.
#[derive(Clone, Default)]
pub struct Handle(Arc<usize>);

impl Handle {
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// # Safety
    /// It must be a function of this module that takes no arguments.
    pub unsafe fn add_destructor(&self, function: usize) {
        // SAFETY: as the caller promises.
        unsafe { __cxa_atexit(function, 0, self.address()) };
    }

    /// Runs what was registered and has not run yet, the latest first.
    ///
    /// # Safety
    /// The module must still be loaded.
    pub unsafe fn finalize(&self) {
        // SAFETY: as the caller promises.
        unsafe { __cxa_finalize(self.address()) };
    }
}

pub const REGISTRATION_FUNCTIONS: usize = 4;

/// What stands in for `name`. It expects the handle as its fourth argument.
pub fn registration_function(name: &[u8]) -> Option<usize> {
    let function: unsafe extern "C" fn(usize, usize, usize, usize) -> c_int = match name {
        b"atexit" => at_exit,
        b"at_quick_exit" => at_quick_exit,
        b"pthread_atfork" => __register_atfork,
        b"__cxa_thread_atexit" | b"__cxa_thread_atexit_impl" => at_thread_exit,
        _ => return None,
    };
    Some(function as usize)
}

unsafe extern "C" fn at_exit(function: usize, _: usize, _: usize, handle: usize) -> c_int {
    // SAFETY: this is the C library's own `atexit`.
    unsafe { __cxa_atexit(function, 0, handle) }
}

unsafe extern "C" fn at_quick_exit(function: usize, _: usize, _: usize, handle: usize) -> c_int {
    // SAFETY: this is the C library's own `at_quick_exit`.
    unsafe { __cxa_at_quick_exit(function, handle) }
}

struct ThreadDestructor {
    module: Weak<usize>,
    function: usize,
    argument: usize,
}

/// The C library cannot take back a thread's destructor, so each checks that its module is still there.
unsafe extern "C" fn at_thread_exit(function: usize, argument: usize, _: usize, handle: usize) -> c_int {
    // SAFETY: the module is running, so its handle lives; the count is not ours to lower.
    let module = Arc::downgrade(&std::mem::ManuallyDrop::new(unsafe { Arc::from_raw(handle as *const usize) }));
    let destructor = Box::into_raw(Box::new(ThreadDestructor { module, function, argument }));
    let run = run_thread_destructor as *const () as usize;
    // SAFETY: it is called once, with the box. Any address of ours tells the C library which object holds `run`.
    unsafe { __cxa_thread_atexit_impl(run, destructor as usize, run) }
}

extern "C" fn run_thread_destructor(destructor: Box<ThreadDestructor>) {
    if destructor.module.strong_count() > 0 {
        // SAFETY: the module gave this function and argument, and is loaded.
        unsafe { std::mem::transmute::<usize, extern "C" fn(usize)>(destructor.function)(destructor.argument) };
    }
}
