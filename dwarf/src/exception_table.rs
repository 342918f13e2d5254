//! A function's entry in `.gcc_except_table`, which the C++ and Rust personality routines read.
//!
//! It holds a table of call sites, chains of actions, the caught types counted backwards from a base, and after
//! that base the lists of the filters.

use gimli::LittleEndian;
use gimli::leb128::write::uleb128_size;
use gimli::write::{Address, EndianVec, Result, Writer};
use objwright_core::image::CompiledFunction;
use objwright_core::ir::{Clause, Handler};
use rustc_hash::FxHashMap;

use crate::SectionData;
use crate::eh_frame::THROUGH_POINTER;

pub const EXCEPTION_TABLE_ALIGNMENT: u64 = 4;

type Bytes = EndianVec<LittleEndian>;

/// `type_pointers` has, for each of the function's `type_infos`, the address of a word that points to it.
/// The code starts `lead` bytes into the function.
pub fn exception_table(
    function: &CompiledFunction,
    lead: u32,
    type_pointers: &[Option<Address>],
) -> Result<SectionData> {
    let mut actions =
        Actions { records: Bytes::new(LittleEndian), filters: Bytes::new(LittleEndian), known: FxHashMap::default() };
    let sites = call_sites(function, lead, &mut actions)?;
    let before_types = 1 + uleb128_size(sites.len() as u64) + sites.len() + actions.records.len();

    let mut table = SectionData::default();
    table.write_u8(gimli::DW_EH_PE_omit.0)?;
    let mut padding: usize = 0;
    if type_pointers.is_empty() && actions.filters.len() == 0 {
        table.write_u8(gimli::DW_EH_PE_omit.0)?;
    } else {
        // The padding that aligns the types depends on the length of the field that says where they end.
        let distance = |padding: usize| (before_types + padding + 4 * type_pointers.len()) as u64;
        while !(2 + uleb128_size(distance(padding)) + before_types + padding).is_multiple_of(4) {
            padding += 1;
        }
        table.write_u8(THROUGH_POINTER.0)?;
        table.write_uleb128(distance(padding))?;
    }
    table.write_u8(gimli::DW_EH_PE_uleb128.0)?;
    table.write_uleb128(sites.len() as u64)?;
    table.write(sites.slice())?;
    table.write(actions.records.slice())?;
    table.write(&[0; 8][..padding])?;
    for pointer in type_pointers.iter().rev() {
        match *pointer {
            Some(address) => table.write_eh_pointer(address, THROUGH_POINTER, 8)?,
            None => table.write_u32(0)?,
        }
    }
    table.write(actions.filters.slice())?;
    Ok(table)
}

/// Covers the whole function, since the personality ends the program when a call has no entry.
fn call_sites<'f>(function: &'f CompiledFunction, lead: u32, actions: &mut Actions<'f>) -> Result<Bytes> {
    let mut sites = Bytes::new(LittleEndian);
    let mut covered: u32 = 0;
    let mut cover_to = |end: u32, landing_pad: u32, action: u32| -> Result<()> {
        if end > covered {
            for field in [lead + covered, end - covered, landing_pad, action] {
                sites.write_uleb128(field.into())?;
            }
            covered = end;
        }
        Ok(())
    };
    for site in &function.call_sites {
        cover_to(site.start, 0, 0)?;
        cover_to(site.end, lead + site.landing_pad, actions.chain(&function.exceptions.handlers[site.handler])?)?;
    }
    cover_to(function.code.len() as u32, 0, 0)?;
    Ok(sites)
}

struct Actions<'f> {
    records: Bytes,
    filters: Bytes,
    known: FxHashMap<&'f Handler, u32>,
}

impl<'f> Actions<'f> {
    /// One more than the offset of the handler's first record, or 0 if it only cleans up.
    fn chain(&mut self, handler: &'f Handler) -> Result<u32> {
        if handler.clauses.is_empty() {
            return Ok(0);
        }
        if let Some(&known) = self.known.get(handler) {
            return Ok(known);
        }
        let first = self.records.len() as u32 + 1;
        let count = handler.clauses.len() + usize::from(handler.cleanup);
        for place in 0..count {
            let selector: i64 = match handler.clauses.get(place) {
                Some(&Clause::Catch(selector)) => selector.into(),
                Some(Clause::Filter(selectors)) => {
                    let offset = self.filters.len() as i64;
                    selectors
                        .iter()
                        .chain([&0])
                        .try_for_each(|&selector| self.filters.write_uleb128(selector.into()))?;
                    -1 - offset
                }
                None => 0,
            };
            self.records.write_sleb128(selector)?;
            // The distance to the next record, which follows this one-byte field.
            self.records.write_u8(u8::from(place + 1 < count))?;
        }
        self.known.insert(handler, first);
        Ok(first)
    }
}
