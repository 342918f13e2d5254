//! The example runtime in `corpus/runtime`.

use std::fs;
use std::path::{Path, PathBuf};

use objwright_tests::{Target, cached_compile, workspace_root};

use super::{CONFIGURATIONS, compile, link_and_run};

fn source(name: &str) -> String {
    fs::read_to_string(workspace_root().join("corpus/runtime").join(name)).unwrap()
}

/// Links the objects with the runtime, and returns what the program prints.
#[track_caller]
pub fn run_with_runtime(target: Target, folder: &Path, objects: &[PathBuf]) -> String {
    let runtime = ["runtime.c", "switch.S"].map(|name| {
        let mut gcc = target.tool("gcc");
        gcc.args(["-c", "-O2", "-Wall", "-Wextra", "-Werror"]);
        cached_compile("runtime.o", gcc, name, &source(name))
    });
    link_and_run(target, folder, &[objects, &runtime].concat())
}

fn tasks_run(target: Target) {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("tasks.o");
    let many: u64 = (0..10_000).map(|task| task % 100 * (task % 100 + 1)).sum();
    for flags in CONFIGURATIONS {
        compile(target, flags, &source("tasks.ll"), &object);
        let output = run_with_runtime(target, folder.path(), std::slice::from_ref(&object));
        let lines: Vec<&str> = output.lines().collect();
        assert_eq!(lines[0], format!("10000 tasks add up {many}."), "{flags}");
        // Frames of 32 to 256 bytes, on a stack that doubles from 2 KiB.
        let deep = |moves: u32| format!("A million levels add up 1000001000000, with {moves} moves.");
        assert!((14..=17).any(|moves| lines[1] == deep(moves)), "{flags}: {output}");
        assert_eq!(lines[2..], ["The loop was pre-empted.", "C sorted 1 2 30 70 400 600 800 5000, and kept 42."]);
    }
}

#[test]
fn x86_64() {
    tasks_run(Target::X86_64);
}

#[test]
fn aarch64() {
    tasks_run(Target::AArch64);
}
