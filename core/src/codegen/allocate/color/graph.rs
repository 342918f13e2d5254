//! The interference graph.
//!
//! A node is one live range of a value in a register. It is made with the list of the nodes that are held at that moment,
//! and those are all its earlier neighbours, so no edge is found twice. Precoloured registers are not nodes: each
//! node has a mask of the registers that it may take, and preferences for some.

use rustc_hash::FxHashSet;

use crate::codegen::machine::{Register, RegisterSet, VReg};
use crate::id::{IdVec, Span};

crate::id! {
    pub struct Node = "n";
}

/// A node with more neighbours than this is not searched; its edges to others like it are in a hash set.
const MOST_SEARCHED: usize = 48;
const MARKS_PER_SEARCH: usize = 3;
const NO_PREFERENCE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// In the graph, with as many neighbours as registers.
    Significant,
    /// In the graph, and sure to get a colour.
    Insignificant,
    Removed,
    Merged,
}

/// What the colouring's inner loops read.
#[derive(Clone, Copy)]
pub struct Vertex {
    pub allowed: RegisterSet,
    /// The neighbours that are still in the graph.
    pub degree: u32,
    pub state: State,
    pub color: Register,
    /// How many registers `allowed` has.
    pub choices: u8,
    is_large: bool,
}

/// The rest of a node.
#[derive(Clone, Copy)]
pub struct Piece {
    pub value: VReg,
    /// What spilling it would cost.
    pub cost: f32,
    /// For a callee-saved value that crosses a call, the register that was reserved for it.
    pub reserved: Register,
    /// The register of its heaviest preference for one.
    pub hint: Register,
    pub hint_weight: f32,
    /// The hints of the neighbours that are coloured after it, within its class.
    pub coveted: u32,
    /// Their reserved registers.
    pub promised: u32,
    /// The node that it was merged into.
    alias: Node,
    /// After `list_members`, leads from a node through all that were merged into it.
    pub next_member: Node,
    /// Its affinities that may yet be coalesced.
    pub open_affinities: u32,
    first_preference: u32,
    last_preference: u32,
    /// In `Graph::lists`, with room up to `limit`.
    neighbors: Span,
    limit: u32,
}

#[derive(Clone, Copy)]
pub enum Wish {
    Register(Register),
    Node(Node),
}

#[derive(Clone, Copy)]
struct Preference {
    wish: Wish,
    weight: f32,
    next: u32,
}

/// Two nodes that need a move unless they get one colour.
#[derive(Clone, Copy)]
pub struct Affinity {
    pub nodes: [Node; 2],
    pub weight: f32,
}

#[derive(Default)]
pub struct Graph {
    pub vertices: IdVec<Node, Vertex>,
    pub pieces: IdVec<Node, Piece>,
    pub affinities: Vec<Affinity>,
    preferences: Vec<Preference>,
    /// The earlier neighbours of each node in turn; until `finish`, `Piece::neighbors` is in here.
    earlier: Vec<Node>,
    lists: Vec<Node>,
    /// While `lists` is filled, where each node's next neighbour goes.
    cursors: IdVec<Node, u32>,
    large_edges: FxHashSet<[Node; 2]>,
    /// Each neighbour of `marker` has it as its mark. No edge is ever removed, so an old mark is never wrong.
    marks: IdVec<Node, Node>,
    marker: Node,
}

impl Vertex {
    #[inline]
    pub fn is_in_graph(&self) -> bool {
        matches!(self.state, State::Significant | State::Insignificant)
    }
}

impl Graph {
    pub fn clear(&mut self) {
        self.vertices.clear();
        self.pieces.clear();
        self.affinities.clear();
        self.preferences.clear();
        self.earlier.clear();
        if !self.large_edges.is_empty() {
            self.large_edges = FxHashSet::default();
        }
    }

    #[inline]
    pub fn add_node(&mut self, value: VReg, allowed: RegisterSet, cost: f32, neighbors: &[Node]) -> Node {
        let start = self.earlier.len();
        self.earlier.extend_from_slice(neighbors);
        self.pieces.push(Piece {
            value,
            cost,
            reserved: Register::NONE,
            hint: Register::NONE,
            hint_weight: 0.0,
            coveted: 0,
            promised: 0,
            alias: Node::NONE,
            next_member: Node::NONE,
            open_affinities: 0,
            first_preference: NO_PREFERENCE,
            last_preference: NO_PREFERENCE,
            neighbors: Span::new(start, self.earlier.len()),
            limit: 0,
        });
        let (degree, state) = (neighbors.len() as u32, State::Significant);
        neighbors.iter().for_each(|&neighbor| self.vertices[neighbor].degree += 1);
        self.vertices.push(Vertex { allowed, degree, state, color: Register::NONE, choices: 0, is_large: false })
    }

