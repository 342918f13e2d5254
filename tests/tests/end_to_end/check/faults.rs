//! Faults seeded in right objects are caught. The places for them are found without the checker's help.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use goblin::elf::reloc::*;
use goblin::elf::{Elf, SectionHeader};
use objwright_tests::{Run, Target};

use super::producers::PRODUCERS;
use super::{check, findings, text};

const SEEDS_PER_OBJECT: usize = 60;

/// Bytes to write at an offset of the file.
type Patch = (usize, Vec<u8>);

struct Subject<'a> {
    target: Target,
    path: &'a Path,
    bytes: &'a [u8],
    elf: Elf<'a>,
}

impl Subject<'_> {
    fn section(&self, name: &str) -> &SectionHeader {
        self.elf.section_headers.iter().find(|header| &self.elf.shdr_strtab[header.sh_name] == name).unwrap()
    }
}

/// Moves the offset of a `def_cfa`, `def_cfa_offset` or `offset` instruction by one slot.
fn changed_unwind_offsets(subject: &Subject, _: &mut Rng) -> Vec<Patch> {
    let (bytes, section) = (subject.bytes, subject.section(".eh_frame").file_range().unwrap());
    let word = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize;
    let past_number = |at: usize| at + 1 + bytes[at..].iter().position(|byte| byte & 0x80 == 0).unwrap();
    let mut patches: Vec<Patch> = Vec::new();
    let mut entry = section.start;
    while entry < section.end {
        let end = entry + 4 + word(entry);
        let mut at = if word(entry + 4) == 0 { end } else { entry + 17 + usize::from(bytes[entry + 16]) };
        while at < end {
            let (opcode, operand) = (bytes[at], at + 1);
            let mut flip = |at: usize, bit: u8| patches.push((at, vec![bytes[at] ^ bit]));
            match opcode {
                0x0c => flip(past_number(operand), 8),
                0x0e => flip(operand, 8),
                0x05 => flip(past_number(operand), 1),
                0x80..=0xbf => flip(operand, 1),
                _ => {}
            }
            at = match opcode {
                0x00 | 0x0a | 0x0b | 0x2d | 0x40..=0x7f | 0xc0.. => operand,
                0x02..=0x04 => operand + (1 << (opcode - 2)),
                0x06..=0x08 | 0x0d | 0x0e | 0x13 | 0x2e | 0x80..=0xbf => past_number(operand),
                0x05 | 0x09 | 0x0c | 0x11 | 0x12 => past_number(past_number(operand)),
                0x0f => operand + 1 + usize::from(bytes[operand]),
                0x10 => operand + 2 + usize::from(bytes[operand + 1]),
                _ => panic!("unexpected call frame instruction {opcode:#x}"),
            };
        }
        entry = end;
    }
    patches
}

/// Makes an epilogue's load of a preserved register go elsewhere, and leaves the stack balanced.
fn dropped_restores(subject: &Subject, _: &mut Rng) -> Vec<Patch> {
    let listing =
        subject.target.tool("objdump").args(["-d", "--no-show-raw-insn", "-j.text"]).arg(subject.path).succeeds();
    let start = subject.section(".text").sh_offset as usize;
    let mut patches: Vec<Patch> = Vec::new();
    let mut is_in_epilogue = false;
    let functions = listing.split("\n\n");
    for (function, (offset, instruction)) in functions
        .flat_map(|function| function.lines().rev().filter_map(move |line| Some((function, line.split_once(":\t")?))))
    {
        let at = start + usize::from_str_radix(offset.trim(), 16).unwrap();
        let words: Vec<&str> = instruction.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        let first_byte = subject.bytes[at];
        match words[..] {
            ["ret", ..] => is_in_epilogue = true,
            ["pop", "%rbx" | "%rbp"] => patches.push((at, vec![0x59])),
            ["pop", "%r12" | "%r13" | "%r14" | "%r15"] => patches.push((at + 1, vec![0x5b])),
            ["ldp" | "ldr", register, ..] if is_in_epilogue && instruction.contains("[sp") => {
                // A register that is saved only to fill a pair needs no restoring.
                let mentions = [register.to_owned(), register.replace('x', "w")].map(|name| format!("\t{name},"));
                let is_changed = register == "x30"
                    || function
                        .lines()
                        .any(|line| !line.contains("[sp") && mentions.iter().any(|name| line.contains(name)));
                if is_changed && matches!((&register[..1], first_byte & 31), ("x", 19..=30) | ("d", 8..=15)) {
                    patches.push((at, vec![first_byte & !31 | 17]));
                }
            }
            ["add" | "mov", "sp", ..] => {}
            _ => is_in_epilogue = false,
        }
    }
    patches
}

