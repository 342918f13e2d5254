//! The table of instructions, from which they are read, encoded and printed.
//!
//! The files in `tables/` hold classes and sets. A class is a line `PATTERN | SETS | OPERANDS`, then its members,
//! indented:
//!
//! ```text
//! set R  R N: 0 W 32 | 1 X 64
//! *?011010 100mmmmm cccc0?nn nnnddddd | R | $R:d, $R:n, $R:m, condition:c
//!     csel 0_0, csinc 0_1, csinv 1_0, csneg 1_1
//! ```
//!
//! - The pattern is the word, top bit first. A small letter marks a field, which is zero if no operand names it.
//! - A member is a mnemonic and the bits for the `?`s.
//! - A set lists alternatives: the bits for the `*`s, then a text for each column, which replaces `$` and the column's
//!   letter. `-` is empty. A class's second set fills the `+`s and its third the `^`s, and `A/B` joins two sets.
//! - An operand is text to be matched, or `kind:fields` with the fields' letters, highest first; see `Piece::parse`.
//! - `~` marks a member or alternative that is read but never printed.
//!
//! Each member with each choice from the sets is a form. Reading and printing both take the first form that fits, so
//! an alias stands before what it stands for. A class is expanded when a mnemonic first needs it.

use super::operand::Piece;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::{Arc, LazyLock, OnceLock};

const FILES: [&str; 5] = [
    include_str!("tables/integer.txt"),
    include_str!("tables/control.txt"),
    include_str!("tables/memory.txt"),
    include_str!("tables/float.txt"),
    include_str!("tables/vector.txt"),
];

pub static TABLE: LazyLock<Table> = LazyLock::new(Table::read);

pub struct Table {
    classes: Vec<Class>,
    /// The lines of each set, from its columns on.
    sets: FxHashMap<&'static str, Vec<&'static str>>,
    /// The classes that have a mnemonic, or if the flag is set, that have mnemonics which start so and then vary.
    by_mnemonic: FxHashMap<(&'static str, bool), SmallVec<[u16; 4]>>,
}

struct Class {
    heading: &'static str,
    members: Vec<&'static str>,
    /// Sorted by mnemonic, and otherwise in the table's order.
    forms: OnceLock<Vec<Form>>,
}

pub struct Form {
    pub mnemonic: Box<str>,
    /// With zeros in the operands' fields.
    pub word: u32,
    /// The bits that no operand sets.
    pub mask: u32,
    pub pieces: Arc<[Piece]>,
    pub is_printed: bool,
    pub id: FormId,
}

/// A class, and a place among its forms.
#[derive(Clone, Copy)]
pub struct FormId(pub u16, pub u16);

/// A class with one alternative chosen from each of the sets so far.
#[derive(Clone)]
struct Choice {
    pattern: Vec<u8>,
    columns: Vec<(&'static str, &'static str)>,
    is_printed: bool,
}

impl Table {
    fn read() -> Table {
        let mut table = Table { classes: Vec::new(), sets: FxHashMap::default(), by_mnemonic: FxHashMap::default() };
        let mut last_set = "";
        for line in FILES.iter().flat_map(|file| file.lines()).filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            if let Some((name, rest)) = line.strip_prefix("set ").and_then(|set| set.split_once(' ')) {
                last_set = name;
                assert!(table.sets.insert(name, vec![rest]).is_none(), "two sets are called {name}");
            } else if let Some(rest) = line.strip_prefix("    |") {
                table.sets.entry(last_set).or_default().push(rest);
            } else if line.starts_with(' ') {
                line.split(',').for_each(|member| table.add_member(member.trim_ascii()));
            } else {
                table.classes.push(Class { heading: line, members: Vec::new(), forms: OnceLock::new() });
            }
        }
        table
    }

    fn add_member(&mut self, member: &'static str) {
        let class = self.classes.len() - 1;
        self.classes[class].members.push(member);
        let name = member.trim_start_matches('~');
        let (start, rest) = name.split_at(name.find([' ', '$']).unwrap_or(name.len()));
        self.by_mnemonic.entry((start, rest.starts_with('$'))).or_default().push(class as u16);
    }

    /// The forms of a mnemonic, in the table's order.
    pub fn forms_of<'t>(&'t self, mnemonic: &'t str) -> impl Iterator<Item = &'t Form> {
        const LONGEST_START: usize = 12;
        let starts = (0..=LONGEST_START).filter_map(|length| Some((mnemonic.get(..length)?, true)));
        let by_mnemonic: &FxHashMap<(&str, bool), _> = &self.by_mnemonic;
        let mut classes: SmallVec<[u16; 32]> =
            starts.chain([(mnemonic, false)]).filter_map(|key| by_mnemonic.get(&key)).flatten().copied().collect();
        classes.sort_unstable();
        classes.dedup();
        classes.into_iter().flat_map(move |class| {
            let forms = self.class_forms(class);
            let first = forms.partition_point(|form| *form.mnemonic < *mnemonic);
            forms[first..].iter().take_while(move |form| *form.mnemonic == *mnemonic)
        })
    }

