//! Reads and writes the container of LLVM's bitcode, with no idea of what its records mean.

use std::collections::HashMap;

const MAGIC: u64 = 0xdec0_4342;
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const SHARED_ABBREVIATIONS: u64 = 0;
/// Of the number that opens each entry, in the blocks that we write.
const WIDTH: u32 = 8;

#[derive(Clone)]
pub enum Entry {
    Block(u64, Vec<Entry>),
    /// The code and the fields, then perhaps a blob.
    Record(Vec<u64>, Option<Vec<u8>>),
}

pub struct Writer {
    pub bytes: Vec<u8>,
    bits: usize,
    width: u32,
    abbreviations: u64,
}

impl Writer {
    pub fn file() -> Writer {
        let mut file = Writer { bytes: Vec::new(), bits: 0, width: 2, abbreviations: 0 };
        file.fixed(MAGIC, 32);
        file
    }

    /// At most 32 bits.
    fn fixed(&mut self, value: u64, width: u32) {
        let (start, shifted) = (self.bits / 8, value << (self.bits % 8));
        self.bits += width as usize;
        self.bytes.resize(self.bits.div_ceil(8), 0);
        self.bytes[start..].iter_mut().zip(shifted.to_le_bytes()).for_each(|(byte, more)| *byte |= more);
    }

    fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value % more + more, width);
            value /= more;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (self.bits.next_multiple_of(32) - self.bits) as u32);
    }

    /// The code, then the fields.
    pub fn record(&mut self, record: &[u64]) {
        self.record_claiming(record, record.len() as u64 - 1);
    }

    pub fn record_claiming(&mut self, record: &[u64], count: u64) {
        self.fixed(PLAIN_RECORD, self.width);
        [record[0], count].iter().chain(&record[1..]).for_each(|&field| self.variable(field, 6));
    }

    /// Only an abbreviation can give a blob, so this defines one whose other fields are literals.
    pub fn record_with_blob(&mut self, record: &[u64], blob: &[u8]) {
        self.fixed(DEFINE_ABBREVIATION, self.width);
        self.variable(record.len() as u64 + 1, 5);
        for &field in record {
            self.fixed(1, 1);
            self.variable(field, 8);
        }
        self.fixed(0, 1);
        self.fixed(5, 3);
        self.abbreviations += 1;
        self.fixed(PLAIN_RECORD + self.abbreviations, self.width);
        self.variable(blob.len() as u64, 6);
        self.align();
        blob.iter().for_each(|&byte| self.fixed(byte.into(), 8));
        self.align();
    }

    pub fn block_with(&mut self, id: u64, fill: impl FnOnce(&mut Writer)) {
        let mut inner = Writer { bytes: Vec::new(), bits: 0, width: WIDTH, abbreviations: 0 };
        fill(&mut inner);
        inner.fixed(END_BLOCK, WIDTH);
        inner.align();
        self.fixed(ENTER_BLOCK, self.width);
        self.variable(id, 8);
        self.variable(WIDTH.into(), 4);
        self.align();
        self.fixed(inner.bits as u64 / 32, 32);
        self.bytes.extend(inner.bytes);
        self.bits += inner.bits;
    }

    pub fn block(&mut self, id: u64, records: &[Vec<u64>]) {
        self.block_with(id, |block| records.iter().for_each(|record| block.record(record)));
    }

    pub fn entries(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::Block(id, inner) => self.block_with(*id, |block| block.entries(inner)),
                Entry::Record(record, None) => self.record(record),
                Entry::Record(record, Some(blob)) => self.record_with_blob(record, blob),
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Letter,
    Blob,
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    shared: HashMap<u64, Vec<Vec<Field>>>,
}

/// The blocks of a file, without its abbreviations; nothing if the container is damaged.
pub fn read(bytes: &[u8]) -> Option<Vec<Entry>> {
    let mut reader = Reader { bytes, at: 0, shared: HashMap::new() };
    reader.fixed(32).filter(|&magic| magic == MAGIC)?;
    let mut blocks: Vec<Entry> = Vec::new();
    while reader.fixed(2) == Some(ENTER_BLOCK) {
        blocks.push(reader.block(0)?);
    }
    Some(blocks)
}

