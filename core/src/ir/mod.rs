//! The IR: SSA with block parameters, in id-indexed vectors.
//!
//! A [`Module`] holds symbols and data and is shared by all threads. A [`Function`] holds one body, and is
//! scratch memory that a thread fills, compiles and clears again.

pub mod analysis;
mod attributes;
mod call;
mod cursor;
pub mod debug;
pub mod edit;
mod facts;
mod function;
mod instruction;
mod listing;
mod module;
mod opcode;
mod origin;
pub mod print;
mod reachability;
mod remarks;
mod roots;
mod spelling;
mod types;
pub mod validate;
mod views;

pub use attributes::*;
pub use call::*;
pub use cursor::*;
pub use facts::*;
pub use function::*;
pub use instruction::*;
pub use module::*;
pub use opcode::*;
pub use origin::*;
pub use reachability::*;
pub use remarks::*;
pub use roots::*;
pub use types::*;
