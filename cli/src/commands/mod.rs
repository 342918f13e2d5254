//! One module per subcommand.

use std::process::ExitCode;

/// How a command ended. An error is printed and gives exit status 1.
pub type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

/// A fast compiler back end and relinker: LLVM IR in, ELF objects out.
#[derive(clap::Parser)]
#[command(name = "objwright", version)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Outcome {
        match self {}
    }
}
