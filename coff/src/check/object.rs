//! Reads a COFF object, plain or big, and refuses one whose parts do not fit together.

use objwright_dwarf::findings::{Kind, printable};

const AMD64: u64 = 0x8664;
const OTHER_MACHINES: [u64; 4] = [0x14c, 0x1c4, 0xa641, 0xaa64];
const UNINITIALIZED: u64 = 0x80;
const REMOVED: u64 = 0x800;
const COMDAT: u64 = 0x1000;
const MANY_RELOCATIONS: u64 = 0x0100_0000;
const EXECUTE: u64 = 0x2000_0000;
const EXTERNAL: u8 = 2;
const STATIC: u8 = 3;
const LABEL: u8 = 6;
const WEAK_EXTERNAL: u8 = 105;
const NO_DUPLICATES: u64 = 1;
const ASSOCIATIVE: u64 = 5;
const LAST_SELECTION: u64 = 7;

/// The name of each type of relocation after `IMAGE_REL_AMD64_`, and the size of its field.
const RELOCATION_TYPES: [(&str, u64); 17] = [
    ("ABSOLUTE", 0),
    ("ADDR64", 8),
    ("ADDR32", 4),
    ("ADDR32NB", 4),
    ("REL32", 4),
    ("REL32_1", 4),
    ("REL32_2", 4),
    ("REL32_3", 4),
    ("REL32_4", 4),
    ("REL32_5", 4),
    ("SECTION", 2),
    ("SECREL", 4),
    ("SECREL7", 1),
    ("TOKEN", 4),
    ("SREL32", 4),
    ("PAIR", 0),
    ("SSPAN32", 4),
];

/// The kind of finding, and its cause.
pub type Fault = (Kind, String);

pub struct Object<'a> {
    pub sections: Vec<Section<'a>>,
    /// `None` for an auxiliary record.
    pub symbols: Vec<Option<Symbol<'a>>>,
}

pub struct Section<'a> {
    pub name: &'a [u8],
    /// Empty in a section of zeros.
    pub bytes: &'a [u8],
    flags: u64,
    size: u64,
    /// It is a comdat, of which a linker keeps one.
    pub may_repeat: bool,
    /// In rising order.
    pub relocations: Vec<Relocation>,
    /// The symbols that name places in it, in rising order.
    pub labels: Vec<Symbol<'a>>,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub value: u64,
    pub section: Option<usize>,
    pub is_function: bool,
    /// It can satisfy another object's reference.
    pub is_offered: bool,
    class: u8,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: usize,
    pub ty: usize,
    /// What the field holds, with its sign.
    pub addend: i64,
}

impl Relocation {
    pub fn name(&self) -> &'static str {
        RELOCATION_TYPES[self.ty].0
    }
}

impl Symbol<'_> {
    pub fn is_external(&self) -> bool {
        self.class == EXTERNAL
    }
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        self.flags & EXECUTE != 0
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & (UNINITIALIZED | REMOVED) == 0 && !self.name.starts_with(b".debug")
    }
}

/// The little-endian number at an offset; bytes past the end count as zero.
fn number(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes.iter().skip(offset).take(size).rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}

fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)
}

/// The short entries of import libraries start as a big object does, and have an earlier version.
fn is_big(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0, 0, 0xff, 0xff]) && number(bytes, 4, 2) >= 2
}

