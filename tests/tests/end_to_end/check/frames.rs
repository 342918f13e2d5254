//! The unwind audit, on functions that each make one point.

use objwright_tests::Target::{self, AArch64, X86_64};

use super::{assemble, assert_findings, check, function};

#[track_caller]
fn expect(target: Target, body: &str, expected: &[(&str, &str)]) {
    assert_findings(&check([assemble(target, &function("f", body))]), expected);
}

const PUSH: &str = "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16";
const POP: &str = "pop %rbx; .cfi_def_cfa_offset 8";
const SAVE: &str = "stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8";
const RESTORE: &str = "ldp x19, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x19; .cfi_restore x30";

#[test]
fn wrong_rows_are_explained() {
    expect(X86_64, &format!("{PUSH}; call g; {POP}; ret"), &[]);
    expect(
        X86_64,
        "push %rbx; call g; pop %rbx; ret",
        &[("wrong-unwind-row", "cfa=rsp+8, but the code has cfa=rsp+16")],
    );
    expect(AArch64, &format!("{SAVE}; bl g; {RESTORE}; ret"), &[]);
    let misplaced = format!("{SAVE}; .cfi_offset x19, -8; bl g; {RESTORE}; ret");
    expect(AArch64, &misplaced, &[("wrong-unwind-row", "x19=[cfa-8], but the caller's value is at [cfa-16]")]);
}

#[test]
fn rows_that_lag_are_warnings() {
    expect(X86_64, &format!("{PUSH}; call g; pop %rbx; ret"), &[("synchronous-unwind-table", "cfa=rsp+16")]);
    expect(
        X86_64,
        &format!("{PUSH}; call g; pop %rbx; inc %eax; .cfi_def_cfa_offset 8; ret"),
        &[("late-unwind-row", "cfa=rsp+16")],
    );
}

#[test]
fn only_functions_with_a_frame_need_rows() {
    let source = ".globl leaf, caller; leaf: ret; caller: push %rax; call g; pop %rax; ret";
    let report = check([assemble(X86_64, source)]);
    assert_findings(&report, &[("missing-unwind-rows", "makes a call")]);
    assert_eq!(report["findings"][0]["symbol"], "caller");
}

#[test]
fn calls_need_an_aligned_stack() {
    expect(X86_64, "call g; ret", &[("misaligned-call", "8 bytes past a multiple of 16")]);
    let body = "str x30, [sp, #-8]!; .cfi_def_cfa_offset 8; .cfi_offset x30, -8; bl g; brk #0";
    expect(AArch64, body, &[("misaligned-call", "8 bytes past")]);
}

#[test]
fn exits_restore_registers_and_the_stack() {
    let found = |target: Target, body: &str, kind: &str, cause: &str| {
        let report = check([assemble(target, &format!(".globl f; f: {body}"))]);
        let errors: Vec<_> = super::findings(&report).iter().filter(|finding| finding["severity"] == "error").collect();
        assert!(
            matches!(errors[..], [only] if only["kind"] == kind && super::text(only, "cause").contains(cause)),
            "{report:#}"
        );
    };
    found(X86_64, "test %edi, %edi; jz 1f; xor %r12d, %r12d; 1: ret", "register-not-restored", "r12");
    found(X86_64, "push %rbx; push %rbp; pop %rbx; pop %rbp; jmp g", "register-not-restored", "rbx, rbp");
    found(X86_64, "push %rbx; ret", "unbalanced-stack", "8 bytes below");
    found(X86_64, "test %edi, %edi; jz 1f; push %rax; 1: ret", "unbalanced-stack", "depends on the path");
    found(AArch64, "fmov d8, d0; ret", "register-not-restored", "v8");
    found(AArch64, "bl g; ret", "register-not-restored", "the return address");
    found(AArch64, "sub sp, sp, #32; b g", "unbalanced-stack", "32 bytes below");
}

