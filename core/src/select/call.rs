//! Calls, tail calls and what comes back from them.

use std::mem::take;

use super::{Selector, class_of, width_of};
use crate::convention::{Assignment, Convention, Part, Place};
use crate::error::{Error, Result};
use crate::ir::{Call, CallFlags, ConventionNumber, FunctionFlags, Linkage, Opcode, ParameterFlags, Slot, Type, Value};
use crate::machine::{Anchor, Class, Instruction, InstructionFlags, Operand, Operation, Register, VReg};
use crate::options::Architecture;
use crate::target::Features;

/// A larger `byval` argument is copied by a loop.
const MOST_UNROLLED_BYTES: u32 = 192;

#[derive(Default)]
pub(super) struct Scratch {
    arguments: Assignment,
    results: Assignment,
    operands: Vec<Operand>,
    /// The memory for the large result of each invoke, by its normal successor's first instruction.
    invoke_slots: Vec<(Value, Slot)>,
}

/// Memory at a known distance from an anchor or a register.
#[derive(Clone, Copy)]
pub(super) enum Base {
    Anchor(Anchor),
    Register(VReg),
}

impl Selector<'_> {
    /// A call whose arguments and result have been dealt into `scratch`. Returns whether the result is in memory.
    fn assign(&self, call: &Call, scratch: &mut Scratch) -> Result<(&'static Convention, bool)> {
        let (convention, types) = (self.machine.convention(call.convention)?, &self.context.module.types);
        let parameters = &self.function.arguments[call.arguments.range()];
        if self.context.features.contains(Features::AVX) {
            super::entry::refuse_wide_vectors(call.convention, parameters, call.result)?;
        }
        let in_memory = scratch.results.assign_result(convention, types, call.result);
        scratch.arguments.assign_arguments(convention, types, parameters, in_memory)?;
        Ok((convention, in_memory))
    }

    fn with_scratch<T>(&mut self, work: impl FnOnce(&mut Self, &mut Scratch) -> T) -> T {
        let mut scratch = take(&mut self.scratch.call);
        scratch.operands.clear();
        let outcome = work(self, &mut scratch);
        self.scratch.call = scratch;
        outcome
    }

    pub(super) fn call(&mut self, value: Value) -> Result<()> {
        // A constant that later instructions need is cheaper to make again than to keep across the call.
        self.scratch.recent.clear();
        self.with_scratch(|selector, scratch| selector.plain_call(value, scratch))
    }

    fn plain_call(&mut self, value: Value, scratch: &mut Scratch) -> Result<()> {
        let call = &self.function.calls[self.at(value).call()];
        if call.flags.contains(CallFlags::MUST_TAIL) {
            return Err(Error::new("this `musttail` call cannot be made as a jump"));
        }
        let (convention, in_memory) = self.assign(call, scratch)?;
        let needs = &mut self.out.needs;
        needs.makes_calls = true;
        needs.outgoing_size = needs.outgoing_size.max(scratch.arguments.stack_size);
        needs.outgoing_alignment =
            needs.outgoing_alignment.max(scratch.arguments.stack_alignment).max(convention.stack_alignment);

        let is_invoke = self.at(value).opcode == Opcode::Invoke;
        let slot = in_memory.then(|| {
            let normal = self.function.edges(self.block).first().filter(|_| is_invoke);
            let receiver = normal.map(|edge| self.function.instructions(edge.target)[0]);
            let planned = scratch.invoke_slots.iter().rposition(|&(planned, _)| Some(planned) == receiver);
            planned.map_or_else(|| self.result_slot(call), |index| scratch.invoke_slots.swap_remove(index).1)
        });
        let hidden = slot.map(|slot| self.address_of(Anchor::Slot(slot), 0));
        let mut instruction = self.callee(Operation::Call, value, Register::NONE, &mut scratch.operands);
        self.pass_arguments(value, convention, hidden, Anchor::Outgoing, scratch);
        let mut clobbers = convention.clobbers();
        clobbers.whole |= scratch.results.registers();
        instruction.clobbers = self.out.intern_clobbers(clobbers);
        if call.flags.contains(CallFlags::RETURNS_TWICE) {
            instruction.flags |= InstructionFlags::RETURNS_TWICE;
        }
        if is_invoke {
            self.emit(instruction.with_immediate(call.handler.0 as i32), &scratch.operands);
        } else {
            self.take_results(instruction, value, slot, scratch);
        }
        Ok(())
    }

    fn result_slot(&mut self, call: &Call) -> Slot {
        let types = &self.context.module.types;
        self.out.new_slot(types.size(call.result.ty).next_multiple_of(16), types.alignment(call.result.ty).max(16))
    }

    /// The call instruction, with the callee as its anchor or else as the first of `operands`.
    fn callee(
        &mut self,
        operation: Operation,
        call: Value,
        fixed: Register,
        operands: &mut Vec<Operand>,
    ) -> Instruction {
        let (instruction, callee) = (Instruction::new(operation, 8), self.function.operands(call)[0]);
        if self.at(callee).opcode != Opcode::Symbol || self.at(callee).offset() != 0 {
            operands.push(Operand::read(self.register(callee), 8).in_register(fixed));
            return instruction;
        }
        let (module, id) = (self.context.module, self.at(callee).symbol());
        let number = module.symbols[id].convention;
        let is_foreign = number != ConventionNumber::C
            && self.machine.convention(number).is_ok_and(|it| !it.suits_lazy_binding(self.machine));
        let binds_now = is_foreign
            || self.context.architecture == Architecture::X86_64
                && (module.symbols[id].function_flags.contains(FunctionFlags::NON_LAZY_BIND)
                    || module.flags.runtime_through_got && module.symbols.is_runtime(id));
        instruction.anchored(if binds_now { self.symbol_anchor(id) } else { Anchor::Symbol(id) }, 0)
    }

    /// Stores the stack arguments in `area` and adds the others to the operands.
    fn pass_arguments(
        &mut self,
        call: Value,
        convention: &Convention,
        hidden: Option<VReg>,
        area: Anchor,
        scratch: &mut Scratch,
    ) {
        let mut parts = scratch.arguments.parts.iter();
        if let Some(pointer) = hidden {
            match parts.next().map(|part| part.place) {
                Some(Place::Register(register)) => {
                    scratch.operands.push(Operand::read(pointer, 8).in_register(register))
                }
                Some(Place::Memory(offset)) => self.store(pointer, 8, Base::Anchor(area), offset),
                _ => {}
            }
        }
        for (part, &argument) in parts.zip(&self.function.operands(call)[1..]) {
            self.send(argument, part, Base::Anchor(area), &mut scratch.operands);
        }
        let flags = self.function.calls[self.at(call).call()].flags;
        if let Some(register) = convention.float_count.filter(|_| flags.contains(CallFlags::VARIADIC))
            && !flags.contains(CallFlags::MUST_TAIL)
        {
            let count = self.floating(Class::Integer, Instruction::constant(4, scratch.arguments.taken[1] as u64));
            scratch.operands.push(Operand::read(count, 4).in_register(register));
        }
    }

    /// Sends one part of an argument or result on its way.
    pub(super) fn send(&mut self, value: Value, part: &Part, memory: Base, operands: &mut Vec<Operand>) {
        if self.at(value).opcode == Opcode::Undefined && part.place != Place::FloatStack {
            return;
        }
        let signed = part.flags.contains(ParameterFlags::SIGN_EXTEND);
        let asks = part.flags.intersects(ParameterFlags::SIGN_EXTEND | ParameterFlags::ZERO_EXTEND);
        let extends = part.ty == Type::I1 || asks && part.ty.is_integer_like() && part.ty.bits() < 32;
        let register = match (part.place, self.function.constant(value)) {
            (Place::Register(_), Some(bits)) if extends => {
                let bits = if signed { part.ty.sign_extend(bits) as u32 } else { bits as u32 };
                self.floating(Class::Integer, Instruction::constant(4, bits.into()))
            }
            _ if extends => (self.machine.extend)(self, value, signed),
            (Place::Register(_), _) => self.floating_register(value),
            (Place::ByValue { offset, size }, _) => {
                let Base::Anchor(area) = memory else { return };
                return self.copy_by_value(value, area, offset, size);
            }
            _ => self.register(value),
        };
        match part.place {
            Place::Register(fixed) => operands.push(Operand::read(register, width_of(part.ty)).in_register(fixed)),
            Place::Memory(offset) => self.store(register, if extends && asks { 4 } else { part.width }, memory, offset),
            _ => self.float_stack(Operation::PushFloatStack, part.ty, Operand::read(register, width_of(part.ty))),
        }
    }

    fn copy_by_value(&mut self, pointer: Value, area: Anchor, offset: u32, size: u32) {
        if area == Anchor::Incoming {
            // Tail calls have put what they copy in a safe place, or found it in the right one.
            return;
        }
        match self.anchor(pointer, 0) {
            Some((anchor @ Anchor::Slot(_), start @ 0..)) => {
                self.copy_memory((Base::Anchor(anchor), start as u32), (area, offset), size)
            }
            _ => {
                let source = self.register(pointer);
                self.copy_memory((Base::Register(source), 0), (area, offset), size);
            }
        }
    }

    fn copy_memory(&mut self, (source, start): (Base, u32), (area, offset): (Anchor, u32), size: u32) {
        if size > MOST_UNROLLED_BYTES {
            let source = match source {
                Base::Anchor(anchor) => self.address_of(anchor, start as i32),
                Base::Register(register) => register,
            };
            return (self.machine.copy_to_frame)(self, source, (area, offset as i32), size);
        }
        let mut done: u32 = 0;
        while done < size {
            let width = (1u32 << (size - done).ilog2()).min(16) as u8;
            let piece = self.temporary(if width == 16 { Class::Float } else { Class::Integer }, width.max(4));
            self.load(piece, width, source, start + done);
            self.store(piece, width, Base::Anchor(area), offset + done);
            done += u32::from(width);
        }
    }

    pub(super) fn load(&mut self, destination: VReg, width: u8, base: Base, offset: u32) {
        self.access(Operation::Load, Operand::write(destination, width), base, offset);
    }

    pub(super) fn store(&mut self, source: VReg, width: u8, base: Base, offset: u32) {
        self.access(Operation::Store, Operand::read(source, width), base, offset);
    }

    fn access(&mut self, operation: Operation, data: Operand, base: Base, offset: u32) {
        let instruction = Instruction::new(operation, data.width).anchored(Anchor::None, offset as i32);
        match base {
            Base::Anchor(anchor) => self.emit(Instruction { anchor, ..instruction }, &[data]),
            Base::Register(base) => self.emit(instruction, &[data, Operand::read(base, 8)]),
        }
    }

    fn float_stack(&mut self, operation: Operation, ty: Type, operand: Operand) {
        let slot = self.scratch_slot();
        self.emit(Instruction::new(operation, ty.bytes() as u8).anchored(Anchor::Slot(slot), 0), &[operand]);
    }

    /// Emits `instruction` with the definitions of the results in registers, then fetches the others.
    fn take_results(&mut self, instruction: Instruction, value: Value, slot: Option<Slot>, scratch: &mut Scratch) {
        let results = || scratch.results.parts.iter().zip(self.function.results(value));
        let (function, parts) = (self.function, &scratch.results.parts);
        let wanted: smallvec::SmallVec<[(Part, Value); 4]> = results()
            .filter(|&(part, result)| part.place == Place::FloatStack || self.is_demanded(result))
            .map(|(&part, result)| (part, result))
            .collect();
        debug_assert_eq!(parts.len(), function.results(value).len());
        for &(part, result) in &wanted {
            if let Place::Register(register) = part.place {
                scratch
                    .operands
                    .push(Operand::write(self.destination(result), width_of(part.ty)).in_register(register));
            }
        }
        self.emit(instruction, &scratch.operands);
        for (part, result) in wanted {
            let register = self.destination(result);
            match (part.place, slot) {
                (Place::Memory(offset), Some(slot)) => {
                    self.load(register, part.width, Base::Anchor(Anchor::Slot(slot)), offset)
                }
                (Place::FloatStack, _) => {
                    self.float_stack(Operation::PopFloatStack, part.ty, Operand::write(register, width_of(part.ty)));
                }
                _ => {}
            }
        }
    }

    pub(super) fn invoke_result(&mut self, value: Value) -> Result<()> {
        let invoke = self.function.terminator(self.graph.predecessors(self.block)[0]);
        let call = &self.function.calls[self.at(invoke).call()];
        self.with_scratch(|selector, scratch| {
            let (_, in_memory) = selector.assign(call, scratch)?;
            let slot = in_memory.then(|| selector.result_slot(call));
            scratch.invoke_slots.extend(slot.map(|slot| (value, slot)));
            selector.take_results(Instruction::new(Operation::Receive, 0), value, slot, scratch);
            Ok(())
        })
    }

    pub(super) fn caught(&mut self, value: Value) -> Result<()> {
        // The unwinder delivers the exception and the selector where C returns two integers.
        let registers = self.machine.convention(ConventionNumber::C)?.results[0];
        let mut operands: smallvec::SmallVec<[Operand; 2]> = smallvec::SmallVec::new();
        for (result, &register) in self.function.results(value).zip(registers) {
            if self.is_demanded(result) {
                operands
                    .push(Operand::write(self.destination(result), width_of(self.at(result).ty)).in_register(register));
            }
        }
        self.emit(Instruction::new(Operation::Receive, 0), &operands);
        Ok(())
    }

    /// Makes the call before the `Return` that is the root a jump, if it can be one.
    pub(super) fn try_tail_call(&mut self) -> Result<bool> {
        let is_silent = |&value: &Value| self.at(value).opcode == Opcode::LifetimeEnd || self.source(value) != value;
        let Some(place) = self.pending.iter().rposition(|value| !is_silent(value)) else { return Ok(false) };
        let value = self.pending[place];
        if self.at(value).opcode != Opcode::Call {
            return Ok(false);
        }
        let call = &self.function.calls[self.at(value).call()];
        let must = call.flags.contains(CallFlags::MUST_TAIL);
        if !(must || call.flags.contains(CallFlags::TAIL) && self.may_be_sibling(value, call)) {
            return Ok(false);
        }
        self.with_scratch(|selector, scratch| {
            let (convention, in_memory) =
                selector.assign(call, scratch).map_err(|error| error.or_at(selector.at(value).position))?;
            let uses_float_stack = scratch.results.parts.iter().any(|part| part.place == Place::FloatStack);
            let returns_same = selector.context.header.signature.result.ty == call.result.ty;
            let fits = scratch.arguments.stack_size == 0
                && !in_memory
                && (returns_same || !uses_float_stack)
                && convention.can_take_over_from(selector.convention, scratch.arguments.registers());
            if must || fits {
                (selector.root, selector.pending) = (value, &selector.pending[..place]);
                selector.tail_call(value, convention, in_memory, scratch);
            }
            Ok(must || fits)
        })
    }

    fn may_be_sibling(&self, value: Value, call: &Call) -> bool {
        let (returned, callee) = (self.function.operands(self.root), self.at(self.function.operands(value)[0]));
        let extension = ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND;
        let own = self.context.header.signature.result;
        let is_forwarded = returned.iter().map(|&part| self.source_of_copy(part)).eq(self.function.results(value))
            && (own.ty == call.result.ty || own.ty != Type::I1 && !own.flags.intersects(extension))
            && call.result.flags.contains(own.flags & extension);
        // A jump to an absent weak symbol does not link on every target.
        let is_weak = callee.opcode == Opcode::Symbol && {
            let symbol = &self.context.module.symbols[callee.symbol()];
            symbol.linkage == Linkage::Weak && !symbol.is_defined()
        };
        self.context.optimize
            && !self.context.has(FunctionFlags::NO_TAIL_CALLS)
            && !self.out.needs.returns_twice
            && !is_weak
            && callee.opcode != Opcode::Assembly
            && self.scratch.entry.result_pointer == VReg::NONE
            && (is_forwarded || returned.iter().all(|&part| self.at(part).opcode == Opcode::Undefined))
    }

    fn tail_call(&mut self, value: Value, convention: &Convention, in_memory: bool, scratch: &mut Scratch) {
        // What is passed by value may overlap the argument area, so it goes through a slot.
        let mut staged: Vec<(Slot, u32, u32)> = Vec::new();
        for (part, &argument) in
            scratch.arguments.parts[usize::from(in_memory)..].iter().zip(&self.function.operands(value)[1..])
        {
            if let Place::ByValue { offset, size } = part.place
                && self.incoming_place(argument) != Some(part.place)
            {
                let slot = self.out.new_slot(size.into(), 16);
                self.copy_by_value(argument, Anchor::Slot(slot), 0, size);
                staged.push((slot, offset, size));
            }
        }
        for (slot, offset, size) in staged {
            self.copy_memory((Base::Anchor(Anchor::Slot(slot)), 0), (Anchor::Incoming, offset), size);
        }
        let instruction =
            self.callee(Operation::TailCall, value, self.machine.tail_call_register, &mut scratch.operands);
        let hidden = in_memory.then_some(self.scratch.entry.result_pointer);
        self.pass_arguments(value, convention, hidden, Anchor::Incoming, scratch);
        if self.function.calls[self.at(value).call()].flags.contains(CallFlags::MUST_TAIL | CallFlags::VARIADIC) {
            for &(register, fixed) in &self.scratch.entry.unnamed {
                scratch.operands.push(Operand::read(register, self.out.registers[register].width).in_register(fixed));
            }
        }
        self.emit(instruction, &scratch.operands);
    }

    pub(super) fn return_from_function(&mut self, value: Value) -> Result<()> {
        if self.try_tail_call()? {
            return Ok(());
        }
        self.with_scratch(|selector, scratch| {
            let pointer = selector.scratch.entry.result_pointer;
            // Backwards, so that the first float on the x87 stack ends on top.
            let returned = selector.function.operands(value).iter().enumerate();
            let on_float_stack =
                selector.scratch.entry.results.parts.iter().any(|part| part.place == Place::FloatStack);
            let mut send = |(index, &part_value): (usize, &Value)| {
                let part = selector.scratch.entry.results.parts[index];
                debug_assert_eq!(class_of(part.ty), class_of(selector.at(part_value).ty));
                selector.send(part_value, &part, Base::Register(pointer), &mut scratch.operands);
            };
            if on_float_stack {
                returned.rev().for_each(&mut send)
            } else {
                returned.for_each(&mut send)
            }
            if let (Some(pointer), Some(register)) = (pointer.get(), selector.convention.struct_return_result) {
                scratch.operands.push(Operand::read(pointer, 8).in_register(register));
            }
            selector.emit(Instruction::new(Operation::Return, 0), &scratch.operands);
        });
        Ok(())
    }
}
