//! The entries of types and of their members.

use gimli::{DwAt, DwAte};
use objwright_core::error::Result;
use objwright_core::ir::debug::{
    BasicType, CompositeType, DerivedType, Enumerator, Node, NodeFlags, NodeId, NodeKind, Number, Operand, Subrange,
    SubroutineType,
};

use super::declarations::stated_tag;
use super::formula::constant;
use super::tree::{Entry, Value};
use super::unit::UnitWriter;

/// How many typedefs and qualifiers are looked through for a constant's sign.
const LONGEST_TYPE_CHAIN: usize = 64;

impl UnitWriter<'_, '_> {
    fn set_size(&mut self, entry: Entry, flags: NodeFlags, bits: u64) {
        let has_size = match self.tree.tag(entry) {
            gimli::DW_TAG_unspecified_type | gimli::DW_TAG_variant_part => false,
            gimli::DW_TAG_array_type => flags.contains(NodeFlags::VECTOR),
            _ => !flags.contains(NodeFlags::DECLARATION),
        };
        if has_size {
            self.set(entry, gimli::DW_AT_byte_size, Value::Unsigned(bits.div_ceil(8)));
        }
    }

    pub fn fill_basic(&mut self, node: &BasicType, entry: Entry) {
        self.set_size(entry, node.head.flags, node.size);
        if node.encoding != 0 {
            self.set(entry, gimli::DW_AT_encoding, Value::Unsigned(node.encoding.into()));
        }
    }

    pub fn fill_subroutine(&mut self, node: &SubroutineType, entry: Entry) -> Result<()> {
        let types = self.shared.nodes.list(node.types)?;
        self.set_reference(entry, gimli::DW_AT_type, types.first().copied().unwrap_or(NodeId::NONE));
        self.set_flag(entry, gimli::DW_AT_prototyped, self.is_c && !matches!(types[..], [_, NodeId::NONE]));
        self.add_parameter_types(entry, &types)
    }

