//! Passes over the control-flow graph, and the removal of what is dead.

mod branches;
mod dead_code;
mod dead_stores;
mod pads;
mod threading;

pub use branches::Branches;
pub use dead_code::DeadCode;
pub use dead_stores::DeadStores;
pub use pads::drop_needless_invokes;
pub use threading::Threader;
