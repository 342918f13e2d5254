//! Every split of a live range, and every store, reload and recomputation, each with its reason.
//!
//! The allocator records the splits. Spill code gets its reason from the split that it is due to, which a search of
//! the control-flow graph finds: backwards from a reload, forwards from a store.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::LineIndex;
use super::reasons::{self, Reason};
use super::values::Values;
use crate::codegen::allocate::{Cause, Move, Phase, Point, Split, Trace};
use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, MachineFunction, Operand, Operation, Place, VReg};
use crate::driver::Memory;
use crate::ir::{Block, Slot};

/// A search gives up after this many blocks, which keeps the whole linear.
const MOST_SEARCHED: usize = 512;
/// The most values that a step lists as live.
const MOST_LIVE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillAction {
    Split,
    Spill,
    Reload,
    Recompute,
}

impl SpillAction {
    pub fn name(self) -> &'static str {
        match self {
            SpillAction::Split => "split",
            SpillAction::Spill => "spill",
            SpillAction::Reload => "reload",
            SpillAction::Recompute => "recompute",
        }
    }
}

pub struct SpillStep {
    pub action: SpillAction,
    pub value: usize,
    /// As the listing after allocation names it.
    pub block: String,
    /// Among the instructions that selection made, as live ranges count them.
    pub instruction: u32,
    pub line: Option<u32>,
    /// Runs per call of the function.
    pub frequency: f32,
    pub register: Option<String>,
    pub slot: Option<Slot>,
    pub reason: Reason,
    /// For spill code, the index of the split that it is due to.
    pub split: Option<usize>,
    /// The first few of the other values of its class that are live there, those with recipes apart.
    pub live: Vec<usize>,
    pub live_count: usize,
}

/// A step before it has its words.
#[derive(Clone, Copy)]
struct Event<'a> {
    action: SpillAction,
    value: VReg,
    /// In a block that selection made. What happens on an edge that was split is at the end of its source.
    point: Point,
    /// In the allocated function.
    block: Block,
    split: Option<&'a Split>,
    from: Place,
    to: Place,
}

struct Explainer<'a> {
    context: &'a Context<'a>,
    memory: &'a Memory,
    selected: &'a MachineFunction,
    trace: &'a Trace,
    values: &'a Values,
    lines: &'a LineIndex,
    predecessors: Vec<Vec<Block>>,
    /// In the order of their points.
    events: Vec<Event<'a>>,
    /// Indices in `events`.
    of_value: FxHashMap<VReg, Vec<usize>>,
    /// The indices of the instructions that call.
    calls: Vec<usize>,
}

pub(super) fn list(
    context: &Context,
    memory: &Memory,
    selected: &MachineFunction,
    trace: &Trace,
    values: &Values,
    lines: &LineIndex,
) -> Vec<SpillStep> {
    let mut predecessors: Vec<Vec<Block>> = vec![Vec::new(); selected.blocks.len()];
    for block in selected.blocks.ids() {
        selected.edges(block).iter().for_each(|edge| predecessors[edge.target.index()].push(block));
    }
    let events = gather(selected, &memory.machine, trace, values);
    let mut of_value: FxHashMap<VReg, Vec<usize>> = FxHashMap::default();
    for (index, event) in events.iter().enumerate() {
        of_value.entry(event.value).or_default().push(index);
    }
    let is_call = |&index: &usize| selected.instructions[index].operation == Operation::Call;
    let calls = (0..selected.instructions.len()).filter(is_call).collect();
    let explainer =
        Explainer { context, memory, selected, trace, values, lines, predecessors, events, of_value, calls };
    let mut steps: Vec<SpillStep> = (0..explainer.events.len()).map(|index| explainer.step(index)).collect();
    add_live_values(&mut steps, selected, values);
    steps
}

fn block_at(selected: &MachineFunction, instruction: usize) -> Block {
    Block::new(selected.blocks.partition_point(|block| block.instructions.end as usize <= instruction))
}

