//! Debug information: from the IR's metadata and records to a [`Description`] of the compiled code.
//!
//! It looks on from beside the pipeline at three points, and the code never depends on it.
//! - After selection, each record becomes a formula over the virtual registers that selection made.
//! - Before layout, a dataflow finds which formulas hold, and where each of those registers is, as blocks begin.
//! - After encoding, two walks over the emitter's marks give the line table, the scopes and the variables' places.
//!
//! A node stays undecoded until a function needs it, so most are decoded on the functions' threads.

mod expression;
mod flow;
mod lines;

mod intervals;
mod operands;

mod location_lists;
mod scopes;
mod state;
mod variables;

use crate::image::debug::*;
pub use expression::{append_fragment, global_formula};

use self::scopes::LocationId;
use self::state::Program;
use self::variables::PieceId;
use crate::codegen::context::Context;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{Anchor, MachineFunction};
use crate::codegen::select;
use crate::error::Result;
use crate::id::{IdVec, Span};
use crate::ir::Origin;
use crate::ir::analysis::Loops;
use crate::ir::debug::Nodes;
use crate::ir::{Block, Function, Slot};

/// The entries that the states of all blocks may hold together, and the range of what one may hold.
const STATE_BUDGET: usize = 1 << 21;
const STATE_CAPACITY: (usize, usize) = (16, 256);

/// What the emitter starts at an offset.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// A block or a copy of one, with any prologue.
    Block(Block),
    /// An index in `MachineFunction::instructions`.
    Instruction(u32),
    End,
}

/// Each mark, with the code from it to the next.
fn extents(marks: &[(u32, Mark)]) -> impl Iterator<Item = (Span, Mark)> {
    marks.windows(2).map(|pair| (Span { start: pair[0].0, end: pair[1].0 }, pair[0].1))
}

/// A thread's working memory, kept from function to function of one module.
#[derive(Default)]
pub struct Describer {
    facts: Facts,
    ends: Vec<(Origin, Block)>,
    /// Each machine instruction's source, or none.
    locations: Vec<LocationId>,
    last_instructions: IdVec<ScopeId, u32>,
    state: state::State,
    flow: flow::Flow,
    intervals: intervals::Intervals,
    lines: lines::Lines,
}

#[derive(Default)]
struct Facts {
    scopes: scopes::Scopes,
    variables: variables::Variables,
    names: operands::Names,
    expiries: IdVec<PieceId, u32>,
    first_spill_slot: usize,
    spill_slots: Vec<(i32, Slot)>,
}

impl Facts {
    fn program<'a>(&'a self, context: &'a Context, function: &'a MachineFunction, frame: &'a Frame) -> Program<'a> {
        Program {
            context,
            function,
            frame,
            spill_slots: &self.spill_slots,
            variables: &self.variables,
            names: &self.names,
            expiries: &self.expiries,
            first_spill_slot: self.first_spill_slot,
            untracked: context.machine().scratch,
            capacity: (STATE_BUDGET / function.blocks.len()).clamp(STATE_CAPACITY.0, STATE_CAPACITY.1),
        }
    }
}

impl Describer {
    /// Call after selection, for a function that has a subprogram.
    pub fn read_records(
        &mut self,
        (context, nodes): (&Context, Nodes),
        (function, loops): (&Function, &Loops),
        selection: &select::Scratch,
        machine: &mut MachineFunction,
    ) -> Result<()> {
        let Facts { scopes, variables, names, first_spill_slot, .. } = &mut self.facts;
        scopes.begin(nodes, function)?;
        variables.clear();
        *first_spill_slot = machine.slots.len();
        if function.debug.records.is_empty() {
            return Ok(());
        }
        self.ends.clear();
        let end_of =
            |(place, &block): (usize, &Block)| (function[function.terminator(block)].origin, Block::new(place));
        self.ends.extend(loops.order.iter().enumerate().map(end_of));
        self.ends.sort_unstable();
        names.begin(function, selection, machine);
        let mut operands = operands::Operands { module: context.module, function, selection, machine, names };
        variables.read_records(nodes, scopes, &mut operands, &self.ends)?;
        names.finish();
        variables.distribute(machine);
        Ok(())
    }

