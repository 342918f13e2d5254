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
        // qemu has no AVX-512.
        let path = folder.path().join("builtins");
        let mut program =
            if flags.contains(&"-march=x86-64-v4") { target.program(&path) } else { target.emulated(&path) };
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
#[ignore = "needs a processor with AVX-512"]
fn avx512() {
    check(Target::X86_64, include_str!("avx512.c"), &["-march=x86-64-v4"]);
}

/// Each side calls the other with more vectors than there are registers, and keeps some across the call.
fn pass_vectors(bytes: u32, processor: &str) {
    let (target, folder) = (Target::X86_64, tempfile::tempdir().unwrap());
    let flags = |own: &str, other: &str| {
        [format!("-march={processor}"), format!("-DBYTES={bytes}"), format!("-DOWN={own}"), format!("-DOTHER={other}")]
    };
    let source = include_str!("passing.c");
    let mut gcc = target.tool("gcc");
    gcc.args(["-c", "-O1", "-DMAIN"]).args(flags("theirs", "ours"));
    let theirs = cached_compile("theirs.o", gcc, "passing.c", source);
    for level in ["-O0", "-O2"] {
        let mut clang = Command::new(CLANG);
        clang
            .args([&format!("--target={}", target.triple()), "-fPIC", "-S", "-emit-llvm", level])
            .args(flags("ours", "theirs"));
        let ir = cached_compile("ours.ll", clang, "passing.c", source);
        objwright()
            .current_dir(&folder)
            .args(["compile", "--verify", level])
            .arg(ir)
            .args(["-o", "ours.o"])
            .succeeds_quietly();
        objwright().current_dir(&folder).args(["check", "ours.o"]).succeeds();
        target.tool("gcc").current_dir(&folder).arg("ours.o").arg(&theirs).args(["-o", "passing"]).succeeds();
        assert_eq!(target.program(&folder.path().join("passing")).succeeds(), "0 lanes differ\n");
    }
}

#[test]
fn vectors_cross_calls_in_ymm_registers() {
    pass_vectors(32, "x86-64-v3");
}

#[test]
#[ignore = "needs a processor with AVX-512"]
fn vectors_cross_calls_in_zmm_registers() {
    pass_vectors(64, "x86-64-v4");
}

#[test]
fn neon() {
    check(Target::AArch64, include_str!("aarch64.c"), &["-march=armv8.6-a+crypto+sha3+sm4+fp16+fp16fml"]);
}
