//! Proves an allocation by running the function on symbols.
//!
//! Each register and slot holds the name of one value, or nothing. A forward dataflow keeps at each block what all
//! paths agree on, and every operand must then find its own value in its location. Copies are transparent: the two
//! ends of a `Move` have one name. Since a definition dominates its uses, some path reaches it without the value,
//! so no copy from an earlier trip round a loop can survive there. It shares no logic with the allocators.

mod shape;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::codegen::machine::{
    Allocatable, Anchor, Instruction, MachineEdge, MachineFunction, Operand, Operation, Place, RecipeId, Register, VReg,
};
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::ir::{Block, Slot};

type Proof = std::result::Result<(), String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Name {
    Value(VReg),
    Recipe(RecipeId),
}

/// The low `bytes` of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Content {
    name: Name,
    bytes: u8,
}

type State = FxHashMap<Place, Content>;

struct Checker<'a> {
    original: &'a MachineFunction,
    function: &'a MachineFunction,
    /// What a location must hold to stand for each value.
    needs: IdVec<VReg, Content>,
}

/// `function` is what an allocator made of `original`.
pub fn check(original: &MachineFunction, function: &MachineFunction, registers: &Allocatable) -> Result<()> {
    let checker = Checker { original, function, needs: name_values(original) };
    let failure = |block: Block, instruction: &Instruction, reason: String| {
        let place = format!("{:?} in {block:?}", instruction.operation);
        Error::at(instruction.origin, format!("wrong register allocation at {place}: {reason}"))
    };
    for block in function.blocks.ids() {
        shape::check_block(original, function, block).map_err(|why| failure(block, function.terminator(block), why))?;
        for instruction in function.instructions(block) {
            shape::check_operands(function, registers, instruction, shape::is_inserted(original, instruction))
                .map_err(|why| failure(block, instruction, why))?;
        }
    }

    let mut entries: IdVec<Block, Option<State>> = IdVec::default();
    entries.reset(function.blocks.len(), None);
    entries[Block::ENTRY] = Some(State::default());
    // A block that splits an edge is visited right after the edge's source.
    let rank =
        |block: Block| if block.index() < original.blocks.len() { block } else { function.blocks[block].dominator };
    let mut work = BTreeSet::from([(Block::ENTRY, Block::ENTRY)]);
    while let Some((_, block)) = work.pop_first() {
        let mut state = entries[block].clone().unwrap_or_default();
        for instruction in function.instructions(block) {
            checker.step(&mut state, instruction).map_err(|why| failure(block, instruction, why))?;
        }
        for edge in function.edges(block) {
            let arriving =
                checker.cross(&state, edge).map_err(|why| failure(block, function.terminator(block), why))?;
            if meet(&mut entries[edge.target], arriving) {
                work.insert((rank(edge.target), edge.target));
            }
        }
    }
    Ok(())
}

fn name_values(function: &MachineFunction) -> IdVec<VReg, Content> {
    let mut needs: IdVec<VReg, Content> = IdVec::default();
    needs.extend(function.registers.entries().map(|(value, info)| Content {
        name: info.recipe.get().map_or(Name::Value(value), Name::Recipe),
        bytes: info.width,
    }));
    for instruction in function.blocks.ids().flat_map(|block| function.instructions(block)) {
        if let (Operation::Move, [to, from]) = (instruction.operation, function.operands(instruction)) {
            let bytes = needs[to.register].bytes.min(instruction.width);
            needs[to.register] = needs[from.register].limited(bytes);
        }
    }
    needs
}

/// Keeps what both states hold. Returns whether `known` changed.
fn meet(known: &mut Option<State>, arriving: State) -> bool {
    let Some(known) = known else {
        *known = Some(arriving);
        return true;
    };
    let mut changed = false;
    known.retain(|place, content| {
        let other = arriving.get(place).filter(|other| other.name == content.name);
        changed |= other.is_none_or(|other| other.bytes < content.bytes);
        other.inspect(|other| *content = content.limited(other.bytes)).is_some()
    });
    changed
}

impl Content {
    fn limited(self, bytes: u8) -> Content {
        Content { bytes: self.bytes.min(bytes), ..self }
    }
}

fn put(state: &mut State, place: Place, content: Option<Content>) {
    match content {
        Some(content) => state.insert(place, content),
        None => state.remove(&place),
    };
}

