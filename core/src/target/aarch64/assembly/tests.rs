//! Every form of the table is checked against LLVM's assembler, and every printed one against GNU as and yaxpeax-arm.

use super::encode::is_unpredictable;
use super::operand::Kind;
use super::print::{Address, ENABLE_EXTENSIONS, print_form, print_instruction};
use super::table::{Form, TABLE};
use super::*;
use crate::codegen::assemble::{Printing, Reference};
use crate::target::decode::{Decoder, Flow, Machine};
use std::io::Write;
use std::process::{Command, Stdio};

/// What the tool prints, and its complaints.
fn run(program: &str, arguments: &[&str], input: &str) -> (String, String) {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{program}: {error}; run scripts/install-tools"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// The words of an assembler's object, and the offset and type of each relocation.
fn assembled(program: &str, arguments: &[&str], source: &str) -> (Vec<u32>, String) {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("out.o");
    let object = object.to_str().unwrap();
    let (_, complaints) = run(program, &[arguments, &["-o", object]].concat(), source);
    let errors: Vec<&str> = complaints.lines().filter(|line| !line.contains("Warning")).take(90).collect();
    assert!(std::path::Path::new(object).exists(), "{program}: {}", errors.join("\n"));
    let (relocations, _) = run("llvm-objdump-19", &["-r", object], "");
    run("llvm-objcopy-19", &["-O", "binary", "-j", ".text", object], "");
    let words = std::fs::read(object).unwrap().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    (words, relocations.lines().filter(|line| line.contains("R_AARCH64")).collect::<Vec<_>>().join("\n"))
}

fn by_llvm(attributes: &str, source: &str) -> (Vec<u32>, String) {
    assembled("llvm-mc-19", &["-triple=aarch64", "-filetype=obj", attributes], source)
}

fn by_gnu(source: &str) -> (Vec<u32>, String) {
    assembled("aarch64-linux-gnu-as", &[], source)
}

fn ours(line: &str) -> Parsed<Encoded> {
    let (mut names, mut out) = (Names::default(), Encoded::default());
    let mut statement = Statement { tokens: Tokens::new(line.as_bytes()), names: &mut names };
    let mnemonic = statement.tokens.name()?.to_ascii_lowercase();
    A64::default().instruction(&mnemonic, &mut statement, &mut out).map(|()| out)
}

fn our_word(line: &str) -> u32 {
    let encoded = ours(&line.replace(".+", "#")).unwrap_or_else(|fault| panic!("{line}: {fault:?}"));
    u32::from_le_bytes(encoded.bytes.try_into().unwrap())
}

fn printed(word: u32, references: &[Reference]) -> String {
    let (mut out, label) = (String::new(), &mut |distance| Some(format!(".+{distance}")));
    print_instruction(&mut Printing { code: &word.to_le_bytes(), references, label, out: &mut out }).unwrap();
    out
}

fn assert_same(tool: &str, lines: &[String], expected: &[u32], found: &[u32]) {
    assert_eq!(expected.len(), found.len());
    let cases = lines.iter().zip(expected.iter().zip(found)).filter(|(_, (expected, found))| expected != found);
    let wrong: Vec<String> = cases.map(|(line, words)| format!("{line}: {words:08x?}")).collect();
    assert!(wrong.is_empty(), "{tool} differs in {}:\n{}", wrong.len(), wrong[..wrong.len().min(60)].join("\n"));
}

/// A word of the form with random fields, and the form's text for it.
fn sample(form: &Form, random: &mut fastrand::Rng) -> (u32, String) {
    let operations: Vec<u32> = match form.pieces.first().map(|piece| &piece.kind) {
        Some(Kind::SystemOperation(..)) => system::NUMBERS.values().copied().filter(|it| it >> 14 == 1).collect(),
        _ => Vec::new(),
    };
    for _ in 0..10_000 {
        let mut bits = random.choice(&operations).map_or(random.u32(..), |operation| operation << 5 | random.u32(..32));
        if form.mnemonic.starts_with("cpy") || form.mnemonic.starts_with("set") || form.mnemonic.contains("iapp") {
            // Their registers must all differ.
            bits = 3 << 16 | 2 << 5 | 1;
        }
        let (word, mut text) = (form.word | bits & !form.mask, String::new());
        let address = &mut Address::Labelled(&mut |distance| Some(format!(".+{distance}")));
        if !is_unpredictable(word) && print_form(form, word, address, &mut text).is_some() {
            return (word, text);
        }
    }
    panic!("no word suits `{}` {:?}", form.mnemonic, form.pieces)
}

fn samples() -> Vec<(&'static Form, u32, String)> {
    let mut random = fastrand::Rng::with_seed(1);
    // `adrp` is only ever printed with a relocation.
    let forms = TABLE.forms().filter(|form| &*form.mnemonic != "adrp").flat_map(|form| [form; 3]);
    forms.map(|form| (form, sample(form, &mut random))).map(|(form, (word, text))| (form, word, text)).collect()
}

#[test]
fn every_form_is_encoded_as_llvm_encodes_it() {
    let lines: Vec<String> = samples().into_iter().map(|sample| sample.2).collect();
    let words: Vec<u32> = lines.iter().map(|line| our_word(line)).collect();
    assert_same("LLVM", &lines, &words, &by_llvm("-mattr=+all", &(lines.join("\n") + "\n")).0);
}

#[test]
fn what_is_printed_is_read_back_by_every_assembler() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut words: Vec<u32> = Vec::new();
    for (form, word, text) in samples() {
        assert!(!form.is_printed || !printed(word, &[]).starts_with(".inst"), "{text} is not printed");
        words.push(word);
    }
    words.extend((0..20_000).map(|_| random.u32(..)));
    let lines: Vec<String> = words.iter().map(|&word| printed(word, &[])).collect();
    let source = format!("{ENABLE_EXTENSIONS}\n{}\n", lines.join("\n"));
    assert_same("LLVM", &lines, &words, &by_llvm("-mattr=", &source).0);
    assert_same("GNU as", &lines, &words, &by_gnu(&source).0);
    let again = lines.iter().zip(&words).map(|(line, &word)| if line.starts_with('.') { word } else { our_word(line) });
    assert_same("objwright", &lines, &words, &again.collect::<Vec<u32>>());
}

