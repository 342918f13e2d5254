//! The first pass: finds the module's blocks and records, and then reads its tables, each after those that it needs.

use super::constants::Constants;
use super::metadata::{Roots, Table};
use super::stream::{Entry, Extent, Record, malformed, unknown};
use super::types::TypeTable;
use super::{Source, attributes};
use crate::error::{Error, Position, Result};
use crate::id::Span;
use crate::input::construct::{self, Setting, TargetTables};
use crate::ir::Module;
use crate::ir::debug::NodeId;
use crate::options::Options;

/// The kinds of block.
pub mod block {
    pub const SHARED_ABBREVIATIONS: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const USE_LISTS: u64 = 18;
    pub const MODULE_PATHS: u64 = 19;
    pub const THIN_SUMMARY: u64 = 20;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    pub const FULL_SUMMARY: u64 = 24;
    pub const SYNC_SCOPES: u64 = 26;
}

const VERSION: u64 = 1;
const TRIPLE: u64 = 2;
const DATA_LAYOUT: u64 = 3;
const ASSEMBLY: u64 = 4;
const SECTION_NAME: u64 = 5;
pub const VARIABLE: u64 = 7;
pub const FUNCTION: u64 = 8;
const COLLECTOR_NAME: u64 = 11;
const COMDAT: u64 = 12;
const NAMES_OFFSET: u64 = 13;
pub const ALIAS: u64 = 14;
const SOURCE_FILENAME: u64 = 16;
const HASH: u64 = 17;
pub const INDIRECT_FUNCTION: u64 = 18;

/// The record of a global value or a comdat.
#[derive(Clone, Copy)]
pub struct Item<'t> {
    pub code: u64,
    pub position: Position,
    pub name: &'t [u8],
    /// In `Outline::fields`: those after the name.
    fields: Span,
}

#[derive(Default)]
pub struct Outline<'t> {
    triple: Option<Setting<'t>>,
    layout: Option<Setting<'t>>,
    pub assembly: Vec<Setting<'t>>,
    pub sections: Vec<Vec<u8>>,
    pub comdats: Vec<Item<'t>>,
    /// In the order of their values' numbers.
    pub items: Vec<Item<'t>>,
    fields: Vec<u64>,
    blocks: Vec<Extent>,
    pub roots: Roots,
}

impl Outline<'_> {
    /// Later versions add fields at the end, so a missing one is zero.
    pub fn fields<const N: usize>(&self, item: Item) -> [u64; N] {
        let fields = &self.fields[item.fields.range()];
        std::array::from_fn(|index| fields.get(index).copied().unwrap_or(0))
    }

    fn blocks(&self, id: u64) -> impl Iterator<Item = Extent> {
        self.blocks.iter().copied().filter(move |extent| extent.id == id)
    }

    fn only_block(&self, id: u64) -> Result<Option<Extent>> {
        match self.blocks(id).nth(1) {
            Some(second) => Err(malformed(second.start, format!("the module has two blocks of kind {id}"))),
            None => Ok(self.blocks(id).next()),
        }
    }
}

impl<'t> Source<'t> {
    pub(super) fn read(&mut self, module: &mut Module, options: &Options, targets: TargetTables) -> Result<()> {
        let mut outline = self.outline(module)?;
        self.context =
            construct::set_target(module, options, targets, outline.triple.as_ref(), outline.layout.as_ref())?;
        self.read_tables(module, &mut outline)?;

        let numbering = self.module_numbering();
        let mut named: Vec<(&[u8], Vec<NodeId>)> = Vec::new();
        for (name, numbers) in &outline.roots.named {
            named.push((name, numbers.iter().map(|&number| numbering.id(number)).collect::<Result<_>>()?));
        }
        let named = |name: &str| named.iter().find(|it| it.0 == name.as_bytes()).map_or(&[][..], |it| &it.1);
        let mut context = std::mem::take(&mut self.context);
        construct::apply_module_flags(module, &mut context, &self.module_numbering(), named)?;
        self.metadata.units = named("llvm.dbg.cu").to_vec();
        self.context = context;
        self.read_globals(module, &outline)
    }

    fn read_tables(&mut self, module: &mut Module, outline: &mut Outline<'t>) -> Result<()> {
        if let Some(extent) = outline.only_block(block::SHARED_ABBREVIATIONS)? {
            self.stream.read_shared(extent)?;
        }
        if let Some(extent) = outline.only_block(block::TYPES)? {
            self.types = TypeTable::read(self.stream.open(extent), &module.types)?;
        }
        if let Some((groups, lists)) =
            outline.only_block(block::ATTRIBUTE_GROUPS)?.zip(outline.only_block(block::ATTRIBUTE_LISTS)?)
        {
            self.attributes = attributes::Lists::read(self.stream.open(groups), self.stream.open(lists), &self.types)?;
        }
        self.declare_globals(module, outline)?;
        let mut record = Record::default();
        for extent in outline.blocks(block::CONSTANTS) {
            Constants::read(&mut self.constants, self.stream.open(extent), &self.types, &module.types, &mut record)?;
        }
        for extent in outline.blocks(block::BUNDLE_TAGS) {
            let mut block = self.stream.open(extent);
            while block.next_record(&mut record)? {
                self.bundle_tags.push(record.text_from(0));
            }
        }
        outline
            .blocks(block::METADATA_KINDS)
            .try_for_each(|extent| self.metadata.read_kinds(self.stream.open(extent)))?;
        if let Some(extent) = outline.only_block(block::METADATA)? {
            self.metadata.module = Table::read(&self.stream, extent, &mut record, &mut outline.roots)?;
        }
        // Bodies come in the order of the functions that have them.
        let has_body = |&(_, &item): &(u32, &Item)| item.code == FUNCTION && outline.fields::<3>(item)[2] == 0;
        let mut extents = outline.blocks(block::FUNCTION);
        for (number, item) in (0..).zip(&outline.items).filter(has_body) {
            let extent = extents.next().ok_or_else(|| malformed(item.position, "this function's body is missing"))?;
            self.metadata.add_function(extent);
            self.blocks.push((extent, number));
        }
        extents.next().map_or(Ok(()), |extra| Err(malformed(extra.start, "a body belongs to no function")))
    }

