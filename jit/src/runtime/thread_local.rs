//! Thread-local variables. A thread gets its copy of a module's block when it first asks for an address in it.
//!
//! The block owns the copies, so freeing a module frees them all; a thread that ends takes its own out.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use objwright_core::error::{Error, Result};
use rustc_hash::FxHashMap;

use crate::{lock, machine};

const LARGEST_BLOCK: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Variable {
    /// The address of a `ThreadBlock`; or, if odd, twice the dynamic linker's number for a library, plus one.
    block: usize,
    offset: usize,
}

/// A weak variable that nothing defines.
pub const ABSENT: Variable = Variable { block: 0, offset: 0 };

impl Variable {
    pub fn plus(self, distance: isize) -> Variable {
        Variable { offset: self.offset.wrapping_add_signed(distance), ..self }
    }
}

/// What code passes to learn a variable's address.
#[repr(C)]
pub struct Descriptor {
    resolver: usize,
    variable: Variable,
}

impl Descriptor {
    pub fn bytes_for(variable: Variable) -> Vec<u8> {
        [machine::descriptor_resolver(), variable.block, variable.offset].map(usize::to_ne_bytes).concat()
    }
}

pub struct ThreadBlock {
    itself: Weak<ThreadBlock>,
    /// Its index in each thread's table. A freed block's is used again.
    slot: usize,
    layout: Layout,
    first_values: OnceLock<Vec<u8>>,
    /// By address.
    copies: Mutex<FxHashMap<usize, Allocation>>,
}

/// How many slots there are, and those that are unused.
static SLOTS: Mutex<(usize, Vec<usize>)> = Mutex::new((0, Vec::new()));

impl ThreadBlock {
    pub fn new(size: usize, alignment: usize) -> Result<Arc<ThreadBlock>> {
        let layout = Layout::from_size_align(size.max(1), alignment).ok().filter(|_| size <= LARGEST_BLOCK);
        let layout = layout.ok_or_else(|| Error::limit("a module's thread-local variables may take 1 GiB at most"))?;
        let (count, unused) = &mut *lock(&SLOTS);
        let slot = unused.pop().unwrap_or(*count);
        *count = (*count).max(slot + 1);
        let (first_values, copies) = Default::default();
        Ok(Arc::new_cyclic(|itself| ThreadBlock { itself: itself.clone(), slot, layout, first_values, copies }))
    }

    pub fn variable_at(&self, offset: usize) -> Variable {
        Variable { block: std::ptr::from_ref(self) as usize, offset }
    }

    pub fn set_first_values(&self, bytes: Vec<u8>) {
        assert!(bytes.len() <= self.layout.size());
        self.first_values.get_or_init(|| bytes);
    }

    #[cold]
    fn make_copy(&self) -> usize {
        let first_values = self.first_values.get().map_or(&[][..], Vec::as_slice);
        // SAFETY: the size is not zero, and is at least that of the first values.
        let address = unsafe {
            let copy = alloc::alloc_zeroed(self.layout);
            if copy.is_null() {
                alloc::handle_alloc_error(self.layout);
            }
            copy.copy_from_nonoverlapping(first_values.as_ptr(), first_values.len());
            copy as usize
        };
        lock(&self.copies).insert(address, Allocation { address, layout: self.layout });
        if TABLE.get().is_null() {
            TABLE.set(Box::into_raw(Box::default()));
            release_at_thread_exit(1);
        }
        // SAFETY: the table is this thread's, and no other reference to it is live.
        let table = unsafe { &mut *TABLE.get() };
        table.resize(table.len().max(self.slot + 1), (Weak::new(), 0));
        table[self.slot] = (self.itself.clone(), address);
        address
    }
}

impl Drop for ThreadBlock {
    fn drop(&mut self) {
        lock(&SLOTS).1.push(self.slot);
    }
}

struct Allocation {
    address: usize,
    layout: Layout,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `make_copy` allocated it with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}

/// Each block with this thread's copy. The weak pointer keeps a later block from having the same address.
type Table = Vec<(Weak<ThreadBlock>, usize)>;

thread_local! {
    /// It has no destructor of Rust's, which would run before some that still need the variables.
    static TABLE: Cell<*mut Table> = const { Cell::new(std::ptr::null_mut()) };
}

/// The C library calls the destructors of keys in four rounds. Waiting for the last lets the others use variables.
fn release_at_thread_exit(round: usize) {
    const LAST_ROUND: usize = 4;
    extern "C" fn on_exit(round: *mut c_void) {
        if (round as usize) < LAST_ROUND {
            return release_at_thread_exit(round as usize + 1);
        }
        // SAFETY: the key is set only while the thread has a table, which came from a box.
        for (block, address) in *unsafe { Box::from_raw(TABLE.replace(std::ptr::null_mut())) } {
            if let Some(block) = block.upgrade() {
                lock(&block.copies).remove(&address);
            }
        }
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: it writes only the key.
        (unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } == 0).then_some(key)
    });
    // With no key to spare, the copies last until their modules are freed.
    if let Some(key) = *key {
        // SAFETY: the key exists, and its value is only a number.
        unsafe { libc::pthread_setspecific(key, round as *const c_void) };
    }
}

/// Stands in for `__tls_get_addr`.
///
/// # Safety
/// The variable's module must be loaded.
pub unsafe extern "C" fn address_in_this_thread(descriptor: &Descriptor) -> usize {
    // SAFETY: as the caller promises.
    unsafe { address_of(descriptor.variable) }
}

/// # Safety
/// The variable's module must be loaded.
pub unsafe fn address_of(Variable { block, offset }: Variable) -> usize {
    unsafe extern "C" {
        fn __tls_get_addr(library_and_offset: &[usize; 2]) -> usize;
    }

    // SAFETY: the descriptor names a library or a block that is loaded, and the table is this thread's.
    unsafe {
        if block % 2 == 1 {
            return __tls_get_addr(&[block / 2, offset]);
        }
        let Some(block) = (block as *const ThreadBlock).as_ref() else { return 0 };
        let known = TABLE.get().as_ref().and_then(|table| table.get(block.slot));
        let known = known.filter(|(owner, _)| owner.ptr_eq(&block.itself)).map(|&(_, copy)| copy);
        known.unwrap_or_else(|| block.make_copy()).wrapping_add(offset)
    }
}

/// The variable of a library that has this address in this thread.
pub fn of_host(address: usize) -> Option<Variable> {
    type Search = (usize, Option<Variable>);
    unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a library, and passes on our argument.
        let (library, (address, found)) = unsafe { (&*library, &mut *search.cast::<Search>()) };
        // SAFETY: it has this many headers.
        let segments = unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
        let offset = address.wrapping_sub(library.dlpi_tls_data as usize);
        if segments.iter().any(|segment| segment.p_type == libc::PT_TLS && (offset as u64) < segment.p_memsz) {
            *found = Some(Variable { block: 2 * library.dlpi_tls_modid + 1, offset });
        }
        found.is_some().into()
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` expects a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
