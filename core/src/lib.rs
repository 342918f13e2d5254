//! The IR and the code generator. This crate knows no object format.

pub mod analysis;
pub mod context;
pub mod decode;
pub mod error;
pub mod id;
pub mod ir;
pub mod legalize;
pub mod options;
pub mod prepare;
pub mod read;
pub mod statistics;
pub mod target;
pub mod validate;
