//! Directives that choose the section.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assembly::{Home, NamedSection, Part, PartId, Run, SectionKey};
use super::expression::{Meaning, Place, RunId};
use super::fault::{Fault, Parsed};
use super::reader::Reader;
use super::symbols::type_word;
use super::tokens::{Token, Tokens};
use crate::image::{Contents, SectionFlags, SectionKind, SectionRole};
use crate::ir::{Module, SymbolId};

#[derive(Default)]
pub struct Sections {
    pub current: RunId,
    previous: RunId,
    stack: Vec<(RunId, RunId)>,
    by_key: FxHashMap<SectionKey, PartId>,
    function: Option<Function>,
}

/// The compiled function whose inline assembly is being read.
struct Function {
    code: PartId,
    /// Made when a further subsection is first asked for.
    after: Option<PartId>,
    section: Vec<u8>,
    group: Option<Vec<u8>>,
}

/// The kinds that names imply: each stands for itself and for what continues it after a dot.
fn kind_by_name(name: &[u8]) -> Option<SectionKind> {
    let is = |family: &&str| name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
    let with_role = |role: SectionRole| SectionKind { role, ..Contents::Data.kind() };
    let families: [(&[&str], SectionKind); 14] = [
        (&[".text", ".init", ".fini"], Contents::Code.kind()),
        (&[".rodata", ".rodata1", ".gcc_except_table"], Contents::ReadOnly.kind()),
        (&[".data", ".data1", ".ctors", ".dtors"], Contents::Data.kind()),
        (&[".bss"], Contents::Zeros.kind()),
        (&[".lrodata"], Contents::LargeReadOnly.kind()),
        (&[".ldata"], Contents::LargeData.kind()),
        (&[".lbss"], Contents::LargeZeros.kind()),
        (&[".tdata"], Contents::ThreadData.kind()),
        (&[".tbss"], Contents::ThreadZeros.kind()),
        (&[".init_array"], with_role(SectionRole::Constructors)),
        (&[".preinit_array"], with_role(SectionRole::EarlyConstructors)),
        (&[".fini_array"], with_role(SectionRole::Destructors)),
        (&[".note.GNU-stack"], SectionKind::UNLOADED),
        (&[".note"], SectionKind { role: SectionRole::Note, ..SectionKind::UNLOADED }),
    ];
    // `.init.data` and its like are not code.
    let is_apart = name.starts_with(b".init.") || name.starts_with(b".fini.");
    families.into_iter().find(|(names, _)| names.iter().any(is) && !is_apart).map(|(_, kind)| kind)
}

pub fn plain_section(name: &[u8]) -> NamedSection {
    NamedSection {
        key: SectionKey { name: name.to_vec(), ..SectionKey::default() },
        kind: kind_by_name(name).unwrap_or(SectionKind::UNLOADED),
        is_kind_stated: false,
        deduplicate: false,
        is_link_once: false,
    }
}

impl Reader {
    pub fn is_in_code(&self) -> bool {
        match &self.out.parts[self.out.runs[self.sections.current].part].home {
            Home::Section(section) => section.kind.has(SectionFlags::EXECUTABLE),
            Home::Function(_) | Home::AfterFunction(_) => true,
        }
    }

    pub fn start_in_text(&mut self) {
        let text = self.part_for(plain_section(b".text"));
        self.start_in(text);
    }

    /// Starts the code of a compiled function, which lies in the named section and group.
    pub fn start_function(&mut self, home: Home, section: &[u8], group: Option<&[u8]>) {
        let code = self.new_part(home);
        let (section, group) = (section.to_vec(), group.map(<[u8]>::to_vec));
        self.sections.function = Some(Function { code, after: None, section, group });
        self.start_in(code);
    }

    fn start_in(&mut self, part: PartId) {
        self.sections.current = self.run_of(part, 0);
        self.sections.previous = self.sections.current;
    }

    fn new_part(&mut self, home: Home) -> PartId {
        self.out.parts.push(Part {
            home,
            runs: Vec::new(),
            alignment: 1,
            size: 0,
            bytes: Vec::new(),
            spot: self.spot(0),
        })
    }