    pub fn fill_derived(&mut self, node: &DerivedType, entry: Entry) -> Result<()> {
        let (offset, extra) = (node.offset, node.extra);
        self.set_reference(entry, gimli::DW_AT_type, node.base);
        match self.tree.tag(entry) {
            _ if node.head.flags.contains(NodeFlags::STATIC_MEMBER) => {
                self.set_flag(entry, gimli::DW_AT_external, true);
                self.set_flag(entry, gimli::DW_AT_declaration, true);
                self.set_constant(entry, gimli::DW_AT_const_value, extra, node.base)?;
            }
            gimli::DW_TAG_inheritance if node.head.flags.contains(NodeFlags::VIRTUAL) => {
                // The base's distance from the object lies `offset` bytes before the vtable's first entry.
                let place = &mut self.shared.expression;
                place.clear();
                place.put(&[gimli::DW_OP_dup.0, gimli::DW_OP_deref.0]);
                constant(place, offset);
                place.put(&[gimli::DW_OP_minus.0, gimli::DW_OP_deref.0, gimli::DW_OP_plus.0]);
                self.set_expression(entry, gimli::DW_AT_data_member_location);
                self.set(entry, gimli::DW_AT_virtuality, Value::Unsigned(gimli::DW_VIRTUALITY_virtual.0.into()));
            }
            gimli::DW_TAG_member if node.head.flags.contains(NodeFlags::BIT_FIELD) => {
                self.set(entry, gimli::DW_AT_bit_size, Value::Unsigned(node.size));
                self.set(entry, gimli::DW_AT_data_bit_offset, Value::Unsigned(offset));
            }
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                self.set(entry, gimli::DW_AT_data_member_location, Value::Unsigned(offset / 8));
            }
            gimli::DW_TAG_ptr_to_member_type => self.set_reference(entry, gimli::DW_AT_containing_type, extra.node()),
            _ => {}
        }
        Ok(())
    }

    pub fn fill_composite(&mut self, node: &CompositeType, entry: Entry) -> Result<()> {
        let nodes = self.shared.nodes;
        self.set_reference(entry, gimli::DW_AT_type, node.base);
        self.set_size(entry, node.head.flags, node.size);
        self.set_reference(entry, gimli::DW_AT_containing_type, node.vtable_holder);
        for (flag, convention) in [
            (NodeFlags::PASS_BY_VALUE, gimli::DW_CC_pass_by_value),
            (NodeFlags::PASS_BY_REFERENCE, gimli::DW_CC_pass_by_reference),
        ] {
            if node.head.flags.contains(flag) {
                self.set(entry, gimli::DW_AT_calling_convention, Value::Unsigned(convention.0.into()));
            }
        }
        let mut tag_type = NodeId::NONE;
        if let Some(id) = node.discriminator.get() {
            let discriminator = nodes.derived_type(id)?;
            let member = self.add_member(entry, &discriminator)?;
            self.set(entry, gimli::DW_AT_discr, Value::Reference(member));
            tag_type = discriminator.base;
        }
        let has_variants = self.tree.tag(entry) == gimli::DW_TAG_variant_part;
        for id in nodes.list(node.elements)?.into_iter().filter_map(NodeId::get) {
            let is_inline = matches!(nodes.kind(id), NodeKind::Enumerator | NodeKind::Subrange | NodeKind::DerivedType);
            match if is_inline { nodes.read(id)? } else { Node::Other } {
                Node::Enumerator(enumerator) => self.add_enumerator(entry, &enumerator),
                Node::Subrange(range) => self.add_subrange(entry, &range),
                Node::DerivedType(member) if has_variants => {
                    let variant = self.tree.add(entry, gimli::DW_TAG_variant);
                    self.set_constant(variant, gimli::DW_AT_discr_value, member.extra, tag_type)?;
                    self.add_member(variant, &member)?;
                }
                Node::DerivedType(member) if member.tag == gimli::DW_TAG_friend.0 => {}
                Node::DerivedType(member)
                    if !member.head.flags.contains(NodeFlags::STATIC_MEMBER)
                        && member.tag != gimli::DW_TAG_typedef.0 =>
                {
                    self.add_member(entry, &member)?;
                }
                _ => _ = self.entry_under(id, Some(entry)),
            }
        }
        Ok(())
    }

    /// Equal members of different types may be one node, so each mention gets an entry.
    fn add_member(&mut self, parent: Entry, node: &DerivedType) -> Result<Entry> {
        let entry = self.tree.add(parent, stated_tag(node.tag));
        self.set_common(entry, &node.head)?;
        self.fill_derived(node, entry).map(|()| entry)
    }

    fn add_enumerator(&mut self, parent: Entry, node: &Enumerator) {
        let entry = self.tree.add(parent, gimli::DW_TAG_enumerator);
        self.set_text(entry, gimli::DW_AT_name, &node.name);
        self.set_integer(entry, gimli::DW_AT_const_value, node.value, 128, !node.is_unsigned);
    }

    fn add_subrange(&mut self, parent: Entry, node: &Subrange) {
        let entry = self.tree.add(parent, gimli::DW_TAG_subrange_type);
        for (bound, attribute) in [
            (node.lower_bound, gimli::DW_AT_lower_bound),
            (node.count, gimli::DW_AT_count),
            (node.upper_bound, gimli::DW_AT_upper_bound),
        ] {
            match bound {
                Operand::Number(Number { value: ..0, .. }) if attribute == gimli::DW_AT_count => {}
                Operand::Number(Number { value, .. }) => self.set_integer(entry, attribute, value, 64, value < 0),
                _ => {
                    if let Some(&Some(variable)) = self.locals.get(&bound.node()) {
                        self.set(entry, attribute, Value::Reference(variable));
                    }
                }
            }
        }
    }

    /// Sets the attribute if `field` is a number, which has the sign that `ty` gives it.
    pub fn set_constant(&mut self, entry: Entry, attribute: DwAt, field: Operand, mut ty: NodeId) -> Result<()> {
        let Operand::Number(Number { value, bits }) = field else { return Ok(()) };
        let mut is_signed = false;
        for _ in 0..LONGEST_TYPE_CHAIN {
            ty = match ty.get().map(|ty| self.shared.nodes.read(ty)).transpose()? {
                Some(Node::DerivedType(DerivedType { base, .. }) | Node::CompositeType(CompositeType { base, .. })) => {
                    base
                }
                Some(Node::BasicType(basic)) => {
                    is_signed = matches!(DwAte(basic.encoding), gimli::DW_ATE_signed | gimli::DW_ATE_signed_char);
                    break;
                }
                _ => break,
            };
        }
        self.set_integer(entry, attribute, value, bits, is_signed);
        Ok(())
    }

    fn set_integer(&mut self, entry: Entry, attribute: DwAt, value: i128, bits: u32, is_signed: bool) {
        let narrow = match is_signed {
            true => i64::try_from(value).map(Value::Signed),
            false => u64::try_from(value as u128 & u128::MAX >> (128 - bits)).map(Value::Unsigned),
        };
        self.set(entry, attribute, narrow.unwrap_or(Value::Block(&value.to_le_bytes())));
    }
}
