//! Builds a module of programs with both back ends and runs the builds side by side.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::call::CONVENTIONS;
use super::program::Program;
use crate::{Run, Target, cached_compile, objwright, with_time_limit};

const RUNTIME: &str = "
@memory = external global [256 x i8], align 16
@checksum = external global i64
declare void @may_throw(i32)
declare i64 @scramble(i64)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)
";

pub struct Trial<'a> {
    target: Target,
    passes: &'a str,
    programs: &'a [Program],
    folder: TempDir,
    reference: OnceCell<Option<usize>>,
    /// What objwright is given.
    pub module: String,
}

/// The programs as one module, before `opt` has seen it.
pub fn written(programs: &[Program]) -> String {
    let mut text: String = programs.iter().enumerate().map(|(number, program)| program.text(number)).collect();
    let entries: String = (0..programs.len()).map(|number| format!("ptr @ours{number}_0, ")).collect();
    text += &format!("@ours = constant [{} x ptr] [{entries}ptr null]{RUNTIME}", programs.len() + 1);
    let declarations: BTreeSet<&String> = programs.iter().flat_map(|program| &program.declarations).collect();
    text.extend(declarations.into_iter().map(|declaration| format!("{declaration}\n")));
    text
}

fn program_named(message: &str, prefix: &str) -> Option<usize> {
    message.split(prefix).find_map(|rest| rest.split_once('_')?.0.parse().ok())
}

impl<'a> Trial<'a> {
    pub fn new(target: Target, passes: &'a str, programs: &'a [Program]) -> Trial<'a> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("written.ll"), written(programs)).unwrap();
        let mut opt = Command::new("opt-19");
        opt.current_dir(&folder).args(["-S", "written.ll", "-mtriple", &target.triple(), "-passes"]);
        let module = opt.arg(format!("function({passes}),strip-dead-prototypes")).succeeds();
        fs::write(folder.path().join("ours.ll"), &module).unwrap();
        Trial { target, passes, programs, folder, reference: OnceCell::new(), module }
    }

    /// The first program on which llc crashes.
    pub fn beyond_llc(&self) -> Option<usize> {
        *self.reference.get_or_init(|| self.compile_reference())
    }

    /// The first program that objwright fails to compile or gets wrong under `flags`, and how.
    pub fn first_failure(&self, flags: &str) -> Option<(usize, String)> {
        if let Some(message) = self.compile(flags) {
            let named = program_named(&message, "ours");
            let fails_alone = |&number: &usize| {
                Trial::new(self.target, self.passes, &self.programs[number..=number]).compile(flags).is_some()
            };
            return Some((named.or_else(|| (0..self.programs.len()).find(fails_alone)).unwrap_or(0), message));
        }
        if self.beyond_llc().is_some() {
            return None;
        }
        let mut compiler = self.target.tool("g++");
        compiler.args(["-c", "-O1"]);
        let driver = cached_compile("hunt.o", compiler, "driver.cpp", include_str!("driver.cpp"));
        let mut link = self.target.tool("g++");
        link.current_dir(&self.folder).args(["ours.o", "theirs.o"]).arg(driver).args(["-o", "compare"]).succeeds();
        let output = with_time_limit(&self.target.program(&self.folder.path().join("compare")), 600).succeeds();
        let (number, symptom) = output.trim_end().split_once(' ')?;
        Some((number.parse().unwrap(), symptom.to_owned()))
    }

    /// Gives the message if it fails, or if the checker faults the object.
    fn compile(&self, flags: &str) -> Option<String> {
        let mut compile = objwright();
        compile.current_dir(&self.folder).args(["compile", "--verify", "-j1", "ours.ll", "-o", "ours.o"]);
        compile.args(flags.split(' '));
        let mut check = objwright();
        check.current_dir(&self.folder).args(["check", "ours.o"]);
        [compile, check].iter().find_map(|command| {
            let output = with_time_limit(command, 600).finish();
            let message = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            (!output.status.success()).then(|| format!("{}: {message}", output.status))
        })
    }

    /// llc's build uses C's convention and ordinary calls throughout, since it has faults of its own in the others.
    fn compile_reference(&self) -> Option<usize> {
        let text =
            self.module.replace("@ours", "@theirs").replace("musttail call", "call").replace("tail call", "call");
        let plain = |text: String, keyword: &str| text.replace(&format!(" {keyword} "), " ");
        let text = CONVENTIONS.iter().map(|convention| convention.keyword).fold(text, plain);
        fs::write(self.folder.path().join("theirs.ll"), text).unwrap();
        let mut llc = Command::new("llc-19");
        llc.args(["-O0", "-fast-isel=false", "-global-isel=false", "-filetype=obj", "-relocation-model=pic"]);
        let output = llc.current_dir(&self.folder).arg("theirs.ll").env("LLVM_DISABLE_SYMBOLIZATION", "1").finish();
        let message = String::from_utf8_lossy(&output.stderr);
        let crashes_alone = |&number: &usize| {
            self.programs.len() == 1
                || Trial::new(self.target, self.passes, &self.programs[number..=number]).beyond_llc().is_some()
        };
        let named =
            || program_named(&message, "on function '@theirs").or_else(|| (0..self.programs.len()).find(crashes_alone));
        (!output.status.success()).then(|| named().unwrap_or_else(|| panic!("llc: {message}")))
    }
}
