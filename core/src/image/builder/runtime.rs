//! The sections that describe code to language runtimes and to the checker: conventions and stack maps.

use super::{Contents, ImageBuilder};
use crate::error::Result;
use crate::image::{
    Class, CompiledFunction, ConventionSummary, Entry, FixupKind, Location, Register, SectionKind, StackMap,
    StackMapLocation,
};
use crate::ir::{FunctionId, SymbolId};

use rustc_hash::FxHashMap;

use crate::image::convention_notes::{self, ConventionNote};

const STACK_MAP_VERSION: u32 = 3;
const STACK_MAP_LABEL: &[u8] = b"__LLVM_StackMaps";

impl ImageBuilder<'_> {
    pub fn write_runtime_sections(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        for (id, function) in self.module.functions.ids().zip(functions) {
            if function.frame.convention.is_some() || !function.foreign_calls.is_empty() {
                self.write_convention_notes(id, function)?;
            }
        }
        self.write_stack_maps(functions)
    }

    fn write_convention_notes(&mut self, id: FunctionId, function: &CompiledFunction) -> Result<()> {
        let (module, isa, frame) = (self.module, self.image.isa, &function.frame);
        let note = |convention: ConventionSummary| ConventionNote {
            preserved: convention.preserved.iter().map(|it| 1 << (isa.dwarf_number)(it)).sum(),
            stack_alignment: convention.stack_alignment,
            popped_bytes: convention.popped,
            nosplit: false,
            frame_size: 0,
            call_site: true,
        };

        let frame_size = u64::from(frame.size - isa.return_address_size);
        let own = frame.convention.map(|it| ConventionNote {
            nosplit: frame.is_nosplit,
            frame_size,
            call_site: false,
            ..note(it)
        });
        let calls = function.foreign_calls.iter().map(|call| (note(call.callee), i64::from(call.return_offset)));
        let (notes, subjects): (Vec<ConventionNote>, Vec<i64>) =
            own.map(|own| (own, -(self.lead(id) as i64))).into_iter().chain(calls).unzip();

        let (bytes, fields) = convention_notes::build(&notes);
        let group = self.group_of(&module.symbols[module.functions[id].symbol]);

        let section = self.image.section(convention_notes::SECTION_NAME, SectionKind::UNLOADED, group);
        let start = self.image.append_bytes(section, &bytes, convention_notes::SECTION_ALIGNMENT)?;

        for (field, subject) in fields.into_iter().zip(subjects) {
            self.image.add_fixup(start.plus(field), FixupKind::Absolute(8), self.functions[id].by_section(subject));
        }
        Ok(())
    }

    /// LLVM's format: a header, the functions, the large constants and the records.
    fn write_stack_maps(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let mut records = Records {
            dwarf_number: self.image.isa.dwarf_number,
            bytes: Vec::new(),
            constants: Vec::new(),
            indices: FxHashMap::default(),
        };
        let mut listed: Vec<(SymbolId, [u64; 2])> = Vec::new();
        for (id, function) in self.module.functions.ids().zip(functions).filter(|(_, it)| !it.stack_maps.is_empty()) {
            function.stack_maps.iter().for_each(|map| records.add(map, self.lead(id) as u32));
            let pushed = self.image.isa.return_address_size;
            let size = if function.frame.is_variable { u64::MAX } else { (function.frame.size - pushed).into() };
            listed.push((self.module.functions[id].symbol, [size, function.stack_maps.len() as u64]));
        }
        if listed.is_empty() {
            return Ok(());
        }
        // Writable, so that a position-independent program can have its addresses relocated.

        let section = self.image.new_section(".llvm_stackmaps", Contents::Data.kind(), None);
        let count = listed.iter().map(|(_, [_, count])| *count as u32).sum();
        let header = [STACK_MAP_VERSION, listed.len() as u32, records.constants.len() as u32, count];
        let start = self.image.append_bytes(section, header.map(u32::to_le_bytes).as_flattened(), 8)?;
        // As with llc, the module's own code may name the section's start, and no other's can.
        let label = Entry::local(STACK_MAP_LABEL, Location::At(start));
        let mut declared = self.module.symbols.declared.entries();
        let named = declared.find(|(_, symbol)| *symbol.name == *STACK_MAP_LABEL && !symbol.is_defined());
        match named.and_then(|(id, _)| self.symbols[id].entry.get()) {
            Some(entry) => self.image.entries[entry] = label,
            None => _ = self.image.entries.push(label),
        }
        for (symbol, words) in listed {
            self.append_pointer(section, symbol)?;
            self.image.append_bytes(section, words.map(u64::to_le_bytes).as_flattened(), 8)?;
        }
        self.image.append_bytes(section, records.constants.as_flattened(), 8)?;
        self.image.append_bytes(section, &records.bytes, 8).map(drop)
    }
}

struct Records {
    dwarf_number: fn(Register) -> u16,
    bytes: Vec<u8>,
    constants: Vec<[u8; 8]>,
    indices: FxHashMap<i64, i32>,
}

impl Records {
    fn add(&mut self, map: &StackMap, lead: u32) {
        let number = self.dwarf_number;
        self.bytes.extend(map.id.to_le_bytes());
        self.bytes.extend((lead + map.offset).to_le_bytes());
        self.add_halves(&[0, map.locations.len() as u16]);
        for &location in &map.locations {
            let (kind, size, register, offset): (u16, u16, u16, i32) = match location {
                StackMapLocation::Register { register, size } => (1, size, number(register), 0),
                StackMapLocation::Direct { base, offset } => (2, 8, number(base), offset),
                StackMapLocation::Indirect { base, offset, size } => (3, size, number(base), offset),
                StackMapLocation::Constant(constant) => match i32::try_from(constant) {
                    Ok(small) => (4, 8, 0, small),
                    Err(_) => (5, 8, 0, self.index_of(constant)),
                },
            };
            self.add_halves(&[kind, size, register, 0]);
            self.bytes.extend(offset.to_le_bytes());
        }
        self.pad();
        self.add_halves(&[0, map.live_out.len() as u16]);
        let size = |register: Register| -> u16 { if register.class() == Class::Float { 16 } else { 8 } };
        let mut live: Vec<[u16; 2]> = map.live_out.iter().map(|it| [number(it), size(it) << 8]).collect();
        live.sort_unstable();
        self.add_halves(live.as_flattened());
        self.pad();
    }

    fn index_of(&mut self, constant: i64) -> i32 {
        *self.indices.entry(constant).or_insert_with(|| {
            self.constants.push(constant.to_le_bytes());
            self.constants.len() as i32 - 1
        })
    }

    fn add_halves(&mut self, halves: &[u16]) {
        self.bytes.extend(halves.iter().flat_map(|half| half.to_le_bytes()));
    }

    fn pad(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
    }
}