    /// Call once the instructions are final, and before layout takes empty blocks and their assignments out of the graph.
    pub fn follow_values(
        &mut self,
        (context, nodes): (&Context, Nodes),
        function: &Function,
        (machine, frame): (&MachineFunction, &Frame),
    ) -> Result<()> {
        self.locate_instructions(nodes, function, machine)?;
        let Facts { scopes, variables, expiries, first_spill_slot, spill_slots, .. } = &mut self.facts;
        variables.add_retained(nodes, scopes)?;
        if variables.assignments.is_empty() {
            return Ok(());
        }
        let last = &mut self.last_instructions;
        last.reset(scopes.scopes.len(), 0);
        for index in machine.blocks.iter().take(machine.selected_blocks).flat_map(|it| it.instructions.range()) {
            let scope = scopes.locations[self.locations[index].get().unwrap_or(LocationId::OPENING)].scope;
            last[scope] = last[scope].max(index as u32);
        }
        for (id, scope) in scopes.scopes.entries().rev().filter(|&(id, _)| id != ScopeId::FUNCTION) {
            last[scope.parent] = last[scope.parent].max(last[id]);
        }
        expiries.clear();
        expiries.extend(variables.pieces.iter().map(|piece| last[variables.variables[piece.variable as usize].scope]));
        let slots = machine.slots.ids().skip(*first_spill_slot).filter(|&slot| frame.has_place(slot));
        spill_slots.clear();
        spill_slots.extend(slots.map(|slot| (frame.locate(context, Anchor::Slot(slot)).1, slot)));
        spill_slots.sort_unstable();
        self.flow.solve(&self.facts.program(context, machine, frame), &mut self.state);
        Ok(())
    }

    fn locate_instructions(&mut self, nodes: Nodes, function: &Function, machine: &MachineFunction) -> Result<()> {
        self.locations.clear();
        self.locations.resize(machine.instructions.len(), LocationId::NONE);
        let (mut origin, mut location) = (Origin::UNKNOWN, LocationId::NONE);
        for index in machine.blocks.iter().flat_map(|block| block.instructions.range()) {
            if std::mem::replace(&mut origin, machine.instructions[index].origin) != origin {
                location = match function.origins.sources[origin].location.get() {
                    Some(node) => {
                        self.facts.scopes.location(nodes, node, function.origins.sources[origin].inlined_at)?
                    }
                    None => LocationId::NONE,
                };
            }
            self.locations[index] = location;
        }
        Ok(())
    }

    /// Call after encoding. `marks` are in rising order, and the last is the end.
    pub fn describe(
        &mut self,
        context: &Context,
        machine: &MachineFunction,
        frame: &Frame,
        marks: &[(u32, Mark)],
    ) -> Description {
        let Facts { scopes, variables, names, .. } = &self.facts;
        let mut description = Description {
            scopes: scopes.scopes.clone(),
            variables: variables.variables.clone(),
            ..Description::default()
        };
        self.place_labels(machine, marks, &mut description);
        self.lines.describe(machine, (scopes, &self.locations), marks, &mut description);
        self.intervals.finished.clear();
        if !variables.assignments.is_empty() {
            self.intervals.collect(
                &self.facts.program(context, machine, frame),
                &self.flow,
                &mut self.state,
                marks,
                frame.saved,
            );
        }
        location_lists::Renderer { context, frame, variables, names }
            .render(&mut self.intervals.finished, &mut description);
        let is_shown = |scope: ScopeId| !description.scopes[scope].ranges.is_empty() && !scopes.is_too_deep(scope);
        description.variables.retain(|variable| is_shown(variable.scope));
        description.labels.retain(|label| is_shown(label.scope));
        // Never by node, since text and bitcode number those differently.
        description.variables.sort_by_key(|variable| (variable.argument.wrapping_sub(1), variable.rank));
        description
    }

    fn place_labels(&self, machine: &MachineFunction, marks: &[(u32, Mark)], description: &mut Description) {
        if self.facts.variables.labels.is_empty() {
            return;
        }
        let mut offsets: Vec<Option<u32>> = vec![None; machine.instructions.len()];
        for &(offset, mark) in marks {
            if let Mark::Instruction(index) = mark {
                offsets[index as usize].get_or_insert(offset);
            }
        }
        description.labels.extend(self.facts.variables.labels.iter().filter_map(|label| {
            let before = machine.instructions(label.block).partition_point(|it| it.origin < label.origin);
            let index = machine.blocks[label.block].instructions.range().nth(before)?;
            Some(Label { node: label.node, scope: label.scope, offset: offsets[index]? })
        }));
    }
}
