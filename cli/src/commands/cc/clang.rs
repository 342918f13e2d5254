//! Finds and runs clang.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use super::Language;
use super::plan::{Plan, Step};
use crate::{files, host, response_files};

/// The release that the tests use, then the system's choice, then every other whose IR we read.
const NAMES: &str = "clang-19 clang clang-22 clang-21 clang-20 clang-18 clang-17 clang-16 clang-15 clang-14";

pub struct Clang {
    pub program: PathBuf,
    language: Language,
}

/// What clang printed if that was captured, or the status with which it failed, having said why.
pub type Ending = Result<Vec<u8>, ExitCode>;

impl Clang {
    pub fn find(language: Language) -> Result<Clang, &'static str> {
        let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let search = |name: &Path| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        let program = match env::var_os("OBJWRIGHT_CLANG").map(PathBuf::from) {
            Some(name) if name.components().count() == 1 => search(&name).or(Some(name)),
            Some(path) => Some(path),
            None => NAMES.split(' ').find_map(|name| search(format!("{name}{}", env::consts::EXE_SUFFIX).as_ref())),
        };
        let program = program.ok_or("no clang on PATH: install clang 14 to 22, or name one in OBJWRIGHT_CLANG")?;
        Ok(Clang { program, language })
    }

    fn driver(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args((self.language == Language::Cxx).then_some("--driver-mode=g++")).stderr(Stdio::inherit());
        command
    }

    pub fn run(&self, arguments: &[OsString], stdout: Stdio) -> Result<Ending, String> {
        execute(self.driver().stdout(stdout), arguments).map(ending)
    }

    /// Captures standard output, and learns which commands the driver ran.
    pub fn run_logged(&self, arguments: &[OsString]) -> Result<(Ending, Plan), String> {
        let failed = |error: io::Error| format!("cannot use a temporary file: {error}");
        let (log, _guard) = files::temporaries::make(tempfile::NamedTempFile::new).map_err(failed)?;
        let output =
            execute(self.driver().env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", log.path()), arguments)?;
        Ok((ending(output), Plan::parse(&std::fs::read(&log).map_err(failed)?)))
    }

    /// The commands that the driver would run.
    pub fn plan(&self, arguments: &[OsString]) -> Result<Plan, String> {
        Ok(Plan::parse(&execute(self.driver().arg("-###").stderr(Stdio::piped()), arguments)?.stderr))
    }

    pub fn run_step(Step(words): &Step, stdout: Stdio) -> Result<Ending, String> {
        execute(Command::new(&words[0]).arg(&words[1]).stdout(stdout).stderr(Stdio::inherit()), &words[2..]).map(ending)
    }
}

fn execute(command: &mut Command, arguments: &[OsString]) -> Result<Output, String> {
    try_execute(command, arguments).map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))
}

fn try_execute(command: &mut Command, arguments: &[OsString]) -> io::Result<Output> {
    let is_long = arguments.iter().map(|word| word.len() + 1).sum::<usize>() > host::LONGEST_COMMAND_LINE;
    let mut response_file = is_long.then(|| files::temporaries::make(tempfile::NamedTempFile::new)).transpose()?;
    if let Some((file, _)) = &mut response_file {
        file.write_all(&response_files::join(arguments))?;
        command.arg(OsString::from_iter(["@".as_ref(), file.path().as_os_str()]));
    } else {
        command.args(arguments);
    }
    command.stdin(Stdio::inherit()).output()
}

fn ending(output: Output) -> Ending {
    let status = host::exit_status(output.status);
    if output.status.success() { Ok(output.stdout) } else { Err(ExitCode::from(status.unwrap_or(1) as u8)) }
}
