//! Source locations, and the tree of inlined calls and lexical blocks that they lie in.

use rustc_hash::FxHashMap;

use crate::image::debug::{Point, Scope, ScopeId};

use crate::error::{Error, Result};
use crate::id::{IdVec, Span};
use crate::ir::debug::{LexicalBlock, Node, NodeId, Nodes};
use crate::ir::{Function, InlinedCall, Source};

/// Scopes that nest deeper count as one, which shows no variables.
const MOST_DEPTH: u32 = 500;
/// A chain of scopes this long can only be a cycle.
const LONGEST_CHAIN: usize = 1 << 20;

crate::id! {
    pub struct LocationId = "location";
}

/// The call that some code was inlined at. The front end's chain comes first, and then our own optimiser's.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CallSite {
    node: NodeId,
    then: InlinedCall,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub point: Point,
    pub scope: ScopeId,
    pub inlined_at: CallSite,
}

/// A `DISubprogram`, `DILexicalBlock` or `DILexicalBlockFile`.
#[derive(Clone, Copy)]
struct ScopeNode {
    /// None for a subprogram.
    parent: NodeId,
    file: NodeId,
    only_names_file: bool,
}

#[derive(Default)]
pub struct Scopes {
    pub scopes: IdVec<ScopeId, Scope>,
    pub depths: IdVec<ScopeId, u32>,
    /// The first is the function's opening brace.
    pub locations: IdVec<LocationId, Location>,
    location_ids: FxHashMap<(NodeId, InlinedCall), LocationId>,
    inlined_calls: IdVec<InlinedCall, Source>,
    /// By node and the call that it was inlined at.
    instances: FxHashMap<(NodeId, CallSite), ScopeId>,
    /// For each scope, the call that it was inlined at.
    pub calls: IdVec<ScopeId, CallSite>,
    /// Kept from function to function.
    nodes: FxHashMap<NodeId, ScopeNode>,
    path: Vec<((NodeId, CallSite), bool, Option<Point>)>,
}

impl LocationId {
    pub const OPENING: LocationId = LocationId(0);
}

/// Clearing takes time in proportion to the capacity, which one huge function must not impose on the rest.
pub fn empty<K, V>(map: &mut FxHashMap<K, V>) {
    if map.capacity() > 1024.max(8 * map.len()) {
        *map = FxHashMap::default();
    }
    map.clear();
}

impl Scopes {
    pub fn begin(&mut self, nodes: Nodes, function: &Function) -> Result<()> {
        let subprogram = function.debug.subprogram;
        self.inlined_calls.clone_from(&function.origins.inlined_calls);
        empty(&mut self.location_ids);
        empty(&mut self.instances);
        self.scopes.reset(1, Scope { node: subprogram, parent: ScopeId::NONE, call: None, ranges: Span::default() });
        self.depths.reset(1, 0);
        self.calls.reset(1, CallSite::default());
        self.instances.insert((subprogram, CallSite::default()), ScopeId::FUNCTION);
        let node = nodes.subprogram(subprogram)?;
        let line = if node.scope_line == 0 { node.head.line } else { node.scope_line };
        let point = Point { file: node.head.file, line, column: 0 };
        self.locations.reset(1, Location { point, scope: ScopeId::FUNCTION, inlined_at: CallSite::default() });
        Ok(())
    }

    /// The function or inlined call that the scope is part of.
    pub fn function_of(&self, mut scope: ScopeId) -> ScopeId {
        while scope != ScopeId::FUNCTION && self.scopes[scope].call.is_none() {
            scope = self.scopes[scope].parent;
        }
        scope
    }

    pub fn is_too_deep(&self, scope: ScopeId) -> bool {
        self.depths[scope] == MOST_DEPTH
    }

    #[inline]
    pub fn location(&mut self, nodes: Nodes, id: NodeId, then: InlinedCall) -> Result<LocationId> {
        if let Some(&known) = self.location_ids.get(&(id, then)) {
            return Ok(known);
        }
        let (point, scope, inlined_at) = self.read_location(nodes, id, then)?;
        let scope = self.instance(nodes, scope, inlined_at)?;
        let location = self.locations.push(Location { point, scope, inlined_at });
        self.location_ids.insert((id, then), location);
        Ok(location)
    }

    fn read_location(&mut self, nodes: Nodes, id: NodeId, then: InlinedCall) -> Result<(Point, NodeId, CallSite)> {
        let location = nodes.location(id)?;
        let file = self.node(nodes, location.scope).map_err(|error| nodes.locate(id, error))?.file;
        Ok((
            Point { file, line: location.line, column: location.column },
            location.scope,
            CallSite { node: location.inlined_at, then },
        ))
    }

    #[inline]
    fn node(&mut self, nodes: Nodes, id: NodeId) -> Result<ScopeNode> {
        self.nodes.get(&id).copied().map_or_else(|| self.read_node(nodes, id), Ok)
    }

    fn read_node(&mut self, nodes: Nodes, id: NodeId) -> Result<ScopeNode> {
        let scope = match nodes.read(id)? {
            Node::Subprogram(node) => ScopeNode { parent: NodeId::NONE, file: node.head.file, only_names_file: false },
            Node::LexicalBlock(LexicalBlock { scope, file, only_names_file }) if scope != NodeId::NONE => {
                ScopeNode { parent: scope, file, only_names_file }
            }
            _ => return Err(nodes.misused(id, "a function or a block within one")),
        };
        self.nodes.insert(id, scope);
        Ok(scope)
    }

    /// The location of the call, and what that in turn was inlined at.
    fn call_at(&self, site: CallSite) -> Option<(NodeId, InlinedCall)> {
        let own =
            || site.then.get().map(|call| (self.inlined_calls[call].location, self.inlined_calls[call].inlined_at));
        site.node.get().map(|node| (node, site.then)).or_else(own)
    }

    /// The scope, if some location or variable lies in it.
    pub fn known_instance(&self, node: NodeId, inlined_at: CallSite) -> Option<ScopeId> {
        self.instances.get(&(node, inlined_at)).copied()
    }

    pub fn instance(&mut self, nodes: Nodes, node: NodeId, inlined_at: CallSite) -> Result<ScopeId> {
        let mut key = (node, inlined_at);
        let mut scope = loop {
            if let Some(&known) = self.instances.get(&key) {
                break known;
            }
            if self.path.len() == LONGEST_CHAIN {
                return Err(nodes.locate(key.0, Error::new("this scope lies within itself")));
            }
            let ScopeNode { parent, only_names_file, .. } = self.node(nodes, key.0)?;
            let (outer, call) = match (parent.get(), self.call_at(key.1)) {
                (Some(parent), _) => ((parent, key.1), None),
                (None, Some((call, then))) => {
                    self.read_location(nodes, call, then).map(|it| ((it.1, it.2), Some(it.0)))?
                }
                (None, None) => break ScopeId::FUNCTION,
            };
            self.path.push((std::mem::replace(&mut key, outer), only_names_file, call));
        };
        while let Some((key, only_names_file, call)) = self.path.pop() {
            if !only_names_file && !self.is_too_deep(scope) {
                self.depths.push(self.depths[scope] + 1);
                self.calls.push(key.1);
                scope = self.scopes.push(Scope { node: key.0, parent: scope, call, ranges: Span::default() });
            }
            self.instances.insert(key, scope);
        }
        Ok(scope)
    }
}
