//! Which section each function and variable goes in.

use super::ImageBuilder;
use crate::image::{EntryId, Group, GroupId, SectionFlags, SectionId, SectionKind, SectionRole};

use crate::ir::{ComdatSelection, Data, FunctionFlags, FunctionHeader, Linkage, Referent, SymbolId, Variable};
use crate::options::RelocationModel;

/// What a section holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Code,
    ColdCode,
    ExceptionTables,
    ReadOnly,
    /// Read-only once the dynamic linker has relocated it.
    Relocated,
    Strings {
        character_size: u8,
        alignment: u64,
    },
    Constants {
        size: u8,
    },
    Data,
    Zeros,
    LargeReadOnly,
    LargeData,
    LargeZeros,
    ThreadData,
    ThreadZeros,
    Constructors {
        priority: u32,
    },
    Destructors {
        priority: u32,
    },
}

impl Contents {
    pub fn kind(self) -> SectionKind {
        let bytes = |flags: SectionFlags| SectionKind::loaded(SectionRole::Bytes, flags);
        let (writable, per_thread) = (SectionFlags::WRITABLE, SectionFlags::WRITABLE | SectionFlags::THREAD_LOCAL);
        match self {
            Contents::Code | Contents::ColdCode => bytes(SectionFlags::EXECUTABLE),
            Contents::ExceptionTables | Contents::ReadOnly => bytes(SectionFlags::empty()),
            Contents::Strings { character_size, .. } => {
                SectionKind { entry_size: character_size, ..bytes(SectionFlags::MERGED | SectionFlags::STRINGS) }
            }
            Contents::Constants { size } => SectionKind { entry_size: size, ..bytes(SectionFlags::MERGED) },
            Contents::Relocated | Contents::Data => bytes(writable),
            Contents::Zeros => SectionKind::loaded(SectionRole::Zeros, writable),
            Contents::LargeReadOnly => bytes(SectionFlags::LARGE),
            Contents::LargeData => bytes(writable | SectionFlags::LARGE),
            Contents::LargeZeros => SectionKind::loaded(SectionRole::Zeros, writable | SectionFlags::LARGE),
            Contents::ThreadData => bytes(per_thread),
            Contents::ThreadZeros => SectionKind::loaded(SectionRole::Zeros, per_thread),
            Contents::Constructors { .. } => SectionKind::loaded(SectionRole::Constructors, writable),
            Contents::Destructors { .. } => SectionKind::loaded(SectionRole::Destructors, writable),
        }
    }
}

pub fn is_zero(data: &Data) -> bool {
    data.relocations.is_empty() && data.bytes.iter().all(|&byte| byte == 0)
}

/// Whether its only zero character is its last.
fn is_string(variable: &Variable) -> bool {
    let (data, width) = (&variable.data, usize::from(variable.character_size));
    let is_terminator = |character: &[u8]| character.iter().all(|&byte| byte == 0);
    matches!(width, 1 | 2 | 4) && {
        let length = data.bytes.chunks(width).position(is_terminator).unwrap_or(data.bytes.len().div_ceil(width));
        ((length + 1) * width) as u64 == data.size
    }
}

