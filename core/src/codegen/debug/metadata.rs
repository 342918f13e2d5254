//! Reads metadata nodes from their text, one at a time and only when something asks.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::error::{Error, Position, Result};
use crate::input::text::{Lexer, unescape};
use crate::ir::{MetadataId, Type};

/// Metadata in LLVM's syntax, which the reader has indexed or a builder has written.
pub trait Metadata: Sync {
    fn text(&self) -> &[u8];
    /// Where the node starts in the text, after its `=`.
    fn definition(&self, id: MetadataId) -> Option<Position>;
    /// The operands of `llvm.dbg.cu`.
    fn units(&self) -> &[MetadataId];
}

crate::id! {
    /// A node, by its position in the text, so that one written in place has an id too.
    pub struct NodeId = "node";
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'t> {
    /// Left out, `null`, or a constant that DWARF cannot hold.
    Absent,
    Node(NodeId),
    /// `bits` is that of its type, or 128 if it has none. A float is given by its bits.
    Number {
        value: i128,
        bits: u32,
    },
    /// With its escapes still in it.
    Text(&'t [u8]),
    /// Such as `DW_TAG_member`.
    Word(&'t [u8]),
}

bitflags::bitflags! {
    /// Those of `flags` and `spFlags` that reach DWARF.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct NodeFlags: u32 {
        const PRIVATE = 1;
        const PROTECTED = 1 << 1;
        const PUBLIC = 1 << 2;
        const DECLARATION = 1 << 3;
        const VIRTUAL = 1 << 4;
        const PURE_VIRTUAL = 1 << 5;
        const ARTIFICIAL = 1 << 6;
        const EXPLICIT = 1 << 7;
        const PROTOTYPED = 1 << 8;
        const OBJECT_POINTER = 1 << 9;
        const VECTOR = 1 << 10;
        const STATIC_MEMBER = 1 << 11;
        const REFERENCE = 1 << 12;
        const RVALUE_REFERENCE = 1 << 13;
        const EXPORT_SYMBOLS = 1 << 14;
        const BIT_FIELD = 1 << 15;
        const NO_RETURN = 1 << 16;
        const PASS_BY_VALUE = 1 << 17;
        const PASS_BY_REFERENCE = 1 << 18;
        const ENUM_CLASS = 1 << 19;
        const LOCAL = 1 << 20;
        const DEFINITION = 1 << 21;
        const DELETED = 1 << 22;
        const MAIN = 1 << 23;
    }
}

impl NodeFlags {
    fn of_word(word: &[u8]) -> NodeFlags {
        match word {
            b"DIFlagPrivate" => Self::PRIVATE,
            b"DIFlagProtected" => Self::PROTECTED,
            b"DIFlagPublic" => Self::PUBLIC,
            b"DIFlagFwdDecl" => Self::DECLARATION,
            b"DIFlagVirtual" | b"DISPFlagVirtual" => Self::VIRTUAL,
            b"DISPFlagPureVirtual" => Self::PURE_VIRTUAL,
            b"DIFlagArtificial" => Self::ARTIFICIAL,
            b"DIFlagExplicit" => Self::EXPLICIT,
            b"DIFlagPrototyped" => Self::PROTOTYPED,
            b"DIFlagObjectPointer" => Self::OBJECT_POINTER,
            b"DIFlagVector" => Self::VECTOR,
            b"DIFlagStaticMember" => Self::STATIC_MEMBER,
            b"DIFlagLValueReference" => Self::REFERENCE,
            b"DIFlagRValueReference" => Self::RVALUE_REFERENCE,
            b"DIFlagExportSymbols" => Self::EXPORT_SYMBOLS,
            b"DIFlagBitField" => Self::BIT_FIELD,
            b"DIFlagNoReturn" => Self::NO_RETURN,
            b"DIFlagTypePassByValue" => Self::PASS_BY_VALUE,
            b"DIFlagTypePassByReference" => Self::PASS_BY_REFERENCE,
            b"DIFlagEnumClass" => Self::ENUM_CLASS,
            b"DISPFlagLocalToUnit" => Self::LOCAL,
            b"DISPFlagDefinition" => Self::DEFINITION,
            b"DISPFlagDeleted" => Self::DELETED,
            b"DISPFlagMainSubprogram" => Self::MAIN,
            _ => Self::empty(),
        }
    }
}

/// A node such as `!DIFile(…)`. A field of the wrong kind counts as absent.
pub struct Node<'t> {
    pub id: NodeId,
    /// Such as `DIFile`.
    pub kind: &'t [u8],
    pub flags: NodeFlags,
    fields: SmallVec<[(&'t [u8], Field<'t>); 12]>,
}

