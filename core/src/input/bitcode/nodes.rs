//! Decodes debug nodes from their records, one at a time and only when something asks.

use super::Source;
use super::metadata::{ARGUMENT_LIST, DISTINCT_TUPLE, Item, Numbering, TUPLE, VALUE};
use super::stream::{Record, signed, unknown};
use crate::error::{Position, Result};
use crate::ir::debug::*;

const LOCATION: u64 = 7;
const GENERIC: u64 = 12;
const SUBRANGE: u64 = 13;
const ENUMERATOR: u64 = 14;
const BASIC_TYPE: u64 = 15;
const FILE: u64 = 16;
const DERIVED_TYPE: u64 = 17;
const COMPOSITE_TYPE: u64 = 18;
const SUBROUTINE_TYPE: u64 = 19;
const UNIT: u64 = 20;
const SUBPROGRAM: u64 = 21;
const LEXICAL_BLOCK: u64 = 22;
const LEXICAL_BLOCK_FILE: u64 = 23;
const NAMESPACE: u64 = 24;
const TEMPLATE_TYPE: u64 = 25;
const TEMPLATE_VALUE: u64 = 26;
const GLOBAL_VARIABLE: u64 = 27;
const LOCAL_VARIABLE: u64 = 28;
pub const EXPRESSION: u64 = 29;
const OBJECTIVE_C_PROPERTY: u64 = 30;
const IMPORT: u64 = 31;
const MODULE: u64 = 32;
const MACRO: u64 = 33;
const MACRO_FILE: u64 = 34;
const GLOBAL_EXPRESSION: u64 = 37;
const LABEL: u64 = 40;
const STRING_TYPE: u64 = 41;
const COMMON_BLOCK: u64 = 44;
const GENERIC_SUBRANGE: u64 = 45;
const ASSIGNMENT: u64 = 47;
const SUBRANGE_TYPE: u64 = 48;
const FIXED_POINT_TYPE: u64 = 49;

/// Each with its bit in LLVM's `DIFlags`. The two lowest hold the access.
const FLAGS: [(NodeFlags, u32); 16] = [
    (NodeFlags::DECLARATION, 2),
    (NodeFlags::VIRTUAL, 5),
    (NodeFlags::ARTIFICIAL, 6),
    (NodeFlags::EXPLICIT, 7),
    (NodeFlags::PROTOTYPED, 8),
    (NodeFlags::OBJECT_POINTER, 10),
    (NodeFlags::VECTOR, 11),
    (NodeFlags::STATIC_MEMBER, 12),
    (NodeFlags::REFERENCE, 13),
    (NodeFlags::RVALUE_REFERENCE, 14),
    (NodeFlags::EXPORT_SYMBOLS, 15),
    (NodeFlags::BIT_FIELD, 19),
    (NodeFlags::NO_RETURN, 20),
    (NodeFlags::PASS_BY_VALUE, 22),
    (NodeFlags::PASS_BY_REFERENCE, 23),
    (NodeFlags::ENUM_CLASS, 24),
];

/// Likewise in `DISPFlags`.
const SUBPROGRAM_FLAGS: [(NodeFlags, u32); 6] = [
    (NodeFlags::VIRTUAL, 0),
    (NodeFlags::PURE_VIRTUAL, 1),
    (NodeFlags::LOCAL, 2),
    (NodeFlags::DEFINITION, 3),
    (NodeFlags::MAIN, 8),
    (NodeFlags::DELETED, 9),
];

fn flags_among(table: &[(NodeFlags, u32)], bits: u64) -> NodeFlags {
    table.iter().filter(|&&(_, bit)| bits >> bit & 1 != 0).map(|&(flag, _)| flag).collect()
}

fn flags(bits: u64) -> NodeFlags {
    let access = [NodeFlags::empty(), NodeFlags::PRIVATE, NodeFlags::PROTECTED, NodeFlags::PUBLIC];
    access[bits as usize & 3] | flags_among(&FLAGS, bits)
}

