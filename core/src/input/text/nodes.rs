//! Decodes debug nodes from their text, one at a time and only when something asks.

use std::sync::LazyLock;

use gimli::{DwAte, DwLang, DwOp, DwTag};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Source;
use super::lexer::{Lexer, unescape};
use crate::error::{Position, Result};
use crate::ir::Type;
use crate::ir::debug::*;

/// Marks the id of a node that is written in place, whose other bits are its position. Others go by their numbers.
pub const IN_PLACE: u32 = 1 << 31;

#[derive(Clone, Copy, Default)]
enum Field<'t> {
    /// Left out, `null`, or a constant that DWARF cannot hold.
    #[default]
    Absent,
    Node(NodeId),
    Number(Number),
    /// With its escapes still in it.
    Text(&'t [u8]),
    /// Such as `DW_TAG_member`.
    Word(&'t [u8]),
}

/// A field of the wrong kind counts as absent.
impl<'t> Field<'t> {
    #[inline]
    fn operand(self) -> Operand {
        match self {
            Field::Node(id) => Operand::Node(id),
            Field::Number(number) => Operand::Number(number),
            _ => Operand::Absent,
        }
    }

    #[inline]
    fn node(self) -> NodeId {
        self.operand().node()
    }

    #[inline]
    fn number(self) -> u64 {
        self.operand().unsigned()
    }

    #[inline]
    fn text(self) -> Text<'t> {
        if let Field::Text(raw) = self { unescape(raw) } else { Text::default() }
    }

    /// One of DWARF's constants, by name or by number.
    fn constant(self) -> u64 {
        if let Field::Word(name) = self {
            CONSTANTS.get(name).map_or(0, |&number| number.into())
        } else {
            self.number()
        }
    }
}

static CONSTANTS: LazyLock<FxHashMap<&[u8], u16>> = LazyLock::new(|| {
    let named = |number: u16| {
        let byte = u8::try_from(number).ok();
        let names = [
            DwTag(number).static_string(),
            DwLang(number).static_string(),
            byte.and_then(|byte| DwAte(byte).static_string()),
            byte.and_then(|byte| DwOp(byte).static_string()),
        ];
        names.into_iter().flatten().map(move |name| (name, number))
    };
    let llvm = [
        ("DW_OP_LLVM_fragment", Expression::FRAGMENT as u16),
        ("DW_OP_LLVM_convert", Expression::CONVERT as u16),
        ("DW_OP_LLVM_arg", Expression::ARGUMENT as u16),
    ];
    // The standard's numbers, GNU's tags, and the assembler's language.
    let dwarf = (1..0xa0).chain(0x4100..0x4110).chain([0x8001]).flat_map(named);
    dwarf.chain(llvm).map(|(name, number)| (name.as_bytes(), number)).collect()
});

impl DebugSource for Source<'_> {
    fn units(&self) -> &[NodeId] {
        self.named_metadata("llvm.dbg.cu")
    }

    fn decode(&self, id: NodeId) -> Result<Node<'_>> {
        let (name, mut lexer) = self.open(id);
        match kind_named(name) {
            NodeKind::List if lexer.eat(b'{') => {
                let mut list = List::new();
                self.each_operand(&mut lexer, b'}', |field| list.push(field.node()))?;
                Ok(Node::List(list))
            }
            _ if !lexer.eat(b'(') => Ok(Node::Other),
            NodeKind::Expression => {
                let mut words: SmallVec<[u64; 8]> = SmallVec::new();
                self.each_operand(&mut lexer, b')', |field| words.push(field.constant()))?;
                Ok(Node::Expression(Expression::from_words(&words)))
            }
            NodeKind::Location => self.location_fields(&mut lexer).map(Node::Location),
            kind => self.keyed_node(blank_node(kind, name), &mut lexer),
        }
    }

    fn kind_of(&self, id: NodeId) -> NodeKind {
        kind_named(self.open(id).0)
    }

    fn decode_location(&self, id: NodeId) -> Result<Option<Location>> {
        if let Some(location) = self.printed_location(id) {
            return Ok(Some(location));
        }
        let (name, mut lexer) = self.open(id);
        if name == b"DILocation" && lexer.eat(b'(') { self.location_fields(&mut lexer).map(Some) } else { Ok(None) }
    }

    #[inline]
    fn position(&self, id: NodeId) -> Option<Position> {
        if id.0 & IN_PLACE == 0 { self.metadata.position(id) } else { Some(id.0 - IN_PLACE) }
    }
}

