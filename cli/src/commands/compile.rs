//! `objwright compile`: one IR file to one object.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use objwright::{Emit, Options};

use super::Outcome;
use super::flags::{Choices, CompileFlags, SideFiles, one_of};
use crate::diagnostics::{Severity, Source};
use crate::files;
use crate::jobserver::Slots;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  objwright compile -O2 primes.ll -o primes.o && cc primes.o -o primes")]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or - for standard input
    #[arg(value_name = "IN.ll|IN.bc")]
    input: PathBuf,
    /// The file to write, or - for standard output [default: IN.o or IN.s; for IR, standard output]
    #[arg(short, value_name = "OUT.o")]
    output: Option<PathBuf>,
    /// What to write: an object, assembly, or the module as LLVM IR, optimised at -O2
    #[arg(long, value_name = "KIND", default_value = "obj", value_parser = one_of(KINDS))]
    emit: Emit,
    #[command(flatten)]
    flags: CompileFlags,
}

const KINDS: Choices<Emit> = &[(&["obj"], Emit::Object), (&["asm"], Emit::Assembly), (&["ir"], Emit::Ir)];

pub fn run(arguments: Arguments) -> Outcome {
    let mut options = arguments.flags.options();
    options.emit = arguments.emit;
    let output = arguments.output.or_else(|| (options.emit == Emit::Ir).then(|| "-".into()));
    compile_file(&arguments.input, output, options, &arguments.flags.side_files)
}

pub fn compile_file(input: &Path, output: Option<PathBuf>, options: Options, side_files: &SideFiles) -> Outcome {
    let is_piped = input == Path::new("-");
    let ending = if options.emit == Emit::Assembly { "s" } else { "o" };
    let output = output.unwrap_or_else(|| if is_piped { input.into() } else { input.with_extension(ending) });
    let text = files::read(input)?;
    files::refuse_overwrite(input, &output)?;
    let name = if is_piped { "<stdin>".into() } else { input.to_string_lossy() };
    compile_text(&Source { name: &name, text: &text }, &output, options, side_files)
}

/// Compiles, reports any faults in the text, and writes the object if there were none.
pub fn compile_text(source: &Source, output: &Path, options: Options, side_files: &SideFiles) -> Outcome {
    compile_text_or(source, output, options, side_files, |_| None)
}

/// The same, but that `instead` may take over after an error.
pub fn compile_text_or(
    source: &Source,
    output: &Path,
    mut options: Options,
    side_files: &SideFiles,
    instead: impl FnOnce(&objwright::Error) -> Option<Outcome>,
) -> Outcome {
    if options.emit == Emit::Object && output == Path::new("-") && io::stdout().is_terminal() {
        return Err("an object is binary and standard output is a terminal; name a file with -o".into());
    }
    let slots = if options.threads.is_none() { Slots::claim() } else { None };
    options.threads = options.threads.or(slots.as_ref().map(Slots::threads));
    let result = objwright::compile(source.text, &options);
    // A closed pipe ends the process without unwinding, so the slots go back before anything is written.
    drop(slots);
    if let Some(outcome) = result.as_ref().err().and_then(instead) {
        return outcome;
    }
    let Ok(compiled) = result.inspect_err(|error| source.report(Severity::Error, error)) else {
        return Ok(ExitCode::FAILURE);
    };
    for warning in &compiled.warnings {
        source.report(Severity::Warning, warning);
    }
    for (path, bytes) in [
        (&side_files.split_dwarf_output, compiled.split_dwarf.as_deref()),
        (&side_files.stack_usage_file, compiled.stack_usage.as_deref().map(str::as_bytes)),
    ] {
        if let (Some(path), Some(bytes)) = (path, bytes) {
            files::write(path, |file| file.write_all(bytes))?;
        }
    }
    files::write(output, |file| file.write_all(&compiled.object))?;
    if options.time_passes {
        eprint!("{}", compiled.statistics);
    }
    Ok(ExitCode::SUCCESS)
}
