//! Turns an image into the bytes of a relocatable ELF file.
//!
//! Section headers come in this order: groups, which must precede their members; the sections; their relocations;
//! the symbol and string tables.

mod notes;
mod spelling;

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};
use objwright_core::error::{Error, Result};
use objwright_core::id::IdVec;
use objwright_core::image::{
    Binding, Entry, EntryId, EntryKind, FixupTarget, GroupId, Image, Location, Place, SectionFlags, SectionId,
    SectionRole, reserve,
};
use objwright_core::ir::ComdatSelection;

use spelling::Machine;

/// Sections lie in the file at their own alignment, up to this.
const MOST_FILE_ALIGNMENT: u64 = 4096;
const RELOCATION_PREFIX: &[u8] = b".rela";

struct Serializer {
    machine: &'static Machine,
    encoder: Encoder<LittleEndian>,
    file: Vec<u8>,
    headers: Vec<SectionHeader>,
    section_names: Vec<u8>,
    first_section: u32,
    symbol_table: u32,
    entry_numbers: IdVec<EntryId, u32>,
    /// The number of each section's own symbol; 0 if nothing refers to it.
    section_symbols: IdVec<SectionId, u32>,
}

/// The image with the sections that only ELF has, for one that is to be printed as assembly.
pub fn with_notes(mut image: Image) -> Result<Image> {
    let machine = spelling::machine(image.target.architecture)?;
    notes::add_notes(&mut image, machine).map(|()| image)
}

pub fn write(mut image: Image) -> Result<Vec<u8>> {
    let machine = spelling::machine(image.target.architecture)?;
    let is_foreign =
        |selection: &ComdatSelection| !matches!(selection, ComdatSelection::Any | ComdatSelection::NoDeduplicate);
    if let Some(selection) = image.groups.iter().map(|group| group.selection).find(is_foreign) {
        return Err(Error::unsupported(format!(
            "ELF has no `{}` comdats, only `any` and `nodeduplicate`",
            selection.keyword()
        )));
    }
    notes::add_notes(&mut image, machine)?;
    let uses_extensions = image.entries.iter().any(|entry| entry.kind == EntryKind::IndirectFunction)
        || image.sections.iter().any(|section| section.kind.has(SectionFlags::RETAINED));
    let os_abi = if uses_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
    let header = FileHeader { os_abi, e_type: elf::ET_REL, e_machine: machine.number, ..FileHeader::default() };

    let first_section = 1 + image.groups.len();
    let relocated = image.sections.iter().filter(|section| !section.fixups.is_empty()).count();
    let mut serializer = Serializer {
        machine,
        encoder: Encoder::new(LittleEndian, true, machine.number),
        file: Vec::new(),
        headers: Vec::new(),
        section_names: vec![0],
        first_section: first_section as u32,
        symbol_table: (first_section + image.sections.len() + relocated) as u32,
        entry_numbers: IdVec::default(),
        section_symbols: IdVec::default(),
    };
    reserve(&mut serializer.file, estimate_size(&image))?;
    serializer.file.resize(serializer.encoder.file_header_size() as usize, 0);
    let symbols = serializer.number_symbols(&image);
    serializer.write_groups(&image);
    serializer.write_sections(&mut image)?;
    serializer.write_symbol_table(symbols);
    image.significant.iter().for_each(|targets| serializer.write_significant(targets));
    serializer.finish(&header)
}

fn estimate_size(image: &Image) -> usize {
    let sections = image.sections.iter().map(|section| {
        let contents = if section.kind.role == SectionRole::Zeros { 0 } else { section.size as usize };
        contents + 24 * section.fixups.len() + section.name.len() + 256
    });
    1024 + sections.sum::<usize>() + image.entries.iter().map(|entry| 29 + entry.name.len()).sum::<usize>()
}

fn add_string(table: &mut Vec<u8>, text: &[u8]) -> u32 {
    if text.is_empty() {
        return 0;
    }
    let offset = table.len() as u32;
    table.extend_from_slice(text);
    table.push(0);
    offset
}

struct SymbolTable {
    symbols: Vec<u8>,
    names: Vec<u8>,
    /// Each symbol's section, where that does not fit in the symbol; empty if all do.
    large_sections: Vec<u8>,
    count: u32,
    locals: u32,
}

