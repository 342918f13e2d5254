//! What is wrong with a statement.

/// A message, and the offset in the statement's text at which it points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub column: u32,
    pub message: String,
}

pub type Parsed<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(column: u32, message: impl Into<String>) -> Fault {
        Fault { column, message: message.into() }
    }
}
