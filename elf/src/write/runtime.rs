//! The sections that describe code to language runtimes and to the checker: conventions and stack maps.

use object::elf;
use objwright_core::codegen::machine::{Class, Register};
use objwright_core::compiled::{CompiledFunction, ConventionSummary, StackMap, StackMapLocation};
use objwright_core::error::Result;
use objwright_core::ir::{FunctionId, SymbolId};
use objwright_core::options::Architecture;
use rustc_hash::FxHashMap;

use super::model::{Entry, Location, SectionKind};
use super::references::section_target;
use super::relocation_types;
use super::writer::Writer;
use crate::convention_notes::{self, ConventionNote};

const STACK_MAP_VERSION: u32 = 3;
const STACK_MAP_LABEL: &[u8] = b"__LLVM_StackMaps";

impl Writer<'_> {
    pub fn write_runtime_sections(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        for (id, function) in self.module.functions.ids().zip(functions) {
            if function.frame.convention.is_some() || !function.foreign_calls.is_empty() {
                self.write_convention_notes(id, function)?;
            }
        }
        self.write_stack_maps(functions)
    }

    /// The bytes of prologue data between a function's symbol and its code.
    fn lead(&self, id: FunctionId) -> u64 {
        self.module.functions[id].prologue.as_ref().map_or(0, |data| data.size)
    }

    fn write_convention_notes(&mut self, id: FunctionId, function: &CompiledFunction) -> Result<()> {
        let (module, frame) = (self.module, &function.frame);
        let note = |convention: ConventionSummary| ConventionNote {
            preserved: convention.preserved.iter().map(|it| 1 << it.dwarf_number(module.architecture)).sum(),
            stack_alignment: convention.stack_alignment,
            popped_bytes: convention.popped,
            nosplit: false,
            frame_size: 0,
            call_site: true,
        };
        let pushed = objwright_core::target::Machine::of(module.architecture).return_address_size();
        let frame_size = u64::from(frame.size - pushed);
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
        let kind = SectionKind::new(elf::SHT_PROGBITS, elf::SectionFlags(0));
        let section = self.object.section(convention_notes::SECTION_NAME, kind, group);
        let start = self.object.append_bytes(section, &bytes, convention_notes::SECTION_ALIGNMENT)?;
        let ty = relocation_types::of_data(module.architecture, 8, false)?;
        for (field, subject) in fields.into_iter().zip(subjects) {
            let (target, addend) = section_target(self.functions[id], subject);
            self.object.relocate(start.plus(field), ty, target, addend);
        }
        Ok(())
    }

    /// LLVM's format: a header, the functions, the large constants and the records.
    fn write_stack_maps(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let mut records = Records {
            architecture: self.module.architecture,
            bytes: Vec::new(),
            constants: Vec::new(),
            indices: FxHashMap::default(),
        };
        let mut listed: Vec<(SymbolId, [u64; 2])> = Vec::new();
        for (id, function) in self.module.functions.ids().zip(functions).filter(|(_, it)| !it.stack_maps.is_empty()) {
            function.stack_maps.iter().for_each(|map| records.add(map, self.lead(id) as u32));
            let pushed = objwright_core::target::Machine::of(self.module.architecture).return_address_size();
            let size = if function.frame.is_variable { u64::MAX } else { (function.frame.size - pushed).into() };
            listed.push((self.module.functions[id].symbol, [size, function.stack_maps.len() as u64]));
        }
        if listed.is_empty() {
            return Ok(());
        }
        // Writable, so that a position-independent program can have its addresses relocated.
        let kind = SectionKind::new(elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE);
        let section = self.object.new_section(".llvm_stackmaps", kind, None);
        let count = listed.iter().map(|(_, [_, count])| *count as u32).sum();
        let header = [STACK_MAP_VERSION, listed.len() as u32, records.constants.len() as u32, count];
        let start = self.object.append_bytes(section, header.map(u32::to_le_bytes).as_flattened(), 8)?;
        // As with llc, the module's own code may name the section's start, and no other's can.
        let label = Entry::local(STACK_MAP_LABEL, Location::At(start));
        let mut declared = self.module.symbols.declared.entries();
        let named = declared.find(|(_, symbol)| *symbol.name == *STACK_MAP_LABEL && !symbol.is_defined());
        match named.and_then(|(id, _)| self.symbols[id].entry.get()) {
            Some(entry) => self.object.entries[entry] = label,
            None => _ = self.object.entries.push(label),
        }
        for (symbol, words) in listed {
            self.append_pointer(section, symbol)?;
            self.object.append_bytes(section, words.map(u64::to_le_bytes).as_flattened(), 8)?;
        }
        self.object.append_bytes(section, records.constants.as_flattened(), 8)?;
        self.object.append_bytes(section, &records.bytes, 8).map(drop)
    }
}

struct Records {
    architecture: Architecture,
    bytes: Vec<u8>,
    constants: Vec<[u8; 8]>,
    indices: FxHashMap<i64, i32>,
}

impl Records {
    fn add(&mut self, map: &StackMap, lead: u32) {
        let architecture = self.architecture;
        let number = |register: Register| register.dwarf_number(architecture);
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
