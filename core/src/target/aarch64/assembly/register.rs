//! Registers as they are written.

use std::fmt;

/// What follows the dot of a vector register: a count of lanes, or 0 beside an index, and their letter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes(pub u8, pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Named {
    /// The letter before the number.
    pub bank: u8,
    pub number: u8,
    pub lanes: Lanes,
}

pub const ZERO: u8 = 31;
/// It is encoded as 31 too.
pub const STACK: u8 = 32;

impl Lanes {
    pub fn parse(text: &str) -> Option<Lanes> {
        let (count, letter) = text.split_at_checked(text.len().checked_sub(1)?)?;
        let count = if count.is_empty() { 0 } else { count.parse().ok().filter(|&count| count != 0)? };
        "bhsdq".contains(letter).then(|| Lanes(count, letter.as_bytes()[0]))
    }

    /// A lane may also be written with its whole vector's shape, as in `v1.4s[2]`.
    pub fn accepts(self, written: Lanes) -> bool {
        self == written || self == Lanes(0, written.1)
    }
}

impl Named {
    /// `name` is in lower case.
    pub fn parse(name: &str) -> Option<Named> {
        if let Some((register, lanes)) = name.split_once('.') {
            return Named::parse(register)?.with_lanes(lanes);
        }
        let (bank, number) = match name.as_bytes() {
            b"sp" => (b'x', STACK),
            b"wsp" => (b'w', STACK),
            b"fp" => (b'x', 29),
            b"lr" => (b'x', 30),
            b"ip0" => (b'x', 16),
            b"ip1" => (b'x', 17),
            &[bank @ (b'w' | b'x'), b'z', b'r'] => (bank, ZERO),
            &[bank, ones @ b'0'..=b'9'] => (bank, ones - b'0'),
            &[bank, tens @ b'1'..=b'3', ones @ b'0'..=b'9'] if (tens, ones) < (b'3', b'2') => {
                (bank, 10 * (tens - b'0') + ones - b'0')
            }
            _ => return None,
        };
        b"wxbhsdqv".contains(&bank).then_some(Named { bank, number, lanes: Lanes::default() })
    }

    pub fn with_lanes(self, text: &str) -> Option<Named> {
        Some(Named { lanes: Lanes::parse(text)?, ..self }).filter(|_| self.bank == b'v')
    }

    pub fn is_general(self) -> bool {
        matches!(self.bank, b'w' | b'x')
    }
}

impl fmt::Display for Named {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bank, Lanes(count, letter)) = (char::from(self.bank), self.lanes);
        match self.number {
            STACK if bank == 'w' => formatter.write_str("wsp"),
            STACK => formatter.write_str("sp"),
            ZERO if self.is_general() => write!(formatter, "{bank}zr"),
            number if letter == 0 => write!(formatter, "{bank}{number}"),
            number if count == 0 => write!(formatter, "{bank}{number}.{}", char::from(letter)),
            number => write!(formatter, "{bank}{number}.{count}{}", char::from(letter)),
        }
    }
}
