//! Takes the held set across one instruction.
//!
//! Fixed operands are no nodes: they are copied from and to wherever their values live, and the nodes that are held
//! meanwhile lose those registers from their masks.

use smallvec::SmallVec;

use super::{End, Held, Passage, Walk};
use crate::codegen::allocate::color::Tenure;
use crate::codegen::allocate::color::graph::Node;
use crate::codegen::allocate::color::next_uses::NextUse;
use crate::codegen::allocate::plan::{Phase, Point, clobbers_of, is_recipe_definition};
use crate::codegen::allocate::trace::{Cause, Split};
use crate::codegen::machine::{Class, Clobbers, Operand, Operation, Register, RegisterSet, Role, VReg};

const ROLES: Role = Role::DEFINITION.union(Role::OVERLAPS);

/// The registers of each class that some operands may take, and how many those are.
type Pools = [(RegisterSet, usize); 2];

/// An instruction on its way through the walk.
#[derive(Clone, Copy)]
struct Current<'a> {
    index: usize,
    operands: &'a [Operand],
    first_operand: usize,
    is_move: bool,
}

impl<'a> Current<'a> {
    /// With their indices in the function's pool.
    #[inline]
    fn operands(self) -> impl Iterator<Item = (&'a Operand, usize)> {
        self.operands.iter().zip(self.first_operand..)
    }

    #[inline]
    fn uses(self) -> impl Iterator<Item = (&'a Operand, usize)> {
        self.operands().filter(|(operand, _)| !operand.is_definition())
    }

    #[inline]
    fn free(self, role: Role) -> impl Iterator<Item = (&'a Operand, usize)> {
        self.operands().filter(move |(operand, _)| operand.role & ROLES == role && operand.fixed == Register::NONE)
    }

    #[inline]
    fn pin(self) -> u32 {
        self.index as u32 + 1
    }
}

fn without(pools: Pools, registers: RegisterSet) -> Pools {
    pools.map(|(set, _)| (set - registers, (set - registers).len()))
}

