//! One module of a file test on one target: compile it in each configuration, read it, link it, run it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use objwright_tests::listing::{Pattern, disassemble};
use objwright_tests::{Run, Target, cached_compile, objwright, with_time_limit};

use crate::directives::{Directives, Expectation, Located};
use crate::driver;

/// Listings are checked in the first alone, since registers and folding differ between the others.
const CONFIGURATIONS: [&[&str]; 5] =
    [&["-O1"], &["-O0"], &["-O1", "--registers=4"], &["-O1", "--regalloc=linear-scan", "--registers=4"], OPTIMIZED];
/// Not for a module that expects a message, since the optimiser may remove its cause.
const OPTIMIZED: &[&str] = &["-O2"];

const SECONDS_ALLOWED: u32 = 60;

pub struct Case<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub directives: &'a Directives,
    pub target: Target,
    pub work: &'a Path,
}

impl Case<'_> {
    pub fn run(&self) -> Result<(), String> {
        let source = self.work.join(self.path.file_name().unwrap());
        fs::write(&source, self.text).unwrap();
        let partners = self.partners()?;
        let has_main = self.directives.functions.iter().any(|function| function.name == "main");
        let runs = has_main || !partners.is_empty();
        let has_patterns = self.directives.functions.iter().any(|function| !function.instructions.is_empty());
        let has_diagnostic = self.directives.error.is_some() || self.directives.warning.is_some();
        if !runs && !self.directives.stdout.is_empty() {
            return Err("`stdout:` needs a `main` or a `run:`".into());
        }
        if !runs && !has_patterns && !has_diagnostic && self.directives.readelf.is_empty() {
            return Err("the module expects nothing: give it a directive or a `main`".into());
        }

        let mut seen: Vec<Vec<u8>> = Vec::new();
        for (index, configuration) in
            CONFIGURATIONS.into_iter().filter(|&it| it != OPTIMIZED || !has_diagnostic).enumerate()
        {
            let object = self.work.join(format!("{index}.o"));
            let mut attempt = || -> Result<(), String> {
                let Some(bytes) = self.compile(configuration, &source, &object)? else { return Ok(()) };
                // Small functions often come out the same, and linking is most of a test's cost.
                if runs && !seen.contains(&bytes) {
                    self.link_and_run(&object, &partners)?;
                }
                seen.push(bytes);
                if index == 0 { self.check_instructions(&object).and(self.check_readelf(&object)) } else { Ok(()) }
            };
            attempt().map_err(|why| format!("with {} ({index}.o): {why}", configuration.join(" ")))?;
        }
        match runs && !has_diagnostic {
            true => self
                .print_and_run(&source, &partners, &seen)
                .map_err(|why| format!("from --emit ir (printed.ll): {why}")),
            false => Ok(()),
        }
    }

    /// The module must do the same once it has been printed and read back.
    fn print_and_run(&self, source: &Path, partners: &[PathBuf], seen: &[Vec<u8>]) -> Result<(), String> {
        let (printed, object) = (self.work.join("printed.ll"), self.work.join("printed.o"));
        self.compile(&["-O0", "--emit=ir"], source, &printed)?;
        match self.compile(&["-O0"], &printed, &object)? {
            Some(bytes) if !seen.contains(&bytes) => self.link_and_run(&object, partners),
            _ => Ok(()),
        }
    }

    /// gcc's objects for the generated driver and the companion file.
    fn partners(&self) -> Result<Vec<PathBuf>, String> {
        let compile = |level: &str, name: &str, text: &str| {
            let mut gcc = self.target.tool("gcc");
            gcc.args(["-c", "-fPIE", "-fexceptions", "-Wno-psabi", level]);
            cached_compile("partner.o", gcc, name, text)
        };
        let mut objects: Vec<PathBuf> = Vec::new();
        if !self.directives.runs.is_empty() {
            let text = driver::generate(self.directives, self.target)?;
            fs::write(self.work.join("driver.c"), &text).unwrap();
            objects.push(compile("-O0", "driver.c", &text));
        }
        for extension in ["c", "cpp"] {
            if let Ok(text) = fs::read_to_string(self.path.with_extension(extension)) {
                objects.push(compile("-O1", &format!("companion.{extension}"), &text));
            }
        }
        Ok(objects)
    }

    /// The object's bytes, or nothing if the module was refused as expected.
    fn compile(&self, configuration: &[&str], source: &Path, object: &Path) -> Result<Option<Vec<u8>>, String> {
        fs::remove_file(object).ok();
        let mut command = objwright();
        command.args(["compile", "--verify", "--target", &self.target.triple()]);
        command.args(configuration).args(&self.directives.flags).arg(source).arg("-o").arg(object);
        let refused = self.directives.error.is_some();
        let messages = String::from_utf8_lossy(&finish(&command, i32::from(refused))?.stderr).into_owned();
        match self.directives.error.as_ref().or(self.directives.warning.as_ref()) {
            Some(expected) => check_diagnostic(expected, &messages)?,
            None if !messages.is_empty() => return Err(format!("unexpected message:\n{messages}")),
            None => {}
        }
        match (fs::read(object).ok(), refused) {
            (Some(_), true) => Err("the refusal left an output file".into()),
            (None, false) => Err("no output file".into()),
            (bytes, _) => Ok(bytes),
        }
    }

    fn check_instructions(&self, object: &Path) -> Result<(), String> {
        let mut listing = None;
        for function in &self.directives.functions {
            let mut position = 0;
            for (_, expectation) in function.instructions.iter().filter(|(target, _)| *target == self.target) {
                let functions = listing.get_or_insert_with(|| disassemble(self.target, object));
                let lines = functions.get(&function.name).ok_or(format!("no code for `{}`", function.name))?;
                let pattern = Pattern::instruction(&expectation.pattern.text);
                let start = if expectation.present { position } else { 0 };
                match lines[start..].iter().position(|line| pattern.matches(line)) {
                    Some(offset) if expectation.present => position += offset + 1,
                    None if !expectation.present => {}
                    _ => return Err(unmet(expectation, &format!("{}:\n  {}", function.name, lines.join("\n  ")))),
                }
            }
        }
        Ok(())
    }

    fn check_readelf(&self, object: &Path) -> Result<(), String> {
        if self.directives.readelf.is_empty() {
            return Ok(());
        }
        let text = self.target.tool("readelf").arg("-WSsrgn").arg(object).succeeds_quietly();
        for expectation in &self.directives.readelf {
            let pattern = Pattern::within(&expectation.pattern.text);
            if text.lines().any(|line| pattern.matches(line)) != expectation.present {
                return Err(unmet(expectation, &text));
            }
        }
        Ok(())
    }

    fn link_and_run(&self, object: &Path, partners: &[PathBuf]) -> Result<(), String> {
        let program = object.with_extension("program");
        let mut linker = self.target.tool(if self.path.with_extension("cpp").exists() { "g++" } else { "gcc" });
        linker.args(["-fno-use-linker-plugin", "-Wl,--fatal-warnings,-z,text"]).arg(object).args(partners);
        finish(linker.args(&self.directives.link_flags).args(["-lm", "-o"]).arg(&program), 0)?;
        let printed = finish(&self.target.program(&program), 0)?.stdout;
        let (printed, expected) = (String::from_utf8_lossy(&printed), &self.directives.stdout);
        if printed == *expected { Ok(()) } else { Err(format!("printed\n{printed}\ninstead of\n{expected}")) }
    }
}

fn finish(command: &Command, status: i32) -> Result<Output, String> {
    let output = with_time_limit(command, SECONDS_ALLOWED).finish();
    if output.status.code() == Some(status) {
        return Ok(output);
    }
    let ending = if output.status.code() == Some(124) { "a time-out".into() } else { output.status.to_string() };
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    Err(format!("expected exit status {status}, got {ending}\n{command:?}\n{stdout}{stderr}"))
}

/// The quoted source line repeats the directive, so only the message's own first line counts.
fn check_diagnostic(expected: &Located, messages: &str) -> Result<(), String> {
    let headline = messages.lines().next().unwrap_or("");
    let message = headline.split_once(&format!(".ll:{}:", expected.line)).map(|(_, message)| message);
    match message.is_some_and(|message| message.contains(&expected.text)) {
        true => Ok(()),
        false => Err(format!("expected `{}` about line {}, got:\n{messages}", expected.text, expected.line)),
    }
}

fn unmet(Expectation { pattern, present }: &Expectation, listing: &str) -> String {
    let verdict = if *present { "is missing from" } else { "must not be in" };
    format!("line {}: `{}` {verdict}\n{listing}", pattern.line, pattern.text)
}
