//! Sorts a function's records into variables, and gives each machine block the assignments that happen in it.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::expression::{Formula, Name, OpenTerm, Term};
use crate::image::debug::{ScopeId, Variable};

use super::operands::Operands;
use super::scopes::{CallSite, Scopes, empty};
use crate::codegen::machine::{Anchor, MachineFunction};
use crate::error::Result;
use crate::id::{IdVec, Span};
use crate::ir::debug::{Fragment, NodeId, NodeKind, Nodes, Record, RecordKind, Site};
use crate::ir::{Block, Origin};

/// How many followed values one formula may need.
pub const MOST_NAMES: usize = 4;
/// A variable that the optimiser has cut in more ways than this is not followed.
const MOST_PIECES: usize = 256;

crate::id! {
    /// A fragment of one variable.
    pub struct PieceId = "piece";
}
crate::id! {
    /// A formula. Equal ones have one id, so that paths which agree can be seen to.
    pub struct BindingId = "binding";
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub steps: Span,
    /// Those of its `OpenTerm::Tracked`, in order; the rest are none.
    pub names: [Name; MOST_NAMES],
    /// The `bit` of each name.
    pub name_bits: u64,
}

impl Name {
    /// Sets of names are approximated by these.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }
}

#[derive(Clone, Copy)]
pub struct Piece {
    /// An index in `Variables::variables`.
    pub variable: u32,
    pub fragment: Fragment,
    /// All pieces of the variable, in rising order.
    pub siblings: Span,
    /// Where the piece always is, or none.
    pub fixed: BindingId,
}

#[derive(Clone, Copy)]
pub struct Assignment {
    pub origin: Origin,
    pub piece: PieceId,
    /// None makes the piece unknown.
    pub binding: BindingId,
}

#[derive(Clone, Copy)]
pub struct PendingLabel {
    pub node: NodeId,
    pub scope: ScopeId,
    pub block: Block,
    pub origin: Origin,
}

/// A record, digested.
#[derive(Clone, Copy)]
struct Entry {
    variable: u32,
    fragment: Fragment,
    binding: BindingId,
    is_address: bool,
    /// Its block is none if the record's place is lost.
    site: Site,
    /// None if the variable is fixed or cannot be followed.
    piece: PieceId,
}

#[derive(Default)]
pub struct Variables {
    pub variables: Vec<Variable>,
    pub pieces: IdVec<PieceId, Piece>,
    pub bindings: IdVec<BindingId, Binding>,
    pub steps: Vec<OpenTerm>,
    /// What `MachineBlock::assignments` refers to.
    pub assignments: Vec<Assignment>,
    pub labels: Vec<PendingLabel>,
    instances: FxHashMap<(NodeId, CallSite), u32>,
    interned: HashTable<BindingId>,
    formula: Formula,
    entries: Vec<Entry>,
    order: Vec<(u32, Fragment, u32)>,
    first_origins: IdVec<Block, Origin>,
    /// The scope and argument number of each `DILocalVariable`; kept from function to function.
    declarations: FxHashMap<NodeId, (NodeId, u32)>,
    /// The variables among each subprogram's `retainedNodes`; likewise kept.
    retained: FxHashMap<NodeId, SmallVec<[NodeId; 8]>>,
}

impl Variables {
    pub fn clear(&mut self) {
        self.variables.clear();
        self.pieces.clear();
        self.bindings.clear();
        self.steps.clear();
        self.assignments.clear();
        self.labels.clear();
        self.entries.clear();
        empty(&mut self.instances);
        self.interned = HashTable::new();
    }

