//! Convention notes, written by hand in version 1 of the format, and chains of nosplit frames.

use std::path::PathBuf;

use objwright_tests::Run;
use objwright_tests::Target::{self, AArch64, X86_64};

use super::{assemble, assert_findings, check, function};

const NOSPLIT: u32 = 1;
const POPS: u32 = 2;
const CALL_SITE: u32 = 4;

fn note(subject: &str, flags: u32, preserved: u64, alignment: u32, popped: u32, frame: u32) -> String {
    let fields = format!(
        ".short 1, 48; .long {flags}; .quad {subject}, {preserved}, 0; .long {alignment}, {popped}; .quad {frame}"
    );
    format!(".pushsection .objwright.conventions,\"\",@progbits; .p2align 3; {fields}; .popsection\n")
}

/// Nosplit functions, each given as its name, frame size and callee.
pub fn nosplit(target: Target, functions: &[(&str, u32, &str)]) -> PathBuf {
    let define = |&(name, frame, callee): &(&str, u32, &str)| {
        let (body, alignment) = match target {
            Target::X86_64 | Target::Windows => {
                (format!("sub ${frame}, %rsp; .cfi_adjust_cfa_offset {frame}; call {callee}; ud2"), 8)
            }
            AArch64 => (
                format!(
                    "sub sp, sp, #{frame}; .cfi_def_cfa_offset {frame}; str x30, [sp]; .cfi_offset x30, -{frame}; bl {callee}; brk #0"
                ),
                16,
            ),
        };
        function(name, &body) + &note(name, NOSPLIT, 0, alignment, 0, frame)
    };
    assemble(target, &functions.iter().map(define).collect::<String>())
}

#[test]
fn notes_say_which_registers_are_preserved() {
    let with_note = |body: &str, preserved: u64| {
        check([assemble(X86_64, &(function("f", body) + &note("f", 0, preserved, 16, 0, 0)))])
    };
    assert_findings(&with_note("inc %rbx; inc %r12; jmp *%rbp", 0), &[]);
    assert_findings(
        &with_note("inc %rsi; ret", 1 << 4),
        &[("register-not-restored", "rsi"), ("synchronous-unwind-table", "rsi")],
    );
}

#[test]
fn callees_may_pop_their_arguments() {
    let pushed = "push %rax; .cfi_def_cfa_offset 16";
    let caller = function(
        "f",
        &format!("{pushed}; call g; .cfi_def_cfa_offset 8; {pushed}; call *%rdi; 1: .cfi_def_cfa_offset 8; ret"),
    );
    let notes = note("g", POPS, 0xf048, 16, 8, 0) + &note("1b", POPS | CALL_SITE, 0xf048, 16, 8, 0);
    assert_findings(&check([assemble(X86_64, &format!("{caller}{notes}"))]), &[]);
    assert_findings(&check([assemble(X86_64, &format!("{caller}{notes}{}", function("g", "ret $8")))]), &[]);
    let greedy = assemble(X86_64, &format!("{caller}{notes}{}", function("g", "ret $24")));
    assert_findings(&check([greedy]), &[("unbalanced-stack", "16 bytes above")]);
    let arm = function("f", "add sp, sp, #32; .cfi_def_cfa_offset -32; ret") + &note("f", POPS, 0, 16, 32, 0);
    assert_findings(&check([assemble(AArch64, &arm)]), &[]);
}

#[test]
fn go_frames_are_followed() {
    let x86 = "0: cmp 16(%r14), %rsp; jbe 1f; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp
        push %rbx; .cfi_def_cfa_offset 24; call g; leave; .cfi_def_cfa_offset 8; .cfi_restore %rbp; ret
        1: mov %rax, 8(%rsp); call runtime.morestack_noctxt; mov 8(%rsp), %rax; jmp 0b";
    let arm = "0: ldr x16, [x28, #16]; cmp sp, x16; b.ls 1f; str x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x30, -32
        stur x29, [sp, #-8]; .cfi_offset x29, -40; sub x29, sp, #8; bl g; ldp x29, x30, [sp, #-8]; .cfi_restore x29; .cfi_restore x30
        add sp, sp, #32; .cfi_def_cfa_offset 0; ret; 1: mov x3, x30; bl runtime.morestack_noctxt; b 0b";
    for (target, body, preserved, alignment) in [(X86_64, x86, 1 << 6, 8), (AArch64, arm, 1 << 29, 16)] {
        assert_findings(
            &check([assemble(target, &(function("f", body) + &note("f", 0, preserved, alignment, 0, 32)))]),
            &[],
        );
    }
}

#[test]
fn later_versions_are_refused() {
    let source = function("f", "ret") + &note("f", 0, 0, 16, 0, 0).replace(".short 1,", ".short 2,");
    assert_findings(&check([assemble(X86_64, &source)]), &[("bad-convention-note", "version 2")]);
}

#[test]
fn nosplit_chains_are_added_up_across_objects() {
    // On x86-64 the two calls and the last callee's call to morestack push 8 bytes each.
    for (target, fitting, step, excess) in [(X86_64, 368, 8, "800 bytes"), (AArch64, 384, 16, "800 bytes")] {
        let top = nosplit(target, &[("top", 400, "bottom")]);
        assert_findings(&check([&top, &nosplit(target, &[("bottom", fitting, "checked")])]), &[]);
        let bottom = nosplit(target, &[("bottom", fitting + step, "checked")]);
        let report = check([&bottom, &top]);
        assert_findings(&report, &[("nosplit-overflow", excess)]);
        let chain = format!("top (400 bytes, in {}) -> bottom ({} bytes", top.display(), fitting + step);
        assert_findings(&report, &[("nosplit-overflow", &chain)]);

        let merged = tempfile::NamedTempFile::new().unwrap();
        target.tool("ld").arg("-r").args([&top, &bottom]).arg("-o").arg(merged.path()).succeeds();
        assert_findings(&check([merged.path()]), &[("nosplit-overflow", excess)]);
    }
}

#[test]
fn nosplit_functions_may_not_recurse() {
    for target in Target::ALL {
        let report = check([nosplit(target, &[("a", 16, "b"), ("b", 16, "c")]), nosplit(target, &[("c", 16, "b")])]);
        assert_findings(&report, &[("nosplit-recursion", "b -> c -> b")]);
    }
}
