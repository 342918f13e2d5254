//! The registers and stack slots at one point in a function, and how instructions change them.

use objwright_core::target::decode::{
    Address, Condition, Effect, Instruction, Machine, Operand, Register, RegisterSet,
};

use super::image::Image;
use super::value::{Place, Table, Value};

/// Bounds the cost of a state. More room is left for the addresses of tables, and the most for saved registers.
const REMEMBERED_SLOTS: usize = 48;

#[derive(Clone, Debug)]
pub struct State {
    machine: Machine,
    registers: [Value; 65],
    /// The 8-byte slots that hold a value from entry or an address.
    slots: Vec<(Place, Value)>,
    comparison: Option<(Register, Operand)>,
}

/// Closes the gap in the DWARF numbers, between 32 and 64.
fn index(Register(number): Register) -> usize {
    usize::from(if number >= 64 { number - 32 } else { number })
}

impl State {
    pub fn on_entry(machine: Machine, preserved: RegisterSet) -> State {
        let mut state = State { machine, registers: [Value::Unknown; 65], slots: Vec::new(), comparison: None };
        let (top, return_address) = (Place::in_frame(-machine.call_size()), machine.return_address());
        for register in preserved.iter() {
            state.set(register, Value::Entry(register));
        }
        state.set(machine.stack_pointer(), Value::Stack(top));
        match machine {
            Machine::X86_64 => state.slots.push((top, Value::Entry(return_address))),
            Machine::AArch64 => state.set(return_address, Value::Entry(return_address)),
        }
        state
    }

    pub fn get(&self, register: Register) -> Value {
        self.registers[index(register)]
    }

    pub fn set(&mut self, register: Register, value: Value) {
        self.registers[index(register)] = value;
        self.comparison.take_if(|&mut (left, right)| left == register || right == Operand::Register(register));
    }

    pub fn stack_pointer(&self) -> Value {
        self.get(self.machine.stack_pointer())
    }

    pub fn has_frame(&self) -> bool {
        self.stack_pointer() != Value::Stack(Place::in_frame(-self.machine.call_size()))
    }

    pub fn move_stack_pointer(&mut self, amount: i64) {
        self.set(self.machine.stack_pointer(), self.stack_pointer().plus(amount));
    }

    pub fn operand(&self, operand: Operand) -> Value {
        match operand {
            Operand::Register(register) => self.get(register),
            Operand::Constant(constant) => Value::Constant(constant),
            Operand::Unknown => Value::Unknown,
        }
    }

    pub fn slot(&self, address: Value) -> Value {
        let slot = self.slots.iter().find(|&&(place, _)| Value::Stack(place) == address);
        slot.map_or(Value::Unknown, |&(_, value)| value)
    }

    /// The offset from the canonical frame address of a slot that holds `value`.
    pub fn slot_of(&self, value: Value) -> Option<i64> {
        self.slots.iter().find(|&&(place, held)| place.base == 0 && held == value).map(|(place, _)| place.offset)
    }

    /// Whether an effect stores the caller's value of a register through a pointer that is not into the stack.
    pub fn is_context_save(&self, effect: Effect) -> bool {
        let Effect::Store { from, address, .. } = effect else { return false };
        let is_ordinary =
            |register: Register| register != self.machine.return_address() && register != self.machine.frame_pointer();
        matches!(self.operand(from), Value::Entry(register) if is_ordinary(register))
            && !self.operand(address.base).is_on_stack()
    }

    /// Keeps what is true of both states, and tells whether this one changed.
    pub fn join(&mut self, other: &State) -> bool {
        let mut changed = self.comparison.take_if(|comparison| Some(*comparison) != other.comparison).is_some();
        for (value, &other) in self.registers.iter_mut().zip(&other.registers) {
            let joined = value.join(other);
            changed |= std::mem::replace(value, joined) != joined;
        }
        if self.slots != other.slots {
            let count = self.slots.len();
            self.slots.retain(|slot| other.slots.contains(slot));
            changed |= self.slots.len() != count;
        }
        changed
    }

    pub fn execute(&mut self, instruction: &Instruction, image: &Image) {
        for &effect in &instruction.effects {
            match effect {
                Effect::Copy { to, from } => self.set(to, self.operand(from)),
                Effect::Compute { to, operation, left, right } => {
                    self.set(to, self.operand(left).apply(operation, self.operand(right), instruction.address));
                }
                Effect::Extend { to, from, bytes, signed } => self.set(to, self.operand(from).extend(bytes, signed)),
                Effect::Load { to, address, bytes, signed } => self.set(to, self.load(address, bytes, signed, image)),
                Effect::Store { from, address, bytes } => self.store(self.operand(from), address, bytes, image),
                Effect::Compare { left, right } => self.comparison = Some((left, right)),
                Effect::ChangeFlags => self.comparison = None,
            }
        }
    }

