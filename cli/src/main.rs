//! The `objwright` command: arguments, files and messages.

mod commands;
mod files;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::Command::parse().run().unwrap_or_else(|failure| {
        eprintln!("objwright: error: {failure}");
        ExitCode::FAILURE
    })
}
