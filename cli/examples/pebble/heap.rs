//! The REPL's collector. When its space is full, it copies the cells that the stack can reach to a new one.

use std::cell::RefCell;
use std::ptr::null_mut;

use objwright::gc::RootMaps;

const LEAST_CELLS: usize = 64;

/// Laid out as `runtime.rs` expects.
#[repr(C)]
pub struct Cell {
    moved_to: *mut Cell,
    unused: u64,
    rest: *mut Cell,
    first: i64,
}

#[derive(Default)]
pub struct Heap {
    pub maps: RootMaps,
    /// Never grows past its capacity, so its cells stay where they are.
    space: Vec<Cell>,
}

thread_local! {
    pub static HEAP: RefCell<Heap> = RefCell::default();
}

/// What compiled code calls. Pebble's objects all have one shape.
pub extern "C" fn allocate(_words: u32, _references: u32) -> *mut Cell {
    HEAP.with_borrow_mut(|heap| {
        if heap.space.len() == heap.space.capacity() {
            heap.collect();
        }
        heap.add(null_mut(), 0)
    })
}

impl Heap {
    fn add(&mut self, rest: *mut Cell, first: i64) -> *mut Cell {
        self.space.push(Cell { moved_to: null_mut(), unused: 0, rest, first });
        self.space.as_mut_ptr().wrapping_add(self.space.len() - 1)
    }

    /// Copies twice: the first copy counts the live cells, and the second leaves as much room again.
    fn collect(&mut self) {
        self.copy_to(Vec::with_capacity(self.space.len()));
        self.copy_to(Vec::with_capacity(LEAST_CELLS.max(2 * self.space.len())));
    }

    fn copy_to(&mut self, space: Vec<Cell>) {
        let old_space = std::mem::replace(&mut self.space, space);
        for root in self.maps.roots() {
            let mut link: *mut *mut Cell = root.cast();
            // SAFETY: a root, like a cell's `rest`, is null or points into the old space, and is visited once.
            unsafe {
                while let Some(cell) = (*link).as_mut() {
                    if !cell.moved_to.is_null() {
                        *link = cell.moved_to;
                        break;
                    }
                    cell.moved_to = self.add(cell.rest, cell.first);
                    *link = cell.moved_to;
                    link = &raw mut (*cell.moved_to).rest;
                }
            }
        }
        drop(old_space);
    }
}
