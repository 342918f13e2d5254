//! One module per subcommand.

#[cfg(unix)]
mod cargo;
mod cc;
mod check;
mod compile;
mod disasm;
mod explain;
mod flags;
mod llc;
mod manual;
mod relink;
#[cfg(target_os = "linux")]
mod run;

use std::error::Error;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// How a command ended. An error is printed and gives exit status 1, or 2 if it is a `usage_error`.
pub type Outcome = Result<ExitCode, Box<dyn Error>>;

/// A fault in the command line that its parser cannot see.
pub fn usage_error(message: impl Display) -> Box<dyn Error> {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n")).into()
}

/// A fast compiler back end and relinker: LLVM IR in, objects out.
#[derive(Parser)]
#[command(name = "objwright", bin_name = "objwright", version, propagate_version = true, defer = true)]
#[command(after_help = "Exit status: 0 done, 1 bad input or findings, 2 bad usage.")]
pub enum Command {
    /// Compile LLVM IR to an object
    Compile(compile::Arguments),
    /// Compile LLVM IR, taking llc's flags
    Llc(llc::Arguments),
    /// Compile and link C with gcc's flags; clang makes the IR
    #[command(after_help = "Example:\n  make CC=\"objwright cc\"")]
    Cc(cc::Arguments),
    /// Compile and link C++ with g++'s flags; clang makes the IR
    #[command(name = "c++", after_help = "Example:\n  objwright c++ -O2 -std=c++17 main.cpp -o main")]
    Cxx(cc::Arguments),
    /// Run cargo, with objwright in LLVM's place
    #[command(after_help = "Example:\n  objwright cargo test --release")]
    #[cfg(unix)]
    Cargo(cargo::Arguments),
    /// What cargo and rustc start under `objwright cargo`
    #[command(skip)]
    #[cfg(unix)]
    StandIn(cargo::StandIn),
    /// Compile LLVM IR into memory and run its `main`
    #[cfg(target_os = "linux")]
    Run(run::Arguments),
    /// Merge objects and archives into one object: hide, rename, trim and patch
    Relink(relink::Arguments),
    /// Check objects and archives from any compiler: structure, mixed inputs and unwind tables
    Check(check::Arguments),
    /// Show why a function's code is as it is: its frame, its registers and each pass
    Explain(explain::Arguments),
    /// List an object's instructions, with relocations by name and each change of the unwind rule
    Disasm(disasm::Arguments),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(objwright completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  objwright man | man -l -")]
    Man,
}

impl Command {
    /// Parses the process's arguments, or exits.
    pub fn from_arguments() -> Command {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        #[cfg(unix)]
        if let Some(stand_in) = cargo::StandIn::recognise(&words) {
            return Command::StandIn(stand_in);
        }
        // For tools that take a program but no arguments, a link called `objwright-cc` means `objwright cc`.
        let name = words.first().and_then(|path| Path::new(path).file_name()?.to_str()?.strip_prefix("objwright-"));
        let name = name.map(|name| name.strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or(name));
        if let Some(subcommand @ ("cc" | "c++" | "llc")) = name {
            words.insert(1, subcommand.into());
        } else if cc::is_probe(words.get(1..).unwrap_or_default()) {
            words.insert(1, "cc".into());
        }
        if words.get(1).is_some_and(|subcommand| subcommand == "llc") {
            let respelled = llc::respell(words.drain(2..));
            words.extend(respelled);
        }
        Command::parse_from(words)
    }

    pub fn run(self) -> Outcome {
        match self {
            Command::Compile(arguments) => compile::run(arguments),
            Command::Llc(arguments) => llc::run(arguments),
            Command::Cc(arguments) => cc::run(arguments, cc::Language::C),
            Command::Cxx(arguments) => cc::run(arguments, cc::Language::Cxx),
            #[cfg(unix)]
            Command::Cargo(arguments) => cargo::run(arguments),
            #[cfg(unix)]
            Command::StandIn(stand_in) => stand_in.run(),
            #[cfg(target_os = "linux")]
            Command::Run(arguments) => run::run(arguments),
            Command::Relink(arguments) => relink::run(arguments),
            Command::Check(arguments) => check::run(arguments),
            Command::Explain(arguments) => explain::run(arguments),
            Command::Disasm(arguments) => disasm::run(arguments),
            Command::Completions { shell } => manual::print_completions(shell),
            Command::Man => manual::print_page(),
        }
    }
}