    #[inline]
    fn add_preference(&mut self, node: Node, wish: Wish, weight: f32) {
        let (piece, index) = (&mut self.pieces[node], self.preferences.len() as u32);
        self.preferences.push(Preference { wish, weight, next: piece.first_preference });
        piece.first_preference = index;
        piece.last_preference = piece.last_preference.min(index);
    }

    #[inline]
    pub fn add_hint(&mut self, node: Node, register: Register, weight: f32) {
        self.add_preference(node, Wish::Register(register), weight);
        let piece = &mut self.pieces[node];
        if weight > piece.hint_weight {
            (piece.hint, piece.hint_weight) = (register, weight);
        }
    }

    #[inline]
    pub fn add_affinity(&mut self, first: Node, second: Node, weight: f32) {
        self.affinities.push(Affinity { nodes: [first, second], weight });
    }

    /// Makes an affinity that was not coalesced bias the colours of its nodes.
    pub fn bias(&mut self, [first, second]: [Node; 2], weight: f32) {
        self.add_preference(first, Wish::Node(second), weight);
        self.add_preference(second, Wish::Node(first), weight);
    }

    #[inline]
    pub fn preferences(&self, node: Node) -> impl Iterator<Item = (Wish, f32)> {
        let first = self.preferences.get(self.pieces[node].first_preference as usize);
        std::iter::successors(first, |it| self.preferences.get(it.next as usize)).map(|it| (it.wish, it.weight))
    }

    /// Only before `finish`.
    #[inline]
    pub fn earlier_neighbors(&self, node: Node) -> usize {
        self.pieces[node].neighbors.len()
    }

    /// Lists each node's neighbours in both directions.
    pub fn finish(&mut self) {
        self.lists.resize(2 * self.earlier.len(), Node::NONE);
        self.cursors.clear();
        self.marks.reset(self.vertices.len(), Node::NONE);
        self.marker = Node::NONE;
        let mut start: u32 = 0;
        for node in self.vertices.ids() {
            let (vertex, piece) = (&mut self.vertices[node], &mut self.pieces[node]);
            (vertex.choices, vertex.is_large) = (vertex.allowed.len() as u8, vertex.degree as usize > MOST_SEARCHED);
            if piece.hint.get().is_some_and(|hint| !vertex.allowed.contains(hint)) {
                (piece.hint, piece.hint_weight) = (Register::NONE, 0.0);
            }
            let end = start + vertex.degree;
            let earlier = &self.earlier[std::mem::replace(&mut piece.neighbors, Span { start, end }).range()];
            piece.limit = end;
            for &neighbor in earlier {
                self.lists[start as usize] = neighbor;
                start += 1;
                let cursor = &mut self.cursors[neighbor];
                self.lists[*cursor as usize] = node;
                *cursor += 1;
            }
            if vertex.is_large {
                let large = earlier.iter().filter(|&&neighbor| self.vertices[neighbor].is_large);
                self.large_edges.extend(large.map(|&neighbor| [neighbor, node]));
            }
            self.cursors.push(start);
            start = end;
        }
    }

    /// Those that have left the graph or been merged included.
    #[inline]
    pub fn neighbors(&self, node: Node) -> &[Node] {
        &self.lists[self.pieces[node].neighbors.range()]
    }

    /// The node's neighbours, beside what a walk over them may change.
    #[inline]
    pub fn around(&mut self, node: Node) -> (&[Node], &mut IdVec<Node, Vertex>, &mut IdVec<Node, Piece>) {
        (&self.lists[self.pieces[node].neighbors.range()], &mut self.vertices, &mut self.pieces)
    }

    #[inline]
    pub fn find(&self, mut node: Node) -> Node {
        while self.vertices[node].state == State::Merged {
            node = self.pieces[node].alias;
        }
        node
    }

    /// As `find`, and halves the way there. A run of tied instructions is merged into one long chain.
    #[inline]
    pub fn find_and_shorten(&mut self, mut node: Node) -> Node {
        while self.vertices[node].state == State::Merged {
            let next = self.pieces[node].alias;
            if self.vertices[next].state == State::Merged {
                self.pieces[node].alias = self.pieces[next].alias;
            }
            node = self.pieces[node].alias;
        }
        node
    }

