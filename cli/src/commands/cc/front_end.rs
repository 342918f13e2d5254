//! Has clang turn one source file into IR.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{ExitCode, Stdio};

use super::clang::Clang;
use super::command_line::{CommandLine, Goal, Input};
use super::plan::Step;
use super::{Outcome, QUIET_ABOUT_UNUSED, optimizer};

pub struct Unit {
    pub ir: Vec<u8>,
    /// The command that made it, with what it asks of the back end.
    pub step: Step,
    /// If no optimiser has seen the IR, the level at which ours is to.
    pub level: Option<&'static str>,
}

/// The unit, or the status with which clang failed, having said why.
type Translated = Result<Result<Unit, ExitCode>, Box<dyn std::error::Error>>;

/// We compile no scalable vectors, so the vectoriser must make none.
const FIXED_WIDTH: [&str; 2] = ["-mllvm", "-scalable-vectorization=off"];

/// Parts of the options whose meaning depends on the kind of the output or on its name.
const NEEDS_PLAN: &str = "-MJ -Wa, -Xassembler -coverage -fembed-bitcode -fmodule-output -fprofile-arcs -fstack-usage \
    -ftime-trace -gsplit-dwarf -march=arm -march=native -mcpu= -optimization-record -save- record-command-line \
    record-gcc-switches";

pub fn translate(clang: &Clang, line: &CommandLine, input: &Input) -> Translated {
    let mut arguments: Vec<OsString> = line.options().cloned().collect();
    let mentions = |part: &str| arguments.iter().any(|word| word.to_string_lossy().contains(part));
    let needs_plan = NEEDS_PLAN.split(' ').any(mentions);
    arguments.extend((line.goal == Goal::Link).then(|| QUIET_ABOUT_UNUSED.into()));
    arguments.extend(FIXED_WIDTH.map(OsString::from).into_iter().chain(input.arguments()));
    let level = optimizer::own_level(line);
    arguments.splice(..0, level.iter().flat_map(|_| optimizer::NO_PASSES.map(OsString::from)));
    match if needs_plan { by_plan(clang, line, arguments)? } else { directly(clang, line, input, arguments)? } {
        Ok(unit) if level.is_some() && optimizer::needs_lowering(&unit.ir) => {
            Ok(optimizer::run_passes(clang, line, &unit.ir, &FIXED_WIDTH)?.map(|ir| Unit { ir, ..unit }))
        }
        ending => Ok(ending.map(|unit| Unit { level, ..unit })),
    }
}

/// One run of clang, which is asked for IR.
fn directly(clang: &Clang, line: &CommandLine, input: &Input, mut arguments: Vec<OsString>) -> Translated {
    arguments.extend(line.dependency_options(input));
    arguments.extend(["-S", "-emit-llvm", "-o", "-"].map(OsString::from));
    let (ending, mut plan) = clang.run_logged(&arguments)?;
    let Ok(ir) = ending else { return Ok(Err(ending.unwrap_err())) };
    if plan.steps.is_empty() {
        // A cache that stands in for clang has answered without running it.
        plan = clang.plan(&arguments)?;
    }
    Ok(Ok(Unit { ir, step: plan.steps.pop().ok_or(NO_STEP)?, level: None }))
}

const NO_STEP: &str = "clang would run no compiler for this command";

/// Asks clang how it would make the object, and runs those commands as far as the IR. It costs a second start of
/// clang, and gives the files beside the object the names that clang gives them.
fn by_plan(clang: &Clang, line: &CommandLine, mut arguments: Vec<OsString>) -> Translated {
    if io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
        arguments.insert(0, "-fcolor-diagnostics".into());
    }
    arguments.extend((line.goal != Goal::Link).then(|| "-c".into()));
    arguments.extend(line.output.iter().flat_map(|output| ["-o".into(), output.into()]));
    let mut plan = clang.plan(&arguments)?;
    plan.messages().for_each(|message| eprintln!("{message}"));
    if plan.messages().any(|message| message.contains("error: ")) {
        return Ok(Err(ExitCode::FAILURE));
    }
    write_database_entry(clang, &arguments)?;
    let step = plan.steps.pop().ok_or(NO_STEP)?;
    let mut last = step.printing_ir();
    // This pass rewrites searches with scalable vectors, whatever the vectoriser is told.
    let idioms = match plan.clang_version() {
        Some(18) => Some("-disable-aarch64-lit-all"),
        Some(19..) => Some("-disable-loop-idiom-vectorize-all"),
        _ => None,
    };
    last.0.extend(idioms.into_iter().flat_map(|option| ["-mllvm".into(), option.into()]));
    for earlier in &plan.steps {
        if let Err(status) = Clang::run_step(earlier, Stdio::inherit())? {
            return Ok(Err(status));
        }
    }
    Ok(Clang::run_step(&last, Stdio::piped())?.map(|ir| Unit { ir, step, level: None }))
}

/// The driver itself writes `-MJ`'s file, but not while it only prints its plan.
fn write_database_entry(clang: &Clang, arguments: &[OsString]) -> Outcome {
    if !arguments.iter().any(|word| word.as_encoded_bytes().starts_with(b"-MJ")) {
        return Ok(ExitCode::SUCCESS);
    }
    let ending = clang.run(&[arguments, &["-fdriver-only".into()]].concat(), Stdio::inherit())?;
    ending.map(|_| ExitCode::SUCCESS).map_err(|_| "clang could not write the file that -MJ names".into())
}
