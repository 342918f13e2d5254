//! The notes that tell the linker what the code needs and what hardening it has.

use object::elf;
use objwright_core::error::Result;
use objwright_core::image::{Image, Properties, SectionFlags, SectionKind, SectionRole};

use super::spelling::Machine;

pub fn add_notes(image: &mut Image, machine: &Machine) -> Result<()> {
    let properties = image.properties;
    // Empty sections, whose names say it all.
    for (name, condition) in [
        (".note.GNU-stack", Properties::empty()),
        (".note.GNU-split-stack", Properties::SOME_SPLIT_STACKS),
        (".note.GNU-no-split-stack", Properties::SOME_SPLIT_STACKS | Properties::SOME_WHOLE_STACKS),
    ] {
        if properties.contains(condition) {
            image.section(name, SectionKind::UNLOADED, None);
        }
    }
    let present = machine.hardening_bits.iter().filter(|(property, _)| properties.contains(*property));
    let bits: u32 = present.map(|(_, bit)| bit).sum();
    if bits != 0 {
        // The sizes of the name and the description, the type, the name; then one padded property.
        let name = u32::from_le_bytes(*b"GNU\0");
        let words: [u32; 8] = [4, 16, elf::NT_GNU_PROPERTY_TYPE_0.0, name, machine.hardening_property, 4, bits, 0];
        let kind = SectionKind::loaded(SectionRole::Note, SectionFlags::empty());
        let section = image.section(".note.gnu.property", kind, None);
        image.append_bytes(section, words.map(u32::to_le_bytes).as_flattened(), 8)?;
    }
    Ok(())
}
