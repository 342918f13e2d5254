//! Writes the object from front to back, straight from the inputs' bytes.
//!
//! [`File::parts`] lists the sections in order. It is walked once for the size, once for the contents and once for the
//! headers, so that no table is ever built in memory.

use std::io::{self, Write};

use object::elf::{self, SectionFlags, SectionHeader64, SectionType};
use object::pod::{bytes_of, bytes_of_slice};
use object::{LittleEndian as LE, U16, U32, U64};

use super::error::{Error, Text};
use super::layout::OutputSection;
use super::model::{GroupId, In, Link, Relocation, Role, relocation, symbol_of, type_of};
use super::references::{self, Target};
use super::symbol_table::{self, OutputGroup, SymbolTable};
use super::{Sink, compression, limits};

const FILE_HEADER: u64 = size_of::<elf::FileHeader64<LE>>() as u64;
const SECTION_HEADER: u64 = size_of::<SectionHeader64<LE>>() as u64;
const SYMBOL: u64 = size_of::<elf::Sym64<LE>>() as u64;
const RELOCATION: u64 = size_of::<Relocation>() as u64;
/// The start of `.shstrtab`. The names of other sections follow, `.rela.text` serving for `.text` too.
const TABLE_NAMES: &str = "\0.group\0.symtab\0.symtab_shndx\0.strtab\0.shstrtab\0";
const RELA: &[u8] = b".rela";

