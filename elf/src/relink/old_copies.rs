//! `--replace`: finds what still runs or reads a replaced definition. Requires unreached sections to be dropped.
//!
//! A use counts only in code that stays and is not itself replaced. The evidence is a reference that the assembler
//! resolved, a reference to a copy that the compiler specialised, an address that `replace` could not redirect, or an
//! inlined copy in the debug information.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Error, Text, demangled};
use super::globals::GlobalId;
use super::inlined::{self, Name};
use super::model::{In, Link, Object, ObjectId, SectionId, SymbolId, symbol_of};
use super::relative;
use super::replace::{self, Address, Doubt};

const ADVICE: &str = "replace those users too, or compile them with -fPIC -ffunction-sections -fdata-sections and, \
                      for clang, -fsemantic-interposition; --allow-old-copies accepts the result as it is";

pub fn check(link: &mut Link, doubts: &FxHashMap<ObjectId, Vec<Doubt>>) -> Result<(), Error> {
    if !link.objects[0].is_patch() {
        return Ok(());
    }
    let (mut uses, mut warnings): (Vec<String>, Vec<String>) = Default::default();
    let incidental = incidental_definitions(link);
    for id in link.object_ids().filter(|&id| !link.objects[id].is_patch()) {
        let mut search = Search::new(link, id, &incidental);
        search.references();
        doubts.get(&id).into_iter().flatten().for_each(|doubt| search.doubt(doubt));
        let origin = link.objects[id].origin;
        if let Err(cause) = search.inlined_copies() {
            warnings.push(format!("{origin}: its debug information cannot be searched for inlined copies: {cause}"));
        }
        uses.extend(search.uses.into_iter().map(|text| format!("{origin}: {text}")));
    }
    link.warnings.extend(warnings);
    if link.options.allow_old_copies {
        link.warnings.extend(uses);
        return Ok(());
    }
    Error::all(&uses, String::clone)
        .map_err(|list| Error::new(format!("the patch would be incomplete:\n{list}\n{ADVICE}")))
}

/// A patch in C++ brings a copy of each inline function and template that it uses. Those are taken to be the same as the
/// old ones, unless the patch replaces nothing else.
fn incidental_definitions(link: &Link) -> FxHashSet<GlobalId> {
    let (patches, others) = link.objects.split_at(link.objects.partition_point(Object::is_patch));
    let definitions = |object: &Object, is_grouped: bool| -> Vec<GlobalId> {
        let is_wanted = |home: SectionId| object.sections[home].group.is_some() == is_grouped;
        object
            .symbols
            .iter()
            .filter(|symbol| symbol.section().is_some_and(is_wanted))
            .filter_map(|it| it.global)
            .collect()
    };
    let mut old: FxHashSet<GlobalId> = others.iter().flat_map(|object| definitions(object, false)).collect();
    old.extend(link.globals.iter().filter(|(_, global)| global.is_archived).map(|(id, _)| id));
    let has_other_aim = |patch: &&Object| definitions(patch, false).iter().any(|id| old.contains(id));
    patches.iter().filter(has_other_aim).flat_map(|patch| definitions(patch, true)).collect()
}

struct Search<'l, 'a> {
    link: &'l Link<'a>,
    object: &'l Object<'a>,
    incidental: &'l FxHashSet<GlobalId>,
    /// A symbol for each address at which a function or variable starts.
    starts: BTreeMap<Address, SymbolId>,
    /// The replaced definitions and the compiler's copies and parts of them, each with the name that was replaced.
    old: FxHashMap<Address, &'a [u8]>,
    /// The names of the global symbols that the object defines.
    defined: FxHashSet<&'a [u8]>,
    uses: BTreeSet<String>,
}

impl<'l, 'a> Search<'l, 'a> {
    fn new(link: &'l Link<'a>, id: ObjectId, incidental: &'l FxHashSet<GlobalId>) -> Self {
        let (object, (starts, old, defined, uses)) = (&link.objects[id], Default::default());
        let mut search = Search { link, object, incidental, starts, old, defined, uses };
        let placed =
            || object.symbol_ids().filter_map(|it| Some((it, (object.symbols[it].section()?, object.value(it)))));
        let is_global = |symbol: SymbolId| object.symbols[symbol].global.is_some();
        search.defined.extend(placed().filter(|&(symbol, _)| is_global(symbol)).map(|(symbol, _)| object.name(symbol)));
        // Global symbols come last, and so name the places that have several.
        for (symbol, address) in placed() {
            if is_global(symbol) || matches!(object.entry(symbol).st_type(), elf::STT_FUNC | elf::STT_OBJECT) {
                search.starts.insert(address, symbol);
                let name = if is_global(symbol) { Some(object.name(symbol)) } else { original_of(object.name(symbol)) };
                let name = name.filter(|name| search.defined.contains(name) && search.is_replaced(name));
                search.old.extend(name.map(|name| (address, name)));
            }
        }
        search
    }

    fn is_replaced(&self, name: &[u8]) -> bool {
        let id = self.link.globals.find(name).filter(|id| !self.incidental.contains(id));
        id.and_then(|id| self.link.globals[id].definition).is_some_and(|In(home, _)| self.link.objects[home].is_patch())
    }

