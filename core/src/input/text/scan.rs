//! Looks at several bytes at once, so that the length of a token costs no mispredicted branch.

/// The `N` bytes from `at` on, with zeros past the end.
#[inline(always)]
pub fn window<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    // Knowing that the sum cannot overflow leaves one bounds check.
    let at = at as u32 as usize;
    match text.get(at..at + N).and_then(<[u8]>::first_chunk) {
        Some(&bytes) => bytes,
        None => padded(text, at),
    }
}

#[cold]
fn padded<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(0))
}

/// The first place from `at` on whose byte `stops`, or the end. The compiler turns the test into vector code.
#[inline(always)]
pub fn find(text: &[u8], at: usize, stops: impl Fn(u8) -> bool) -> usize {
    let mut rest = text.get(at..).unwrap_or_default();
    while let Some((chunk, later)) = rest.split_first_chunk::<16>() {
        let mut marks = *chunk;
        for mark in &mut marks {
            *mark = if stops(*mark) { 0xff } else { 0 };
        }
        match first_marked(marks) {
            None => rest = later,
            Some(index) => return text.len() - rest.len() + index,
        }
    }
    text.len() - rest.len() + rest.iter().take_while(|&&byte| !stops(byte)).count()
}

/// Each byte is all zeros or all ones.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn first_marked(marks: [u8; 16]) -> Option<usize> {
    std::num::NonZero::new(u128::from_le_bytes(marks)).map(|marks| marks.trailing_zeros() as usize / 8)
}

/// Here the portable form goes through memory, which makes a word take twice as long.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn first_marked(marks: [u8; 16]) -> Option<usize> {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
    // SAFETY: every x86-64 processor has SSE2, and the load covers exactly the array.
    let bits = unsafe { _mm_movemask_epi8(_mm_loadu_si128(marks.as_ptr().cast())) };
    (bits != 0).then(|| bits.trailing_zeros() as usize)
}

/// The value and count of the decimal digits that open eight bytes. The value is meaningless if there are none.
#[inline(always)]
pub fn leading_digits(bytes: [u8; 8]) -> (u64, usize) {
    const ONES: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'));
    let others = (digits.wrapping_add(ONES * (128 - 10)) | digits) & (ONES * 128);
    let count = others.trailing_zeros() / 8;
    // Joins neighbours into pairs, pairs into fours, and the fours.
    let digits = digits.wrapping_shl(64 - 8 * count);
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_of_every_length_before_every_byte() {
        for (count, end) in (1..=8).flat_map(|count| (0..=u8::MAX).map(move |end| (count, end))) {
            let (text, expected) = (&"90817263"[..count], "90817263"[..count].parse().unwrap());
            if !end.is_ascii_digit() {
                assert_eq!(leading_digits(window(&[text.as_bytes(), &[end, b'7']].concat(), 0)), (expected, count));
            }
        }
    }
}
