//! Reads one function's block in one pass, and hands each instruction to the constructor.
//!
//! Values are numbered: the module's, then the parameters, the function's constants, and the instructions that give
//! one. The `Local` of a value is twice its number within the function, and that of a block is odd.

mod call;
mod codes;
mod control;
mod debug;
mod instruction;
mod memory;
mod operand;
mod segments;
mod statepoint;

pub(super) use self::codes::{binary_opcode, conversion, instruction_name};
use self::debug::PendingRecord;
use super::constants::{Constants, Pool};
use super::metadata::{Numbering, Roots, Table};
use super::outline::block;
use super::stream::{Block, Entry, Extent, Record, malformed, unknown};
use super::{Budget, Source};
use crate::error::{Error, Position, Result};
use crate::input::construct::{self, Attachment, Constructor, Label, Local, Segment, Site};
use crate::ir::debug::{Location, NodeId};
use crate::ir::{self, Function, FunctionId, Module, Value};
use rustc_hash::FxHashMap;

/// No record that defines a value or ends a block is shorter.
const BITS_PER_RECORD: u32 = 4;

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    construct: construct::Scratch,
    constants: Constants,
    records: [Record; 2],
    lists: Lists,
}

#[derive(Default)]
struct Lists {
    /// One for each instruction.
    sites: Vec<Site>,
    locations: Vec<Location>,
    /// The debug records that come before the instruction in hand.
    pending: Vec<PendingRecord>,
    /// For the metadata that an instruction names.
    node: Record,
}

struct Body<'a> {
    ir: Constructor<'a>,
    source: &'a Source<'a>,
    pool: Pool<'a>,
    numbering: Numbering<'a>,
    lists: &'a mut Lists,
    budget: Budget,
    /// The number of the first parameter, and of the next value.
    first_value: u32,
    next_value: u32,
    next_block: u32,
    /// The function cannot have more values or blocks than this.
    most_locals: u64,
    /// Of the instruction in hand.
    position: Position,
    /// The operand bundles of the next call: each a tag, then values.
    bundles: Vec<Vec<u64>>,
    /// The function's own values that point into a segment, by their numbers.
    segments: FxHashMap<u64, Segment>,
    /// The segment of the first operand of the instruction in hand, and for a call that of a later one.
    reached: [Option<Segment>; 2],
}

/// What is left of an instruction's record.
struct Fields<'r>(&'r [u64]);

impl Fields<'_> {
    #[inline(always)]
    fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(short_record)
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (&first, rest) = self.0.split_first_chunk().ok_or_else(short_record)?;
        self.0 = rest;
        Ok(first)
    }

    /// A last field, which is left out if it is zero.
    #[inline(always)]
    fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cold]
fn short_record() -> Error {
    Error::new("the bitcode is damaged: this instruction's record has too few fields")
}

impl Source<'_> {
    /// Clears `function` and fills it with the body of `id`, which is yet to be validated.
    pub fn read_body(
        &self,
        module: &Module,
        id: FunctionId,
        function: &mut Function,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { construct, constants, records, lists } = scratch;
        let (body_id, first_value) = (self.bodies[id].id, self.constants.end());
        let extent = self.blocks[body_id].0;
        let parameters = module.functions[id].signature.parameters.len() as u32;
        constants.clear(first_value + parameters);
        let (mut block, mut table) = (self.stream.open(extent), Table::default());
        let entry = loop {
            match block.next(&mut records[0])? {
                Entry::Record if records[0].code == codes::BLOCK_COUNT => {}
                Entry::Block(inner) if inner.id == block::CONSTANTS => {
                    constants.read(self.stream.open(inner), &self.types, &module.types, &mut records[0])?;
                }
                Entry::Block(inner) if inner.id == block::METADATA => {
                    table = Table::read(&self.stream, inner, &mut records[0], &mut Roots::default())?;
                }
                entry => break entry,
            }
        };
        let name_at = |_| String::from("an operand");
        let mut body = Body {
            ir: Constructor::new(module, &self.context, id, function, construct, &name_at),
            source: self,
            pool: Pool { module: &self.constants, local: constants },
            numbering: self.function_numbering(body_id, &table),
            lists,
            budget: Budget::for_function((extent.end - extent.start) as usize / 8),
            first_value,
            next_value: constants.end(),
            next_block: 0,
            most_locals: u64::from(parameters + (extent.end - extent.start) / BITS_PER_RECORD),
            position: extent.start,
            bundles: Vec::new(),
            segments: FxHashMap::default(),
            reached: [None; 2],
        };
        if let Some(&ty) = self.function_types.get(&self.blocks[body_id].1) {
            body.note_parameter_segments(ty);
        }
        body.read(id, block, entry, records).map_err(|error| body.ir.locate(error))?;
        table.locations = lists.locations.clone();
        // A body that is read again gives the same table.
        _ = self.metadata.functions[body_id].1.set(table);
        Ok(())
    }
}

