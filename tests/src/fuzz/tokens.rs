//! Changes a module's tokens, lines or bytes.

use std::ops::Range;

use fastrand::Rng;

const ODD_TOKENS: &str = "0|-1|255|2147483648|4294967296|9223372036854775807|18446744073709551615|\
    18446744073709551616|1.0e999|0x7FF8000000000000|undef|poison|null|zeroinitializer|true|void|label|metadata|token|\
    \"\"|\"|\\|@|%|!|!{}|#9|!9|%99|...|{}|*|(|)|{|}|<|>|[|]|,|;|volatile|atomic|musttail|unreachable|distinct";
const TYPES: &str = "i1|i2|i7|i8|i16|i24|i32|i33|i64|i65|i128|i129|i1000|half|bfloat|float|double|fp128|x86_fp80|ptr|\
    {}|{ i8 }|<{ i8, i64 }>|{ double, i1, ptr }|[0 x i8]|[5 x float]|<1 x i1>|<3 x i24>|<2 x ptr>|<9 x i1>|<4 x i32>|\
    <2 x half>|<2 x x86_fp80>|<3 x double>|<1 x i128>";
const NUMBERS: &str = "0|1|-1|2|3|7|8|31|32|63|64|65|128|255|4096|65536|2147483647|-2147483648|4294967295|\
    4294967296|9223372036854775807|-9223372036854775808|18446744073709551615|undef|poison";
/// Words that can stand for each other.
const FAMILIES: &[&str] = &[
    "add|sub|mul|udiv|sdiv|urem|srem|shl|lshr|ashr|and|or|xor",
    "fadd|fsub|fmul|fdiv|frem",
    "trunc|zext|sext|bitcast|fptosi|fptoui|sitofp|uitofp|fpext|fptrunc|ptrtoint|inttoptr",
    "call|tail call|musttail call|call fastcc|call preserve_mostcc|call ghccc|call tailcc|call swiftcc|call win64cc",
    "load|load volatile|load atomic",
    "noundef|zeroext|signext|inreg|nest|returned|byval(i64)|byval([300 x i8]) align 32|sret(i64)|swiftself",
    "nounwind|naked|sspreq|sspstrong|optsize|returns_twice|noreturn|noredzone|alignstack(64)|optnone|cold",
    "internal|private|weak|linkonce_odr|common|external|extern_weak|available_externally|dso_local|hidden|thread_local",
];

pub struct Original<'a> {
    tokens: Vec<&'a str>,
    /// The tokens that are not blank.
    words: Vec<usize>,
    lines: Vec<Range<usize>>,
    pub names_target: bool,
}

/// A token of the same kind mostly gets past the parser, to the checks and passes behind it.
fn kind(token: &str) -> u8 {
    match token.as_bytes() {
        [b'i', b'0'..=b'9', ..] | b"ptr" | b"float" | b"double" => b'i',
        [b'a'..=b'z', ..] => b'a',
        [b'0'..=b'9' | b'-', ..] => b'0',
        [b'!', b'A'..=b'Z' | b'a'..=b'z', ..] => b'N',
        bytes => bytes.first().copied().unwrap_or(0),
    }
}

fn one_of<'a>(choices: &'a str, random: &mut Rng) -> &'a str {
    random.choice(choices.split('|').collect::<Vec<&str>>()).unwrap()
}

impl<'a> Original<'a> {
    pub fn new(text: &'a str) -> Original<'a> {
        let is_word = |character: char| character.is_alphanumeric() || "%@!#._-$+".contains(character);
        let halves =
            |piece: &'a str| <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(|it| !is_word(it)).len()));
        let (mut tokens, mut lines): (Vec<&str>, Vec<Range<usize>>) = Default::default();
        for line in text.split_inclusive('\n').chain([" ;"]) {
            let start = tokens.len();
            tokens.extend(line.split_inclusive(|it| !is_word(it)).flat_map(halves).filter(|token| !token.is_empty()));
            lines.push(start..tokens.len());
        }
        let words = (0..tokens.len()).filter(|&index| !tokens[index].trim().is_empty()).collect();
        Original { tokens, words, lines, names_target: text.contains("target triple") }
    }

    pub fn damaged(&self, random: &mut Rng) -> Vec<u8> {
        let (mut tokens, mut lines) = (self.tokens.clone(), self.lines.clone());
        for _ in 0..random.choice([1, 1, 1, 2, 4]).unwrap() {
            let line = random.usize(..lines.len());
            let near = line.saturating_add_signed(random.isize(-8..8)).min(lines.len() - 1);
            match random.u32(..16) {
                0 => lines[line] = 0..0,
                1 => lines.swap(line, near),
                2 => lines.insert(line, lines[near].clone()),
                _ => self.change_token(&mut tokens, random),
            }
        }
        let mut bytes: Vec<u8> = Vec::new();
        lines.into_iter().flatten().for_each(|index| bytes.extend_from_slice(tokens[index].as_bytes()));
        let at = random.usize(..=bytes.len());
        match random.u32(..40) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, random.u8(..)),
            _ => {}
        }
        bytes
    }

    fn change_token(&self, tokens: &mut [&'a str], random: &mut Rng) {
        let has_meaning = |&place: &usize| self.tokens[self.words[place]].len() > 1 || place % 4 == 0;
        let mut places = std::iter::repeat_with(|| random.usize(..self.words.len()));
        let place = places.find(|place| has_meaning(place) || kind(self.tokens[self.words[*place]]) == b'0').unwrap();
        let old = self.tokens[self.words[place]];
        let reach = random.choice([40, self.words.len()]).unwrap();
        let others = &self.words[place.saturating_sub(reach)..self.words.len().min(place + reach)];
        let family = FAMILIES.iter().find(|family| family.split('|').any(|word| word == old));
        let new = match (random.u32(..16), kind(old), family) {
            (0, ..) => "",
            (1, ..) => self.tokens[*random.choice(others).unwrap()],
            (2, ..) => one_of(ODD_TOKENS, random),
            (3..12, b'i', _) => one_of(TYPES, random),
            (3..12, b'0', _) => one_of(NUMBERS, random),
            (3..12, _, Some(family)) => one_of(family, random),
            (3..6, b'%', _) => one_of("undef|poison|zeroinitializer", random),
            _ => {
                let mut alike = (0..200).map(|_| self.tokens[*random.choice(others).unwrap()]);
                alike.find(|&token| kind(token) == kind(old) && token != old).unwrap_or("null")
            }
        };
        // Changing every mention of a type or name keeps much of a module valid.
        if random.u32(..if kind(old) == b'i' { 2 } else { 8 }) == 0 {
            tokens.iter_mut().filter(|token| **token == old).for_each(|token| *token = new);
        }
        tokens[self.words[place]] = new;
    }
}
