//! Finds each metadata node's record without decoding it.
//!
//! A node that only one function uses lies in that function's block, and is numbered after the module's. So that every
//! node has an id of its own, each function owns a range of ids, which its size bounds before it is read. The
//! locations of its instructions follow its nodes in that range.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::Source;
use super::constants::Form;
use super::stream::{Abbreviation, Bits, Block, Extent, Record, Stream, malformed, unknown};
use crate::error::{Error, Position, Result};
use crate::id::{IdVec, Span};
use crate::input::construct::{Attachment, MetadataOperand, Tuple, Tuples};
use crate::ir::debug::{Location, NodeId, Number, Operand};
use crate::ir::{Kind, Type};

pub const VALUE: u64 = 2;
pub const TUPLE: u64 = 3;
const NAME: u64 = 4;
pub const DISTINCT_TUPLE: u64 = 5;
const KIND: u64 = 6;
const NAMED_NODE: u64 = 10;
const STRINGS: u64 = 35;
const GLOBAL_ATTACHMENT: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;
pub const ARGUMENT_LIST: u64 = 46;

/// No record that defines a node is shorter.
const BITS_PER_NODE: u32 = 4;

crate::id! {
    /// A function's block, in the order of the file.
    pub struct BodyId = "body";
}

/// The metadata of one block: its strings, then its other nodes.
#[derive(Default)]
pub struct Table {
    extent: Option<Extent>,
    abbreviations: Vec<Abbreviation>,
    /// Bytes of the file.
    strings: Vec<Span>,
    records: Vec<Position>,
    /// Of a function's instructions.
    pub locations: Vec<Location>,
}

/// What the module's block has besides nodes.
#[derive(Default)]
pub struct Roots {
    pub named: Vec<(Vec<u8>, Vec<u64>)>,
    /// Each starts with a value, and goes on with pairs of a kind and a node.
    pub attachments: Vec<Record>,
}

#[derive(Default)]
pub struct Metadata {
    pub module: Table,
    /// Each with the first of its ids. A table is set once its function has been read.
    pub functions: IdVec<BodyId, (u32, OnceLock<Table>)>,

    pub kinds: FxHashMap<u64, Result<Attachment>>,
    pub units: Vec<NodeId>,
}

impl Table {
    #[inline]
    pub fn len(&self) -> usize {
        self.strings.len() + self.records.len()
    }

    pub fn read(stream: &Stream, extent: Extent, record: &mut Record, roots: &mut Roots) -> Result<Table> {
        let (mut block, mut table) = (stream.open(extent), Table { extent: Some(extent), ..Table::default() });
        while block.next_record(record)? {
            match record.code {
                STRINGS if table.len() == 0 => table.read_strings(stream.bytes, record)?,
                INDEX_OFFSET => table.read_index(&mut block, record)?,
                NAME => roots.named.push((record.text_from(0), Vec::new())),
                NAMED_NODE => roots.named.last_mut().into_iter().for_each(|named| named.1.clone_from(&record.fields)),
                GLOBAL_ATTACHMENT => roots.attachments.push(record.clone()),
                KIND | INDEX => {}
                2 | 3 | 5 | 7 | 12..=34 | 37 | 40 | 41 | 44..=49 => table.records.push(record.position),
                code => return Err(unknown(record.position, "the metadata record", code)),
            }
        }
        table.abbreviations = block.own.into_owned();
        Ok(table)
    }

    /// The blob holds the lengths, then the characters.
    fn read_strings(&mut self, bytes: &[u8], record: &Record) -> Result<()> {
        let ([count, offset], blob) = (record.first()?, record.blob);
        let damaged = || malformed(record.position, "the metadata's strings do not fit their record");
        let characters = u64::from(blob.start).saturating_add(offset);
        let (mut lengths, mut start) = (Bits { bytes, at: blob.start as usize * 8 }, characters);
        for _ in 0..count {
            let end = start.saturating_add(lengths.variable(6));
            if end > blob.end.into() || lengths.at as u64 > characters * 8 {
                return Err(damaged());
            }
            self.strings.push(Span::new(start as usize, end as usize));
            start = end;
        }
        Ok(())
    }

