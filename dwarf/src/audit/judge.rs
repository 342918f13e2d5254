//! Judges a walked function: its rows, its calls and its exits.

use std::collections::BTreeMap;

use objwright_core::target::decode::{Flow, Instruction, Machine, Register};
use rustc_hash::FxHashSet;

use super::image::Helper;
use super::rows::Mismatch;
use super::state::State;
use super::unwind_table::{Row, Rule};
use super::value::{Place, Value};
use super::walk::Walk;
use super::{Call, Fault, Obstacle, Problem};

const SWITCHES_STACKS: &str = "it sets the stack pointer to a value that is not known";
const USES_FRAGMENT: &str = "it goes through outlined code or a thunk";

#[derive(Default)]
pub struct Verdict {
    /// At most one of each kind, since one slip shows at many instructions.
    pub problems: Vec<Problem>,
    pub obstacle: Option<Obstacle>,
    pub calls: Vec<Call>,
}

/// How one row fared over the instructions that it covers.
struct RowRecord<'a> {
    row: &'a Row,
    is_ever_right: bool,
    is_wrong_at_call: bool,
    mismatch: Option<(u64, Mismatch)>,
}

struct Judge<'a> {
    walk: &'a Walk<'a>,
    machine: Machine,
    verdict: Verdict,
    rows: BTreeMap<u64, RowRecord<'a>>,
    reached: FxHashSet<u64>,
    has_indirect_jump: bool,
    /// Where a preserved register is stored outside the stack.
    saves_context: Option<u64>,
    /// The function does something that voids the audit's model of it, so nothing found can be trusted.
    is_beyond_model: bool,
}

pub fn judge(walk: &Walk) -> Verdict {
    let mut judge = Judge {
        walk,
        machine: walk.program.machine,
        verdict: Verdict::default(),
        rows: BTreeMap::new(),
        reached: FxHashSet::default(),
        has_indirect_jump: false,
        saves_context: None,
        is_beyond_model: false,
    };
    judge.entry();
    for (&start, state) in walk.states.iter().take_while(|_| walk.is_finished) {
        let mut state = state.clone();
        for instruction in walk.block(start) {
            judge.instruction(&instruction, &mut state);
        }
    }
    judge.rows();
    judge.coverage();
    if let Some(address) = judge.saves_context.filter(|_| !judge.verdict.problems.is_empty()) {
        judge.abandon(address, "it saves registers outside the stack, as a context switch does");
    }
    if judge.is_beyond_model {
        judge.verdict.problems.clear();
    }
    judge.verdict
}

