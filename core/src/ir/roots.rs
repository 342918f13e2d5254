//! Where a function keeps references for a collector. Empty until the pass that makes safepoints has run.

use super::Slot;
use crate::id::{IdVec, Span};

crate::id! {
    /// A call at which the frame holds references.
    pub struct SafepointId = "safepoint";
}

/// A slot's type says where in it the references are.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// The slots that hold references at every safepoint.
    pub locals: Vec<Slot>,
    /// For each safepoint, its further ones among `slots`.
    pub safepoints: IdVec<SafepointId, Span>,
    pub slots: Vec<Slot>,
}

impl Roots {
    pub fn clear(&mut self) {
        self.locals.clear();
        self.safepoints.clear();
        self.slots.clear();
    }

    pub fn at(&self, safepoint: SafepointId) -> &[Slot] {
        &self.slots[self.safepoints[safepoint].range()]
    }
}