#[test]
fn faults_are_found_behind_tables_and_landing_pads() {
    let lost = [("register-not-restored", ""), ("wrong-unwind-row", "is unchanged")];
    let table = ".pushsection .rodata; 9: .long 1f-9b, 2f-9b; .popsection";
    let x86 = format!("lea 9f(%rip), %rcx; movslq (%rcx,%rdi,4), %rax; add %rcx, %rax; jmp *%rax; {table}; 1: ret");
    let arm = format!(
        "adrp x1, 9f; add x1, x1, :lo12:9f; ldrsw x0, [x1, x0, lsl #2]; add x0, x1, x0; br x0; {table}; 1: ret"
    );
    let row = ".cfi_undefined 0";
    expect(X86_64, &format!("{x86}; 2: inc %rbx; {row}; ret"), &lost);
    expect(AArch64, &format!("{arm}; 2: mov x19, x0; {row}; ret"), &lost);
    expect(X86_64, &format!("jmp *(%rdi); .pushsection .data; .quad 1f; .popsection; 1: inc %rbx; {row}; ret"), &lost);

    let sites = ".pushsection .gcc_except_table,\"a\"; .Lsites: .byte 0xff, 0xff, 1, 4, 1, 5, 8, 0; .popsection";
    let throwing = format!(
        ".cfi_lsda 0x1b, .Lsites; {PUSH}; call g; .cfi_remember_state; {POP}; ret; .cfi_restore_state; ret; {sites}"
    );
    expect(X86_64, &throwing, &[("unbalanced-stack", "8 bytes below")]);
}

#[test]
fn a_call_that_never_returns_does_not_flow_into_the_next_block() {
    let source = ".globl f; f: test %edi, %edi; jz 1f; push %rax; call fail; 1: ret";
    assert_findings(&check([assemble(X86_64, source)]), &[("missing-unwind-rows", "")]);
}

#[test]
fn a_branch_to_an_empty_cold_part_is_never_taken() {
    let cold = ".pushsection .text.unlikely,\"ax\"; .type f.cold,@function; f.cold: 1: .size f.cold, 0; .popsection";
    expect(X86_64, &format!("{PUSH}; ja 1f; {POP}; ret; {cold}"), &[]);
}

#[test]
fn callers_answer_for_what_a_private_function_changes() {
    let helper = ".type helper,@function; helper: inc %rbx; ret; .size helper,.-helper\n";
    let with_caller = |body: &str| check([assemble(X86_64, &(function("f", body) + helper))]);
    assert_findings(&with_caller(&format!("{PUSH}; call helper; {POP}; ret")), &[]);
    assert_findings(&with_caller("call helper; ret"), &[("wrong-unwind-row", "rbx"), ("register-not-restored", "rbx")]);
}

#[test]
fn a_split_stack_prologue_resumes_after_its_return() {
    expect(X86_64, "call __morestack; ret; jmp *%rdi", &[]);
    expect(X86_64, "call __morestack; ret; call g; ret", &[("misaligned-call", "")]);
}

#[test]
fn a_label_may_start_a_page() {
    let jump = "lea 1f(%rip), %rax; test %edi, %edi; cmove %rsi, %rax; jmp *%rax";
    expect(X86_64, &format!("{PUSH}; {jump}; .p2align 12; 1: {POP}; ret"), &[]);
    let jump = "adr x8, 1f; cmp x0, #0; csel x8, x8, x1, eq; br x8";
    expect(AArch64, &format!("{SAVE}; {jump}; .p2align 12; 1: {RESTORE}; ret"), &[]);
}

#[test]
fn code_that_cannot_be_followed_is_said_to_be() {
    expect(X86_64, "mov (%rdi), %rbx; mov 8(%rdi), %rsp; ret", &[("not-followed", "sets the stack pointer")]);
    expect(X86_64, &format!("{PUSH}; jmp *%rdi; {POP}; ret"), &[("not-followed", "cannot identify")]);
    expect(AArch64, "mov x9, x30; bl OUTLINED_FUNCTION_0; ret x9", &[("not-followed", "outlined")]);
    expect(AArch64, ".inst 0xffffffff; ret", &[("not-followed", "does not know this instruction")]);
}