    pub fn part_for(&mut self, section: NamedSection) -> PartId {
        self.sections.by_key.get(&section.key).copied().unwrap_or_else(|| {
            let key = section.key.clone();
            let part = self.new_part(Home::Section(section));
            self.sections.by_key.insert(key, part);
            part
        })
    }

    fn run_of(&mut self, mut part: PartId, subsection: i64) -> RunId {
        if let Some(&Function { code, after, .. }) = self.sections.function.as_ref()
            && let Home::Function(id) = self.out.parts[code].home
            && (part == code || Some(part) == after)
        {
            part = if subsection == 0 { code } else { after.unwrap_or_else(|| self.new_part(Home::AfterFunction(id))) };
            self.sections.function.iter_mut().for_each(|it| it.after = after.or((part != code).then_some(part)));
        }
        let runs = &mut self.out.parts[part].runs;
        let index = runs.binary_search_by_key(&subsection, |it| it.0).unwrap_or_else(|index| {
            runs.insert(index, (subsection, self.out.runs.push(Run { part, ..Run::default() })));
            index
        });
        runs[index].1
    }

    pub fn switch_to(&mut self, part: PartId, subsection: i64) {
        let run = self.run_of(part, subsection);
        self.sections.previous = std::mem::replace(&mut self.sections.current, run);
    }

    /// A section's name stands for its start, unless a symbol has that name.
    pub fn define_section_names(&mut self, module: &Module) {
        let mut symbols: Option<FxHashSet<&[u8]>> = None;
        let all_symbols = || (0..module.symbols.count()).map(|id| &*module.symbols[SymbolId::new(id)].name).collect();
        for part in self.out.parts.iter() {
            let (Home::Section(section), Some(&(_, run))) = (&part.home, part.runs.first()) else { continue };
            let Some(name) = str::from_utf8(&section.key.name).ok().and_then(|it| self.out.names.find(it)) else {
                continue;
            };
            let entry = &mut self.out.names.entries[name];
            let is_free = entry.meaning == Meaning::Undefined && entry.attributes.binding.is_none();
            if is_free && !symbols.get_or_insert_with(all_symbols).contains(&*section.key.name) {
                (entry.text, entry.meaning) = (Box::default(), Meaning::Label(Place { run, ..Place::default() }));
            }
        }
    }

    /// Has `write` append to another section.
    pub fn aside(&mut self, name: &[u8], write: impl FnOnce(&mut Reader) -> Parsed<()>) -> Parsed<()> {
        self.aside_in(plain_section(name), write)
    }

    pub fn aside_in(&mut self, section: NamedSection, write: impl FnOnce(&mut Reader) -> Parsed<()>) -> Parsed<()> {
        let (before, part) = (self.sections.current, self.part_for(section));
        self.sections.current = self.run_of(part, 0);
        write(self).inspect(|()| self.sections.current = before)
    }

