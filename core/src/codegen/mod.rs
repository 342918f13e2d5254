//! From IR to machine code: the passes that all targets share.

pub mod allocate;
pub mod assemble;
mod backend;
pub mod complaints;
pub mod context;
pub mod convention;
pub mod debug;
pub mod disputes;
pub mod emit;
pub mod frame;
pub mod layout;
pub mod legalize;
mod listing;
pub mod machine;
pub mod parts;
pub mod prepare;
pub mod print;
pub mod select;

pub use backend::Backend;
