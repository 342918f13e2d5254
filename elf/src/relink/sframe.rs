//! Makes one `.sframe` table of the inputs' tables, without the functions that were dropped.
//!
//! A table is a header, an index with an entry of fixed size for each function, and the functions' rows. Only the index
//! has relocations, so each input's piece keeps its entries; the first piece gets the header, and the last all the rows.
//! Tables whose headers disagree, as those of two versions do, stay apart.

use std::ops::Range;

use object::LittleEndian as LE;
use rustc_hash::FxHashMap;

use super::error::Error;
use super::model::{Fate, In, Link, Relocation, Role, SectionId, symbol_of, type_of};

const MAGIC: [u8; 2] = [0xe2, 0xde];
const VERSION: usize = 2;
const FLAGS: usize = 3;
const AUXILIARY_SIZE: usize = 7;
/// Five words follow: the numbers of functions and of rows, the size of the rows, and where index and rows start.
const COUNTS: usize = 8;
const HEADER_SIZE: usize = 28;
const IS_SORTED: u8 = 1;

/// What remains of one input's table.
struct Piece<'a> {
    section: In<SectionId>,
    /// With the counts left as zero.
    header: Vec<u8>,
    /// Where an entry says where its rows start.
    rows_field: usize,
    functions: Vec<Function<'a>>,
}

struct Function<'a> {
    entry: Range<usize>,
    rows: &'a [u8],
    row_count: usize,
}

pub fn combine(link: &mut Link) -> Result<(), Error> {
    let sections = link.sections().filter(|(_, section)| section.role == Role::Traces && section.is_kept());
    let mut pieces: Vec<Piece> = Vec::new();
    for id in sections.map(|(id, _)| id).collect::<Vec<In<SectionId>>>() {
        let origin = link.objects[id.0].origin;
        if let Some([version @ 4..=u8::MAX, ..]) = link[id].data.strip_prefix(&MAGIC) {
            return Err(origin.error(format_args!("version {version} of .sframe is not supported")));
        }
        let is_empty = link[id].size == 0;
        match read(link, id) {
            Some(piece) if !piece.functions.is_empty() => pieces.push(piece),
            None if !is_empty => return Err(origin.damaged(".sframe cannot be read")),
            _ => link[id].fate = Fate::Orphaned,
        }
    }
    pieces.chunk_by(|one, other| one.header == other.header).for_each(|table| join(link, table));
    Ok(())
}

fn read<'a>(link: &Link<'a>, id: In<SectionId>) -> Option<Piece<'a>> {
    let data = Some(link[id].data).filter(|data| data.starts_with(&MAGIC) && link[id].compression.is_none())?;
    let word = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) as usize);
    let mut header = data.get(..HEADER_SIZE + usize::from(*data.get(AUXILIARY_SIZE)?))?.to_vec();
    let (entry_size, rows_field) = match header[VERSION] {
        1 => (17, 8),
        2 => (20, 8),
        3 => (16, 12),
        _ => return None,
    };
    let (index_start, rows_start) = (header.len() + word(COUNTS + 12)?, header.len() + word(COUNTS + 16)?);
    let index = data.get(index_start..)?.get(..word(COUNTS)? * entry_size)?;
    let rows = data.get(rows_start..)?.get(..word(COUNTS + 8)?)?;
    let entries = (index_start..index_start + index.len()).step_by(entry_size);
    let mut starts: Vec<usize> = entries.clone().map(|entry| word(entry + rows_field)).collect::<Option<_>>()?;
    starts.sort_unstable();

    let relocations = link[id].relocations.iter().filter(|entry| type_of(entry).0 != 0);
    let relocations: FxHashMap<usize, &Relocation> =
        relocations.map(|entry| (entry.r_offset.get(LE) as usize, entry)).collect();
    let (mut functions, mut unclaimed) = (Vec::new(), rows.len());
    for entry in entries {
        let code = relocations.get(&entry).and_then(|address| link.described_code(In(id.0, symbol_of(address))));
        if code.is_none_or(|code| !link[In(id.0, code)].is_kept()) {
            continue;
        }
        let start = word(entry + rows_field)?;
        let end = starts.get(starts.partition_point(|&other| other <= start)).copied().unwrap_or(rows.len());
        let own = rows.get(start..end)?;
        let (own, row_count) = match header[VERSION] {
            3 => (own, usize::from(u16::from_le_bytes(*own.first_chunk()?))),
            _ => word(entry + rows_field + 4).map(|count| (if count == 0 { &[] } else { own }, count))?,
        };
        unclaimed = unclaimed.checked_sub(own.len())?;
        functions.push(Function { entry: entry..entry + entry_size, rows: own, row_count });
    }
    header[COUNTS..HEADER_SIZE].fill(0);
    header[FLAGS] &= !IS_SORTED;
    Some(Piece { section: id, header, rows_field, functions })
}

fn join(link: &mut Link, table: &[Piece]) {
    let (arena, functions) = (link.arena, || table.iter().flat_map(|piece| &piece.functions));
    let counts = [
        functions().count(),
        functions().map(|function| function.row_count).sum(),
        functions().map(|function| function.rows.len()).sum(),
        0,
        functions().map(|function| function.entry.len()).sum(),
    ];
    let mut rows: Vec<u8> = Vec::new();
    for (position, piece) in table.iter().enumerate() {
        let section = &mut link[piece.section];
        let header = 0..if position == 0 { piece.header.len() } else { 0 };
        let entries = piece.functions.iter().map(|function| function.entry.clone());
        section.retain(&Vec::from_iter([header.clone()].into_iter().chain(entries)), arena);
        let mut data = section.data.to_vec();
        if position == 0 {
            data[header.clone()].copy_from_slice(&piece.header);
            data[COUNTS..HEADER_SIZE].copy_from_slice(counts.map(|count| (count as u32).to_le_bytes()).as_flattened());
        } else {
            section.role = Role::MoreTraces;
        }
        for (entry, function) in data[header.end..].chunks_mut(piece.functions[0].entry.len()).zip(&piece.functions) {
            entry[piece.rows_field..][..4].copy_from_slice(&(rows.len() as u32).to_le_bytes());
            rows.extend_from_slice(function.rows);
        }
        if position + 1 == table.len() {
            data.append(&mut rows);
        }
        section.set_data(arena.bytes(data));
    }
}
