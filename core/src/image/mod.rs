//! Compiled code in no file format: first each function alone, then a module's sections, symbols and fixups.
//!
//! [`ImageBuilder`] lays the functions and variables out in an [`Image`], which an object format then serialises.
//! That part is serial, and its output depends on the module alone.

mod builder;
pub mod convention_notes;
pub mod debug;
mod fixup;
mod frame;
mod function;
mod holes;
mod isa;
mod model;
mod register;
mod unwind_code;

pub use builder::{Contents, ImageBuilder, Indirection, ObjectRules, Placed};
pub use fixup::*;
pub use frame::*;
pub use function::*;
pub use holes::*;
pub use isa::Isa;
pub use model::*;
pub use register::*;
pub use unwind_code::UnwindCode;
