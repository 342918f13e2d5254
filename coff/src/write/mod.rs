//! Turns an image into the bytes of a COFF object, with no time stamp.
//!
//! The file holds its header, the sections' headers, each section's bytes and relocations, the symbols and the long
//! names. With more sections than 16 bits can number, it takes the "big object" form, whose header and symbols are
//! wider. See "PE Format" in Microsoft's documentation.

mod symbols;

use objwright_core::error::{Error, Result};
use objwright_core::id::IdVec;
use objwright_core::image::{Fixup, FixupKind, Image, Section, SectionFlags, SectionId, SectionRole, reserve};

use symbols::SymbolTable;

const AMD64: u16 = 0x8664;
const MOST_PLAIN_SECTIONS: usize = 0xfeff;
const BIG_OBJECT_ID: u128 = 0xb8dc_a46a_f6fa_20af_4ba9_baee_d1ba_a1c7;
const MOST_ALIGNMENT: u64 = 8192;
const SECTION_HEADER_SIZE: usize = 40;

const CODE: u32 = 0x20;
const INITIALIZED: u32 = 0x40;
const UNINITIALIZED: u32 = 0x80;
const FOR_LINKER: u32 = 0x200;
const REMOVED: u32 = 0x800;
const COMDAT: u32 = 0x1000;
const MANY_RELOCATIONS: u32 = 0x0100_0000;
const DISCARDABLE: u32 = 0x0200_0000;
const EXECUTE: u32 = 0x2000_0000;
const READ: u32 = 0x4000_0000;
const WRITE: u32 = 0x8000_0000;

/// The strings that are too long for their fields. The table starts with its own size.
struct Names(Vec<u8>);

impl Names {
    fn add(&mut self, name: &[u8]) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend_from_slice(name);
        self.0.push(0);
        offset
    }

    fn section_field(&mut self, name: &[u8]) -> [u8; 8] {
        const BASE_64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        if name.len() <= 8 && !name.starts_with(b"/") {
            return padded(name);
        }
        match self.add(name) {
            offset @ ..=9_999_999 => padded(format!("/{offset}").as_bytes()),
            offset => std::array::from_fn(|index| match index {
                0 | 1 => b'/',
                _ => BASE_64[(offset >> (6 * (7 - index))) as usize % 64],
            }),
        }
    }

    fn symbol_field(&mut self, name: &[u8]) -> [u8; 8] {
        if (1..=8).contains(&name.len()) { padded(name) } else { (u64::from(self.add(name)) << 32).to_le_bytes() }
    }
}

fn padded(name: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| name.get(index).copied().unwrap_or(0))
}

pub fn write(mut image: Image) -> Result<Vec<u8>> {
    let is_big = image.sections.len() > MOST_PLAIN_SECTIONS;
    // Sections' names come first, since GNU's linker reads only the decimal form of their offsets.
    let mut names = Names(vec![0; 4]);
    let section_names: Vec<[u8; 8]> = image.sections.iter().map(|section| names.section_field(&section.name)).collect();
    let mut symbols = SymbolTable::new(&image, is_big, &mut names)?;

    let headers_start: usize = if is_big { 56 } else { 20 };
    let mut file: Vec<u8> = Vec::new();
    let contents =
        image.sections.iter().map(|section| SECTION_HEADER_SIZE + file_size(section) + 10 * (section.fixups.len() + 1));
    reserve(&mut file, headers_start + contents.sum::<usize>() + symbols.bytes.len() + names.0.len())?;
    file.resize(headers_start + SECTION_HEADER_SIZE * image.sections.len(), 0);
    let mut sections: IdVec<SectionId, Section> = std::mem::take(&mut image.sections);
    for (id, name) in sections.ids().zip(section_names) {
        let header = write_section(&mut file, id, &mut sections[id], &mut symbols)?;
        let start = headers_start + SECTION_HEADER_SIZE * id.index();
        file[start..][..8].copy_from_slice(&name);
        file[start + 8..][..32].copy_from_slice(header.map(u32::to_le_bytes).as_flattened());
    }

    let (symbols_start, count) = (file.len() as u32, sections.len() as u32);
    let names_size = names.0.len() as u32;
    names.0[..4].copy_from_slice(&names_size.to_le_bytes());
    file.extend(&symbols.bytes);
    file.extend(names.0);
    if u32::try_from(file.len()).is_err() {
        return Err(Error::limit("the object passes COFF's limit of 4 GiB"));
    }
    let words = |words: &[u32]| -> Vec<u8> { words.iter().flat_map(|word| word.to_le_bytes()).collect() };
    let header = match is_big {
        true => [
            words(&[0xffff_0000, 2 | u32::from(AMD64) << 16, 0]),
            BIG_OBJECT_ID.to_le_bytes().into(),
            words(&[0, 0, 0, 0, count, symbols_start, symbols.count]),
        ]
        .concat(),
        false => words(&[u32::from(AMD64) | count << 16, 0, symbols_start, symbols.count, 0]),
    };
    file[..headers_start].copy_from_slice(&header);
    Ok(file)
}

