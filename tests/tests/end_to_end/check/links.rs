//! Inputs that cannot be linked together.

use std::fs;
use std::path::{Path, PathBuf};

use objwright_tests::Run;
use objwright_tests::Target::{self, AArch64, X86_64};

use super::producers::GCC;
use super::{assemble, assemble_for, assert_findings, check, function};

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

#[test]
fn duplicates_count_in_the_members_that_a_link_takes() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let data = |text: &str| assemble(X86_64, &format!(".data; {text}"));
    let [first, second] = [0, 1].map(|index| {
        let member = data(&format!(".globl v, entry{index}; v: entry{index}: .long 1"));
        archive(folders[index].path(), &[member])
    });
    let duplicate = [("duplicate-symbol", "the link takes both")];
    assert_findings(&check([&data(".quad entry0, entry1"), &first, &second]), &duplicate);
    assert_findings(&check([&data(".globl v; v: .quad entry1"), &first, &second]), &duplicate);
    assert_findings(&check([&data(".weak entry1; .quad v, entry0, entry1"), &first, &second]), &[]);
    assert_findings(&check([&data(".globl v; v: .quad v"), &first, &second]), &[]);
}

#[test]
fn a_numbered_cold_part_is_entered_with_its_frame() {
    let cold = |body: &str| {
        format!(
            ".section .text.unlikely,\"ax\"; .type f.cold.0,@function; f.cold.0: .cfi_startproc; {body}; .cfi_endproc; .size f.cold.0,.-f.cold.0"
        )
    };
    let (push, pop) = ("push %rbx; .cfi_def_cfa_offset 16; .cfi_offset 3,-16", "pop %rbx; .cfi_def_cfa_offset 8; ret");
    let part = cold(&format!(".cfi_def_cfa_offset 16; .cfi_offset 3,-16; call g; {pop}"));
    let text = function("f", &format!("{push}; js f.cold.0; {pop}")) + &part;
    assert_findings(&check([assemble(X86_64, &text)]), &[]);
    // LLVM's function of such a name is called, and answers for its own frame.
    let text = function("f", &format!("{push}; call f.cold.0; {pop}")) + &cold("call g; ret");
    assert_findings(&check([assemble(X86_64, &text)]), &[("misaligned-call", "")]);
}