    /// The function or variable that holds `address`, as it starts.
    fn holder(&self, address: Address) -> Option<(Address, SymbolId)> {
        self.starts.range((address.0, 0)..=address).next_back().map(|(&start, &symbol)| (start, symbol))
    }

    /// Records a use at `user`, unless that place is gone or replaced.
    fn report(&mut self, user: Address, what: impl FnOnce() -> String) {
        let (section, holder) = (&self.object.sections[user.0], self.holder(user));
        if section.is_kept() && holder.is_none_or(|(start, _)| !self.old.contains_key(&start)) {
            let name = holder.map_or_else(|| Text(section.name).to_string(), |(_, it)| demangled(self.object.name(it)));
            self.uses.insert(format!("{name} {}", what()));
        }
    }

    fn instructions(&self, section: SectionId, extent: Range<u64>) -> Vec<(Range<u64>, u64)> {
        let code = self.object.sections[section].data.get(extent.start as usize..extent.end as usize);
        relative::references(self.link.machine(), code.unwrap_or_default(), extent.start)
    }

    /// Reports what reaches old code by a distance that the assembler resolved, or reaches a copy of it at all.
    fn references(&mut self) {
        let (object, machine) = (self.object, self.link.machine());
        let homes: FxHashSet<SectionId> = self.old.keys().map(|&(home, _)| home).collect();
        for id in object.section_ids().filter(|&id| !homes.is_empty() && replace::can_use(&object.sections[id])) {
            let section = &object.sections[id];
            for relocation in section.relocations {
                let (symbol, own) = (symbol_of(relocation), object.symbols[symbol_of(relocation)]);
                let Some((home, bias)) = own.section().zip(replace::bias(machine, section, relocation)) else {
                    continue;
                };
                let target =
                    (home, object.value(symbol).wrapping_add_signed(relocation.r_addend.get(LE)).wrapping_add(bias));
                if own.global.is_none()
                    && self.starts.get(&target).is_some_and(|&it| object.symbols[it].global.is_none())
                {
                    self.reached((id, relocation.r_offset.get(LE)), target);
                }
            }
            if section.is_code() && homes.contains(&id) {
                let relocated: BTreeSet<u64> = section.relocations.iter().map(|entry| entry.r_offset.get(LE)).collect();
                let starts = self.starts.range((id, 0)..(id, section.size)).map(|(&(_, start), _)| start);
                let edges: Vec<u64> = [0].into_iter().chain(starts).chain([section.size]).collect();
                for function in edges.windows(2) {
                    for (instruction, target) in self.instructions(id, function[0]..function[1]) {
                        if relocated.range(instruction.clone()).next().is_none() {
                            self.reached((id, instruction.start), (id, target));
                        }
                    }
                }
            }
        }
    }

    fn reached(&mut self, user: Address, target: Address) {
        let Some(&original) = self.old.get(&target) else { return };
        let (symbol, object) = (self.starts[&target], self.object);
        // Only its own function, and that function's jump tables, lead to a cold part.
        if memchr::memmem::find(object.name(symbol), b".cold").is_some() {
            return;
        }
        self.report(user, || match object.symbols[symbol].global {
            Some(_) => format!("still uses the old {}: the assembler resolved the reference", demangled(original)),
            None => format!("still uses {}, a copy of the old {}", Text(object.name(symbol)), demangled(original)),
        });
    }

    fn doubt(&mut self, doubt: &Doubt) {
        let (object, (section, field)) = (self.object, doubt.user);
        // An x86 immediate follows the distance and shifts its addend, so only the instruction tells what is meant.
        if self.link.machine() == elf::EM_X86_64 && doubt.shortfall > 0 {
            let start = self.holder(doubt.user).map_or(0, |((_, start), _)| start);
            let end = (field + 16).min(object.sections[section].size);
            let instructions =
                if object.sections[section].is_code() { self.instructions(section, start..end) } else { Vec::new() };
            let own = instructions.iter().find(|(instruction, _)| instruction.contains(&field));
            if own.is_none_or(|(instruction, _)| instruction.end < field + 4 + doubt.shortfall) {
                return;
            }
        }
        self.report(doubt.user, || format!("may reach the old {} by its address", demangled(object.name(doubt.old))));
    }

    fn inlined_copies(&mut self) -> Result<(), Box<dyn std::error::Error>> {
        inlined::copies(self.object, |name, holder| {
            let name = match name {
                Name::Plain(name) if !self.defined.contains(name) => return,
                Name::Plain(name) | Name::Symbol(name) => name,
            };
            if self.is_replaced(name) {
                self.report(holder, || format!("has the old {} inlined", demangled(name)));
            }
        })
    }
}

/// The function that a compiler made this local one from, such as `f` for `f.constprop.0`.
fn original_of(name: &[u8]) -> Option<&[u8]> {
    let mut parts = name.split(|&byte| byte == b'.');
    let original = parts.next()?;
    matches!(parts.next()?, b"constprop" | b"isra" | b"part" | b"cold" | b"specialized").then_some(original)
}
