//! The bytes of a section as gimli writes them, and their way into an image.

use gimli::LittleEndian;
use gimli::write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget};
use objwright_core::error::{Error, Result};
use objwright_core::image::{EntryId, EntryKind, FixupKind, FixupTarget, Image, Place, SectionId};

/// A place as gimli names it. Even numbers are sections, and odd ones entries of the symbol table.
pub fn address_of(place: Place) -> Address {
    Address::Symbol { symbol: 2 * place.section.index(), addend: place.offset as i64 }
}

pub fn address_of_entry(entry: EntryId) -> Address {
    Address::Symbol { symbol: 2 * entry.index() + 1, addend: 0 }
}

pub fn address_of_target((target, addend): (FixupTarget, i64)) -> Address {
    match target {
        FixupTarget::Section(section) => Address::Symbol { symbol: 2 * section.index(), addend },
        FixupTarget::Entry(entry) => Address::Symbol { symbol: 2 * entry.index() + 1, addend },
    }
}

/// Addresses in it come from [`address_of`] and [`address_of_entry`].
#[derive(Clone, Debug)]
pub struct SectionData {
    pub bytes: EndianVec<LittleEndian>,
    /// Those with an `eh_pe` encoding are relative to their own place; the others are absolute.
    pub relocations: Vec<Relocation>,
}

impl SectionData {
    /// `section_of` finds the debug sections that it refers to.
    pub fn append_to(
        &self,
        image: &mut Image,
        section: SectionId,
        alignment: u64,
        section_of: impl Fn(gimli::SectionId) -> Option<SectionId>,
    ) -> Result<Place> {
        let start = image.append_bytes(section, self.bytes.slice(), alignment)?;
        for relocation in &self.relocations {
            let target = match relocation.target {
                RelocationTarget::Symbol(number) if number % 2 == 0 => FixupTarget::Section(SectionId::new(number / 2)),
                RelocationTarget::Symbol(number) => FixupTarget::Entry(EntryId::new(number / 2)),
                RelocationTarget::Section(id) => FixupTarget::Section(
                    section_of(id).ok_or_else(|| Error::new(format!("the object has no section {}", id.name())))?,
                ),
            };
            let kind = match (relocation.target, target) {
                (RelocationTarget::Section(_), _) => FixupKind::SectionOffset,
                (_, FixupTarget::Entry(entry)) if image.entries[entry].kind == EntryKind::ThreadLocal => {
                    FixupKind::ThreadOffset
                }
                _ if relocation.eh_pe.is_some() => FixupKind::Relative(relocation.size),
                _ => FixupKind::Absolute(relocation.size),
            };
            image.add_fixup(start.plus(relocation.offset as u64), kind, (target, relocation.addend));
        }
        Ok(start)
    }
}

impl Default for SectionData {
    fn default() -> SectionData {
        SectionData { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for SectionData {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
