//! Debug nodes in LLVM's syntax.

use std::fmt::Display;

use super::metadata::Metadata;
use super::{joined, quoted, word_if};
use crate::ir::debug::{
    Expression, Fragment, Head, Location, Node, NodeFlags, NodeId, NodeKind, Operand, Operation, Subprogram, Unit,
};

const FLAGS: &[(NodeFlags, &str)] = &[
    (NodeFlags::PRIVATE, "DIFlagPrivate"),
    (NodeFlags::PROTECTED, "DIFlagProtected"),
    (NodeFlags::PUBLIC, "DIFlagPublic"),
    (NodeFlags::DECLARATION, "DIFlagFwdDecl"),
    (NodeFlags::VIRTUAL, "DIFlagVirtual"),
    (NodeFlags::ARTIFICIAL, "DIFlagArtificial"),
    (NodeFlags::EXPLICIT, "DIFlagExplicit"),
    (NodeFlags::PROTOTYPED, "DIFlagPrototyped"),
    (NodeFlags::OBJECT_POINTER, "DIFlagObjectPointer"),
    (NodeFlags::VECTOR, "DIFlagVector"),
    (NodeFlags::STATIC_MEMBER, "DIFlagStaticMember"),
    (NodeFlags::REFERENCE, "DIFlagLValueReference"),
    (NodeFlags::RVALUE_REFERENCE, "DIFlagRValueReference"),
    (NodeFlags::EXPORT_SYMBOLS, "DIFlagExportSymbols"),
    (NodeFlags::BIT_FIELD, "DIFlagBitField"),
    (NodeFlags::NO_RETURN, "DIFlagNoReturn"),
    (NodeFlags::PASS_BY_VALUE, "DIFlagTypePassByValue"),
    (NodeFlags::PASS_BY_REFERENCE, "DIFlagTypePassByReference"),
    (NodeFlags::ENUM_CLASS, "DIFlagEnumClass"),
];

const SUBPROGRAM_FLAGS: &[(NodeFlags, &str)] = &[
    (NodeFlags::VIRTUAL, "DISPFlagVirtual"),
    (NodeFlags::PURE_VIRTUAL, "DISPFlagPureVirtual"),
    (NodeFlags::LOCAL, "DISPFlagLocalToUnit"),
    (NodeFlags::DEFINITION, "DISPFlagDefinition"),
    (NodeFlags::DELETED, "DISPFlagDeleted"),
    (NodeFlags::MAIN, "DISPFlagMainSubprogram"),
];

/// The fields of one node. Those that hold their defaults are left out, unless LLVM requires them.
struct Fields<'a, 'm> {
    metadata: &'a mut Metadata<'m>,
    fields: Vec<String>,
}

impl Fields<'_, '_> {
    fn always(mut self, key: &str, value: impl Display) -> Self {
        self.fields.push(format!("{key}: {value}"));
        self
    }

    fn number(self, key: &str, value: impl Into<u64>) -> Self {
        match value.into() {
            0 => self,
            value => self.always(key, value),
        }
    }

    fn text(self, key: &str, value: &[u8]) -> Self {
        if value.is_empty() { self } else { self.always(key, quoted(value)) }
    }

    fn node_or_null(self, key: &str, id: NodeId) -> Self {
        let reference = self.metadata.reference(id);
        self.always(key, reference)
    }

    fn node(self, key: &str, id: NodeId) -> Self {
        if self.metadata.kind(id) == NodeKind::Other { self } else { self.node_or_null(key, id) }
    }

    /// One of DWARF's constants, by name if it has one.
    fn named(self, key: &str, name: Option<&str>, number: u16) -> Self {
        if let Some(name) = name { self.always(key, name) } else { self.number(key, number) }
    }

    fn tag(self, tag: u16) -> Self {
        self.named("tag", gimli::DwTag(tag).static_string(), tag)
    }

    fn flags(self, key: &str, flags: NodeFlags, table: &[(NodeFlags, &str)]) -> Self {
        let names: Vec<&str> = table.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, name)| *name).collect();
        if names.is_empty() { self } else { self.always(key, names.join(" | ")) }
    }

    fn declared(self, head: &Head) -> Self {
        self.text("name", &head.name).node("scope", head.scope).node("file", head.file).number("line", head.line)
    }

    fn head(self, head: &Head) -> Self {
        self.declared(head).number("align", head.alignment).flags("flags", head.flags, FLAGS)
    }

    /// An operand whose number has no type.
    fn bound(self, key: &str, operand: Operand) -> Self {
        match operand {
            Operand::Number(number) => self.always(key, number.value as i64),
            other => self.node(key, other.node()),
        }
    }

    fn constant(self, key: &str, operand: Operand) -> Self {
        match operand {
            Operand::Number(number) => self.always(key, format!("i{} {}", number.bits, number.value)),
            other => self.node_or_null(key, other.node()),
        }
    }

    fn finish(self, kind: &str) -> String {
        format!("!{kind}({})", joined(self.fields))
    }

    fn distinct(self, kind: &str) -> String {
        format!("distinct {}", self.finish(kind))
    }
}

