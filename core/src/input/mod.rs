//! The ways in.

pub mod bitcode;
pub mod build;
pub mod construct;
pub mod text;
