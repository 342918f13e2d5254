//! Puts each kept section into an output section.
//!
//! Sections of one name are joined, as `ld -r` joins them, except where that would lose something: a section made for
//! one function or variable stays apart, so that a later `--gc-sections` can still drop it. Strings and constants are
//! joined but not deduplicated; they stay mergeable, and the final link does that once for the whole program.

use object::elf;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::error::{Error, Text};
use super::limits;
use super::model::{In, Link, OutputId, Role, Section, SectionId};

pub struct OutputSection {
    /// Never empty. The first piece gives the name, type and flags.
    pub pieces: SmallVec<[In<SectionId>; 2]>,
    pub size: u64,
    pub relocation_count: u64,
    /// Its index among the section headers. Its relocations, if any, have the next.
    pub index: u32,
    /// The index of its section symbol, which exists only if `needs_symbol`.
    pub symbol: u32,
    pub needs_symbol: bool,
    pub alignment_log: u8,
}

pub fn lay_out(link: &mut Link) -> Result<Vec<OutputSection>, Error> {
    let mut outputs: Vec<OutputSection> = Vec::with_capacity(link.sections().filter(|(_, it)| it.is_kept()).count());
    // A section joins only the latest of its name, so sections of one name keep their order: constructors rely on it.
    let mut latest: FxHashMap<(&[u8], u64), OutputId> = FxHashMap::default();
    for object in link.object_ids() {
        for id in link.objects[object].section_ids().map(|section| In(object, section)) {
            let section = &link[id];
            if !section.is_kept() {
                continue;
            }
            let mut output = OutputId::new(outputs.len());
            if let Some(key) = key(section) {
                let latest = latest.entry(key).or_insert(output);
                match outputs.get(latest.index()).and_then(|open| open.pieces.last()) {
                    Some(&last) if can_follow(link, last, id) => output = *latest,
                    _ => *latest = output,
                }
            }
            match outputs.get_mut(output.index()) {
                Some(open) => open.pieces.push(id),
                None => outputs.push(OutputSection {
                    pieces: smallvec![id],
                    size: 0,
                    relocation_count: 0,
                    index: 0,
                    symbol: 0,
                    needs_symbol: false,
                    alignment_log: 0,
                }),
            }
            let open = &mut outputs[output];
            // Padding between unwind records would read as the end of the table.
            let offset =
                if section.role == Role::Plain { open.size.next_multiple_of(section.alignment()) } else { open.size };
            open.size = offset.saturating_add(section.size);
            open.alignment_log = open.alignment_log.max(section.alignment_log);
            if open.size > limits::SECTION {
                let cause = format!("section {} is larger than the limit of 256 TiB", Text(section.name));
                return Err(link.objects[object].origin.error(cause));
            }
            // A static program's start file registers the unwind table by a label in an empty piece. Linkers rewrite
            // the table, and of all places in it only the start means the same afterwards.
            let marks_start = section.role == Role::Frames && section.size == 0;
            (link[id].output, link[id].offset) = (Some(output), if marks_start { 0 } else { offset });
        }
    }
    Ok(outputs)
}

/// What a section is looked up by, or `None` if it neither joins others nor comes between them.
fn key<'a>(section: &Section<'a>) -> Option<(&'a [u8], u64)> {
    const PER_SYMBOL: [&[u8]; 7] =
        [b".text.", b".rodata.", b".data.", b".bss.", b".gcc_except_table.", b".tdata.", b".tbss."];
    if matches!(section.role, Role::Frames | Role::Traces | Role::MoreTraces) {
        Some((section.name, 0))
    } else if section.has(elf::SHF_MERGE) || !section.is_allocated() {
        section.group.is_none().then_some((section.name, section.flags.0))
    } else {
        (!PER_SYMBOL.iter().any(|prefix| section.name.starts_with(prefix))).then_some((section.name, 0))
    }
}

fn can_follow(link: &Link, last: In<SectionId>, next: In<SectionId>) -> bool {
    let (before, after) = (&link[last], &link[next]);
    if before.role == Role::Frames || after.role == Role::Frames {
        return before.role == after.role;
    }
    if matches!(after.role, Role::Traces | Role::MoreTraces) {
        return after.role == Role::MoreTraces;
    }
    let is_alike = (before.kind, before.flags, before.entry_size) == (after.kind, after.flags, after.entry_size);
    // Entries and notes are read in sequence, so padding must not come between them.
    let is_sequence = after.has(elf::SHF_MERGE) || after.kind == elf::SHT_NOTE;
    let stays_in_step = before.alignment_log == after.alignment_log
        && (after.has(elf::SHF_STRINGS) || before.size.is_multiple_of(after.alignment()));
    // One object has two sections of one name only if its compiler wanted them apart.
    let is_wanted_apart = last.0 == next.0 && after.is_allocated() && !is_sequence;
    is_alike && is_joinable(before) && is_joinable(after) && !is_wanted_apart && (stays_in_step || !is_sequence)
}

fn is_joinable(section: &Section) -> bool {
    use elf::{SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_NOBITS, SHT_NOTE, SHT_PREINIT_ARRAY, SHT_PROGBITS};
    matches!(section.kind, SHT_PROGBITS | SHT_NOBITS | SHT_NOTE | SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY)
        && section.group.is_none()
        && section.link.is_none()
        && !section.is_linked_to
        && !section.has(elf::SHF_EXCLUDE)
        && section.alignment() <= limits::PADDED_ALIGNMENT
        // Linkers reverse the entries within each `.ctors` and `.dtors`, and each `.ctf` has a header.
        && ![&b".ctors"[..], b".dtors", b".ctf"].iter().any(|prefix| section.name.starts_with(prefix))
}
