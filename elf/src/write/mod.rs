//! A module to an object in one call.
//!
//! `writer` lays the compiled functions and the variables out in a `model` of the object, which `serialize` turns
//! into bytes. This part is serial, and its output depends on the module alone.

mod debug;
mod model;
mod notes;
mod pointer_maps;
mod references;
mod relocation_types;
mod runtime;
mod sections;
mod serialize;
mod symbols;
mod unwind;
mod writer;

use std::time::Instant;

use objwright_core::driver::{Bodies, CompiledModule, compile_module};
use objwright_core::error::{Error, catch_panic};
use objwright_core::input::text::read_module;
use objwright_core::ir::Module;
use objwright_core::options::Options;
use objwright_core::statistics::Statistics;

/// What a compilation made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// A relocatable ELF object.
    pub object: Vec<u8>,
    /// What compiles but is probably a mistake, in the order of the input.
    pub warnings: Vec<Error>,
    /// What the compilation cost.
    pub statistics: Statistics,
}

/// Compiles a module of LLVM's textual IR. Bad or unsupported input gives an error, never a panic.
pub fn compile(text: &[u8], options: &Options) -> Result<Compiled, Error> {
    let start = Instant::now();
    let (module, source) = guarded("while reading the module", || read_module(text, options))?;
    let reading = start.elapsed();
    let mut compiled = compile_bodies(&module, &source, options)?;
    if options.time_passes {
        compiled.statistics.passes.insert(0, ("read module", reading));
    }
    Ok(compiled)
}

/// Compiles a module that has been read or built, taking its functions from `bodies`.
pub fn compile_bodies(module: &Module, bodies: &impl Bodies, options: &Options) -> Result<Compiled, Error> {
    let CompiledModule { functions, warnings, mut statistics } = compile_module(module, bodies, options)?;
    let start = Instant::now();
    let object = guarded("while writing the object", || {
        let model = writer::Writer::write(module, &functions, bodies.metadata(), options)?;
        drop(functions);
        serialize::serialize(model)
    })?;
    if options.time_passes {
        statistics.add_time("write object", start.elapsed());
    }
    Ok(Compiled { object, warnings, statistics })
}

fn guarded<T>(doing: &str, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_panic(work).unwrap_or_else(|cause| Err(Error::internal(doing, cause)))
}
