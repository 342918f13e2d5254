//! The `objwright` command: arguments, files and messages.

mod commands;
mod diagnostics;
mod fallback;
mod files;
mod host;
mod jobserver;
mod response_files;

use std::process::ExitCode;

fn main() -> ExitCode {
    host::end_on_closed_pipe();

    let outcome = commands::Command::from_arguments().run();
    // An input that changed is the cause of whatever else went wrong.
    files::check_unchanged().map_err(Into::into).and(outcome).unwrap_or_else(|failure| {
        if let Some(usage) = failure.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        diagnostics::print(diagnostics::Severity::Error, failure);
        ExitCode::FAILURE
    })
}
