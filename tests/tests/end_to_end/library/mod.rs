//! The builder, through the public crate.

mod classification;
mod collection;
mod debugging;
mod example;
mod features;
mod misuse;
mod programs;
mod references;

use std::fs;
use std::process::Command;

use objwright::build::Module;
use objwright::{OptLevel, Options};
use objwright_tests::{Run, Target, with_time_limit};

const LEVELS: [OptLevel; 3] = [OptLevel::O2, OptLevel::O1, OptLevel::O0];

fn new_module(target: Target) -> Module {
    Module::new(objwright::Target::from_triple(&target.triple()).unwrap())
}

fn options(level: OptLevel) -> Options {
    let mut options = Options::default();
    (options.level, options.verify) = (level, true);
    options
}

/// The module compiled at each level, and then from its text.
fn our_objects(module: &Module) -> Vec<Vec<u8>> {
    let built = LEVELS.map(|level| objwright::compile_module(module, &options(level)));
    let printed = objwright::compile(module.to_string().as_bytes(), &options(OptLevel::O2));
    built.into_iter().chain([printed]).map(|compiled| compiled.unwrap().object).collect()
}

fn llc_object(module: &Module) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("built.ll"), module.to_string()).unwrap();
    let arguments = ["-O1", "-filetype=obj", "-relocation-model=pic", "built.ll"];
    Command::new("llc-19").current_dir(&folder).args(arguments).succeeds_quietly();
    fs::read(folder.path().join("built.o")).unwrap()
}

/// Links an object with others, and returns what the program prints.
fn run(target: Target, object: &[u8], others: &[&std::path::Path]) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("built.o"), object).unwrap();
    target
        .tool("g++")
        .current_dir(&folder)
        .arg("built.o")
        .args(others)
        // Wine does not look for gcc's DLLs where MinGW keeps them.
        .args((target == Target::Windows).then_some("-static"))
        .args(["-lm", "-o", "program"])
        .succeeds_quietly();
    with_time_limit(&target.program(&folder.path().join("program")), 60).succeeds_quietly()
}
