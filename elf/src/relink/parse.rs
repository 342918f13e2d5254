//! Reads one ELF object. Every index and extent is checked here, so that later passes can rely on them.

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{CrelIterator, FileHeader, SectionHeader};
use object::{LittleEndian as LE, U32, pod};

use super::error::{Error, Text};
use super::input::{Arena, Origin};
use super::model::{
    Admission, Fate, Group, GroupId, Object, Place, Relocation, Role, Section, SectionId, Symbol, SymbolId,
    link_once_key, relocation, symbol_of,
};
use super::{compression, limits};

pub const SHN_X86_64_LCOMMON: u16 = 0xff02;
const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;
const SHT_LLVM_CALL_GRAPH_PROFILE: u32 = 0x6fff_4c09;

pub fn parse<'a>(
    origin: Origin<'a>,
    admission: Admission<'a>,
    bytes: &'a [u8],
    arena: &'a Arena,
) -> Result<Object<'a>, Error> {
    let header = file_header(origin, bytes)?;
    let headers = header.section_headers(LE, bytes).map_err(|error| origin.damaged(error))?;
    let object = Object {
        origin,
        admission,
        header,
        sections: Vec::new(),
        groups: Vec::new(),
        group_members: Vec::new(),
        symbols: Vec::new(),
        entries: &[],
        strings: &[],
    };
    let name_budget = bytes.len().saturating_mul(limits::NAMES_PER_BYTE);
    let mut parser = Parser { object, bytes, headers, arena, ids: Vec::new(), name_budget };
    parser.sections()?;
    parser.symbols()?;
    parser.attachments()?;
    parser.implied_groups();
    Ok(parser.object)
}

fn file_header<'a>(origin: Origin, bytes: &'a [u8]) -> Result<&'a FileHeader64<LE>, Error> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(origin.error(match bytes {
            [] => "the file is empty",
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
                "this is LLVM bitcode for LTO, not machine code; compile without -flto, or add -ffat-lto-objects"
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] => "this is a Mach-O file; only ELF is supported",
            [0x64, 0x86 | 0xaa, ..] | [0x4c, 0x01, ..] | [0, 0, 0xff, 0xff, ..] => {
                "this is a COFF file; only ELF is supported"
            }
            [b'!', b'<', ..] => "a truncated archive, or an archive inside an archive",
            _ => "not an ELF object or an archive; compile a source file first, and for a linker script name its files",
        }));
    }
    let (header, _) = pod::from_bytes::<FileHeader64<LE>>(bytes).map_err(|()| origin.damaged("no whole ELF header"))?;
    let machine = header.e_machine.get(LE);
    let unsupported = if header.e_ident.class != elf::ELFCLASS64 {
        "a 32-bit machine or ABI".into()
    } else if header.e_ident.data != elf::ELFDATA2LSB {
        "a big-endian machine".into()
    } else if machine != elf::EM_X86_64 && machine != elf::EM_AARCH64 {
        format!("ELF machine {}", machine.0)
    } else if header.e_type.get(LE) != elf::ET_REL {
        return Err(origin.error("not a relocatable object; executables and shared libraries cannot be relinked"));
    } else {
        return Ok(header);
    };
    Err(origin.error(format_args!("built for {unsupported}; only x86-64 and AArch64 are supported")))
}

struct Parser<'a> {
    object: Object<'a>,
    bytes: &'a [u8],
    headers: &'a [SectionHeader64<LE>],
    arena: &'a Arena,
    /// For each section header, its section of content.
    ids: Vec<Option<SectionId>>,
    name_budget: usize,
}

impl<'a> Parser<'a> {
    fn damaged(&self, cause: &str) -> Error {
        self.object.origin.damaged(cause)
    }

    fn refuse(&self, section: &[u8], cause: &str) -> Error {
        self.object.origin.error(format_args!("section {}: {cause}", Text(section)))
    }

