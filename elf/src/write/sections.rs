//! Which section each function and variable goes in, with the names, types and flags that llc gives them.

use std::borrow::Cow;

use object::elf::{
    self, SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_TLS, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS,
};
use objwright_core::ir::{Data, FunctionFlags, FunctionHeader, Linkage, Referent, Symbol, Variable};
use objwright_core::options::RelocationModel;

use super::model::{SectionId, SectionKind};
use super::writer::Writer;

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
    ThreadData,
    ThreadZeros,
}

impl Contents {
    pub fn name(self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Contents::Code => ".text",
            Contents::ColdCode => ".text.unlikely",
            Contents::ExceptionTables => ".gcc_except_table",
            Contents::ReadOnly => ".rodata",
            Contents::Relocated => ".data.rel.ro",
            Contents::Strings { character_size: 1, alignment: 1 } => ".rodata.str1.1",
            Contents::Strings { character_size, alignment } => {
                return format!(".rodata.str{character_size}.{alignment}").into();
            }
            Contents::Constants { size } => return format!(".rodata.cst{size}").into(),
            Contents::Data => ".data",
            Contents::Zeros => ".bss",
            Contents::ThreadData => ".tdata",
            Contents::ThreadZeros => ".tbss",
        })
    }

    pub fn kind(self) -> SectionKind {
        let (ty, flags, entry_size) = match self {
            Contents::Code | Contents::ColdCode => (SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 0),
            Contents::ExceptionTables | Contents::ReadOnly => (SHT_PROGBITS, SHF_ALLOC, 0),
            Contents::Strings { character_size, .. } => {
                (SHT_PROGBITS, SHF_ALLOC | SHF_MERGE | SHF_STRINGS, character_size)
            }
            Contents::Constants { size } => (SHT_PROGBITS, SHF_ALLOC | SHF_MERGE, size),
            Contents::Relocated | Contents::Data => (SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, 0),
            Contents::Zeros => (SHT_NOBITS, SHF_ALLOC | SHF_WRITE, 0),
            Contents::ThreadData => (SHT_PROGBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS, 0),
            Contents::ThreadZeros => (SHT_NOBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS, 0),
        };
        SectionKind { ty, flags, entry_size }
    }
}

/// The kind of a section that the user named: some names decide it, as they do for an assembler.
fn kind_of_named(name: &[u8], contents: Contents) -> SectionKind {
    let is = |family: &str| name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
    let with_type = |ty: elf::SectionType| SectionKind { ty, ..contents.kind() };
    match () {
        () if is(".bss") || is(".sbss") || is(".gnu.linkonce.b") => Contents::Zeros.kind(),
        () if is(".tdata") || is(".gnu.linkonce.td") => Contents::ThreadData.kind(),
        () if is(".tbss") || is(".gnu.linkonce.tb") => Contents::ThreadZeros.kind(),
        () if is(".init_array") => with_type(elf::SHT_INIT_ARRAY),
        () if is(".fini_array") => with_type(elf::SHT_FINI_ARRAY),
        () if is(".preinit_array") => with_type(elf::SHT_PREINIT_ARRAY),
        () if name.starts_with(b".note") => with_type(elf::SHT_NOTE),
        () if is(".llvmbc") || is(".llvmcmd") || is("__llvm_covmap") || is("__llvm_covfun") => {
            SectionKind::new(SHT_PROGBITS, elf::SectionFlags(0))
        }
        () => with_type(SHT_PROGBITS),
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

impl Writer<'_> {
    pub fn function_section(&mut self, header: &FunctionHeader) -> SectionId {
        let is_cold = header.attributes.flags.contains(FunctionFlags::COLD);
        let contents = if is_cold { Contents::ColdCode } else { Contents::Code };
        self.symbol_section(&self.module.symbols[header.symbol], contents, self.options.function_sections)
    }

    /// The section for a table that must be dropped whenever its function is.
    pub fn companion_section(&mut self, header: &FunctionHeader, contents: Contents) -> SectionId {
        let symbol = &self.module.symbols[header.symbol];
        if self.options.function_sections || symbol.comdat.is_some() {
            self.own_section(symbol, contents, contents.kind())
        } else {
            self.shared_section(contents)
        }
    }

    pub fn variable_section(&mut self, variable: &Variable) -> SectionId {
        let contents = self.contents_of(variable);
        let is_apart = self.options.data_sections && !contents.kind().has(SHF_MERGE);
        self.symbol_section(&self.module.symbols[variable.symbol], contents, is_apart)
    }

    pub fn shared_section(&mut self, contents: Contents) -> SectionId {
        if let Some(&(_, known)) = self.shared_sections.iter().find(|(held, _)| *held == contents) {
            return known;
        }
        let section = self.object.section(contents.name().as_bytes(), contents.kind(), None);
        self.shared_sections.push((contents, section));
        section
    }

    fn symbol_section(&mut self, symbol: &Symbol, contents: Contents, is_apart: bool) -> SectionId {
        let mut kind = symbol.section.as_ref().map_or(contents.kind(), |name| kind_of_named(name, contents));
        if symbol.is_retained {
            kind.flags |= elf::SHF_GNU_RETAIN;
        }
        match &symbol.section {
            Some(name) => {
                let group = self.group_of(symbol);
                self.object.section(&**name, kind, group)
            }
            None if is_apart || symbol.is_retained || symbol.comdat.is_some() => {
                self.own_section(symbol, contents, kind)
            }
            None => self.shared_section(contents),
        }
    }

    fn own_section(&mut self, symbol: &Symbol, contents: Contents, kind: SectionKind) -> SectionId {
        let separator: &[u8] = if symbol.linkage == Linkage::Private { b"..L" } else { b"." };
        let group = self.group_of(symbol);
        self.object.new_section([contents.name().as_bytes(), separator, &symbol.name].concat(), kind, group)
    }

    fn contents_of(&self, variable: &Variable) -> Contents {
        let (symbol, data) = (&self.module.symbols[variable.symbol], &variable.data);
        let alignment = symbol.alignment.max(1);
        match (symbol.thread_local.is_some(), variable.is_constant) {
            (true, _) if is_zero(data) => Contents::ThreadZeros,
            (true, _) => Contents::ThreadData,
            (_, false) if is_zero(data) => Contents::Zeros,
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
