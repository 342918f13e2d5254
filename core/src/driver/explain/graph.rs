//! The colouring allocator's record, in terms of named values and registers.

use super::values::Values;
use crate::codegen::allocate::{self, Decision};
use crate::codegen::context::Context;

/// One stay of a value in a register.
pub struct Node {
    pub value: usize,
    /// Infinite if it cannot be spilled.
    pub cost: f32,
    /// `None` if the round left it uncoloured.
    pub register: Option<String>,
}

pub struct ColoringStep {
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
    pub steps: Vec<ColoringStep>,
}

impl Round {
    pub(super) fn new(context: &Context, round: &allocate::Round, values: &Values) -> Round {
        let node =
            |it: &allocate::TracedNode| Node { value: values.of_register[it.value], cost: it.cost, register: None };
        let step = |&traced: &Decision| {
            let plain = |action: &'static str, node: u32| ColoringStep { action, node, into: None, register: None };
            match traced {
                Decision::Simplify(node) => plain("simplify", node),
                Decision::Coalesce { kept, merged } => ColoringStep { into: Some(kept), ..plain("coalesce", merged) },
                Decision::Freeze(node) => plain("freeze", node),
                Decision::PotentialSpill(node) => plain("potential spill", node),
                Decision::Select { node, register } => {
                    ColoringStep { register: Some(context.name_of(register)), ..plain("select", node) }
                }
                Decision::ActualSpill(node) => plain("actual spill", node),
            }
        };
        let mut nodes: Vec<Node> = round.nodes.iter().map(node).collect();
        let steps: Vec<ColoringStep> = round.decisions.iter().map(step).collect();
        for step in steps.iter().filter(|step| step.register.is_some()) {
            nodes[step.node as usize].register.clone_from(&step.register);
        }
        for (merged, kept) in steps.iter().rev().filter_map(|step| Some((step.node, step.into?))) {
            nodes[merged as usize].register = nodes[kept as usize].register.clone();
        }
        Round { nodes, edges: round.edges.clone(), moves: round.affinities.clone(), steps }
    }
}
