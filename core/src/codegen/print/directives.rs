//! ELF's directives for sections, symbols and frames.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::contents::quote;
use super::labels::{Labels, sum};
use super::{Note, Stage};
use crate::codegen::assemble::quote_name;
use crate::image::{
    Binding, Contents, Entry, EntryKind, FixupKind, FrameEntry, FrameRule, GroupId, Image, Location, Place,
    SectionFlags, SectionId, SectionRole,
};
use crate::ir::{ComdatSelection, Visibility};

/// The names that have been used, each with its group.
#[derive(Default)]
pub struct Sections<'i>(FxHashSet<(&'i [u8], Option<GroupId>)>);

impl<'i> Sections<'i> {
    pub fn open(&mut self, image: &'i Image, id: SectionId, labels: &mut Labels, out: &mut String) {
        let section = &image.sections[id];
        let (kind, group) = (section.kind, section.group.map(|group| &image.groups[group]));
        // An assembler starts with these three.
        let usual = match &section.name[..] {
            b".text" => Some(Contents::Code.kind()),
            b".data" => Some(Contents::Data.kind()),
            b".bss" => Some(Contents::Zeros.kind()),
            _ => None,
        };
        let is_usual = usual == Some(kind) && group.is_none() && section.follows.is_none();
        let is_first = (is_usual || usual.is_none()) && self.0.insert((&section.name, section.group));
        if is_first && is_usual {
            let _ = write!(out, "\n\t{}", section.name.escape_ascii());
        } else {
            let letters = [
                ('a', kind.has(SectionFlags::LOADED)),
                ('e', kind.has(SectionFlags::EXCLUDED)),
                ('x', kind.has(SectionFlags::EXECUTABLE)),
                ('w', kind.has(SectionFlags::WRITABLE)),
                ('M', kind.has(SectionFlags::MERGED)),
                ('S', kind.has(SectionFlags::STRINGS)),
                ('T', kind.has(SectionFlags::THREAD_LOCAL)),
                ('l', kind.has(SectionFlags::LARGE)),
                ('o', section.follows.is_some()),
                ('G', group.is_some()),
                ('R', kind.has(SectionFlags::RETAINED)),
            ];
            let letters: String = letters.into_iter().filter(|it| it.1).map(|it| it.0).collect();
            let role = match kind.role {
                SectionRole::Bytes | SectionRole::Unwind => "progbits",
                SectionRole::Zeros => "nobits",
                SectionRole::Constructors => "init_array",
                SectionRole::EarlyConstructors => "preinit_array",
                SectionRole::Destructors => "fini_array",
                SectionRole::Note => "note",
                // GNU as has no name for LLVM's type.
                SectionRole::Libraries => "0x6fff4c04",
            };
            let is_plain = section.name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
            let name = if is_plain { section.name.escape_ascii().to_string() } else { quote(&section.name) };
            let fields = [
                kind.has(SectionFlags::MERGED).then(|| kind.entry_size.to_string()),
                section.follows.map(|section| labels.at(Place { section, offset: 0 })),
                group.map(|group| quote_name(&image.entries[group.signature].name)),
                group.filter(|group| group.selection != ComdatSelection::NoDeduplicate).map(|_| "comdat".to_owned()),
                (!is_first).then(|| format!("unique,{}", id.0)),
            ];
            let _ = write!(out, "\n\t.section\t{name},\"{letters}\",@{role}");
            fields.into_iter().flatten().for_each(|field| out.extend([",", &field]));
        }
    }
}

pub fn describe_symbol(entry: &Entry, name: &str, out: &mut String) {
    let kind = match entry.kind {
        EntryKind::Function => Some("function"),
        EntryKind::IndirectFunction => Some("gnu_indirect_function"),
        EntryKind::Variable | EntryKind::ThreadLocal => Some("object"),
        _ => None,
    };
    out.push_str(if entry.kind == EntryKind::Function { "\n" } else { "" });
    describe_binding(entry, name, entry.binding == Binding::Global, out);
    if let Some(kind) = kind {
        let _ = writeln!(out, "\t.type\t{name},@{kind}");
    }
    if entry.size != 0 {
        let _ = writeln!(out, "\t.size\t{name}, {}", entry.size);
    }
}

