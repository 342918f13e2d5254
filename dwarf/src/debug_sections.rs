//! Adds the `.debug_*` sections.

use gimli::SectionId as DebugSection;
use gimli::write::Address;

use objwright_core::error::Result;
use objwright_core::image::{CompiledFunction, ImageBuilder, SectionFlags, SectionId, SectionKind};
use objwright_core::ir::SymbolId;
use objwright_core::ir::debug::{DebugSource, Nodes};

use crate::debug::{Placement, debug_sections};
use crate::section::{SectionData, address_of, address_of_entry};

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
            SectionKind { flags: SectionFlags::MERGED | SectionFlags::STRINGS, entry_size: 1, ..SectionKind::UNLOADED }
        }
        _ => SectionKind::UNLOADED,
    }
}

pub fn add_debug_sections(
    builder: &mut ImageBuilder,
    functions: &[CompiledFunction],
    metadata: &dyn DebugSource,
) -> Result<()> {
    let (module, isa) = (builder.module, builder.image.isa);
    let starts: Vec<Address> = builder.functions.iter().copied().map(address_of).collect();
    let unused: Vec<bool> = builder.symbols.iter().map(|placed| placed.is_unused).collect();
    let placement =
        Placement { isa, unused: &unused, functions: &starts, symbol: &mut |id| address_for_debugger(builder, id) };
    let written = debug_sections(module, Nodes::new(metadata), functions, placement)?;
    let filled =
        |id: DebugSection| written.get(id).filter(|data| !data.bytes.slice().is_empty()).map(|data| (id, data));
    let mut add = |(id, data)| (id, builder.image.new_section(DebugSection::name(id), kind_of(id), None), data);
    let sections: Vec<(DebugSection, SectionId, &SectionData)> =
        SECTIONS.into_iter().filter_map(filled).map(&mut add).collect();
    for &(_, section, data) in &sections {
        data.append_to(&mut builder.image, section, 1, |id| sections.iter().find(|it| it.0 == id).map(|it| it.1))?;
    }
    Ok(())
}

fn address_for_debugger(builder: &mut ImageBuilder, id: SymbolId) -> Address {
    let symbol = &builder.module.symbols[id];
    match builder.symbols[id].place.filter(|_| symbol.is_local() && symbol.thread_local.is_none()) {
        Some(place) => address_of(place),
        None => address_of_entry(builder.entry(id)),
    }
}