impl DebugSource for Source<'_> {
    fn units(&self) -> &[NodeId] {
        &self.metadata.units
    }

    fn decode(&self, id: NodeId) -> Result<Node<'_>> {
        let (numbering, number) = self.find_node(id);
        match numbering.item(number)? {
            Item::String(_) => Ok(Node::Other),
            Item::Location(location) => Ok(Node::Location(location)),
            Item::Record(mut block) => {
                let mut record = Record { fields: Vec::with_capacity(32), ..Record::default() };
                block.next_record(&mut record)?;
                Fields { numbering, record: &record }.node().map_err(|error| error.or_at(record.position))
            }
        }
    }

    fn kind_of(&self, id: NodeId) -> NodeKind {
        let (numbering, number) = self.find_node(id);
        match numbering.item(number) {
            Ok(Item::Location(_)) => NodeKind::Location,
            Ok(Item::Record(block)) => block.peek_code().map_or(NodeKind::Other, kind_of_code),
            _ => NodeKind::Other,
        }
    }

    fn position(&self, id: NodeId) -> Option<Position> {
        let (numbering, number) = self.find_node(id);
        if let Ok(Item::Record(block)) = numbering.item(number) { Some(block.position()) } else { None }
    }
}

fn kind_of_code(code: u64) -> NodeKind {
    match code {
        TUPLE | DISTINCT_TUPLE => NodeKind::List,
        FILE => NodeKind::File,
        UNIT => NodeKind::Unit,
        SUBPROGRAM => NodeKind::Subprogram,
        LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => NodeKind::LexicalBlock,
        LOCATION => NodeKind::Location,
        NAMESPACE | MODULE | COMMON_BLOCK => NodeKind::Namespace,
        IMPORT => NodeKind::Import,
        BASIC_TYPE | STRING_TYPE | FIXED_POINT_TYPE => NodeKind::BasicType,
        DERIVED_TYPE | SUBRANGE_TYPE => NodeKind::DerivedType,
        COMPOSITE_TYPE => NodeKind::CompositeType,
        SUBROUTINE_TYPE => NodeKind::SubroutineType,
        SUBRANGE => NodeKind::Subrange,
        ENUMERATOR => NodeKind::Enumerator,
        TEMPLATE_TYPE | TEMPLATE_VALUE => NodeKind::TemplateParameter,
        GLOBAL_VARIABLE => NodeKind::GlobalVariable,
        GLOBAL_EXPRESSION => NodeKind::GlobalExpression,
        LOCAL_VARIABLE => NodeKind::LocalVariable,
        LABEL => NodeKind::Label,
        EXPRESSION => NodeKind::Expression,
        _ => NodeKind::Other,
    }
}

/// A node's record. Field 0 says whether it is distinct, and which layout the others have.
struct Fields<'a, 'r> {
    numbering: Numbering<'a>,
    record: &'r Record,
}