impl<'t> Source<'t> {
    /// The node's name, which is empty for a tuple, and a lexer at its opening bracket.
    #[inline]
    fn open(&self, id: NodeId) -> (&'t [u8], Lexer<'t>) {
        let mut lexer = Lexer::new(self.text, self.position(id).unwrap_or(self.text.len() as Position));
        lexer.eat_word("distinct");
        lexer.eat(b'!');
        (lexer.word(), lexer)
    }

    /// A short cut through a sound location as LLVM prints it, which most nodes are.
    #[inline]
    fn printed_location(&self, id: NodeId) -> Option<Location> {
        let mut lexer = Lexer { text: self.text, at: self.position(id)? as usize };
        lexer.eat_word("distinct");
        let line = number_after(&mut lexer, b"!DILocation(line: ")?;
        let column = number_after(&mut lexer, b", column: ").unwrap_or(0);
        let scope = NodeId(number_after(&mut lexer, b", scope: !")?);
        let inlined_at = number_after(&mut lexer, b", inlinedAt: !").map(NodeId);
        let is_defined = |id: NodeId| self.metadata.position(id).is_some();
        let is_sound = lexer.peek() == b')' && is_defined(scope) && inlined_at.is_none_or(is_defined);
        is_sound.then_some(Location { line, column, scope, inlined_at: inlined_at.unwrap_or(NodeId::NONE) })
    }

    fn each_operand(&self, lexer: &mut Lexer<'t>, close: u8, mut visit: impl FnMut(Field<'t>)) -> Result<()> {
        while !lexer.eat(close) {
            visit(self.field(lexer)?);
            lexer.eat(b',');
        }
        Ok(())
    }

    #[inline]
    fn location_fields(&self, lexer: &mut Lexer<'t>) -> Result<Location> {
        let mut location = Location::default();
        while let Some(key) = next_key(lexer)? {
            let field = self.field(lexer)?;
            match key {
                b"line" => location.line = field.number() as u32,
                b"column" => location.column = field.number() as u32,
                b"scope" => location.scope = field.node(),
                b"inlinedAt" => location.inlined_at = field.node(),
                _ => {}
            }
        }
        Ok(location)
    }

    fn keyed_node(&self, mut node: Node<'t>, lexer: &mut Lexer<'t>) -> Result<Node<'t>> {
        while let Some(key) = next_key(lexer)? {
            if matches!(key, b"flags" | b"spFlags") && lexer.peek() != b'"' {
                let mut flags = flag_named(lexer.word());
                while lexer.eat(b'|') {
                    flags |= flag_named(lexer.word());
                }
                node.head_mut().into_iter().for_each(|head| head.flags |= flags);
            } else {
                set_field(&mut node, key, self.field(lexer)?);
            }
        }
        Ok(node)
    }

    #[inline]
    fn field(&self, lexer: &mut Lexer<'t>) -> Result<Field<'t>> {
        let position = lexer.position();
        match (lexer.peek(), lexer.peek_second()) {
            (b'!', b'0'..=b'9') => match NodeId(lexer.number_after_sigil()?) {
                id if self.metadata.position(id).is_some() => Ok(Field::Node(id)),
                _ => Err(lexer.token_error(position, "is not defined")),
            },
            (b'"', _) => lexer.raw_string().map(Field::Text),
            (b'0'..=b'9', _) if lexer.digits(lexer.at).1 - lexer.at < 20 => {
                Ok(Field::Number(Number { value: lexer.unsigned()?.into(), bits: 128 }))
            }
            _ => uncommon_field(lexer),
        }
    }
}

/// Passes exactly `phrase` and a number of up to nine digits, or nothing.
#[inline(always)]
fn number_after<const N: usize>(lexer: &mut Lexer, phrase: &[u8; N]) -> Option<u32> {
    let start = lexer.at + N;
    let (number, end) = (lexer.text.get(lexer.at..start) == Some(phrase)).then(|| lexer.digits(start))?;
    (1..=9).contains(&(end - start)).then(|| lexer.at = end)?;
    Some(number as u32)
}

