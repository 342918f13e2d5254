//! A unit's lists of ranges and of locations, in the sections and forms of DWARF 4 or 5.

use gimli::SectionId;
use gimli::write::{Address, Writer};
use objwright_core::error::{Error, Result};
use rustc_hash::FxHashMap;

use super::tree::Value;
use crate::SectionData;

/// The lists of one of the two kinds, for all units.
pub struct Lists {
    pub id: SectionId,
    pub section: SectionData,
    is_old: bool,
    /// Where the present unit's header starts, once it has a list.
    header: Option<usize>,
    /// The entries of the list that is being made.
    open: SectionData,
    /// Where the present function's lists start, by their entries. Nested calls that were inlined repeat them.
    known: FxHashMap<Vec<u8>, usize>,
}

impl Lists {
    pub fn of_ranges(version: u16) -> Lists {
        Lists::new(if version > 4 { SectionId::DebugRngLists } else { SectionId::DebugRanges }, version)
    }

    pub fn of_locations(version: u16) -> Lists {
        Lists::new(if version > 4 { SectionId::DebugLocLists } else { SectionId::DebugLoc }, version)
    }

    fn new(id: SectionId, version: u16) -> Lists {
        let (section, open) = Default::default();
        Lists { id, section, is_old: version <= 4, header: None, open, known: FxHashMap::default() }
    }

    /// Both count from the list's base.
    pub fn add_range(&mut self, begin: u64, end: u64) {
        if self.is_old {
            self.open.put(&begin.to_le_bytes());
            self.open.put(&end.to_le_bytes());
        } else {
            // A list of locations has the same code for this.
            self.open.put(&[gimli::DW_RLE_offset_pair.0]);
            self.open.put_unsigned(begin);
            self.open.put_unsigned(end);
        }
    }

    /// For a list of ranges that has no base.
    pub fn add_extent(&mut self, start: Address, length: u64) {
        if self.is_old {
            self.open.put_address(start);
            self.open.put_address(super::advanced(start, length as i64));
        } else {
            self.open.put(&[gimli::DW_RLE_start_length.0]);
            self.open.put_address(start);
            self.open.put_unsigned(length);
        }
    }

    pub fn add_location(&mut self, begin: u64, end: u64, expression: &SectionData) -> Result<()> {
        self.add_range(begin, end);
        if self.is_old {
            let length = u16::try_from(expression.len())
                .map_err(|_| Error::unsupported("a variable's location takes over 64 KiB, which needs DWARF 5"))?;
            self.open.put(&length.to_le_bytes());
        } else {
            self.open.put_unsigned(expression.len() as u64);
        }
        self.open.put_all(expression);
        Ok(())
    }

    pub fn discard_list(&mut self) {
        self.open.clear();
    }

    /// Without a base of its own, the list has the unit's.
    pub fn end_list(&mut self, base: Option<Address>) -> Value<'static> {
        let is_plain = self.open.relocations.is_empty();
        let start = match self.known.get(self.open.bytes.slice()).filter(|_| is_plain) {
            Some(&start) => start,
            None => {
                let start = self.write_list(base);
                self.known.extend(is_plain.then(|| (self.open.bytes.slice().to_vec(), start)));
                start
            }
        };
        self.discard_list();
        Value::Offset(self.id, start)
    }

    fn write_list(&mut self, base: Option<Address>) -> usize {
        if !self.is_old && self.header.is_none() {
            self.header = Some(self.section.begin_lists(0));
        }
        let start = self.section.len();
        if let Some(base) = base {
            self.section.put(match self.id {
                SectionId::DebugRngLists => &[gimli::DW_RLE_base_address.0],
                SectionId::DebugLocLists => &[gimli::DW_LLE_base_address.0],
                _ => &[0xff; 8],
            });
            self.section.put_address(base);
        }
        self.section.put_all(&self.open);
        self.section.put(if self.is_old { &[0; 16] } else { &[0] });
        start
    }

    /// The next lists may have another base.
    pub fn end_function(&mut self) {
        self.known = FxHashMap::default();
    }

    pub fn end_unit(&mut self) {
        self.header.take().into_iter().for_each(|start| self.section.end_length(start));
    }
}
