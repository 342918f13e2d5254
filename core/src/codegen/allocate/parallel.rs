//! Turns a set of moves that happen at once into a sequence.
//!
//! A move is made once nothing waits to read its destination. What is left then is cycles: one among registers
//! becomes swaps, and one that involves a slot goes through a spare slot. Linear in the moves.

use super::plan::Point;
use super::slots::widen;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand, Operation, Place, Register, VReg};
use crate::ir::Origin;
use crate::ir::Slot;
use crate::statistics::Statistics;

const NO_MOVE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub source: VReg,
    pub destination: VReg,
    /// `Place::Nowhere` for a source that is made from its recipe.
    pub from: Place,
    pub to: Place,
}

/// Where the instructions go.
pub struct Output<'a> {
    pub function: &'a mut MachineFunction,
    pub instructions: &'a mut Vec<Instruction>,
    pub statistics: &'a mut Statistics,
    /// Is given each move but the swaps, with `point`.
    pub trace: Option<&'a mut Vec<(Point, Move)>>,
    pub point: Point,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
struct Cell {
    readers: u32,
    /// The move that has yet to write it.
    writer: u32,
}

#[derive(Default)]
pub struct Resolver {
    /// No two have one destination, and none has its source there.
    pub moves: Vec<Move>,
    /// The function's slot for breaking cycles, once it has one.
    pub spare: Slot,
    /// One per register and slot, all idle between calls.
    cells: Vec<Cell>,
    cycle: Vec<Move>,
}

/// Recipes share a cell that nothing writes.
#[inline]
fn cell(place: Place) -> usize {
    match place {
        Place::Register(register) => register.index(),
        Place::Nowhere => 64,
        Place::Slot(slot) => 65 + slot.index(),
    }
}

impl Resolver {
    /// Emits `moves` and empties it.
    pub fn resolve(&mut self, output: &mut Output) {
        if let [only] = self.moves[..] {
            output.emit(only);
            return self.moves.clear();
        }
        let cells = 65 + output.function.slots.len();
        if self.cells.len() < cells {
            self.cells.resize(cells, Cell { readers: 0, writer: NO_MOVE });
        }
        for (index, it) in self.moves.iter().enumerate() {
            self.cells[cell(it.from)].readers += 1;
            self.cells[cell(it.to)].writer = index as u32;
        }
        let mut left = self.moves.len();
        for index in 0..self.moves.len() {
            let mut target = cell(self.moves[index].to);
            while self.cells[target].readers == 0 && self.cells[target].writer != NO_MOVE {
                let ready = self.take_writer(target);
                output.emit(ready);
                target = cell(ready.from);
                left -= 1;
            }
        }
        for index in 0..if left > 0 { self.moves.len() } else { 0 } {
            self.cycle.clear();
            let mut target = cell(self.moves[index].to);
            while self.cells[target].writer != NO_MOVE {
                let next = self.take_writer(target);
                self.cycle.push(next);
                target = cell(next.from);
            }
            self.rotate(output);
        }
        self.moves.clear();
    }

    #[inline]
    fn take_writer(&mut self, target: usize) -> Move {
        let taken = self.moves[std::mem::replace(&mut self.cells[target].writer, NO_MOVE) as usize];
        self.cells[cell(taken.from)].readers -= 1;
        taken
    }

    /// Each move of `cycle` reads what the next one writes, and the last reads what the first writes.
    fn rotate(&mut self, output: &mut Output) {
        let Some((&last, others)) = self.cycle.split_last() else { return };
        if self.cycle.iter().all(|it| matches!(it.to, Place::Register(_))) {
            for it in others {
                output.swap(it, last.destination);
            }
            return;
        }
        if self.spare == Slot::NONE {
            self.spare = output.function.new_slot(0, 1);
        }
        widen(output.function, self.spare, last.destination);
        output.emit(Move { to: Place::Slot(self.spare), ..last });
        others.iter().for_each(|&it| output.emit(it));
        output.emit(Move { source: last.destination, from: Place::Slot(self.spare), ..last });
    }
}

impl Output<'_> {
    #[inline]
    fn push(&mut self, instruction: Instruction, operands: &[Operand]) {
        let instruction = Instruction { origin: self.origin, ..instruction };
        self.instructions.push(self.function.with_operands(instruction, operands));
    }

    /// Makes the move, and leaves `displaced` where its source was.
    fn swap(&mut self, it: &Move, displaced: VReg) {
        let (Place::Register(from), Place::Register(to)) = (it.from, it.to) else { unreachable!() };
        let width = self.function.registers[it.destination].width.max(self.function.registers[displaced].width);
        self.statistics.moves_left += 1;
        let operands = [Operand::write(it.destination, width).at(to), Operand::write(displaced, width).at(from)];
        self.push(Instruction::new(Operation::Swap, width), &operands);
    }

    fn emit(&mut self, it: Move) {
        if let Some(trace) = &mut self.trace {
            trace.push((self.point, it));
        }
        let width = self.function.registers[it.destination].width;
        let read = |register: Register| Operand::read(it.source, width).at(register);
        let write = |register: Register| Operand::write(it.destination, width).at(register);
        let at = |operation: Operation, slot: Slot| Instruction::new(operation, width).anchored(Anchor::Slot(slot), 0);
        match (it.from, it.to) {
            (Place::Register(from), Place::Register(to)) => {
                self.statistics.moves_left += 1;
                self.push(Instruction::new(Operation::Move, width), &[write(to), read(from)]);
            }
            (Place::Register(from), Place::Slot(to)) => {
                self.statistics.spills += 1;
                self.push(at(Operation::Store, to), &[read(from)]);
            }
            (Place::Slot(from), Place::Register(to)) => {
                self.statistics.reloads += 1;
                self.push(at(Operation::Load, from), &[write(to)]);
            }
            (Place::Slot(from), Place::Slot(to)) => {
                self.statistics.reloads += 1;
                self.statistics.spills += 1;
                self.push(at(Operation::CopySlot, to).with_immediate(from.0 as i32), &[]);
            }
            (Place::Nowhere, Place::Register(to)) => {
                let info = self.function.registers[it.source];
                self.statistics.recomputed += u64::from(!info.is_floating);
                self.push(self.function.recipes[info.recipe], &[Operand::write(it.source, info.width).at(to)]);
            }
            (Place::Nowhere, Place::Slot(to)) => {
                self.statistics.spills += 1;
                let recipe = self.function.registers[it.source].recipe;
                self.push(at(Operation::StoreRecipe, to).with_immediate(recipe.0 as i32), &[]);
            }
            (_, Place::Nowhere) => unreachable!("a move has a destination"),
        }
    }
}
