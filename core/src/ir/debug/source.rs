//! Where debug nodes come from. A reader decodes each when something asks, on the thread that asks.

use super::{Expression, File, GlobalExpression, List, LocalVariable, Location, Node, NodeId, NodeKind, Subprogram};
use crate::error::{Error, Position, Result};
use crate::id::IdVec;

/// No method is given `NodeId::NONE`.
pub trait DebugSource: Sync {
    fn units(&self) -> &[NodeId];

    fn decode(&self, id: NodeId) -> Result<Node<'_>>;

    /// A reader can tell this without decoding the node.
    fn kind_of(&self, id: NodeId) -> NodeKind {
        self.decode(id).map_or(NodeKind::Other, |node| node.kind())
    }

    /// Most nodes are locations, so a reader may have a faster way for them. `None` if the node is something else.
    fn decode_location(&self, id: NodeId) -> Result<Option<Location>> {
        Ok(if let Node::Location(location) = self.decode(id)? { Some(location) } else { None })
    }

    /// Where a message about the node points.
    fn position(&self, _: NodeId) -> Option<Position> {
        None
    }
}

/// Nodes that are already decoded, as the builder makes them.
#[derive(Clone, Debug, Default)]
pub struct NodeTable {
    pub nodes: IdVec<NodeId, Node<'static>>,
    pub units: Vec<NodeId>,
}

impl DebugSource for NodeTable {
    fn units(&self) -> &[NodeId] {
        &self.units
    }

    fn decode(&self, id: NodeId) -> Result<Node<'_>> {
        Ok(self.nodes[id].clone())
    }

    fn kind_of(&self, id: NodeId) -> NodeKind {
        self.nodes[id].kind()
    }
}

/// Reads nodes that must be of a certain kind.
#[derive(Clone, Copy)]
pub struct Nodes<'a>(&'a dyn DebugSource);

macro_rules! readers {
    ($($name:ident: $variant:ident($ty:ty) = $wanted:literal,)*) => {$(
        pub fn $name(self, id: NodeId) -> Result<$ty> {
            match id.get().map(|id| self.0.decode(id)).transpose()? {
                Some(Node::$variant(node)) => Ok(node),
                _ => Err(self.misused(id, $wanted)),
            }
        }
    )*};
}

impl<'a> Nodes<'a> {
    pub fn new(source: &'a dyn DebugSource) -> Nodes<'a> {
        Nodes(source)
    }

    pub fn units(self) -> &'a [NodeId] {
        self.0.units()
    }

    pub fn kind(self, id: NodeId) -> NodeKind {
        id.get().map_or(NodeKind::Other, |id| self.0.kind_of(id))
    }

    /// Any node but a list.
    pub fn read(self, id: NodeId) -> Result<Node<'a>> {
        match id.get().map(|id| self.0.decode(id)).transpose()? {
            None | Some(Node::List(_)) => Err(self.misused(id, "debug information")),
            Some(node) => Ok(node),
        }
    }

    readers! {
        file: File(File<'a>) = "a `DIFile`",
        unit: Unit(super::Unit<'a>) = "a `DICompileUnit`",
        subprogram: Subprogram(Subprogram<'a>) = "a `DISubprogram`",
        lexical_block: LexicalBlock(super::LexicalBlock) = "a `DILexicalBlock`",
        subroutine_type: SubroutineType(super::SubroutineType<'a>) = "a `DISubroutineType`",
        template_parameter: TemplateParameter(super::TemplateParameter<'a>) = "a template parameter",
        derived_type: DerivedType(super::DerivedType<'a>) = "a `DIDerivedType`",
        global_expression: GlobalExpression(GlobalExpression) = "a `DIGlobalVariableExpression`",
        local_variable: LocalVariable(LocalVariable<'a>) = "a `DILocalVariable`",
        label: Label(super::Head<'a>) = "a `DILabel`",
    }

    #[inline]
    pub fn location(self, id: NodeId) -> Result<Location> {
        let location = if id == NodeId::NONE { None } else { self.0.decode_location(id)? };
        location.ok_or_else(|| self.misused(id, "a `DILocation`"))
    }

    /// An absent list is empty.
    pub fn list(self, id: NodeId) -> Result<List> {
        match id.get().map(|id| self.0.decode(id)).transpose()? {
            None => Ok(List::new()),
            Some(Node::List(list)) => Ok(list),
            Some(_) => Err(self.misused(id, "a list such as `!{!1, !2}`")),
        }
    }

    /// An absent expression is empty.
    #[inline]
    pub fn expression(self, id: NodeId) -> Result<Expression> {
        let Some(id) = id.get() else { return Ok(Expression::default()) };
        match self.0.decode(id)? {
            Node::Expression(expression) => Ok(expression),
            _ => Err(self.misused(id, "a `DIExpression`")),
        }
    }

    /// Gives the error the node's place, unless it has one.
    #[cold]
    pub fn locate(self, id: NodeId, error: Error) -> Error {
        match id.get().and_then(|id| self.0.position(id)) {
            Some(position) => error.or_at(position),
            None => error,
        }
    }

    #[cold]
    pub fn misused(self, id: NodeId, wanted: &str) -> Error {
        match id.get() {
            Some(id) => self.locate(id, Error::new(format!("this metadata node is used where {wanted} belongs"))),
            None => Error::new(format!("the debug information lacks {wanted} that it needs")),
        }
    }
}