    /// `ends` has the origin of each machine block's terminator, sorted.
    pub fn read_records(
        &mut self,
        nodes: Nodes,
        scopes: &mut Scopes,
        operands: &mut Operands,
        ends: &[(Origin, Block)],
    ) -> Result<()> {
        let debug = &operands.function.debug;

        for record in &debug.records {
            let site = debug.source_blocks.site(ends, record.origin);
            let call = operands.function.origins.sources[record.origin].inlined_at;
            let location = scopes.location(nodes, record.location, call)?;
            let (node, inlined_at) = (record.subject, scopes.locations[location].inlined_at);
            if record.kind == RecordKind::Label {
                let scope = scopes.instance(nodes, nodes.label(node)?.scope, inlined_at)?;
                // gdb looks for a label in its function's outermost scope only.
                let scope = scopes.function_of(scope);
                self.labels.extend(site.block.get().map(|block| PendingLabel {
                    node,
                    scope,
                    block,
                    origin: site.origin,
                }));
                continue;
            }
            let variable = match self.instances.get(&(node, inlined_at)) {
                Some(&known) => known,
                None => {
                    let (scope, argument) = self.declaration(nodes, node)?;
                    self.add(node, inlined_at, scopes.instance(nodes, scope, inlined_at)?, argument)
                }
            };
            if record.kind == RecordKind::Mention {
                continue;
            }
            let (fragment, binding) = self.bind(nodes, operands, record)?;

            let (is_address, piece) = (record.kind.is_address(), PieceId::NONE);
            self.entries.push(Entry { variable, fragment, binding, is_address, site, piece });
        }
        Ok(())
    }

    fn add(&mut self, node: NodeId, inlined_at: CallSite, scope: ScopeId, argument: u32) -> u32 {
        let index = self.variables.len() as u32;
        self.variables.push(Variable { node, scope, argument, rank: u32::MAX, locations: Span::default() });
        self.instances.insert((node, inlined_at), index);
        index
    }

    fn declaration(&mut self, nodes: Nodes, id: NodeId) -> Result<(NodeId, u32)> {
        if let Some(&known) = self.declarations.get(&id) {
            return Ok(known);
        }
        let node = nodes.local_variable(id)?;
        Ok(*self.declarations.entry(id).or_insert((node.head.scope, node.argument)))
    }

