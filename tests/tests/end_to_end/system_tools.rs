//! The system's linkers, binutils and debugger take our objects without complaint.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, cached_compile, debug, objwright};

/// Links zlib and the C++ program as a PIE, a shared library and a static program, and runs each.
fn links_in_every_form(linker_for: impl Fn(Target) -> String, signature: Option<&str>) {
    for (program, target) in [Program::Zlib, Program::Stl].into_iter().flat_map(|p| Target::ALL.map(|t| (p, t))) {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        // A cross gcc does not find other linkers by `-fuse-ld`, but any gcc takes the `ld` that `-B` leads it to.
        let linker = Command::new("which").arg(linker_for(target)).succeeds();
        std::os::unix::fs::symlink(linker.trim(), folder.join("ld")).unwrap();
        let link = |inputs: &[PathBuf], name: &str, form: &str| -> PathBuf {
            let output = folder.join(name);
            program.linker(target, inputs, &output).arg("-B").arg(folder).arg(form).succeeds_quietly();
            let comments = target.tool("readelf").args(["-p", ".comment"]).arg(&output).succeeds();
            assert!(signature.is_none_or(|name| comments.contains(name)), "another linker ran:\n{comments}");
            output
        };
        let objects = program.compile(FrontEnd::new(target, IrLevel::O2), &[], folder);
        let library = link(&objects, "library.so", "-shared");
        program.assert_runs(target, &link(&[library], "from-library", "-pie"));
        program.assert_runs(target, &link(&objects, "pie", "-pie"));
        program.assert_runs(target, &link(&objects, "static", "-static"));
    }
}

#[test]
fn gnu_ld_links_silently() {
    links_in_every_form(|target| format!("{}-ld.bfd", target.triple()), None);
}

#[test]
fn lld_links_silently() {
    links_in_every_form(|_| "ld.lld-19".into(), Some("LLD"));
}

#[test]
fn mold_links_silently() {
    links_in_every_form(|_| "mold".into(), Some("mold"));
}

#[test]
fn binutils_read_every_instruction_and_unwind_row() {
    for (program, target) in [Program::Lua, Program::Stl].into_iter().flat_map(|p| Target::ALL.map(|t| (p, t))) {
        let folder = tempfile::tempdir().unwrap();
        let objects = program.compile(FrontEnd::new(target, IrLevel::O2), &[], folder.path());
        let frames = target.tool("readelf").arg("-wf").args(&objects).succeeds_quietly();
        assert!(frames.contains(" FDE ") && !frames.contains("DW_CFA_???"), "bad unwind rows in {program:?}");
        let code = target.tool("objdump").arg("-dr").args(&objects).succeeds_quietly();
        assert!(code.contains("<main>:"));
        let unread =
            code.lines().find(|line| ["(bad)", "\t.inst", "\t.byte", "*unknown*"].iter().any(|m| line.contains(m)));
        assert_eq!(unread, None, "{program:?} for {target:?}");
    }
}

const OUR_FRAMES: &str = "
int gcc_inner(int), gcc_middle(int);
int our_inner(int n) { volatile char buffer[n + 100]; buffer[n] = 1; return gcc_inner(n) + buffer[n]; }
int our_outer(int n) { volatile int table[500]; table[n] = n; return gcc_middle(n) * n + table[1]; }";

const GCC_FRAMES: &str = "
int our_inner(int), our_outer(int);
__attribute__((noipa)) int gcc_inner(int n) { __builtin_trap(); }
int gcc_middle(int n) { return our_inner(n) + n; }
int main(int count, char **arguments) { return our_outer(count) + 1; }";

#[test]
fn gdb_walks_through_our_frames_and_gccs() {
    for target in Target::ALL {
        for (level, flag) in [(IrLevel::O2, "-O2"), (IrLevel::O0, "-O0")] {
            let folder = tempfile::tempdir().unwrap();
            let [object, program] = ["ours.o", "program"].map(|name| folder.path().join(name));
            let ir = cached_compile("ours.ll", FrontEnd::new(target, level).clang(), "ours.c", OUR_FRAMES);
            objwright().args(["compile", flag]).arg(ir).arg("-o").arg(&object).succeeds_quietly();
            fs::write(folder.path().join("theirs.c"), GCC_FRAMES).unwrap();
            target.tool("gcc").current_dir(&folder).args(["-O2", "theirs.c", "ours.o", "-o", "program"]).succeeds();

            let trace = debug(target, &program, &["continue", "backtrace"]).concat();
            let frames = trace.lines().filter(|line| line.starts_with('#'));
            let names: Vec<&str> = frames.filter_map(|line| line.split(" (").next()?.rsplit(' ').next()).collect();
            assert_eq!(names, ["gcc_inner", "our_inner", "gcc_middle", "our_outer", "main"], "{target:?}:\n{trace}");
        }
    }
}