    /// Jumps over the nodes to the record that gives the distance from each to the next.
    fn read_index(&mut self, block: &mut Block, record: &mut Record) -> Result<()> {
        let ([low, high], mut position) = (record.first()?, u64::from(block.position()));
        block.skip(low | high << 32)?;
        if !block.next_record(record)? || record.code != INDEX {
            return Err(malformed(record.position, "the metadata's index is missing"));
        }
        self.records.extend(record.fields.iter().map(|&distance| {
            position = position.saturating_add(distance).min(record.position.into());
            position as Position
        }));
        Ok(())
    }
}

impl Metadata {
    pub fn read_kinds(&mut self, mut block: Block) -> Result<()> {
        let mut record = Record::default();
        while block.next_record(&mut record)? {
            self.kinds.insert(record.get(0), Attachment::named(&record.text_from(1)));
        }
        Ok(())
    }

    #[inline]
    pub fn attachment(&self, kind: u64) -> Result<Attachment> {
        // A writer need not name the kind that every LLVM numbers first.
        self.kinds.get(&kind).cloned().unwrap_or(Ok(if kind == 0 { Attachment::Debug } else { Attachment::Other }))
    }

    pub fn add_function(&mut self, extent: Extent) -> BodyId {
        self.functions.push((self.module.len() as u32 + extent.start / BITS_PER_NODE, OnceLock::new()))
    }
}

/// The metadata as the module, or one function, numbers it.
#[derive(Clone, Copy)]
pub struct Numbering<'a> {
    source: &'a Source<'a>,
    /// A function's nodes, and the first of their ids.
    local: Option<(&'a Table, u32)>,
}

pub enum Item<'a> {
    String(&'a [u8]),
    /// A block at the node's record.
    Record(Block<'a>),
    Location(Location),
}

impl Source<'_> {
    pub(super) fn module_numbering(&self) -> Numbering<'_> {
        Numbering { source: self, local: None }
    }

    pub(super) fn function_numbering<'a>(&'a self, body: BodyId, table: &'a Table) -> Numbering<'a> {
        Numbering { source: self, local: Some((table, self.metadata.functions[body].0)) }
    }

    /// The numbering in which the node was written, and its number there.
    #[inline]
    pub(super) fn find_node(&self, id: NodeId) -> (Numbering<'_>, u64) {
        let Metadata { module, functions, .. } = &self.metadata;
        let earlier = if id.index() < module.len() { 0 } else { functions.partition_point(|it| it.0 <= id.0) };
        let local = functions.get(earlier.wrapping_sub(1)).and_then(|(first, table)| Some((table.get()?, *first)));
        let numbering = Numbering { source: self, local };
        (numbering, numbering.number(id))
    }
}

#[cold]
fn undefined(number: u64) -> Error {
    Error::new(format!("the bitcode is damaged: metadata node {number} is not defined"))
}

impl<'a> Numbering<'a> {
    #[inline]
    pub fn id(self, number: u64) -> Result<NodeId> {
        let Some(index) = number.checked_sub(self.source.metadata.module.len() as u64) else {
            return Ok(NodeId(number as u32));
        };
        match self.local {
            Some((table, first)) if index < table.len() as u64 => Ok(NodeId(first + index as u32)),
            _ => Err(undefined(number)),
        }
    }

    /// For a field that counts from 1, and is 0 for none.
    #[inline]
    pub fn optional(self, field: u64) -> Result<NodeId> {
        field.checked_sub(1).map_or(Ok(NodeId::NONE), |number| self.id(number))
    }

    /// The id of the first location of the function's instructions.
    pub fn first_location(self) -> NodeId {
        self.local.map_or(NodeId::NONE, |(table, first)| NodeId(first + table.len() as u32))
    }

    /// The inverse of `id`.
    #[inline]
    fn number(self, id: NodeId) -> u64 {
        match self.local {
            Some((_, first)) if id.0 >= first => self.source.metadata.module.len() as u64 + u64::from(id.0 - first),
            _ => id.0.into(),
        }
    }

