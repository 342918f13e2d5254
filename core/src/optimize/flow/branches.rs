//! Tidies the control-flow graph: leads edges past blocks that only jump or branch, turns short diamonds into selects,
//! joins tests that share an outcome, and joins blocks that always run one after the other.
//!
//! One walk in postorder, so that what a branch leads to is already tidy. Linear in the edges.

use smallvec::SmallVec;

use crate::id::{IdVec, Span};
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{bury, place_all, refresh_graph, reopen};
use crate::ir::{Block, Case, Cursor, Edge, Function, Instruction, Opcode, Predicate, Type, Value};
use crate::optimize::measure::{body, cost, has_plain_edges, is_cheap, mark_labelled};
use crate::optimize::notes;
use crate::optimize::setting::Setting;

const MOST_HOPS: usize = 8;
const MOST_ARGUMENTS: usize = 32;
/// What may be run for nothing, selects included, to be rid of a branch.
const MOST_SPECULATED: u32 = 4;
/// The same for the second of two tests that are joined.
const MOST_IN_SECOND_TEST: u32 = 2;
/// A branch that goes one way this many times as often as the other is predicted well.
const PREDICTABLE_ODDS: u32 = 50;
/// Blocks of up to this many instructions are joined at once, which lets nested diamonds fold in one walk.
const MOST_JOINED_EARLY: usize = 12;

#[derive(Default)]
pub struct Branches {
    /// How many edges lead to each block.
    entries: IdVec<Block, u32>,
    is_labelled: IdVec<Block, bool>,
    homes: IdVec<Value, Block>,
    /// Whether a value is used outside the block that defines it.
    is_used_beyond: IdVec<Value, bool>,
    /// The notes that some path to each block has skipped.
    skipped: IdVec<Block, Vec<Value>>,
    has_passed_notes: IdVec<Block, bool>,
    /// For the switch in hand, the edge that leads to each block.
    switch_edges: IdVec<Block, (Block, u32)>,
    released: Vec<Block>,
}

struct Tidier<'a> {
    state: &'a mut Branches,
    setting: &'a Setting<'a>,
    function: &'a mut Function,
    flow: &'a ControlFlow,
    has_changed: bool,
    has_aliases: bool,
    /// How many times it has made instructions that simplification has not seen.
    added: usize,
}

impl Branches {
    /// Returns in how many places simplifying again may find more.
    pub fn run(&mut self, setting: &Setting, function: &mut Function, flow: &mut ControlFlow) -> usize {
        flow.require_loops(function);
        if flow.graph.order.len() == 1 {
            return 0;
        }
        self.survey(function, flow);
        let mut tidier =
            Tidier { state: self, setting, function, flow, has_changed: false, has_aliases: false, added: 0 };
        for &block in flow.loops.order.iter().rev() {
            if tidier.state.entries[block] != 0 {
                tidier.tidy(block);
            }
        }
        for &block in &flow.loops.order {
            if tidier.state.entries[block] != 0 {
                tidier.join_successors(block, usize::MAX);
            }
        }
        let Tidier { has_changed, has_aliases, added, .. } = tidier;
        if has_changed {
            self.note_skipped(function);
            refresh_graph(function, flow);
        }
        if has_aliases {
            function.resolve_aliases();
        }
        added
    }

    fn survey(&mut self, function: &Function, flow: &ControlFlow) {
        self.entries.clear();
        self.entries.extend(function.blocks.ids().map(|block| flow.graph.predecessors(block).len() as u32));
        self.entries[Block::ENTRY] = 1;
        mark_labelled(function, &mut self.is_labelled);
        self.switch_edges.reset(function.blocks.len(), (Block::NONE, 0));
        let noted_blocks = if function.debug.records.is_empty() { 0 } else { function.blocks.len() };
        self.skipped.reset(noted_blocks, Vec::new());
        self.has_passed_notes.reset(noted_blocks, false);
        self.homes.reset(function.values.len(), Block::NONE);
        self.is_used_beyond.reset(function.values.len(), false);
        for &block in &flow.graph.order {
            function.parameters(block).iter().for_each(|&parameter| self.homes[parameter] = block);
            for &value in function.instructions(block) {
                function
                    .operands(value)
                    .iter()
                    .for_each(|&used| self.is_used_beyond[used] |= self.homes[used] != block);
                self.homes[value] = block;
            }
            for &used in function.edges(block).iter().flat_map(|edge| function.edge_arguments(edge)) {
                self.is_used_beyond[used] |= self.homes[used] != block;
            }
        }
    }

