//! The kinds of debug node, with the fields that reach DWARF.
//!
//! A field that is absent holds its default: `NodeId::NONE`, zero or an empty string. Tags, encodings and languages
//! are DWARF's numbers. Sizes, offsets and alignments are in bits.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Expression;

crate::id! {
    /// A node of a [`DebugSource`](super::DebugSource).
    pub struct NodeId = "!";
}

pub type Text<'a> = Cow<'a, [u8]>;

/// Has `NodeId::NONE` for each element that is not a node.
pub type List = SmallVec<[NodeId; 8]>;

macro_rules! nodes {
    ($($(#[$comment:meta])* $name:ident($ty:ty),)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Node<'a> {
            $($(#[$comment])* $name($ty),)*
            /// Metadata that says nothing to a debugger.
            Other,
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum NodeKind {
            $($name,)*
            Other,
        }

        impl Node<'_> {
            pub fn kind(&self) -> NodeKind {
                match self {
                    $(Node::$name(_) => NodeKind::$name,)*
                    Node::Other => NodeKind::Other,
                }
            }
        }
    };
}

nodes! {
    List(List),
    File(File<'a>),
    Unit(Unit<'a>),
    Subprogram(Subprogram<'a>),
    LexicalBlock(LexicalBlock),
    Location(Location),
    /// Also a module or a Fortran common block.
    Namespace(Namespace<'a>),
    Import(Import<'a>),
    BasicType(BasicType<'a>),
    /// A pointer, qualifier, typedef, member or base class.
    DerivedType(DerivedType<'a>),
    CompositeType(CompositeType<'a>),
    SubroutineType(SubroutineType<'a>),
    Subrange(Subrange),
    Enumerator(Enumerator<'a>),
    TemplateParameter(TemplateParameter<'a>),
    GlobalVariable(GlobalVariable<'a>),
    GlobalExpression(GlobalExpression),
    LocalVariable(LocalVariable<'a>),
    Label(Head<'a>),
    Expression(Expression),
}

macro_rules! head_of {
    ($node:expr) => {
        match $node {
            Node::Subprogram(Subprogram { head, .. })
            | Node::Namespace(Namespace { head, .. })
            | Node::Import(Import { head, .. })
            | Node::BasicType(BasicType { head, .. })
            | Node::DerivedType(DerivedType { head, .. })
            | Node::CompositeType(CompositeType { head, .. })
            | Node::SubroutineType(SubroutineType { head, .. })
            | Node::GlobalVariable(GlobalVariable { head, .. })
            | Node::LocalVariable(LocalVariable { head, .. })
            | Node::Label(head) => Some(head),
            _ => None,
        }
    };
}

impl<'a> Node<'a> {
    pub fn head(&self) -> Option<&Head<'a>> {
        head_of!(self)
    }

    pub fn head_mut(&mut self) -> Option<&mut Head<'a>> {
        head_of!(self)
    }
}

bitflags::bitflags! {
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
        /// Of a subprogram or global variable, as is the next.
        const LOCAL = 1 << 20;
        const DEFINITION = 1 << 21;
        const DELETED = 1 << 22;
        const MAIN = 1 << 23;
    }
}

/// What everything that the source declares has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head<'a> {
    pub name: Text<'a>,
    pub scope: NodeId,
    pub file: NodeId,
    pub line: u32,
    pub alignment: u32,
    pub flags: NodeFlags,
}

/// An integer sign-extended from `bits`, or the bits of a float. One that has no type has 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub value: i128,
    pub bits: u32,
}

impl Number {
    /// `bits` is between 1 and 128.
    pub fn new(value: i128, bits: u32) -> Number {
        Number { value: value << (128 - bits) >> (128 - bits), bits }
    }

    /// From at most two words, the least significant first.
    pub fn from_words(words: &[u64], bits: u32) -> Number {
        Number::new(words.iter().rev().fold(0, |high: i128, &low| high << 64 | i128::from(low)), bits)
    }
}

/// A field that may hold a constant or refer to a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Also a constant that DWARF cannot hold.
    #[default]
    Absent,
    Node(NodeId),
    Number(Number),
}

impl Operand {
    #[inline]
    pub fn node(self) -> NodeId {
        if let Operand::Node(id) = self { id } else { NodeId::NONE }
    }

    /// The low bits of a number, else zero.
    #[inline]
    pub fn unsigned(self) -> u64 {
        if let Operand::Number(number) = self { number.value as u64 } else { 0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct File<'a> {
    pub name: Text<'a>,
    pub directory: Text<'a>,
    pub md5: Option<[u8; 16]>,
}

impl File<'_> {
    /// Checksums of other kinds are longer.
    pub fn md5_of_checksum(digits: &[u8]) -> Option<[u8; 16]> {
        let digits = str::from_utf8(digits).ok().filter(|digits| digits.len() == 32)?;
        u128::from_str_radix(digits, 16).ok().map(u128::to_be_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit<'a> {
    pub language: u16,
    pub file: NodeId,
    pub producer: Text<'a>,
    /// It only gives locations to remarks and profiles, and nothing is written for it.
    pub is_silent: bool,
    /// A list of [`GlobalExpression`]s. The next three are lists too.
    pub globals: NodeId,
    pub enums: NodeId,
    pub retained_types: NodeId,
    pub imports: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subprogram<'a> {
    pub head: Head<'a>,
    pub linkage_name: Text<'a>,
    /// A [`SubroutineType`].
    pub ty: NodeId,
    /// The line of the opening brace.
    pub scope_line: u32,
    pub unit: NodeId,
    pub declaration: NodeId,
    pub containing_type: NodeId,
    pub virtual_index: u32,
    pub template_parameters: NodeId,
    /// A list of the variables, labels and imports to show even if no code mentions them.
    pub retained: NodeId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LexicalBlock {
    pub scope: NodeId,
    pub file: NodeId,
    /// It opens no scope, and only says that the code comes from another file.
    pub only_names_file: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: NodeId,
    /// The location of the call that this code was inlined at.
    pub inlined_at: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace<'a> {
    pub tag: u16,
    pub head: Head<'a>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Import<'a> {
    pub tag: u16,
    pub head: Head<'a>,
    pub entity: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BasicType<'a> {
    pub tag: u16,
    pub head: Head<'a>,
    pub size: u64,
    pub encoding: u8,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DerivedType<'a> {
    pub tag: u16,
    pub head: Head<'a>,
    pub base: NodeId,
    pub size: u64,
    pub offset: u64,
    /// A static member's value, a variant's discriminant, or the class of a pointer to a member.
    pub extra: Operand,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CompositeType<'a> {
    pub tag: u16,
    pub head: Head<'a>,
    pub base: NodeId,
    pub size: u64,
    /// A list of members, methods, enumerators or subranges.
    pub elements: NodeId,
    pub vtable_holder: NodeId,
    /// The member that says which variant is present.
    pub discriminator: NodeId,
    pub template_parameters: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SubroutineType<'a> {
    /// Has only flags.
    pub head: Head<'a>,
    /// A list of the result, then the parameters. None stands for `void`, or at the end for `...`.
    pub types: NodeId,
}

/// One dimension of an array. Each field is a number or a variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Subrange {
    pub count: Operand,
    pub lower_bound: Operand,
    pub upper_bound: Operand,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Enumerator<'a> {
    pub name: Text<'a>,
    pub value: i128,
    pub is_unsigned: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TemplateParameter<'a> {
    pub tag: u16,
    pub name: Text<'a>,
    pub ty: NodeId,
    /// A constant, or the list of a pack's parameters.
    pub value: Operand,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GlobalVariable<'a> {
    pub head: Head<'a>,
    pub linkage_name: Text<'a>,
    pub ty: NodeId,
    /// The static member that this defines.
    pub declaration: NodeId,
    pub template_parameters: NodeId,
}

/// Where a global variable, or a part of one, lies relative to the symbol that this is attached to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GlobalExpression {
    pub variable: NodeId,
    pub expression: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalVariable<'a> {
    pub head: Head<'a>,
    pub ty: NodeId,
    /// Counted from 1; 0 if it is no parameter.
    pub argument: u32,
}