impl<'m> Metadata<'m> {
    fn fields(&mut self) -> Fields<'_, 'm> {
        Fields { metadata: self, fields: Vec::new() }
    }

    pub(super) fn spell(&mut self, node: &Node) -> String {
        let fields = self.fields();
        match node {
            Node::List(list) => {
                let says_something = |&&id: &&NodeId| id == NodeId::NONE || self.kind(id) != NodeKind::Other;
                let kept: Vec<NodeId> = list.iter().filter(says_something).copied().collect();
                format!("!{{{}}}", joined(kept.into_iter().map(|id| self.reference(id))))
            }
            Node::File(file) => {
                let mut fields =
                    fields.always("filename", quoted(&file.name)).always("directory", quoted(&file.directory));
                if let Some(md5) = file.md5 {
                    fields = fields.always("checksumkind", "CSK_MD5");
                    fields = fields.always("checksum", format!("\"{:032x}\"", u128::from_be_bytes(md5)));
                }
                fields.finish("DIFile")
            }
            Node::Unit(it) => unit(fields, it),
            Node::Subprogram(it) => subprogram(fields, it),
            Node::LexicalBlock(block) => {
                let fields = fields.node("scope", block.scope).node("file", block.file);
                match block.only_names_file {
                    true => fields.always("discriminator", 0).finish("DILexicalBlockFile"),
                    false => fields.distinct("DILexicalBlock"),
                }
            }
            Node::Location(location) => self.spell_location(location, None),
            Node::Namespace(it) => {
                let fields = fields.text("name", &it.head.name).node_or_null("scope", it.head.scope);
                match gimli::DwTag(it.tag) {
                    gimli::DW_TAG_module => fields.finish("DIModule"),
                    gimli::DW_TAG_common_block => fields.finish("DICommonBlock"),
                    _ => fields
                        .always("exportSymbols", it.head.flags.contains(NodeFlags::EXPORT_SYMBOLS))
                        .finish("DINamespace"),
                }
            }
            Node::Import(it) => {
                fields.tag(it.tag).declared(&it.head).node("entity", it.entity).finish("DIImportedEntity")
            }
            Node::BasicType(it) => (fields.tag(it.tag).text("name", &it.head.name))
                .number("size", it.size)
                .number("align", it.head.alignment)
                .named("encoding", gimli::DwAte(it.encoding).static_string(), it.encoding.into())
                .finish("DIBasicType"),
            Node::DerivedType(it) => {
                let fields = fields.tag(it.tag).head(&it.head).node_or_null("baseType", it.base);
                let fields = fields.number("size", it.size).number("offset", it.offset);
                if it.extra == Operand::Absent { fields } else { fields.constant("extraData", it.extra) }
                    .finish("DIDerivedType")
            }
            Node::CompositeType(it) => (fields.tag(it.tag).head(&it.head))
                .node("baseType", it.base)
                .number("size", it.size)
                .node("elements", it.elements)
                .node("vtableHolder", it.vtable_holder)
                .node("discriminator", it.discriminator)
                .node("templateParams", it.template_parameters)
                .distinct("DICompositeType"),
            Node::SubroutineType(it) => {
                fields.flags("flags", it.head.flags, FLAGS).node_or_null("types", it.types).finish("DISubroutineType")
            }
            Node::Subrange(it) => {
                let is_open = it.count == Operand::Absent && it.upper_bound == Operand::Absent;
                let fields = if is_open { fields.always("count", -1) } else { fields.bound("count", it.count) };
                fields.bound("lowerBound", it.lower_bound).bound("upperBound", it.upper_bound).finish("DISubrange")
            }
            Node::Enumerator(it) => {
                let value = if it.is_unsigned { (it.value as u128).to_string() } else { it.value.to_string() };
                let fields = fields.always("name", quoted(&it.name)).always("value", value);
                fields.always("isUnsigned", it.is_unsigned).finish("DIEnumerator")
            }
            Node::TemplateParameter(it) if it.tag == gimli::DW_TAG_template_type_parameter.0 => {
                fields.text("name", &it.name).node_or_null("type", it.ty).finish("DITemplateTypeParameter")
            }
            Node::TemplateParameter(it) => (fields.tag(it.tag).text("name", &it.name).node("type", it.ty))
                .constant("value", it.value)
                .finish("DITemplateValueParameter"),
            Node::GlobalVariable(it) => (fields.declared(&it.head).text("linkageName", &it.linkage_name))
                .node("type", it.ty)
                .always("isLocal", it.head.flags.contains(NodeFlags::LOCAL))
                .always("isDefinition", it.head.flags.contains(NodeFlags::DEFINITION))
                .node("declaration", it.declaration)
                .node("templateParams", it.template_parameters)
                .number("align", it.head.alignment)
                .distinct("DIGlobalVariable"),
            Node::GlobalExpression(it) => {
                let fields = fields.node("var", it.variable);
                match it.expression.get() {
                    Some(id) => fields.node("expr", id),
                    None => fields.always("expr", "!DIExpression()"),
                }
                .finish("DIGlobalVariableExpression")
            }
            Node::LocalVariable(it) => {
                fields.head(&it.head).number("arg", it.argument).node("type", it.ty).distinct("DILocalVariable")
            }
            Node::Label(head) => (fields.node("scope", head.scope).always("name", quoted(&head.name)))
                .node_or_null("file", head.file)
                .always("line", head.line)
                .finish("DILabel"),
            Node::Expression(it) => expression(it).unwrap_or_else(|| "!DIExpression()".into()),
            Node::Other => "!{}".into(),
        }
    }

