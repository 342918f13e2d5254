//! The `objwright` command: arguments, files and messages.

mod commands;
mod diagnostics;
mod files;
mod jobserver;
mod memory;
mod response_files;

use std::process::ExitCode;

fn main() -> ExitCode {
    // Like other Unix tools, end in silence when the reader of our output has gone.
    sigpipe::reset();
    memory::configure();
    commands::Command::from_arguments().run().unwrap_or_else(|failure| {
        if let Some(usage) = failure.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        diagnostics::print(diagnostics::Severity::Error, failure);
        ExitCode::FAILURE
    })
}
