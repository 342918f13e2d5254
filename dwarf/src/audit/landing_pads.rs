//! Reads the call-site table of `.gcc_except_table`, which is the only way into a landing pad.

use std::ops::Range;

use gimli::{DwEhPe, LittleEndian, Reader};

use super::image::Image;
use super::unwind_table::Bytes;

pub struct CallSite {
    pub range: Range<u64>,
    pub landing_pad: u64,
}

/// The call sites that have a landing pad, or `None` if the table cannot be read.
pub fn read(image: &Image, table: u64, function: &Range<u64>) -> Option<Vec<CallSite>> {
    let all = Bytes::new(image.bytes_from(table), LittleEndian);
    let mut input = all;
    let origin = match DwEhPe(input.read_u8().ok()?) {
        gimli::DW_EH_PE_omit => function.start,
        encoding => {
            let place = table + input.offset_from(all) as u64;
            let base = if encoding.application() == gimli::DW_EH_PE_pcrel { place } else { 0 };
            base.wrapping_add(encoded(&mut input, encoding)?)
        }
    };
    if DwEhPe(input.read_u8().ok()?) != gimli::DW_EH_PE_omit {
        input.read_uleb128().ok()?;
    }
    let encoding = DwEhPe(input.read_u8().ok()?);
    let length = input.read_uleb128().ok()?;
    let mut input = input.split(length as usize).ok()?;
    let mut sites: Vec<CallSite> = Vec::new();
    // Sites are in order, and a table that is shared between sections goes on past this one's.
    let mut covered = function.start;
    while !input.is_empty() {
        let start = function.start.checked_add(encoded(&mut input, encoding)?)?;
        let end = start.checked_add(encoded(&mut input, encoding)?)?;
        let pad = encoded(&mut input, encoding)?;
        input.read_uleb128().ok()?;
        if start < covered || end > function.end {
            break;
        }
        covered = end;
        if pad != 0 {
            sites.push(CallSite { range: start..end, landing_pad: origin.wrapping_add(pad) });
        }
    }
    Some(sites)
}

fn encoded(input: &mut Bytes, encoding: DwEhPe) -> Option<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => input.read_uleb128().ok(),
        gimli::DW_EH_PE_udata2 => input.read_u16().ok().map(u64::from),
        gimli::DW_EH_PE_udata4 => input.read_u32().ok().map(u64::from),
        gimli::DW_EH_PE_sdata4 => input.read_i32().ok().map(|value| value as u64),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => input.read_u64().ok(),
        _ => None,
    }
}
