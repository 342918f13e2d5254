//! The assembler, for inline assembly, module assembly and naked functions. A target supplies a `Language`.

mod expression;
mod fault;
mod language;
mod statement;
mod syntax;
mod tokens;

pub use expression::{Expression, Names, Operator, Specifier, Term};
pub use fault::{Fault, Parsed};
pub use language::{Allows, Bound, Language, Operand, Printing, Reference, SideRegister, SideRegisters};
pub use statement::Statement;
pub use syntax::{Dialect, Encoded, Field, Fixup, Patch, Syntax};
pub use tokens::{Token, Tokens};
