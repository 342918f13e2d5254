//! The map: one line of tab-separated fields for each object, section and global symbol. `docs/relinking.md` defines it.

use std::fmt;
use std::io::{self, Write};

use super::Sink;
use super::error::Text;
use super::exports::Keep;
use super::globals::Global;
use super::layout::OutputSection;
use super::model::{Admission, Fate, In, Link, Reason, SectionId};

const VERSION: u32 = 1;

pub fn write(link: &Link, outputs: &[OutputSection], out: &mut Sink) -> io::Result<()> {
    writeln!(out, "objwright relink map\t{VERSION}")?;
    for object in &link.objects {
        write!(out, "object\t{}\t", object.origin)?;
        match object.admission {
            Admission::Named => writeln!(out, "named as an input"),
            Admission::Patch => writeln!(out, "--replace"),
            Admission::WholeArchive => writeln!(out, "--whole-archive"),
            Admission::Kept(id) => writeln!(out, "defines {}, which --keep matches", Text(link.globals[id].name)),
            Admission::Needed(id, user) => writeln!(out, "defines {}, which {user} needs", Text(link.globals[id].name)),
        }?;
    }
    for output in outputs {
        for &piece in &output.pieces {
            let section = &link[piece];
            write!(
                out,
                "section\t{}\t{}\t{:#x}\t{:#x}\t",
                output.index,
                Text(section.name),
                section.offset,
                section.size
            )?;
            match section.fate {
                Fate::Kept(Reason::Made) => write!(out, "-\t"),
                _ => write!(out, "{}\t", link.objects[piece.0].origin),
            }?;
            write_fate(link, piece, out)?;
        }
    }
    for (id, section) in link.sections().filter(|(_, section)| !section.is_kept()) {
        write!(out, "dropped\t{}\t{:#x}\t{}\t", Text(section.name), section.size, link.objects[id.0].origin)?;
        write_fate(link, id, out)?;
    }
    let keep = Keep::new(link.options).map_err(io::Error::other)?;
    let is_listed = |(_, global): &(_, &Global)| global.is_present || global.definition.is_some();
    link.globals.iter().filter(is_listed).try_for_each(|(_, global)| write_symbol(link, &keep, global, out))
}

fn write_fate(link: &Link, id: In<SectionId>, out: &mut Sink) -> io::Result<()> {
    let object = &link.objects[id.0];
    match link[id].fate {
        Fate::Kept(Reason::Input) => writeln!(out, "input"),
        Fate::Kept(Reason::Made) => writeln!(out, "combines those of the inputs"),
        Fate::Kept(Reason::Exports(global)) => writeln!(out, "defines the global {}", Text(link.globals[global].name)),
        Fate::Kept(Reason::Constructors) => writeln!(out, "constructors or destructors"),
        Fate::Kept(Reason::Retained) => writeln!(out, "SHF_GNU_RETAIN"),
        Fate::Kept(Reason::Bounded) => writeln!(out, "__start_{} can name it", Text(link[id].name)),
        Fate::Kept(Reason::ReachedFrom(other)) => writeln!(out, "reached from {}", Placed(link, other)),
        Fate::Kept(Reason::Accompanies(other)) => writeln!(out, "goes with {}", Placed(link, other)),
        Fate::Duplicate => {
            let signature = link[id].group.map(|group| &link.globals[object.groups[group].signature()]);
            let (name, winner) =
                signature.and_then(|it| Some((it.name, it.group?))).expect("a duplicate lost to a group");
            writeln!(out, "group {} comes from {}", Text(name), link.objects[winner.0].origin)
        }
        Fate::Orphaned => writeln!(out, "describes a dropped section"),
        Fate::Unreached => writeln!(out, "unreached"),
        Fate::Stale => writeln!(out, "stale after relinking"),
        Fate::Combined => writeln!(out, "combined with its like"),
    }
}

fn write_symbol<'a>(link: &Link<'a>, keep: &Keep<'a>, global: &Global<'a>, out: &mut Sink) -> io::Result<()> {
    write!(out, "symbol\t{}{}\t", Text(global.prefix(link.options)), Text(global.name))?;
    let Some(In(object, _)) = global.definition else {
        return writeln!(out, "undefined\t-\tno input defines it");
    };
    let origin = link.objects[object].origin;
    match (global.is_local, keep.matches(global).min()) {
        _ if !global.is_present => writeln!(out, "dropped\t{origin}\tunreached"),
        (true, None) if !link.options.keep.is_empty() => writeln!(out, "local\t{origin}\tno --keep matches"),
        (true, _) => writeln!(out, "local\t{origin}\t--localize-hidden"),
        (false, Some(pattern)) => {
            writeln!(out, "global\t{origin}\t--keep {}", Text(link.options.keep[pattern].as_bytes()))
        }
        (false, None) if global.is_program_wide() => {
            writeln!(out, "global\t{origin}\tone copy serves the whole program")
        }
        (false, None) => writeln!(out, "global\t{origin}\tinput"),
    }
}

/// A section and the file that it came from.
struct Placed<'l, 'a>(&'l Link<'a>, In<SectionId>);

impl fmt::Display for Placed<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Placed(link, section) = *self;
        write!(formatter, "{} in {}", Text(link[section].name), link.objects[section.0].origin)
    }
}
