//! Remembers the last few values loaded or stored, so that loading one of them again costs nothing.

use super::survey::interchangeable;
use crate::codegen::prepare::edit::constant_at;
use crate::id::{IdVec, Span};
use crate::ir::{Block, Definition, Function, Module, Opcode, Slot, SymbolId, Value};

const MOST_REMEMBERED: usize = 12;
const MOST_PREDECESSORS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    /// A variable that this module defines, and so no other name for another.
    Variable(SymbolId),
    Symbol(SymbolId),
    Slot(Slot),
    Pointer(Value),
}

/// Memory at `base + offset` holds `value`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Cell {
    base: Base,
    offset: i64,
    size: u32,
    value: Value,
}

#[derive(Default)]
pub struct Loads {
    /// The oldest first.
    cells: Vec<Cell>,
    /// What was known at the end of each block that has been walked, as a run of `saved`.
    at_exit: IdVec<Block, Span>,
    saved: Vec<Cell>,
}

impl Loads {
    pub fn reset(&mut self, blocks: usize) {
        self.at_exit.reset(blocks, Span::default());
        self.saved.clear();
    }

    /// Keeps what all the predecessors know. One that is yet to be walked knows nothing.
    pub fn enter(&mut self, predecessors: &[Block]) {
        let known = |block: &Block| &self.saved[self.at_exit[*block].range()];
        self.cells.clear();
        if let [first, others @ ..] = predecessors
            && others.len() < MOST_PREDECESSORS
        {
            self.cells
                .extend(known(first).iter().filter(|cell| others.iter().all(|other| known(other).contains(cell))));
        }
    }

    pub fn leave(&mut self, block: Block) {
        self.at_exit[block] = Span::append(&mut self.saved, self.cells.iter().copied());
    }

    /// Takes note of an instruction that is not pure. For a load, returns its value if that is known.
    pub fn visit(&mut self, module: &Module, function: &mut Function, value: Value) -> Option<Value> {
        use Opcode::*;
        let instruction = function[value];
        let [address, stored, _] = instruction.fields;
        match instruction.opcode {
            Load if !instruction.has_effect() && instruction.ty.is_aggregate() => {}
            Load if !instruction.has_effect() => {
                if let Some(constant) = constant_at(module, function, instruction.ty, address, 0) {
                    return Some(constant);
                }
                let cell = Cell::new(module, function, address, value);
                let is_same = |known: &&Cell| {
                    (known.base, known.offset) == (cell.base, cell.offset)
                        && interchangeable(function[known.value].ty, instruction.ty)
                };
                if let Some(known) = self.cells.iter().find(is_same) {
                    return Some(known.value);
                }
                self.remember(cell);
            }
            Store if !instruction.is_ordered() && !function[stored].ty.is_aggregate() => {
                let cell = Cell::new(module, function, address, stored);
                self.cells.retain(|known| known.is_apart_from(&cell));
                self.remember(cell);
            }
            Jump | Branch | Switch | LifetimeStart | LifetimeEnd => {}
            _ => self.cells.clear(),
        }
        None
    }

    fn remember(&mut self, cell: Cell) {
        if self.cells.len() == MOST_REMEMBERED {
            self.cells.remove(0);
        }
        self.cells.push(cell);
    }
}

impl Cell {
    fn new(module: &Module, function: &Function, address: Value, value: Value) -> Cell {
        let pointer = &function[address];
        let (base, offset) = match pointer.opcode {
            Opcode::Symbol if matches!(module.symbols[pointer.symbol()].definition, Definition::Variable(_)) => {
                (Base::Variable(pointer.symbol()), pointer.offset())
            }
            Opcode::Symbol => (Base::Symbol(pointer.symbol()), pointer.offset()),
            Opcode::SlotAddress => (Base::Slot(pointer.slot()), pointer.offset()),
            Opcode::Offset => (Base::Pointer(pointer.fields[0]), pointer.offset()),
            _ => (Base::Pointer(address), 0),
        };
        Cell { base, offset, size: function[value].ty.bytes(), value }
    }

    fn is_apart_from(&self, other: &Cell) -> bool {
        let lies_beyond =
            |first: &Cell, second: &Cell| second.offset.wrapping_sub(first.offset) as u64 >= first.size.into();
        match (self.base, other.base) {
            _ if self.base == other.base => lies_beyond(self, other) && lies_beyond(other, self),
            (Base::Pointer(_), _) | (_, Base::Pointer(_)) => false,
            (Base::Slot(_), _) | (_, Base::Slot(_)) | (Base::Variable(_), Base::Variable(_)) => true,
            _ => false,
        }
    }
}
