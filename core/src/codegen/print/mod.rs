//! Prints an image as assembly, which GNU as and clang both turn into an object that behaves as ours does.
//!
//! Instructions are decoded from the image's bytes, so there is no second emitter to disagree with the first. Every
//! offset stays what it is, since debug information and exception tables hold offsets as plain numbers. ELF's unwind
//! table and the line table alone are left to the assembler, through `.cfi` and `.loc` directives.

mod coff;
mod contents;
mod directives;
mod labels;
mod lines;

use std::fmt::Write;

use crate::codegen::assemble::Language;
use crate::error::Result;
use crate::id::IdVec;
use crate::image::{EntryKind, Image, Location, SectionId};
use labels::Labels;

/// Text that stands before whatever lies at an offset.
struct Note {
    offset: u64,
    /// Orders those at one offset.
    stage: Stage,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    EndOfFrame,
    Label,
    Frame,
    Line,
}

/// An instruction or a directive of data, with its offset.
type Line = (u64, String);

/// The image must have its frame entries, and no `.eh_frame` made of them.
pub fn print(image: &Image, language: &'static Language) -> Result<Vec<u8>> {
    let mut out: String = language.preamble.lines().map(|line| format!("\t{line}\n")).collect();
    if let Some(name) = image.source_filename {
        let _ = writeln!(out, "\t.file\t{}", contents::quote(name.rsplit(|&byte| byte == b'/').next().unwrap_or(name)));
    }
    let mut notes: IdVec<SectionId, Vec<Note>> = IdVec::default();
    notes.resize_with(image.sections.len(), Vec::new);
    let mut labels = Labels::new(image);
    let coff = image.is_coff().then(|| coff::Sections::new(image));
    let line_table = if image.is_coff() {
        coff::describe_features(image.properties, &mut out);
        coff::guard_weak_references(image, &mut out);
        None
    } else {
        lines::describe(image, &mut out, &mut notes)
    };
    for frame in image.frames.iter().filter(|_| !image.is_coff()) {
        directives::describe_frame(image, frame, &mut labels, &mut notes[frame.start.section]);
    }
    // Reading the contents finds the labels that they need, some of which lie in sections read before.
    let read = |id: SectionId| {
        if Some(id) == line_table { Ok(Vec::new()) } else { contents::read(image, language, id, &mut labels) }
    };
    let contents: Vec<Vec<Line>> = image.sections.ids().map(read).collect::<Result<_>>()?;

    let mut sections = directives::Sections::default();
    for ((id, section), lines) in image.sections.entries().zip(contents) {
        match &coff {
            Some(coff) => coff.open(image, id, &labels, &mut out),
            None => sections.open(image, id, &mut labels, &mut out),
        }
        out.push('\n');
        if section.alignment > 1 {
            let _ = writeln!(out, "\t.p2align\t{}", section.alignment.ilog2());
        }
        let mut notes = std::mem::take(&mut notes[id]);
        notes.sort_by_key(|note| (note.offset, note.stage));
        let mut names = labels.in_section(id).into_iter().peekable();
        let size = if Some(id) == line_table { 0 } else { section.size };
        let (mut notes, end) = (notes.into_iter().peekable(), (size, String::new()));
        let mut lines = lines.iter().chain([&end]).peekable();
        while let Some((offset, text)) = lines.next() {
            let next = lines.peek().map_or(u64::MAX, |line| line.0);
            while let Some(note) = notes.next_if(|it| (it.offset, it.stage) < (*offset, Stage::Label)) {
                out.push_str(&note.text);
            }
            while let Some((place, name, entry)) = names.next_if(|it| it.0 <= *offset || it.0 < next) {
                match entry.map(|entry| &image.entries[entry]) {
                    Some(entry) if image.is_coff() => coff::describe_symbol(image, entry, &name, &mut out),
                    Some(entry) => directives::describe_symbol(entry, &name, &mut out),
                    None => {}
                }
                let _ = match place.wrapping_sub(*offset) as i64 {
                    0 => writeln!(out, "{name}:"),
                    within => writeln!(out, "\t.set\t{name}, .{within:+}"),
                };
            }
            while let Some(note) = notes.next_if(|it| it.offset <= *offset) {
                out.push_str(&note.text);
            }
            if !text.is_empty() {
                out.extend(["\t", text, "\n"]);
            }
        }
    }
    for (id, entry) in image.entries.entries() {
        let is_mark = matches!(entry.kind, EntryKind::CodeStart | EntryKind::DataStart);
        if is_mark || matches!(entry.location, Location::At(_) | Location::Group(_)) {
            continue;
        }
        if image.is_coff() {
            coff::describe_symbol(image, entry, labels.of_entry(id), &mut out);
        } else {
            directives::describe_placeless(entry, labels.of_entry(id), labels.is_used(id), &mut out);
        }
    }
    Ok(out.into_bytes())
}
