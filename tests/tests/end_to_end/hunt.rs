//! Generated programs of unusual IR give what llc's code gives. `HUNT_SEEDS=100..400` makes the run a long one.

use std::ops::Range;

use objwright_tests::Target;
use objwright_tests::hunt::hunt;

fn check(target: Target) {
    let parse = |text: String| -> Option<Range<u64>> {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    let seeds = std::env::var("HUNT_SEEDS").map_or(0..5, |text| parse(text).expect("HUNT_SEEDS is like 100..400"));
    let (mut functions, mut failures) = (0, Vec::new());
    for seed in seeds {
        match hunt(target, seed, 40) {
            Ok(count) => functions += count,
            Err(report) => {
                println!("{report}");
                failures.push(seed);
            }
        }
        println!("{target:?}: {functions} functions agree after seed {seed}");
    }
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
}

#[test]
fn x86_64() {
    check(Target::X86_64);
}

#[test]
fn aarch64() {
    check(Target::AArch64);
}
