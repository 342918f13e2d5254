//! The ways in.

pub mod build;
pub mod text;
