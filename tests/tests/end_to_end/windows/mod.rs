//! COFF objects, linked by GNU ld and lld and run under Wine.

mod checking;
mod objects;
mod programs;

use std::fs;
use std::process::Command;

use objwright_tests::{Run, Target, objwright, with_time_limit};

const GNU: &str = "--target=x86_64-w64-windows-gnu";
const ASSEMBLERS: [&str; 2] = ["gcc", "clang-19 --target=x86_64-w64-windows-gnu"];
const MSVC: &str = "--target=x86_64-pc-windows-msvc";

struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.0.path().join(name), text).unwrap());
        folder
    }

    /// `line` is a program and its arguments. `gcc`, `g++` and `ar` are MinGW's.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = match words.next().unwrap() {
            "objwright" => objwright(),
            tool @ ("gcc" | "g++" | "ar") => Target::Windows.tool(tool),
            other => Command::new(other),
        };
        command.current_dir(&self.0).args(words);
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.command(line).succeeds()
    }

    /// Compiles `NAME.EXTENSION` to `NAME.o`, which `check` must find flawless.
    #[track_caller]
    fn compile(&self, source: &str, flags: &str) {
        let (name, extension) = source.split_once('.').unwrap();
        let command = if extension == "ll" { "compile --verify" } else { "cc -c" };
        self.run(&format!("objwright {command} {flags} {source} -o {name}.o"));
        let report = self.run(&format!("objwright check --strict {name}.o"));
        assert_eq!(report.lines().count(), 1, "{report}");
    }

    /// Compiles `NAME.EXTENSION` to assembly, and has `assembler` make `NAME.o` of that.
    #[track_caller]
    fn compile_through(&self, assembler: &str, source: &str, flags: &str) {
        let (name, extension) = source.split_once('.').unwrap();
        let command = if extension == "ll" { "compile --emit asm" } else { "cc -S" };
        self.run(&format!("objwright {command} {flags} {source} -o {name}.s"));
        self.run(&format!("{assembler} -c {name}.s -o {name}.o"));
        self.run(&format!("objwright check --strict {name}.o"));
    }

    /// Links with GNU ld and with lld, and returns what both programs print.
    #[track_caller]
    fn link_and_run(&self, inputs: &str) -> String {
        let libgcc = self.run("gcc -print-libgcc-file-name");
        let libraries = libgcc.rsplit_once('/').unwrap().0;
        self.run(&format!("g++ -static {inputs} -o ld.exe"));
        self.run(&format!("clang++-19 {GNU} -fuse-ld=lld -static -L{libraries} {inputs} -o lld.exe"));
        let [ld, lld] = ["ld", "lld"].map(|name| self.program(name).succeeds().replace('\r', ""));
        assert_eq!(ld, lld);
        ld
    }

    fn program(&self, name: &str) -> Command {
        with_time_limit(&Target::Windows.program(&self.0.path().join(name)), 60)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}
