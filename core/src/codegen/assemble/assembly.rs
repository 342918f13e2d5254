//! What the assembler has read: bytes with gaps between them, symbols, and values to fill in.

use smallvec::SmallVec;

use super::expression::{Name, Names, Place, RunId, Term};
use super::frames::Frame;
use super::language::Language;
use super::lines::Lines;
use super::source::{Source, Spot};
use super::syntax::{Field, Literal};
use crate::error::Error;
use crate::id::IdVec;
use crate::image::{BranchForm, EntryKind, SectionKind};
use crate::ir::FunctionId;
use std::sync::Arc;

crate::id! {
    pub struct PartId = "part";
}

/// All the assembly of one module.
pub struct Assembly {
    pub(super) language: &'static Language,
    pub(super) sources: Vec<Source>,
    pub(super) names: Names,
    pub(super) parts: IdVec<PartId, Part>,
    pub(super) runs: IdVec<RunId, Run>,
    pub(super) frames: Vec<Frame>,
    pub(super) lines: Lines,
    pub(super) versions: Vec<Version>,
}

/// What goes into a section in one piece, so that distances within it are known before it has a place.
pub struct Part {
    pub home: Home,
    /// By the numbers of their subsections, rising.
    pub runs: Vec<(i64, RunId)>,
    pub alignment: u64,
    /// These two come from layout. `bytes` are the first, and the rest are zero.
    pub size: u64,
    pub bytes: Vec<u8>,
    pub spot: Spot,
}

#[derive(Clone)]
pub enum Home {
    /// The code of a compiled function.
    Function(FunctionId),
    /// At the end of a compiled function's section: its further subsections.
    AfterFunction(FunctionId),
    Section(NamedSection),
}

#[derive(Clone)]
pub struct NamedSection {
    pub key: SectionKey,
    pub kind: SectionKind,
    /// Otherwise the kind is a guess from the name, and a section of the compiled code's overrules it.
    pub is_kind_stated: bool,
    pub deduplicate: bool,
    /// `.linkonce` has made it a group by itself.
    pub is_link_once: bool,
}

/// What tells sections apart.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SectionKey {
    pub name: Vec<u8>,
    pub group: Option<Vec<u8>>,
    pub unique: Option<i64>,
    /// The section is kept only as long as this symbol's is.
    pub linked_to: Option<Name>,
}

/// A subsection.
#[derive(Default)]
pub struct Run {
    pub part: PartId,
    /// Where it starts in its part, once that is laid out.
    pub base: u64,
    pub bytes: Vec<u8>,
    pub gaps: Vec<Gap>,
    pub fixups: Vec<Pending>,
    pub literals: Vec<Literal>,
    /// Where code and data start, for a target that marks them.
    pub marks: Vec<(Place, EntryKind)>,
}

/// Bytes whose number is known only after layout.
pub struct Gap {
    /// In the run's `bytes`.
    pub offset: u32,
    pub size: u64,
    /// The sizes of this gap and those before it in the run.
    pub total: u64,
    pub kind: GapKind,
    pub spot: Spot,
}

pub enum GapKind {
    /// Up to a multiple of `boundary`, unless that takes more than `most` bytes.
    Align {
        boundary: u64,
        most: u64,
        filler: Filler,
    },
    /// `count` times the filler.
    Fill {
        count: Term,
        filler: Filler,
    },
    /// Up to this offset in the part.
    Until {
        target: Term,
        filler: Filler,
    },
    Leb {
        value: Term,
        is_signed: bool,
    },
    /// As `Encoded::short_form` describes.
    Branch {
        target: Term,
        field: Field,
        short: SmallVec<[u8; 8]>,
        long: SmallVec<[u8; 8]>,
    },
    /// A compiled function's own branch.
    Compiled {
        target: Name,
        form: Arc<dyn BranchForm>,
    },
}

#[derive(Clone, Copy)]
pub enum Filler {
    Nops,
    /// The low `size` bytes of `bits`.
    Pattern {
        bits: u64,
        size: u8,
    },
}

impl Filler {
    pub const ZEROS: Filler = Filler::Pattern { bits: 0, size: 1 };

    pub fn unit(self) -> u64 {
        if let Filler::Pattern { size, .. } = self { size.into() } else { 1 }
    }
}

/// A field whose value was not known when it was read.
pub struct Pending {
    pub place: Place,
    /// How far past `place` it lies, within a gap.
    pub further: u32,
    pub value: Term,
    pub field: Field,
    pub spot: Spot,
}

/// A `.symver`.
pub struct Version {
    pub symbol: Name,
    pub versioned_name: Vec<u8>,
    pub removes_original: bool,
    pub spot: Spot,
}

impl Assembly {
    pub(super) fn error(&self, spot: Spot, message: impl AsRef<str>) -> Error {
        self.sources[spot.source as usize].error(spot.offset as usize, message.as_ref())
    }

    /// The offset in its part that a place has under the present layout.
    pub(super) fn address(&self, place: Place) -> u64 {
        let run = &self.runs[place.run];
        run.base + u64::from(place.offset) + place.gaps.checked_sub(1).map_or(0, |last| run.gaps[last as usize].total)
    }

    pub(super) fn end_of(&self, run: RunId) -> Place {
        Place { run, gaps: self.runs[run].gaps.len() as u32, offset: self.runs[run].bytes.len() as u32 }
    }
}
