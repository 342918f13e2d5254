//! What a front end promises, for the optimiser. The back end reads none of it, and it is kept only when
//! `Module::keeps_facts` says so.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

bitflags::bitflags! {
    /// Of a pointer parameter, argument or result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct PointerFacts: u8 {
        /// During the call, what is written through it is reached in no other way. Of a result: fresh memory.
        const NO_ALIAS = 1;
        const NON_NULL = 1 << 1;
        /// The callee keeps no copy of it, and does not return it.
        const NO_CAPTURE = 1 << 2;
        /// The callee does not write through it.
        const READ_ONLY = 1 << 3;
    }
}

/// What a load is known to give, from `!range` or `!nonnull`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoadedRange(pub(super) u32);

impl LoadedRange {
    pub const ANY: LoadedRange = LoadedRange(0);
    pub const NON_ZERO: LoadedRange = LoadedRange(u32::MAX);

    /// The values from `low` up to but not including `high`, which may wrap around.
    pub fn between(low: i64, high: i64) -> LoadedRange {
        match (low, high) {
            (0.., 1..0xffff_ffff) if low < high => LoadedRange(high as u32),
            (1, 0) => LoadedRange::NON_ZERO,
            _ => LoadedRange::ANY,
        }
    }

    /// The greatest value, as an unsigned number.
    pub fn greatest(self) -> Option<u64> {
        (self != LoadedRange::ANY && self != LoadedRange::NON_ZERO).then(|| u64::from(self.0) - 1)
    }
}

/// The family of C or C++ types that an access is made with, from `!tbaa`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AliasTag(pub(super) u32);

impl AliasTag {
    pub const ANY: AliasTag = AliasTag(0);

    /// `names` lead from the access's type up to the root of its tree.
    pub fn of_path(names: &[&[u8]]) -> AliasTag {
        let (family, root) = match *names {
            [.., family, b"omnipotent char", root] | [family @ b"vtable pointer", root] => (family, root),
            _ => return AliasTag::ANY,
        };
        let language: u32 = match root {
            b"Simple C/C++ TBAA" => 1,
            b"Simple C++ TBAA" => 2,
            _ => return AliasTag::ANY,
        };
        // Two families with one hash are only taken to overlap.
        AliasTag((FxBuildHasher.hash_one(family) as u32) << 2 | language)
    }

    /// Whether accesses with the two tags never overlap. Tags of different languages say nothing of each other.
    #[inline]
    pub fn excludes(self, other: AliasTag) -> bool {
        self != other && self.0 & 3 == other.0 & 3
    }
}
