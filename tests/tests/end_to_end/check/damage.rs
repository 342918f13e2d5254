//! Damaged objects and archives never crash or hang the checker or the disassembler.

use std::fs;
use std::io;
use std::path::PathBuf;

use fastrand::Rng;
use goblin::elf::Elf;
use objwright::check::{Checker, disassemble};
use objwright_tests::Target;
use objwright_tests::fuzz::{Fuzzer, Verdict};

use super::producers::PRODUCERS;
use super::{links, notes};

/// Changes a few places in one part of the file, so that small tables get as much damage as large ones.
fn mutate(original: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut parts = vec![0..original.len(), 0..original.len().min(200)];
    if let Ok(elf) = Elf::parse(original) {
        parts.extend(
            elf.section_headers.iter().filter_map(|header| header.file_range()).filter(|range| !range.is_empty()),
        );
        parts.extend(std::iter::repeat_n(elf.header.e_shoff as usize..original.len(), 4));
    }
    let part = random.choice(parts).unwrap();
    let mut bytes = original.to_vec();
    for _ in 0..1 << random.u32(..5) {
        let at = random.usize(part.clone());
        let extreme = random
            .choice([0, 1, 0x7f, 0xffff, 0x7fff_ffff, 1 << 31, 1 << 63, u64::MAX >> 1, u64::MAX - 7, u64::MAX])
            .unwrap();
        let (at, patch) = match random.u32(..5) {
            0 => (at, vec![bytes[at] ^ 1 << random.u32(..8)]),
            1 => (at, vec![random.u8(..)]),
            2 => (at & !3, extreme.to_le_bytes()[..4].to_vec()),
            3 => (at & !7, extreme.to_le_bytes().to_vec()),
            _ => (at, original[random.usize(part.clone())..].iter().copied().take(random.usize(1..32)).collect()),
        };
        bytes[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = new);
    }
    if random.u32(..40) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
    bytes
}

fn judge(bytes: &[u8], companion: &[u8], function: Option<&str>) -> Verdict {
    let mut checker = Checker::new();
    checker.add("damaged", bytes);
    checker.add("companion", companion);
    checker.finish().findings.iter().for_each(|finding| assert!(!finding.to_string().is_empty()));
    match disassemble("damaged", bytes, function, &mut io::sink()) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Verdict::Refused,
        _ => Verdict::Accepted,
    }
}

#[test]
fn damaged_inputs_end_in_a_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let mut originals: Vec<PathBuf> =
        vec![links::arm_object(1), notes::nosplit(Target::X86_64, &[("f", 400, "g"), ("g", 400, "h")])];
    for target in Target::ALL {
        originals.extend(PRODUCERS.iter().map(|producer| (producer.compile)(target, &["-O2", "-fPIC"])));
    }
    originals.push(links::archive(folder.path(), &originals[0..2]));
    let originals: Vec<Vec<u8>> = originals.iter().map(|path| fs::read(path).unwrap()).collect();
    let generate = |random: &mut Rng| {
        let function = random.choice([None, Some("f"), Some("main"), Some("main")]).unwrap();
        (mutate(random.choice(&originals).unwrap(), random), (&originals[random.usize(..2)], function))
    };
    Fuzzer::new("object", 600).run(generate, |bytes, (companion, function)| Ok(judge(bytes, companion, function)));
}
