//! From any input to machine code. This crate knows no object format.

pub mod codegen;
pub mod driver;
pub mod error;
pub mod id;
pub mod image;
pub mod input;
pub mod ir;
pub mod optimize;
pub mod options;
pub mod statistics;
pub mod target;
pub mod triple;
