//! Chooses the values that stay in registers across calls.
//!
//! That choice cannot be made call by call: two calls that keep different values would together need more preserved
//! registers than there are. So parameters and their arguments are joined into webs, and each web in order of what it
//! would save reserves a preserved register for its life. The reservation is only a bias to the colouring, but it
//! proves that those values fit. Every other value is stored before it meets a call and reloaded when it is needed.

use super::SIZE_COST;
use super::liveness::Liveness;
use super::next_uses::NextUses;
use super::regions::Regions;
use crate::codegen::allocate::life::{Groups, Life};
use crate::codegen::allocate::trace::CallCosts;
use crate::codegen::machine::{Allocatable, Class, MachineFunction, Register, RegisterSet, VReg};
use crate::id::{IdVec, Span};

const NO_WEB: u32 = u32::MAX;
/// What saving and restoring a register costs beside a reload. It is little: the code is short, several webs share
/// it, and a path that seems cold may not be.
const SAVE_COST: f32 = 0.4;
/// What recomputing a value costs beside reloading it.
const RECIPE_COST: f32 = 0.3;

#[derive(Clone, Copy)]
struct Web {
    /// One of its values.
    value: VReg,
    width: u8,
    register: Register,
    benefit: f32,
    crossings: f32,
}

impl Web {
    /// Of two that would save as much, the one that crosses fewer calls leaves more room for others.
    fn priority(&self) -> f32 {
        self.benefit / self.crossings.sqrt().sqrt()
    }
}

/// What the first user of a preserved register pays for saving and restoring it.
fn save_cost(function: &MachineFunction, regions: &Regions) -> f32 {
    regions.frame_start.get().map_or(1.0, |start| function.blocks[start].frequency) * SAVE_COST
}

#[derive(Default)]
pub struct CalleeSaves {
    /// Only values that cross a call or an edge have one. After `choose`, these are roots.
    web_of: IdVec<VReg, u32>,
    groups: Groups,
    webs: Vec<Web>,
    copies: Vec<(f32, VReg, VReg)>,
    order: Vec<(f32, u32)>,
    /// When each register is taken.
    reservations: Vec<Life>,
    /// Only for a trace: the webs that have each register, in the order of time.
    holders: Vec<Vec<(Span, u32)>>,
}

impl CalleeSaves {
    /// The register that is reserved for a callee-saved value.
    #[inline]
    pub fn register(&self, value: VReg) -> Option<Register> {
        self.webs.get(self.web_of[value] as usize).and_then(|web| web.register.get())
    }

    /// The values of one web share their slot.
    #[inline]
    pub fn web(&self, value: VReg) -> Option<u32> {
        Some(self.web_of[value]).filter(|&web| web != NO_WEB)
    }

    pub fn web_count(&self) -> usize {
        self.webs.len()
    }

    #[inline]
    pub fn share_web(&self, first: VReg, second: VReg) -> bool {
        self.web_of[first] == self.web_of[second] && self.web_of[first] != NO_WEB
    }

    pub fn choose(
        &mut self,
        function: &MachineFunction,
        registers: &Allocatable,
        regions: &Regions,
        liveness: &Liveness,
        next_uses: &NextUses,
    ) {
        self.web_of.reset(function.registers.len(), NO_WEB);
        self.groups.clear();
        self.webs.clear();
        let class_size = |class: Class| (registers.set & class.registers()).len() as u32;
        let sizes = Class::ALL.map(class_size);
        let is_crowded = next_uses.pressure.iter().any(|it| it[0] > sizes[0] || it[1] > sizes[1]);
        if !function.needs.returns_twice && (is_crowded || regions.usual_clobbers.is_some()) {
            self.join_webs(function, liveness, next_uses);
        }
        for (value, summary) in next_uses.values.entries() {
            if summary.crossings == 0.0 && self.web_of[value] == NO_WEB {
                continue;
            }
            let web = self.web_for(value, next_uses);
            let root = self.groups.find(web);
            self.web_of[value] = root;
            let (web, info) = (&mut self.webs[root as usize], &function.registers[value]);
            web.width = web.width.max(info.width);
            web.crossings += summary.crossings;
            web.benefit += match info.recipe.get() {
                Some(_) => summary.reloads * RECIPE_COST,
                None => {
                    let store = function.blocks[liveness.defining_block(value)].frequency + SIZE_COST;
                    summary.reloads + store.min(summary.crossings)
                }
            };
        }
        if let Some(clobbers) = regions.usual_clobbers {
            self.reserve(function, registers, regions, |width| clobbers.for_width(width));
        }
    }

