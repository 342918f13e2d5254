//! One relocatable object, read without trusting it. What makes no sense is kept for the checks to report.

use goblin::container::Ctx;
use goblin::elf::header::{self, Header};
use goblin::elf::section_header::*;
use goblin::elf::sym::{self, Sym, Symtab};
use goblin::elf::{Elf, Reloc, RelocSection};
use objwright_core::target::decode::Machine;
pub use objwright_dwarf::findings::printable;

/// Longer names are cut, so that a string table without terminators cannot cost symbols times bytes.
const LONGEST_NAME: usize = 1 << 16;

pub struct Section<'a> {
    pub header: SectionHeader,
    /// `None` if it is outside the string table.
    pub name: Option<&'a [u8]>,
    /// Empty if the section has no contents in the file.
    pub bytes: &'a [u8],
    /// The relocations that apply to this section, in the file's order.
    pub relocations: Vec<Reloc>,
}

impl Section<'_> {
    pub fn has_flag(&self, flag: u32) -> bool {
        self.header.sh_flags & u64::from(flag) != 0
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == Some(name.as_bytes())
    }
}

pub struct Symbol<'a> {
    pub entry: Sym,
    pub name: Option<&'a [u8]>,
    /// `None` if it is undefined, absolute or common.
    pub section: Option<usize>,
}

impl Symbol<'_> {
    pub fn is_absolute(&self) -> bool {
        self.entry.st_shndx == SHN_ABS as usize
    }

    pub fn is_local(&self) -> bool {
        self.entry.st_bind() == sym::STB_LOCAL
    }

    pub fn is_function(&self) -> bool {
        matches!(self.entry.st_type(), sym::STT_FUNC | sym::STT_GNU_IFUNC)
    }

    /// The letter of an Arm mapping symbol: `x` starts code and `d` starts data.
    pub fn mapping(&self) -> Option<u8> {
        match self.name? {
            [b'$', letter] | [b'$', letter, b'.', ..] if self.is_local() => Some(*letter),
            _ => None,
        }
    }
}

