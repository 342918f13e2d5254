//! Adds the `.debug_*` sections.

use gimli::SectionId as DebugSection;
use gimli::write::Address;

use objwright_core::error::Result;
use objwright_core::image::{CompiledFunction, Image, ImageBuilder, SectionFlags, SectionId, SectionKind};
use objwright_core::ir::SymbolId;
use objwright_core::ir::debug::{DebugSource, Nodes};

use crate::debug::{Placement, debug_sections};
use crate::section::{SectionData, address_of, address_of_entry};
use crate::split::split;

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

/// Gives the image of the `.dwo` file, if the options ask for one.
pub fn add_debug_sections(
    builder: &mut ImageBuilder,
    functions: &[CompiledFunction],
    metadata: &dyn DebugSource,
) -> Result<Option<Image<'static>>> {
    let (module, isa) = (builder.module, builder.image.isa);
    let starts: Vec<Address> = builder.functions.iter().copied().map(address_of).collect();
    let locates_thread_locals = isa.locates_thread_locals && !builder.options.emulated_tls;
    let unused: Vec<bool> = builder.symbols.iter().map(|placed| placed.is_unused).collect();
    let placement = Placement {
        isa,
        unused: &unused,
        locates_thread_locals,
        functions: &starts,
        symbol: &mut |id| address_for_debugger(builder, id),
    };
    let written = debug_sections(module, Nodes::new(metadata), functions, placement)?;
    let Some(name) = &builder.options.split_dwarf_name else {
        let sections = SECTIONS.into_iter().filter_map(|id| Some((id, written.get(id)?)));
        return add_sections(&mut builder.image, sections).map(|()| None);
    };
    let parts = split(&written, name.as_os_str().as_encoded_bytes())?;
    add_sections(&mut builder.image, parts.kept.iter().map(|(id, data)| (*id, data)))?;
    if builder.options.split_dwarf_in_object {
        return add_moved(&mut builder.image, &parts.moved).map(|()| None);
    }
    let mut apart = Image::new(module.target, isa);
    add_moved(&mut apart, &parts.moved).map(|()| (!parts.moved.is_empty()).then_some(apart))
}

fn add_sections<'a>(image: &mut Image, written: impl Iterator<Item = (DebugSection, &'a SectionData)>) -> Result<()> {
    let filled = written.filter(|(_, data)| !data.bytes.slice().is_empty());
    let sections: Vec<(DebugSection, SectionId, &SectionData)> =
        filled.map(|(id, data)| (id, image.new_section(id.name(), kind_of(id), None), data)).collect();
    for &(_, section, data) in &sections {
        data.append_to(image, section, 1, |id| sections.iter().find(|it| it.0 == id).map(|it| it.1))?;
    }
    Ok(())
}

fn add_moved(image: &mut Image, moved: &[(&str, Vec<u8>)]) -> Result<()> {
    for (name, bytes) in moved.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let section =
            image.new_section(*name, SectionKind { flags: SectionFlags::EXCLUDED, ..SectionKind::UNLOADED }, None);
        image.append_bytes(section, bytes, 1)?;
    }
    Ok(())
}

fn address_for_debugger(builder: &mut ImageBuilder, id: SymbolId) -> Address {
    let symbol = &builder.module.symbols[id];
    match builder.symbols[id].place.filter(|_| symbol.is_local() && symbol.thread_local.is_none()) {
        // A formula may add to the address, and a linker finds a merged entry by section offset plus addend.
        Some(place) if !builder.is_merged(place) => address_of(place),
        _ => address_of_entry(builder.entry(id)),
    }
}
