//! The optimiser: IR to IR. It knows a target only through [`Costs`].
//!
//! A function passes through three stages. As it is read, its slots are promoted. In its turn, after its callees, it
//! takes them in and is simplified, loops included, and is summed up for its callers. If it is still needed
//! then, it gets the passes that would only hinder inlining, on its way to the back end.
//!
//! Every pass is linear in its function, and leaves it valid with no alias in use.

mod alias;
mod calls;
mod copy;
mod demands;
mod evaluate;
mod flow;
mod hints;
mod loops;
mod measure;
mod notes;
mod program;
mod scalar;
mod schedule;
mod setting;
mod slots;

pub use calls::{Reacher, plan};
pub use demands::Demands;
pub use program::{Finished, Program};
pub use schedule::Run;
pub use setting::{Costs, Setting};

use crate::error::Result;
use crate::ir::analysis::{ControlFlow, Incoming};
use crate::ir::{Function, Value};

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Optimizer {
    incoming: Incoming,
    aliasing: alias::Aliasing,
    slots: slots::Slots,
    scalar: scalar::Scalar,
    dead_code: flow::DeadCode,
    dead_stores: flow::DeadStores,
    branches: flow::Branches,
    threader: flow::Threader,
    inliner: calls::Inliner,
    frequencies: crate::ir::analysis::Frequencies,
    copier: copy::Copier,
    duplicator: copy::Duplicator,
    spare: Function,
}

/// The pass after which values and blocks have new numbers.
pub const RENUMBERING: &str = "renumber";

impl Optimizer {
    /// What [`RENUMBERING`] has just made of a value.
    pub fn renumbered(&self, value: Value) -> Option<Value> {
        self.copier.values.get(value.index())?.get()
    }
}

pub struct Workspace {
    pub function: Function,
    pub flow: ControlFlow,
    /// Made when first needed.
    pub tools: Option<Box<Optimizer>>,
}

/// Times, checks or shows each pass.
pub trait Watcher {
    fn begin_pass(&mut self, name: &'static str);
    fn end_pass(&mut self, workspace: &mut Workspace) -> Result<()>;
}
