//! The vector builtins of each target give what they give in clang's own code.

use std::path::Path;
use std::process::Command;

use objwright_tests::programs::CLANG;
use objwright_tests::{Run, Target, cached_compile, objwright};

fn check(target: Target, source: &str, flags: &[&str]) {
    let source = format!("{}{source}", include_str!("check.h"));
    let build = |output: &str, options: &[&str]| {
        let mut clang = Command::new(CLANG);
        clang
            .args([&format!("--target={}", target.triple()), "-fPIC", "-fno-strict-aliasing"])
            .args(flags)
            .args(options);
        cached_compile(output, clang, "builtins.c", &source)
    };
    let folder = tempfile::tempdir().unwrap();
    let run = |object: &Path| {
        target.tool("gcc").current_dir(&folder).arg(object).args(["-lm", "-o", "builtins"]).succeeds();
        // Emulated on either target, so that the host's processor need not have the instructions.
        let mut program = target.emulated(&folder.path().join("builtins"));
        let mut lines: Vec<String> = program.env("QEMU_CPU", "max").succeeds().lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let expected = run(&build("builtins.o", &["-c", "-O1"]));
    assert!(expected.len() > 100);
    for level in ["-O0", "-O2"] {
        let (ir, object) = (build("builtins.ll", &["-S", "-emit-llvm", level]), folder.path().join("ours.o"));
        objwright().args(["compile", "--verify", level]).arg(ir).arg("-o").arg(&object).succeeds_quietly();
        let found = run(&object);
        let wrong: Vec<&String> = expected.iter().filter(|line| !found.contains(line)).collect();
        assert!(wrong.is_empty(), "at {level}: {wrong:#?}");
    }
}

#[test]
fn sse2() {
    check(Target::X86_64, include_str!("x86_64.c"), &[]);
}

#[test]
fn sse4() {
    check(Target::X86_64, include_str!("x86_64.c"), &["-msse4.2", "-maes", "-mpclmul"]);
}

#[test]
fn avx2() {
    check(Target::X86_64, include_str!("avx.c"), &["-march=x86-64-v3", "-mxsave"]);
}

#[test]
fn neon() {
    check(Target::AArch64, include_str!("aarch64.c"), &["-march=armv8.6-a+crypto+sha3+sm4+fp16+fp16fml"]);
}
