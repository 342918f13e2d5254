//! `--replace`: finds the references to a replaced definition that do not name it.
//!
//! Resolution already sends every relocation against the name to the patch. But a compiler that knows a definition to
//! be final refers to it by section and offset, which is redirected here, or lets the assembler resolve the reference,
//! which `old_copies` reports.

use std::collections::BTreeMap;

use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{
    In, Link, ObjectId, Relocation, Role, Section, SectionId, Symbol, SymbolId, relocation, symbol_of, type_of,
};
use super::references::names_a_slot;

pub type Address = (SectionId, u64);

/// A reference by address that may mean a replaced definition, but need not.
pub struct Doubt {
    pub user: Address,
    pub old: SymbolId,
    /// How far before the definition the address lies.
    pub shortfall: u64,
}

pub fn redirect_local_references(link: &mut Link) -> FxHashMap<ObjectId, Vec<Doubt>> {
    let mut doubts = FxHashMap::default();
    for id in link.object_ids() {
        if link.objects[0].is_patch()
            && let old = OldDefinitions::find(link, id)
            && !old.by_address.is_empty()
        {
            doubts.insert(id, old.redirect(link, id));
        }
    }
    doubts
}

/// Whether references from the section are uses. Unwind records, and tables such as `__mcount_loc`, only describe code.
pub fn can_use(section: &Section) -> bool {
    let describes = section.role != Role::Plain || section.link.is_some() || section.name.starts_with(b"__");
    !describes && section.is_allocated() && section.is_kept()
}

/// The definitions of one object that a patch replaces.
struct OldDefinitions {
    by_address: BTreeMap<Address, SymbolId>,
    /// Where a function or variable that is not replaced starts too, so that a bare address could mean either.
    shared: FxHashSet<Address>,
}

impl OldDefinitions {
    fn find(link: &Link, id: ObjectId) -> Self {
        let object = &link.objects[id];
        let mut old = OldDefinitions { by_address: BTreeMap::new(), shared: FxHashSet::default() };
        for symbol in object.symbol_ids().filter(|_| !object.is_patch()) {
            let own = object.symbols[symbol];
            let Some(section) = own.section().filter(|&section| object.sections[section].is_kept()) else { continue };
            let (address, name) = ((section, object.value(symbol)), object.name(symbol));
            let winner = own.global.and_then(|global| link.globals[global].definition);
            let is_alias = name.ends_with(b"$local") || memchr::memmem::find(name, b".localalias").is_some();
            if winner.is_some_and(|In(winner, _)| link.objects[winner].is_patch()) {
                old.by_address.insert(address, symbol);
            } else if !is_alias && matches!(object.entry(symbol).st_type(), elf::STT_FUNC | elf::STT_OBJECT) {
                old.shared.insert(address);
            }
        }
        old
    }

    /// Points relocations at the replaced symbols. Returns those that may mean one, but need not.
    fn redirect(&self, link: &mut Link, id: ObjectId) -> Vec<Doubt> {
        let (machine, arena, object) = (link.machine(), link.arena, &mut link.objects[id]);
        let (mut named, mut unsure): (FxHashSet<SymbolId>, BTreeMap<Address, Vec<Address>>) = Default::default();
        // The code cannot reach a symbol that a shared library exports, so it gets a copy that binds directly.
        let mut entries = object.entries.to_vec();
        let mut direct: FxHashMap<SymbolId, usize> = FxHashMap::default();
        for &old in self.by_address.values() {
            direct.insert(old, entries.len());
            entries.push(*object.entry(old));
            object.symbols.push(Symbol { is_direct: true, ..object.symbols[old] });
        }
        object.entries = arena.records(&entries);

        for section_id in object.section_ids() {
            let section = &object.sections[section_id];
            if !can_use(section) {
                continue;
            }
            let mut relocations = section.relocations.to_vec();
            for entry in &mut relocations {
                let symbol = symbol_of(entry);
                named.insert(symbol);
                let own = object.symbols[symbol];
                let Some(home) = own.section().filter(|_| own.global.is_none()) else { continue };
                let offset = object.value(symbol).wrapping_add_signed(entry.r_addend.get(LE));
                let bias = bias(machine, section, entry);
                let address = (home, offset.wrapping_add(bias.unwrap_or(0)));
                let meant = if object.sections[home].has(elf::SHF_EXECINSTR) {
                    bias.and(self.by_address.get_key_value(&address))
                } else {
                    // Code reaches into and around variables, so only one that fills its section is certain.
                    let fills = |old: SymbolId| object.entry(old).st_size.get(LE) == object.sections[home].size;
                    self.by_address.get_key_value(&(home, 0)).filter(|&(_, &old)| fills(old))
                };
                match meant.filter(|(start, _)| !self.shared.contains(start)) {
                    Some((&(_, start), old)) => {
                        let addend = offset.wrapping_sub(start) as i64;
                        let symbol = if names_a_slot(machine, type_of(entry)) { old.index() } else { direct[old] };
                        *entry = relocation(entry.r_offset.get(LE), symbol as u32, type_of(entry), addend);
                    }
                    None => unsure.entry(address).or_default().push((section_id, entry.r_offset.get(LE))),
                }
            }
            object.sections[section_id].relocations = arena.records(&relocations);
        }

        let mut doubts: Vec<Doubt> = Vec::new();
        for (&(section, start), &old) in &self.by_address {
            let suspects = if object.sections[section].is_code() {
                start..start.saturating_add(self.shared.contains(&(section, start)).into())
            } else if named.contains(&old) {
                // The compiler took the variable to be replaceable.
                continue;
            } else {
                // An x86 immediate shifts the addend; AArch64 code adds offsets to one anchor for several variables.
                let reach = if machine == elf::EM_X86_64 { 4 } else { start };
                start.saturating_sub(reach)..start.saturating_add(object.entry(old).st_size.get(LE))
            };
            for (&(_, offset), users) in unsure.range((section, suspects.start)..(section, suspects.end)) {
                doubts.extend(users.iter().map(|&user| Doubt { user, old, shortfall: start.saturating_sub(offset) }));
            }
        }
        doubts
    }
}

/// What to add to symbol and addend to get the address meant; `None` for a distance, as in a jump table.
pub fn bias(machine: elf::Machine, section: &Section, entry: &Relocation) -> Option<u64> {
    let (kind, is_code) = (type_of(entry), section.has(elf::SHF_EXECINSTR));
    match (machine, kind) {
        (elf::EM_X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => is_code.then_some(4),
        (elf::EM_X86_64, _) if names_a_slot(machine, kind) => Some(entry.r_addend.get(LE).wrapping_neg() as u64),
        (elf::EM_X86_64, elf::R_X86_64_64) | (elf::EM_AARCH64, elf::R_AARCH64_ABS64) => Some(0),
        _ => is_code.then_some(0),
    }
}
