//! What one function's optimisation may know of the others.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::demands::Demands;
use crate::id::IdVec;
use crate::ir::{CallFlags, Function, FunctionId, Instruction, PointerFacts, SymbolId};

/// A function after inlining and simplification, ready to be inlined itself.
pub struct Finished {
    pub body: Function,
    pub summary: Summary,
}

#[derive(Clone, Default)]
pub struct Summary {
    /// What a call of this body does and does not do.
    pub effects: CallFlags,
    pub parameters: SmallVec<[PointerFacts; 16]>,
    /// About how many machine instructions it takes.
    pub size: u32,
    /// The bytes of its slots.
    pub frame: u64,
    pub demands: Demands,
    /// How many times in a row it has grown by taking in a function that had no other caller.
    pub absorptions: u32,
    /// Why it can never be inlined.
    pub obstacle: Option<&'static str>,
    /// Why it is inlined only on demand.
    pub drawback: Option<&'static str>,
}

/// How the reachable code and data use a symbol, before any inlining.
#[derive(Clone, Default)]
pub struct Uses {
    pub calls: u32,
    /// It is used otherwise than by calling it or reading from it, or by something that we cannot see.
    pub is_exposed: bool,
    /// For each argument, the constant that all calls pass.
    pub arguments: Box<[Option<Instruction>]>,
}

#[derive(Default)]
pub struct Program {
    /// Each function's turn. Callees come before their callers, except around a cycle.
    pub turns: IdVec<FunctionId, u32>,
    pub is_recursive: IdVec<FunctionId, bool>,
    pub uses: IdVec<SymbolId, Uses>,
    /// `None` for a function that failed.
    pub finished: IdVec<FunctionId, OnceLock<Option<Finished>>>,
}

impl Program {
    /// Of a function that has had its turn, and did not fail.
    pub fn body(&self, id: FunctionId) -> &Function {
        &self.finished[id].get().and_then(Option::as_ref).expect("inlining names no function that was not reached").body
    }

    /// A function sees exactly those whose turn is earlier, so the result does not depend on the threads. Turns are
    /// handed out in order, so some thread is already at work on what this waits for.
    pub fn finished_before(&self, callee: FunctionId, caller: FunctionId) -> Option<&Finished> {
        (self.turns[callee] < self.turns[caller]).then(|| self.finished[callee].wait().as_ref())?
    }
}
