//! What each relocation refers to in the output. Requires layout.

use object::{LittleEndian as LE, elf};

use super::error::{Error, Text};
use super::globals::GlobalId;
use super::groups;
use super::layout::OutputSection;
use super::model::{In, Link, Object, ObjectId, OutputId, Place, Section, SectionId, SymbolId, symbol_of, type_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A local symbol of the same object, or the null symbol.
    Local,
    Global(GlobalId),
    /// An output section's symbol, and what to add to the addend.
    Section(OutputId, u64),
    Dropped,
}

/// What `symbol` means in a relocation of the section `from`.
#[inline]
pub fn target(link: &Link, (id, object): (ObjectId, &Object), from: &Section, symbol: SymbolId) -> Target {
    let own = &object.symbols[symbol];
    if let Some(global) = own.global {
        return match link.globals[global].is_present {
            true if own.is_direct => by_section(link, global).unwrap_or(Target::Global(global)),
            true => Target::Global(global),
            false => Target::Dropped,
        };
    }
    let home = match own.place {
        Place::Section(home) => home,
        Place::Table => return Target::Dropped,
        _ => return Target::Local,
    };
    let section = &object.sections[home];
    match section.output {
        Some(_) if own.is_anchor || object.entry(symbol).st_type() != elf::STT_SECTION => Target::Local,
        Some(output) => Target::Section(output, section.offset.wrapping_add(object.value(symbol))),
        // The debug information of a duplicate function must not claim the copy that stays.
        None if section.is_allocated() && !from.is_allocated() => Target::Dropped,
        None => in_twin(link, In(id, home), object.value(symbol)),
    }
}

/// The definition of `global` as a section and offset, if that means the same as its name.
#[cold]
fn by_section(link: &Link, global: GlobalId) -> Option<Target> {
    let (In(object, symbol), home) = (link.globals[global].definition?, &link[link.home(global)?]);
    let object = &link.objects[object];
    let is_plain = matches!(object.entry(symbol).st_type(), elf::STT_FUNC | elf::STT_OBJECT | elf::STT_NOTYPE);
    let output = home.output.filter(|_| is_plain && home.group.is_none() && !home.has(elf::SHF_MERGE))?;
    Some(Target::Section(output, home.offset.wrapping_add(object.value(symbol))))
}

#[cold]
fn in_twin(link: &Link, duplicate: In<SectionId>, value: u64) -> Target {
    let twin = groups::twin(link, duplicate).map(|twin| &link[twin]);
    twin.and_then(|twin| Some(Target::Section(twin.output?, twin.offset.wrapping_add(value))))
        .unwrap_or(Target::Dropped)
}

/// Decides which symbols the output has, and counts the relocations that stay.
pub fn survey(link: &mut Link, outputs: &mut [OutputSection]) -> Result<(), Error> {
    for id in link.globals.ids() {
        let is_housed = link.home(id).is_none_or(|home| link[home].is_kept());
        let global = &mut link.globals[id];
        if link.options.gc_sections {
            // Imports are counted afresh, from the code and data that stay.
            (global.has_reference, global.has_strong_reference) = (false, false);
        }
        global.is_present = if global.definition.is_some() { is_housed } else { global.has_reference };
    }
    link.object_ids().for_each(|object| note_needs(link, object));

    for (id, section) in link.sections() {
        let Some(output) = section.output else { continue };
        let object = &link.objects[id.0];
        let mut count = section.relocations.len() as u64;
        for relocation in section.relocations {
            match target(link, (id.0, object), section, symbol_of(relocation)) {
                Target::Local | Target::Global(_) => {}
                Target::Section(output, _) => outputs[output.index()].needs_symbol = true,
                Target::Dropped if only_describes(section) => count -= 1,
                Target::Dropped => {
                    let home = object.symbols[symbol_of(relocation)].section().map(|home| object.sections[home].name);
                    let (from, to) = (Text(section.name), Text(home.unwrap_or(b"a table")));
                    return Err(object.origin.error(format_args!(
                        "section {from} refers into {to}, which was dropped and has no copy of the same size"
                    )));
                }
            }
        }
        outputs[output.index()].relocation_count += count;
    }
    Ok(())
}

/// Finds the imports that code and data use, and the section symbols that cannot be shared.
fn note_needs(link: &mut Link, id: ObjectId) {
    let machine = link.machine();
    let Object { sections, symbols, entries, .. } = &mut link.objects[id];
    for section in sections.iter().filter(|section| section.is_kept() && section.is_allocated()) {
        for relocation in section.relocations {
            let (symbol, entry) = (&mut symbols[symbol_of(relocation)], &entries[symbol_of(relocation).index()]);
            if let Some(global) = symbol.global.map(|id| &mut link.globals[id]) {
                if global.definition.is_none() {
                    global.is_present = true;
                    // A definition that went with a duplicate group, and that the winner lacks, must not become zero.
                    global.has_strong_reference |= entry.st_bind() != elf::STB_WEAK || symbol.place != Place::Undefined;
                }
            } else if entry.st_type() == elf::STT_SECTION && names_a_slot(machine, type_of(relocation)) {
                symbol.is_anchor |= symbol.section().is_some_and(|home| sections[home].offset != 0);
            }
        }
    }
}

/// Whether the relocation leads to its symbol's slot in the GOT. Moving its addend would not move what the slot holds,
/// so a section symbol that it uses is replaced by an anchor at the start of the piece.
pub fn names_a_slot(machine: elf::Machine, kind: elf::RelocationType) -> bool {
    match machine {
        // GOT32, GOTPCREL, TLSGD, GOTTPOFF, the large model's, TLSDESC, and the relaxable forms.
        elf::EM_X86_64 => matches!(kind.0, 3 | 9 | 19 | 22 | 27 | 28 | 30 | 34 | 35 | 41..=51),
        // The GOT relocations; general-dynamic, initial-exec and descriptor TLS.
        _ => matches!(kind.0, 300..=306 | 309..=313 | 315 | 512..=516 | 539..=543 | 560..=569),
    }
}

/// Whether the section merely describes code, so that its references to dropped code can be dropped too.
fn only_describes(section: &Section) -> bool {
    !section.is_allocated() || section.name.starts_with(b".gcc_except_table")
}

/// Whether an address left as zero would end one of the section's lists early.
pub fn needs_tombstones(section: &Section) -> bool {
    matches!(section.name, b".debug_ranges" | b".debug_loc")
}

/// Writes 1 for each address of dropped code, which makes its range empty.
pub fn write_tombstones(link: &Link, id: In<SectionId>, contents: &mut [u8]) {
    for relocation in link[id].relocations {
        if target(link, (id.0, &link.objects[id.0]), &link[id], symbol_of(relocation)) == Target::Dropped
            && let Some(address) = contents.get_mut(relocation.r_offset.get(LE) as usize..)
            && let Some(address) = address.first_chunk_mut()
        {
            *address = 1u64.to_le_bytes();
        }
    }
}
