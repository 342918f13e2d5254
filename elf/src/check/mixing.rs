//! Inputs that are each right and cannot be linked together.

use goblin::elf::section_header::{SHF_GROUP, SHN_UNDEF};
use goblin::elf::sym;
use rustc_hash::FxHashMap;

use super::inputs::Input;
use super::members::{self, Candidate, Mention};
use super::object::{Object, Symbol, printable};
use super::{Finding, Findings, Kind, attributes, relocations};

struct Source {
    name: String,
    archive: Option<String>,
}

/// The first inputs to say each thing about a global symbol.
#[derive(Default)]
struct Global {
    number: usize,
    definition: Option<usize>,
    definition_in_archive: Option<usize>,
    is_thread_local: Option<(bool, usize)>,
}

#[derive(Default)]
pub struct Link {
    sources: Vec<Source>,
    /// In step with `sources`.
    candidates: Vec<Candidate>,
    target: Option<(String, usize)>,
    float_abi: Option<(&'static str, usize)>,
    protected: Option<(&'static str, usize)>,
    unprotected: Vec<usize>,
    globals: FxHashMap<Box<[u8]>, Global>,
}

impl Link {
    pub fn add(&mut self, input: &Input, object: &Object, findings: &mut Findings) {
        let this = self.sources.len();
        self.sources.push(Source { name: input.name.clone(), archive: input.archive.map(String::from) });
        self.candidates.push(Candidate { is_member: input.archive.is_some(), mentions: Vec::new() });
        let target = object.target();
        let (expected, first) = self.target.get_or_insert_with(|| (target.clone(), this));
        if target != *expected {
            return findings.in_file(
                Kind::MixedTargets,
                format!("it is for {target}, but {} is for {expected}", self.sources[*first].name),
            );
        }
        if let Some(abi) = attributes::float_abi(object)
            && let (expected, first) = *self.float_abi.get_or_insert((abi, this))
            && abi != expected
        {
            findings.in_file(
                Kind::MixedFloatAbi,
                format!("it is {abi}, but {} is {expected} (Tag_ABI_VFP_args)", self.sources[first].name),
            );
        }
        match attributes::branch_protection(object) {
            Some((name, true)) => self.protected = self.protected.or(Some((name, this))),
            Some((_, false)) => self.unprotected.push(this),
            None => {}
        }
        for (index, symbol) in object.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            for (kind, cause) in self.add_global(object, symbol, this) {
                findings.about_symbol(kind, index, cause);
            }
        }
    }

    fn add_global(&mut self, object: &Object, symbol: &Symbol, this: usize) -> Vec<(Kind, String)> {
        let mut conflicts: Vec<(Kind, String)> = Vec::new();
        let number = self.globals.len();
        let global = self
            .globals
            .entry(symbol.name.unwrap_or_default().into())
            .or_insert(Global { number, ..Global::default() });
        let is_thread_local = relocations::is_thread_local(object, symbol);
        let (expected, first) = *global.is_thread_local.get_or_insert((is_thread_local, this));
        if is_thread_local != expected {
            let [here, there] =
                [is_thread_local, expected].map(|is| if is { "thread-local" } else { "not thread-local" });
            conflicts.push((
                Kind::ThreadLocalMismatch,
                format!("it is {here} here, but {there} in {}", self.sources[first].name),
            ));
        }

        let is_unique = |section: usize| {
            let section = &object.sections[section];
            !section.has_flag(SHF_GROUP) && !section.name.is_some_and(|name| name.starts_with(b".gnu.linkonce."))
        };
        let is_strong = symbol.entry.st_bind() == sym::STB_GLOBAL;
        let mention = match symbol.entry.st_shndx == SHN_UNDEF as usize {
            true => is_strong.then_some(Mention::Needs),
            false if is_strong && symbol.section.map_or(symbol.is_absolute(), is_unique) => Some(Mention::Defines),
            false => Some(Mention::Shares),
        };
        self.candidates[this].mentions.extend(mention.map(|mention| (global.number, mention)));
        if mention == Some(Mention::Defines) {
            // An archive's member is linked only if it is needed, so other inputs may override it.
            let archive = &self.sources[this].archive;
            let (kind, definition) = match archive {
                None => (Kind::DuplicateSymbol, &mut global.definition),
                Some(_) => (Kind::DuplicateInArchive, &mut global.definition_in_archive),
            };
            match definition.map(|first| &self.sources[first]) {
                Some(first) if first.archive == *archive => {
                    conflicts.push((kind, format!("it is defined in {} too", first.name)))
                }
                _ => *definition = Some(this),
            }
        }
        conflicts
    }

    pub fn finish(self) -> Vec<Finding> {
        [self.duplicates_in_members(), self.lost_protection()].concat()
    }

    fn duplicates_in_members(&self) -> Vec<Finding> {
        let mut names: Vec<&[u8]> = vec![b""; self.globals.len()];
        self.globals.iter().for_each(|(name, global)| names[global.number] = name);
        let finding = |duplicate: members::Duplicate| {
            let cause = format!("it is defined in {} too, and the link takes both", self.sources[duplicate.first].name);
            let mut finding = Finding::new(Kind::DuplicateSymbol, &self.sources[duplicate.second].name, cause);
            finding.symbol = Some(printable(names[duplicate.symbol]));
            finding
        };
        members::duplicates(&self.candidates, names.len()).into_iter().map(finding).collect()
    }

    fn lost_protection(&self) -> Vec<Finding> {
        let Some((feature, supporter)) = self.protected else { return Vec::new() };
        let sources = &self.sources;
        let by_archive = self
            .unprotected
            .chunk_by(|&one, &other| sources[one].archive.is_some() && sources[one].archive == sources[other].archive);
        by_archive
            .map(|group| {
                let mut cause = format!(
                    "it is not marked for {feature}, which turns {feature} off for the whole link, though {} has it",
                    sources[supporter].name
                );
                if group.len() > 1 {
                    cause += &format!(" (the first of {} such members)", group.len());
                }
                Finding::new(Kind::BranchProtectionOff, &sources[group[0]].name, cause)
            })
            .collect()
    }
}
