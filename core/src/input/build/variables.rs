//! Variables. Each is a stack slot that is only loaded and stored, and that the optimiser turns into values.

use super::operations::held;
use super::{FunctionBuilder, Owner, Type, Value};
use crate::error::{Error, Result};
use crate::input::construct::Access;
use crate::ir::{self, Block, CallFlags, Flags, Instruction, Opcode, Ordering, Slot, SlotData};

pub(super) const ALIGNED: Access = Access { is_volatile: false, ordering: Ordering::NotAtomic, alignment: None };

/// A scalar or vector that can be assigned any number of times, in any block. It lives in registers when it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    owner: Owner,
    address: ir::Value,
}

/// The values that variables were last seen to have, so that most reads need no load.
#[derive(Default)]
pub(super) struct Latest {
    /// By slot: the stretch in which the value was seen. `None` for a variable that a debugger may change.
    values: Vec<Option<(u64, ir::Value)>>,
    /// Counts the stretches of code that can be entered only at the top.
    stretch: u64,
}

impl Latest {
    pub fn clear(&mut self) {
        self.values.clear();
    }

    pub fn start_stretch(&mut self) {
        self.stretch += 1;
    }

    fn follow(&mut self, slot: Slot) {
        self.values.resize(slot.index(), None);
        self.values.push(Some((self.stretch, ir::Value::NONE)));
    }

    fn get(&self, slot: Slot) -> Option<ir::Value> {
        let (stretch, value) = (*self.values.get(slot.index())?)?;
        value.get().filter(|_| stretch == self.stretch)
    }

    fn set(&mut self, slot: Slot, value: ir::Value) {
        if let Some(Some(seen)) = self.values.get_mut(slot.index()) {
            *seen = (self.stretch, value);
        }
    }
}

impl FunctionBuilder<'_> {
    /// A new variable, which is zero when the function starts.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let address = self.attempt("variable", |builder| {
            let address = builder.new_variable(ty)?;
            builder.scratch.latest.follow(builder.scratch.function[address].slot());
            Ok(address)
        });
        self.variable_handle(address)
    }

    /// The value that a variable has here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.compute("get", |builder| {
            let (address, ty) = builder.variable_address(variable)?;
            let slot = builder.function()[address].slot();
            let value = builder.scratch.latest.get(slot).unwrap_or_else(|| builder.code().load(ty, address, ALIGNED));
            builder.scratch.latest.set(slot, value);
            Ok(value)
        })
    }

    /// Assigns a value of the variable's type.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.effect("set", |builder| {
            let (address, ty) = builder.variable_address(variable)?;
            let value = builder.typed_operand(value, ty)?;
            // Some operations accept only constants, and whether a read passes for one must not depend on its block.
            let seen = if builder.function()[value].is_constant() { ir::Value::NONE } else { value };
            builder.scratch.latest.set(builder.scratch.function[address].slot(), seen);
            Ok(builder.code().store(address, value, ALIGNED))
        });
    }

    /// Returns its address.
    pub(super) fn new_variable(&mut self, ty: Type) -> Result<ir::Value> {
        let (ty, types) = (held(ty)?, &self.module.ir.types);
        let data = SlotData { is_variable: true, ..SlotData::new(types.size(ty), types.alignment(ty), ty) };
        let slot = self.scratch.function.slots.push(data);
        self.zeroed.push(slot);
        Ok(self.create(Instruction::slot_address(slot, 0)))
    }

    pub(super) fn variable_handle(&self, address: Option<ir::Value>) -> Variable {
        Variable { owner: self.owner, address: address.unwrap_or_default() }
    }

    fn variable_address(&self, Variable { owner, address }: Variable) -> Result<(ir::Value, ir::Type)> {
        if owner != self.owner {
            return Err(Error::new("this variable belongs to another function"));
        }
        Ok((address, self.function().slots[self.function()[address].slot()].ty))
    }

    /// Puts a piece before the entry block that zeroes the variables.
    pub(super) fn start_variables(&mut self) {
        if !self.zeroed.is_empty() {
            (self.origin, self.blocks.tail) = (self.prologue, Block::ENTRY);
            let last = self.code().cursor.restart(Block::ENTRY);
            for slot in std::mem::take(&mut self.zeroed) {
                let (address, zero) =
                    (self.create(Instruction::slot_address(slot, 0)), self.zero(self.function().slots[slot].ty));
                self.code().store(address, zero, ALIGNED);
            }
            let first = std::mem::replace(&mut self.scratch.function.blocks[Block::ENTRY].instructions, last);
            self.blocks.pieces.insert(0, (Block::ENTRY, first));
        }
        if self.function().calls.iter().any(|call| call.flags.contains(CallFlags::RETURNS_TWICE)) {
            keep_variables_in_memory(&mut self.scratch.function);
        }
    }
}

/// When a call returns for the second time, registers hold what they held the first time. C has its programmers say
/// `volatile`; here every variable keeps its latest value.
fn keep_variables_in_memory(function: &mut ir::Function) {
    for value in function.values.ids() {
        if matches!(function[value].opcode, Opcode::Load | Opcode::Store) {
            let address = function[function[value].address()];
            if address.opcode == Opcode::SlotAddress {
                function[value].flags |= Flags::VOLATILE;
            }
        }
    }
    function.slots.iter_mut().for_each(|slot| slot.is_variable = false);
}
