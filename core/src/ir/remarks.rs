//! What a pass says of its own decisions, for `objwright explain`.

use super::{Block, Value};

/// What a remark concerns, as the pass leaves the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Function,
    /// An instruction, with or without a result.
    Value(Value),
    Block(Block),
}

/// The remarks on one function, in the order in which they were made. By default none is kept.
#[derive(Debug, Default)]
pub struct Remarks(Option<Vec<(Subject, String)>>);

impl Remarks {
    pub fn kept() -> Remarks {
        Remarks(Some(Vec::new()))
    }

    /// `text` is called only if remarks are kept.
    #[inline]
    pub fn add(&mut self, subject: Subject, text: impl FnOnce() -> String) {
        if let Some(list) = &mut self.0 {
            list.push((subject, text()));
        }
    }

    pub fn list(&self) -> &[(Subject, String)] {
        self.0.as_deref().unwrap_or_default()
    }
}
