//! The command's heap. On a typical source file, fresh memory costs more than any pass, so this heap is dense.
//!
//! General allocators give each size its own pages, and so spread a few hundred kilobytes over many megabytes: a
//! quarter of the time of a small compilation. Here blocks of all sizes lie side by side, without headers, since Rust
//! tells the size of what it frees. A freed block waits in a list for the next request of its size. A large one
//! becomes a hole that any request may use, and a huge one has a mapping of its own.

mod holes;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use holes::Holes;

#[global_allocator]
static HEAP: Heap = Heap;

const ALIGNMENT: usize = 16;
/// Of the blocks that have classes.
const LARGEST: usize = 128 << 10;
const CLASSES: usize = class_of(LARGEST) + 1;
/// A thread takes this much fresh memory at a time, and passes on a list of free blocks that has grown so long.
const BATCH: usize = 32 << 10;
/// Clearing one costs no more than the forty faults on small pages that the smallest compilation would take.
const HUGE_PAGE: usize = 2 << 20;
const PAGE: usize = 4 << 10;
const REGION: usize = 16 << 20;

/// Sizes go up by 16 bytes to 128, and then by four steps to each doubling.
const fn class_of(size: usize) -> usize {
    let last = size - 1;
    let shift = (last | 64).ilog2() as usize - 2;
    (shift - 4) * 4 + (last >> shift)
}

const fn size_of_class(class: usize) -> usize {
    if class < 8 { (class + 1) * ALIGNMENT } else { (class % 4 + 5) << (class / 4 + 3) }
}

/// Where a block comes from.
#[derive(PartialEq)]
enum Source {
    Class(usize),
    /// The depot, which keeps it as a hole of this size when it is freed.
    Depot(usize),
    /// For a rare alignment.
    System,
    /// A mapping of its own, of this length, in huge pages.
    Mapping(usize),
}

#[inline]
fn source_of(layout: Layout) -> Source {
    match layout.size() {
        _ if layout.align() > ALIGNMENT => Source::System,
        size @ ..=LARGEST => Source::Class(class_of(size)),
        size @ HUGE_PAGE.. => Source::Mapping(size.next_multiple_of(HUGE_PAGE)),
        size => Source::Depot(size.next_multiple_of(PAGE)),
    }
}

/// Fresh zeros, or null.
fn map_huge(length: usize) -> *mut u8 {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping disturbs nothing, and the advice, which no result depends on, stays inside it.
    unsafe {
        let mapping = or_null(libc::mmap(null_mut(), length, protection, flags, -1, 0));
        if !mapping.is_null() {
            libc::madvise(mapping.cast(), length, libc::MADV_HUGEPAGE);
        }
        mapping
    }
}

fn or_null(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { null_mut() } else { mapping.cast() }
}

/// What a free block holds. Whoever holds a list owns all its blocks, which are of one class.
struct Free {
    next: *mut Free,
    /// In the first block of a list in the depot: the next such list.
    next_list: *mut Free,
}

/// Memory that has never been given out.
#[derive(Clone, Copy)]
struct Fresh {
    start: *mut u8,
    size: usize,
}

impl Fresh {
    const NONE: Fresh = Fresh { start: null_mut(), size: 0 };

    fn take(&mut self, size: usize) -> Option<*mut u8> {
        self.size = self.size.checked_sub(size)?;
        let block = self.start;
        self.start = block.wrapping_add(size);
        Some(block)
    }

    fn map() -> Option<Fresh> {
        // What is left over keeps two regions from touching.
        let mapping = Some(map_huge(HUGE_PAGE + REGION)).filter(|it| !it.is_null())?;
        Some(Fresh { start: mapping.map_addr(|address| address.next_multiple_of(HUGE_PAGE)), size: REGION })
    }
}

/// What all threads share.
struct Depot {
    fresh: Fresh,
    holes: Holes,
    lists: [*mut Free; CLASSES],
}

// SAFETY: its pointers own what they point to.
unsafe impl Send for Depot {}

fn depot() -> MutexGuard<'static, Depot> {
    static DEPOT: Mutex<Depot> =
        Mutex::new(Depot { fresh: Fresh::NONE, holes: Holes::NONE, lists: [null_mut(); CLASSES] });
    DEPOT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Depot {
    fn take(&mut self, size: usize) -> Option<*mut u8> {
        self.holes.take(size).or_else(|| self.fresh.take(size)).or_else(|| {
            self.fresh = Fresh::map()?;
            self.fresh.take(size)
        })
    }
}

/// What one thread uses without a lock.
struct Cache {
    lists: [Cell<*mut Free>; CLASSES],
    /// About how many bytes each list holds.
    held: [Cell<usize>; CLASSES],
    fresh: Cell<Fresh>,
}

/// Passes on the lists of a thread that ends. The cache itself has no destructor, so that it serves to the very end.
struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        CACHE.with(|cache| (0..CLASSES).for_each(|class| cache.pass_on(class)));
    }
}

thread_local! {
    static CACHE: Cache = const {
        Cache {
            lists: [const { Cell::new(null_mut()) }; CLASSES],
            held: [const { Cell::new(0) }; CLASSES],
            fresh: Cell::new(Fresh::NONE),
        }
    };
    static FAREWELL: Farewell = const { Farewell };
}