/// The next `key:` of a node, or `None` at its end.
#[inline]
fn next_key<'t>(lexer: &mut Lexer<'t>) -> Result<Option<&'t [u8]>> {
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
        return lexer.skip_inline_node().map(|()| Field::Node(NodeId(IN_PLACE | position)));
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
        (_, Some((bits, words))) => Field::Number(Number::from_words(&words, bits)),
        (b"true" | b"false", _) => Field::Number(Number { value: (word == b"true").into(), bits: 128 }),
        (b"null" | b"", _) => Field::Absent,
        _ if matches!(lexer.peek(), b',' | b')') => Field::Word(word),
        _ => Field::Absent,
    };
    lexer.skip_to_separator()?;
    if lexer.position() == position { Err(lexer.expected("a value")) } else { Ok(field) }
}

fn kind_named(name: &[u8]) -> NodeKind {
    match name {
        b"" => NodeKind::List,
        b"DIFile" => NodeKind::File,
        b"DICompileUnit" => NodeKind::Unit,
        b"DISubprogram" => NodeKind::Subprogram,
        b"DILexicalBlock" | b"DILexicalBlockFile" => NodeKind::LexicalBlock,
        b"DILocation" => NodeKind::Location,
        b"DINamespace" | b"DIModule" | b"DICommonBlock" => NodeKind::Namespace,
        b"DIImportedEntity" => NodeKind::Import,
        b"DIBasicType" | b"DIStringType" | b"DIFixedPointType" => NodeKind::BasicType,
        b"DIDerivedType" | b"DISubrangeType" => NodeKind::DerivedType,
        b"DICompositeType" => NodeKind::CompositeType,
        b"DISubroutineType" => NodeKind::SubroutineType,
        b"DISubrange" => NodeKind::Subrange,
        b"DIEnumerator" => NodeKind::Enumerator,
        b"DITemplateTypeParameter" | b"DITemplateValueParameter" => NodeKind::TemplateParameter,
        b"DIGlobalVariable" => NodeKind::GlobalVariable,
        b"DIGlobalVariableExpression" => NodeKind::GlobalExpression,
        b"DILocalVariable" => NodeKind::LocalVariable,
        b"DILabel" => NodeKind::Label,
        b"DIExpression" => NodeKind::Expression,
        _ => NodeKind::Other,
    }
}

/// The node as it is when all its fields are left out.
fn blank_node(kind: NodeKind, name: &[u8]) -> Node<'static> {
    let DwTag(tag) = match name {
        b"DINamespace" => gimli::DW_TAG_namespace,
        b"DIModule" => gimli::DW_TAG_module,
        b"DICommonBlock" => gimli::DW_TAG_common_block,
        b"DIBasicType" | b"DIFixedPointType" => gimli::DW_TAG_base_type,
        b"DIStringType" => gimli::DW_TAG_string_type,
        b"DISubrangeType" => gimli::DW_TAG_subrange_type,
        b"DITemplateTypeParameter" => gimli::DW_TAG_template_type_parameter,
        b"DITemplateValueParameter" => gimli::DW_TAG_template_value_parameter,
        _ => gimli::DW_TAG_unspecified_type,
    };
    match kind {
        NodeKind::File => Node::File(File::default()),
        NodeKind::Unit => Node::Unit(Unit::default()),
        NodeKind::Subprogram => Node::Subprogram(Subprogram::default()),
        NodeKind::LexicalBlock => {
            Node::LexicalBlock(LexicalBlock { only_names_file: name.ends_with(b"File"), ..LexicalBlock::default() })
        }
        NodeKind::Namespace => Node::Namespace(Namespace { tag, ..Namespace::default() }),
        NodeKind::Import => Node::Import(Import { tag, ..Import::default() }),
        NodeKind::BasicType => Node::BasicType(BasicType { tag, ..BasicType::default() }),
        NodeKind::DerivedType => Node::DerivedType(DerivedType { tag, ..DerivedType::default() }),
        NodeKind::CompositeType => Node::CompositeType(CompositeType { tag, ..CompositeType::default() }),
        NodeKind::SubroutineType => Node::SubroutineType(SubroutineType::default()),
        NodeKind::Subrange => Node::Subrange(Subrange::default()),
        NodeKind::Enumerator => Node::Enumerator(Enumerator::default()),
        NodeKind::TemplateParameter => {
            Node::TemplateParameter(TemplateParameter { tag, ..TemplateParameter::default() })
        }
        NodeKind::GlobalVariable => {
            let head = Head { flags: NodeFlags::DEFINITION, ..Head::default() };
            Node::GlobalVariable(GlobalVariable { head, ..GlobalVariable::default() })
        }
        NodeKind::GlobalExpression => Node::GlobalExpression(GlobalExpression::default()),
        NodeKind::LocalVariable => Node::LocalVariable(LocalVariable::default()),
        NodeKind::Label => Node::Label(Head::default()),
        NodeKind::List | NodeKind::Location | NodeKind::Expression | NodeKind::Other => Node::Other,
    }
}

