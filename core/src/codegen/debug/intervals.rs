//! Walks the code as it was laid out, and notes for how long each piece of a variable lies in one place.

use super::flow::Flow;
use super::state::{Place, Program, State, Writes};
use super::variables::{Assignment, BindingId, MOST_NAMES, PieceId};
use super::{Mark, extents};
use crate::codegen::machine::{Instruction, Operation, RegisterSet};
use crate::id::{IdVec, Span};

/// A formula, and the place of each value that it names.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Whereabouts {
    pub binding: BindingId,
    pub places: [Place; MOST_NAMES],
}

#[derive(Clone, Copy)]
pub struct Interval {
    pub piece: PieceId,
    pub code: Span,
    pub whereabouts: Whereabouts,
}

#[derive(Default)]
pub struct Intervals {
    pub finished: Vec<Interval>,
    open: IdVec<PieceId, Open>,
}

#[derive(Clone, Copy, Default)]
struct Open {
    start: u32,
    whereabouts: Whereabouts,
    /// The piece's last finished interval, counted from 1.
    previous: u32,
}

impl Intervals {
    /// `restored` are the registers that an epilogue writes.
    pub fn collect(
        &mut self,
        program: &Program,
        flow: &Flow,
        state: &mut State,
        marks: &[(u32, Mark)],
        restored: RegisterSet,
    ) {
        self.open.reset(program.variables.pieces.len(), Open::default());
        state.reset(program);
        let (mut due, mut writes): (&[Assignment], Writes) = (&[], Writes::new());
        for (code, mark) in extents(marks) {
            match mark {
                Mark::Block(block) => {
                    state.touched.extend(state.pieces.entries.iter().map(|entry| entry.0));
                    flow.enter(program, block, state);
                    state.moved = u64::MAX;
                    due = program.assignments(block);
                    // Parameters are to be seen during the prologue too.
                    assign_before(program, state, &mut due, &program.function.instructions(block)[0]);
                }
                Mark::Instruction(index) => {
                    let instruction = &program.function.instructions[index as usize];
                    assign_before(program, state, &mut due, instruction);
                    if !code.is_empty() {
                        self.refresh(program, state, code.start);
                    }
                    // What it overwrites is gone from its second byte on: it may be several instructions, and a
                    // debugger looks into a caller's frame at the last byte of the call.
                    state.begin(program, instruction, &mut writes);
                    for &(place, name) in &writes {
                        if state.places.get(place) != name {
                            state.put(program, place, super::expression::Name::NONE);
                        }
                    }
                    if matches!(instruction.operation, Operation::Return | Operation::TailCall) {
                        state.empty_registers(program, restored);
                        state.empty_slots(program);
                    }
                    let is_single = instruction.operation == Operation::Move || code.len() < 2;
                    if !is_single {
                        self.refresh(program, state, code.start + 1);
                    }
                    writes.iter().for_each(|&(place, name)| state.put(program, place, name));
                    continue;
                }
                Mark::End => {}
            }
            if !code.is_empty() {
                self.refresh(program, state, code.start);
            }
        }
        let end = marks.last().map_or(0, |mark| mark.0);
        self.open.ids().for_each(|piece| self.move_to(piece, Whereabouts::default(), end));
        state.touched.clear();
    }

    #[inline]
    fn refresh(&mut self, program: &Program, state: &mut State, offset: u32) {
        while let Some(piece) = state.touched.pop() {
            self.locate(program, state, piece, offset);
        }
        let moved = std::mem::take(&mut state.moved);
        if moved != 0 {
            for &(piece, binding) in &state.pieces.entries {
                if moved == u64::MAX || program.variables.bindings[binding].name_bits & moved != 0 {
                    self.locate(program, state, piece, offset);
                }
            }
        }
    }

    /// A value is shown where it was for as long as it is there.
    #[inline]
    fn locate(&mut self, program: &Program, state: &State, piece: PieceId, offset: u32) {
        let old = self.open[piece].whereabouts;
        let find = || {
            let mut new = Whereabouts { binding: state.pieces.get(piece).get()?, ..Whereabouts::default() };
            let names = program.variables.bindings[new.binding].names;
            for (index, name) in names.into_iter().map_while(|name| name.get()).enumerate() {
                let kept = old.places[index].get().filter(|&place| state.places.get(place) == name);
                new.places[index] = kept.or_else(|| state.find(name))?;
            }
            Some(new)
        };
        let new = find().unwrap_or_default();
        if new != old {
            self.move_to(piece, new, offset);
        }
    }

    fn move_to(&mut self, piece: PieceId, new: Whereabouts, offset: u32) {
        let open = &mut self.open[piece];
        let (code, whereabouts) = (Span { start: open.start, end: offset }, open.whereabouts);
        (open.start, open.whereabouts) = (offset, new);
        if whereabouts.binding == BindingId::NONE || code.is_empty() {
            return;
        }
        match self.finished.get_mut((open.previous as usize).wrapping_sub(1)) {
            Some(last) if last.code.end == code.start && last.whereabouts == whereabouts => last.code.end = code.end,
            _ => {
                self.finished.push(Interval { piece, code, whereabouts });
                open.previous = self.finished.len() as u32;
            }
        }
    }
}

#[inline]
fn assign_before(program: &Program, state: &mut State, due: &mut &[Assignment], instruction: &Instruction) {
    while let [assignment, rest @ ..] = *due
        && assignment.origin <= instruction.origin
    {
        state.assign(program, *assignment);
        *due = rest;
    }
}
