//! What a mnemonic may mean. The names are iced-x86's; only the other spellings are listed here.

use std::sync::LazyLock;

use iced_x86::Code;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::target::x86_64::catalogue;

/// The names of each condition, in the processor's order.
pub const CONDITIONS: [&str; 16] = [
    "o", "no", "b c nae", "ae nb nc", "e z", "ne nz", "be na", "a nbe", "s", "ns", "p pe", "np po", "l nge", "ge nl",
    "le ng", "g nle",
];

/// A further name, and the one whose forms it gains.
const ALIASES: &[(&str, &str)] = &[
    ("cbtw", "cbw"),
    ("cwtl", "cwde"),
    ("cltq", "cdqe"),
    ("cwtd", "cwd"),
    ("cltd", "cdq"),
    ("cqto", "cqo"),
    ("sal", "shl"),
    ("movabs", "mov"),
    ("movsx", "movsxd"),
    ("movd", "movq"),
    ("vmovd", "vmovq"),
    ("pushf", "pushfq"),
    ("popf", "popfq"),
    ("iret", "iretd"),
    ("lret", "retf"),
    ("ljmp", "jmp"),
    ("lcall", "call"),
    ("retn", "ret"),
    ("fwait", "wait"),
    ("xlat", "xlatb"),
    ("ud2a", "ud2"),
    ("ud2b", "ud1"),
    ("icebp", "int1"),
    ("loopz", "loope"),
    ("loopnz", "loopne"),
    ("fcompi", "fcomip"),
    ("fucompi", "fucomip"),
    ("fcmovnae", "fcmovb"),
    ("fcmovae", "fcmovnb"),
    ("fcmovna", "fcmovbe"),
    ("fcmova", "fcmovnbe"),
    ("xstorerng", "xstore"),
];

/// The predicates of float comparisons, by number. A predicate may have a long name too.
const FLOAT_PREDICATES: &str = "eq|eq_oq lt|lt_os le|le_os unord|unord_q neq|neq_uq nlt|nlt_us nle|nle_us ord|ord_q \
    eq_uq nge|nge_us ngt|ngt_us false|false_oq neq_oq ge|ge_os gt|gt_os true|true_uq eq_os lt_oq le_oq unord_s neq_us \
    nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os neq_os ge_oq gt_oq true_us";
const INTEGER_TYPES: &[&str] = &["ub", "uw", "ud", "uq", "b", "w", "d", "q"];

/// Families that spell their last immediate in the middle of the name: the start, the spellings and the endings.
const SPELLED_IMMEDIATES: &[(&str, &str, &[&str])] = &[
    ("cmp", FLOAT_PREDICATES, &["ps", "pd", "ss", "sd"]),
    ("vcmp", FLOAT_PREDICATES, &["ps", "pd", "ss", "sd", "ph", "sh"]),
    ("vpcmp", "eq lt le false neq nlt nle true", INTEGER_TYPES),
    ("vpcom", "lt le gt ge eq neq false true", INTEGER_TYPES),
];

/// The forms of each name that has more than the catalogue gives it.
static SPELLINGS: LazyLock<FxHashMap<String, Vec<Code>>> = LazyLock::new(spellings);

/// One way to understand a mnemonic.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub forms: &'static [Code],
    /// The bytes that a suffix stands for, or 0.
    pub size: usize,
    /// The same for the source of an extension.
    pub source_size: usize,
    pub immediate: Option<i64>,
}

fn spellings() -> FxHashMap<String, Vec<Code>> {
    let own = |name: &str| catalogue::named(name).unwrap_or_default();
    let gain = |&(new, old): &(&str, &str)| (new.to_owned(), [own(new), own(old)].concat());
    let mut forms: FxHashMap<String, Vec<Code>> = ALIASES.iter().map(gain).collect();
    for (start, end) in [("j", ""), ("set", ""), ("cmov", ""), ("cmp", "xadd")] {
        for condition in CONDITIONS {
            let names: Vec<String> = condition.split(' ').map(|it| [start, it, end].concat()).collect();
            let codes = names.iter().find_map(|name| catalogue::named(name)).unwrap_or_default();
            forms.extend(names.into_iter().map(|name| (name, codes.to_vec())));
        }
    }
    forms
}