impl Body<'_> {
    /// `entry` has been read, and if it is a record, is the first of `records`.
    fn read(&mut self, id: FunctionId, mut block: Block, mut entry: Entry, records: &mut [Record; 2]) -> Result<()> {
        self.lists.sites.clear();
        self.lists.locations.clear();
        self.lists.pending.clear();
        self.ir.begin(self.position);
        self.ir.cursor.function.debug.subprogram = self.source.bodies[id].subprogram;
        for index in 0..self.ir.header.signature.parameters.len() {
            self.ir.define(Local::new(2 * index), self.ir.parameter(index), self.position)?;
        }
        let [mut record, mut ahead] = records.each_mut();
        loop {
            match entry {
                Entry::Record if record.code == codes::BUNDLE => self.bundles.push(record.fields.clone()),
                Entry::Record if record.code == codes::LABEL_USERS => {}
                Entry::Record => {
                    entry = self.statement(record, &mut block, ahead)?;
                    std::mem::swap(&mut record, &mut ahead);
                    continue;
                }
                Entry::Block(extent) if extent.id == block::ATTACHMENTS => self.attachments(extent, record)?,
                Entry::Block(Extent { id: block::VALUE_NAMES | block::USE_LISTS, .. }) => {}
                Entry::Block(extent) => return Err(unknown(extent.start, "the function's block", extent.id)),
                Entry::End => break,
            }
            entry = block.next(record)?;
        }
        if self.ir.block != ir::Block::NONE || self.next_block == 0 {
            return Err(malformed(self.position, "the last block does not end with a terminator"));
        }
        for &(label, block) in &self.source.bodies[id].labels {
            self.ir.place_label(label, self.label(block.into())?)?;
        }
        self.ir.finish()
    }

    /// Constructs the instruction in `record`. Its location and the debug records before it are written after it, so
    /// this reads on into `ahead`, and returns the first entry that is neither.
    #[inline(always)]
    fn statement(&mut self, record: &Record, block: &mut Block, ahead: &mut Record) -> Result<Entry> {
        self.position = record.position;
        if self.ir.block == ir::Block::NONE {
            self.ir.start_block(self.label(self.next_block.into())?)?;
            self.next_block += 1;
        }
        let mut location = NodeId::NONE;
        let entry = loop {
            match (block.next(ahead)?, ahead.code) {
                (Entry::Record, codes::LOCATION) => location = self.add_location(ahead)?,
                (Entry::Record, codes::SAME_LOCATION) => location = self.last_location(),
                (Entry::Record, codes::VALUE_RECORD..=codes::DECLARE_VALUE_RECORD) => self.hold_record(ahead),
                (entry, _) => break entry,
            }
        };
        let (home, origin) = (self.ir.cursor.block, self.ir.start_instruction(record.position));
        self.ir.set_location(origin, location);
        let value = match self.source.types.has_segments() {
            false => self.instruction(record.code, &mut Fields(&record.fields))?,
            true => self.instruction_with_segments(record.code, &record.fields)?,
        };
        self.lists.sites.push(self.ir.site());
        if value != Value::NONE {
            self.ir.define(self.local(self.next_value.into())?, value, record.position)?;
            self.next_value += 1;
        }
        if !self.lists.pending.is_empty() {
            self.add_held_records(home)?;
        }
        Ok(entry)
    }

    /// Each record is pairs of a kind and a node, after an instruction unless they are the function's own.
    fn attachments(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let mut block = self.source.stream.open(extent);
        while block.next_record(record)? {
            let (instruction, pairs) = record.fields.as_rchunks();
            let site = instruction.first().map(|&index| self.lists.sites.get(index as usize).copied());
            let site = site
                .map(|site| site.ok_or_else(|| malformed(record.position, "an attachment has no instruction")))
                .transpose()?;
            for &[kind, node] in pairs {
                let locate = |error: Error| match site {
                    Some(site) => error.or_at(site.origin),
                    None => error.or_at(extent.start),
                };
                match (site, self.source.metadata.attachment(kind).map_err(locate)?, self.numbering.id(node)?) {
                    (Some(site), kind, node) => self.ir.attach(site, kind, node, &self.numbering)?,
                    (None, Attachment::Debug, node) => self.ir.cursor.function.debug.subprogram = node,
                    (None, Attachment::Associated, _)
                        if self.ir.module.symbols[self.ir.header.symbol].section.is_none() =>
                    {
                        let message = "in bitcode, `!associated` is supported on a function only if it has a section";
                        return Err(locate(Error::unsupported(message)));
                    }
                    (None, ..) => {}
                }
            }
        }
        Ok(())
    }

    /// The name of a value that is not the module's.
    #[inline(always)]
    fn local(&self, number: u64) -> Result<Local> {
        match number.wrapping_sub(self.first_value.into()) {
            index if index < self.most_locals => Ok(Local(2 * index as u32)),
            _ => Err(malformed(self.position, format_args!("value {number} is not defined"))),
        }
    }

    #[inline(always)]
    fn label(&self, block: u64) -> Result<Label> {
        if block >= self.most_locals {
            return Err(malformed(self.position, format_args!("block {block} is not defined")));
        }
        Ok(Label { local: Local(2 * block as u32 + 1), position: self.position })
    }
}