    pub(super) fn spell_location(&mut self, location: &Location, call: Option<String>) -> String {
        let fields = self.fields().always("line", location.line).number("column", location.column.min(0xffff));
        call.into_iter()
            .fold(fields.node("scope", location.scope), |fields, call| fields.always("inlinedAt", call))
            .finish("DILocation")
    }
}

fn unit(fields: Fields, unit: &Unit) -> String {
    (fields.named("language", gimli::DwLang(unit.language).static_string(), unit.language))
        .node("file", unit.file)
        .text("producer", &unit.producer)
        .always("emissionKind", if unit.is_silent { "NoDebug" } else { "FullDebug" })
        .node("enums", unit.enums)
        .node("retainedTypes", unit.retained_types)
        .node("globals", unit.globals)
        .node("imports", unit.imports)
        .distinct("DICompileUnit")
}

fn subprogram(fields: Fields, it: &Subprogram) -> String {
    let fields = (fields.declared(&it.head).text("linkageName", &it.linkage_name))
        .node("type", it.ty)
        .number("scopeLine", it.scope_line)
        .node("containingType", it.containing_type)
        .number("virtualIndex", it.virtual_index)
        .flags("flags", it.head.flags - NodeFlags::VIRTUAL, FLAGS)
        .flags("spFlags", it.head.flags, SUBPROGRAM_FLAGS)
        .node("unit", it.unit)
        .node("templateParams", it.template_parameters)
        .node("declaration", it.declaration)
        .node("retainedNodes", it.retained);
    match it.head.flags.contains(NodeFlags::DEFINITION) {
        true => fields.distinct("DISubprogram"),
        // Without `spFlags`, LLVM takes it for a definition.
        false if SUBPROGRAM_FLAGS.iter().all(|(flag, _)| !it.head.flags.contains(*flag)) => {
            fields.always("spFlags", 0).finish("DISubprogram")
        }
        false => fields.finish("DISubprogram"),
    }
}

/// `None` if it has an operation that was not understood.
pub(super) fn expression(expression: &Expression) -> Option<String> {
    let mut steps: Vec<String> = Vec::new();
    for &operation in &expression.operations {
        steps.push(match operation {
            Operation::Argument(index) => format!("DW_OP_LLVM_arg, {index}"),
            Operation::Constant(number) => {
                format!("DW_OP_const{}, {}", if number < 0 { 's' } else { 'u' }, number as u64)
            }
            Operation::Offset(bytes @ 0..) => format!("DW_OP_plus_uconst, {bytes}"),
            Operation::Offset(bytes) => format!("DW_OP_constu, {}, DW_OP_minus", bytes.unsigned_abs()),
            Operation::Dereference => "DW_OP_deref".into(),
            Operation::Load(bytes) => format!("DW_OP_deref_size, {bytes}"),
            Operation::Convert { bits, is_signed } => {
                format!("DW_OP_LLVM_convert, {bits}, DW_ATE_{}signed", word_if(!is_signed, "un"))
            }
            Operation::Not => "DW_OP_not".into(),
            Operation::Apply(operator) => operator.code().to_string(),
            Operation::IsValue => "DW_OP_stack_value".into(),
            Operation::Unknown => return None,
        });
    }
    let Fragment { start, end } = expression.fragment;
    steps.extend(
        (expression.fragment != Fragment::WHOLE).then(|| format!("DW_OP_LLVM_fragment, {start}, {}", end - start)),
    );
    Some(format!("!DIExpression({})", joined(steps)))
}
