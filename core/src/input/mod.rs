//! The ways in.

pub mod build;
pub mod construct;
pub mod text;
