//! One range of addresses for everything that a JIT loads, so that any part can reach any other with 32 bits.
//!
//! The range has a zone for each kind of page. Neighbours with equal rights are one mapping to the kernel, which
//! allows a process only 65,530. A page is writable until it is sealed, and executable only afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use objwright_core::error::{Error, Result};

use crate::{lock, machine, system_error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Code,
    Constants,
    Data,
}

impl Zone {
    pub const ALL: [Zone; 3] = [Zone::Code, Zone::Constants, Zone::Data];

    fn offsets(self) -> Range<usize> {
        match self {
            Zone::Code => 0..512 << 20,
            Zone::Constants => 512 << 20..1024 << 20,
            Zone::Data => 1024 << 20..RESERVED,
        }
    }

    fn exhausted(self) -> Error {
        let contents = ["code", "constants", "variables"][self as usize];
        Error::limit(format!("the JIT's {} MiB for {contents} cannot hold this module", self.offsets().len() >> 20))
    }
}

const RESERVED: usize = 2047 << 20;
const UNCOMMITTED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Pages are made writable in runs of at least this many bytes, which spares small modules a system call.
const RUN: usize = 256 << 10;

pub struct Space {
    start: usize,
    page: usize,
    gaps: Mutex<[Gaps; 3]>,
}

impl Space {
    pub fn reserve() -> Result<Arc<Space>> {
        // SAFETY: a new mapping at an address of the kernel's choice touches nothing that exists.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), RESERVED, libc::PROT_NONE, UNCOMMITTED, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(system_error("reserve 2 GiB of addresses", io::Error::last_os_error()));
        }
        // SAFETY: it only reads a number.
        let (start, page) = (start as usize, unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
        let gaps = Zone::ALL.map(|zone| {
            let mut gaps = Gaps::default();
            gaps.give(start + zone.offsets().start, zone.offsets().len());
            gaps
        });
        Ok(Arc::new(Space { start, page, gaps: Mutex::new(gaps) }))
    }

    /// Writable pages of zeros.
    pub fn allocate(self: &Arc<Space>, zone: Zone, size: usize, alignment: usize) -> Result<Block> {
        let length = size.saturating_add(alignment.saturating_sub(self.page));
        let length = length.checked_next_multiple_of(self.page).ok_or_else(|| zone.exhausted())?;
        let first = match length {
            0 => self.start + zone.offsets().start,
            _ => self.take_writable(zone, length)?,
        };
        Ok(Block { space: self.clone(), zone, pages: first..first + length, start: first.next_multiple_of(alignment) })
    }

    fn take_writable(&self, zone: Zone, length: usize) -> Result<usize> {
        let gaps = &mut lock(&self.gaps)[zone as usize];
        let first = gaps.take(length).ok_or_else(|| zone.exhausted())?;
        let (end, fresh) = (first + length, gaps.fresh.clone());
        if first < fresh.start || end > fresh.end {
            // Nothing above the start of the fresh pages has ever been handed out.
            let limit = if end > fresh.end { (end + RUN).min(self.start + zone.offsets().end) } else { end };
            // SAFETY: the pages were taken just now, or are fresh.
            unsafe { protect(first..limit, libc::PROT_READ | libc::PROT_WRITE) }
                .inspect_err(|_| gaps.give(first, length))?;
            gaps.fresh.end = fresh.end.max(limit);
        }
        gaps.fresh.start = fresh.start.max(end);
        Ok(first)
    }
}

/// # Safety
/// Nothing may use the pages in a way that the new rights forbid.
unsafe fn protect(pages: Range<usize>, rights: i32) -> Result<()> {
    // SAFETY: as the caller promises.
    if !pages.is_empty() && unsafe { libc::mprotect(pages.start as *mut _, pages.len(), rights) } != 0 {
        return Err(system_error("set the rights of the JIT's pages", io::Error::last_os_error()));
    }
    Ok(())
}

impl Drop for Space {
    fn drop(&mut self) {
        // SAFETY: every block holds the space, so none is left.
        unsafe { libc::munmap(self.start as *mut _, RESERVED) };
    }
}

pub struct Block {
    space: Arc<Space>,
    zone: Zone,
    pages: Range<usize>,
    pub start: usize,
}

impl Block {
    /// Only before the block is sealed.
    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            assert!(self.pages.start <= address && address + bytes.len() <= self.pages.end);
            // SAFETY: the bytes lie in this block, which no code uses yet.
            unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        }
    }

    /// Gives the pages the rights of their zone.
    pub fn seal(&self) -> Result<()> {
        let rights = match self.zone {
            Zone::Code => libc::PROT_READ | libc::PROT_EXEC,
            Zone::Constants => libc::PROT_READ,
            Zone::Data => return Ok(()),
        };
        // SAFETY: the pages are this block's alone, and it has been written.
        unsafe { protect(self.pages.clone(), rights) }?;
        if self.zone == Zone::Code {
            machine::publish_code(self.pages.clone());
        }
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (start, length) = (self.pages.start, self.pages.len());
        if length == 0 {
            return;
        }
        // SAFETY: the pages are this block's alone. Mapping over them returns their memory and keeps the addresses.
        let fresh =
            unsafe { libc::mmap(start as *mut _, length, libc::PROT_NONE, UNCOMMITTED | libc::MAP_FIXED, -1, 0) };
        // Pages that kept their contents must not be handed out as zeros.
        if fresh != libc::MAP_FAILED {
            lock(&self.space.gaps)[self.zone as usize].give(start, length);
        }
    }
}

/// The unused ranges of a zone. None touches another.
#[derive(Default)]
struct Gaps {
    by_start: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
    /// Unused pages that are writable already. The zone has never been used past their start.
    fresh: Range<usize>,
}

impl Gaps {
    /// From the smallest gap that is large enough.
    fn take(&mut self, length: usize) -> Option<usize> {
        let &(found, start) = self.by_length.range((length, 0)..).next()?;
        self.remove(start);
        if found > length {
            self.give(start + length, found - length);
        }
        Some(start)
    }

    fn give(&mut self, mut start: usize, mut length: usize) {
        length += self.remove(start + length);
        if let Some((&before, &size)) = self.by_start.range(..start).next_back()
            && before + size == start
        {
            length += self.remove(before);
            start = before;
        }
        self.by_start.insert(start, length);
        self.by_length.insert((length, start));
    }

    fn remove(&mut self, start: usize) -> usize {
        let length = self.by_start.remove(&start).unwrap_or(0);
        self.by_length.remove(&(length, start));
        length
    }
}
