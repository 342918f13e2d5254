//! Sections, symbols, groups and relocations.

use std::fs;

use goblin::elf::Elf;
use objwright_tests::Target::{self, AArch64, X86_64};

use super::{assemble, assemble_for, assert_findings, check};

#[track_caller]
fn expect(target: Target, source: &str, kind: &str, cause: &str) {
    assert_findings(&check([assemble(target, source)]), &[(kind, cause)]);
}

#[test]
fn relocations_suit_their_instructions() {
    expect(X86_64, ".reloc 1, R_X86_64_32S, 7; .byte 0xe8, 0, 0, 0, 0", "wrong-relocation", "does not suit `call");
    expect(X86_64, ".reloc 2, R_X86_64_PC32, g; lea 0(%rip), %rax", "wrong-relocation", "does not suit `lea");
    expect(AArch64, ".reloc 0, R_AARCH64_CALL26, g; add x0, x0, #0", "wrong-relocation", "R_AARCH64_CALL26 against g");
    expect(
        AArch64,
        "adrp x0, g; .reloc 4, R_AARCH64_LDST32_ABS_LO12_NC, g; ldr x0, [x0]",
        "wrong-relocation",
        "`ldr x0",
    );
    expect(AArch64, ".reloc 2, R_AARCH64_CALL26, g; nop; nop", "bad-relocation", "not at the start");
    expect(X86_64, "lea t(%rip), %rax; .section .tbss,\"awT\",@nobits; t: .zero 4", "wrong-relocation", "thread-local");
}

#[test]
fn pages_match_their_partners() {
    expect(
        AArch64,
        "adrp x0, a; adrp x1, b; add x0, x0, :lo12:b",
        "mismatched-page",
        "the page of R_AARCH64_ADR_PREL_PG_HI21 against a",
    );
    expect(AArch64, "adrp x0, :got:a; ldr x0, [x0, :lo12:a]", "mismatched-page", "R_AARCH64_ADR_GOT_PAGE");
    expect(AArch64, "add x0, x0, :lo12:b", "mismatched-page", "no adrp");
    let data = ".data; .p2align 3; .byte 0; odd: .quad 0";
    expect(AArch64, &format!("adrp x0, odd; ldr x0, [x0, :lo12:odd]; {data}"), "misaligned-target", "multiple of 8");
}

#[test]
fn values_fit_their_fields() {
    expect(X86_64, ".reloc 3, R_X86_64_PC32, g+0x100000000; lea 0(%rip), %rax", "truncated", "32 bits");
    expect(AArch64, ".reloc 0, R_AARCH64_TSTBR14, far; tbz x0, #0, .; .skip 40000; far: ret", "truncated", "40004");
}

#[test]
fn absolute_addresses_are_unfit_for_a_pie() {
    expect(X86_64, "mov $g, %eax; mov $h, %eax", "not-position-independent", "the first of 2");
    expect(
        AArch64,
        ".section .rodata; .quad g; .data; .quad h",
        "not-position-independent",
        "R_AARCH64_ABS64 against g",
    );
}

#[test]
fn special_sections_are_noticed() {
    assert_findings(&check([assemble_for("x86_64-linux-gnu", "nop")]), &[("executable-stack", "no .note.GNU-stack")]);
    let asking = assemble_for("aarch64-linux-gnu", ".section .note.GNU-stack,\"x\",@progbits");
    assert_findings(&check([asking]), &[("executable-stack", "asks for")]);
    expect(AArch64, ".section .ARM.exidx,\"a\"; .long 0, 1", "foreign-unwind-table", "");
}

#[test]
fn indices_and_ranges_are_checked() {
    let source = ".section .text.f,\"axG\",@progbits,f,comdat; .globl f; f: jmp g; .size f, 5";
    let bytes = fs::read(assemble(X86_64, source)).unwrap();
    let elf = Elf::parse(&bytes).unwrap();
    let index =
        |name: &str| elf.section_headers.iter().position(|header| &elf.shdr_strtab[header.sh_name] == name).unwrap();
    let header = |name: &str| elf.header.e_shoff as usize + 64 * index(name);
    let contents = |name: &str| elf.section_headers[index(name)].sh_offset as usize;
    let cases = [
        (header(".text.f") + 34, 1, "bad-section", "past the end of the file"),
        (header(".text.f") + 48, 3, "bad-section", "not a power of two"),
        (header(".rela.text.f") + 40, 99, "bad-section", "links to section 99"),
        (contents(".symtab") + 24 + 6, 99, "bad-symbol", "section 99"),
        (contents(".symtab") + 24 + 16, 6, "bad-symbol", "run past the end of .text.f"),
        (header(".group") + 44, 99, "bad-group", "signature is symbol 99"),
        (contents(".rela.text.f"), 2, "bad-relocation", "past the end"),
        (contents(".rela.text.f") + 8, 8, "bad-relocation", "R_X86_64_RELATIVE"),
        (contents(".rela.text.f") + 12, 99, "bad-relocation", "symbol 99"),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    for (offset, value, kind, cause) in cases {
        let mut damaged = bytes.clone();
        damaged[offset] = value;
        fs::write(&file, damaged).unwrap();
        assert_findings(&check(["--allow=not-followed".as_ref(), file.path()]), &[(kind, cause)]);
    }
}
