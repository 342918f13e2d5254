//! The colouring allocator's record, in terms of named values and registers.

use super::values::Values;
use crate::allocate::{self, Step as Traced};
use crate::context::Context;

/// One stay of a value in a register.
pub struct Node {
    pub value: usize,
    /// Infinite if it cannot be spilled.
    pub cost: f32,
    /// `None` if the round left it uncoloured.
    pub register: Option<String>,
}

pub struct Step {
    pub action: &'static str,
    pub node: u32,
    /// The node that `node` is coalesced into.
    pub into: Option<u32>,
    /// The register that is selected.
    pub register: Option<String>,
}

pub struct Round {
    pub nodes: Vec<Node>,
    pub edges: Vec<(u32, u32)>,
    /// The pairs that would save a move by sharing a register, with its frequency.
    pub moves: Vec<(u32, u32, f32)>,
    pub steps: Vec<Step>,
}

impl Round {
    pub(super) fn new(context: &Context, round: &allocate::Round, values: &Values) -> Round {
        let node =
            |it: &allocate::TracedNode| Node { value: values.of_register[it.value], cost: it.cost, register: None };
        let step = |&traced: &Traced| {
            let plain = |action: &'static str, node: u32| Step { action, node, into: None, register: None };
            match traced {
                Traced::Simplify(node) => plain("simplify", node),
                Traced::Coalesce { kept, merged } => Step { into: Some(kept), ..plain("coalesce", merged) },
                Traced::Freeze(node) => plain("freeze", node),
                Traced::PotentialSpill(node) => plain("potential spill", node),
                Traced::Select { node, register } => {
                    Step { register: Some(register.name(context.architecture)), ..plain("select", node) }
                }
                Traced::ActualSpill(node) => plain("actual spill", node),
            }
        };
        let mut nodes: Vec<Node> = round.nodes.iter().map(node).collect();
        let steps: Vec<Step> = round.steps.iter().map(step).collect();
        for step in steps.iter().filter(|step| step.register.is_some()) {
            nodes[step.node as usize].register.clone_from(&step.register);
        }
        for (merged, kept) in steps.iter().rev().filter_map(|step| Some((step.node, step.into?))) {
            nodes[merged as usize].register = nodes[kept as usize].register.clone();
        }
        Round { nodes, edges: round.edges.clone(), moves: round.affinities.clone(), steps }
    }
}
