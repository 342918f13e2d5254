//! Builds a module of programs with both back ends, and compares what the builds print.

use std::cell::OnceCell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::call::CONVENTIONS;
use super::program::{Program, written};
use super::route::{Configuration, Route};
use crate::fuzz::originals::as_module;
use crate::{Run, Target, cached_compile, objwright, with_time_limit};

const PERSONALITY: &str = "@__gxx_personality_v0";
const WINDOWS_PERSONALITY: &str = "@__gxx_personality_seh0";

/// How long llc's build may run. A program that needs longer is left out.
const REFERENCE_SECONDS: u32 = 10;
/// Well above that, so that a slow program is not taken for one that hangs.
const OUR_SECONDS: u32 = 6 * REFERENCE_SECONDS;

pub struct Trial<'a> {
    target: Target,
    passes: &'a str,
    programs: &'a [Program],
    folder: TempDir,
    /// The checksums of llc's build, or the first program on which llc or its build crashes.
    reference: OnceCell<Result<Vec<String>, usize>>,
    /// What objwright is given.
    pub module: String,
}

fn program_named(message: &str) -> Option<usize> {
    message.split("ours").find_map(|rest| rest.split_once('_')?.0.parse().ok())
}

fn driver(target: Target, name: &str, flag: &str) -> PathBuf {
    let mut compiler = target.tool("g++");
    compiler.args([flag, "-O1", "-fPIC"]);
    cached_compile(name, compiler, "driver.cpp", include_str!("driver.cpp"))
}

