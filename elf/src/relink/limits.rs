//! What keeps a damaged input from costing unbounded time, memory or disk. `docs/relinking.md` states each limit.

/// The size of one compressed section once expanded. One such section is in memory at a time.
pub const EXPANDED_SECTION: u64 = 1 << 30;

/// The size of the result. An archive cannot describe a member much larger.
pub const OUTPUT: u64 = 8 << 30;

/// The size of a section in memory: the address space of both targets.
pub const SECTION: u64 = 1 << 48;

/// The total length of an object's names, as a multiple of its size. Names may overlap, but real ones barely do.
pub const NAMES_PER_BYTE: usize = 16;

/// Sections aligned more strictly are not joined or padded to match in the file.
pub const PADDED_ALIGNMENT: u64 = 4096;