#[test]
fn yaxpeax_finds_the_same_registers() {
    let mut decoder = Decoder::new(Machine::AArch64);
    let (mut known, mut differing) = (0, std::collections::BTreeMap::new());
    for (form, word, text) in samples() {
        assert!(!matches!(decoder.decode(&word.to_le_bytes(), 0).flow, Flow::Invalid), "{text}");
        let theirs = super::super::instruction::disassemble(word);
        // It loses the source of an `msr` to the debug registers.
        let is_trusted = !theirs.starts_with(".inst") && !theirs.starts_with("msr s2_");
        if is_trusted && theirs.split(' ').next() == Some(&*form.mnemonic) && form.is_printed {
            known += 1;
            if registers_in(&theirs).next() != registers_in(&text).next() {
                differing.insert(&*form.mnemonic, format!("{text} | {theirs}"));
            }
        }
    }
    assert!(differing.is_empty() && known > 10_000, "{known} {differing:#?}");
}

#[test]
fn every_system_name_has_llvms_number() {
    let spellings = |name: &str| match name.split_once('.') {
        Some((mnemonic, operation)) if name.ends_with('!') => {
            vec![format!("{mnemonic} {}", operation.replace('!', ""))]
        }
        Some((mnemonic, operation)) => vec![format!("{mnemonic} {operation}, x1")],
        None => vec![format!("mrs x1, {name}"), format!("msr {name}, x1")],
    };
    let lines: Vec<String> = system::NUMBERS.keys().flat_map(|name| spellings(name)).collect();
    // It leaves out the writes of registers that can only be read, and the reverse.
    let (listing, _) = run("llvm-mc-19", &["-triple=aarch64", "-mattr=+all", "-show-encoding"], &lines.join("\n"));
    let accepted: Vec<(&str, &str)> = listing.lines().filter_map(|line| line.split_once("// encoding: ")).collect();
    assert!(accepted.len() >= system::NUMBERS.len());
    for (line, encoding) in accepted {
        let bytes = our_word(line).to_le_bytes().map(|byte| format!("{byte:#04x}"));
        assert_eq!(format!("[{}]", bytes.join(",")), encoding, "{line}");
    }
}

