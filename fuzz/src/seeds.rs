//! The inputs that a first run starts from.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use fastrand::Rng;
use objwright_tests::fuzz::{bitcode, originals};
use objwright_tests::{Run, Target, cached_compile, workspace_root};

use crate::language::{LANGUAGE, Language, TARGETS, TEMPLATE};

pub fn write() {
    if fs::read_dir("corpus").unwrap().next().is_some() {
        return;
    }
    let seeds: Vec<Vec<u8>> = match *LANGUAGE {
        Language::Text => originals::families().into_iter().flatten().map(String::into_bytes).collect(),
        Language::Bitcode => {
            let samples = bitcode::file_tests().into_iter().chain(bitcode::front_end_samples());
            samples.map(|sample| fs::read(sample.bitcode).unwrap()).collect()
        }
        Language::Assembly => {
            let marked = |(choice, target): (u8, Target)| {
                assembly(target).into_iter().map(move |text| format!("{}\n{text}\n", char::from(b'0' + choice)))
            };
            (0..).zip(TARGETS).flat_map(marked).map(String::into_bytes).collect()
        }
    };
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
}

fn assembly(target: Target) -> Vec<String> {
    let read = |name: &str| fs::read_to_string(workspace_root().join("tests/tests/end_to_end/assembly").join(name));
    let directives = read("directives.s").unwrap();
    let mut seeds: Vec<String> = directives.lines().chain(directives.split("\n\n")).map(Into::into).collect();
    seeds.extend([directives.clone(), read("branches.s").unwrap()]);
    let source = "int f(int); __thread int t; int g(int n) { try { return f(n) + t; } catch (...) { return 1; } }";
    for debug in ["-g0", "-g1"] {
        let mut clang = Command::new("clang-19");
        clang.args(["-S", "-O1", "-fno-verbose-asm", "-fno-addrsig", debug, "-target", &target.triple()]);
        seeds.push(fs::read_to_string(cached_compile("seed.s", clang, "seed.cpp", source)).unwrap());
    }
    match target {
        Target::X86_64 => {
            seeds.extend(instructions(target, &["-mi386:x86-64"]));
            let intel = instructions(target, &["-mi386:x86-64", "-Mintel"]);
            seeds.extend(intel.iter().map(|line| format!(".intel_syntax noprefix\n{line}")));
        }
        Target::AArch64 => seeds.extend(instructions(target, &["-maarch64"])),
        Target::Windows => {}
    }
    let template = match target {
        Target::AArch64 => "ldr $0, $2\nadd ${0:w}, ${1:w}, $3\nfmov ${4:s}, wzr\nadrp $0, $5\n1: cbz $0, 1b",
        _ => {
            "movq $2, $0\n.cfi_undefined %rax\nadd$(l$|$) $3, ${1:k}\nmovaps $4, ${4:x}\nlea ${5:c}(%rip), $0\n1: jz 1b"
        }
    };
    seeds.extend(template.lines().map(|line| format!(".macro m a=1\n.long \\a\n.endm{TEMPLATE}{line}\nm")));
    seeds
}

/// Two lines for each mnemonic that the disassembler finds in random bytes.
fn instructions(target: Target, flags: &[&str]) -> Vec<String> {
    let mut random = Rng::with_seed(0);
    let mut bytes: Vec<u8> = Vec::new();
    for _ in 0..100_000 {
        // On x86-64, these open the maps in which most instructions are.
        bytes.extend(random.choice([&b""[..], b"\x0f", b"\x66\x0f\x38", b"\xc5", b"\xc4\xe2", b"\x62\xf1"]).unwrap());
        bytes.extend(random.u32(..).to_le_bytes());
    }
    fs::write("noise", bytes).unwrap();
    let mut objdump = target.tool("objdump");
    let listing =
        objdump.args(["-D", "-bbinary", "--no-show-raw-insn", "--no-addresses", "noise"]).args(flags).succeeds();
    let mut seen: HashSet<(Option<&str>, usize)> = HashSet::new();
    let lines = listing.lines().filter_map(|line| line.strip_prefix('\t'));
    lines.filter(|line| seen.insert((line.split_whitespace().next(), line.len() % 2))).map(Into::into).collect()
}
