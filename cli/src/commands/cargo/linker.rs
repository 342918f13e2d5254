//! Stands in for the linker, whose loose objects exist only while rustc runs.
//!
//! rustc chooses a linker's arguments by its name, and uses its own lld only if it is given none. So the stand-in is a
//! link to this program that bears the real linker's name, and for the default `cc` it is found through `PATH`.
//!
//! rustc hides what a linker prints, so the stand-in compiles nothing itself. It sends the names of the files to the
//! process that started rustc, which has the terminal and cargo's job slots, and waits for the answer.

use std::env;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use super::invocation::Invocation;
use super::modules::{self, Crate};
use super::{Outcome, become_command, cannot_run};
use crate::diagnostics::{self, Severity};
use crate::{files, response_files};

/// The private folder that holds the stand-in and the socket.
const FOLDER: &str = "OBJWRIGHT_CARGO_FOLDER";
const REAL_LINKER: &str = "OBJWRIGHT_CARGO_LINKER";
const DONE: &[u8] = b"done";

/// A socket's path has at most 107 bytes, so it is reached through the open folder.
fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/.socket", folder.as_raw_fd()).into()
}

/// Runs rustc or rustdoc, and meanwhile compiles what its links need.
pub fn run_with_stand_in(
    command: &mut Command,
    invocation: &Invocation,
    unit: &Crate,
) -> Result<ExitStatus, Box<dyn Error>> {
    let (folder, _watch) = files::temporaries::make(tempfile::tempdir)
        .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let linker = invocation.value("-Clinker");
    let real = Path::new(linker.unwrap_or(invocation.default_linker()));
    let stand_in = folder.path().join(real.file_name().ok_or("-Clinker names no program")?);
    std::os::unix::fs::symlink(env::current_exe()?, &stand_in)?;
    command.env(FOLDER, folder.path()).env(REAL_LINKER, real);
    if linker.is_some() {
        command.arg(OsString::from_iter(["-Clinker=".as_ref(), stand_in.as_os_str()]));
    } else {
        command.env("PATH", env::join_paths([folder.path().to_owned()].into_iter().chain(search_path()))?);
    }
    let (listener, unit) = (UnixListener::bind(socket_in(&File::open(&folder)?))?, unit.clone());
    let mut child = command.spawn().map_err(|error| cannot_run(command, error))?;
    // It is idle once the child has ended, and ends with the process.
    std::thread::Builder::new().stack_size(modules::STACK_SIZE).spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            serve(stream, &unit).unwrap_or_else(|error| diagnostics::print(Severity::Error, error));
        }
    })?;
    Ok(child.wait()?)
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn serve(mut stream: UnixStream, unit: &Crate) -> Result<(), Box<dyn Error>> {
    let mut request: Vec<u8> = Vec::new();
    stream.read_to_end(&mut request)?;
    let paths: Vec<PathBuf> = request.split(|&byte| byte == 0).map(|path| OsStr::from_bytes(path).into()).collect();
    // The cause is printed before the link fails, or rustc could end first.
    match unit.compile_files(&paths) {
        Ok(()) => stream.write_all(DONE)?,
        Err(error) => diagnostics::print(Severity::Error, error),
    }
    Ok(())
}

pub fn is_called_as(program: &OsStr) -> bool {
    env::var_os(REAL_LINKER).is_some_and(|real| Path::new(&real).file_name() == Path::new(program).file_name())
}

/// Has the bitcode among the inputs compiled, and becomes the real linker.
pub fn link(words: Vec<OsString>) -> Outcome {
    let folder = PathBuf::from(env::var_os(FOLDER).unwrap_or_default());
    let mut linker = Command::new(env::var_os(REAL_LINKER).unwrap_or_default());
    let path = env::join_paths(search_path().into_iter().filter(|entry| *entry != folder))?;
    linker.env("PATH", path).env_remove(FOLDER).env_remove(REAL_LINKER);

    let mut expanded = response_files::expand(words.clone())?;
    let inputs = expanded.iter().map(Path::new).filter(|word| holds_bitcode(word)).map(std::path::absolute);
    let inputs: Vec<PathBuf> = inputs.collect::<io::Result<_>>()?;
    // A procedural macro or a documentation test may run `cc` for reasons of its own.
    if inputs.is_empty() {
        return Err(become_command(linker.args(words)));
    }
    let (mut stream, mut answer) = (UnixStream::connect(socket_in(&File::open(&folder)?))?, Vec::new());
    stream.write_all(&inputs.iter().map(|path| path.as_os_str().as_bytes()).collect::<Vec<&[u8]>>().join(&0))?;
    stream.shutdown(Shutdown::Write)?;
    stream.read_to_end(&mut answer)?;
    if answer != DONE {
        eprintln!("objwright could not compile the crate, for the reason above");
        return Ok(ExitCode::FAILURE);
    }
    // No linker plugin is there to take these.
    expanded.retain(|word| {
        !["-Wl,-plugin-opt=", "-plugin-opt="].iter().any(|it| word.as_bytes().starts_with(it.as_bytes()))
    });
    if !words.iter().any(|word| word.as_bytes().starts_with(b"@")) {
        return Err(become_command(linker.args(expanded)));
    }
    // lld reads its flavour before any response file. The file goes with the folder.
    let flavour = if expanded[0] == "-flavor" { 2 } else { 0 };
    let list = folder.join(format!(".arguments-{}", std::process::id()));
    std::fs::write(&list, response_files::join(&expanded[flavour..]))?;
    Err(become_command(linker.args(&expanded[..flavour]).arg(OsString::from_iter(["@".as_ref(), list.as_os_str()]))))
}

/// rustdoc builds the tests of one crate as a library, with a rustc that does not run under us.
fn holds_bitcode(input: &Path) -> bool {
    let name = input.file_name().unwrap_or_default().as_bytes();
    modules::is_module(name) || (name.starts_with(b"libdoctest_bundle") && name.ends_with(b".rlib"))
}