/// In the order in which to try them. Empty for a word that is no mnemonic.
pub fn readings(name: &str, is_intel: bool) -> SmallVec<[Reading; 4]> {
    let mut readings: SmallVec<[Reading; 4]> = SmallVec::new();
    let mut add = |name: &str, reading: Reading| {
        let forms = SPELLINGS.get(name).map(Vec::as_slice).or_else(|| catalogue::named(name));
        readings.extend(forms.map(|forms| Reading { forms, ..reading }));
    };
    let plain = Reading::default();
    add(name, plain);
    if let Some(stem) = name.strip_suffix('q') {
        add(&format!("{stem}64"), plain);
    }
    if let Some((stem, immediate)) = spelled_immediate(name) {
        add(&stem, Reading { immediate: Some(immediate), ..plain });
    }
    let suffixes: &[(&str, usize)] = match name.as_bytes() {
        [b'f', b'i', ..] => &[("s", 2), ("l", 4), ("ll", 8), ("q", 8)],
        [b'f', ..] => &[("w", 2), ("s", 4), ("l", 8), ("t", 10)],
        _ => &[("b", 1), ("w", 2), ("l", 4), ("q", 8), ("x", 16), ("y", 32), ("z", 64)],
    };
    // Intel's syntax has suffixes only where no operand could give the size.
    if !is_intel
        || ["push", "pop", "ret", "iret", "leave", "enter", "sys", "call", "jmp"].iter().any(|it| name.starts_with(it))
    {
        for &(suffix, size) in suffixes {
            if let Some(stem) = name.strip_suffix(suffix) {
                add(stem, Reading { size, ..plain });
            }
        }
    }
    for (start, stem) in [("movs", "movsx"), ("movz", "movzx")] {
        let size = |letter: &u8| b"bwlq".iter().position(|it| it == letter).map(|power| 1usize << power);
        let letters = name.strip_prefix(stem).or(name.strip_prefix(start)).unwrap_or("").as_bytes();
        match *letters.iter().map(size).collect::<SmallVec<[Option<usize>; 4]>>() {
            [Some(source_size)] => add(stem, Reading { source_size, ..plain }),
            [Some(source_size), Some(size)] => add(stem, Reading { source_size, size, ..plain }),
            _ => {}
        }
    }
    readings
}

/// `cmpltps` is `cmpps` with 1.
fn spelled_immediate(name: &str) -> Option<(String, i64)> {
    if let Some((start, rest)) = name.split_once("pclmul") {
        let immediate =
            [("lqlqdq", 0), ("hqlqdq", 1), ("lqhqdq", 16), ("hqhqdq", 17)].iter().find(|it| it.0 == rest)?.1;
        return Some((format!("{start}pclmulqdq"), immediate));
    }
    SPELLED_IMMEDIATES.iter().find_map(|&(start, spellings, endings)| {
        let rest = name.strip_prefix(start)?;
        endings.iter().find_map(|ending| {
            let middle = rest.strip_suffix(ending)?;
            let number = spellings.split_whitespace().position(|names| names.split('|').any(|it| it == middle))?;
            (start != "cmp" || number < 8).then(|| (format!("{start}{ending}"), number as i64))
        })
    })
}

/// The byte of a prefix that is written as a word.
pub fn prefix(word: &str) -> Option<u8> {
    Some(match word {
        "lock" => 0xf0,
        "rep" | "repe" | "repz" | "xrelease" => 0xf3,
        "repne" | "repnz" | "xacquire" | "bnd" => 0xf2,
        "data16" => 0x66,
        "addr32" => 0x67,
        "es" => 0x26,
        "cs" => 0x2e,
        "ss" => 0x36,
        "ds" | "notrack" => 0x3e,
        "fs" => 0x64,
        "gs" => 0x65,
        "rex" => 0x40,
        "rex64" => 0x48,
        _ => {
            let bit = |letter: char| "bxrw".find(letter).map(|place| 1u8 << place);
            word.strip_prefix("rex.")?.chars().try_fold(0x40, |byte, letter| Some(byte | bit(letter)?))?
        }
    })
}