    /// The module's block, and the strings that hold its names.
    fn find_module(&self) -> Result<(Extent, &'t [u8], Option<u32>)> {
        const WRITER: u64 = 1;
        const EPOCH: u64 = 2;
        let (mut record, mut module, mut strings) = (Record::default(), None, None);
        let mut writer: Option<u32> = None;
        let (blocks, rest) = self.stream.top_level()?;
        let several =
            || Error::unsupported("a file of several modules is not supported: take them apart with `llvm-modextract`");
        for extent in blocks {
            let mut block = self.stream.open(extent);
            match extent.id {
                block::MODULE if module.replace(extent).is_some() => return Err(several()),
                block::STRINGS if block.next_record(&mut record)? => {
                    strings = Some(&self.stream.bytes[record.blob.range()])
                }
                block::IDENTIFICATION => {
                    while block.next_record(&mut record)? {
                        if record.code == WRITER {
                            writer = construct::version_in_ident(&String::from_utf8_lossy(&record.text_from(0)));
                        } else if record.code == EPOCH && record.get(0) != 0 {
                            return Err(unknown(record.position, "the epoch", record.get(0)));
                        }
                    }
                }
                _ => {}
            }
        }
        // Archives and sections pad what they hold.
        match rest.iter().position(|byte| !b"\0\n".contains(byte)) {
            Some(start) if super::is_bitcode(&rest[start..]) => Err(several()),
            Some(_) => Err(malformed(0, "it is cut short, or something else follows it")),
            None => module
                .zip(strings)
                .map(|(module, strings)| (module, strings, writer))
                .ok_or_else(|| malformed(0, "it is cut short, or from before LLVM 5")),
        }
    }

    fn outline(&self, module: &mut Module) -> Result<Outline<'t>> {
        let (extent, strings, writer) = self.find_module()?;
        module.flags.llvm_version = writer;
        let (mut block, mut record, mut outline) = (self.stream.open(extent), Record::default(), Outline::default());
        loop {
            match block.next(&mut record)? {
                Entry::Record => outline.add_record(&record, strings, module)?,
                Entry::Block(extent) => match extent.id {
                    block::VALUE_NAMES | block::USE_LISTS | block::SYNC_SCOPES => {}
                    block::MODULE_PATHS | block::THIN_SUMMARY | block::FULL_SUMMARY => {}
                    block::SHARED_ABBREVIATIONS
                    | block::ATTRIBUTE_LISTS..=block::FUNCTION
                    | block::METADATA
                    | block::TYPES
                    | block::BUNDLE_TAGS
                    | block::METADATA_KINDS => outline.blocks.push(extent),
                    id => return Err(unknown(extent.start, "the module's block", id)),
                },
                Entry::End => return Ok(outline),
            }
        }
    }
}

impl<'t> Outline<'t> {
    fn add_record(&mut self, record: &Record, strings: &'t [u8], module: &mut Module) -> Result<()> {
        let &Record { code, position, .. } = record;
        let setting = || Some((position, record.text_from(0).into())).filter(|_| !record.fields.is_empty());
        match code {
            VERSION if record.get(0) != 2 => return Err(unknown(position, "the module's version", record.get(0))),
            VERSION | NAMES_OFFSET | HASH => {}
            TRIPLE => self.triple = setting(),
            DATA_LAYOUT => self.layout = setting(),
            ASSEMBLY => {
                let text = record.text_from(0);
                let lines = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n');
                self.assembly.extend(lines.map(|line| (position, line.to_vec().into())));
            }
            SECTION_NAME => self.sections.push(record.text_from(0)),
            COLLECTOR_NAME => crate::input::construct::check_collector(&record.text_from(0))?,
            SOURCE_FILENAME => module.source_filename = setting().map(|(_, name)| name.into()),
            VARIABLE | FUNCTION | ALIAS | INDIRECT_FUNCTION | COMDAT => {
                let [offset, length] = record.first()?;
                let name = strings.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
                let name = name.ok_or_else(|| malformed(position, "a name lies outside the strings"))?;
                let item = Item {
                    code,
                    position,
                    name,
                    fields: Span::append(&mut self.fields, record.fields[2..].iter().copied()),
                };
                if code == COMDAT { self.comdats.push(item) } else { self.items.push(item) }
            }
            _ => return Err(unknown(position, "the module's record", code)),
        }
        Ok(())
    }
}
