//! The debug nodes of a built module. Those of functions and variables are made as they are asked for, on the thread
//! that asks; the unit, the files and the types are numbered after them.

use rustc_hash::FxHashMap;

use super::{Entry, FunctionDescription, Local, LocalNode, Subject};
use crate::error::Result;
use crate::input::build::symbols::Declaration;
use crate::input::build::{Module, Type};
use crate::ir::debug::{
    DebugSource, File, GlobalExpression, GlobalVariable, Head, LexicalBlock, List, LocalVariable, Location, Node,
    NodeFlags, NodeId, Subprogram, SubroutineType, Unit,
};
use crate::ir::{Definition, FunctionId, SymbolId};

pub(in crate::input::build) struct DebugNodes<'m> {
    pub(super) module: &'m Module,
    unit: NodeId,
    /// From the unit on. The files come next.
    pub(super) shared: Vec<Node<'m>>,
    pub(super) types: FxHashMap<Type, NodeId>,
    /// Those that have an id and no node yet.
    pub(super) pending: Vec<(Type, NodeId)>,
}

pub(super) fn head(name: &str) -> Head<'_> {
    Head { name: name.as_bytes().into(), ..Head::default() }
}

impl<'m> DebugNodes<'m> {
    /// `None` for a module that has no source file.
    pub fn of(module: &'m Module) -> Option<DebugNodes<'m>> {
        let (debug, unit) = (&module.debug, NodeId(module.debug.node_count));
        let files = [debug.main_file.as_ref()?].into_iter().chain(&debug.other_files);
        let mut nodes =
            DebugNodes { module, unit, shared: vec![Node::Other], types: FxHashMap::default(), pending: Vec::new() };
        for (directory, name) in files {
            nodes.add(Node::File(File {
                name: name.as_bytes().into(),
                directory: directory.as_bytes().into(),
                md5: None,
            }));
        }

        let mut globals = List::new();
        for &(first, subject) in &debug.subjects {
            match subject {
                Subject::Function(id) => {
                    nodes.type_node(nodes.type_of(module.ir.functions[id].symbol));
                    module.functions[id].description.locals().for_each(|(_, local)| _ = nodes.type_node(local.ty));
                }
                Subject::Global(symbol) if matches!(module.ir.symbols[symbol].definition, Definition::Variable(_)) => {
                    nodes.type_node(nodes.type_of(symbol));
                    globals.push(first);
                }
                Subject::Global(_) => {}
            }
        }
        nodes.describe_types();
        let (globals, file) = (nodes.add(Node::List(globals)), nodes.file(0));
        let producer = b"objwright".into();
        nodes.shared[0] =
            Node::Unit(Unit { language: gimli::DW_LANG_C11.0, file, producer, globals, ..Unit::default() });
        Some(nodes)
    }

    pub(super) fn add(&mut self, node: Node<'m>) -> NodeId {
        self.shared.push(node);
        NodeId(self.unit.0 + self.shared.len() as u32 - 1)
    }

    pub(super) fn set(&mut self, id: NodeId, node: Node<'m>) {
        self.shared[id.index() - self.unit.index()] = node;
    }

    fn file(&self, index: u32) -> NodeId {
        NodeId(self.unit.0 + 1 + index)
    }

    /// A variable's type, or a function's result.
    fn type_of(&self, symbol: SymbolId) -> Type {
        match &self.module.declarations[symbol] {
            Declaration::Function { signature, .. } => signature.result,
            Declaration::Variable(ty) => *ty,
        }
    }

    fn known_type(&self, ty: Type) -> NodeId {
        self.types.get(&ty).copied().unwrap_or_default()
    }

    fn definition_flags(&self, symbol: SymbolId) -> NodeFlags {
        NodeFlags::DEFINITION
            | if self.module.ir.symbols[symbol].is_local() { NodeFlags::LOCAL } else { NodeFlags::empty() }
    }

    fn global(&self, symbol: SymbolId) -> Node<'m> {
        let global = &self.module.debug.globals[&symbol];
        let (file, flags) = (self.file(global.file), self.definition_flags(symbol));
        let head = Head { scope: self.unit, file, line: global.line, flags, ..head(&global.name) };
        Node::GlobalVariable(GlobalVariable {
            head,
            ty: self.known_type(self.type_of(symbol)),
            ..GlobalVariable::default()
        })
    }

