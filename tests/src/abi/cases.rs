//! The signatures to try.

use fastrand::Rng;

use super::{CType, Layout, Signature};

const CHAR: CType = CType::Integer("signed char", 7);
const SHORT: CType = CType::Integer("short", 15);
const INT: CType = CType::Integer("int", 31);
const LONG: CType = CType::Integer("long long", 63);
const WIDE: CType = CType::Integer("__int128", 127);
const HALF: CType = CType::Float("_Float16");
const FLOAT: CType = CType::Float("float");
const DOUBLE: CType = CType::Float("double");
const LONG_DOUBLE: CType = CType::Float("long double");
const QUAD: CType = CType::Float("quad");

/// The types that `...` would promote.
const NARROW: [CType; 7] = [
    CHAR,
    SHORT,
    FLOAT,
    HALF,
    CType::Integer("_Bool", 1),
    CType::Integer("unsigned char", 8),
    CType::Integer("unsigned short", 16),
];

fn record(members: &[CType]) -> CType {
    CType::Struct { members: members.to_vec(), layout: Layout::Natural }
}

fn array(element: CType, length: usize) -> CType {
    CType::Array { element: element.into(), length }
}

fn vector(lane: CType, lanes: usize) -> CType {
    CType::Vector { lane: lane.into(), lanes }
}

pub fn fixed_signatures() -> Vec<Signature> {
    let plain = |result: &CType, parameters: Vec<CType>| Signature {
        result: Some(result.clone()),
        parameters,
        variadic: Vec::new(),
    };
    let pair = record(&[LONG, LONG]);
    let four_floats = record(&[FLOAT, FLOAT, FLOAT, FLOAT]);
    let sixty_four_bytes = record(&[array(LONG, 8)]);
    let over_aligned = CType::Struct { members: vec![INT], layout: Layout::Aligned(64) };
    let mut signatures = vec![
        plain(&pair, vec![]),
        plain(&LONG, vec![LONG; 8]),
        plain(&LONG, vec![LONG; 9]),
        plain(&DOUBLE, vec![DOUBLE; 9]),
        plain(&CHAR, [&NARROW[..], &NARROW, &NARROW].concat()),
        plain(&QUAD, vec![QUAD; 9]),
        Signature { variadic: vec![[LONG, DOUBLE]; 10].concat(), ..plain(&INT, vec![CType::Pointer]) },
    ];
    for aggregate in [sixty_four_bytes, over_aligned, record(&[DOUBLE, INT]), CType::Complex("long double")] {
        signatures.push(plain(&aggregate, vec![INT, aggregate.clone(), INT]));
    }
    // Each value of several registers meets the end of the registers at every position.
    for (filler, value) in [(LONG, pair), (LONG, WIDE), (DOUBLE, four_floats), (DOUBLE, record(&[LONG, DOUBLE]))] {
        for before in 0..=9 {
            signatures
                .push(plain(&value, [vec![filler.clone(); before], vec![value.clone(), filler.clone()]].concat()));
        }
    }
    signatures
}

pub fn random_signature(random: &mut Rng) -> Signature {
    let is_variadic = random.u32(..4) == 0;
    let count = random.usize(..13);
    let mut parameters: Vec<CType> = (0..count).map(|_| random_type(random, 2)).collect();
    let mut variadic: Vec<CType> = Vec::new();
    if is_variadic {
        variadic = parameters.split_off(random.usize(..=count));
        variadic.retain(|argument| !NARROW.contains(argument));
        parameters.push(INT);
    }
    Signature { result: (random.u32(..10) > 0).then(|| random_type(random, 2)), parameters, variadic }
}

impl Signature {
    /// Whether it is fit for Windows. There gcc and LLVM pass `_Float16` differently, even to their runtime libraries.
    /// We follow gcc on `__float128` and LLVM on short vectors, so no peer agrees on a signature that has both.
    pub fn suits_windows(&self) -> bool {
        let text = format!("{self:?}");
        let has_short_vector =
            self.result.iter().chain(&self.parameters).chain(&self.variadic).any(|it| *it == vector(FLOAT, 2));
        !(text.contains("_Float16") || text.contains("quad") && has_short_vector)
    }
}

fn random_type(random: &mut Rng, depth: u32) -> CType {
    if depth == 0 || random.bool() {
        return random_scalar(random);
    }
    let count = random.usize(1..=4);
    match random.u32(..10) {
        0..=1 => record(&vec![random.choice([FLOAT, DOUBLE, vector(FLOAT, 4), vector(SHORT, 4)]).unwrap(); count]),
        2..=3 => CType::Union((0..count).map(|_| random_type(random, depth - 1)).collect()),
        _ => {
            let members = (0..count).map(|_| random_member(random, depth - 1)).collect();
            let layout = match random.u32(..12) {
                0 => Layout::Packed,
                1 => Layout::Aligned(random.choice([16, 32]).unwrap()),
                _ => Layout::Natural,
            };
            CType::Struct { members, layout }
        }
    }
}

fn random_member(random: &mut Rng, depth: u32) -> CType {
    match random.u32(..8) {
        0 => array(random_type(random, depth), random.usize(1..=4)),
        1 => {
            let (base, width) =
                random.choice([("unsigned char", 8), ("unsigned", 32), ("unsigned long long", 64)]).unwrap();
            CType::BitField { base, bits: random.u32(1..=width) }
        }
        _ => random_type(random, depth),
    }
}

fn random_scalar(random: &mut Rng) -> CType {
    match random.u32(..16) {
        0..=3 => random.choice(NARROW),
        4..=8 => random.choice([INT, LONG, CType::Integer("unsigned", 32), CType::Pointer]),
        9..=12 => random.choice([FLOAT, DOUBLE]),
        13 => random.choice([WIDE, LONG_DOUBLE]),
        14 => random.choice(["float", "double", "long double"]).map(CType::Complex),
        _ => random.choice([vector(FLOAT, 4), vector(DOUBLE, 2), vector(CHAR, 16), vector(INT, 4), vector(FLOAT, 2)]),
    }
    .unwrap()
}
