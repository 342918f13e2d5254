//! Splits and spills until the values in hand fit the registers everywhere, and builds the graph on the way.
//!
//! This is Belady's rule as Braun and Hack extend it to control flow: walk each block with a set of held values, and
//! when it is full, evict the one whose next use is farthest. Each live range in the set is a node. A block starts with
//! some of the nodes of one predecessor and some new ones, so the graph is chordal, and only masks can make it need
//! more colours than the set has room for. Every other edge gets transfers, with affinities to remove them.

mod causes;
mod edges;
mod entry;
mod instruction;

use super::graph::{Graph, Node};
use super::next_uses::NextUse;
use super::{Analyses, SIZE_COST, Tenure};
use crate::codegen::allocate::plan::{Phase, Point};
use crate::codegen::allocate::trace::Spilling;
use crate::codegen::machine::{Allocatable, Class, MachineFunction, Register, RegisterSet, VReg};
use crate::id::{IdVec, Span};
use crate::ir::Block;

/// One end of a transfer, before there are colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Node(Node),
    Fixed(Register),
    Home,
}

#[derive(Clone, Copy)]
pub struct Passage {
    pub source: VReg,
    pub destination: VReg,
    pub from: End,
    pub to: End,
}

#[derive(Clone, Copy)]
pub enum Site {
    Point(Point),
    Edge(u32),
}

/// A place where a value leaves its register before its slot is known to hold it.
#[derive(Clone, Copy)]
pub struct Eviction {
    pub value: VReg,
    pub from: End,
    pub block: Block,
    pub site: Site,
    pub cost: f32,
}

#[derive(Clone, Copy, Default)]
pub struct Held {
    pub node: Node,
    /// On some path to here, it has not been evicted.
    pub is_dirty: bool,
}

/// What the walk decided.
#[derive(Default)]
pub struct Outcome {
    /// Parallel to `MachineFunction::operands`, for the free ones: `Node::NONE` if it is read from its slot.
    pub operands: Vec<Node>,
    /// Parallel to `Liveness::entries`.
    pub entries: Vec<Held>,
    /// Where each value is when it has just been defined.
    pub origins: IdVec<VReg, (Point, End)>,
    pub transfers: Vec<(Point, Passage)>,
    /// Each with its block and edge; those of one edge are together.
    pub edge_transfers: Vec<(Block, u32, Passage)>,
    pub evictions: Vec<Eviction>,
    /// If present, it is given the cause of each.
    pub trace: Option<Spilling>,
    /// What each block ends with, in `held`.
    exits: IdVec<Block, Span>,
    held: Vec<(VReg, Held)>,
}

impl Outcome {
    #[inline]
    pub fn exit(&self, block: Block) -> &[(VReg, Held)] {
        &self.held[self.exits[block].range()]
    }
}

#[derive(Clone, Copy)]
struct Value {
    held: Held,
    next_use: NextUse,
    /// One more than the index of the instruction that last needed it in a register.
    pinned_by: u32,
    class: Class,
    tenure: Tenure,
    has_recipe: bool,
}

/// The held values of one class and their nodes, in no order.
#[derive(Default)]
struct Hand {
    values: Vec<VReg>,
    nodes: Vec<Node>,
}

#[derive(Default)]
pub struct Splitter {
    pub outcome: Outcome,
    values: IdVec<VReg, Value>,
    hands: [Hand; 2],
    entry: entry::Scratch,
}

struct Walk<'a> {
    function: &'a MachineFunction,
    registers: &'a Allocatable,
    analyses: &'a Analyses,
    graph: &'a mut Graph,
    outcome: &'a mut Outcome,
    values: &'a mut IdVec<VReg, Value>,
    hands: &'a mut [Hand; 2],
    block: Block,
    /// The cost of an instruction in this block.
    weight: f32,
    /// The registers of each class that this block's new nodes may take, and how many those are.
    pools: [(RegisterSet, usize); 2],
}

impl Splitter {
    pub fn run(
        &mut self,
        function: &MachineFunction,
        registers: &Allocatable,
        analyses: &Analyses,
        tenures: &IdVec<VReg, Tenure>,
        graph: &mut Graph,
    ) {
        graph.clear();
        let Splitter { outcome, values, hands, entry } = self;
        outcome.operands.resize(function.operands.len(), Node::NONE);
        outcome.entries.clear();
        outcome.entries.resize(analyses.liveness.entries.len(), Held::default());
        outcome.origins.resize(function.registers.len(), (Point(0), End::Home));
        outcome.transfers.clear();
        outcome.edge_transfers.clear();
        outcome.evictions.clear();
        values.clear();
        values.extend(function.registers.iter().zip(tenures.iter()).map(|(info, &tenure)| Value {
            held: Held::default(),
            next_use: NextUse::NEVER,
            pinned_by: 0,
            class: info.class,
            tenure,
            has_recipe: info.recipe.get().is_some(),
        }));
        outcome.exits.clear();
        outcome.held.clear();
        let pools_of =
            |set: RegisterSet| Class::ALL.map(|class| (set & class.registers(), (set & class.registers()).len()));
        let pools = [pools_of(registers.set), pools_of(registers.set - registers.preserved)];
        let (block, weight) = (Block::ENTRY, 0.0);
        let mut walk =
            Walk { function, registers, analyses, graph, outcome, values, hands, block, weight, pools: pools[0] };
        for (block, data) in function.blocks.entries() {
            (walk.block, walk.weight) = (block, data.frequency + SIZE_COST);
            walk.pools = pools[usize::from(analyses.regions.blocks[block].is_frameless)];
            walk.enter(entry);
            data.instructions.range().for_each(|index| walk.instruction(index));
            walk.leave();
        }
        walk.connect();
    }
}