    pub fn list_members(&mut self) {
        for node in self.vertices.ids() {
            if self.vertices[node].state == State::Merged {
                let root = self.find_and_shorten(node);
                self.pieces[node].next_member = std::mem::replace(&mut self.pieces[root].next_member, node);
                self.pieces[node].alias = root;
            }
        }
    }

    /// Makes `are_adjacent` quick for this node as its second, if that pays for asking about each neighbour of `other`.
    #[inline]
    pub fn mark_neighbors(&mut self, node: Node, other: Node) {
        let neighbors = &self.lists[self.pieces[node].neighbors.range()];
        if self.marker != node && neighbors.len() <= MARKS_PER_SEARCH * self.pieces[other].neighbors.len() {
            neighbors.iter().for_each(|&neighbor| self.marks[neighbor] = node);
            self.marker = node;
        }
    }

    /// Both must be in the graph.
    #[inline]
    pub fn are_adjacent(&self, first: Node, second: Node) -> bool {
        if second == self.marker { self.marks[first] == second } else { self.search_for_edge(first, second) }
    }

    fn search_for_edge(&self, first: Node, second: Node) -> bool {
        if self.vertices[first].is_large && self.vertices[second].is_large {
            return self.large_edges.contains(&[first.min(second), first.max(second)]);
        }
        let lists = (self.neighbors(first), self.neighbors(second));
        let (list, wanted) = if lists.0.len() <= lists.1.len() { (lists.0, second) } else { (lists.1, first) };
        // With no early exit, this is vectorised.
        list.iter().fold(false, |found, &node| found | (node == wanted))
    }

    /// Adds an edge to the lists, and leaves the degrees to the caller.
    pub fn link(&mut self, first: Node, second: Node) {
        self.append(first, second);
        self.append(second, first);
        if self.vertices[first].is_large && self.vertices[second].is_large {
            self.large_edges.insert([first.min(second), first.max(second)]);
        }
    }

    fn append(&mut self, node: Node, neighbor: Node) {
        if node == self.marker {
            self.marks[neighbor] = node;
        }
        let piece = &mut self.pieces[node];
        if piece.neighbors.end == piece.limit {
            let start = self.lists.len();
            self.lists.extend_from_within(piece.neighbors.range());
            piece.neighbors = Span::new(start, self.lists.len());
            self.lists.resize(self.lists.len() + piece.neighbors.len() + 4, Node::NONE);
            piece.limit = self.lists.len() as u32;
        }
        self.lists[piece.neighbors.end as usize] = neighbor;
        piece.neighbors.end += 1;
        if piece.neighbors.len() > MOST_SEARCHED && !std::mem::replace(&mut self.vertices[node].is_large, true) {
            let large = self.lists[piece.neighbors.range()].iter().filter(|&&other| self.vertices[other].is_large);
            self.large_edges.extend(large.map(|&other| [node.min(other), node.max(other)]));
        }
    }

    /// Gives `kept` everything of `merged` but its edges.
    pub fn absorb(&mut self, kept: Node, merged: Node) {
        let allowed = self.vertices[kept].allowed & self.vertices[merged].allowed;
        (self.vertices[kept].allowed, self.vertices[kept].choices) = (allowed, allowed.len() as u8);
        (self.vertices[merged].state, self.pieces[merged].alias) = (State::Merged, kept);
        let from = self.pieces[merged];
        let into = &mut self.pieces[kept];
        let is_usable = |register: Register| register.get().is_some_and(|register| allowed.contains(register));
        if !is_usable(into.hint) || from.hint_weight > into.hint_weight && is_usable(from.hint) {
            (into.hint, into.hint_weight) = (from.hint, from.hint_weight);
        }
        if from.reserved.get().is_some() && (into.reserved.get().is_none() || from.cost > into.cost) {
            into.reserved = from.reserved;
        }
        into.cost += from.cost;
        into.coveted |= from.coveted;
        into.promised |= from.promised;
        into.open_affinities += from.open_affinities;
        if let Some(last) = self.preferences.get_mut(from.last_preference as usize) {
            last.next = std::mem::replace(&mut into.first_preference, from.first_preference);
            if into.last_preference == NO_PREFERENCE {
                into.last_preference = from.last_preference;
            }
        }
    }
}
