//! Moves what does not change out of loops, and keeps a place in memory that a loop updates in a register.

use smallvec::SmallVec;

use super::shape::{Nest, Shape};
use crate::ir::edit::{append_to_blocks, reopen, retain};
use crate::ir::{Block, Cursor, Edge, Function, Instruction, LoadedRange, Opcode, Value};
use crate::optimize::alias::{Aliasing, Location, Object, Overlap, Reach};
use crate::optimize::measure::{has_plain_edges, is_duplicable, is_needed, is_speculable, may_stop};
use crate::optimize::setting::Setting;
use crate::optimize::slots::Promoter;

/// A loop that writes in more places is taken to write anywhere.
const MOST_WRITES: usize = 48;
const MOST_READS: usize = 96;
const MOST_KEPT: usize = 8;
const MOST_EXITS: usize = 4;
/// In a loop with more blocks, or with calls, a register is too dear for what only some trips use.
const MOST_BLOCKS: usize = 12;

/// What a loop does to memory.
#[derive(Default)]
struct Effects {
    writes: Vec<(Value, Reach)>,
    reads: Vec<(Value, Reach)>,
    has_calls: bool,
}

struct Hoister<'a, 'n> {
    setting: &'a Setting<'a>,
    aliasing: &'a Aliasing,
    nest: &'a mut Nest<'n>,
    effects: Effects,
    /// The stores that run whenever the loop is entered.
    sure_stores: Vec<Value>,
}

/// Returns whether it moved anything, and whether the graph is stale and `promoter` is yet to run.
pub fn hoist(
    setting: &Setting,
    function: &mut Function,
    nest: &mut Nest,
    aliasing: &Aliasing,
    promoter: &mut Promoter,
) -> (bool, bool) {
    promoter.begin(function);
    let mut hoister = Hoister { setting, aliasing, nest, effects: Effects::default(), sure_stores: Vec::new() };
    let mut has_moved = false;
    let mut kept: Vec<(Shape, Vec<Value>)> = Vec::new();
    for index in 0..hoister.nest.loops.len() {
        let shape = hoister.nest.loops[index];
        hoister.list_effects(function, &shape);
        hoister.bound_effects(function, &shape);
        has_moved |= hoister.move_invariants(function, &shape);
        if shape.is_innermost {
            kept.extend(hoister.find_variables(function, &shape).into_iter().map(|accesses| (shape, accesses)));
        }
    }
    for group in kept.chunk_by(|first, second| first.0.id == second.0.id) {
        keep_in_registers(setting, function, nest, group, promoter);
    }
    (has_moved || !kept.is_empty(), !kept.is_empty())
}

impl Hoister<'_, '_> {
    fn list_effects(&mut self, function: &Function, shape: &Shape) {
        let effects = &mut self.effects;
        *effects = Effects::default();
        for &value in shape.blocks.iter().flat_map(|&block| function.instructions(block)) {
            let instruction = &function[value];
            if !instruction.has_effect() && instruction.opcode != Opcode::Load {
                continue;
            }
            effects.has_calls |= matches!(instruction.opcode, Opcode::Call | Opcode::Invoke);
            if effects.writes.len() <= MOST_WRITES {
                effects.writes.extend(
                    Some((value, self.aliasing.writes(self.setting, function, value))).filter(|it| !it.1.is_empty()),
                );
            }
            if shape.is_innermost && effects.reads.len() <= MOST_READS {
                effects.reads.extend(
                    Some((value, self.aliasing.reads(self.setting, function, value))).filter(|it| !it.1.is_empty()),
                );
            }
        }
    }

    /// Set against a place that never moves, one that does is best described by its bounds.
    fn bound_effects(&mut self, function: &Function, shape: &Shape) {
        let Effects { writes, reads, .. } = &mut self.effects;
        for location in writes.iter_mut().chain(reads).flat_map(|(_, reach)| &mut reach.locations) {
            let moves = location.base.get().is_some_and(|base| !self.nest.is_invariant(shape, base));
            *location = self.aliasing.hull(function, location).filter(|_| moves).unwrap_or(*location);
        }
    }

    fn may_reach(&self, shape: &Shape, reach: &Reach, location: &Location) -> bool {
        self.aliasing.reaches(self.setting, reach, location, self.nest.flow.loops.place[shape.header]) == Overlap::May
    }

    fn is_unchanged(&self, shape: &Shape, location: &Location) -> bool {
        let writes = &self.effects.writes;
        self.aliasing.is_immutable(self.setting, location.object)
            || writes.len() <= MOST_WRITES && !writes.iter().any(|(_, reach)| self.may_reach(shape, reach, location))
    }

