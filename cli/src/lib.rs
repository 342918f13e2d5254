//! A compiler back end and relinker: LLVM IR in, ELF objects out, for x86-64 and AArch64 Linux.
//!
//! [`compile`] takes LLVM's textual IR, and [`compile_module`] takes a module made with [`build`]. [`relink`] and
//! [`check`] work on objects from any compiler. Turn the default `cli` feature off to leave out the command.
//!
//! ```
//! let text = "define i32 @main() { ret i32 0 }";
//! let mut options = objwright::Options::default();
//! options.target = Some(objwright::Architecture::AArch64);
//! let compiled = objwright::compile(text.as_bytes(), &options)?;
//! assert!(compiled.object.starts_with(b"\x7fELF"));
//! # Ok::<(), objwright::Error>(())
//! ```

pub use objwright_core::error::Error;
pub use objwright_core::options::{Allocator, Architecture, FramePointer, OptLevel, Options, RelocationModel};
pub use objwright_core::statistics::Statistics;
pub use objwright_elf::{Compiled, compile};
pub use objwright_elf::{check, relink};

/// Builds a module through calls, for a compiler that would rather not write text.
///
/// ```
/// use objwright::build::{Binary, Linkage, Module, Signature, Type};
///
/// let mut module = Module::new(objwright::Architecture::X86_64);
/// let square = module.declare_function("square", Linkage::External, Signature::new(&[Type::I64], Type::I64))?;
/// let mut f = module.define_function(square)?;
/// let x = f.parameter(0);
/// let product = f.binary(Binary::Multiply, x, x);
/// f.ret(product);
/// f.finish()?;
///
/// assert!(module.to_string().contains("mul i64"));
/// let object: Vec<u8> = objwright::compile_module(&module, &objwright::Options::default())?.object;
/// # Ok::<(), objwright::Error>(())
/// ```
pub mod build {
    pub use objwright_core::build::{
        Binary, Block, Comparison, Convention, Conversion, Data, FunctionBuilder, Linkage, Module, Record, Role,
        Signature, Symbol, Type, Unary, Value, Variable,
    };
}

/// Compiles a built module for its target. Errors and warnings name the function and the instruction.
pub fn compile_module(module: &build::Module, options: &Options) -> Result<Compiled, Error> {
    use objwright_core::build::{Input, input, locate};
    let input = input(module, options)?;
    let outcome = match &input {
        Input::Built(built, bodies) => objwright_elf::compile_bodies(built, *bodies, options),
        Input::Text(text) => compile(text.as_bytes(), options),
    };
    let mut compiled = outcome.map_err(|error| locate(module, &input, &error))?;
    compiled.warnings.iter_mut().for_each(|warning| *warning = locate(module, &input, warning));
    Ok(compiled)
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