impl<'a> Trial<'a> {
    pub fn new(target: Target, passes: &'a str, programs: &'a [Program]) -> Trial<'a> {
        let folder = tempfile::tempdir().unwrap();
        let personality = if target == Target::Windows { WINDOWS_PERSONALITY } else { PERSONALITY };
        fs::write(folder.path().join("written.ll"), written(programs).replace(PERSONALITY, personality)).unwrap();
        let mut opt = Command::new("opt-19");
        opt.current_dir(&folder).args(["-S", "written.ll", "-mtriple", &target.triple(), "-passes"]);
        let module = opt.arg(format!("function({passes}),globaldce")).succeeds();
        fs::write(folder.path().join("ours.ll"), &module).unwrap();
        Trial { target, passes, programs, folder, reference: OnceCell::new(), module }
    }

    pub fn reference(&self) -> Result<&[String], usize> {
        self.reference.get_or_init(|| self.run_reference()).as_deref().map_err(|&number| number)
    }

    /// The first program that objwright fails to compile or gets wrong, and how.
    pub fn first_failure(&self, configuration: &Configuration) -> Option<(usize, String)> {
        let expected = self.reference().ok()?;
        let checksums = match self.run_ours(configuration) {
            Ok(checksums) => checksums,
            Err(message) => {
                let fails = |trial: &Trial| trial.first_failure(configuration).is_some();
                return Some((program_named(&message).unwrap_or_else(|| self.first_alone(fails)), message));
            }
        };
        let number = (0..expected.len()).find(|&number| checksums.get(number) != expected.get(number))?;
        Some((number, if number < checksums.len() { "the results differ" } else { "it crashes or hangs" }.into()))
    }

    /// The first program that `fails` in a module of its own.
    fn first_alone(&self, fails: impl Fn(&Trial) -> bool) -> usize {
        let fails_alone = |program| fails(&Trial::new(self.target, self.passes, std::slice::from_ref(program)));
        self.programs.iter().take_while(|_| self.programs.len() > 1).position(fails_alone).unwrap_or(0)
    }

    /// Gives its messages if it fails.
    fn step(&self, mut command: Command, words: &str) -> Result<(), String> {
        let output = with_time_limit(command.current_dir(&self.folder).args(words.split(' ')), 600).finish();
        let message = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(()) } else { Err(format!("{}: {message}", output.status)) }
    }

    fn run_ours(&self, Configuration { route, flags }: &Configuration) -> Result<Vec<String>, String> {
        let compile = |words: &str| self.step(objwright(), &format!("compile --verify -j1 {flags} {words}"));
        let assemble = |name: &str| {
            let assembly = fs::read_to_string(self.folder.path().join(name)).unwrap();
            fs::write(self.folder.path().join("assembly.ll"), as_module(self.target, &assembly)).unwrap();
            compile("assembly.ll -o ours.o")
        };
        match route {
            Route::Object => compile("ours.ll")?,
            Route::Bitcode => self.step(Command::new("llvm-as-19"), "ours.ll").and_then(|()| compile("ours.bc"))?,
            Route::PrintedIr => {
                compile("--emit=ir ours.ll -o printed.ll").and_then(|()| compile("printed.ll -o ours.o"))?
            }
            Route::PrintedAssembly => {
                compile("--emit=asm ours.ll")?;
                self.step(self.target.tool("as"), "ours.s -o ours.o")?;
            }
            Route::OwnAssembler => compile("--emit=asm ours.ll").and_then(|()| assemble("ours.s"))?,
            Route::LlcAssembly => assemble("theirs.s")?,
            Route::Jit => {
                let mut run = objwright();
                run.current_dir(&self.folder).args(["run", "ours.ll"]).args(flags.split(' '));
                run.arg("--load").arg(driver(self.target, "hunt.so", "-shared"));
                return Ok(printed_lines(&run, OUR_SECONDS));
            }
        }
        // What has been through assembly no longer says which convention each function has.
        if matches!(route, Route::Object | Route::Bitcode | Route::PrintedIr) {
            self.step(objwright(), "check ours.o")?;
        }
        self.link_and_run(self.target, "ours.o", OUR_SECONDS)
    }

    fn link_and_run(&self, target: Target, input: &str, seconds: u32) -> Result<Vec<String>, String> {
        let mut link = target.tool("g++");
        link.arg(driver(target, "hunt.o", "-c")).args((target == Target::Windows).then_some("-static"));
        self.step(link, &format!("{input} -o program"))?;
        Ok(printed_lines(&target.program(&self.folder.path().join("program")), seconds))
    }

    /// llc's build is for Linux, with C's convention and ordinary calls throughout, since it has faults of its own in
    /// the others.
    fn run_reference(&self) -> Result<Vec<String>, usize> {
        let target = if self.target == Target::Windows { Target::X86_64 } else { self.target };
        let lines = self.module.split_inclusive('\n').filter(|line| !line.starts_with("target "));
        let text = lines.collect::<String>().replace(WINDOWS_PERSONALITY, PERSONALITY);
        let text = text.replace("musttail call", "call").replace("tail call", "call");
        let plain = |text: String, keyword: &str| text.replace(&format!(" {keyword} "), " ");
        let text = CONVENTIONS.iter().map(|convention| convention.keyword).fold(text, plain);
        fs::write(self.folder.path().join("theirs.ll"), text).unwrap();
        let mut llc = Command::new("env");
        llc.args(["LLVM_DISABLE_SYMBOLIZATION=1", "llc-19", "-mtriple", &target.triple()]);
        let words = "-O0 -fast-isel=false -global-isel=false -relocation-model=pic -asm-verbose=false theirs.ll";
        if let Err(message) = self.step(llc, words) {
            return Err(program_named(&message).unwrap_or_else(|| self.first_alone(|it| it.reference().is_err())));
        }
        let checksums = self.link_and_run(target, "theirs.s", REFERENCE_SECONDS).unwrap();
        if checksums.len() == self.programs.len() { Ok(checksums) } else { Err(checksums.len()) }
    }
}

/// Up to where the program ends, in whatever way.
fn printed_lines(program: &Command, seconds: u32) -> Vec<String> {
    let output = with_time_limit(program, seconds).finish();
    String::from_utf8_lossy(&output.stdout).lines().map(Into::into).collect()
}
