//! Freed blocks that are too large for a class. They merge with their neighbours, and serve requests of any size.

use std::ptr::null_mut;

/// What a hole starts with. Its size is a multiple of this struct's.
struct Hole {
    next: *mut Hole,
    size: usize,
}

/// It owns the holes, which are listed by rising address, and of which no two touch.
pub struct Holes {
    first: *mut Hole,
}

impl Holes {
    pub const NONE: Holes = Holes { first: null_mut() };

    /// Cuts a block from the first hole that is large enough. `size` is a multiple of a [`Hole`]'s.
    pub fn take(&mut self, size: usize) -> Option<*mut u8> {
        let mut link: *mut *mut Hole = &raw mut self.first;
        // SAFETY: the list owns each hole, and what is left of one has room for its header.
        unsafe {
            while (*link).as_ref()?.size < size {
                link = &raw mut (**link).next;
            }
            let (block, Hole { next, size: whole }) = (*link, (*link).read());
            *link = if whole == size { next } else { block.byte_add(size) };
            if whole > size {
                (*link).write(Hole { next, size: whole - size });
            }
            Some(block.cast())
        }
    }

    /// # Safety
    /// The caller gives up the block, which has a [`Hole`]'s alignment and a multiple of its size. A block that it
    /// touches must be of the same mapping.
    pub unsafe fn put(&mut self, block: *mut u8, size: usize) {
        let (block, mut before, mut after): (*mut Hole, *mut Hole, _) = (block.cast(), null_mut(), self.first);
        // SAFETY: the list owns each hole, and now the block.
        unsafe {
            while !after.is_null() && after < block {
                (before, after) = (after, (*after).next);
            }
            let mut hole = Hole { next: after, size };
            if block.byte_add(size) == after {
                hole = Hole { next: (*after).next, size: size + (*after).size };
            }
            if !before.is_null() && before.byte_add((*before).size) == block {
                before.write(Hole { next: hole.next, size: (*before).size + hole.size });
                return;
            }
            block.write(hole);
            if before.is_null() { self.first = block } else { (*before).next = block }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_merge_again() {
        const UNITS: usize = 4096;
        let (mut memory, mut holes) = (vec![0u128; UNITS], Holes::NONE);
        let (start, mut random) = (memory.as_mut_ptr().cast::<u8>(), fastrand::Rng::with_seed(1));
        let mut live: Vec<(*mut u8, usize)> = vec![(start, 16 * UNITS)];
        for round in 0..20_000 {
            let size = 16 * random.usize(1..200);
            if let Some(block) = (round < 19_000 && random.bool()).then(|| holes.take(size)).flatten() {
                assert!(start <= block && block.addr() + size <= start.addr() + 16 * UNITS);
                assert!(
                    live.iter().all(|&(it, its)| it.addr() + its <= block.addr() || block.addr() + size <= it.addr())
                );
                unsafe { block.write_bytes(0xff, size) };
                live.push((block, size));
            } else if !live.is_empty() {
                let (block, size) = live.swap_remove(random.usize(..live.len()));
                unsafe { holes.put(block, size) };
            }
        }
        assert_eq!((holes.take(16 * UNITS), holes.take(16)), (Some(start), None));
    }
}
