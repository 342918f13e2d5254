//! Takes each function of a module through the pipeline, on as many threads as help.

mod built;
pub mod explain;
mod input;
mod pipeline;
mod print;
mod stack_usage;
mod threads;
mod whole_module;

use std::cmp::Reverse;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::codegen::assemble::{Assembly, assemble};
use crate::error::{Error, Result, guarded};
use crate::id::IdVec;
use crate::image::{CompiledFunction, Image, ImageBuilder};

use crate::ir::debug::{DebugSource, Nodes};
use crate::ir::{Function, FunctionId, Module, SymbolId};
use crate::options::{OptLevel, Options};
use crate::statistics::Statistics;
use crate::target::backend_of;

pub use input::{Input, read};
pub(crate) use pipeline::{Leaves, Memory, Worker};
pub use print::print_module;
pub use stack_usage::stack_usage;
use threads::{FirstFault, lock, on_threads, useful_threads};
use whole_module::OptimizedModule;

pub const LEAST_REGISTERS: u8 = 4;

/// Where function bodies come from: a file, or a builder.
pub trait Bodies: Sync {
    type Scratch: Default;

    /// Clears `function` and fills it with the body.
    fn load(&self, module: &Module, id: FunctionId, function: &mut Function, scratch: &mut Self::Scratch)
    -> Result<()>;

    /// About how many bytes of text the body is, or would be.
    fn size(&self, id: FunctionId) -> usize;

    /// The module's debug nodes, if it has any.
    fn debug(&self) -> Option<&dyn DebugSource> {
        None
    }
}

#[derive(Default)]
pub struct CompiledModule {
    pub functions: IdVec<FunctionId, CompiledFunction>,
    /// The definitions that nothing needs, which the object leaves out. Empty means none.
    pub unused: IdVec<SymbolId, bool>,
    /// What module assembly and templates add outside the functions' own code.
    pub assembly: Option<Box<Assembly>>,
    /// In the order of the text.
    pub warnings: Vec<Error>,
    pub statistics: Statistics,
}

/// Neither the result nor the error depends on the threads: of several faulty functions, the first is reported.
pub fn compile_module<B: Bodies>(module: &Module, bodies: &B, options: &Options) -> Result<CompiledModule> {
    if options.registers.is_some_and(|limit| limit < LEAST_REGISTERS) {
        return Err(Error::new(format!("the allocator needs at least {LEAST_REGISTERS} registers in each class")));
    }
    let optimized = optimize(module, bodies, options)?;
    let unused: &[bool] = optimized.as_ref().map_or(&[], |optimized| &optimized.unused);
    let is_needed = |id: &FunctionId| unused.get(module.functions[*id].symbol.index()) != Some(&true);
    let mut queue: Vec<FunctionId> = module.functions.ids().filter(is_needed).collect();
    let threads = useful_threads(bodies, queue.iter().copied(), options);
    // Largest first: no thread is left with a long job at the end, and scratch memory grows once.
    queue.sort_by_key(|&id| Reverse(bodies.size(id).max(1).ilog2()));

    let (next, fault) = (AtomicUsize::new(0), FirstFault::default());
    let mut functions: IdVec<FunctionId, CompiledFunction> = IdVec::default();
    functions.resize_with(module.functions.len(), CompiledFunction::default);
    let functions = Mutex::new(functions);
    let shares = on_threads(threads, || {
        let mut worker: Worker<B> = Worker::new(module, bodies, options);
        if let Some(optimized) = &optimized {
            worker = worker.knowing(&optimized.program, unused);
        }
        while let Some(&id) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
            if !fault.is_before(id)
                && let Some(function) = fault.note(id, worker.compile(id))
            {
                lock(&functions)[id] = function;
            }
        }
        worker.finish()
    });
    fault.check()?;

    let mut optimized = optimized.unwrap_or_default();
    optimized.gather(shares);
    let OptimizedModule { unused, warnings, statistics, .. } = optimized;
    let functions = std::mem::take(&mut *lock(&functions));
    let mut compiled = CompiledModule { functions, unused, assembly: None, warnings, statistics };
    compiled.assembly =
        assemble_module(module, options, &mut compiled.functions, bodies.debug(), &mut compiled.warnings)?;
    compiled.warnings.sort_by_key(Error::offset);
    Ok(compiled)
}

/// Runs the optimiser over the module, if the level asks for it.
fn optimize<B: Bodies>(module: &Module, bodies: &B, options: &Options) -> Result<Option<OptimizedModule>> {
    (options.level == OptLevel::O2).then(|| OptimizedModule::new(module, bodies, options)).transpose()
}

fn assemble_module(
    module: &Module,
    options: &Options,
    functions: &mut [CompiledFunction],
    debug: Option<&dyn DebugSource>,
    warnings: &mut Vec<Error>,
) -> Result<Option<Box<Assembly>>> {
    let input = (module, backend_of(module.target).selection.language, module.target.platform.is_windows());
    guarded("while assembling", || {
        assemble(input, &options.include_folders, functions, debug.map(Nodes::new), warnings)
    })
}

/// Lays a compiled module out. `describe` adds the unwind tables and debug information.
pub fn build_image<'a>(
    module: &'a Module,
    compiled: &CompiledModule,
    options: &'a Options,
    describe: impl FnOnce(&mut ImageBuilder<'a>) -> Result<()>,
) -> Result<Image<'a>> {
    let backend = backend_of(module.target);
    let mut builder = ImageBuilder::new(module, options, backend.machine.isa, backend.objects);
    builder.leave_out(&compiled.unused);
    let functions = &compiled.functions;
    builder.add_definitions(functions)?;
    compiled.assembly.as_ref().map_or(Ok(()), |assembly| assembly.link(&mut builder))?;
    describe(&mut builder)?;
    builder.finish(functions)
}

/// The image must have its frame entries, and no `.eh_frame` made of them.
pub fn print_assembly(image: &Image) -> Result<Vec<u8>> {
    crate::codegen::print::print(image, backend_of(image.target).selection.language)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::threads::BYTES_PER_THREAD;
    use super::*;

    /// Gives the second function no blocks, which no reader or builder does.
    struct Faulty<'a>(Input<'a>);

    impl Bodies for Faulty<'_> {
        type Scratch = <Input<'static> as Bodies>::Scratch;

        fn load(
            &self,
            module: &Module,
            id: FunctionId,
            body: &mut Function,
            scratch: &mut Self::Scratch,
        ) -> Result<()> {
            self.0.load(module, id, body, scratch)?;
            if id.index() == 1 {
                body.clear(id);
            }
            Ok(())
        }

        fn size(&self, _: FunctionId) -> usize {
            BYTES_PER_THREAD
        }
    }

    #[test]
    fn a_panic_is_an_error_that_names_its_pass_and_function() {
        let text = ["f", "g", "h"].map(|name| format!("define void @{name}() {{ ret void }}\n")).concat();
        for threads in [1, 3] {
            let options = Options { threads: NonZeroUsize::new(threads), ..Options::default() };
            let (module, source) = read(text.as_bytes(), &options).unwrap();
            let error = compile_module(&module, &Faulty(source), &options).err().unwrap();
            assert!(
                error.message().starts_with("internal error in the pass `validate` on the function `g`"),
                "{error}"
            );
            assert_eq!(text[..error.offset().unwrap()].matches('\n').count(), 1);
        }
    }
}