pub fn is_object(bytes: &[u8]) -> bool {
    is_big(bytes) || number(bytes, 0, 2) == AMD64 || OTHER_MACHINES.contains(&number(bytes, 0, 2))
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Object<'a>, Fault> {
        let field = |offset: usize, size: usize| number(bytes, offset, size);
        let (machine, section_count, symbols_start, symbol_count, headers_start, symbol_size) = match is_big(bytes) {
            true => (field(6, 2), field(44, 4), field(48, 4), field(52, 4), 56, 20),
            false => (field(0, 2), field(2, 2), field(8, 4), field(12, 4), 20 + field(16, 2), 18),
        };
        if machine != AMD64 {
            return Err((
                Kind::NotChecked,
                format!("it is a COFF object for the machine {machine:#x}, and only x86-64 is read"),
            ));
        }
        let cut_short = |part: &str| (Kind::Unreadable, format!("the file ends before its {part} do"));
        let headers = slice(bytes, headers_start, 40 * section_count).ok_or_else(|| cut_short("section headers"))?;
        let records = slice(bytes, symbols_start, symbol_size * symbol_count).ok_or_else(|| cut_short("symbols"))?;
        let names_start = symbols_start + symbol_size * symbol_count;
        let names_size = if symbols_start == 0 { 0 } else { field(names_start as usize, 4).max(4) };
        let names = slice(bytes, names_start, names_size).ok_or_else(|| cut_short("long names"))?;

        let mut object = Object { sections: Vec::new(), symbols: Vec::new() };
        // Sections that overlapped could make a small file cost any amount of work.
        let mut room = bytes.len() as u64;
        for (index, header) in headers.chunks(40).enumerate() {
            let name = section_name(&header[..8], names).ok_or_else(|| {
                (Kind::BadSection, format!("the name of section {} lies outside the string table", index + 1))
            })?;
            let section = read_section(bytes, header, name, &mut room);
            object
                .sections
                .push(section.map_err(|(kind, cause)| (kind, format!("section {}: {cause}", printable(name))))?);
        }
        object.read_symbols(records, symbol_size as usize, names)?;
        for section in &mut object.sections {
            section.labels.sort_by_key(|label| (label.value, label.is_external()));
            let is_unnamed = |it: &&Relocation| !matches!(object.symbols.get(it.symbol), Some(Some(_)));
            if let Some(relocation) = section.relocations.iter().find(is_unnamed) {
                return Err((
                    Kind::BadRelocation,
                    format!("the relocation at {}+{:#x} names no symbol", printable(section.name), relocation.offset),
                ));
            }
        }
        Ok(object)
    }

    fn read_symbols(&mut self, mut records: &'a [u8], size: usize, names: &'a [u8]) -> Result<(), Fault> {
        let total = records.len() / size;
        let mut defaults: Vec<(usize, usize)> = Vec::new();
        while let Some(record) = records.split_off(..size) {
            let (index, class, further) = (self.symbols.len(), record[size - 2], usize::from(record[size - 1]));
            let bad = |cause: &str| (Kind::BadSymbol, format!("symbol {index} {cause}"));
            let auxiliary = records.split_off(..further * size).ok_or_else(|| bad("runs past the end of the table"))?;
            let name =
                if number(record, 0, 4) == 0 { names.get(number(record, 4, 4) as usize..) } else { Some(&record[..8]) };
            let name = until_zero(name.ok_or_else(|| bad("has a name outside the string table"))?);
            let section = match (number(record, 12, size - 16) as usize, size) {
                (0, _) | (0xfffe..=0xffff, 18) | (0xffff_fffe.., _) => None,
                (number, _) if number <= self.sections.len() => Some(number - 1),
                _ => return Err(bad("lies in a section that does not exist")),
            };
            let symbol = Symbol {
                name,
                value: number(record, 8, 4),
                section,
                is_offered: class == EXTERNAL && (section.is_some() || number(record, 8, 4) != 0),
                is_function: number(record, size - 4, 2) >> 4 == 2,
                class,
            };
            if class == WEAK_EXTERNAL && (further == 0 || number(auxiliary, 0, 4) >= total as u64) {
                return Err(bad("is weak, and has no default"));
            }
            defaults.extend((class == WEAK_EXTERNAL).then(|| (index, number(auxiliary, 0, 4) as usize)));
            let section_count = self.sections.len() as u64;
            match section.map(|index| (index as u64 + 1, &mut self.sections[index])) {
                Some((own, section)) if class == STATIC && further != 0 && !symbol.is_function => {
                    let high = if size == 20 { number(auxiliary, 16, 2) << 16 } else { 0 };
                    let (selection, leader) = (number(auxiliary, 14, 1), number(auxiliary, 12, 2) | high);
                    let is_sound = (1..=LAST_SELECTION).contains(&selection)
                        && (selection != ASSOCIATIVE || leader != own && (1..=section_count).contains(&leader));
                    if section.flags & COMDAT != 0 && !is_sound {
                        return Err((
                            Kind::BadGroup,
                            format!(
                                "section {} is a comdat with no valid selection or leader",
                                printable(section.name)
                            ),
                        ));
                    }
                    section.may_repeat = section.flags & COMDAT != 0 && selection != NO_DUPLICATES;
                }

                Some((_, section)) if matches!(class, EXTERNAL | STATIC | LABEL) && symbol.value <= section.size => {
                    section.labels.push(symbol)
                }
                Some((_, section)) if symbol.is_function && section.is_code() => {
                    return Err(bad("is a function past the end of its section"));
                }
                _ => {}
            }
            self.symbols.push(Some(symbol));
            self.symbols.resize(index + 1 + further, None);
        }
        for (weak, default) in defaults {
            let is_defined = self.symbols[default].is_some_and(|default| default.section.is_some());
            self.symbols[weak].iter_mut().for_each(|symbol| symbol.is_offered = is_defined);
        }
        Ok(())
    }

    /// The function, or in data the label, that a place belongs to.
    pub fn symbol_at(&self, section: usize, offset: u64) -> Option<&Symbol<'a>> {
        let labels = &self.sections[section].labels;
        let before = &labels[..labels.partition_point(|label| label.value <= offset)];
        before.iter().rfind(|label| label.is_function || label.is_external()).or(before.last())
    }
}

