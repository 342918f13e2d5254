//! Links one object by itself, in memory, so that the audit sees plain addresses.
//!
//! Only what decides control flow and unwinding is relocated: addresses, and slots of the global offset table.
//! Symbols that have no bytes here get addresses past the end of the image.

use goblin::elf::reloc::R_AARCH64_CALL26;
use goblin::elf::section_header::SHF_COMPRESSED;
use goblin::elf::sym::STT_NOTYPE;
use objwright_core::target::decode::{Machine, RegisterSet};
use objwright_dwarf::audit::{Convention, FunctionSymbol, Helper, Image};
use rustc_hash::{FxHashMap, FxHashSet};

use super::object::{Object, Section, Symbol};
use super::relocation_types::{Family, Form};
use super::relocations::{self, Sound};
use objwright_core::image::convention_notes::{self, ConventionNote};

/// The most allocated bytes and symbols that keep every address below 2 GiB.
const LARGEST_IMAGE: u64 = 1 << 30;
const MOST_SYMBOLS: usize = 1 << 24;
/// Keeps the end of one section apart from the start of the next.
const GAP: u64 = 16;

/// Routines that compilers call outside any convention, by how their names start after any underscores.
const HELPERS: [(&str, Helper); 12] = [
    ("morestack", Helper::Prologue),
    ("runtime.morestack", Helper::Prologue),
    ("inc_stack_0", Helper::Prologue),
    ("mcount", Helper::Prologue),
    ("fentry__", Helper::Prologue),
    ("rust_probestack", Helper::Prologue),
    ("chkstk", Helper::Prologue),
    ("OUTLINED_FUNCTION_", Helper::Fragment),
    ("x86_indirect_thunk_", Helper::Thunk),
    // This one takes its target from the stack.
    ("x86_indirect_thunk", Helper::Fragment),
    ("llvm_retpoline", Helper::Thunk),
    ("llvm_lvi_thunk", Helper::Fragment),
];

pub struct Layout {
    pub image: Image,
    /// The address and index of each section that is in the image, in order.
    placed: Vec<(u64, usize)>,
    section_addresses: Vec<Option<u64>>,
    /// The addresses that calls with relocations lead to.
    called: FxHashSet<u64>,
    /// The notes on functions, by address.
    pub notes: FxHashMap<u64, ConventionNote>,
    pub note_errors: Vec<(usize, String)>,
}

impl Layout {
    /// The object must have passed the check of its structure.
    pub fn new(object: &Object) -> Result<Layout, String> {
        let machine = object.machine().ok_or_else(|| {
            format!("code for {} cannot be decoded, only 64-bit little-endian x86-64 and AArch64", object.target())
        })?;
        let is_loaded = |section: &Section| {
            section.header.is_alloc()
                && section.bytes.len() as u64 == section.header.sh_size
                && !section.has_flag(SHF_COMPRESSED)
        };
        let mut section_addresses: Vec<Option<u64>> = vec![None; object.sections.len()];
        let mut end = Image::BASE + GAP;
        for (index, section) in object.sections.iter().enumerate().filter(|(_, section)| is_loaded(section)) {
            section_addresses[index] = Some(end);
            end = (end + section.header.sh_size + GAP).next_multiple_of(GAP);
        }
        let constant_pointers = end..end + 8 * object.symbols.len() as u64;
        if constant_pointers.end - Image::BASE > LARGEST_IMAGE || object.symbols.len() > MOST_SYMBOLS {
            return Err(format!("it passes the limit of 1 GiB of code and data or {MOST_SYMBOLS} symbols"));
        }
        let first_outside = constant_pointers.end.next_multiple_of(GAP) + GAP;
        let image = Image {
            machine,
            memory: vec![0; (constant_pointers.end - Image::BASE) as usize],
            code: Vec::new(),
            eh_frames: Vec::new(),
            function_tables: Vec::new(),
            personalities: FxHashSet::default(),
            preserved_by_c: machine.preserved_by_c(),
            constant_pointers,
            outside: first_outside..first_outside + GAP * object.symbols.len() as u64,
            functions: Vec::new(),
            part_ends: FxHashSet::default(),
            landmarks: Vec::new(),
            conventions: FxHashMap::default(),
            call_conventions: FxHashMap::default(),
            helpers: FxHashMap::default(),
        };
        let placed: Vec<(u64, usize)> =
            section_addresses.iter().enumerate().filter_map(|(index, address)| Some(((*address)?, index))).collect();
        let mut layout = Layout {
            image,
            placed: placed.clone(),
            section_addresses,
            called: FxHashSet::default(),
            notes: FxHashMap::default(),
            note_errors: Vec::new(),
        };
        for (address, section) in placed {
            layout.load_section(object, section, address);
        }
        layout.load_symbols(object);
        layout.load_cold_parts(object);
        for section in
            (0..object.sections.len()).filter(|&index| object.sections[index].is_named(convention_notes::SECTION_NAME))
        {
            layout.load_notes(object, section);
        }
        layout.image.landmarks.sort_unstable();
        layout.image.landmarks.dedup();
        Ok(layout)
    }

