//! The operands of a form: what each accepts, the bits that it becomes, and the way back to text.

use super::number::{Number, small_float};
use super::read::Item;
use super::register::{Lanes, Named, STACK, ZERO};
use super::system;
use super::table::bits_marked;
use std::fmt::Write;

const CONDITIONS: [&str; 16] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"];
pub const SHIFTS: [&str; 4] = ["lsl", "lsr", "asr", "ror"];
pub const EXTENSIONS: [&str; 8] = ["uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx"];
/// The furthest that an extended register can be shifted.
const MOST_EXTENDED: u32 = 4;

/// One item of a form's text.
#[derive(Clone, Debug)]
pub struct Piece {
    pub kind: Kind,
    /// The masks of the field's parts, highest first.
    parts: [u32; 3],
    /// A second field that holds the same.
    twin: u32,
    /// It may be left out, and its field is then zero.
    pub is_optional: bool,
    /// It may be left to the linker.
    pub is_relocatable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// `[`, `]` or `!`.
    Mark(u8),
    Word(Box<str>),
    Constant(i64),
    FloatZero,
    /// Such as `lsl #12`.
    Modifier(Box<str>, i64),
    Register {
        bank: u8,
        lanes: Lanes,
        numbering: Numbering,
    },
    /// This many consecutive vector registers, in braces.
    List(u8, Lanes),
    /// A lane's number in brackets, less this.
    Index(u32),
    Number(Number),
    Float,
    /// `lsl` by a multiple of `unit`.
    ShiftLeft {
        unit: u32,
        most: u32,
    },
    /// One of the first `kinds` shifts, in a register of `size` bits.
    Shift {
        kinds: u32,
        size: u32,
    },
    /// An extension and a shift, and whether the register that it reads must have 64 bits or must not.
    Extension(Option<bool>),
    Condition,
    /// Of an alias that tests the opposite.
    InverseCondition,
    Prefetch,
    SystemRegister,
    /// An operation of this instruction, and whether it takes a register.
    SystemOperation(Box<str>, bool),
    /// `c0` to `c15`.
    Control,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// 31 is the zero register, or just another vector.
    Plain,
    /// 31 is the stack pointer.
    Stack,
    /// There is no 31.
    Neither,
    /// The first of a pair, and the second. The field holds half the number.
    Even,
    Odd,
}

impl Piece {
    pub fn parse_all(operands: &str, pattern: &[u8]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for item in operands.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (opening, rest) = item.split_at(usize::from(item.starts_with('[')));
            let (operand, closing) = rest.split_at(rest.trim_end_matches([']', '!']).len());
            pieces.extend(opening.bytes().map(|mark| Piece::fixed(Kind::Mark(mark))));
            pieces.push(Piece::parse(operand, pattern));
            pieces.extend(closing.bytes().map(|mark| Piece::fixed(Kind::Mark(mark))));
        }
        pieces
    }

    fn fixed(kind: Kind) -> Piece {
        Piece { kind, parts: [0; 3], twin: 0, is_optional: false, is_relocatable: false }
    }

    /// `kind:fields`, where `@` before it lets the linker fill it in, `?` after it makes it optional, and `n=m` puts
    /// it in two fields. Without a colon it is fixed text, in which a number may be a product.
    fn parse(text: &str, pattern: &[u8]) -> Piece {
        let Some((kind, letters)) = text.split_once(':') else {
            let product = |text: &str| text.split('*').map(|it| it.parse::<i64>().expect("a number")).product();
            return Piece::fixed(match text.split_once('#') {
                None => Kind::Word(text.into()),
                Some(("", "0.0")) => Kind::FloatZero,
                Some(("", number)) => Kind::Constant(product(number)),
                Some((name, number)) => Kind::Modifier(name.into(), product(number)),
            });
        };
        let (own, twin) = letters.split_once('=').unwrap_or((letters.trim_end_matches('?'), ""));
        let masks =
            |letters: &str, index: usize| letters.as_bytes().get(index).map_or(0, |&it| bits_marked(pattern, it));
        Piece {
            kind: Kind::named(kind.trim_start_matches('@')).unwrap_or_else(|| panic!("no operand is called `{kind}`")),
            parts: [0, 1, 2].map(|index| masks(own, index)),
            twin: masks(twin, 0),
            is_optional: letters.ends_with('?'),
            is_relocatable: kind.starts_with('@'),
        }
    }

    /// The bits of the word that it sets.
    pub fn bits(&self) -> u32 {
        self.parts.iter().fold(self.twin, |bits, part| bits | part)
    }

    pub fn width(&self) -> u32 {
        self.parts.iter().map(|part| part.count_ones()).sum()
    }

    /// Spreads the field's value over its places in a word, if it fits.
    pub fn place(&self, field: u32) -> Option<u32> {
        let spread =
            |parts: &[u32]| places(parts).zip(0..).fold(0, |word, (place, bit)| word | (field >> bit & 1) << place);
        (field >> self.width() == 0).then(|| spread(&self.parts) | spread(&[self.twin]))
    }

    /// The field's value in a word, unless its twin differs.
    pub fn field(&self, word: u32) -> Option<u32> {
        let gather =
            |parts: &[u32]| places(parts).zip(0..).fold(0, |field, (place, bit)| field | (word >> place & 1) << bit);
        Some(gather(&self.parts)).filter(|&field| self.twin == 0 || gather(&[self.twin]) == field)
    }
}

