//! Decides which definitions stay global.

use glob::Pattern;
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::error::{Error, demangled};
use super::globals::{Global, GlobalId};
use super::model::{In, Link, Place, Section, SectionId, SymbolId};
use super::parse::SHN_X86_64_LCOMMON;
use super::{Options, resolve};

/// The `--keep` patterns, each known by its position among them.
pub struct Keep<'a> {
    patterns: &'a [String],
    /// Lists of exact names can be long, so they are hashed.
    names: FxHashMap<&'a [u8], usize>,
    globs: Vec<(Pattern, usize)>,
    /// The old names of each new one: a pattern may use either.
    old_names: FxHashMap<&'a [u8], Vec<&'a [u8]>>,
}

impl<'a> Keep<'a> {
    pub fn new(options: &'a Options) -> Result<Self, Error> {
        let (names, globs, old_names) = Default::default();
        let mut keep = Keep { patterns: &options.keep, names, globs, old_names };
        for (position, text) in options.keep.iter().enumerate() {
            if text.contains(['*', '?', '[']) {
                let glob = Pattern::new(text).map_err(|error| Error::new(format!("--keep {text}: {}", error.msg)))?;
                keep.globs.push((glob, position));
            } else {
                keep.names.entry(text.as_bytes()).or_insert(position);
            }
        }
        for (old, new) in &options.rename {
            keep.old_names.entry(new.as_bytes()).or_default().push(old.as_bytes());
        }
        Ok(keep)
    }

    /// The positions of the patterns that match.
    pub fn matches(&self, global: &Global<'a>) -> impl Iterator<Item = usize> {
        let old_names = global.is_renamed.then(|| self.old_names.get(global.stem())).flatten();
        let names = std::iter::once(global.name).chain(global.is_versioned.then(|| global.stem()));
        names.chain(old_names.into_iter().flatten().copied()).flat_map(|name| {
            let text = String::from_utf8_lossy(if self.globs.is_empty() { b"" } else { name });
            let globs = self.globs.iter().filter(move |(glob, _)| glob.matches(&text));
            self.names.get(name).copied().into_iter().chain(globs.map(|&(_, position)| position))
        })
    }

    fn is_exact(&self, position: usize) -> bool {
        self.names.contains_key(self.patterns[position].as_bytes())
    }

    pub fn check_all_matched(&self, matched: &[bool]) -> Result<(), Error> {
        let is_unmatched = |&position: &usize| {
            let first = self.names.get(self.patterns[position].as_bytes()).unwrap_or(&position);
            matched.get(*first) != Some(&true)
        };
        let unmatched: Vec<usize> = (0..self.patterns.len()).filter(is_unmatched).collect();
        Error::all(&unmatched, |&position| {
            format!("--keep {} matches no global symbol that the inputs define", self.patterns[position])
        })
    }
}

pub fn choose(link: &mut Link, keep: &Keep) -> Result<(), Error> {
    let options = link.options;
    let mut matched = vec![false; options.keep.len()];
    for id in link.globals.ids().filter(|_| options.localize_hidden || !options.keep.is_empty()) {
        let global = &link.globals[id];
        let Some(definition) = global.definition else { continue };
        let (mut is_kept, mut is_named) = (options.keep.is_empty(), false);
        for position in keep.matches(global) {
            (matched[position], is_kept) = (true, true);
            is_named |= keep.is_exact(position);
        }
        let is_hidden = matches!(elf::SymbolOther(global.other).visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL);
        if (!is_kept || (options.localize_hidden && is_hidden && !is_named)) && !global.is_program_wide() {
            link.globals[id].is_local = true;
            allocate_if_common(link, id, definition);
        }
    }
    keep.check_all_matched(&matched)?;
    bind_prefixed_names(link)
}

/// A common symbol cannot be local, so it gets the storage that a linker would have given it.
fn allocate_if_common(link: &mut Link, id: GlobalId, In(object, symbol): In<SymbolId>) {
    const SHF_X86_64_LARGE: u64 = 0x1000_0000;
    let object = &mut link.objects[object];
    if object.symbols[symbol].place != Place::Common {
        return;
    }
    let (entry, (size, alignment)) = (object.entry(symbol), link.globals.commons[&id]);
    let (name, flag): (&[u8], u64) = match (entry.st_type(), entry.st_shndx.get(LE).0) {
        (elf::STT_TLS, _) => (b".tbss", elf::SHF_TLS.0),
        (_, SHN_X86_64_LCOMMON) => (b".lbss", SHF_X86_64_LARGE),
        _ => (b".bss", 0),
    };
    let flags = elf::SectionFlags(elf::SHF_ALLOC.0 | elf::SHF_WRITE.0 | flag);
    object.symbols[symbol].place = Place::Section(SectionId::new(object.sections.len()));
    object.sections.push(Section { size, ..Section::new(name, elf::SHT_NOBITS, flags, alignment, &[]) });
}

/// Where `--prefix` gives a definition a name that is already imported, the import now means that definition.
fn bind_prefixed_names(link: &mut Link) -> Result<(), Error> {
    let prefix = link.options.prefix.as_bytes();
    if prefix.contains(&0) {
        return Err(Error::new("--prefix cannot hold a NUL character"));
    }
    let mut aliases: FxHashMap<GlobalId, GlobalId> = FxHashMap::default();
    for (id, global) in
        link.globals.iter().filter(|(_, global)| !prefix.is_empty() && global.prefix(link.options).is_empty())
    {
        let Some(other) = global.name.strip_prefix(prefix).and_then(|rest| link.globals.find(rest)) else { continue };
        if !link.globals[other].is_exported() || link.globals[other].is_renamed || global.is_local {
            continue;
        }
        if global.is_exported() {
            return Err(Error::new(format!("--prefix and --rename both make a symbol {}", demangled(global.name))));
        }
        aliases.insert(id, other);
    }
    resolve::forward(link, &aliases);
    Ok(())
}