    pub fn forms(&self) -> impl Iterator<Item = &Form> {
        (0..self.classes.len() as u16).flat_map(|class| self.class_forms(class))
    }

    pub fn form(&self, FormId(class, place): FormId) -> &Form {
        &self.class_forms(class)[usize::from(place)]
    }

    fn class_forms(&self, index: u16) -> &[Form] {
        let class = &self.classes[usize::from(index)];
        class.forms.get_or_init(|| {
            let mut forms = self.expand(class);
            forms.sort_by(|first, second| first.mnemonic.cmp(&second.mnemonic));
            forms.iter_mut().zip(0..).for_each(|(form, place)| form.id = FormId(index, place));
            forms
        })
    }

    fn expand(&self, class: &Class) -> Vec<Form> {
        let [pattern, sets, operands] = class.heading.split('|').collect::<Vec<&str>>()[..] else {
            panic!("`{}` is not a class", class.heading)
        };
        let pattern: Vec<u8> = pattern.bytes().filter(|&byte| byte != b' ').collect();
        assert_eq!(pattern.len(), 32, "{}", class.heading);
        let mut choices = vec![Choice { pattern, columns: Vec::new(), is_printed: true }];
        for (names, placeholder) in sets.split_whitespace().zip(*b"*+^") {
            let choose = |choice| names.split('/').flat_map(move |name| self.choose(choice, name, placeholder));
            choices = choices.iter().flat_map(choose).collect();
        }

        let mut forms = Vec::new();
        for choice in choices {
            let pieces: Arc<[Piece]> = Piece::parse_all(&choice.substitute(operands), &choice.pattern).into();
            let mask = !pieces.iter().fold(0, |bits, piece| bits | piece.bits());
            for member in &class.members {
                let (name, bits) = member.split_once(' ').unwrap_or((member, ""));
                let pattern = fill(&choice.pattern, b'?', bits);
                assert!(pattern.iter().all(u8::is_ascii_alphanumeric), "`{}` is not filled in", class.heading);
                forms.push(Form {
                    mnemonic: choice.substitute(name.trim_start_matches('~')).into(),
                    word: bits_marked(&pattern, b'1'),
                    mask,
                    pieces: pieces.clone(),
                    is_printed: choice.is_printed && !name.starts_with('~'),
                    id: FormId(0, 0),
                });
            }
        }
        forms
    }

    fn choose(&self, earlier: &Choice, set: &str, placeholder: u8) -> Vec<Choice> {
        let lines = &self.sets[set];
        let (columns, first) = lines[0].split_once(':').expect("a set names its columns");
        let alternatives = std::iter::once(first).chain(lines[1..].iter().copied()).flat_map(|line| line.split('|'));
        let choose = |alternative: &'static str| {
            let mut texts = alternative.split_whitespace().map(|text| if text == "-" { "" } else { text });
            let bits = texts.next().expect("an alternative starts with its bits");
            Choice {
                pattern: fill(&earlier.pattern, placeholder, bits.trim_start_matches('~')),
                columns: earlier.columns.iter().copied().chain(columns.split_whitespace().zip(texts)).collect(),
                is_printed: earlier.is_printed && !bits.starts_with('~'),
            }
        };
        alternatives.map(choose).collect()
    }
}

impl Choice {
    fn substitute(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let mut result = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (letter, rest) = part.split_at(1);
            let column = self.columns.iter().find(|column| column.0 == letter);
            result += &self.substitute(column.unwrap_or_else(|| panic!("no column {letter} for `{text}`")).1);
            result += rest;
        }
        result
    }
}

fn fill(pattern: &[u8], placeholder: u8, text: &str) -> Vec<u8> {
    let mut bits = text.bytes().filter(|&byte| byte != b'_');
    let filled =
        pattern.iter().map(|&mark| if mark == placeholder { bits.next().unwrap_or(mark) } else { mark }).collect();
    assert!(bits.next().is_none(), "`{text}` is too long for {}", pattern.escape_ascii());
    filled
}

pub fn bits_marked(pattern: &[u8], letter: u8) -> u32 {
    pattern.iter().fold(0, |bits, &mark| bits << 1 | u32::from(mark == letter))
}
