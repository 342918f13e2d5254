//! What the audit is given: one object, laid out and relocated as if it were linked alone.

use std::ops::Range;

use objwright_core::target::decode::{Machine, RegisterSet};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug)]
pub struct Convention {
    pub preserved: RegisterSet,
    pub stack_alignment: u32,
    /// `None` if the caller pops stack arguments.
    pub popped_bytes: Option<u32>,
}

impl Convention {
    pub(super) fn c(image: &Image) -> Convention {
        Convention { preserved: image.preserved_by_c, stack_alignment: 16, popped_bytes: None }
    }
}

#[derive(Clone, Debug)]
pub struct FunctionSymbol {
    pub range: Range<u64>,
    /// If not, the range runs to the end of the section, and the audit shortens it.
    pub is_sized: bool,
    /// Other objects cannot name it.
    pub is_local: bool,
    /// A piece of another function, such as `f.cold`, which is entered by a jump with the frame in place.
    pub is_part: bool,
}

/// A routine that compilers call outside any convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// Called from prologues. It keeps every register and accepts any stack.
    Prologue,
    /// Instructions that stand in for some of the caller's own, and so may do anything to its frame.
    Fragment,
    /// A call or jump to it is an indirect one.
    Thunk,
}

pub struct Image {
    pub machine: Machine,
    /// The bytes from [`Image::BASE`] on. They end below 2 GiB.
    pub memory: Vec<u8>,
    /// The executable sections, in order.
    pub code: Vec<Range<u64>>,
    pub eh_frames: Vec<Range<u64>>,
    /// The `.pdata` sections. Their addresses count from [`Image::BASE`].
    pub function_tables: Vec<Range<u64>>,
    /// The handlers in those whose data is an exception table of GCC's kind.
    pub personalities: FxHashSet<u64>,
    pub preserved_by_c: RegisterSet,
    /// The slots of the global offset table, which the program never changes.
    pub constant_pointers: Range<u64>,
    /// The addresses that stand for symbols with no bytes in the image.
    pub outside: Range<u64>,
    pub functions: Vec<FunctionSymbol>,
    /// A function's address, and the end of one of its parts. Branches that are never taken lead there.
    pub part_ends: FxHashSet<(u64, u64)>,
    /// Sorted addresses that something takes or names. They are labels in code, and bound the tables in data.
    pub landmarks: Vec<u64>,
    /// By the address of a function, defined or not.
    pub conventions: FxHashMap<u64, Convention>,
    /// By the return address of a call.
    pub call_conventions: FxHashMap<u64, Convention>,
    /// By the address of a function, defined or not.
    pub helpers: FxHashMap<u64, Helper>,
}

impl Image {
    /// High enough that ordinary constants do not look like addresses.
    pub const BASE: u64 = 0x2b00_0000;

    /// The bytes from an address to the end of the image.
    pub(super) fn bytes_from(&self, address: u64) -> &[u8] {
        self.memory.get(address.wrapping_sub(Image::BASE) as usize..).unwrap_or_default()
    }

    pub(super) fn bytes(&self, range: &Range<u64>) -> &[u8] {
        self.bytes_from(range.start).get(..range.end.wrapping_sub(range.start) as usize).unwrap_or_default()
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        !self.bytes_from(address).is_empty()
    }

    pub(super) fn is_symbol_address(&self, address: u64) -> bool {
        (Image::BASE..self.constant_pointers.start).contains(&address) || self.outside.contains(&address)
    }

    pub(super) fn read(&self, address: u64, size: u8) -> Option<u64> {
        let bytes = self.bytes_from(address).get(..size.into())?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub(super) fn landmarks_after(&self, address: u64) -> &[u64] {
        &self.landmarks[self.landmarks.partition_point(|&landmark| landmark <= address)..]
    }
}

/// The index of the item whose range holds `address`, among items that are sorted and do not overlap.
pub(super) fn find<T>(items: &[T], address: u64, range: impl Fn(&T) -> &Range<u64>) -> Option<usize> {
    let index = items.partition_point(|item| range(item).start <= address).checked_sub(1)?;
    range(&items[index]).contains(&address).then_some(index)
}