impl<'t> Node<'t> {
    #[inline]
    pub fn field(&self, key: &str) -> Field<'t> {
        self.fields.iter().find(|field| field.0 == key.as_bytes()).map_or(Field::Absent, |field| field.1)
    }

    #[inline]
    pub fn node(&self, key: &str) -> NodeId {
        self.field(key).node()
    }

    #[inline]
    pub fn number(&self, key: &str) -> u64 {
        self.field(key).number()
    }

    /// The string up to any zero byte, which DWARF cannot hold.
    #[inline]
    pub fn text(&self, key: &str) -> Cow<'t, [u8]> {
        let Field::Text(raw) = self.field(key) else { return Cow::Borrowed(&[]) };
        let mut text = unescape(raw);
        if let Some(end) = memchr::memchr(0, &text) {
            text.to_mut().truncate(end);
        }
        text
    }
}

impl Field<'_> {
    #[inline]
    pub fn node(self) -> NodeId {
        if let Field::Node(id) = self { id } else { NodeId::NONE }
    }

    #[inline]
    pub fn number(self) -> u64 {
        if let Field::Number { value, .. } = self { value as u64 } else { 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Nodes<'t> {
    text: &'t [u8],
    metadata: &'t dyn Metadata,
}

impl<'t> Nodes<'t> {
    pub fn new(metadata: &'t dyn Metadata) -> Nodes<'t> {
        Nodes { text: metadata.text(), metadata }
    }

    /// `NodeId::NONE` if it is not defined.
    #[inline]
    pub fn find(&self, id: MetadataId) -> NodeId {
        self.metadata.definition(id).map_or(NodeId::NONE, NodeId)
    }

    pub fn units(&self) -> impl Iterator<Item = NodeId> {
        self.metadata.units().iter().map(|&id| self.find(id))
    }

    /// The node's kind, which is empty for a tuple, and a lexer at its opening bracket.
    #[inline]
    fn open(&self, id: NodeId) -> (&'t [u8], Lexer<'t>) {
        let mut lexer = Lexer::new(self.text, id.0);
        lexer.eat_word("distinct");
        lexer.eat(b'!');
        (lexer.word(), lexer)
    }

    pub fn kind(&self, id: NodeId) -> &'t [u8] {
        self.open(id).0
    }

    /// A lexer inside the parentheses of a node that must be of this kind.
    #[inline]
    pub(super) fn open_as(&self, id: NodeId, kind: &str) -> Result<Lexer<'t>> {
        let (found, mut lexer) = self.open(id);
        if found == kind.as_bytes() && lexer.eat(b'(') { Ok(lexer) } else { Err(misused(id, &format!("a `{kind}`"))) }
    }

    pub fn read(&self, id: NodeId) -> Result<Node<'t>> {
        let (kind, mut lexer) = self.open(id);
        if !lexer.eat(b'(') {
            return Err(misused(id, "debug information"));
        }
        let mut node = Node { id, kind, flags: NodeFlags::empty(), fields: SmallVec::new() };
        while let Some(key) = next_key(&mut lexer)? {
            if matches!(key, b"flags" | b"spFlags") && lexer.peek() != b'"' {
                node.flags |= NodeFlags::of_word(lexer.word());
                while lexer.eat(b'|') {
                    node.flags |= NodeFlags::of_word(lexer.word());
                }
            } else {
                node.fields.push((key, self.field(&mut lexer)?));
            }
        }
        Ok(node)
    }

    pub fn read_as(&self, id: NodeId, kind: &str) -> Result<Node<'t>> {
        self.open_as(id, kind).and_then(|_| self.read(id))
    }

    /// The operands of a tuple, with `NodeId::NONE` for any that is not a node. An absent tuple is empty.
    pub fn elements(&self, id: NodeId) -> Result<SmallVec<[NodeId; 8]>> {
        let mut elements = SmallVec::new();
        if id == NodeId::NONE {
            return Ok(elements);
        }
        let (_, mut lexer) = self.open(id);
        if !lexer.eat(b'{') {
            return Err(misused(id, "a list such as `!{!1, !2}`"));
        }
        while !lexer.eat(b'}') {
            elements.push(self.field(&mut lexer)?.node());
            lexer.eat(b',');
        }
        Ok(elements)
    }

    #[inline]
    pub(super) fn field(&self, lexer: &mut Lexer<'t>) -> Result<Field<'t>> {
        let position = lexer.position();
        match (lexer.peek(), lexer.peek_second()) {
            (b'!', b'0'..=b'9') => match self.metadata.definition(MetadataId(lexer.number_after_sigil()?)) {
                Some(definition) => Ok(Field::Node(NodeId(definition))),
                None => Err(lexer.token_error(position, "is not defined")),
            },
            (b'"', _) => lexer.raw_string().map(Field::Text),
            (b'0'..=b'9', _) if lexer.digits(lexer.at).1 - lexer.at < 20 => {
                Ok(Field::Number { value: lexer.unsigned()?.into(), bits: 128 })
            }
            _ => uncommon_field(lexer),
        }
    }
}

