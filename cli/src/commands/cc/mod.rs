//! `objwright cc` and `objwright c++`: clang makes the IR, we make the object, and the system's linker links.

mod cache;
mod clang;
mod command_line;
mod front_end;
mod optimizer;
mod plan;
mod requests;

use std::ffi::OsString;
use std::path::Path;
use std::process::{ExitCode, Stdio};

use self::clang::Clang;
use self::command_line::{CommandLine, Goal, Input, Word};
use super::flags::CompileFlags;
use super::{Outcome, compile, usage_error};
use crate::diagnostics::{self, Severity, Source};
use crate::fallback::{self, Fallback};
use crate::{files, response_files};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(clap::Args)]
#[command(disable_version_flag = true, disable_help_flag = true)]
pub struct Arguments {
    /// gcc's options and inputs. -Wobjwright,A,B passes A and B on as options of `objwright compile`.
    /// --no-fallback makes it an error that a file needs LLVM
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
}

/// Given `CC="objwright cc"`, cargo's `cc` crate drops the second word when it probes the compiler and its flags.
pub fn is_probe(words: &[OsString]) -> bool {
    let is_source =
        |word: &OsString| Path::new(word).extension().is_some_and(|ending| ending == "c" || ending == "cpp");
    words.first().is_some_and(|first| first.as_encoded_bytes().starts_with(b"-")) && words.iter().any(is_source)
}

pub fn run(arguments: Arguments, language: Language) -> Outcome {
    let (line, for_clang) = CommandLine::parse(response_files::expand(arguments.words)?).map_err(usage_error)?;
    line.inputs().for_each(|input| files::protect(&input.path));
    line.output.iter().try_for_each(|output| files::refuse_protected(output))?;
    line.dependency_files().try_for_each(files::refuse_protected)?;
    let clang = Clang::find(language)?;
    if line.goal == Goal::FrontEndOnly || !line.inputs().any(Input::is_source) {
        let status = hand_over(&clang, &for_clang)?;
        if status == ExitCode::SUCCESS && line.preprocesses() {
            cache::mark(&clang.program, line.output.as_deref())
                .map_err(|error| format!("cannot write the preprocessed output: {error}"))?;
        }
        return Ok(status);
    }
    if line.asks_for_lto {
        diagnostics::print(Severity::Warning, "ignoring -flto: objwright compiles each file on its own");
    }
    parse_flags(&line.back_end_flags)?;

    let job = Job { clang, line };
    match job.line.goal {
        Goal::Link => job.compile_and_link(),
        _ => job.compile_each(),
    }
}

fn parse_flags(words: &[OsString]) -> Result<CompileFlags, clap::Error> {
    CompileFlags::parse("-Wobjwright", words)
}

fn hand_over(clang: &Clang, arguments: &[OsString]) -> Outcome {
    Ok(clang.run(arguments, Stdio::inherit())?.err().unwrap_or(ExitCode::SUCCESS))
}

struct Job {
    clang: Clang,
    line: CommandLine,
}

impl Job {
    /// Like gcc, goes on to the other inputs after one has failed.
    fn compile_each(&self) -> Outcome {
        if self.line.output.is_some() && self.line.inputs().filter(|input| input.is_source()).count() > 1 {
            return Err(usage_error("cannot use -o with -c or -S and several source files"));
        }
        let mut status = ExitCode::SUCCESS;
        for input in self.line.inputs() {
            let ended = if input.is_source() {
                self.compile(input, &self.line.result_of(input))?
            } else {
                let options =
                    self.line
                        .options()
                        .cloned()
                        .chain([if self.line.goal == Goal::Assembly { "-S" } else { "-c" }.into()]);
                hand_over(&self.clang, &options.chain(input.arguments()).collect::<Vec<OsString>>())?
            };
            status = first_failure(status, ended);
        }
        Ok(status)
    }