    #[inline]
    pub fn item(self, number: u64) -> Result<Item<'a>> {
        let (module, stream) = (&self.source.metadata.module, &self.source.stream);
        let (table, index) = match ((number as usize).checked_sub(module.len()), self.local) {
            (Some(index), Some((table, _))) => (table, index),
            _ => (module, number as usize),
        };
        let Some(index) = index.checked_sub(table.strings.len()) else {
            return Ok(Item::String(&stream.bytes[table.strings[index].range()]));
        };
        match table.extent.zip(table.records.get(index)) {
            Some((extent, &position)) => Ok(Item::Record(stream.reopen(extent, &table.abbreviations, position))),
            None => table
                .locations
                .get(index.wrapping_sub(table.records.len()))
                .map(|&it| Item::Location(it))
                .ok_or_else(|| undefined(number)),
        }
    }

    /// Reads the node's record, and returns whether it has one.
    #[inline]
    pub fn read(self, number: u64, record: &mut Record) -> Result<bool> {
        if let Item::Record(mut block) = self.item(number)? { block.next_record(record) } else { Ok(false) }
    }

    /// The string that a field names, or an empty one.
    pub fn string(self, field: u64) -> Result<&'a [u8]> {
        let item = field.checked_sub(1).map(|number| self.item(number)).transpose()?;
        Ok(if let Some(Item::String(string)) = item { string } else { &[] })
    }

    /// The constant or node that a field names.
    pub fn operand(self, field: u64) -> Result<Operand> {
        let Some(Item::Record(mut block)) = field.checked_sub(1).map(|number| self.item(number)).transpose()? else {
            return Ok(Operand::Absent);
        };
        if block.peek_code() != Some(VALUE) {
            return self.optional(field).map(Operand::Node);
        }
        let (mut record, constants) = (Record::default(), &self.source.constants);
        block.next_record(&mut record)?;
        let is_number = |ty: Type| matches!(ty.kind(), Kind::Integer | Kind::Float | Kind::Double) && !ty.is_vector();
        let constant =
            constants.get(record.get(1)).filter(|constant| is_number(constant.ty) && constant.ty.bits() <= 128);
        Ok(constant.map_or(Operand::Absent, |constant| match constant.form {
            Form::Zero => Operand::Number(Number::new(0, constant.ty.bits())),
            Form::Number(bits) => Operand::Number(Number::from_words(&[bits], constant.ty.bits())),
            Form::Wide(words) => Operand::Number(Number::from_words(constants.words(words), constant.ty.bits())),
            _ => Operand::Absent,
        }))
    }

    /// The string that a node is, or the first that it holds.
    pub fn first_string(self, number: u64) -> Result<Option<&'a [u8]>> {
        match self.item(number)? {
            Item::String(string) => Ok(Some(string)),
            _ => Ok(self.tuple(self.id(number)?)?.0.into_iter().find_map(MetadataOperand::string)),
        }
    }

    /// The number of the value that a tuple holds first, if it holds one.
    pub fn first_value(self, id: NodeId) -> Result<Option<u64>> {
        let mut record = Record::default();
        let is_tuple = self.read(self.number(id), &mut record)? && matches!(record.code, TUPLE | DISTINCT_TUPLE);
        let Some(number) = record.get(0).checked_sub(1).filter(|_| is_tuple) else { return Ok(None) };
        Ok((self.read(number, &mut record)? && record.code == VALUE).then(|| record.get(1)))
    }

    fn tuple_operand(self, field: u64) -> Result<MetadataOperand<'a>> {
        if let Some(Item::String(string)) = field.checked_sub(1).map(|number| self.item(number)).transpose()? {
            return Ok(MetadataOperand::String(string));
        }
        Ok(match self.operand(field)? {
            Operand::Number(Number { value, bits: 1 }) => MetadataOperand::Integer(value as i64 & 1),
            Operand::Number(number) => MetadataOperand::Integer(number.value as i64),
            Operand::Node(id) => MetadataOperand::Node(id),
            Operand::Absent => MetadataOperand::Other,
        })
    }
}

impl<'a> Tuples<'a> for Numbering<'a> {
    fn tuple(&self, id: NodeId) -> Result<(Tuple<'a>, Position)> {
        let mut record = Record::default();
        let is_tuple = self.read(self.number(id), &mut record)? && matches!(record.code, TUPLE | DISTINCT_TUPLE);
        let fields = if is_tuple { &record.fields[..] } else { &[] };
        Ok((fields.iter().map(|&field| self.tuple_operand(field)).collect::<Result<_>>()?, record.position))
    }
}
