//! Where an instruction comes from.

use super::debug::NodeId;
use crate::error::{Error, Place, Position};
use crate::id::{Id, IdVec};

/// An entry of a function's [`Origins`]. Whatever a pass derives from an instruction inherits its origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(pub u32);

impl Origin {
    pub const UNKNOWN: Origin = Origin(0);
}

impl Id for Origin {
    #[inline]
    fn new(index: usize) -> Origin {
        Origin(index as u32)
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<Origin> for Place {
    fn from(origin: Origin) -> Place {
        Place::Origin(origin.0)
    }
}

crate::id! {
    /// A call that our own optimiser has inlined.
    pub struct InlinedCall = "inlined";
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Source {
    /// For messages.
    pub position: Position,
    /// The debug location, or none. It may have an inlined-at chain of its own, from the front end.
    pub location: NodeId,
    /// Continues that chain, or is none.
    pub inlined_at: InlinedCall,
}

#[derive(Clone, Debug)]
pub struct Origins {
    pub sources: IdVec<Origin, Source>,
    /// Each comes after the call that it was itself inlined at.
    pub inlined_calls: IdVec<InlinedCall, Source>,
}

impl Default for Origins {
    fn default() -> Origins {
        let mut origins = Origins { sources: IdVec::default(), inlined_calls: IdVec::default() };
        origins.clear();
        origins
    }
}

impl Origins {
    pub fn clear(&mut self) {
        self.sources.reset(1, Source::default());
        self.inlined_calls.clear();
    }

    /// A new origin, with no debug location yet.
    #[inline]
    pub fn add(&mut self, position: Position) -> Origin {
        self.sources.push(Source { position, ..Source::default() })
    }

    #[inline]
    pub fn position(&self, origin: Origin) -> Position {
        self.sources[origin].position
    }

    /// Turns the origins that `error` names into positions in the input.
    pub fn locate(&self, error: Error) -> Error {
        error.with_origins_at(|origin| self.sources.get(origin as usize).filter(|_| origin != 0).map(|it| it.position))
    }
}
