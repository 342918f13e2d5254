//! Adds `.eh_frame`, the exception tables, and the pointers through which they reach other modules.

use gimli::write::Address;
use objwright_core::error::{Error, Result};
use objwright_core::image::{
    CompiledFunction, Contents, ImageBuilder, Place, SectionFlags, SectionId, SectionKind, SectionRole,
};
use objwright_core::ir::{FunctionId, SymbolId};
use rustc_hash::FxHashMap;

use crate::eh_frame::{Handlers, UnwindTable};
use crate::exception_table::{EXCEPTION_TABLE_ALIGNMENT, exception_table};
use crate::section::{SectionData, address_of, address_of_entry};

/// The word that holds each symbol's address.
pub type Pointers = FxHashMap<SymbolId, Address>;

fn unwritable(error: gimli::write::Error) -> Error {
    Error::new(format!("cannot write the unwind tables: {error}"))
}

pub fn add_unwind_tables(builder: &mut ImageBuilder, functions: &[CompiledFunction]) -> Result<()> {
    if functions.is_empty() {
        return Ok(());
    }
    let (mut table, mut pointers) = (UnwindTable::new(builder.image.isa), Pointers::default());
    for ((id, header), function) in builder.module.functions.entries().zip(functions) {
        if function.code.is_empty() {
            continue;
        }
        let (code, lead) = (builder.functions[id], builder.lead(id));
        let handlers =
            match function.exceptions.personality.or(header.personality).filter(|_| !function.call_sites.is_empty()) {
                Some(personality) => Some(Handlers {
                    personality: pointer_to(builder, personality, true, &mut pointers)?,
                    exception_table: add_exception_table(builder, id, function, &mut pointers)?,
                }),
                None => None,
            };
        table.add(function, address_of(Place { offset: code.offset - lead, ..code }), lead as u32, handlers);
    }
    if let Some((place, thunk)) = &builder.thunk {
        table.add(thunk, address_of(*place), 0, None);
    }
    let section =
        builder.image.new_section(".eh_frame", SectionKind::loaded(SectionRole::Unwind, SectionFlags::empty()), None);
    table.finish().map_err(unwritable)?.append_to(&mut builder.image, section, 8, |_| None).map(drop)
}

fn add_exception_table(
    builder: &mut ImageBuilder,
    id: FunctionId,
    function: &CompiledFunction,
    pointers: &mut Pointers,
) -> Result<Address> {
    let table = build_exception_table(builder, function, builder.lead(id) as u32, pointers)?;
    let section = builder.companion_section(&builder.module.functions[id], Contents::ExceptionTables);
    table.append_to(&mut builder.image, section, EXCEPTION_TABLE_ALIGNMENT, |_| None).map(address_of)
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
    let pointer = |info: &Option<SymbolId>| info.map(|id| pointer_to(builder, id, false, pointers)).transpose();
    let types: Vec<Option<Address>> = function.exceptions.type_infos.iter().map(pointer).collect::<Result<_>>()?;
    exception_table(function, lead, &types).map_err(unwritable)
}

/// A personality's pointer is the `DW.ref` symbol that all objects share, so that linkers can merge their CIEs.
fn pointer_to(
    builder: &mut ImageBuilder,
    id: SymbolId,
    is_personality: bool,
    pointers: &mut Pointers,
) -> Result<Address> {
    if let Some(&known) = pointers.get(&id) {
        return Ok(known);
    }
    let symbol = &builder.module.symbols[id];
    let address = if is_personality && !symbol.is_local() {
        let name = [b"DW.ref.", &*symbol.name].concat();
        let section = [b".data.", &*name].concat();
        address_of_entry(builder.shared_pointer(id, name, section, Contents::Data)?)
    } else {
        let section = builder.shared_section(Contents::Relocated);
        address_of(builder.append_pointer(section, id)?)
    };
    pointers.insert(id, address);
    Ok(address)
}
