//! The bytes of a section as gimli writes them, with the addresses that the object's writer must fill in.

use gimli::LittleEndian;
use gimli::write::{EndianVec, RelocateWriter, Relocation};

/// The meaning of the number in an [`Address::Symbol`](gimli::write::Address) is the caller's own.
#[derive(Clone, Debug)]
pub struct SectionData {
    pub bytes: EndianVec<LittleEndian>,
    /// Those with an `eh_pe` encoding are relative to their own place; the others are absolute.
    pub relocations: Vec<Relocation>,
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
