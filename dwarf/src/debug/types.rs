//! The entries of types and of their members.

use gimli::write::{AttributeValue as Value, Expression, UnitEntryId};
use gimli::{DwAt, DwAte};
use objwright_core::codegen::debug::{Field, Node, NodeFlags, NodeId};
use objwright_core::error::Result;

use super::declarations::tag_of;
use super::names::number_of;
use super::unit::UnitWriter;

/// How many typedefs and qualifiers are looked through for a constant's sign.
const LONGEST_TYPE_CHAIN: usize = 64;

impl UnitWriter<'_, '_> {
    pub fn fill_type(&mut self, node: &Node, entry: UnitEntryId) -> Result<()> {
        let (nodes, tag) = (self.shared.nodes, self.unit.get(entry).tag());
        self.set_reference(entry, gimli::DW_AT_type, node.node("baseType"));
        let has_size = match (node.kind, tag) {
            (_, gimli::DW_TAG_unspecified_type | gimli::DW_TAG_variant_part) => false,
            (_, gimli::DW_TAG_array_type) => node.flags.contains(NodeFlags::VECTOR),
            (b"DIDerivedType" | b"DISubroutineType", _) => false,
            _ => !node.flags.contains(NodeFlags::DECLARATION),
        };
        if has_size {
            self.set(entry, gimli::DW_AT_byte_size, Value::Udata(node.number("size").div_ceil(8)));
        }
        match node.kind {
            b"DIDerivedType" => self.fill_derived(node, entry),
            b"DICompositeType" => self.fill_composite(node, entry),
            b"DISubroutineType" => {
                let types = nodes.elements(node.node("types"))?;
                self.set_reference(entry, gimli::DW_AT_type, types.first().copied().unwrap_or(NodeId::NONE));
                self.set_flag(entry, gimli::DW_AT_prototyped, self.is_c && !matches!(types[..], [_, NodeId::NONE]));
                self.add_parameter_types(entry, &types)
            }
            _ => {
                if let Some(encoding) = number_of(node.field("encoding")) {
                    self.set(entry, gimli::DW_AT_encoding, Value::Encoding(DwAte(encoding as u8)));
                }
                Ok(())
            }
        }
    }

