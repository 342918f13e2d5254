//! libFuzzer's entry points. `scripts/fuzz` builds and runs this, in a folder of its own for each language.

#![no_main]

mod judge;
mod language;
mod seeds;
mod words;

use fastrand::Rng;
use language::{LANGUAGE, Language};
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use objwright_tests::fuzz::records;
use objwright_tests::fuzz::tokens::Original;

fuzz_target!(
    init: {
        seeds::write();
        judge::watch_panics();
    },
    |input: &[u8]| judge::try_module(&LANGUAGE.module(input))
);

fuzz_mutator!(|buffer: &mut [u8], size: usize, limit: usize, seed: u32| {
    let (input, random) = (&buffer[..size], &mut Rng::with_seed(seed.into()));
    let changed = match (*LANGUAGE, random.u32(..8)) {
        (_, 0 | 1) => None,
        (Language::Bitcode, _) => records::damaged(input, random),
        (Language::Text, 2..6) => Some(Original::new(&String::from_utf8_lossy(input)).damaged(random)),
        _ => Some(words::changed(input, random)),
    };
    match changed {
        Some(changed) => put(&changed, &mut buffer[..limit]),
        None => fuzzer_mutate(buffer, size, limit),
    }
});

fuzz_crossover!(|first: &[u8], second: &[u8], buffer: &mut [u8], seed: u32| {
    put(&words::spliced(first, second, &mut Rng::with_seed(seed.into())), buffer)
});

fn put(input: &[u8], buffer: &mut [u8]) -> usize {
    let length = input.len().min(buffer.len());
    buffer[..length].copy_from_slice(&input[..length]);
    length
}