    /// Adds the variables that no record names, so that they show as optimised out and still hide outer ones.
    pub fn add_retained(&mut self, nodes: Nodes, scopes: &Scopes) -> Result<()> {
        let mut retained = std::mem::take(&mut self.retained);
        for (id, scope) in scopes.scopes.entries().filter(|&(id, it)| id == ScopeId::FUNCTION || it.call.is_some()) {
            let list = match retained.entry(scope.node) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(place) => {
                    let mut list = nodes.list(nodes.subprogram(scope.node)?.retained)?;
                    list.retain(|node| nodes.kind(*node) == NodeKind::LocalVariable);
                    place.insert(list)
                }
            };
            let inlined_at = scopes.calls[id];
            for (rank, &node) in (0..).zip(list.iter()) {
                let mut index = self.instances.get(&(node, inlined_at)).copied();
                if index.is_none() {
                    let (home, argument) = self.declaration(nodes, node)?;
                    index =
                        scopes.known_instance(home, inlined_at).map(|home| self.add(node, inlined_at, home, argument));
                }
                index.into_iter().for_each(|index| self.variables[index as usize].rank = rank);
            }
        }
        self.retained = retained;
        Ok(())
    }

    fn bind(&mut self, nodes: Nodes, operands: &mut Operands, record: &Record) -> Result<(Fragment, BindingId)> {
        let list = &operands.function.debug.operands[record.operands.range()];
        let mut expression = nodes.expression(record.expression)?;
        let fragment = if let RecordKind::Part(fragment) = record.kind { fragment } else { expression.fragment };
        if let RecordKind::Stored { address } = record.kind {
            expression = nodes.expression(address)?;
        }
        self.formula.clear();
        let is_address = record.kind.is_address();
        let built = match list {
            &[only] if !is_address && expression.is_plain() => operands.whole_value(&mut self.formula, only, fragment),
            _ => self
                .formula
                .evaluate(&expression, is_address, |formula, index| operands.push(formula, *list.get(index)?)),
        };
        Ok((fragment, built.and_then(|()| self.intern()).unwrap_or(BindingId::NONE)))
    }

    fn intern(&mut self) -> Option<BindingId> {
        let (new, steps, bindings) = (&self.formula.steps[..], &mut self.steps, &mut self.bindings);
        let hash = FxBuildHasher.hash_one(new);
        if let Some(&known) = self.interned.find(hash, |&id| steps[bindings[id].steps.range()] == *new) {
            return Some(known);
        }
        let (mut names, mut name_bits) = ([Name::NONE; MOST_NAMES], 0);
        let tracked = new.iter().filter_map(|step| if let OpenTerm::Tracked(name) = step { Some(*name) } else { None });
        for (index, name) in tracked.enumerate() {
            *names.get_mut(index)? = name;
            name_bits |= name.bit();
        }
        let id = bindings.push(Binding { steps: Span::append(steps, new.iter().copied()), names, name_bits });
        self.interned.insert_unique(hash, id, |&id| FxBuildHasher.hash_one(&steps[bindings[id].steps.range()]));
        Some(id)
    }

    /// Makes the pieces, and the assignments to those that are not fixed.
    pub fn distribute(&mut self, machine: &mut MachineFunction) {
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend(self.entries.iter().zip(0..).map(|(entry, index)| (entry.variable, entry.fragment, index)));
        order.sort_unstable();
        order.chunk_by(|first, second| first.0 == second.0).for_each(|group| self.make_pieces(group));
        self.order = order;
        self.entries.retain(|entry| entry.piece != PieceId::NONE);
        // Each block's entries must be together and in order, which they mostly are.
        let first_origins = &mut self.first_origins;
        first_origins.reset(machine.blocks.len(), Origin(u32::MAX));
        for Entry { site, .. } in &self.entries {
            first_origins[site.block] = first_origins[site.block].min(site.origin);
        }
        self.entries.sort_by_key(|&Entry { site, .. }| (first_origins[site.block], site.block, site.origin));
        for &Entry { site, piece, binding, .. } in &self.entries {
            let (span, end) = (&mut machine.blocks[site.block].assignments, self.assignments.len() as u32 + 1);
            *span = Span { start: if span.is_empty() { end - 1 } else { span.start }, end };

            self.assignments.push(Assignment { origin: site.origin, piece, binding });
        }
    }

    /// `group` lists one variable's entries, by fragment.
    fn make_pieces(&mut self, group: &[(u32, Fragment, u32)]) {
        let entries = || group.iter().map(|item| self.entries[item.2 as usize]);
        let by_fragment = || group.chunk_by(|first, second| first.1 == second.1);
        let is_still = |entry: Entry| {
            entry.is_address && entry.binding.get().is_some_and(|binding| self.bindings[binding].name_bits == 0)
        };
        let is_apart = |(first, second): (Entry, Entry)| {
            (first.fragment, first.binding) == (second.fragment, second.binding)
                || !first.fragment.overlaps(second.fragment)
        };
        let (variable, first) = (group[0].0, self.pieces.len());
        let whole = entries().find(|entry| entry.fragment == Fragment::WHOLE);
        if let Some(whole) = whole
            && let Some(origin) = self.origin(whole)
            && entries().all(|entry| self.origin(entry) == Some(origin))
        {
            let siblings = Span::new(first, first + 1);
            self.pieces.push(Piece { variable, fragment: Fragment::WHOLE, siblings, fixed: whole.binding });
            return;
        }
        let is_fixed = entries().all(is_still) && entries().zip(entries().skip(1)).all(is_apart);
        let siblings = Span::new(first, first + by_fragment().count());
        if !is_fixed && (siblings.len() > MOST_PIECES || entries().any(|entry| entry.site.block == Block::NONE)) {
            return;
        }
        for items in by_fragment() {
            let fixed = if is_fixed { self.entries[items[0].2 as usize].binding } else { BindingId::NONE };
            let piece = self.pieces.push(Piece { variable, fragment: items[0].1, siblings, fixed });
            if !is_fixed {
                items.iter().for_each(|item| self.entries[item.2 as usize].piece = piece);
            }
        }
    }

    /// Where the whole variable would start, if the entry puts its fragment in the frame.
    fn origin(&self, entry: Entry) -> Option<(Anchor, i64)> {
        let before = i64::from(entry.fragment.start / 8);
        match self.steps[self.bindings[entry.binding.get().filter(|_| entry.is_address)?].steps.range()] {
            [OpenTerm::Address(anchor)] => Some((anchor, -before)),
            [OpenTerm::Address(anchor), OpenTerm::Term(Term::Offset(offset))] => {
                Some((anchor, offset.wrapping_sub(before)))
            }
            _ => None,
        }
    }
}