    pub fn section_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let sections = &mut self.sections;
        match name {
            ".text" | ".data" | ".bss" | ".rodata" => {
                let subsection = if tokens.at_end() { 0 } else { self.constant(tokens)? };
                self.enter(plain_section(name.as_bytes()), subsection);
            }
            ".section" => {
                let (section, _) = self.read_section(tokens, false)?;
                self.enter(section, 0);
            }
            ".pushsection" => {
                sections.stack.push((sections.current, sections.previous));
                let (section, subsection) = self.read_section(tokens, true)?;
                let part = self.part_for(section);
                self.switch_to(part, subsection);
            }
            ".popsection" => {
                let popped =
                    sections.stack.pop().ok_or_else(|| Fault::new(0, "`.popsection` has no `.pushsection`"))?;
                (sections.current, sections.previous) = popped;
            }
            ".previous" => std::mem::swap(&mut sections.current, &mut sections.previous),
            ".subsection" => {
                let (subsection, part) = (self.constant(tokens)?, self.run().part);
                self.switch_to(part, subsection);
            }
            ".ident" => {
                let (text, flags) = (tokens.string()?, SectionFlags::MERGED | SectionFlags::STRINGS);
                let kind = SectionKind { flags, entry_size: 1, ..SectionKind::UNLOADED };
                self.aside_in(NamedSection { kind, ..plain_section(b".comment") }, |reader| {
                    reader.run().bytes.extend(text.into_iter().chain([0]));
                    Ok(())
                })?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A template goes back to its function by naming the function's section.
    fn enter(&mut self, section: NamedSection, subsection: i64) {
        let own = self.sections.function.as_ref().filter(|it| it.section == section.key.name).map(|it| it.code);
        let part = own.unwrap_or_else(|| self.part_for(section));
        self.switch_to(part, subsection);
    }

    /// `name, subsection, "flags", @type, entry size, linked symbol, group, comdat, unique, number`.
    fn read_section(&mut self, tokens: &mut Tokens, has_subsection: bool) -> Parsed<(NamedSection, i64)> {
        if self.is_for_coff {
            return self.read_coff_section(tokens).map(|section| (section, 0));
        }
        let (mut section, mut subsection) = (plain_section(&self.word(tokens)?), 0);
        if has_subsection && tokens.is_at(b',') && !matches!(tokens.peek_second(), Token::String(_)) {
            subsection = self.optional(tokens)?.unwrap_or(0);
        }
        if !tokens.eat(b',') {
            return Ok((section, subsection));
        }
        let (start, letters) = (*tokens, tokens.string()?);
        section.is_kind_stated = true;
        for &letter in &letters {
            section.kind.flags |= match letter {
                b'a' => SectionFlags::LOADED,
                b'w' => SectionFlags::WRITABLE,
                b'x' => SectionFlags::EXECUTABLE,
                b'M' => SectionFlags::MERGED,
                b'S' => SectionFlags::STRINGS,
                b'T' => SectionFlags::THREAD_LOCAL,
                b'R' => SectionFlags::RETAINED,
                b'e' => SectionFlags::EXCLUDED,
                b'l' => SectionFlags::LARGE,
                b'G' | b'o' | b'?' => SectionFlags::empty(),
                _ => return Err(start.fault(format!("the section flag `{}` is not supported", letter.escape_ascii()))),
            };
        }
        if tokens.eat(b',') {
            section.kind.role = section_role(tokens, section.kind.role)?;
        }
        if letters.contains(&b'M') {
            tokens.expect(b',')?;
            section.kind.entry_size = self.number(tokens)?;
        }
        if letters.contains(&b'o') {
            tokens.expect(b',')?;
            section.key.linked_to = Some(self.symbol(tokens)?);
        }
        if letters.contains(&b'G') {
            tokens.expect(b',')?;
            section.key.group = Some(self.word(tokens)?);
        } else if letters.contains(&b'?') {
            (section.key.group, section.deduplicate) =
                match &self.out.parts[self.out.runs[self.sections.current].part].home {
                    Home::Section(current) => (current.key.group.clone(), current.deduplicate),
                    _ => (self.sections.function.as_ref().and_then(|it| it.group.clone()), true),
                };
        }
        while tokens.eat(b',') {
            if tokens.eat_word("comdat") {
                section.deduplicate = true;
            } else if tokens.eat_word("unique") && tokens.eat(b',') {
                section.key.unique = Some(self.constant(tokens)?);
            } else {
                return Err(tokens.fault("expected `comdat` or `unique`"));
            }
        }
        Ok((section, subsection))
    }
}

fn section_role(tokens: &mut Tokens, by_name: SectionRole) -> Parsed<SectionRole> {
    let start = *tokens;
    Ok(match type_word(tokens)?.as_str() {
        // Old compilers gave these that type.
        "progbits" if matches!(by_name, SectionRole::Constructors | SectionRole::Destructors) => by_name,
        "progbits" | "0x1" => SectionRole::Bytes,
        "nobits" | "0x8" => SectionRole::Zeros,
        "note" | "0x7" => SectionRole::Note,
        "init_array" => SectionRole::Constructors,
        "preinit_array" => SectionRole::EarlyConstructors,
        "fini_array" => SectionRole::Destructors,
        "unwind" => SectionRole::Unwind,
        other => return Err(start.fault(format!("the section type `{other}` is not supported"))),
    })
}
