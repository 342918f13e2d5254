//! Damaged objects and archives never crash or hang either command.
//!
//! `OBJWRIGHT_CHECK_MUTATIONS` sets how many are tried, and `OBJWRIGHT_CHECK_SEED` the first seed.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use goblin::elf::Elf;
use objwright_tests::{Run, Target, objwright, with_time_limit};

use super::producers::PRODUCERS;
use super::{links, notes};

const BATCH: u64 = 100;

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

#[test]
fn damaged_inputs_end_in_a_verdict() {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("OBJWRIGHT_CHECK_SEED", 0), setting("OBJWRIGHT_CHECK_MUTATIONS", 400));
    let folder = tempfile::tempdir().unwrap();
    let mut originals: Vec<PathBuf> =
        vec![links::arm_object(1), notes::nosplit(Target::X86_64, &[("f", 400, "g"), ("g", 400, "h")])];
    for target in Target::ALL {
        originals.extend(PRODUCERS.iter().map(|producer| (producer.compile)(target, &["-O2", "-fPIC"])));
    }
    originals.push(links::archive(folder.path(), &originals[1..3]));
    let originals: Vec<Vec<u8>> = originals.iter().map(|path| fs::read(path).unwrap()).collect();

    for batch in (first..first + count).step_by(BATCH as usize) {
        let folder = tempfile::tempdir().unwrap();
        let write = |seed: u64| {
            let (mut random, path) = (Rng::with_seed(seed), folder.path().join(format!("seed-{seed}")));
            fs::write(&path, mutate(random.choice(&originals).unwrap(), &mut random)).unwrap();
            path
        };
        let files: Vec<PathBuf> = (batch..batch + BATCH).map(write).collect();
        let runs = files.chunks(1).map(|file| ("disasm", file)).chain([("check", &files[..])]);
        for (command, files) in runs {
            let output = with_time_limit(objwright().arg(command).args(files), 20).finish();
            let complaint = String::from_utf8_lossy(&output.stderr);
            let has_verdict = matches!(output.status.code(), Some(0 | 1)) && !complaint.contains("panicked");
            assert!(
                has_verdict,
                "{command} from {:?} on: {}\n{complaint}\nkept in {:?}",
                files[0],
                output.status,
                folder.keep()
            );
        }
    }
}
