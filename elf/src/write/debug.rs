//! Adds the `.debug_*` sections.

use gimli::SectionId as DebugSection;
use gimli::write::Address;
use object::elf;
use objwright_core::codegen::debug::{Metadata, Nodes};
use objwright_core::compiled::CompiledFunction;
use objwright_core::error::Result;
use objwright_core::ir::SymbolId;
use objwright_dwarf::{Placement, SectionData, debug_sections};

use super::model::{SectionId, SectionKind, Target};
use super::unwind::{address_of, address_of_entry};
use super::writer::Writer;

const SECTIONS: [DebugSection; 9] = [
    DebugSection::DebugAbbrev,
    DebugSection::DebugInfo,
    DebugSection::DebugLine,
    DebugSection::DebugLineStr,
    DebugSection::DebugLoc,
    DebugSection::DebugLocLists,
    DebugSection::DebugRanges,
    DebugSection::DebugRngLists,
    DebugSection::DebugStr,
];

fn kind_of(section: DebugSection) -> SectionKind {
    match section {
        DebugSection::DebugStr | DebugSection::DebugLineStr => {
            SectionKind { ty: elf::SHT_PROGBITS, flags: elf::SHF_MERGE | elf::SHF_STRINGS, entry_size: 1 }
        }
        _ => SectionKind::new(elf::SHT_PROGBITS, elf::SectionFlags(0)),
    }
}

impl Writer<'_> {
    pub fn write_debug_information(&mut self, functions: &[CompiledFunction], metadata: &dyn Metadata) -> Result<()> {
        let module = self.module;
        let starts: Vec<Address> = self.functions.iter().copied().map(address_of).collect();
        let placement = Placement { functions: &starts, symbol: &mut |id| self.address_for_debugger(id) };
        let written = debug_sections(module, Nodes::new(metadata), functions, placement)?;
        let filled =
            |id: DebugSection| written.get(id).filter(|data| !data.bytes.slice().is_empty()).map(|data| (id, data));
        let mut add = |(id, data)| (id, self.object.new_section(DebugSection::name(id), kind_of(id), None), data);
        let sections: Vec<(DebugSection, SectionId, &SectionData)> =
            SECTIONS.into_iter().filter_map(filled).map(&mut add).collect();
        for &(_, section, data) in &sections {
            self.append_dwarf(section, data, 1, |id| sections.iter().find(|it| it.0 == id).map(|it| it.1))?;
            for relocation in &mut self.object.sections[section].relocations {
                if matches!(relocation.target, Target::Entry(entry) if self.object.entries[entry].ty == elf::STT_TLS) {
                    relocation.ty = elf::R_X86_64_DTPOFF64;
                }
            }
        }
        Ok(())
    }

    fn address_for_debugger(&mut self, id: SymbolId) -> Address {
        let symbol = &self.module.symbols[id];
        match self.symbols[id].place.filter(|_| symbol.is_local() && symbol.thread_local.is_none()) {
            Some(place) => address_of(place),
            None => address_of_entry(self.entry(id)),
        }
    }
}
