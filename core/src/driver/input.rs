//! A module from a file, in either of LLVM's forms.

use super::Bodies;
use crate::error::{Error, Result};
use crate::input::{bitcode, text};
use crate::ir::debug::DebugSource;
use crate::ir::{Function, FunctionId, Module};
use crate::options::Options;
use crate::target::input_table;

/// What [`read`] leaves unread: function bodies and metadata.
pub enum Input<'t> {
    Text(Box<text::Source<'t>>),
    Bitcode(Box<bitcode::Source<'t>>),
}

/// Tells bitcode from text by its first bytes.
pub fn read<'t>(bytes: &'t [u8], options: &Options) -> Result<(Module, Input<'t>)> {
    if bitcode::is_bitcode(bytes) {
        bitcode::read_module(bytes, options, input_table)
            .map(|(module, source)| (module, Input::Bitcode(source.into())))
    } else {
        text::read_module(bytes, options, input_table).map(|(module, source)| (module, Input::Text(source.into())))
    }
}

impl Input<'_> {
    /// Makes the places of errors or warnings fit to show: in bitcode, they become a part of the message.
    pub fn locate_all(&self, errors: &mut [Error]) {
        if let Input::Bitcode(source) = self {
            source.locate_all(errors);
        }
    }

    pub fn locate(&self, mut error: Error) -> Error {
        self.locate_all(std::slice::from_mut(&mut error));
        error
    }
}

impl Bodies for Input<'_> {
    type Scratch = (text::Scratch, bitcode::Scratch);

    fn load(
        &self,
        module: &Module,
        id: FunctionId,
        function: &mut Function,
        scratch: &mut Self::Scratch,
    ) -> Result<()> {
        match self {
            Input::Text(source) => source.read_body(module, id, function, &mut scratch.0),
            Input::Bitcode(source) => source.read_body(module, id, function, &mut scratch.1),
        }
    }

    fn size(&self, id: FunctionId) -> usize {
        match self {
            Input::Text(source) => source.body_size(id),
            Input::Bitcode(source) => source.body_size(id),
        }
    }

    fn debug(&self) -> Option<&dyn DebugSource> {
        let source: &dyn DebugSource = match self {
            Input::Text(source) => &**source,
            Input::Bitcode(source) => &**source,
        };
        (!source.units().is_empty()).then_some(source)
    }
}
