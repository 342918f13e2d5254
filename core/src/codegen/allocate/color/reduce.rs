//! Empties the graph onto a stack: simplify, coalesce, freeze and potential spill, as in George and Appel's iterated
//! coalescing.
//!
//! A node is significant while it has as many neighbours as its mask has registers. Affinities are tried heaviest
//! first. One that fails waits, and the waiting ones are tried again only when enough has left the graph to pay for
//! it, which keeps the whole near linear.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Affinity, Graph, Node, State};
use super::trace::{Decision, Decisions};

/// Briggs's test looks at both nodes' neighbours, so it is not tried when they have more than this.
const MOST_NEIGHBORS_TESTED: usize = 192;
/// How many tests each node that leaves the graph pays for.
const TESTS_PER_REMOVAL: usize = 4;

/// The least key comes first. The bits of a positive float keep its order.
type Candidates = BinaryHeap<Reverse<(u32, Node)>>;

#[derive(Default)]
pub struct Reducer {
    /// In the order of removal.
    pub stack: Vec<Node>,
    /// Insignificant nodes with no open affinity. May hold stale entries, as may the two heaps.
    simple: Vec<Node>,
    /// Insignificant nodes with open affinities, on their way into `to_freeze`.
    related: Vec<Node>,
    to_freeze: Candidates,
    to_spill: Candidates,
    waiting: Vec<Affinity>,
    in_graph: usize,
}

enum Verdict {
    Coalesce,
    Wait,
    Never,
}

impl Reducer {
    pub fn run(&mut self, graph: &mut Graph, decisions: &mut Decisions) {
        self.stack.clear();
        self.related.clear();
        self.to_freeze.clear();
        self.to_spill.clear();
        self.in_graph = graph.vertices.len();
        self.waiting.clone_from(&graph.affinities);
        self.waiting.sort_by_key(|affinity| Reverse(affinity.weight.to_bits()));
        for node in self.waiting.iter().flat_map(|affinity| affinity.nodes) {
            graph.pieces[node].open_affinities += 1;
        }
        graph.vertices.ids().for_each(|node| self.classify(graph, node));
        let mut at_last_try = usize::MAX;
        let mut has_spill_candidates = false;
        loop {
            while let Some(node) = self.simple.pop() {
                if graph.vertices[node].state == State::Insignificant && graph.pieces[node].open_affinities == 0 {
                    decisions.record(Decision::Simplify(node.0));
                    self.remove(graph, node);
                }
            }
            if self.in_graph == 0 {
                break;
            }
            let removed = at_last_try - self.in_graph;
            if !self.waiting.is_empty() && removed.saturating_mul(TESTS_PER_REMOVAL) >= self.waiting.len() {
                at_last_try = self.in_graph;
                self.coalesce(graph, decisions);
            } else if !self.freeze(graph, decisions) {
                if !std::mem::replace(&mut has_spill_candidates, true) {
                    let left = graph.vertices.entries().filter(|(_, vertex)| vertex.is_in_graph());
                    self.to_spill.extend(left.map(|(node, _)| Reverse((spill_key(graph, node), node))));
                }
                self.spill(graph, decisions);
            }
        }
        for affinity in self.waiting.drain(..) {
            give_up(graph, affinity);
        }
    }

    /// Puts a node that is in the graph on the list where it belongs.
    #[inline]
    fn classify(&mut self, graph: &mut Graph, node: Node) {
        let vertex = &mut graph.vertices[node];
        if vertex.degree >= vertex.choices.into() {
            vertex.state = State::Significant;
        } else {
            vertex.state = State::Insignificant;
            if graph.pieces[node].open_affinities == 0 { self.simple.push(node) } else { self.related.push(node) }
        }
    }

    /// Its neighbours will be coloured before it, so it tells them which register it wants.
    #[inline]
    fn remove(&mut self, graph: &mut Graph, node: Node) {
        graph.vertices[node].state = State::Removed;
        self.stack.push(node);
        self.in_graph -= 1;
        let piece = &graph.pieces[node];
        let [hint, reserved] = [piece.hint, piece.reserved].map(|it| it.get().map_or(0, |it| 1u32 << it.number()));
        let (neighbors, vertices, pieces) = graph.around(node);
        for &neighbor in neighbors {
            let vertex = &mut vertices[neighbor];
            vertex.degree = vertex.degree.wrapping_sub(1);
            if vertex.state == State::Significant && vertex.degree < vertex.choices.into() {
                vertex.state = State::Insignificant;
                let list = if pieces[neighbor].open_affinities == 0 { &mut self.simple } else { &mut self.related };
                list.push(neighbor);
            }
        }
        if hint | reserved != 0 {
            for &neighbor in neighbors.iter().filter(|&&neighbor| vertices[neighbor].is_in_graph()) {
                pieces[neighbor].coveted |= hint;
                pieces[neighbor].promised |= reserved;
            }
        }
    }