    fn data<T: pod::Pod>(&self, header: &SectionHeader64<LE>) -> Result<&'a [T], Error> {
        let data = header.data(LE, self.bytes).map_err(|_| self.damaged("a section lies past the end of the file"))?;
        pod::slice_from_all_bytes(data).map_err(|()| self.damaged("a table ends within an entry"))
    }

    fn header(&self, index: u32) -> Result<&'a SectionHeader64<LE>, Error> {
        self.headers.get(index as usize).ok_or_else(|| self.damaged("a section index is out of range"))
    }

    fn id(&self, index: u32) -> Result<Option<SectionId>, Error> {
        self.ids.get(index as usize).copied().ok_or_else(|| self.damaged("a section index is out of range"))
    }

    fn name(&mut self, strings: &'a [u8], offset: u32) -> Result<&'a [u8], Error> {
        let name = strings.get(offset as usize..).and_then(|rest| Some(&rest[..memchr::memchr(0, rest)?]));
        let name = name.ok_or_else(|| self.damaged("a name lies outside its string table"))?;
        self.name_budget = self.name_budget.checked_sub(name.len()).ok_or_else(|| {
            let limit = limits::NAMES_PER_BYTE;
            self.object.origin.error(format_args!("its names add up to more than the limit of {limit} times its size"))
        })?;
        Ok(name)
    }

    fn sections(&mut self) -> Result<(), Error> {
        let names = self.object.header.shstrndx(LE, self.bytes).map_err(|_| self.damaged("no section names"))?;
        let names = self.data(self.header(names)?)?;
        let mut unclaimed = self.bytes.len();
        self.ids.reserve_exact(self.headers.len());
        self.object.sections.reserve_exact(self.headers.iter().filter(|header| !is_table(header)).count());
        for header in self.headers {
            let data = if header.sh_type(LE) == elf::SHT_NULL { &[] } else { self.data::<u8>(header)? };
            unclaimed = unclaimed.checked_sub(data.len()).ok_or_else(|| self.damaged("sections overlap"))?;
            let name = self.name(names, header.sh_name(LE))?;
            // Stabs debug information has a string table of its own.
            if is_table(header) && name != b".stabstr" {
                self.ids.push(None);
                continue;
            }
            self.ids.push(Some(SectionId::new(self.object.sections.len())));
            let section = self.section(header, name, data)?;
            self.object.sections.push(section);
        }
        Ok(())
    }

    fn section(&self, header: &SectionHeader64<LE>, name: &'a [u8], data: &'a [u8]) -> Result<Section<'a>, Error> {
        let (kind, alignment) = (header.sh_type(LE), header.sh_addralign(LE));
        let mut section = Section::new(name, kind, header.sh_flags(LE), alignment, data);
        section.flags.0 &= !elf::SHF_GROUP.0;
        section.size = header.sh_size(LE);
        section.entry_size = header.sh_entsize(LE).try_into().map_err(|_| self.damaged("a huge entry size"))?;
        if alignment != 0 && !alignment.is_power_of_two() {
            return Err(self.refuse(name, "its alignment is not a power of two"));
        }
        section.role = match name {
            b".eh_frame" => Role::Frames,
            b".sframe" => Role::Traces,
            b".note.GNU-stack" => Role::StackNote,
            b".note.gnu.property" => Role::Properties,
            _ if kind == elf::SHT_AARCH64_ATTRIBUTES || kind == elf::SHT_GNU_ATTRIBUTES => Role::Attributes,
            _ => Role::Plain,
        };
        if is_stale(&section) {
            section.fate = Fate::Stale;
        } else if !matches!(section.role, Role::Plain | Role::Frames | Role::Traces) {
            section.fate = Fate::Combined;
        } else if header.sh_info(LE) != 0 {
            return Err(self.refuse(name, "its use of sh_info is not supported"));
        } else {
            compression::read_header(&mut section, self.arena).map_err(|cause| self.refuse(name, &cause))?;
        }
        Ok(section)
    }

    fn symbols(&mut self) -> Result<(), Error> {
        let find = |kind| self.headers.iter().find(|header| header.sh_type(LE) == kind);
        let Some(table) = find(elf::SHT_SYMTAB) else { return Ok(()) };
        let large_indices: &[U32<LE>] = find(elf::SHT_SYMTAB_SHNDX).map_or(Ok(&[][..]), |table| self.data(table))?;
        self.object.entries = self.data(table)?;
        self.object.strings = self.data(self.header(table.sh_link(LE))?)?;
        self.object.symbols.reserve_exact(self.object.entries.len());
        for (index, entry) in self.object.entries.iter().enumerate() {
            let name = self.name(self.object.strings, entry.st_name.get(LE))?;
            let in_section = |index: u32| Ok(self.id(index)?.map_or(Place::Table, Place::Section));
            let place = match entry.st_shndx.get(LE) {
                _ if index == 0 => Place::Undefined,
                elf::SHN_UNDEF => Place::Undefined,
                elf::SHN_ABS => Place::Absolute,
                elf::SHN_COMMON | elf::SymbolSection(SHN_X86_64_LCOMMON) if entry.st_bind() != elf::STB_LOCAL => {
                    Place::Common
                }
                elf::SHN_XINDEX => in_section(large_indices.get(index).map_or(u32::MAX, |index| index.get(LE)))?,
                other if other.is_reserved() => return Err(self.damaged("a symbol is in an unknown kind of section")),
                other => in_section(other.0.into())?,
            };
            if name == b"__gnu_lto_slim" {
                let advice = "compile without -flto, or add -ffat-lto-objects";
                return Err(self
                    .object
                    .origin
                    .error(format_args!("this is GCC's LTO bitcode, not machine code; {advice}")));
            }
            let symbol = Symbol {
                name_length: name.len() as u32,
                place,
                global: None,
                output: 0,
                is_anchor: false,
                is_direct: false,
            };
            self.object.symbols.push(symbol);
        }
        Ok(())
    }

    /// Reads what ties sections to each other: groups, relocations and links.
    fn attachments(&mut self) -> Result<(), Error> {
        for (index, header) in self.headers.iter().enumerate() {
            match (header.sh_type(LE), self.ids[index]) {
                (elf::SHT_GROUP, _) => self.group(header)?,
                (elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL, _) => self.relocations(header)?,
                (_, Some(id)) if header.sh_link(LE) != 0 && self.object.sections[id].is_kept() => {
                    let name = self.object.sections[id].name;
                    let linked = self.id(header.sh_link(LE))?;
                    let linked = linked.ok_or_else(|| self.refuse(name, "it depends on a table that is rebuilt"))?;
                    self.object.sections[id].link = Some(linked);
                    self.object.sections[linked].is_linked_to = true;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn group(&mut self, header: &SectionHeader64<LE>) -> Result<(), Error> {
        let words: &[U32<LE>] = self.data(header)?;
        let signature = header.sh_info(LE) as usize;
        let Some((flags, members)) = words.split_first().filter(|_| signature < self.object.symbols.len()) else {
            return Err(self.damaged("a group has no flags or no signature"));
        };
        let (id, start) = (GroupId::new(self.object.groups.len()), self.object.group_members.len() as u32);
        for member in members {
            let Some(member) = self.id(member.get(LE))? else { continue };
            let section = &mut self.object.sections[member];
            // All unwind records go into one section, and those of a dropped group go with its code.
            if section.role != Role::Plain {
                continue;
            }
            if section.group.replace(id).is_some() {
                return Err(self.damaged("a section is in two groups"));
            }
            self.object.group_members.push(member);
        }
        self.object.groups.push(Group {
            signature_symbol: Some(SymbolId::new(signature)),
            signature: None,
            members: start..self.object.group_members.len() as u32,
            is_comdat: flags.get(LE) & elf::GRP_COMDAT.0 != 0,
        });
        Ok(())
    }

    /// Before there were groups, linkers kept one section of each name that starts with `.gnu.linkonce.`.
    fn implied_groups(&mut self) {
        let object = &mut self.object;
        for id in object.section_ids() {
            let section = &mut object.sections[id];
            if section.group.is_none() && link_once_key(section.name).is_some() {
                section.group = Some(GroupId::new(object.groups.len()));
                let start = object.group_members.len() as u32;
                object.group_members.push(id);
                object.groups.push(Group {
                    signature_symbol: None,
                    signature: None,
                    members: start..start + 1,
                    is_comdat: true,
                });
            }
        }
    }

    fn relocations(&mut self, header: &SectionHeader64<LE>) -> Result<(), Error> {
        let id = self.id(header.sh_info(LE))?.ok_or_else(|| self.damaged("relocations apply to no section"))?;
        let section = &self.object.sections[id];
        if !section.is_kept() {
            return Ok(());
        }
        let relocations: &[Relocation] = match header.sh_type(LE) {
            elf::SHT_RELA => self.data(header)?,
            elf::SHT_CREL => self.compact_relocations(self.data(header)?)?,
            _ => return Err(self.refuse(section.name, "relocations without addends (SHT_REL) are not supported")),
        };
        let symbols = self.object.symbols.len();
        let is_wild = |entry: &Relocation| symbol_of(entry).index() >= symbols || entry.r_offset.get(LE) > section.size;
        if relocations.iter().any(is_wild) {
            return Err(self.damaged("a relocation's symbol or offset is out of range"));
        }
        if !section.relocations.is_empty() {
            return Err(self.refuse(section.name, "a second table of relocations is not supported"));
        }
        self.object.sections[id].relocations = relocations;
        Ok(())
    }

    fn compact_relocations(&self, data: &[u8]) -> Result<&'a [Relocation], Error> {
        let damaged = || self.damaged("compact relocations cannot be read");
        let entries = CrelIterator::new(data).ok().filter(CrelIterator::is_rela).ok_or_else(damaged)?;
        let mut relocations: Vec<Relocation> = Vec::new();
        for entry in entries {
            let entry = entry.map_err(|_| damaged())?;
            relocations.push(relocation(entry.r_offset, entry.r_sym, entry.r_type, entry.r_addend));
        }
        Ok(self.arena.records(&relocations))
    }
}

fn is_table(header: &SectionHeader64<LE>) -> bool {
    use elf::{SHT_CREL, SHT_GROUP, SHT_NULL, SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, SHT_SYMTAB_SHNDX};
    matches!(
        header.sh_type(LE),
        SHT_NULL | SHT_SYMTAB | SHT_SYMTAB_SHNDX | SHT_STRTAB | SHT_RELA | SHT_REL | SHT_CREL | SHT_GROUP
    )
}

/// Whether the section describes the object as it was, and would mislead a linker about the result.
fn is_stale(section: &Section) -> bool {
    matches!(section.kind.0, SHT_LLVM_ADDRSIG | SHT_LLVM_CALL_GRAPH_PROFILE)
        || matches!(section.name, b".llvmbc" | b".llvmcmd" | b".llvm.lto" | b".note.gnu.build-id")
        || section.name.starts_with(b".gnu.lto_")
        || section.name.starts_with(b".gnu.debuglto_")
}
