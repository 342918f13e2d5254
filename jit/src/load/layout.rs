//! Where each section goes. Sections of one name lie together, as a linker would put them.

use objwright_core::error::Result;
use objwright_core::id::IdVec;
use objwright_core::image::{FixupKind, Section, SectionFlags, SectionId, SectionRole};
use std::sync::Arc;

use super::tables::{Need, Tables};
use crate::compile::Object;
use crate::machine::SEQUENCE;
use crate::memory::{Block, Space, Zone};

/// An unwinder reads entries until one has a length of zero.
const UNWIND_TERMINATOR: usize = 4;

pub struct Layout {
    /// By zone.
    pub blocks: [Block; 3],
    /// By object. A thread-local section has its offset in the block; one that is not loaded has 0.
    pub addresses: Vec<IdVec<SectionId, usize>>,
    pub thread_block: Extent,
    pub tables: Tables,
}

#[derive(Clone, Copy)]
pub struct Extent {
    pub size: usize,
    pub alignment: usize,
}

impl Extent {
    fn append(&mut self, size: usize, alignment: usize) -> usize {
        let offset = self.size.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
        *self = Extent { size: offset.saturating_add(size), alignment: self.alignment.max(alignment) };
        offset
    }
}

/// `None` for a thread-local section.
pub fn zone_of(section: &Section) -> Option<Zone> {
    match section.kind {
        kind if kind.has(SectionFlags::THREAD_LOCAL) => None,
        // Most small modules have no other constants, and so take one page.
        kind if kind.has(SectionFlags::EXECUTABLE) || kind.role == SectionRole::Unwind => Some(Zone::Code),
        kind if kind.has(SectionFlags::WRITABLE) && !section.name.starts_with(b".data.rel.ro") => Some(Zone::Data),
        _ => Some(Zone::Constants),
    }
}

pub fn loaded_sections(objects: &[Object]) -> impl Iterator<Item = (usize, SectionId, &Section)> {
    let all = objects
        .iter()
        .enumerate()
        .flat_map(|(index, object)| object.image.sections.entries().map(move |(id, section)| (index, id, section)));
    all.filter(|(_, _, section)| section.kind.has(SectionFlags::LOADED))
}

pub fn lay_out(objects: &[Object], space: &Arc<Space>) -> Result<Layout> {
    let mut sections: Vec<(usize, SectionId, &Section)> = loaded_sections(objects).collect();
    sections.sort_by_key(|&(_, _, section)| &section.name);

    let empty = Extent { size: 0, alignment: 1 };
    let (mut zones, mut thread_block) = ([empty; 3], empty);
    let mut addresses: Vec<IdVec<SectionId, usize>> = objects.iter().map(|_| IdVec::default()).collect();
    for (addresses, object) in addresses.iter_mut().zip(objects) {
        addresses.reset(object.image.sections.len(), 0);
    }
    for &(object, id, section) in &sections {
        let extent = zone_of(section).map_or(&mut thread_block, |zone| &mut zones[zone as usize]);
        let terminator = if section.kind.role == SectionRole::Unwind { UNWIND_TERMINATOR } else { 0 };
        addresses[object][id] = extent.append(section.size as usize + terminator, section.alignment as usize);
    }

    // Room for the worst case, in which no two fields share an entry. What is never written takes no memory.
    let kinds = || sections.iter().flat_map(|(_, _, section)| &section.fixups).map(|fixup| fixup.kind);
    let words: usize = kinds().map(|kind: FixupKind| Need::of(kind).table_bytes()).sum();
    let calls = kinds().filter(|&kind| Need::of(kind) == Need::Call).count();
    let jumps = zones[Zone::Code as usize].append((calls + super::THUNK_SEQUENCES) * SEQUENCE, SEQUENCE);
    let words = zones[Zone::Constants as usize].append(words, 8);

    let allocate = |zone: Zone| space.allocate(zone, zones[zone as usize].size, zones[zone as usize].alignment);
    let blocks = [allocate(Zone::Code)?, allocate(Zone::Constants)?, allocate(Zone::Data)?];
    for &(object, id, section) in &sections {
        addresses[object][id] += zone_of(section).map_or(0, |zone| blocks[zone as usize].start);
    }
    let tables = Tables::new(blocks[Zone::Code as usize].start + jumps, blocks[Zone::Constants as usize].start + words);
    Ok(Layout { blocks, addresses, thread_block, tables })
}