fn set_field<'t>(node: &mut Node<'t>, key: &[u8], field: Field<'t>) {
    let set_tag = |tag: &mut u16| *tag = u16::try_from(field.constant()).ok().filter(|&it| it != 0).unwrap_or(*tag);
    match (&mut *node, key) {
        (Node::File(file), b"filename") => file.name = field.text(),
        (Node::File(file), b"directory") => file.directory = field.text(),
        (Node::File(file), b"checksum") => file.md5 = File::md5_of_checksum(&field.text()),

        (Node::Unit(unit), b"language") => set_tag(&mut unit.language),
        (Node::Unit(unit), b"file") => unit.file = field.node(),
        (Node::Unit(unit), b"producer") => unit.producer = field.text(),
        (Node::Unit(unit), b"emissionKind") => unit.is_silent = matches!(field, Field::Word(b"NoDebug")),
        (Node::Unit(unit), b"globals") => unit.globals = field.node(),
        (Node::Unit(unit), b"enums") => unit.enums = field.node(),
        (Node::Unit(unit), b"retainedTypes") => unit.retained_types = field.node(),
        (Node::Unit(unit), b"imports") => unit.imports = field.node(),

        (Node::Subprogram(function), b"linkageName") => function.linkage_name = field.text(),
        (Node::Subprogram(function), b"type") => function.ty = field.node(),
        (Node::Subprogram(function), b"scopeLine") => function.scope_line = field.number() as u32,
        (Node::Subprogram(function), b"unit") => function.unit = field.node(),
        (Node::Subprogram(function), b"declaration") => function.declaration = field.node(),
        (Node::Subprogram(function), b"containingType") => function.containing_type = field.node(),
        (Node::Subprogram(function), b"virtualIndex") => function.virtual_index = field.number() as u32,
        (Node::Subprogram(function), b"templateParams") => function.template_parameters = field.node(),
        (Node::Subprogram(function), b"retainedNodes") => function.retained = field.node(),

        (Node::LexicalBlock(block), b"scope") => block.scope = field.node(),
        (Node::LexicalBlock(block), b"file") => block.file = field.node(),
        (Node::Import(import), b"tag") => set_tag(&mut import.tag),
        (Node::Import(import), b"entity") => import.entity = field.node(),

        (Node::BasicType(ty), b"tag") => set_tag(&mut ty.tag),
        (Node::BasicType(ty), b"size") => ty.size = field.number(),
        (Node::BasicType(ty), b"encoding") => ty.encoding = field.constant() as u8,

        (Node::DerivedType(ty), b"tag") => set_tag(&mut ty.tag),
        (Node::DerivedType(ty), b"baseType") => ty.base = field.node(),
        (Node::DerivedType(ty), b"size") => ty.size = field.number(),
        (Node::DerivedType(ty), b"offset") => ty.offset = field.number(),
        (Node::DerivedType(ty), b"extraData") => ty.extra = field.operand(),

        (Node::CompositeType(ty), b"tag") => set_tag(&mut ty.tag),
        (Node::CompositeType(ty), b"baseType") => ty.base = field.node(),
        (Node::CompositeType(ty), b"size") => ty.size = field.number(),
        (Node::CompositeType(ty), b"elements") => ty.elements = field.node(),
        (Node::CompositeType(ty), b"vtableHolder") => ty.vtable_holder = field.node(),
        (Node::CompositeType(ty), b"discriminator") => ty.discriminator = field.node(),
        (Node::CompositeType(ty), b"templateParams") => ty.template_parameters = field.node(),

        (Node::SubroutineType(ty), b"types") => ty.types = field.node(),
        (Node::Subrange(range), b"count") => range.count = field.operand(),
        (Node::Subrange(range), b"lowerBound") => range.lower_bound = field.operand(),
        (Node::Subrange(range), b"upperBound") => range.upper_bound = field.operand(),

        (Node::Enumerator(enumerator), b"name") => enumerator.name = field.text(),
        (Node::Enumerator(enumerator), b"isUnsigned") => enumerator.is_unsigned = field.number() != 0,
        (Node::Enumerator(enumerator), b"value") => {
            if let Field::Number(number) = field {
                enumerator.value = number.value;
            }
        }

        (Node::TemplateParameter(parameter), b"tag") => set_tag(&mut parameter.tag),
        (Node::TemplateParameter(parameter), b"name") => parameter.name = field.text(),
        (Node::TemplateParameter(parameter), b"type") => parameter.ty = field.node(),
        (Node::TemplateParameter(parameter), b"value") => parameter.value = field.operand(),

        (Node::GlobalVariable(variable), b"linkageName") => variable.linkage_name = field.text(),
        (Node::GlobalVariable(variable), b"type") => variable.ty = field.node(),
        (Node::GlobalVariable(variable), b"declaration") => variable.declaration = field.node(),
        (Node::GlobalVariable(variable), b"templateParams") => variable.template_parameters = field.node(),
        (Node::GlobalExpression(global), b"var") => global.variable = field.node(),
        (Node::GlobalExpression(global), b"expr") => global.expression = field.node(),
        (Node::LocalVariable(variable), b"type") => variable.ty = field.node(),
        (Node::LocalVariable(variable), b"arg") => variable.argument = field.number() as u32,

        _ => node.head_mut().into_iter().for_each(|head| set_head_field(head, key, field)),
    }
}

