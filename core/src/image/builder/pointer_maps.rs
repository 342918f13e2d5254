//! `objwright_pointer_maps`: where a frame holds references, or a Go frame pointers, at each call. The manual gives
//! the format.

use super::ImageBuilder;
use crate::error::Result;
use crate::image::{CompiledFunction, FixupKind, SectionFlags, SectionKind, SectionRole};

/// A C identifier, so that linkers mark the section's ends with symbols.
const SECTION_NAME: &str = "objwright_pointer_maps";
/// The versions of a record.
const FROM_STACK_POINTER: u32 = 1;
const FROM_REGISTER: u32 = 2;
const ADDRESS_OFFSET: u64 = 8;

impl ImageBuilder<'_> {
    pub fn write_pointer_maps(&mut self, functions: &[CompiledFunction]) -> Result<()> {
        let module = self.module;
        for ((id, header), function) in module.functions.entries().zip(functions) {
            let Some(map) = &function.pointer_map else { continue };
            let (pointers, sites) = (map.pointers.len() as u32, map.sites.len() as u32);
            let (version, frame) = match map.base {
                None => (FROM_STACK_POINTER, function.frame.size),
                Some(register) => (FROM_REGISTER, (self.image.isa.dwarf_number)(register).into()),
            };
            let mut words: Vec<u32> = vec![version, 0, 0, frame, pointers, sites];
            words.extend(&map.pointers);
            for site in &map.sites {
                words.extend([site.return_offset, site.is_stack_check.into(), site.pointers.len() as u32]);
                words.extend(&site.pointers);
            }
            words[1] = 4 * words.len() as u32;
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            let group = self.group_of(&module.symbols[header.symbol]);
            // Nothing refers to a map, so a linker that collects garbage must be told to keep it.
            let kind = SectionKind::loaded(SectionRole::Bytes, SectionFlags::RETAINED);
            let section = self.image.section(SECTION_NAME, kind, group);
            let field = self.image.append_bytes(section, &bytes, 4)?.plus(ADDRESS_OFFSET);
            self.image.add_fixup(field, FixupKind::Relative(4), self.functions[id].by_section(0));
        }
        Ok(())
    }
}
