//! Colours the nodes in the reverse of the order in which they left the graph.
//!
//! Among the registers that no neighbour has, a node takes the one that saves the most moves. Failing that it takes
//! the cheapest that its neighbours still to be coloured do not want.

use super::graph::{Graph, Node, Wish};
use super::trace::{Decision, Decisions};
use crate::codegen::machine::{Allocatable, Register, RegisterSet};

/// What a partner's own hint is worth while the partner has no colour.
const FORESIGHT: f32 = 0.5;
/// Each attempt to make room may look at much of the graph, so a round has only so many.
const MOST_REPAIRS: u32 = 64;

/// Lists in `uncolored` the nodes for which no register was left.
pub fn select(
    graph: &mut Graph,
    stack: &[Node],
    registers: &Allocatable,
    uncolored: &mut Vec<Node>,
    decisions: &mut Decisions,
) {
    uncolored.clear();
    graph.list_members();
    let mut used = RegisterSet::EMPTY;
    let mut scores = [0f32; 32];
    let mut repairs = 0..MOST_REPAIRS;
    for &node in stack.iter().rev() {
        let free = graph.vertices[node].allowed - colors_around(graph, node);
        let color = if !free.is_empty() {
            choose(graph, node, free, registers, used, &mut scores)
        } else if let Some(color) = repairs.next().and_then(|_| make_room(graph, node, &mut used, decisions)) {
            color
        } else {
            decisions.record(Decision::ActualSpill(node.0));
            uncolored.push(node);
            continue;
        };
        paint(graph, node, color, &mut used, decisions);
    }
}

#[inline]
fn colors_around(graph: &Graph, node: Node) -> RegisterSet {
    let bit = |&neighbor: &Node| 1u64.checked_shl(graph.vertices[neighbor].color.0.into()).unwrap_or(0);
    RegisterSet(graph.neighbors(node).iter().map(bit).fold(0, |all, bit| all | bit))
}

/// The nodes that were merged into it get the colour too: they stand for it in the lists of those that left earlier.
#[inline]
fn paint(graph: &mut Graph, node: Node, color: Register, used: &mut RegisterSet, decisions: &mut Decisions) {
    decisions.record(Decision::Select { node: node.0, register: color });
    used.insert(color);
    let mut member = node;
    while member != Node::NONE {
        graph.vertices[member].color = color;
        member = graph.pieces[member].next_member;
    }
}

/// Frees a register for `node` by giving other colours to the neighbours that have it. That costs a few moves at
/// worst, and is far cheaper than a spill and another round.
#[cold]
fn make_room(graph: &mut Graph, node: Node, used: &mut RegisterSet, decisions: &mut Decisions) -> Option<Register> {
    let mut neighbors: Vec<Node> = graph.neighbors(node).iter().map(|&it| graph.find(it)).collect();
    neighbors.sort_unstable();
    neighbors.dedup();
    let alternative = |neighbor: Node| {
        let members = std::iter::successors(Some(neighbor), |&member| graph.pieces[member].next_member.get());
        let vertex = &graph.vertices[neighbor];
        members.fold(vertex.allowed.without(vertex.color), |free, member| free - colors_around(graph, member)).first()
    };
    let plan_for = |color: Register| {
        let holders = neighbors.iter().filter(|&&it| graph.vertices[it].color == color);
        Some((color, holders.map(|&it| Some((it, alternative(it)?))).collect::<Option<Vec<(Node, Register)>>>()?))
    };
    let cost =
        |changes: &[(Node, Register)]| changes.iter().map(|&(it, _)| graph.pieces[it].cost).sum::<f32>().to_bits();
    let (color, changes) = graph.vertices[node].allowed.iter().filter_map(plan_for).min_by_key(|plan| cost(&plan.1))?;
    changes.into_iter().for_each(|(neighbor, color)| paint(graph, neighbor, color, used, decisions));
    Some(color)
}

#[inline]
fn narrow(set: &mut RegisterSet, to: RegisterSet) {
    if !(*set & to).is_empty() {
        *set &= to;
    }
}

#[inline]
fn choose(
    graph: &Graph,
    node: Node,
    mut free: RegisterSet,
    registers: &Allocatable,
    used: RegisterSet,
    scores: &mut [f32; 32],
) -> Register {
    let piece = &graph.pieces[node];
    if let Some(reserved) = piece.reserved.get().filter(|&reserved| free.contains(reserved)) {
        return reserved;
    }
    let outside = |numbers: u32| RegisterSet(!(u64::from(numbers) << 32 | u64::from(numbers)));
    narrow(&mut free, outside(piece.promised));

    let (mut wished, mut shared) = (RegisterSet::EMPTY, free);
    for (wish, weight) in graph.preferences(node) {
        let (register, weight) = match wish {
            Wish::Register(register) => (register, weight),
            Wish::Node(partner) if graph.vertices[partner].color != Register::NONE => {
                (graph.vertices[partner].color, weight)
            }
            Wish::Node(partner) => {
                let partner = graph.find(partner);
                let other = &graph.pieces[partner];
                narrow(&mut shared, graph.vertices[partner].allowed);
                match other.reserved.get() {
                    Some(reserved) => (reserved, weight),
                    None => (other.hint, weight.min(other.hint_weight) * FORESIGHT),
                }
            }
        };
        if let Some(register) = register.get().filter(|&register| free.contains(register)) {
            let score = &mut scores[usize::from(register.number())];
            *score = weight + if wished.contains(register) { *score } else { 0.0 };
            wished.insert(register);
        }
    }
    let score = |register: &Register| scores[usize::from(register.number())].to_bits();
    if let Some(best) = wished.iter().max_by_key(score) {
        return best;
    }
    narrow(&mut free, (RegisterSet::ALL - registers.preserved) | used);
    narrow(&mut free, shared);
    narrow(&mut free, RegisterSet::ALL - registers.preserved);
    narrow(&mut free, outside(piece.coveted));
    let first = free.first().expect("a register is free");
    registers.order[first.class() as usize].iter().copied().find(|&it| free.contains(it)).unwrap_or(first)
}
