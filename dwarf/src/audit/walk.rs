//! Follows every path through a function, to a fixed point.
//!
//! Branches are certain, but three kinds of edge are not: a call may never return, a call inside a `try` may never
//! throw, and an indirect jump need not reach every label. These *doubtful* edges wait until the certain ones are
//! done. One is then dropped if it contradicts what is known of its target, unless nothing else leads there.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use objwright_core::target::decode::{Flow, Instruction, Machine, Operand, RegisterSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::image::{Convention, Helper};
use super::program::{Callee, Program};
use super::state::State;
use super::value::{Table, Value};

/// The cost of passing a state along an edge, in instructions.
const EDGE_STEPS: u64 = 4;

/// A target, and the instruction or hub that leads there.
type Edge = (u64, u64);

/// Indirect jumps that share their targets meet here, so that the work is not jumps times targets.
struct Hub {
    /// `None` for jumps that may go to any label.
    table: Option<Table>,
    state: State,
    changed: bool,
}

pub struct Walk<'a> {
    pub program: &'a Program<'a>,
    pub root: usize,
    pub convention: Convention,
    /// The state at the start of each block.
    pub states: BTreeMap<u64, State>,
    /// The root, and the functions and parts that it jumps into.
    pub entered: Vec<usize>,
    /// The indirect jumps that go through a table.
    pub switches: FxHashSet<u64>,
    /// False if the budget ran out first.
    pub is_finished: bool,
    leaders: FxHashSet<u64>,
    work: BTreeSet<u64>,
    doubtful: BTreeMap<Edge, State>,
    /// Doubtful edges that contradict their target's unwind row.
    parked: BTreeMap<Edge, State>,
    hubs: Vec<Hub>,
    tables: BTreeMap<Table, Vec<u64>>,
    /// The doubtful edge that first reached a block.
    opened_by: FxHashMap<u64, Edge>,
    /// Edges that opened a block with a stack depth that a certain edge then contradicted.
    discredited: BTreeSet<Edge>,
    steps: u64,
}

