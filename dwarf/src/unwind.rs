//! Adds `.eh_frame`, the exception tables, and the pointers through which they reach other modules.

use gimli::write::Address;
use objwright_core::error::{Error, Result};
use objwright_core::image::{
    CompiledFunction, Contents, FixupTarget, FrameEntry, FramePointer, ImageBuilder, Place, SectionId,
};
use objwright_core::ir::{FunctionId, SymbolId};
use rustc_hash::FxHashMap;

use crate::eh_frame::{RELATIVE, THROUGH_POINTER, describe_rows, write_eh_frame};
use crate::exception_table::{EXCEPTION_TABLE_ALIGNMENT, exception_table};
use crate::section::{SectionData, address_of_target};

/// The word that holds each symbol's address.
pub type Pointers = FxHashMap<SymbolId, (FixupTarget, i64)>;

fn unwritable(error: gimli::write::Error) -> Error {
    Error::new(format!("cannot write the unwind tables: {error}"))
}

pub fn add_unwind_tables(builder: &mut ImageBuilder, functions: &[CompiledFunction]) -> Result<()> {
    add_frame_entries(builder, functions)?;
    if functions.is_empty() && builder.image.frames.is_empty() { Ok(()) } else { write_eh_frame(&mut builder.image) }
}

/// All but `.eh_frame` itself, which an assembler makes of the entries.
pub fn add_frame_entries(builder: &mut ImageBuilder, functions: &[CompiledFunction]) -> Result<()> {
    let mut pointers = Pointers::default();
    for ((id, header), function) in builder.module.functions.entries().zip(functions) {
        if function.code.is_empty() {
            continue;
        }
        let (code, lead) = (builder.functions[id], builder.lead(id) as u32);
        let mut entry = FrameEntry {
            start: Place { offset: code.offset - u64::from(lead), ..code },
            size: lead + function.code.len() as u32,
            traits: function.unwind.traits,
            personality: None,
            exception_table: None,
            rules: Vec::with_capacity(2 * function.unwind.rows.len()),
        };
        if let Some(personality) =
            function.exceptions.personality.or(header.personality).filter(|_| !function.call_sites.is_empty())
        {
            let (target, addend) = pointer_to(builder, personality, true, &mut pointers)?;
            entry.personality = Some(FramePointer { encoding: THROUGH_POINTER.0, target, addend });
            let (target, addend) = add_exception_table(builder, id, function, &mut pointers)?.by_section(0);
            entry.exception_table = Some(FramePointer { encoding: RELATIVE.0, target, addend });
        }
        describe_rows(builder.image.isa, &function.unwind, |offset, rule| {
            // A row at the very end describes no instruction.
            entry.rules.extend(((offset as usize) < function.code.len()).then_some((lead + offset, rule)));
        });
        builder.image.frames.push(entry);
    }
    if let Some((start, thunk)) = &builder.thunk {
        let (size, traits, mut rules) = (thunk.code.len() as u32, thunk.unwind.traits, Vec::new());
        describe_rows(builder.image.isa, &thunk.unwind, |offset, rule| {
            rules.extend((offset < size).then_some((offset, rule)))
        });
        builder.image.frames.push(FrameEntry {
            start: *start,
            size,
            traits,
            personality: None,
            exception_table: None,
            rules,
        });
    }
    Ok(())
}

fn add_exception_table(
    builder: &mut ImageBuilder,
    id: FunctionId,
    function: &CompiledFunction,
    pointers: &mut Pointers,
) -> Result<Place> {
    let table = build_exception_table(builder, function, builder.lead(id) as u32, pointers)?;
    let section = builder.companion_section(&builder.module.functions[id], Contents::ExceptionTables);
    table.append_to(&mut builder.image, section, EXCEPTION_TABLE_ALIGNMENT, |_| None)
}

/// For a platform whose own unwind tables hold the exception table.
pub fn append_exception_table(
    builder: &mut ImageBuilder,
    function: &CompiledFunction,
    section: SectionId,
    pointers: &mut Pointers,
) -> Result<()> {
    let table = build_exception_table(builder, function, 0, pointers)?;
    table.append_to(&mut builder.image, section, EXCEPTION_TABLE_ALIGNMENT, |_| None).map(drop)
}

fn build_exception_table(
    builder: &mut ImageBuilder,
    function: &CompiledFunction,
    lead: u32,
    pointers: &mut Pointers,
) -> Result<SectionData> {
    let pointer = |info: &Option<SymbolId>| {
        info.map(|id| pointer_to(builder, id, false, pointers).map(address_of_target)).transpose()
    };
    let types: Vec<Option<Address>> = function.exceptions.type_infos.iter().map(pointer).collect::<Result<_>>()?;
    exception_table(function, lead, &types).map_err(unwritable)
}

/// A personality's pointer is the `DW.ref` symbol that all objects share, so that linkers can merge their CIEs.
fn pointer_to(
    builder: &mut ImageBuilder,
    id: SymbolId,
    is_personality: bool,
    pointers: &mut Pointers,
) -> Result<(FixupTarget, i64)> {
    if let Some(&known) = pointers.get(&id) {
        return Ok(known);
    }
    let symbol = &builder.module.symbols[id];
    let address = if is_personality && !symbol.is_local() {
        let name = [b"DW.ref.", &*symbol.name].concat();
        let section = [b".data.", &*name].concat();
        (FixupTarget::Entry(builder.shared_pointer(id, name, section, Contents::Data)?), 0)
    } else {
        let section = builder.shared_section(Contents::Relocated);
        builder.append_pointer(section, id)?.by_section(0)
    };
    pointers.insert(id, address);
    Ok(address)
}