/// The next `key:` of a node, or `None` at its end.
#[inline]
pub(super) fn next_key<'t>(lexer: &mut Lexer<'t>) -> Result<Option<&'t [u8]>> {
    lexer.eat(b',');
    if lexer.peek() == b')' {
        return Ok(None);
    }
    let key = lexer.word();
    lexer.expect(b':').map(|()| Some(key))
}

fn uncommon_field<'t>(lexer: &mut Lexer<'t>) -> Result<Field<'t>> {
    let position = lexer.position();
    if lexer.eat_word("distinct") || lexer.peek() == b'!' {
        return lexer.skip_inline_node().map(|()| Field::Node(NodeId(position)));
    }
    let ty = match (lexer.peek_word(), lexer.digits(lexer.at + 1).0) {
        ([b'0'..=b'9' | b'-', ..], _) => Some(Type::I128),
        ([b'i', b'1'..=b'9', ..], bits @ 1..=128) => Some(Type::integer(bits as u32)),
        (b"float", _) => Some(Type::FLOAT),
        (b"double", _) => Some(Type::DOUBLE),
        _ => None,
    };
    let word = if lexer.peek().is_ascii_alphabetic() { lexer.word() } else { &[] };
    let field = match (word, ty.and_then(|ty| Some((ty.bits(), lexer.scalar_literal(ty)?)))) {
        (_, Some((bits, words))) => {
            let value = words.iter().rev().fold(0, |high: i128, &low| high << 64 | i128::from(low));
            Field::Number { value: value << (128 - bits) >> (128 - bits), bits }
        }
        (b"true" | b"false", _) => Field::Number { value: (word == b"true").into(), bits: 128 },
        (b"null" | b"", _) => Field::Absent,
        _ if matches!(lexer.peek(), b',' | b')') => Field::Word(word),
        _ => Field::Absent,
    };
    lexer.skip_to_separator()?;
    if lexer.position() == position { Err(lexer.expected("a value")) } else { Ok(field) }
}

#[cold]
pub fn misused(id: NodeId, wanted: &str) -> Error {
    match id.get() {
        Some(id) => Error::at(id.0, format!("this metadata node is used where {wanted} belongs")),
        None => Error::new(format!("the debug information lacks {wanted} that it needs")),
    }
}
