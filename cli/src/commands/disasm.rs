//! `objwright disasm`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::Outcome;
use crate::files;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  objwright disasm --function main main.o")]
pub struct Arguments {
    /// List only the function with this symbol
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// An ELF or COFF object or archive for x86-64 or AArch64, or - for standard input
    file: PathBuf,
}

pub fn run(arguments: Arguments) -> Outcome {
    let (name, bytes) = (arguments.file.to_string_lossy(), files::read(&arguments.file)?);
    let mut output = BufWriter::new(io::stdout().lock());
    objwright::check::disassemble(&name, &bytes, arguments.function.as_deref(), &mut output)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
