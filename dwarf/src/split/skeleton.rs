//! What the object says of each split unit: where its file is, and which code it covers.

use gimli::write::Writer;
use gimli::{AttributeValue, DwAt, DwForm, SectionId};

use super::entries::{Written, add_abbreviation};
use super::{Outcome, Unit, unlink};
use crate::SectionData;

#[derive(Default)]
pub struct Skeletons {
    is_gnu: bool,
    info: SectionData,
    abbreviations: SectionData,
    ranges: SectionData,
    names: [SectionData; 2],
}

impl Skeletons {
    pub fn new(version: u16) -> Skeletons {
        Skeletons { is_gnu: version == 4, ..Skeletons::default() }
    }

    pub fn add(&mut self, unit: Unit, name: &[u8], written: Written) -> Outcome<()> {
        let start = self.info.begin_length();
        self.info.write(if self.is_gnu { &[4, 0] } else { &[5, 0, gimli::DW_UT_skeleton.0, 8] })?;
        self.info.write_offset(self.abbreviations.len(), SectionId::DebugAbbrev, 4)?;
        let id = written.id.to_le_bytes();
        self.info.write(if self.is_gnu { &[8] } else { &id })?;
        self.info.write_u8(1)?;
        let mut forms = self.add_extent(unit)?;
        let directory = unit.comp_dir.map_or(&b"."[..], |directory| directory.slice());
        self.info.write(&[directory, &[0], name, &[0]].concat())?;
        self.info.write_offset(if self.is_gnu { 0 } else { 8 }, SectionId::DebugAddr, 4)?;
        let (tag, name, addresses) = match self.is_gnu {
            true => (gimli::DW_TAG_compile_unit, gimli::DW_AT_GNU_dwo_name, gimli::DW_AT_GNU_addr_base),
            false => (gimli::DW_TAG_skeleton_unit, gimli::DW_AT_dwo_name, gimli::DW_AT_addr_base),
        };
        forms.extend([gimli::DW_AT_comp_dir, name].map(|name| (name, gimli::DW_FORM_string)));
        forms
            .extend([(addresses, gimli::DW_FORM_sec_offset), (gimli::DW_AT_GNU_pubnames, gimli::DW_FORM_flag_present)]);
        if self.is_gnu {
            self.info.write(&id)?;
            forms.push((gimli::DW_AT_GNU_dwo_id, gimli::DW_FORM_data8));
        }
        if !gimli::Section::reader(unit.dwarf.ranges.debug_ranges()).is_empty() {
            self.info.write_offset(0, SectionId::DebugRanges, 4)?;
            forms.push((gimli::DW_AT_GNU_ranges_base, gimli::DW_FORM_sec_offset));
        }
        add_abbreviation(&mut self.abbreviations, (1, tag, false), &forms);
        self.abbreviations.put(&[0]);
        self.info.end_length(start);
        for (section, list) in self.names.iter_mut().zip(written.names.lists) {
            let set = section.begin_length();
            section.write(&[2, 0])?;
            section.write_offset(start, SectionId::DebugInfo, 4)?;
            section.write_u32((self.info.len() - start) as u32)?;
            section.write(&list)?;
            section.write_u32(0)?;
            section.end_length(set);
        }
        Ok(())
    }

    /// Copies the attributes that refer to code and lines.
    fn add_extent(&mut self, unit: Unit) -> Outcome<Vec<(DwAt, DwForm)>> {
        let mut forms: Vec<(DwAt, DwForm)> = Vec::new();
        for attribute in unit.entry(unit.header.root_offset())?.attrs() {
            let (form, written) = match attribute.value() {
                AttributeValue::Addr(linked) => (gimli::DW_FORM_addr, self.info.write_address(unlink(linked), 8)),
                AttributeValue::Udata(size) if attribute.name() == gimli::DW_AT_high_pc => {
                    (gimli::DW_FORM_udata, self.info.write_uleb128(size))
                }
                AttributeValue::DebugLineRef(offset) => {
                    (gimli::DW_FORM_sec_offset, self.info.write_offset(offset.0, SectionId::DebugLine, 4))
                }
                AttributeValue::RangeListsRef(offset) if self.is_gnu => {
                    (gimli::DW_FORM_sec_offset, self.info.write_offset(offset.0, SectionId::DebugRanges, 4))
                }
                AttributeValue::RangeListsRef(_) => {
                    let offset = self.add_ranges(unit)?;
                    (gimli::DW_FORM_sec_offset, self.info.write_offset(offset, SectionId::DebugRngLists, 4))
                }
                _ => continue,
            };
            written?;
            forms.push((attribute.name(), form));
        }
        Ok(forms)
    }

    fn add_ranges(&mut self, unit: Unit) -> Outcome<usize> {
        let start = self.ranges.begin_lists(0);
        let (list, mut ranges) = (self.ranges.len(), unit.unit_ranges()?);
        while let Some(range) = ranges.next()? {
            self.ranges.write_u8(gimli::DW_RLE_start_length.0)?;
            self.ranges.write_address(unlink(range.begin), 8)?;
            self.ranges.write_uleb128(range.end - range.begin)?;
        }
        self.ranges.write_u8(gimli::DW_RLE_end_of_list.0)?;
        self.ranges.end_length(start);
        Ok(list)
    }

    pub fn finish(self) -> Vec<(SectionId, SectionData)> {
        let [names, types] = self.names;
        vec![
            (SectionId::DebugAbbrev, self.abbreviations),
            (SectionId::DebugInfo, self.info),
            (SectionId::DebugRngLists, self.ranges),
            (SectionId::DebugGnuPubNames, names),
            (SectionId::DebugGnuPubTypes, types),
        ]
    }
}