    /// Prepares for `refusal`.
    pub fn index_reservations(&mut self) {
        self.holders = vec![Vec::new(); 64];
        for root in self.groups.roots() {
            if let Some(register) = self.webs[root as usize].register.get() {
                let ranges = self.groups.life(root).ranges();
                self.holders[register.index()].extend(ranges.iter().map(|&range| (range, root)));
            }
        }
        self.holders.iter_mut().for_each(|holders| holders.sort_by_key(|(range, _)| range.start));
    }

    /// Why `value` has no reservation: its costs, and for each register a value in its way, with that one's priority.
    pub fn refusal(
        &self,
        function: &MachineFunction,
        registers: &Allocatable,
        regions: &Regions,
        value: VReg,
    ) -> (CallCosts, Vec<(VReg, f32)>) {
        let info = function.registers[value];
        let web = self.web(value).map(|root| (&self.webs[root as usize], self.groups.life(root)));
        let clobbered =
            regions.usual_clobbers.unwrap_or_default().for_width(web.map_or(info.width, |(web, _)| web.width));
        let survivors = (registers.set & info.class.registers()) - clobbered;
        let costs =
            CallCosts { preserved: survivors.len(), save_cost: save_cost(function, regions), ..CallCosts::default() };
        let Some((web, life)) = web.filter(|(web, _)| web.benefit > 0.0) else { return (costs, Vec::new()) };
        let rival = |register: Register| {
            let holders = &self.holders[register.index()];
            let overlapping = life.ranges().iter().filter_map(|range| {
                let next = holders.get(holders.partition_point(|(held, _)| held.end <= range.start));
                next.filter(|(held, _)| held.start < range.end).map(|&(_, root)| &self.webs[root as usize])
            });
            let strongest = overlapping.max_by(|first, second| first.priority().total_cmp(&second.priority()));
            strongest.map(|rival| (rival.value, rival.priority()))
        };
        (
            CallCosts { benefit: web.benefit, priority: web.priority(), ..costs },
            survivors.iter().filter_map(rival).collect(),
        )
    }

    fn web_for(&mut self, value: VReg, next_uses: &NextUses) -> u32 {
        if self.web_of[value] == NO_WEB {
            self.web_of[value] = self.groups.add();
            self.groups.life_mut(self.web_of[value]).extend(next_uses.life(value));
            self.webs.push(Web { value, width: 0, register: Register::NONE, benefit: 0.0, crossings: 0.0 });
        }
        self.web_of[value]
    }

    fn join_webs(&mut self, function: &MachineFunction, liveness: &Liveness, next_uses: &NextUses) {
        let may_join = |value: VReg| function.registers[value].recipe.get().is_none() && liveness.is_tracked(value);
        self.copies.clear();
        for (block, data) in function.blocks.entries() {
            for edge in function.edges(block).iter().filter(|edge| !edge.arguments.is_empty()) {
                let pairs = function.edge_arguments(edge).iter().zip(function.parameters(edge.target));
                for (&argument, &parameter) in pairs {
                    if argument.get().is_some_and(may_join) && may_join(parameter) {
                        self.copies.push((data.frequency * edge.probability, argument, parameter));
                    }
                }
            }
        }
        self.copies.sort_by(|first, second| second.0.total_cmp(&first.0));
        for index in 0..self.copies.len() {
            let (_, argument, parameter) = self.copies[index];
            let webs = (self.web_for(argument, next_uses), self.web_for(parameter, next_uses));
            self.groups.try_unite(webs.0, webs.1);
        }
    }

    fn reserve(
        &mut self,
        function: &MachineFunction,
        registers: &Allocatable,
        regions: &Regions,
        clobbered: impl Fn(u8) -> RegisterSet,
    ) {
        self.order.clear();
        for root in self.groups.roots() {
            let web = &self.webs[root as usize];
            if web.benefit > 0.0 {
                self.order.push((web.priority(), root));
            }
        }
        self.order.sort_by(|first, second| second.0.total_cmp(&first.0));
        self.reservations.resize_with(64, Life::default);
        let save_cost = save_cost(function, regions);
        let mut used = RegisterSet::EMPTY;
        for &(_, root) in &self.order {
            let (web, life) = (&mut self.webs[root as usize], self.groups.life(root));
            let class = function.registers[web.value].class;
            let survivors = (registers.set & class.registers()) - clobbered(web.width);
            let mut order = registers.order[class as usize].iter().copied().filter(|&it| survivors.contains(it));
            let is_worth_saving = web.benefit > save_cost;
            let chosen = order.find(|&register| match used.contains(register) {
                true => !self.reservations[register.index()].meets(life),
                false => is_worth_saving || !registers.preserved.contains(register),
            });
            if let Some(register) = chosen {
                self.reservations[register.index()].include(life);
                used.insert(register);
                web.register = register;
            }
        }
        used.iter().for_each(|register| self.reservations[register.index()].clear());
    }
}
