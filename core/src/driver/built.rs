//! What a built module needs from the layers above the builder.

use std::fmt;

use super::{Bodies, print_module};
use crate::error::Result;
use crate::input::build::{Input, Module};
use crate::ir::debug::DebugSource;
use crate::ir::{self, Function, FunctionId};
use crate::target::input_table;
use crate::triple::Target;

impl Module {
    /// An empty module. The target is fixed from the start, since it decides how structs are passed.
    pub fn new(target: impl Into<Target>) -> Module {
        let target = target.into();
        Module::for_target(target, input_table(target))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        let input = Input::new(self);
        // Each function was checked as it was added.
        output.write_str(
            &print_module(
                input.ir(),
                &input,
                &crate::options::Options { level: crate::options::OptLevel::O0, ..Default::default() },
            )
            .map_err(|_| fmt::Error)?,
        )
    }
}

impl Bodies for Input<'_> {
    type Scratch = ();

    fn load(&self, _: &ir::Module, id: FunctionId, function: &mut Function, _: &mut ()) -> Result<()> {
        self.read_body(id, function);
        Ok(())
    }

    fn size(&self, id: FunctionId) -> usize {
        const BYTES_PER_INSTRUCTION: usize = 32;
        self.instruction_count(id) * BYTES_PER_INSTRUCTION
    }

    fn debug(&self) -> Option<&dyn DebugSource> {
        self.debug_nodes()
    }
}