impl<'a> Walk<'a> {
    pub fn run(program: &'a Program<'a>, root: usize, budget: &mut u64) -> Walk<'a> {
        let mut discredited: BTreeSet<Edge> = BTreeSet::new();
        loop {
            let known = discredited.len();
            let mut walk = Walk::new(program, root, discredited);
            while walk.steps < *budget && !walk.is_finished {
                walk.is_finished = !walk.advance();
            }
            *budget = budget.saturating_sub(walk.steps);
            if walk.discredited.len() == known {
                return walk;
            }
            discredited = walk.discredited;
        }
    }

    fn new(program: &'a Program<'a>, root: usize, discredited: BTreeSet<Edge>) -> Walk<'a> {
        let function = &program.functions[root];
        let mut walk = Walk {
            program,
            root,
            convention: function.convention,
            states: BTreeMap::new(),
            entered: Vec::new(),
            switches: FxHashSet::default(),
            is_finished: false,
            leaders: FxHashSet::default(),
            work: BTreeSet::new(),
            doubtful: BTreeMap::new(),
            parked: BTreeMap::new(),
            hubs: Vec::new(),
            tables: BTreeMap::new(),
            opened_by: FxHashMap::default(),
            discredited,
            steps: 0,
        };
        walk.reach(function.range.start, &State::on_entry(program.machine, function.convention.preserved));
        walk
    }

    /// Does the most certain piece of work that is left, if there is any.
    fn advance(&mut self) -> bool {
        if let Some(start) = self.work.pop_first() {
            self.run_block(start);
        } else if let Some(hub) = self.hubs.iter().position(|hub| hub.changed) {
            self.run_hub(hub);
        } else if !self.doubtful.is_empty() {
            self.settle_doubtful_edges();
        } else if let Some(((target, _), state)) = self.parked.pop_first() {
            if !self.states.contains_key(&target) {
                self.reach(target, &state);
            }
        } else {
            return false;
        }
        true
    }

    /// The instructions of the block at `start`. A call ends a block.
    pub fn block(&self, start: u64) -> Vec<Cow<'a, Instruction>> {
        let mut block: Vec<Cow<Instruction>> = Vec::new();
        for instruction in self.program.instructions_from(start) {
            let goes_on =
                matches!(instruction.flow, Flow::Next | Flow::Padding) && !self.leaders.contains(&instruction.end());
            block.push(instruction);
            if !goes_on {
                break;
            }
        }
        block
    }

    fn run_block(&mut self, start: u64) {
        let block = self.block(start);
        let mut state = self.states[&start].clone();
        self.steps += block.len() as u64;
        for instruction in &block {
            state.execute(instruction, self.program.image);
        }
        let Some(last) = block.last().filter(|last| !self.is_outermost(last.address)) else { return };
        match last.flow {
            Flow::Next | Flow::Padding => self.fall_through(last, &state),
            Flow::Branch { target, condition } => {
                let mut taken = state.clone();
                taken.assume(condition);
                self.jump(last, Value::Constant(target), &taken);
                state.assume(condition.negated());
                self.fall_through(last, &state);
            }
            Flow::Jump(target) => self.jump(last, state.operand(target), &state),
            Flow::Call(target) => self.call(last, self.program.callee(state.operand(target), last), state),
            Flow::Return { .. } | Flow::Trap | Flow::Invalid => {}
        }
    }

    pub fn is_outermost(&self, address: u64) -> bool {
        self.program.table.row_at(address).is_some_and(|row| row.is_outermost(self.program.machine))
    }

    fn is_same_function(&self, one: u64, other: u64) -> bool {
        self.program.function_at(one) == self.program.function_at(other)
    }

    /// Whether a jump to `target` goes on with the same frame, rather than being a tail call.
    pub fn is_internal(&self, target: u64) -> bool {
        self.program.function_at(target).is_some_and(|index| {
            let function = &self.program.functions[index];
            index == self.root || function.is_part || target != function.range.start
        })
    }

    pub fn is_end_of_part(&self, target: u64) -> bool {
        self.program.image.part_ends.contains(&(self.program.functions[self.root].range.start, target))
    }

    fn fall_through(&mut self, from: &Instruction, state: &State) {
        if self.is_same_function(from.address, from.end()) {
            self.reach(from.end(), state);
        }
    }

    fn jump(&mut self, from: &Instruction, target: Value, state: &State) {
        match target {
            Value::Constant(target) if self.is_internal(target) && !self.is_end_of_part(target) => {
                self.reach(target, state)
            }
            Value::Constant(_) => {}
            Value::Element(table) if self.resolve(table) => {
                self.switches.insert(from.address);
                self.enter_hub(Some(table), state);
            }
            _ => self.enter_hub(None, state),
        }
    }

    pub fn preserved_by(&self, callee: &Callee) -> RegisterSet {
        // An undescribed callee is trusted to preserve whatever its caller must.
        let trusted = RegisterSet(self.program.image.preserved_by_c.0 | self.convention.preserved.0);
        callee.convention.map_or(trusted, |convention| convention.preserved)
    }

    fn call(&mut self, call: &Instruction, callee: Callee, mut state: State) {
        let program = self.program;
        if callee.helper.is_none() {
            state.call(self.preserved_by(&callee));
        }
        let function = program.function_at(call.address).map(|index| &program.functions[index]);
        if let Some(pad) = function.and_then(|function| function.landing_pad(call.end() - 1)) {
            let mut thrown = state.clone();
            thrown.move_stack_pointer(program.table.row_at(call.address).map_or(0, |row| row.argument_bytes as i64));
            self.doubtful.insert((pad, call.address), thrown);
        }
        state.move_stack_pointer(callee.convention.and_then(|convention| convention.popped_bytes).unwrap_or(0).into());

        let is_significant =
            |next: &Cow<Instruction>| next.flow != Flow::Padding || self.leaders.contains(&next.address);
        let next = program.instructions_from(call.address).skip(1).find(is_significant);
        let Some(next) = next.filter(|next| next.flow != Flow::Trap) else { return };
        if callee.helper == Some(Helper::Prologue) && matches!(next.flow, Flow::Return { .. }) && !state.has_frame() {
            // libgcc's `__morestack` runs the function's body by calling the instruction after this return.
            self.doubtful.insert((next.end(), call.address), state.clone());
        }
        if self.leaders.contains(&next.address) || !self.fits(next.address, &state) {
            self.doubtful.insert((next.address, call.end()), state);
        } else {
            self.reach(next.address, &state);
        }
    }

    /// Reads a table, and tells whether it leads anywhere in this function.
    fn resolve(&mut self, table: Table) -> bool {
        if !self.tables.contains_key(&table) {
            let plausible = |target: u64| {
                self.program.function_at(target).is_some_and(|index| {
                    let function = &self.program.functions[index];
                    let is_ours = self.entered.contains(&index) && target != function.range.start;
                    (is_ours || function.is_part)
                        && function.instructions.binary_search_by_key(&target, |next| next.address).is_ok()
                })
            };
            let (targets, length) = self.program.table_targets(table, plausible);
            self.steps += length;
            self.tables.insert(table, targets);
        }
        !self.tables[&table].is_empty()
    }

    fn enter_hub(&mut self, table: Option<Table>, state: &State) {
        self.steps += EDGE_STEPS + self.hubs.len() as u64 / 16;
        match self.hubs.iter_mut().find(|hub| hub.table == table && hub.state.stack_pointer() == state.stack_pointer())
        {
            Some(hub) => hub.changed |= hub.state.join(state),
            None => self.hubs.push(Hub { table, state: state.clone(), changed: true }),
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = u64> {
        self.entered.iter().flat_map(|&index| &self.program.functions[index].labels).copied()
    }

    fn run_hub(&mut self, index: usize) {
        self.hubs[index].changed = false;
        let state = self.hubs[index].state.clone();
        let targets: Vec<u64> = match self.hubs[index].table {
            Some(table) => self.tables[&table].clone(),
            None => self.labels().collect(),
        };
        for target in targets {
            self.steps += EDGE_STEPS;
            self.add_leader(target);
            // A label may be taken for other reasons than a jump, so one that does not fit is never forced.
            if self.hubs[index].table.is_some() || self.fits(target, &state) {
                self.doubtful.insert((target, index as u64), state.clone());
            }
        }
    }

    /// Whether the unwind row at `address`, if there is one, is true of a state.
    fn fits(&self, address: u64, state: &State) -> bool {
        self.program
            .table
            .row_at(address)
            .is_none_or(|row| row.check(state, self.convention, self.program.machine).is_ok())
    }

    fn settle_doubtful_edges(&mut self) {
        for (edge @ (target, _), state) in std::mem::take(&mut self.doubtful) {
            self.steps += EDGE_STEPS;
            let fits = self.fits(target, &state);
            match self.states.get(&target) {
                Some(known) if differ_in_depth(known, &state) => self.discredit_opener(target, edge),
                Some(known) if !fits && self.fits(target, known) => {}
                Some(_) => self.reach(target, &state),
                None if fits && !self.discredited.contains(&edge) => {
                    self.opened_by.insert(target, edge);
                    self.reach(target, &state);
                }
                None => drop(self.parked.insert(edge, state)),
            }
        }
    }

    /// Of two doubtful edges that disagree, the return from a call is the likelier not to exist.
    fn discredit_opener(&mut self, target: u64, rival: Edge) {
        let is_return = |(target, source): Edge| source <= target && self.is_same_function(source, target);
        self.discredited.extend(self.opened_by.get(&target).filter(|&&opener| is_return(opener) && !is_return(rival)));
    }

    fn add_leader(&mut self, address: u64) {
        if self.leaders.insert(address) {
            // The block before may have run past this address.
            self.work.extend(self.states.range(..address).next_back().map(|(&start, _)| start));
        }
    }

    fn enter(&mut self, index: usize) {
        let function = &self.program.functions[index];
        self.entered.push(index);
        self.steps += function.instructions.len() as u64;
        let targets = function.instructions.iter().filter_map(|instruction| match instruction.flow {
            Flow::Branch { target, .. } | Flow::Jump(Operand::Constant(target)) => Some(target),
            _ => None,
        });
        let pads = function.call_sites.iter().flatten().map(|site| site.landing_pad);
        for leader in targets.chain(pads).chain(function.labels.iter().copied()) {
            self.add_leader(leader);
        }
    }

    fn reach(&mut self, target: u64, state: &State) {
        self.steps += EDGE_STEPS;
        let Some(function) = self.program.function_at(target) else { return };
        if self.program.machine == Machine::AArch64 && !target.is_multiple_of(4) {
            return;
        }
        if !self.entered.contains(&function) {
            self.enter(function);
        }
        let changed = match self.states.get_mut(&target) {
            Some(known) => {
                self.discredited.extend(self.opened_by.get(&target).filter(|_| differ_in_depth(known, state)));
                known.join(state)
            }
            None => self.states.insert(target, state.clone()).is_none(),
        };
        if changed {
            self.work.insert(target);
        }
    }
}

fn differ_in_depth(one: &State, other: &State) -> bool {
    matches!((one.stack_pointer(), other.stack_pointer()), (Value::Stack(one), Value::Stack(other)) if one != other)
}
