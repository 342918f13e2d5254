//! Adds `.eh_frame`, the exception tables, and the pointers through which they reach other modules.

use gimli::write::Address;
use objwright_core::error::{Error, Result};
use objwright_core::image::{
    Binding, CompiledFunction, Contents, Entry, EntryId, EntryKind, Group, ImageBuilder, Location, Place, SectionFlags,
    SectionKind, SectionRole,
};
use objwright_core::ir::{FunctionId, SymbolId, Visibility};
use rustc_hash::FxHashMap;

use crate::eh_frame::{Handlers, UnwindTable};
use crate::exception_table::{EXCEPTION_TABLE_ALIGNMENT, exception_table};
use crate::section::{address_of, address_of_entry};

/// The word that holds each symbol's address.
type Pointers = FxHashMap<SymbolId, Address>;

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
        let handlers = match header.personality.filter(|_| !function.call_sites.is_empty()) {
            Some(personality) => Some(Handlers {
                personality: pointer_to(builder, personality, true, &mut pointers)?,
                exception_table: add_exception_table(builder, id, function, &mut pointers)?,
            }),
            None => None,
        };
        table.add(function, address_of(Place { offset: code.offset - lead, ..code }), lead as u32, handlers);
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
    let pointer = |info: &Option<SymbolId>| info.map(|id| pointer_to(builder, id, false, pointers)).transpose();
    let types: Vec<Option<Address>> = function.exceptions.type_infos.iter().map(pointer).collect::<Result<_>>()?;
    let table = exception_table(function, builder.lead(id) as u32, &types).map_err(unwritable)?;
    let section = builder.companion_section(&builder.module.functions[id], Contents::ExceptionTables);
    table.append_to(&mut builder.image, section, EXCEPTION_TABLE_ALIGNMENT, |_| None).map(address_of)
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
        let group = builder.image.groups.push(Group { signature: EntryId::NONE, deduplicate: true });
        let section = builder.image.new_section([b".data.", &*name].concat(), Contents::Data.kind(), Some(group));
        let location = Location::At(builder.append_pointer(section, id)?);
        let entry = builder.image.entries.push(Entry {
            binding: Binding::Weak,
            kind: EntryKind::Variable,
            visibility: Visibility::Hidden,
            size: 8,
            ..Entry::local(name, location)
        });
        builder.image.groups[group].signature = entry;
        address_of_entry(entry)
    } else {
        let section = builder.shared_section(Contents::Relocated);
        address_of(builder.append_pointer(section, id)?)
    };
    pointers.insert(id, address);
    Ok(address)
}