/// A long name is `/` and an offset in decimal, or `//` and one in base 64.
fn section_name<'a>(field: &'a [u8], names: &'a [u8]) -> Option<&'a [u8]> {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let offset: usize = match until_zero(field) {
        [b'/', b'/', digits @ ..] => {
            digits.iter().try_fold(0, |offset, digit| Some(64 * offset + DIGITS.iter().position(|it| it == digit)?))?
        }
        [b'/', digits @ ..] => std::str::from_utf8(digits).ok()?.trim().parse().ok()?,
        short => return Some(short),
    };
    names.get(offset..).map(until_zero)
}

fn read_section<'a>(file: &'a [u8], header: &[u8], name: &'a [u8], room: &mut u64) -> Result<Section<'a>, Fault> {
    let [size, start, mut table_start, flags] = [16, 20, 24, 36].map(|offset| number(header, offset, 4));
    let mut count = number(header, 32, 2);
    if flags & MANY_RELOCATIONS != 0 && count == 0xffff {
        count = number(file, table_start as usize, 4).saturating_sub(1);
        table_start += 10;
    }
    let mut take = |start: u64, size: u64| {
        *room = room.checked_sub(size)?;
        if size == 0 { Some(&file[..0]) } else { slice(file, start, size) }
    };
    let outside = |part: &str| (Kind::BadSection, format!("its {part} lie outside the file, or over those of another"));
    let bytes =
        take(start, if flags & UNINITIALIZED != 0 || start == 0 { 0 } else { size }).ok_or_else(|| outside("bytes"))?;
    let mut relocations: Vec<Relocation> = Vec::new();
    for entry in take(table_start, 10 * count).ok_or_else(|| outside("relocations"))?.chunks(10) {
        let (offset, ty) = (number(entry, 0, 4), number(entry, 8, 2) as usize);
        let bad = |cause: &str| (Kind::BadRelocation, format!("the relocation at {offset:#x} {cause}"));
        let &(_, size) = RELOCATION_TYPES.get(ty).ok_or_else(|| bad("has an unknown type"))?;
        let stored = number(slice(bytes, offset, size).ok_or_else(|| bad("lies outside the section"))?, 0, 8);
        let addend = if size == 4 { (stored as i32).into() } else { stored as i64 };
        relocations.push(Relocation { offset, symbol: number(entry, 4, 4) as usize, ty, addend });
    }
    relocations.sort_by_key(|relocation| relocation.offset);
    Ok(Section { name, bytes, flags, size, may_repeat: false, relocations, labels: Vec::new() })
}
