//! The container: nested blocks of records, packed into bits by abbreviations that the file itself defines.
//!
//! Bits past the end read as zeros, and each record is checked against its block's end once it is read. A count is
//! believed only if that many bits remain.

use std::borrow::Cow;

use crate::error::{Error, Position, Result};
use crate::id::Span;

/// Fields that an abbreviation gives for free would otherwise let a small file take a long time.
const MOST_ABBREVIATED_FIELDS: u64 = 128;
const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

#[cold]
pub fn malformed(position: Position, problem: impl std::fmt::Display) -> Error {
    Error::at(position, format!("the bitcode is damaged: {problem}"))
}

#[cold]
pub fn unknown(position: Position, what: &str, code: u64) -> Error {
    let message = format!("{what} {code} is not one that LLVM 13 to 22 write, and is not supported");
    Error::unsupported(message).or_at(position)
}

/// Undoes the rotation that puts a number's sign in its lowest bit.
#[inline]
pub fn signed(rotated: u64) -> i64 {
    match rotated {
        1 => i64::MIN,
        _ if rotated & 1 == 0 => (rotated >> 1) as i64,
        _ => -((rotated >> 1) as i64),
    }
}

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl Bits<'_> {
    /// At least 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let byte = self.at / 8;
        let word = match self.bytes.get(byte..byte + 8).and_then(<[u8]>::first_chunk) {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => last_word(self.bytes, byte),
        };
        word >> (self.at % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.at += width as usize;
        value
    }

    /// Chunks of `width` bits, of which the highest says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let (word, more) = (self.peek(), 1u64 << (width - 1));
        let low = word & (more - 1);
        self.at += width as usize;
        if word & more == 0 {
            return low;
        }
        let (mut value, mut shift) = (low, width - 1);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)).wrapping_shl(shift);
            shift += width - 1;
            if chunk & more == 0 || shift >= 64 {
                return value;
            }
        }
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8], from: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| bytes.get(from + index).copied().unwrap_or(0)))
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Character,
}

impl Encoding {
    #[inline(always)]
    fn read(self, bits: &mut Bits) -> u64 {
        match self {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => bits.fixed(width),
            Encoding::Variable(width) => bits.variable(width),
            Encoding::Character => CHARACTERS[bits.fixed(6) as usize].into(),
        }
    }
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Encoding),
    Blob,
}

#[derive(Clone)]
pub struct Abbreviation {
    code: Encoding,
    fields: Box<[Encoding]>,
    tail: Tail,
}

#[derive(Clone, Default)]
pub struct Record {
    pub code: u64,
    pub position: Position,
    pub fields: Vec<u64>,
    /// Takes the place of `fields` for the codes in [`Block::string_codes`].
    pub string: Vec<u8>,
    /// Bytes of the file.
    pub blob: Span,
}

impl Record {
    /// Later versions add fields at the end, so a missing one is zero.
    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        self.fields.get(index).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn first<const N: usize>(&self) -> Result<[u64; N]> {
        self.fields.first_chunk().copied().ok_or_else(|| too_short(self.position))
    }

    pub fn text_from(&self, index: usize) -> Vec<u8> {
        self.fields.iter().skip(index).map(|&byte| byte as u8).collect()
    }
}

#[cold]
pub fn too_short(position: Position) -> Error {
    malformed(position, "a record has too few fields")
}

/// Where a block lies, in bits.
#[derive(Clone, Copy)]
pub struct Extent {
    pub id: u64,
    /// Of the number that opens each entry.
    width: u32,
    pub start: Position,
    pub end: Position,
}

pub enum Entry {
    Record,
    /// A block, which has been passed over.
    Block(Extent),
    End,
}

/// A file, and the abbreviations that it gives to all blocks of a kind.
#[derive(Default)]
pub struct Stream<'t> {
    pub bytes: &'t [u8],
    shared: Vec<Vec<Abbreviation>>,
}

