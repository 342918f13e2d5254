//! The IR and the code generator. This crate knows no object format.

pub mod allocate;
pub mod analysis;
pub mod build;
pub mod compiled;
pub mod context;
pub mod convention;
pub mod debug;
pub mod decode;
pub mod driver;
pub mod emit;
pub mod error;
pub mod explain;
pub mod frame;
pub mod id;
pub mod ir;
pub mod layout;
pub mod legalize;
pub mod machine;
pub mod options;
pub mod prepare;
pub mod read;
pub mod select;
pub mod statistics;
pub mod target;
pub mod validate;
