//! The notes that tell the linker what the code needs and what hardening it has.

use object::elf;
use objwright_core::error::Result;
use objwright_core::ir::{FunctionFlags, FunctionHeader};
use objwright_core::options::Architecture;

use super::model::SectionKind;
use super::writer::Writer;

impl Writer<'_> {
    pub fn write_notes(&mut self) -> Result<()> {
        let splits = |header: &FunctionHeader| header.attributes.flags.contains(FunctionFlags::SPLIT_STACK);
        self.add_marker(".note.GNU-stack");
        if self.module.functions.iter().any(splits) {
            self.add_marker(".note.GNU-split-stack");
            if !self.module.functions.iter().all(splits) {
                self.add_marker(".note.GNU-no-split-stack");
            }
        }
        self.write_properties()
    }

    /// An empty section, whose name says it all.
    fn add_marker(&mut self, name: &str) {
        self.object.section(name, SectionKind::new(elf::SHT_PROGBITS, elf::SectionFlags(0)), None);
    }

    fn write_properties(&mut self) -> Result<()> {
        let flags = &self.module.flags;
        let bit = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
        let (property, features) = match self.module.architecture {
            Architecture::X86_64 => (
                elf::GNU_PROPERTY_X86_FEATURE_1_AND,
                bit(flags.protect_branches, elf::GNU_PROPERTY_X86_FEATURE_1_IBT)
                    | bit(flags.protect_returns, elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK),
            ),
            _ => (
                elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
                bit(flags.branch_targets, elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI)
                    | bit(flags.sign_return_address, elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC),
            ),
        };
        if features != 0 {
            // The sizes of the name and the description, the type, the name; then one padded property.
            let words: [u32; 8] =
                [4, 16, elf::NT_GNU_PROPERTY_TYPE_0.0, u32::from_le_bytes(*b"GNU\0"), property.0, 4, features, 0];
            let section =
                self.object.section(".note.gnu.property", SectionKind::new(elf::SHT_NOTE, elf::SHF_ALLOC), None);
            self.object.append_bytes(section, words.map(u32::to_le_bytes).as_flattened(), 8)?;
        }
        Ok(())
    }
}