pub struct Object<'a> {
    pub header: Header,
    pub context: Ctx,
    pub sections: Vec<Section<'a>>,
    pub symbol_table: Option<usize>,
    pub symbols: Vec<Symbol<'a>>,
    /// The named symbols of each section, by value.
    labels: Vec<Vec<usize>>,
    /// Each section's mapping symbols, by value: whether data starts there.
    mappings: Vec<Vec<(u64, bool)>>,
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Object<'a>, String> {
        let (header, context) = read_header(bytes)?;
        let headers = SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), context);
        let headers =
            headers.map_err(|_| "the section headers lie past the end of the file: it is cut short or damaged")?;
        let contents = |header: &SectionHeader| match header.sh_type {
            SHT_NULL | SHT_NOBITS => &[][..],
            _ => bytes
                .get(header.sh_offset as usize..)
                .and_then(|rest| rest.get(..header.sh_size as usize))
                .unwrap_or_default(),
        };
        if headers.iter().map(|header| contents(header).len()).sum::<usize>() > bytes.len() {
            return Err("the sections overlap: together they are larger than the file".into());
        }
        let names = match u32::from(header.e_shstrndx) {
            SHN_XINDEX => headers.first().map_or(0, |first| first.sh_link),
            index => index,
        };
        let names = headers.get(names as usize).map(contents).ok_or("the table of section names is missing")?;
        let section = |header: SectionHeader| Section {
            name: string(names, header.sh_name),
            bytes: contents(&header),
            header,
            relocations: Vec::new(),
        };
        let sections: Vec<Section> = headers.into_iter().map(section).collect();
        let symbol_table = sections.iter().position(|section| section.header.sh_type == SHT_SYMTAB);
        let (labels, mappings) = (vec![Vec::new(); sections.len()], vec![Vec::new(); sections.len()]);
        let mut object = Object { header, context, sections, symbol_table, symbols: Vec::new(), labels, mappings };
        object.read_symbols();
        object.read_relocations();
        Ok(object)
    }

    fn read_symbols(&mut self) {
        let Some(table) = self.symbol_table.map(|index| &self.sections[index]) else { return };
        let names = self.sections.get(table.header.sh_link as usize).map_or(&[][..], |section| section.bytes);
        let extended = self.sections.iter().find(|section| section.header.sh_type == SHT_SYMTAB_SHNDX);
        let entries =
            Symtab::parse(table.bytes, 0, table.bytes.len() / Sym::size(self.context.container), self.context);
        for (index, entry) in entries.unwrap_or_default().iter().enumerate() {
            let section = match entry.st_shndx as u32 {
                SHN_XINDEX => {
                    Some(extended.and_then(|table| self.word(table.bytes, 4 * index)).unwrap_or(u32::MAX) as usize)
                }
                SHN_UNDEF | SHN_LORESERVE.. => None,
                _ => Some(entry.st_shndx),
            };
            let symbol = Symbol { entry, name: string(names, entry.st_name), section };
            if let Some(section) = section.filter(|&section| section < self.sections.len()) {
                match symbol.mapping() {
                    Some(letter) => self.mappings[section].push((entry.st_value, letter == b'd')),
                    None if entry.st_type() == sym::STT_SECTION || entry.st_name == 0 => {}
                    None => self.labels[section].push(index),
                }
            }
            self.symbols.push(symbol);
        }
        self.mappings.iter_mut().for_each(|mappings| mappings.sort_by_key(|&(offset, _)| offset));
        for labels in &mut self.labels {
            // The last of several at one place is the best name for it.
            labels.sort_by_key(|&index| {
                let symbol = &self.symbols[index];
                (symbol.entry.st_value, symbol.entry.st_size, symbol.entry.st_bind() == sym::STB_GLOBAL)
            });
        }
    }

    fn read_relocations(&mut self) {
        for index in 0..self.sections.len() {
            let Section { header: SectionHeader { sh_type: kind @ (SHT_REL | SHT_RELA), sh_info, .. }, bytes, .. } =
                self.sections[index]
            else {
                continue;
            };
            let entries =
                RelocSection::parse(bytes, 0, bytes.len(), kind == SHT_RELA, self.context).unwrap_or_default();
            if let Some(target) = self.sections.get_mut(sh_info as usize) {
                target.relocations.extend((0..entries.len()).filter_map(|index| entries.get(index)));
            }
        }
    }

    /// The machine, if it is one whose code can be decoded.
    pub fn machine(&self) -> Option<Machine> {
        match self.header.e_machine {
            _ if !self.context.is_big() || !self.context.is_little_endian() => None,
            header::EM_X86_64 => Some(Machine::X86_64),
            header::EM_AARCH64 => Some(Machine::AArch64),
            _ => None,
        }
    }

    /// The machine, class and byte order, in words.
    pub fn target(&self) -> String {
        let machine = match self.header.e_machine {
            header::EM_X86_64 => "x86-64",
            header::EM_AARCH64 => "AArch64",
            header::EM_386 => "i386",
            other => header::machine_to_str(other),
        };
        let bits = if self.context.is_big() { 64 } else { 32 };
        format!("{machine} ({bits}-bit, {}-endian)", if self.context.is_little_endian() { "little" } else { "big" })
    }

    /// A 32-bit word in the object's byte order.
    pub fn word(&self, bytes: &[u8], offset: usize) -> Option<u32> {
        let word = *bytes.get(offset..)?.first_chunk()?;
        Some(if self.context.is_little_endian() { u32::from_le_bytes(word) } else { u32::from_be_bytes(word) })
    }

    pub fn section_named(&self, name: &str) -> Option<usize> {
        self.sections.iter().position(|section| section.is_named(name))
    }

    pub fn section_name(&self, index: usize) -> String {
        let name = self.sections.get(index).and_then(|section| section.name).filter(|name| !name.is_empty());
        name.map_or_else(|| format!("section {index}"), printable)
    }

    pub fn symbol_name(&self, index: usize) -> String {
        match self.symbols.get(index) {
            Some(Symbol { name: Some(name @ [_, ..]), .. }) => printable(name),
            Some(Symbol { section: Some(section), .. }) => self.section_name(*section),
            _ => format!("symbol {index}"),
        }
    }

    /// The named symbols of a section, by value.
    pub fn labels(&self, section: usize) -> impl Iterator<Item = (usize, &Symbol<'a>)> {
        self.labels[section].iter().map(|&index| (index, &self.symbols[index]))
    }

    /// The symbol that covers an offset. One without a size reaches to the next.
    pub fn symbol_at(&self, section: usize, offset: u64) -> Option<usize> {
        let labels = self.labels.get(section)?;
        let before = &labels[..labels.partition_point(|&index| self.symbols[index].entry.st_value <= offset)];
        let covers = |index: usize| offset - self.symbols[index].entry.st_value < self.symbols[index].entry.st_size;
        let sized = before.iter().rev().take(64).find(|&&index| covers(index));
        sized.or(before.last().filter(|&&index| self.symbols[index].entry.st_size == 0)).copied()
    }

    /// Whether a mapping symbol marks this part of a section as data.
    pub fn is_marked_data(&self, section: usize, offset: u64) -> bool {
        let mappings = &self.mappings[section];
        mappings[..mappings.partition_point(|&(start, _)| start <= offset)].last().is_some_and(|&(_, is_data)| is_data)
    }

    pub fn relocation_name(&self, relocation: &Reloc) -> String {
        match goblin::elf::reloc::r_to_str(relocation.r_type, self.header.e_machine) {
            name if name.contains("UNKNOWN") => format!("relocation type {}", relocation.r_type),
            name => format!("R_{name}"),
        }
    }

    /// The symbol and addend of a relocation.
    pub fn relocation_target(&self, relocation: &Reloc) -> String {
        let name = self.symbol_name(relocation.r_sym);
        match relocation.r_addend.unwrap_or(0) {
            0 => name,
            addend => format!("{name}{}{:#x}", if addend < 0 { '-' } else { '+' }, addend.unsigned_abs()),
        }
    }
}

fn read_header(bytes: &[u8]) -> Result<(Header, Ctx), String> {
    match bytes {
        [] => return Err("the file is empty".into()),
        [b'B', b'C', 0xc0, 0xde, ..] => {
            return Err("this is LLVM bitcode, not an ELF object: build it without -flto".into());
        }
        _ if !bytes.starts_with(header::ELFMAG) => return Err("this is not an ELF object".into()),
        _ => {}
    }
    let parsed =
        Elf::parse_header(bytes).and_then(|header| Ok((header, Ctx::new(header.container()?, header.endianness()?))));
    let (header, context) = parsed.map_err(|_| "the ELF header is cut short or damaged")?;
    match header.e_type {
        header::ET_REL if usize::from(header.e_shentsize) == SectionHeader::size(context) => Ok((header, context)),
        header::ET_EXEC | header::ET_DYN => {
            Err("this is a linked program or shared library, not a relocatable object".into())
        }
        header::ET_CORE => Err("this is a core dump, not a relocatable object".into()),
        _ => Err("the ELF header is damaged".into()),
    }
}

fn string(table: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = table.get(offset..)?;
    rest[..rest.len().min(LONGEST_NAME)].split(|&byte| byte == 0).next()
}