impl Serializer {
    fn number_symbols(&mut self, image: &Image) -> SymbolTable {
        let mut table =
            SymbolTable { symbols: Vec::new(), names: vec![0], large_sections: Vec::new(), count: 0, locals: 0 };
        self.add_symbol(&mut table, &Entry::local(&[], Location::Undefined), elf::STT_NOTYPE);
        if let Some(name) = image.source_filename {
            let file_name = name.rsplit(|&byte| byte == b'/').next().unwrap_or(name);
            self.add_symbol(&mut table, &Entry::local(file_name, Location::Absolute(0)), elf::STT_FILE);
        }
        self.section_symbols.reset(image.sections.len(), 0);
        let relocated = image.sections.iter().flat_map(|section| &section.fixups).map(|fixup| fixup.target);
        for target in relocated.chain(image.significant.iter().flatten().copied()) {
            if let FixupTarget::Section(section) = target
                && self.section_symbols[section] == 0
            {
                let entry = Entry::local(&[], Location::At(Place { section, offset: 0 }));
                self.section_symbols[section] = self.add_symbol(&mut table, &entry, elf::STT_SECTION);
            }
        }
        self.entry_numbers.reset(image.entries.len(), 0);
        for wants_locals in [true, false] {
            table.locals = table.count;
            for (id, entry) in image.entries.entries() {
                if (entry.binding == Binding::Local) == wants_locals {
                    self.entry_numbers[id] = self.add_symbol(&mut table, entry, spelling::symbol_type(entry.kind));
                }
            }
        }
        table
    }

    fn add_symbol(&self, table: &mut SymbolTable, entry: &Entry, ty: elf::SymbolType) -> u32 {
        let (section, st_shndx, st_value) = match entry.location {
            Location::Undefined => (None, elf::SHN_UNDEF, 0),
            Location::At(place) => (Some(self.first_section + place.section.0), elf::SHN_UNDEF, place.offset),
            Location::Common { alignment } => (None, elf::SHN_COMMON, alignment),
            Location::Absolute(value) => (None, elf::SHN_ABS, value),
            Location::Group(group) => (Some(1 + group.0), elf::SHN_UNDEF, 0),
        };
        let st_name = add_string(&mut table.names, &entry.name);
        let st_info = elf::SymbolInfo::new(spelling::binding(entry.binding), ty);
        let symbol = Sym {
            section,
            st_name,
            st_info,
            st_other: self.machine.symbol_other(entry),
            st_shndx,
            st_value,
            st_size: entry.size,
        };
        if let Some(section) = self.encoder.symbol(&mut table.symbols, &symbol) {
            table.large_sections.resize(4 * table.count as usize, 0);
            table.large_sections.extend(section.to_le_bytes());
        }
        table.count += 1;
        table.count - 1
    }

    /// Pads the file, has `write` add the contents, and records the header.
    fn add(&mut self, header: SectionHeader, write: impl FnOnce(&mut Serializer)) {
        let start = self.file.len().next_multiple_of(header.sh_addralign.min(MOST_FILE_ALIGNMENT) as usize);
        self.file.resize(start, 0);
        write(self);
        let sh_size = header.sh_size.max((self.file.len() - start) as u64);
        self.headers.push(SectionHeader { sh_offset: start as u64, sh_size, ..header });
    }

    fn add_table(&mut self, name: &[u8], header: SectionHeader, contents: &[u8]) {
        let sh_name = add_string(&mut self.section_names, name);
        self.add(SectionHeader { sh_name, ..header }, |this| this.file.extend_from_slice(contents));
    }

    fn write_groups(&mut self, image: &Image) {
        let mut members: Vec<(GroupId, u32)> = Vec::new();
        let mut next_relocations = self.first_section + image.sections.len() as u32;
        for (id, section) in image.sections.entries() {
            members.extend(section.group.map(|group| (group, self.first_section + id.0)));
            if !section.fixups.is_empty() {
                members.extend(section.group.map(|group| (group, next_relocations)));
                next_relocations += 1;
            }
        }
        members.sort_by_key(|&(group, _)| group);
        let mut members = members.into_iter().peekable();
        let sh_name = if image.groups.is_empty() { 0 } else { add_string(&mut self.section_names, b".group") };
        for (id, group) in image.groups.entries() {
            let (sh_link, sh_info) = (self.symbol_table, self.entry_numbers[group.signature]);
            self.add(SectionHeader { sh_name, sh_link, sh_info, ..self.encoder.comdat_section_header() }, |this| {
                this.file
                    .extend(if group.selection == ComdatSelection::Any { elf::GRP_COMDAT.0 } else { 0 }.to_le_bytes());
                while let Some((_, member)) = members.next_if(|&(group, _)| group == id) {
                    this.file.extend(member.to_le_bytes());
                }
            });
        }
    }

