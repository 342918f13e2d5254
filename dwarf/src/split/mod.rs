//! Split DWARF: moves all that needs no relocation out of the object, so that the linker never reads it.
//!
//! It rewrites the ordinary sections, so the writer of entries knows nothing of it. The object keeps the line table, a
//! table of addresses, a skeleton of each unit, and the names for a linker's `--gdb-index`. Version 4 uses GNU's forms.

mod entries;
mod names;
mod skeleton;
mod tables;

use gimli::write::{Address, RelocationTarget, Sections};
use gimli::{EndianSlice, LittleEndian, SectionId};
use objwright_core::error::{Error, Result};

use self::tables::Tables;
use crate::SectionData;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a> = gimli::UnitRef<'a, Reader<'a>>;
type Outcome<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Split {
    /// What stays in the object, with the ordinary sections that it leaves as they are.
    pub kept: Vec<(SectionId, SectionData)>,
    pub moved: Vec<(&'static str, Vec<u8>)>,
}

/// `name` is where a debugger is to look for what is moved.
pub fn split(sections: &Sections<SectionData>, name: &[u8]) -> Result<Split> {
    try_split(sections, name).map_err(|error| Error::internal("while splitting the debug information", error))
}

fn try_split(sections: &Sections<SectionData>, name: &[u8]) -> Outcome<Split> {
    let linked = gimli::DwarfSections::load(|id| Outcome::Ok(sections.get(id).map_or(Vec::new(), link)))?;
    let dwarf = linked.borrow(|bytes| Reader::new(bytes, LittleEndian));
    let whole: Vec<_> = dwarf.units().map(|header| dwarf.unit(header?)).collect::<gimli::Result<_>>()?;
    let Some(version) = whole.first().map(|unit| unit.header.version()) else {
        return Ok(Split { kept: Vec::new(), moved: Vec::new() });
    };
    let (mut tables, mut skeletons) = (Tables::new(version), skeleton::Skeletons::new(version));
    let mut units = entries::Units::default();
    for unit in &whole {
        let written = units.add(unit.unit_ref(&dwarf), name, &mut tables)?;
        skeletons.add(unit.unit_ref(&dwarf), name, written)?;
    }
    let mut kept = skeletons.finish();
    kept.push((SectionId::DebugAddr, tables.addresses()?));
    let unchanged = [SectionId::DebugLine, SectionId::DebugLineStr, SectionId::DebugRanges];
    kept.extend(unchanged.into_iter().filter_map(|id| Some((id, sections.get(id)?.clone()))));
    let mut moved = vec![(".debug_info.dwo", units.info), (".debug_abbrev.dwo", units.abbreviations.into_bytes())];
    moved.extend(tables.finish());
    Ok(Split { kept, moved })
}

/// For reading back, each symbol gets an address that tells which it is: its number, from 1, above this many bits.
const OFFSET_BITS: u32 = 36;

/// The section with its relocations applied.
fn link(section: &SectionData) -> Vec<u8> {
    let mut bytes = section.bytes.slice().to_vec();
    for relocation in &section.relocations {
        let base = match relocation.target {
            RelocationTarget::Symbol(symbol) => (symbol as u64 + 1) << OFFSET_BITS,
            RelocationTarget::Section(_) => 0,
        };
        let size = usize::from(relocation.size);
        let value = base.wrapping_add_signed(relocation.addend).to_le_bytes();
        bytes[relocation.offset..][..size].copy_from_slice(&value[..size]);
    }
    bytes
}

/// The address of the symbol that a linked address was made from.
fn base_of(linked: u64) -> u64 {
    linked.wrapping_add(1 << (OFFSET_BITS - 1)) >> OFFSET_BITS << OFFSET_BITS
}

fn unlink(linked: u64) -> Address {
    match base_of(linked) {
        0 => Address::Constant(linked),
        base => {
            Address::Symbol { symbol: (base >> OFFSET_BITS) as usize - 1, addend: linked.wrapping_sub(base) as i64 }
        }
    }
}

fn add_number(bytes: &mut Vec<u8>, number: impl Into<u64>) {
    bytes.extend(gimli::leb128::write::Leb128::unsigned(number.into()).bytes());
}