    fn coalesce(&mut self, graph: &mut Graph, decisions: &mut Decisions) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|&affinity| {
            let mut nodes = affinity.nodes.map(|node| graph.find_and_shorten(node));
            if graph.neighbors(nodes[0]).len() > graph.neighbors(nodes[1]).len() {
                nodes.reverse();
            }
            let [small, large] = nodes;
            let verdict = judge(graph, small, large);
            if let Verdict::Wait = verdict {
                return true;
            }
            for node in nodes {
                let open = &mut graph.pieces[node].open_affinities;
                *open = open.saturating_sub(1);
            }
            if let Verdict::Coalesce = verdict {
                decisions.record(Decision::Coalesce { kept: large.0, merged: small.0 });
                self.merge(graph, large, small);
            } else {
                give_up(graph, affinity);
            }
            for node in nodes {
                if graph.vertices[node].is_in_graph() {
                    self.classify(graph, node);
                }
            }
            false
        });
        self.waiting = waiting;
    }

    fn merge(&mut self, graph: &mut Graph, kept: Node, merged: Node) {
        self.in_graph -= 1;
        graph.mark_neighbors(kept, merged);
        for index in 0..graph.neighbors(merged).len() {
            let neighbor = graph.neighbors(merged)[index];
            if !graph.vertices[neighbor].is_in_graph() {
                continue;
            }
            if graph.are_adjacent(neighbor, kept) {
                graph.vertices[neighbor].degree -= 1;
                if graph.vertices[neighbor].state == State::Significant {
                    self.classify(graph, neighbor);
                }
            } else {
                graph.link(neighbor, kept);
                graph.vertices[kept].degree += 1;
            }
        }
        graph.absorb(kept, merged);
    }

    /// Gives up coalescing the cheapest insignificant node, if there is one, and removes it.
    fn freeze(&mut self, graph: &mut Graph, decisions: &mut Decisions) -> bool {
        let is_candidate = |graph: &Graph, node: Node| graph.vertices[node].state == State::Insignificant;
        let related = self.related.drain(..).filter(|&node| is_candidate(graph, node));
        self.to_freeze.extend(related.map(|node| Reverse((graph.pieces[node].cost.to_bits(), node))));
        while let Some(Reverse((_, node))) = self.to_freeze.pop() {
            if is_candidate(graph, node) {
                decisions.record(Decision::Freeze(node.0));
                self.remove(graph, node);
                return true;
            }
        }
        false
    }

    /// Removes the node with the least cost over degree, in the hope that it gets a colour all the same.
    fn spill(&mut self, graph: &mut Graph, decisions: &mut Decisions) {
        while let Some(Reverse((key, node))) = self.to_spill.pop() {
            if !graph.vertices[node].is_in_graph() {
                continue;
            }
            // A key rises as neighbours leave. One that has not doubled is near enough.
            let current = spill_key(graph, node);
            if f32::from_bits(current) > 2.0 * f32::from_bits(key) {
                self.to_spill.push(Reverse((current, node)));
                continue;
            }
            decisions.record(Decision::PotentialSpill(node.0));
            return self.remove(graph, node);
        }
    }
}

fn spill_key(graph: &Graph, node: Node) -> u32 {
    (graph.pieces[node].cost / graph.vertices[node].degree.max(1) as f32).to_bits()
}

fn give_up(graph: &mut Graph, affinity: Affinity) {
    let [first, second] = affinity.nodes.map(|node| graph.find_and_shorten(node));
    if first != second {
        graph.bias([first, second], affinity.weight);
    }
}

fn judge(graph: &mut Graph, small: Node, large: Node) -> Verdict {
    let (first, second) = (graph.vertices[small], graph.vertices[large]);
    let allowed = first.allowed & second.allowed;
    if small == large
        || !first.is_in_graph()
        || !second.is_in_graph()
        || allowed.is_empty()
        || graph.are_adjacent(small, large)
    {
        return Verdict::Never;
    }
    let choices = allowed.len() as u32;
    if first.degree + second.degree < choices {
        return Verdict::Coalesce;
    }
    graph.mark_neighbors(large, small);
    let threatens = |&&node: &&Node| {
        let vertex = &graph.vertices[node];
        vertex.state == State::Significant && !(vertex.allowed & allowed).is_empty()
    };
    // The significant neighbours that `large` would gain.
    let mut gained = graph.neighbors(small).iter().filter(threatens).filter(|&&it| !graph.are_adjacent(it, large));
    let first_gained = gained.next();
    let passes_george = first_gained.is_none() && allowed == second.allowed;
    let passes_briggs = || {
        let own = graph.neighbors(large);
        let mut all = first_gained.into_iter().chain(own.iter().filter(threatens)).chain(gained);
        own.len() <= MOST_NEIGHBORS_TESTED && all.nth(choices as usize - 1).is_none()
    };
    if passes_george || passes_briggs() { Verdict::Coalesce } else { Verdict::Wait }
}