/// Gives a relocation in code or in the unwind table another common type, that linkers treat differently.
fn wrong_relocation_types(subject: &Subject, random: &mut Rng) -> Vec<Patch> {
    let classes: &[&[u32]] = match subject.target {
        Target::X86_64 | Target::Windows => &[
            &[R_X86_64_64],
            &[R_X86_64_PC32, R_X86_64_PLT32],
            &[R_X86_64_32],
            &[R_X86_64_32S],
            &[R_X86_64_PC64],
            &[R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX],
            &[R_X86_64_TLSGD],
            &[R_X86_64_GOTTPOFF],
            &[R_X86_64_TPOFF32],
        ],
        Target::AArch64 => &[
            &[R_AARCH64_ABS64],
            &[R_AARCH64_ABS32],
            &[R_AARCH64_PREL32],
            &[R_AARCH64_CALL26, R_AARCH64_JUMP26],
            &[R_AARCH64_CONDBR19],
            &[R_AARCH64_ADR_PREL_PG_HI21],
            &[R_AARCH64_ADD_ABS_LO12_NC],
            &[R_AARCH64_LDST32_ABS_LO12_NC],
            &[R_AARCH64_LDST64_ABS_LO12_NC],
            &[R_AARCH64_ADR_GOT_PAGE],
            &[R_AARCH64_LD64_GOT_LO12_NC],
            &[R_AARCH64_TLSDESC_ADR_PAGE21],
        ],
    };
    let mut patches: Vec<Patch> = Vec::new();
    for (index, relocations) in &subject.elf.shdr_relocs {
        let header = &subject.elf.section_headers[*index];
        let relocated = &subject.elf.section_headers[header.sh_info as usize];
        if relocated.is_executable() || relocated == subject.section(".eh_frame") {
            for (number, relocation) in relocations.iter().enumerate() {
                let others: Vec<&&[u32]> = classes.iter().filter(|class| !class.contains(&relocation.r_type)).collect();
                let class = *random.choice(others).unwrap();
                let kind = random.choice(class).unwrap();
                patches.push((header.sh_offset as usize + 24 * number + 8, kind.to_le_bytes().to_vec()));
            }
        }
    }
    patches
}

fn assert_caught(places: fn(&Subject, &mut Rng) -> Vec<Patch>) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(4));
    for target in Target::ALL {
        for producer in PRODUCERS {
            let mut seeded: Vec<PathBuf> = Vec::new();
            for flags in [
                &["-O0", "-fPIC"][..],
                &["-O2", "-fPIC", "-g"],
                &["-Os", "-fPIE", "-fno-omit-frame-pointer", "-fno-plt"],
            ] {
                let path = (producer.compile)(target, flags);
                assert_eq!(check([&path])["errors"], 0);
                let bytes = fs::read(&path).unwrap();
                let patches = places(
                    &Subject { target, path: &path, bytes: &bytes, elf: Elf::parse(&bytes).unwrap() },
                    &mut random,
                );
                for (offset, patch) in random.choose_multiple(patches, SEEDS_PER_OBJECT) {
                    let mut faulty = bytes.clone();
                    faulty[offset..][..patch.len()].copy_from_slice(&patch);
                    let path = folder.path().join(format!("{}-at-{offset:#x}-{patch:?}.o", flags[0]));
                    fs::write(&path, faulty).unwrap();
                    seeded.push(path);
                }
            }
            let report = check([PathBuf::from("--separately")].iter().chain(&seeded));
            let errors = findings(&report).iter().filter(|finding| finding["severity"] == "error");
            let caught: BTreeSet<&Path> = errors.map(|finding| Path::new(text(finding, "file"))).collect();
            let missed: Vec<_> = seeded
                .iter()
                .filter(|path| !caught.contains(path.as_path()))
                .map(|path| path.file_name().unwrap())
                .collect();
            let summary =
                format!("{} {target:?}: caught {} of {}, missed {missed:?}", producer.name, caught.len(), seeded.len());
            println!("{summary}");
            assert!(seeded.len() >= 40 && caught.len() * 100 >= seeded.len() * 95, "{summary}");
        }
    }
}

#[test]
fn changed_unwind_offsets_are_caught() {
    assert_caught(changed_unwind_offsets);
}

#[test]
fn dropped_restores_are_caught() {
    assert_caught(dropped_restores);
}

#[test]
fn wrong_relocation_types_are_caught() {
    assert_caught(wrong_relocation_types);
}
