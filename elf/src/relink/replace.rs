//! `--replace`: finds the references to a replaced definition that do not name it.
//!
//! Resolution already sends every relocation against the name to the patch. But a compiler that knows a definition to
//! be final refers to it by section and offset, which is redirected here, or lets the assembler resolve the reference,
//! which can only be reported.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Decoder, DecoderOptions, OpKind};
use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Text, demangled};
use super::model::{
    In, Link, Object, ObjectId, Relocation, Role, Section, SectionId, Symbol, SymbolId, relocation, symbol_of, type_of,
};
use super::references::names_a_slot;

type Address = (SectionId, u64);

pub fn redirect_local_references(link: &mut Link) {
    if !link.objects[0].is_patch() {
        return;
    }
    for id in link.object_ids() {
        let old = OldDefinitions::find(link, id);
        if !old.by_address.is_empty() {
            let mut warnings = old.redirect(link, id);
            old.report_resolved(link, &link.objects[id], &mut warnings);
            old.report_clones(&link.objects[id], &mut warnings);
            let origin = link.objects[id].origin;
            link.warnings.extend(warnings.into_iter().map(|warning| format!("{origin}: {warning}")));
        }
    }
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

    /// Points relocations at the replaced symbols. Returns warnings for those that may mean one, but need not.
    fn redirect(&self, link: &mut Link, id: ObjectId) -> BTreeSet<String> {
        let (machine, arena, object) = (link.machine(), link.arena, &mut link.objects[id]);
        let (mut named, mut unsure): (FxHashSet<SymbolId>, BTreeSet<Address>) = Default::default();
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
            // Unwind records, and tables such as `__mcount_loc`, describe the old code itself.
            let describes = section.role != Role::Plain || section.link.is_some() || section.name.starts_with(b"__");
            if describes || !section.is_allocated() || !section.is_kept() {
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
                    None => _ = unsure.insert(address),
                }
            }
            object.sections[section_id].relocations = arena.records(&relocations);
        }

        let is_suspect = |&(&(section, start), &old): &(&Address, &SymbolId)| {
            if object.sections[section].has(elf::SHF_EXECINSTR) {
                return self.shared.contains(&(section, start)) && unsure.contains(&(section, start));
            }
            // An x86 immediate shifts the addend; AArch64 code adds offsets to one anchor for several variables.
            let reach = if machine == elf::EM_X86_64 { 4 } else { start };
            let end = start.saturating_add(object.entry(old).st_size.get(LE));
            !named.contains(&old)
                && unsure.range((section, start.saturating_sub(reach))..(section, end)).next().is_some()
        };
        let warning = |(_, &old)| {
            let name = demangled(object.name(old));
            format!("references by address to the old {name} may remain, and cannot be redirected; {ADVICE}")
        };
        self.by_address.iter().filter(is_suspect).map(warning).collect()
    }

    /// Reports instructions that reach a replaced function without a relocation.
    fn report_resolved(&self, link: &Link, object: &Object, warnings: &mut BTreeSet<String>) {
        let mut starts: FxHashMap<SectionId, BTreeMap<u64, Option<SymbolId>>> = FxHashMap::default();
        for &(section, _) in self.by_address.keys().filter(|(it, _)| object.sections[*it].has(elf::SHF_EXECINSTR)) {
            starts.entry(section).or_insert_with(|| BTreeMap::from([(0, None)]));
        }
        for symbol in object.symbol_ids() {
            let is_code = object.entry(symbol).st_type() == elf::STT_FUNC || object.symbols[symbol].global.is_some();
            if let Some(starts) =
                object.symbols[symbol].section().and_then(|it| starts.get_mut(&it)).filter(|_| is_code)
            {
                starts.insert(object.value(symbol), Some(symbol));
            }
        }
        for (id, starts) in starts {
            let section = &object.sections[id];
            let relocated: BTreeSet<u64> = section.relocations.iter().map(|entry| entry.r_offset.get(LE)).collect();
            let ends = starts.keys().copied().skip(1).chain([section.size]);
            for ((&start, caller), end) in starts.iter().zip(ends) {
                let Some(code) = section.data.get(start as usize..end as usize) else { continue };
                if self.by_address.contains_key(&(id, start)) {
                    continue;
                }
                for (instruction, target) in relative_references(link.machine(), code, start) {
                    let Some(&old) = self.by_address.get(&(id, target)) else { continue };
                    if relocated.range(instruction).next().is_none() {
                        let caller =
                            caller.map_or_else(|| Text(section.name).to_string(), |it| demangled(object.name(it)));
                        let callee = demangled(object.name(old));
                        warnings.insert(format!(
                            "{caller} still uses the old {callee}: the assembler resolved the call, \
                             so it cannot be redirected; {ADVICE}"
                        ));
                    }
                }
            }
        }
    }

    /// Reports GCC's specialised copies of a replaced function, whose callers never mention the original.
    fn report_clones(&self, object: &Object, warnings: &mut BTreeSet<String>) {
        let replaced: FxHashSet<&[u8]> = self.by_address.values().map(|&old| object.name(old)).collect();
        for name in object.symbol_ids().map(|symbol| object.name(symbol)) {
            let mut parts = name.split(|&byte| byte == b'.');
            if let (Some(stem), Some(b"constprop" | b"isra" | b"part")) = (parts.next(), parts.next())
                && replaced.contains(stem)
            {
                let (clone, original) = (Text(name), demangled(stem));
                warnings
                    .insert(format!("calls to {clone}, a copy of the old {original}, cannot be redirected; {ADVICE}"));
            }
        }
    }
}

