//! Changes text a word or a line at a time, with the words that the readers know.

use std::fs;
use std::sync::LazyLock;

use fastrand::Rng;

/// `scripts/fuzz` gathers them from the readers' source.
static WORDS: LazyLock<Vec<String>> =
    LazyLock::new(|| fs::read_to_string("words").unwrap().lines().map(Into::into).collect());

const NUMBERS: &str = "0 1 -1 3 8 64 127 128 255 4095 4096 65536 0x7fffffff -0x80000000 0xffffffff 0x100000000 \
    0x7fffffffffffffff -9223372036854775808 0xffffffffffffffff 1e400 1b 1f .";

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._".contains(&byte)
}

pub fn changed(text: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut pieces: Vec<&[u8]> = text.chunk_by(|&left, &right| is_in_word(left) && is_in_word(right)).collect();
    let words: Vec<usize> = (0..pieces.len()).filter(|&at| is_in_word(pieces[at][0])).collect();
    let (Some(&at), Some(&other)) = (random.choice(&words), random.choice(&words)) else { return text.to_vec() };
    let known = random.choice(&*WORDS).unwrap().as_bytes();
    let number = random.choice(NUMBERS.split(' ').collect::<Vec<&str>>()).unwrap().as_bytes();
    let sign = random.choice(b"+-*/%<>&|^~!,:@=()[]{}$#\\\"'\n".chunks(1)).unwrap();
    let new: &[&[u8]] = match random.u32(..12) {
        0 => &[],
        1 => &[pieces[other]],
        2 => &[known, b" ", pieces[at]],
        3 => &[pieces[at], sign, pieces[other]],
        4 => &[pieces[at], sign, number],
        5 => &[pieces[at], sign, known],
        6 => &[number],
        _ if pieces[at][0].is_ascii_digit() => &[number],
        _ => &[known],
    };
    pieces.splice(at..=at, new.iter().copied());
    pieces.concat()
}

/// `first` with a few lines of `second` put in.
pub fn spliced(first: &[u8], second: &[u8], random: &mut Rng) -> Vec<u8> {
    let [mut lines, others]: [Vec<&[u8]>; 2] =
        [first, second].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect());
    let (to, from) = (random.usize(..=lines.len()), random.usize(..=others.len()));
    lines.splice(to..to, others[from..].iter().take(random.usize(1..4)).copied());
    lines.concat()
}
