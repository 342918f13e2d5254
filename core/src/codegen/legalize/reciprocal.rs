//! The constant by which a multiplication stands for a division.

/// The multiplier and least shift from `least` on for which `x * multiplier >> shift` is `x / divisor` for every
/// `x` of `precision` bits. The divisor is below 2^63, and no power of two.
pub fn reciprocal(divisor: u64, precision: u32, least: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let mut shift = least;
    loop {
        let multiplier = (1u128 << shift).div_ceil(divisor);
        if multiplier * divisor - (1 << shift) <= 1 << (shift - precision) {
            return (multiplier, shift);
        }
        shift += 1;
    }
}
