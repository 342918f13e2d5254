//! Rewrites a unit's entries in the forms that need no relocation.

use std::hash::BuildHasher;

use gimli::write::Writer;
use gimli::{AttributeValue, DwAt, DwForm, UnitOffset};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::names::Names;
use super::tables::Tables;
use super::{Outcome, Reader, Unit, add_number};
use crate::SectionData;

/// The attributes of a unit that only its skeleton has.
const IN_SKELETON: [DwAt; 5] =
    [gimli::DW_AT_stmt_list, gimli::DW_AT_low_pc, gimli::DW_AT_high_pc, gimli::DW_AT_ranges, gimli::DW_AT_comp_dir];

#[derive(Default)]
pub struct Units {
    pub info: Vec<u8>,
    pub abbreviations: SectionData,
}

/// What the skeleton says of a split unit.
pub struct Written {
    pub id: u64,
    pub names: Names,
}

impl Units {
    pub fn add<'a>(&mut self, unit: Unit<'a>, name: &'a [u8], tables: &mut Tables<'a>) -> Outcome<Written> {
        let (is_gnu, table) = (unit.header.version() == 4, (self.abbreviations.len() as u32).to_le_bytes());
        let mut bytes: Vec<u8> = match is_gnu {
            true => [&[0; 4][..], &[4, 0], &table, &[8]].concat(),
            false => [&[0; 4][..], &[5, 0, gimli::DW_UT_split_compile.0, 8], &table, &[0; 8]].concat(),
        };
        let mut id_field = bytes.len() - 8;
        let (mut seen, mut names) = (FxHashSet::default(), Names::default());
        let mut places: FxHashMap<UnitOffset, u32> = FxHashMap::default();
        let mut references: Vec<(usize, UnitOffset)> = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (place, depth) = (bytes.len() as u32, entries.next_depth() as usize);
            places.insert(entries.next_offset(), place);
            let Some(abbreviation) = entries.read_abbreviation()? else {
                bytes.push(0);
                continue;
            };
            add_number(&mut bytes, abbreviation.code());
            let mut forms: Vec<(DwAt, DwForm)> = Vec::new();
            names.open(depth, abbreviation.tag(), place);
            for &specification in abbreviation.attributes() {
                let start = entries.next_offset();
                let attribute = entries.read_attribute(specification)?;
                names.note(attribute.name(), unit.attr_string(attribute.value()).ok().map(|text| text.slice()));
                if depth == 0 && IN_SKELETON.contains(&attribute.name()) {
                    continue;
                } else if let AttributeValue::UnitRef(target) = attribute.value() {
                    references.push((bytes.len(), target));
                }
                let form = rewrite(unit, attribute.value(), tables, &mut bytes)?;
                if form.is_none() {
                    bytes.extend_from_slice(&unit.header.range(start..entries.next_offset())?);
                }
                forms.push((attribute.name(), form.unwrap_or(specification.form())));
            }
            names.close();
            if depth == 0 {
                add_number(&mut bytes, tables.string(name));
                if is_gnu {
                    id_field = bytes.len();
                    bytes.extend([0; 8]);
                    forms.push((gimli::DW_AT_GNU_dwo_name, gimli::DW_FORM_GNU_str_index));
                    forms.push((gimli::DW_AT_GNU_dwo_id, gimli::DW_FORM_data8));
                } else {
                    forms.push((gimli::DW_AT_dwo_name, gimli::DW_FORM_strx));
                }
            }
            if seen.insert(abbreviation.code()) {
                let head = (abbreviation.code(), abbreviation.tag(), abbreviation.has_children());
                add_abbreviation(&mut self.abbreviations, head, &forms);
            }
        }
        for (field, target) in references {
            bytes[field..][..4].copy_from_slice(&places[&target].to_le_bytes());
        }
        let (length, id) = (bytes.len() as u32 - 4, FxBuildHasher.hash_one((&bytes, name, &names)));
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        bytes[id_field..][..8].copy_from_slice(&id.to_le_bytes());
        self.info.extend(bytes);
        self.abbreviations.put(&[0]);
        Ok(Written { id, names })
    }
}

pub fn add_abbreviation(
    table: &mut SectionData,
    (code, tag, has_children): (u64, gimli::DwTag, bool),
    forms: &[(DwAt, DwForm)],
) {
    let pairs = forms.iter().map(|(name, form)| [name.0, form.0]);
    table.put_abbreviation(code, [[tag.0, has_children.into()]].into_iter().chain(pairs));
}

/// Writes the value in a new form, which it returns, unless its old bytes serve.
fn rewrite<'a>(
    unit: Unit<'a>,
    value: AttributeValue<Reader<'a>>,
    tables: &mut Tables<'a>,
    bytes: &mut Vec<u8>,
) -> Outcome<Option<DwForm>> {
    let is_gnu = unit.header.version() == 4;
    let either = |gnu: DwForm, standard: DwForm| if is_gnu { gnu } else { standard };
    let (form, index) = match value {
        AttributeValue::Addr(linked) => {
            (either(gimli::DW_FORM_GNU_addr_index, gimli::DW_FORM_addrx), tables.address(linked))
        }
        AttributeValue::DebugStrRef(offset) => {
            (either(gimli::DW_FORM_GNU_str_index, gimli::DW_FORM_strx), tables.string(unit.string(offset)?.slice()))
        }
        AttributeValue::RangeListsRef(offset) if !is_gnu => (gimli::DW_FORM_rnglistx, tables.ranges(unit, offset)?),
        AttributeValue::LocationListsRef(offset) => {
            (either(gimli::DW_FORM_sec_offset, gimli::DW_FORM_loclistx), tables.locations(unit, offset)?)
        }
        AttributeValue::Exprloc(expression) => {
            let expression = tables.expression(unit, expression)?;
            add_number(bytes, expression.len() as u64);
            bytes.extend(expression);
            return Ok(Some(gimli::DW_FORM_exprloc));
        }
        _ => return Ok(None),
    };
    match form {
        gimli::DW_FORM_sec_offset => bytes.extend(index.to_le_bytes()),
        _ => add_number(bytes, index),
    }
    Ok(Some(form))
}
