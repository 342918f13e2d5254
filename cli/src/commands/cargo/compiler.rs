//! Stands in for rustc and rustdoc: runs them so that they make bitcode, and compiles it wherever it ends up.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use super::invocation::Invocation;
use super::modules::Crate;
use super::{IDENTITY, Outcome, USERS_RUSTDOC, USERS_WRAPPER, become_command, cannot_run, linker};
use crate::fallback::{self, Fallback};

/// Names a file that gets a line for each crate, with the CPU time that we took.
const TIMES: &str = "OBJWRIGHT_TIMES";

/// `words` starts with rustc, or with a tool such as clippy's that takes rustc as its first argument.
pub fn rustc(words: &[OsString]) -> Outcome {
    let wrapper = env::var_os(USERS_WRAPPER).filter(|wrapper| !wrapper.is_empty());
    let mut command = Command::new(wrapper.as_ref().unwrap_or(&words[0]));
    command.args(&words[usize::from(wrapper.is_none())..]);
    let invocation = Invocation::parse(words);
    if invocation.has("-vV") {
        let status = command.status().map_err(|error| cannot_run(&command, error))?;
        writeln!(io::stdout(), "objwright: {}", env::var(IDENTITY)?)?;
        return Ok(exit_code(status));
    }
    if !invocation.builds_crate() {
        return Err(become_command(&mut command));
    }
    let is_rustc = |word: &&OsString| Path::new(word).file_name().is_some_and(|name| name == "rustc");
    let unit = Crate::new(&invocation, words.iter().take(2).find(is_rustc).unwrap_or(&words[0]))?;
    let status = run(command, &invocation, &unit)?;
    for output in invocation.outputs().iter().filter(|_| status.success()) {
        // Nothing may be left that looks finished.
        unit.compile_files(std::slice::from_ref(output)).inspect_err(|_| _ = fs::remove_file(output))?;
    }
    record_time(invocation.crate_name())?;
    Ok(exit_code(status))
}

/// rustdoc passes its code generation options on to the rustc that builds each documentation test.
pub fn rustdoc(words: &[OsString]) -> Outcome {
    let mut command = Command::new(env::var_os(USERS_RUSTDOC).unwrap_or("rustdoc".into()));
    command.args(words);
    let invocation = Invocation::parse(words);
    if !invocation.has("--test") {
        return Err(become_command(&mut command));
    }
    let unit = Crate::new(&invocation, &env::var_os("RUSTC").unwrap_or("rustc".into()))?;
    run(command, &invocation, &unit).map(exit_code)
}

fn run(mut command: Command, invocation: &Invocation, unit: &Crate) -> Result<ExitStatus, Box<dyn std::error::Error>> {
    if let Some(cause) = invocation.obstacle() {
        if unit.fallback == Fallback::Forbidden {
            return Err(format!("{}: {cause}", unit.name).into());
        }
        fallback::announce(&unit.name, cause);
        // The crates that it uses may be ours, without bitcode.
        return Err(become_command(command.args(invocation.foreign_target().is_none().then_some("-Clto=off"))));
    }
    command.args(invocation.flags_for_bitcode());
    if invocation.links() {
        linker::run_with_stand_in(&mut command, invocation, unit)
    } else {
        command.status().map_err(|error| cannot_run(&command, error))
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn record_time(name: &str) -> io::Result<()> {
    let Some(path) = env::var_os(TIMES) else { return Ok(()) };
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    let line = format!("{name}\t{}.{:09}\n", time.tv_sec, time.tv_nsec);
    File::options().append(true).create(true).open(path)?.write_all(line.as_bytes())
}
