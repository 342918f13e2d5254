//! Calls and returns, and what comes back from a call.

use std::mem::take;

use super::passing::Base;
use super::{Selector, width_of};
use crate::codegen::context::Addressing;
use crate::codegen::convention::{Assignment, Convention, Part, Place};
use crate::codegen::machine::{
    Anchor, Class, Clobbers, Instruction, InstructionFlags, Operand, Operation, Register, RegisterSet, SpecialCall,
    VReg,
};
use crate::codegen::parts::class_of;
use crate::error::{Error, Result};
use crate::image::ConventionSummary;
use crate::ir::{
    Block, Call, CallFlags, ConventionNumber, FunctionFlags, Opcode, Parameter, ParameterFlags, SafepointId, Slot,
    Value,
};
use crate::options::CodeModel;

#[derive(Default)]
pub(super) struct Scratch {
    pub arguments: Assignment,
    pub results: Assignment,
    pub operands: Vec<Operand>,
    /// The memory for the large result of each invoke, by its normal successor's first instruction.
    invoke_slots: Vec<(Value, Slot)>,
    /// The call of a statepoint whose record is yet to be met, with its block.
    pub statepoint: Option<(Block, i32)>,
}

impl Selector<'_> {
    /// Deals a call's arguments and result into `scratch`. Also returns whether the result is in memory.
    pub(super) fn assign(&self, call: &Call, scratch: &mut Scratch) -> Result<(&'static Convention, bool)> {
        let is_variadic = call.flags.contains(CallFlags::VARIADIC);
        let convention = self.machine.convention(call.convention, self.context.abi)?.for_function(is_variadic)?;
        let convention = self.context.as_aligned(convention);
        let parameters = &self.function.arguments[call.arguments.range()];
        self.check_signature(convention, parameters, call.result)?;
        let vector_bits = self.context.vector_bits();
        (scratch.arguments.vector_bits, scratch.results.vector_bits) = (vector_bits, vector_bits);
        let (types, dealt) = (&self.context.module.types, (&mut scratch.arguments, &mut scratch.results));
        Ok((convention, convention.assign(types, (parameters, call.result), is_variadic, dealt)?))
    }

    #[inline]
    pub(super) fn check_signature(
        &self,
        convention: &Convention,
        parameters: &[Parameter],
        result: Parameter,
    ) -> Result<()> {
        let (mut all, number) = (parameters.iter().chain([&result]), convention.number);
        let extension = ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND;
        if convention.extends_to_word && all.any(|it| it.flags.intersects(extension) && it.ty.bits() < 64) {
            return Err(Error::unsupported(format!(
                "`signext` and `zeroext` are not supported under `{number}`: pass an `i64`"
            )));
        }

        Ok(())
    }

    pub(super) fn with_scratch<T>(&mut self, work: impl FnOnce(&mut Self, &mut Scratch) -> T) -> T {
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
        } else if call.flags.intersects(CallFlags::STACK_MAP | CallFlags::PATCH_POINT) {
            return self.patch_point(value, call, scratch);
        }
        let (convention, in_memory) = self.assign(call, scratch)?;
        let is_invoke = self.at(value).opcode == Opcode::Invoke;
        let slot = in_memory.then(|| {
            let normal = self.function.edges(self.block).first().filter(|_| is_invoke);
            let receiver = normal.map(|edge| self.function.instructions(edge.target)[0]);
            let planned = scratch.invoke_slots.iter().rposition(|&(planned, _)| Some(planned) == receiver);
            planned.map_or_else(|| self.result_slot(call), |index| scratch.invoke_slots.swap_remove(index).1)
        });
        let hidden = slot.map(|slot| self.address_of(Anchor::Slot(slot), 0));
        let mut clobbers = self.clobbers_of(convention, scratch);
        let mut instruction = if convention.go.is_some() == self.convention.go.is_some() {
            self.callee(Operation::Call, value, Register::NONE, &mut scratch.operands)
        } else {
            clobbers = Clobbers { whole: RegisterSet::ALL.without(self.machine.frame_pointer), ..Clobbers::default() };
            self.switch_stacks(value, convention, in_memory, scratch)?
        };
        self.make_room(convention, &scratch.arguments);
        self.pass_arguments(call, &self.function.operands(value)[1..], (convention, hidden), Anchor::Outgoing, scratch);
        if !convention.is_ordinary || self.convention.go.is_some() {
            if is_invoke {
                // The unwinder restores only what C preserves.
                let c = self.machine.conventions[0].clobbers();
                clobbers = Clobbers { whole: clobbers.whole | c.whole, upper_half: c.upper_half };
                self.out.needs.catches_from_popping |= convention.callee_pops;
            }
            let special = self.describe_call(convention, clobbers, &scratch.arguments);
            instruction.displacement = self.add_special_call(special);
        }
        if call.safepoint != SafepointId::NONE {
            let roots = self.function.roots.at(call.safepoint);
            let special = self.special_call(&mut instruction);
            (special.is_safepoint, special.pointer_slots) = (true, roots.into());
        } else if call.flags.contains(CallFlags::STATEPOINT) {
            self.special_call(&mut instruction);
            scratch.statepoint = Some((self.block, instruction.displacement));
        }
        instruction.clobbers = self.out.intern_clobbers(clobbers);
        if call.flags.contains(CallFlags::RETURNS_TWICE) {
            instruction.flags |= InstructionFlags::RETURNS_TWICE;
        }
        if is_invoke {
            self.emit(instruction.with_immediate(call.handler.0 as i32), &scratch.operands);
        } else {
            self.take_results(instruction, (value, value), slot, scratch);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn clobbers_of(&self, convention: &Convention, scratch: &Scratch) -> Clobbers {
        let mut clobbers = convention.clobbers();
        clobbers.whole |= scratch.results.registers;
        if self.has_wholes {
            // What a callee preserves of a float register is less than a whole.
            clobbers.whole |= Class::Float.registers();
        }
        if let Some((_, register)) = scratch.arguments.error {
            clobbers.whole.insert(register);
        }
        clobbers
    }

    /// Tells the frame of a call that is not a tail call.
    #[inline]
    pub(super) fn make_room(&mut self, convention: &Convention, arguments: &Assignment) {
        let popped = convention.popped_bytes(arguments, self.machine.return_address_size());
        let needs = &mut self.out.needs;
        needs.makes_calls = true;
        needs.calls_popping |= popped.is_some();
        needs.outgoing_size = needs.outgoing_size.max(popped.unwrap_or(arguments.stack_size));
        needs.outgoing_alignment =
            needs.outgoing_alignment.max(arguments.stack_alignment).max(convention.stack_alignment);
    }

    /// Notes that the code gives these registers a meaning, or loses them, so that the frame cannot rely on them.
    pub(super) fn lend(&mut self, registers: RegisterSet) {
        self.out.needs.pinned |= registers & RegisterSet::of(&[self.machine.frame_pointer, self.machine.base_pointer]);
        self.out.needs.lends_frame_pointer |= registers.contains(self.machine.frame_pointer);
    }

    pub(super) fn describe_call(&mut self, callee: &Convention, lost: Clobbers, arguments: &Assignment) -> SpecialCall {
        self.lend(lost.whole | arguments.registers);
        let summary = ConventionSummary {
            preserved: (callee.preserved | callee.preserved_low_half) - lost.whole,
            stack_alignment: callee.stack_alignment,
            popped: callee.popped_bytes(arguments, self.machine.return_address_size()),
        };
        let go = callee.go.filter(|_| self.convention.go.is_some());
        SpecialCall { callee: Some(summary), go, ..SpecialCall::default() }
    }

    fn special_call(&mut self, call: &mut Instruction) -> &mut SpecialCall {
        if call.displacement == 0 {
            call.displacement = self.add_special_call(SpecialCall::default());
        }
        &mut self.out.runtime.calls[call.displacement as usize - 1]
    }

    /// Returns the `displacement` by which a `Call` names it.
    pub(super) fn add_special_call(&mut self, special: SpecialCall) -> i32 {
        self.out.runtime.calls.push(special);
        self.out.runtime.calls.len() as i32
    }

    fn result_slot(&mut self, call: &Call) -> Slot {
        let types = &self.context.module.types;
        self.out.new_slot(types.size(call.result.ty).next_multiple_of(16), types.alignment(call.result.ty).max(16))
    }

    pub(super) fn is_direct(&self, call: Value) -> bool {
        let callee = self.at(self.function.operands(call)[0]);
        // Without veneers from the linker, a call reaches no further than an address does.
        let is_in_reach = self.context.code_model != CodeModel::Large || self.machine.has_veneers;
        callee.opcode == Opcode::Symbol && callee.offset() == 0 && is_in_reach
    }

    /// The call instruction, with the callee as its anchor or else as the first of `operands`.
    pub(super) fn callee(
        &mut self,
        operation: Operation,
        call: Value,
        fixed: Register,
        operands: &mut Vec<Operand>,
    ) -> Instruction {
        let (instruction, callee) = (Instruction::new(operation, 8), self.function.operands(call)[0]);
        if !self.is_direct(call) {
            let is_dispatched = self.function.calls[self.at(call).call()].flags.contains(CallFlags::DISPATCHED);
            let guard = self.machine.platform.call_guard.as_ref().filter(|_| is_dispatched);
            operands.push(Operand::read(self.register(callee), 8).in_register(guard.map_or(fixed, |it| it.register)));
            return Instruction { condition: guard.map_or(0, |_| Instruction::DISPATCHED), ..instruction };
        }
        let (module, id) = (self.context.module, self.at(callee).symbol());
        // The dynamic linker's resolver keeps only what C passes and preserves.
        let number = self.function.calls[self.at(call).call()].convention;
        let is_foreign = number != ConventionNumber::C
            && self.machine.convention(number, self.context.abi).is_ok_and(|it| !it.is_ordinary);
        let binds_now = is_foreign
            || self.machine.platform.addressing != Addressing::Preemptible
            || self.machine.calls_through_got
                && (module.symbols[id].function_flags.contains(FunctionFlags::NON_LAZY_BIND)
                    || module.flags.runtime_through_got && module.symbols.is_runtime(id));
        instruction.anchored(if binds_now { self.symbol_anchor(id) } else { Anchor::Symbol(id) }, 0)
    }

    /// Stores the stack arguments in `area` and adds the others to the operands.
    pub(super) fn pass_arguments(
        &mut self,
        call: &Call,
        arguments: &[Value],
        (convention, hidden): (&Convention, Option<VReg>),
        area: Anchor,
        scratch: &mut Scratch,
    ) {
        let mut parts = scratch.arguments.parts.iter();
        if let Some(pointer) = hidden
            && let Some(part) = parts.next()
        {
            self.send_word(pointer, part.place, Base::Anchor(area), &mut scratch.operands);
        }
        for (part, &argument) in parts.zip(arguments) {
            self.send(argument, part, Base::Anchor(area), &mut scratch.operands);
        }
        if call.flags & (CallFlags::VARIADIC | CallFlags::MUST_TAIL) == CallFlags::VARIADIC
            && let Some(register) = convention.float_count.filter(|&it| !scratch.arguments.registers.contains(it))
        {
            let count = self.floating(Class::Integer, Instruction::constant(4, scratch.arguments.taken[1] as u64));
            scratch.operands.push(Operand::read(count, 4).in_register(register));
        }
    }

    /// Emits `instruction` with the definitions of the results in registers, then fetches the others. `value` has
    /// the results of `call`.
    pub(super) fn take_results(
        &mut self,
        instruction: Instruction,
        (call, value): (Value, Value),
        slot: Option<Slot>,
        scratch: &mut Scratch,
    ) {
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
        let error = scratch.arguments.error.map(|(index, register)| {
            let error = self.temporary(Class::Integer, 8);
            scratch.operands.push(Operand::write(error, 8).in_register(register));
            (error, function.operands(call)[1 + index - usize::from(slot.is_some())])
        });
        self.emit(instruction, &scratch.operands);
        for (part, result) in wanted {
            let register = self.destination(result);
            match part.place {
                Place::Memory(offset) => {
                    self.load(register, part.width, Base::Anchor(slot.map_or(Anchor::Outgoing, Anchor::Slot)), offset)
                }
                Place::FloatStack => {
                    self.float_stack(Operation::PopFloatStack, part.ty, Operand::write(register, width_of(part.ty)));
                }
                Place::Register(_) | Place::ByValue { .. } => {}
            }
        }
        if let Some((error, pointer)) = error {
            let pointer = self.register(pointer);
            self.store(error, 8, Base::Register(pointer), 0);
        }
    }

    pub(super) fn invoke_result(&mut self, value: Value) -> Result<()> {
        let invoke = self.function.terminator(self.graph.predecessors(self.block)[0]);
        let call = &self.function.calls[self.at(invoke).call()];
        self.with_scratch(|selector, scratch| {
            let (_, in_memory) = selector.assign(call, scratch)?;
            let slot = in_memory.then(|| selector.result_slot(call));
            scratch.invoke_slots.extend(slot.map(|slot| (value, slot)));
            selector.take_results(Instruction::new(Operation::Receive, 0), (invoke, value), slot, scratch);
            Ok(())
        })
    }

    pub(super) fn caught(&mut self, value: Value) -> Result<()> {
        // The unwinder delivers the exception and the selector where C returns two integers.
        let registers = self.machine.conventions[0].results[0];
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

    pub(super) fn return_from_function(&mut self, value: Value) -> Result<()> {
        if self.try_tail_call()? {
            return Ok(());
        }
        self.with_scratch(|selector, scratch| {
            let pointer = selector.scratch.entry.result_pointer;
            let memory = pointer.get().map_or(Base::Anchor(Anchor::Incoming), Base::Register);
            // Backwards, so that the first float on the x87 stack ends on top.
            let returned = selector.function.operands(value).iter().enumerate();
            let on_float_stack =
                selector.scratch.entry.results.parts.iter().any(|part| part.place == Place::FloatStack);
            let mut send = |(index, &part_value): (usize, &Value)| {
                let part = selector.scratch.entry.results.parts[index];
                debug_assert_eq!(class_of(part.ty), class_of(selector.at(part_value).ty));
                selector.send(part_value, &part, memory, &mut scratch.operands);
            };
            if on_float_stack {
                returned.rev().for_each(&mut send)
            } else {
                returned.for_each(&mut send)
            }
            if let (Some(pointer), Some(register)) = (pointer.get(), selector.convention.struct_return_result) {
                scratch.operands.push(Operand::read(pointer, 8).in_register(register));
            }
            if let Some((_, register)) = selector.scratch.entry.arguments.error {
                let error = selector.temporary(Class::Integer, 8);
                selector.load(error, 8, Base::Anchor(Anchor::Slot(selector.scratch.entry.error_slot)), 0);
                scratch.operands.push(Operand::read(error, 8).in_register(register));
            }
            let popped = selector.out.needs.popped.unwrap_or(0);
            selector.emit(Instruction::new(Operation::Return, 0).with_immediate(popped as i32), &scratch.operands);
        });
        Ok(())
    }
}