#[inline]
fn set_head_field<'t>(head: &mut Head<'t>, key: &[u8], field: Field<'t>) {
    match key {
        b"name" => head.name = field.text(),
        b"scope" => head.scope = field.node(),
        b"file" => head.file = field.node(),
        b"line" => head.line = field.number() as u32,
        b"align" => head.alignment = field.number() as u32,
        b"isLocal" => head.flags.set(NodeFlags::LOCAL, field.number() != 0),
        b"isDefinition" => head.flags.set(NodeFlags::DEFINITION, field.number() != 0),
        b"exportSymbols" => head.flags.set(NodeFlags::EXPORT_SYMBOLS, field.number() != 0),
        _ => {}
    }
}

fn flag_named(word: &[u8]) -> NodeFlags {
    match word {
        b"DIFlagPrivate" => NodeFlags::PRIVATE,
        b"DIFlagProtected" => NodeFlags::PROTECTED,
        b"DIFlagPublic" => NodeFlags::PUBLIC,
        b"DIFlagFwdDecl" => NodeFlags::DECLARATION,
        b"DIFlagVirtual" | b"DISPFlagVirtual" => NodeFlags::VIRTUAL,
        b"DISPFlagPureVirtual" => NodeFlags::PURE_VIRTUAL,
        b"DIFlagArtificial" => NodeFlags::ARTIFICIAL,
        b"DIFlagExplicit" => NodeFlags::EXPLICIT,
        b"DIFlagPrototyped" => NodeFlags::PROTOTYPED,
        b"DIFlagObjectPointer" => NodeFlags::OBJECT_POINTER,
        b"DIFlagVector" => NodeFlags::VECTOR,
        b"DIFlagStaticMember" => NodeFlags::STATIC_MEMBER,
        b"DIFlagLValueReference" => NodeFlags::REFERENCE,
        b"DIFlagRValueReference" => NodeFlags::RVALUE_REFERENCE,
        b"DIFlagExportSymbols" => NodeFlags::EXPORT_SYMBOLS,
        b"DIFlagBitField" => NodeFlags::BIT_FIELD,
        b"DIFlagNoReturn" => NodeFlags::NO_RETURN,
        b"DIFlagTypePassByValue" => NodeFlags::PASS_BY_VALUE,
        b"DIFlagTypePassByReference" => NodeFlags::PASS_BY_REFERENCE,
        b"DIFlagEnumClass" => NodeFlags::ENUM_CLASS,
        b"DISPFlagLocalToUnit" => NodeFlags::LOCAL,
        b"DISPFlagDefinition" => NodeFlags::DEFINITION,
        b"DISPFlagDeleted" => NodeFlags::DELETED,
        b"DISPFlagMainSubprogram" => NodeFlags::MAIN,
        _ => NodeFlags::empty(),
    }
}
