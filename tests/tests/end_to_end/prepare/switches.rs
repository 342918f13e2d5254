use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Suite, mask, resize, signed};

#[test]
fn every_value_takes_its_own_case() {
    let (mut random, mut suite) = (fastrand::Rng::with_seed(1), Suite::default());
    for _ in 0..400 {
        let width: u32 = random.choice([1, 3, 8, 8, 16, 32, 32, 32, 40, 64, 64, 128]).unwrap();
        let (bits, targets) = (width.min(64), random.choice([1, 2, 3, 5, 12]).unwrap());
        let cases = random_cases(&mut random, bits, targets);
        let (has_default, limit) =
            (random.u8(..4) != 0, random.choice([15, 127, u64::MAX, u64::MAX]).unwrap() & mask(bits));

        let mut body = format!("%n = {}\n", resize("sext", "%x", 64, width));
        let value = if limit == mask(bits) { "%n" } else { "%masked" };
        write!(body, "%masked = and i{width} %n, {}\nswitch i{width} {value}, label %t0 [", signed(limit, bits))
            .unwrap();
        for (&key, target) in &cases {
            write!(body, " i{width} {}, label %t{target}", signed(key, bits)).unwrap();
        }
        body += if has_default { "]\nt0:\nret i64 0\n" } else { "]\nt0:\nunreachable\n" };
        for target in 1..=targets {
            writeln!(body, "t{target}:\nret i64 {target}").unwrap();
        }
        let keys = cases.keys().copied().chain([0, 1 << (bits - 1), limit, random.u64(..)]);
        let inputs = keys.flat_map(|key| [key.wrapping_sub(1), key, key.wrapping_add(1), key ^ 64]);
        let expected = inputs.map(|input| (input, cases.get(&(input & limit)).copied().unwrap_or(0)));
        suite.add(body, expected.filter(|&(_, target)| has_default || target != 0));
    }
    suite.run();
}

/// A few runs of keys, of differing densities, some of them at the ends of the type's range.
fn random_cases(random: &mut fastrand::Rng, bits: u32, targets: u64) -> BTreeMap<u64, u64> {
    let mut cases = BTreeMap::new();
    for _ in 0..random.usize(..4) {
        let starts = [0, 2, 40, u64::MAX - 5, (1u64 << (bits - 1)).wrapping_sub(4), random.u64(..)];
        let (mut key, stride) = (random.choice(starts).unwrap(), random.choice([1, 1, 2, 7, 1000]).unwrap());
        for _ in 0..random.usize(1..16) {
            cases.insert(key & mask(bits), random.u64(1..=targets));
            key = key.wrapping_add(random.u64(1..=stride));
        }
    }
    cases
}