impl Walk<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, index: usize) {
        let instruction = &self.function.instructions[index];
        if is_recipe_definition(self.function, instruction) {
            return;
        }
        let current = Current {
            index,
            operands: self.function.operands(instruction),
            first_operand: instruction.first_operand as usize,
            is_move: instruction.operation == Operation::Move,
        };
        let mut is_plain = instruction.clobbers == 0 && instruction.operation != Operation::Call;
        for (operand, _) in current.operands() {
            is_plain &= operand.fixed == Register::NONE && !operand.role.contains(Role::OVERLAPS);
            if operand.fixed == Register::NONE {
                self.values[operand.register].pinned_by = current.pin();
            }
        }
        if instruction.operation == Operation::Receive {
            // What is held has crossed the invoke, and so avoids these registers already.
            return self.receive(current, false);
        } else if !is_plain {
            return self.constrained(current);
        }
        let mut has_folded = false;
        for (operand, number) in current.uses() {
            self.read(current, operand, number, self.pools, &mut has_folded);
        }
        for (operand, number) in current.uses() {
            self.finish_use(current, operand.register, number);
        }
        let mut has_spent_results = false;
        for (operand, number) in current.operands().filter(|(operand, _)| operand.is_definition()) {
            self.define(current, operand.register, number, self.pools);
            has_spent_results |= self.is_spent(operand.register);
        }
        if has_spent_results {
            self.finish_definitions(current);
        }
    }

    #[inline]
    fn transfer(&mut self, index: usize, phase: Phase, value: VReg, from: End, to: End) {
        self.outcome
            .transfers
            .push((Point::new(index, phase), Passage { source: value, destination: value, from, to }));
    }

    /// Brings a free use into a register, unless it is better read from its slot.
    #[inline]
    fn read(&mut self, current: Current, operand: &Operand, number: usize, pools: Pools, has_folded: &mut bool) {
        let node =
            self.node(operand.register).unwrap_or_else(|| self.reload(current, operand, number, pools, has_folded));
        self.outcome.operands[number] = node;
        if node != Node::NONE {
            self.graph.pieces[node].cost += self.weight;
        }
    }

    fn reload(
        &mut self,
        current: Current,
        operand: &Operand,
        number: usize,
        pools: Pools,
        has_folded: &mut bool,
    ) -> Node {
        let (value, data) = (operand.register, self.values[operand.register]);
        let (allowed, room) = pools[data.class as usize];
        if operand.role.contains(Role::MAY_BE_MEMORY) && !data.has_recipe && !*has_folded {
            let next = self.analyses.next_uses.after[number];
            let is_used_soon =
                !next.is_past_call() && next.index() < self.function.blocks[self.block].instructions.end + 16;
            let is_used_twice = current.uses().filter(|(other, _)| other.register == value).count() > 1;
            let has_room = self.hands[data.class as usize].values.len() + 2 < room && data.tenure != Tenure::Momentary;
            if !(is_used_twice || is_used_soon && has_room) {
                *has_folded = true;
                return Node::NONE;
            }
        }
        self.limit(data.class, room.saturating_sub(1), current.index);
        let node = self.begin(value, allowed, false);
        self.transfer(current.index, Phase::Before, value, End::Home, End::Node(node));
        node
    }

    /// The instruction has read the value, so its register may go.
    #[inline]
    fn finish_use(&mut self, current: Current, value: VReg, number: usize) {
        let data = &mut self.values[value];
        (data.next_use, data.pinned_by) = (self.analyses.next_uses.after[number], 0);
        if self.node(value).is_some() && self.is_spent(value) {
            self.trace(value, |walk| walk.spent(value, Point::new(current.index, Phase::After)));
            self.evict(value, current.index);
        }
    }

    #[inline]
    fn define(&mut self, current: Current, value: VReg, number: usize, pools: Pools) -> Node {
        let class = self.values[value].class;
        let (allowed, room) = pools[class as usize];
        self.limit(class, room.saturating_sub(1), current.index);
        let node = self.begin(value, allowed, true);
        self.values[value].next_use = self.analyses.next_uses.after[number];
        self.outcome.operands[number] = node;
        self.outcome.origins[value] = (Point::new(current.index, Phase::After), End::Node(node));
        if number == current.first_operand {
            for (operand, number) in current.uses() {
                let is_tied = current.is_move || operand.role.contains(Role::TIED);
                if is_tied && operand.fixed == Register::NONE && self.node(operand.register).is_none() {
                    let source = self.outcome.operands[number].get();
                    source.inspect(|&source| self.graph.add_affinity(source, node, self.weight));
                }
            }
        }
        node
    }

    fn finish_definitions(&mut self, current: Current) {
        for (operand, _) in current.operands().filter(|(operand, _)| operand.is_definition()) {
            let is_borrowed = |node: Node| !(self.graph.vertices[node].allowed - self.registers.set).is_empty();
            if self.node(operand.register).is_some_and(|node| self.is_spent(operand.register) || is_borrowed(node)) {
                let (value, point) = (operand.register, Point::new(current.index, Phase::After));
                self.trace(value, |walk| match walk.is_spent(value) {
                    true => walk.spent(value, point),
                    false => Split::new(value, point, Cause::Borrowed),
                });
                self.evict(value, current.index + 1);
            }
        }
    }

    fn constrained(&mut self, current: Current) {
        let clobbers = clobbers_of(self.function, self.block, current.index);
        let (mut copied, mut fixed_definitions, mut has_free) = (RegisterSet::EMPTY, RegisterSet::EMPTY, false);
        for (operand, _) in current.operands() {
            let Some(register) = operand.fixed.get() else {
                has_free = true;
                continue;
            };
            if operand.is_definition() {
                fixed_definitions.insert(register);
            } else if !copied.contains(register) {
                copied.insert(register);
                let from = self.end_of(operand.register);
                self.transfer(current.index, Phase::Before, operand.register, from, End::Fixed(register));
                if let End::Node(node) = from {
                    self.graph.add_hint(node, register, self.weight);
                    self.graph.pieces[node].cost += self.weight;
                }
            }
        }
        let fixed = copied | fixed_definitions;
        for (operand, number) in current.uses() {
            if self.values[operand.register].pinned_by != current.pin() {
                self.finish_use(current, operand.register, number);
            }
        }
        let destroyed = Clobbers { whole: clobbers.whole | fixed_definitions, ..clobbers };
        let pools = if has_free { self.start_free_operands(current, fixed, destroyed) } else { self.pools };
        self.cross(current, fixed, destroyed, pools);
        if has_free {
            for (operand, number) in current.free(Role::DEFINITION) {
                self.define(current, operand.register, number, without(pools, fixed));
            }
            for (operand, number) in current.free(Role::OVERLAPS) {
                self.finish_use(current, operand.register, number);
                self.return_borrowed(current, operand.register);
            }
        }
        if !fixed_definitions.is_empty() {
            self.receive(current, true);
        }
        self.finish_definitions(current);
    }

    /// Places the free uses and early definitions. Returns the registers that the free operands are chosen from.
    fn start_free_operands(&mut self, current: Current, fixed: RegisterSet, destroyed: Clobbers) -> Pools {
        let pools = self.pools_for(current, fixed, destroyed);
        let (early, lasting) = (without(pools, fixed), without(pools, fixed | destroyed.for_width(16)));
        let mut has_folded = false;
        for (role, pools) in [(Role::OVERLAPS, lasting), (Role::empty(), early)] {
            for (operand, number) in current.free(role) {
                let allowed = pools[self.values[operand.register].class as usize].0;
                if let Some(node) = self.node(operand.register) {
                    let vertex = &mut self.graph.vertices[node];
                    if (vertex.allowed & allowed).is_empty() {
                        self.evict_for_constraint(operand.register, current.index);
                    } else {
                        vertex.allowed &= allowed;
                    }
                }
                self.read(current, operand, number, [0, 1].map(|it| (pools[it].0, early[it].1)), &mut has_folded);
            }
        }
        Class::ALL.into_iter().for_each(|class| self.limit(class, early[class as usize].1, current.index));
        for (operand, number) in current.free(ROLES) {
            self.define(current, operand.register, number, [0, 1].map(|it| (lasting[it].0, early[it].1)));
        }
        let is_late = |value: VReg| current.free(Role::OVERLAPS).any(|(other, _)| other.register == value);
        for (operand, number) in current.free(Role::empty()).filter(|(operand, _)| !is_late(operand.register)) {
            self.finish_use(current, operand.register, number);
            self.return_borrowed(current, operand.register);
        }
        pools
    }

    /// This block's registers, but for a class of which the instruction leaves too few: then all that may be
    /// borrowed, with nothing held.
    fn pools_for(&mut self, current: Current, fixed: RegisterSet, destroyed: Clobbers) -> Pools {
        let mut counts = [[0usize; 4]; 2];
        for (operand, _) in current.operands().filter(|(operand, _)| operand.fixed == Register::NONE) {
            counts[self.values[operand.register].class as usize][usize::from((operand.role & ROLES).bits())] += 1;
        }
        Class::ALL.map(|class| {
            let [uses, definitions, late, early] = counts[class as usize];
            let open = self.pools[class as usize].0 - fixed;
            if late + early + uses.max(definitions) <= open.len()
                && late + early <= (open - destroyed.for_width(16)).len()
            {
                return self.pools[class as usize];
            }
            while let Some(&value) = self.hands[class as usize].values.last() {
                self.evict_for_constraint(value, current.index);
            }
            let all = (self.registers.set | self.registers.reserve) & class.registers();
            (all, all.len())
        })
    }

    fn evict_for_constraint(&mut self, value: VReg, index: usize) {
        self.trace(value, |_| Split::new(value, Point::new(index, Phase::Entry), Cause::Constraint));
        self.evict(value, index);
    }

    fn return_borrowed(&mut self, current: Current, value: VReg) {
        if self.node(value).is_some_and(|node| !(self.graph.vertices[node].allowed - self.registers.set).is_empty()) {
            self.trace(value, |walk| Split::at(walk.function, value, current.index, Cause::Borrowed));
            self.evict(value, current.index);
        }
    }

    /// Evicts the values that cannot survive the instruction, and narrows the masks of the rest.
    fn cross(&mut self, current: Current, fixed: RegisterSet, destroyed: Clobbers, pools: Pools) {
        if fixed.is_empty() && destroyed == Clobbers::default() {
            return;
        }
        let is_call = self.analyses.regions.is_call(self.function.instructions[current.index].clobbers);
        for class in Class::ALL {
            let held = &self.hands[class as usize].values;
            if held.is_empty() {
                continue;
            }
            let mut masks: SmallVec<[(VReg, RegisterSet, RegisterSet); 32]> = SmallVec::new();
            for index in (0..held.len()).rev() {
                let value = self.hands[class as usize].values[index];
                let data = self.values[value];
                let allowed = self.graph.vertices[data.held.node].allowed;
                let mut lost = destroyed.for_width(self.function.registers[value].width);
                if !(allowed & (fixed - lost)).is_empty() {
                    // It may stay in a register that it is passed in.
                    let own =
                        current.uses().filter(|(it, _)| it.register == value).filter_map(|(it, _)| it.fixed.get());
                    lost |= fixed - own.collect();
                }
                if data.pinned_by == current.pin() {
                    continue;
                } else if is_call && data.tenure != Tenure::CalleeSave || (allowed - lost).is_empty() {
                    self.trace(value, |walk| {
                        let cause = if is_call { Cause::CallClobbers } else { Cause::Constraint };
                        let split = Split::at(walk.function, value, current.index, cause);
                        if is_call && data.tenure != Tenure::CalleeSave {
                            walk.spent(value, split.point)
                        } else {
                            split
                        }
                    });
                    self.evict(value, current.index);
                } else {
                    masks.push((value, allowed - lost, lost | fixed));
                }
            }
            let room = masks.iter().fold(pools[class as usize].0 - fixed - destroyed.whole, |all, it| all | it.1);
            self.limit(class, room.len(), current.index);
            for (value, allowed, lost) in masks {
                let Some(node) = self.node(value) else { continue };
                let is_risky =
                    allowed != self.graph.vertices[node].allowed && self.graph.earlier_neighbors(node) >= allowed.len();
                if !is_call && is_risky && self.renew(current, value, lost) {
                    continue;
                }
                self.graph.vertices[node].allowed &= allowed;
                if is_call {
                    self.graph.pieces[node].reserved =
                        self.analyses.callee_saves.register(value).unwrap_or(Register::NONE);
                }
            }
        }
    }

    /// Moves the value to a new node that avoids `lost`. Its old one began in a crowd, where a narrower mask might
    /// leave it no colour; coalescing joins the two again if that is safe.
    #[cold]
    fn renew(&mut self, current: Current, value: VReg, lost: RegisterSet) -> bool {
        let class = self.values[value].class;
        let allowed = self.pools[class as usize].0 - lost;
        if allowed.is_empty() || current.operands.iter().any(|operand| operand.register == value) {
            return false;
        }
        self.trace(value, |walk| Split {
            is_move: true,
            ..Split::at(walk.function, value, current.index, Cause::Constraint)
        });
        let old = self.release(value);
        // The move comes before the instruction, so it must spare the operands that have been let go.
        let mut neighbors = self.hands[class as usize].nodes.clone();
        for (operand, number) in current.free(Role::empty()) {
            let node = self.outcome.operands[number];
            if self.values[operand.register].class == class && node != Node::NONE && !neighbors.contains(&node) {
                neighbors.push(node);
            }
        }
        let node = self.graph.add_node(value, allowed, self.weight, &neighbors);
        self.hold(value, Held { node, ..old });
        self.values[value].pinned_by = current.pin();
        self.graph.add_affinity(old.node, node, self.weight);
        self.transfer(current.index, Phase::Before, value, End::Node(old.node), End::Node(node));
        true
    }

    /// Takes each fixed definition into a node, or straight to its slot.
    fn receive(&mut self, current: Current, may_evict: bool) {
        let after = Point::new(current.index, Phase::After);
        for (operand, number) in current.operands().filter(|(it, _)| it.is_definition() && it.fixed != Register::NONE) {
            let (value, from) = (operand.register, End::Fixed(operand.fixed));
            let data = &mut self.values[value];
            (data.next_use, data.pinned_by) = (self.analyses.next_uses.after[number], current.pin());
            let (class, is_used) = (data.class, data.next_use != NextUse::NEVER);
            let (allowed, room) = self.pools[class as usize];
            self.outcome.origins[value] = (after, from);
            if !self.is_spent(value) {
                if may_evict {
                    self.limit(class, room - 1, current.index);
                }
                if self.hands[class as usize].values.len() < room {
                    let node = self.begin(value, allowed, true);
                    self.graph.add_hint(node, operand.fixed, self.weight);
                    self.transfer(current.index, Phase::After, value, from, End::Node(node));
                    continue;
                }
            }
            if is_used && !self.values[value].has_recipe {
                self.trace(value, |walk| match walk.is_spent(value) {
                    true => walk.spent(value, after),
                    false => Split::new(value, after, Cause::NoneFree { registers: room }),
                });
                self.note_eviction(value, from, after);
            }
        }
    }
}