fn describe_binding(entry: &Entry, name: &str, says_global: bool, out: &mut String) {
    let directives = [
        (".globl", says_global),
        (".weak", entry.binding == Binding::Weak),
        (".hidden", entry.visibility == Visibility::Hidden),
        (".protected", entry.visibility == Visibility::Protected),
        (".variant_pcs", entry.has_variant_convention),
    ];
    for (directive, _) in directives.into_iter().filter(|it| it.1) {
        let _ = writeln!(out, "\t{directive}\t{name}");
    }
    if entry.name.contains(&b'@') {
        let is_plain = entry.name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._@".contains(byte));
        let versioned = if is_plain { entry.name.escape_ascii().to_string() } else { quote_name(&entry.name) };
        let removal = if matches!(entry.location, Location::Undefined) { "" } else { ", remove" };
        let _ = writeln!(out, "\t.symver\t{name}, {versioned}{removal}");
    }
}

/// A symbol that lies in no section.
pub fn describe_placeless(entry: &Entry, name: &str, is_used: bool, out: &mut String) {
    let is_implied =
        is_used && matches!(entry.location, Location::Undefined) || matches!(entry.location, Location::Common { .. });
    describe_binding(entry, name, entry.binding == Binding::Global && !is_implied, out);
    let _ = match entry.location {
        Location::Common { alignment } => writeln!(out, "\t.comm\t{name}, {}, {alignment}", entry.size),
        Location::Absolute(value) => writeln!(out, "\t.set\t{name}, {value:#x}"),
        _ => Ok(()),
    };
}

pub fn describe_frame(image: &Image, frame: &FrameEntry, labels: &mut Labels, notes: &mut Vec<Note>) {
    let mut add = |offset: u32, stage: Stage, text: String| {
        notes.push(Note { offset: frame.start.offset + u64::from(offset), stage, text: format!("\t.cfi_{text}\n") });
    };
    let traits = frame.traits;
    add(0, Stage::Frame, if traits.starts_empty { "startproc simple" } else { "startproc" }.to_owned());
    for (directive, pointer) in [("personality", frame.personality), ("lsda", frame.exception_table)] {
        if let Some(pointer) = pointer {
            let (name, addend) = labels.reference(pointer.target, pointer.addend, FixupKind::Absolute(8));
            add(0, Stage::Frame, format!("{directive} {:#x}, {}", pointer.encoding, sum(&name, addend)));
        }
    }
    let further = [
        traits.is_signal.then(|| "signal_frame".to_owned()),
        (traits.signs_with_b_key && image.isa.return_address_size == 0).then(|| "b_key_frame".to_owned()),
        traits.return_address_column.map(|column| format!("return_column {column}")),
    ];
    further.into_iter().flatten().for_each(|text| add(0, Stage::Frame, text));
    // What holds at the very end comes before the labels of whatever is next. Notes of one stage keep their order.
    let stage_at = |offset: u32| if offset == frame.size && offset != 0 { Stage::EndOfFrame } else { Stage::Frame };
    frame.rules.iter().for_each(|(offset, rule)| add(*offset, stage_at(*offset), spell_rule(rule)));
    add(frame.size, stage_at(frame.size), "endproc".to_owned());
}

fn spell_rule(rule: &FrameRule) -> String {
    match rule {
        FrameRule::Cfa(register, offset) => format!("def_cfa {register}, {offset}"),
        FrameRule::CfaRegister(register) => format!("def_cfa_register {register}"),
        FrameRule::CfaOffset(offset) => format!("def_cfa_offset {offset}"),
        FrameRule::AdjustCfaOffset(change) => format!("adjust_cfa_offset {change}"),
        FrameRule::Offset(register, offset) => format!("offset {register}, {offset}"),
        FrameRule::OffsetFromCfaRegister(register, offset) => format!("rel_offset {register}, {offset}"),
        FrameRule::ValueOffset(register, offset) => format!("val_offset {register}, {offset}"),
        FrameRule::Register(saved, holder) => format!("register {saved}, {holder}"),
        FrameRule::Restore(register) => format!("restore {register}"),
        FrameRule::Undefined(register) => format!("undefined {register}"),
        FrameRule::SameValue(register) => format!("same_value {register}"),
        FrameRule::RememberState => "remember_state".to_owned(),
        FrameRule::RestoreState => "restore_state".to_owned(),
        FrameRule::NegateReturnAddressState => "negate_ra_state".to_owned(),
        FrameRule::Escape(bytes) => {
            format!("escape {}", bytes.iter().map(|byte| format!("{byte:#x}")).collect::<Vec<String>>().join(", "))
        }
    }
}
