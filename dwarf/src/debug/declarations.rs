//! The entries of functions, global variables, namespaces and imports.

use gimli::DwTag;
use objwright_core::codegen::debug::{append_fragment, global_formula};
use objwright_core::error::Result;
use objwright_core::image::debug::Term;
use objwright_core::ir::debug::{
    Fragment, GlobalVariable, Head, List, Node, NodeFlags, NodeId, NodeKind, Number, Operand, Subprogram,
};

use super::formula::with_unsigned;
use super::tree::{Entry, Value};
use super::unit::UnitWriter;

fn tag_of(node: &Node) -> DwTag {
    let tag = match node {
        Node::Subprogram(_) => return gimli::DW_TAG_subprogram,
        Node::GlobalVariable(_) => return gimli::DW_TAG_variable,
        Node::SubroutineType(_) => return gimli::DW_TAG_subroutine_type,
        Node::Namespace(namespace) => namespace.tag,
        Node::Import(import) => import.tag,
        Node::BasicType(ty) => ty.tag,
        Node::DerivedType(ty) => ty.tag,
        Node::CompositeType(ty) => ty.tag,
        _ => 0,
    };
    stated_tag(tag)
}

/// A tag of zero would end the list of entries.
pub fn stated_tag(tag: u16) -> DwTag {
    if tag == 0 { gimli::DW_TAG_unspecified_type } else { DwTag(tag) }
}

impl UnitWriter<'_, '_> {
    /// Makes a reserved entry the description of a node.
    pub fn fill(&mut self, id: NodeId, entry: Entry, parent: Option<Entry>) -> Result<()> {
        let (node, blank) = (self.shared.nodes.read(id)?, Head::default());
        let head = node.head().unwrap_or(&blank);
        let declaration = match &node {
            Node::Subprogram(function) => function.declaration,
            Node::GlobalVariable(variable) => variable.declaration,
            _ => NodeId::NONE,
        };
        let parent = match parent {
            Some(parent) => parent,
            None if declaration != NodeId::NONE && node.kind() == NodeKind::Subprogram => Entry::ROOT,
            None => self.parent_in(head.scope)?,
        };
        self.tree.place(entry, parent, tag_of(&node));
        if declaration == NodeId::NONE {
            self.set_common(entry, head)?;
        } else {
            self.set_reference(entry, gimli::DW_AT_specification, declaration);
            self.set_source(entry, head)?;
        }
        match &node {
            Node::Subprogram(function) => {
                self.set_text(entry, gimli::DW_AT_linkage_name, &function.linkage_name);
                self.fill_subprogram(id, function, entry)?;
                self.add_template_parameters(entry, function.template_parameters, true)?;
            }
            Node::GlobalVariable(variable) => {
                self.set_text(entry, gimli::DW_AT_linkage_name, &variable.linkage_name);
                self.fill_global(id, variable, entry)?;
                self.add_template_parameters(entry, variable.template_parameters, true)?;
            }
            Node::CompositeType(ty) => {
                self.fill_composite(ty, entry)?;
                self.add_template_parameters(entry, ty.template_parameters, true)?;
            }
            Node::Import(import) => self.set_reference(entry, gimli::DW_AT_import, import.entity),
            Node::BasicType(ty) => self.fill_basic(ty, entry),
            Node::DerivedType(ty) => self.fill_derived(ty, entry)?,
            Node::SubroutineType(ty) => self.fill_subroutine(ty, entry)?,
            _ => {}
        }
        Ok(())
    }

    fn fill_subprogram(&mut self, id: NodeId, node: &Subprogram, entry: Entry) -> Result<()> {
        let nodes = self.shared.nodes;
        if self.inlined.contains(&id) {
            self.set(entry, gimli::DW_AT_inline, Value::Unsigned(gimli::DW_INL_inlined.0.into()));
        }
        let types = match node.ty.get() {
            Some(ty) => nodes.list(nodes.subroutine_type(ty)?.types)?,
            None => List::new(),
        };
        // Even beside a declaration, whose result may be `auto`.
        self.set_reference(entry, gimli::DW_AT_type, types.first().copied().unwrap_or(NodeId::NONE));
        if node.declaration == NodeId::NONE {
            self.set_flag(entry, gimli::DW_AT_external, !node.head.flags.contains(NodeFlags::LOCAL));
            self.set_virtuality(node, entry);
        }
        if !node.head.flags.contains(NodeFlags::DEFINITION) {
            self.set_flag(entry, gimli::DW_AT_declaration, true);
            return self.add_parameter_types(entry, &types);
        }
        if let [_, .., NodeId::NONE] = types[..] {
            self.tree.add(entry, gimli::DW_TAG_unspecified_parameters);
        }
        for id in nodes.list(node.retained)? {
            if nodes.kind(id) == NodeKind::Import {
                self.entry(id);
            }
        }
        Ok(())
    }