    pub fn section_address(&self, section: usize) -> Option<u64> {
        self.section_addresses[section]
    }

    /// The section and offset of an address in the image.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let &(start, section) = self.placed[..self.placed.partition_point(|&(start, _)| start <= address)].last()?;
        (address < self.image.constant_pointers.start).then_some((section, address - start))
    }

    pub fn symbol_address(&self, object: &Object, index: usize) -> u64 {
        let symbol = &object.symbols[index];
        match symbol.section.and_then(|section| self.section_addresses[section]) {
            Some(start) => start.wrapping_add(symbol.entry.st_value),
            None => self.image.outside.start + GAP * index as u64,
        }
    }

    /// The symbol that an address past the image stands for.
    pub fn outside_symbol(&self, address: u64) -> Option<usize> {
        Some((address.checked_sub(self.image.outside.start)? / GAP) as usize)
    }

    fn target(&self, object: &Object, relocation: &Sound) -> u64 {
        self.symbol_address(object, relocation.raw.r_sym).wrapping_add_signed(relocation.addend)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.image.memory[(address - Image::BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn load_section(&mut self, object: &Object, index: usize, start: u64) {
        let section = &object.sections[index];
        let range = start..start + section.header.sh_size;
        let is_code = section.header.is_executable();
        let is_unwind_table = section.is_named(".eh_frame");
        self.write(start, section.bytes);
        for relocation in relocations::sound(object, index) {
            let (shape, target) = (relocation.shape, self.target(object, &relocation));
            self.relocate(object, section, start, &relocation);
            let is_branch = match shape.form {
                Form::Bytes(4) => {
                    matches!(section.bytes[..relocation.offset as usize], [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f])
                }
                form => matches!(form, Form::Branch14 | Form::Branch19 | Form::Branch26),
            };
            match (relocation.shape.form, &section.bytes[..relocation.offset as usize]) {
                (Form::Bytes(4), [.., 0xe8]) if is_code => _ = self.called.insert(target.wrapping_add(4)),
                (Form::Branch26, _) if relocation.raw.r_type == R_AARCH64_CALL26 => _ = self.called.insert(target),
                _ => {}
            }
            // The addend of a relative entry in a table does not say where it points.
            let takes_address = if is_code { !is_branch } else { !shape.is_relative && !is_unwind_table };
            if shape.family == Family::Address && takes_address {
                let to_next_instruction =
                    if shape.is_relative && self.image.machine == Machine::X86_64 { 4 } else { 0 };
                self.image.landmarks.push(target.wrapping_add(to_next_instruction));
            }
        }
        self.image.landmarks.push(range.end);
        if is_code {
            self.load_functions(object, index, start);
            self.image.code.push(range);
        } else {
            self.image
                .landmarks
                .extend(object.labels(index).map(|(_, symbol)| start.wrapping_add(symbol.entry.st_value)));
            self.image.eh_frames.extend(is_unwind_table.then_some(range));
        }
    }

    fn relocate(&mut self, object: &Object, section: &Section, start: u64, relocation: &Sound) {
        let place = start + relocation.offset;
        let target = match relocation.shape.family {
            Family::Address => self.target(object, relocation),
            Family::GotSlot => (self.image.constant_pointers.start + 8 * relocation.raw.r_sym as u64)
                .wrapping_add_signed(relocation.addend),
            // Far from everything, so that the large code model's sums are not taken for addresses in the image.
            _ if relocation.shape.form == Form::Bytes(8) => 1 << 40,
            _ => return,
        };
        let value = if relocation.shape.is_relative { target.wrapping_sub(place) } else { target };
        let word = object.word(section.bytes, relocation.offset as usize).unwrap_or(0);
        let insert = |word: u32, value: u64, low: u32, bits: u32| {
            word & !(((1 << bits) - 1) << low) | (value as u32 & ((1 << bits) - 1)) << low
        };
        let split = |value: u64| insert(insert(word, value, 29, 2), value >> 2, 5, 19);
        let word = match relocation.shape.form {
            Form::Bytes(size) => return self.write(place, &value.to_le_bytes()[..size.into()]),
            Form::Marker | Form::MoveWide | Form::Literal => return,
            Form::Adrp => split((target >> 12).wrapping_sub(place >> 12)),
            Form::Adr => split(value),
            Form::Add => insert(word, value, 10, 12),
            Form::Access(size) => insert(word, (value & 0xfff) / u64::from(size), 10, 12),
            Form::Branch26 => insert(word, value >> 2, 0, 26),
            Form::Branch19 => insert(word, value >> 2, 5, 19),
            Form::Branch14 => insert(word, value >> 2, 5, 14),
        };
        self.write(place, &word.to_le_bytes());
    }

    fn load_functions(&mut self, object: &Object, section: usize, start: u64) {
        // Assembly often leaves out a function's type and size.
        let is_untyped_entry = |symbol: &Symbol| {
            symbol.entry.st_type() == STT_NOTYPE
                && !symbol.is_local()
                && !object.is_marked_data(section, symbol.entry.st_value)
        };
        let (size, mut covered) = (object.sections[section].header.sh_size, 0);
        for (_, symbol) in object.labels(section) {
            let (value, length) = (symbol.entry.st_value, symbol.entry.st_size);
            if value < size && (symbol.is_function() || (is_untyped_entry(symbol) && value >= covered)) {
                let name = String::from_utf8_lossy(symbol.name.unwrap_or_default());
                let is_part = name.ends_with(".cold") || name.ends_with(".eh") || name.contains(".__part.");
                self.image.functions.push(FunctionSymbol {
                    range: start + value..start + if length == 0 { size } else { value + length },
                    is_sized: length != 0,
                    is_local: symbol.is_local(),
                    is_part,
                });
                covered = covered.max(value + length);
            }
        }
    }

    fn load_symbols(&mut self, object: &Object) {
        for (index, symbol) in object.symbols.iter().enumerate() {
            let address = self.symbol_address(object, index);
            self.write(self.image.constant_pointers.start + 8 * index as u64, &address.to_le_bytes());
            let name = String::from_utf8_lossy(symbol.name.unwrap_or_default());
            let helper = HELPERS.iter().find(|(prefix, _)| name.trim_start_matches('_').starts_with(prefix));
            self.image.helpers.extend(helper.map(|&(_, helper)| (address, helper)));
        }
    }

    /// gcc 8 numbers its parts, as in `f.cold.0`. LLVM gives such names to whole functions, which are called or lie in
    /// their caller's section.
    fn load_cold_parts(&mut self, object: &Object) {
        let functions = || object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_function());
        let by_name: FxHashMap<&[u8], usize> =
            functions().filter_map(|(index, symbol)| Some((symbol.name?, index))).collect();
        let mut parts: FxHashSet<u64> = FxHashSet::default();
        for (index, part) in functions() {
            let (name, start) = (part.name.unwrap_or_default(), self.symbol_address(object, index));
            let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
            let owner = name[..name.len() - digits].strip_suffix(if digits == 0 { &b".cold"[..] } else { b".cold." });
            let Some(&owner) = owner.and_then(|name| by_name.get(name)) else { continue };
            if digits == 0 || (part.section != object.symbols[owner].section && !self.called.contains(&start)) {
                parts.extend((digits > 0).then_some(start));
                // gcc leaves a part empty when its only block is unreachable, and the next one then has its address.
                self.image
                    .part_ends
                    .insert((self.symbol_address(object, owner), start.wrapping_add(part.entry.st_size)));
            }
        }
        self.image.functions.iter_mut().for_each(|function| function.is_part |= parts.contains(&function.range.start));
    }

    fn load_notes(&mut self, object: &Object, section: usize) {
        let notes = match convention_notes::read(object.sections[section].bytes) {
            Ok(notes) => notes,
            Err(cause) => return self.note_errors.push((section, cause)),
        };
        let relocations = relocations::sound(object, section);
        for (offset, note) in notes {
            // A note whose function was discarded has no relocation left.
            let Ok(index) = relocations.binary_search_by_key(&offset, |relocation| relocation.offset) else { continue };
            let address = self.target(object, &relocations[index]);
            let convention = Convention {
                preserved: RegisterSet(note.preserved),
                stack_alignment: note.stack_alignment,
                popped_bytes: note.popped_bytes,
            };
            if note.call_site {
                self.image.call_conventions.insert(address, convention);
            } else {
                self.image.conventions.insert(address, convention);
                self.notes.insert(address, note);
            }
        }
    }
}
