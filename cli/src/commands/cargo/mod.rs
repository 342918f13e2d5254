//! `objwright cargo`: stable rustc writes bitcode wherever it would write an object, and we compile that.
//!
//! This module starts cargo, which starts this program again in place of rustc and rustdoc (`compiler`). Those start it
//! in place of the linker (`linker`). `docs/front-ends.md` has the whole picture.

mod compiler;
mod invocation;
mod linker;
mod modules;

use std::env;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Subcommand;

use super::Outcome;
use crate::fallback::{self, Fallback};

/// Says that cargo runs under us. Its value changes whenever what we would make of the same input does.
const IDENTITY: &str = "OBJWRIGHT_CARGO";
/// What the user had in the variables that we take over.
const USERS_WRAPPER: &str = "OBJWRIGHT_CARGO_WRAPPER";
const USERS_RUSTDOC: &str = "OBJWRIGHT_CARGO_RUSTDOC";
/// Our artefacts lie in a folder of this name within cargo's.
const FOLDER: &str = "objwright";

#[derive(clap::Args)]
#[command(disable_version_flag = true)]
pub struct Arguments {
    /// Fail where a crate needs LLVM, instead of warning
    #[arg(long)]
    no_fallback: bool,
    /// cargo's command and its options
    #[arg(value_name = "ARGUMENT", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(Arguments { no_fallback, mut words }: Arguments) -> Outcome {
    let rest = words.split_off(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let fallback = Fallback::new(words.extract_if(.., |word| word == fallback::FLAG).count() > 0 || no_fallback);
    let program = env::current_exe()?;
    let mut cargo = Command::new("cargo");
    keep_artefacts_apart(&mut cargo, &mut words);
    for (saved, variable, setting) in [
        (USERS_WRAPPER, "RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"),
        (USERS_RUSTDOC, "RUSTDOC", "CARGO_BUILD_RUSTDOC"),
    ] {
        // Under an outer `objwright cargo`, the user's value is already saved.
        let users = env::var_os(variable).or_else(|| env::var_os(setting)).filter(|_| env::var_os(IDENTITY).is_none());
        cargo.envs(users.map(|value| (saved, value))).env(variable, &program);
    }
    cargo.envs((fallback == Fallback::Forbidden).then_some((fallback::VARIABLE, "1")));
    // The identity goes into rustc's version, on which every artefact depends. cargo must not remember an earlier one.
    let file = program.metadata()?;
    let parts = (file.len(), file.modified()?, fallback, env::var_os(modules::FLAGS));
    let identity = format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(parts));
    cargo.env(IDENTITY, identity).env("CARGO_CACHE_RUSTC_INFO", "0");
    Err(become_command(cargo.args(words).args(rest)))
}

/// Returns only if the command cannot be started.
fn become_command(command: &mut Command) -> Box<dyn Error> {
    let error = command.exec();
    cannot_run(command, error)
}

fn cannot_run(command: &Command, error: std::io::Error) -> Box<dyn Error> {
    format!("cannot run {}: {error}", command.get_program().display()).into()
}

fn keep_artefacts_apart(cargo: &mut Command, words: &mut [OsString]) {
    let within = |folder: &Path| if folder.ends_with(FOLDER) { folder.to_owned() } else { folder.join(FOLDER) };
    let mut query = Command::new("cargo");
    query.args(words.first().filter(|word| word.as_bytes().starts_with(b"+")));
    query.args(["metadata", "--no-deps", "--format-version=1"]).stdin(Stdio::null());
    for index in 0..words.len() {
        let (word, previous) = (&words[index], index.checked_sub(1).map(|index| &*words[index]));
        let has = |option: &str| {
            previous == Some(OsStr::new(option)) || word.as_bytes().starts_with(format!("{option}=").as_bytes())
        };
        if has("--target-dir") {
            words[index] = Path::new(word).join(FOLDER).into();
        } else if ["--manifest-path", "--config"].into_iter().any(|option| has(option) || word == option) {
            query.arg(word);
        }
    }
    // Outside a workspace, as for `cargo install`, cargo builds in a temporary folder or says what is wrong.
    let metadata =
        query.output().ok().and_then(|output| serde_json::from_slice::<serde_json::Value>(&output.stdout).ok());
    let folder = |key: &str| Some(PathBuf::from(metadata.as_ref()?[key].as_str()?));
    let is_nested = env::var_os(IDENTITY).is_some();
    let target = folder("target_directory").or_else(|| env::var_os("CARGO_TARGET_DIR").map(PathBuf::from));
    let build = folder("build_directory").filter(|build| Some(build) != target.as_ref());
    for (variable, folder) in [("CARGO_TARGET_DIR", target), ("CARGO_BUILD_BUILD_DIR", build)] {
        cargo.envs(folder.map(|folder| (variable, if is_nested { within(&folder) } else { folder.join(FOLDER) })));
    }
}

/// This program as one of the tools of a build, with that tool's arguments.
pub enum StandIn {
    /// The first word is the compiler, as cargo gives it to a wrapper.
    Rustc(Vec<OsString>),
    Rustdoc(Vec<OsString>),
    Linker(Vec<OsString>),
}

impl StandIn {
    /// Build scripts and tests inherit the variables, and may run objwright's ordinary commands.
    pub fn recognise(words: &[OsString]) -> Option<StandIn> {
        env::var_os(IDENTITY)?;
        let (program, arguments) = words.split_first()?;
        if linker::is_called_as(program) {
            return Some(StandIn::Linker(arguments.to_vec()));
        }
        let first = arguments.first()?.to_string_lossy();
        let is_link = Path::new(program).file_name()?.to_str().is_some_and(|name| name.starts_with("objwright-"));
        if (is_link && env::var_os("RUSTC_WRAPPER").as_ref() != Some(program)) || super::Command::has_subcommand(&first)
        {
            None
        } else if first == "-vV"
            || first.starts_with('@')
            || (first.starts_with('-') && arguments.contains(&"--crate-name".into()))
        {
            Some(StandIn::Rustdoc(arguments.to_vec()))
        } else {
            (first.contains('/') || first.contains("rustc") || first.contains("clippy"))
                .then(|| StandIn::Rustc(arguments.to_vec()))
        }
    }

    pub fn run(self) -> Outcome {
        match self {
            StandIn::Rustc(words) => compiler::rustc(&words),
            StandIn::Rustdoc(words) => compiler::rustdoc(&words),
            StandIn::Linker(words) => linker::link(words),
        }
    }
}
