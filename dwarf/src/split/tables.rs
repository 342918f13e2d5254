//! The tables that a split unit names by index: addresses, strings, and lists of locations and of ranges.

use gimli::write::Writer;
use gimli::{Expression, Operation};
use rustc_hash::FxHashMap;

use super::{Outcome, Reader, Unit, add_number, base_of, unlink};
use crate::SectionData;

#[derive(Default)]
pub struct Tables<'a> {
    version: u16,
    addresses: Vec<u64>,
    address_indices: FxHashMap<u64, u32>,
    strings: Lists,
    string_indices: FxHashMap<&'a [u8], u32>,
    locations: Lists,
    ranges: Lists,
}

#[derive(Default)]
struct Lists {
    starts: Vec<u32>,
    bytes: Vec<u8>,
}

impl Lists {
    /// Adds one, and gives its index.
    fn add(&mut self, bytes: &[u8]) -> u32 {
        self.starts.push(self.bytes.len() as u32);
        self.bytes.extend_from_slice(bytes);
        self.starts.len() as u32 - 1
    }

    fn offsets(&self, shift: u32) -> Vec<u8> {
        self.starts.iter().flat_map(|start| (shift + start).to_le_bytes()).collect()
    }

    fn section(&self) -> Vec<u8> {
        let (count, mut section) = (self.starts.len() as u32, SectionData::default());
        if count > 0 {
            let start = section.begin_lists(count);
            section.put(&self.offsets(4 * count));
            section.put(&self.bytes);
            section.end_length(start);
        }
        section.into_bytes()
    }
}

impl<'a> Tables<'a> {
    pub fn new(version: u16) -> Tables<'a> {
        Tables { version, ..Tables::default() }
    }

    pub fn address(&mut self, linked: u64) -> u32 {
        *self.address_indices.entry(linked).or_insert_with(|| {
            self.addresses.push(linked);
            self.addresses.len() as u32 - 1
        })
    }

    pub fn string(&mut self, text: &'a [u8]) -> u32 {
        *self.string_indices.entry(text).or_insert_with(|| self.strings.add(&[text, &[0]].concat()))
    }

    /// The same expression, with its addresses by index. Ours have no branches, and name no entries.
    pub fn expression(&mut self, unit: Unit, Expression(mut rest): Expression<Reader>) -> Outcome<Vec<u8>> {
        let address = if self.version == 4 { gimli::DW_OP_GNU_addr_index } else { gimli::DW_OP_addrx };
        // gdb 13 does not know version 5's name for it.
        let constant = gimli::DW_OP_GNU_const_index;
        let mut bytes: Vec<u8> = Vec::new();
        while let before @ [opcode, ..] = rest.slice() {
            let (opcode, linked) = match Operation::parse(&mut rest, unit.encoding())? {
                Operation::Address { address: linked } => (address, linked),
                // Only a thread-local variable's offset is written so.
                Operation::UnsignedConstant { value } if *opcode == gimli::DW_OP_const8u.0 => (constant, value),
                _ => {
                    bytes.extend_from_slice(&before[..before.len() - rest.len()]);
                    continue;
                }
            };
            bytes.push(opcode.0);
            add_number(&mut bytes, self.address(linked));
        }
        Ok(bytes)
    }

    pub fn ranges(&mut self, unit: Unit, offset: gimli::RawRangeListsOffset) -> Outcome<u32> {
        let (mut bytes, mut base) = (Vec::new(), 0);
        let mut ranges = unit.ranges(unit.ranges_offset_from_raw(offset))?;
        while let Some(range) = ranges.next()? {
            if std::mem::replace(&mut base, base_of(range.begin)) != base {
                bytes.push(gimli::DW_RLE_base_addressx.0);
                add_number(&mut bytes, self.address(base));
            }
            bytes.push(gimli::DW_RLE_offset_pair.0);
            add_number(&mut bytes, range.begin - base);
            add_number(&mut bytes, range.end - base);
        }
        bytes.push(gimli::DW_RLE_end_of_list.0);
        Ok(self.ranges.add(&bytes))
    }

    /// The list's index, or in version 4 its offset.
    pub fn locations(&mut self, unit: Unit, offset: gimli::LocationListsOffset) -> Outcome<u32> {
        let mut bytes: Vec<u8> = Vec::new();
        let mut locations = unit.locations(offset)?;
        while let Some(gimli::LocationListEntry { range, data }) = locations.next()? {
            let expression = self.expression(unit, data)?;
            // gdb 13 ignores the base address of a split unit's list.
            bytes.push(gimli::DW_LLE_startx_length.0);
            add_number(&mut bytes, self.address(range.begin));
            if self.version == 4 {
                bytes.extend(u32::try_from(range.end - range.begin)?.to_le_bytes());
                bytes.extend(u16::try_from(expression.len())?.to_le_bytes());
            } else {
                add_number(&mut bytes, range.end - range.begin);
                add_number(&mut bytes, expression.len() as u64);
            }
            bytes.extend(expression);
        }
        bytes.push(gimli::DW_LLE_end_of_list.0);
        let index = self.locations.add(&bytes);
        Ok(if self.version == 4 { self.locations.starts[index as usize] } else { index })
    }

    /// `.debug_addr`.
    pub fn addresses(&self) -> Outcome<SectionData> {
        let mut section = SectionData::default();
        let start = (self.version > 4).then(|| section.begin_table());
        self.addresses.iter().try_for_each(|&linked| section.write_address(unlink(linked), 8))?;
        start.into_iter().for_each(|start| section.end_length(start));
        // A skeleton refers to the section even if nothing has an address.
        if section.len() == 0 {
            section.write_u64(0)?;
        }
        Ok(section)
    }

    pub fn finish(self) -> Vec<(&'static str, Vec<u8>)> {
        let offsets = self.strings.offsets(0);
        let mut sections = if self.version == 4 {
            vec![(".debug_str_offsets.dwo", offsets), (".debug_loc.dwo", self.locations.bytes)]
        } else {
            let mut table = SectionData::default();
            let start = table.begin_length();
            table.put(&[5, 0, 0, 0]);
            table.put(&offsets);
            table.end_length(start);
            vec![
                (".debug_str_offsets.dwo", table.into_bytes()),
                (".debug_loclists.dwo", self.locations.section()),
                (".debug_rnglists.dwo", self.ranges.section()),
            ]
        };
        sections.push((".debug_str.dwo", self.strings.bytes));
        sections
    }
}
