//! Splits `.eh_frame` into records, and removes those of dropped code.
//!
//! Only the framing is read: lengths, the pointer from each FDE to its CIE, and the relocation that names its code.

use std::ops::Range;

use object::LittleEndian as LE;

use super::error::Error;
use super::model::{In, Link, Relocation, Role, SectionId, symbol_of, type_of};

/// Where an FDE holds the distance back to its CIE, and the address of its code.
const CIE_POINTER: usize = 4;
const CODE_ADDRESS: usize = 8;
/// The record of length zero that ends a program's table.
const TERMINATOR_SIZE: usize = 4;

pub struct Record<'a> {
    bytes: Range<usize>,
    pub relocations: &'a [Relocation],
    /// For an FDE, the position of its CIE among the records.
    pub common: Option<usize>,
    /// For an FDE, the section of the code that it describes.
    pub code: Option<SectionId>,
}

pub fn records<'a>(link: &Link<'a>, id: In<SectionId>) -> Result<Vec<Record<'a>>, Error> {
    let (object, section) = (&link.objects[id.0], &link[id]);
    let damaged = |cause: &str| object.origin.damaged(format_args!(".eh_frame: {cause}"));
    if section.compression.is_some() || section.size != section.data.len() as u64 {
        return Err(damaged("it has no plain contents"));
    }
    let offset = |relocation: &Relocation| relocation.r_offset.get(LE) as usize;
    let mut relocations = section.relocations;
    // An earlier `ld -r` leaves relocations of type NONE where it removed a record.
    if !relocations.is_sorted_by_key(offset) || relocations.iter().any(|entry| type_of(entry).0 == 0) {
        let mut sorted: Vec<Relocation> = relocations.iter().copied().filter(|entry| type_of(entry).0 != 0).collect();
        sorted.sort_by_key(offset);
        relocations = link.arena.records(&sorted);
    }
    let word = |at: usize| Some(u32::from_le_bytes(*section.data.get(at..)?.first_chunk()?) as usize);
    let mut records: Vec<Record> = Vec::with_capacity(relocations.len() + 1);
    let mut start = 0;
    while start < section.data.len() {
        let end = word(start).filter(|&length| length == 0 || length >= 4).map(|length| start + 4 + length);
        let end = end.filter(|&end| end <= section.data.len()).ok_or_else(|| damaged("a record has a wrong length"))?;
        let own;
        (own, relocations) = relocations.split_at(relocations.iter().take_while(|entry| offset(entry) < end).count());
        let mut record = Record { bytes: start..end, relocations: own, common: None, code: None };
        match word(start + CIE_POINTER).filter(|_| end - start > TERMINATOR_SIZE) {
            None | Some(0) if own.len() > 1 => return Err(damaged("a CIE refers to more than a personality routine")),
            None | Some(0) => {}
            Some(distance) => {
                let common = (start + CIE_POINTER).checked_sub(distance);
                let common = common.and_then(|at| records.binary_search_by_key(&at, |record| record.bytes.start).ok());
                let common = common.filter(|&common| records[common].common.is_none());
                record.common = Some(common.ok_or_else(|| damaged("an FDE has no CIE"))?);
                let code = own.first().filter(|entry| offset(entry) == start + CODE_ADDRESS).map(symbol_of);
                record.code = code.and_then(|symbol| link.described_code(In(id.0, symbol)));
            }
        }
        records.push(record);
        start = end;
    }
    Ok(records)
}

/// Leaves each `.eh_frame` with the FDEs of kept code and their CIEs, ready to be joined without padding.
pub fn trim(link: &mut Link) -> Result<(), Error> {
    let sections = link.sections().filter(|(_, section)| section.role == Role::Frames && section.is_kept());
    let sections: Vec<In<SectionId>> = sections.map(|(id, _)| id).collect();
    let mut is_terminated = false;
    for &id in &sections {
        let records = records(link, id)?;
        let mut is_kept = vec![false; records.len()];
        for (position, record) in records.iter().enumerate() {
            if let Some((_, common)) = record.code.filter(|&code| link[In(id.0, code)].is_kept()).zip(record.common) {
                (is_kept[position], is_kept[common]) = (true, true);
            }
        }
        is_terminated |= records.iter().any(|record| record.bytes.len() == TERMINATOR_SIZE);

        let (mut data, mut relocations): (Vec<u8>, Vec<Relocation>) = Default::default();
        let mut new_starts = vec![0; records.len()];
        for (position, record) in records.iter().enumerate().filter(|&(position, _)| is_kept[position]) {
            let start = data.len();
            new_starts[position] = start;
            data.extend_from_slice(&link[id].data[record.bytes.clone()]);
            if let Some(common) = record.common {
                let distance = (start + CIE_POINTER - new_starts[common]) as u32;
                data[start + CIE_POINTER..][..4].copy_from_slice(&distance.to_le_bytes());
            }
            relocations.extend(record.relocations.iter().copied().map(|mut entry| {
                entry.r_offset.set(LE, entry.r_offset.get(LE) - (record.bytes.start - start) as u64);
                entry
            }));
        }
        // Anywhere but at the very end, a terminator would hide the records after it.
        if is_terminated && sections.last() == Some(&id) {
            data.extend([0; TERMINATOR_SIZE]);
        }
        let (arena, section) = (link.arena, &mut link[id]);
        if data != section.data
            || object::pod::bytes_of_slice(&relocations) != object::pod::bytes_of_slice(section.relocations)
        {
            section.set_data(arena.bytes(data));
            section.relocations = arena.records(&relocations);
        }
    }
    Ok(())
}
