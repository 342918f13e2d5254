//! What the two commands print, and how they end.

use std::fs;
use std::process::Stdio;

use objwright_tests::Target::{AArch64, X86_64};
use objwright_tests::{Run, objwright};
use serde_json::json;

use super::{assemble, assert_findings, check, function};

#[test]
fn a_finding_gives_place_cause_and_cure() {
    let object = assemble(X86_64, &function("\"a\\\"b\"", "nop; call g; ret"));
    let output = objwright().current_dir(object.parent().unwrap()).args(["check", "check.o"]).finish();
    let cause = "at this call the stack pointer is 8 bytes past a multiple of 16";
    let cure = "pad the frame so that the stack is aligned at every call";
    let summary = "1 object: 1 error, 0 warnings; followed 1 of 1 function (100.0%)";
    let expected = format!("check.o: a\\\"b: .text+0x1: error: {cause} [misaligned-call]\n  cure: {cure}\n{summary}\n");
    assert_eq!((output.status.code(), String::from_utf8(output.stdout).unwrap()), (Some(1), expected));

    let finding = json!({"kind": "misaligned-call", "severity": "error", "file": object, "symbol": "a\\\"b",
        "section": ".text", "offset": 1, "cause": cause, "cure": cure});
    let report = json!({"version": 1, "objects": 1, "functions": 1, "followed": 1, "errors": 1, "warnings": 0, "findings": [finding]});
    assert_eq!(check([object]), report);
}

#[test]
fn warnings_fail_only_when_strict() {
    let object = assemble(X86_64, "mov $g, %eax");
    objwright().args(["check", "-"]).stdin(fs::File::open(&object).unwrap()).succeeds_quietly();
    objwright().args(["check", "--strict"]).arg(&object).fails_with(1);
    objwright().args(["check", "--strict", "--allow", "not-position-independent"]).arg(&object).succeeds_quietly();
    objwright().args(["check", "--allow", "everything"]).arg(&object).fails_with(2);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let program = fs::read(objwright().get_program()).unwrap();
    let cases: [(&[u8], &str); 5] = [
        (b"", "empty"),
        (b"int x;", "not an ELF object"),
        (b"BC\xc0\xde", "bitcode"),
        (b"!<thin>\n", "thin archive"),
        (&program[..64], "linked program"),
    ];
    for (bytes, cause) in cases {
        fs::write(&file, bytes).unwrap();
        assert_findings(&check([file.path()]), &[("unreadable", cause)]);
        assert!(objwright().arg("disasm").arg(file.path()).fails_with(1).contains(cause));
    }
}

#[test]
fn listings_show_relocations_and_unwind_rules() {
    let x86 = "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16; call g; pop %rbx; .cfi_def_cfa_offset 8; .cfi_restore %rbx; ret";
    let x86_lines = [
        "; cfa=rsp+8 rip=[cfa-8]",
        "1 53 push rbx ; cfa=rsp+16 rbx=[cfa-16]",
        "2 e800000000 call 0x7 ; R_X86_64_PLT32 g-0x4",
        "7 5b pop rbx ; cfa=rsp+8 rbx=same",
        "8 c3 ret",
    ];
    let arm = "str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; 1: bl g; b 1b; .long 7";
    let arm_lines = [
        "; cfa=sp",
        "4 f81f0ffe str x30, [sp, #-0x10]! ; cfa=sp+16 x30=[cfa-16]",
        "8 94000000 bl 0x8 ; R_AARCH64_CALL26 g",
        "c 17ffffff b 0x8",
        "10 00000007 .word 0x00000007",
    ];
    for (target, body, expected) in [(X86_64, x86, x86_lines), (AArch64, arm, arm_lines)] {
        let object = assemble(target, &(function("other", "ret") + &function("f", body)));
        let listing = objwright().args(["disasm", "--function", "f"]).arg(&object).succeeds_quietly();
        let lines = listing.lines().skip_while(|&line| line != "f:").skip(1).filter(|line| !line.is_empty());
        assert_eq!(
            lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>(),
            expected
        );
        assert!(!listing.contains("other:") && objwright().arg("disasm").arg(&object).succeeds().contains("other:"));
        assert!(
            objwright()
                .args(["disasm", "--function", "g"])
                .arg(&object)
                .fails_with(1)
                .contains("no function is named g")
        );
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let object = assemble(X86_64, ".fill 100000, 1, 0x90");
    let mut child =
        objwright().arg("disasm").arg(object).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait_with_output().unwrap().stderr, b"");
}
