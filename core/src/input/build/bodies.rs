//! A complete module, as a compiler takes it.

use super::Module;
use super::debug::DebugNodes;
use crate::error::{Error, Result};
use crate::ir::debug::DebugSource;
use crate::ir::{self, FunctionId};
use crate::options::Options;

pub struct Input<'m> {
    module: &'m Module,
    debug: Option<DebugNodes<'m>>,
}

pub fn input<'m>(module: &'m Module, options: &Options) -> Result<Input<'m>> {
    if options.choose_target(Some(module.ir.target.triple()))? != module.ir.target {
        return Err(Error::new(format!("this module was built for {}", module.ir.target.triple())));
    }
    module.check_definitions().map_err(|error| module.locate(&error, None))?;
    Ok(Input::new(module))
}

impl<'m> Input<'m> {
    /// The module as far as it has come.
    pub fn new(module: &'m Module) -> Input<'m> {
        Input { module, debug: DebugNodes::of(module) }
    }

    pub fn ir(&self) -> &'m ir::Module {
        &self.module.ir
    }

    pub fn read_body(&self, id: FunctionId, function: &mut ir::Function) {
        function.copy_from(&self.module.functions[id].body);
        if self.debug.is_none() {
            function.debug.clear();
        }
    }

    pub fn instruction_count(&self, id: FunctionId) -> usize {
        self.module.functions[id].body.values.len()
    }

    pub fn debug_nodes(&self) -> Option<&dyn DebugSource> {
        self.debug.as_ref().map(|nodes| nodes as &dyn DebugSource)
    }

    /// Restates an error or warning from compiling this in the builder's terms.
    pub fn locate(&self, error: &Error) -> Error {
        self.module.locate(error, None)
    }
}