const ADVICE: &str = "compile it with -fPIC -ffunction-sections -fdata-sections, or replace the users too";

/// What to add to symbol and addend to get the address meant; `None` for a distance, as in a jump table.
fn bias(machine: elf::Machine, section: &Section, entry: &Relocation) -> Option<u64> {
    let (kind, is_code) = (type_of(entry), section.has(elf::SHF_EXECINSTR));
    match (machine, kind) {
        (elf::EM_X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => is_code.then_some(4),
        (elf::EM_X86_64, _) if names_a_slot(machine, kind) => Some(entry.r_addend.get(LE).wrapping_neg() as u64),
        (elf::EM_X86_64, elf::R_X86_64_64) | (elf::EM_AARCH64, elf::R_AARCH64_ABS64) => Some(0),
        _ => is_code.then_some(0),
    }
}

/// The extent and target of each instruction in `code` that holds a distance from itself.
fn relative_references(machine: elf::Machine, code: &[u8], start: u64) -> Vec<(std::ops::Range<u64>, u64)> {
    if machine == elf::EM_X86_64 {
        let reference = |instruction: iced_x86::Instruction| {
            let target = match instruction.op0_kind() {
                OpKind::NearBranch64 => instruction.near_branch_target(),
                _ => instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())?,
            };
            Some((instruction.ip()..instruction.next_ip(), target))
        };
        return Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().filter_map(reference).collect();
    }
    let reference = |(word, at): (&[u8; 4], u64)| {
        let word = u32::from_le_bytes(*word);
        let field = |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
        let distance = match word {
            _ if word & 0x7c00_0000 == 0x1400_0000 => 4 * field(0, 26), // b, bl
            _ if word & 0xff00_0000 == 0x5400_0000 => 4 * field(5, 19), // b.cond
            _ if word & 0x7e00_0000 == 0x3400_0000 => 4 * field(5, 19), // cbz, cbnz
            _ if word & 0x7e00_0000 == 0x3600_0000 => 4 * field(5, 14), // tbz, tbnz
            _ if word & 0x9f00_0000 == 0x1000_0000 => 4 * field(5, 19) + i64::from(word >> 29 & 3), // adr
            _ => return None,
        };
        Some((at..at + 4, at.wrapping_add_signed(distance)))
    };
    code.as_chunks().0.iter().zip((start..).step_by(4)).filter_map(reference).collect()
}
