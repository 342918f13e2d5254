//! From IR to machine code: the passes that all targets share.

pub mod allocate;
pub mod assemble;
pub mod context;
pub mod convention;
pub mod debug;
pub mod emit;
pub mod frame;
pub mod layout;
pub mod legalize;
pub mod machine;
pub mod prepare;
pub mod select;
