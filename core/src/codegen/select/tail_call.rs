//! Calls that become jumps: those that must, and those that happen to fit.
//!
//! Where the callee pops, the top of the argument area stays put and its bottom moves, return address and all. An
//! area that grows does so into room that the frame leaves at its own top.

use super::Selector;
use super::call::Scratch;
use super::passing::Base;
use crate::codegen::convention::{Convention, Part, Place, Via};
use crate::codegen::machine::{Anchor, Operand, Operation, Register, RegisterSet, VReg};
use crate::error::{Error, Result};
use crate::ir::{Block, Call, CallFlags, FunctionFlags, Linkage, Opcode, ParameterFlags, Slot, Type, Value};

impl Selector<'_> {
    /// Whether the call must be a jump if it stands in tail position.
    pub(super) fn is_guaranteed(&self, call: &Call) -> bool {
        call.flags.contains(CallFlags::MUST_TAIL)
            || self.convention.guarantees_tail_calls
                && call.flags.contains(CallFlags::TAIL)
                && call.convention == self.convention.number
    }

    /// Makes the call before the `Return` that is the root a jump, if it can be one.
    pub(super) fn try_tail_call(&mut self) -> Result<bool> {
        let is_silent = |&value: &Value| {
            self.at(value).opcode == Opcode::LifetimeEnd
                || self.source(value) != value
                || self.convention.guarantees_tail_calls && !self.at(value).has_effect()
        };
        let Some(place) = self.pending.iter().rposition(|value| !is_silent(value)) else { return Ok(false) };
        let value = self.pending[place];
        if self.at(value).opcode != Opcode::Call {
            return Ok(false);
        }
        let call = &self.function.calls[self.at(value).call()];
        let is_in_position = || call.flags.contains(CallFlags::TAIL) && self.returns_result_of(value, call);
        let must = call.flags.contains(CallFlags::MUST_TAIL) || self.is_guaranteed(call) && is_in_position();
        if !(must || self.context.optimize && is_in_position() && self.may_be_sibling(value)) {
            return Ok(false);
        }
        let outcome = self.with_scratch(|selector, scratch| {
            let (convention, in_memory) = selector.assign(call, scratch)?;
            let is_sibling = || {
                scratch.arguments.stack_size <= convention.stack_start.min(selector.convention.stack_start)
                    && scratch.arguments.error.is_none()
                    && !in_memory
                    && convention.can_take_over_from(selector.convention)
            };
            if !must && !is_sibling() {
                return Ok(false);
            }
            match selector.check_jump(value, call, in_memory, scratch) {
                Ok(register) => {
                    (selector.root, selector.pending) = (value, &selector.pending[..place]);
                    selector.tail_call(value, (convention, in_memory), register, scratch).map(|()| true)
                }
                Err(reason) if must => Err(no_jump(reason)),
                Err(_) => Ok(false),
            }
        });
        outcome.map_err(|error| error.or_at(self.at(value).origin))
    }

    fn returns_result_of(&self, value: Value, call: &Call) -> bool {
        let returned = self.function.operands(self.root);
        let extension = ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND;
        let own = self.context.header.signature.result;
        let is_forwarded = returned.iter().map(|&part| self.source_of_copy(part)).eq(self.function.results(value))
            && (own.ty == call.result.ty || own.ty != Type::I1 && !own.flags.intersects(extension))
            && call.result.flags.contains(own.flags & extension);
        is_forwarded || returned.iter().all(|&part| self.at(part).opcode == Opcode::Undefined)
    }

    fn may_be_sibling(&self, value: Value) -> bool {
        let callee = self.at(self.function.operands(value)[0]);
        // A jump to an absent weak symbol does not link on every target.
        let is_weak = callee.opcode == Opcode::Symbol && {
            let symbol = &self.context.module.symbols[callee.symbol()];
            symbol.linkage == Linkage::Weak && !symbol.is_defined()
        };
        !self.context.has(FunctionFlags::NO_TAIL_CALLS)
            && !self.out.needs.returns_twice
            && !is_weak
            && callee.opcode != Opcode::Assembly
            && self.scratch.entry.result_pointer == VReg::NONE
            && self.scratch.entry.arguments.error.is_none()
    }

    /// The register for an indirect callee, or why the call cannot be a jump.
    fn check_jump(
        &self,
        value: Value,
        call: &Call,
        in_memory: bool,
        scratch: &Scratch,
    ) -> std::result::Result<Register, &'static str> {
        let (entry, arguments) = (&self.scratch.entry, &scratch.arguments);
        let owed = (self.convention.preserved | self.convention.preserved_low_half) - self.out.needs.results;
        let uses_float_stack = scratch.results.parts.iter().any(|part| part.place == Place::FloatStack);
        if self.context.header.signature.result.ty != call.result.ty && (in_memory || uses_float_stack)
            || !(scratch.results.registers & owed).is_empty()
        {
            return Err("its result does not come back as its caller's does");
        }
        if arguments.stack_size > entry.arguments.stack_size && !self.convention.callee_pops {
            return Err("it has more stack arguments than its caller, and the callee does not pop them");
        }
        if arguments.stack_alignment > 16 && self.convention.callee_pops {
            return Err("a stack argument is aligned to more than 16 bytes");
        }
        if arguments.error.is_some() != entry.arguments.error.is_some() {
            return Err("it must take `swifterror` exactly when its caller does");
        }
        for (part, &argument) in
            arguments.parts[usize::from(in_memory)..].iter().zip(&self.function.operands(value)[1..])
        {
            match (part.via, part.place) {
                (Via::Reference | Via::Copy { .. }, _) => return Err("it passes the address of a copy"),
                // The epilogue puts back what the register held on entry.
                (_, Place::Register(register)) if owed.contains(register) && !self.arrived_in(argument, part) => {
                    return Err("it changes an argument in a register that its caller must preserve");
                }
                _ => {}
            }
        }
        if call.forwards_unnamed() && entry.unnamed.iter().any(|&(_, register)| arguments.registers.contains(register))
        {
            return Err("it has an argument where its caller's variadic ones lie");
        }
        if self.is_direct(value) {
            return Ok(Register::NONE);
        }
        let busy: RegisterSet = owed | arguments.registers | entry.unnamed.iter().map(|&(_, it)| it).collect();
        let candidates = [self.machine.tail_call_register].into_iter().chain(self.machine.registers[0].iter().copied());
        let reserved = RegisterSet::of(&[self.machine.frame_pointer, self.machine.base_pointer])
            | self.context.reserved
            | self.convention.go.map(|go| go.goroutine).into_iter().collect();
        candidates.into_iter().find(|&it| !(busy | reserved).contains(it)).ok_or("no register is free for the callee")
    }

    /// Whether `value` is the parameter that arrived in this part's place.
    fn arrived_in(&self, value: Value, part: &Part) -> bool {
        let (entry, parameters) = (&self.scratch.entry, self.function.parameters(Block::ENTRY));
        let parts = &entry.arguments.parts[usize::from(entry.has_hidden_result)..];
        parameters
            .iter()
            .position(|&parameter| parameter == value)
            .is_some_and(|index| parts[index].place == part.place)
    }

    fn tail_call(
        &mut self,
        value: Value,
        (convention, in_memory): (&Convention, bool),
        callee_register: Register,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (call, arguments) = (&self.function.calls[self.at(value).call()], &self.function.operands(value)[1..]);
        let popped = convention.popped_bytes(&scratch.arguments, self.machine.return_address_size());
        let shift = self.out.needs.popped.unwrap_or(0) as i32 - popped.unwrap_or(0) as i32;
        if shift < 0 && self.context.has(FunctionFlags::SIGN_RETURN_ADDRESS | FunctionFlags::SIGN_LEAF_RETURN_ADDRESS) {
            return Err(no_jump("it has more stack arguments than its caller, which signs its return address"));
        }
        self.out.needs.headroom = self.out.needs.headroom.max(shift.min(0).unsigned_abs());
        self.lend(scratch.arguments.registers);
        if scratch.arguments.stack_size != 0 {
            scratch.arguments.shift(shift);
            self.stage_arguments(&mut scratch.arguments.parts[usize::from(in_memory)..], arguments, shift);
        }
        let instruction = self.callee(Operation::TailCall, value, callee_register, &mut scratch.operands);
        let hidden = in_memory.then_some(self.scratch.entry.result_pointer);
        self.pass_arguments(call, arguments, (convention, hidden), Anchor::Incoming, scratch);
        if call.forwards_unnamed() {
            for &(register, fixed) in &self.scratch.entry.unnamed {
                scratch.operands.push(Operand::read(register, self.out.registers[register].width).in_register(fixed));
            }
        }
        self.emit(instruction.with_immediate(shift), &scratch.operands);
        Ok(())
    }

    /// Copies through slots what is passed by value, which may overlap the argument area, and what would overwrite
    /// the return address. That word goes where the return address will, and the two are swapped at the jump.
    fn stage_arguments(&mut self, parts: &mut [Part], arguments: &[Value], shift: i32) {
        let word = if shift < 0 { self.machine.return_address_size() as i32 } else { 0 };
        let mut staged: Vec<(Slot, i32, i32)> = Vec::new();
        for (part, &argument) in parts.iter_mut().zip(arguments) {
            match part.place {
                Place::ByValue { offset, size } if !self.arrived_in(argument, part) => {
                    let slot = self.out.new_slot(size.into(), 16);
                    self.copy_pointee(argument, (Anchor::Slot(slot), 0), size);
                    staged.push((slot, offset as i32, offset as i32 + size as i32));
                }
                Place::Memory(offset) if word != 0 && offset as i32 == -word => {
                    part.place = Place::Memory((shift - word) as u32);
                }
                Place::Memory(offset) if word != 0 && offset as i32 == -16 && part.width == 16 => {
                    let (slot, source) = (self.out.new_slot(16, 16), self.register(argument));
                    self.store(source, 16, Base::Anchor(Anchor::Slot(slot)), 0);
                    part.place = Place::ByValue { offset, size: 16 };
                    staged.push((slot, -16, 0));
                }
                _ => {}
            }
        }
        for (slot, start, end) in staged {
            let [low, high] = [-word, 0].map(|cut| cut.clamp(start, end));
            for (from, to, moved_by) in [(start, low, 0), (low, high, shift), (high, end, 0)] {
                let source = (Base::Anchor(Anchor::Slot(slot)), (from - start) as u32);
                self.copy_memory(source, (Anchor::Incoming, (from + moved_by) as u32), (to - from) as u32);
            }
        }
    }
}

fn no_jump(reason: &str) -> Error {
    Error::new(format!("this guaranteed tail call cannot be made as a jump: {reason}"))
}