/// The places of a field's bits, from its lowest.
fn places(parts: &[u32]) -> impl Iterator<Item = u32> {
    parts.iter().rev().flat_map(|&part| {
        let rests = std::iter::successors(Some(part), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(u32::trailing_zeros)
    })
}

impl Kind {
    fn named(text: &str) -> Option<Kind> {
        let (head, detail) = text.split_once('.').unwrap_or((text, ""));
        let (name, digits) = head.split_at(head.trim_end_matches(|it: char| it.is_ascii_digit()).len());
        let parameter: u32 = digits.parse().unwrap_or(0);
        if let [bank @ b'A'..=b'Z', numbering @ ..] = name.as_bytes() {
            let numbering = match numbering {
                b"" => Numbering::Plain,
                b"s" => Numbering::Stack,
                b"n" => Numbering::Neither,
                b"even" => Numbering::Even,
                b"odd" => Numbering::Odd,
                _ => return None,
            };
            let lanes = Lanes::parse(detail).unwrap_or_default();
            return Some(Kind::Register { bank: bank.to_ascii_lowercase(), lanes, numbering });
        }
        Some(match name {
            "list" => Kind::List(parameter as u8, Lanes::parse(detail)?),
            "index" => Kind::Index(parameter),
            "float" => Kind::Float,
            "lsl" if parameter == 0 => Kind::ShiftLeft { unit: 1, most: MOST_EXTENDED },
            "lsl" => Kind::ShiftLeft { unit: parameter, most: 32 - parameter },
            "piece" => Kind::ShiftLeft { unit: 16, most: parameter - 16 },
            "shift" => Kind::Shift { kinds: 3, size: parameter },
            "rotation" => Kind::Shift { kinds: 4, size: parameter },
            "extension" => Kind::Extension((parameter != 0).then_some(parameter == 64)),
            "condition" => Kind::Condition,
            "inverse" => Kind::InverseCondition,
            "prefetch" => Kind::Prefetch,
            "system" => Kind::SystemRegister,
            "operation" | "bare" => Kind::SystemOperation(detail.into(), name == "operation"),
            "control" => Kind::Control,
            _ => Kind::Number(Number::named(name, parameter)?),
        })
    }

    /// Whether a symbol that stands for a constant may be written for it.
    pub fn takes_number(&self) -> bool {
        matches!(self, Kind::Number(_) | Kind::Constant(_) | Kind::Prefetch)
    }

    /// The field for what was written. It may still be too wide.
    pub fn encode(&self, width: u32, item: &Item, previous: i64) -> Option<u32> {
        let matches = |holds: bool| holds.then_some(0);
        let within = |value: i64, most: u32| u32::try_from(value).ok().filter(|&value| value <= most);
        let position = |names: &[&str], name: &str| names.iter().position(|&it| it == name).map(|it| it as u32);
        match (self, item) {
            (Kind::Mark(mark), Item::Mark(written)) => matches(mark == written),
            (Kind::Word(word), Item::Name(name, _)) => matches(**word == **name),
            (Kind::Word(word), &Item::Register(register, _)) => matches(Named::parse(word) == Some(register)),
            (Kind::Constant(value), Item::Constant(written)) => matches(value == written),
            (Kind::FloatZero, Item::Constant(0)) => Some(0),
            (Kind::FloatZero, Item::Float(value)) => matches(value.to_bits() == 0),
            (Kind::Modifier(name, amount), Item::Modifier(written, by)) => matches(**name == **written && amount == by),
            (&Kind::Register { bank, lanes, numbering }, Item::Register(register, _)) => {
                numbering.encode(register.number).filter(|_| register.bank == bank && lanes.accepts(register.lanes))
            }
            (Kind::List(count, lanes), Item::List(first, written)) if count == written && *lanes == first.lanes => {
                Some(first.number.into())
            }
            (&Kind::Index(first), &Item::Index(index)) => within(index, 15)?.checked_sub(first),
            (Kind::Number(number), &Item::Constant(value)) => number.encode(width, value, previous),
            (Kind::Float, &Item::Float(value)) => (0..256).find(|&bits| small_float(bits) == value),
            (Kind::Float, &Item::Constant(value)) => self.encode(width, &Item::Float(value as f64), previous),
            (&Kind::ShiftLeft { unit, most }, &Item::Modifier("lsl", amount)) => {
                within(amount, most).filter(|amount| amount % unit == 0).map(|amount| amount / unit)
            }
            (&Kind::Shift { kinds, size }, &Item::Modifier(name, amount)) => {
                Some(position(&SHIFTS[..kinds as usize], name)? << 6 | within(amount, size - 1)?)
            }
            (Kind::Extension(_), Item::Name(name, _)) => {
                self.encode(width, &Item::Modifier(EXTENSIONS[position(&EXTENSIONS, name)? as usize], 0), previous)
            }
            (&Kind::Extension(is_wide), &Item::Modifier(name, amount)) => {
                let option =
                    position(&EXTENSIONS, name).filter(|it| is_wide.is_none_or(|wide| wide == (it & 3 == 3)))?;
                Some(option << 3 | within(amount, MOST_EXTENDED)?)
            }
            (Kind::Condition, Item::Name(name, _)) => condition(name),
            (Kind::InverseCondition, Item::Name(name, _)) => condition(name).filter(|&it| it < 14).map(|it| it ^ 1),
            (Kind::Prefetch, Item::Name(name, _)) => (0..24).find(|&bits| prefetch(bits) == **name),
            (Kind::Prefetch, &Item::Constant(value)) => within(value, 31),
            (Kind::SystemRegister, Item::Name(name, _)) => system::register(name),
            (Kind::SystemOperation(mnemonic, takes), Item::Name(name, _)) => system::operation(mnemonic, name, *takes),
            (Kind::Control, Item::Name(name, _)) => name.strip_prefix('c')?.parse().ok(),
            _ => None,
        }
    }

    /// Appends the text of any kind but a number, unless the field holds none of its values.
    pub fn print(&self, field: u32, out: &mut String) -> Option<()> {
        let written = match *self {
            Kind::Mark(mark) => out.write_char(mark.into()),
            Kind::Word(ref word) => out.write_str(word),
            Kind::Constant(value) => write!(out, "#{value}"),
            Kind::FloatZero => out.write_str("#0.0"),
            Kind::Modifier(ref name, amount) => write!(out, "{name} #{amount}"),
            Kind::Register { bank, lanes, numbering } => {
                write!(out, "{}", Named { bank, lanes, number: numbering.decode(field as u8)? })
            }
            Kind::List(count, lanes) => {
                let member = |step: u8| Named { bank: b'v', lanes, number: (field as u8 + step) % 32 }.to_string();
                write!(out, "{{{}}}", (0..count).map(member).collect::<Vec<String>>().join(", "))
            }
            Kind::Index(first) => write!(out, "[{}]", first + field),
            Kind::Number(_) => return None,
            Kind::Float => write!(out, "#{:?}", small_float(field)),
            Kind::ShiftLeft { unit, most } => write!(out, "lsl #{}", Some(field * unit).filter(|&it| it <= most)?),
            Kind::Shift { kinds, size } => {
                let name = SHIFTS[..kinds as usize].get(field as usize >> 6).filter(|_| field & 63 < size)?;
                write!(out, "{name} #{}", field & 63)
            }
            Kind::Extension(_) => {
                let (name, amount) = (EXTENSIONS[field as usize >> 3], field & 7);
                self.encode(6, &Item::Modifier(name, amount.into()), 0)?;
                if amount == 0 { out.write_str(name) } else { write!(out, "{name} #{amount}") }
            }
            Kind::Condition => out.write_str(CONDITIONS[field as usize]),
            Kind::InverseCondition => out.write_str(CONDITIONS[..14].get(field as usize ^ 1)?),
            // Not every assembler has names for the system cache, and some take the rest for another instruction.
            Kind::Prefetch if field >= 24 => return None,
            Kind::Prefetch if field & 6 == 6 => write!(out, "#{field}"),
            Kind::Prefetch => out.write_str(&prefetch(field)),
            Kind::SystemRegister => out.write_str(&system::portable_register_name(field)?),
            Kind::SystemOperation(ref mnemonic, takes) => {
                out.write_str(system::operation_name(mnemonic, field, takes)?)
            }
            Kind::Control => write!(out, "c{field}"),
        };
        written.ok()
    }
}

impl Numbering {
    fn encode(self, number: u8) -> Option<u32> {
        let field = match (self, number) {
            (Numbering::Stack, STACK) => 31,
            (_, STACK) | (Numbering::Stack | Numbering::Neither, ZERO) => return None,
            (Numbering::Even | Numbering::Odd, _) if (number & 1 == 0) != (self == Numbering::Even) => return None,
            (Numbering::Even | Numbering::Odd, _) => number / 2,
            _ => number,
        };
        Some(field.into())
    }

    fn decode(self, field: u8) -> Option<u8> {
        match (self, field) {
            (Numbering::Stack, 31) => Some(STACK),
            (Numbering::Neither, 31) => None,
            (Numbering::Even, _) => Some(2 * field),
            (Numbering::Odd, _) => Some(2 * field + 1),
            _ => Some(field),
        }
    }
}

pub fn condition(name: &str) -> Option<u32> {
    match name {
        "cs" => condition("hs"),
        "cc" => condition("lo"),
        _ => CONDITIONS.iter().position(|&it| it == name).map(|it| it as u32),
    }
}

fn prefetch(bits: u32) -> String {
    let bits = bits as usize;
    [["pld", "pli", "pst"][bits >> 3], ["l1", "l2", "l3", "slc"][bits >> 1 & 3], ["keep", "strm"][bits & 1]].concat()
}
