//! Removes the SystemTap probes of dropped code. A debugger would set their breakpoints at address zero.

use std::ops::Range;

use object::LittleEndian as LE;

use super::model::{In, Link, SectionId, symbol_of};

pub fn trim(link: &mut Link) {
    let sections =
        link.sections().filter(|(_, it)| it.name == b".note.stapsdt" && it.is_kept() && it.compression.is_none());
    for id in sections.map(|(id, _)| id).collect::<Vec<In<SectionId>>>() {
        let Some(notes) = notes(link[id].data) else { continue };
        let is_dropped = |symbol| {
            link.section_meant(In(id.0, symbol)).is_some_and(|home| link[home].is_code() && !link[home].is_kept())
        };
        let mut is_live = vec![true; notes.len()];
        for relocation in link[id].relocations.iter().filter(|relocation| is_dropped(symbol_of(relocation))) {
            let note = notes.partition_point(|note| note.end as u64 <= relocation.r_offset.get(LE));
            is_live.get_mut(note).into_iter().for_each(|is_live| *is_live = false);
        }
        if is_live.contains(&false) {
            let live: Vec<Range<usize>> =
                notes.into_iter().zip(is_live).filter_map(|(note, is_live)| is_live.then_some(note)).collect();
            let arena = link.arena;
            link[id].retain(&live, arena);
        }
    }
}

/// `None` if the section is not a sequence of notes, which no tracer would read either.
fn notes(data: &[u8]) -> Option<Vec<Range<usize>>> {
    const HEADER: usize = 12;
    let padded_size =
        |at: usize| Some((u32::from_le_bytes(*data.get(at..)?.first_chunk()?) as usize).next_multiple_of(4));
    let (mut notes, mut start) = (Vec::new(), 0);
    while start < data.len() {
        let end = start + HEADER + padded_size(start)? + padded_size(start + 4)?;
        notes.push(start..end);
        start = end;
    }
    (start == data.len()).then_some(notes)
}
