//! The IR and the code generator. This crate knows no object format.
