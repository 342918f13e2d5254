//! A compiler back end and relinker: LLVM IR in, objects out, for Linux on x86-64 and AArch64 and Windows on x86-64.
//!
//! [`compile`] takes LLVM's IR as text or bitcode, and [`compile_module`] takes a module made with [`build`]. [`relink`] and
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

#![warn(missing_docs)]

mod checking;
mod compilation;
#[cfg(unix)]
pub mod gc;

pub use compilation::{Compiled, compile};
pub use objwright_core::error::{Error, ErrorKind};
pub use objwright_core::options::{
    Abi, Allocator, Architecture, CodeModel, Emit, FramePointer, OptLevel, Options, RelocationModel,
};
pub use objwright_core::statistics::Statistics;
pub use objwright_core::triple::{Platform, Target};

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
    pub use objwright_core::input::build::{
        Atomic, Attribute, Binary, Block, Comparison, Convention, Conversion, Data, Exception, Fact, FunctionBody,
        FunctionBuilder, Handler, Linkage, MemoryOrder, Module, Record, Role, Signature, SourceFile, Symbol, Type,
        Unary, Value, Variable,
    };
}

/// Compiles modules into the running process, on x86-64 Linux. The manual's page on the JIT has the rules.
///
/// ```
/// let jit = objwright::jit::Jit::new(&objwright::Options::default())?;
/// // SAFETY: the module has no constructors, and `answer` has this signature.
/// let answer: extern "C" fn() -> i32 = unsafe {
///     jit.add(b"define i32 @answer() { ret i32 42 }")?;
///     std::mem::transmute(jit.lookup("answer")?)
/// };
/// assert_eq!(answer(), 42);
/// # Ok::<(), objwright::Error>(())
/// ```
#[cfg(target_os = "linux")]
pub mod jit {
    pub use objwright_jit::{Jit, ModuleId, Object};
}

/// Merges objects and archives from any compiler into one relocatable object, and hides, renames, trims or patches.
///
/// ```
/// use objwright::relink::{Input, Options, Relinker};
///
/// let text = "define i32 @widget_size() { ret i32 4 }  define void @helper() { ret void }";
/// let object = objwright::compile(text.as_bytes(), &Default::default())?.object;
///
/// let mut options = Options::default();
/// options.keep.push("widget_*".into());
/// let mut relinker = Relinker::new(options);
/// relinker.add(Input::new("widget.o", object));
/// let mut archive: Vec<u8> = Vec::new();
/// relinker.run()?.write_archive(&mut archive)?;
/// assert!(archive.starts_with(b"!<arch>"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod relink {
    pub use objwright_elf::relink::{Error, Input, Options, Output, Relinker};
}

/// Finds faults in objects and archives from any compiler, and lists their code.
///
/// ```
/// use objwright::check::{Checker, Kind};
///
/// let object = objwright::compile(b"define i32 @answer() { ret i32 42 }", &Default::default())?.object;
/// let mut checker = Checker::new();
/// checker.add("first.o", &object);
/// checker.add("second.o", &object);
/// assert_eq!(checker.finish().findings[0].kind, Kind::DuplicateSymbol);
///
/// let mut listing: Vec<u8> = Vec::new();
/// objwright::check::disassemble("first.o", &object, Some("answer"), &mut listing)?;
/// assert!(String::from_utf8(listing)?.contains("ret"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod check {
    pub use objwright_dwarf::findings::{Finding, Kind, Report, Severity};

    pub use crate::checking::{Checker, disassemble};
}

/// Compiles a built module for its target. Errors and warnings name the function and the instruction.
///
/// At [`OptLevel::O0`] every function keeps a frame pointer, unless [`Options::frame_pointer`] says otherwise.
pub fn compile_module(module: &build::Module, options: &Options) -> Result<Compiled, Error> {
    let options = &mut options.clone();
    if options.level == OptLevel::O0 {
        options.frame_pointer.get_or_insert(FramePointer::All);
    }
    let input = objwright_core::input::build::input(module, options)?;
    let mut compiled =
        compilation::compile_bodies(input.ir(), &input, options).map_err(|error| input.locate(&error))?;
    compiled.warnings.iter_mut().for_each(|warning| *warning = input.locate(warning));
    Ok(compiled)
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;

#[cfg(all(doctest, unix))]
#[doc = include_str!("../../docs/collection.md")]
struct Collection;

#[cfg(all(doctest, target_os = "linux"))]
#[doc = include_str!("../../docs/jit.md")]
struct JitManual;
