//! Reads from an object's DWARF which functions were inlined where. Linear in the debug information.

use gimli::{AttributeValue, DebuggingInformationEntry, Dwarf, EndianSlice, LittleEndian, Unit, UnitOffset};
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::compression;
use super::model::{Object, Section, SectionId, symbol_of, type_of};

type Reader<'d> = EndianSlice<'d, LittleEndian>;
type Entry<'d> = DebuggingInformationEntry<Reader<'d>>;
type Failure = Box<dyn std::error::Error>;

/// An address is the number of its section, from 1, above an offset of this many bits.
const OFFSET_BITS: u32 = 36;
/// A copy names an abstract function, which may name a declaration. The bound ends circles.
const MOST_HOPS: usize = 8;

/// What the debug information calls an inlined function.
#[derive(Clone, Copy)]
pub enum Name<'d> {
    Symbol(&'d [u8]),
    /// A name in the source, which may be that of a static function.
    Plain(&'d [u8]),
}

/// Calls `found` with the name of each inlined copy and an address in the function that holds it.
pub fn copies(object: &Object, mut found: impl FnMut(Name, (SectionId, u64))) -> Result<(), Failure> {
    use gimli::SectionId::{
        DebugAbbrev, DebugAddr, DebugInfo, DebugLine, DebugLineStr, DebugRanges, DebugRngLists, DebugStr,
        DebugStrOffsets,
    };
    let needed = [
        DebugAbbrev,
        DebugAddr,
        DebugInfo,
        DebugLine,
        DebugLineStr,
        DebugRanges,
        DebugRngLists,
        DebugStr,
        DebugStrOffsets,
    ];
    let sections = gimli::DwarfSections::load(|id| {
        // The grouped sections of these names hold types.
        let is_wanted = |it: &&Section| it.name == id.name().as_bytes() && it.group.is_none() && needed.contains(&id);
        object.sections.iter().find(is_wanted).map_or(Ok(Vec::new()), |section| relocated(object, section))
    })?;
    let dwarf = sections.borrow(|bytes| Reader::new(bytes, LittleEndian));
    let (mut headers, mut units) = (dwarf.units(), Vec::new());
    while let Some(header) = headers.next()? {
        units.push(dwarf.unit(header)?);
    }
    for (index, unit) in units.iter().enumerate() {
        let mut names: FxHashMap<(usize, UnitOffset), Option<Name>> = FxHashMap::default();
        // The functions around the entry, each with its depth.
        let mut holders: Vec<(isize, Option<(SectionId, u64)>)> = Vec::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            holders.truncate(holders.partition_point(|&(depth, _)| depth < entry.depth()));
            if entry.tag() == gimli::DW_TAG_subprogram {
                let start = dwarf.die_ranges(unit, entry)?.next()?.map(|range| range.begin);
                holders.push((entry.depth(), start.and_then(|start| locate(object, start))));
            } else if entry.tag() == gimli::DW_TAG_inlined_subroutine
                && let Some(&(_, Some(holder))) = holders.last()
                && let Some(origin) = follow(&units, index, entry)
                && let Some(name) = *names.entry(origin).or_insert_with(|| name_of(&dwarf, &units, origin))
            {
                found(name, holder);
            }
        }
    }
    Ok(())
}

fn relocated(object: &Object, section: &Section) -> Result<Vec<u8>, Failure> {
    let mut bytes: Vec<u8> = Vec::new();
    compression::expand(section, &mut bytes)?;
    for relocation in section.relocations {
        let size = match (object.header.e_machine.get(LE), type_of(relocation)) {
            (elf::EM_X86_64, elf::R_X86_64_32) | (elf::EM_AARCH64, elf::R_AARCH64_ABS32) => 4,
            (elf::EM_X86_64, elf::R_X86_64_64) | (elf::EM_AARCH64, elf::R_AARCH64_ABS64) => 8,
            _ => continue,
        };
        let symbol = symbol_of(relocation);
        let home = object.symbols[symbol].section().filter(|&home| object.sections[home].is_allocated());
        let base = home.map_or(0, |home| (home.index() as u64 + 1) << OFFSET_BITS);
        let value = base.wrapping_add(object.value(symbol)).wrapping_add_signed(relocation.r_addend.get(LE));
        let field = bytes.get_mut(relocation.r_offset.get(LE) as usize..).and_then(|rest| rest.get_mut(..size));
        field.ok_or("a relocation lies past the end of its section")?.copy_from_slice(&value.to_le_bytes()[..size]);
    }
    Ok(bytes)
}

fn locate(object: &Object, address: u64) -> Option<(SectionId, u64)> {
    let index = ((address >> OFFSET_BITS) as usize).checked_sub(1).filter(|&index| index < object.sections.len())?;
    Some((SectionId::new(index), address & ((1 << OFFSET_BITS) - 1)))
}

/// The unit and offset of the entry that `entry`, in the unit at `index`, is a copy or the definition of.
fn follow(units: &[Unit<Reader>], index: usize, entry: &Entry) -> Option<(usize, UnitOffset)> {
    match entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification))? {
        AttributeValue::UnitRef(offset) => Some((index, offset)),
        AttributeValue::DebugInfoRef(offset) => {
            let index = units.partition_point(|unit| unit.header.debug_info_offset() <= Some(offset)).checked_sub(1)?;
            Some((index, offset.to_unit_offset(&units[index].header)?))
        }
        _ => None,
    }
}

fn name_of<'d>(
    dwarf: &Dwarf<Reader<'d>>,
    units: &[Unit<Reader<'d>>],
    mut place: (usize, UnitOffset),
) -> Option<Name<'d>> {
    let (mut plain, mut is_external, mut is_artificial) = (None, false, false);
    for _ in 0..MOST_HOPS {
        let (unit, entry) = (&units[place.0], units[place.0].entry(place.1).ok()?);
        let text = |attribute| Some(dwarf.attr_string(unit, entry.attr_value(attribute)?).ok()?.slice());
        if let Some(symbol) = text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name)) {
            return Some(Name::Symbol(symbol));
        }
        plain = plain.or_else(|| text(gimli::DW_AT_name));
        is_external |= entry.has_attr(gimli::DW_AT_external);
        is_artificial |= entry.has_attr(gimli::DW_AT_artificial);
        let Some(next) = follow(units, place.0, &entry) else { break };
        place = next;
    }
    // The wrappers of `_FORTIFY_SOURCE` bear the name of the function that they go on to call.
    plain.filter(|_| !is_artificial).map(if is_external { Name::Symbol } else { Name::Plain })
}