    /// Frees each section's bytes as soon as the file has them.
    fn write_sections(&mut self, image: &mut Image) -> Result<()> {
        let group_flag = |group: Option<GroupId>| group.map_or(elf::SectionFlags(0), |_| elf::SHF_GROUP);
        for section in image.sections.iter_mut() {
            if !section.fixups.is_empty() {
                // The two names share their bytes.
                self.section_names.extend_from_slice(RELOCATION_PREFIX);
            }
            let order_flag = section.follows.map_or(elf::SectionFlags(0), |_| elf::SHF_LINK_ORDER);
            let header = SectionHeader {
                sh_name: add_string(&mut self.section_names, &section.name),
                sh_link: section.follows.map_or(0, |other| self.first_section + other.0),
                sh_type: self.machine.section_type(section.kind.role),
                sh_flags: spelling::section_flags(section.kind.flags) | order_flag | group_flag(section.group),
                sh_size: section.size,
                sh_addralign: section.alignment,
                sh_entsize: section.kind.entry_size.into(),
                ..SectionHeader::default()
            };
            self.add(header, |this| {
                if section.kind.role != SectionRole::Zeros {
                    let end = this.file.len() + section.size as usize;
                    this.file.extend_from_slice(&std::mem::take(&mut section.bytes));
                    this.file.resize(end, 0);
                }
            });
        }
        for (id, section) in image.sections.entries().filter(|(_, section)| !section.fixups.is_empty()) {
            let sh_info = self.first_section + id.0;
            let header = SectionHeader {
                sh_name: self.headers[sh_info as usize - 1].sh_name - RELOCATION_PREFIX.len() as u32,
                sh_flags: elf::SHF_INFO_LINK | group_flag(section.group),
                sh_link: self.symbol_table,
                sh_info,
                ..self.encoder.relocation_section_header(true)
            };
            let mut unspelt = None;
            self.add(header, |this| {
                for fixup in &section.fixups {
                    let r_sym = this.symbol_number(fixup.target);
                    let Some(r_type) = (this.machine.relocation_type)(fixup.kind) else {
                        return unspelt = Some(fixup.kind);
                    };
                    this.encoder.relocation(
                        &mut this.file,
                        true,
                        &Rel { r_offset: fixup.offset.into(), r_sym, r_type, r_addend: fixup.addend },
                    );
                }
            });
            if let Some(kind) = unspelt {
                return Err(Error::unsupported(format!("ELF has no relocation for `{kind:?}` on this target")));
            }
        }
        Ok(())
    }

    fn symbol_number(&self, target: FixupTarget) -> u32 {
        match target {
            FixupTarget::Entry(entry) => self.entry_numbers[entry],
            FixupTarget::Section(section) => self.section_symbols[section],
        }
    }

    fn write_significant(&mut self, targets: &[FixupTarget]) {
        let mut bytes: Vec<u8> = Vec::new();
        for &target in targets {
            bytes.extend(gimli::leb128::write::Leb128::unsigned(self.symbol_number(target).into()).bytes());
        }
        let header = SectionHeader {
            sh_type: spelling::SHT_LLVM_ADDRSIG,
            sh_flags: elf::SHF_EXCLUDE,
            sh_link: self.symbol_table,
            sh_addralign: 1,
            ..SectionHeader::default()
        };
        self.add_table(b".llvm_addrsig", header, &bytes);
    }

    fn write_symbol_table(&mut self, mut table: SymbolTable) {
        let encoder = self.encoder;
        self.add_table(b".symtab", encoder.symtab_section_header(self.symbol_table + 1, table.locals), &table.symbols);
        self.add_table(b".strtab", encoder.strtab_section_header(), &table.names);
        if !table.large_sections.is_empty() {
            table.large_sections.resize(4 * table.count as usize, 0);
            self.add_table(
                b".symtab_shndx",
                encoder.symtab_shndx_section_header(self.symbol_table),
                &table.large_sections,
            );
        }
    }

    fn finish(mut self, header: &FileHeader) -> Result<Vec<u8>> {
        let sh_name = add_string(&mut self.section_names, b".shstrtab");
        self.add(SectionHeader { sh_name, ..self.encoder.strtab_section_header() }, |this| {
            this.file.append(&mut this.section_names);
        });
        self.file.resize(self.file.len().next_multiple_of(8), 0);
        let last = self.headers.len() as u32;
        let e_shoff = self.file.len() as u64;
        let layout = FileHeaderLayout { e_shoff, section_num: last + 1, shstrtab_index: last, ..Default::default() };
        self.encoder.null_section_header(&mut self.file, &layout);
        for section in &self.headers {
            self.encoder.section_header(&mut self.file, section);
        }
        let written = self.encoder.file_header(&mut self.file.as_mut_slice(), header, &layout);
        written.map_err(|error| Error::new(error.to_string()))?;
        Ok(self.file)
    }
}