impl Judge<'_> {
    fn report(&mut self, fault: Fault, address: u64, cause: impl FnOnce() -> String) {
        if self.verdict.problems.iter().all(|problem| problem.fault != fault) {
            self.verdict.problems.push(Problem { fault, address, cause: cause() });
        }
    }

    fn stop(&mut self, address: u64, reason: &'static str) {
        self.verdict.obstacle.get_or_insert(Obstacle { address, reason });
    }

    fn abandon(&mut self, address: u64, reason: &'static str) {
        self.stop(address, reason);
        self.is_beyond_model = true;
    }

    fn entry(&mut self) {
        let (walk, program) = (self.walk, self.walk.program);
        let function = &program.functions[walk.root];
        let start = function.range.start;
        let on_entry = State::on_entry(self.machine, walk.convention.preserved);
        let starts_in_frame =
            program.table.row_at(start).is_some_and(|row| row.check(&on_entry, walk.convention, self.machine).is_err());
        if !walk.is_finished {
            self.abandon(start, "it has more paths than the audit has time for");
        } else if program.table.entry_at(start).is_some_and(|entry| entry.is_signal_frame) {
            self.abandon(start, "it is a signal trampoline");
        } else if program
            .table
            .entry_at(start)
            .is_some_and(|entry| entry.return_column != self.machine.return_address())
        {
            self.abandon(start, "its unwind entry keeps the return address in a column of its own");
        } else if program
            .table
            .row_at(start)
            .is_some_and(|row| !matches!(row.cfa, Rule::Relative(base, _) if base == self.machine.stack_pointer()))
            && !function.is_part
        {
            self.abandon(start, "its first unwind row says that it is entered inside another function's frame");
        } else if program.image.helpers.contains_key(&start) {
            self.abandon(start, "it is a compiler's helper, which follows no convention");
        } else if function.is_part && (starts_in_frame || program.table.row_at(start).is_none()) {
            self.abandon(start, "it is part of a function that was not seen to enter it");
        } else if walk.entered.iter().any(|&index| program.functions[index].call_sites.is_none()) {
            self.abandon(start, "its exception table cannot be read");
        }
    }

    fn instruction(&mut self, instruction: &Instruction, state: &mut State) {
        let address = instruction.address;
        self.reached.insert(address);
        if self.walk.is_outermost(address) {
            return;
        }
        if !matches!(instruction.flow, Flow::Padding | Flow::Trap | Flow::Invalid | Flow::Call(_)) {
            self.row(address, state, false);
        }
        if instruction.effects.iter().any(|&effect| state.is_context_save(effect)) {
            self.saves_context = Some(address);
        }
        state.execute(instruction, self.walk.program.image);
        match instruction.flow {
            Flow::Next | Flow::Padding | Flow::Trap => {}
            Flow::Invalid => self.stop(address, "the decoder does not know this instruction"),
            Flow::Call(target) => self.call(instruction, state.operand(target), state),
            Flow::Branch { target, .. } => self.jump(instruction, Value::Constant(target), state),
            Flow::Jump(target) => self.jump(instruction, state.operand(target), state),
            Flow::Return { through, pops } => self.exit(address, state, through, Some(pops.into())),
        }
    }

    fn row(&mut self, address: u64, state: &State, is_call: bool) {
        let Some(row) = self.walk.program.table.row_at(address) else {
            if is_call || state.has_frame() {
                let need = if is_call { "makes a call" } else { "has a frame" };
                self.report(Fault::MissingRows, address, || {
                    format!("the function {need} here, and has no unwind rows")
                });
            }
            return;
        };
        let result = row.check(state, self.walk.convention, self.machine);
        let record = self.rows.entry(row.range.start);
        let record = record.or_insert(RowRecord { row, is_ever_right: false, is_wrong_at_call: false, mismatch: None });
        match result {
            Ok(()) => record.is_ever_right = true,
            Err(Mismatch::Unsupported) => {
                self.stop(address, "its unwind row has an expression that the audit cannot evaluate")
            }
            Err(Mismatch::FrameAddress(cfa)) if !cfa.is_on_stack() && !state.stack_pointer().is_on_stack() => {
                self.abandon(address, SWITCHES_STACKS);
            }
            Err(mismatch) => {
                if record.mismatch.is_none() || (is_call && !record.is_wrong_at_call) {
                    record.mismatch = Some((address, mismatch));
                }
                record.is_wrong_at_call |= is_call;
            }
        }
    }

    fn rows(&mut self) {
        let machine = self.machine;
        for record in std::mem::take(&mut self.rows).into_values() {
            let Some((address, mismatch)) = record.mismatch else { continue };
            let means_to_be_exact =
                self.walk.program.table.entry_at(address).is_some_and(|entry| entry.describes_epilogue);
            let fault = match (record.is_ever_right && !record.is_wrong_at_call, means_to_be_exact) {
                (false, _) => Fault::WrongRow,
                (true, true) => Fault::LateRow,
                (true, false) => Fault::SynchronousRow,
            };
            self.report(fault, address, || record.row.explain(mismatch, machine));
        }
    }

    fn call(&mut self, call: &Instruction, target: Value, state: &mut State) {
        let (walk, program) = (self.walk, self.walk.program);
        let callee = program.callee(target, call);
        let own = program.function_at(call.address).map(|index| &program.functions[index].range);
        if callee.address.zip(own).is_some_and(|(target, own)| (own.start + 1..own.end).contains(&target)) {
            return self.abandon(call.address, "it calls into its own body");
        }
        match callee.helper {
            Some(Helper::Prologue) => return self.row(call.address, state, false),
            Some(Helper::Fragment) => return self.abandon(call.address, USES_FRAGMENT),
            Some(Helper::Thunk) | None => {}
        }
        self.verdict.calls.push(Call { target: callee.address, is_tail: false });
        // An unwinder reads this row while the callee runs.
        state.call(walk.preserved_by(&callee));
        self.row(call.address, state, true);

        let alignment = i64::from(
            callee.convention.unwrap_or(walk.convention).stack_alignment.min(walk.convention.stack_alignment),
        );
        if let Value::Stack(Place { offset, alignment: 4.., .. }) = state.stack_pointer()
            && let excess @ 1.. = offset.rem_euclid(alignment.min(16))
            && !callee.is_self_contained
        {
            let cause = || format!("at this call the stack pointer is {excess} bytes past a multiple of {alignment}");
            self.report(Fault::MisalignedCall, call.address, cause);
        }
    }

    fn jump(&mut self, jump: &Instruction, target: Value, state: &State) {
        let (walk, program) = (self.walk, self.walk.program);
        let callee = program.callee(target, jump);
        if callee.helper == Some(Helper::Fragment) {
            return self.abandon(jump.address, USES_FRAGMENT);
        }
        if let Some(target) = callee.address {
            // A branch that is never taken may lead to an empty block at the function's end.
            let is_own_end = walk.entered.iter().any(|&index| program.functions[index].range.end == target);
            if walk.is_internal(target)
                || walk.is_end_of_part(target)
                || (is_own_end && (state.has_frame() || !callee.is_defined_here))
            {
                return;
            }
        } else {
            self.has_indirect_jump = true;
            let has_this_frame = |label: u64| {
                walk.states
                    .get(&label)
                    .is_some_and(|there| there.stack_pointer().join(state.stack_pointer()) == there.stack_pointer())
            };
            if walk.switches.contains(&jump.address) || walk.labels().any(has_this_frame) {
                return;
            }
        }
        let may_move_arguments = walk.convention.popped_bytes.is_some();
        if state.has_frame() && !may_move_arguments && !callee.is_defined_here {
            let is_code = callee.address.is_some_and(|target| program.image.contains(target));
            if callee.address.is_none() || is_code {
                let reason = "it jumps, with its frame in place, to code that the audit cannot identify";
                // A trampoline takes more from the stack than a call leaves there.
                let is_trampoline = matches!(state.stack_pointer(), Value::Stack(Place { base: 0, offset: 0.., .. }));
                return if is_trampoline || !state.stack_pointer().is_on_stack() {
                    self.abandon(jump.address, reason)
                } else {
                    self.stop(jump.address, reason)
                };
            }
        }
        self.verdict.calls.push(Call { target: callee.address, is_tail: true });
        let through = (self.machine == Machine::AArch64).then(|| self.machine.return_address());
        let pops = callee.convention.and_then(|convention| convention.popped_bytes);
        self.exit(jump.address, state, through, if may_move_arguments { pops } else { Some(0) });
    }

    /// A return or tail call, after which `pops` bytes of arguments are popped, if that is known.
    fn exit(&mut self, address: u64, state: &State, through: Option<Register>, pops: Option<u32>) {
        let (machine, convention) = (self.machine, self.walk.convention);
        let expected =
            pops.map(|pops| i64::from(convention.popped_bytes.unwrap_or(0)) - i64::from(pops) - machine.call_size());
        let imbalance = match (state.stack_pointer(), expected) {
            (Value::Stack(Place { base: 0, offset, .. }), expected) => {
                expected.filter(|&expected| expected != offset).map(|expected| {
                    let side = if offset < expected { "below" } else { "above" };
                    format!("{} bytes {side} where its caller expects it", offset.abs_diff(expected))
                })
            }
            (Value::Stack(_), _) => Some("still realigned".into()),
            (Value::Varies, _) => Some("at a depth that depends on the path".into()),
            _ => return self.abandon(address, SWITCHES_STACKS),
        };
        if let Some(imbalance) = imbalance {
            return self.report(Fault::UnbalancedStack, address, || {
                format!("the function leaves with the stack pointer {imbalance}")
            });
        }
        let lost = convention.preserved.iter().filter(|&register| state.get(register) != Value::Entry(register));
        let mut lost: Vec<String> = lost.map(|register| machine.register_name(register)).collect();
        let return_address = through.map_or_else(|| state.slot(state.stack_pointer()), |register| state.get(register));
        if return_address != Value::Entry(machine.return_address()) {
            lost.push("the return address".into());
        }
        if !lost.is_empty() {
            self.report(Fault::LostRegister, address, || {
                format!("the function leaves without restoring {}", lost.join(", "))
            });
        }
    }

    /// Code that no path reached is dead, unless an indirect jump may lead there.
    fn coverage(&mut self) {
        let (walk, functions) = (self.walk, &self.walk.program.functions);
        let own = walk.entered.iter().filter(|&&index| index == walk.root || functions[index].is_part);
        let mut missed = own.flat_map(|&index| &functions[index].instructions).filter(|instruction| {
            !matches!(instruction.flow, Flow::Padding | Flow::Trap) && !self.reached.contains(&instruction.address)
        });
        if let Some(missed) = self.has_indirect_jump.then(|| missed.next()).flatten() {
            self.stop(missed.address, "it has an indirect jump, and code that no known path reaches");
        }
    }
}
