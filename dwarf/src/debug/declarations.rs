//! The entries of functions, global variables, namespaces and imports.

use gimli::DwTag;
use gimli::write::{AttributeValue as Value, Expression, UnitEntryId};
use objwright_core::codegen::debug::{Field, Fragment, Node, NodeFlags, NodeId, Term, append_fragment, global_formula};
use objwright_core::error::Result;

use super::names::number_of;
use super::unit::UnitWriter;

pub fn tag_of(node: &Node) -> DwTag {
    number_of(node.field("tag")).map(DwTag).unwrap_or(match node.kind {
        b"DISubprogram" => gimli::DW_TAG_subprogram,
        b"DIGlobalVariable" => gimli::DW_TAG_variable,
        b"DINamespace" => gimli::DW_TAG_namespace,
        b"DIModule" => gimli::DW_TAG_module,
        b"DICommonBlock" => gimli::DW_TAG_common_block,
        b"DIBasicType" => gimli::DW_TAG_base_type,
        b"DIStringType" => gimli::DW_TAG_string_type,
        b"DISubroutineType" => gimli::DW_TAG_subroutine_type,
        b"DITemplateTypeParameter" => gimli::DW_TAG_template_type_parameter,
        b"DITemplateValueParameter" => gimli::DW_TAG_template_value_parameter,
        _ => gimli::DW_TAG_unspecified_type,
    })
}

impl UnitWriter<'_, '_> {
    /// Makes a reserved entry the description of `node`.
    pub fn fill(&mut self, node: &Node, entry: UnitEntryId, parent: Option<UnitEntryId>) -> Result<()> {
        let declaration = node.node("declaration");
        let parent = match parent {
            Some(parent) => parent,
            None if declaration != NodeId::NONE && node.kind == b"DISubprogram" => self.unit.root(),
            None => self.parent_of(node)?,
        };
        self.unit.add_reserved(entry, parent, tag_of(node));
        if declaration == NodeId::NONE {
            self.set_common(entry, node)?;
        } else {
            self.set_reference(entry, gimli::DW_AT_specification, declaration);
            self.set_source(entry, node)?;
        }
        self.set_text(entry, gimli::DW_AT_linkage_name, node.text("linkageName"));
        match node.kind {
            b"DISubprogram" => self.fill_subprogram(node, entry, declaration != NodeId::NONE)?,
            b"DIGlobalVariable" => self.fill_global(node, entry)?,
            b"DINamespace" => self.set_flag(entry, gimli::DW_AT_export_symbols, node.number("exportSymbols") != 0),
            b"DIImportedEntity" => self.set_reference(entry, gimli::DW_AT_import, node.node("entity")),
            _ => self.fill_type(node, entry)?,
        }
        self.add_template_parameters(entry, node.node("templateParams"), true)
    }

    fn fill_subprogram(&mut self, node: &Node, entry: UnitEntryId, has_declaration: bool) -> Result<()> {
        let nodes = self.shared.nodes;
        let is_definition = node.flags.contains(NodeFlags::DEFINITION) || node.number("isDefinition") != 0;
        if self.inlined.contains(&node.id) {
            self.set(entry, gimli::DW_AT_inline, Value::Inline(gimli::DW_INL_inlined));
        }
        let types = match node.node("type").get() {
            Some(ty) => nodes.elements(nodes.read(ty)?.node("types"))?,
            None => Default::default(),
        };
        // Even beside a declaration, whose result may be `auto`.
        self.set_reference(entry, gimli::DW_AT_type, types.first().copied().unwrap_or(NodeId::NONE));
        if !has_declaration {
            let is_local = node.flags.contains(NodeFlags::LOCAL) || node.number("isLocal") != 0;
            self.set_flag(entry, gimli::DW_AT_external, !is_local);
            self.set_virtuality(node, entry);
        }
        if !is_definition {
            self.set_flag(entry, gimli::DW_AT_declaration, true);
            return self.add_parameter_types(entry, &types);
        }
        if let [_, .., NodeId::NONE] = types[..] {
            self.unit.add(entry, gimli::DW_TAG_unspecified_parameters);
        }
        for id in nodes.elements(node.node("retainedNodes"))? {
            if nodes.kind(id) == b"DIImportedEntity" {
                self.entry(id);
            }
        }
        Ok(())
    }