impl<'a> Fields<'a, '_> {
    fn number(&self, index: usize) -> u64 {
        self.record.get(index)
    }

    fn small(&self, index: usize) -> u32 {
        self.number(index) as u32
    }

    fn tag(&self) -> u16 {
        self.number(1) as u16
    }

    fn link(&self, index: usize) -> Result<NodeId> {
        self.numbering.optional(self.number(index))
    }

    fn text(&self, index: usize) -> Result<Text<'a>> {
        self.numbering.string(self.number(index)).map(Text::Borrowed)
    }

    fn operand(&self, index: usize) -> Result<Operand> {
        self.numbering.operand(self.number(index))
    }

    /// Since LLVM 21, a size or offset is a node if field 0 says so.
    fn size(&self, index: usize) -> Result<u64> {
        let bit = if self.record.code == COMPOSITE_TYPE { 4 } else { 2 };
        if self.number(0) & bit == 0 { Ok(self.number(index)) } else { self.operand(index).map(Operand::unsigned) }
    }

    /// From the places of the name, the scope, the file and the line.
    fn head(&self, [name, scope, file, line]: [usize; 4]) -> Result<Head<'a>> {
        let (name, scope, file) = (self.text(name)?, self.link(scope)?, self.link(file)?);
        Ok(Head { name, scope, file, line: self.small(line), ..Head::default() })
    }

    /// Derived and composite types start alike.
    fn type_head(&self) -> Result<Head<'a>> {
        Ok(Head { alignment: self.small(8), flags: flags(self.number(10)), ..self.head([2, 5, 3, 4])? })
    }

    fn node(&self) -> Result<Node<'a>> {
        let namespace = |tag: gimli::DwTag, head: Head<'a>| Node::Namespace(Namespace { tag: tag.0, head });
        Ok(match self.record.code {
            TUPLE | DISTINCT_TUPLE => Node::List(
                self.record.fields.iter().map(|&field| self.numbering.optional(field)).collect::<Result<_>>()?,
            ),
            LOCATION => Node::Location(Location {
                line: self.small(1),
                column: self.small(2),
                scope: self.numbering.id(self.number(3))?,
                inlined_at: self.link(4)?,
            }),
            EXPRESSION => Node::Expression(Expression::from_words(self.record.fields.get(1..).unwrap_or_default())),
            FILE => Node::File(File {
                name: self.text(1)?,
                directory: self.text(2)?,
                md5: File::md5_of_checksum(&self.text(4)?),
            }),
            UNIT => Node::Unit(self.unit()?),
            SUBPROGRAM => Node::Subprogram(self.subprogram()?),
            code @ (LEXICAL_BLOCK | LEXICAL_BLOCK_FILE) => Node::LexicalBlock(LexicalBlock {
                scope: self.link(1)?,
                file: self.link(2)?,
                only_names_file: code == LEXICAL_BLOCK_FILE,
            }),
            NAMESPACE => {
                let flags = flags_among(&[(NodeFlags::EXPORT_SYMBOLS, 1)], self.number(0));
                namespace(
                    gimli::DW_TAG_namespace,
                    Head { name: self.text(2)?, scope: self.link(1)?, flags, ..Head::default() },
                )
            }
            MODULE => namespace(gimli::DW_TAG_module, self.head([3, 2, 1, 7])?),
            COMMON_BLOCK => namespace(gimli::DW_TAG_common_block, self.head([3, 1, 4, 5])?),
            IMPORT => Node::Import(Import { tag: self.tag(), head: self.head([5, 2, 6, 4])?, entity: self.link(3)? }),
            GLOBAL_VARIABLE => Node::GlobalVariable(self.global_variable()?),
            GLOBAL_EXPRESSION => {
                Node::GlobalExpression(GlobalExpression { variable: self.link(1)?, expression: self.link(2)? })
            }
            LOCAL_VARIABLE => Node::LocalVariable(LocalVariable {
                head: Head { flags: flags(self.number(7)), alignment: self.small(8), ..self.head([2, 1, 3, 4])? },
                ty: self.link(5)?,
                argument: self.small(6),
            }),
            LABEL => Node::Label(self.head([2, 1, 3, 4])?),
            _ => self.part_of_type()?,
        })
    }

    fn part_of_type(&self) -> Result<Node<'a>> {
        Ok(match self.record.code {
            BASIC_TYPE | FIXED_POINT_TYPE => self.basic_type(3, flags(self.number(6)))?,
            // LLVM 14 put a field before the size.
            STRING_TYPE => self.basic_type(if self.record.fields.len() == 8 { 5 } else { 6 }, NodeFlags::empty())?,
            DERIVED_TYPE => Node::DerivedType(DerivedType {
                tag: self.tag(),
                head: self.type_head()?,
                base: self.link(6)?,
                size: self.size(7)?,
                offset: self.size(9)?,
                extra: self.operand(11)?,
            }),
            SUBRANGE_TYPE => Node::DerivedType(DerivedType {
                tag: gimli::DW_TAG_subrange_type.0,
                head: Head { alignment: self.small(6), flags: flags(self.number(7)), ..self.head([1, 4, 2, 3])? },
                base: self.link(8)?,
                ..DerivedType::default()
            }),
            COMPOSITE_TYPE => Node::CompositeType(CompositeType {
                tag: self.tag(),
                head: self.type_head()?,
                base: self.link(6)?,
                size: self.size(7)?,
                elements: self.link(11)?,
                vtable_holder: self.link(13)?,
                template_parameters: self.link(14)?,
                discriminator: self.link(16)?,
            }),
            SUBROUTINE_TYPE => Node::SubroutineType(SubroutineType {
                head: Head { flags: flags(self.number(1)), ..Head::default() },
                types: self.link(2)?,
            }),
            SUBRANGE => Node::Subrange(Subrange {
                count: self.operand(1)?,
                lower_bound: self.operand(2)?,
                upper_bound: self.operand(3)?,
            }),
            ENUMERATOR => Node::Enumerator(self.enumerator()?),
            TEMPLATE_TYPE => Node::TemplateParameter(TemplateParameter {
                tag: gimli::DW_TAG_template_type_parameter.0,
                name: self.text(1)?,
                ty: self.link(2)?,
                value: Operand::Absent,
            }),
            TEMPLATE_VALUE => Node::TemplateParameter(TemplateParameter {
                tag: self.tag(),
                name: self.text(2)?,
                ty: self.link(3)?,
                value: self.operand(5)?,
            }),
            VALUE | GENERIC | OBJECTIVE_C_PROPERTY | MACRO | MACRO_FILE | GENERIC_SUBRANGE | ARGUMENT_LIST
            | ASSIGNMENT => Node::Other,
            code => return Err(unknown(self.record.position, "the metadata record", code)),
        })
    }

    /// The alignment and the encoding follow the size.
    fn basic_type(&self, size: usize, flags: NodeFlags) -> Result<Node<'a>> {
        Ok(Node::BasicType(BasicType {
            tag: self.tag(),
            head: Head { name: self.text(2)?, alignment: self.small(size + 1), flags, ..Head::default() },
            size: self.size(size)?,
            encoding: self.number(size + 2) as u8,
        }))
    }

    fn enumerator(&self) -> Result<Enumerator<'a>> {
        let (is_unsigned, has_width) = (self.number(0) & 2 != 0, self.number(0) & 4 != 0);
        let word = |index: usize| signed(self.number(index)) as u64;
        let number = match has_width {
            true => Number::from_words(&[word(3), word(4)], self.number(1).clamp(1, 128) as u32),
            false => Number::from_words(&[word(1)], 64),
        };
        let mask = if is_unsigned { u128::MAX >> (128 - number.bits) } else { u128::MAX };
        Ok(Enumerator { name: self.text(2)?, value: number.value & mask as i128, is_unsigned })
    }

    fn unit(&self) -> Result<Unit<'a>> {
        Ok(Unit {
            language: self.number(1).try_into().unwrap_or(0),
            file: self.link(2)?,
            producer: self.text(3)?,
            is_silent: self.number(8) == 0,
            enums: self.link(9)?,
            retained_types: self.link(10)?,
            globals: self.link(12)?,
            imports: self.link(13)?,
        })
    }

    fn subprogram(&self) -> Result<Subprogram<'a>> {
        let flags = flags(self.number(11)) | flags_among(&SUBPROGRAM_FLAGS, self.number(9));
        Ok(Subprogram {
            head: Head { flags, ..self.head([2, 1, 4, 5])? },
            linkage_name: self.text(3)?,
            ty: self.link(6)?,
            scope_line: self.small(7),
            containing_type: self.link(8)?,
            virtual_index: self.small(10),
            unit: self.link(12)?,
            template_parameters: self.link(13)?,
            declaration: self.link(14)?,
            retained: self.link(15)?,
        })
    }

    fn global_variable(&self) -> Result<GlobalVariable<'a>> {
        let mut head = Head { alignment: self.small(11), ..self.head([2, 1, 4, 5])? };
        head.flags.set(NodeFlags::LOCAL, self.number(7) != 0);
        head.flags.set(NodeFlags::DEFINITION, self.number(8) != 0);
        Ok(GlobalVariable {
            head,
            linkage_name: self.text(3)?,
            ty: self.link(6)?,
            declaration: self.link(9)?,
            template_parameters: self.link(10)?,
        })
    }
}