impl Reader<'_> {
    fn fixed(&mut self, width: u32) -> Option<u64> {
        let bytes = self.bytes.get(self.at / 8..(self.at + width as usize).div_ceil(8))?;
        let word = bytes.iter().rev().fold(0, |word: u64, &byte| word << 8 | u64::from(byte)) >> (self.at % 8);
        self.at += width as usize;
        Some(word & ((1 << width) - 1))
    }

    fn variable(&mut self, width: u32) -> Option<u64> {
        let (more, mut value, mut shift) = (1 << (width - 1), 0, 0);
        loop {
            let piece = self.fixed(width)?;
            value |= (piece % more).checked_shl(shift)?;
            shift += width - 1;
            if piece < more {
                return Some(value);
            }
        }
    }

    /// A number of things, each of which takes at least a bit.
    fn count(&mut self, width: u32) -> Option<usize> {
        Some(self.variable(width)? as usize).filter(|&count| count <= self.bytes.len() * 8)
    }

    fn width(&mut self, of_width: u32, least: u64) -> Option<u32> {
        self.variable(of_width).filter(|width| (least..=32).contains(width)).map(|width| width as u32)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    fn block(&mut self, depth: u32) -> Option<Entry> {
        let (id, width) = (self.variable(8)?, self.width(4, 2).filter(|_| depth < 8)?);
        self.align();
        self.fixed(32)?;
        let mut abbreviations = self.shared.get(&id).cloned().unwrap_or_default();
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            match self.fixed(width)? {
                END_BLOCK => break,
                ENTER_BLOCK => entries.push(self.block(depth + 1)?),
                DEFINE_ABBREVIATION if id == SHARED_ABBREVIATIONS => {
                    let (Entry::Record(choice, _), abbreviation) = (entries.last()?, self.abbreviation()?) else {
                        return None;
                    };
                    self.shared.entry(*choice.get(1)?).or_default().push(abbreviation);
                }
                DEFINE_ABBREVIATION => abbreviations.push(self.abbreviation()?),
                PLAIN_RECORD => {
                    let mut record = vec![self.variable(6)?];
                    for _ in 0..self.count(6)? {
                        record.push(self.variable(6)?);
                    }
                    entries.push(Entry::Record(record, None));
                }
                number => entries.push(self.abbreviated(abbreviations.get((number - PLAIN_RECORD - 1) as usize)?)?),
            }
        }
        self.align();
        Some(Entry::Block(id, entries))
    }

    fn abbreviation(&mut self) -> Option<Vec<Field>> {
        (0..self.count(5)?).map(|_| self.field_kind()).collect()
    }

    fn field_kind(&mut self) -> Option<Field> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Field::Literal);
        }
        match self.fixed(3)? {
            1 => self.width(5, 0).map(Field::Fixed),
            2 => self.width(5, 2).map(Field::Variable),
            3 => Some(Field::Array),
            4 => Some(Field::Letter),
            5 => Some(Field::Blob),
            _ => None,
        }
    }

    fn scalar(&mut self, field: Field) -> Option<u64> {
        const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match field {
            Field::Literal(value) => Some(value),
            Field::Fixed(width) => self.fixed(width),
            Field::Variable(width) => self.variable(width),
            Field::Letter => Some(LETTERS[self.fixed(6)? as usize].into()),
            Field::Array | Field::Blob => None,
        }
    }

    fn abbreviated(&mut self, abbreviation: &[Field]) -> Option<Entry> {
        let (mut record, mut blob, mut fields) = (Vec::new(), None, abbreviation.iter());
        while let Some(&field) = fields.next() {
            match field {
                Field::Array => {
                    let element = *fields.next()?;
                    for _ in 0..self.count(6)? {
                        record.push(self.scalar(element)?);
                    }
                }
                Field::Blob => {
                    let length = self.count(6)?;
                    self.align();
                    blob = Some(self.bytes.get(self.at / 8..)?.get(..length)?.to_vec());
                    self.at += length * 8;
                    self.align();
                }
                _ => record.push(self.scalar(field)?),
            }
        }
        (!record.is_empty()).then_some(Entry::Record(record, blob))
    }
}