#[test]
fn other_spellings_are_read_as_gnu_as_reads_them() {
    let lines = [
        "ADD X0, FP, LR, LSL 3",
        "add sp, sp, ip0",
        "sub w0, wsp, w1, lsl #2",
        "cmp x0, -4096",
        "and w0, w1, #~7",
        "mov w0, #0xffff0000",
        "mov x0, -(1 << 40)",
        "ldr x0, [x1, -8]",
        "ldr x0, [x1, #4]",
        "ldxr x0, [x1, #0]",
        "ld4 {v1.4s-v4.4s}, [x0], 64",
        "ld2 { v31.b, v0.b }[15], [sp], x3",
        "mov w0, v1.4s[3]",
        "fmov d0, 1",
        "fmov s0, #-1.250000e-01",
        "fcmp d0, #0",
        "movi v0.2d, #0000000000000000",
        "bne .+8",
        "b.cs .+8",
        "csel x0, x1, x2, CC",
        "mrs x0, S3_3_C13_C0_2",
        "msr DAIFSet, #15",
    ];
    let lines = lines.map(str::to_owned);
    let words: Vec<u32> = lines.iter().map(|line| our_word(line)).collect();
    assert_same("GNU as", &lines, &words, &by_gnu(&(lines.join("\n") + "\n")).0);
}

#[test]
fn relocated_instructions_are_printed_as_they_were_read() {
    let lines = [
        "bl\t\"s1\"",
        "b.ne\tfar+8",
        "tbz\tx1, #40, far",
        "adr\tx0, near-4",
        "adrp\tx0, :got:data",
        "ldr\tx0, [x0, #:got_lo12:data]",
        "ldr\tq0, [x0, #:lo12:data]",
        "ldr\tx0, :got:data",
        "add\tx0, x0, #:lo12:data",
        "add\tsp, x0, #:lo12:data",
        "add\tx0, x0, #:tprel_hi12:local, lsl #12",
        "movz\tx0, #:abs_g3:data",
        "movk\tx0, #:abs_g1_nc:data",
    ];
    let mut words: Vec<u32> = Vec::new();
    for line in lines {
        let encoded = ours(line).unwrap();
        let symbol = line
            .split([':', ' ', '\t', ',', ']', '"'])
            .find(|it| ["s1", "far+8", "far", "near-4", "data", "local"].contains(it));
        let kind = encoded.fixups[0].field.relocation.unwrap();
        words.push(u32::from_le_bytes(encoded.bytes.try_into().unwrap()));
        let reference =
            Reference { offset: 0, kind, symbol: symbol.unwrap().to_owned(), addend: 0, is_in_this_section: false };
        assert_eq!(printed(words[words.len() - 1], &[reference]), line);
    }
    let source = lines.join("\n") + "\n";
    let (gnu, llvm) = (by_gnu(&source), by_llvm("-mattr=", &source));
    assert_eq!((&gnu.0, &gnu.1), (&words, &llvm.1));
}

#[test]
fn faults_name_their_cause_and_place() {
    let cases = [
        ("frob x0", 0, "unknown instruction `frob`"),
        ("add x0, x1", 10, "`add` needs more operands"),
        ("add x0, w1, x2", 8, "`add` has no form with this operand"),
        ("add x0, x1, x32", 12, "`add` has no form with this operand"),
        ("ldp x0, x1, [sp, #4]", 17, "`ldp` cannot hold this value: its field takes multiples of 8 from -512 to 504"),
        ("ubfx w0, w1, #30, #3", 18, "`ubfx` cannot hold this value: its field takes 1 to 2"),
        ("and x0, x0, #5", 12, "`and` cannot hold this value"),
        ("casp x0, x3, x4, x5, [x6]", 9, "`casp` has no form with this operand"),
        ("ld2 {v0.4s, v2.4s}, [x0]", 12, "the registers of a list must be consecutive, and of one shape"),
        ("stxr w0, x0, [x1]", 5, "`stxr` is unpredictable with one register in two roles"),
        ("ldr w0, [x0, :got_lo12:a]", 13, "this relocation specifier does not suit this instruction"),
        ("adrp x0, :top:a", 10, "unknown relocation specifier `:top:`"),
    ];
    for (line, column, message) in cases {
        assert_eq!(ours(line).unwrap_err(), Fault::new(column, message), "{line}");
    }
}
