//! Describes the builder's types to a debugger.

use gimli::{DwAte, DwTag};

use super::nodes::{DebugNodes, head};
use crate::input::build::Type;
use crate::input::build::types::{Field, RecordKind, Shape};
use crate::ir::Kind;
use crate::ir::debug::{
    BasicType, CompositeType, DerivedType, Enumerator, Head, List, Node, NodeFlags, NodeId, Number, Operand, Subrange,
};

impl<'m> DebugNodes<'m> {
    /// None for `VOID`. Pointers lead round in circles, so the node itself waits for `describe_types`.
    pub(super) fn type_node(&mut self, ty: Type) -> NodeId {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        } else if ty == Type::VOID {
            return NodeId::NONE;
        }
        let id = self.add(Node::Other);
        self.types.insert(ty, id);
        self.pending.push((ty, id));
        id
    }

    pub(super) fn describe_types(&mut self) {
        while let Some((ty, id)) = self.pending.pop() {
            let node = self.describe(ty);
            self.set(id, node);
        }
    }

    fn bits(&self, ty: Type) -> u64 {
        8 * self.module.size_of(ty).unwrap_or(0)
    }

    fn describe(&mut self, ty: Type) -> Node<'m> {
        let size = self.bits(ty);
        let basic = |name: String, encoding: DwAte| {
            let head = Head { name: name.into_bytes().into(), ..Head::default() };
            Node::BasicType(BasicType { tag: gimli::DW_TAG_base_type.0, head, size, encoding: encoding.0 })
        };
        match self.module.shape(ty) {
            Some(Shape::Record { name, fields, kind }) => self.record(name, fields, *kind, size),
            Some(&Shape::Array { element, length }) => self.array(element, length, size, NodeFlags::empty()),
            Some(Shape::Complex { .. }) => basic("complex".into(), gimli::DW_ATE_complex_float),
            Some(&Shape::Pointer { pointee }) => self.pointer(pointee),
            Some(Shape::Enumeration { name, base, values }) => self.enumeration(name, *base, values),
            None if ty.ir.is_vector() => self.array(ty.lane(), ty.ir.lanes().into(), size, NodeFlags::VECTOR),
            None if ty.ir.kind() == Kind::Pointer => self.pointer(Type::VOID),
            None if ty == Type::BOOL => basic("bool".into(), gimli::DW_ATE_boolean),
            None if ty == Type::CHAR => basic("char".into(), gimli::DW_ATE_unsigned_char),
            None if ty == Type::F128 => basic("_Float128".into(), gimli::DW_ATE_float),
            None if ty.ir.is_float() => basic(format!("f{}", ty.ir.bits()), gimli::DW_ATE_float),
            None if ty.is_signed => basic(format!("i{size}"), gimli::DW_ATE_signed),
            None => basic(format!("u{size}"), gimli::DW_ATE_unsigned),
        }
    }

    fn pointer(&mut self, pointee: Type) -> Node<'m> {
        let base = self.type_node(pointee);
        Node::DerivedType(DerivedType { tag: gimli::DW_TAG_pointer_type.0, base, size: 64, ..DerivedType::default() })
    }

    fn composite(&mut self, tag: DwTag, head: Head<'m>, size: u64, elements: Vec<Node<'m>>) -> CompositeType<'m> {
        let elements: List = elements.into_iter().map(|element| self.add(element)).collect();
        CompositeType { tag: tag.0, head, size, elements: self.add(Node::List(elements)), ..CompositeType::default() }
    }

    fn array(&mut self, element: Type, length: u64, size: u64, flags: NodeFlags) -> Node<'m> {
        let count = Operand::Number(Number::new(length.min(i64::MAX as u64).into(), 64));
        let range = Node::Subrange(Subrange { count, ..Subrange::default() });
        let array = self.composite(gimli::DW_TAG_array_type, Head { flags, ..Head::default() }, size, vec![range]);
        Node::CompositeType(CompositeType { base: self.type_node(element), ..array })
    }

    fn enumeration(&mut self, name: &'m str, base: Type, values: &'m [(String, i128)]) -> Node<'m> {
        let enumerator = |(name, value): &'m (String, i128)| {
            Node::Enumerator(Enumerator { name: name.as_bytes().into(), value: *value, is_unsigned: !base.is_signed })
        };
        let whole = self.composite(
            gimli::DW_TAG_enumeration_type,
            head(name),
            self.bits(base),
            values.iter().map(enumerator).collect(),
        );
        Node::CompositeType(CompositeType { base: self.type_node(base), ..whole })
    }

    fn member(&mut self, field: &'m Field) -> DerivedType<'m> {
        let (head, base, offset) = (head(&field.name), self.type_node(field.ty), field.bit_offset);
        let member = DerivedType {
            tag: gimli::DW_TAG_member.0,
            head,
            base,
            size: self.bits(field.ty),
            offset,
            extra: Operand::Absent,
        };
        let Some(bits) = field.bits else { return member };
        let storage = Operand::Number(Number::new((offset / 8 * 8).into(), 64));
        DerivedType {
            head: Head { flags: NodeFlags::BIT_FIELD, ..member.head },
            size: bits.into(),
            extra: storage,
            ..member
        }
    }

    fn record(&mut self, name: &'m str, fields: &'m [Field], kind: RecordKind, size: u64) -> Node<'m> {
        let members = match (kind, fields) {
            (RecordKind::TaggedUnion, [tag, variants @ ..]) => vec![self.variant_part(tag, variants, size)],
            _ => fields.iter().map(|field| Node::DerivedType(self.member(field))).collect(),
        };
        let tag = if kind == RecordKind::Union { gimli::DW_TAG_union_type } else { gimli::DW_TAG_structure_type };
        Node::CompositeType(self.composite(tag, head(name), size, members))
    }

    /// The debugger shows only the variant that the tag names.
    fn variant_part(&mut self, tag: &'m Field, variants: &'m [Field], size: u64) -> Node<'m> {
        let variant = |(number, field): (i128, &'m Field)| {
            Node::DerivedType(DerivedType { extra: Operand::Number(Number::new(number, 64)), ..self.member(field) })
        };
        let variants = (0..).zip(variants).map(variant).collect();
        let discriminator = Node::DerivedType(self.member(tag));
        let part = self.composite(gimli::DW_TAG_variant_part, Head::default(), size, variants);
        Node::CompositeType(CompositeType { discriminator: self.add(discriminator), ..part })
    }
}
