//! Prints the bodies that a compilation would take.

use super::Bodies;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::print::{self, Contents};
use crate::ir::{Function, FunctionId, Instruction, Module, Opcode, validate};
use crate::target::{backend_of, intrinsics};

struct Loader<'a, B: Bodies> {
    module: &'a Module,
    bodies: &'a B,
    scratch: B::Scratch,
    flow: ControlFlow,
    validator: validate::Scratch,
}

impl<B: Bodies> Contents for Loader<'_, B> {
    fn load(&mut self, id: FunctionId, function: &mut Function) -> Result<()> {
        let loaded = self.bodies.load(self.module, id, function, &mut self.scratch);
        let checked =
            loaded.and_then(|()| validate::validate(self.module, function, &mut self.flow, &mut self.validator));
        let position = self.module.symbols[self.module.functions[id].symbol].position;
        checked.map_err(|error| function.origins.locate(error).or_at(position))
    }

    fn intrinsic_name(&self, instruction: &Instruction) -> String {
        let (architecture, index) = (self.module.target.architecture, instruction.immediate(2) as usize);
        match instruction.opcode {
            Opcode::Builtin => backend_of(architecture).vectors.builtin_name(index),
            _ => intrinsics::name(architecture, index).into(),
        }
    }
}

/// The module as LLVM IR.
pub fn print_module<B: Bodies>(module: &Module, bodies: &B) -> Result<String> {
    let (scratch, flow, validator) = Default::default();
    print::print(module, bodies.debug(), &mut Loader { module, bodies, scratch, flow, validator })
}
