//! Every operation, on scalars and vectors of common, odd and wide types, gives what llc's code gives.

use std::fs;
use std::process::Command;

use objwright_tests::operations::Operations;
use objwright_tests::{Run, Target, cached_compile, objwright, with_time_limit};

const CASES: usize = 1600;

fn check(target: Target, default_seed: u64, features: &str) {
    let seed =
        std::env::var("OPERATIONS_SEED").map_or(default_seed, |seed| seed.parse().expect("the seed is a number"));
    let operations = Operations::generate(target, seed, CASES);
    let mut llc = Command::new("llc-19");
    llc.args(["-O0", "-fast-isel=false", "-global-isel=false", "-filetype=obj", "-relocation-model=pic"]);
    llc.arg(format!("-mtriple={}", target.triple()));
    if features.contains("+avx") {
        // Both sides must pass wide vectors alike.
        llc.arg(format!("-mattr={features}"));
    }
    let theirs = cached_compile("theirs.o", llc, "theirs.ll", &operations.module("theirs", "ours"));
    let mut gcc = target.tool("gcc");
    gcc.args(["-c", "-O1"]);
    let driver = cached_compile("driver.o", gcc, "driver.c", &operations.driver());

    let mut folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ours.ll"), operations.module("ours", "theirs")).unwrap();
    folder.disable_cleanup(true);
    for level in ["-O1", "-O0"] {
        let options = ["compile", "--verify", level, "--target", &target.triple(), &format!("--features={features}")];
        objwright().current_dir(&folder).args(options).args(["ours.ll", "-o", "ours.o"]).succeeds_quietly();
        let mut link = target.tool("gcc");
        link.current_dir(&folder)
            .arg("ours.o")
            .args([&theirs, &driver])
            .args(["-lm", "-latomic", "-o", "compare"])
            .succeeds();
        let differences = with_time_limit(&target.program(&folder.path().join("compare")), 120).succeeds();
        let explain = |line: &str| {
            format!("{}{line}\n\n", operations.definition(line.split(' ').next().unwrap().parse().unwrap()))
        };
        let shown: String = differences.lines().take(8).map(explain).collect();
        assert!(
            shown.is_empty(),
            "{} cases differ at {level} in {}:\n{shown}",
            differences.lines().count(),
            folder.path().display()
        );
    }
    folder.disable_cleanup(false);
}

#[test]
fn x86_64_baseline() {
    check(Target::X86_64, 1, "+sse2");
}

#[test]
fn x86_64_with_later_instructions() {
    check(Target::X86_64, 2, "+sse4.2,+popcnt,+lzcnt,+bmi,+bmi2,+cx16");
}

#[test]
fn x86_64_with_avx2() {
    check(Target::X86_64, 5, "+avx2,+fma,+f16c,+popcnt,+lzcnt,+bmi,+bmi2,+cx16");
}

#[test]
#[ignore = "AVX without AVX2 differs only in which pairs are fused"]
fn x86_64_with_avx() {
    check(Target::X86_64, 6, "+avx");
}

#[test]
#[ignore = "needs a processor with AVX-512"]
fn x86_64_with_avx512() {
    check(Target::X86_64, 7, "+avx512f,+avx512bw,+avx512dq,+avx512vl");
}

#[test]
fn aarch64_baseline() {
    check(Target::AArch64, 3, "+neon");
}

#[test]
fn aarch64_with_outlined_atomics() {
    check(Target::AArch64, 4, "+outline-atomics");
}