    fn set_virtuality(&mut self, node: &Subprogram, entry: Entry) {
        let virtuality = match () {
            () if node.head.flags.contains(NodeFlags::PURE_VIRTUAL) => gimli::DW_VIRTUALITY_pure_virtual,
            () if node.head.flags.contains(NodeFlags::VIRTUAL) => gimli::DW_VIRTUALITY_virtual,
            () => return,
        };
        self.set(entry, gimli::DW_AT_virtuality, Value::Unsigned(virtuality.0.into()));
        self.set_reference(entry, gimli::DW_AT_containing_type, node.containing_type);
        if node.virtual_index < u32::MAX {
            // Debuggers know only this spelling, never the shorter one for small numbers.
            self.shared.expression.clear();
            with_unsigned(&mut self.shared.expression, gimli::DW_OP_constu, node.virtual_index.into());
            self.set_expression(entry, gimli::DW_AT_vtable_elem_location);
        }
    }

    /// `types` starts with the result.
    pub fn add_parameter_types(&mut self, entry: Entry, types: &[NodeId]) -> Result<()> {
        for (index, &ty) in types.iter().enumerate().skip(1) {
            let is_named = ty != NodeId::NONE;
            let tag = if is_named { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_unspecified_parameters };
            let parameter = self.tree.add(entry, tag);
            self.set_reference(parameter, gimli::DW_AT_type, ty);
            if index == 1 && is_named && !self.is_c {
                let is_this =
                    self.shared.nodes.read(ty)?.head().is_some_and(|head| head.flags.contains(NodeFlags::ARTIFICIAL));
                self.set_flag(parameter, gimli::DW_AT_artificial, is_this);
            }
        }
        Ok(())
    }

    fn fill_global(&mut self, id: NodeId, node: &GlobalVariable, entry: Entry) -> Result<()> {
        let (nodes, ty) = (self.shared.nodes, node.ty);
        self.set_reference(entry, gimli::DW_AT_type, ty);
        self.set_flag(entry, gimli::DW_AT_external, !node.head.flags.contains(NodeFlags::LOCAL));
        self.set_flag(entry, gimli::DW_AT_declaration, !node.head.flags.contains(NodeFlags::DEFINITION));
        let formula_of = |id: NodeId| {
            global_formula(nodes, nodes.global_expression(id)?.expression, self.shared.symbols.get(&id).copied())
        };
        let ids = self.globals.remove(&id).unwrap_or_default();
        let mut parts: Vec<(Fragment, Vec<Term>)> = ids.into_iter().map(formula_of).collect::<Result<_>>()?;
        parts.sort_by_key(|part| part.0);
        let (mut terms, mut done) = (Vec::new(), 0);
        parts.iter().for_each(|(fragment, part)| append_fragment(&mut terms, &mut done, *fragment, part));
        if let [Term::Constant(value), Term::IsValue] = terms[..] {
            let value = Operand::Number(Number::new(value.into(), 64));
            return self.set_constant(entry, gimli::DW_AT_const_value, value, ty);
        }
        if !terms.is_empty() && self.shared.encode_formula(&terms).is_some() {
            self.set_expression(entry, gimli::DW_AT_location);
        }
        Ok(())
    }

    fn add_template_parameters(&mut self, parent: Entry, list: NodeId, may_hold_packs: bool) -> Result<()> {
        let nodes = self.shared.nodes;
        for id in nodes.list(list)?.into_iter().filter_map(NodeId::get) {
            let node = nodes.template_parameter(id)?;
            let (tag, ty, value) = (stated_tag(node.tag), node.ty, node.value);
            let entry = self.tree.add(parent, tag);
            self.set_text(entry, gimli::DW_AT_name, &node.name);
            self.set_reference(entry, gimli::DW_AT_type, ty);
            self.set_constant(entry, gimli::DW_AT_const_value, value, ty)?;
            if tag == gimli::DW_TAG_GNU_template_parameter_pack && may_hold_packs {
                self.add_template_parameters(entry, value.node(), false)?;
            }
        }
        Ok(())
    }
}
