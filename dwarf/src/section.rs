//! The bytes of a section as gimli writes them, and their way into an image.

use gimli::LittleEndian;
use gimli::leb128::write::Leb128;
use gimli::write::{Address, RelocateWriter, Relocation, RelocationTarget, Writer};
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
#[derive(Clone, Debug, Default)]
pub struct SectionData {
    pub bytes: Bytes,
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

/// gimli's own ways to write, without the errors that a vector never has.
impl SectionData {
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        self.write(bytes).expect("a vector takes any bytes");
    }

    #[inline]
    pub fn put_unsigned(&mut self, number: u64) {
        if number < 0x80 { self.put(&[number as u8]) } else { self.put(Leb128::unsigned(number).bytes()) }
    }

    pub fn put_signed(&mut self, number: i64) {
        self.put(Leb128::signed(number).bytes());
    }

    pub fn put_address(&mut self, address: Address) {
        self.write_address(address, 8).expect("any address fits eight bytes");
    }

    pub fn put_offset(&mut self, section: gimli::SectionId, offset: usize) {
        self.write_offset(offset, section, 4).expect("the offset is left to a relocation");
    }

    pub fn put_all(&mut self, other: &SectionData) {
        let start = self.len();
        self.relocations.extend(other.relocations.iter().map(|it| Relocation { offset: start + it.offset, ..*it }));
        self.put(other.bytes.slice());
    }

    #[inline]
    pub fn patch(&mut self, offset: usize, word: u32) {
        self.write_at(offset, &word.to_le_bytes()).expect("the word has been written before");
    }

    /// Leaves room for the length of what follows, and tells where.
    pub fn begin_length(&mut self) -> usize {
        self.put(&[0; 4]);
        self.len() - 4
    }

    /// A section too long for this is refused when it joins the image.
    pub fn end_length(&mut self, start: usize) {
        self.patch(start, (self.len() - start - 4) as u32);
    }

    /// Starts a table of DWARF 5, with eight-byte addresses and no segments. [`Self::end_length`] ends it.
    pub fn begin_table(&mut self) -> usize {
        let start = self.begin_length();
        self.put(&[5, 0, 8, 0]);
        start
    }

    /// Starts such a table of lists, whose entries begin with `offsets` offsets.
    pub fn begin_lists(&mut self, offsets: u32) -> usize {
        let start = self.begin_table();
        self.put(&offsets.to_le_bytes());
        start
    }

    /// The first pair is the tag and whether there are children. The others are a name and a form.
    pub fn put_abbreviation(&mut self, code: u64, pairs: impl IntoIterator<Item = [u16; 2]>) {
        self.put_unsigned(code);
        pairs.into_iter().flatten().chain([0, 0]).for_each(|number| self.put_unsigned(number.into()));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes.0
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.relocations.clear();
    }
}

/// gimli's `EndianVec` cannot be emptied and used again.
#[derive(Clone, Debug, Default)]
pub struct Bytes(Vec<u8>);

impl Bytes {
    pub fn slice(&self) -> &[u8] {
        &self.0
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

impl Writer for Bytes {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> gimli::write::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> gimli::write::Result<()> {
        let place = self.0.get_mut(offset..offset + bytes.len()).ok_or(gimli::write::Error::OffsetOutOfBounds)?;
        place.copy_from_slice(bytes);
        Ok(())
    }
}

impl RelocateWriter for SectionData {
    type Writer = Bytes;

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