impl ImageBuilder<'_> {
    pub fn function_section(&mut self, header: &FunctionHeader) -> SectionId {
        let is_cold = header.attributes.flags.contains(FunctionFlags::COLD);
        let contents = if is_cold { Contents::ColdCode } else { Contents::Code };
        self.symbol_section(header.symbol, contents, self.options.function_sections)
    }

    /// The section for a table that must be dropped whenever its function is.
    pub fn companion_section(&mut self, header: &FunctionHeader, contents: Contents) -> SectionId {
        self.section_beside(header.symbol, contents, self.options.function_sections)
    }

    pub fn section_beside(&mut self, id: SymbolId, contents: Contents, is_apart: bool) -> SectionId {
        if is_apart || self.module.symbols[id].comdat.is_some() {
            self.own_section(id, contents, self.rules.section_kind(contents))
        } else {
            self.shared_section(contents)
        }
    }

    pub fn variable_section(&mut self, variable: &Variable) -> SectionId {
        let model = self.options.code_model.unwrap_or(self.module.flags.code_model);
        let is_large =
            self.image.isa.has_large_sections && self.module.is_large_data(variable.symbol, model) == Some(true);
        let contents = match self.contents_of(variable) {
            small if !is_large => small,
            Contents::Zeros => Contents::LargeZeros,
            Contents::Data | Contents::Relocated => Contents::LargeData,
            _ => Contents::LargeReadOnly,
        };
        let is_apart = self.options.data_sections && !self.rules.section_kind(contents).has(SectionFlags::MERGED);
        self.symbol_section(variable.symbol, contents, is_apart)
    }

    pub fn shared_section(&mut self, contents: Contents) -> SectionId {
        if let Some(&(_, known)) = self.shared_sections.iter().find(|(held, _)| *held == contents) {
            return known;
        }
        let section =
            self.image.section(self.rules.section_name(contents).as_bytes(), self.rules.section_kind(contents), None);
        self.shared_sections.push((contents, section));
        section
    }

    fn symbol_section(&mut self, id: SymbolId, contents: Contents, is_apart: bool) -> SectionId {
        let symbol = &self.module.symbols[id];
        let mut kind = symbol
            .section
            .as_ref()
            .map_or(self.rules.section_kind(contents), |name| self.rules.kind_of_named(name, contents));
        if symbol.is_retained {
            kind.flags |= SectionFlags::RETAINED;
        }
        if symbol.is_excluded && symbol.section.is_some() {
            kind = SectionKind { flags: SectionFlags::EXCLUDED, ..SectionKind::UNLOADED };
        }
        match &symbol.section {
            Some(name) if symbol.associated.is_some() => {
                let group = self.group_of(symbol);
                self.image.new_section(&**name, kind, group)
            }
            Some(name) => {
                let group = self.group_of(symbol);
                self.image.section(&**name, kind, group)
            }
            None if is_apart || symbol.is_retained || symbol.comdat.is_some() || symbol.associated.is_some() => {
                self.own_section(id, contents, kind)
            }
            None => self.shared_section(contents),
        }
    }

    fn own_group(&mut self, id: SymbolId) -> Option<GroupId> {
        let has_plain_name = matches!(self.module.symbols[id].linkage, Linkage::External | Linkage::Internal);
        if self.rules.drops_only_groups() && has_plain_name && self.symbols[id].own_group == GroupId::NONE {
            self.symbols[id].own_group =
                self.image.groups.push(Group { signature: EntryId::NONE, selection: ComdatSelection::NoDeduplicate });
        }
        self.symbols[id].own_group.get()
    }

    fn own_section(&mut self, id: SymbolId, contents: Contents, kind: SectionKind) -> SectionId {
        let symbol = &self.module.symbols[id];
        let group = self.group_of(symbol).or_else(|| self.own_group(id));
        self.image.new_section(self.rules.own_section_name(contents, symbol), kind, group)
    }

    /// Ties the section of each symbol with `!associated` to that of the symbol that it names.
    pub fn follow_associated(&mut self) {
        for (id, symbol) in self.module.symbols.declared.entries() {
            if let (Some(other), Some(place)) = (symbol.associated, self.symbols[id].place) {
                let leader = self.symbols[other].place.map(|place| place.section);
                self.image.sections[place.section].follows = leader.filter(|&leader| leader != place.section);
            }
        }
    }

    /// The lists of strings that the module has for the linker, and for whoever asks how it was made.
    pub fn write_string_lists(&mut self) -> crate::error::Result<()> {
        let flags = SectionFlags::MERGED | SectionFlags::STRINGS;
        for (name, role, list) in [
            (".deplibs", SectionRole::Libraries, &self.module.flags.libraries),
            (".GCC.command.line", SectionRole::Bytes, &self.module.flags.command_lines),
        ] {
            for text in list {
                let section = self.image.section(name, SectionKind { role, flags, entry_size: 1 }, None);
                self.image.append(section, text, text.len() as u64 + 1, 1)?;
            }
        }
        Ok(())
    }

    fn contents_of(&self, variable: &Variable) -> Contents {
        let (symbol, data) = (&self.module.symbols[variable.symbol], &variable.data);
        let alignment = symbol.alignment.max(1);
        match (symbol.thread_local.is_some(), variable.is_constant) {
            (true, _) if is_zero(data) && !self.options.no_bss => Contents::ThreadZeros,
            (true, _) => Contents::ThreadData,
            (_, false) if is_zero(data) && !self.options.no_bss => Contents::Zeros,
            (_, false) => Contents::Data,
            _ if self.is_relocated_when_loaded(data) => Contents::Relocated,
            _ if !symbol.has_unnamed_address || !data.relocations.is_empty() => Contents::ReadOnly,
            _ if is_string(variable) => Contents::Strings { character_size: variable.character_size, alignment },
            _ if matches!(data.size, 4 | 8 | 16 | 32) && alignment <= data.size => {
                Contents::Constants { size: data.size as u8 }
            }
            _ => Contents::ReadOnly,
        }
    }

    fn is_relocated_when_loaded(&self, data: &Data) -> bool {
        let is_fixed = |target: Referent| match target {
            Referent::Symbol(id) => self.module.symbols[id].is_dso_local || self.module.symbols[id].is_function,
            Referent::Label(_) => true,
        };
        self.options.relocation_model != RelocationModel::Static
            && data
                .relocations
                .iter()
                .any(|relocation| relocation.relative_to.is_none() || !is_fixed(relocation.target))
    }
}