fn gather<'a>(
    selected: &MachineFunction,
    allocated: &MachineFunction,
    trace: &'a Trace,
    values: &Values,
) -> Vec<Event<'a>> {
    let event = |action: SpillAction, value: VReg, point: Point, from: Place, to: Place| {
        let (point, block) = match point.instruction().checked_sub(selected.instructions.len()) {
            None => (point, block_at(selected, point.instruction())),
            Some(number) => {
                let block = Block::new(selected.blocks.len() + number);
                let source = &selected.blocks[allocated.blocks[block].dominator];
                (Point::new(source.instructions.end as usize - 1, Phase::After), block)
            }
        };
        Event { action, value, point, block, split: None, from, to }
    };
    let mut events: Vec<Event> = Vec::new();
    for split in &trace.spilling.splits {
        // Linear scan takes a value to be live in the holes of its interval too.
        let (ranges, at) = (&values.list[values.of_register[split.value]].ranges, split.point.instruction() as u32);
        if ranges.get(ranges.partition_point(|&(_, end)| end < at)).is_some_and(|&(start, _)| start <= at) {
            let plain = event(SpillAction::Split, split.value, split.point, Place::Nowhere, Place::Nowhere);
            events.push(Event { split: Some(split), ..plain });
        }
    }
    for &(point, Move { source, destination, from, to }) in &trace.moves {
        match from {
            Place::Slot(_) => events.push(event(SpillAction::Reload, source, point, from, to)),
            Place::Nowhere if matches!(to, Place::Register(_)) && !selected.registers[source].is_floating => {
                events.push(event(SpillAction::Recompute, source, point, from, to));
            }
            _ => {}
        }
        if let Place::Slot(_) = to {
            events.push(event(SpillAction::Spill, destination, point, from, to));
        }
    }
    for &(point, value, slot) in &trace.folded {
        events.push(event(SpillAction::Reload, value, point, Place::Slot(slot), Place::Nowhere));
    }
    events.sort_by_key(|event| event.point);
    events
}

