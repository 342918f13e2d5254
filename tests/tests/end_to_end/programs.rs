//! Real programs, compiled from their front ends' IR, print what gcc's or rustc's builds print.

use std::fs;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target};

fn build_and_run(program: Program, front_end: FrontEnd, flags: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let objects = program.compile(front_end, &[flags, &["--verify"]].concat(), folder.path());
    let executable = folder.path().join(program.name());
    program.linker(front_end.target, &objects, &executable).succeeds_quietly();
    program.assert_runs(front_end.target, &executable);
}

/// A module of tests that each build one program for one target.
macro_rules! builds {
    ($module:ident, $program:ident, $target:expr $(, $name:ident: $level:ident $flags:expr)*) => {
        mod $module {
            use crate::programs::*;

            builds!(@test optimised, $program, $target, Raw, ["-O2"]);
            builds!(@test back_end_alone, $program, $target, O2, ["-O1"]);
            builds!(@test unoptimised, $program, $target, O0, ["-O0"]);
            builds!(@test four_registers, $program, $target, O2, ["-O1", "--registers=4"]);
            $(builds!(@test $name, $program, $target, $level, $flags);)*
        }
    };
    (@test $name:ident, $program:ident, $target:expr, $level:ident, $flags:expr) => {
        #[test]
        fn $name() {
            build_and_run(Program::$program, FrontEnd::new($target, IrLevel::$level), &$flags);
        }
    };
}

macro_rules! on_both_targets {
    ($module:ident, $program:ident $(, $name:ident: $level:ident $flags:expr)*) => {
        mod $module {
            builds!(x86_64, $program, Target::X86_64 $(, $name: $level $flags)*);
            builds!(aarch64, $program, Target::AArch64 $(, $name: $level $flags)*);
        }
    };
}

on_both_targets!(sqlite, Sqlite);
on_both_targets!(lua, Lua, naive_ir: Naive ["-O1"], optimised_twice: O2 ["-O2"], scanned: O2 ["-O0", "--registers=4"]);
on_both_targets!(zlib, Zlib, naive_ir: Naive ["-O2"]);
on_both_targets!(stl, Stl, scanned: O2 ["-O0", "--registers=4"]);
on_both_targets!(loops, Loops, optimised_twice: O2 ["-O2"], for_size: Raw ["-Os"]);
builds!(rust_std, Std, Target::host());

#[test]
fn lua_from_the_typed_pointers_of_clang_14() {
    for target in Target::ALL {
        build_and_run(Program::Lua, FrontEnd { clang: "clang-14", ..FrontEnd::new(target, IrLevel::O2) }, &["-O2"]);
    }
}

#[test]
fn objects_are_the_same_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    // Only a large file is given threads.
    for (program, target) in [(Program::Sqlite, Target::X86_64), (Program::Stl, Target::AArch64)] {
        for (ir_level, level) in [(IrLevel::Raw, "-O2"), (IrLevel::O0, "-O0")] {
            let [one, two, many] = ["-j1", "-j2", "-j7"].map(|threads| -> Vec<Vec<u8>> {
                let objects = program.compile(FrontEnd::new(target, ir_level), &[level, threads], folder.path());
                objects.iter().map(|object| fs::read(object).unwrap()).collect()
            });
            assert!(one == two && one == many, "{program:?} for {target:?} at {level} depends on the thread count");
        }
    }
}
