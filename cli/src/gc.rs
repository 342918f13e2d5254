//! Finds the references on this thread's stack, for a collector that runs in the same process as the compiled code.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use crate::Error;

/// Of a record: its version, size, function, frame, and counts of locals and calls.
const HEADER_WORDS: usize = 6;
const FUNCTION_OFFSET: usize = 8;

#[repr(C)]
struct UnwindContext {
    _private: [u8; 0],
}

// The unwinder that Rust's standard library links.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut UnwindContext, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut UnwindContext) -> usize;
    fn _Unwind_GetCFA(frame: *mut UnwindContext) -> usize;
    fn _Unwind_GetGR(frame: *mut UnwindContext, register: c_int) -> usize;
}

#[derive(Clone, Debug)]
struct Safepoint {
    /// DWARF's number for the register that the offsets count from; `None` for the stack pointer.
    base: Option<c_int>,
    locals: Arc<[i32]>,
    own: Box<[i32]>,
}

/// The pointer maps of loaded code, by return address.
#[derive(Clone, Debug, Default)]
pub struct RootMaps {
    safepoints: HashMap<usize, Safepoint>,
}

struct Walk<'a> {
    maps: &'a RootMaps,
    roots: Vec<*mut *mut u8>,
}

impl RootMaps {
    /// Knows of no code yet.
    pub fn new() -> RootMaps {
        RootMaps::default()
    }

    /// Adds the maps of a section `objwright_pointer_maps`. Linkers mark its ends with the symbols
    /// `__start_objwright_pointer_maps` and `__stop_objwright_pointer_maps`.
    ///
    /// # Safety
    ///
    /// `section` must be such a section, where it was loaded, and must be [removed](Self::remove) before its code is
    /// unloaded: the registers that it names are asked of the unwinder.
    pub unsafe fn add(&mut self, section: &[u8]) -> Result<(), Error> {
        self.safepoints
            .extend(read(section).ok_or_else(|| Error::new("these pointer maps are damaged, or of a later version"))?);
        Ok(())
    }

    /// Forgets the maps of a section that was added.
    pub fn remove(&mut self, section: &[u8]) {
        read(section).into_iter().flatten().for_each(|(address, _)| drop(self.safepoints.remove(&address)));
    }

    /// The address of each word, in the frames of this function's callers, that holds a reference. Each is listed once,
    /// may hold null, and may be overwritten with its object's new address until the call that it belongs to returns.
    ///
    /// Frames of other code may lie between, if they have unwind tables.
    pub fn roots(&self) -> Vec<*mut *mut u8> {
        let mut walk = Walk { maps: self, roots: Vec::new() };
        // SAFETY: `visit_frame` is given this `Walk`, which outlives the call.
        unsafe { _Unwind_Backtrace(visit_frame, (&raw mut walk).cast()) };
        walk.roots
    }
}

extern "C" fn visit_frame(frame: *mut UnwindContext, walk: *mut c_void) -> c_int {
    // SAFETY: `roots` passes its `Walk`, and the unwinder a frame that is valid during this call.
    let (walk, address) = unsafe { (&mut *walk.cast::<Walk>(), _Unwind_GetIP(frame)) };
    if let Some(safepoint) = walk.maps.safepoints.get(&address) {
        // SAFETY: the map is this frame's, so the register is one that calls preserve. What the unwinder calls the CFA
        // is the callee's: this frame's stack pointer at the call.
        let base =
            unsafe { safepoint.base.map_or_else(|| _Unwind_GetCFA(frame), |register| _Unwind_GetGR(frame, register)) };
        let offsets = safepoint.locals.iter().chain(&safepoint.own);
        walk.roots.extend(offsets.map(|&offset| {
            std::ptr::with_exposed_provenance_mut::<*mut u8>(base.wrapping_add_signed(offset as isize))
        }));
    }
    0
}

fn read(mut section: &[u8]) -> Option<Vec<(usize, Safepoint)>> {
    let mut safepoints: Vec<(usize, Safepoint)> = Vec::new();
    while !section.is_empty() {
        let size = u32::from_le_bytes(*section.get(4..)?.first_chunk()?);
        let record = section.split_off(..size as usize)?;
        let words: Vec<i32> = record.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect();
        let (&[version, _, distance, frame, local_count, call_count], mut rest) =
            words.split_first_chunk::<HEADER_WORDS>()?;
        let base = match version {
            1 => None,
            2 => Some(frame),
            _ => return None,
        };
        let function = (record.as_ptr().addr() + FUNCTION_OFFSET).wrapping_add_signed(distance as isize);
        let locals: Arc<[i32]> = rest.split_off(..local_count as usize)?.into();
        for _ in 0..call_count {
            let &[return_offset, is_stack_check, count] = rest.split_off(..3)?.first_chunk()?;
            let own = rest.split_off(..count as usize)?.into();
            if is_stack_check == 0 {
                safepoints.push((
                    function.wrapping_add(return_offset as usize),
                    Safepoint { base, locals: locals.clone(), own },
                ));
            }
        }
    }
    Some(safepoints)
}
