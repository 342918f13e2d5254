//! Moves a loop's test from its top to its bottom, with a copy before it as a guard.
//!
//! A trip then takes one branch, and the body surely runs once it is entered, so that work can be moved out of it.

use super::shape::{Nest, Shape};
use crate::ir::edit::{place_all, reopen};
use crate::ir::{Cursor, Function, Opcode, Value};
use crate::optimize::copy::Duplicator;
use crate::optimize::measure::{body, cost, is_duplicable};
use crate::optimize::setting::Setting;
use crate::optimize::slots::Slots;

const MOST_COST: u32 = 12;
const MOST_INSTRUCTIONS: usize = 48;

/// If it returns true, the graph is stale and `slots.promoter` is yet to run.
pub fn rotate(
    setting: &Setting,
    function: &mut Function,
    nest: &Nest,
    slots: &mut Slots,
    duplicator: &mut Duplicator,
) -> bool {
    let chosen: Vec<&Shape> =
        nest.loops.iter().filter(|shape| is_fit(setting, function, nest, shape) && setting.permits()).collect();
    if chosen.is_empty() {
        return false;
    }
    chosen.iter().for_each(|shape| recompute_in_body(function, nest, shape, duplicator));
    slots.demoter.begin(function);
    chosen.iter().for_each(|shape| slots.demoter.regions[shape.header] = shape.header);
    slots.demoter.run(&setting.module.types, function, &nest.flow.graph, &mut slots.promoter);
    for shape in chosen {
        duplicator.begin(function);
        let entry = function.edges(shape.preheader)[0];
        for (&parameter, &argument) in function.parameters(shape.header).iter().zip(function.edge_arguments(&entry)) {
            duplicator.set(parameter, argument);
        }
        let mut cursor = Cursor::new(function);
        reopen(&mut cursor, shape.preheader);
        duplicator.body(&mut cursor, shape.header);
        let condition = duplicator.get(cursor.function[cursor.function.terminator(shape.header)].operand());
        let [if_true, if_false] =
            [0, 1].map(|side| duplicator.edge(cursor.function, cursor.function.edges(shape.header)[side]));
        cursor.branch(condition, if_true, if_false);
    }
    true
}

/// Gives the body its own copies of the header's sums. Carried round the loop, each would be one more counter.
fn recompute_in_body(function: &mut Function, nest: &Nest, shape: &Shape, duplicator: &mut Duplicator) {
    use Opcode::*;
    let mut sums: Vec<Value> = Vec::new();
    for value in body(function, shape.header) {
        let is_term = |term: &Value| {
            function[*term].opcode == Parameter || nest.is_invariant(shape, *term) || sums.contains(term)
        };
        if matches!(function[value].opcode, Add | Subtract | Offset | Index | SignExtend | ZeroExtend)
            && function.operands(value).iter().all(is_term)
        {
            sums.push(value);
        }
    }
    let first = shape.blocks[1];
    if sums.is_empty() || nest.flow.graph.predecessors(first).len() != 1 {
        return;
    }
    duplicator.begin(function);
    let mut cursor = Cursor::new(function);
    let old = cursor.restart(first);
    sums.iter().for_each(|&sum| duplicator.instruction(&mut cursor, sum));
    place_all(&mut cursor, old);
    for &block in &shape.blocks[1..] {
        for index in function.blocks[block].instructions.range() {
            function
                .operands_mut(function.order[index])
                .iter_mut()
                .for_each(|operand| *operand = duplicator.get(*operand));
        }
        for index in function.blocks[block].edges.range() {
            function.edges[index] = duplicator.edge(function, function.edges[index]);
        }
    }
}

fn is_fit(setting: &Setting, function: &Function, nest: &Nest, shape: &Shape) -> bool {
    let opcode_of = |block| function[function.terminator(block)].opcode;
    let leaves = |block| function.edges(block).iter().any(|edge| !nest.contains(shape, edge.target));
    let (mut total, most) = (0, if setting.for_size { 2 } else { MOST_COST });
    shape.latch.is_some_and(|latch| opcode_of(latch.from) == Opcode::Jump)
        && opcode_of(shape.header) == Opcode::Branch
        && leaves(shape.header)
        && !function.labels.iter().any(|label| label.1 == shape.header)
        && body(function, shape.header).enumerate().all(|(count, value)| {
            total += cost(function, value);
            count < MOST_INSTRUCTIONS && total <= most && is_duplicable(function, value)
        })
}
