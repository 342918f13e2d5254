use super::{Suite, mask, resize, signed};

#[test]
fn division_by_constants_is_exact() {
    let (mut random, mut suite) = (fastrand::Rng::with_seed(1), Suite::default());
    for bits in [8, 16, 24, 32, 64] {
        let top: u64 = 1 << (bits - 1);
        let mut divisors = vec![1, 2, 3, 6, 7, 10, 14, 15, 19, 64, 100, 641, top - 1, top, top + 1];
        divisors.extend([-1, -2, -3, -7, -8].map(|negative: i64| negative as u64));
        divisors.extend((0..10).map(|_| random.u64(..) >> random.u32(64 - bits..64)));
        for divisor in divisors.into_iter().map(|divisor| divisor & mask(bits)).filter(|&divisor| divisor != 0) {
            let multiples = [divisor, mask(bits) / divisor * divisor, top / divisor * divisor, 0, top];
            let near = |value: u64| [value.wrapping_sub(1), value, value.wrapping_add(1), value.wrapping_neg()];
            let inputs: Vec<u64> =
                multiples.into_iter().flat_map(near).chain([random.u64(..), random.u64(..)]).collect();
            for operation in ["udiv", "urem", "sdiv", "srem", "udiv exact", "sdiv exact"] {
                let (narrow, wide) = (resize("zext", "%x", 64, bits), resize("zext", "%q", bits, 64));
                let constant = signed(divisor, bits);
                let body = format!("%n = {narrow}\n%q = {operation} i{bits} %n, {constant}\n%r = {wide}\nret i64 %r");
                suite.add(body, inputs.iter().filter_map(|&x| Some((x, evaluate(operation, x, divisor, bits)?))));
            }
        }
    }
    suite.run();
}

/// `None` where the result is undefined.
fn evaluate(operation: &str, dividend: u64, divisor: u64, bits: u32) -> Option<u64> {
    let is_signed = operation.starts_with('s');
    let read = |value: u64| if is_signed { i128::from(signed(value, bits)) } else { i128::from(value & mask(bits)) };
    let (quotient, remainder) = (read(dividend) / read(divisor), read(dividend) % read(divisor));
    let is_defined = read(quotient as u64) == quotient && (remainder == 0 || !operation.ends_with("exact"));
    is_defined.then(|| (if operation.ends_with("rem") { remainder } else { quotient }) as u64 & mask(bits))
}
