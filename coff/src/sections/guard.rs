//! The tables of Control Flow Guard: where an indirect call, and where `longjmp`, may go.

use objwright_core::error::Result;
use objwright_core::id::IdVec;
use objwright_core::image::{
    CompiledFunction, Contents, Entry, EntryId, FixupKind, FixupTarget, ImageBuilder, Location, Properties,
    RelocationTarget,
};
use objwright_core::ir::{DllStorage, Referent, SymbolId};

pub fn add_guard_tables(builder: &mut ImageBuilder, functions: &[CompiledFunction]) -> Result<()> {
    let module = builder.module;
    // Only funclets have continuations, so that table is always empty.
    builder.image.properties.set(Properties::LISTS_CONTINUATIONS, module.flags.guards_continuations);
    if !module.flags.lists_call_targets {
        return Ok(());
    }
    builder.image.properties |= Properties::LISTS_CALL_TARGETS;
    let mut is_listed: IdVec<SymbolId, bool> = IdVec::default();
    is_listed.reset(module.symbols.count(), false);
    let (mut callees, mut imports): (Vec<EntryId>, Vec<EntryId>) = Default::default();
    for id in taken_addresses(builder, functions) {
        let symbol = &module.symbols[id];
        if symbol.is_function && !std::mem::replace(&mut is_listed[id], true) {
            let is_imported = symbol.dll_storage == DllStorage::Import;
            imports.extend(builder.symbols[id].pointer.get().filter(|_| is_imported));
            // Data that names an imported function holds the address of the linker's stub for it.
            if !is_imported || builder.symbols[id].entry != EntryId::NONE {
                callees.push(builder.entry(id));
            }
        }
    }
    let mut returns: Vec<EntryId> = Vec::new();
    for (function, code) in functions.iter().zip(builder.functions.iter()) {
        for &offset in &function.second_returns {
            let name = format!("$cfgsj{}", returns.len()).into_bytes();
            returns.push(builder.image.entries.push(Entry::local(name, Location::At(code.plus(offset.into())))));
        }
    }
    for (name, entries) in [(".gfids$y", callees), (".giats$y", imports), (".gljmp$y", returns)] {
        for entry in entries {
            let section = builder.image.section(name, Contents::ReadOnly.kind(), None);
            let field = builder.image.append_bytes(section, &[0; 4], 4)?;
            builder.image.add_fixup(field, FixupKind::SymbolIndex, (FixupTarget::Entry(entry), 0));
        }
    }
    Ok(())
}

/// The symbols that are used other than by calling them.
fn taken_addresses(builder: &ImageBuilder, functions: &[CompiledFunction]) -> Vec<SymbolId> {
    let (module, mut taken) = (builder.module, Vec::new());
    let is_used = |id: SymbolId| !builder.symbols[id].is_unused;
    for relocation in functions.iter().flat_map(|function| &function.relocations) {
        if let RelocationTarget::Symbol(id) = relocation.target
            && !matches!(relocation.kind, FixupKind::X86Call | FixupKind::X86Got)
        {
            taken.push(id);
        }
    }
    let headers = module.functions.iter().filter(|header| is_used(header.symbol));
    let beside_code = headers.flat_map(|header| [&header.prefix, &header.prologue]).flatten();
    let variables = module.variables.iter().filter(|variable| is_used(variable.symbol)).map(|variable| &variable.data);
    for relocation in variables.chain(beside_code).flat_map(|data| &data.relocations) {
        if let Referent::Symbol(id) = relocation.target {
            taken.push(id);
        }
    }
    taken.extend(
        module
            .constructors
            .iter()
            .chain(&module.destructors)
            .map(|initializer| initializer.function)
            .filter(|&id| is_used(id)),
    );
    taken
}
