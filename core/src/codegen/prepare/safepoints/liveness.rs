//! Finds the references and interior pointers that live across each safepoint.
//!
//! A use of an interior pointer is a use of its base too, so that it never outlives that.

use std::collections::BTreeSet;

use super::bases::Bases;
use super::is_safepoint;
use crate::error::{Error, Result};
use crate::id::{IdVec, Span};
use crate::ir::analysis::Graph;
use crate::ir::{Block, Function, Value};

/// The limit on the references that are live, summed over a function's blocks and calls.
const MOST_ENTRIES: usize = 1 << 26;

pub struct Lives {
    /// Whether each value lives across some safepoint.
    pub crosses: IdVec<Value, bool>,
    /// Each safepoint, with its part of `roots`: the bases that live across it.
    pub safepoints: Vec<(Value, Span)>,
    pub roots: Vec<Value>,
    /// For each base, from its definition to where it is last live, as places in the reverse postorder.
    pub extents: IdVec<Value, Span>,
}

/// The values that a use of each of `values` keeps alive.
fn kept<'a>(bases: &'a Bases, values: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
    values
        .iter()
        .filter_map(|&value| Some([value, bases.of(value)?]))
        .flatten()
        .filter(|&value| bases.of(value).is_some())
}

pub fn find(function: &Function, graph: &Graph, bases: &Bases) -> Result<Lives> {
    let live_out = find_live_out(function, graph, bases)?;
    let mut lives =
        Lives { crosses: IdVec::default(), safepoints: Vec::new(), roots: Vec::new(), extents: IdVec::default() };
    lives.crosses.reset(function.values.len(), false);
    lives.extents.reset(function.values.len(), Span::default());
    let mut place: u32 = graph.order.iter().map(|&block| function.instructions(block).len() as u32 + 1).sum();
    for &block in graph.order.iter().rev() {
        let passed = function.edges(block).iter().flat_map(|edge| kept(bases, function.edge_arguments(edge)));
        let mut live: BTreeSet<Value> = live_out[block].iter().copied().chain(passed).collect();
        live.iter().for_each(|&value| lives.reach(value, place));
        for &value in function.instructions(block).iter().rev() {
            place -= 1;
            lives.extents[value].start = place;
            live.remove(&value);
            if is_safepoint(function, value) {
                live.iter().for_each(|&value| lives.crosses[value] = true);
                let roots = Span::append(&mut lives.roots, live.iter().copied().filter(|&it| bases.of(it) == Some(it)));
                lives.safepoints.push((value, roots));
                check_size(lives.roots.len())?;
            }
            for used in kept(bases, function.operands(value)) {
                live.insert(used);
                lives.reach(used, place);
            }
        }
        place -= 1;
        function.parameters(block).iter().for_each(|&parameter| lives.extents[parameter].start = place);
    }
    Ok(lives)
}

impl Lives {
    fn reach(&mut self, value: Value, place: u32) {
        self.extents[value].end = self.extents[value].end.max(place);
    }
}

/// Walks back from the uses of one value at a time, to its definition.
fn find_live_out(function: &Function, graph: &Graph, bases: &Bases) -> Result<IdVec<Block, Vec<Value>>> {
    let mut homes: IdVec<Value, Block> = IdVec::default();
    homes.reset(function.values.len(), Block::NONE);
    let mut uses: Vec<(Value, Block)> = Vec::new();
    for &block in &graph.order {
        function.parameters(block).iter().chain(function.instructions(block)).for_each(|&value| homes[value] = block);
        let operands = function.instructions(block).iter().map(|&user| function.operands(user));
        let lists = operands.chain(function.edges(block).iter().map(|edge| function.edge_arguments(edge)));
        uses.extend(
            lists.flat_map(|list| kept(bases, list)).filter(|&value| homes[value] != block).map(|value| (value, block)),
        );
    }
    uses.sort_unstable();

    let (mut live_out, mut last_live_in): (IdVec<Block, Vec<Value>>, IdVec<Block, Value>) = Default::default();
    live_out.resize_with(function.blocks.len(), Vec::new);
    last_live_in.reset(function.blocks.len(), Value::NONE);
    let (mut work, mut entries): (Vec<Block>, usize) = (Vec::new(), 0);
    for (value, block) in uses {
        work.push(block);
        while let Some(block) = work.pop() {
            if block == homes[value] || std::mem::replace(&mut last_live_in[block], value) == value {
                continue;
            }
            for &from in graph.predecessors(block) {
                if live_out[from].last() != Some(&value) {
                    live_out[from].push(value);
                    work.push(from);
                    entries += 1;
                }
            }
        }
        check_size(entries)?;
    }
    Ok(live_out)
}

fn check_size(entries: usize) -> Result<()> {
    match entries <= MOST_ENTRIES {
        true => Ok(()),
        false => Err(Error::limit(format!(
            "the references live at this function's blocks and calls pass the limit of {MOST_ENTRIES}"
        ))),
    }
}