impl Checker<'_> {
    fn require(&self, state: &State, place: Place, value: VReg, bytes: u8) -> Proof {
        let need = self.needs[value].limited(bytes);
        match state.get(&place) {
            Some(found) if found.limited(need.bytes) == need => Ok(()),
            found => Err(format!("{place:?} should hold {value:?}, but holds {found:?}")),
        }
    }

    /// The spill slot that the instruction accesses.
    fn spill_slot(&self, anchor: Anchor, width: u8) -> std::result::Result<Place, String> {
        let is_spill_slot = |slot: Slot| slot.index() >= self.original.slots.len();
        let fits = |slot: Slot| {
            let (data, width) = (self.function.slots[slot], u64::from(width));
            data.size >= width && data.alignment >= width.min(super::slots::MOST_ALIGNMENT)
        };
        match anchor {
            Anchor::Slot(slot) if is_spill_slot(slot) && fits(slot) => Ok(Place::Slot(slot)),
            _ => Err(format!("{anchor:?} is not a spill slot of {width} bytes")),
        }
    }

    fn step(&self, state: &mut State, instruction: &Instruction) -> Proof {
        let operands = self.function.operands(instruction);
        if shape::is_inserted(self.original, instruction) {
            return self.step_inserted(state, instruction, operands);
        }
        for operand in operands.iter().filter(|operand| !operand.is_definition()) {
            let place = match operand.location {
                Register::MEMORY => self.spill_slot(instruction.anchor, operand.width)?,
                register => Place::Register(register),
            };
            self.require(state, place, operand.register, u8::MAX)?;
        }
        let clobbers = self.function.clobbers(instruction);
        for register in clobbers.for_width(16).iter() {
            let kept = state.get(&Place::Register(register)).filter(|_| !clobbers.whole.contains(register));
            put(state, Place::Register(register), kept.map(|content| content.limited(8)));
        }
        for operand in operands.iter().filter(|operand| operand.is_definition()) {
            state.insert(Place::Register(operand.location), self.needs[operand.register]);
        }
        Ok(())
    }

    fn step_inserted(&self, state: &mut State, instruction: &Instruction, operands: &[Operand]) -> Proof {
        let width = instruction.width;
        let slot = || self.spill_slot(instruction.anchor, width);
        let register = |operand: &Operand| Place::Register(operand.location);
        let read = |state: &State, place: Place| state.get(&place).map(|content| content.limited(width));
        let is_recipe_of = |operand: &Operand| {
            let recipe = self.function.registers[operand.register].recipe.get();
            operand.is_definition() && recipe.is_some_and(|recipe| self.function.recipes[recipe].is_like(instruction))
        };
        let (to, content) = match (instruction.operation, operands) {
            (_, [to]) if is_recipe_of(to) => (register(to), Some(self.needs[to.register])),
            (Operation::Move, [to, from]) => (register(to), read(state, register(from))),
            (Operation::Load, [to]) => (register(to), read(state, slot()?)),
            (Operation::Store, [from]) => (slot()?, read(state, register(from))),
            (Operation::CopySlot, []) => {
                let from = self.spill_slot(Anchor::Slot(Slot(instruction.immediate as u32)), width)?;
                (slot()?, read(state, from))
            }
            (Operation::StoreRecipe, []) => {
                (slot()?, Some(Content { name: Name::Recipe(RecipeId(instruction.immediate as u32)), bytes: width }))
            }
            (Operation::Swap, [first, second]) => {
                let displaced = read(state, register(first));
                put(state, register(first), read(state, register(second)));
                (register(second), displaced)
            }
            _ => return Err("an allocator may not insert this".to_owned()),
        };
        put(state, to, content);
        Ok(())
    }

    /// The state at the edge's target, where each parameter's place takes the parameter's name.
    fn cross(&self, state: &State, edge: &MachineEdge) -> std::result::Result<State, String> {
        let mut arriving = state.clone();
        let parameters = self.function.blocks[edge.target].parameters.range();
        for (number, &argument) in parameters.zip(self.function.edge_arguments(edge)) {
            let (parameter, place) = (self.function.lists[number], self.function.parameter_places[number]);
            if place != Place::Nowhere {
                if argument != VReg::NONE {
                    self.require(state, place, argument, self.needs[parameter].bytes)?;
                }
                arriving.insert(place, self.needs[parameter]);
            }
        }
        Ok(arriving)
    }
}
