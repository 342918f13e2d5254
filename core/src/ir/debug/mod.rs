//! Debug information: the nodes that describe a program's source.

mod expression;
mod nodes;
mod source;

pub use expression::*;
pub use nodes::*;
pub use source::*;