fn file_size(section: &Section) -> usize {
    if section.kind.role == SectionRole::Zeros { 0 } else { section.size as usize }
}

/// Appends the section's bytes and relocations, and returns its header after the name.
fn write_section(
    file: &mut Vec<u8>,
    id: SectionId,
    section: &mut Section,
    symbols: &mut SymbolTable,
) -> Result<[u32; 8]> {
    let name = section.name.escape_ascii();
    if section.alignment > MOST_ALIGNMENT || section.size > i32::MAX as u64 {
        return Err(Error::limit(format!(
            "section `{name}` passes COFF's limit of 2 GiB, aligned to at most {MOST_ALIGNMENT} bytes"
        )));
    }
    let start = file.len();
    file.extend_from_slice(&std::mem::take(&mut section.bytes));
    let end = start + file_size(section);
    file.resize(end, 0);

    let relocated = section.fixups.iter().filter(|fixup| fixup.kind != FixupKind::SymbolIndex).count();
    let has_many = relocated >= usize::from(u16::MAX);
    if has_many {
        // The true count, which includes this entry.
        file.extend((relocated as u32 + 1).to_le_bytes());
        file.extend([0; 6]);
    }
    for fixup in &section.fixups {
        let (symbol, distance) = symbols.find(fixup.target);
        let (ty, stored) = spell(fixup, symbol, distance).ok_or_else(|| {
            Error::unsupported(format!(
                "COFF has no relocation for `{:?}` with an addend of {}, in section `{name}`",
                fixup.kind, fixup.addend
            ))
        })?;
        let size = fixup.kind.size();
        file[start + fixup.offset as usize..][..size].copy_from_slice(&stored.to_le_bytes()[..size]);
        if let Some(ty) = ty {
            file.extend([fixup.offset, symbol].map(u32::to_le_bytes).as_flattened());
            file.extend(ty.to_le_bytes());
        }
    }
    let count = relocated.min(u16::MAX.into()) as u16;
    let checksum = if section.group.is_some() { checksum(&file[start..end]) } else { 0 };
    symbols.complete_section(id, count, checksum);
    let offset_if = |is_present: bool, offset: usize| if is_present { offset as u32 } else { 0 };
    let flags = characteristics(section) | if has_many { MANY_RELOCATIONS } else { 0 };
    Ok([0, 0, section.size as u32, offset_if(end > start, start), offset_if(count != 0, end), 0, count.into(), flags])
}

/// CRC-32 with neither of its inversions.
fn checksum(bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(u32::MAX);
    hasher.update(bytes);
    !hasher.finalize()
}

/// The relocation's type if it needs one, and what its field holds. `distance` is the target's from the symbol.
fn spell(fixup: &Fixup, symbol: u32, distance: u64) -> Option<(Option<u16>, i64)> {
    const ADDR64: u16 = 1;
    const ADDR32: u16 = 2;
    const ADDR32NB: u16 = 3;
    const REL32: u16 = 4;
    const SECREL: u16 = 11;
    use FixupKind::*;
    let addend = fixup.addend.wrapping_add(distance as i64);
    let (ty, stored) = match fixup.kind {
        SymbolIndex => return Some((None, symbol.into())),
        Absolute(8) => return Some((Some(ADDR64), addend)),
        Absolute(4) => (ADDR32, addend),
        ImageOffset => (ADDR32NB, addend),
        // Counted from the end of the field.
        Relative(4) | FunctionDistance | X86Call | X86Relative => (REL32, addend.wrapping_add(4)),
        SectionOffset | ThreadOffset => (SECREL, addend),
        _ => return None,
    };
    i32::try_from(stored).is_ok().then_some((Some(ty), stored))
}

fn characteristics(section: &Section) -> u32 {
    let kind = section.kind;
    let contents = match () {
        () if kind.has(SectionFlags::EXECUTABLE) => CODE | EXECUTE | READ,
        () if kind.role == SectionRole::Zeros => UNINITIALIZED | READ,
        () if kind.has(SectionFlags::LOADED) => INITIALIZED | READ,
        () if section.name == b".drectve" => FOR_LINKER | REMOVED,
        () if section.name.starts_with(b".debug") => INITIALIZED | DISCARDABLE | READ,
        () => INITIALIZED | DISCARDABLE | READ | REMOVED,
    };
    let writable = if kind.has(SectionFlags::WRITABLE) { WRITE } else { 0 };
    contents | writable | section.group.map_or(0, |_| COMDAT) | (section.alignment.ilog2() + 1) << 20
}
