//! The relinker, judged by linking its results with three linkers and running them.

mod archives;
mod damage;
mod groups;
mod libraries;
mod patches;
mod refusals;
mod sections;
mod symbols;
mod tables;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use objwright_tests::programs::CLANG;
use objwright_tests::{Run, Target, cached_compile, objwright, with_time_limit};

const PRINTF: &str = "int printf(const char *, ...);\n";

#[derive(Clone, Copy)]
enum Compiler {
    Gcc,
    Clang,
}

/// A scratch folder in which to build for one target. Arguments are given as one string, split at spaces.
struct Job {
    target: Target,
    folder: tempfile::TempDir,
}

impl Job {
    fn new(target: Target) -> Job {
        Job { target, folder: tempfile::tempdir().unwrap() }
    }

    fn on_each_target() -> impl Iterator<Item = Job> {
        Target::ALL.into_iter().map(Job::new)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn here(&self, mut command: Command, arguments: &str) -> Command {
        command.current_dir(self.folder.path()).args(arguments.split_whitespace());
        command
    }

    /// Runs one of the target's GNU tools, which must not complain.
    #[track_caller]
    fn tool(&self, name: &str, arguments: &str) -> String {
        self.here(self.target.tool(name), arguments).succeeds_quietly()
    }

    /// Compiles `text` as the file `name` to an object of the same stem.
    fn compile_with(&self, compiler: Compiler, flags: &str, name: &str, text: &str) {
        let mut command = self.target.tool("gcc");
        if let Compiler::Clang = compiler {
            command = Command::new(CLANG);
            command.arg(format!("--target={}", self.target.triple()));
        }
        command.args(["-c", "-O2", "-fPIC", "-w"]).args(flags.split_whitespace());
        let object = cached_compile("relink.o", command, name.rsplit('/').next().unwrap(), text);
        self.write(&format!("{}.o", name.rsplit_once('.').unwrap().0), fs::read(object).unwrap());
    }

    fn compile(&self, name: &str, text: &str) {
        self.compile_with(Compiler::Gcc, "", name, text);
    }

    /// Makes `main.o`, whose `main` is `body`.
    fn main(&self, declarations: &str, body: &str) {
        self.compile("main.c", &format!("{PRINTF}{declarations}\nint main(void) {{ {body} }}\n"));
    }

    fn command(&self, arguments: &str) -> Command {
        self.here(objwright(), &format!("relink {arguments}"))
    }

    /// How many findings of each kind `objwright check` has for these files.
    fn findings(&self, files: &[&str]) -> HashMap<String, usize> {
        let output = self.here(objwright(), "check --json --separately").args(files).finish();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).expect("check prints a report");
        let mut counts: HashMap<String, usize> = HashMap::new();
        for finding in report["findings"].as_array().unwrap() {
            *counts.entry(finding["kind"].to_string()).or_default() += 1;
        }
        counts
    }

    /// Relinks without a warning, to a file that readelf finds sound and `objwright check` no worse than the inputs.
    #[track_caller]
    fn relink(&self, output: &str, arguments: &str) {
        let is_input = |word: &&str| [".o", ".a", ".rlib"].iter().any(|suffix| word.ends_with(suffix));
        let inputs: Vec<&str> = arguments.split_whitespace().filter(is_input).collect();
        self.command(&format!("-o {output} {arguments}")).succeeds_quietly();
        // Most results have no finding, which saves checking their inputs.
        let before = LazyCell::new(|| self.findings(&inputs));
        for (kind, count) in self.findings(&[output]) {
            let is_inherited = before.get(&kind).is_some_and(|&inherited| count <= inherited);
            assert!(is_inherited, "{arguments}: {}", self.here(objwright(), "check --strict").arg(output).succeeds());
        }
        self.tool("readelf", &format!("-WSgsrn --debug-dump=frames {output}"));
    }

    /// Asserts a refusal that mentions each of `words` and leaves the earlier output as it was.
    #[track_caller]
    fn refuses(&self, arguments: &str, words: &[&str]) {
        self.write("refused.o", "earlier");
        let message = self.command(&format!("-o refused.o {arguments}")).fails_with(1);
        assert!(words.iter().all(|word| message.contains(word)), "{arguments}: expected {words:?} in: {message}");
        assert_eq!(self.read("refused.o"), b"earlier");
    }

    /// Links `inputs` in silence with each linker, and returns the programs.
    #[track_caller]
    fn link(&self, driver: &str, inputs: &str) -> [String; 3] {
        [format!("{}-ld", self.target.triple()), "ld.lld-19".into(), "mold".into()].map(|linker| {
            let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
            let found = folders.iter().map(|folder| folder.join(&linker)).find(|path| path.exists());
            // A cross gcc finds another linker only as `ld` in a `-B` folder.
            if fs::create_dir(self.path(&linker)).is_ok() {
                let found = found.unwrap_or_else(|| panic!("{linker} is not installed"));
                std::os::unix::fs::symlink(found, self.path(&linker).join("ld")).unwrap();
            }
            self.tool(driver, &format!("-B{linker}/ {inputs} -lm -o {linker}/program"));
            format!("{linker}/program")
        })
    }

    #[track_caller]
    fn prints_with(&self, driver: &str, inputs: &str, expected: &str) {
        for program in self.link(driver, inputs) {
            let printed = with_time_limit(&self.target.program(&self.path(&program)), 60).succeeds_quietly();
            assert_eq!(printed, expected, "{program} on {:?}", self.target);
        }
    }

    #[track_caller]
    fn prints(&self, inputs: &str, expected: &str) {
        self.prints_with("gcc", inputs, expected);
    }

    /// The sorted names that `nm` lists under `flags`.
    fn symbols(&self, flags: &str, file: &str) -> Vec<String> {
        let listing = self.tool("nm", &format!("--quiet -j {flags} {file}"));
        let mut names: Vec<String> = listing.split_whitespace().map(String::from).collect();
        names.sort();
        names.dedup();
        names
    }

    fn exports(&self, file: &str) -> Vec<String> {
        self.symbols("-g --defined-only", file)
    }

    /// A symbol's size, type, binding, visibility and section, as readelf prints them.
    #[track_caller]
    fn describe(&self, file: &str, symbol: &str) -> String {
        let table = self.tool("readelf", &format!("-Ws {file}"));
        let line = table.lines().find(|line| line.ends_with(&format!(" {symbol}")));
        let words: Vec<&str> = line.unwrap_or_else(|| panic!("no {symbol} in {table}")).split_whitespace().collect();
        words[2..words.len() - 1].join(" ")
    }
}