    fn set_virtuality(&mut self, node: &Node, entry: UnitEntryId) {
        let virtuality = match () {
            () if node.flags.contains(NodeFlags::PURE_VIRTUAL) => gimli::DW_VIRTUALITY_pure_virtual,
            () if node.flags.contains(NodeFlags::VIRTUAL) => gimli::DW_VIRTUALITY_virtual,
            () => return,
        };
        self.set(entry, gimli::DW_AT_virtuality, Value::Virtuality(virtuality));
        self.set_reference(entry, gimli::DW_AT_containing_type, node.node("containingType"));
        let index = node.number("virtualIndex");
        if index < u32::MAX.into() {
            // Debuggers know only this spelling, never the shorter one for small numbers.
            let index = gimli::leb128::write::Leb128::unsigned(index);
            let place = Expression::raw([&[gimli::DW_OP_constu.0], index.bytes()].concat());
            self.set(entry, gimli::DW_AT_vtable_elem_location, Value::Exprloc(place));
        }
    }

    /// `types` starts with the result.
    pub fn add_parameter_types(&mut self, entry: UnitEntryId, types: &[NodeId]) -> Result<()> {
        for (index, &ty) in types.iter().enumerate().skip(1) {
            let is_named = ty != NodeId::NONE;
            let tag = if is_named { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_unspecified_parameters };
            let parameter = self.unit.add(entry, tag);
            self.set_reference(parameter, gimli::DW_AT_type, ty);
            if index == 1 && is_named && !self.is_c {
                let is_this = self.shared.nodes.read(ty)?.flags.contains(NodeFlags::ARTIFICIAL);
                self.set_flag(parameter, gimli::DW_AT_artificial, is_this);
            }
        }
        Ok(())
    }

    fn fill_global(&mut self, node: &Node, entry: UnitEntryId) -> Result<()> {
        let (nodes, ty) = (self.shared.nodes, node.node("type"));
        self.set_reference(entry, gimli::DW_AT_type, ty);
        self.set_flag(entry, gimli::DW_AT_external, node.number("isLocal") == 0);
        let is_declaration = matches!(node.field("isDefinition"), Field::Number { value: 0, .. });
        self.set_flag(entry, gimli::DW_AT_declaration, is_declaration);
        let formula_of =
            |id: NodeId| global_formula(nodes, nodes.read(id)?.node("expr"), self.shared.symbols.get(&id).copied());
        let ids = self.globals.remove(&node.id).unwrap_or_default();
        let mut parts: Vec<(Fragment, Vec<Term>)> = ids.into_iter().map(formula_of).collect::<Result<_>>()?;
        parts.sort_by_key(|part| part.0);
        let (mut terms, mut done) = (Vec::new(), 0);
        parts.iter().for_each(|(fragment, part)| append_fragment(&mut terms, &mut done, *fragment, part));
        if let [Term::Constant(value), Term::IsValue] = terms[..] {
            return self.set_constant(
                entry,
                gimli::DW_AT_const_value,
                Field::Number { value: value.into(), bits: 64 },
                ty,
            );
        }
        if let Some(location) = self.shared.expression(&terms).filter(|_| !terms.is_empty()) {
            self.set(entry, gimli::DW_AT_location, Value::Exprloc(location));
        }
        Ok(())
    }

    fn add_template_parameters(&mut self, parent: UnitEntryId, list: NodeId, may_hold_packs: bool) -> Result<()> {
        let nodes = self.shared.nodes;
        for id in nodes.elements(list)?.into_iter().filter_map(NodeId::get) {
            let node = nodes.read(id)?;
            let (tag, ty, value) = (tag_of(&node), node.node("type"), node.field("value"));
            let entry = self.unit.add(parent, tag);
            self.set_text(entry, gimli::DW_AT_name, node.text("name"));
            self.set_reference(entry, gimli::DW_AT_type, ty);
            self.set_constant(entry, gimli::DW_AT_const_value, value, ty)?;
            if tag == gimli::DW_TAG_GNU_template_parameter_pack && may_hold_packs {
                self.add_template_parameters(entry, value.node(), false)?;
            }
        }
        Ok(())
    }
}