impl<'t> Stream<'t> {
    pub fn new(bytes: &'t [u8]) -> Stream<'t> {
        Stream { bytes, shared: Vec::new() }
    }

    /// The blocks that follow the magic number, and the bytes after them.
    pub fn top_level(&self) -> Result<(Vec<Extent>, &'t [u8])> {
        let end = (self.bytes.len() * 8) as Position;
        let mut file = self.open(Extent { id: u64::MAX, width: 2, start: 32, end });
        let mut blocks: Vec<Extent> = Vec::new();
        while file.bits.fixed(2) == ENTER_BLOCK {
            blocks.push(file.pass_block()?);
        }
        Ok((blocks, &self.bytes[file.bits.at / 8..]))
    }

    pub fn open(&self, extent: Extent) -> Block<'_> {
        self.reopen(extent, &[], extent.start)
    }

    /// Goes back to a record of a block that has been read, and had defined the abbreviations `own`.
    #[inline]
    pub fn reopen<'a>(&'a self, extent: Extent, own: &'a [Abbreviation], position: Position) -> Block<'a> {
        Block {
            bits: Bits { bytes: self.bytes, at: position as usize },
            end: extent.end as usize,
            width: extent.width,
            shared: self.shared.get(extent.id as usize).map_or(&[], Vec::as_slice),
            own: Cow::Borrowed(own),
            string_codes: &[],
        }
    }

    /// Reads the block that defines abbreviations for the others.
    pub fn read_shared(&mut self, extent: Extent) -> Result<()> {
        const SET_BLOCK: u64 = 1;
        let mut shared: Vec<Vec<Abbreviation>> = vec![Vec::new(); 64];
        let (mut block, mut record, mut subject) = (self.open(extent), Record::default(), usize::MAX);
        loop {
            let entry = block.next(&mut record)?;
            let defined = std::mem::take(&mut block.own).into_owned();
            shared.get_mut(subject).into_iter().for_each(|list| list.extend_from_slice(&defined));
            match entry {
                Entry::Record if record.code == SET_BLOCK => subject = record.get(0) as usize,
                Entry::End => break,
                _ => {}
            }
        }
        self.shared = shared;
        Ok(())
    }
}

pub struct Block<'a> {
    bits: Bits<'a>,
    end: usize,
    width: u32,
    shared: &'a [Abbreviation],
    pub own: Cow<'a, [Abbreviation]>,
    /// The records that hold nothing but a string, which may be too long to keep in eight bytes a character.
    pub string_codes: &'static [u64],
}

