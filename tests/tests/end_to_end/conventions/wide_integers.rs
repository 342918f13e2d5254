//! Where older versions of LLVM and the platform differ: on x86-64, the argument after an `i128` that passes over r9.

use std::fs;
use std::process::Command;

use objwright_tests::{Run, Target, cached_compile, objwright};

use super::link_and_run;

const TARGET: Target = Target::X86_64;

/// The caller and the callee.
const IR: [&str; 2] = [
    "declare i64 @last(i64, i64, i64, i64, i64, i128, i64)
    define i64 @run() {
      %result = call i64 @last(i64 1, i64 2, i64 3, i64 4, i64 5, i128 6, i64 7654321)
      ret i64 %result
    }",
    "define i64 @last(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i128 %wide, i64 %after) {
      ret i64 %after
    }",
];
const C: [&str; 2] = [
    "long last(long, long, long, long, long, __int128, long);
    long run(void) { return last(1, 2, 3, 4, 5, 6, 7654321); }",
    "long last(long a, long b, long c, long d, long e, __int128 wide, long after) { return after; }",
];
const DRIVER: &str = "#include <stdio.h>\nlong run(void);\nint main(void) { printf(\"%ld\", run()); }";

fn gcc() -> Command {
    let mut gcc = TARGET.tool("gcc");
    gcc.args(["-c", "-O1"]);
    gcc
}

#[test]
fn each_abi_links_with_its_compiler_and_the_older_ones_warn() {
    let folder = tempfile::tempdir().unwrap();
    let (source, ours) = (folder.path().join("ours.ll"), folder.path().join("ours.o"));
    let driver = cached_compile("driver.o", gcc(), "driver.c", DRIVER);
    for (arguments, producer, followed) in [
        ("compile", 19, None),
        ("llc", 22, None),
        ("llc", 19, Some(19)),
        ("llc", 14, Some(14)),
        ("compile -O0 --abi llvm-19", 22, Some(19)),
    ] {
        for side in 0..2 {
            let ident = format!("\n!llvm.ident = !{{!0}}\n!0 = !{{!\"clang version {producer}.1.0\"}}");
            fs::write(&source, IR[side].to_owned() + &ident).unwrap();
            let mut command = objwright();
            command.args(arguments.split(' ')).args(["--target", &TARGET.triple()]).arg(&source);
            let output = command.finish();
            let warns = String::from_utf8_lossy(&output.stderr).contains("warning: an `i128` or the argument after it");
            assert!(output.status.success() && warns == followed.is_some(), "{arguments}: {output:?}");

            let theirs = if let Some(version) = followed {
                let mut llc = Command::new(format!("llc-{version}"));
                llc.args(["-filetype=obj", "-relocation-model=pic", "-mtriple", &TARGET.triple()]);
                cached_compile("theirs.o", llc, "theirs.ll", IR[1 - side])
            } else {
                cached_compile("theirs.o", gcc(), "theirs.c", C[1 - side])
            };
            let printed = link_and_run(TARGET, folder.path(), &[ours.clone(), theirs, driver.clone()]);
            assert_eq!(printed, "7654321", "{arguments}, side {side}");
        }
    }
}