impl Explainer<'_> {
    fn step(&self, index: usize) -> SpillStep {
        let event = &self.events[index];
        let register = [event.from, event.to].into_iter().find_map(|place| match place {
            Place::Register(register) => Some(self.context.name_of(register)),
            _ => None,
        });
        let slot = match (event.action, event.from, event.to) {
            (SpillAction::Reload, Place::Slot(slot), _) | (SpillAction::Spill, _, Place::Slot(slot)) => Some(slot),
            _ => None,
        };
        let is_cycle = slot == Some(self.trace.spare);
        let split = if event.split.is_some() || is_cycle { None } else { self.split_behind(index) };
        let reason = match event.split {
            Some(_) => self.reason_of_split(event),
            None if is_cycle => reasons::of_cycle(),
            None => {
                let earlier = split.map(|split| self.reason_of_split(&self.events[split]));
                let stores = self.trace.spilling.stores.get(&event.value).copied();
                match event.action {
                    SpillAction::Spill => reasons::of_spill(earlier, stores, self.trace.is_colored),
                    SpillAction::Reload => reasons::of_reload(earlier, event.to),
                    _ => reasons::of_recomputation(earlier),
                }
            }
        };
        SpillStep {
            action: event.action,
            value: self.values.of_register[event.value],
            block: format!("{:?}", event.block),
            instruction: event.point.instruction() as u32,
            line: self.line_at(event.point.instruction()),
            frequency: self.memory.machine.blocks[event.block].frequency,
            register,
            slot,
            reason,
            split,
            live: Vec::new(),
            live_count: 0,
        }
    }

    fn line_at(&self, instruction: usize) -> Option<u32> {
        self.lines.of_instruction(self.memory, &self.selected.instructions[instruction])
    }

    fn reason_of_split(&self, event: &Event) -> Reason {
        let split = event.split.expect("the event is a split");
        let is_for_call = matches!(split.cause, Cause::NotCalleeSaved(_) | Cause::CallClobbers);
        let call = is_for_call.then(|| self.call_after(split)).flatten();
        let mut site = "a call".to_owned();
        if let Some(call) = call {
            site = match self.selected.instructions[call].anchor {
                Anchor::Symbol(id) | Anchor::Got(id) => {
                    format!("the call to @{}", self.context.module.symbols[id].written_name())
                }
                _ => "the indirect call".to_owned(),
            };
            site.extend(self.line_at(call).map(|line| format!(" on line {line}")));
        }
        let has_recipe = self.selected.registers[split.value].recipe.get().is_some();
        reasons::of_split(split, &site, has_recipe, self.values)
    }

    /// The nearest call that the split value lives through.
    fn call_after(&self, split: &Split) -> Option<usize> {
        let ranges = &self.values.list[self.values.of_register[split.value]].ranges;
        let is_crossed = |&call: &usize| {
            let range = ranges.get(ranges.partition_point(|&(_, end)| end as usize <= call));
            let defines = |it: &Operand| it.is_definition() && it.register == split.value;
            range.is_some_and(|&(start, _)| start as usize <= call)
                && !self.selected.operands(&self.selected.instructions[call]).iter().any(defines)
        };
        self.search(split.point, true, |from, to| {
            let first = self.calls.partition_point(|&call| call < from.instruction());
            let mut calls = self.calls[first..].iter().copied().take_while(|&call| call <= to.instruction()).take(2);
            calls.find(is_crossed).map(Some)
        })
    }

    /// The split that the spill code at `index` in `events` is due to.
    fn split_behind(&self, index: usize) -> Option<usize> {
        let event = &self.events[index];
        let all = &self.of_value[&event.value];
        let is_eviction = |&other: &usize| self.events[other].split.is_some_and(|split| !split.is_move);
        let is_store = event.action == SpillAction::Spill;
        // A store at its split comes just after the instruction where that was decided.
        let start = match is_store {
            true => Point::new(event.point.instruction().saturating_sub(1), Phase::After),
            false => event.point,
        };
        let first_of_block =
            self.selected.blocks[block_at(self.selected, event.point.instruction())].instructions.start;
        let start = start.max(Point::new(first_of_block as usize, Phase::Arrival));
        let found = self.search(start, is_store, |from, to| {
            let before = |point: Point| all.partition_point(|&other| self.events[other].point < point);
            let within = &all[before(from)..before(Point(to.0 + 1))];
            if is_store {
                return within.iter().copied().find(is_eviction).map(Some);
            }
            // Behind an earlier reload into a register, the value is not missing from this path.
            let refills = |other: usize| {
                other != index
                    && self.events[other].point != event.point
                    && matches!(self.events[other].to, Place::Register(_))
            };
            let last =
                within.iter().rev().copied().take(MOST_SEARCHED).find(|other| is_eviction(other) || refills(*other));
            last.map(|other| Some(other).filter(is_eviction))
        });
        // A constant may be recomputed without ever having been evicted.
        found.or_else(|| all.iter().copied().find(is_eviction).filter(|_| event.action != SpillAction::Recompute))
    }

    /// Shows `look` the stretches of code that follow or precede `start`, nearest first, each as its first and last
    /// points. It gives `None` to go on, `Some(None)` to give up that path, or what it has found.
    fn search(
        &self,
        start: Point,
        is_forward: bool,
        look: impl Fn(Point, Point) -> Option<Option<usize>>,
    ) -> Option<usize> {
        let mut queue = VecDeque::from([(block_at(self.selected, start.instruction()), Some(start))]);
        let mut seen: FxHashSet<Block> = FxHashSet::default();
        for _ in 0..MOST_SEARCHED {
            let (block, start) = queue.pop_front()?;
            let instructions = self.selected.blocks[block].instructions;
            let first = Point::new(instructions.start as usize, Phase::Arrival);
            let last = Point::new(instructions.end as usize - 1, Phase::After);
            let outcome =
                if is_forward { look(start.unwrap_or(first), last) } else { look(first, start.unwrap_or(last)) };
            match outcome {
                Some(Some(found)) => return Some(found),
                Some(None) => {}
                None => {
                    let mut visit = |next: Block| queue.extend(seen.insert(next).then_some((next, None)));
                    match is_forward {
                        true => self.selected.edges(block).iter().for_each(|edge| visit(edge.target)),
                        false => self.predecessors[block.index()].iter().for_each(|&next| visit(next)),
                    }
                }
            }
        }
        None
    }
}

/// Sweeps over the live ranges beside the steps, which are in order.
fn add_live_values(steps: &mut [SpillStep], selected: &MachineFunction, values: &Values) {
    let mut changes: Vec<(u32, bool, usize)> = Vec::new();
    for (register, _) in selected.registers.entries().filter(|(_, info)| info.recipe.get().is_none()) {
        let value = values.of_register[register];
        for &(start, end) in &values.list[value].ranges {
            changes.extend([(start, true, value), (end + 1, false, value)]);
        }
    }
    changes.sort_unstable();
    let mut changes = changes.into_iter().peekable();
    let class_of = |value: usize| values.list[value].class.map_or(0, |class| class as usize);
    let mut live: [BTreeSet<usize>; 2] = Default::default();
    for step in steps {
        while let Some((_, begins, value)) = changes.next_if(|&(at, ..)| at <= step.instruction) {
            let set = &mut live[class_of(value)];
            _ = if begins { set.insert(value) } else { set.remove(&value) };
        }
        let set = &live[class_of(step.value)];
        step.live = set.iter().copied().filter(|&value| value != step.value).take(MOST_LIVE).collect();
        step.live_count = set.len() - usize::from(set.contains(&step.value));
    }
}
