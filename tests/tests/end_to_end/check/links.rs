//! Inputs that cannot be linked together.

use std::fs;
use std::path::{Path, PathBuf};

use objwright_tests::Run;
use objwright_tests::Target::{self, AArch64, X86_64};

use super::producers::GCC;
use super::{assemble, assemble_for, assert_findings, check};

pub fn arm_object(vfp_arguments: u32) -> PathBuf {
    assemble_for(
        "armv7-linux-gnueabi",
        &format!(".cpu cortex-a9; .eabi_attribute 23, 3; .eabi_attribute 28, {vfp_arguments}"),
    )
}

pub fn archive(folder: &Path, objects: &[PathBuf]) -> PathBuf {
    let path = folder.join("library.a");
    for (index, object) in objects.iter().enumerate() {
        let member = folder.join(format!("member-with-a-long-name-{index}.o"));
        fs::copy(object, &member).unwrap();
        X86_64.tool("ar").arg("rc").arg(&path).arg(member).succeeds();
    }
    path
}

#[test]
fn targets_agree() {
    let mixed = |first: &str, second: &str, cause: &str| {
        let objects = [first, second].map(|triple| assemble_for(triple, ".section .note.GNU-stack"));
        assert_findings(
            &check([PathBuf::from("--allow=not-checked")].iter().chain(&objects)),
            &[("mixed-targets", cause)],
        );
    };
    mixed("x86_64-linux-gnu", "aarch64-linux-gnu", "it is for AArch64");
    mixed("x86_64-linux-gnu", "x86_64-linux-gnux32", "it is for x86-64 (32-bit");
    mixed("aarch64-linux-gnu", "aarch64_be-linux-gnu", "big-endian");
}

#[test]
fn float_abis_agree() {
    let pair =
        |first: u32, second: u32| check([PathBuf::from("--allow=not-checked"), arm_object(first), arm_object(second)]);
    assert_findings(&pair(1, 0), &[("mixed-float-abi", "it is soft-float")]);
    assert_findings(&pair(1, 1), &[]);
    assert_findings(&pair(1, 3), &[]);
}

#[test]
fn one_object_can_turn_branch_protection_off() {
    for (target, flag, name) in [(X86_64, "-fcf-protection", "IBT"), (AArch64, "-mbranch-protection=standard", "BTI")] {
        let protected = (GCC.compile)(target, &["-O2", "-fPIC", flag]);
        let report = check([PathBuf::from("--allow=late-unwind-row"), protected, assemble(target, "nop")]);
        assert_findings(&report, &[("branch-protection-off", name)]);
    }
}

#[test]
fn strong_symbols_are_defined_once() {
    let folder = tempfile::tempdir().unwrap();
    let strong = assemble(X86_64, ".data; .globl v; v: .long 1");
    let weak = assemble(X86_64, ".data; .weak v; v: .long 1");
    let grouped = assemble(X86_64, ".section .data.v,\"awG\",@progbits,v,comdat; .globl v; v: .long 1");
    assert_findings(&check([&strong, &weak, &strong]), &[("duplicate-symbol", "check.o too")]);
    assert_findings(&check([&grouped, &grouped]), &[]);
    assert_findings(&check([Path::new("--separately"), &strong, &strong]), &[]);
    let library = archive(folder.path(), &[strong.clone(), strong.clone()]);
    assert_findings(&check([strong, library]), &[("duplicate-in-archive", "library.a(member-with-a-long-name-0.o)")]);
}

#[test]
fn thread_local_symbols_agree() {
    for target in Target::ALL {
        let definition = assemble(target, ".section .tbss,\"awT\",@nobits; .globl v; .type v,@tls_object; v: .zero 4");
        let report = check([definition, assemble(target, ".data; .quad v")]);
        assert_findings(&report, &[("thread-local-mismatch", "not thread-local here")]);
    }
}
