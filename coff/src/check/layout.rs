//! Links one object by itself, in memory, so that the audit sees plain addresses.
//!
//! Symbols that have no bytes here get addresses past the end of the image.

use objwright_core::image::convention_notes;
use objwright_core::target::decode::{Machine, RegisterSet};
use objwright_dwarf::audit::{Convention, FunctionSymbol, Helper, Image};
use objwright_dwarf::findings::Kind;

use super::object::{Fault, Object, Relocation, Section};

/// The most bytes and symbols that keep every address below 2 GiB.
const LARGEST_IMAGE: u64 = 1 << 30;
const MOST_SYMBOLS: usize = 1 << 24;
/// Keeps the end of one section apart from the start of the next.
const GAP: u64 = 16;
/// By DWARF's numbers: rbx, rsi, rdi and rbp; r12 to r15; xmm6 to xmm15.
const PRESERVED: RegisterSet = RegisterSet(0xf << 3 | 0xf << 12 | 0x3ff << 23);

const ADDR64: usize = 1;
const ADDR32: usize = 2;
const ADDR32NB: usize = 3;
const REL32: usize = 4;
const REL32_5: usize = 9;

pub struct Layout {
    pub image: Image,
    /// Each section's address. One that is not loaded takes no room.
    pub addresses: Vec<u64>,
}

impl Layout {
    pub fn new(object: &Object) -> Result<Layout, Fault> {
        let (mut addresses, mut end): (Vec<u64>, u64) = (Vec::new(), Image::BASE + GAP);
        for section in &object.sections {
            addresses.push(end);
            if section.is_loaded() {
                end = (end + section.bytes.len() as u64 + GAP).next_multiple_of(GAP);
            }
        }
        if end - Image::BASE > LARGEST_IMAGE || object.symbols.len() > MOST_SYMBOLS {
            return Err((
                Kind::NotChecked,
                format!("it passes the limit of 1 GiB of code and data or {MOST_SYMBOLS} symbols"),
            ));
        }
        let image = Image {
            machine: Machine::X86_64,
            memory: vec![0; (end - Image::BASE) as usize],
            code: Vec::new(),
            eh_frames: Vec::new(),
            function_tables: Vec::new(),
            personalities: Default::default(),
            preserved_by_c: PRESERVED,
            constant_pointers: end..end,
            outside: end + GAP..end + GAP * (object.symbols.len() as u64 + 1),
            functions: Vec::new(),
            part_ends: Default::default(),
            landmarks: Vec::new(),
            conventions: Default::default(),
            call_conventions: Default::default(),
            helpers: Default::default(),
        };
        let mut layout = Layout { image, addresses };
        for (index, section) in object.sections.iter().enumerate() {
            if section.name == convention_notes::SECTION_NAME.as_bytes() {
                layout.load_notes(object, section)?;
            } else if section.is_loaded() {
                layout.load_section(object, section, layout.addresses[index]);
            }
        }
        layout.load_symbols(object);
        layout.image.landmarks.sort_unstable();
        layout.image.landmarks.dedup();
        Ok(layout)
    }

    /// The section and offset of an address in the image.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let section = self.addresses.partition_point(|&start| start <= address).checked_sub(1)?;
        (address < self.image.constant_pointers.start).then(|| (section, address - self.addresses[section]))
    }

    fn symbol_address(&self, object: &Object, index: usize) -> u64 {
        let place = object.symbols[index].and_then(|symbol| Some((symbol.section?, symbol.value)));
        match place.filter(|&(section, _)| object.sections[section].is_loaded()) {
            Some((section, value)) => self.addresses[section] + value,
            None => self.image.outside.start + GAP * index as u64,
        }
    }

    fn target(&self, object: &Object, relocation: &Relocation) -> u64 {
        self.symbol_address(object, relocation.symbol).wrapping_add_signed(relocation.addend)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.image.memory[(address - Image::BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn load_section(&mut self, object: &Object, section: &Section, start: u64) {
        let range = start..start + section.bytes.len() as u64;
        self.write(start, section.bytes);
        for relocation in &section.relocations {
            let (place, target) = (start + relocation.offset, self.target(object, relocation));
            let (value, size) = match relocation.ty {
                ADDR64 => (target, 8),
                ADDR32 => (target, 4),
                ADDR32NB => (target.wrapping_sub(Image::BASE), 4),
                REL32..=REL32_5 => (target.wrapping_sub(place + 4 + (relocation.ty - REL32) as u64), 4),
                _ => continue,
            };
            self.write(place, &value.to_le_bytes()[..size]);
            let is_branch =
                matches!(section.bytes[..relocation.offset as usize], [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f]);
            // The addend of a relative entry in a table does not say where it points.
            if if section.is_code() { !is_branch } else { relocation.ty <= ADDR32 } {
                self.image.landmarks.push(target);
            }
        }
        self.image.landmarks.push(range.end);
        if section.is_code() {
            for label in section.labels.iter().filter(|label| label.is_function || label.is_external()) {
                let is_part = label.name.ends_with(b".cold");
                self.image.functions.push(FunctionSymbol {
                    range: start + label.value..range.end,
                    is_sized: false,
                    is_local: !label.is_external(),
                    is_part,
                });
            }
            self.image.code.push(range);
        } else {
            self.image.landmarks.extend(section.labels.iter().map(|label| start + label.value));
            self.image.function_tables.extend(section.name.starts_with(b".pdata").then_some(range));
        }
    }

    fn load_symbols(&mut self, object: &Object) {
        for (index, symbol) in object.symbols.iter().enumerate().filter_map(|(index, symbol)| Some((index, (*symbol)?)))
        {
            let (address, name) = (self.symbol_address(object, index), String::from_utf8_lossy(symbol.name));

            if ["chkstk", "mcount", "fentry__"].iter().any(|helper| name.trim_start_matches('_').starts_with(helper)) {
                self.image.helpers.insert(address, Helper::Prologue);
            } else if name.ends_with("_personality_seh0") || name.ends_with("rust_eh_personality") {
                self.image.personalities.insert(address);
            }
        }
    }

    fn load_notes(&mut self, object: &Object, section: &Section) -> Result<(), Fault> {
        for (offset, note) in convention_notes::read(section.bytes).map_err(|cause| (Kind::BadConventionNote, cause))? {
            let Ok(index) = section.relocations.binary_search_by_key(&offset, |relocation| relocation.offset) else {
                continue;
            };
            let address = self.target(object, &section.relocations[index]);
            let convention = Convention {
                preserved: RegisterSet(note.preserved),
                stack_alignment: note.stack_alignment,
                popped_bytes: note.popped_bytes,
            };
            let noted = if note.call_site { &mut self.image.call_conventions } else { &mut self.image.conventions };
            noted.insert(address, convention);
        }
        Ok(())
    }
}
