//! Real programs built with `-g`.

use std::path::Path;
use std::process::Command;

use objwright_tests::programs::{IrLevel, Program};
use objwright_tests::{Run, Target, cached, identity, objwright};

use super::{verify, with_debug_info};

/// The contents and relocations of every section that the program runs with.
fn loaded_contents(target: Target, object: &Path) -> String {
    let stripped = object.with_file_name("stripped");
    target.tool("objcopy").arg("--strip-debug").arg(object).arg(&stripped).succeeds();
    target.tool("objdump").arg("-sr").arg(&stripped).succeeds()
}

fn is_valid_and_leaves_the_code_alone(program: Program, target: Target, level: IrLevel, flag: &str) {
    let (folder, front_end) = (tempfile::tempdir().unwrap(), with_debug_info(target, level));
    for (object, ir) in program.compile(front_end, &[flag], folder.path()).into_iter().zip(program.ir(front_end)) {
        verify(&object);
        let bare = cached("bare.ll", identity(&ir), |bare| {
            std::fs::write(bare, without_debug_information(&std::fs::read_to_string(&ir).unwrap())).unwrap()
        });
        let plain = folder.path().join("plain.o");
        objwright().args(["compile", flag]).arg(bare).arg("-o").arg(&plain).succeeds_quietly();
        assert!(loaded_contents(target, &object) == loaded_contents(target, &plain), "-g changes {}", ir.display());
    }
}

/// LLVM's own `-strip-debug` cannot read the IR of a newer rustc.
fn without_debug_information(ir: &str) -> String {
    let kept = ir.lines().filter(|line| !line.starts_with("!llvm.dbg.cu") && !line.trim_start().starts_with("#dbg_"));
    kept.map(|line| line.replace(" !dbg !", " !other !") + "\n").collect()
}

#[test]
fn optimized_c_has_valid_dwarf_and_the_same_code() {
    for target in Target::ALL {
        is_valid_and_leaves_the_code_alone(Program::Zlib, target, IrLevel::O2, "-O1");
    }
    is_valid_and_leaves_the_code_alone(Program::Zlib, Target::host(), IrLevel::Naive, "-O1");
    is_valid_and_leaves_the_code_alone(Program::Zlib, Target::host(), IrLevel::Raw, "-O2");
}

#[test]
fn cpp_and_rust_have_valid_dwarf_and_the_same_code() {
    is_valid_and_leaves_the_code_alone(Program::Stl, Target::AArch64, IrLevel::Raw, "-O2");
    is_valid_and_leaves_the_code_alone(Program::Std, Target::host(), IrLevel::Raw, "-O2");
    is_valid_and_leaves_the_code_alone(Program::Std, Target::host(), IrLevel::O0, "-O0");
}

/// The share of each variable's scope in which it has a location, weighted by bytes.
fn coverage(object: &Path) -> f64 {
    let report = Command::new("llvm-dwarfdump-19").arg("--statistics").arg(object).succeeds();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let bytes = |suffix: &str| report[format!("sum_all_variables(#bytes in parent scope{suffix})")].as_f64().unwrap();
    bytes(" covered by DW_AT_location") / bytes("")
}

#[test]
fn optimized_variables_are_covered_nearly_as_well_as_by_llc() {
    for target in Target::ALL {
        let files = Program::Lua.ir(with_debug_info(target, IrLevel::O2));
        let ir = files.iter().find(|file| file.ends_with("lua-lvm.ll")).unwrap();
        let theirs = cached("llc.o", identity(ir), |object| {
            Command::new("llc-19").args(["-O2", "-filetype=obj"]).arg(ir).arg("-o").arg(object).succeeds();
        });
        let ours = tempfile::NamedTempFile::new().unwrap();
        objwright().arg("compile").arg(ir).arg("-o").arg(ours.path()).succeeds_quietly();
        let (ours, theirs) = (coverage(ours.path()), coverage(&theirs));
        assert!(ours >= 0.8 * theirs, "{target:?}: {ours:.2} against {theirs:.2}");
    }
}
