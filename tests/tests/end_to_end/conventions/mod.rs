//! Calling conventions other than C's. `CONVENTION_SEEDS=100..200` makes the seeded tests long ones.

mod builder;
mod go;
mod llvm;
mod memory_results;
mod pointer_maps;
mod runtime;
mod wide_integers;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use objwright_tests::{Run, Target, objwright, with_time_limit, workspace_root};

/// Both levels, and each allocator short of registers.
const CONFIGURATIONS: [&str; 5] =
    ["-O2", "-O1", "-O0", "-O1 --registers 4", "-O1 --registers 4 --regalloc linear-scan"];

fn seeds() -> Range<u64> {
    let parse = |text: String| Some(text.split_once("..")?.0.parse().ok()?..text.split_once("..")?.1.parse().ok()?);
    std::env::var("CONVENTION_SEEDS").map_or(1..2, |text| parse(text).expect("CONVENTION_SEEDS is like 100..200"))
}

/// Compiles `text` into `object`, with the allocation verified and the unwind rows audited.
#[track_caller]
fn compile(target: Target, flags: &str, text: &str, object: &Path) {
    let source = object.with_extension("ll");
    fs::write(&source, text).unwrap();
    let mut command = objwright();
    command.args(["compile", "--verify", "--target", &target.triple()]).args(flags.split(' '));
    command.arg(&source).arg("-o").arg(object).succeeds_quietly();
    let report = objwright().args(["check", "--json"]).arg(object).succeeds();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["findings"], serde_json::json!([]), "{target:?} {flags}");
}

/// Links the objects into `folder`, and returns what the program prints.
#[track_caller]
fn link_and_run(target: Target, folder: &Path, objects: &[PathBuf]) -> String {
    let program = folder.join("program");
    target.tool("gcc").args(objects).arg("-o").arg(&program).succeeds_quietly();
    with_time_limit(&target.program(&program), 120).succeeds_quietly()
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

/// The file tests run their code, and this audits it.
#[test]
fn file_tests_unwind_at_every_instruction() {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(workspace_root().join("tests/files/conventions")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let is_silent = |module: &&str| !module.contains("; error:") && !module.contains("; warning:");
        for module in text.split("; ---\n").filter(is_silent).filter(|_| path.extension().unwrap() == "ll") {
            for (target, other) in [(Target::X86_64, "aarch64"), (Target::AArch64, "x86-64")] {
                for flags in CONFIGURATIONS[..2].iter().filter(|_| !module.contains(&format!("; only: {other}"))) {
                    compile(target, flags, module, &folder.path().join(path.file_name().unwrap()).with_extension("o"));
                }
            }
        }
    }
}
