//! `.pdata` and `.xdata`: the range of each function that has a frame, and the steps of its prologue.
//!
//! See "x64 exception handling" in Microsoft's documentation. Epilogues are not described: the unwinder knows them
//! by their instructions.

use objwright_core::error::{Error, Result};
use objwright_core::image::{
    Binding, Class, CompiledFunction, EntryId, FixupKind, FixupTarget, FrameStep, Group, ImageBuilder, Location, Place,
    SectionFlags, SectionId, SectionKind, SectionRole, UnwindCode,
};
use objwright_core::ir::{ComdatSelection, FunctionId};
use objwright_core::triple::Platform;
use objwright_dwarf::{Pointers, append_exception_table};
use rustc_hash::FxHashMap;

const HAS_HANDLER: u8 = UnwindCode::HANDLER_CATCHES | UnwindCode::HANDLER_CLEANS_UP;
const RBP: u8 = 5;

pub fn add_unwind_tables(builder: &mut ImageBuilder, functions: &[CompiledFunction]) -> Result<()> {
    let mut pointers = Pointers::default();
    // Functions with the same prologue and no handler share a description.
    let mut known: FxHashMap<(SectionId, Vec<u8>), Place> = FxHashMap::default();
    for ((id, header), function) in builder.module.functions.entries().zip(functions) {
        let is_matched_by_name = !function.code.is_empty() && is_matched_by_name(builder, id);
        // Another object's copy of a leaf may have a frame, and must not leave its description to this one.
        if function.unwind.prologue.is_empty() && !is_matched_by_name {
            continue;
        }
        let personality =
            function.exceptions.personality.or(header.personality).filter(|_| !function.call_sites.is_empty());
        let bytes = describe(&function.unwind.prologue, personality.is_some()).map_err(builder.blame(header.symbol))?;
        let [descriptions, ranges] =
            [".xdata", ".pdata"].map(|name| section_for(builder, id, name, is_matched_by_name));
        let key = (descriptions, bytes);
        let description = match known.get(&key) {
            Some(&place) => place,
            None => builder.image.append_bytes(descriptions, &key.1, 4)?,
        };
        if let Some(personality) = personality {
            let (field, handler) = (builder.image.append_bytes(descriptions, &[0; 4], 4)?, builder.entry(personality));
            builder.image.add_fixup(field, FixupKind::ImageOffset, (FixupTarget::Entry(handler), 0));
            append_exception_table(builder, function, descriptions, &mut pointers)?;
        } else {
            known.insert(key, description);
        }
        let (entry, code) = (builder.image.append_bytes(ranges, &[0; 12], 4)?, builder.functions[id]);
        for (place, offset) in [code, code.plus(function.code.len() as u64), description].into_iter().zip([0, 4, 8]) {
            builder.image.add_fixup(entry.plus(offset), FixupKind::ImageOffset, place.by_section(0));
        }
    }
    Ok(())
}

/// GNU's linker keeps every associated section. So, as gcc and llc have it, the tables of a function that leads a
/// comdat are groups of their own, which it tells apart by their sections' names.
fn is_matched_by_name(builder: &ImageBuilder, id: FunctionId) -> bool {
    let (image, section) = (&builder.image, builder.functions[id].section);
    image.target.platform == Platform::WindowsGnu
        && image.sections[section].group.is_some_and(|group| {
            let leader = &image.entries[image.groups[group].signature];
            image.groups[group].selection != ComdatSelection::NoDeduplicate
                && leader.binding != Binding::Local
                && matches!(leader.location, Location::At(place) if place.section == section)
        })
}

fn section_for(builder: &mut ImageBuilder, id: FunctionId, name: &str, is_matched_by_name: bool) -> SectionId {
    let (image, kind) = (&mut builder.image, SectionKind::loaded(SectionRole::Unwind, SectionFlags::empty()));
    let group = image.sections[builder.functions[id].section].group;
    if !is_matched_by_name {
        return image.section(name, kind, group);
    }
    let symbol = &builder.module.symbols[builder.module.functions[id].symbol];
    let group = image.groups.push(Group { signature: EntryId::NONE, selection: ComdatSelection::Any });
    image.new_section([name.as_bytes(), b"$", &symbol.name].concat(), kind, Some(group))
}

/// An `UNWIND_INFO`, up to its handler.
fn describe(prologue: &[(u32, FrameStep)], has_handler: bool) -> Result<Vec<u8>> {
    let mut codes: Vec<u8> = Vec::new();
    let (mut size, mut frame_register): (u8, u8) = (0, 0);
    for &(end, step) in prologue {
        let code = match step {
            FrameStep::Save(push) if push.first.class() == Class::Integer => UnwindCode::Push(push.first.number()),
            FrameStep::Save(store) => UnwindCode::SaveVector(store.first.number(), store.offset),
            // Once there is a frame pointer, the stack pointer is free to move.
            FrameStep::Allocate(bytes) if frame_register == 0 => UnwindCode::Allocate(bytes),
            FrameStep::SetFramePointer => {
                frame_register = RBP;
                UnwindCode::SetFramePointer
            }
            _ => continue,
        };
        size = u8::try_from(end).map_err(|_| Error::limit("this prologue passes Windows' limit of 255 bytes"))?;
        // The last step comes first.
        codes.splice(0..0, [size].into_iter().chain(code.bytes()));
    }
    let header = [
        UnwindCode::VERSION | if has_handler { HAS_HANDLER } else { 0 },
        size,
        (codes.len() / 2) as u8,
        frame_register,
    ];
    codes.resize(codes.len().next_multiple_of(4), 0);
    Ok([&header[..], &codes].concat())
}
