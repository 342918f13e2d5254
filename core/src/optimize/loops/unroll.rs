//! Unrolls loops that run a few times, known in advance.
//!
//! That many copies are put before the loop. Simplification decides each copy's test, and finds the loop dead.

use super::shape::{Nest, Shape};
use crate::ir::{Block, Cursor, Edge, Function, Opcode, Subject, Value};
use crate::optimize::copy::Duplicator;
use crate::optimize::evaluate::{holds, is_number, mask, number};
use crate::optimize::measure::{cost, is_duplicable};
use crate::optimize::setting::Setting;
use crate::optimize::slots::Slots;

const MOST_TRIPS: u32 = 32;
const MOST_BLOCKS: usize = 8;
/// What all the copies may cost together, without their counters and tests.
const MOST_COST: u32 = 100;
/// What the counter and the test cost.
const OVERHEAD: u32 = 3;

/// If it returns true, the graph is stale and `slots.promoter` is yet to run.
pub fn unroll(
    setting: &Setting,
    function: &mut Function,
    nest: &Nest,
    slots: &mut Slots,
    duplicator: &mut Duplicator,
) -> bool {
    let chosen: Vec<(&Shape, u32)> =
        nest.loops.iter().filter_map(|shape| Some((shape, copies_wanted(setting, function, nest, shape)?))).collect();
    if chosen.is_empty() {
        return false;
    }
    slots.demoter.begin(function);
    for (shape, _) in &chosen {
        shape.blocks.iter().for_each(|&block| slots.demoter.regions[block] = shape.header);
    }
    slots.demoter.run(&setting.module.types, function, &nest.flow.graph, &mut slots.promoter);
    for (shape, trips) in chosen {
        setting.remark(Subject::Block(shape.header), || format!("this loop is unrolled: it runs {trips} times"));
        let mut entry = function.blocks[shape.preheader].edges.start as usize;
        for _ in 0..trips {
            entry = peel(function, shape, entry, duplicator);
        }
    }
    true
}

/// Leads the edge `entry` through a copy of the loop, and returns the edge by which that goes on to the loop itself.
fn peel(function: &mut Function, shape: &Shape, entry: usize, duplicator: &mut Duplicator) -> usize {
    duplicator.begin(function);
    let copies: Vec<Block> = shape.blocks.iter().map(|&block| duplicator.declare_block(function, block)).collect();
    function.edges[entry].target = copies[0];
    let (mut cursor, mut onward) = (Cursor::new(function), entry);
    for (&block, &copy) in shape.blocks.iter().zip(&copies) {
        cursor.restart(copy);
        duplicator.body(&mut cursor, block);
        let terminator = cursor.function.terminator(block);
        duplicator.instruction(&mut cursor, terminator);
        let start = cursor.function.edges.len();
        for index in cursor.function.blocks[block].edges.range() {
            let edge = duplicator.edge(cursor.function, cursor.function.edges[index]);
            let inner = shape.blocks.iter().position(|&it| it == edge.target);
            if inner == Some(0) {
                onward = cursor.function.edges.len();
            }
            let target = inner.filter(|&place| place != 0).map_or(edge.target, |place| copies[place]);
            cursor.function.edges.push(Edge { target, ..edge });
        }
        cursor.function.blocks[copy].edges = crate::id::Span::new(start, cursor.function.edges.len());
    }
    onward
}

/// A constant, or an address as its base and its distance from that.
fn position(function: &Function, value: Value) -> Option<(Option<(Opcode, Value)>, u128)> {
    let instruction = &function[value];
    Some(match instruction.opcode {
        _ if !is_number(instruction.ty) => return None,
        Opcode::Constant | Opcode::WideConstant => (None, number(function, value)?),
        // The first field names the slot or the symbol.
        Opcode::SlotAddress | Opcode::Symbol => {
            (Some((instruction.opcode, instruction.operand())), instruction.bits().into())
        }
        Opcode::Offset => (Some((Opcode::Offset, instruction.operand())), instruction.bits().into()),
        _ => (Some((Opcode::Offset, value)), 0),
    })
}

fn copies_wanted(setting: &Setting, function: &Function, nest: &Nest, shape: &Shape) -> Option<u32> {
    (shape.is_innermost && shape.blocks.len() <= MOST_BLOCKS && function.labels.is_empty()).then_some(())?;
    let (counter, tested, predicate, bound) = shape.latch_test(function, nest)?;
    let ((base, start), (same, bound)) = (position(function, counter.start)?, position(function, bound)?);
    (base == same && (base.is_none() || predicate.is_equality())).then_some(())?;
    let ty = function[counter.parameter].ty;
    let value_on = |trip: u32| {
        start.wrapping_add((i128::from(counter.step) * i128::from(trip - u32::from(tested != counter.next))) as u128)
    };
    let trips = (1..=MOST_TRIPS).find(|&trip| !holds(predicate, ty, value_on(trip) & mask(ty), bound))?;
    let instructions = shape.blocks.iter().flat_map(|&block| function.instructions(block));
    let total: u32 = instructions
        .map(|&value| is_duplicable(function, value).then(|| cost(function, value)))
        .sum::<Option<u32>>()?;
    let most = if setting.for_size { total } else { MOST_COST.max(total) };
    (trips * total.saturating_sub(OVERHEAD) <= most && setting.permits()).then_some(trips)
}
