//! Reads LLVM's textual IR, versions 14 to 22.

use crate::error::{Error, Position, Result};
use crate::ir::{Function, FunctionId, MetadataId, Module};
use crate::options::Options;

/// The text of a module, with an index of the parts that `read_module` left unread.
pub struct Source<'t> {
    pub text: &'t [u8],
}

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {}

/// Reads everything but function bodies and the bodies of metadata nodes.
pub fn read_module<'t>(_text: &'t [u8], _options: &Options) -> Result<(Module, Source<'t>)> {
    Err(Error::new("the reader is not written yet"))
}

impl<'t> Source<'t> {
    /// Clears `function` and fills it with the body of `id`.
    pub fn read_body(&self, _: &Module, _: FunctionId, _: &mut Function, _: &mut Scratch) -> Result<()> {
        Err(Error::new("the reader is not written yet"))
    }

    /// The length of a body's text.
    pub fn body_size(&self, _: FunctionId) -> usize {
        0
    }

    /// The text from just after the `=` of a node's definition to the end of the file.
    pub fn metadata_text(&self, _: MetadataId) -> Option<(Position, &'t [u8])> {
        None
    }

    /// The operands of named metadata such as `llvm.dbg.cu`.
    pub fn named_metadata(&self, _: &str) -> &[MetadataId] {
        &[]
    }
}
