//! A record of the colouring, for those who want to watch it. Nodes are numbered from 0 in each round.

use super::graph::Graph;
use crate::codegen::machine::{Register, RegisterSet, VReg};

/// One stay of a value in a register.
#[derive(Clone, Copy, Debug)]
pub struct TracedNode {
    pub value: VReg,
    pub allowed: RegisterSet,
    /// The summed frequency of its definition and uses; infinite if it cannot be spilled.
    pub cost: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Simplify(u32),
    Coalesce {
        kept: u32,
        merged: u32,
    },
    /// Gives up the node's affinities and removes it.
    Freeze(u32),
    PotentialSpill(u32),
    /// May come again for one node, when it gives way to a neighbour that has no other choice.
    Select {
        node: u32,
        register: Register,
    },
    ActualSpill(u32),
}

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub nodes: Vec<TracedNode>,
    /// The lower node first, in rising order.
    pub edges: Vec<(u32, u32)>,
    /// With their weights.
    pub affinities: Vec<(u32, u32, f32)>,
    pub decisions: Vec<Decision>,
}

impl Round {
    pub(super) fn new(graph: &Graph) -> Round {
        let mut round = Round::default();
        for (node, piece) in graph.pieces.entries() {
            round.nodes.push(TracedNode {
                value: piece.value,
                allowed: graph.vertices[node].allowed,
                cost: piece.cost,
            });
            round.edges.extend(graph.neighbors(node).iter().filter(|&&it| it > node).map(|it| (node.0, it.0)));
        }
        round.affinities.extend(graph.affinities.iter().map(|it| (it.nodes[0].0, it.nodes[1].0, it.weight)));
        round
    }
}

pub struct Decisions<'a>(pub Option<&'a mut Vec<Decision>>);

impl Decisions<'_> {
    #[inline]
    pub fn record(&mut self, decision: Decision) {
        if let Some(decisions) = &mut self.0 {
            decisions.push(decision);
        }
    }
}
