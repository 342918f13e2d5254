//! Passes in a register what one trip stores and the next one loads, as in `a[i + 1] = a[i] + b[i]`.

use super::affine::{Strides, Trip};
use super::shape::{Nest, Shape};
use crate::ir::edit::reopen;
use crate::ir::{Block, Cursor, Function, Opcode, Value};
use crate::optimize::alias::{Aliasing, Location, Overlap};
use crate::optimize::measure::{body, is_speculable, may_stop};
use crate::optimize::setting::Setting;

const MOST_BLOCKS: usize = 8;
const MOST_EFFECTS: usize = 8;
const MOST_LOADS: usize = 32;

pub fn carry_loads(setting: &Setting, function: &mut Function, nest: &Nest, aliasing: &Aliasing) -> bool {
    let mut has_changed = false;
    for shape in nest.loops.iter().filter(|shape| shape.is_innermost && shape.blocks.len() <= MOST_BLOCKS) {
        for (load, store) in find_pairs(setting, function, nest, shape, aliasing) {
            if setting.permits() {
                carry(function, nest, shape, load, store);
                has_changed = true;
            }
        }
    }
    if has_changed {
        function.resolve_aliases();
    }
    has_changed
}

/// The loads that surely run on the first trip, each with the store that alone has written its place since.
fn find_pairs(
    setting: &Setting,
    function: &Function,
    nest: &Nest,
    shape: &Shape,
    aliasing: &Aliasing,
) -> Vec<(Value, Value)> {
    let placed = || shape.blocks.iter().flat_map(|&block| body(function, block).map(move |value| (block, value)));
    let effects: Vec<(Block, Value)> =
        placed().filter(|it| function[it.1].has_effect()).take(MOST_EFFECTS + 1).collect();
    let invokes = shape.blocks.iter().any(|&block| function[function.terminator(block)].opcode == Opcode::Invoke);
    let Some(latch) = shape.latch.filter(|_| (1..=MOST_EFFECTS).contains(&effects.len()) && !invokes) else {
        return Vec::new();
    };
    let mut strides = Strides::default();
    shape
        .counters(function)
        .filter(|it| function[it.parameter].ty.bits() <= 64)
        .for_each(|it| strides.set(it.parameter, it.step));
    for value in
        body(function, shape.header).filter(|&value| is_speculable(function, value) && !function[value].is_pooled())
    {
        strides
            .derive(function, nest, shape, &function[value])
            .into_iter()
            .for_each(|stride| strides.set(value, stride));
    }
    let store_before = |load: Value| {
        let read = aliasing.accessed(setting, function, &function[load]);
        let stride =
            strides.of(nest, shape, function[load].address()).filter(|it| it.unsigned_abs() >= read.size.into())?;
        let next = Location { offset: read.offset.wrapping_add(stride), ..read };
        let &(_, store) = effects.iter().find(|&&(block, effect)| {
            let store = &function[effect];
            store.opcode == Opcode::Store
                && !store.is_ordered()
                && function[store.stored()].ty == function[load].ty
                && aliasing.accessed(setting, function, store).is_same(&next)
                && nest.flow.dominators.dominates(block, latch.from)
        })?;
        let (anywhere, place) = (Location { size: Location::UNBOUNDED, ..read }, nest.flow.loops.place[shape.header]);
        let overlap =
            |effect: Value| aliasing.reaches(setting, &aliasing.writes(setting, function, effect), &anywhere, place);
        effects.iter().all(|&(_, effect)| effect == store || overlap(effect) != Overlap::May).then_some((load, store))
    };
    let sure = body(function, shape.header).take_while(|&value| !may_stop(function, value));
    sure.filter(|&value| function[value].opcode == Opcode::Load).take(MOST_LOADS).filter_map(store_before).collect()
}

fn carry(function: &mut Function, nest: &Nest, shape: &Shape, load: Value, store: Value) {
    let Some(latch) = shape.latch else { return };
    let mut first = Trip(shape.counters(function).map(|counter| (counter.parameter, counter.start)).collect());
    let mut cursor = Cursor::new(function);
    let (jump, old) = (reopen(&mut cursor, shape.preheader), cursor.function[load]);
    let address = first.value(&mut cursor, nest, shape, old.address());
    let initial = cursor.add(old.with_operand(address));
    cursor.place(jump);
    let parameter = function.create(crate::ir::Instruction::parameter(old.ty));
    function.blocks[shape.header].parameters = function.extended(function.blocks[shape.header].parameters, parameter);
    for (edge, argument) in
        [(function.blocks[shape.preheader].edges.start as usize, initial), (latch.edge(), function[store].stored())]
    {
        function.edges[edge].arguments = function.extended(function.edges[edge].arguments, argument);
    }
    function.replace(load, parameter);
}