impl Walk<'_> {
    #[inline]
    fn node(&self, value: VReg) -> Option<Node> {
        self.values[value].held.node.get()
    }

    #[inline]
    fn end_of(&self, value: VReg) -> End {
        self.node(value).map_or(End::Home, End::Node)
    }

    #[inline]
    fn hold(&mut self, value: VReg, held: Held) {
        let data = &mut self.values[value];
        data.held = held;
        let hand = &mut self.hands[data.class as usize];
        hand.values.push(value);
        hand.nodes.push(held.node);
    }

    /// Starts a new stay of `value` in one of the registers `allowed`.
    #[inline]
    fn begin(&mut self, value: VReg, allowed: RegisterSet, is_dirty: bool) -> Node {
        let data = &self.values[value];
        let cost = if data.tenure == Tenure::Momentary { f32::INFINITY } else { self.weight };
        let node = self.graph.add_node(value, allowed, cost, &self.hands[data.class as usize].nodes);
        self.hold(value, Held { node, is_dirty: is_dirty && !data.has_recipe });
        node
    }

    /// Lets go of a held value with no more ado.
    #[inline]
    fn release(&mut self, value: VReg) -> Held {
        let data = &mut self.values[value];
        let hand = &mut self.hands[data.class as usize];
        let index = hand.values.iter().rposition(|&other| other == value).expect("the value is held");
        hand.values.swap_remove(index);
        hand.nodes.swap_remove(index);
        std::mem::take(&mut data.held)
    }

    /// Lets go of a held value, which is stored before instruction `index` if it is still needed.
    #[inline]
    fn evict(&mut self, value: VReg, index: usize) {
        let held = self.release(value);
        if held.is_dirty && self.values[value].next_use != NextUse::NEVER {
            self.note_eviction(value, End::Node(held.node), Point::new(index, Phase::Entry));
        }
    }

    fn note_eviction(&mut self, value: VReg, from: End, point: Point) {
        let (block, cost) = (self.block, self.weight);
        self.outcome.evictions.push(Eviction { value, from, block, site: Site::Point(point), cost });
    }

    /// Evicts until at most `limit` values of the class are held, sparing those that instruction `index` has pinned.
    #[inline]
    fn limit(&mut self, class: Class, limit: usize, index: usize) {
        while self.hands[class as usize].values.len() > limit && self.evict_farthest(class, index) {}
    }

    #[cold]
    fn evict_farthest(&mut self, class: Class, index: usize) -> bool {
        let unpinned =
            self.hands[class as usize].values.iter().filter(|&&it| self.values[it].pinned_by as usize != index + 1);
        let victim = unpinned.copied().max_by_key(|&value| {
            let data = &self.values[value];
            // Of two that are about as far, the one that needs no store goes.
            let cheapness = if data.has_recipe { 8 } else { 4 - u64::from(data.held.is_dirty) };
            let is_doomed = data.next_use.is_past_call() && data.tenure != Tenure::CalleeSave;
            (is_doomed, u64::from(data.next_use.index().saturating_sub(index as u32)) * cheapness)
        });
        let Some(victim) = victim else { return false };
        self.trace(victim, |walk| walk.crowded_out(victim, index));
        self.evict(victim, index);
        true
    }

    /// Whether a value with this next use has no reason to stay in its register.
    #[inline]
    fn is_spent(&self, value: VReg) -> bool {
        let data = &self.values[value];
        match data.tenure {
            Tenure::CalleeSave => data.next_use == NextUse::NEVER,
            Tenure::UntilCall => data.next_use.is_past_call(),
            Tenure::Momentary => true,
        }
    }

    fn leave(&mut self) {
        let start = self.outcome.held.len();
        for hand in self.hands.iter_mut() {
            self.outcome
                .held
                .extend(hand.values.drain(..).map(|value| (value, std::mem::take(&mut self.values[value].held))));
            hand.nodes.clear();
        }
        self.outcome.exits.push(Span::new(start, self.outcome.held.len()));
    }
}