    fn note_skipped(&mut self, function: &mut Function) {
        let mut cursor = Cursor::new(function);
        for (block, skipped) in self.skipped.entries().filter(|(block, it)| !it.is_empty() && self.entries[*block] != 0)
        {
            let old = cursor.restart(block);
            place_weakened(&mut cursor, skipped);
            place_all(&mut cursor, old);
        }
    }
}

fn place_weakened(cursor: &mut Cursor, skipped: &[Value]) {
    for &note in skipped {
        let weakened = notes::weakened(cursor.function, note);
        cursor.place(weakened);
    }
}

impl Tidier<'_> {
    fn tidy(&mut self, block: Block) {
        for _ in 0..MOST_HOPS {
            let has_changed = match self.function[self.function.terminator(block)].opcode {
                Opcode::Jump => self.tidy_jump(block),
                Opcode::Branch => self.tidy_branch(block),
                Opcode::Switch => self.tidy_switch(block),
                _ => false,
            };
            if !has_changed {
                break;
            }
        }
    }

    fn is_used_beyond(&self, value: Value) -> bool {
        self.state.is_used_beyond.get(value.index()).copied().unwrap_or(true)
    }

    /// Keeps the counts of entries true when `old` gives way to `new`.
    fn recount(&mut self, old: &[Edge], new: &[Edge]) {
        self.has_changed = true;
        new.iter().for_each(|edge| self.state.entries[edge.target] += 1);
        self.state.released.extend(old.iter().map(|edge| edge.target));
        while let Some(block) = self.state.released.pop() {
            self.state.entries[block] -= 1;
            if self.state.entries[block] == 0 {
                self.state.released.extend(self.function.edges(block).iter().map(|edge| edge.target));
            }
        }
    }

    fn end_with(&mut self, block: Block, terminator: Instruction, edges: &[Edge]) {
        let old: SmallVec<[Edge; 2]> = self.function.edges(block).into();
        self.function.set(self.function.terminator(block), terminator);
        self.function.set_edges(block, edges.iter().copied());
        self.recount(&old, edges);
    }

    fn jump(&mut self, block: Block, edge: Edge) {
        self.end_with(block, Instruction::bare(Opcode::Jump), &[Edge { weight: 0, ..edge }]);
    }

    fn branch(&mut self, block: Block, condition: Value, edges: [Edge; 2]) {
        self.end_with(block, Instruction::new(Opcode::Branch, Type::VOID, &[condition]), &edges);
    }

    /// Whether the block is only its terminator, and nothing beyond it uses its parameters.
    fn is_passable(&self, block: Block) -> bool {
        let function = &*self.function;
        body(function, block).next().is_none()
            && function.parameters(block).len() <= MOST_ARGUMENTS
            && function.edges(block).iter().take(2).all(|edge| edge.arguments.len() <= MOST_ARGUMENTS)
            && !function.parameters(block).iter().any(|&parameter| self.is_used_beyond(parameter))
            && self.flow.loops.headed_by(block).is_none()
    }

    fn never_runs(&self, block: Block) -> bool {
        self.function[self.function.terminator(block)].opcode == Opcode::Unreachable
            && body(self.function, block).take(MOST_HOPS + 1).enumerate().all(|(count, value)| {
                count < MOST_HOPS
                    && (!self.function[value].has_effect() || self.function[value].opcode == Opcode::LifetimeEnd)
            })
    }

    /// What `value` is in the target of `edge`, seen from its source.
    fn passed(&self, edge: &Edge, value: Value) -> Value {
        let value = self.function.resolved(value);
        let place = self.function.parameters(edge.target).iter().position(|&parameter| parameter == value);
        place.map_or(value, |place| self.function.resolved(self.function.edge_arguments(edge)[place]))
    }

    /// An edge of `edge`'s target, as `edge`'s source would take it.
    fn beyond(&mut self, edge: Edge, side: usize) -> Edge {
        let mut onward = self.function.edges(edge.target)[side];
        let arguments: SmallVec<[Value; 8]> =
            self.function.edge_arguments(&onward).iter().map(|&argument| self.passed(&edge, argument)).collect();
        onward.arguments = self.function.list(&arguments);
        self.pass_notes(edge.target);
        onward
    }

    /// Some path to the successors of `block` no longer meets its notes.
    fn pass_notes(&mut self, block: Block) {
        let state = &mut *self.state;
        if state.skipped.is_empty() || std::mem::replace(&mut state.has_passed_notes[block], true) {
            return;
        }
        let own =
            self.function.instructions(block).iter().filter(|&&value| self.function[value].opcode == Opcode::Note);
        let all: Vec<Value> = state.skipped[block].iter().chain(own).copied().collect();
        self.function.edges(block).iter().for_each(|edge| state.skipped[edge.target].extend(&all));
    }

    /// Where `edge` ends up, if its target only sends it on.
    fn next_hop(&mut self, from: Block, edge: Edge) -> Option<Edge> {
        let terminator = self.function[self.function.terminator(edge.target)];
        if !matches!(terminator.opcode, Opcode::Jump | Opcode::Branch)
            || edge.target == from
            || !self.is_passable(edge.target)
        {
            return None;
        }
        let side = match terminator.opcode {
            Opcode::Jump => 0,
            _ => usize::from(self.function.constant(self.passed(&edge, terminator.operand()))? == 0),
        };
        let onward = self.function.edges(edge.target)[side];
        // A loop keeps its one way in and its one way round.
        let is_shared = self.state.entries[edge.target] > 1;
        let keeps_loop = self.flow.loops.headed_by(onward.target).is_some_and(|id| {
            is_shared || !self.flow.loops.contains(id, edge.target) && self.function.edges(from).len() > 1
        });
        // Passing a shared block that sets arguments would have each predecessor set them.
        let spreads_moves = is_shared && edge.arguments.is_empty() && !onward.arguments.is_empty();
        if keeps_loop || spreads_moves || onward.target == edge.target {
            return None;
        }
        Some(Edge { weight: edge.weight, ..self.beyond(edge, side) })
    }

    fn follow_edges(&mut self, block: Block) {
        for index in self.function.blocks[block].edges.range() {
            for _ in 0..MOST_HOPS {
                let old = self.function.edges[index];
                let Some(new) = self.next_hop(block, old) else { break };
                self.function.edges[index] = new;
                self.recount(&[old], &[new]);
            }
        }
    }

    fn tidy_jump(&mut self, block: Block) -> bool {
        self.follow_edges(block);
        let edge = self.function.edges(block)[0];
        let terminator = self.function[self.function.terminator(edge.target)];
        // This is what turns a front end's `a && b` back into two plain branches.
        if terminator.opcode == Opcode::Branch
            && edge.target != block
            && self.is_passable(edge.target)
            && self.function.parameters(edge.target).contains(&self.function.resolved(terminator.operand()))
        {
            let (condition, edges) =
                (self.passed(&edge, terminator.operand()), [0, 1].map(|side| self.beyond(edge, side)));
            self.branch(block, condition, edges);
            self.added += 1;
            return true;
        }
        self.join_successors(block, MOST_JOINED_EARLY)
    }

    fn tidy_branch(&mut self, block: Block) -> bool {
        self.follow_edges(block);
        let condition = self.function.resolved(self.function[self.function.terminator(block)].operand());
        let [if_true, if_false] = [0, 1].map(|side| self.function.edges(block)[side]);
        let test = self.function[condition];
        if test.opcode == Opcode::Constant {
            self.jump(block, if test.bits() != 0 { if_true } else { if_false });
        } else if self.never_runs(if_true.target) || self.never_runs(if_false.target) {
            self.jump(block, if self.never_runs(if_true.target) { if_false } else { if_true });
        } else if test.opcode == Opcode::Xor && self.function.constant(test.right()) == Some(1) {
            self.mark_used_beyond(test.operand());
            self.branch(block, test.operand(), [if_false, if_true]);
        } else if self.convert_to_selects(block, condition, [if_true, if_false]).is_some()
            || (0..2).any(|side| self.join_tests(block, condition, side).is_some())
        {
            self.added += 1;
        } else {
            return false;
        }
        true
    }

    fn mark_used_beyond(&mut self, value: Value) {
        if let Some(mark) = self.state.is_used_beyond.get_mut(self.function.resolved(value).index()) {
            *mark = true;
        }
    }

    /// What running the body of `block` early would cost, if only `from` leads there and that may be done.
    fn speculation_cost(&self, from: Block, block: Block) -> Option<u32> {
        let function = &*self.function;
        let is_own = self.state.entries[block] == 1 && block != from && function.parameters(block).is_empty();
        let mut costs = body(function, block).enumerate().map(|(count, value)| {
            let forms_pointer =
                self.setting.pointers_move && !function[value].ty.is_float() && function[value].ty.bits() == 64;
            (count < 8 && is_cheap(function, value) && !forms_pointer).then(|| cost(function, value))
        });
        (is_own && !self.state.is_labelled[block]).then(|| costs.try_fold(0, |sum, cost| Some(sum + cost?)))?
    }

    /// Moves the body of `from` to the end of the cursor's block.
    fn speculate(cursor: &mut Cursor, from: Block) {
        let moved: SmallVec<[Value; 8]> = body(cursor.function, from).collect();
        for value in moved {
            cursor.function[value].origin = cursor.origin;
            cursor.place(value);
        }
    }

    fn convert_to_selects(&mut self, block: Block, condition: Value, edges: [Edge; 2]) -> Option<()> {
        // Each side as it stands, and past a block that could run early.
        let options = edges.map(|edge| {
            let jumps = self.function[self.function.terminator(edge.target)].opcode == Opcode::Jump;
            let cost = jumps.then(|| self.speculation_cost(block, edge.target)).flatten();
            [Some((edge, Block::NONE, 0)), cost.map(|cost| (self.function.edges(edge.target)[0], edge.target, cost))]
        });
        let mut pairs =
            options[0].iter().flatten().flat_map(|&one| options[1].iter().flatten().map(move |&other| [one, other]));
        let [(if_true, true_arm, true_cost), (if_false, false_arm, false_cost)] =
            pairs.find(|[one, other]| one.0.target == other.0.target)?;
        let function = &*self.function;
        let arguments = function.edge_arguments(&if_true).iter().zip(function.edge_arguments(&if_false));
        let arguments: SmallVec<[[Value; 2]; 8]> =
            arguments.map(|(&one, &other)| [function.resolved(one), function.resolved(other)]).collect();
        let mut total = true_cost + false_cost;
        for &[one, other] in arguments.iter().filter(|[one, other]| one != other) {
            let is_free = [one, other].iter().any(|&it| function[it].opcode == Opcode::Undefined);
            let ty = function[one].ty;
            let is_selectable = ty.is_integer_like() && ty.bits() <= 64 || matches!(ty, Type::FLOAT | Type::DOUBLE);
            total += if is_free { 0 } else { is_selectable.then_some(1 + u32::from(ty.is_float()))? };
        }
        let [rare, common] = [edges[0].weight.min(edges[1].weight), edges[0].weight.max(edges[1].weight)];
        let is_predictable = rare != 0 && common / rare >= PREDICTABLE_ODDS;
        (total == 0 || total <= MOST_SPECULATED && !is_predictable && self.setting.permits()).then_some(())?;

        let mut cursor = Cursor::new(self.function);
        let terminator = reopen(&mut cursor, block);
        [true_arm, false_arm].into_iter().filter_map(Block::get).for_each(|arm| Self::speculate(&mut cursor, arm));
        let chosen =
            arguments.iter().map(|&[one, other]| if one == other { one } else { cursor.select(condition, one, other) });
        let chosen: SmallVec<[Value; 8]> = chosen.collect();
        cursor.place(terminator);
        for arm in [true_arm, false_arm].into_iter().filter_map(Block::get) {
            self.pass_notes(arm);
        }
        let arguments = self.function.list(&chosen);
        self.jump(block, Edge { arguments, ..if_true });
        Some(())
    }

    /// Makes one branch of this and the one on its `side`, if the other side is an outcome of both.
    fn join_tests(&mut self, block: Block, first: Value, side: usize) -> Option<()> {
        let function = &*self.function;
        let (inner, shared) = (function.edges(block)[side], function.edges(block)[1 - side]);
        let second =
            Some(function[function.terminator(inner.target)]).filter(|it| it.opcode == Opcode::Branch)?.operand();
        let inner_edges = function.edges(inner.target);
        let is_shared = |edge: &Edge| {
            let mut pairs = function.edge_arguments(edge).iter().zip(function.edge_arguments(&shared));
            edge.target == shared.target
                && pairs.all(|(&one, &other)| function.resolved(one) == function.resolved(other))
        };
        let again = inner_edges.iter().position(is_shared)?;
        let onward = inner_edges[1 - again];
        let is_weighted = inner.weight != 0 || onward.weight != 0;
        // Apart, a loop's exits are easier to count.
        let loops = &self.flow.loops;
        let is_exit = loops.innermost[block].get().is_some_and(|id| !loops.contains(id, shared.target));
        let compared = |test: Value| function[function.resolved(test)].opcode == Opcode::Compare;
        let subject = |test: Value| function.resolved(function[function.resolved(test)].operand());
        let is_range = compared(first) && compared(second) && subject(first) == subject(second);
        let cost = self.speculation_cost(block, inner.target)?;
        (cost <= MOST_IN_SECOND_TEST && !is_weighted && (is_range || !is_exit) && self.setting.permits())
            .then_some(())?;

        let mut cursor = Cursor::new(self.function);
        let terminator = reopen(&mut cursor, block);
        Self::speculate(&mut cursor, inner.target);
        // With the shared edge on the same side of both, a true one is an `or`, and a false one an `and`.
        let second = if again == 1 - side { second } else { cursor.binary_with(Opcode::Xor, second, 1) };
        let joined = cursor.binary(if side == 0 { Opcode::And } else { Opcode::Or }, first, second);
        cursor.place(terminator);
        self.pass_notes(inner.target);
        self.branch(block, joined, if side == 0 { [onward, shared] } else { [shared, onward] });
        Some(())
    }

    fn tidy_switch(&mut self, block: Block) -> bool {
        let (switch, old) = (self.function.terminator(block), self.function.edges(block).to_vec());
        old.iter().zip(0..).for_each(|(edge, index)| self.state.switch_edges[edge.target] = (block, index));
        let mut edges = old.clone();
        // The edge that takes over each one's cases. No two may have one target.
        let mut heirs: Vec<u32> = (0..edges.len() as u32).collect();
        for index in 0..edges.len() {
            let Some(new) = self.next_hop(block, edges[index]) else { continue };
            match self.state.switch_edges[new.target] {
                (owner, other)
                    if owner == block && edges.get(other as usize).is_some_and(|it| it.target == new.target) =>
                {
                    let known = &mut edges[other as usize];
                    let is_heir = heirs[other as usize] == other && other as usize != index;
                    if is_heir && self.function.edge_arguments(known) == self.function.edge_arguments(&new) {
                        known.weight = known.weight.saturating_add(new.weight);
                        heirs[index] = other;
                    }
                }
                _ if heirs.iter().take(MOST_ARGUMENTS).all(|&heir| heir as usize != index || heirs[index] == heir) => {
                    self.state.switch_edges[new.target] = (block, index as u32);
                    edges[index] = new;
                }
                _ => {}
            }
        }
        let heir_of = |mut edge: u32| {
            while heirs[edge as usize] != edge {
                edge = heirs[edge as usize];
            }
            edge
        };
        let default = heir_of(0);
        let mut places: Vec<u32> = vec![u32::MAX; edges.len()];
        places[default as usize] = 0;
        let (mut kept, mut cases): (Vec<Edge>, Vec<Case>) = (vec![edges[default as usize]], Vec::new());
        let is_futile: Vec<bool> = edges.iter().map(|edge| self.never_runs(edge.target)).collect();
        for case in self.function.cases(switch).iter().filter(|case| !is_futile[heir_of(case.edge) as usize]) {
            let heir = heir_of(case.edge) as usize;
            if places[heir] == u32::MAX {
                places[heir] = kept.len() as u32;
                kept.push(edges[heir]);
            }
            cases.extend((places[heir] != 0).then_some(Case { edge: places[heir], ..*case }));
        }
        let tested = self.function[switch].operand();
        let has_default = !self.never_runs(kept[0].target);
        let lone_case = |edge: u32| {
            let mut own = cases.iter().filter(|case| case.edge == edge);
            own.next().filter(|_| own.next().is_none()).map(|case| case.value)
        };
        let test = match (kept.len(), has_default) {
            (1, _) | (2, false) => {
                self.jump(block, kept[kept.len() - 1]);
                return true;
            }
            (2, true) => lone_case(1).map(|value| (value, [kept[1], kept[0]])),
            (3, false) => {
                lone_case(1).map(|it| (it, [kept[1], kept[2]])).or_else(|| Some((lone_case(2)?, [kept[2], kept[1]])))
            }
            _ => None,
        };
        if let Some((value, sides)) = test {
            let mut cursor = Cursor::new(self.function);
            reopen(&mut cursor, block);
            let is_equal = cursor.compare(Predicate::Equal, tested, value);
            cursor.place(switch);
            self.branch(block, is_equal, sides);
            self.added += 1;
            return true;
        }
        if kept.len() != old.len() || edges.iter().zip(&old).any(|(new, old)| new.target != old.target) {
            let span = Span::append(&mut self.function.cases, cases);
            self.end_with(block, self.function[switch].with_span(span), &kept);
        }
        false
    }

    /// Appends to `block` each block of at most `most` instructions that follows it and nothing else.
    fn join_successors(&mut self, block: Block, most: usize) -> bool {
        let (mut cursor, mut has_joined) = (Cursor::new(self.function), false);
        while cursor.function[cursor.function.terminator(block)].opcode == Opcode::Jump
            && let edge = cursor.function.edges(block)[0]
            && self.state.entries[edge.target] == 1
            && edge.target != block
            && !self.state.is_labelled[edge.target]
            && (most == usize::MAX || body(cursor.function, edge.target).nth(most).is_none())
        {
            if has_joined {
                cursor.function.order.pop();
                cursor.function.blocks[block].instructions.end -= 1;
            } else {
                reopen(&mut cursor, block);
            }
            let next = cursor.function.blocks[edge.target];
            for (parameter, argument) in next.parameters.range().zip(edge.arguments.range()) {
                let (parameter, argument) = (cursor.function.lists[parameter], cursor.function.lists[argument]);
                let argument = cursor.function.resolved(argument);
                // A loop that has lost its way in still counts its way round as an entry, and is joined to itself.
                if argument == parameter {
                    continue;
                }
                cursor.function.replace(parameter, argument);
                self.has_aliases = true;
                if argument.index() < self.state.is_used_beyond.len() {
                    self.state.is_used_beyond[argument] |= self.state.is_used_beyond[parameter];
                }
            }
            if !self.state.skipped.is_empty() {
                place_weakened(&mut cursor, &std::mem::take(&mut self.state.skipped[edge.target]));
                self.state.has_passed_notes[block] = false;
            }
            place_all(&mut cursor, next.instructions);
            cursor.function.blocks[block].edges = next.edges;
            bury(cursor.function, edge.target);
            self.state.entries[edge.target] = 0;
            has_joined = true;
        }
        self.has_changed |= has_joined;
        has_joined && has_plain_edges(self.function[self.function.terminator(block)].opcode)
    }
}