    fn of_function(&self, id: FunctionId, first: NodeId, node: LocalNode) -> Node<'m> {
        let (description, symbol) = (&self.module.functions[id].description, self.module.ir.functions[id].symbol);
        let id_of = |local: LocalNode| NodeId(first.0 + local.0);
        let location = |line: u32, column: u16, scope: LocalNode| {
            let line = if line == 0 { description.line } else { line };
            Node::Location(Location { line, column: column.into(), scope: id_of(scope), inlined_at: NodeId::NONE })
        };
        match (node, description.entry(node)) {
            (_, Some(&Entry::Location { line, column, scope })) => location(line, column, scope),
            (_, Some(&Entry::Scope { parent, file, only_names_file })) => {
                Node::LexicalBlock(LexicalBlock { scope: id_of(parent), file: self.file(file), only_names_file })
            }
            (_, Some(Entry::Variable(local))) => {
                let head = Head {
                    scope: id_of(local.scope),
                    file: self.file(local.file),
                    line: local.line,
                    ..head(&local.name)
                };
                Node::LocalVariable(LocalVariable { head, ty: self.known_type(local.ty), argument: local.parameter })
            }
            (LocalNode::SUBPROGRAM, _) => Node::Subprogram(Subprogram {
                head: self.function_head(symbol, description),
                ty: id_of(LocalNode::TYPE),
                scope_line: description.line,
                unit: self.unit,
                retained: id_of(LocalNode::RETAINED),
                ..Subprogram::default()
            }),
            (LocalNode::TYPE, _) => {
                Node::SubroutineType(SubroutineType { head: Head::default(), types: id_of(LocalNode::TYPE_LIST) })
            }
            (LocalNode::TYPE_LIST, _) => Node::List(List::from_slice(&[self.known_type(self.type_of(symbol))])),
            (LocalNode::RETAINED, _) => Node::List(description.locals().map(|(node, _)| id_of(node)).collect()),
            _ => location(0, 0, LocalNode::SUBPROGRAM),
        }
    }

    fn function_head(&self, symbol: SymbolId, description: &FunctionDescription) -> Head<'m> {
        let name = self
            .module
            .debug
            .display_names
            .get(&symbol)
            .map_or(&*self.module.ir.symbols[symbol].name, String::as_bytes);
        let (file, flags) = (self.file(description.file), self.definition_flags(symbol) | NodeFlags::PROTOTYPED);
        Head { name: name.into(), scope: file, file, line: description.line, alignment: 0, flags }
    }
}

impl FunctionDescription {
    fn locals(&self) -> impl Iterator<Item = (LocalNode, &Local)> {
        (LocalNode::FIRST_ENTRY..).zip(&self.entries).filter_map(|(index, entry)| match entry {
            Entry::Variable(local) => Some((LocalNode(index), &**local)),
            _ => None,
        })
    }
}

impl DebugSource for DebugNodes<'_> {
    fn units(&self) -> &[NodeId] {
        std::slice::from_ref(&self.unit)
    }

    fn decode(&self, id: NodeId) -> Result<Node<'_>> {
        if let Some(index) = id.index().checked_sub(self.unit.index()) {
            return Ok(self.shared[index].clone());
        }
        let subjects = &self.module.debug.subjects;
        Ok(match subjects[subjects.partition_point(|&(first, _)| first <= id) - 1] {
            (first, Subject::Function(function)) => self.of_function(function, first, LocalNode(id.0 - first.0)),
            (first, Subject::Global(_)) if id == first => {
                Node::GlobalExpression(GlobalExpression { variable: NodeId(id.0 + 1), expression: NodeId::NONE })
            }
            (_, Subject::Global(symbol)) => self.global(symbol),
        })
    }
}
