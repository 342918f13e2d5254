//! Counters: widens the 32-bit ones that index memory, and steps them last. Also deletes loops that do nothing.

use super::shape::{Nest, Shape};
use crate::id::IdVec;
use crate::ir::analysis::LoopId;
use crate::ir::edit::{count_uses, place_all, reopen, retain, rewrite};
use crate::ir::{Cursor, Edge, Flags, Function, FunctionFlags, Instruction, Opcode, Predicate, Type, Value};
use crate::optimize::measure::{body, has_plain_edges, is_needed};
use crate::optimize::setting::Setting;

/// How many sums and products may lie between a counter and its extension.
const MOST_STEPS: u32 = 3;
const MOST_SUNK: usize = 8;

/// Puts a 64-bit counter in the place of each narrow one that cannot wrap and is extended. What used the narrow one
/// uses a truncation that is known to lose nothing, and simplification takes it from there.
pub fn widen_counters(setting: &Setting, function: &mut Function, nest: &Nest) -> bool {
    let mut is_extended: IdVec<Value, bool> = IdVec::default();
    is_extended.reset(function.values.len(), false);
    for &value in nest.flow.loops.order.iter().flat_map(|&block| function.instructions(block)) {
        if matches!(function[value].opcode, Opcode::SignExtend | Opcode::ZeroExtend) && function[value].ty == Type::I64
        {
            mark_terms(function, function[value].operand(), MOST_STEPS, &mut is_extended);
        }
    }
    let mut has_changed = false;
    for shape in &nest.loops {
        for place in 0..function.parameters(shape.header).len() {
            if let Some(counter) = narrow_counter(function, nest, shape, place)
                .filter(|it| is_extended.get(it.parameter.index()) == Some(&true))
                && let Some(exact) = exactness(function, nest, shape, &counter)
                && setting.permits()
            {
                widen(function, shape, place, &counter, exact);
                has_changed = true;
            }
        }
    }
    if has_changed {
        function.resolve_aliases();
    }
    has_changed
}

/// A parameter of the header that moves by the same amount on each trip.
struct Counter {
    parameter: Value,
    start: Value,
    next: Value,
    step: Value,
}

fn narrow_counter(function: &Function, nest: &Nest, shape: &Shape, place: usize) -> Option<Counter> {
    let parameter = Some(function.parameters(shape.header)[place]).filter(|&it| function[it].ty == Type::I32)?;
    let next = shape.next(function, place).filter(|&next| function[next].opcode == Opcode::Add)?;
    let [left, right] = function[next].pair();
    let step = if left == parameter { right } else { Some(left).filter(|_| right == parameter)? };
    // What this pass has made has no home, and may lie in the loop.
    let is_fixed = nest.is_invariant(shape, step) && function[step].opcode != Opcode::Alias;
    is_fixed.then(|| Counter { parameter, start: shape.start(function, place), next, step })
}

fn mark_terms(function: &Function, value: Value, steps: u32, marks: &mut IdVec<Value, bool>) {
    marks[value] = true;
    if steps > 0
        && matches!(function[value].opcode, Opcode::Add | Opcode::Subtract | Opcode::Multiply | Opcode::ShiftLeft)
    {
        function[value].pair().into_iter().for_each(|term| mark_terms(function, term, steps - 1, marks));
    }
}

/// In which of the two senses the counter never wraps.
fn exactness(function: &Function, nest: &Nest, shape: &Shape, counter: &Counter) -> Option<Flags> {
    let stays_below = || {
        let (tested, value, predicate, _) = shape.latch_test(function, nest)?;
        let starts_low = function.constant(counter.start)? < u32::MAX.into();
        Some(
            (tested.parameter, value, predicate, tested.step)
                == (counter.parameter, counter.next, Predicate::UnsignedLess, 1)
                && starts_low,
        )
    };
    match function[counter.next].flags {
        flags if flags.contains(Flags::NO_SIGNED_WRAP) => Some(Flags::NO_SIGNED_WRAP),
        flags if flags.contains(Flags::NO_UNSIGNED_WRAP) || stays_below() == Some(true) => {
            Some(Flags::NO_UNSIGNED_WRAP)
        }
        _ => None,
    }
}

