//! Finds and runs clang.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use super::Language;
use crate::{files, response_files};

/// The release that the tests use, then the system's choice, then every other whose IR we read.
const NAMES: &str = "clang-19 clang clang-22 clang-21 clang-20 clang-18 clang-17 clang-16 clang-15 clang-14";

/// Linux promises a command line of this many bytes; a longer one goes through a file.
const LONGEST_COMMAND_LINE: usize = 128 << 10;

pub struct Clang {
    program: PathBuf,
    language: Language,
}

/// What clang printed if that was captured, or the status with which it failed, having said why.
pub type Ending = Result<Vec<u8>, ExitCode>;

impl Clang {
    pub fn find(language: Language) -> Result<Clang, &'static str> {
        let search = || {
            let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
            let mut candidates = NAMES.split(' ').flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
            candidates.find(|path| path.is_file())
        };
        let program = env::var_os("OBJWRIGHT_CLANG").map(PathBuf::from).or_else(search);
        let program = program.ok_or("no clang on PATH: install clang 14 to 22, or name one in OBJWRIGHT_CLANG")?;
        Ok(Clang { program, language })
    }

    pub fn run(&self, arguments: &[OsString], stdout: Stdio) -> Result<Ending, String> {
        self.try_run(arguments, stdout).map_err(|error| format!("cannot run {}: {error}", self.program.display()))
    }

    fn try_run(&self, arguments: &[OsString], stdout: Stdio) -> io::Result<Ending> {
        let mut command = Command::new(&self.program);
        command.args((self.language == Language::Cxx).then_some("--driver-mode=g++"));
        let is_long = arguments.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_COMMAND_LINE;
        let mut response_file = is_long.then(|| files::temporaries::make(tempfile::NamedTempFile::new)).transpose()?;
        if let Some((file, _)) = &mut response_file {
            file.write_all(&response_files::join(arguments))?;
            command.arg(OsString::from_iter(["@".as_ref(), file.path().as_os_str()]));
        } else {
            command.args(arguments);
        }
        let output = command.stdin(Stdio::inherit()).stdout(stdout).stderr(Stdio::inherit()).output()?;
        let status = output.status.code().or(output.status.signal().map(|signal| 128 + signal));
        Ok(if output.status.success() { Ok(output.stdout) } else { Err(ExitCode::from(status.unwrap_or(1) as u8)) })
    }
}
