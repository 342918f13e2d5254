//! Damaged bitcode gives a sound object or an ordinary error.

use std::fs;

use fastrand::Rng;

use objwright::{ErrorKind, OptLevel, Options};
use objwright_tests::fuzz::bitcode::{file_tests, front_end_samples};
use objwright_tests::fuzz::{Fuzzer, Verdict, records};

/// Most damage is to one field, since a shift of the bits that follow is caught at once.
fn damaged(original: &[u8], random: &mut Rng) -> Vec<u8> {
    if random.bool() {
        return records::damaged(original, random).expect("the original is sound");
    }
    let mut bytes = original.to_vec();
    for _ in 0..random.choice([1, 1, 1, 2, 4]).unwrap() {
        let at = random.usize(4..bytes.len());
        match random.u8(..20) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at] = random.u8(..),
            2 => bytes[at..].iter_mut().take(random.usize(1..12)).for_each(|byte| *byte = 0xff),
            3 => {
                let from = random.usize(..bytes.len());
                let length = random.usize(1..16).min(bytes.len() - from.max(at));
                bytes.copy_within(from..from + length, at);
            }
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
    }
    bytes
}

fn judge(bytes: &[u8], options: Options) -> Result<Verdict, String> {
    let compiled = match objwright::compile(bytes, &options) {
        Ok(compiled) => compiled,
        Err(error) if error.kind() == ErrorKind::Internal => return Err(error.to_string()),
        Err(error) if error.offset().is_some() => return Err(format!("an offset in bitcode: {error}")),
        Err(_) => return Ok(Verdict::Refused),
    };
    super::check(&compiled, bytes, &options)
}

#[test]
fn mutated_bitcode_never_crashes() {
    let families = [file_tests(), front_end_samples()];
    let families = families.map(|samples| Vec::from_iter(samples.iter().map(|it| fs::read(&it.bitcode).unwrap())));
    let generate = |random: &mut Rng| {
        let family = random.choice(&families).unwrap();
        let mut options = Options::default();
        options.level = random.choice([OptLevel::O0, OptLevel::O2]).unwrap();
        (options.verify, options.threads) = (true, 1.try_into().ok());
        (damaged(random.choice(family).unwrap(), random), options)
    };
    Fuzzer::new("bitcode", 1500).run(generate, judge);
}
