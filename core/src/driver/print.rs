//! Prints the bodies that a compilation would take.

use super::{Bodies, Worker};
use crate::error::Result;
use crate::options::Options;

use crate::ir::print::{self, Contents};
use crate::ir::{Function, FunctionId, Instruction, Module, Opcode, SymbolId};
use crate::target::{backend_of, intrinsics};

struct Loader<'a, B: Bodies> {
    module: &'a Module,
    worker: Worker<'a, B>,
    unused: &'a [bool],
}

impl<B: Bodies> Contents for Loader<'_, B> {
    fn load(&mut self, id: FunctionId, function: &mut Function) -> Result<()> {
        self.worker.optimized_body(id, function)
    }

    fn is_unused(&self, symbol: SymbolId) -> bool {
        self.unused.get(symbol.index()) == Some(&true)
    }

    fn intrinsic_name(&self, instruction: &Instruction) -> String {
        let (architecture, index) = (self.module.target.architecture, instruction.intrinsic());
        match instruction.opcode {
            Opcode::Builtin => backend_of(architecture).vectors.builtin_name(index),
            _ => intrinsics::name(architecture, index).into(),
        }
    }
}

/// The module as LLVM IR.
pub fn print_module<B: Bodies>(module: &Module, bodies: &B, options: &Options) -> Result<String> {
    let optimized = super::optimize(module, bodies, options)?;
    let mut loader = Loader { module, worker: Worker::new(module, bodies, options), unused: &[] };
    if let Some(optimized) = &optimized {
        loader.unused = &optimized.unused;
        loader.worker = loader.worker.knowing(&optimized.program, &optimized.unused);
    }
    print::print(module, bodies.debug(), &mut loader)
}
