//! A module to an object in one call.

use std::mem::take;
use std::time::Instant;

use objwright_core::driver::{Bodies, build_image, compile_module, print_assembly, print_module, read, stack_usage};
use objwright_core::error::{Error, guarded};

use objwright_core::ir::Module;
use objwright_core::options::{Emit, Options};
use objwright_core::statistics::Statistics;

/// What a compilation made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// An ELF or COFF object, or the text that [`Options::emit`] asks for.
    pub object: Vec<u8>,
    /// The `.dwo` file, if [`Options::split_dwarf_name`] asks for one and the module has debug information.
    pub split_dwarf: Option<Vec<u8>>,
    /// A line for each function with the size of its frame, if [`Options::stack_usage`] asks.
    pub stack_usage: Option<String>,
    /// What compiles but is probably a mistake, in the order of the input.
    pub warnings: Vec<Error>,
    /// What the compilation cost.
    pub statistics: Statistics,
}

/// Compiles a module of LLVM's IR: text, bitcode, or an object with bitcode embedded in it.
///
/// Bad or unsupported input gives an error, never a panic.
pub fn compile(ir: &[u8], options: &Options) -> Result<Compiled, Error> {
    let start = Instant::now();
    let (module, source) =
        guarded("while reading the module", || read(objwright_elf::embedded_bitcode(ir).unwrap_or(ir), options))?;
    let reading = start.elapsed();
    let mut compiled = compile_bodies(&module, &source, options).map_err(|error| source.locate(error))?;
    source.locate_all(&mut compiled.warnings);
    if options.time_passes {
        compiled.statistics.passes.insert(0, ("read module", reading));
    }
    Ok(compiled)
}

/// Compiles a module that has been read or built, taking its functions from `bodies`.
pub fn compile_bodies(module: &Module, bodies: &impl Bodies, options: &Options) -> Result<Compiled, Error> {
    if options.emit == Emit::Ir {
        let text = guarded("while printing the module", || print_module(module, bodies, options))?;
        return Ok(Compiled {
            split_dwarf: None,
            stack_usage: None,
            object: text.into_bytes(),
            warnings: Vec::new(),
            statistics: Statistics::default(),
        });
    }
    let is_coff = module.target.platform.is_windows();
    if is_coff {
        objwright_coff::check_module(module)?;
    }

    let mut compiled = compile_module(module, bodies, options)?;
    let (warnings, mut statistics) = (take(&mut compiled.warnings), take(&mut compiled.statistics));
    let start = Instant::now();
    let stack_usage =
        options.stack_usage.then(|| stack_usage(module, &compiled.functions, bodies.debug())).transpose()?;
    let mut split_dwarf = None;
    let object = guarded("while writing the object", || {
        let image = build_image(module, &compiled, options, |builder| {
            let add_tables = match options.emit {
                _ if is_coff => objwright_coff::add_platform_sections,
                Emit::Assembly => objwright_dwarf::add_frame_entries,
                _ => objwright_dwarf::add_unwind_tables,
            };
            add_tables(builder, &compiled.functions)?;
            if let Some(nodes) = bodies.debug() {
                if is_coff && options.split_dwarf_name.is_some() {
                    return Err(Error::unsupported("split DWARF is not supported on Windows"));
                }
                let apart = objwright_dwarf::add_debug_sections(builder, &compiled.functions, nodes)?;
                split_dwarf = apart.map(objwright_elf::write).transpose()?;
            }
            Ok(())
        })?;
        drop(compiled);
        match options.emit {
            Emit::Assembly if is_coff => print_assembly(&image),
            _ if is_coff => objwright_coff::write(image),
            Emit::Assembly => print_assembly(&objwright_elf::with_notes(image)?),
            _ => objwright_elf::write(image),
        }
    })?;
    if options.time_passes {
        statistics.add_time("write object", start.elapsed());
    }
    Ok(Compiled { object, split_dwarf, stack_usage, warnings, statistics })
}
