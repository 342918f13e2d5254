//! Debug information: the nodes that describe a program's source, and the records that tie its variables to values.

mod expression;
mod nodes;
mod records;
mod source;
mod source_blocks;

pub use expression::*;
pub use nodes::*;
pub use records::*;
pub use source::*;
pub use source_blocks::{Site, SourceBlocks};