    fn fill_derived(&mut self, node: &Node, entry: UnitEntryId) -> Result<()> {
        let (offset, extra) = (node.number("offset"), node.field("extraData"));
        match self.unit.get(entry).tag() {
            _ if node.flags.contains(NodeFlags::STATIC_MEMBER) => {
                self.set_flag(entry, gimli::DW_AT_external, true);
                self.set_flag(entry, gimli::DW_AT_declaration, true);
                self.set_constant(entry, gimli::DW_AT_const_value, extra, node.node("baseType"))?;
            }
            gimli::DW_TAG_inheritance if node.flags.contains(NodeFlags::VIRTUAL) => {
                // The base's distance from the object lies `offset` bytes before the vtable's first entry.
                let mut place = Expression::new();
                place.op(gimli::DW_OP_dup);
                place.op_deref();
                place.op_constu(offset);
                place.op(gimli::DW_OP_minus);
                place.op_deref();
                place.op(gimli::DW_OP_plus);
                self.set(entry, gimli::DW_AT_data_member_location, Value::Exprloc(place));
                self.set(entry, gimli::DW_AT_virtuality, Value::Virtuality(gimli::DW_VIRTUALITY_virtual));
            }
            gimli::DW_TAG_member if node.flags.contains(NodeFlags::BIT_FIELD) => {
                self.set(entry, gimli::DW_AT_bit_size, Value::Udata(node.number("size")));
                self.set(entry, gimli::DW_AT_data_bit_offset, Value::Udata(offset));
            }
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                self.set(entry, gimli::DW_AT_data_member_location, Value::Udata(offset / 8));
            }
            gimli::DW_TAG_ptr_to_member_type => self.set_reference(entry, gimli::DW_AT_containing_type, extra.node()),
            _ => {}
        }
        Ok(())
    }

    fn fill_composite(&mut self, node: &Node, entry: UnitEntryId) -> Result<()> {
        let nodes = self.shared.nodes;
        self.set_reference(entry, gimli::DW_AT_containing_type, node.node("vtableHolder"));
        for (flag, convention) in [
            (NodeFlags::PASS_BY_VALUE, gimli::DW_CC_pass_by_value),
            (NodeFlags::PASS_BY_REFERENCE, gimli::DW_CC_pass_by_reference),
        ] {
            if node.flags.contains(flag) {
                self.set(entry, gimli::DW_AT_calling_convention, Value::CallingConvention(convention));
            }
        }
        let mut tag_type = NodeId::NONE;
        if let Some(id) = node.node("discriminator").get() {
            let discriminator = nodes.read_as(id, "DIDerivedType")?;
            let member = self.add_member(entry, &discriminator)?;
            self.set(entry, gimli::DW_AT_discr, Value::UnitRef(member));
            tag_type = discriminator.node("baseType");
        }
        let has_variants = self.unit.get(entry).tag() == gimli::DW_TAG_variant_part;
        for id in nodes.elements(node.node("elements"))?.into_iter().filter_map(NodeId::get) {
            match nodes.kind(id) {
                b"DIEnumerator" => self.add_enumerator(entry, &nodes.read(id)?),
                b"DISubrange" => self.add_subrange(entry, &nodes.read(id)?),
                b"DIDerivedType" => {
                    let member = nodes.read(id)?;
                    if has_variants {
                        let variant = self.unit.add(entry, gimli::DW_TAG_variant);
                        self.set_constant(variant, gimli::DW_AT_discr_value, member.field("extraData"), tag_type)?;
                        self.add_member(variant, &member)?;
                    } else if member.flags.contains(NodeFlags::STATIC_MEMBER)
                        || tag_of(&member) == gimli::DW_TAG_typedef
                    {
                        self.entry_under(id, Some(entry));
                    } else if tag_of(&member) != gimli::DW_TAG_friend {
                        self.add_member(entry, &member)?;
                    }
                }
                _ => _ = self.entry_under(id, Some(entry)),
            }
        }
        Ok(())
    }

    /// Equal members of different types may be one node, so each mention gets an entry.
    fn add_member(&mut self, parent: UnitEntryId, node: &Node) -> Result<UnitEntryId> {
        let entry = self.unit.add(parent, tag_of(node));
        self.set_common(entry, node)?;
        self.fill_type(node, entry).map(|()| entry)
    }

    fn add_enumerator(&mut self, parent: UnitEntryId, node: &Node) {
        let entry = self.unit.add(parent, gimli::DW_TAG_enumerator);
        self.set_text(entry, gimli::DW_AT_name, node.text("name"));
        if let Field::Number { value, bits } = node.field("value") {
            self.set(entry, gimli::DW_AT_const_value, constant(value, bits, node.number("isUnsigned") == 0));
        }
    }

    fn add_subrange(&mut self, parent: UnitEntryId, node: &Node) {
        let entry = self.unit.add(parent, gimli::DW_TAG_subrange_type);
        for (key, attribute) in [
            ("lowerBound", gimli::DW_AT_lower_bound),
            ("count", gimli::DW_AT_count),
            ("upperBound", gimli::DW_AT_upper_bound),
        ] {
            let bound = match node.field(key) {
                Field::Number { value: ..0, .. } if key == "count" => None,
                Field::Number { value, .. } => Some(constant(value, 64, value < 0)),
                field => self.locals.get(&field.node()).copied().flatten().map(Value::UnitRef),
            };
            bound.into_iter().for_each(|bound| self.set(entry, attribute, bound));
        }
    }

    /// Sets the attribute if `field` is a number, which has the sign that `ty` gives it.
    pub fn set_constant(&mut self, entry: UnitEntryId, attribute: DwAt, field: Field, mut ty: NodeId) -> Result<()> {
        let Field::Number { value, bits } = field else { return Ok(()) };
        let mut is_signed = false;
        for _ in 0..LONGEST_TYPE_CHAIN {
            let Some(node) = ty.get().map(|ty| self.shared.nodes.read(ty)).transpose()? else { break };
            is_signed = matches!(node.field("encoding"), Field::Word(b"DW_ATE_signed" | b"DW_ATE_signed_char"));
            ty = node.node("baseType");
        }
        self.set(entry, attribute, constant(value, bits, is_signed));
        Ok(())
    }
}

fn constant(value: i128, bits: u32, is_signed: bool) -> Value {
    let narrow = match is_signed {
        true => i64::try_from(value).map(Value::Sdata),
        false => u64::try_from(value as u128 & u128::MAX >> (128 - bits)).map(Value::Udata),
    };
    narrow.unwrap_or_else(|_| Value::Block(value.to_le_bytes().into()))
}
