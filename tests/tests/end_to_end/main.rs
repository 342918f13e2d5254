//! End-to-end tests, as one binary so that they link once and share their fixtures.

mod abi_matrix;
mod assembly;
mod bitcode;
mod builtins;
#[cfg(target_arch = "x86_64")]
mod capi;
mod cargo;
mod check;
mod commands;
mod compiler_driver;
mod conventions;
mod debugging;
mod explain;
mod fallback;
mod hunt;
#[cfg(target_arch = "x86_64")]
mod jit;
mod kernels;
mod layers;
mod library;
mod limits;
mod manual;
mod mutations;
mod objects;
mod operations;
mod optimizer;
mod outputs;
mod packaging;
mod prepare;
mod printing;
mod processors;
mod programs;
mod relink;
mod requests;
mod stepping;
mod system_tools;
mod windows;