impl Cache {
    #[inline]
    fn take(&self, class: usize) -> *mut u8 {
        let block = self.lists[class].get();
        if block.is_null() {
            return self.take_elsewhere(class).unwrap_or(null_mut());
        }
        // SAFETY: the list owns the block.
        self.lists[class].set(unsafe { (*block).next });
        self.held[class].set(self.held[class].get().saturating_sub(size_of_class(class)));
        block.cast()
    }

    #[inline(never)]
    fn take_elsewhere(&self, class: usize) -> Option<*mut u8> {
        let (size, mut fresh) = (size_of_class(class), self.fresh.get());
        let is_small = size <= BATCH / 16;
        if let Some(block) = is_small.then(|| fresh.take(size)).flatten() {
            self.fresh.set(fresh);
            return Some(block);
        }
        _ = FAREWELL.try_with(|_| ());
        let mut depot = depot();
        let list = depot.lists[class];
        if !list.is_null() {
            // SAFETY: the depot owns the list.
            let Free { next, next_list } = unsafe { list.read() };
            depot.lists[class] = next_list;
            self.lists[class].set(next);
            self.held[class].set(0);
            return Some(list.cast());
        }
        if !is_small {
            return depot.take(size);
        }
        fresh = Fresh { start: depot.take(BATCH)?, size: BATCH };
        let block = fresh.take(size);
        self.fresh.set(fresh);
        block
    }

    /// # Safety
    /// `block` must be of this class, and its owner done with it.
    #[inline]
    unsafe fn put(&self, block: *mut Free, class: usize) {
        if self.held[class].get() >= BATCH {
            self.pass_on(class);
        }
        // SAFETY: the smallest block has the size and alignment of a `Free`.
        unsafe { (*block).next = self.lists[class].replace(block) };
        self.held[class].set(self.held[class].get() + size_of_class(class));
    }

    /// Without this, a thread that frees what others made would hoard it.
    #[inline(never)]
    fn pass_on(&self, class: usize) {
        let list = self.lists[class].replace(null_mut());
        self.held[class].set(0);
        if !list.is_null() {
            let mut depot = depot();
            // SAFETY: the list owns its first block.
            unsafe { (*list).next_list = depot.lists[class] };
            depot.lists[class] = list;
        }
    }
}

struct Heap;

// SAFETY: a block has the size of its class and is aligned to `ALIGNMENT`, and it is in one list or with one user. Which
// allocator has a block follows from its layout, which the caller repeats.
unsafe impl GlobalAlloc for Heap {
    // Inlined into every destructor, these would make the program a quarter longer.
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match source_of(layout) {
            Source::Class(class) => CACHE.with(|cache| cache.take(class)),
            Source::Depot(size) => depot().take(size).unwrap_or(null_mut()),
            Source::Mapping(length) => map_huge(length),
            // SAFETY: the caller's promises are passed on, here and below.
            Source::System => unsafe { System.alloc(layout) },
        }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            match source_of(layout) {
                Source::Class(_) | Source::Depot(_) => {}
                Source::Mapping(length) => return map_huge(length),
                Source::System => return System.alloc_zeroed(layout),
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match source_of(layout) {
            Source::Class(class) => CACHE.with(|cache| unsafe { cache.put(block.cast(), class) }),
            Source::Depot(size) => unsafe { depot().holes.put(block, size) },
            Source::Mapping(length) => _ = unsafe { libc::munmap(block.cast(), length) },
            Source::System => unsafe { System.dealloc(block, layout) },
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (source_of(layout), source_of(wanted)) {
                (Source::System, Source::System) => return System.realloc(block, layout, size),
                (old, new) if old == new => return block,
                (Source::Mapping(old), Source::Mapping(new)) => {
                    return or_null(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE));
                }
                _ => {}
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_is_the_smallest_that_holds_the_size() {
        for size in 1..=LARGEST {
            let class = class_of(size);
            assert!(size_of_class(class) >= size && size_of_class(class).is_multiple_of(ALIGNMENT), "{size}");
            assert!(class == 0 || size_of_class(class - 1) < size, "{size}");
        }
    }

    #[test]
    fn a_block_keeps_its_bytes_from_source_to_source() {
        let mut bytes: Vec<u8> = Vec::new();
        for size in [100, LARGEST, LARGEST + 1, HUGE_PAGE, 5 * HUGE_PAGE + 1, HUGE_PAGE + 1, HUGE_PAGE - 1, 100] {
            bytes.extend((bytes.len()..size).map(|index| (index % 251) as u8));
            bytes.truncate(size);
            bytes.shrink_to_fit();
            assert!(bytes.iter().enumerate().all(|(index, &byte)| usize::from(byte) == index % 251), "{size}");
            assert!(vec![0u8; size].iter().all(|&byte| byte == 0));
        }
    }

    #[test]
    fn what_one_thread_frees_serves_the_next() {
        let make = |round: usize| (0..3000).map(|n| vec![(n + round) as u8; 1 + n * 7 % 5000]).collect::<Vec<_>>();
        let mut pages = std::collections::HashSet::new();
        for round in 0..40 {
            let blocks = std::thread::spawn(move || make(round)).join().unwrap();
            for (n, block) in blocks.iter().enumerate() {
                assert!(block.iter().all(|&byte| byte == (n + round) as u8));
                pages.insert(block.as_ptr().addr() >> 12);
            }
        }
        // One round fills 1,800 pages.
        assert!(pages.len() < 4000, "{}", pages.len());
    }
}