/// Everything about the output file that is not in the [`Link`].
pub struct File {
    pub sections: Vec<OutputSection>,
    groups: Vec<OutputGroup>,
    table: SymbolTable,
    symbol_table_index: u32,
    symbol_names_size: u64,
    section_names_size: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
enum Part<'f> {
    Group(&'f OutputGroup),
    Contents(&'f OutputSection),
    Relocations(&'f OutputSection),
    Symbols,
    LargeIndices,
    SymbolNames,
    SectionNames,
}

impl File {
    pub fn plan(link: &mut Link, mut sections: Vec<OutputSection>) -> Result<File, Error> {
        let mut groups: Vec<OutputGroup> = Vec::new();
        for (id, object) in link.object_ids().zip(&link.objects) {
            let is_kept =
                |&group: &GroupId| object.members(group).iter().any(|&member| object.sections[member].is_kept());
            let kept = object.group_ids().filter(|&group| !object.groups[group].is_implied()).filter(is_kept);
            groups.extend(kept.map(|group| OutputGroup { source: In(id, group), symbol: 0 }));
        }
        let (mut index, mut section_names_size) = (groups.len() as u32 + 1, TABLE_NAMES.len() as u64);
        for section in &mut sections {
            let has_relocations = section.relocation_count > 0;
            section.index = index;
            index += 1 + u32::from(has_relocations);
            section_names_size +=
                (link[section.pieces[0]].name.len() + 1 + RELA.len() * usize::from(has_relocations)) as u64;
        }
        let table = symbol_table::number(link, &mut sections, &mut groups);
        let symbol_names_size =
            1 + table.symbols.iter().map(|symbol| stored_length(symbol.name(link, &groups))).sum::<u64>();
        let mut file =
            File { sections, groups, table, symbol_table_index: index, symbol_names_size, section_names_size, size: 0 };
        let end = file.parts().fold(FILE_HEADER, |end, part| file.extent(link, part, end).end);
        file.size = end.next_multiple_of(8) + SECTION_HEADER * u64::from(file.section_count());
        if file.size > limits::OUTPUT || symbol_names_size.max(section_names_size) > u32::MAX.into() {
            let limit = limits::OUTPUT >> 30;
            return Err(Error::new(format!("the result would pass the limit of {limit} GiB, or of 4 GiB of names")));
        }
        Ok(file)
    }

    fn has_large_indices(&self) -> bool {
        self.symbol_table_index > elf::SHN_LORESERVE.into()
    }

    fn section_count(&self) -> u32 {
        self.symbol_table_index + 3 + u32::from(self.has_large_indices())
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let contents = self.sections.iter().flat_map(|section| {
            std::iter::once(Part::Contents(section))
                .chain((section.relocation_count > 0).then_some(Part::Relocations(section)))
        });
        let tables = [Part::Symbols].into_iter().chain(self.has_large_indices().then_some(Part::LargeIndices));
        self.groups.iter().map(Part::Group).chain(contents).chain(tables).chain([Part::SymbolNames, Part::SectionNames])
    }

    /// The header indices of a group's sections and of their relocations.
    fn members(&self, link: &Link, group: &OutputGroup) -> impl Iterator<Item = u32> {
        let object = &link.objects[group.source.0];
        let members = object.members(group.source.1).iter().filter_map(|&member| object.sections[member].output);
        members
            .map(|output| &self.sections[output])
            .flat_map(|it| it.index..it.index + 1 + u32::from(it.relocation_count > 0))
    }

    fn size_and_alignment(&self, link: &Link, part: Part) -> (u64, u64) {
        let symbols = self.table.symbols.len() as u64;
        match part {
            Part::Group(group) => (4 + 4 * self.members(link, group).count() as u64, 4),
            Part::Contents(section) => (section.size, 1 << section.alignment_log),
            Part::Relocations(section) => (RELOCATION * section.relocation_count, 8),
            Part::Symbols => (SYMBOL * symbols, 8),
            Part::LargeIndices => (4 * symbols, 4),
            Part::SymbolNames => (self.symbol_names_size, 1),
            Part::SectionNames => (self.section_names_size, 1),
        }
    }

    /// The bytes of the file that `part` takes, if the part before it ends at `end`.
    fn extent(&self, link: &Link, part: Part, end: u64) -> std::ops::Range<u64> {
        let (size, alignment) = self.size_and_alignment(link, part);
        let start = end.next_multiple_of(alignment.min(limits::PADDED_ALIGNMENT));
        let is_stored = !matches!(part, Part::Contents(section) if link[section.pieces[0]].kind == elf::SHT_NOBITS);
        start..start + if is_stored { size } else { 0 }
    }

    pub fn write(&self, link: &Link, out: &mut Sink) -> io::Result<()> {
        let headers_start = self.size - SECTION_HEADER * u64::from(self.section_count());
        let (file_header, first_header) = self.first_headers(link, headers_start);
        out.write_all(bytes_of(&file_header))?;
        let (mut end, mut scratch) = (FILE_HEADER, Vec::new());
        for part in self.parts() {
            let extent = self.extent(link, part, end);
            pad(out, extent.start - end)?;
            self.write_part(link, part, &mut scratch, out)?;
            end = extent.end;
        }
        pad(out, headers_start - end)?;

        out.write_all(bytes_of(&first_header))?;
        let (mut end, mut names_end) = (FILE_HEADER, TABLE_NAMES.len());
        for part in self.parts() {
            let extent = self.extent(link, part, end);
            let mut header = self.header(link, part, &mut names_end);
            let (size, alignment) = self.size_and_alignment(link, part);
            header.sh_offset.set(LE, extent.start);
            header.sh_size.set(LE, size);
            header.sh_addralign.set(LE, alignment);
            out.write_all(bytes_of(&header))?;
            end = extent.end;
        }
        Ok(())
    }

    /// The file header, and the null section header, which holds the counts that are too large for it.
    fn first_headers(&self, link: &Link, headers_start: u64) -> (elf::FileHeader64<LE>, SectionHeader64<LE>) {
        let mut null = header(0, elf::SHT_NULL, 0, (0, 0), 0);
        let (count, reserved) = (self.section_count(), u32::from(elf::SHN_LORESERVE));
        let mut abis = link.objects.iter().map(|object| object.header.e_ident.os_abi);
        let os_abi = abis.find(|&abi| abi != elf::ELFOSABI_NONE).unwrap_or(elf::ELFOSABI_NONE);
        if count >= reserved {
            null.sh_size.set(LE, count.into());
        }
        if count > reserved {
            null.sh_link.set(LE, count - 1);
        }
        let first = link.objects[0].header;
        let file = elf::FileHeader64 {
            e_ident: elf::Ident { os_abi, ..first.e_ident },
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, 0),
            e_shoff: U64::new(LE, headers_start),
            e_ehsize: U16::new(LE, FILE_HEADER as u16),
            e_phentsize: U16::new(LE, 0),
            e_phnum: U16::new(LE, 0),
            e_shnum: U16::new(LE, if count < reserved { count as u16 } else { 0 }),
            e_shstrndx: U16::new(LE, elf::SymbolSection::new(count - 1)),
            ..*first
        };
        (file, null)
    }

    /// A part's header without its place in the file. `names_end` follows the names through `.shstrtab`.
    fn header(&self, link: &Link, part: Part, names_end: &mut usize) -> SectionHeader64<LE> {
        let symbols = self.symbol_table_index;
        let table_name = |name: &str| TABLE_NAMES.find(name).unwrap_or(0);
        let group_flag = |section: &OutputSection| {
            let first = section.pieces[0];
            if link.objects[first.0].is_in_written_group(&link[first]) { elf::SHF_GROUP.0 } else { 0 }
        };
        match part {
            Part::Group(group) => header(1, elf::SHT_GROUP, 0, (symbols, group.symbol), 4),
            Part::Contents(section) => {
                let (In(object, _), first) = (section.pieces[0], &link[section.pieces[0]]);
                let name = *names_end + if section.relocation_count > 0 { RELA.len() } else { 0 };
                *names_end = name + first.name.len() + 1;
                let linked = first.link.and_then(|linked| link[In(object, linked)].output);
                let links = (linked.map_or(0, |output| self.sections[output].index), 0);
                header(name, first.kind, first.flags.0 | group_flag(section), links, first.entry_size.into())
            }
            Part::Relocations(section) => {
                let name = *names_end - (RELA.len() + link[section.pieces[0]].name.len() + 1);
                let flags = elf::SHF_INFO_LINK.0 | group_flag(section);
                header(name, elf::SHT_RELA, flags, (symbols, section.index), RELOCATION)
            }
            Part::Symbols => {
                let links = (self.section_count() - 2, self.table.first_global);
                header(table_name(".symtab"), elf::SHT_SYMTAB, 0, links, SYMBOL)
            }
            Part::LargeIndices => header(table_name(".symtab_shndx"), elf::SHT_SYMTAB_SHNDX, 0, (symbols, 0), 4),
            Part::SymbolNames => header(table_name(".strtab"), elf::SHT_STRTAB, 0, (0, 0), 0),
            Part::SectionNames => header(table_name(".shstrtab"), elf::SHT_STRTAB, 0, (0, 0), 0),
        }
    }

    fn write_part(&self, link: &Link, part: Part, scratch: &mut Vec<u8>, out: &mut Sink) -> io::Result<()> {
        let mut symbols = self.table.symbols.iter();
        match part {
            Part::Group(group) => {
                let is_comdat = link.objects[group.source.0].groups[group.source.1].is_comdat;
                let flags = if is_comdat { elf::GRP_COMDAT.0 } else { 0 };
                std::iter::once(flags)
                    .chain(self.members(link, group))
                    .try_for_each(|word| out.write_all(&word.to_le_bytes()))
            }
            Part::Contents(section) if link[section.pieces[0]].kind == elf::SHT_NOBITS => Ok(()),
            Part::Contents(section) => write_contents(link, section, scratch, out),
            Part::Relocations(section) => self.write_relocations(link, section, out),
            Part::Symbols => {
                let mut names_end = 1;
                symbols.try_for_each(|symbol| {
                    let (mut entry, _) = symbol.entry(link, &self.sections);
                    let length = stored_length(symbol.name(link, &self.groups));
                    entry.st_name.set(LE, if length == 0 { 0 } else { names_end as u32 });
                    names_end += length;
                    out.write_all(bytes_of(&entry))
                })
            }
            Part::LargeIndices => symbols.try_for_each(|symbol| {
                let (entry, index) = symbol.entry(link, &self.sections);
                out.write_all(&(if entry.st_shndx.get(LE) == elf::SHN_XINDEX { index } else { 0 }).to_le_bytes())
            }),
            Part::SymbolNames => {
                out.write_all(b"\0")?;
                let names = symbols.map(|symbol| symbol.name(link, &self.groups));
                names.filter(|&name| stored_length(name) > 0).try_for_each(|name| write_name(name, out))
            }
            Part::SectionNames => {
                out.write_all(TABLE_NAMES.as_bytes())?;
                self.sections.iter().try_for_each(|section| {
                    write_name(
                        [if section.relocation_count > 0 { RELA } else { b"" }, link[section.pieces[0]].name],
                        out,
                    )
                })
            }
        }
    }

    fn write_relocations(&self, link: &Link, output: &OutputSection, out: &mut Sink) -> io::Result<()> {
        for &piece in &output.pieces {
            let (object, section) = (&link.objects[piece.0], &link[piece]);
            for entry in section.relocations {
                let (symbol, shift) = match references::target(link, (piece.0, object), section, symbol_of(entry)) {
                    Target::Local => (object.symbols[symbol_of(entry)].output, 0),
                    Target::Global(id) => (link.globals[id].output, 0),
                    Target::Section(id, shift) => (self.sections[id].symbol, shift),
                    Target::Dropped => continue,
                };
                let addend = entry.r_addend.get(LE).wrapping_add_unsigned(shift);
                let moved = relocation(entry.r_offset.get(LE) + section.offset, symbol, type_of(entry), addend);
                out.write_all(bytes_of_slice(&[moved]))?;
            }
        }
        Ok(())
    }
}

fn write_contents(link: &Link, output: &OutputSection, scratch: &mut Vec<u8>, out: &mut Sink) -> io::Result<()> {
    const X86_NOP: u8 = 0x90;
    let mut end = 0;
    for &piece in output.pieces.iter().filter(|&&piece| link[piece].role != Role::Frames || link[piece].size > 0) {
        let section = &link[piece];
        // The pieces of `.init` and `.fini` run on into each other.
        if section.has(elf::SHF_EXECINSTR) && link.machine() == elf::EM_X86_64 {
            (end..section.offset).try_for_each(|_| out.write_all(&[X86_NOP]))?;
        } else {
            pad(out, section.offset - end)?;
        }
        end = section.offset + section.size;
        let needs_tombstones = references::needs_tombstones(section);
        if section.compression.is_none() && !needs_tombstones {
            out.write_all(section.data)?;
            continue;
        }
        compression::expand(section, scratch).map_err(|error| {
            let cause = format!("section {} cannot be decompressed: {error}", Text(section.name));
            io::Error::new(io::ErrorKind::InvalidData, link.objects[piece.0].origin.error(cause))
        })?;
        if needs_tombstones {
            references::write_tombstones(link, piece, scratch);
        }
        out.write_all(scratch)?;
    }
    Ok(())
}

fn header(
    name: usize,
    kind: SectionType,
    flags: u64,
    (link, info): (u32, u32),
    entry_size: u64,
) -> SectionHeader64<LE> {
    SectionHeader64 {
        sh_name: U32::new(LE, name as u32),
        sh_type: U32::new(LE, kind),
        sh_flags: U64::new(LE, SectionFlags(flags)),
        sh_addr: U64::new(LE, 0),
        sh_offset: U64::new(LE, 0),
        sh_size: U64::new(LE, 0),
        sh_link: U32::new(LE, link),
        sh_info: U32::new(LE, info),
        sh_addralign: U64::new(LE, 0),
        sh_entsize: U64::new(LE, entry_size),
    }
}

/// The bytes that a name takes in `.strtab`. Empty names share the first.
fn stored_length([prefix, name]: [&[u8]; 2]) -> u64 {
    let length = (prefix.len() + name.len()) as u64;
    length + u64::from(length > 0)
}

fn write_name([prefix, name]: [&[u8]; 2], out: &mut Sink) -> io::Result<()> {
    [prefix, name, b"\0"].into_iter().try_for_each(|part| out.write_all(part))
}

fn pad(out: &mut Sink, length: u64) -> io::Result<()> {
    static ZEROS: [u8; limits::PADDED_ALIGNMENT as usize] = [0; limits::PADDED_ALIGNMENT as usize];
    out.write_all(&ZEROS[..length as usize])
}