    fn compile_and_link(&self) -> Outcome {
        let (folder, _watch) = files::temporaries::make(tempfile::tempdir)
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let mut status = ExitCode::SUCCESS;
        let mut arguments: Vec<OsString> = vec![QUIET_ABOUT_UNUSED.into()];
        for (index, word) in self.line.words.iter().enumerate() {
            match word {
                Word::Option(option) => arguments.push(option.clone()),
                Word::Input(input) if input.is_source() => {
                    // The linker's messages name the object, so it is called after its source.
                    let stem = input.path.file_stem().unwrap_or_default().display();
                    let path = folder.path().join(format!("{stem}-{index}.o"));
                    status = first_failure(status, self.compile(input, &path)?);
                    arguments.extend(Input { path, language: None }.arguments());
                }
                Word::Input(input) => arguments.extend(input.arguments()),
            }
        }
        arguments.extend(self.line.output.iter().flat_map(|output| ["-o".into(), output.into()]));
        if status == ExitCode::SUCCESS { hand_over(&self.clang, &arguments) } else { Ok(status) }
    }

    fn compile(&self, input: &Input, object: &Path) -> Outcome {
        let unit = match front_end::translate(&self.clang, &self.line, input)? {
            Ok(unit) => unit,
            Err(status) => return Ok(status),
        };
        let fallback = Fallback::new(self.line.forbids_fallback);
        let requests = match requests::translate(&unit.step) {
            Err(cause) if fallback == Fallback::Allowed => return self.fall_back(input, &unit, object, &cause),
            requests => requests?,
        };
        let level = unit.level.unwrap_or(if self.line.optimizes { "-O1" } else { "-O0" });
        let flags = parse_flags(&[requests, vec![level.into()], self.line.back_end_flags.clone()].concat())?;
        let name = format!("{} (IR)", input.path.display());
        let instead = |error: &objwright::Error| {
            fallback.covers(error).then(|| self.fall_back(input, &unit, object, error.message()))
        };
        let mut options = flags.options();
        if self.line.goal == Goal::Assembly {
            options.emit = objwright::Emit::Assembly;
        }
        let status = compile::compile_text_or(
            &Source { name: &name, text: &unit.ir },
            object,
            options,
            &flags.side_files,
            instead,
        )?;
        if status != ExitCode::SUCCESS {
            let raw = if unit.level.is_some() { " -Xclang -disable-llvm-passes" } else { "" };
            diagnostics::print(Severity::Note, format!("add -S -emit-llvm{raw} to this command to see the IR"));
        }
        Ok(status)
    }

    /// Has clang compile the file by itself. It has already given its warnings.
    fn fall_back(&self, input: &Input, unit: &front_end::Unit, object: &Path, cause: &str) -> Outcome {
        fallback::announce(input.path.display(), cause);
        let goal = if self.line.goal == Goal::Assembly { "-S" } else { "-c" };
        let mut arguments: Vec<OsString> = self.line.options().cloned().collect();
        arguments.extend(self.line.dependency_options(input));
        arguments.extend([QUIET_ABOUT_UNUSED.into(), "-w".into(), goal.into(), "-o".into(), object.into()]);
        if input.path != Path::new("-") && input.path.is_file() {
            return hand_over(&self.clang, &[&arguments[..], &input.arguments()].concat());
        }
        // A pipe cannot be read twice, so clang goes on from its IR.
        let (copy, _watch) = files::temporaries::make(tempfile::NamedTempFile::new)?;
        std::fs::write(&copy, &unit.ir)?;
        arguments.extend(optimizer::NO_PASSES.iter().filter(|_| unit.level.is_none()).map(OsString::from));
        arguments.extend(Input { path: copy.path().into(), language: Some("ir".into()) }.arguments());
        hand_over(&self.clang, &arguments)
    }
}

/// One command becomes several, each of which would call the others' options unused.
const QUIET_ABOUT_UNUSED: &str = "-Qunused-arguments";

fn first_failure(earlier: ExitCode, later: ExitCode) -> ExitCode {
    if earlier == ExitCode::SUCCESS { later } else { earlier }
}
