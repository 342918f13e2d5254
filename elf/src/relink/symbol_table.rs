//! Orders the output's symbols and makes their entries.

use object::{LittleEndian as LE, U16, U32, U64, elf};

use super::globals::GlobalId;
use super::groups;
use super::layout::OutputSection;
use super::model::{GroupId, In, Link, OutputId, Place, Role, SymbolId};

pub struct OutputGroup {
    pub source: In<GroupId>,
    /// The index of its signature in the symbol table.
    pub symbol: u32,
}

#[derive(Clone, Copy)]
pub enum OutputSymbol {
    Null,
    Section(OutputId),
    /// Made for the group at this position, when no symbol has its name.
    Signature(u32),
    Local(In<SymbolId>),
    Global(GlobalId),
}

pub struct SymbolTable {
    pub symbols: Vec<OutputSymbol>,
    pub first_global: u32,
}

/// Gives every symbol that stays its index. Each object's locals stay together, after its file symbol.
pub fn number(link: &mut Link, sections: &mut [OutputSection], output_groups: &mut [OutputGroup]) -> SymbolTable {
    let mut symbols = vec![OutputSymbol::Null];
    let mut add = |symbol| {
        symbols.push(symbol);
        symbols.len() as u32 - 1
    };
    for (position, section) in sections.iter_mut().enumerate().filter(|(_, section)| section.needs_symbol) {
        section.symbol = add(OutputSymbol::Section(OutputId::new(position)));
    }
    let signature = |link: &Link, In(object, group): In<GroupId>| link.objects[object].groups[group].signature();
    for (position, group) in output_groups.iter_mut().enumerate() {
        let global = &link.globals[signature(link, group.source)];
        if !global.is_present || global.prefix(link.options) != groups::prefix(link, group.source) {
            group.symbol = add(OutputSymbol::Signature(position as u32));
        }
    }
    for id in link.object_ids() {
        let object = &mut link.objects[id];
        let contributes =
            object.sections.iter().any(|section| section.is_kept() && section.is_allocated() && section.size > 0);
        for symbol in object.symbol_ids() {
            let (own, kind) = (object.symbols[symbol], object.entry(symbol).st_type());
            if let Some(global_id) = own.global {
                let global = &mut link.globals[global_id];
                if global.is_local && global.is_present && global.definition == Some(In(id, symbol)) {
                    global.output = add(OutputSymbol::Global(global_id));
                }
                continue;
            }
            let stays = match own.place {
                Place::Section(home) => object.sections[home].is_kept() && (kind != elf::STT_SECTION || own.is_anchor),
                Place::Table => false,
                _ => kind != elf::STT_FILE || contributes,
            };
            if stays {
                object.symbols[symbol].output = add(OutputSymbol::Local(In(id, symbol)));
            }
        }
    }
    let first_global = symbols.len() as u32;
    for id in link.globals.ids() {
        let global = &mut link.globals[id];
        if global.is_present && !global.is_local {
            global.output = symbols.len() as u32;
            symbols.push(OutputSymbol::Global(id));
        }
    }
    for group in output_groups.iter_mut().filter(|group| group.symbol == 0) {
        group.symbol = link.globals[signature(link, group.source)].output;
    }
    SymbolTable { symbols, first_global }
}