    fn move_invariants(&mut self, function: &mut Function, shape: &Shape) -> bool {
        let flow = self.nest.flow;
        let (mut moved, mut is_sure): (Vec<(Block, Value)>, bool) = (Vec::new(), true);
        self.sure_stores.clear();
        for &block in shape.blocks {
            let runs_each_trip =
                block == shape.header || shape.latch.is_some_and(|latch| flow.dominators.dominates(block, latch.from));
            let is_worthwhile = runs_each_trip || !self.effects.has_calls && shape.blocks.len() <= MOST_BLOCKS;
            let is_own = flow.loops.innermost[block] == shape.id;
            is_sure &= is_own;
            retain(function, block, |function, value| {
                let instruction = function[value];
                let is_sure_here = is_sure && runs_each_trip;
                let is_movable = match instruction.opcode {
                    _ if !is_own
                        || !is_worthwhile
                        || !function.operands(value).iter().all(|&it| self.nest.is_invariant(shape, it)) =>
                    {
                        false
                    }
                    Opcode::Load if !instruction.is_ordered() => {
                        let location = self.aliasing.accessed(self.setting, function, &instruction);
                        (is_sure_here || self.aliasing.is_dereferenceable(self.setting, function, &location))
                            && self.is_unchanged(shape, &location)
                    }
                    Opcode::Call if is_sure_here && !is_needed(function, value) && is_duplicable(function, value) => {
                        let reach = self.aliasing.reads(self.setting, function, value);
                        let reads_anything = reach.is_open || reach.sets_errno;
                        (!reads_anything || self.effects.writes.is_empty())
                            && reach.locations.iter().all(|it| self.is_unchanged(shape, it))
                    }
                    Opcode::UnsignedDivide
                    | Opcode::SignedDivide
                    | Opcode::UnsignedRemainder
                    | Opcode::SignedRemainder
                        if is_sure_here =>
                    {
                        true
                    }
                    _ => is_speculable(function, value),
                };
                if is_movable && self.setting.permits() {
                    if instruction.opcode == Opcode::Load && !is_sure_here {
                        function[value] = instruction.with_loaded_range(LoadedRange::ANY).with_alignment(1);
                    }
                    self.nest.homes[value] = shape.preheader;
                    moved.push((shape.preheader, value));
                    return false;
                }
                if instruction.opcode == Opcode::Store && is_sure_here && !instruction.is_ordered() {
                    self.sure_stores.push(value);
                }
                is_sure &= !may_stop(function, value);
                true
            });
            is_sure &= function.edges(block).iter().all(|edge| self.nest.contains(shape, edge.target));
        }
        append_to_blocks(function, &mut moved);
        !moved.is_empty()
    }

    /// For each place that can live in a register throughout the loop, its loads and stores, a store first.
    fn find_variables(&self, function: &Function, shape: &Shape) -> Vec<Vec<Value>> {
        let (effects, exits) = (&self.effects, self.nest.exits(function, shape));
        let is_plain = |exit: &(Block, usize)| has_plain_edges(function[function.terminator(exit.0)].opcode);
        let mut variables: Vec<Vec<Value>> = Vec::new();
        if effects.writes.len() > MOST_WRITES
            || effects.reads.len() > MOST_READS
            || exits.len() > MOST_EXITS
            || !exits.iter().all(is_plain)
        {
            return variables;
        }
        let moved_type = |access: &Instruction| {
            if access.opcode == Opcode::Store { function[access.stored()].ty } else { access.ty }
        };
        for &(store, _) in effects.writes.iter().filter(|it| function[it.0].opcode == Opcode::Store) {
            let (first, location) =
                (&function[store], self.aliasing.accessed(self.setting, function, &function[store]));
            // No other thread could tell that a private slot is written when the program would not have written it.
            let is_harmless = matches!(location.object, Object::Slot(_))
                && self.aliasing.never_escapes(location.object)
                && self.aliasing.is_dereferenceable(self.setting, function, &location);
            if !self.nest.is_invariant(shape, first.address())
                || !(is_harmless || self.sure_stores.contains(&store))
                || variables.len() == MOST_KEPT
                || variables.iter().any(|known| known.contains(&store))
            {
                continue;
            }
            let is_same = |access: &Instruction| {
                matches!(access.opcode, Opcode::Load | Opcode::Store)
                    && !access.is_ordered()
                    && access.address() == first.address()
                    && moved_type(access) == moved_type(first)
            };
            let touching =
                effects.writes.iter().chain(&effects.reads).filter(|it| self.may_reach(shape, &it.1, &location));
            let accesses: Vec<Value> = touching.map(|it| it.0).collect();
            if !accesses.is_empty()
                && accesses.iter().all(|&access| is_same(&function[access]))
                && self.setting.permits()
            {
                variables.push(accesses);
            }
        }
        variables
    }
}

/// Has the accesses use slots, which are loaded before the loop and stored on each way out of it.
fn keep_in_registers(
    setting: &Setting,
    function: &mut Function,
    nest: &Nest,
    variables: &[(Shape, Vec<Value>)],
    promoter: &mut Promoter,
) {
    let shape = &variables[0].0;
    let exits = nest.exits(function, shape);
    let mut cursor = Cursor::new(function);
    let jump = reopen(&mut cursor, shape.preheader);
    let mut stores: SmallVec<[(Instruction, Value); MOST_KEPT]> = SmallVec::new();
    for (_, accesses) in variables {
        let tags = accesses.iter().map(|&access| cursor.function[access].alias_tag());
        let tag = tags.reduce(|one, other| if one == other { one } else { Default::default() }).unwrap_or_default();
        let store = cursor.function[accesses[0]].with_alias_tag(tag).with_alignment(1);
        let ty = cursor.type_of(store.stored());
        let slot = promoter.add_variable(&setting.module.types, cursor.function, ty);
        let initial = cursor.add(Instruction::load(ty, store.address()).with_alias_tag(tag));
        cursor.store(initial, slot, 0);
        accesses.iter().for_each(|&access| cursor.function[access] = cursor.function[access].with_operand(slot));
        stores.push((store, slot));
    }
    cursor.place(jump);
    for (from, exit) in exits {
        let (edge, landing) = (cursor.function.edges[exit], cursor.function.new_block());
        cursor.origin = cursor.function[cursor.function.terminator(from)].origin;
        cursor.restart(landing);
        for &(store, slot) in &stores {
            let last = cursor.load(cursor.type_of(store.stored()), slot, 0);
            cursor.add(store.with_pair(store.address(), last));
        }
        cursor.jump(Edge { weight: 0, ..edge });
        cursor.function.edges[exit] = Edge { weight: edge.weight, ..Edge::to(landing) };
    }
}