impl Block<'_> {
    pub fn position(&self) -> Position {
        self.bits.at as Position
    }

    /// Moves forward.
    pub fn skip(&mut self, bits: u64) -> Result<()> {
        self.bits.at += self.believed(bits, 1)?;
        Ok(())
    }

    #[inline(always)]
    pub fn next(&mut self, record: &mut Record) -> Result<Entry> {
        loop {
            record.position = self.position();
            match self.bits.fixed(self.width) {
                END_BLOCK => return self.check_end().map(|()| Entry::End),
                ENTER_BLOCK => return self.pass_block().map(Entry::Block),
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                number => return self.read(number, record).map(|()| Entry::Record),
            }
        }
    }

    /// Passes over blocks. Returns whether there was a record.
    pub fn next_record(&mut self, record: &mut Record) -> Result<bool> {
        loop {
            match self.next(record)? {
                Entry::Block(_) => {}
                entry => return Ok(matches!(entry, Entry::Record)),
            }
        }
    }

    /// The code of the record that is here.
    #[inline]
    pub fn peek_code(&self) -> Option<u64> {
        let mut bits = self.bits;
        match bits.fixed(self.width) {
            UNABBREVIATED => Some(bits.variable(6)),
            number => Some(self.abbreviation(number)?.code.read(&mut bits)),
        }
    }

    #[inline(always)]
    fn abbreviation(&self, number: u64) -> Option<&Abbreviation> {
        let index = (number as usize).checked_sub(4)?;
        self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()))
    }

    #[inline]
    fn read(&mut self, number: u64, record: &mut Record) -> Result<()> {
        let mut bits = self.bits;
        record.fields.clear();
        record.string.clear();
        record.blob = Span::default();
        let tail = if number == UNABBREVIATED {
            record.code = bits.variable(6);
            Tail::Array(Encoding::Variable(6))
        } else {
            let undefined = || malformed(record.position, "a record uses an abbreviation that is not defined");
            let abbreviation = self.abbreviation(number).ok_or_else(undefined)?;
            record.code = abbreviation.code.read(&mut bits);
            record.fields.extend(abbreviation.fields.iter().map(|encoding| encoding.read(&mut bits)));
            abbreviation.tail
        };
        match tail {
            Tail::None => {}
            Tail::Array(encoding) => {
                let count = bits.variable(6);
                let elements = 0..self.believed(count, 1)?;
                match encoding {
                    _ if self.string_codes.contains(&record.code) => {
                        record.string.extend(record.fields.drain(..).map(|byte| byte as u8));
                        record.string.extend(elements.map(|_| encoding.read(&mut bits) as u8));
                    }
                    // The most common by far, for which the loop is compiled apart.
                    Encoding::Variable(6) => record.fields.extend(elements.map(|_| bits.variable(6))),
                    _ => record.fields.extend(elements.map(|_| encoding.read(&mut bits))),
                }
            }
            Tail::Blob => {
                let length = self.believed(bits.variable(6), 8)?;
                bits.align();
                let start = bits.at / 8;
                bits.at += 8 * length;
                if bits.at <= self.end {
                    record.blob = Span::new(start, start + length);
                }
                bits.align();
            }
        }
        self.bits = bits;
        self.check_end()
    }

    /// A count of things that take `width` bits each.
    #[inline(always)]
    fn believed(&self, count: u64, width: usize) -> Result<usize> {
        if count <= (self.end.saturating_sub(self.bits.at) / width) as u64 {
            Ok(count as usize)
        } else {
            Err(self.cut_short())
        }
    }

    #[inline(always)]
    fn check_end(&self) -> Result<()> {
        if self.bits.at <= self.end { Ok(()) } else { Err(self.cut_short()) }
    }

    #[cold]
    fn cut_short(&self) -> Error {
        malformed(self.bits.at.min(self.end) as Position, "it is cut short, or a length in it is wrong")
    }

    fn pass_block(&mut self) -> Result<Extent> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align();
        let words = self.bits.fixed(32);
        let start = self.position();
        self.skip(32 * words)?;
        self.check_end()?;
        if !(2..=32).contains(&width) {
            return Err(malformed(start, "a block's entries have an impossible width"));
        }
        Ok(Extent { id, width: width as u32, start, end: self.position() })
    }

    #[cold]
    fn define_abbreviation(&mut self) -> Result<()> {
        let position = self.position();
        let invalid = || malformed(position, "an abbreviation is not valid");
        let count =
            Some(self.bits.variable(5)).filter(|&count| count <= MOST_ABBREVIATED_FIELDS).ok_or_else(invalid)?;
        let (mut fields, mut tail): (Vec<Encoding>, Tail) = (Vec::new(), Tail::None);
        let mut is_array = false;
        for left in (0..count).rev() {
            if self.bits.fixed(1) == 1 {
                fields.push(Encoding::Literal(self.bits.variable(8)));
                continue;
            }
            match self.bits.fixed(3) {
                kind @ (1 | 2) => fields.push(match (kind, self.bits.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (1, width @ 1..=32) => Encoding::Fixed(width as u32),
                    (2, width @ 2..=32) => Encoding::Variable(width as u32),
                    _ => return Err(invalid()),
                }),
                3 if left == 1 => is_array = true,
                4 => fields.push(Encoding::Character),
                5 if left == 0 && !is_array => tail = Tail::Blob,
                _ => return Err(invalid()),
            }
        }
        if is_array {
            tail = Tail::Array(fields.pop().ok_or_else(invalid)?);
        }
        let (&code, fields) = fields.split_first().ok_or_else(invalid)?;
        self.own.to_mut().push(Abbreviation { code, fields: fields.into(), tail });
        self.check_end()
    }
}