fn widen(function: &mut Function, shape: &Shape, place: usize, counter: &Counter, exact: Flags) {
    let Some(latch) = shape.latch else { return };
    let extend = if exact == Flags::NO_SIGNED_WRAP { Opcode::SignExtend } else { Opcode::ZeroExtend };
    let mut cursor = Cursor::new(function);
    let jump = reopen(&mut cursor, shape.preheader);
    let [start, step] = [counter.start, counter.step].map(|narrow| cursor.cast(extend, narrow, Type::I64));
    cursor.place(jump);

    let old = cursor.restart(shape.header);
    let wide = cursor.function.create(Instruction::parameter(Type::I64));
    let narrowed = |wide: Value| Instruction::new(Opcode::Truncate, Type::I32, &[wide]).with_flags(exact);
    let narrow = cursor.add(narrowed(wide));
    place_all(&mut cursor, old);

    let sum = Instruction::new(Opcode::Add, Type::I64, &[wide, step]).with_flags(exact | Flags::NO_SIGNED_WRAP);
    let mut next = Value::NONE;
    for &block in shape.blocks {
        let is_step = |_: &Function, value: Value| value == counter.next;
        rewrite(function, block, is_step, |cursor, value| {
            next = cursor.add(sum);
            cursor.function.set(value, narrowed(next));
            cursor.place(value);
        });
    }
    function.replace(counter.parameter, narrow);
    let with = |function: &mut Function, list: crate::id::Span, value: Value| {
        let mut values = function.lists[list.range()].to_vec();
        values[place] = value;
        function.list(&values)
    };
    function.blocks[shape.header].parameters = with(function, function.blocks[shape.header].parameters, wide);
    for (edge, argument) in [(function.blocks[shape.preheader].edges.start as usize, start), (latch.edge(), next)] {
        function.edges[edge].arguments = with(function, function.edges[edge].arguments, argument);
    }
}

/// Moves each counter's step after the other uses of its old value, so that both values can have one register.
pub fn sink_steps(function: &mut Function, nest: &Nest) {
    let mut uses: IdVec<Value, u32> = IdVec::default();
    count_uses(function, &mut uses);
    for shape in &nest.loops {
        let Some(latch) = shape.latch.map(|latch| latch.from) else { continue };
        let terminator = function.terminator(latch);
        let test =
            function.operands(terminator).first().copied().filter(|&test| function[test].opcode == Opcode::Compare);
        let test = test.filter(|&test| body(function, latch).next_back() == Some(test));
        let is_only_stepped = |&next: &Value| {
            let passed = function.edges(latch).iter().flat_map(|edge| function.edge_arguments(edge));
            let late =
                passed.chain(test.iter().flat_map(|&test| function.operands(test))).filter(|&&used| used == next);
            late.count() == uses[next] as usize
        };
        let steps: Vec<Value> =
            shape.counters(function).map(|counter| counter.next).take(MOST_SUNK).filter(is_only_stepped).collect();
        if steps.is_empty() || function[terminator].opcode == Opcode::Invoke {
            continue;
        }
        steps.iter().for_each(|&step| retain(function, nest.homes[step], |_, value| value != step));
        rewrite(
            function,
            latch,
            |_, value| value == test.unwrap_or(terminator),
            |cursor, last| {
                steps.iter().for_each(|&step| _ = cursor.place(step));
                cursor.place(last);
            },
        );
    }
}

/// Leads control past each loop that surely ends, has no effect, and gives nothing. Leaves the graph stale.
pub fn delete_idle_loops(setting: &Setting, function: &mut Function, nest: &Nest) -> bool {
    let loops = &nest.flow.loops;
    let is_idle = |shape: &&Shape| {
        shape.is_innermost && !shape.blocks.iter().any(|&block| body(function, block).any(|it| is_needed(function, it)))
    };
    let idle: Vec<&Shape> = nest.loops.iter().filter(is_idle).collect();
    if idle.is_empty() {
        return false;
    }
    let mut gives: IdVec<LoopId, bool> = IdVec::default();
    gives.reset(loops.loops.len(), false);
    for &block in &loops.order {
        let operands =
            function.instructions(block).iter().flat_map(|&user| function.operands(user)).map(|&used| (used, block));
        let arguments = function
            .edges(block)
            .iter()
            .flat_map(|edge| function.edge_arguments(edge).iter().map(|&used| (used, edge.target)));
        for (used, user) in operands.chain(arguments) {
            if let Some(id) = nest.homes[used].get().and_then(|home| loops.innermost[home].get()) {
                gives[id] |= !loops.contains(id, user);
            }
        }
    }
    let mut has_changed = false;
    for shape in idle {
        let is_plain = shape.blocks.iter().all(|&block| has_plain_edges(function[function.terminator(block)].opcode));
        let is_acyclic = |&block: &crate::ir::Block| {
            function.edges(block).iter().all(|edge| {
                edge.target == shape.header
                    || loops.place[edge.target] > loops.place[block]
                    || !nest.contains(shape, edge.target)
            })
        };
        if let [(_, exit)] = nest.exits(function, shape)[..]
            && !gives[shape.id]
            && is_plain
            && shape.blocks.iter().all(is_acyclic)
            && surely_ends(setting, function, nest, shape)
            && setting.permits()
        {
            function.set_edges(shape.preheader, [Edge { weight: 0, ..function.edges[exit] }]);
            has_changed = true;
        }
    }
    has_changed
}

fn surely_ends(setting: &Setting, function: &Function, nest: &Nest, shape: &Shape) -> bool {
    use Predicate::*;
    setting.has(FunctionFlags::MUST_PROGRESS)
        || shape.latch_test(function, nest).is_some_and(|(counter, _, predicate, _)| match (predicate, counter.step) {
            // To go on for ever, it would have to wrap.
            _ if !function[counter.next].flags.is_empty() => true,
            (NotEqual, step) => step % 2 != 0,
            (UnsignedLess | SignedLess, 1) | (UnsignedGreater | SignedGreater, -1) => true,
            _ => false,
        })
}
