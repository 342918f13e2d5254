//! Stops generated code at every instruction that it runs, and has libgcc or `RtlVirtualUnwind` unwind from there.

use std::path::Path;

use objwright_tests::{Run, Target, cached_compile, objwright, with_time_limit};

fn step_through(target: Target) {
    let mut gcc = target.tool("g++");
    gcc.args(["-c", "-O1", "-fPIE"]);
    let is_windows = target == Target::Windows;
    let stepper = if is_windows { include_str!("stepper_windows.cpp") } else { include_str!("stepper.cpp") };
    let stepper = cached_compile("stepper.o", gcc, "stepper.cpp", stepper);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/end_to_end/stepping/subjects.cpp");
    let folder = tempfile::tempdir().unwrap();
    let (object, program) = (folder.path().join("subjects.o"), folder.path().join("stepper"));
    let run = |mut compiler: std::process::Command, arguments: &[&str]| {
        // Wine, unlike Windows, does not know an epilogue that ends in a jump. `check` audits those.
        compiler
            .args(["-c", if is_windows { "-fno-optimize-sibling-calls" } else { "-fPIE" }, "-o"])
            .arg(&object)
            .arg(&source)
            .succeeds();
        target
            .tool("g++")
            .args([&stepper, &object])
            .args(is_windows.then_some(["-static", "-lssp"]).into_iter().flatten())
            .arg("-o")
            .arg(&program)
            .succeeds();
        with_time_limit(target.program(&program).args(arguments), 60).succeeds()
    };

    // gcc's build gives the results. Its own rows are not exact in a realigned frame.
    let mut reference = target.tool("g++");
    reference.arg("-O2");
    let expected = run(reference, &[]);
    let total = |output: &str| output.lines().next().unwrap().to_owned();
    for flags in [
        &["-O2", "-fomit-frame-pointer"][..],
        &["-O2", "-fno-omit-frame-pointer", "-fstack-clash-protection", "-fstack-protector-strong"],
        &["-O2", "-fomit-frame-pointer", "-fstack-clash-protection"],
        &["-O0"],
    ] {
        let mut ours = objwright();
        ours.arg("c++")
            .arg(format!("--target={}", target.triple()))
            .args(flags)
            .arg("-Wno-unused-command-line-argument");
        let output = run(ours, &["unwind"]);
        assert_eq!(total(&output), total(&expected), "{flags:?}");
        let (stops, faults) = output.lines().nth(1).unwrap().split_once(" stops, ").unwrap();
        assert!(stops.parse::<u32>().unwrap() > 400 && faults == "0 faults", "{flags:?}: {output}");
    }
}

#[test]
fn x86_64() {
    step_through(Target::X86_64);
}

#[test]
fn aarch64() {
    step_through(Target::AArch64);
}

#[test]
fn windows() {
    step_through(Target::Windows);
}
