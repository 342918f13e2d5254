//! `objwright explain`: why a function's code is as it is.

mod dot;
mod json;
mod page;
mod table;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use objwright::{Architecture, Error, Options};
use objwright_core::driver::explain::{Explanation, LineIndex, explain};

use super::Outcome;
use super::flags::CompileFlags;
use crate::diagnostics::{Severity, Source};
use crate::files;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  objwright explain --function main --html primes.ll -o main.html")]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or - for standard input
    #[arg(value_name = "IN.ll|IN.bc")]
    input: PathBuf,
    /// The file to write
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Explain only the function with this symbol
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Write the frame, figures, live ranges, reasons for spills and graph as JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Write the coloured interference graph, for Graphviz
    #[arg(long, group = "format")]
    dot: bool,
    /// Write one self-contained page with every pass, reasons for spills, live ranges, the frame and the code
    #[arg(long, group = "format")]
    html: bool,
    #[command(flatten)]
    flags: CompileFlags,
}

pub fn run(arguments: Arguments) -> Outcome {
    let (input, options) = (&arguments.input, arguments.flags.options());
    let text = files::read(input)?;
    files::refuse_overwrite(input, &arguments.output)?;
    let name = if input == Path::new("-") { "<stdin>".into() } else { input.to_string_lossy() };
    let report = |error: &Error| Source { name: &name, text: &text }.report(Severity::Error, error);
    let Ok((target, functions)) = gather(&text, &arguments, &options).inspect_err(report) else {
        return Ok(ExitCode::FAILURE);
    };
    if let Some(function) = arguments.function.as_ref().filter(|_| functions.is_empty()) {
        return Err(format!("{name} defines no function named {function}").into());
    }
    if arguments.dot && functions.iter().all(|function| function.rounds.is_empty()) {
        return Err("only the colouring allocator builds a graph, and it did not run; try --regalloc coloring".into());
    }
    files::write(&arguments.output, |file| {
        let mut output = BufWriter::new(file);
        if arguments.json {
            json::write(target, &functions, &mut output)?;
        } else if arguments.html {
            page::write(target, &functions, &mut output)?;
        } else {
            let write = if arguments.dot { dot::write } else { table::write };
            functions.iter().try_for_each(|function| write(function, &mut output))?;
        }
        output.flush()
    })?;
    Ok(ExitCode::SUCCESS)
}

fn gather(text: &[u8], arguments: &Arguments, options: &Options) -> Result<(Architecture, Vec<Explanation>), Error> {
    let (module, source) =
        objwright_core::driver::read(objwright_elf::embedded_bitcode(text).unwrap_or(text), options)?;
    let lines = LineIndex::new(&source, text);
    let mut functions: Vec<Explanation> = Vec::new();
    for (id, header) in module.functions.entries() {
        if arguments.function.as_ref().is_none_or(|name| *name == module.symbols[header.symbol].display_name()) {
            functions.push(
                explain(&module, &source, &lines, id, options, arguments.html).map_err(|error| source.locate(error))?,
            );
        }
    }
    Ok((module.target.architecture, functions))
}