    fn load(&self, address: Address, bytes: u8, signed: bool, image: &Image) -> Value {
        let base = self.operand(address.base);
        let Some(index) = address.index else {
            return match base.plus(address.offset) {
                // A compiler that knows a switch's index may still go through the table.
                Value::Constant(start) if signed && bytes == 4 && image.contains(start) => {
                    Value::Element(Table { address: start as u32, origin: 0, last: 0, entry_size: 4, signed, shift: 0 })
                }
                _ if bytes < 8 => Value::Unknown,
                Value::Constant(slot) if image.constant_pointers.contains(&slot) => {
                    image.read(slot, 8).map_or(Value::Unknown, Value::Constant)
                }
                place => self.slot(place),
            };
        };
        let table = |start: Value, index: Value| match start.plus(address.offset) {
            Value::Constant(start) if image.contains(start) && (1..=8).contains(&bytes) => {
                let last = if let Value::AtMost(last) = index { last } else { u16::MAX };
                Some(Value::Element(Table {
                    address: start as u32,
                    origin: 0,
                    last,
                    entry_size: bytes,
                    signed,
                    shift: 0,
                }))
            }
            _ => None,
        };
        let index = self.get(index);
        let swapped = || table(index, base).filter(|_| address.shift == 0);
        match (self.indexed_place(address), bytes) {
            (place @ Value::Stack(_), 8..) => self.slot(place),
            _ => table(base, index).or_else(swapped).unwrap_or(Value::Unknown),
        }
    }

    fn indexed_place(&self, address: Address) -> Value {
        match address.index.map_or(Value::Constant(0), |index| self.get(index)) {
            Value::Constant(index) => {
                self.operand(address.base).plus(address.offset).plus((index << address.shift) as i64)
            }
            _ => Value::Unknown,
        }
    }

    fn store(&mut self, value: Value, address: Address, bytes: u16, image: &Image) {
        let Value::Stack(place) = self.indexed_place(address) else { return };
        // On a path that never runs, a pointer into an array can seem to reach the saved registers.
        let frame_bases = [self.machine.stack_pointer(), self.machine.frame_pointer()].map(Operand::Register);
        let is_direct = address.index.is_none() && frame_bases.contains(&address.base);
        self.slots.retain(|&(slot, held)| {
            let overlaps =
                slot.base == place.base && (-7..i64::from(bytes)).contains(&slot.offset.wrapping_sub(place.offset));
            !overlaps || (!is_direct && matches!(held, Value::Entry(_)))
        });
        let room = match value {
            Value::Entry(_) => 4 * REMEMBERED_SLOTS,
            Value::Stack(_) | Value::Element(_) => REMEMBERED_SLOTS,
            Value::Constant(constant) if image.contains(constant) => 2 * REMEMBERED_SLOTS,
            _ => 0,
        };
        if bytes >= 8 && self.slots.len() < room {
            self.slots.push((place, value));
        }
    }

    /// Learns from a branch: the bound of a table's index, or where a probing loop leaves the stack pointer.
    pub fn assume(&mut self, condition: Condition) {
        let Some((left, right)) = self.comparison else { return };
        let stack_pointer = self.machine.stack_pointer();
        let bound = match (condition, self.get(left), self.operand(right)) {
            (Condition::Equal, _, value) if left == stack_pointer => return self.set(stack_pointer, value),
            (Condition::Equal, value, _) if right == Operand::Register(stack_pointer) => {
                return self.set(stack_pointer, value);
            }
            (_, Value::Entry(_) | Value::Stack(_) | Value::Varies | Value::Element(Table { origin: 1.., .. }), _) => {
                return;
            }
            (Condition::AtMost, _, Value::Constant(limit)) => limit,
            (Condition::Below, _, Value::Constant(limit)) => limit.wrapping_sub(1),
            _ => return,
        };
        if let Ok(bound) = u16::try_from(bound) {
            self.registers[index(left)] = Value::AtMost(bound);
        }
    }

    /// The effect of a callee that preserves the given registers.
    ///
    /// Addresses survive in the others too: code that uses one after the call knows that the callee leaves it alone.
    pub fn call(&mut self, preserved: RegisterSet) {
        for register in self.machine.data_registers().with(self.machine.return_address()).iter() {
            let is_lost = register == Register(0) || matches!(self.get(register), Value::Entry(_) | Value::AtMost(_));
            if is_lost && !preserved.contains(register) {
                self.set(register, Value::Unknown);
            }
        }
        self.comparison = None;
        if let Value::Stack(top) = self.stack_pointer() {
            // Go's AArch64 frames keep the frame pointer in the word below the stack pointer.
            let lowest = top.offset.wrapping_add(self.machine.call_size() - 8);
            self.slots.retain(|(slot, _)| slot.base != top.base || slot.offset >= lowest);
        }
    }
}
