//! A unit's tree of entries, and its bytes in `.debug_info` and `.debug_abbrev`.
//!
//! Entries and attributes lie in two flat vectors and are written in one pass. With a vector for each entry, as gimli
//! has them, writing took a quarter of the time for a C++ file.

use gimli::write::{Address, Relocation, Writer};
use gimli::{DwAt, DwForm, DwTag, SectionId};
use objwright_core::id::{IdVec, Span};
use rustc_hash::FxHashMap;

use crate::SectionData;

objwright_core::id! {
    pub struct Entry = "entry";
}

objwright_core::id! {
    struct AttributeId = "attribute";
}

impl Entry {
    pub const ROOT: Entry = Entry(0);
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Present,
    Reference(Entry),
    /// Without a zero byte.
    Text(&'a [u8]),
    Block(&'a [u8]),
    Expression(&'a SectionData),
    Address(Address),
    /// Into another debug section.
    Offset(SectionId, usize),
}

#[derive(Clone, Copy, Default)]
struct Node {
    tag: u16,
    first_child: Entry,
    last_child: Entry,
    next: Entry,
    first_attribute: AttributeId,
}

#[derive(Clone, Copy)]
struct Attribute {
    name: DwAt,
    form: DwForm,
    next: AttributeId,
    /// In `Tree::values`. A reference has no bytes yet, and `start` is its entry.
    bytes: Span,
    /// The first of the relocations there that can belong to it.
    relocations: u32,
}

pub struct Tree {
    nodes: IdVec<Entry, Node>,
    attributes: IdVec<AttributeId, Attribute>,
    values: SectionData,
}

impl Tree {
    pub fn new() -> Tree {
        let mut tree = Tree { nodes: IdVec::default(), attributes: IdVec::default(), values: SectionData::default() };
        tree.nodes.push(Node { tag: gimli::DW_TAG_compile_unit.0, ..Node::default() });
        tree
    }

    /// An entry that can be referred to and filled in before it has a place.
    pub fn reserve(&mut self) -> Entry {
        self.nodes.push(Node::default())
    }

    /// Makes a reserved entry the last child of `parent`.
    pub fn place(&mut self, entry: Entry, parent: Entry, tag: DwTag) {
        self.nodes[entry].tag = tag.0;
        match std::mem::replace(&mut self.nodes[parent].last_child, entry).get() {
            Some(before) => self.nodes[before].next = entry,
            None => self.nodes[parent].first_child = entry,
        }
    }

    pub fn add(&mut self, parent: Entry, tag: DwTag) -> Entry {
        let entry = self.reserve();
        self.place(entry, parent, tag);
        entry
    }

    pub fn tag(&self, entry: Entry) -> DwTag {
        DwTag(self.nodes[entry].tag)
    }

    /// Replaces any earlier value.
    pub fn set(&mut self, entry: Entry, name: DwAt, value: Value) {
        let (start, relocations) = (self.values.len(), self.values.relocations.len() as u32);
        let form = encode(value, &mut self.values);
        let bytes = match value {
            Value::Reference(target) => Span { start: target.0, end: target.0 },
            _ => Span::new(start, self.values.len()),
        };
        let attribute = Attribute { name, form, next: AttributeId::NONE, bytes, relocations };
        let added = AttributeId::new(self.attributes.len());
        let mut link = &mut self.nodes[entry].first_attribute;
        while let Some(id) = link.get() {
            let earlier = &mut self.attributes[id];
            if earlier.name == name {
                return *earlier = Attribute { next: earlier.next, ..attribute };
            }
            link = &mut earlier.next;
        }
        *link = added;
        self.attributes.push(attribute);
    }

    fn attributes_of(&self, node: &Node) -> impl Iterator<Item = &Attribute> {
        let at = |id: AttributeId| id.get().map(|id| &self.attributes[id]);
        std::iter::successors(at(node.first_attribute), move |attribute| at(attribute.next))
    }

    /// Appends the unit. Gives `None` if an entry lies within itself, or deeper than `most_depth`.
    pub fn write(
        &self,
        version: u16,
        most_depth: usize,
        info: &mut SectionData,
        table: &mut SectionData,
    ) -> Option<()> {
        let start = info.begin_length();
        info.put(&version.to_le_bytes());
        info.put(if version > 4 { &[gimli::DW_UT_compile.0, 8] } else { &[] });
        info.put_offset(SectionId::DebugAbbrev, table.len());
        info.put(if version > 4 { &[] } else { &[8] });

        let mut abbreviations = Abbreviations::default();
        let mut offsets: IdVec<Entry, u32> = IdVec::default();
        offsets.reset(self.nodes.len(), 0);
        let mut references: Vec<(u32, Entry)> = Vec::new();
        // What follows each entry whose children are being written.
        let mut later: Vec<Entry> = Vec::new();
        let mut next = Entry::ROOT;
        while let Some(entry) = next.get() {
            let node = &self.nodes[entry];
            offsets[entry] = (info.len() - start) as u32;
            info.put_unsigned(abbreviations.code(node, self.attributes_of(node), table));
            for attribute in self.attributes_of(node) {
                if attribute.form == gimli::DW_FORM_ref4 {
                    references.push((info.len() as u32, Entry(attribute.bytes.start)));
                    info.put(&[0; 4]);
                } else {
                    self.copy_value(attribute, info);
                }
            }
            later.extend(node.first_child.get().map(|_| node.next));
            if later.len() >= most_depth {
                return None;
            }
            next = node.first_child.get().unwrap_or(node.next);
            while next == Entry::NONE && !later.is_empty() {
                info.put(&[0]);
                next = later.pop()?;
            }
        }
        table.put(&[0]);
        references.into_iter().for_each(|(field, target)| info.patch(field as usize, offsets[target]));
        info.end_length(start);
        (!offsets.contains(&0)).then_some(())
    }

    fn copy_value(&self, attribute: &Attribute, info: &mut SectionData) {
        let bytes = attribute.bytes.range();
        let own = self.values.relocations[attribute.relocations as usize..].iter();
        let start = info.len();
        let moved =
            |relocation: &Relocation| Relocation { offset: relocation.offset - bytes.start + start, ..*relocation };
        info.relocations.extend(own.take_while(|relocation| relocation.offset < bytes.end).map(moved));
        info.put(&self.values.bytes.slice()[bytes]);
    }
}

#[inline]
fn encode(value: Value, out: &mut SectionData) -> DwForm {
    match value {
        Value::Unsigned(number) => {
            out.put_unsigned(number);
            gimli::DW_FORM_udata
        }
        Value::Signed(number) => {
            out.put_signed(number);
            gimli::DW_FORM_sdata
        }
        Value::Present => gimli::DW_FORM_flag_present,
        Value::Reference(_) => gimli::DW_FORM_ref4,
        Value::Text(text) => {
            out.put(text);
            out.put(&[0]);
            gimli::DW_FORM_string
        }
        Value::Block(bytes) => {
            out.put_unsigned(bytes.len() as u64);
            out.put(bytes);
            gimli::DW_FORM_block
        }
        Value::Expression(expression) => {
            out.put_unsigned(expression.len() as u64);
            out.put_all(expression);
            gimli::DW_FORM_exprloc
        }
        Value::Address(address) => {
            out.put_address(address);
            gimli::DW_FORM_addr
        }
        Value::Offset(section, offset) => {
            out.put_offset(section, offset);
            if section == SectionId::DebugStr { gimli::DW_FORM_strp } else { gimli::DW_FORM_sec_offset }
        }
    }
}

#[derive(Default)]
struct Abbreviations {
    /// By the tag, whether there are children, and each name and form.
    codes: FxHashMap<Vec<[u16; 2]>, u64>,
    key: Vec<[u16; 2]>,
}

impl Abbreviations {
    /// Adds the entry's abbreviation to `table` if it is new.
    fn code<'a>(
        &mut self,
        node: &Node,
        attributes: impl Iterator<Item = &'a Attribute>,
        table: &mut SectionData,
    ) -> u64 {
        self.key.clear();
        self.key.push([node.tag, node.first_child.get().is_some().into()]);
        self.key.extend(attributes.map(|attribute| [attribute.name.0, attribute.form.0]));
        if let Some(&code) = self.codes.get(&self.key) {
            return code;
        }
        let code = self.codes.len() as u64 + 1;
        self.codes.insert(self.key.clone(), code);
        table.put_abbreviation(code, self.key.iter().copied());
        code
    }
}