impl OutputSymbol {
    /// The name, in two parts.
    pub fn name<'a>(self, link: &Link<'a>, output_groups: &[OutputGroup]) -> [&'a [u8]; 2] {
        match self {
            OutputSymbol::Null | OutputSymbol::Section(_) => [b"", b""],
            OutputSymbol::Signature(position) => {
                let source @ In(object, group) = output_groups[position as usize].source;
                [groups::prefix(link, source), link.globals[link.objects[object].groups[group].signature()].name]
            }
            OutputSymbol::Local(In(object, symbol)) => [b"", link.objects[object].name(symbol)],
            OutputSymbol::Global(id) => [link.globals[id].prefix(link.options), link.globals[id].name],
        }
    }

    /// The entry without its name, and the index of its section, or 0 if it is in none.
    pub fn entry(self, link: &Link, sections: &[OutputSection]) -> (elf::Sym64<LE>, u32) {
        let (mut entry, index) = match self {
            OutputSymbol::Null => (blank(elf::STB_LOCAL, elf::STT_NOTYPE), 0),
            OutputSymbol::Section(id) => (blank(elf::STB_LOCAL, elf::STT_SECTION), sections[id.index()].index),
            // Groups are the first sections.
            OutputSymbol::Signature(position) => (blank(elf::STB_LOCAL, elf::STT_NOTYPE), position + 1),
            OutputSymbol::Local(symbol) => moved(link, sections, symbol),
            OutputSymbol::Global(id) => global_entry(link, sections, id),
        };
        if index != 0 {
            entry.st_shndx.set(LE, elf::SymbolSection::new(index));
        }
        (entry, index)
    }
}

fn blank(binding: elf::SymbolBind, kind: elf::SymbolType) -> elf::Sym64<LE> {
    elf::Sym64 {
        st_name: U32::new(LE, 0),
        st_info: elf::SymbolInfo::new(binding, kind),
        st_other: elf::SymbolOther(0),
        st_shndx: U16::new(LE, elf::SHN_UNDEF),
        st_value: U64::new(LE, 0),
        st_size: U64::new(LE, 0),
    }
}

/// An input's entry, following its section to the output.
fn moved(link: &Link, sections: &[OutputSection], In(object, symbol): In<SymbolId>) -> (elf::Sym64<LE>, u32) {
    let object = &link.objects[object];
    let mut entry = *object.entry(symbol);
    let Some(section) = object.symbols[symbol].section().map(|home| &object.sections[home]) else { return (entry, 0) };
    // Records may have gone from before a label in `.eh_frame`.
    let value = object.value(symbol).min(if section.role == Role::Frames { section.size } else { u64::MAX });
    entry.st_value.set(LE, section.offset.wrapping_add(value));
    if object.symbols[symbol].is_anchor {
        entry.set_st_info(elf::STB_LOCAL, if section.has(elf::SHF_TLS) { elf::STT_TLS } else { elf::STT_NOTYPE });
    }
    (entry, section.output.map_or(0, |output| sections[output.index()].index))
}

fn global_entry(link: &Link, sections: &[OutputSection], id: GlobalId) -> (elf::Sym64<LE>, u32) {
    let global = &link.globals[id];
    let Some(definition @ In(object, symbol)) = global.definition else {
        let binding = if global.has_strong_reference { elf::STB_GLOBAL } else { elf::STB_WEAK };
        return (elf::Sym64 { st_other: elf::SymbolOther(global.other), ..blank(binding, global.referenced_as) }, 0);
    };
    let (mut entry, index) = moved(link, sections, definition);
    let home = link.home(id).map(|home| &link[home]);
    let input = link.objects[object].entry(symbol).st_shndx.get(LE);
    if input == elf::SHN_COMMON || input.0 == super::parse::SHN_X86_64_LCOMMON {
        let (size, alignment) = link.globals.commons[&id];
        entry.st_size.set(LE, size);
        entry.st_value.set(LE, home.map_or(alignment, |storage| storage.offset));
        if home.is_some() && entry.st_type() == elf::STT_COMMON {
            entry.set_st_info(entry.st_bind(), elf::STT_OBJECT);
        }
    }
    entry.st_other = elf::SymbolOther(global.other);
    if global.is_local {
        entry.set_st_info(elf::STB_LOCAL, entry.st_type());
        entry.st_other = entry.st_other.with_visibility(elf::STV_DEFAULT);
    } else if global.is_weakened && home.is_some_and(|home| home.group.is_some()) {
        entry.set_st_info(elf::STB_WEAK, entry.st_type());
    }
    (entry, index)
}
