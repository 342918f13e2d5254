//! Generated programs of unusual IR give what llc's code gives. `HUNT_SEEDS=100..400` makes the run a long one.

use std::ops::Range;

use objwright_tests::Target;
use objwright_tests::hunt::{Tally, hunt};

fn check(target: Target, usual_seeds: Range<u64>) {
    let parse = |text: String| -> Option<Range<u64>> {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    let seeds =
        std::env::var("HUNT_SEEDS").map_or(usual_seeds, |text| parse(text).expect("HUNT_SEEDS is like 100..400"));
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    for seed in seeds {
        if let Err(report) = hunt(target, seed, 40, &mut tally) {
            println!("{report}");
            failures.push(seed);
        }
        println!("{target:?} after seed {seed}: {tally:?}");
    }
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
}

#[test]
fn x86_64() {
    check(Target::X86_64, 0..5);
}

#[test]
fn aarch64() {
    check(Target::AArch64, 0..4);
}

#[test]
fn windows() {
    check(Target::Windows, 0..2);
}
