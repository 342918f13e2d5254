//! `objwright_pointer_maps`: where a Go function's frame holds pointers at each call. The manual gives the format.

use object::elf;
use objwright_core::compiled::CompiledFunction;
use objwright_core::error::Result;

use super::model::SectionKind;
use super::references::section_target;
use super::relocation_types;
use super::writer::Writer;

/// A C identifier, so that linkers mark the section's ends with symbols.
const SECTION_NAME: &str = "objwright_pointer_maps";
const VERSION: u32 = 1;
const ADDRESS_OFFSET: u64 = 8;

impl Writer<'_> {
    pub fn write_pointer_maps(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        for ((id, header), function) in module.functions.entries().zip(functions) {
            let Some(map) = &function.pointer_map else { continue };
            let (pointers, sites) = (map.pointers.len() as u32, map.sites.len() as u32);
            let mut words: Vec<u32> = vec![VERSION, 0, 0, function.frame.size, pointers, sites];
            words.extend(&map.pointers);
            for site in &map.sites {
                words.extend([site.return_offset, site.is_stack_check.into(), site.pointers.len() as u32]);
                words.extend(&site.pointers);
            }
            words[1] = 4 * words.len() as u32;
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            let group = self.group_of(&module.symbols[header.symbol]);
            // Nothing refers to a map, so a linker that collects garbage must be told to keep it.
            let kind = SectionKind::new(elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_GNU_RETAIN);
            let section = self.object.section(SECTION_NAME, kind, group);
            let field = self.object.append_bytes(section, &bytes, 4)?.plus(ADDRESS_OFFSET);
            let (target, addend) = section_target(self.functions[id], 0);
            self.object.relocate(field, relocation_types::of_data(module.architecture, 4, true)?, target, addend);
        }
        Ok(())
    }
}
